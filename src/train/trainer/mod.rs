//! Gradient descent on any of the networks, with `burn`, on the CPU or a GPU.

mod checkpoint;
mod forward;
mod kernels;
mod state;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use burn::tensor::{DType, Tensor};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rand::{RngExt, SeedableRng};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::inference::Device;
use crate::logging::get_progress_target;
use crate::nn::{Initializer, Network, Weights};
use crate::random::{Rng, create_indexed_rng};
pub use checkpoint::Checkpoints;
pub use forward::ForwardPass;
use state::TrainState;

/// Early stopping: the number of epochs without a lower validation loss.
const MAX_EPOCHS_WITHOUT_IMPROVEMENT: usize = 4;
/// The interval between progress lines when stderr is not a terminal.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub struct Trainer {
    device: burn::tensor::Device,
    is_gpu: bool,
    /// Whether the device is a GPU with half precision.
    supports_f16: bool,
    seed: u64,
    pub checkpoints: Checkpoints,
    progress: MultiProgress,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Optimizer {
    Sgd,
    Adam {
        decay: f32,
    },
    /// SGD with momentum, and each layer's step scaled by the norm of its weights.
    Lars,
}

pub struct TrainingConfig<'a> {
    /// Unique in a run: it names the checkpoint and seeds the generators.
    pub name: String,
    pub network: &'a Network,
    pub optimizer: Optimizer,
    pub learning_rate: f64,
    /// The fraction of steps for linear warm-up, combined with cosine decay to 0. `None` keeps the rate constant.
    pub warm_up: Option<f64>,
    pub epochs: usize,
    pub batch_size: usize,
    /// On the CPU, the examples per parallel task. Batch normalisation uses the statistics of one shard.
    pub shard_size: usize,
    /// The number of leading parameters that are not trained.
    pub frozen_count: usize,
    /// Whether to use half precision where the device has it.
    pub use_mixed_precision: bool,
}

impl<'a> TrainingConfig<'a> {
    pub fn new(
        name: String,
        network: &'a Network,
        optimizer: Optimizer,
        learning_rate: f64,
        epochs: usize,
        batch_size: usize,
    ) -> Self {
        Self {
            name,
            network,
            optimizer,
            learning_rate,
            warm_up: None,
            epochs,
            batch_size,
            shard_size: batch_size,
            frozen_count: 0,
            use_mixed_precision: false,
        }
    }
}

/// Computes the mean loss of a slice of examples.
pub type Loss<'a, E> = &'a (dyn Fn(&mut ForwardPass, &[E]) -> Tensor<1> + Sync);

impl Trainer {
    pub fn new(device: Device, seed: u64, checkpoints: Checkpoints) -> Result<Self> {
        let (device, is_gpu) = match device {
            Device::Auto | Device::Cpu => (burn::tensor::Device::flex(), false),
            Device::Webgpu => (open_gpu()?, true),
            Device::Cuda => bail!("training supports GPUs only through WebGPU; use --device webgpu"),
        };
        let supports_f16 = is_gpu && device.supports_dtype(DType::F16);
        Ok(Self {
            device: device.autodiff(),
            is_gpu,
            supports_f16,
            seed,
            checkpoints,
            progress: MultiProgress::with_draw_target(get_progress_target()),
        })
    }

    fn derive_seed(&self, name: &str) -> u64 {
        xxh3_64_with_seed(name.as_bytes(), self.seed)
    }

    /// A generator seeded by `name` and the run's seed.
    pub fn create_rng(&self, name: &str) -> Rng {
        Rng::seed_from_u64(self.derive_seed(name))
    }

    /// Random initial weights. They come from `create_rng(name)`, so that a seeded run is reproducible.
    pub fn initialize_weights(&self, network: &Network, name: &str) -> Weights {
        let mut rng = self.create_rng(name);
        let weights = network.parameters.iter().map(|parameter| match &parameter.initializer {
            Initializer::Uniform(bound) => {
                (0..parameter.count_elements()).map(|_| rng.random_range(-bound..*bound)).collect()
            }
            Initializer::Values(values) => values.iter().copied().cycle().take(parameter.count_elements()).collect(),
        });
        weights.collect()
    }

    /// Trains on the examples that `sample_epoch` returns for each epoch. Returns the weights with the lowest loss on
    /// `validation`, or the last ones if it is empty.
    pub fn fit_network<E: Sync>(
        &self,
        config: &TrainingConfig,
        initial_weights: Weights,
        sample_epoch: impl Fn(&mut Rng) -> Vec<E>,
        validation: &[E],
        loss: Loss<E>,
    ) -> Result<Weights> {
        let (name, mut checkpoint) = (&config.name, self.checkpoints.load_state(&config.name));
        if checkpoint.epoch_count == 0 {
            checkpoint.weights = initial_weights.concat();
        }
        let mut state =
            TrainState::new(self, config, &checkpoint.weights, std::mem::take(&mut checkpoint.optimizer_state))?;
        let style = ProgressStyle::with_template("{prefix} {bar:30} {msg}, {eta} left")?;
        let bar = self.progress.add(ProgressBar::new(1000).with_style(style).with_prefix(name.clone()));
        let mut last_log_time = Instant::now();
        while (checkpoint.epoch_count as usize) < config.epochs
            && count_epochs_since_best(&checkpoint.validation_losses) < MAX_EPOCHS_WITHOUT_IMPROVEMENT
        {
            let mut rng = create_indexed_rng(self.derive_seed(name), checkpoint.epoch_count as usize);
            let (examples, mut loss_sum) = (sample_epoch(&mut rng), 0.0);
            if checkpoint.epoch_count == 0 {
                self.progress.suspend(|| log::info!("{name}: {} examples per epoch", examples.len()));
            }
            // Batches have nearly equal sizes, since batch normalisation fails on a remainder of one example.
            let step_count = examples.len().div_ceil(config.batch_size);
            for step in 0..step_count {
                let batch = &examples[step * examples.len() / step_count..(step + 1) * examples.len() / step_count];
                let progress =
                    (checkpoint.epoch_count as f64 + (step as f64 + 0.5) / step_count as f64) / config.epochs as f64;
                let compute_rate_factor = |warm_up: f64| {
                    (progress / warm_up).min(1.0) * (1.0 + (std::f64::consts::PI * progress).cos()) / 2.0
                };
                loss_sum += state.run_step(
                    batch,
                    loss,
                    config.learning_rate * config.warm_up.map_or(1.0, compute_rate_factor),
                    rng.random(),
                );
                ensure!(loss_sum.is_finite(), "{name}: the loss is not finite; lower --learning-rate");
                let message = format!(
                    "epoch {} of {}, loss {:.4}",
                    checkpoint.epoch_count + 1,
                    config.epochs,
                    loss_sum / (step + 1) as f32
                );
                if !std::io::stderr().is_terminal() && last_log_time.elapsed() > LOG_INTERVAL {
                    log::info!("{name}: {:.0}% done, {message}", 100.0 * progress);
                    last_log_time = Instant::now();
                }
                bar.set_position((1000.0 * progress) as u64);
                bar.set_message(message);
            }
            (checkpoint.epoch_count, checkpoint.weights, checkpoint.optimizer_state) =
                (checkpoint.epoch_count + 1, state.export_weights()?, state.serialize_optimizer_state()?);
            if !validation.is_empty() {
                checkpoint.validation_losses.push(state.compute_mean_loss(validation, loss));
                if count_epochs_since_best(&checkpoint.validation_losses) == 0 {
                    checkpoint.best_weights = checkpoint.weights.clone();
                }
            }
            self.checkpoints.save_state(name, &checkpoint)?;
        }
        bar.finish_and_clear();
        let mut values = (if validation.is_empty() { checkpoint.weights } else { checkpoint.best_weights }).into_iter();
        Ok(config
            .network
            .parameters
            .iter()
            .map(|parameter| values.by_ref().take(parameter.count_elements()).collect())
            .collect())
    }
}

fn count_epochs_since_best(validation_losses: &[f32]) -> usize {
    validation_losses
        .iter()
        .rev()
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(b.1))
        .map_or(0, |(epoch_count, _)| epoch_count)
}

#[cfg(feature = "train-gpu")]
fn open_gpu() -> Result<burn::tensor::Device> {
    use burn::tensor::{Device, DeviceKind, DeviceType};

    if Device::enumerate(DeviceType::Wgpu).into_vec().is_empty() {
        bail!("--device webgpu: no GPU adapter was found; install its Vulkan driver and loader, or use --device cpu");
    }
    crate::inference::warn_if_no_gpu();
    let device = Device::wgpu(DeviceKind::DefaultDevice);
    let f16_support = if device.supports_dtype(DType::F16) { "has" } else { "lacks" };
    log::info!(
        "the device is {}, which {f16_support} half precision",
        device.identity().map_or("unnamed".into(), |identity| identity.name)
    );
    Ok(device)
}

#[cfg(not(feature = "train-gpu"))]
fn open_gpu() -> Result<burn::tensor::Device> {
    bail!(
        "--device webgpu: this svpipe was built without the feature train-gpu; install it with `--features train-gpu`, or use --device cpu"
    )
}
