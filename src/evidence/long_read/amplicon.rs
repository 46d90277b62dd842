//! Finds the primers of an amplicon, beyond which no read can extend.

use super::chain::{AlignmentChain, ChainedRead};
use crate::evidence::compute_median;

/// Aligners trim a few bases of a noisy read end.
const END_TOLERANCE: i64 = 25;
/// Adapters and barcodes.
const MAX_CLIP_LENGTH: i64 = 150;
const MIN_READ_COUNT: usize = 8;
/// With a shorter anchor, a read with the SV would be clipped instead of aligned across it.
const PRIMER_ANCHOR_LENGTH: i64 = 50;

/// Shortens the required anchor at each chain end where most reads end without a clip.
pub fn mark_primer_ends(reads: &mut [ChainedRead]) {
    for side in 0..2 {
        let get_end = |chain: &AlignmentChain| {
            (chain.clips[side] <= MAX_CLIP_LENGTH).then_some((chain.contig, [chain.start, chain.end][side]))
        };
        let list_ends = || reads.iter().flat_map(|read| &read.chains).filter_map(get_end);
        let Some((contig, offset)) = compute_median(list_ends()) else { continue };
        let is_at_primer = |end: &(usize, i64)| end.0 == contig && (end.1 - offset).abs() <= END_TOLERANCE;
        if list_ends().filter(is_at_primer).count() >= MIN_READ_COUNT.max(reads.len() / 2) {
            for chain in reads.iter_mut().flat_map(|read| &mut read.chains) {
                if get_end(chain).is_some_and(|end| is_at_primer(&end)) {
                    chain.max_anchors[side] = chain.max_anchors[side].min(PRIMER_ANCHOR_LENGTH);
                }
            }
        }
    }
}
