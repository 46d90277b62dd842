//! QUAL, `LowScore` and unscored records.

use crate::support::*;

#[test]
fn testdata_has_one_passing_record_per_truth_sv() {
    let directory = TestDirectory::new();
    let get_length = |record: &VcfRecord| match record.get_info("SVTYPE") {
        Some("INV") => record.get_number("END") as i64 - record.0[1].parse::<i64>().unwrap(),
        _ => record.get_info("SVLEN").map_or(0, |length| length.parse::<i64>().unwrap().abs()),
    };
    let get_sv_type = |record: &VcfRecord| record.get_info("SVTYPE").unwrap()[..3].replace("DUP", "INS");
    let is_counted = |record: &VcfRecord| record.get_status() == "PASS" && get_length(record) >= 50;
    let is_match = |a: &VcfRecord, b: &VcfRecord| {
        let is_near = a.0[0] == b.0[0] && a.0[1].parse::<i64>().unwrap().abs_diff(b.0[1].parse().unwrap()) <= 500;
        is_near
            && get_sv_type(a) == get_sv_type(b)
            && get_length(a).min(get_length(b)) * 10 >= get_length(a).max(get_length(b)) * 7
    };
    let truth: Vec<_> = parse_records(&directory.read_text("truth.vcf")).into_iter().filter(is_counted).collect();
    let count_errors = |records: Vec<VcfRecord>| {
        let mut calls: Vec<_> = records.into_iter().filter(is_counted).collect();
        let false_negatives = truth
            .iter()
            .filter(|sv| calls.iter().position(|call| is_match(call, sv)).map(|i| calls.remove(i)).is_none());
        false_negatives.count() + calls.len()
    };
    assert!(count_errors(parse_records(&directory.read_text("calls.vcf"))) > 40);
    assert!(count_errors(directory.score_testdata_calls("reads.bam")) <= 3);
}

#[test]
fn true_deletion_passes_and_its_decoys_fail() {
    let records = TestDirectory::new().score_records(
        &build_heterozygous_reads("300D"),
        &[
            "chr1 98500 moved N <DEL> 9 PASS SVLEN=-300",
            "chr1 100000 right N <DEL> 17.5 . SVLEN=-300",
            "chr1 100000 resized N <DEL> 9 PASS SVLEN=-1200",
            "chr1 100000 retyped N <INS> 9 PASS SVLEN=300",
            "chr1 100000 inverted N <INV> 9 q5 SVLEN=300",
            "chr1 100020 repeated N <DEL> . PASS SVLEN=-290",
        ],
    );
    assert_eq!(get_statuses(&records), ["LowScore", "PASS", "LowScore", "LowScore", "q5;LowScore", "Redundant"]);
    assert!(records[1].0[7].starts_with("SVLEN=-300;SVP_OLDQUAL=17.5;SVP_DV=12;SVP_DR=12;SVP_GT=0/1;SVP_GQ="));
    assert!((records[1].get_number("SVP_VAF") - 0.5).abs() < 0.02);
    assert_eq!(
        (records[5].get_info("SVP_ALLELE"), records[0].get_info("SVP_ALLELE")),
        (Some("chr1_100000_DEL_300"), None)
    );
    assert_eq!(records[0].get_info("SVP_GT"), Some("0/0"));
}

#[test]
fn split_reads_support_every_sv_type() {
    let locate_on_chr1 = |pos| ("chr1", pos);
    let alignments = [
        build_split_reads(12, locate_on_chr1(100_000), locate_on_chr1(120_000), false),
        build_split_reads(12, locate_on_chr1(320_000), locate_on_chr1(300_000), false),
        build_split_reads(12, locate_on_chr1(500_000), locate_on_chr1(520_000), true),
        build_split_reads(12, locate_on_chr1(700_000), ("chr2", 50_000), false),
        [100_000, 120_000, 300_000, 320_000, 500_000, 520_000, 700_000]
            .map(|pos| build_long_reads(12, pos, ""))
            .concat(),
    ];
    let records = TestDirectory::new().score_records(
        &alignments.concat(),
        &[
            "chr1 100000 a N <DEL> . PASS END=120000",
            "chr1 100000 b N <DUP> . PASS END=120000",
            "chr1 300000 c N <DUP:TANDEM> . PASS END=320000",
            "chr1 300000 d N <INV> . PASS END=320000",
            "chr1 500000 e N N]chr1:520000] . PASS .",
            "chr1 700000 f N <TRA> . PASS CHR2=chr2;END=50000",
            "chr1 700000 g N N[chr2:90000[ . PASS .",
        ],
    );
    assert_eq!(get_statuses(&records), ["PASS", "LowScore", "PASS", "LowScore", "PASS", "PASS", "LowScore"]);
}

#[test]
fn long_insertion_passes_with_clipped_reads() {
    let clipped = (0..16).map(|index| match index % 2 {
        0 => build_sam_record(&format!("l{index}"), 0, "chr1", 96_000, &format!("4000M{}S", 1_000 + 400 * index)),
        _ => build_sam_record(&format!("r{index}"), 16, "chr1", 100_000, &format!("{}S4000M", 1_000 + 400 * index)),
    });
    let alignments = [clipped.collect(), build_long_reads(8, 100_000, "")].concat();
    let records = TestDirectory::new().score_records(&alignments, &["chr1 100000 a N <INS> . PASS SVLEN=15000"]);
    assert_eq!((records[0].get_filter(), records[0].get_info("SVP_DV")), ("PASS", Some("16")));
}

#[test]
fn one_pair_of_mates_passes_and_mates_have_equal_qual() {
    let alignments =
        [build_split_reads(4, ("chr1", 100_000), ("chr2", 50_000), false), build_long_reads(9, 100_000, "")].concat();
    let records = TestDirectory::new().score_records(
        &alignments,
        &[
            "chr1 100000 a N N[chr2:50001[ . PASS MATEID=b",
            // Manta's mates differ by 1-2 bp, and only one mate shares its locus with other records.
            "chr1 100002 c N N[chr2:50001[ . PASS MATEID=d",
            "chr1 100003 lone N N[chr2:50004[ . PASS .",
            "chr1 100100 near N <DEL> . PASS SVLEN=-400",
            "chr2 50001 b N ]chr1:100000]N . PASS MATEID=a",
            "chr2 50003 d N ]chr1:100000]N . PASS MATEID=c",
        ],
    );
    assert_eq!(get_statuses(&records), ["Redundant", "PASS", "Redundant", "LowScore", "Redundant", "PASS"]);
    assert_eq!(records[0].get_info("SVP_ALLELE"), Some("chr1_100002_BND_chr2_50001"));
    assert_eq!([&records[0].0[5], &records[1].0[5]], [&records[4].0[5], &records[5].0[5]]);
}

#[test]
fn breakend_mates_with_inconsistent_coordinates_have_equal_scores() {
    let alignments =
        [build_split_reads(2, ("chr1", 100_000), ("chr2", 50_000), false), build_long_reads(12, 100_000, "")].concat();
    let records = ["chr1 100000 a N N[chr2:50001[ . . MATEID=b", "chr2 50300 b N ]chr1:100300]N . . MATEID=a;SOMATIC"];
    let records = TestDirectory::new().score_records(&alignments, &records);
    assert_eq!(get_qual_and_filter(&records)[0], get_qual_and_filter(&records)[1]);
}

#[test]
fn multiallelic_record_passes_if_any_allele_passes() {
    let records = TestDirectory::new().score_records(
        &[build_heterozygous_reads("300D"), build_long_reads(20, 200_000, "")].concat(),
        &[
            "chr1 100000 a N <INS>,<DEL>,* . . SVLEN=80,-300,.",
            "chr1 200000 b N <INS>,<DEL> . . SVLEN=80,-300",
            "chr1 200000 c A T,<DEL> . . SVLEN=.,-300",
        ],
    );
    assert_eq!(get_statuses(&records), ["PASS", "LowScore", "Unsupported,."]);
    assert_eq!((records[0].get_info("SVP_DV"), records[0].get_info("SVP_GT")), (Some("0,12,."), Some("0/0,0/1,.")));
}

#[test]
fn unscorable_records_are_annotated_and_counted() {
    let directory = TestDirectory::new();
    let mapq_zero = build_long_reads(20, 200_000, "").into_iter().map(|read| read.replace("\t60\t", "\t0\t"));
    directory.write_bam(
        "made.bam",
        &[build_long_reads(20, 100_000, ""), mapq_zero.collect(), build_long_reads(1, 300_000, "")].concat(),
    );
    let input = build_vcf(
        "",
        &[
            "chr1 50000 a N <DEL> 30 . SVLEN=-300",
            "chr1 100000 b N <DEL> 30 PASS SVTYPE=DEL",
            "chr1 100000 c N <CNV:TR> 30 q5 END=101000",
            "chr1 100000 d N <BND> 30 PASS SVTYPE=BND",
            "chr1 100000 e N N[decoy:5[ 30 PASS SVTYPE=BND",
            "chr1 200000 f N <DEL> 30 PASS SVLEN=-300",
            "chr1 300000 g N <DEL> 30 PASS SVLEN=-300",
            "chrUn 500 h N <DEL> 30 PASS SVLEN=-300",
        ],
    );
    let result = directory.run_svpipe("--bam made.bam", &input);
    let expected = "NoReads NoSize Unsupported Unsupported NoContig NoInformativeReads NoInformativeReads NoContig";
    assert_eq!(get_statuses(&result.unwrap_records()).join(" "), expected);
    for (after, before) in result.unwrap_records().iter().zip(parse_records(&input)) {
        assert_eq!(
            (&*after.0[5], after.get_filter(), after.get_info("SVP_OLDQUAL")),
            (".", before.get_filter(), Some("30"))
        );
    }
    assert!(
        result.stderr.contains("8 of 8 SVs are unscored") && result.stderr.contains("NoContig 2"),
        "{}",
        result.stderr
    );
    assert!(result.stderr.contains("contig \"chrUn\" is not in made.bam"), "{}", result.stderr);
}

#[test]
fn min_qual_sets_the_low_score_threshold() {
    let result = TestDirectory::new().run_svpipe("--bam reads.bam --min-qual 25 calls.vcf", "");
    let scored: Vec<_> = result.unwrap_records().into_iter().filter(|record| record.0[5] != ".").collect();
    assert!(
        scored
            .iter()
            .all(|record| record.get_filter().contains("LowScore") == (record.0[5].parse::<f32>().unwrap() < 25.0))
    );
    assert!(scored.iter().any(|record| record.get_filter() == "PASS"));
    assert!(scored.iter().any(|record| record.get_filter() == "LowScore" && record.get_info("SVP_GT") != Some("0/0")));
}

#[test]
fn min_af_and_somatic_flags_raise_qual_at_low_allele_fraction() {
    let directory = TestDirectory::new();
    directory
        .write_bam("made.bam", &[build_long_reads(3, 100_000, "70D"), build_long_reads(120, 100_000, "")].concat());
    let get_qual = |options: &str, flag: &str| {
        let input = build_vcf("", &[&format!("chr1 100000 a N <DEL> . PASS SVLEN=-70{flag}")]);
        directory.run_svpipe(&format!("--bam made.bam {options}"), input).unwrap_records()[0].0[5]
            .parse::<f32>()
            .unwrap()
    };
    assert!(get_qual("--min-af 0.03", "") >= 3.0 && get_qual("--min-af 0.03", "") > get_qual("", ""));
    assert_eq!([get_qual("", ";SOMATIC"), get_qual("", ";MOSAIC")], [get_qual("--min-af 0.03", ""); 2]);
}

#[test]
fn reads_spanning_a_circular_origin_do_not_support_a_duplication() {
    let alignments = build_split_reads(20, ("chrM", 16_569), ("chrM", 0), false);
    let records = TestDirectory::new()
        .score_records(&alignments, &["chrM 1 a N <DUP> . PASS END=16569", "chrM 1 b N ]chrM:16569]N . PASS ."]);
    assert_eq!((get_statuses(&records), records[0].get_info("SVP_DV")), (vec!["LowScore"; 2], Some("0")));
}

#[test]
fn short_reads_are_scored_by_discordant_pairs_and_clips() {
    let directory = TestDirectory::new();
    let records = [
        "chr1 100000 a N <DEL> . . END=102000",
        "chr1 100000 b N <INV> . . END=102000",
        "chr1 100000 c N <DUP> . . END=102000",
    ];
    let scored = directory.score_records(&build_read_pairs(true), &records);
    assert_eq!(
        (get_statuses(&scored), scored[0].get_info("SVP_GT")),
        (vec!["PASS", "LowScore", "LowScore"], Some("0/1"))
    );
    assert_eq!(get_statuses(&directory.score_records(&build_read_pairs(false), &records)), ["LowScore"; 3]);
    // Short reads are ignored where there are enough long reads.
    let mixed_read_types =
        directory.score_records(&[build_read_pairs(true), build_heterozygous_reads("2000D")].concat(), &records);
    assert_eq!(mixed_read_types[0].get_info("SVP_DV"), Some("12"));
}

#[test]
fn large_testdata_deletion_with_one_supporting_read_fails() {
    let records = TestDirectory::new().score_testdata_calls("reads.bam");
    assert_eq!(records.iter().find(|record| record.0[2] == "svim.DEL.1").unwrap().get_filter(), "LowScore");
}

#[test]
fn mismapped_paralog_reads_do_not_support_an_sv() {
    let directory = TestDirectory::new();
    let score_insertion = |build_cigar: &dyn Fn(i64) -> String| {
        let alt_reads =
            (0..6).map(|index| build_sam_record(&format!("c{index}"), 0, "chr1", 98_500, &build_cigar(index)));
        let alignments = [alt_reads.collect(), build_long_reads(12, 100_000, "")].concat();
        directory.score_records(&alignments, &["chr1 100000 a N <INS> . . SVLEN=120"]).remove(0)
    };
    assert_eq!(score_insertion(&|index| format!("500M1I1000M120I{}M", 3_000 + 500 * index)).get_filter(), "PASS");
    // These reads diverge throughout the paralog and are clipped at both of its ends.
    let flank = "49M1D50M1I".repeat(15);
    assert_eq!(
        score_insertion(&|index| format!("{}S{flank}120I{flank}5M4000S", 2_000 + 900 * index)).get_filter(),
        "LowScore"
    );
}

#[test]
fn sv_in_correctly_mapped_reads_passes_despite_paralog_reads() {
    let paralog_reads = (0..100).map(|index| {
        build_sam_record(&format!("c{index}"), 0, "chr1", 98_500, &format!("{}S1400M43D1500M4000S", 2_000 + 50 * index))
    });
    let alignments =
        [paralog_reads.collect(), build_long_reads(9, 100_000, "60I"), build_long_reads(7, 100_000, "")].concat();
    assert_eq!(
        get_statuses(&TestDirectory::new().score_records(&alignments, &["chr1 100000 a N <INS> . . SVLEN=60"])),
        ["PASS"]
    );
}
