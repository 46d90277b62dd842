//! Trains the default model: for each read type, an ensemble of networks that differ only in their seeds.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use super::{
    TrainedNetwork, TrainingContext, check_example_counts, choose_batch_size, count_classes, find_trained_read_types,
    shuffle_examples, subset_loss,
};
use crate::evidence::AlleleSupport;
use crate::io::alignment::ReadType;
use crate::methods::haplotype::{ENSEMBLE_MODE, Features, LOGIT_COUNT, build_network};

use crate::random::Rng;
use crate::train::dataset::{CandidateSource, DataSplit, EncodedCandidate, Label, SubsetExample, TrainingSample};
use crate::train::trainer::{ForwardPass, Optimizer, TrainingConfig};
use crate::variant::{LARGE_SV_THRESHOLD, SvAllele};

const DEFAULT_EPOCHS: usize = 20;
const DEFAULT_MEMBER_COUNT: usize = 4;
const DEFAULT_BATCH_SIZE: usize = 256;
const LEARNING_RATE: f64 = 3e-3;
const FINE_TUNING_LEARNING_RATE: f64 = 3e-4;
const WEIGHT_DECAY: f32 = 0.15;
/// The loss weight of each logit. The genotype matters less than the two that decide FILTER.
const LOGIT_WEIGHTS: [f32; LOGIT_COUNT] = [1.0, 1.0, 0.3];
const DEPTH_SWAP_PROBABILITY: f64 = 0.3;
const SUBSET_LOSS_WEIGHT: f32 = 3.0;

/// One candidate, or the candidates of a cluster.
struct Example<'a> {
    candidates: Vec<(Cow<'a, Features>, Label)>,
    subset_example: Option<&'a SubsetExample>,
    read_type: ReadType,
    /// The expected number of times that it is sampled per epoch.
    weight: f32,
}

pub fn train_model(context: &TrainingContext) -> Result<TrainedNetwork> {
    let (options, trainer, network) = (&context.settings.options, context.trainer, build_network());
    let mut rng = trainer.create_rng("depth");
    let examples: Vec<_> = context.samples.iter().flat_map(|sample| build_examples(sample, &mut rng)).collect();
    let example_summary = check_example_counts(
        count_classes(examples.iter().flat_map(|example| &example.candidates).map(|(_, label)| label.true_positive)),
        "rows",
    )?;

    let format_member_name = |member: usize| format!("member-{member}");
    let initialize_members = || {
        (0..ReadType::ALL.len() * options.members.map_or(DEFAULT_MEMBER_COUNT, usize::from))
            .map(|member| trainer.initialize_weights(&network, &format_member_name(member)))
    };
    let member_weights =
        context.import_initial_weights(&network, ENSEMBLE_MODE)?.unwrap_or_else(|| initialize_members().collect());

    let epochs = options.get_epochs(DEFAULT_EPOCHS);
    let read_types = find_trained_read_types(
        examples.iter().flat_map(|example| example.candidates.iter().map(|_| example.read_type)),
    );
    ensure!(
        !read_types.is_empty(),
        "neither long nor short reads have enough rows to train on; add samples of one read type with --sets"
    );
    let members = member_weights.into_par_iter().enumerate().map(|(member, initial_weights)| {
        let read_type = ReadType::ALL[member % ReadType::ALL.len()];
        if !read_types.contains(&read_type) {
            return Ok(initial_weights);
        }
        let examples: Vec<_> = examples.iter().filter(|example| example.read_type == read_type).collect();
        let batch_size = options.get_batch_size(choose_batch_size(examples.len(), DEFAULT_BATCH_SIZE));
        let is_fine_tuning =
            context.settings.initial_model.as_ref().is_some_and(|model| model.supports_read_type(read_type));
        let learning_rate =
            options.learning_rate.unwrap_or(if is_fine_tuning { FINE_TUNING_LEARNING_RATE } else { LEARNING_RATE });
        let config = TrainingConfig::new(
            format_member_name(member),
            &network,
            Optimizer::Adam { decay: WEIGHT_DECAY },
            learning_rate,
            epochs,
            batch_size,
        );
        trainer.fit_network(
            &TrainingConfig { warm_up: Some(0.02), ..config },
            initial_weights,
            |rng| sample_epoch(&examples, rng),
            &[],
            &compute_loss,
        )
    });
    Ok(TrainedNetwork {
        members: members.collect::<Result<_>>()?,
        network,
        ensemble_mode: ENSEMBLE_MODE,
        read_types,
        examples: example_summary,
        recipe: format!("{epochs} epochs"),
        architecture: None,
        accuracy: None,
    })
}

fn sample_epoch<'a>(examples: &[&'a Example<'a>], rng: &mut Rng) -> Vec<&'a Example<'a>> {
    let sampled = examples
        .iter()
        .flat_map(|&example| std::iter::repeat_n(example, (example.weight + rng.random::<f32>()) as usize));
    let sampled: Vec<_> = sampled.collect();
    shuffle_examples(sampled.into_iter(), rng)
}

fn compute_example_weight(
    source: CandidateSource,
    has_calls: bool,
    support: &AlleleSupport,
    allele: &SvAllele,
    is_true: bool,
) -> f32 {
    let is_indel = allele.get_length_change().is_some() && allele.size <= LARGE_SV_THRESHOLD;
    match source {
        // Short reads rarely determine an indel's size, so the network learns the prior of its training examples, and
        // decoys are true far more often than calls.
        CandidateSource::Decoys if support.read_type == ReadType::Short && has_calls && is_indel => 0.5,
        CandidateSource::AllCallers | CandidateSource::OneCaller if support.read_type == ReadType::Short => 4.0,
        // True calls with only depth evidence are rare, since few such large SVs fit in a sample.
        CandidateSource::Decoys if is_true && support.has_depth && support.signature_read_count == 0 => 4.0,
        _ => 1.0,
    }
}

fn compute_loss(pass: &mut ForwardPass, batch: &[&Example]) -> burn::Tensor<1> {
    let iter_candidates = || batch.iter().flat_map(|example| &example.candidates);
    let outputs =
        pass.forward(Features::stack_tensors(&iter_candidates().map(|(features, _)| &**features).collect::<Vec<_>>()));
    let labels =
        iter_candidates().flat_map(|(_, label)| [Some(label.true_positive), label.non_redundant, label.homozygous]);
    let binary_loss = pass
        .compute_binary_loss(outputs.clone().narrow(1, 0, LOGIT_COUNT), labels.zip(LOGIT_WEIGHTS.into_iter().cycle()));

    let clusters = batch.iter().map(|example| (example.candidates.len(), example.subset_example));
    binary_loss
        + subset_loss::compute_batch_loss(pass, outputs, clusters)
            * (SUBSET_LOSS_WEIGHT / (iter_candidates().count() * LOGIT_COUNT) as f32)
}

/// Augments the data: some large deletions and duplications take the depth features and label of a negative site, and
/// vice versa. A dispersed duplication has such junctions without a depth change, and a depth-only call has the
/// reverse, but both are too rare to learn from.
fn build_examples<'a>(sample: &'a TrainingSample, rng: &mut Rng) -> Vec<Example<'a>> {
    let has_normal_depth = |allele: &SvAllele| {
        let nearby = sample.truth.find_overlap_candidates(allele);
        nearby
            .iter()
            .all(|sv| sv.allele.size <= LARGE_SV_THRESHOLD || sv.allele.get_span().distance_to(allele.get_span()) > 0)
    };
    let has_calls = sample.loci.iter().any(|locus| locus.source == CandidateSource::AllCallers);
    let (mut examples, mut normal_depth_examples, mut positive_examples) = (Vec::new(), Vec::new(), Vec::new());
    for locus in sample.loci.iter().filter(|locus| locus.split != DataSplit::HeldOut) {
        let get_candidate = |candidate_index: usize| {
            Some((Cow::Borrowed(&locus.encoded[candidate_index].as_ref()?.features), locus.labels[candidate_index]?))
        };
        for subset_example in &locus.subset_examples {
            let candidates =
                subset_example.features.candidate_indices.iter().copied().filter_map(get_candidate).collect();
            examples.push(Example {
                candidates,
                subset_example: Some(subset_example),
                read_type: ReadType::Long,
                weight: 1.0,
            });
        }
        let is_unclustered = |candidate_index: usize| {
            locus
                .subset_examples
                .iter()
                .all(|subset_example| !subset_example.features.candidate_indices.contains(&candidate_index))
        };
        for (_, candidate, EncodedCandidate { features, support, .. }, label) in
            locus.iter_labeled().filter(|(candidate_index, ..)| is_unclustered(*candidate_index))
        {
            if support.has_depth && locus.source == CandidateSource::Decoys && locus.candidates.len() == 1 {
                positive_examples.extend(label.true_positive.then_some((examples.len(), features)));
                normal_depth_examples.extend(
                    (!label.true_positive && has_normal_depth(&candidate.allele)).then_some((examples.len(), features)),
                );
            }
            examples.push(Example {
                candidates: vec![(Cow::Borrowed(features), label)],
                subset_example: None,
                read_type: support.read_type,
                weight: compute_example_weight(
                    locus.source,
                    has_calls,
                    support,
                    &candidate.allele,
                    label.true_positive,
                ),
            });
        }
    }
    for (recipients, donors, is_true) in
        [(&positive_examples, &normal_depth_examples, false), (&normal_depth_examples, &positive_examples, true)]
    {
        for &(example_index, _) in recipients {
            if let Some((_, donor)) = donors.choose(rng).filter(|_| rng.random_bool(DEPTH_SWAP_PROBABILITY)) {
                let (features, label) = &mut examples[example_index].candidates[0];
                features.to_mut().copy_depth_from(donor);
                *label = Label { true_positive: is_true, non_redundant: None, homozygous: None };
            }
        }
    }
    examples
}
