//! Models trained by earlier releases load and give the same scores.

use crate::support::*;

/// Before a published method is retrained, move its model file to `testdata/`, so that its encoder stays tested.
#[test]
fn format_1_models_reproduce_stored_quals() {
    assert_stored_quals("format-1.onnx", "format-1.quals");
    assert_stored_quals("format-1-encoder-2.onnx", "format-1-encoder-2.quals");
    // Its long-read ensemble is that of the previous model.
    assert_stored_quals("format-1-encoder-3.onnx", "format-1-encoder-2.quals");
    for (model, name) in [("cnnlsv", "cnnlsv"), ("format-1-csv-filter.onnx", "csv-filter"), ("nanovar", "nanovar")] {
        assert_stored_quals(model, &format!("format-1-{name}.quals"));
    }
}

fn assert_stored_quals(model: &str, qual_file: &str) {
    let (directory, is_default_method) =
        (TestDirectory::new(), model.ends_with(".onnx") && !model.contains("csv-filter"));
    let mut records = directory.score_testdata_calls(&format!("reads.bam --model {model}"));
    // Other SV types, and one long deletion, fall back to the default model, whose scores may change.
    records.retain(|record| {
        is_default_method || matches!(record.get_info("SVTYPE"), Some("INS" | "DEL")) && record.0[2] != "svim.DEL.1"
    });
    let stored = directory.read_text(qual_file);
    assert_eq!(records.len(), stored.lines().count());
    // The stored QUALs of an allele with equal records depend on their number; now such records are scored once.
    let equal_pairs = records.iter().enumerate().flat_map(|(index, record)| {
        let is_equal = |other: &&VcfRecord| [0, 1, 5].iter().all(|&column| other.0[column] == record.0[column]);
        records[..index].iter().filter(is_equal).filter(|_| is_default_method).collect::<Vec<_>>()
    });
    let repeated_alleles: Vec<_> = equal_pairs.filter_map(|record| record.get_info("SVP_ALLELE")).collect();
    // The evidence for inversions and breakends has changed since the QUALs were stored.
    let indels = records
        .iter()
        .zip(stored.lines())
        .filter(|(record, _)| matches!(record.get_info("SVTYPE"), Some("INS" | "DEL")));
    for (record, stored) in indels {
        if record.get_info("SVP_ALLELE").is_some_and(|allele| repeated_alleles.contains(&allele)) {
            assert!(stored.parse::<f32>().unwrap() >= 3.0, "{record:?} was {stored}");
            continue;
        }
        // Floating-point differences between CPUs affect the last digit.
        let difference = record.0[5].parse::<f32>().ok().zip(stored.parse::<f32>().ok()).map(|(a, b)| (a - b).abs());
        assert!(difference.map_or(record.0[5] == stored, |difference| difference < 0.15), "{record:?} was {stored}");
    }
}

#[test]
fn the_short_read_ensemble_of_a_stored_model_reproduces_its_quals() {
    let alignments = sequence_carrier(&replace_interval(120_000, 120_300, &[]), Library::Paired);
    let calls = ["chr1 120000 a N <DEL> . . END=120300", "chr1 140000 b N <INS> . . SVLEN=200"];
    let records = TestDirectory::new().score_records_with("--model format-1-encoder-3.onnx", &alignments, &calls);
    for (record, stored) in records.iter().zip([37.7, 0.3]) {
        assert!((record.0[5].parse::<f32>().unwrap() - stored).abs() < 0.15, "{records:?}");
    }
}

#[test]
fn read_type_absent_from_training_is_unsupported() {
    let directory = TestDirectory::new();
    directory.write_bam("short.bam", &build_read_pairs(true));
    let result = directory
        .run_svpipe("--bam short.bam --model format-1.onnx", build_vcf("", &["chr1 100000 a N <DEL> . . SVLEN=-2000"]));
    assert_eq!(get_statuses(&result.unwrap_records()), ["Unsupported"]);
}
