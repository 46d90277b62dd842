//! Read-depth evidence for long deletions and duplications.

use crate::support::*;

#[test]
fn long_deletions_are_scored_by_depth() {
    let directory = TestDirectory::new();
    let imprecise_call = ["chr1 1008000 a N <DEL> . PASS IMPRECISE;END=1191000"];
    let half_depth = [
        build_uniform_coverage(15, 900_000, 1_300_000),
        build_uniform_coverage(15, 900_000, 1_000_000),
        build_uniform_coverage(15, 1_200_000, 1_300_000),
    ];
    assert_eq!(get_statuses(&directory.score_records(&half_depth.concat(), &imprecise_call)), ["PASS"]);
    // On a male X, depth is low in the flanks as well as inside the call.
    assert_eq!(
        get_statuses(&directory.score_records(&build_uniform_coverage(15, 900_000, 1_300_000), &imprecise_call)),
        ["LowScore"]
    );
    // In exome or panel data, zero depth inside the call is not evidence.
    let targets =
        [build_uniform_coverage(60, 985_000, 990_000), build_uniform_coverage(60, 1_090_000, 1_095_000)].concat();
    assert_eq!(get_statuses(&directory.score_records(&targets, &imprecise_call)), ["NoReads"]);

    let breakpoint_coverage =
        [1_000_000, 11_000_000].map(|position| build_uniform_coverage(30, position - 90_000, position + 90_000));
    let interior_coverage =
        (15..=85).map(|percent| build_uniform_coverage(30, 990_000 + percent * 100_000, 1_010_000 + percent * 100_000));
    let chimeras = build_split_reads(2, ("chr1", 1_000_000), ("chr1", 11_000_000), false);
    let alignments: Vec<_> = interior_coverage.chain(breakpoint_coverage).chain([chimeras]).flatten().collect();
    assert_eq!(
        get_statuses(&directory.score_records(&alignments, &["chr1 1000000 a N <DEL> . PASS END=11000000"])),
        ["LowScore"]
    );
}

#[test]
fn reads_across_one_breakpoint_do_not_refute_a_deletion_that_depth_favors() {
    let get_status = |intervals: &[(i64, i64)]| {
        let alignments: Vec<_> =
            intervals.iter().flat_map(|&(start, end)| build_uniform_coverage(5, start, end)).collect();
        TestDirectory::new().score_records(&alignments, &["chr1 100000 a N <DEL> . . END=120000"])[0]
            .get_status()
            .to_string()
    };
    // The reads of the deletion align for 1.5 kb into the repeat at each breakpoint.
    assert_eq!(get_status(&[(60_000, 101_500), (118_500, 160_000)]), "NoInformativeReads");
    assert_eq!(get_status(&[(60_000, 160_000)]), "LowScore");
}

#[test]
fn long_sv_beyond_the_contig_end_has_no_depth_evidence() {
    let alignments = build_uniform_coverage(20, 239_900_000, 240_000_000);
    let records = TestDirectory::new().score_records(&alignments, &["chr1 240000000 a N <DUP> . PASS END=240060000"]);
    assert_eq!(get_statuses(&records), ["NoInformativeReads"]);
}

#[test]
fn long_duplications_are_scored_by_depth() {
    let (directory, imprecise_call) = (TestDirectory::new(), ["chr1 990000 a N <DUP> . PASS IMPRECISE;END=1191000"]);
    let build_copy_gain = |extra_depth| {
        [build_uniform_coverage(30, 900_000, 1_300_000), build_uniform_coverage(extra_depth, 1_000_000, 1_200_000)]
            .concat()
    };
    assert_eq!(
        [15, 2].map(|extra_depth| directory.score_records(&build_copy_gain(extra_depth), &imprecise_call)[0]
            .get_filter()
            .to_string()),
        ["PASS", "LowScore"]
    );
}

#[test]
fn depth_at_one_breakpoint_refutes_a_large_deletion_from_an_uncovered_region() {
    let junction = build_split_reads(14, ("chr1", 1_000_000), ("chr1", 11_000_000), false);
    let score_deletion = |second_copy_start: i64| {
        let copies =
            [10_900_000, second_copy_start].map(|start| build_uniform_coverage(15, start, 11_100_000)).concat();
        TestDirectory::new()
            .score_records(&[copies, junction.clone()].concat(), &["chr1 1000000 a N <DEL> . PASS END=11000000"])
    };
    assert_eq!(
        [score_deletion(10_899_500)[0].get_filter(), score_deletion(11_000_000)[0].get_filter()],
        ["LowScore", "PASS"]
    );
    // Without junction reads, the depth step may belong to a shorter deletion.
    let depth_step = [10_900_000, 11_000_000].map(|start| build_uniform_coverage(15, start, 11_100_000)).concat();
    assert_eq!(
        get_statuses(&TestDirectory::new().score_records(&depth_step, &["chr1 1000000 a N <DEL> . PASS END=10995000"])),
        ["LowScore"]
    );
}

/// A sample with `copy_count` copies of chr1:120,001-130,000, where no read joins the ends of that interval.
fn sequence_copies(copy_count: usize, library: Library) -> Vec<String> {
    let reference = [Part::on_chr1(50_000, 250_000)];
    let extra_copy = [Part::new_novel(15_000), Part::on_chr1(120_000, 130_000), Part::new_novel(15_000)];
    let loss = replace_interval(120_000, 130_000, &[Part::new_novel(40_000)]);
    let haplotypes: Vec<&[Part]> = match copy_count {
        0 => vec![&loss, &loss],
        1 => vec![&loss, &reference],
        _ => (0..copy_count).map(|index| if index < 2 { &reference[..] } else { &extra_copy }).collect(),
    };
    sequence_haplotypes(&haplotypes, library, 20)
}

#[test]
fn copy_number_records_are_scored_and_genotyped_by_depth() {
    for library in [Library::Long, Library::Paired] {
        for (copy_count, verdict) in
            ["PASS 1/1", "PASS 0/1", "LowScore 0/0", "PASS 0/1", "PASS 1/1"].into_iter().enumerate()
        {
            let alignments = sequence_copies(copy_count, library);
            let records = TestDirectory::new().score_records_with(
                "--genotype",
                &alignments,
                &["chr1 120000 a N <CNV> . . END=130000"],
            );
            assert_eq!(
                [&records[0].get_verdict(), records[0].get_format_value(0, "CN")],
                [verdict, &copy_count.to_string()],
                "{library:?}"
            );
            assert!((records[0].get_number("SVP_DEPTH_RATIO") - copy_count as f64 / 2.0).abs() < 0.1);
        }
    }
}

#[test]
fn a_depth_claim_must_have_the_direction_of_the_change() {
    let (directory, alignments) = (TestDirectory::new(), sequence_copies(3, Library::Paired));
    for (columns, expected) in [
        ("<DUP> . . SVCLAIM=D", "PASS"),
        ("<DUP:INT> . . .", "PASS"),
        ("<CN2> . . .", "PASS"),
        ("<DEL> . . SVTYPE=CNV", "LowScore"),
        ("<CN0> . . .", "LowScore"),
    ] {
        let records = directory.score_records(&alignments, &[&format!("chr1 120000 a N {columns};END=130000")]);
        assert_eq!(get_statuses(&records), [expected], "{columns}");
    }
}

#[test]
fn reads_of_mapq_0_are_no_evidence_of_a_gain() {
    let to_ambiguous =
        |record: String| if record.starts_with("Paired2") { record.replace("\t60\t", "\t0\t") } else { record };
    let alignments: Vec<_> = sequence_copies(3, Library::Paired).into_iter().map(to_ambiguous).collect();
    let records = TestDirectory::new().score_records(&alignments, &["chr1 120000 a N <DUP> . . END=130000;SVCLAIM=D"]);
    assert_eq!(get_statuses(&records), ["NoInformativeReads"]);
}

#[test]
fn with_the_reference_a_gap_and_gc_bias_are_not_deletions() {
    use rand::{RngExt, SeedableRng};
    let (directory, mut rng) = (TestDirectory::new(), Rng::seed_from_u64(1));
    // GC content varies by kilobase, and is highest in 120 to 130 kb. Depth falls with it.
    let get_gc_fraction = |offset: i64| {
        (offset / 1_024 * 7 % 5) as f64 * 0.03 + if (120_000..130_000).contains(&offset) { 0.55 } else { 0.35 }
    };
    let bases = (0..260_000).map(|offset| match offset {
        190_000..200_000 => 'N',
        _ if rng.random_bool(get_gc_fraction(offset)) => 'G',
        _ => 'A',
    });
    let reference: String = bases.collect();
    let mut alignments =
        sequence_haplotypes(&[&replace_interval(190_000, 200_000, &[Part::new_novel(10_000)])], Library::Paired, 100);
    alignments.retain(|record| {
        rng.random_bool(
            (-3.5 * (get_gc_fraction(record.split('\t').nth(3).unwrap().parse().unwrap()) - 0.35)).exp().min(1.0),
        )
    });
    directory.write_reference_and_bam(&reference, &alignments);
    let calls = build_vcf(
        "",
        &["chr1 120000 a N <DEL> . . END=130000;SVCLAIM=D", "chr1 190000 b N <DEL> . . END=200000;SVCLAIM=D"],
    );
    let [without, with] = ["", "--reference made.fa"]
        .map(|options| directory.run_svpipe(&format!("--bam made.bam {options}"), &calls).unwrap_records());
    assert_eq!([get_statuses(&without), get_statuses(&with)], [["PASS", "PASS"], ["LowScore", "NoInformativeReads"]]);
}

#[test]
fn reference_reads_do_not_lower_the_dosage_of_a_dispersed_gain() {
    let alignments = sequence_copies(4, Library::Long);
    let records = TestDirectory::new().score_records(&alignments, &["chr1 120000 a N <DUP> . . END=130000"]);
    assert_eq!(records[0].get_verdict(), "PASS 1/1");
}
