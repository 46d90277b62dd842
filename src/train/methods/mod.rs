//! The training procedure of each method: its examples, loss and optimizer.

mod cnnlsv;
mod csv_filter;
mod haplotype;
mod imagenet;
mod label_noise;
mod nanovar;
mod subset_loss;
mod vicreg;

use anyhow::{Context, Result, bail};
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;

use super::Settings;
use super::dataset::{CandidateSource, DataSplit, TrainingSample};
use super::trainer::Trainer;
use crate::io::alignment::{ReadType, Tiles, Window};
use crate::methods::Method;
use crate::model::Model;
use crate::model::onnx::{self, EnsembleMode};
use crate::nn::{Network, Weights};
use crate::random::Rng;
use crate::variant::SvAllele;

/// The minimum per class. With fewer examples, a network overfits.
const MIN_EXAMPLES: usize = 50;
const MIN_RECOMMENDED_EXAMPLES: usize = 300;
const SITES_PER_CHUNK: usize = 100;

pub struct TrainingContext<'a> {
    pub settings: &'a Settings,
    pub trainer: &'a Trainer,
    pub samples: &'a [TrainingSample],
}

pub struct TrainedNetwork {
    pub network: Network,
    pub members: Vec<Weights>,
    pub ensemble_mode: EnsembleMode,
    /// The read types with enough training examples.
    pub read_types: Vec<ReadType>,
    /// Descriptions of the training examples and procedure, for the model's metadata.
    pub examples: String,
    pub recipe: String,
    /// The `ArchitectureConfig`, as JSON.
    pub architecture: Option<String>,
    /// A description of a method-specific metric.
    pub accuracy: Option<String>,
}

/// An allele to encode as a training example, with its label.
#[derive(Clone, Copy)]
struct LabeledSite {
    sample_index: usize,
    allele: SvAllele,
    is_true: bool,
    split: DataSplit,
}

impl TrainingContext<'_> {
    pub fn train_model(&self, method: &dyn Method) -> Result<TrainedNetwork> {
        match method.get_spec().name {
            "default" => haplotype::train_model(self),
            "cnnlsv" => cnnlsv::train_model(self),
            "csv-filter" => csv_filter::train_model(self),
            "nanovar" => nanovar::train_model(self),
            name => bail!("--method {name} has no training procedure; use its built-in model"),
        }
    }

    /// The weights of the model to fine-tune, if there is one.
    fn import_initial_weights(&self, network: &Network, ensemble_mode: EnsembleMode) -> Result<Option<Vec<Weights>>> {
        self.settings
            .initial_model
            .as_ref()
            .map(|model| import_model_weights(model, network, ensemble_mode))
            .transpose()
    }

    /// The distinct labelled calls and decoys with long-read evidence that `method` supports, except held-out ones.
    fn collect_called_sites(&self, method: &dyn Method) -> Vec<LabeledSite> {
        let mut sites = Vec::new();
        for (sample_index, sample) in self.samples.iter().enumerate() {
            for locus in sample
                .loci
                .iter()
                .filter(|locus| locus.split != DataSplit::HeldOut && locus.source != CandidateSource::OneCaller)
            {
                let locus_start = sites.len();
                for (_, candidate, encoded, label) in locus.iter_labeled() {
                    let is_new = sites[locus_start..].iter().all(|site: &LabeledSite| site.allele != candidate.allele);
                    if is_new
                        && encoded.support.read_type == ReadType::Long
                        && method.supports_allele(&candidate.allele)
                    {
                        sites.push(LabeledSite {
                            sample_index,
                            allele: candidate.allele,
                            is_true: label.true_positive,
                            split: locus.split,
                        });
                    }
                }
            }
        }
        sites
    }

    /// Loads the alignments of each site and applies `encode`. Sites for which it returns `None` are dropped.
    fn encode_sites<T: Send>(
        &self,
        method: &dyn Method,
        mut sites: Vec<LabeledSite>,
        encode: impl Fn(SvAllele, &Tiles) -> Option<T> + Sync,
    ) -> Result<Vec<(LabeledSite, T)>> {
        sites.sort_by_key(|site| (site.sample_index, site.allele.breakpoints));
        let chunks: Vec<_> = sites
            .chunk_by(|a, b| a.sample_index == b.sample_index)
            .flat_map(|sample_sites| sample_sites.chunks(SITES_PER_CHUNK))
            .collect();
        let encoded = chunks.into_par_iter().map(|sites| {
            let windows: Vec<_> = sites.iter().flat_map(|site| method.request_windows(&site.allele)).collect();
            let reads = &self.samples[sites[0].sample_index].reads;
            let tiles = Tiles::new(windows.iter().flat_map(Window::list_tiles), true)
                .load_alignments(&reads.files, &reads.contigs)?;
            Ok(sites.iter().filter_map(|site| Some((*site, encode(site.allele, &tiles)?))).collect::<Vec<_>>())
        });
        Ok(encoded.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

fn import_model_weights(model: &Model, network: &Network, ensemble_mode: EnsembleMode) -> Result<Vec<Weights>> {
    onnx::import_weights(&model.proto, network, ensemble_mode)
        .with_context(|| format!("{}: the model has a different architecture; train without --init", model.name))
}

/// The counts of false and true labels.
fn count_classes(labels: impl Iterator<Item = bool>) -> [usize; 2] {
    labels.fold([0; 2], |[false_count, true_count], label| {
        [false_count + usize::from(!label), true_count + usize::from(label)]
    })
}

/// Logs and returns a description of the class counts. Fails if either is below `MIN_EXAMPLES`.
fn check_example_counts([false_count, true_count]: [usize; 2], noun: &str) -> Result<String> {
    let counts = format!("{true_count} true and {false_count} false {noun}");
    match true_count.min(false_count) {
        ..MIN_EXAMPLES => bail!(
            "only {counts} were found inside the regions, and training needs {MIN_EXAMPLES} of each; \
             add samples with --sets, widen --regions, or make more with `svpipe simulate`"
        ),
        MIN_EXAMPLES..MIN_RECOMMENDED_EXAMPLES => log::warn!("{counts} are few; fine-tune with --init, or add samples"),
        _ => log::info!("training on {counts}"),
    }
    Ok(counts)
}

/// The read types with enough examples.
fn find_trained_read_types(examples: impl Iterator<Item = ReadType> + Clone) -> Vec<ReadType> {
    let has_enough =
        |read_type: &ReadType| examples.clone().filter(|other| other == read_type).count() >= 2 * MIN_EXAMPLES;
    ReadType::ALL.into_iter().filter(has_enough).collect()
}

fn shuffle_examples<T>(examples: impl Iterator<Item = T>, rng: &mut Rng) -> Vec<T> {
    let mut examples: Vec<_> = examples.collect();
    examples.shuffle(rng);
    examples
}

/// Samples `count_per_class` examples of each class, with replacement.
fn sample_balanced<T: Copy>(classes: &[Vec<T>; 2], count_per_class: usize, rng: &mut Rng) -> Vec<T> {
    (0..2 * count_per_class).filter_map(|index| classes[index % 2].choose(rng).copied()).collect()
}

/// A small dataset uses smaller batches, so that an epoch has enough steps.
fn choose_batch_size(example_count: usize, max_batch_size: usize) -> usize {
    (example_count / 40).clamp(8, max_batch_size)
}
