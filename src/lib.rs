//! svpipe checks structural-variant calls against the reads. `docs/architecture.md` describes the modules and the
//! order in which they may import each other.
//!
//! The library serves the `svpipe` program, its tests and its fuzzers; it is not a stable interface.

// Without `train`, the parts of other modules that only it calls are unused.
#![cfg_attr(not(feature = "train"), allow(dead_code))]

pub mod cli;
mod cohort;
mod eval;
mod evidence;
mod filter;
#[cfg(any(fuzzing, test))]
pub mod fuzz;
mod genome;
mod genotype;
mod inference;
mod io;
mod logging;
mod methods;
mod model;
mod nn;
mod random;
mod report;
mod scoring;
mod simulate;
#[cfg(feature = "train")]
mod train;
mod variant;
