//! Selection of one passing record per allele, and FILTER `Redundant`.

use crate::support::*;

#[test]
fn two_alleles_pass_and_their_average_is_redundant() {
    let alignments = [build_long_reads(12, 100_000, "200I"), build_long_reads(12, 100_000, "260I")].concat();
    let records = [200, 230, 260].map(|size| format!("chr1 100000 {size} N <INS> . PASS SVLEN={size}"));
    let records = TestDirectory::new().score_records(&alignments, &records.each_ref().map(String::as_str));
    assert_eq!(get_statuses(&records), ["PASS", "Redundant", "PASS"]);
}

#[test]
fn insertion_and_deletion_with_zero_net_length_both_pass() {
    let records = ["chr1 100000 a N <INS> . PASS SVLEN=200", "chr1 100300 b N <DEL> . PASS SVLEN=-200"];
    assert_eq!(
        get_statuses(&TestDirectory::new().score_records(&build_heterozygous_reads("200I300M200D"), &records)),
        ["PASS", "PASS"]
    );
}

#[test]
fn adjacent_small_and_large_insertions_both_pass() {
    let records = ["chr1 100000 a N <INS> . PASS SVLEN=2000", "chr1 100400 b N <INS> . PASS SVLEN=80"];
    assert_eq!(
        get_statuses(&TestDirectory::new().score_records(&build_heterozygous_reads("2000I400M80I"), &records)),
        ["PASS", "PASS"]
    );
}

#[test]
fn equal_length_insertions_with_different_sequences_are_distinct_alleles() {
    let directory = TestDirectory::new();
    let genome: String = directory.read_text("ref.fa").lines().skip(1).take(60).collect();
    let (first, second) = (&genome[5_000..5_300], &genome[5_500..5_800]);
    let build_alt_read = |index: usize, bases: &str| {
        let sequence = [&genome[..2_000], bases, &genome[2_000..4_000]].concat();
        build_sam_record(&format!("r{index}"), 0, "chr1", 98_000, "2000M300I2000M")
            .replace("*\t*", &format!("{sequence}\t*"))
    };
    let records = [("a", first), ("b", second)].map(|(id, bases)| format!("chr1 100000 {id} N N{bases} . PASS ."));
    let score_alleles = |alleles: [&str; 2]| {
        let alignments: Vec<_> = (0..20).map(|index| build_alt_read(index, alleles[index % 2])).collect();
        let mut records = directory.score_records(&alignments, &records.each_ref().map(String::as_str));
        records.sort_by_key(|record| record.get_filter().to_string());
        records
    };
    assert_eq!(get_statuses(&score_alleles([first, second])), ["PASS", "PASS"]);
    assert_eq!(get_statuses(&score_alleles([first, first])), ["PASS", "Redundant"]);
}

#[test]
fn duplication_and_equivalent_insertion_are_one_allele() {
    let records = ["chr1 99400 dup N <DUP> . PASS END=100300", "chr1 100000 ins N <INS> . PASS SVLEN=900"];
    let directory = TestDirectory::new();
    assert_eq!(get_statuses(&directory.score_records(&build_heterozygous_reads("900I"), &records[..1])), ["PASS"]);
    assert_eq!(
        get_statuses(&directory.score_records(&build_heterozygous_reads("900I"), &records)),
        ["Redundant", "PASS"]
    );
}

#[test]
fn tandem_duplication_aligned_at_either_end_is_one_allele() {
    let alignments = [
        build_long_reads(7, 100_000, "1800I"),
        build_long_reads(5, 101_700, "1800I"),
        build_long_reads(10, 100_000, ""),
    ]
    .concat();
    let records = ["chr1 100000 a N <INS> . PASS SVLEN=1800", "chr1 101700 b N <INS> . PASS SVLEN=1795"];
    let directory = TestDirectory::new();
    assert_eq!(
        get_statuses(&directory.score_records(&alignments, &records))
            .iter()
            .filter(|status| **status == "PASS")
            .count(),
        1
    );
    assert_eq!(
        get_statuses(&directory.score_records(&build_heterozygous_reads("1800I1700M1800I"), &records)),
        ["PASS", "PASS"]
    );
}

#[test]
fn caller_filtered_record_never_represents_a_passing_record() {
    let records = ["chr1 100000 exact N <DEL> . q5 SVLEN=-300", "chr1 100040 rough N <DEL> . PASS SVLEN=-280"];
    let directory = TestDirectory::new();
    assert_eq!(
        get_statuses(&directory.score_records(&build_heterozygous_reads("300D"), &records)),
        ["q5;Redundant", "PASS"]
    );
    assert_eq!(get_statuses(&directory.score_records(&build_heterozygous_reads("300D"), &records[..1])), ["q5"]);
}

#[test]
fn three_distinct_alleles_all_pass() {
    let alignments = [
        build_long_reads(16, 100_000, "200I"),
        build_long_reads(14, 100_000, "420I"),
        build_long_reads(12, 100_000, "150D"),
    ]
    .concat();
    let records = [
        "chr1 100000 a N <INS> . . SVLEN=200",
        "chr1 100000 b N <INS> . . SVLEN=420",
        "chr1 100000 c N <DEL> . . SVLEN=-150",
    ];
    assert_eq!(get_statuses(&TestDirectory::new().score_records(&alignments, &records)), ["PASS"; 3]);
}

#[test]
fn lengths_within_read_error_are_one_allele() {
    let build_noisy_read = |index: i64, size: i64| {
        let flank = "9M1I9M1D".repeat(150);
        build_sam_record(
            &format!("r{index}"),
            16 * (index % 2) as u16,
            "chr1",
            100_000 - 150 * 19,
            &format!("{flank}{size}I{flank}5M"),
        )
    };
    let sizes = [372, 375, 378, 380, 383, 385, 388, 394, 400, 403, 405, 407, 409, 411];
    let alignments: Vec<_> = (0..).zip(sizes).map(|(index, size)| build_noisy_read(index, size)).collect();
    let records = TestDirectory::new()
        .score_records(&alignments, &["chr1 100000 a N <INS> . . SVLEN=381", "chr1 100000 b N <INS> . . SVLEN=406"]);
    assert_eq!(records.iter().filter(|record| record.get_filter() == "PASS").count(), 1, "{records:?}");
}

#[test]
fn fragmented_allele_passes_in_exactly_one_representation() {
    let alignments = [
        build_long_reads(8, 100_000, "90I40M130I"),
        build_long_reads(4, 100_000, "220I"),
        build_long_reads(12, 100_000, ""),
    ]
    .concat();
    let records = [(100_000, 90), (100_000, 220), (100_040, 130)]
        .map(|(position, size)| format!("chr1 {position} a N <INS> . . SVLEN={size}"));
    let records = TestDirectory::new().score_records(&alignments, &records.each_ref().map(String::as_str));
    let passing: Vec<_> = records.iter().map(|record| record.get_filter() == "PASS").collect();
    assert!(passing == [false, true, false] || passing == [true, false, true], "{records:?}");
}
