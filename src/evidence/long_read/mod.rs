//! Long reads: their alignments joined into chains, and their clustering into haplotypes.

pub mod amplicon;
pub mod chain;
pub mod clusters;
pub mod junctions;
pub mod neighbors;
pub mod short_inversion;
