#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| svpipe::fuzz::fuzz_alignments(bytes));
