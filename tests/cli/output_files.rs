//! Output paths that alias other files, symlinks, and temporary files.

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn outputs_that_are_the_same_file_are_rejected() {
    let directory = TestDirectory::new();
    directory.run_shell("mkdir d; ln -s a.vcf dangling; ln -s truth.vcf d/regions.bed").unwrap_stdout();
    for options in [
        "-o a.vcf --stats ./a.vcf",
        "-o a.vcf --stats d/../a.vcf",
        "-o a.vcf --stats dangling",
        "-o a.vcf.gz -W --stats a.vcf.gz.csi",
        "-o a.vcf.gz -W --stats a.vcf.gz.tbi",
        "--stats -",
        "--stats /dev/stdout",
        "--stats b.vcf > b.vcf",
    ] {
        directory.run_shell(&format!("svpipe --bam reads.bam calls.vcf {options}")).assert_error(&["the same file"]);
    }
    directory.run_svpipe("simulate --reference ref.fa -o d", "").assert_error(&["the same file"]);
    assert!(!directory.get_path("a.vcf").exists());
    directory.run_svpipe("--bam reads.bam calls.vcf -o /dev/null --stats /dev/null", "").unwrap_stdout();
}

#[test]
fn indexes_and_standard_output_never_overwrite_an_input() {
    let directory = TestDirectory::new();
    directory
        .run_shell(
            "cp reads.bam a.bam; cp reads.bam.bai a.csi; cp calls.vcf a.vcf; cp ref.fa a.fa; cp ref.fa.fai a.fa.fai",
        )
        .unwrap_stdout();
    for arguments in [
        "--bam a.bam -Oz -o a -W a.vcf",
        "--bam a.bam -Oz -o a -W=tbi a.vcf",
        "--bam a.bam --reference a.fa --stats a.fa.fai a.vcf",
        "--bam a.bam a.vcf >> a.vcf",
        "report --bam a.bam -o a.csi a.vcf",
    ] {
        directory.run_shell(&format!("svpipe {arguments}")).assert_error(&["also an input"]);
    }
    assert_eq!(directory.read_bytes("a.csi"), directory.read_bytes("reads.bam.bai"));
}

#[test]
fn output_is_written_through_dangling_symlinks() {
    let directory = TestDirectory::new();
    let script = "mkdir d; ln -s d/link a.vcf.gz; ln -s data d/link; ln -s d/index a.vcf.gz.csi; ln -s loop loop
        svpipe --bam reads.bam calls.vcf -W -o a.vcf.gz";
    directory.run_shell(script).unwrap_stdout();
    assert!(["a.vcf.gz", "a.vcf.gz.csi", "d/link"].iter().all(|name| directory.get_path(name).is_symlink()));
    assert!(["d/data", "d/index"].iter().all(|name| directory.get_path(name).is_file()));
    for path in ["loop", "absent/"] {
        directory.run_svpipe(&format!("--bam reads.bam calls.vcf -o {path}"), "").assert_error(&[path, "cannot write"]);
    }
}

fn count_files(directory: &TestDirectory) -> usize {
    fs::read_dir(directory.get_path("out")).unwrap().count()
}

/// Runs `command` with standard input left open, until it has `file_count` files in `out/`, which is also `TMPDIR`.
fn spawn_blocked_process(directory: &TestDirectory, command: &str, file_count: usize) -> Child {
    fs::create_dir_all(directory.get_path("out")).unwrap();
    let mut child = Command::new("env")
        // The test runner may itself be ignoring signals.
        .args(["--default-signal", "TMPDIR=out"])
        .args(command.split(' ').map(|argument| if argument == "svpipe" { SVPIPE } else { argument }))
        .current_dir(directory.get_path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.as_mut().unwrap().write_all(&directory.read_bytes("calls.vcf")).unwrap();
    let deadline = Instant::now() + Duration::from_secs(120);
    while count_files(directory) < file_count {
        assert!(Instant::now() < deadline && child.try_wait().unwrap().is_none(), "{command}: no temporary files");
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

#[test]
#[cfg(target_os = "linux")]
fn termination_signals_remove_temporary_files() {
    let directory = TestDirectory::new();
    for (signal, command, file_count) in [
        (1, "svpipe --bam reads.bam -o out/a.vcf.gz -W --stats out/a.json", 3),
        (2, "svpipe report --bam reads.bam -o out/a.html", 2),
        (15, "svpipe --bam reads.bam --min-callers 2", 1),
    ] {
        let mut child = spawn_blocked_process(&directory, command, file_count);
        let _open_stdin = child.stdin.take();
        directory.run_shell(&format!("kill -{signal} {}", child.id())).unwrap_stdout();
        assert_eq!((child.wait().unwrap().signal(), count_files(&directory)), (Some(signal), 0), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn sighup_is_ignored_under_nohup() {
    let directory = TestDirectory::new();
    let mut child = spawn_blocked_process(&directory, "nohup svpipe --bam reads.bam -o out/a.vcf", 1);
    directory.run_shell(&format!("kill -HUP {}", child.id())).unwrap_stdout();
    assert!(child.wait().unwrap().success() && directory.get_path("out/a.vcf").is_file());
}
