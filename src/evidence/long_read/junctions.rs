//! Reduces a read to its junctions, from its split alignments and from the indels in their CIGARs.

use super::chain::crosses_origin;
use crate::genome::{ContigDictionary, GenomicPosition, Interval};
use crate::io::alignment::{Indel, Segment};
use crate::variant::{DELETION_ORIENTATION, Junction, MIN_SV_SIZE, Side};

/// Novel sequence matches the reference by chance for at most this many bases.
const MAX_CHANCE_MATCH: i64 = 60;

pub struct ReadJunction {
    pub junction: Junction,
    /// The lower mapping quality of its two sides.
    pub mapq: u8,
    /// The aligned length on its shorter side.
    pub anchor: i64,
    pub is_split: bool,
    /// Whether the read's chain skips one of the two segments, which is therefore inserted sequence.
    pub is_bypassed: bool,
}

/// `segments` are in sequencing order, and `links` are the index pairs of those that are consecutive in a chain.
pub(super) fn list_read_junctions(
    segments: &[(Segment, &[Indel])],
    links: &[[usize; 2]],
    contigs: &ContigDictionary,
) -> Vec<ReadJunction> {
    let bypasses = links.iter().filter(|[from, to]| to - from > 1);
    let mut junctions = Vec::new();
    for (index, [(from, _), (to, _)]) in segments.array_windows().enumerate() {
        if !crosses_origin(from, to, contigs) {
            let is_bypassed = bypasses.clone().any(|&[from, to]| (from..to).contains(&index));
            junctions.push(ReadJunction { is_bypassed, ..ReadJunction::from_split(from, to) });
        }
    }
    // The skipped segments are the bases inserted at a junction, unless they are the bases between its breakpoints.
    for &[from, to] in bypasses {
        let found = ReadJunction::from_split(&segments[from].0, &segments[to].0);
        let [first, second] = found.junction.breakpoints;
        let between = Interval::new(first.offset, second.offset);
        let is_between = |(segment, _): &(Segment, _)| {
            segment.contig == first.contig && 2 * segment.get_interval().compute_overlap(between) > between.len()
        };
        junctions.extend((!segments[from + 1..to].iter().any(is_between)).then_some(found));
    }
    for (segment, indels) in segments {
        for group in indels.chunk_by(|a, b| b.start - a.end <= MAX_CHANCE_MATCH) {
            let is_replacement =
                group.iter().any(|indel| indel.length_change.signum() != group[0].length_change.signum());
            let merged = is_replacement.then_some(group);
            junctions.extend(
                group
                    .chunks(1)
                    .filter(|_| !is_replacement)
                    .chain(merged)
                    .filter_map(|indels| ReadJunction::from_indels(segment, indels)),
            );
        }
    }
    junctions
}

impl ReadJunction {
    pub fn from_split(from: &Segment, to: &Segment) -> Self {
        let get_breakend = |segment: &Segment, is_right_end: bool| {
            let (offset, side) = if is_right_end { (segment.end, Side::Left) } else { (segment.start, Side::Right) };
            (GenomicPosition { contig: segment.contig, offset }, side)
        };
        let mut breakends = [get_breakend(from, !from.reverse), get_breakend(to, to.reverse)];
        breakends.sort();
        Self {
            junction: Junction {
                breakpoints: breakends.map(|end| end.0),
                sides: breakends.map(|end| end.1),
                inserted_length: to.read_start - from.read_end,
            },
            mapq: from.mapq.min(to.mapq),
            anchor: (from.end - from.start).min(to.end - to.start),
            is_split: true,
            is_bypassed: false,
        }
    }

    /// `None` if `indels` together affect fewer bases than an SV.
    fn from_indels(segment: &Segment, indels: &[Indel]) -> Option<Self> {
        let (start, end) = (indels.first()?.start, indels.last()?.end);
        let inserted_length = end - start + indels.iter().map(|indel| indel.length_change).sum::<i64>();
        let breakpoints = [start, end].map(|offset| GenomicPosition { contig: segment.contig, offset });
        indels.iter().any(|indel| indel.length_change.abs() >= MIN_SV_SIZE).then_some(Self {
            junction: Junction { breakpoints, sides: DELETION_ORIENTATION, inserted_length },
            mapq: segment.mapq,
            anchor: (start - segment.start).min(segment.end - end),
            is_split: false,
            is_bypassed: false,
        })
    }
}
