//! An event that the reads show does not vanish, and its verdict does not depend on its representation.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// A contig, a position, and whether the sequence on its left is retained.
type Breakend = (&'static str, i64, bool);

fn build_mates(name: &str, ends: [Breakend; 2], has_mate_id: bool) -> Vec<String> {
    let records = [0, 1].map(|index| {
        let ((contig, position, is_left), (mate_contig, mate_position, is_mate_left)) = (ends[index], ends[1 - index]);
        let bracket = if is_mate_left { ']' } else { '[' };
        let mate = format!("{bracket}{mate_contig}:{mate_position}{bracket}");
        let alt = if is_left { format!("N{mate}") } else { format!("{mate}N") };
        let info = if has_mate_id { format!("MATEID={name}_{}", 1 - index) } else { ".".into() };
        format!("{contig} {position} {name}_{index} N {alt} . . {info}")
    });
    records.into()
}

fn score_strings(alignments: &[String], records: &[String]) -> Vec<VcfRecord> {
    TestDirectory::new().score_records(alignments, &records.iter().map(String::as_str).collect::<Vec<_>>())
}

/// A haplotype with a random event, and each representation of the event as its records.
fn generate_event(rng: &mut Rng) -> (Vec<Part>, Vec<Vec<String>>) {
    let (start, size) = (rng.random_range(120_000..130_000), *[900, 2_500, 7_000, 30_000].choose(rng).unwrap());
    let (end, sv_type) = (start + size, *["DEL", "DELINS", "DUP", "INV"].choose(rng).unwrap());
    let span = Part::on_chr1(start, end);
    let (replacement, junctions) = match sv_type {
        "DEL" => (vec![], vec![[("chr1", start, true), ("chr1", end + 1, false)]]),
        "DELINS" => {
            (vec![Part::new_novel(rng.random_range(10..60))], vec![[("chr1", start, true), ("chr1", end + 1, false)]])
        }
        "DUP" => (vec![span, span], vec![[("chr1", start + 1, false), ("chr1", end, true)]]),
        _ => (
            vec![span.to_inverted()],
            vec![[("chr1", start, true), ("chr1", end, true)], [("chr1", start + 1, false), ("chr1", end + 1, false)]],
        ),
    };
    let mut representations = vec![vec![format!("chr1 {start} symbolic N <{}> . . END={end}", &sv_type[..3])]];
    for has_mate_id in [true, false] {
        let mates = junctions
            .iter()
            .enumerate()
            .flat_map(|(index, &ends)| build_mates(&format!("{has_mate_id}{index}"), ends, has_mate_id));
        representations.push(mates.collect());
    }
    if sv_type == "DEL" {
        let [left, deleted, right] = [rng.random_range(1..900), size as usize, rng.random_range(0..900)]
            .map(|length| generate_bases(rng, length));
        representations.push(vec![format!(
            "chr1 {} padded {left}{deleted}{right} {left}{right} . . .",
            start + 1 - left.len() as i64
        )]);
    }
    (replace_interval(start, end, &replacement), representations)
}

#[test]
fn every_representation_of_a_random_event_has_its_verdict_and_only_one_passes() {
    for seed in 0..40 {
        let mut rng = Rng::seed_from_u64(seed);
        let (library, is_homozygous) =
            (*[Library::Long, Library::Paired].choose(&mut rng).unwrap(), rng.random_bool(0.3));
        let (haplotype, representations) = generate_event(&mut rng);
        let alignments = match is_homozygous {
            true => sequence_haplotypes(&[&haplotype], library, 30),
            false => sequence_carrier(&haplotype, library),
        };
        let (directory, genotype) = (TestDirectory::new(), if is_homozygous { "1/1" } else { "0/1" });
        directory.write_bam("made.bam", &alignments);
        let score_lines = |lines: &[String]| {
            directory.write_file("made.vcf", build_vcf("", &lines.iter().map(String::as_str).collect::<Vec<_>>()));
            directory.run_svpipe("--bam made.bam made.vcf", "").unwrap_records()
        };
        let describe = |records: &[VcfRecord]| {
            let verdicts = records.iter().map(|record| format!("{} {}", record.0[2], record.get_verdict()));
            format!("seed {seed}, {library:?}, {}: {:?}", representations[0][0], verdicts.collect::<Vec<_>>())
        };
        for records in representations.iter().map(|lines| score_lines(lines)) {
            assert!(
                records.iter().all(|record| record.get_verdict() == format!("PASS {genotype}")),
                "{}",
                describe(&records)
            );
        }
        let records = score_lines(&representations.concat());
        assert!(records.iter().all(|record| record.get_info("SVP_GT") == Some(genotype)), "{}", describe(&records));
        let passing_count = get_statuses(&records).into_iter().filter(|&status| status != "Redundant").count();
        assert_eq!(passing_count, 1, "{}", describe(&records));
    }
}

#[test]
fn a_deletion_with_as_many_bases_inserted_passes() {
    let alignments = sequence_carrier(&replace_interval(120_000, 122_000, &[Part::new_novel(1_600)]), Library::Long);
    let records = score_strings(&alignments, &["chr1 120000 a N <DEL> . . END=122000".into()]);
    assert_eq!(get_verdicts(&records), ["PASS 0/1"]);
}

#[test]
fn an_inversion_with_one_junction_at_its_breakpoints_passes() {
    let haplotype = replace_interval(120_000, 150_000, &[Part::on_chr1(135_000, 150_000).to_inverted()]);
    let records =
        score_strings(&sequence_carrier(&haplotype, Library::Long), &["chr1 120000 a N <INV> . . END=150000".into()]);
    assert_eq!(get_statuses(&records), ["PASS"]);
}

#[test]
fn a_translocation_in_the_wrong_orientation_fails_only_beside_the_right_one() {
    let derivative = [Part::on_chr1(50_000, 120_000), Part::on_chr2(300_000, 340_000)];
    let alignments = sequence_haplotypes(
        &[&[Part::on_chr1(50_000, 250_000)], &[Part::on_chr2(250_000, 350_000)], &derivative],
        Library::Long,
        15,
    );
    let right = build_mates("right", [("chr1", 120_000, true), ("chr2", 300_001, false)], true);
    let wrong = build_mates("wrong", [("chr1", 120_000, true), ("chr2", 300_001, true)], true);
    assert_eq!(get_statuses(&score_strings(&alignments, &wrong)), ["PASS"; 2]);
    let records = score_strings(&alignments, &[wrong, right].concat());
    assert_eq!(get_statuses(&records), ["Redundant", "Redundant", "PASS", "PASS"]);
}

#[test]
fn records_that_leave_part_of_the_event_open_are_scored() {
    let alignments = sequence_carrier(&replace_interval(120_000, 120_000, &[Part::new_novel(900)]), Library::Long);
    for template in ["chr1 {} a N <INS> . . .", "chr1 {} a N <INS> . . SVLEN=>400", "chr1 {} a N NACGT. . . SVTYPE=BND"]
    {
        let records = ["120000", "160000"].map(|position| template.replace("{}", position));
        assert_eq!(get_statuses(&score_strings(&alignments, &records)), ["PASS", "LowScore"], "{template}");
    }
    let alignments = sequence_carrier(
        &replace_interval(120_000, 126_000, &[Part::on_chr1(122_000, 126_000).to_inverted()]),
        Library::Long,
    );
    let records = ["chr1 120000 a N <CPX> . . END=126000".into(), "chr1 160000 b N <CPX> . . END=166000".into()];
    assert_eq!(get_statuses(&score_strings(&alignments, &records)), ["PASS", "LowScore"]);
}

#[test]
fn similar_deletions_at_different_positions_stay_distinct() {
    for length in [200, 205, 215, 220, 240, 280] {
        let records =
            ["chr1 100000 a N <DEL> . . SVLEN=200".into(), format!("chr1 100240 b N <DEL> . . SVLEN={length}")];
        let in_trans = [build_long_reads(14, 100_000, "200D"), build_long_reads(14, 100_240, &format!("{length}D"))];
        let in_cis = [build_long_reads(14, 100_000, &format!("200D40M{length}D")), build_long_reads(14, 100_000, "")];
        for alignments in [in_trans, in_cis] {
            assert_eq!(get_verdicts(&score_strings(&alignments.concat(), &records)), ["PASS 0/1"; 2], "{length}");
        }
    }
}

#[test]
fn a_record_that_merges_two_exact_deletions_passes_only_if_theirs_cannot() {
    let alignments = [build_long_reads(14, 100_000, "200D40M240D"), build_long_reads(14, 100_000, "")].concat();
    let score_with_filter = |filter: &str| {
        let records = [
            format!("chr1 100000 a N <DEL> . {filter} SVLEN=200"),
            "chr1 100000 merged N <DEL> . . SVLEN=440".into(),
            format!("chr1 100240 b N <DEL> . {filter} SVLEN=240"),
        ];
        score_strings(&alignments, &records).iter().map(|record| record.get_filter() == "PASS").collect::<Vec<_>>()
    };
    assert_eq!([".", "q5"].map(score_with_filter), [[true, false, true], [false, true, false]]);
}

#[test]
fn the_junction_of_a_dispersed_copy_is_not_a_deletion() {
    let haplotype = replace_interval(120_000, 120_000, &[Part::on_chr1(150_000, 152_000)]);
    for library in [Library::Long, Library::Paired] {
        let records =
            score_strings(&sequence_carrier(&haplotype, library), &["chr1 120000 a N <DEL> . . END=150000".into()]);
        assert_eq!(get_statuses(&records), ["LowScore"], "{library:?}: {records:?}");
    }
}

#[test]
fn reads_of_mapq_0_do_not_evict_informative_reads() {
    let ambiguous = build_long_reads(2_000, 100_001, "").into_iter().map(|record| record.replace("\t60\t", "\t0\t"));
    let alignments: Vec<_> = build_heterozygous_reads("300D").into_iter().chain(ambiguous).collect();
    let records = score_strings(&alignments, &["chr1 100000 a N <DEL> . . SVLEN=300".into()]);
    assert_eq!([records[0].get_number("SVP_DV"), records[0].get_number("SVP_DR")], [12.0; 2]);
}

#[test]
fn a_second_hit_of_the_same_bases_is_not_a_junction() {
    let alignments = (0..20).map(|index| {
        let record = build_sam_record(&format!("read{index}"), 0, "chr1", 96_000 - index, "8000M200S");
        format!("{record}\tSA:Z:chr2,300001,+,8000M200S,60,0;")
    });
    let records = build_mates("a", [("chr1", 103_600, true), ("chr2", 300_001, false)], true);
    assert_eq!(get_statuses(&score_strings(&alignments.collect::<Vec<_>>(), &records)), ["LowScore"; 2]);
}

#[test]
fn the_reference_shows_an_inversion_that_was_aligned_as_mismatches() {
    let (directory, reference) = (TestDirectory::new(), generate_bases(&mut Rng::seed_from_u64(1), 20_000));
    let complement = |base| b"TGCA"["ACGT".find(base).unwrap()] as char;
    let inverted: String = reference[10_000..10_150].chars().rev().map(complement).collect();
    let haplotypes = [format!("{}{inverted}{}", &reference[..10_000], &reference[10_150..]), reference.clone()];
    let alignments = (0..30).map(|index| {
        let start = 6_000 + index * 60;
        let record =
            build_sam_record(&format!("read{index}"), 16 * (index / 2 % 2) as u16, "chr1", start as i64, "8000M");
        record.replace("\t*\t*", &format!("\t{}\t*", &haplotypes[index % 2][start..start + 8_000]))
    });
    directory.write_reference_and_bam(&reference, &alignments.collect::<Vec<_>>());
    let calls = build_vcf("", &["chr1 10000 a N <INV> . . END=10150", "chr1 12000 b N <INV> . . END=12150"]);
    let records = directory.run_svpipe("--bam made.bam --reference made.fa", calls).unwrap_records();
    assert_eq!(get_verdicts(&records), ["PASS 0/1", "LowScore 0/0"]);
}
