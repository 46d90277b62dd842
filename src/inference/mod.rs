//! Runs a model's network on batches of tensors, on the built-in CPU engine or on a GPU.

mod batcher;
mod cpu;
mod gpu;

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use ndarray::{Array2, ArrayD};

use crate::model::Model;
use cpu::CpuBackend;
#[cfg(feature = "train-gpu")]
pub use gpu::warn_if_no_gpu;

/// The CPU engine rounds a batch of one differently from all larger ones, and QUAL must not depend on the batch.
const MIN_BATCH_SIZE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Device {
    /// A GPU if there is one and it is faster for the model, and otherwise the CPU
    Auto,
    Cpu,
    /// An NVIDIA GPU
    Cuda,
    /// Any vendor's GPU, through Vulkan, Metal or Direct3D
    Webgpu,
}

impl Device {
    pub fn get_name(self) -> &'static str {
        ["auto", "cpu", "cuda", "webgpu"][self as usize]
    }
}

/// The floating-point format of a GPU's arithmetic. The CPU always uses `Single`.
#[derive(Clone, Copy)]
pub enum Precision {
    Single,
    Half,
}

/// Where a session runs.
#[derive(Clone, Copy)]
pub struct DeviceOptions {
    pub device: Device,
    pub precision: Precision,
}

impl DeviceOptions {
    pub const CPU: Self = Self { device: Device::Cpu, precision: Precision::Single };
}

/// An inference engine with one network loaded.
trait Backend: Send + Sync {
    /// `inputs` are in the model's order. Returns one row of logits for each example.
    fn run_batch(&self, inputs: Vec<ArrayD<f32>>) -> Result<Array2<f32>>;
}

/// How a method's network is best run.
#[derive(Clone, Copy)]
pub struct BatchPolicy {
    pub cpu_batch_size: usize,
    pub gpu_batch_size: usize,
    /// Whether `--device auto` tries a GPU. A small network finishes on the CPU before a GPU has started.
    pub benefits_from_gpu: bool,
}

impl BatchPolicy {
    pub const FEATURE_VECTORS: Self = Self { cpu_batch_size: 256, gpu_batch_size: 256, benefits_from_gpu: false };
    /// More images would not fit in the CPU cache.
    pub const IMAGES: Self = Self { cpu_batch_size: MIN_BATCH_SIZE, gpu_batch_size: 64, benefits_from_gpu: false };
}

pub struct Session {
    model_name: String,
    /// Never `Auto`.
    pub device: Device,
    batch_size: usize,
    backend: Box<dyn Backend>,
}

impl Session {
    /// `thread_count` is the number of threads that would share the work on the CPU.
    pub fn new(model: &Model, policy: BatchPolicy, options: DeviceOptions, thread_count: usize) -> Result<Self> {
        let open_device = |device| -> Result<Self> {
            let (backend, batch_size): (Box<dyn Backend>, _) = match device {
                Device::Cuda | Device::Webgpu => {
                    let backend = gpu::open_backend(model, device, options.precision, policy.gpu_batch_size)?;
                    (Box::new(backend), policy.gpu_batch_size)
                }
                Device::Auto | Device::Cpu => {
                    let backend = CpuBackend::new(model).map_err(|error| format_model_error(&model.name, &error))?;
                    (Box::new(backend), policy.cpu_batch_size)
                }
            };
            Ok(Self { model_name: model.name.clone(), device, batch_size, backend })
        };
        match options.device {
            Device::Auto if policy.benefits_from_gpu && gpu::is_present() => {
                let cpu = open_device(Device::Cpu)?;
                let cpu_seconds = cpu.measure_seconds_per_example(model)? / thread_count as f64;
                let is_faster =
                    |gpu: &Self| gpu.measure_seconds_per_example(model).is_ok_and(|time| time < cpu_seconds);
                Ok([Device::Cuda, Device::Webgpu].into_iter().flat_map(open_device).find(is_faster).unwrap_or(cpu))
            }
            Device::Auto => open_device(Device::Cpu),
            device => open_device(device),
        }
    }

    /// Times the second batch, since the first compiles a GPU's kernels.
    fn measure_seconds_per_example(&self, model: &Model) -> Result<f64> {
        let mut started = Instant::now();
        for _ in 0..2 {
            started = Instant::now();
            self.backend.run_batch(build_zero_inputs(model, self.batch_size))?;
        }
        Ok(started.elapsed().as_secs_f64() / self.batch_size as f64)
    }

    /// The `N` logits of each example. `stack_inputs` turns a batch of examples into the model's inputs, in order.
    pub fn compute_logits<T, const N: usize>(
        &self,
        examples: &[&T],
        stack_inputs: impl Fn(&[&T]) -> Vec<ArrayD<f32>>,
    ) -> Result<Vec<[f32; N]>> {
        let mut logits = Vec::with_capacity(examples.len());
        for batch in examples.chunks(self.batch_size) {
            let padded: Vec<_> = batch.iter().copied().cycle().take(batch.len().max(MIN_BATCH_SIZE)).collect();
            let output = self.backend.run_batch(stack_inputs(&padded)).and_then(|output| {
                ensure!(output.dim() == (padded.len(), N), "its output has the wrong shape");
                ensure!(output.iter().all(|logit| logit.is_finite()), "its output is not a number");
                Ok(output)
            });
            let output = output.map_err(|error| match self.device {
                Device::Cpu => format_model_error(&self.model_name, &error),
                gpu => anyhow!(
                    "--device {}: {} failed ({error}); omit any --half-precision, or use --device cpu",
                    gpu.get_name(),
                    self.model_name
                ),
            })?;
            logits
                .extend(output.rows().into_iter().take(batch.len()).map(|row| std::array::from_fn(|index| row[index])));
        }
        Ok(logits)
    }
}

/// An input with no dimensions, such as cnnLSV's `member`, is one scalar for the whole batch.
fn build_zero_inputs(model: &Model, batch_size: usize) -> Vec<ArrayD<f32>> {
    let add_batch_axis = |shape: Vec<usize>| if shape.is_empty() { shape } else { [vec![batch_size], shape].concat() };
    model.list_inputs().map(|(_, shape)| ArrayD::zeros(add_batch_axis(shape))).collect()
}

fn format_model_error(model_name: &str, error: &anyhow::Error) -> anyhow::Error {
    anyhow!("{model_name}: the model's network cannot be run ({error}); copy it again or train a new one")
}
