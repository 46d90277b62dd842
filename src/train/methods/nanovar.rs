//! Trains NanoVar by SGD on the supporting reads of the labelled calls, with balanced classes.

use anyhow::Result;

use super::{TrainedNetwork, TrainingContext, check_example_counts, sample_balanced};
use crate::io::alignment::ReadType;
use crate::methods::AlleleQuery;
use crate::methods::nanovar::{EncodedCall, FEATURE_COUNT, NanoVar, build_network, stack_junctions};
use crate::model::onnx::EnsembleMode;
use crate::train::trainer::{ForwardPass, Optimizer, TrainingConfig};

const DEFAULT_EPOCHS: usize = 63;
const EXAMPLES_PER_CLASS: usize = 12_000;
const DEFAULT_BATCH_SIZE: usize = 400;
const LEARNING_RATE: f64 = 0.01;

type Example<'a> = (&'a [f32; FEATURE_COUNT], bool);

pub fn train_model(context: &TrainingContext) -> Result<TrainedNetwork> {
    let (options, network) = (&context.settings.options, build_network());
    let calls = context.encode_sites(&NanoVar, context.collect_called_sites(&NanoVar), |allele, tiles| {
        Some(EncodedCall::new(&AlleleQuery::new(&NanoVar, allele, ReadType::Long, tiles)))
    })?;
    let classes = [false, true].map(|is_true| {
        let class_calls = calls.iter().filter(|(site, _)| site.is_true == is_true);
        class_calls.flat_map(|(_, call)| &call.junctions).map(|junction| (junction, is_true)).collect::<Vec<_>>()
    });
    let examples = check_example_counts(classes.each_ref().map(Vec::len), "calls' reads")?;

    let (epochs, learning_rate) = (options.get_epochs(DEFAULT_EPOCHS), options.learning_rate.unwrap_or(LEARNING_RATE));
    let config = TrainingConfig::new(
        "network".into(),
        &network,
        Optimizer::Sgd,
        learning_rate,
        epochs,
        options.get_batch_size(DEFAULT_BATCH_SIZE),
    );
    let initial_weights =
        context.import_initial_weights(&network, EnsembleMode::Mean)?.and_then(|mut members| members.pop());
    let initial_weights = initial_weights.unwrap_or_else(|| context.trainer.initialize_weights(&network, &config.name));
    let weights = context.trainer.fit_network(
        &config,
        initial_weights,
        |rng| sample_balanced(&classes, EXAMPLES_PER_CLASS, rng),
        &[],
        &compute_loss,
    )?;
    Ok(TrainedNetwork {
        members: vec![weights],
        network,
        ensemble_mode: EnsembleMode::Mean,
        read_types: vec![ReadType::Long],
        examples,
        recipe: format!("{epochs} epochs"),
        architecture: None,
        accuracy: None,
    })
}

fn compute_loss(pass: &mut ForwardPass, batch: &[Example]) -> burn::Tensor<1> {
    let logits = pass.forward(vec![stack_junctions(&batch.iter().map(|&(features, _)| features).collect::<Vec<_>>())]);
    pass.compute_binary_loss(logits, batch.iter().map(|&(_, is_true)| (Some(is_true), 1.0)))
}
