//! A temporary directory for each test, and process execution in it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use noodles::sam::alignment::io::Write as _;
use noodles::{bam, sam};

use super::{RunResult, SAM_CONTIG_HEADER, VcfRecord, build_vcf};

pub const SVPIPE: &str = env!("CARGO_BIN_EXE_svpipe");

/// A temporary working directory with a symlink to each file in `testdata/`.
pub struct TestDirectory(tempfile::TempDir);

pub fn get_project_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl TestDirectory {
    pub fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        for file in fs::read_dir(get_project_path("testdata")).unwrap().map(Result::unwrap) {
            std::os::unix::fs::symlink(file.path(), directory.0.path().join(file.file_name())).unwrap();
        }
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, bytes: impl AsRef<[u8]>) {
        // Remove any symlink first, so that `testdata/` is never overwritten.
        fs::remove_file(self.get_path(name)).ok();
        fs::write(self.get_path(name), bytes).unwrap();
    }

    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.get_path(name)).unwrap()
    }

    pub fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read_bytes(name)).unwrap()
    }

    /// Writes a sorted, indexed BAM from SAM header lines and records.
    pub fn write_bam_with_header(&self, name: &str, header: &str, alignments: &[String]) {
        let text = format!("@HD\tVN:1.6\tSO:coordinate\n{header}{}\n", alignments.join("\n"));
        let mut reader = sam::io::Reader::new(text.trim_end().as_bytes());
        let header = reader.read_header().unwrap();
        let mut alignments: Vec<_> = reader.record_bufs(&header).map(Result::unwrap).collect();
        alignments.sort_by_key(|alignment| (alignment.reference_sequence_id(), alignment.alignment_start()));
        let mut writer = bam::io::Writer::new(Vec::new());
        writer.write_header(&header).unwrap();
        alignments.iter().for_each(|alignment| writer.write_alignment_record(&header, alignment).unwrap());
        self.write_file(name, writer.into_inner().finish().unwrap());
        let mut index_writer = bam::bai::io::Writer::new(Vec::new());
        let Ok(bam::Index::Bai(bai_index)) = bam::fs::index(self.get_path(name)) else { panic!("cannot index {name}") };
        index_writer.write_index(&bai_index).unwrap();
        self.write_file(&format!("{name}.bai"), index_writer.into_inner());
    }

    pub fn write_bam(&self, name: &str, alignments: &[String]) {
        self.write_bam_with_header(name, SAM_CONTIG_HEADER, alignments);
    }

    /// The header and records of `testdata/reads.bam`, as SAM.
    pub fn read_testdata_sam(&self) -> (String, Vec<String>) {
        let mut reader = bam::io::reader::Builder.build_from_path(get_project_path("testdata/reads.bam")).unwrap();
        let (header, mut writer) = (reader.read_header().unwrap(), sam::io::Writer::new(Vec::new()));
        writer.write_header(&header).unwrap();
        reader.records().for_each(|alignment| writer.write_alignment_record(&header, &alignment.unwrap()).unwrap());
        let text = String::from_utf8(writer.into_inner()).unwrap();
        let (header, alignments): (Vec<_>, Vec<_>) = text.lines().skip(1).partition(|line| line.starts_with('@'));
        (header.join("\n") + "\n", alignments.into_iter().map(String::from).collect())
    }

    /// Runs svpipe with `arguments` split at whitespace and `input` on stdin.
    pub fn run_svpipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> RunResult {
        self.run_command(Command::new(SVPIPE).args(arguments.split_whitespace()), input.as_ref())
    }

    /// Runs `script` in bash, with svpipe on `PATH`.
    pub fn run_shell(&self, script: &str) -> RunResult {
        let path = format!("{}:{}", Path::new(SVPIPE).parent().unwrap().display(), std::env::var("PATH").unwrap());
        self.run_command(Command::new("bash").args(["-eo", "pipefail", "-c", script]).env("PATH", path), b"")
    }

    fn run_command(&self, command: &mut Command, input: &[u8]) -> RunResult {
        let piped_command =
            command.current_dir(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = piped_command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // Ignore write errors: a process that fails early closes stdin.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        RunResult {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// Scores `calls.vcf` with `--bam bam_argument`. Further options may follow the path.
    pub fn score_testdata_calls(&self, bam_argument: &str) -> Vec<VcfRecord> {
        self.run_svpipe(&format!("--bam {bam_argument} calls.vcf"), "").unwrap_records()
    }

    /// Scores VCF `records`, in the format of `build_vcf`, against the SAM lines in `alignments`.
    pub fn score_records(&self, alignments: &[String], records: &[&str]) -> Vec<VcfRecord> {
        self.score_records_with("", alignments, records)
    }

    pub fn score_records_with(&self, options: &str, alignments: &[String], records: &[&str]) -> Vec<VcfRecord> {
        self.write_bam("made.bam", alignments);
        self.write_file("made.vcf", build_vcf("", records));
        self.run_svpipe(&format!("--bam made.bam {options} made.vcf"), "").unwrap_records()
    }

    /// Writes an indexed FASTA of `chr1`, and a BAM of `alignments` with that one contig.
    pub fn write_reference_and_bam(&self, bases: &str, alignments: &[String]) {
        self.write_file("made.fa", format!(">chr1\n{bases}\n"));
        self.write_file("made.fa.fai", format!("chr1\t{0}\t6\t{0}\t{1}\n", bases.len(), bases.len() + 1));
        self.write_bam_with_header("made.bam", &format!("@SQ\tSN:chr1\tLN:{}\n", bases.len()), alignments);
    }
}
