//! K-mer similarity of inserted sequences. Unlike an alignment, a k-mer set is nearly invariant to the rotation of a
//! repeat.

use std::ops::RangeInclusive;

/// Shorter insertions have too few k-mers to compare; longer ones are seldom inside one alignment.
pub const COMPARABLE_INSERTION: RangeInclusive<i64> = 60..=20_000;
/// Short enough that two noisy reads of one insertion still share many.
const KMER_LENGTH: u32 = 9;
const KMER_SPACE_SIZE: u32 = 1 << (2 * KMER_LENGTH);

#[derive(Clone, PartialEq)]
pub struct KmerSet(Vec<u32>);

impl KmerSet {
    /// `None` if `bases` contains N, or its length is outside `COMPARABLE_INSERTION`.
    pub fn new(bases: &[u8]) -> Option<Self> {
        if !COMPARABLE_INSERTION.contains(&(bases.len() as i64)) || bases.iter().any(|base| b"Nn".contains(base)) {
            return None;
        }
        Some(Self::from_bases(bases))
    }

    pub fn from_bases(bases: &[u8]) -> Self {
        // Bits 1 and 2 distinguish A, C, G and T, in upper and lower case.
        let rolling_kmers = bases.iter().scan(0, |kmer, base| {
            *kmer = (*kmer << 2 | u32::from(base >> 1 & 3)) % KMER_SPACE_SIZE;
            Some(*kmer)
        });
        let mut kmers: Vec<_> = rolling_kmers.skip(KMER_LENGTH as usize - 1).collect();
        kmers.sort_unstable();
        kmers.dedup();
        Self(kmers)
    }

    pub fn count_shared(&self, other: &Self) -> usize {
        self.0.iter().filter(|kmer| other.0.binary_search(kmer).is_ok()).count()
    }

    /// Whether the two sets share significantly more k-mers than random sequences would.
    pub fn is_similar_to(&self, other: &Self) -> bool {
        let (smaller, larger) = if self.0.len() < other.0.len() { (&self.0, &other.0) } else { (&other.0, &self.0) };
        let random_match_probability = larger.len() as f32 / KMER_SPACE_SIZE as f32;
        let shared_count_threshold = (smaller.len() as f32 * (1.5 * random_match_probability + 0.03)) as usize;
        smaller.iter().filter(|kmer| larger.binary_search(kmer).is_ok()).nth(shared_count_threshold).is_some()
    }
}
