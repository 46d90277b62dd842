//! Trains cnnLSV: a network per SV type, on class-balanced images of labelled calls after label noise filtering.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{
    LabeledSite, MIN_EXAMPLES, TrainedNetwork, TrainingContext, check_example_counts, choose_batch_size, count_classes,
    import_model_weights, label_noise, sample_balanced, shuffle_examples,
};
use crate::io::alignment::ReadType;
use crate::methods::cnnlsv::{CnnLsv, SV_TYPES, build_network};
use crate::methods::{AlleleQuery, LoadedModel, Method};
use crate::model::onnx::EnsembleMode;
use crate::nn::image::{Image, stack_images};
use crate::nn::{Network, Weights, compute_standardization};
use crate::train::dataset::DataSplit;
use crate::train::trainer::{ForwardPass, Optimizer, TrainingConfig};

/// The maximum. Training stops early when the validation loss stops falling.
const DEFAULT_EPOCHS: usize = 20;
const DEFAULT_BATCH_SIZE: usize = 64;
const LEARNING_RATE: f64 = 1e-3;
/// For each of `SV_TYPES`, its name and the maximum number of images per class.
const MEMBER_SPECS: [(&str, usize); 4] = [("INS", 5_000), ("DEL", 5_000), ("DUP", 10_000), ("INV", 10_000)];

type Example<'a> = (&'a Image, bool);

pub fn train_model(context: &TrainingContext) -> Result<TrainedNetwork> {
    let (network, mut rng) = (build_network(), context.trainer.create_rng("sampling"));
    let sites = shuffle_examples(context.collect_called_sites(&CnnLsv).into_iter(), &mut rng);
    let sites_by_type = [0, 1, 2, 3].map(|member| {
        let iter_class = |is_true| {
            sites.iter().filter(move |site| site.allele.sv_type == SV_TYPES[member] && site.is_true == is_true)
        };
        [false, true]
            .into_iter()
            .flat_map(|is_true| iter_class(is_true).take(MEMBER_SPECS[member].1))
            .copied()
            .collect::<Vec<_>>()
    });
    let examples =
        check_example_counts(count_classes(sites_by_type.iter().flatten().map(|site| site.is_true)), "rows")?;
    let has_enough = sites_by_type
        .each_ref()
        .map(|sites| count_classes(sites.iter().map(|site| site.is_true)).iter().all(|&count| count >= MIN_EXAMPLES));
    ensure!(
        has_enough.contains(&true),
        "no SV type has {MIN_EXAMPLES} true and false candidates; add samples with --sets"
    );

    let member_weights = context.import_initial_weights(&network, EnsembleMode::Select)?;
    let members = sites_by_type.into_par_iter().enumerate().map(|(member, sites)| {
        let (name, initial_weights) =
            (MEMBER_SPECS[member].0, member_weights.as_ref().and_then(|weights| weights.get(member).cloned()));
        if has_enough[member] {
            return train_member(context, &network, name, sites, initial_weights);
        }
        let model = LoadedModel::from_built_in(&CnnLsv)?.model;
        let fallback_model = context.settings.initial_model.as_ref().unwrap_or(&model);
        log::warn!(
            "{name} has under {MIN_EXAMPLES} true or false candidates, so it keeps the network of {}",
            fallback_model.name
        );
        let weights = initial_weights.map_or_else(
            || import_model_weights(&model, &network, EnsembleMode::Select).map(|mut members| members.remove(member)),
            Ok,
        );
        Ok((weights?, format!("{name} kept from model {}", fallback_model.compute_checksum())))
    });
    let (members, descriptions): (Vec<_>, Vec<_>) = members.collect::<Result<Vec<_>>>()?.into_iter().unzip();

    Ok(TrainedNetwork {
        network,
        members,
        ensemble_mode: EnsembleMode::Select,
        read_types: vec![ReadType::Long],
        examples,
        recipe: descriptions.join(", "),
        architecture: None,
        accuracy: None,
    })
}

fn train_member(
    context: &TrainingContext,
    network: &Network,
    name: &str,
    sites: Vec<LabeledSite>,
    initial_weights: Option<Weights>,
) -> Result<(Weights, String)> {
    let (options, trainer) = (&context.settings.options, context.trainer);
    let mut encoded = context.encode_sites(&CnnLsv, sites, |allele, tiles| {
        CnnLsv.draw_image(&AlleleQuery::new(&CnnLsv, allele, ReadType::Long, tiles))
    })?;
    let unfiltered_count = encoded.len();
    if !options.no_cleaning {
        let labeled: Vec<_> = encoded.iter().map(|(site, image)| (image, site.is_true)).collect();
        let mut is_mislabeled =
            label_noise::find_mislabeled(&labeled, &mut trainer.create_rng(&format!("{name} cleaning"))).into_iter();
        encoded.retain(|_| is_mislabeled.next() == Some(false));
    }
    let select_examples = |split, is_true| {
        let selected = encoded.iter().filter(move |(site, _)| site.split == split && site.is_true == is_true);
        selected.map(|(_, image)| (image, is_true)).collect::<Vec<_>>()
    };
    let [classes, validation] = [DataSplit::Training, DataSplit::Validation]
        .map(|split| [false, true].map(|is_true| select_examples(split, is_true)));
    ensure!(
        classes.iter().all(|class| !class.is_empty()),
        "{name}: no false candidates are left to train on; try --no-cleaning"
    );
    // A small validation set is too noisy for early stopping, so it is not used.
    let minority_count = validation.iter().map(Vec::len).min().filter(|&count| count >= MIN_EXAMPLES / 2).unwrap_or(0);
    let validation = sample_balanced(&validation, 2 * minority_count, &mut trainer.create_rng(name));

    let initial_weights = initial_weights.unwrap_or_else(|| {
        let mut weights = trainer.initialize_weights(network, name);
        weights.splice(..2, compute_input_standardization(classes.iter().flatten().map(|&(image, _)| image)));
        weights
    });
    let count_per_class = classes.iter().map(Vec::len).max().unwrap_or(0);
    let (epochs, learning_rate) = (options.get_epochs(DEFAULT_EPOCHS), options.learning_rate.unwrap_or(LEARNING_RATE));
    let batch_size = options.get_batch_size(choose_batch_size(2 * count_per_class, DEFAULT_BATCH_SIZE));
    let config = TrainingConfig {
        shard_size: 8,
        ..TrainingConfig::new(name.into(), network, Optimizer::Adam { decay: 0.0 }, learning_rate, epochs, batch_size)
    };
    let weights = trainer.fit_network(
        &config,
        initial_weights,
        |rng| sample_balanced(&classes, count_per_class, rng),
        &validation,
        &compute_loss,
    )?;
    Ok((weights, format!("{name} with {} cleaned out", unfiltered_count - encoded.len())))
}

/// The network's first two parameters, from the channel means and variances of `images`.
fn compute_input_standardization<'a>(images: impl Iterator<Item = &'a Image>) -> [Vec<f32>; 2] {
    let (mut sums, mut squares, mut pixel_count) = ([0u64; 3], [0u64; 3], 0);
    for image in images {
        pixel_count += image.values.len() / 3;
        for (channel, values) in image.values.chunks(image.values.len() / 3).enumerate() {
            sums[channel] += values.iter().map(|&value| u64::from(value)).sum::<u64>();
            squares[channel] += values.iter().map(|&value| u64::from(value).pow(2)).sum::<u64>();
        }
    }
    let means = sums.map(|sum| sum as f32 / pixel_count as f32 / 255.0);
    let compute_variance =
        |channel: usize| squares[channel] as f32 / pixel_count as f32 / 255.0f32.powi(2) - means[channel].powi(2);
    compute_standardization(means, [0, 1, 2].map(|channel| compute_variance(channel).max(1e-4).sqrt()))
}

fn compute_loss(pass: &mut ForwardPass, batch: &[Example]) -> burn::Tensor<1> {
    let logits = pass.forward(vec![stack_images(&batch.iter().map(|&(image, _)| image).collect::<Vec<_>>())]);
    pass.compute_binary_loss(logits, batch.iter().map(|&(_, is_true)| (Some(is_true), 1.0)))
}
