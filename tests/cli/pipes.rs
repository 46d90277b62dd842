//! Unix filter behaviour: record preservation, determinism and exit status.

use crate::support::*;

#[test]
fn only_qual_filter_and_info_change() {
    let directory = TestDirectory::new();
    let (input, output) = (
        directory.read_text("calls.vcf"),
        directory.run_svpipe("--bam reads.bam", directory.read_bytes("calls.vcf")).unwrap_stdout(),
    );
    let is_svpipe_header = |line: &&str| {
        line.starts_with("##")
            && ["svpipe", "ID=SVP_", "ID=LowScore", "ID=Redundant"].iter().any(|marker| line.contains(marker))
    };
    assert_eq!(output.lines().filter(|line| !is_svpipe_header(line)).count(), input.lines().count());
    for (before, after) in input.lines().zip(output.lines().filter(|line| !is_svpipe_header(line))) {
        let [before, after] = [before, after].map(|line| line.split('\t').collect::<Vec<_>>());
        if before[0].starts_with('#') {
            assert_eq!(before, after);
            continue;
        }
        assert_eq!((&before[..5], &before[8..]), (&after[..5], &after[8..]));
        assert!(after[7].starts_with(&format!("{};SVP_OLDQUAL={}", before[7], before[5])), "{}", after[7]);
    }
}

#[test]
fn non_sv_records_pass_through_unchanged() {
    let directory = TestDirectory::new();
    let non_sv_records = [
        "chr1 5 é A T 1e+01 . ;X=1; GT 0|1",
        "chr1 9 . ACGT A 3.50 q5 SVTYPE=DEL;SVLEN=-3 GT ./.",
        "other 1 . A <NON_REF> . . END=9 GT 0/0",
    ];
    let input = build_vcf("demo", &non_sv_records);
    assert_eq!(directory.run_svpipe("--bam reads.bam", &input).unwrap_records(), parse_records(&input));
}

#[test]
fn output_is_independent_of_thread_count() {
    let directory = TestDirectory::new();
    let run_filter = |thread_count| {
        directory
            .run_svpipe(&format!("--bam reads.bam --no-version --threads {thread_count} calls.vcf"), "")
            .unwrap_stdout()
    };
    assert_eq!(run_filter(1), run_filter(7));
}

#[test]
fn filtering_is_idempotent() {
    let directory = TestDirectory::new();
    let first_output = directory.run_svpipe("--bam reads.bam --no-version calls.vcf", "").unwrap_stdout();
    assert_eq!(directory.run_svpipe("--bam reads.bam --no-version", &first_output).unwrap_stdout(), first_output);
    // An intermediate run with a higher `--min-qual` does not affect the result.
    let strict_output =
        directory.run_svpipe("--bam reads.bam --no-version --min-qual 40", &first_output).unwrap_stdout();
    assert_ne!(strict_output, first_output);
    assert_eq!(directory.run_svpipe("--bam reads.bam --no-version", strict_output).unwrap_stdout(), first_output);
}

#[test]
fn broken_pipe_exits_silently_with_status_141() {
    let directory = TestDirectory::new();
    let snvs: Vec<_> = (1..100_000).map(|pos| format!("chr1 {pos} . A T . . .")).collect();
    directory.write_file("many.vcf", build_vcf("", &snvs.iter().map(String::as_str).collect::<Vec<_>>()));
    for format in ["v", "z0"] {
        let result = directory.run_shell(&format!("svpipe --bam reads.bam -O{format} many.vcf | head -c 2"));
        assert_eq!((result.status, result.stdout.len(), &*result.stderr), (Some(141), 2, ""));
    }
}

#[test]
fn header_only_input_succeeds() {
    let result = TestDirectory::new().run_svpipe("--bam reads.bam", build_vcf("", &[]));
    assert!(
        result.unwrap_stdout().ends_with(&format!("{VCF_COLUMN_HEADER}\n"))
            && result.unwrap_stdout().contains("##FILTER=<ID=LowScore,")
    );
    assert_eq!(result.stderr, "");
}

#[test]
fn header_has_provenance_lines_unless_no_version_is_set() {
    let directory = TestDirectory::new();
    let result = directory.run_shell("cp calls.vcf $'a\\nb.vcf'; svpipe --bam reads.bam a?b.vcf");
    assert!(
        result
            .unwrap_stdout()
            .contains("\n##svpipeCommand=svpipe --bam reads.bam a b.vcf\n##svpipeModel=name default,")
    );
    assert!(!directory.run_svpipe("--bam reads.bam --no-version calls.vcf", "").unwrap_stdout().contains("##svpipe"));
}

#[test]
fn unsorted_input_is_accepted_from_a_file_but_not_a_pipe() {
    let directory = TestDirectory::new();
    let text = directory.read_text("calls.vcf");
    let (header, lines): (Vec<_>, Vec<_>) = text.lines().partition(|line| line.starts_with('#'));
    let order: Vec<_> = (0..3).flat_map(|first| (first..lines.len()).step_by(3).rev()).collect();
    let snv = "chr2\t7\t.\tA\tT\t.\t.\t.\tGT\t0/1\t./.\t./.";
    let shuffled = [header, vec![snv], order.iter().map(|&index| lines[index]).collect(), vec![""]].concat().join("\n");
    directory.write_file("shuffled.vcf", &shuffled);

    let sorted = directory.score_testdata_calls("reads.bam");
    let expected: Vec<_> =
        parse_records(snv).into_iter().chain(order.iter().map(|&index| sorted[index].clone())).collect();
    assert_eq!(directory.run_svpipe("--bam reads.bam shuffled.vcf", "").unwrap_records(), expected);
    directory.run_svpipe("--bam reads.bam", &shuffled).assert_error(&["<stdin>:", "by its path", "bcftools sort"]);
    directory.run_shell("svpipe --bam reads.bam <(cat shuffled.vcf)").assert_error(&["bcftools sort"]);
}

#[test]
fn usage_error_exits_with_status_2() {
    let directory = TestDirectory::new();
    for options in [
        "calls.vcf",
        "--bam reads.bam --min-af 2",
        "--bam reads.bam -Ox",
        "--bam reads.bam reads.bam calls.vcf",
        "--bam a=reads.bam --bam b=reads.bam --one-sample",
        "--bam reads.bam -W",
        "--bam reads.bam -W=tbi -o x.bcf",
    ] {
        assert_eq!(directory.run_svpipe(options, "").status, Some(2), "{options}");
    }
}

#[test]
#[ignore = "needs bcftools"]
fn bcftools_reads_the_output_without_warnings() {
    let result = TestDirectory::new()
        .run_shell("svpipe --bam reads.bam calls.vcf 2> log | bcftools view -Ou | bcftools view -H -f PASS");
    assert!(result.unwrap_records().len() > 20);
    assert_eq!(result.stderr, "");
}
