//! Errors exit with status 1 and a message that names the cause.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::support::*;

fn run_with_bam(directory: &TestDirectory, name: &str) -> RunResult {
    directory.run_svpipe(&format!("--bam {name} calls.vcf"), "")
}

#[test]
fn missing_or_invalid_alignment_file_is_rejected() {
    let directory = TestDirectory::new();
    run_with_bam(&directory, "absent.bam").assert_error(&["absent.bam", "check the path"]).assert_no_stdout();
    directory.run_svpipe("--bam reads.bam -o calls.vcf.gz calls.vcf", "").unwrap_stdout();
    for name in ["calls.vcf", "calls.vcf.gz"] {
        run_with_bam(&directory, name).assert_error(&[name, "not BAM"]).assert_no_stdout();
    }
    directory.write_bam_with_header("unaligned.bam", "", &[]);
    run_with_bam(&directory, "unaligned.bam").assert_error(&["@SQ", "align"]).assert_no_stdout();
}

#[test]
fn missing_stale_or_mismatched_index_is_rejected() {
    let directory = TestDirectory::new();
    directory.write_file("a.bam", directory.read_bytes("reads.bam"));
    run_with_bam(&directory, "a.bam").assert_error(&["a.bam: no index", "samtools index"]).assert_no_stdout();
    directory.write_file("a.bam.bai", "junk");
    run_with_bam(&directory, "a.bam").assert_error(&["a.bam.bai", "samtools index"]).assert_no_stdout();

    let (header, alignments) = directory.read_testdata_sam();
    directory.write_bam("foreign.bam", &build_long_reads(5, 100_000, ""));
    directory.write_bam_with_header("fewer.bam", &header, &alignments[..alignments.len() / 2]);
    directory.write_bam_with_header("all.bam", &header, &alignments);
    for (reads, index) in [("reads", "foreign"), ("reads", "fewer"), ("all", "fewer"), ("fewer", "all")] {
        run_with_bam(&directory, &format!("{reads}.bam##idx##{index}.bam.bai"))
            .assert_error(&["stale", "samtools index"])
            .assert_no_stdout();
    }
}

#[test]
fn truncated_or_corrupt_bam_is_rejected() {
    let directory = TestDirectory::new();
    let mut bytes = directory.read_bytes("reads.bam");
    for truncated_length in [100, bytes.len() / 2, bytes.len() - 28] {
        directory.write_file("a.bam", &bytes[..truncated_length]);
        run_with_bam(&directory, "a.bam##idx##reads.bam.bai")
            .assert_error(&["a.bam", "truncated", "again"])
            .assert_no_stdout();
    }
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    directory.write_file("a.bam", bytes);
    directory
        .run_svpipe("--bam a.bam##idx##reads.bam.bai -o out.vcf calls.vcf", "")
        .assert_error(&["a.bam", "corrupt"]);
    assert!(!directory.get_path("out.vcf").exists());
}

#[test]
fn malformed_vcf_is_rejected() {
    let directory = TestDirectory::new();
    let run_filter = |input: &[u8]| directory.run_svpipe("--bam reads.bam", input);
    run_filter(b"").assert_error(&["<stdin>", "empty"]).assert_no_stdout();
    run_filter(b"chr1\t5\t9\n").assert_error(&["<stdin>:1:", "not a VCF header"]).assert_no_stdout();
    run_filter(build_vcf("", &[]).replace('\n', "\r").as_bytes()).assert_error(&["CR alone"]);
    run_filter(b"##fileformat=VCFv4.2\n##INFO=<I").assert_error(&["header is truncated"]);
    run_filter(&directory.read_bytes("reads.bam")).assert_error(&["--bam"]).assert_no_stdout();
    run_filter(build_vcf("", &["chr1 5 . A T . . .", "oops"]).as_bytes()).assert_error(&[
        "<stdin>:4:",
        "\"oops\"",
        "columns",
    ]);
    run_filter(build_vcf("", &["chr1 five . A T . . ."]).as_bytes()).assert_error(&["<stdin>:3:", "POS \"five\""]);
    directory.write_file("late.vcf", directory.read_text("calls.vcf") + "oops\n");
    directory.run_svpipe("--bam reads.bam late.vcf", "").assert_error(&["late.vcf:", "oops"]).assert_no_stdout();
}

#[test]
fn truncated_input_is_rejected() {
    let directory = TestDirectory::new();
    let text = directory.read_bytes("calls.vcf");
    for removed_byte_count in [3, 30, 200] {
        directory
            .run_svpipe("--bam reads.bam", &text[..text.len() - removed_byte_count])
            .assert_error(&["last line is truncated"]);
    }
    for (format, removed_byte_count) in [("z", 28), ("z", 500), ("b", 28), ("b", 500), ("u", 5)] {
        let complete_output = directory.run_svpipe(&format!("--bam reads.bam -O{format} calls.vcf"), "").stdout;
        let result =
            directory.run_svpipe("--bam reads.bam -Oz", &complete_output[..complete_output.len() - removed_byte_count]);
        result.assert_error(&["truncated"]);
        // Partial output must not end with the BGZF EOF marker.
        assert!(!result.stdout.ends_with(b"\x1b\0\x03\0\0\0\0\0\0\0\0\0"));
    }
}

#[test]
fn reference_mismatch_is_rejected() {
    let directory = TestDirectory::new();
    let run_filter = |input: String| directory.run_svpipe("--bam reads.bam", input);
    let text = directory.read_text("calls.vcf");
    run_filter(text.replace("length=70000", "length=70001"))
        .assert_error(&["<stdin>:", "70001", "70000 in reads.bam", "same reference"])
        .assert_no_stdout();
    run_filter(text.replace("chr", "scaffold")).assert_error(&["\"scaffold1\"", "chr1, chr2"]).assert_no_stdout();
    run_filter(build_vcf("", &["2L 500 . N <DEL> . . SVLEN=-90"]))
        .assert_error(&["\"2L\"", "same reference"])
        .assert_no_stdout();
    run_filter(build_vcf("", &["chr2 80000 . N <DEL> . . SVLEN=-90"])).assert_error(&["<stdin>:3:", "past the end"]);
    directory.write_bam("other.bam", &[]);
    run_with_bam(&directory, "reads.bam --bam other.bam").assert_error(&["other.bam", "one reference"]);
}

#[test]
fn invalid_model_file_is_rejected() {
    let directory = TestDirectory::new();
    let model = std::fs::read(get_project_path("models/default.onnx")).unwrap();
    directory.write_file("cut.onnx", &model[..model.len() / 2]);
    directory.write_file("empty.onnx", "");
    for name in ["calls.vcf", "cut.onnx", "empty.onnx"] {
        run_with_bam(&directory, &format!("reads.bam --model {name}"))
            .assert_error(&[name, "not an svpipe model"])
            .assert_no_stdout();
    }
    directory.run_svpipe("model deafult", "").assert_error(&["deafult", "no such model"]);
    let mut newer = model.clone();
    newer[memchr::memmem::find(&model, b"svpipe.format\x12\x01").unwrap() + 15] = b'9';
    directory.write_file("newer.onnx", newer);
    directory.run_svpipe("model newer.onnx", "").assert_error(&["format 9", "upgrade svpipe"]);
}

#[test]
#[cfg(target_os = "linux")]
fn full_disk_is_an_error() {
    let directory = TestDirectory::new();
    for output in ["> /dev/full", "-Oz > /dev/full", "-o /dev/full"] {
        directory
            .run_shell(&format!("svpipe --bam reads.bam calls.vcf {output}"))
            .assert_error(&["No space left", "disk"]);
    }
}

#[test]
fn output_never_overwrites_an_input() {
    let directory = TestDirectory::new();
    directory
        .run_shell("cp calls.vcf a.vcf; ln a.vcf b.vcf; cp reads.bam a.bam; cp reads.bam.bai a.bam.bai")
        .unwrap_stdout();
    for arguments in ["-o a.vcf a.vcf", "-o b.vcf ./a.vcf", "-o a.vcf < a.vcf", "-o a.bam a.vcf", "-o a.bam.bai a.vcf"]
    {
        directory.run_shell(&format!("svpipe --bam a.bam {arguments}")).assert_error(&["also an input"]);
    }
    assert_eq!(directory.read_text("a.vcf"), directory.read_text("calls.vcf"));
}

#[test]
fn killed_process_preserves_the_existing_output() {
    let directory = TestDirectory::new();
    directory.write_file("out.vcf", "old");
    let mut command = Command::new(SVPIPE);
    command.args(["--bam", "reads.bam", "--threads", "1", "-o", "out.vcf"]).current_dir(directory.get_path(""));
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // The input exceeds the queue capacity, so records have been written when `write_all` returns.
    let input = build_vcf("", &[]) + &"chr1\t5\t.\tA\tT\t.\t.\t.\n".repeat(500_000);
    child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(directory.read_text("out.vcf"), "old");
}

#[test]
fn error_exits_before_end_of_input() {
    let directory = TestDirectory::new();
    let mut command = Command::new(SVPIPE);
    command.args(["--bam", "reads.bam", "-Ou"]).current_dir(directory.get_path("")).stderr(Stdio::null());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // BCF cannot hold an undeclared contig.
    stdin.write_all((build_vcf("", &[]) + &"other\t5\t.\tA\tT\t.\t.\t.\n".repeat(20_000)).as_bytes()).ok();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn output_errors_leave_no_partial_file() {
    let directory = TestDirectory::new();
    let unsorted = build_vcf("", &["chr1 9 . A T . . .", "chr1 5 . A T . . ."]);
    directory.run_svpipe("--bam reads.bam -W -o a.vcf.gz", &unsorted).assert_error(&["chr1:5", "bcftools sort"]);
    directory
        .run_svpipe("--bam reads.bam -o a.bcf", unsorted.replace("chr1", "1"))
        .assert_error(&["does not declare contig \"1\"", "-Oz"]);
    directory.run_svpipe("--bam reads.bam -o absent/a.vcf", &unsorted).assert_error(&["absent/a.vcf", "cannot write"]);
    assert!(!directory.get_path("a.vcf.gz").exists() && !directory.get_path("a.bcf").exists());
}

#[test]
fn input_exceeding_a_size_limit_is_rejected() {
    let directory = TestDirectory::new();
    let run_with_memory_limit = |input: &str| {
        directory
            .run_shell(&format!("ulimit -d 1500000; set +o pipefail; ({input}) | svpipe --bam reads.bam --threads 1"))
    };
    directory.write_file("header.vcf", build_vcf("", &[]));
    run_with_memory_limit("cat header.vcf /dev/zero").assert_error(&["<stdin>:3:", "limit of 256 MiB"]);

    directory
        .run_svpipe("--bam reads.bam", build_vcf(&"s ".repeat(1_000_001), &[]))
        .assert_error(&["1000001 samples", "limit"]);
}

#[test]
#[ignore = "needs samtools"]
fn cram_with_invalid_reference_index_or_data_is_rejected() {
    let directory = TestDirectory::new();
    directory.run_shell("samtools view -C -T ref.fa -o a.cram reads.bam; samtools index a.cram").unwrap_stdout();
    run_with_bam(&directory, "a.cram").assert_error(&["a.cram", "--reference"]).assert_no_stdout();
    directory
        .run_shell("sed '500y/ACGT/CGTA/' ref.fa > changed.fa; head -900 ref.fa > short.fa; cp ref.fa plain.fa")
        .unwrap_stdout();
    directory.run_shell("samtools faidx changed.fa; samtools faidx short.fa").unwrap_stdout();
    run_with_bam(&directory, "a.cram --reference changed.fa").assert_error(&["MD5"]).assert_no_stdout();
    run_with_bam(&directory, "a.cram --reference short.fa").assert_error(&["short.fa", "chr1"]).assert_no_stdout();
    run_with_bam(&directory, "a.cram --reference plain.fa").assert_error(&["samtools faidx"]).assert_no_stdout();
    directory.run_shell("gzip < /dev/null > empty.crai").unwrap_stdout();
    run_with_bam(&directory, "a.cram##idx##empty.crai --reference ref.fa").assert_error(&["stale"]).assert_no_stdout();
    let mut bytes = directory.read_bytes("a.cram");
    directory.write_file("cut.cram", &bytes[..bytes.len() - 38]);
    run_with_bam(&directory, "cut.cram##idx##a.cram.crai --reference ref.fa")
        .assert_error(&["truncated"])
        .assert_no_stdout();
    let middle = bytes.len() / 3;
    bytes[middle] ^= 0xff;
    directory.write_file("a.cram", bytes);
    run_with_bam(&directory, "a.cram --reference ref.fa").assert_error(&["corrupt"]);
}
