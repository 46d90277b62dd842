//! End-to-end tests of the binary. Tests marked `ignore` need the named external programs; `.ci/run` includes them.

mod alignments;
mod architecture;
mod callers;
mod cohorts;
mod depth;
mod devices;
mod errors;
mod eval;
mod formats;
mod genotypes;
mod junctions;
mod manual;
mod models;
mod output_files;
mod pipes;
mod properties;
mod published;
mod redundancy;
mod regions;
mod report;
mod scoring;
mod short_reads;
mod simulate;
mod support;
#[cfg(feature = "train")]
mod train;
