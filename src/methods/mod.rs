//! The scoring methods. Each has a directory with its encoder, network and score, and one line in `registry::METHODS`.
//!
//! Stored models depend on every value that an encoder computes; see `docs/architecture.md` before changing one.

pub mod cnnlsv;
pub mod csv_filter;
pub mod haplotype;
pub mod nanovar;
mod query;
mod registry;

use anyhow::{Result, ensure};

use crate::evidence::LocusEvidence;
use crate::inference::{BatchPolicy, Session};
use crate::io::alignment::{ReadType, Window};
use crate::model::{FORMAT_VERSION, Model, key};
use crate::nn::image::Image;
use crate::variant::{Candidate, SvAllele};
pub use query::AlleleQuery;
pub use registry::{DEFAULT_METHOD, LoadedModel, METHODS, find_method};

/// The constants of a method.
pub struct MethodSpec {
    /// The value of `--method`, and of `--model` for the built-in model.
    pub name: &'static str,
    /// As its paper writes it.
    pub title: &'static str,
    /// One line for `--help`.
    pub summary: &'static str,
    /// The name and the latest version that a model's metadata gives.
    pub encoder: (&'static str, u32),
    pub built_in_model: &'static [u8],
    pub batch_policy: BatchPolicy,
    /// The alleles that `supports_allele` rejects, for the `##svpipeFallback` header line.
    pub unsupported_alleles: Option<&'static str>,
    /// The read types for which `draw_image` draws; none if the network's input is not an image.
    pub image_read_types: &'static [ReadType],
}

pub trait Method: Sync {
    fn get_spec(&self) -> &'static MethodSpec;

    /// The default method scores the alleles that another method does not support.
    fn supports_allele(&self, _allele: &SvAllele) -> bool {
        true
    }

    /// The windows in which the method needs alignments with their full CIGAR. `LocusEvidence` is always available.
    fn request_windows(&self, _allele: &SvAllele) -> Vec<Window> {
        Vec::new()
    }

    /// Encodes the selected candidates, runs the network and decodes its logits. `selected` holds a locus index and a
    /// candidate index for each prediction, in order; each such candidate has an `AlleleSupport`.
    fn predict_alleles(
        &self,
        loci: &[LocusEvidence],
        selected: &[(usize, usize)],
        session: &Session,
    ) -> Result<Vec<Prediction>>;

    /// The network's input, for training and for the report.
    fn draw_image(&self, _query: &AlleleQuery) -> Option<Image> {
        None
    }

    /// Metadata that names the columns of the network's inputs, which `svpipe train` stores in the model.
    fn describe_features(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// Adapts a stored model to the inputs that the encoder computes now.
    fn migrate_model(&self, model: Model) -> Result<Model> {
        ensure!(model.get_encoder()? == self.get_spec().encoder, crate::model::InvalidModel);
        Ok(model)
    }
}

impl dyn Method + '_ {
    pub fn get_name(&self) -> &'static str {
        self.get_spec().name
    }

    /// The published methods need both breakpoints and the size.
    pub fn supports_candidate(&self, candidate: &Candidate) -> bool {
        self.supports_allele(&candidate.allele) && (candidate.open_end.is_none() || self == DEFAULT_METHOD)
    }

    /// The metadata that every model file of this method has.
    pub fn build_metadata(&self) -> Vec<(&'static str, String)> {
        let (encoder, version) = self.get_spec().encoder;
        let identity = [
            (key::FORMAT, FORMAT_VERSION.to_string()),
            (key::ENCODER, encoder.into()),
            (key::ENCODER_VERSION, version.to_string()),
        ];
        identity.into_iter().chain(self.describe_features()).collect()
    }
}

impl PartialEq for dyn Method + '_ {
    fn eq(&self, other: &Self) -> bool {
        self.get_name() == other.get_name()
    }
}

/// A method's result for one allele in one sample, before `scoring` applies its overrides.
#[derive(Clone)]
pub enum Prediction {
    /// From a method that scores each allele alone.
    Independent {
        /// -10 log10 of the probability that the SV is absent.
        qual: f32,
        /// By the threshold of the method's paper.
        passes_threshold: bool,
    },
    /// From a method that scores the alleles of a locus together, and so also gives zygosity and redundancy.
    Joint(haplotype::JointPrediction),
}

impl Prediction {
    /// Takes the error probability and not its complement, which loses precision near certainty.
    fn from_error_probability(error_probability: f32, passes_threshold: bool) -> Self {
        Self::Independent { qual: 10.0 * error_probability.recip().log10(), passes_threshold }
    }
}

fn compute_sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
