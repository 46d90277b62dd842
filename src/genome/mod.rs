//! Coordinates, contigs and sequence.
//!
//! A [`Position`] is 1-based and names a base, as in VCF and SAM text. Every other coordinate is a 0-based offset
//! between bases: offset `n` follows base `n`. An [`Interval`] is a half-open pair of offsets, as in BED.

mod contigs;
mod interval;
mod kmer;
mod position;
mod regions;
mod sequence;

pub use contigs::{Contig, ContigDictionary, normalize_contig_name};
pub use interval::Interval;
pub use kmer::{COMPARABLE_INSERTION, KmerSet};
pub use position::{GenomicPosition, Position};
pub use regions::{IntervalSet, RegionSet, parse_region};
pub use sequence::reverse_complement;
