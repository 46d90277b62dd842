//! VCF and BCF input and output: compression, line endings, nonconforming files and indexes.

use std::io::Write;

use crate::support::*;

const FILTER_OPTIONS: &str = "--bam reads.bam --no-version";

#[test]
fn every_output_type_round_trips() {
    let directory = TestDirectory::new();
    let expected = directory.score_testdata_calls("reads.bam");
    let outputs = [
        ("-o a.vcf", "##"),
        ("-o a.vcf.gz", "\x1f"),
        ("-o a.bcf", "\x1f"),
        ("-Ou -o a.u", "BCF"),
        ("-Ov -o b.vcf.gz", "\x1f"),
        ("-Oz1 -o a.z", "\x1f"),
    ];
    for (options, magic_bytes) in outputs {
        let name = options.rsplit(' ').next().unwrap();
        directory.run_svpipe(&format!("{FILTER_OPTIONS} {options} calls.vcf"), "").unwrap_stdout();
        assert!(directory.read_bytes(name).starts_with(magic_bytes.as_bytes()), "{options}");
        assert_eq!(
            directory.run_svpipe(&format!("{FILTER_OPTIONS} {name}"), "").unwrap_records(),
            expected,
            "{options}"
        );
        assert_eq!(
            directory.run_svpipe(FILTER_OPTIONS, directory.read_bytes(name)).unwrap_records(),
            expected,
            "{options}"
        );
    }
}

#[test]
fn gzip_line_endings_and_blank_lines_do_not_affect_output() {
    let directory = TestDirectory::new();
    let (text, expected) = (
        directory.read_text("calls.vcf"),
        directory.run_svpipe(&format!("{FILTER_OPTIONS} calls.vcf"), "").unwrap_stdout(),
    );
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.as_bytes()).unwrap();
    let inputs = [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\n\n \t\n"),
        format!("\u{feff}{text}"),
        text.trim_end().into(),
    ];
    for input in inputs.map(String::into_bytes).into_iter().chain([gzip.finish().unwrap()]) {
        assert_eq!(directory.run_svpipe(FILTER_OPTIONS, input).unwrap_stdout(), expected);
    }
}

#[test]
fn letter_case_and_contig_prefixes_do_not_affect_scores() {
    let directory = TestDirectory::new();
    let (text, expected) = (directory.read_text("calls.vcf"), directory.score_testdata_calls("reads.bam"));
    let lowercase_lines = text.lines().map(|line| {
        let lowercase_alleles = |(column, text): (usize, &str)| match column {
            3 | 4 if !line.starts_with('#') => text.to_lowercase(),
            _ => text.into(),
        };
        line.split('\t').enumerate().map(lowercase_alleles).collect::<Vec<_>>().join("\t") + "\n"
    });
    assert_eq!(
        get_qual_and_filter(
            &directory.run_svpipe(FILTER_OPTIONS, lowercase_lines.collect::<String>()).unwrap_records()
        ),
        get_qual_and_filter(&expected)
    );
    let result = directory.run_svpipe(FILTER_OPTIONS, text.replace("chr1", "1").replace("chr2", "2"));
    assert_eq!(get_qual_and_filter(&result.unwrap_records()), get_qual_and_filter(&expected));
    assert!(result.stderr.contains("contig \"1\" is taken to be \"chr1\""), "{}", result.stderr);
}

#[test]
fn nonconforming_caller_output_keeps_its_records() {
    let directory = TestDirectory::new();
    // Jasmine's missing #CHROM line, a repeated definition, old Manta's non-numeric QUAL, and an empty INFO.
    let input = "##fileformat=VCFv4.1\n##INFO=<ID=A>\n##INFO=<ID=A>\n\
        chr1\t84395\t.\tN\t<DEL>\tcandidateSV\t.\tEND=86501\nchr1\t90000\t.\tN\t<DEL>\t.\t.\t\n";
    let records = directory.run_svpipe(FILTER_OPTIONS, input).unwrap_records();
    assert_eq!((get_statuses(&records), records[0].get_info("SVP_OLDQUAL")), (vec!["PASS", "NoSize"], Some(".")));
}

/// A VCF with one sample, `header_lines` and space-separated `records`.
fn build_vcf_with_header(version: &str, header_lines: &str, records: &[&str]) -> String {
    build_vcf("demo", records).replace("4.2\n", &format!("{version}\n{header_lines}"))
}

/// Converts `in.vcf` to BCF, and returns that as text.
fn round_trip_through_bcf(directory: &TestDirectory) -> String {
    directory.run_svpipe(&format!("{FILTER_OPTIONS} -o out.bcf in.vcf"), "").unwrap_stdout();
    directory.run_svpipe(&format!("{FILTER_OPTIONS} out.bcf"), "").unwrap_stdout()
}

const GT_DEFINITION: &str = "##FORMAT=<ID=GT,Number=1,Type=String,Description=\"Genotype\">\n";

#[test]
fn bcf_output_widens_types_for_a_file_and_fails_for_a_pipe() {
    let directory = TestDirectory::new();
    for (section, declared_type, value, expected_type, expected_value) in [
        ("INFO", "Integer", "36.0,.", "Integer", "36,."),
        ("INFO", "Integer", "7,13.9", "Float", "7,13.9"),
        ("INFO", "Integer", "20000001,0.5", "String", "20000001,0.5"),
        ("INFO", "Integer", "3000000000", "String", "3000000000"),
        ("INFO", "Integer", "-2147483647", "String", "-2147483647"),
        ("INFO", "Float", "1e50", "String", "1e50"),
        ("FORMAT", "Integer", "13.9", "Float", "13.9"),
        ("FORMAT", "Float", ">1615", "String", ">1615"),
    ] {
        let format_definition = |name| format!("##{section}=<ID=N,Number=.,Type={name},Description=\"n\">\n");
        let format_record = |value| match section {
            "INFO" => format!("chr1 5 . A T . . N={value} GT 0/1"),
            _ => format!("chr1 5 . A T . . . GT:N 0/1:{value}"),
        };
        let header_lines = format_definition(declared_type) + GT_DEFINITION;
        let input = build_vcf_with_header("4.2", &header_lines, &[&format_record(value)]);
        directory.write_file("in.vcf", &input);
        let output = round_trip_through_bcf(&directory);
        assert!(output.contains(&format_definition(expected_type)), "{output}");
        assert_eq!(parse_records(&output)[0].0.join(" "), format_record(expected_value));
        let result = directory.run_svpipe(&format!("{FILTER_OPTIONS} -Ou"), &input);
        if expected_type == declared_type {
            assert_eq!(result.status, Some(0), "{}", result.stderr);
        } else {
            result.assert_error(&["chr1:5", &format!("{section}/N"), declared_type, "by its path"]);
        }
    }
}

#[test]
fn bcf_output_rejects_values_that_no_definition_can_store() {
    let directory = TestDirectory::new();
    for (record, cause) in [
        ("chr1 5 . A T word . . GT 0/1", "QUAL \"word\""),
        ("chr1 5 . A T . . . GT het", "GT \"het\""),
        ("chr1 5 . A T . . . GT 0/1:7", "more fields than FORMAT"),
        ("chr1 5 . A T . . . GT 0/1 1/1", "2 sample columns"),
        ("chr1 2147483648 . A T . . . GT 0/1", "2^31 - 1 for POS"),
    ] {
        directory.write_file("in.vcf", build_vcf("demo", &[record]));
        directory.run_svpipe("--bam reads.bam -o out.bcf in.vcf", "").assert_error(&[cause, "-Oz"]);
    }
}

#[test]
fn bcf_output_declares_the_keys_that_follow_an_unsorted_record() {
    let directory = TestDirectory::new();
    let svs = [1_000, 50_000, 1_000].map(|position| format!("chr1 {position} . N <DEL> . . SVLEN=100"));
    directory.write_file("in.vcf", build_vcf("", &[&svs[0], &svs[1], &svs[2], "chr2 5 . A T . . LAST=1"]));
    assert_eq!(parse_records(&round_trip_through_bcf(&directory))[3].get_info("LAST"), Some("1"));
}

#[test]
fn bcf_output_declares_missing_contigs_and_keys() {
    let directory = TestDirectory::new();
    let input = build_vcf("demo", &["2 5 . A T . q5 F;X=007 GT:Y 0/1:a", "other 5 . A T . . . GT 0/1"]);
    directory.write_file("in.vcf", &input);
    let output = round_trip_through_bcf(&directory);
    assert!(output.contains("##contig=<ID=2,length=70000>\n##contig=<ID=other>\n"), "{output}");
    assert_eq!(parse_records(&output), parse_records(&input));

    let input = build_vcf("", &["chr2 5 . A T . . ."]);
    let bcf = directory.run_svpipe(&format!("{FILTER_OPTIONS} -Ou"), &input).stdout;
    let output = directory.run_svpipe(FILTER_OPTIONS, bcf).unwrap_stdout();
    assert!(output.contains("##contig=<ID=chr2,length=70000>\n"), "{output}");
    assert_eq!(parse_records(&output), parse_records(&input));
}

#[test]
fn bcf_keeps_the_first_allele_phase_from_vcf_4_4() {
    let directory = TestDirectory::new();
    let records = ["0|1", "1", "|0/1", "/0|1"].map(|genotype| format!("chr1 5 . A T . . . GT {genotype}"));
    let input = build_vcf_with_header("4.4", GT_DEFINITION, &records.each_ref().map(String::as_str));
    directory.write_file("in.vcf", &input);
    assert_eq!(parse_records(&round_trip_through_bcf(&directory)), parse_records(&input));
}

#[test]
#[ignore = "needs bcftools"]
fn vcf_4_4_genotypes_survive_any_bcftools_version() {
    let directory = TestDirectory::new();
    let records = ["chr1 5 . A T . . . GT 0|1", "chr1 6 . A T . . . GT 1"];
    let input = build_vcf_with_header("4.4", &format!("##contig=<ID=chr1>\n{GT_DEFINITION}"), &records);
    directory.write_file("in.vcf", &input);
    for script in
        ["bcftools view -Ou in.vcf | svpipe --bam reads.bam", "svpipe --bam reads.bam -Ou in.vcf | bcftools view"]
    {
        assert_eq!(directory.run_shell(script).unwrap_records(), parse_records(&input), "{script}");
    }
}

#[test]
#[ignore = "needs bcftools"]
fn malformed_definitions_are_kept_in_vcf_and_repaired_in_bcf() {
    let directory = TestDirectory::new();
    for ending in
        [r#""x""#, r#""x">;"#, r#""the "x" key">"#, "x, or y>", r#""x",>"#, r#""x",my-key="y">"#, r#""x",IDX=9>"#]
    {
        let line = format!("##INFO=<ID=X,Number=1,Type=Integer,Description={ending}\n");
        let input = build_vcf_with_header("4.2", &line, &["chr1 5 . A T . q5 X=1;Y=2 GT 0/1"]);
        directory.write_file("in.vcf", &input);
        assert!(directory.run_svpipe("--bam reads.bam in.vcf", "").unwrap_stdout().contains(&line));
        let result = directory.run_shell("svpipe --bam reads.bam -Ou in.vcf | bcftools view");
        assert_eq!((result.unwrap_records(), &*result.stderr), (parse_records(&input), ""), "{line}");
    }
}

#[test]
#[ignore = "needs bcftools"]
fn bcf_record_length_and_index_follow_svlen() {
    let directory = TestDirectory::new();
    let records = ["chr1 15000 long N <DEL> . . SVLEN=100000 GT 0/1", "chr2 1000 block N <*> . . . GT:LEN 0/0:60000"];
    directory.write_file("in.vcf", build_vcf_with_header("4.5", "", &records));
    for index_command in ["true", "bcftools index -f out.bcf"] {
        let result = directory.run_shell(&format!(
            "svpipe --bam reads.bam -W -o out.bcf in.vcf; {index_command}
            bcftools query -f '%ID ' --regions-overlap record -r chr1:80000-80010,chr2:50000-50010 out.bcf"
        ));
        assert_eq!(result.unwrap_stdout(), "long block ");
    }
}

#[test]
fn overflowed_position_is_unscored_and_does_not_affect_other_records() {
    let directory = TestDirectory::new();
    let (text, expected) = (directory.read_text("calls.vcf"), directory.score_testdata_calls("reads.bam"));
    for position in ["2147483648", "4294967296", "18446744073709551615"] {
        let format_record = |alt| format!("chr1 {position} overflow N {alt} . . . GT 0/1 ./. ./.\n").replace(' ', "\t");
        let overflowed = format_record("T") + &format_record("<DEL>").replace(".\tGT", "SVLEN=-90\tGT");
        let input = text.replace("\nchr1\t", &format!("\n{overflowed}chr1\t"));
        let result = directory.run_svpipe("--bam reads.bam", input);
        let (overflowed, others): (Vec<_>, Vec<_>) =
            result.unwrap_records().into_iter().partition(|record| record.0[1] == position);
        assert_eq!(others, expected);
        assert_eq!(get_statuses(&overflowed[..2]), [".", "Unsupported"]);
        assert!(result.stderr.contains("POS over 2^31 - 1"), "{}", result.stderr);
    }
    let input = build_vcf("", &["chr1 5 . A T . . .", "chr1 4294967296 . N <DEL> . . SVLEN=-90"]);
    for option in ["-W=csi", "-W=tbi"] {
        directory.run_svpipe(&format!("--bam reads.bam {option} -o out.vcf.gz"), &input).unwrap_stdout();
    }
}

#[test]
#[ignore = "needs bcftools"]
fn bcf_input_and_output_match_bcftools() {
    let directory = TestDirectory::new();
    let run_pipeline = |input_type: &str, output_type: &str| {
        let result = directory.run_shell(&format!(
            "bcftools view -O{input_type} calls.vcf | svpipe {FILTER_OPTIONS} -O{output_type} 2> log | bcftools view -H"
        ));
        assert_eq!(result.stderr, "");
        result.unwrap_stdout()
    };
    let expected = run_pipeline("v", "v");
    for (input_type, output_type) in [("u", "v"), ("b", "z"), ("z", "u"), ("u", "b")] {
        assert_eq!(run_pipeline(input_type, output_type), expected, "{input_type} to {output_type}");
    }
    // Removing a key leaves a gap in the BCF dictionary indexes.
    let run_without_cipos = |format| {
        directory
            .run_shell(&format!("bcftools annotate -x INFO/CIPOS -O{format} calls.vcf | svpipe {FILTER_OPTIONS}"))
            .unwrap_records()
    };
    assert_eq!(run_without_cipos("u"), run_without_cipos("v"));
}

#[test]
#[ignore = "needs bcftools"]
fn index_queries_match_bcftools_indexes() {
    let directory = TestDirectory::new();
    // The contig order differs from the header's, and a long deletion starts before the queried region.
    directory
        .run_shell("(grep '^#' calls.vcf; grep ^chr2 calls.vcf; grep ^chr1 calls.vcf) > swapped.vcf")
        .unwrap_stdout();
    for (name, option) in [("a.vcf.gz", "-W"), ("b.vcf.gz", "-Wtbi"), ("c.bcf", "--write-index")] {
        directory.run_svpipe(&format!("{FILTER_OPTIONS} {option} -o {name} swapped.vcf"), "").unwrap_stdout();
        let query_index = || {
            directory
                .run_shell(&format!(
                    "bcftools view -H -r chr1:80000-90000,chr2:30000-45000 {name}; bcftools index -n {name}"
                ))
                .unwrap_stdout()
        };
        let svpipe_index_result = query_index();
        directory.run_shell(&format!("rm {name}.*; bcftools index {name}")).unwrap_stdout();
        assert!(svpipe_index_result.lines().count() > 10);
        assert_eq!(svpipe_index_result, query_index(), "{name}");
    }
}

#[test]
#[ignore = "needs bcftools"]
fn non_sv_bcf_records_are_copied_and_indexed() {
    let directory = TestDirectory::new();
    let snvs = (1..2_000)
        .map(|position| format!("chr1\t{}\t.\tAC\tT\t9.5\tPASS\tSUPPORT=3\tGT\t0/1\t./.\t1/1\n", position * 61));
    let short_alt_with_svlen = "chr2\t5\t.\tA\tAT\t.\t.\tSVTYPE=INS;SVLEN=300\tGT\t0/1\t./.\t1/1\n";
    directory
        .write_file("many.vcf", directory.read_text("calls.vcf") + short_alt_with_svlen + &snvs.collect::<String>());
    // Removing a key leaves a gap in the input's dictionary indexes, but not in the output's.
    for subcommand in ["view", "annotate -x INFO/SUPPORT_LONG"] {
        let result = directory.run_shell(&format!(
            "bcftools sort -Ou many.vcf | bcftools {subcommand} -Ob -o in.bcf
            svpipe --bam reads.bam in.bcf -o out.bcf -W && svpipe --bam reads.bam in.bcf -o out.vcf
            cmp <(bcftools view -H out.bcf) <(bcftools view -H out.vcf)
            bcftools view -H -v snps,mnps,indels,other -r chr1:123-184 out.bcf"
        ));
        assert_eq!(
            result.unwrap_records().iter().map(|record| record.0[1].as_str()).collect::<Vec<_>>(),
            ["122", "183"]
        );
    }
}
