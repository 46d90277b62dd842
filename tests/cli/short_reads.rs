//! Libraries, repeats and allele counts of paired short reads.

use rand::SeedableRng;

use crate::support::*;

#[test]
fn a_mate_pair_library_supports_a_deletion_and_no_duplication() {
    let haplotype = replace_interval(120_000, 130_000, &[]);
    let records = ["chr1 120000 a N <DEL> . . END=130000", "chr1 180000 b N <DUP> . . END=183000"];
    let directory = TestDirectory::new();
    assert_eq!(
        get_statuses(&directory.score_records(&sequence_carrier(&haplotype, Library::MatePair), &records)),
        ["PASS", "LowScore"]
    );

    let tagged = [Library::Paired, Library::MatePair].map(|library| {
        sequence_carrier(&haplotype, library)
            .into_iter()
            .map(|record| format!("{record}\tRG:Z:{library:?}"))
            .collect::<Vec<_>>()
    });
    directory.write_bam_with_header(
        "mixed.bam",
        &format!("{SAM_CONTIG_HEADER}@RG\tID:Paired\n@RG\tID:MatePair\n"),
        &tagged.concat(),
    );
    let records = directory.run_svpipe("--bam mixed.bam", build_vcf("", &records)).unwrap_records();
    assert_eq!(get_statuses(&records), ["PASS", "LowScore"]);
    assert_eq!(records[1].get_number("SVP_DV"), 0.0);
}

#[test]
fn a_reciprocal_translocation_is_heterozygous() {
    let haplotypes: [&[Part]; 4] = [
        &[Part::on_chr1(100_000, 140_000)],
        &[Part::on_chr2(100_000, 140_000)],
        &[Part::on_chr1(100_000, 120_000), Part::on_chr2(120_000, 140_000)],
        &[Part::on_chr2(100_000, 120_000), Part::on_chr1(120_000, 140_000)],
    ];
    let records = ["chr1 120000 a N N[chr2:120001[ . . .", "chr2 120000 b N N[chr1:120001[ . . ."];
    let records = TestDirectory::new().score_records(&sequence_haplotypes(&haplotypes, Library::Paired, 15), &records);
    assert_eq!(get_verdicts(&records), ["PASS 0/1"; 2]);
}

#[test]
fn an_indel_inside_a_repeat_longer_than_the_fragments_is_unscored() {
    let (directory, mut rng) = (TestDirectory::new(), Rng::seed_from_u64(1));
    let [left, unit, right] = [10_000, 30, 10_000].map(|length| generate_bases(&mut rng, length));
    let reference = format!("{left}{}{right}", unit.repeat(50));
    let alignments =
        sequence_haplotypes(&[&[Part::on_chr1(0, 21_500)]], Library::Paired, 30).into_iter().map(|record| {
            let start = record.split('\t').nth(3).unwrap().parse::<usize>().unwrap() - 1;
            record.replace("\t*\t*", &format!("\t{}\t*", &reference[start..start + 150]))
        });
    directory.write_reference_and_bam(&reference, &alignments.collect::<Vec<_>>());
    let novel_insertion = format!("chr1 10700 c A A{} . . .", generate_bases(&mut rng, 300));
    let calls =
        build_vcf("", &["chr1 5000 a N <INS> . . SVLEN=60", "chr1 10700 b N <INS> . . SVLEN=60", &novel_insertion]);
    for options in ["", "--reference made.fa"] {
        let records = directory.run_svpipe(&format!("--bam made.bam {options}"), &calls).unwrap_records();
        assert_eq!(get_statuses(&records), ["LowScore", "NoInformativeReads", "LowScore"], "{options}");
    }
}

#[test]
fn a_deletion_with_few_pairs_and_no_split_reads_passes() {
    let carrier = sequence_haplotypes(&[&replace_interval(120_000, 123_000, &[])], Library::Paired, 10);
    let unclipped = carrier.into_iter().filter(|record| record.contains("\t150M\t"));
    let reference = sequence_haplotypes(&[&[Part::on_chr1(119_000, 124_000)]], Library::Paired, 25);
    let alignments: Vec<_> =
        unclipped.chain(reference.into_iter().map(|record| format!("reference{record}"))).collect();
    assert_eq!(
        get_statuses(&TestDirectory::new().score_records(&alignments, &["chr1 120000 a N <DEL> . . END=123000"])),
        ["PASS"]
    );
}

#[test]
fn with_a_reference_clips_support_a_deletion_only_if_they_realign() {
    let (directory, mut rng) = (TestDirectory::new(), Rng::seed_from_u64(1));
    let reference = generate_bases(&mut rng, 20_000);
    let carrier = [Part::on_chr1(0, 10_000), Part::on_chr1(10_070, 20_000)];
    let alignments = sequence_haplotypes(&[&[Part::on_chr1(0, 20_000)], &carrier], Library::Paired, 15);
    let quals = [true, false].map(|has_true_clips| {
        let primary = alignments.iter().filter_map(|record| {
            let mut fields: Vec<_> = record.split('\t').take(11).map(String::from).collect();
            let start = fields[3].parse::<usize>().unwrap() - 1;
            let clip_length = fields[5].split_once('S').and_then(|(length, _)| length.parse::<usize>().ok());
            fields[9] = match (clip_length, fields[5].contains('S')) {
                (_, false) => reference[start..start + 150].into(),
                _ if !has_true_clips => generate_bases(&mut rng, 150),
                (Some(length), _) => {
                    [&reference[10_000 - length..10_000], &reference[start..start + 150 - length]].concat()
                }
                (None, _) => [&reference[start..10_000], &reference[10_070..start + 220]].concat(),
            };
            (fields[1].parse::<u16>().unwrap() < 2048).then(|| fields.join("\t"))
        });
        directory.write_reference_and_bam(&reference, &primary.collect::<Vec<_>>());
        ["", "--reference made.fa"].map(|options| {
            let calls = build_vcf("", &["chr1 10000 a N <DEL> . . END=10070"]);
            directory.run_svpipe(&format!("--bam made.bam {options}"), calls).unwrap_records()[0].0[5]
                .parse::<f32>()
                .unwrap()
        })
    });
    let [[unaligned, realigned], [_, unrelated]] = quals;
    assert!(realigned > unaligned.max(unrelated) + 3.0, "{quals:?}");
}

#[test]
fn a_replacement_that_no_pair_spans_passes() {
    let mut rng = Rng::seed_from_u64(1);
    for (deleted_length, inserted_length) in [(200, 330), (300, 500), (1_000, 1_200), (900, 600)] {
        let haplotype = replace_interval(120_000, 120_000 + deleted_length, &[Part::new_novel(inserted_length)]);
        let [deleted, inserted] =
            [deleted_length, inserted_length].map(|length| generate_bases(&mut rng, length as usize));
        let calls = [120_000, 140_000].map(|position| format!("chr1 {position} . A{deleted} A{inserted} . . ."));
        let records =
            TestDirectory::new().score_records(&sequence_carrier(&haplotype, Library::Paired), &[&calls[0], &calls[1]]);
        assert_eq!(get_statuses(&records), ["PASS", "LowScore"], "{deleted_length} {inserted_length}");
    }
}
