//! Cohorts: assignment of alignment files to VCF samples, per-sample fields, and large loci.

use crate::support::*;

const TRIO_OPTIONS: &str = "--bam mother=mother.bam --bam father=father.bam --bam child=child.bam --no-version";

/// The mother and child share a deletion at 100 kb, and the father has an insertion at 200 kb.
fn create_trio_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, deletion_read_count, insertion_read_count) in [("mother", 10, 0), ("father", 0, 10), ("child", 20, 0)] {
        let deletion_site = [
            build_long_reads(deletion_read_count, 100_000, "300D"),
            build_long_reads(20 - deletion_read_count, 100_000, ""),
        ];
        let insertion_site = [
            build_long_reads(insertion_read_count, 200_000, "150I"),
            build_long_reads(20 - insertion_read_count, 200_000, ""),
        ];
        directory.write_bam(&format!("{name}.bam"), &[deletion_site.concat(), insertion_site.concat()].concat());
    }
    directory
}

fn build_trio_vcf() -> String {
    build_vcf(
        "mother father child",
        &[
            "chr1 100000 m N <DEL> . PASS SVLEN=-300 GT:GQ 0/1:40 ./. ./.:.",
            "chr1 100003 c N <DEL> . PASS SVLEN=-297 GT:GQ ./.:. 0/0:9 1/1:50",
            "chr1 200000 f N <INS> . PASS SVLEN=150 GT ./. 0/1 ./.",
            "chr1 200000 x N <DEL> . PASS SVLEN=-900 GT 0/1 ./. ./.",
            "chr1 200900 snv A T . PASS . GT 0/1 ./. ./.",
        ],
    )
}

#[test]
fn one_record_passes_per_allele_and_keeps_every_carrier_genotype() {
    let directory = create_trio_directory();
    let result = directory.run_svpipe(TRIO_OPTIONS, build_trio_vcf());
    let records = result.unwrap_records();
    assert_eq!(get_statuses(&records), ["PASS", "Redundant", "PASS", "LowScore", "PASS"]);
    let get_sample_values =
        |record_index: usize, key| [0, 1, 2].map(|column| records[record_index].get_format_value(column, key));
    assert_eq!((get_sample_values(0, "GT"), get_sample_values(0, "GQ")), (["0/1", "./.", "1/1"], ["40", ".", "."]));
    assert_eq!(get_sample_values(0, "SVP_GT"), ["0/1", "0/0", "1/1"]);
    assert_eq!(
        (get_sample_values(0, "SVP_DV"), get_sample_values(0, "SVP_DR")),
        (["10", "0", "20"], ["10", "20", "0"])
    );
    assert_eq!(
        (get_sample_values(1, "GT"), get_sample_values(2, "SVP_GT")),
        (["./.", "0/0", "1/1"], ["0/0", "0/1", "0/0"])
    );
    assert_eq!(records[2].get_format_value(1, "SVP_QUAL"), records[2].0[5]);
    assert_eq!(records[4].0[8..], ["GT", "0/1", "./.", "./."]);
    assert_eq!(directory.run_svpipe(TRIO_OPTIONS, result.unwrap_stdout()).unwrap_stdout(), result.unwrap_stdout());
}

#[test]
fn distinct_alleles_in_different_samples_both_pass() {
    let directory = TestDirectory::new();
    directory.write_bam("a.bam", &build_long_reads(20, 100_000, "200I"));
    directory.write_bam("b.bam", &build_long_reads(20, 100_000, "260I"));
    let input = build_vcf(
        "a b",
        &["chr1 100000 a N <INS> . . SVLEN=200 GT 1/1 ./.", "chr1 100000 b N <INS> . . SVLEN=260 GT ./. 1/1"],
    );
    assert_eq!(
        get_statuses(&directory.run_svpipe("--bam a=a.bam --bam b=b.bam", input).unwrap_records()),
        ["PASS", "PASS"]
    );
}

#[test]
fn call_in_sample_without_alignments_is_unscored() {
    let records = create_trio_directory().run_svpipe("--bam mother=mother.bam", build_trio_vcf()).unwrap_records();
    assert_eq!(get_statuses(&records), ["PASS", "Redundant", "NoReads", "LowScore", "PASS"]);
    assert_eq!(
        (
            records[0].get_format_value(2, "GT"),
            records[0].get_format_value(2, "SVP_GT"),
            records[2].get_format_value(0, "SVP_GT")
        ),
        ("1/1", ".", "0/0")
    );
}

#[test]
fn somatic_record_without_genotypes_passes() {
    let input = build_vcf("normal tumour", &["chr1 200000 a N <INS> . PASS SOMATIC;SVLEN=150 PR:SR 9,0:9,0 5,5"]);
    let normal_only = create_trio_directory().run_svpipe("--bam normal=mother.bam", &input);
    assert!(
        get_statuses(&normal_only.unwrap_records()) == ["NoReads"]
            && normal_only.stderr.contains("no reads were given for tumour")
    );
    let records =
        create_trio_directory().run_svpipe("--bam normal=mother.bam --bam tumour=father.bam", input).unwrap_records();
    assert_eq!(
        (records[0].get_filter(), records[0].get_format_value(0, "SVP_DV"), records[0].get_format_value(1, "SVP_DV")),
        ("PASS", "0", "10")
    );
    assert!(records[0].0[10].starts_with("5,5:.:0/1:"));
}

#[test]
fn multi_sample_vcf_requires_sample_names_or_one_sample() {
    let directory = create_trio_directory();
    for input in [build_trio_vcf(), build_vcf("SAMPLE 2:SAMPLE", &[])] {
        directory
            .run_svpipe("--bam mother.bam", input)
            .assert_error(&["<stdin>:2:", "--one-sample", "--bam SAMPLE=FILE"])
            .assert_no_stdout();
    }
    directory
        .run_svpipe("--bam mother=mother.bam --bam father.bam", build_trio_vcf())
        .assert_error(&["--bam SAMPLE=FILE"]);
    directory.run_svpipe("--bam mum=mother.bam", build_trio_vcf()).assert_error(&["\"mum\"", "mother, father, child"]);
    let records = directory.run_svpipe("--bam mother.bam --one-sample", build_trio_vcf()).unwrap_records();
    assert_eq!((get_statuses(&records)[2], &*records[0].0[8]), ("LowScore", "GT:GQ"));
}

#[test]
fn multi_sample_read_groups_must_be_selected_or_pooled() {
    let directory = TestDirectory::new();
    let add_read_group = |alignments: Vec<String>, group| {
        alignments.into_iter().map(move |alignment| format!("{alignment}\tRG:Z:{group}"))
    };
    let alignments: Vec<_> = add_read_group(build_long_reads(10, 100_000, "300D"), 1)
        .chain(add_read_group(build_long_reads(14, 100_000, ""), 2))
        .collect();
    directory.write_bam_with_header(
        "both.bam",
        &format!("{SAM_CONTIG_HEADER}@RG\tID:1\tSM:ann\n@RG\tID:2\tSM:bo\n"),
        &alignments,
    );
    let input = build_vcf("SAMPLE", &["chr1 100000 a N <DEL> . . SVLEN=-300 GT 0/1"]);
    directory.run_svpipe("--bam both.bam", &input).assert_error(&["both.bam", "ann, bo", "--one-sample"]);
    let get_read_counts = |options| {
        let records = directory.run_svpipe(options, &input).unwrap_records();
        ["SVP_DV", "SVP_DR"].map(|key| records[0].get_info(key).unwrap().to_string())
    };
    assert_eq!(get_read_counts("--bam ann=both.bam"), ["10", "0"]);
    assert_eq!(get_read_counts("--bam bo=both.bam"), ["0", "14"]);
    assert_eq!(get_read_counts("--bam both.bam --one-sample"), ["10", "14"]);
}

#[test]
fn probable_sample_mismatch_logs_a_warning() {
    let directory = TestDirectory::new();
    directory.write_bam_with_header(
        "other.bam",
        "@SQ\tSN:chr1\tLN:140000\n@SQ\tSN:chr2\tLN:70000\n",
        &build_uniform_coverage(20, 0, 140_000),
    );
    assert!(
        directory.run_svpipe("--bam other.bam calls.vcf", "").stderr.contains("other.bam may be from another sample")
    );
    assert!(!directory.run_svpipe("--bam reads.bam calls.vcf", "").stderr.contains("another sample"));
}

#[test]
fn equal_records_share_one_score_whatever_their_number() {
    let directory = create_trio_directory();
    let score_copies = |copy_count: usize| {
        let lines = (0..copy_count).map(|index| format!("chr1 100000 id{index} N <DEL> . . SVLEN=-300 GT 0/1 ./. ./."));
        let lines: Vec<_> = lines.collect();
        let input = build_vcf("mother father child", &lines.iter().map(String::as_str).collect::<Vec<_>>());
        let result = directory.run_svpipe(TRIO_OPTIONS, input);
        assert!(!result.stderr.contains("limit"), "{}", result.stderr);
        result.unwrap_records()
    };
    let (expected, records) = (score_copies(1).remove(0), score_copies(20_001));
    assert!(records.iter().all(|record| record.0[5] == expected.0[5] && record.0[7..] == expected.0[7..]));
    let count_status = |status| records.iter().filter(|record| record.get_status() == status).count();
    assert_eq!((count_status("PASS"), count_status("Redundant")), (1, 20_000));
}

#[test]
fn locus_past_the_allele_limit_is_split_and_later_records_are_scored() {
    let directory = TestDirectory::new();
    directory.write_bam("a.bam", &[build_long_reads(2, 100_000, ""), build_long_reads(10, 200_000, "150I")].concat());
    let mut lines: Vec<_> = (0..20_002)
        .map(|index| format!("chr1 {} . N <DEL> . . SVLEN=-{}", 100_000 + index / 200, 100 + index % 200))
        .collect();
    lines.push(format!("chr1 150000 . N {}<DEL> . . END=150300", "<DEL>,".repeat(20_000)));
    lines.push("chr1 200000 . N <INS> . . SVLEN=150".into());
    let result =
        directory.run_svpipe("--bam a.bam", build_vcf("", &lines.iter().map(String::as_str).collect::<Vec<_>>()));
    let records = result.unwrap_records();
    let statuses = get_statuses(&records);
    assert!(statuses[..20_002].iter().all(|&status| status == "LowScore"));
    assert!(statuses[20_002].starts_with("Unsupported,") && statuses[20_003..] == ["PASS"]);
    assert!(result.stderr.contains("<stdin>:20003: the locus has reached the limit of 20000 distinct alleles"));
}

/// Writes `a.bam`, with deletions of 300 and 900 bp, and returns a VCF of `samples` with a multiallelic record.
fn prepare_multiallelic_input(directory: &TestDirectory, samples: &str) -> String {
    directory
        .write_bam("a.bam", &[build_long_reads(12, 100_000, "300D"), build_long_reads(10, 100_000, "900D")].concat());
    let columns = " ./.".repeat(samples.split(' ').count());
    let record = format!("chr1 100000 a N <DEL>,<DEL>,<DEL>,<*> . . SVLEN=300,900,200,. GT{columns}");
    let definitions = "##contig=<ID=chr1>\n##INFO=<ID=SVLEN,Number=A,Type=Integer,Description=\"\">\n\
                       ##FORMAT=<ID=GT,Number=1,Type=String,Description=\"\">\n#CHROM";
    build_vcf(samples, &[&record]).replace("#CHROM", definitions)
}

#[test]
fn per_allele_fields_have_one_value_for_each_alt() {
    let directory = TestDirectory::new();
    let records = directory.run_svpipe("--bam a.bam", prepare_multiallelic_input(&directory, "a")).unwrap_records();
    assert_eq!(
        ["SVP_DV", "SVP_DR", "SVP_GT", "SVP_ALLELE"].map(|key| records[0].get_info(key).unwrap()),
        ["12,10,0,.", "10,12,22,.", "0/1,0/1,0/0,.", "chr1_100000_DEL_300,chr1_100000_DEL_900,.,."]
    );
    let input = build_vcf("", &["chr1 200000 a N <*>,<DEL>,<CNV> . . END=200300"]);
    let records = directory.run_svpipe("--bam a.bam", input).unwrap_records();
    assert_eq!(records[0].get_info("SVP_UNSCORED"), Some(".,NoReads,NoReads"));
}

#[test]
#[ignore = "needs bcftools"]
fn bcftools_norm_splits_every_per_sample_field() {
    let directory = TestDirectory::new();
    directory.write_file("in.vcf", prepare_multiallelic_input(&directory, "a no_reads"));
    for output_type in ["v", "u"] {
        let script = format!("svpipe --bam a=a.bam -O{output_type} in.vcf | bcftools norm -m-");
        let records = directory.run_shell(&script).unwrap_records();
        let list_values =
            |column, key| records.iter().map(|record| record.get_format_value(column, key)).collect::<Vec<_>>();
        assert_eq!(list_values(0, "SVP_GT"), ["0/1", "0/1", "0/0", "./."]);
        assert_eq!(list_values(0, "SVP_DR"), ["10", "12", "22", "."]);
        let passes_min_qual = |qual: &&str| qual.parse().is_ok_and(|qual: f32| qual >= 3.0);
        assert_eq!(
            list_values(0, "SVP_QUAL").iter().map(passes_min_qual).collect::<Vec<_>>(),
            [true, true, false, false]
        );
        assert_eq!(list_values(1, "SVP_GT"), ["./."; 4]);
    }
}

/// Scores a record of the trio's deletion that ends in `passing_columns`, and a duplicate that its caller failed, which
/// ends in `redundant_columns`. Returns the first record, and checks that a second run does not change it.
fn fill_genotypes(passing_columns: &str, redundant_columns: &str) -> VcfRecord {
    let lines = [
        format!("chr1 100000 a N <DEL> . PASS SVLEN=-300;{passing_columns}"),
        format!("chr1 100000 b N <DEL> . q5 SVLEN=-300 {redundant_columns}"),
    ];
    let directory = create_trio_directory();
    let result = directory.run_svpipe(TRIO_OPTIONS, build_vcf("mother father child", &[&lines[0], &lines[1]]));
    assert_eq!(directory.run_svpipe(TRIO_OPTIONS, result.unwrap_stdout()).unwrap_stdout(), result.unwrap_stdout());
    result.unwrap_records().remove(0)
}

#[test]
fn filled_in_genotype_updates_the_fields_that_derive_from_it() {
    let record = fill_genotypes(
        "AC=1;AN=2;AF=0.5;NS=1;MAF=0.5;SUPP=1;SUPP_VEC=100 GT:GQ:DP 0/1:40:20 ./. ./.:3:18",
        "GT ./. ./. 1/1",
    );
    assert!(record.0[7].starts_with("SVLEN=-300;AC=3;AN=4;AF=0.75;NS=2;SUPP=2;SUPP_VEC=101;SVP_"), "{record:?}");
    assert!(record.0[9].starts_with("0/1:40:20:") && record.0[11].starts_with("1/1:.:18:"), "{record:?}");
    // The second AF is a fraction of reads, and SUPP_VEC is not of these columns.
    for (input, expected) in [("AF=0.5", "AF=0.75"), ("AF=0.43;SUPP=1;SUPP_VEC=10", "AF=0.43;SUPP=1;SUPP_VEC=10")] {
        let record = fill_genotypes(&format!("{input} GT 0/1 ./. ./."), "GT ./. ./. 1/1");
        assert!(record.0[7].starts_with(&format!("SVLEN=-300;{expected};SVP_")), "{record:?}");
    }
}

#[test]
fn filled_in_genotype_is_phased_only_with_its_phase_set() {
    let cases = [
        ("GT:PS 0|0:4000", "GT:PS 1|0:9000", "1|0:9000:"),
        ("GT ./.", "GT:PS 1|0:9000", "1|0:9000:"),
        ("DP 7", "GT:PS 1|0:9000", "1|0:7:9000:"),
        ("GT:PS 0|0:4000", "GT 1|0", "1|0:.:"),
        ("GT:PS 0|0:4000", "GT:PS 0/1:9000", "0/1:.:"),
        ("GT:PSL 0|0:a,a", "GT:PSL 1|0:b,b", "0/1:.:"),
    ];
    for (passing, redundant, expected) in cases {
        let record = fill_genotypes(&format!("X {passing} . ."), &format!("{redundant} . ."));
        assert!(record.0[9].starts_with(expected), "{record:?}");
    }
}

/// Writes `mother.bam`, `father.bam` and `child.bam` with their `SM`, and `unnamed.bam` without. Only the child has
/// the deletion at 100 kb.
fn create_directory_with_read_groups() -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, cigar) in [("mother", ""), ("father", ""), ("child", "300D")] {
        let header = format!("{SAM_CONTIG_HEADER}@RG\tID:1\tSM:{name}\n");
        directory.write_bam_with_header(&format!("{name}.bam"), &header, &build_long_reads(10, 100_000, cigar));
    }
    directory.write_bam("unnamed.bam", &build_long_reads(10, 100_000, ""));
    directory
}

#[test]
fn files_of_different_samples_are_pooled_only_on_request() {
    let directory = create_directory_with_read_groups();
    let input = build_vcf("SAMPLE", &["chr1 100000 a N <DEL> . . SVLEN=-300 GT 0/1"]);
    for options in ["--bam mother.bam --bam unnamed.bam --bam child.bam", "--bam a=mother.bam --bam child.bam"] {
        let expected = ["mother.bam has SM \"mother\"", "child.bam has SM \"child\"", "--one-sample"];
        directory.run_svpipe(options, &input).assert_error(&expected).assert_no_stdout();
    }
    for options in [
        "--bam mother.bam --bam child.bam --one-sample",
        "--bam a=mother.bam --bam a=child.bam",
        "--bam unnamed.bam --bam child.bam",
    ] {
        assert_eq!(directory.run_svpipe(options, &input).unwrap_records()[0].get_info("SVP_GT"), Some("0/1"));
    }
}

#[test]
fn bam_list_is_read_as_editors_and_spreadsheets_save_it() {
    let directory = create_directory_with_read_groups();
    let expected = directory.run_svpipe(TRIO_OPTIONS, build_trio_vcf()).unwrap_stdout();
    for list in [
        "mother\tmother.bam\nfather\tunnamed.bam\nchild\tchild.bam\n",
        "child.bam\n./father.bam\nmother.bam##idx##mother.bam.bai",
        "\u{feff}Sample\tBAM file\r\n\"mother\"\t\"mother.bam\"\t\r\n\t\t\r\n father \t father.bam \r\n\tchild.bam\r\n",
        "# trio\n\nsample,path\nmother,mother.bam\nfather;father.bam;\n;;\nchild   child.bam\n",
        "mother=mother.bam\nfather=unnamed.bam\nchild.bam\n",
    ] {
        directory.write_file("list.txt", list);
        let result = directory.run_svpipe("--bam-list list.txt --no-version", build_trio_vcf());
        assert_eq!(result.unwrap_stdout(), expected, "{list:?}");
    }
}

#[test]
fn bam_list_errors_name_the_line() {
    let directory = create_directory_with_read_groups();
    for (list, expected) in [
        ("mother\tmissing.bam\nchild.bam\n", ["list.txt:1:", "missing.bam"]),
        ("child.bam\n\nmother\tmother.bam\tfemale\n", ["list.txt:3:", "a sample name, a tab and a path"]),
        ("child.bam\nunnamed.bam\n", ["list.txt:2:", "unnamed.bam has no read group"]),
        ("# empty\n", ["list.txt", "names no file"]),
    ] {
        directory.write_file("list.txt", list);
        directory.run_svpipe("--bam-list list.txt", build_trio_vcf()).assert_error(&expected).assert_no_stdout();
    }
    directory.write_file("list.txt", "child.bam\n");
    assert_ne!(directory.run_svpipe("--bam-list list.txt -o list.txt", build_trio_vcf()).status, Some(0));
    assert_eq!(directory.read_text("list.txt"), "child.bam\n");
}
