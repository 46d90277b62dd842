//! Trains CSV-Filter on true deletions and insertions against random negative sites, so it needs no call sets.

mod augmentation;
mod sites;

use anyhow::{Context, Result, ensure};
use burn::tensor::activation::log_softmax;

use super::{
    LabeledSite, TrainedNetwork, TrainingContext, check_example_counts, choose_batch_size, count_classes,
    find_trained_read_types, imagenet, shuffle_examples, vicreg,
};
use crate::inference::DeviceOptions;
use crate::io::alignment::ReadType;
use crate::methods::csv_filter::{ArchitectureConfig, CLASSES, CsvFilter};
use crate::methods::{AlleleQuery, LoadedModel, Method};
use crate::model::key;
use crate::model::onnx::{self, EnsembleMode};
use crate::nn::image::stack_images;
use crate::nn::{Backbone, Network, Weights};
use crate::train::dataset::DataSplit;
use crate::train::trainer::{ForwardPass, Optimizer, TrainingConfig};
use augmentation::Pileup;
use sites::sample_sites;

/// The best published backbone is ResNet50 at twice its width, which needs a GPU. This one trains on a CPU.
const DEFAULT_ARCHITECTURE: ArchitectureConfig =
    ArchitectureConfig { backbone: Backbone::Resnet18, width: 0.3125, depth: 1.0, attention: true };
const DEFAULT_EPOCHS: usize = 8;
const PRETRAINING_EPOCHS: usize = 1;
const DEFAULT_BATCH_SIZE: usize = 32;
const LEARNING_RATE: f64 = 2e-3;
/// Used with `--init` or `--pretrained`.
const FINE_TUNING_LEARNING_RATE: f64 = 2e-4;
const WEIGHT_DECAY: f32 = 0.05;
/// The maximum relative change of brightness and contrast. Intensities encode CIGAR operations, so it is small.
const JITTER_STRENGTH: f32 = 0.2;

/// A site's rows and its index in `CLASSES`.
type Example<'a> = (&'a Pileup, usize);

pub fn train_model(context: &TrainingContext) -> Result<TrainedNetwork> {
    let (options, trainer) = (&context.settings.options, context.trainer);
    let architecture = match &context.settings.initial_model {
        Some(model) => (model.get_metadata(key::NETWORK).and_then(|text| serde_json::from_str(text).ok()))
            .with_context(|| format!("{}: the model has a different architecture; train without --init", model.name))?,
        None => ArchitectureConfig {
            backbone: options.backbone.unwrap_or(DEFAULT_ARCHITECTURE.backbone),
            width: options
                .width
                .map_or(if options.backbone.is_some() { 1.0 } else { DEFAULT_ARCHITECTURE.width }, |width| {
                    width as f32
                }),
            depth: options.depth.map_or(DEFAULT_ARCHITECTURE.depth, |depth| depth as f32),
            attention: !options.no_attention,
        },
    };
    let (trunk, network) = (architecture.build_trunk(), architecture.build_classifier());
    let frozen_stage_count = options.freeze.map_or(0, usize::from);
    ensure!(
        frozen_stage_count <= trunk.stages.len(),
        "--freeze {frozen_stage_count}: this backbone has {} stages",
        trunk.stages.len()
    );
    let mut initial_weights =
        match context.import_initial_weights(&network, EnsembleMode::Mean)?.and_then(|mut members| members.pop()) {
            Some(weights) => weights,
            None => trainer.initialize_weights(&network, "classifier"),
        };
    if let Some(path) = &options.pretrained {
        imagenet::load_pretrained_weights(path, &trunk.network, &mut initial_weights)
            .with_context(|| path.display().to_string())?;
    }

    let mut rng = trainer.create_rng("negatives");
    let sites = context
        .samples
        .iter()
        .enumerate()
        .flat_map(|(sample_index, sample)| sample_sites(sample_index, sample, &mut rng))
        .collect();
    let encoded = context.encode_sites(&CsvFilter, sites, |allele, tiles| {
        ReadType::ALL.into_iter().find_map(|read_type| {
            let query = Some(AlleleQuery::new(&CsvFilter, allele, read_type, tiles))
                .filter(|query| !query.alignments.is_empty())?;
            Some((Pileup::new(&query), read_type))
        })
    })?;
    let (held_out, training): (Vec<_>, Vec<_>) = encoded.iter().partition(|(site, _)| site.split == DataSplit::HeldOut);
    let examples = check_example_counts(count_classes(training.iter().map(|(site, _)| site.is_true)), "sites")?;
    let labeled: Vec<_> = training.iter().map(|(site, (pileup, _))| (pileup, get_class_index(site))).collect();

    let has_trained_weights = context.settings.initial_model.is_some() || options.pretrained.is_some();
    let pretraining_epochs =
        options.pretrain_epochs.map_or(if has_trained_weights { 0 } else { PRETRAINING_EPOCHS }, usize::from);
    let batch_size = options.get_batch_size(choose_batch_size(labeled.len(), DEFAULT_BATCH_SIZE));
    if pretraining_epochs > 0 {
        let images: Vec<_> = labeled.iter().map(|(pileup, _)| pileup.render_image()).collect();
        vicreg::pretrain_backbone(
            trainer,
            &architecture,
            &Vec::from_iter(&images),
            pretraining_epochs,
            batch_size,
            &mut initial_weights[..trunk.network.parameters.len()],
        )?;
    }
    let (epochs, learning_rate) = (
        options.get_epochs(DEFAULT_EPOCHS),
        options.learning_rate.unwrap_or(if has_trained_weights { FINE_TUNING_LEARNING_RATE } else { LEARNING_RATE }),
    );
    let config = TrainingConfig {
        warm_up: Some(0.05),
        shard_size: 16,
        frozen_count: frozen_stage_count.checked_sub(1).map_or(0, |last| trunk.stages[last]),
        use_mixed_precision: true,
        ..TrainingConfig::new(
            "classifier".into(),
            &network,
            Optimizer::Adam { decay: WEIGHT_DECAY },
            learning_rate,
            epochs,
            batch_size,
        )
    };
    let members = vec![trainer.fit_network(
        &config,
        initial_weights,
        |rng| shuffle_examples(labeled.iter().copied(), rng),
        &[],
        &compute_loss,
    )?];
    let origin = if options.pretrained.is_some() { "published backbone weights, " } else { "" };
    Ok(TrainedNetwork {
        accuracy: measure_three_class_accuracy(&held_out, &network, &members)?,
        network,
        members,
        ensemble_mode: EnsembleMode::Mean,
        read_types: find_trained_read_types(training.iter().map(|(_, (_, read_type))| *read_type)),
        examples,
        recipe: format!(
            "{origin}{pretraining_epochs} epochs of VICReg, {epochs} epochs with {frozen_stage_count} stages frozen"
        ),
        architecture: Some(serde_json::to_string(&architecture)?),
    })
}

fn get_class_index(site: &LabeledSite) -> usize {
    CLASSES.iter().position(|&class| class == site.is_true.then_some(site.allele.sv_type)).unwrap_or(0)
}

fn compute_loss(pass: &mut ForwardPass, batch: &[Example]) -> burn::Tensor<1> {
    let images = batch.iter().map(|(pileup, _)| {
        vicreg::jitter_image(&pileup.render_random_image(&mut pass.rng), JITTER_STRENGTH, &mut pass.rng)
    });
    let images: Vec<_> = images.collect();
    let logits = pass.forward(vec![stack_images(&Vec::from_iter(&images))]);
    let labels = batch.iter().flat_map(|&(_, label)| (0..CLASSES.len()).map(move |class| f32::from(class == label)));
    -(log_softmax(logits, 1) * pass.build_matrix(labels.collect(), CLASSES.len())).sum() / batch.len() as f32
}

/// The published metric, on the held-out `sites`.
fn measure_three_class_accuracy(
    sites: &[&(LabeledSite, (Pileup, ReadType))],
    network: &Network,
    members: &[Weights],
) -> Result<Option<String>> {
    let metadata = <dyn Method>::build_metadata(&CsvFilter);
    let bytes = onnx::export_network(network, members, EnsembleMode::Mean, &metadata);
    let session = LoadedModel::from_bytes("the new model".into(), bytes.into())?.open_session(DeviceOptions::CPU, 1)?;
    let mut accuracies = Vec::new();
    for read_type in ReadType::ALL {
        let read_type_name = read_type.get_name();
        let selected: Vec<_> = sites.iter().filter(|(_, (_, site_read_type))| *site_read_type == read_type).collect();
        let logits: Vec<[f32; 3]> = session.compute_logits(&selected, |batch| {
            let images: Vec<_> = batch.iter().map(|(_, (pileup, _))| pileup.render_image()).collect();
            vec![stack_images(&Vec::from_iter(&images))]
        })?;
        let correct = selected
            .iter()
            .zip(logits)
            .filter(|((site, _), logits)| logits.iter().all(|&other| other <= logits[get_class_index(site)]));
        let percentage = 100.0 * correct.count() as f64 / selected.len() as f64;
        accuracies.extend(
            (!selected.is_empty())
                .then(|| format!("{percentage:.2}% of {} with {read_type_name} reads", selected.len())),
        );
    }
    Ok((!accuracies.is_empty()).then(|| format!("three classes at held-out sites: {}", accuracies.join(", "))))
}
