//! `svpipe train`.

use crate::support::*;

/// Creates 300 sites, with a deletion in the reads at even sites. `all.vcf` has a call at every site.
fn create_training_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    let list_sites = || (1..=300).map(|site: i64| (site, site * 20_000, 100 + site));
    let alignments = list_sites().flat_map(|(site, position, size)| {
        let event_cigar = if site % 2 == 0 { format!("{size}D") } else { String::new() };
        [build_long_reads(3 + site % 5, position, &event_cigar), build_long_reads(5, position + 1, "")].concat()
    });
    directory.write_bam("made.bam", &alignments.collect::<Vec<_>>());
    // In `mixed.bam`, odd sites have 2 supporting reads, as is typical of a false positive.
    let alignments = list_sites().flat_map(|(site, position, size)| {
        let alt_read_count = if site % 2 == 0 { 6 + site % 5 } else { 2 };
        [
            build_long_reads(alt_read_count, position, &format!("{size}D")),
            build_long_reads(if site % 2 == 0 { 2 } else { 8 }, position + 1, ""),
        ]
        .concat()
    });
    directory.write_bam("mixed.bam", &alignments.collect::<Vec<_>>());
    for (name, parity) in [("all.vcf", None), ("even.vcf", Some(0)), ("odd.vcf", Some(1))] {
        let selected_sites = list_sites().filter(|(site, ..)| parity.is_none_or(|parity| site % 2 == parity));
        let records: Vec<_> = selected_sites
            .map(|(site, position, size)| format!("chr1 {position} {site} N <DEL> . PASS SVLEN=-{size}"))
            .collect();
        directory.write_file(name, build_vcf("", &records.iter().map(String::as_str).collect::<Vec<_>>()));
    }
    directory
}

const TRAIN_COMMAND: &str = "train --bam made.bam --calls all.vcf --epochs 6";

/// Returns the counts of passing odd and even sites.
fn count_passing_sites(directory: &TestDirectory, model: &str) -> [usize; 2] {
    count_passing_sites_with_bam(directory, "made.bam", model)
}

fn count_passing_sites_with_bam(directory: &TestDirectory, bam_name: &str, model: &str) -> [usize; 2] {
    let records = directory.run_svpipe(&format!("--bam {bam_name} --model {model} all.vcf"), "").unwrap_records();
    [0, 1].map(|offset| records.iter().skip(offset).step_by(2).filter(|record| record.get_filter() == "PASS").count())
}

#[test]
fn default_method_learns_the_labels() {
    let directory = create_training_directory();
    let result = directory.run_svpipe(&format!("{TRAIN_COMMAND} --truth even.vcf -o even.onnx"), "");
    assert!(result.stderr.contains("F1 1.0000, ROC-AUC 1.0000"), "{}", result.stderr);
    assert_eq!(count_passing_sites(&directory, "even.onnx"), [0, 150]);
    directory.run_svpipe(&format!("{TRAIN_COMMAND} --truth odd.vcf -o odd.onnx"), "").unwrap_stdout();
    assert_eq!(count_passing_sites(&directory, "odd.onnx")[1], 0);
    let description = directory.run_svpipe("model even.onnx", "").unwrap_stdout();
    assert!(
        ["encoder: haplotype", "made.bam", "F1 1.0000"].iter().all(|substring| description.contains(substring)),
        "{description}"
    );
}

#[test]
fn training_is_reproducible_from_options_or_a_sample_table() {
    let directory = create_training_directory();
    directory.write_file("sets.tsv", "bam\ttruth\tcalls\nmade.bam\teven.vcf\tall.vcf\n");
    let train_model = |options: &str| {
        directory.run_svpipe(&format!("{options} -o a.onnx"), "").unwrap_stdout();
        directory.read_bytes("a.onnx")
    };
    let expected = train_model(&format!("{TRAIN_COMMAND} --truth even.vcf --threads 1"));
    assert!(train_model("train --sets sets.tsv --epochs 6 --threads 3") == expected);
    assert!(train_model("train --sets sets.tsv --epochs 6 --seed 2") != expected);
    // Spreadsheet exports from Windows: BOM, CRLF, quoting and extra lines.
    directory.write_file("all.bed", "\u{feff}Chrom,Start,End\r\n\r\n\"1\",0,240000000\r\n");
    directory.write_file(
        "sets.csv",
        "\u{feff}Samples;;;\r\nBAM;Truth;Calls;Regions\r\nmade.bam;even.vcf;all.vcf;all.bed\r\n;;;\r\n",
    );
    assert!(train_model("train --sets sets.csv --epochs 6") == expected);
}

#[test]
fn fine_tuning_preserves_accuracy_on_other_sv_types() {
    let directory = create_training_directory();
    // `format-1.onnx` uses encoder version 1.
    for initial_model in ["default", "format-1.onnx"] {
        directory
            .run_svpipe(
                &format!("train --bam made.bam --truth even.vcf --init {initial_model} --epochs 1 -o a.onnx"),
                "",
            )
            .unwrap_stdout();
        // The fine-tuning data has no inversions.
        let records = directory.run_svpipe("--bam reads.bam --model a.onnx calls.vcf", "").unwrap_records();
        assert_eq!(
            records
                .iter()
                .filter(|record| record.get_info("SVTYPE") == Some("INV") && record.get_filter() == "PASS")
                .count(),
            2
        );
        assert!(directory.run_svpipe("model a.onnx", "").unwrap_stdout().contains("encoder version: 3"));
    }
}

#[test]
fn insufficient_or_invalid_training_data_is_rejected_without_output() {
    let directory = TestDirectory::new();
    directory.write_file("one.bed", "chr1\t0\t30000\n");
    directory
        .run_svpipe("train --bam reads.bam --truth truth.vcf --regions one.bed -o a.onnx", "")
        .assert_error(&["needs 50 of each"]);
    assert!(!directory.get_path("a.onnx").exists());
    directory.run_svpipe("train --bam reads.bam --truth calls.vcf -o a.onnx", "").assert_error(&["several samples"]);
    directory
        .run_svpipe("train --bam reads.bam --truth truth.vcf --regions one.bed -o one.bed", "")
        .assert_error(&["also an input"]);
}

/// Small enough to train in seconds.
const SMALL_NETWORK_OPTIONS: &str = "--method csv-filter --backbone resnet18 --width 0.125 --depth 0.5";

#[test]
fn each_published_method_learns_the_labels() {
    let directory = create_training_directory();
    for (method, options) in [("cnnlsv", "--epochs 2"), ("nanovar", "--epochs 20 --learning-rate 0.2")] {
        let train_model = |truth: &str| {
            let arguments =
                format!("train --method {method} {options} --bam mixed.bam --calls all.vcf --truth {truth} -o a.onnx");
            directory.run_svpipe(&arguments, "").unwrap_stdout();
            assert!(directory.run_svpipe("model a.onnx", "").unwrap_stdout().contains(&format!("encoder: {method}")));
            count_passing_sites_with_bam(&directory, "mixed.bam", "a.onnx")
        };
        assert_eq!(train_model("even.vcf"), [0, 150], "{method}");
        assert_eq!(train_model("odd.vcf")[1], 0, "{method}");
    }
}

#[test]
fn csv_filter_trains_without_caller_records() {
    let directory = create_training_directory();
    let train_model = |truth: &str| {
        let arguments = format!(
            "train {SMALL_NETWORK_OPTIONS} --pretrain-epochs 0 --epochs 5 --bam made.bam --truth {truth} --regions {truth}.bed -o a.onnx"
        );
        assert!(directory.run_svpipe(&arguments, "").stderr.contains("three classes at held-out sites"));
        count_passing_sites(&directory, "a.onnx")
    };
    // Negatives are random positions in `--regions`, which here lie around the sites of the other parity.
    for (name, parity) in [("even.vcf.bed", 0), ("odd.vcf.bed", 1)] {
        let sites = (1..=300).map(|site| (site * 20_000, 100 + site, site % 2 == parity));
        let lines = sites.map(|(position, size, is_true)| {
            format!(
                "chr1\t{}\t{}\n",
                position - if is_true { 0 } else { 2_500 },
                position + size + if is_true { 0 } else { 2_000 }
            )
        });
        directory.write_file(name, lines.collect::<String>());
    }
    let [even, odd] = ["even.vcf", "odd.vcf"].map(train_model);
    assert!(even[0] < 15 && even[1] > 135 && odd[1] < 15, "{even:?} {odd:?}");
}

#[test]
fn every_backbone_pretrains_exports_and_fine_tunes_with_frozen_stages() {
    let directory = create_training_directory();
    let train_model = |options: &str| {
        directory.run_svpipe(&format!("train --bam made.bam --truth even.vcf --epochs 1 {options}"), "").unwrap_stdout()
    };
    for backbone in ["mobilenet-v2 --no-attention", "resnet50"] {
        train_model(&format!("--method csv-filter --backbone {backbone} --width 0.06 --depth 0.2 -o a.onnx"));
        assert!(directory.run_svpipe("model a.onnx", "").unwrap_stdout().contains("1 epochs of VICReg"));
        assert_eq!(directory.score_testdata_calls("reads.bam --model a.onnx").len(), 124);
    }
    train_model("--init a.onnx --freeze 2 -o b.onnx");
    let read_weights = |model: &str, name: &str| {
        let bytes = directory.read_bytes(model);
        bytes[memchr::memmem::rfind(&bytes, name.as_bytes()).unwrap()..][..name.len() + 16].to_vec()
    };
    for (name, is_frozen) in
        [("0.conv1.weight", true), ("layer1.0.bn1.running_mean", true), ("layer2.0.conv1.weight", false)]
    {
        let name = if name.starts_with('0') { format!("member{name}") } else { name.into() };
        assert_eq!(read_weights("a.onnx", &name) == read_weights("b.onnx", &name), is_frozen, "{name}");
    }
}

#[test]
fn killed_training_resumes_to_an_identical_model() {
    let directory = create_training_directory();
    let train_command = "svpipe train --bam made.bam --truth even.vcf --members 1 --epochs 150";
    directory.run_shell(&format!("{train_command} -o whole.onnx")).unwrap_stdout();
    directory
        .run_shell(&format!(
            "{train_command} -o a.onnx & until [ -e a.onnx.checkpoint/member-0.state ]; do sleep 0.01; done; kill -9 $!"
        ))
        .unwrap_stdout();
    assert!(!directory.get_path("a.onnx").exists());
    directory.run_shell("cp -r a.onnx.checkpoint b.onnx.checkpoint").unwrap_stdout();
    assert!(directory.run_shell(&format!("{train_command} -o a.onnx")).stderr.contains("resuming after epoch"));
    assert!(
        directory.read_bytes("a.onnx") == directory.read_bytes("whole.onnx")
            && !directory.get_path("a.onnx.checkpoint").exists()
    );
    assert!(directory.run_shell(&format!("{train_command} --seed 2 -o b.onnx")).stderr.contains("training restarts"));
}

#[test]
fn options_of_another_method_and_invalid_weights_are_rejected() {
    let directory = TestDirectory::new();
    let train_model = |options: &str| {
        directory.run_svpipe(&format!("train --bam reads.bam --truth truth.vcf -o a.onnx {options}"), "")
    };
    for (options, substring) in
        [("--no-cleaning", "is for --method cnnlsv"), ("--init nanovar --method cnnlsv", "drop --method")]
    {
        let result = train_model(options);
        assert!(result.status == Some(2) && result.stderr.contains(substring), "{}", result.stderr);
    }
    train_model(&format!("{SMALL_NETWORK_OPTIONS} --pretrained ref.fa"))
        .assert_error(&["ref.fa", "not a safetensors file"]);
    train_model(&format!("{SMALL_NETWORK_OPTIONS} --freeze 9")).assert_error(&["has 5 stages"]);
    train_model("--device cuda").assert_error(&["--device webgpu"]);
}

#[test]
#[cfg(feature = "train-gpu")]
#[ignore = "needs a Vulkan driver"]
fn gpu_training_matches_cpu_training() {
    let directory = create_training_directory();
    directory
        .run_svpipe(&format!("{TRAIN_COMMAND} --members 1 --truth even.vcf --device webgpu -o a.onnx"), "")
        .unwrap_stdout();
    assert_eq!(count_passing_sites(&directory, "a.onnx"), [0, 150]);
    // Convolution and normalisation layers, in mixed precision.
    let arguments = "train --method csv-filter --backbone resnet18 --width 0.06 --depth 0.5 --freeze 4 --pretrain-epochs 0 \
                --epochs 1 --batch-size 16 --bam made.bam --truth even.vcf -o b.onnx --device";
    let quals = ["cpu", "webgpu"].map(|device| {
        directory.run_svpipe(&format!("{arguments} {device}"), "").unwrap_stdout();
        directory.run_svpipe("--bam made.bam --model b.onnx all.vcf", "").unwrap_records()[1].0[5]
            .parse::<f32>()
            .unwrap()
    });
    assert!((quals[0] - quals[1]).abs() < 0.5, "{quals:?}");
}

#[test]
fn fine_tuning_on_short_reads_changes_no_long_read_score() {
    let directory = TestDirectory::new();
    let list_starts = || (1..=150).map(|site: i64| site * 3_000);
    let carrier: Vec<_> = list_starts().map(|start| Part::on_chr1(start - 2_600, start)).collect();
    directory.write_bam("short.bam", &sequence_haplotypes(&[&carrier], Library::Paired, 10));
    let records: Vec<_> = list_starts().map(|start| format!("chr1 {start} . N <DEL> . PASS SVLEN=-400")).collect();
    directory.write_file("short.vcf", build_vcf("", &records.iter().map(String::as_str).collect::<Vec<_>>()));
    let initial_model = "format-1-encoder-2.onnx";
    directory
        .run_svpipe(
            &format!("train --bam short.bam --truth short.vcf --init {initial_model} --epochs 3 -o tuned.onnx"),
            "",
        )
        .unwrap_stdout();
    for (arguments, is_changed) in [("reads.bam calls.vcf", false), ("short.bam short.vcf", true)] {
        let [before, after] = [initial_model, "tuned.onnx"]
            .map(|model| directory.run_svpipe(&format!("--model {model} --bam {arguments}"), "").unwrap_records());
        assert_eq!(get_qual_and_filter(&before) != get_qual_and_filter(&after), is_changed, "{arguments}");
    }
}
