//! ONNX Runtime's GPU providers. The user supplies the library, which is loaded only when a GPU is requested.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use ndarray::{Array2, ArrayD};
use ort::environment::Environment;
use ort::ep::cuda::ConvAlgorithmSearch;
use ort::ep::{CUDA, WebGPU};
use ort::logging::LogLevel;
use ort::session::{Session, SessionInputValue};

use super::batcher::Batcher;
use super::{Device, Precision};
use crate::model::half_precision::convert_to_half_precision;
use crate::model::{Model, onnx};

/// Never released, because that crashes the library after a provider has found no GPU.
///
/// `init_from` rejects a library older than the `api-18` feature in `Cargo.toml`. CUDA's `use_tf32` option needs 1.18.
static ENVIRONMENT: LazyLock<Result<Environment>> = LazyLock::new(|| {
    let library_path = std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty());
    let runtime = ort::init_from(library_path.unwrap_or(format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}").into()))?;
    let environment = runtime.with_telemetry(false).build()?;
    environment.set_log_level(LogLevel::Fatal);
    Ok(environment)
});

/// Whether the machine has a GPU device file. Without one, Vulkan may still offer a software driver.
pub fn is_present() -> bool {
    !cfg!(target_os = "linux") || ["/dev/nvidiactl", "/dev/dri", "/dev/dxg"].iter().any(|path| Path::new(path).exists())
}

pub fn warn_if_no_gpu() {
    if !is_present() {
        log::warn!("this machine has no GPU, so --device runs on a software driver");
    }
}

/// Loads `model` on `device`, which is `Cuda` or `Webgpu`, behind a batcher thread.
pub fn open_backend(model: &Model, device: Device, precision: Precision, max_batch_size: usize) -> Result<Batcher> {
    let (provider, package, driver) = match device {
        Device::Cuda => {
            // TF32 has the mantissa of half precision. The default search benchmarks every kernel for each batch size.
            let cuda = CUDA::default().with_tf32(false).with_conv_algorithm_search(ConvAlgorithmSearch::Heuristic);
            (cuda.build(), "onnxruntime-gpu", "CUDA and cuDNN")
        }
        _ => (WebGPU::default().build(), "onnxruntime-webgpu", "a Vulkan driver and loader"),
    };
    let name = device.get_name();
    let remedy = format!(
        "install {package} 1.{} or later with {driver}, and set ORT_DYLIB_PATH to its library; or use --device cpu",
        ort::MINOR_VERSION
    );
    let environment = (ENVIRONMENT.as_ref())
        .map_err(|error| anyhow!("--device {name}: ONNX Runtime cannot be loaded ({error}); {remedy}"))?;
    let (graph, precision_remedy) = match precision {
        Precision::Single => (model.bytes.clone(), ""),
        Precision::Half => (convert_to_half_precision(&model.proto).into(), "omit --half-precision; or "),
    };
    let open_session = || -> ort::Result<_> {
        // By default the library silently falls back to its CPU provider, for the whole graph or for some nodes.
        Session::builder(environment)?
            .with_intra_threads(1)?
            .with_execution_providers([provider.error_on_failure()])?
            .with_disable_cpu_fallback()?
            .commit_from_memory(&graph)
    };
    let mut session = open_session()
        .map_err(|error| anyhow!("--device {name}: the device is unavailable ({error}); {precision_remedy}{remedy}"))?;
    warn_if_no_gpu();
    Batcher::spawn_thread(max_batch_size, move |inputs| run_session(&mut session, inputs))
}

fn run_session(session: &mut Session, inputs: Vec<ArrayD<f32>>) -> Result<Array2<f32>> {
    let values = inputs.into_iter().map(|input| Ok(ort::value::Tensor::from_array(input)?.into()));
    let values = values.collect::<Result<Vec<SessionInputValue>>>()?;
    let outputs = session.run(&values[..])?;
    Ok(outputs[onnx::OUTPUT].try_extract_array::<f32>()?.into_dimensionality()?.to_owned())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::inference::cpu::CpuBackend;
    use crate::inference::{Backend, build_zero_inputs};

    /// For each built-in model, sends concurrent requests of different sizes to the backend that `open` returns.
    fn assert_logits_match_the_cpu(tolerance: f32, open: impl Fn(&Model) -> Batcher) {
        for name in ["default", "cnnlsv", "csv-filter", "nanovar"] {
            let bytes = std::fs::read(format!("{}/models/{name}.onnx", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let model = Model::parse_bytes(name.into(), bytes.into()).unwrap();
            let (cpu, batcher) = (CpuBackend::new(&model).unwrap(), open(&model));
            let member_count = if name == "cnnlsv" { 4 } else { 2 };
            let compare_request = |index: usize| {
                let mut rng = crate::random::create_indexed_rng(1, index);
                let mut inputs = build_zero_inputs(&model, 1 + index);
                for input in &mut inputs {
                    let is_member = input.ndim() == 0;
                    input.mapv_inplace(|_| {
                        if is_member { (index % member_count) as f32 } else { rng.random_range(0.0..0.3) }
                    });
                }
                let (expected, actual) = (cpu.run_batch(inputs.clone()).unwrap(), batcher.run_batch(inputs).unwrap());
                let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < tolerance * a.abs().max(1.0);
                assert_eq!(expected.dim(), actual.dim());
                assert!(expected.iter().zip(&actual).all(is_close), "{name}: {expected} and {actual}");
            };
            std::thread::scope(|scope| (0..6).for_each(|index| drop(scope.spawn(move || compare_request(index)))));
        }
    }

    #[test]
    #[ignore = "needs ONNX Runtime"]
    fn batched_logits_of_the_cpu_provider_match_the_built_in_engine() {
        assert_logits_match_the_cpu(1e-4, |model| {
            let builder = Session::builder(ENVIRONMENT.as_ref().unwrap());
            let mut session = builder.unwrap().commit_from_memory(&model.bytes).unwrap();
            Batcher::spawn_thread(16, move |inputs| run_session(&mut session, inputs)).unwrap()
        });
    }

    /// `SVPIPE_TEST_DEVICE=cuda` selects the other provider.
    #[test]
    #[ignore = "needs ONNX Runtime and a Vulkan driver"]
    fn batched_gpu_logits_match_the_built_in_engine_in_both_precisions() {
        let is_cuda = std::env::var("SVPIPE_TEST_DEVICE").as_deref() == Ok("cuda");
        let device = if is_cuda { Device::Cuda } else { Device::Webgpu };
        for (precision, tolerance) in [(Precision::Single, 1e-4), (Precision::Half, 0.1)] {
            assert_logits_match_the_cpu(tolerance, |model| open_backend(model, device, precision, 16).unwrap());
        }
    }
}
