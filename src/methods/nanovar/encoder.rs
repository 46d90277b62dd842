//! NanoVar's encoder: 23 features per supporting read, and a score from the network's mean output and the read counts.

use super::segments::{ScoredSegment, build_segments};
use crate::evidence::ReadJunction;
use crate::genome::GenomicPosition;
use crate::io::alignment::{Alignment, Segment, Window};
use crate::methods::AlleleQuery;
use crate::methods::query::SegmentGap;
use crate::nn::stack_examples;
use crate::variant::{MAX_DISTANCE, SvAllele, SvType, compute_size_ratio};

pub const FEATURE_COUNT: usize = 23;

const MIN_SEGMENT_GAP: i64 = 20;
/// A longer unaligned read end within `CLUSTER_DISTANCE` of the call is one side of an insertion.
const MIN_UNALIGNED_END: i64 = 100;
const CLUSTER_DISTANCE: i64 = 50;
/// A read covers a breakpoint if this many bases align on both sides.
const MIN_ANCHOR_LENGTH: i64 = 100;

pub fn compute_windows(allele: &SvAllele) -> [Window; 2] {
    allele
        .breakpoints
        .map(|breakpoint| Window { contig: breakpoint.contig, interval: breakpoint.get_window(MAX_DISTANCE) })
}

pub struct EncodedCall {
    /// One feature vector per supporting read.
    pub junctions: Vec<[f32; FEATURE_COUNT]>,
    /// The number of reads that cover the breakpoints without supporting the call.
    non_supporting_count: f32,
}

impl EncodedCall {
    pub fn new(query: &AlleleQuery) -> Self {
        let (allele, alignments) = (&query.allele, query.list_unflagged());
        let (mut junctions, mut covering_counts) = (Vec::new(), [0.0f32; 3]);
        for read_alignments in alignments.chunk_by(|a, b| a.name_hash == b.name_hash) {
            let read = SegmentedRead::new(read_alignments);
            if let Some(features) = read.encode_features(allele) {
                junctions.push(features);
                continue;
            }
            let [first, second] = allele.breakpoints.map(|breakpoint| read.covers_position(breakpoint));
            covering_counts
                .iter_mut()
                .zip([first, second, first && second])
                .for_each(|(sum, is_covered)| *sum += f32::from(is_covered));
        }
        let non_supporting_count = match (allele.sv_type, covering_counts) {
            (SvType::Duplication, [.., both]) => both,
            (SvType::Junction(_), [first, second, _]) => first.min(second),
            (_, [first, second, _]) => (first + second) / 2.0,
        };
        let supporting_count = junctions.len() as f32;
        for features in &mut junctions {
            features[20] = supporting_count.min(10.0) / 10.0;
            features[21] = supporting_count / (supporting_count + non_supporting_count);
        }
        Self { junctions, non_supporting_count }
    }

    /// Discounts `mean_probability` if the count or the fraction of supporting reads is low.
    pub(super) fn compute_score(&self, mean_probability: f32) -> f32 {
        let supporting_count = self.junctions.len() as f32;
        let non_supporting_fraction =
            self.non_supporting_count / (supporting_count + self.non_supporting_count).max(1.0);
        let offset = if self.non_supporting_count < 6.0 { 3.5 } else { 4.5 };
        let penalty = if non_supporting_fraction < 0.65 {
            1.0
        } else {
            (10.0 * (1.0 - non_supporting_fraction) - offset).exp().min(1.0)
        };
        mean_probability * (0.4 * supporting_count).tanh() * penalty
    }
}

struct SegmentedRead {
    segments: Vec<ScoredSegment>,
    untrimmed_count: usize,
    length: i64,
}

impl SegmentedRead {
    fn new(alignments: &[&Alignment]) -> Self {
        let (segments, untrimmed_count) = build_segments(alignments);
        Self { segments, untrimmed_count, length: alignments[0].read_length }
    }

    fn covers_position(&self, position: GenomicPosition) -> bool {
        let is_anchored = |segment: &Segment| {
            segment.start + MIN_ANCHOR_LENGTH <= position.offset && position.offset + MIN_ANCHOR_LENGTH <= segment.end
        };
        self.segments.iter().any(|scored| scored.segment.contig == position.contig && is_anchored(&scored.segment))
    }

    /// Each SV between two consecutive segments, with those segments.
    fn list_junctions(&self) -> impl Iterator<Item = (SvAllele, &[ScoredSegment])> {
        self.segments.windows(2).filter_map(|pair| {
            let (previous, next) = (&pair[0].segment, &pair[1].segment);
            let is_sv = SegmentGap::between_segments(previous, next).is_none_or(
                |SegmentGap { on_reference, on_read, .. }| {
                    let dominates =
                        |length: i64, other_length: i64| length >= MIN_SEGMENT_GAP.max(2 * (other_length + 1));
                    dominates(on_reference, on_read)
                        || dominates(on_read, on_reference)
                        || on_reference < -MIN_SEGMENT_GAP
                },
            );
            let junction = ReadJunction::from_split(previous, next).junction;
            Some((
                SvAllele::from_junction(junction.breakpoints, Some(junction.sides), junction.inserted_length)
                    .ok()
                    .filter(|_| is_sv)?,
                pair,
            ))
        })
    }

    /// The position of each long unaligned read end, and the adjacent segment.
    fn list_unaligned_ends(&self) -> impl Iterator<Item = (GenomicPosition, &ScoredSegment)> {
        let first = self.segments.first().filter(|scored| scored.segment.read_start > MIN_UNALIGNED_END);
        let last = self.segments.last().filter(|scored| self.length - scored.segment.read_end > MIN_UNALIGNED_END);
        [(first, false), (last, true)].into_iter().filter_map(|(scored, is_last)| {
            let segment = &scored?.segment;
            Some((
                GenomicPosition {
                    contig: segment.contig,
                    offset: if is_last != segment.reverse { segment.end } else { segment.start },
                },
                scored?,
            ))
        })
    }

    /// The features of the junction that best matches `allele`. `EncodedCall::new` sets the two read-count features.
    fn encode_features(&self, allele: &SvAllele) -> Option<[f32; FEATURE_COUNT]> {
        let matches_call = |junction: &SvAllele| {
            if junction.is_junction() { junction.matches_allele(allele) } else { allele.matches_allele(junction) }
        };
        let best = (self.list_junctions().filter(|(junction, _)| matches_call(junction)))
            .max_by_key(|(junction, _)| (compute_size_ratio(junction.size, allele.size) * 1e3) as i64);
        let (left, right, indel_size) = match best {
            Some((junction, pair)) => (
                &pair[0],
                Some(&pair[1]),
                matches!(junction.sv_type, SvType::Insertion | SvType::Deletion).then_some(junction.size),
            ),
            None if allele.sv_type != SvType::Insertion => return None,
            None => (
                self.list_unaligned_ends()
                    .find(|(position, _)| position.distance_to(allele.breakpoints[0]) <= CLUSTER_DISTANCE)?
                    .1,
                None,
                None,
            ),
        };
        let to_read_fraction = |bases: i64| bases as f32 / self.length as f32;
        let lengths = right.map_or([self.length - left.segment.read_end, 0, 0], |right| {
            [
                right.segment.read_start - left.segment.read_end,
                right.get_read_length(),
                self.length - right.segment.read_end,
            ]
        });
        let scale_pair = |get_feature: fn(&ScoredSegment) -> f32, cap: f32| {
            [get_feature(left), right.map_or(0.0, get_feature)].map(|feature| feature.min(cap) / cap)
        };
        let scale_count = |count: usize, cap: usize| (count.clamp(1, cap) - 1) as f32 / cap as f32;
        let mut contigs: Vec<_> = self.segments.iter().map(|scored| scored.segment.contig).collect();
        contigs.sort_unstable();
        contigs.dedup();
        let short_count = self.segments.iter().filter(|scored| scored.get_read_length() * 20 < self.length).count();
        let size_class = match indel_size {
            Some(..=50) => 0.0,
            Some(..=100) => 0.2,
            Some(..=200) => 0.4,
            _ => 1.0,
        };
        let features: [&[f32]; 9] = [
            &[left.segment.read_start, left.get_read_length()].map(to_read_fraction),
            &lengths.map(to_read_fraction),
            // E-values, which only BLAST reports.
            &[0.0; 2],
            &scale_pair(|scored| scored.score, 2.0),
            &[
                self.compute_complexity().min(4) as f32 / 4.0,
                scale_count(self.untrimmed_count, 18),
                scale_count(self.list_junctions().count() + self.list_unaligned_ends().count(), 6),
                scale_count(contigs.len(), 4),
                short_count as f32 / self.segments.len() as f32 / 8.0,
            ],
            &scale_pair(|scored| scored.identity, 1.0),
            &scale_pair(|scored| scored.mismatch_rate, 0.5),
            &scale_pair(|scored| scored.indel_rate, 0.5),
            &[0.0, 0.0, size_class],
        ];
        Some(features.concat().try_into().expect("there are 23 features"))
    }

    fn compute_complexity(&self) -> usize {
        let reverse_count = self.segments.iter().filter(|scored| scored.segment.reverse).count();
        let gapped_switches = self.segments.windows(2).filter(|pair| {
            let (previous, next) = (&pair[0].segment, &pair[1].segment);
            SegmentGap::between_segments(previous, next).is_none()
                && next.read_start - previous.read_end >= MIN_SEGMENT_GAP
        });
        usize::from(reverse_count.min(self.segments.len() - reverse_count) >= 2) + gapped_switches.count()
    }
}

pub fn stack_junctions(junctions: &[&[f32; FEATURE_COUNT]]) -> ndarray::ArrayD<f32> {
    stack_examples(&[FEATURE_COUNT], junctions.iter().copied().flatten().copied().collect())
}
