//! The exit status and output of a process, with assertions on them.

use super::{VcfRecord, parse_records};

pub struct RunResult {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl RunResult {
    /// Asserts exit status 0 and returns stdout.
    #[track_caller]
    pub fn unwrap_stdout(&self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn unwrap_records(&self) -> Vec<VcfRecord> {
        parse_records(&self.unwrap_stdout())
    }

    /// Asserts exit status 1, no panic, and that stderr contains all `substrings`.
    #[track_caller]
    pub fn assert_error(&self, substrings: &[&str]) -> &Self {
        assert_eq!(self.status, Some(1), "{}", self.stderr);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        substrings
            .iter()
            .for_each(|substring| assert!(self.stderr.contains(substring), "no {substring:?} in: {}", self.stderr));
        self
    }

    #[track_caller]
    pub fn assert_no_stdout(&self) {
        assert_eq!(String::from_utf8_lossy(&self.stdout), "");
    }
}
