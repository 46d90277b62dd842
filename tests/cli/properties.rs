//! Property tests on seeded random inputs.

use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use crate::support::*;

fn generate_random_record(rng: &mut Rng, index: usize) -> String {
    let mut choose_value = |options: &[&str]| options.choose(rng).unwrap().to_string();
    let long_sequence = "ACGT".repeat(30);
    let alleles = [
        "T",
        "<DEL>",
        "<INS:ME>",
        "<DUP>",
        "<INV>",
        "<TRA>",
        "<CN=3>",
        "*",
        "N[chr2:9[",
        "]chr1:60000]N",
        "N[chr1:x[",
        ".N",
        "<",
        &long_sequence,
    ];
    let values =
        ["0", "1", "-45", "300", "5000", "90000", "99999999999", "9223372036854775807", "nan", "", ".", "60,-700"];
    let alt = [choose_value(&alleles), choose_value(&alleles)][..1 + usize::from(index.is_multiple_of(5))].join(",");
    let info = format!(
        "SVLEN={};END={};CHR2=chr2;SVTYPE={}",
        choose_value(&values),
        choose_value(&values),
        choose_value(&["DEL", "INS", "INV", "BND", "x"])
    );
    let (reference, qual, filter) =
        (choose_value(&["N", &long_sequence]), choose_value(&[".", "7.25"]), choose_value(&[".", "PASS", "q5", "a;b"]));
    let (contig, max_position) = *[("chr1", 140_001), ("chr2", 70_001), ("chrUn", 9)].choose(rng).unwrap();
    format!(
        "{contig} {} r{index} {reference} {alt} {qual} {filter} {info} GT:X 0/1:{index}",
        rng.random_range(0..=max_position)
    )
}

#[test]
fn random_records_change_only_in_qual_filter_and_info() {
    let directory = TestDirectory::new();
    for seed in 0..8 {
        let mut rng = Rng::seed_from_u64(seed);
        let lines: Vec<_> = (0..300).map(|index| generate_random_record(&mut rng, index)).collect();
        directory.write_file("in.vcf", build_vcf("s", &lines.iter().map(String::as_str).collect::<Vec<_>>()));
        directory.run_svpipe("--bam reads.bam in.vcf -o out.vcf", "").unwrap_stdout();
        let (before, after) =
            (parse_records(&directory.read_text("in.vcf")), parse_records(&directory.read_text("out.vcf")));
        assert_eq!(before.len(), after.len());
        for (before, after) in before.iter().zip(&after) {
            assert_eq!((&before.0[..5], &before.0[8..]), (&after.0[..5], &after.0[8..]), "seed {seed}");
            assert!(after.0[7].starts_with(&before.0[7]));
            assert!(matches!(before.get_filter(), "." | "PASS") || after.get_filter().starts_with(before.get_filter()));
            let is_representative = |other: &VcfRecord| {
                other.get_filter() == "PASS" && other.get_info("SVP_ALLELE") == after.get_info("SVP_ALLELE")
            };
            assert!(
                !after.get_filter().contains("Redundant")
                    || parse_records(&directory.read_text("out.vcf")).iter().any(is_representative)
            );
        }
        assert_eq!(directory.run_svpipe("--bam reads.bam out.vcf", "").unwrap_records(), after, "seed {seed}");
    }
}

#[test]
fn scores_are_independent_of_allele_representation() {
    let directory = TestDirectory::new();
    let mut rng = Rng::seed_from_u64(1);
    let mut calls = Vec::new();
    for record in parse_records(&directory.read_text("truth.vcf"))
        .iter()
        .filter(|record| matches!(record.get_info("SVTYPE"), Some("DEL" | "INS")))
    {
        let size = record.get_info("SVLEN").unwrap().parse::<usize>().unwrap() * [1, 1, 3].choose(&mut rng).unwrap();
        calls.push((
            record.0[0].clone(),
            record.0[1].parse::<usize>().unwrap(),
            record.get_info("SVTYPE") == Some("DEL"),
            size,
        ));
    }
    let mut results = (0..6).map(|_| {
        let lines = calls.iter().map(|&(ref contig, pos, is_deletion, size)| {
            let (bases, end) = ("n".repeat(size), pos + size);
            let representation = match (is_deletion, rng.random_range(0..4)) {
                (true, 0) => format!("N{bases} N . . ."),
                (true, 1) => format!("N <DEL> . . SVTYPE=DEL;END={end}"),
                (true, 2) => format!("N <DEL:ME> 3 PASS SVLEN={size}"),
                (true, _) => format!("N <SV> . . SVTYPE=DEL;SVLEN=-{size};END={end}"),
                (false, 0) => format!("N N{bases} . . ."),
                (false, 1) => format!("N <INS> . . SVLEN={size};END={}", pos + 1),
                (false, 2) => format!("N <DUP> 50 . SVTYPE=INS;SVLEN={size}"),
                (false, _) => format!("N {bases} . . SVTYPE=INS;SVLEN={size}"),
            };
            format!("{contig} {pos} . {representation}")
        });
        let lines: Vec<_> = lines.collect();
        directory
            .run_svpipe("--bam reads.bam", build_vcf("", &lines.iter().map(String::as_str).collect::<Vec<_>>()))
            .unwrap_records()
    });
    let first = results.next().unwrap();
    assert!(get_statuses(&first).contains(&"PASS") && get_statuses(&first).contains(&"LowScore"));
    results.for_each(|other| assert_eq!(get_qual_and_filter(&other), get_qual_and_filter(&first)));
}

#[test]
fn scores_are_independent_of_other_loci_and_alignment_order() {
    let directory = TestDirectory::new();
    let (expected, text) = (directory.score_testdata_calls("reads.bam"), directory.read_text("calls.vcf"));
    let second: String = text.split_inclusive('\n').filter(|line| !line.starts_with("chr1")).collect();
    let chr2_records = directory.run_svpipe("--bam reads.bam", second).unwrap_records();
    // A breakend shares the verdict of its mate on chr1.
    let mut pairs = chr2_records
        .iter()
        .rev()
        .zip(expected.iter().rev())
        .filter(|(record, _)| record.get_info("SVTYPE") != Some("BND"));
    assert!(pairs.clone().count() > 20);
    assert_eq!(pairs.find(|(record, expected)| record != expected), None);

    let (header, mut alignments) = directory.read_testdata_sam();
    alignments.shuffle(&mut Rng::seed_from_u64(2));
    let (first, second) = alignments.split_at(alignments.len() / 3);
    directory.write_bam_with_header("a.bam", &header, first);
    directory.write_bam_with_header("b.bam", &header, second);
    assert_eq!(directory.score_testdata_calls("b.bam --bam a.bam"), expected);
}

#[test]
fn corrupt_input_never_panics() {
    let directory = TestDirectory::new();
    directory.run_svpipe("--bam reads.bam -Ou -o calls.bcf calls.vcf", "").unwrap_stdout();
    directory.write_file("default.onnx", std::fs::read(get_project_path("models/default.onnx")).unwrap());
    let mut rng = Rng::seed_from_u64(3);
    let cases =
        [("calls.bcf", "damaged"), ("reads.bam.bai", "calls.vcf"), ("default.onnx", "--model damaged calls.vcf")];
    for (name, arguments) in cases {
        for _ in 0..25 {
            let mut bytes = directory.read_bytes(name);
            for _ in 0..3 {
                let offset = rng.random_range(0..bytes.len());
                bytes[offset] = rng.random();
            }
            directory.write_file("damaged", bytes);
            let index = if name.ends_with("bai") { "##idx##damaged" } else { "" };
            let result = directory.run_svpipe(&format!("--bam reads.bam{index} {arguments}"), "");
            assert!(
                matches!(result.status, Some(0 | 1)) && !result.stderr.contains("panicked"),
                "{name}: {}",
                result.stderr
            );
        }
    }
}
