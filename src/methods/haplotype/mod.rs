//! The default method. It scores each candidate within its locus: among the haplotypes that the reads form, and
//! against the other candidates that could represent them.

mod assignment;
mod encoder;
mod hypotheses;
mod locus;
mod migrate;
mod network;
mod ranking;
mod score;
mod subsets;

use anyhow::Result;

use super::{Method, MethodSpec, Prediction};
use crate::evidence::LocusEvidence;
use crate::inference::{BatchPolicy, Session};
use crate::io::alignment::ReadType;
use crate::model::{Model, key};
pub use encoder::Features;
pub use locus::{EncodedLocus, encode_locus};
#[cfg(feature = "train")]
pub use network::{ENSEMBLE_MODE, LOGIT_COUNT, OUTPUT_COUNT, build_network, get_subset_coefficients};
pub use ranking::CandidateRank;
pub use score::{JointPrediction, Logits};
#[cfg(feature = "train")]
pub use subsets::SubsetFeatures;

static SPEC: MethodSpec = MethodSpec {
    name: "default",
    title: "svpipe",
    summary: "svpipe's own, which models each locus as haplotypes",
    encoder: ("haplotype", 3),
    built_in_model: include_bytes!("../../../models/default.onnx"),
    batch_policy: BatchPolicy::FEATURE_VECTORS,
    unsupported_alleles: None,
    image_read_types: &[],
};

pub struct HaplotypeMethod;

impl Method for HaplotypeMethod {
    fn get_spec(&self) -> &'static MethodSpec {
        &SPEC
    }

    fn predict_alleles(
        &self,
        loci: &[LocusEvidence],
        selected: &[(usize, usize)],
        session: &Session,
    ) -> Result<Vec<Prediction>> {
        let encoded: Vec<_> = loci.iter().map(encode_locus).collect();
        let mut outputs = Vec::new();
        for read_type in ReadType::ALL {
            let candidates =
                loci.iter().zip(&encoded).flat_map(|(locus, encoded)| locus.supports.iter().zip(&encoded.candidates));
            let selected =
                candidates.filter(|(support, _)| support.is_ok_and(|support| support.read_type == read_type));
            let features: Vec<_> = selected.filter_map(|(_, pair)| Some(&pair.as_ref()?.0)).collect();
            let member = ndarray::arr0(f32::from(read_type as u8)).into_dyn();
            let stack_inputs =
                |batch: &[&Features]| Features::stack_tensors(batch).into_iter().chain([member.clone()]).collect();
            outputs.push(session.compute_logits(&features, stack_inputs)?.into_iter());
        }
        let predictions = loci.iter().zip(encoded).map(|(locus, encoded)| {
            let locus_outputs = locus.supports.iter().map(|support| outputs[support.ok()?.read_type as usize].next());
            score::decode_locus(
                locus.candidates,
                encoded,
                &locus_outputs.map(Option::unwrap_or_default).collect::<Vec<_>>(),
            )
        });
        let mut predictions: Vec<_> = predictions.collect();
        Ok(selected
            .iter()
            .filter_map(|&(locus, index)| predictions[locus][index].take().map(Prediction::Joint))
            .collect())
    }

    fn describe_features(&self) -> Vec<(&'static str, String)> {
        let schema = encoder::FeatureSchema::get_current();
        vec![(key::FEATURES, schema.candidate.join(",")), (key::READ_FEATURES, schema.read.join(","))]
    }

    fn migrate_model(&self, model: Model) -> Result<Model> {
        migrate::migrate_model(model)
    }
}
