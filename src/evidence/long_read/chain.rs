//! Chains a read's alignments, so that an SV has one representation whether the aligner wrote it as a CIGAR operation
//! or as a split alignment.

use super::junctions::{ReadJunction, list_read_junctions};
use crate::genome::{ContigDictionary, Interval};
use crate::io::alignment::{self, Alignment, Excerpt, Indel, Segment, Window};
use crate::variant::LARGE_SV_THRESHOLD;

/// If a read's alignment resumes within this distance, the segments in between are an insertion, wherever they align.
const INSERTION_SITE_TOLERANCE: i64 = 1_000;
/// An alignment that ends within this distance of a contig end is not considered clipped.
const CONTIG_END_TOLERANCE: i64 = 50;
const UNLIMITED_ANCHOR: i64 = i32::MAX as i64;

pub struct ChainedRead<'a> {
    alignments: Vec<&'a Alignment>,
    pub name_hash: u64,
    pub indel_rate: f32,
    pub segment_count: usize,
    pub chains: Vec<AlignmentChain>,
    pub junctions: Vec<ReadJunction>,
}

/// Collinear segments of one read. A fold-back read has two chains.
pub struct AlignmentChain {
    pub contig: usize,
    /// Reference offsets. Across a duplication's junction, `end` may be less than `start`.
    pub start: i64,
    pub end: i64,
    pub reverse: bool,
    pub mapq: u8,
    /// In chain order.
    pub indels: Vec<Indel>,
    /// Bases of the read beyond `start` and beyond `end`.
    pub clips: [i64; 2],
    /// The longest anchor that can be required of it on each side: short at a contig's end or an amplicon's primer.
    pub max_anchors: [i64; 2],
}

impl AlignmentChain {
    /// Whether it covers `core`, and as much of the surrounding `window` as any read can.
    pub fn spans_window(&self, contig: usize, core: Interval, window: Interval) -> bool {
        let reachable = Interval::new(core.start - self.max_anchors[0], core.end + self.max_anchors[1]);
        self.contig == contig && Interval::new(self.start, self.end).contains_interval(window.intersect_with(reachable))
    }

    /// The aligned bases beyond each end of `core`. `None` on a side where no read can be longer.
    pub fn list_anchor_lengths(&self, core: Interval) -> [Option<i64>; 2] {
        let lengths = [core.start - self.start, self.end - core.end];
        [0, 1].map(|side| (self.max_anchors[side] == UNLIMITED_ANCHOR).then_some(lengths[side]))
    }

    pub fn find_indels_in(&self, interval: Interval) -> impl Iterator<Item = &Indel> {
        self.indels.iter().filter(move |indel| indel.start <= interval.end && interval.start <= indel.end)
    }
}

impl<'a> ChainedRead<'a> {
    /// `records` are the fetched alignments of one read, and must not be empty.
    pub fn new(records: &[&'a Alignment], contigs: &ContigDictionary) -> Self {
        let segment_indels = alignment::collect_read_segments(records).into_iter();
        let segment_indels: Vec<_> = segment_indels
            .map(|(segment, record)| (segment, record.map_or(&[][..], |alignment| &alignment.indels)))
            .collect();
        let segments: Vec<_> = segment_indels.iter().map(|(segment, _)| *segment).collect();

        let compute_weighted_mean = |get_value: fn(&Alignment) -> f32| {
            let get_length = |record: &Alignment| (record.segment.end - record.segment.start) as f32;
            records.iter().map(|record| get_value(record) * get_length(record)).sum::<f32>()
                / records.iter().map(|record| get_length(record)).sum::<f32>()
        };
        let length_bias = compute_weighted_mean(|record| record.length_bias);
        let mut is_chained = vec![false; segment_indels.len()];
        let (mut chains, mut links) = (Vec::new(), Vec::new());
        while let Some(first) = is_chained.iter().position(|is_chained| !is_chained) {
            let mut chain_segments = Vec::new();
            let mut next = Some(first);
            while let Some(index) = next {
                is_chained[index] = true;
                chain_segments.push(segment_indels[index]);
                next = find_next_segment(&segments, index, &is_chained, contigs);
                links.extend(next.map(|next_index| [index, next_index]));
            }
            chains.push(build_chain(chain_segments, records[0].read_length, length_bias, contigs));
        }
        // A read across the origin of a circular contig extends past both ends, and contradicts an SV that ends there.
        if segments.windows(2).any(|pair| crosses_origin(&pair[0], &pair[1], contigs)) {
            for chain in &mut chains {
                chain.start -= if chain.start <= CONTIG_END_TOLERANCE { INSERTION_SITE_TOLERANCE } else { 0 };
                chain.end += if chain.end >= contigs.get_length(chain.contig) - CONTIG_END_TOLERANCE {
                    INSERTION_SITE_TOLERANCE
                } else {
                    0
                };
            }
        }

        Self {
            name_hash: records[0].name_hash,
            alignments: records.to_vec(),
            indel_rate: compute_weighted_mean(|record| record.indel_rate),
            segment_count: segment_indels.len(),
            chains,
            junctions: list_read_junctions(&segment_indels, &links, contigs),
        }
    }

    /// The part inside `window` of an alignment that spans it.
    pub fn find_excerpt(&self, window: &Window) -> Option<&Excerpt> {
        let records = self.alignments.iter().filter(|record| record.segment.contig == window.contig);
        records.flat_map(|record| &record.excerpts).find(|excerpt| excerpt.window == window.interval)
    }

    /// The concatenated insertions at offsets `start..=end`.
    pub fn get_inserted_bases(&self, [start, end]: [i64; 2]) -> Vec<u8> {
        let insertions = self.alignments.iter().flat_map(|record| &record.inserted);
        insertions.filter(|(offset, _)| (start..=end).contains(offset)).flat_map(|(_, bases)| bases).copied().collect()
    }
}

/// The index of the later segment that continues `segments[index]` along the reference.
fn find_next_segment(
    segments: &[Segment],
    index: usize,
    is_chained: &[bool],
    contigs: &ContigDictionary,
) -> Option<usize> {
    let from = &segments[index];
    let successors =
        (index + 1..segments.len()).filter(|&next_index| !is_chained[next_index]).filter_map(|next_index| {
            let to = &segments[next_index];
            let jump = if from.reverse { from.start - to.end } else { to.start - from.end };
            // A backward jump after intervening segments is another pass over the molecule, not a duplication.
            let max_backward_jump =
                if next_index == index + 1 { 2 * LARGE_SV_THRESHOLD } else { INSERTION_SITE_TOLERANCE };
            let is_collinear = to.contig == from.contig && to.reverse == from.reverse;
            (is_collinear
                && (-max_backward_jump..=2 * LARGE_SV_THRESHOLD).contains(&jump)
                && !crosses_origin(from, to, contigs))
            .then_some((jump.abs() > INSERTION_SITE_TOLERANCE, next_index))
        });
    successors.min().map(|(_, next_index)| next_index)
}

/// Whether the split between `from` and `to` is only the origin of a circular contig.
pub(super) fn crosses_origin(from: &Segment, to: &Segment, contigs: &ContigDictionary) -> bool {
    let (left, right) = if from.reverse { (to, from) } else { (from, to) };
    from.contig == to.contig
        && from.reverse == to.reverse
        && left.end >= contigs.get_length(left.contig) - CONTIG_END_TOLERANCE
        && right.start <= CONTIG_END_TOLERANCE
}

fn build_chain(
    mut segments: Vec<(Segment, &[Indel])>,
    read_length: i64,
    length_bias: f32,
    contigs: &ContigDictionary,
) -> AlignmentChain {
    let Segment { contig, reverse, .. } = segments[0].0;
    // Read offsets in reference orientation.
    let get_read_range = |segment: &Segment| match reverse {
        true => read_length - segment.read_end..read_length - segment.read_start,
        false => segment.read_start..segment.read_end,
    };
    if reverse {
        segments.reverse();
    }
    let mut indels = segments[0].1.to_vec();
    for ((left, _), (right, right_indels)) in segments.iter().zip(&segments[1..]) {
        let length_change = (get_read_range(right).start - get_read_range(left).end) - (right.start - left.end);
        indels.push(Indel {
            start: left.end.min(right.start),
            end: left.end.max(right.start),
            length_change,
            is_split: true,
        });
        indels.extend_from_slice(right_indels);
    }
    // Inserted bases have sequencing errors too, which inflate CLR insertion lengths by several percent.
    for indel in
        indels.iter_mut().filter(|indel| indel.length_change > 0 && indel.end - indel.start < indel.length_change / 2)
    {
        indel.length_change = (indel.length_change as f32 / (1.0 + length_bias)).round() as i64;
    }
    let (first, last) = (&segments[0].0, &segments[segments.len() - 1].0);
    let is_at_contig_end =
        [first.start <= CONTIG_END_TOLERANCE, last.end >= contigs.get_length(contig) - CONTIG_END_TOLERANCE];
    let overhangs = [get_read_range(first).start, read_length - get_read_range(last).end];
    let clips = [0, 1].map(|side| if is_at_contig_end[side] { 0 } else { overhangs[side] });
    let max_anchors = is_at_contig_end.map(|is_at_end| if is_at_end { 1 } else { UNLIMITED_ANCHOR });
    let mapq = segments.iter().map(|(segment, _)| segment.mapq).max().unwrap_or_default();
    AlignmentChain { contig, start: first.start, end: last.end, reverse, mapq, indels, clips, max_anchors }
}
