//! An alignment record, reduced to its coordinates, its long indels and its read's other segments.

use super::{AlignmentDetail, Excerpt};
use crate::genome::Interval;

/// A difference in length between read and reference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Indel {
    /// The reference bases that are deleted or repeated; none for a plain insertion.
    pub start: i64,
    pub end: i64,
    /// Positive where the read is the longer.
    pub length_change: i64,
    /// Whether it lies between two alignments rather than in one.
    pub is_split: bool,
}

impl Indel {
    pub fn get_interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }
}

/// One aligned segment of a read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Segment {
    pub contig: usize,
    pub start: i64,
    pub end: i64,
    pub reverse: bool,
    pub mapq: u8,
    /// Read offsets in sequencing orientation, on either strand.
    pub read_start: i64,
    pub read_end: i64,
}

impl Segment {
    pub fn get_interval(&self) -> Interval {
        Interval::new(self.start, self.end)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReadType {
    #[default]
    Long,
    Short,
}

impl ReadType {
    pub const ALL: [Self; 2] = [Self::Long, Self::Short];

    /// The name in model metadata.
    pub fn get_name(self) -> &'static str {
        ["long", "short"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Mate {
    Unmapped,
    Mapped { contig: usize, start: i64, reverse: bool },
}

/// The `HP` and `PS` tags of a phased read.
#[derive(Clone, Copy)]
pub struct HaplotypeTag {
    /// 1-based.
    pub haplotype: u8,
    pub phase_set: Option<i32>,
}

#[derive(Default)]
pub struct Alignment {
    /// A hash of the read's name and, for a long read, its length: files that are pooled may reuse names.
    pub name_hash: u64,
    pub read_type: ReadType,
    /// Identifies the file and read group of a paired read.
    pub library_hash: u64,
    pub haplotype_tag: Option<HaplotypeTag>,
    /// On the primary record of a paired read.
    pub mate: Option<Mate>,
    pub read_length: i64,
    pub segment: Segment,
    pub indels: Box<[Indel]>,
    /// The position and bases of each insertion long enough to compare.
    pub inserted: Box<[(i64, Vec<u8>)]>,
    /// The net length change of small indels per aligned base: a few percent in CLR reads.
    pub length_bias: f32,
    /// Indels per aligned base. It distinguishes sequencing platforms without any tag or SEQ.
    pub indel_rate: f32,
    /// The read's other segments, from its SA tag.
    pub sa_segments: Box<[Segment]>,
    /// One for each window of `Tiles::request_excerpts` that a long read spans.
    pub excerpts: Box<[Excerpt]>,
    /// For realignment, the bases of a short read in the reference's orientation. Empty without `--reference` or SEQ, or
    /// if some are hard-clipped.
    pub bases: Box<[u8]>,
    /// `None` unless `Tiles::detailed` is set.
    pub detail: Option<Box<AlignmentDetail>>,
}

impl Alignment {
    /// Its memory, without `detail`.
    pub(super) fn count_bytes(&self) -> usize {
        let inserted = self.inserted.iter().map(|insertion| size_of_val(insertion) + insertion.1.len());
        let excerpts =
            self.excerpts.iter().map(|excerpt| size_of_val(excerpt) + excerpt.bases.as_ref().map_or(0, Vec::len));
        let sizes = [size_of::<Self>(), size_of_val(&*self.indels), size_of_val(&*self.sa_segments), self.bases.len()];
        inserted.chain(excerpts).chain(sizes).sum()
    }

    /// The clipped bases at the lower and at the higher reference offset.
    pub fn get_clip_lengths(&self) -> [i64; 2] {
        let [leading, trailing] = [self.segment.read_start, self.read_length - self.segment.read_end];
        if self.segment.reverse { [trailing, leading] } else { [leading, trailing] }
    }
}

/// The segments of one read in sequencing order, each with its record if that is in `records`.
pub fn collect_read_segments<'a>(records: &[&'a Alignment]) -> Vec<(Segment, Option<&'a Alignment>)> {
    let mut segments: Vec<_> = records.iter().map(|&record| (record.segment, Some(record))).collect();
    for other in records.iter().flat_map(|record| &record.sa_segments) {
        // An entry for bases that are already aligned is that same alignment, or another hit, as to an ALT contig.
        let bases = Interval::new(other.read_start, other.read_end);
        let repeats_bases = |known: &Segment| {
            10 * Interval::new(known.read_start, known.read_end).compute_overlap(bases) >= 9 * bases.len()
        };
        if !segments.iter().any(|(known, _)| repeats_bases(known)) {
            segments.push((*other, None));
        }
    }
    segments.sort_by_key(|(segment, _)| (segment.read_start, segment.read_end, segment.contig, segment.start));
    segments
}
