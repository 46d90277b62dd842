//! Finds the part of a read that is most similar to an SV: a junction, a run of indels, or a clip.

use super::long_read::chain::{AlignmentChain, ChainedRead};
use crate::genome::GenomicPosition;
use crate::io::alignment::Indel;
use crate::variant::{LARGE_SV_THRESHOLD, MIN_SIZE_RATIO, ORIENTATIONS, Side, SvAllele, SvType, compute_size_ratio};

/// The maximum distance from a call to a read's indel. Above `MAX_DISTANCE`, so that features include near matches.
const SEARCH_RADIUS: i64 = 700;
/// The maximum number of indels that are summed into one signature.
const MAX_RUN_INDELS: usize = 8;

/// The indel run or junction of a read that is most similar to the SV.
#[derive(Clone, Copy, Debug)]
pub struct SvSignature {
    pub breakpoints: [i64; 2],
    pub size: i64,
    /// The bases inserted at a junction.
    pub inserted_length: i64,
    /// The number of summed indels.
    pub indel_count: u8,
    pub split: bool,
    /// The aligned length on its shorter side.
    pub anchor: i64,
    /// The lower mapping quality of its two sides.
    pub mapq: u8,
    /// For each of `ORIENTATIONS`, whether the read has such a junction.
    pub orientations: [bool; 4],
}

impl SvSignature {
    /// The distance from `allele`, where 0.1 is a 10% size difference or 400 bases at both breakpoints.
    pub fn compute_distance(&self, allele: &SvAllele) -> f32 {
        let size_distance = if allele.is_junction() { 0.0 } else { 1.0 - compute_size_ratio(self.size, allele.size) };
        size_distance
            + (self.sum_breakpoint_offsets(allele) as f32 / 8_000.0).min(0.25)
            + 0.02 * f32::from(self.indel_count - 1)
    }

    /// The sum of both breakpoints' distances from those of `allele`.
    pub fn sum_breakpoint_offsets(&self, allele: &SvAllele) -> i64 {
        (0..2).map(|index| (self.breakpoints[index] - allele.breakpoints[index].offset).abs()).sum()
    }
}

/// Whether the closed intervals `a` and `b` have an offset in common.
pub fn breakpoints_overlap(a: [i64; 2], b: [i64; 2]) -> bool {
    a[0] <= b[1] && b[0] <= a[1]
}

/// The run of consecutive indels whose sum is most similar to `allele`, and the size ratio of the best single indel. In
/// a tandem repeat, aligners fragment one allele into several indels.
pub fn find_best_indel_run(chain: &AlignmentChain, allele: &SvAllele) -> (Option<SvSignature>, f32) {
    let sign = match (allele.get_length_change(), allele.sv_type) {
        (Some(length_change), _) => length_change.signum(),
        (None, SvType::Junction(None)) if allele.size > 0 => -1,
        _ => return (None, 0.0),
    };
    if chain.contig != allele.breakpoints[0].contig {
        return (None, 0.0);
    }
    let span = allele.get_span();
    let indels: Vec<&Indel> = chain.find_indels_in(span.add_margin(2 * SEARCH_RADIUS)).collect();
    let (mut best, mut single_indel_ratio): (Option<(f32, SvSignature)>, f32) = (None, 0.0);
    for (first_index, first_indel) in indels.iter().enumerate().filter(|(_, indel)| indel.length_change * sign > 0) {
        let (mut sum, mut extent, mut split) = (0, first_indel.get_interval(), false);
        for (indel_count, indel) in (1..).zip(indels[first_index..].iter().take(MAX_RUN_INDELS)) {
            if extent.distance_to(indel.get_interval()) > 2 * SEARCH_RADIUS {
                break;
            }
            sum += indel.length_change * sign;
            split |= indel.is_split;
            extent = extent.merge_with(indel.get_interval());
            let is_displaced =
                sign < 0 && indel_count == 1 && (extent.start - span.start).abs() > SEARCH_RADIUS + allele.size / 2;
            if sum <= 0 || indel.length_change * sign < 0 || extent.distance_to(span) > SEARCH_RADIUS || is_displaced {
                continue;
            }
            if indel_count == 1 {
                single_indel_ratio = single_indel_ratio.max(compute_size_ratio(sum, allele.size));
            }
            let anchor = (first_indel.start - chain.start).abs().min((chain.end - indel.end).abs());
            let breakpoints = [extent.start, extent.end];
            let run = SvSignature {
                breakpoints,
                size: sum,
                indel_count,
                split,
                anchor,
                mapq: chain.mapq,
                inserted_length: 0,
                orientations: [false; 4],
            };
            let distance =
                run.compute_distance(allele) + f32::from(compute_size_ratio(sum, allele.size) < MIN_SIZE_RATIO);
            if best.is_none_or(|(min_distance, _)| distance < min_distance) {
                best = Some((distance, run));
            }
        }
    }
    (best.map(|(_, run)| run), single_indel_ratio)
}

/// The closest junction of `read` that `allele` states, with the orientations of all of them.
pub fn find_best_junction(read: &ChainedRead, allele: &SvAllele) -> Option<SvSignature> {
    // A read that returns to the breakpoint shows that its junction borders an inserted copy. Depth decides for a
    // large SV.
    let is_indel = allele.get_length_change().is_some() && allele.size <= LARGE_SV_THRESHOLD;
    let matching = (read.junctions.iter())
        .filter(|found| !(is_indel && found.is_bypassed) && allele.states_junction(&found.junction));
    let signatures = matching.map(|found| {
        let junction = &found.junction;
        let is_unaligned_inversion = allele.is_inverted() && junction.is_balanced();
        SvSignature {
            breakpoints: junction.breakpoints.map(|breakpoint| breakpoint.offset),
            size: if allele.sv_type == SvType::Insertion {
                junction.inserted_length.max(0)
            } else {
                junction.get_length()
            },
            inserted_length: junction.inserted_length,
            indel_count: 1 + u8::from(junction.inserted_length.abs() > 200 && !is_unaligned_inversion),
            split: found.is_split,
            anchor: found.anchor,
            mapq: found.mapq,
            orientations: ORIENTATIONS.map(|sides| {
                if is_unaligned_inversion { allele.allows_orientation(sides) } else { sides == junction.sides }
            }),
        }
    });
    signatures.reduce(|a, b| {
        let closer = if b.sum_breakpoint_offsets(allele) < a.sum_breakpoint_offsets(allele) { b } else { a };
        SvSignature {
            orientations: std::array::from_fn(|index| a.orientations[index] | b.orientations[index]),
            ..closer
        }
    })
}

/// The longest clip of `chain` that is at a breakpoint of `allele`, on a side that the allele discards.
pub fn find_breakpoint_clip(chain: &AlignmentChain, allele: &SvAllele, min_length: i64, tolerance: i64) -> i64 {
    let ends = [(chain.start, Side::Right, chain.clips[0]), (chain.end, Side::Left, chain.clips[1])];
    let clips = ends.into_iter().filter(|&(offset, side, length)| {
        let is_at_breakpoint = |index: usize| {
            allele.breakpoints[index].distance_to(GenomicPosition { contig: chain.contig, offset }) <= tolerance
                && allele.list_orientations().iter().any(|sides| sides[index] == side)
        };
        length >= min_length && (0..2).any(is_at_breakpoint)
    });
    clips.map(|(.., length)| length).max().unwrap_or(0)
}
