//! `--min-callers`.

use crate::support::*;

fn run_min_callers_filter(header: &str, samples: &str, records: &[&str]) -> Vec<String> {
    let directory = TestDirectory::new();
    let junctions =
        [100_000, 500_000].map(|position| build_split_reads(10, ("chr1", position), ("chr2", position), false));
    directory.write_bam("made.bam", &junctions.concat());
    let input = build_vcf(samples, records).replacen('\n', &format!("\n{header}"), 1);
    let output = directory.run_svpipe("--bam made.bam --one-sample --min-callers 2", input).unwrap_stdout();
    let scored = parse_records(&output);
    assert_eq!(directory.run_svpipe("--bam made.bam --one-sample --min-callers 2", &output).unwrap_records(), scored);
    assert!(
        directory
            .run_svpipe("--bam made.bam --one-sample", &output)
            .unwrap_records()
            .iter()
            .all(|record| !record.get_filter().contains("Few"))
    );
    scored.iter().map(|record| record.get_filter().into()).collect()
}

#[test]
fn min_callers_counts_distinct_callers_from_either_breakend() {
    let records = [
        "chr1 100000 a.1 N N[chr2:100001[ . . . GT:DV 0/1:5 ./.:.",
        "chr1 500000 a.2 N N[chr2:500001[ . . . GT:DV 0/1:5 ./.:.",
        "chr2 100001 b.1 N ]chr1:100000]N . . . GT:DV ./.:. ./.:.",
        "chr2 500001 a.3 N ]chr1:500000]N . . . GT:DV ./.:. ./.:.",
    ];
    assert_eq!(run_min_callers_filter("", "x y", &records), ["PASS", "FewCallers", "PASS", "FewCallers"]);
}

#[test]
fn min_callers_reads_survivor_and_truvari_support_fields() {
    let [first, second] = ["chr1 100000 a N N[chr2:100001[ . .", "chr1 500000 b N N[chr2:500001[ . ."];
    let survivor = [format!("{first} SUPP=2;SUPP_VEC=101 GT 0/1"), format!("{second} SUPP=1;SUPP_VEC=010 GT 0/1")];
    assert_eq!(
        run_min_callers_filter("##INFO=<ID=SUPP>\n", "x", &survivor.each_ref().map(String::as_str)),
        ["PASS", "FewCallers"]
    );
    let truvari = [format!("{first} . GT:SUPP 0/1:6"), format!("{second} . GT:SUPP 0/1:4")];
    assert_eq!(
        run_min_callers_filter("##FORMAT=<ID=SUPP>\n", "x", &truvari.each_ref().map(String::as_str)),
        ["PASS", "FewCallers"]
    );
}

#[test]
fn min_callers_fails_if_callers_cannot_be_identified() {
    let directory = TestDirectory::new();
    directory
        .run_svpipe("--bam reads.bam --min-callers 2 truth.vcf", "")
        .assert_error(&["truth.vcf", "identifies the callers"])
        .assert_no_stdout();
    directory
        .run_svpipe("--bam a=reads.bam --bam b=reads.bam --min-callers 2", build_vcf("a b", &[]))
        .assert_error(&["<stdin>", "identifies the callers"]);
    let caller_count_only = build_vcf("a", &["chr1 1000 x.1|y.1 N N[chr2:1001[ . . FOUNDBY=2 GT 0/1"]).replacen(
        '\n',
        "\n##INFO=<ID=FOUNDBY>\n",
        1,
    );
    directory.run_svpipe("--bam reads.bam --min-callers 2", caller_count_only).assert_error(&["SUPP_VEC"]);
    let input = build_vcf("a 2:a", &["chr1 1000 7 N N[chr2:1001[ . . . GT ./. ./."]);
    directory.run_svpipe("--bam reads.bam --min-callers 2", input).assert_error(&["<stdin>:3", "this record's caller"]);
}
