//! Filtering with cnnLSV, CSV-Filter and NanoVar.

use crate::support::*;

const METHODS: [&str; 3] = ["cnnlsv", "csv-filter", "nanovar"];

#[test]
fn each_method_passes_testdata_truth_svs_at_any_thread_count() {
    let directory = TestDirectory::new();
    for method in METHODS {
        let [single_threaded, multi_threaded] = [1, 3].map(|thread_count| {
            directory
                .run_svpipe(
                    &format!("--bam reads.bam --model {method} --no-version --threads {thread_count} calls.vcf"),
                    "",
                )
                .unwrap_stdout()
        });
        assert!(single_threaded == multi_threaded, "{method}");
        assert_eq!(
            parse_records(
                &directory.run_svpipe(&format!("--bam reads.bam --model {method}"), &single_threaded).unwrap_stdout()
            ),
            parse_records(&single_threaded)
        );
        directory
            .run_svpipe("eval --truth truth.vcf --dup-to-ins --min-recall 0.7 --min-precision 0.7", single_threaded)
            .unwrap_stdout();
    }
}

#[test]
fn each_method_fails_a_call_with_only_reference_reads() {
    let directory = TestDirectory::new();
    directory.write_bam(
        "made.bam",
        &[
            build_uniform_coverage(20, 80_000, 120_000),
            build_long_reads(12, 300_000, "400D"),
            build_long_reads(10, 300_001, ""),
        ]
        .concat(),
    );
    let calls = build_vcf(
        "",
        &[
            "chr1 100000 a N <DEL> . . SVLEN=-400",
            "chr1 300000 b N <DEL> . . SVLEN=-400",
            "chr1 900000 c N <DEL> . . SVLEN=-400",
        ],
    );
    for method in METHODS {
        let records = directory.run_svpipe(&format!("--bam made.bam --model {method}"), &calls).unwrap_records();
        assert_eq!(get_statuses(&records), ["LowScore", "PASS", "NoReads"], "{method}");
    }
}

#[test]
fn unsupported_sv_type_falls_back_to_the_default_model_with_a_header_line() {
    let directory = TestDirectory::new();
    let default_records = directory.score_testdata_calls("reads.bam");
    let output = directory.run_svpipe("--bam reads.bam --model CSV-Filter calls.vcf", "").unwrap_stdout();
    assert!(output.contains("##svpipeFallback=the default model scored duplications, inversions"));
    let has_default_quals = |sv_type: &str| {
        let pairs = default_records
            .iter()
            .zip(parse_records(&output))
            .filter(|(record, _)| record.get_info("SVTYPE") == Some(sv_type));
        pairs.map(|(a, b)| a.0[5] == b.0[5]).reduce(|a, b| a && b).unwrap()
    };
    assert_eq!(["INV", "DUP", "DEL", "INS"].map(has_default_quals), [true, true, false, false]);
}

#[test]
fn nanovar_uses_its_own_threshold_and_penalises_low_support() {
    let directory = TestDirectory::new();
    let score_deletion = |alt_read_count: i64, options: &str| {
        directory.write_bam(
            "made.bam",
            &[build_long_reads(alt_read_count, 100_000, "400D"), build_long_reads(20 - alt_read_count, 100_001, "")]
                .concat(),
        );
        let calls = build_vcf("", &["chr1 100000 a N <DEL> . . SVLEN=-400"]);
        let record = directory
            .run_svpipe(&format!("--bam made.bam --model nanovar {options}"), calls)
            .unwrap_records()
            .remove(0);
        (record.0[5].parse::<f32>().unwrap(), record.get_filter().to_string())
    };
    let results: Vec<_> = (1..=10).map(|alt_read_count| score_deletion(alt_read_count, "")).collect();
    assert!(results.iter().all(|(qual, filter)| (*qual >= 1.0) == (filter == "PASS")), "{results:?}");
    // For any network output, 2 supporting reads of 20 cap the score at tanh(0.8) exp(-3.5), which is QUAL 0.1.
    assert!(results[1].0 <= 0.1 && results[9].0 > 3.0, "{results:?}");
    assert!(results.iter().any(|(qual, _)| (1.0..3.0).contains(qual)), "{results:?}");
    assert_eq!(score_deletion(10, "--min-qual 50").1, "LowScore");
}

#[test]
fn only_csv_filter_scores_short_reads() {
    let directory = TestDirectory::new();
    directory.write_bam("short.bam", &build_read_pairs(true));
    let score_deletion = |method| {
        directory
            .run_svpipe(
                &format!("--bam short.bam --model {method}"),
                build_vcf("", &["chr1 100000 a N <DEL> . . SVLEN=-2000"]),
            )
            .unwrap_records()
    };
    assert_eq!(
        METHODS.map(|method| score_deletion(method)[0].get_status().to_string()),
        ["Unsupported", "PASS", "Unsupported"]
    );
}
