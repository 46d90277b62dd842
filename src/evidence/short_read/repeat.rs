//! Finds the tandem repeat at an indel. Inside it, short reads of every allele align as the reference.

use crate::genome::{GenomicPosition, Interval, KmerSet};
use crate::io::alignment::Window;
use crate::variant::Candidate;

const KMER_LENGTH: usize = 10;
const MAX_PERIOD: i64 = 300;
/// A mutation in one repeat unit interrupts the repeat for less than this.
const MAX_GAP: i64 = 25;
/// Aligners place an indel next to a repeat, as well as inside it.
const BREAKPOINT_TOLERANCE: i64 = 10;
/// Far more than `MAX_PERIOD`, so that few k-mers are overwritten before they recur.
const KMER_TABLE_BITS: u32 = 12;

/// The bases around an indel, and the tandem repeat that it expands or contracts.
pub struct SequenceContext {
    pub window: Window,
    bases: Vec<u8>,
    pub repeat: Option<Interval>,
}

impl SequenceContext {
    pub fn new(candidate: &Candidate, window: Window, bases: Vec<u8>) -> Self {
        let origin = window.interval.start;
        let is_near = |repeat: Interval, breakpoint: &GenomicPosition| {
            repeat.distance_to(breakpoint.get_window(BREAKPOINT_TOLERANCE)) == 0
        };
        let repeats = find_tandem_repeats(&bases).into_iter();
        let repeat = (repeats.map(|repeat| Interval::new(origin + repeat.start, origin + repeat.end)))
            .find(|&repeat| candidate.allele.breakpoints.iter().all(|breakpoint| is_near(repeat, breakpoint)));
        let context = Self { window, bases, repeat: None };
        // Reads do show the insertion of unrelated sequence into a repeat.
        let is_related = |&repeat: &Interval| {
            let inserted_kmers = candidate.inserted_kmers.as_ref();
            inserted_kmers.is_none_or(|kmers| kmers.is_similar_to(&KmerSet::from_bases(context.get_bases(repeat))))
        };
        Self { repeat: repeat.filter(is_related), ..context }
    }

    fn get_bases(&self, interval: Interval) -> &[u8] {
        let [start, end] = [interval.start, interval.end]
            .map(|offset| (offset - self.window.interval.start).clamp(0, self.bases.len() as i64) as usize);
        &self.bases[start..end]
    }

    /// `None` if no base of `interval` is known.
    pub fn compute_gc_fraction(&self, interval: Interval) -> Option<f32> {
        let count_bases =
            |[a, b]: [u8; 2]| self.get_bases(interval).iter().filter(|&&base| base == a || base == b).count();
        let (gc_count, at_count) = (count_bases(*b"GC"), count_bases(*b"AT"));
        (gc_count + at_count > 0).then(|| gc_count as f32 / (gc_count + at_count) as f32)
    }
}

/// The index intervals of `bases` that are covered by k-mers which recur within `MAX_PERIOD`.
fn find_tandem_repeats(bases: &[u8]) -> Vec<Interval> {
    let mut last_occurrences = [(u32::MAX, 0); 1 << KMER_TABLE_BITS];
    let (mut kmer, mut known_length, mut starts) = (0u32, 0, Vec::new());
    for (end, &base) in (1..).zip(bases) {
        // Bits 1 and 2 distinguish A, C, G and T.
        kmer = (kmer << 2 | u32::from(base >> 1 & 3)) % (1 << (2 * KMER_LENGTH));
        known_length = if base == b'N' { 0 } else { known_length + 1 };
        if known_length >= KMER_LENGTH {
            let (slot, start) = (kmer.wrapping_mul(0x9e37_79b1) >> (32 - KMER_TABLE_BITS), end - KMER_LENGTH as i32);
            let (last_kmer, last_start) = std::mem::replace(&mut last_occurrences[slot as usize], (kmer, start));
            if last_kmer == kmer && i64::from(start - last_start) <= MAX_PERIOD {
                starts.extend([last_start, start].map(i64::from));
            }
        }
    }
    starts.sort_unstable();
    let runs = starts.chunk_by(|a, b| b - a <= KMER_LENGTH as i64 + MAX_GAP);
    runs.map(|run| Interval::new(run[0], run[run.len() - 1] + KMER_LENGTH as i64)).collect()
}
