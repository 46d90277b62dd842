//! Allele assignment, `--genotype`, `--ploidy` and `--normal`.

use rand::SeedableRng;

use crate::support::*;

const DELETION: &str = "chr1 100000 a N <DEL> . . SVLEN=300";

/// Writes `NAME.bam` with 12 reads for each haplotype's CIGAR at chr1:100,000, and that name as its `SM`.
fn write_sample(directory: &TestDirectory, name: &str, cigars: &[&str]) {
    let reads = cigars.iter().enumerate().flat_map(|(index, cigar)| {
        build_long_reads(12, 100_000, cigar).into_iter().map(move |record| format!("{index}{record}"))
    });
    let header = format!("{SAM_CONTIG_HEADER}@RG\tID:1\tSM:{name}\n");
    directory.write_bam_with_header(&format!("{name}.bam"), &header, &reads.collect::<Vec<_>>());
}

fn get_genotypes<'a>(record: &'a VcfRecord, key: &str) -> Vec<&'a str> {
    (0..record.0.len() - 9).map(|column| record.get_format_value(column, key)).collect()
}

#[test]
fn alleles_of_similar_length_keep_their_own_carriers() {
    let directory = TestDirectory::new();
    write_sample(&directory, "father", &["", "1000D"]);
    write_sample(&directory, "mother", &["", "1080D"]);
    write_sample(&directory, "child", &["1000D", "1080D"]);
    let calls = build_vcf("", &["chr1 100000 a N <DEL> . . SVLEN=1000", "chr1 100000 b N <DEL> . . SVLEN=1080"]);
    let records =
        directory.run_svpipe("--genotype --bam father.bam --bam mother.bam --bam child.bam", calls).unwrap_records();
    assert_eq!(get_statuses(&records), ["PASS"; 2]);
    assert_eq!(
        [0, 1].map(|index| get_genotypes(&records[index], "GT")),
        [["0/1", "0/0", "0/1"], ["0/0", "0/1", "0/1"]]
    );
    assert_eq!(get_genotypes(&records[0], "AD"), ["12,12", "24,0", "12,12"]);
    assert_eq!(["AC", "AN"].map(|key| records[0].get_number(key)), [2.0, 6.0]);
}

#[test]
fn catalogue_alleles_that_sum_to_a_haplotype_are_both_carried() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["", "500I"]);
    let calls = build_vcf(
        "",
        &[
            "chr1 99900 a N <INS> . . SVLEN=180",
            "chr1 100100 b N <INS> . . SVLEN=320",
            "chr1 100150 c N <INS> . . SVLEN=900",
        ],
    );
    let records = directory.run_svpipe("--genotype --bam a.bam", calls).unwrap_records();
    assert_eq!(get_verdicts(&records), ["PASS 0/1", "PASS 0/1", "LowScore 0/0"]);
}

#[test]
fn reads_that_end_inside_a_tandem_insertion_are_not_a_reference_haplotype() {
    let call_genotype = |cigar: &str, clipped_reads: &[String]| {
        let reference_reads =
            (0..3).map(|index| build_sam_record(&format!("read{index}"), 0, "chr1", 94_000 + index, cigar));
        let alignments =
            [build_long_reads(10, 100_000, "900I"), reference_reads.collect(), clipped_reads.into()].concat();
        TestDirectory::new().score_records(&alignments, &["chr1 100000 a N <INS> . . SVLEN=900"])[0].get_verdict()
    };
    assert_eq!([call_genotype("6600M", &[]), call_genotype("10000M", &[])], ["PASS 1/1", "PASS 0/1"]);
    // A clip at the breakpoint shows that no repeat continues there, which leaves only the clipped reads in doubt.
    let clipped_reads = [build_sam_record("clipped", 0, "chr1", 94_000, "6000M500S")];
    assert_eq!(["6600M", "6600M200S"].map(|cigar| call_genotype(cigar, &clipped_reads)), ["PASS 0/1", "PASS 1/1"]);
}

#[test]
fn one_read_is_a_haplotype_if_it_has_the_length_of_a_candidate_or_the_reference() {
    let call_genotype_with_read = |cigar| {
        let alignments = [build_long_reads(7, 100_000, "850I"), build_long_reads(1, 100_000, cigar)].concat();
        let records = ["chr1 100000 a N <INS> . . SVLEN=850", "chr1 100000 b N <INS> . . SVLEN=720"];
        let records = TestDirectory::new().score_records_with("--genotype", &alignments, &records);
        [0, 1].map(|index| records[index].get_format_value(0, "GT").to_string())
    };
    assert_eq!(call_genotype_with_read("720I"), ["0/1", "0/1"]);
    assert_eq!(call_genotype_with_read("")[0], "0/1");
    assert_eq!(call_genotype_with_read("880I")[0], "1/1");
}

#[test]
fn reads_outside_the_haplotypes_keep_their_weight_unless_they_are_few() {
    let score_deletion = |options, alt_count, reference_count| {
        let alignments = [build_long_reads(alt_count, 100_000, "300D"), build_long_reads(reference_count, 100_000, "")];
        TestDirectory::new().score_records_with(options, &alignments.concat(), &[DELETION]).remove(0)
    };
    assert!((score_deletion("--ploidy 1", 120, 80).get_number("SVP_VAF") - 0.6).abs() < 0.03);
    assert_eq!(score_deletion("--ploidy 4", 35, 5).get_verdict(), "PASS 0/1/1/1");
    for options in ["", "--genotype"] {
        let record = score_deletion(options, 1, 10);
        assert_eq!((record.get_verdict().as_str(), record.get_number("SVP_DV")), ("LowScore 0/0", 1.0), "{options}");
    }
}

#[test]
fn deletions_in_cis_and_an_overlapping_one_in_trans_are_each_heterozygous() {
    let records = [
        "chr1 100000 a N <DEL> . . SVLEN=101",
        "chr1 100047 b N <DEL> . . SVLEN=282",
        "chr1 100160 c N <DEL> . . SVLEN=143",
    ];
    let alignments = [build_long_reads(8, 100_000, "101D59M143D"), build_long_reads(8, 100_047, "282D")].concat();
    assert_eq!(
        get_verdicts(&TestDirectory::new().score_records_with("--genotype", &alignments, &records)),
        ["PASS 0/1"; 3]
    );
}

#[test]
fn insertions_of_equal_length_are_assigned_by_sequence() {
    let (directory, mut rng) = (TestDirectory::new(), Rng::seed_from_u64(1));
    let [first, second, flank] = [300, 300, 3_000].map(|length| generate_bases(&mut rng, length));
    for (name, bases) in [("a", &first), ("b", &second)] {
        let reads = (0..12).map(|index| {
            let record = build_sam_record(&format!("read{index}"), 16 * (index % 2), "chr1", 97_000, "3000M300I3000M");
            record.replace("\t*\t*", &format!("\t{flank}{bases}{flank}\t*"))
        });
        directory.write_bam(&format!("{name}.bam"), &reads.collect::<Vec<_>>());
    }
    let calls =
        build_vcf("", &[&format!("chr1 100000 a A A{first} . . ."), &format!("chr1 100000 b A A{second} . . .")]);
    let records = directory.run_svpipe("--genotype --bam a=a.bam --bam b=b.bam", calls).unwrap_records();
    assert_eq!([0, 1].map(|index| get_genotypes(&records[index], "GT")), [["1/1", "0/0"], ["0/0", "1/1"]]);
}

#[test]
fn a_multiallelic_record_has_one_genotype_with_likelihoods_in_vcf_order() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["300D", "900I"]);
    let calls = build_vcf("", &["chr1 100000 a N <DEL>,<INS> . . SVLEN=300,900"]);
    let record = &directory.run_svpipe("--genotype --bam a.bam", calls).unwrap_records()[0];
    assert_eq!(["GT", "AD", "DP"].map(|key| record.get_format_value(0, key)), ["1/2", "0,12,12", "24"]);
    let likelihoods: Vec<u32> = record.get_format_value(0, "PL").split(',').map(|text| text.parse().unwrap()).collect();
    assert_eq!(
        likelihoods.iter().map(|&phred| phred == 0).collect::<Vec<_>>(),
        [false, false, false, false, true, false]
    );
    let second_lowest = likelihoods.into_iter().filter(|&phred| phred > 0).min().unwrap();
    assert_eq!(record.get_format_value(0, "GQ"), second_lowest.min(99).to_string());
}

#[test]
fn genotypes_are_missing_only_without_reads_and_other_records_keep_their_sample() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["", ""]);
    write_sample(&directory, "b", &["300D", "300D"]);
    let records = [
        "chr1 5000 snv A T . . AC=3;AN=4 GT:DP 1/1:7 0/1:9",
        "chr1 100000 a N <DEL> . . SVLEN=300;AC=4;AN=4;MAF=0 GT 1/1 1/1",
        "chr1 900000 b N <DEL> . . SVLEN=300 GT 1/1 1/1",
    ];
    let output =
        directory.run_svpipe("--genotype --bam a.bam --bam b.bam", build_vcf("other a", &records)).unwrap_stdout();
    assert!(output.contains("FORMAT\ta\tb\n"));
    let records = parse_records(&output);
    assert_eq!(records[0].0[7..], ["AC=1;AN=2", "GT:DP", "0/1:9", "./."]);
    assert_eq!([1, 2].map(|index| get_genotypes(&records[index], "GT")), [["0/0", "1/1"], ["./.", "./."]]);
    assert_eq!(["AC", "AF", "MAF"].map(|key| records[1].get_info(key)), [Some("2"), Some("0.5"), None]);
}

#[test]
fn dosage_and_the_number_of_alleles_follow_ploidy() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["300D", "300D", "380D", "460D"]);
    let calls =
        build_vcf("", &[DELETION, "chr1 100000 b N <DEL> . . SVLEN=380", "chr1 100000 c N <DEL> . . SVLEN=460"]);
    let records = directory.run_svpipe("--bam a.bam --ploidy 4", &calls).unwrap_records();
    assert_eq!(get_verdicts(&records), ["PASS 0/0/1/1", "PASS 0/0/0/1", "PASS 0/0/0/1"]);
    assert_eq!(get_statuses(&directory.run_svpipe("--bam a.bam --min-af 0.05", &calls).unwrap_records()), ["PASS"; 3]);
}

#[test]
fn the_x_of_a_male_is_haploid_outside_the_pseudoautosomal_region() {
    let directory = TestDirectory::new();
    let reads = [100_000, 5_000_000].map(|position| build_long_reads(14, position, "300D")).concat();
    let reads: Vec<_> = reads.iter().map(|record| record.replace("chr1", "chrX")).collect();
    directory.write_bam_with_header("x.bam", "@SQ\tSN:chrX\tLN:156040895\n@SQ\tSN:chrY\tLN:57227415\n", &reads);
    let records = [
        "chrX 100000 a N <DEL> . . SVLEN=300",
        "chrX 5000000 b N <DEL> . . SVLEN=300",
        "chrY 5000000 c N <DEL> . . SVLEN=300",
    ];
    for build in ["GRCh37", "GRCh38"] {
        let [male, female] =
            ["XY", "XX"].map(|sex| get_project_path(&format!("ploidy/{build}_{sex}.bed")).display().to_string());
        let options = format!("--genotype --bam son=x.bam --bam daughter=x.bam --ploidy son={male} --ploidy {female}");
        let records = directory.run_svpipe(&options, build_vcf("", &records)).unwrap_records();
        assert_eq!(
            [0, 1, 2].map(|index| get_genotypes(&records[index], "GT")),
            [["1/1", "1/1"], ["1", "1/1"], [".", "."]]
        );
    }
}

#[test]
fn invalid_sample_options_name_the_cause() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["", "300D"]);
    directory.write_bam("unnamed.bam", &build_heterozygous_reads("300D"));
    directory.write_file("three.bed", "chr1\t0\t10\n");
    directory.write_file("overlap.bed", "chr1\t0\t10\t1\nchr1\t5\t20\t2\n");
    for (options, messages) in [
        ("--ploidy three.bed", &["three.bed:1", "fourth column"][..]),
        ("--ploidy overlap.bed", &["overlap.bed:2", "overlaps"]),
        ("--ploidy 2 --ploidy 3", &["twice"]),
        ("--ploidy b=1", &["no sample is named \"b\""]),
        ("--normal a", &["needs a tumour"]),
        ("--genotype --bam unnamed.bam", &["unnamed.bam", "SAMPLE=FILE"]),
    ] {
        directory.run_svpipe(&format!("--bam a.bam {options}"), build_vcf("", &[DELETION])).assert_error(messages);
    }
}

#[test]
fn phase_comes_from_haplotype_tags_that_agree() {
    let add_tags = |cigar: &str, get_haplotype: fn(usize) -> usize| {
        let reads = build_long_reads(12, 100_000, cigar).into_iter().enumerate();
        reads.map(|(index, record)| format!("{record}\tHP:i:{}\tPS:i:77", get_haplotype(index))).collect::<Vec<_>>()
    };
    let get_column = |alignments: [Vec<String>; 2]| {
        TestDirectory::new().score_records_with("--genotype", &alignments.concat(), &[DELETION]).remove(0)
    };
    let record = get_column([add_tags("300D", |_| 1), add_tags("", |_| 2)]);
    assert_eq!(["GT", "PS"].map(|key| record.get_format_value(0, key)), ["1|0", "77"]);
    assert_eq!(
        get_column([add_tags("300D", |index| 1 + index % 2), add_tags("", |index| 1 + index % 2)])
            .get_format_value(0, "GT"),
        "0/1"
    );
}

#[test]
fn origin_is_somatic_only_with_enough_reads_in_the_normal() {
    let directory = TestDirectory::new();
    directory
        .write_bam("tumour.bam", &[build_long_reads(7, 100_000, "300D"), build_long_reads(80, 100_000, "")].concat());
    for (alt_count, other_count, expected) in
        [(0, 25, "somatic"), (1, 29, "somatic"), (5, 6, "germline"), (0, 3, "unknown"), (0, 0, "unknown")]
    {
        directory.write_bam(
            "normal.bam",
            &[build_long_reads(alt_count, 100_000, "300D"), build_long_reads(other_count, 100_000, "")].concat(),
        );
        let result = directory
            .run_svpipe("--genotype --bam t=tumour.bam --bam n=normal.bam --normal n", build_vcf("", &[DELETION]));
        let record = &result.unwrap_records()[0];
        assert_eq!(
            [record.get_status(), record.get_info("SVP_ORIGIN").unwrap()],
            ["PASS", expected],
            "{alt_count}, {other_count}"
        );
    }
}

#[test]
fn allele_fraction_is_corrected_for_each_type() {
    let (reference, span) = ([Part::on_chr1(50_000, 250_000)], Part::on_chr1(120_000, 126_000));
    for (alt, end, replacement) in [
        ("DEL", 126_000, vec![]),
        ("DUP", 126_000, vec![span, span]),
        ("INV", 126_000, vec![span.to_inverted()]),
        ("INS", 120_000, vec![Part::new_novel(6_000)]),
    ] {
        let haplotype = replace_interval(120_000, end, &replacement);
        let alignments = sequence_haplotypes(&[&haplotype, &reference, &reference, &reference], Library::Long, 25);
        let records =
            TestDirectory::new().score_records(&alignments, &[&format!("chr1 120000 a N <{alt}> . . SVLEN=6000")]);
        assert!((records[0].get_number("SVP_VAF") - 0.25).abs() <= 0.05, "{records:?}");
    }
}

#[test]
fn a_replacement_by_a_longer_sequence_is_not_counted_as_a_duplication() {
    let haplotype = replace_interval(120_000, 122_000, &[Part::new_novel(5_000)]);
    let alignments = sequence_carrier(&haplotype, Library::Long);
    let record = &TestDirectory::new().score_records(&alignments, &["chr1 120000 a N <DEL> . . END=122000"])[0];
    assert_eq!(record.get_verdict(), "PASS 0/1");
    assert!((record.get_number("SVP_VAF") - 0.5).abs() <= 0.1, "{record:?}");
}

#[test]
fn reference_reads_count_beside_a_primer_and_a_contig_start() {
    for (start, position) in [(100_000, 100_080), (0, 10)] {
        let alignments = (0..40).map(|index| {
            let cigar = if index % 2 == 0 {
                "1100M".into()
            } else {
                format!("{}M60D{}M", position - start, 1_040 - position + start)
            };
            build_sam_record(&format!("read{index}"), 16 * (index / 2 % 2), "chr1", start, &cigar)
        });
        let records = TestDirectory::new()
            .score_records(&alignments.collect::<Vec<_>>(), &[&format!("chr1 {position} a N <DEL> . . SVLEN=60")]);
        assert_eq!(get_verdicts(&records), ["PASS 0/1"]);
    }
}

#[test]
fn callers_are_counted_over_all_records_of_the_allele() {
    let directory = TestDirectory::new();
    write_sample(&directory, "a", &["", "300D"]);
    let records = [
        "chr1 100000 x N <DEL> . . SVLEN=300 GT 0/1 ./. ./.",
        "chr1 100002 y N <DEL> . . SVLEN=297 GT ./. 0/1 ./.",
        "chr1 100003 z N <DEL> . . SVLEN=296 GT ./. 0/1 ./.",
    ];
    let records = directory.run_svpipe("--bam a.bam", build_vcf("a 2:a 3:a", &records)).unwrap_records();
    assert_eq!(
        records.iter().map(|record| record.get_info("SVP_CALLERS")).collect::<Vec<_>>(),
        [Some("2"), None, None]
    );
}

#[test]
#[ignore = "needs bcftools"]
fn bcftools_plugins_accept_the_genotypes() {
    let directory = TestDirectory::new();
    let result = directory.run_shell(
        "svpipe -q --genotype --bam m=reads.bam --bam f=reads.bam --bam c=reads.bam -o trio.bcf calls.vcf
         bcftools +mendelian trio.bcf -t m,f,c -m c | tail -1
         diff <(bcftools +fill-tags trio.bcf -- -t AC,AN | bcftools query -f '%AC %AN\\n') <(bcftools query -f '%AC %AN\\n' trio.bcf)",
    );
    assert_eq!(result.unwrap_stdout().split('\t').nth(1), Some("0"));
    assert_eq!(result.stderr, "");
}
