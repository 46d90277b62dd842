//! `--device`.

use crate::support::*;

#[test]
fn unavailable_gpu_is_an_error_and_auto_reports_the_selected_device() {
    let directory = TestDirectory::new();
    let run_filter = |options: &str| {
        directory.run_shell(&format!("ORT_DYLIB_PATH=missing.so svpipe --bam reads.bam calls.vcf {options}"))
    };
    run_filter("--device cuda")
        .assert_error(&["--device cuda", "onnxruntime-gpu", "ORT_DYLIB_PATH"])
        .assert_no_stdout();
    run_filter("--device webgpu").assert_error(&["onnxruntime-webgpu", "--device cpu"]).assert_no_stdout();
    assert!(run_filter("--model csv-filter").unwrap_stdout().contains("##svpipeDevice=cpu\n"));
}

/// The library is a stub that has only a version.
#[test]
fn onnx_runtime_before_1_18_is_rejected_at_start_up() {
    let directory = TestDirectory::new();
    let source = r#"const char *get_version() { return "1.17.3"; }
                    void *api_base[] = {0, get_version};
                    void *OrtGetApiBase() { return api_base; }"#;
    directory.write_file("old.c", source);
    directory
        .run_shell("cc -shared -fPIC -o old.so old.c && ORT_DYLIB_PATH=$PWD/old.so svpipe --bam reads.bam --device cuda calls.vcf")
        .assert_error(&["1.17.3", "onnxruntime-gpu 1.18 or later"])
        .assert_no_stdout();
}

#[test]
#[ignore = "needs ONNX Runtime and a Vulkan driver"]
fn webgpu_and_cpu_give_identical_filter_statuses() {
    let directory = TestDirectory::new();
    for model in ["default", "cnnlsv", "csv-filter", "nanovar"] {
        let output = directory
            .run_svpipe(&format!("--bam reads.bam --model {model} --device webgpu calls.vcf"), "")
            .unwrap_stdout();
        assert!(output.contains("##svpipeDevice=webgpu\n"));
        assert_eq!(
            get_statuses(&parse_records(&output)),
            get_statuses(&directory.score_testdata_calls(&format!("reads.bam --model {model}")))
        );
    }
}

#[test]
#[ignore = "needs ONNX Runtime and a Vulkan driver"]
fn half_precision_changes_quals_slightly() {
    let directory = TestDirectory::new();
    let [single, half] = ["", "--half-precision"].map(|option| {
        let records = directory.score_testdata_calls(&format!("reads.bam --model cnnlsv --device webgpu {option}"));
        records.iter().filter_map(|record| record.0[5].parse().ok()).collect::<Vec<f32>>()
    });
    assert!(single != half && single.len() == half.len());
    assert!(single.iter().zip(&half).all(|(a, b)| (a - b).abs() < 1.0), "{single:?} {half:?}");
}

#[test]
#[ignore = "needs ONNX Runtime's WebGPU build"]
fn missing_provider_or_driver_is_an_error_not_a_crash() {
    let directory = TestDirectory::new();
    directory
        .run_svpipe("--bam reads.bam --device cuda calls.vcf", "")
        .assert_error(&["--device cuda: the device is unavailable"]);
    let run_without_driver = |arguments: &str| {
        directory.run_shell(&format!(
            "VK_ICD_FILENAMES=none __EGL_VENDOR_LIBRARY_FILENAMES=none svpipe {arguments} --device webgpu"
        ))
    };
    run_without_driver("--bam reads.bam calls.vcf").assert_error(&["unavailable", "Vulkan"]).assert_no_stdout();
    run_without_driver("train --bam reads.bam --truth truth.vcf -o a.onnx")
        .assert_error(&["--device webgpu", "--device cpu"]);
}
