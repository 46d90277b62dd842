//! SV alleles: as a record declares them, as breakpoints on the reference, and grouped into loci.

mod allele;
mod candidate;
mod declared;
pub mod diploid;
mod junction;
pub mod locus;

pub use allele::*;
pub use candidate::{Candidate, DEFAULT_MIN_AF, SOMATIC_MIN_AF};
pub use declared::{AltAllele, BreakendMate, DeclaredSv, DeclaredSvType, MIN_SV_SIZE, OpenEnd, Replacement, Side};
pub use junction::*;
