//! Helpers shared by the end-to-end tests.

mod directory;
mod haplotypes;
mod run_result;
mod sam;
mod vcf;

pub use directory::*;
pub use haplotypes::*;
pub use run_result::*;
pub use sam::*;
pub use vcf::*;
