//! Trains a model on samples with a known truth.

mod dataset;
mod evaluation;
mod methods;
mod options;
mod trainer;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::Result;

use crate::inference::Device;
use crate::io::alignment::ReadType;
use crate::io::atomic_file::{AtomicFile, ensure_distinct_outputs};
use crate::io::text::format_truncated_list;
use crate::methods::{LoadedModel, Method};
use crate::model::{Model, key, onnx};
pub use dataset::SampleSpec;
use methods::TrainingContext;
pub use options::Options;
use trainer::{Checkpoints, Trainer};

pub struct Settings {
    pub samples: Vec<SampleSpec>,
    /// The `--sets` table that lists `samples`.
    pub table: Option<PathBuf>,
    pub reference: Option<PathBuf>,
    pub method: &'static dyn Method,
    /// The model to fine-tune.
    pub initial_model: Option<Model>,
    pub options: Options,
    pub device: Device,
    pub seed: u64,
    pub thread_count: usize,
    pub output: PathBuf,
}

impl Settings {
    fn list_inputs(&self) -> Vec<PathBuf> {
        let model_path = self.initial_model.as_ref().map(|model| PathBuf::from(&model.name));
        let reference_index = self.reference.as_ref().map(|path| path.with_added_extension("fai"));
        let other_paths = [&self.table, &self.reference, &reference_index, &model_path, &self.options.pretrained]
            .into_iter()
            .flatten()
            .cloned();
        self.samples.iter().flat_map(SampleSpec::list_paths).chain(other_paths).collect()
    }

    /// Differs between any two runs that would give different models.
    fn compute_fingerprint(&self) -> Result<u64> {
        let get_size_and_mtime =
            |path: PathBuf| std::fs::metadata(path).ok().map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
        let files: Vec<_> = self.list_inputs().into_iter().map(get_size_and_mtime).collect();
        let (version, checksum) = (env!("CARGO_PKG_VERSION"), self.initial_model.as_ref().map(Model::compute_checksum));
        let run_identity = (version, self.method.get_name(), checksum, &self.options, self.seed, files);
        Ok(xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(&run_identity)?))
    }
}

pub fn run_training(settings: &Settings) -> Result<()> {
    ensure_distinct_outputs(std::slice::from_ref(&settings.output), &settings.list_inputs())?;
    // Checks now that the output is writable, but writes it at the end, so that a killed run leaves only checkpoints.
    let stream = AtomicFile::create_file(&settings.output)?.into_stream();
    let checkpoints = Checkpoints::new(stream.is_none().then_some(&settings.output), settings.compute_fingerprint()?);
    let trainer = Trainer::new(settings.device, settings.seed, checkpoints)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(settings.thread_count).build()?;
    let (initial_model, samples) = (settings.initial_model.as_ref(), pool.install(|| dataset::load_samples(settings))?);
    let trained = pool
        .install(|| TrainingContext { settings, trainer: &trainer, samples: &samples }.train_model(settings.method))?;

    let is_supported = |&read_type: &ReadType| {
        trained.read_types.contains(&read_type)
            || initial_model.is_some_and(|model| model.supports_read_type(read_type))
    };
    let origin =
        initial_model.map_or("from scratch".into(), |model| format!("from model {}", model.compute_checksum()));
    let (names, sample_count, seed) = (
        format_truncated_list(settings.samples.iter().map(SampleSpec::get_name)),
        settings.samples.len(),
        settings.seed,
    );
    let mut metadata = settings.method.build_metadata();
    metadata.push((
        key::READS,
        format_truncated_list(ReadType::ALL.into_iter().filter(is_supported).map(ReadType::get_name)),
    ));
    metadata.extend(trained.architecture.map(|architecture| (key::NETWORK, architecture)));
    let plural = if sample_count == 1 { "" } else { "s" };
    let (examples, recipe) = (trained.examples, trained.recipe);
    metadata.push((
        key::TRAINING,
        format!("{examples} of {sample_count} sample{plural} ({names}); {origin}, {recipe}, seed {seed}"),
    ));

    // Evaluates the exported model, on the inference backend that the filter uses.
    let export_model =
        |metadata: &[_]| onnx::export_network(&trained.network, &trained.members, trained.ensemble_mode, metadata);
    let name = settings.output.display().to_string();
    let held_out_accuracy = pool.install(|| {
        evaluation::evaluate_held_out(&samples, &LoadedModel::from_bytes(name, export_model(&metadata).into())?)
    })?;
    let accuracy = [held_out_accuracy].into_iter().chain(trained.accuracy).collect::<Vec<_>>().join("; ");
    log::info!("{accuracy}");
    metadata.push((key::ACCURACY, accuracy));
    let output = stream.map_or_else(|| AtomicFile::create_file(&settings.output), Ok)?;
    output.write_and_commit(&export_model(&metadata))?;
    trainer.checkpoints.remove_states();
    Ok(())
}
