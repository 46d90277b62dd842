//! `svpipe eval`.

use serde_json::Value;

use crate::support::*;

fn compute_metrics(samples: &str, truth: &[&str], calls: &[&str], options: &str) -> Value {
    let directory = TestDirectory::new();
    directory.write_file("t.vcf", build_vcf(samples, truth));
    directory.write_file("r.bed", "1\t500\t50000\n");
    let result = directory.run_svpipe(&format!("eval --truth t.vcf --json {options}"), build_vcf(samples, calls));
    serde_json::from_str(&result.unwrap_stdout()).unwrap()
}

fn count_tp_fp_fn(truth: &[&str], calls: &[&str], options: &str) -> [u64; 3] {
    let metrics = compute_metrics("", truth, calls, options);
    ["tp", "fp", "fn"].map(|key| metrics[key].as_u64().unwrap())
}

#[test]
fn position_size_and_type_thresholds_match_truvari() {
    let truth = ["chr1 1000 . N <INS> . . SVLEN=100"];
    for (call, options, expected) in [
        ("1 1500 . N <INS> . PASS SVLEN=70", "", [1, 0, 0]),
        ("chr1 1501 . N <INS> . . SVLEN=100", "", [0, 1, 1]),
        ("chr1 1000 . N <INS> . . SVLEN=69", "", [0, 1, 1]),
        ("chr1 1000 . N <DEL> . . SVLEN=-100", "", [0, 1, 1]),
        ("chr1 1000 . N <DUP> . . SVLEN=100", "", [0, 1, 1]),
        ("chr1 1000 . N <DUP> . . SVLEN=100", "--dup-to-ins", [1, 0, 0]),
        ("chr1 1000 . N <INS> . LowScore SVLEN=100", "", [0, 0, 1]),
        ("chr1 9000 . N <INS> . . SVLEN=49", "", [0, 0, 1]),
        ("chr1 9000 . N <DEL> . . SVLEN=-50001", "", [0, 0, 1]),
        ("chr1 49950 . N <DEL> . . SVLEN=-100", "--regions r.bed", [0, 0, 1]),
        ("chr1 50000 . N <INS> . . SVLEN=100", "--regions r.bed", [0, 0, 1]),
        ("chr1 49999 . N <INS> . . SVLEN=100", "--regions r.bed", [0, 1, 1]),
        ("chr1 1000 . N <DEL>,<INS> . . SVLEN=-100,100", "", [1, 1, 0]),
    ] {
        assert_eq!(count_tp_fp_fn(&truth, &[call], options), expected, "{call} {options}");
    }
}

#[test]
fn each_truth_sv_matches_only_its_best_call() {
    let truth = ["1 1000 . N <DEL> . . SVLEN=-100", "1 1000 . N <DEL> . . SVLEN=-140"];
    let calls =
        ["1 1000 . N <DEL> . . SVLEN=-139", "1 1000 . N <DEL> . . SVLEN=-101", "1 1000 . N <DEL> . . SVLEN=-120"];
    assert_eq!(count_tp_fp_fn(&truth, &calls, ""), [2, 1, 0]);
}

#[test]
fn breakends_match_by_position_and_orientation() {
    let truth = ["1 1000 . N N[2:5000[ . . .", "1 20000 . N <DEL> . . SVLEN=-3000"];
    assert_eq!(
        count_tp_fp_fn(&truth, &["1 1150 . N N[chr2:4900[ . . .", "1 20000 . N N[1:23001[ . . ."], ""),
        [2, 0, 0]
    );
    assert_eq!(count_tp_fp_fn(&truth, &["1 1000 . N N]2:5000] . . .", "1 1300 . N N[2:5000[ . . ."], ""), [0, 2, 2]);
}

#[test]
fn metric_thresholds_set_the_exit_status() {
    let directory = TestDirectory::new();
    let filtered = directory.run_svpipe("--bam reads.bam calls.vcf", "").unwrap_stdout();
    assert!(
        directory
            .run_svpipe("eval --truth truth.vcf --min-f1 0.7", &filtered)
            .unwrap_stdout()
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("all")
    );
    let result = directory.run_svpipe("eval --truth truth.vcf --min-precision 0.7 --min-recall 0.5 calls.vcf", "");
    assert!(
        !result.assert_error(&["below --min-precision 0.7"]).stderr.contains("recall") && !result.stdout.is_empty()
    );
    directory
        .run_svpipe("eval --truth truth.vcf --min-precision 0.01", build_vcf("", &[]))
        .assert_error(&["precision is 0.0"]);
    assert_eq!(directory.run_svpipe("eval --truth truth.vcf --min-f1 90 calls.vcf", "").status, Some(2));
}

#[test]
fn empty_or_multi_sample_truth_set_is_rejected() {
    let directory = TestDirectory::new();
    directory.write_file("other.bed", "chr9\t0\t100\n");
    directory
        .run_svpipe("eval --truth truth.vcf --regions other.bed calls.vcf", "")
        .assert_error(&["truth.vcf", "other.bed"]);
    directory.run_svpipe("eval --truth calls.vcf calls.vcf", "").assert_error(&["calls.vcf:", "several samples"]);
}

#[test]
fn vcf_matches_itself_and_excluded_records_are_counted() {
    let records = ["1 1000 . N <DUP:INT> . . END=1900", "1 5000 . N <DEL> . . SVLEN=-90000", "1 7000 . N <INS> . . ."];
    assert_eq!(count_tp_fp_fn(&records, &records, ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&records, &["1 1000 . N <INV> . . END=1900"], ""), [0, 1, 1]);
    let warning = TestDirectory::new().run_svpipe("eval --truth truth.vcf", build_vcf("", &records)).stderr;
    assert!(warning.contains("1 over 50 kb, 1 with no size"), "{warning}");
}

#[test]
fn truth_set_accepts_crlf_and_trailing_spaces_but_not_invalid_genotypes() {
    let directory = TestDirectory::new();
    let run_eval = |truth: String| directory.run_svpipe("eval --truth - calls.vcf", truth);
    let truth = directory.read_text("truth.vcf");
    assert_eq!(run_eval(truth.replace('\n', " \r\n")).unwrap_stdout(), run_eval(truth.clone()).unwrap_stdout());
    run_eval(truth.replace("0|1", "het")).assert_error(&["<stdin>:", "is not a genotype"]);
}

#[test]
fn breakends_match_as_written_whatever_their_distance_or_inserted_bases() {
    let close = "1 1000 . N N[1:1010[ . . SVTYPE=BND";
    assert_eq!(count_tp_fp_fn(&[close], &[close], ""), [1, 0, 0]);
    let with_insertion = format!("1 1000 . N N{}[1:1101[ . . .", "A".repeat(300));
    assert_eq!(count_tp_fp_fn(&["1 1000 . N N[1:1101[ . . ."], &[&with_insertion], ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&["1 1000 . N <DEL> . . SVLEN=-100"], &[&with_insertion], ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&["1 1000 . N <INS> . . SVLEN=200"], &[&with_insertion], ""), [0, 1, 1]);
}

#[test]
fn sequence_alleles_take_their_type_from_svtype_or_else_from_their_lengths() {
    let deletion = "1 1000 . N <DEL> . . SVLEN=-200";
    let build_record = |alt_length, info| format!("1 1000 . {} {} . . {info}", "A".repeat(300), "T".repeat(alt_length));
    let substitution = build_record(300, ".");
    assert_eq!(count_tp_fp_fn(&[&substitution], &[&substitution], ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&[&substitution], &["1 1000 . N <INV> . . END=1300"], ""), [0, 1, 1]);
    assert_eq!(count_tp_fp_fn(&[&build_record(300, "SVTYPE=INV")], &["1 1000 . N <INV> . . END=1300"], ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&[&build_record(100, ".")], &[deletion], ""), [1, 0, 0]);
    assert_eq!(count_tp_fp_fn(&[&build_record(100, "SVTYPE=CPX")], &[deletion], ""), [0, 1, 1]);
}

#[test]
fn gt_concordance_compares_the_alt_copies_of_true_positives() {
    let build_records = |genotypes: [&str; 4]| {
        [1, 2, 3, 4].map(|index| format!("1 {index}0000 . N <DEL> . . SVLEN=-100 GT {}", genotypes[index - 1]))
    };
    let [truth, calls] = [["1|0", "1|1", "0|1", "0|1"], ["0/1", "0/1", "./1", "./."]].map(build_records);
    let [truth, calls] = [&truth, &calls].map(|records| records.each_ref().map(String::as_str));
    assert_eq!(compute_metrics("sample", &truth, &calls, "")["gt_concordance"], 0.5);
    let sites = ["1 1000 . N <DEL> . . SVLEN=-100"];
    assert!(compute_metrics("", &sites, &sites, "")["gt_concordance"].is_null());
}

#[test]
fn a_minimum_fails_if_most_counted_calls_had_no_reads() {
    let directory = TestDirectory::new();
    let build_calls = |reasons: &[&str]| {
        let records = reasons
            .iter()
            .zip(1..)
            .map(|(reason, index)| format!("1 {index}0000 . N <DEL> . . SVLEN=-100;SVP_UNSCORED={reason}"));
        build_vcf("", &records.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>())
    };
    directory.write_file("t.vcf", build_calls(&["."; 4]));
    let run_eval =
        |options, reasons| directory.run_svpipe(&format!("eval --truth t.vcf {options}"), build_calls(reasons));
    let table = run_eval("--min-f1 0.9", &["NoReads", "NoContig", "Unsupported", "."]).unwrap_stdout();
    assert!(table.contains("3 of 4 calls, 1 NoContig, 1 NoReads, 1 Unsupported"), "{table}");
    let reasons = &["NoReads", "NoContig", "NoReads", "."];
    run_eval("--min-recall 0.9", reasons).assert_error(&["3 of the 4 counted calls", "--bam"]);
    let metrics: Value = serde_json::from_str(&run_eval("--json", reasons).unwrap_stdout()).unwrap();
    assert_eq!([&metrics["unscored"], &metrics["unscored_by_reason"]["NoReads"]], [3, 2]);
}

/// Storing the 4 million matching pairs would exceed the limit.
#[test]
#[cfg(target_os = "linux")]
fn dense_locus_is_matched_within_100_mib() {
    let directory = TestDirectory::new();
    let records = (0..2_000).map(|index| format!("1 {} . N <INS> . . SVLEN={}", 1_000 + index % 400, 280 + index % 61));
    directory.write_file(
        "t.vcf",
        build_vcf("", &records.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()),
    );
    let output = directory.run_shell("ulimit -d 102400; svpipe eval --json --truth t.vcf t.vcf").unwrap_stdout();
    assert_eq!(serde_json::from_str::<Value>(&output).unwrap()["tp"], 2_000);
}
