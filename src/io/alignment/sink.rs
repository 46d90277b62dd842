//! Reduces the records of a file to `Alignment`s, and adds them to tiles.

use std::ops::Range;

use noodles::sam::alignment::record::Flags;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::cigar::{CigarSummary, MIN_INDEL_LENGTH};
use super::record::HaplotypeTag;
use super::{Alignment, AlignmentDetail, ContigDictionary, Excerpt, Indel, Mate, ReadType, Segment, Tiles};
use crate::genome::{COMPARABLE_INSERTION, Interval, Position};
use crate::io::text::parse_number;

/// Shorter reads, and all paired ones, count as short reads.
const MIN_LONG_READ_LENGTH: i64 = 300;
/// Further SA entries are ignored as noise.
const MAX_SA_SEGMENTS: usize = 64;

/// The fields of a BAM or CRAM record that are in use.
pub struct RawAlignment<'a> {
    pub flags: Flags,
    /// The index in the file's header.
    pub contig: usize,
    pub start: i64,
    /// The mate's contig and start.
    pub mate: Option<(usize, i64)>,
    pub mapq: Option<u8>,
    pub name: Option<&'a [u8]>,
    /// Packed as in BAM.
    pub cigar: &'a [u8],
    /// Looks up a text tag. This scans all tags, so it is deferred until the record passes the other filters.
    pub text_tag: &'a dyn Fn([u8; 2]) -> Option<Vec<u8>>,
    pub number_tag: &'a dyn Fn([u8; 2]) -> Option<i64>,
    /// Looks up part of SEQ; `None` if it is absent.
    pub bases: &'a dyn Fn(Range<usize>) -> Option<Vec<u8>>,
}

/// Converts a 1-based position to a 0-based offset.
pub fn to_zero_based(position: noodles::core::Position) -> i64 {
    Position::from(position).get_start_offset()
}

/// Which optional fields of a file's records are looked up.
#[derive(Default)]
pub struct TagSelection {
    /// The read groups to use; all of them if `None`.
    pub read_group_ids: Option<Vec<Vec<u8>>>,
    pub has_several_read_groups: bool,
    pub file_hash: u64,
    pub reads_haplotype_tags: bool,
    pub keeps_short_read_bases: bool,
}

/// Adds the records of one file to tiles.
pub struct AlignmentSink<'a> {
    tiles: &'a mut Tiles,
    contigs: &'a ContigDictionary,
    contig_ids: &'a [usize],
    tags: &'a TagSelection,
    indel_buffer: Vec<(Indel, i64)>,
    /// The number of skipped SA entries.
    pub skipped_sa_count: u64,
    pub has_paired_reads: bool,
}

impl<'a> AlignmentSink<'a> {
    pub fn new(
        tiles: &'a mut Tiles,
        contigs: &'a ContigDictionary,
        contig_ids: &'a [usize],
        tags: &'a TagSelection,
    ) -> Self {
        Self {
            tiles,
            contigs,
            contig_ids,
            tags,
            indel_buffer: Vec::new(),
            skipped_sa_count: 0,
            has_paired_reads: false,
        }
    }

    pub fn add_record(&mut self, record: &RawAlignment) {
        let text_tag = record.text_tag;
        let flagged = record.flags.intersects(Flags::SECONDARY | Flags::QC_FAIL | Flags::DUPLICATE);
        if record.flags.is_unmapped() || flagged && !self.tiles.detailed {
            return;
        }
        self.indel_buffer.clear();
        let summary = CigarSummary::new(record.cigar, record.start, &mut self.indel_buffer);
        let (contig, interval) = (self.contig_ids[record.contig], Interval::new(record.start, summary.end));
        let tile_indices = self.tiles.find_overlapping(contig, interval);
        // A CIGAR without matches is the placeholder for a long CIGAR whose CG tag is missing.
        if summary.matched_length == 0 || tile_indices.is_empty() {
            return;
        }
        let is_selected = |ids: &Vec<_>| text_tag(*b"RG").is_some_and(|id| ids.contains(&id));
        if !self.tags.read_group_ids.as_ref().is_none_or(is_selected) {
            return;
        }
        let is_short = record.flags.is_segmented() || summary.read_length < MIN_LONG_READ_LENGTH;
        let mate = record.mate.filter(|_| !record.flags.is_mate_unmapped()).and_then(|(contig, start)| {
            let reverse = record.flags.is_mate_reverse_complemented();
            Some(Mate::Mapped { contig: *self.contig_ids.get(contig)?, start, reverse })
        });
        let has_mate = record.flags.is_segmented() && !record.flags.is_supplementary();
        let sa_tag = (summary.clips != [0, 0]).then(|| text_tag(*b"SA")).flatten().unwrap_or_default();
        let entries = sa_tag.split(|&byte| byte == b';').filter(|entry| !entry.is_empty()).take(MAX_SA_SEGMENTS);
        let sa_segments: Box<[_]> =
            entries.clone().filter_map(|entry| self.parse_sa_entry(entry, summary.read_length)).collect();
        self.skipped_sa_count += (entries.count() - sa_segments.len()) as u64;
        let name_hash = record.name.map_or_else(|| xxh3_64_with_seed(record.cigar, record.start as u64), xxh3_64);
        let hard_clip =
            record.cigar.first_chunk().map(|&bytes| u32::from_le_bytes(bytes)).filter(|operation| operation & 0xf == 5);
        let hard_clip_length = hard_clip.map_or(0, |operation| operation as usize >> 4);
        // Small indels shift the bases too little to hide a repeat.
        if is_short && self.indel_buffer.is_empty() && summary.matched_length + MIN_INDEL_LENGTH > interval.len() {
            let interval = Interval::new(interval.start, interval.start + summary.matched_length);
            let first_index = summary.clips[0] as usize - hard_clip_length;
            let get_bases =
                |part: Interval| (record.bases)(first_index + part.start as usize..first_index + part.end as usize);
            self.tiles.add_read_bases(tile_indices.clone(), interval, get_bases);
        }
        let comparable =
            self.indel_buffer.iter().filter(|(indel, _)| COMPARABLE_INSERTION.contains(&indel.length_change));
        let inserted = comparable.filter_map(|(indel, offset)| {
            let offset = *offset as usize - hard_clip_length;
            Some((indel.start, (record.bases)(offset..offset + indel.length_change as usize)?))
        });
        let explained_length: i64 =
            summary.clips.iter().chain(self.indel_buffer.iter().map(|(indel, _)| &indel.length_change)).sum();
        let small_indel_sum = summary.read_length - (summary.end - record.start) - explained_length;
        let detail = self.tiles.detailed.then(|| AlignmentDetail {
            cigar: record.cigar.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect(),
            edits: (record.number_tag)(*b"NM"),
            score: (record.number_tag)(*b"AS"),
            supplementary: record.flags.is_supplementary(),
            flagged,
        });
        let windows = (!is_short).then(|| self.tiles.find_excerpt_windows(contig, interval));
        let excerpts = windows.into_iter().flatten().map(|window| Excerpt::new(record, window)).collect();
        let read_group = (has_mate && self.tags.has_several_read_groups).then(|| text_tag(*b"RG")).flatten();
        let get_haplotype_tag = || {
            let haplotype = u8::try_from((record.number_tag)(*b"HP")?).ok()?;
            let phase_set = (record.number_tag)(*b"PS").and_then(|value| i32::try_from(value).ok());
            Some(HaplotypeTag { haplotype, phase_set })
        };
        let bases =
            (is_short && self.tags.keeps_short_read_bases).then(|| (record.bases)(0..summary.read_length as usize));
        self.has_paired_reads |= has_mate;
        self.tiles.add_alignment(
            tile_indices,
            Alignment {
                excerpts,
                bases: bases.flatten().unwrap_or_default().into(),
                library_hash: read_group.map_or(self.tags.file_hash, |id| xxh3_64_with_seed(&id, self.tags.file_hash)),
                haplotype_tag: self.tags.reads_haplotype_tags.then(get_haplotype_tag).flatten(),
                name_hash: if is_short {
                    name_hash
                } else {
                    xxh3_64_with_seed(&summary.read_length.to_le_bytes(), name_hash)
                },
                read_type: if is_short { ReadType::Short } else { ReadType::Long },
                mate: has_mate.then(|| mate.unwrap_or(Mate::Unmapped)),
                read_length: summary.read_length,
                segment: summary.to_segment(contig, record.start, record.flags.is_reverse_complemented(), record.mapq),
                indels: self.indel_buffer.iter().map(|&(indel, _)| indel).collect(),
                inserted: inserted.collect(),
                length_bias: (small_indel_sum as f32 / summary.matched_length as f32).clamp(-0.2, 0.2),
                indel_rate: summary.indel_count as f32 / summary.matched_length as f32,
                sa_segments,
                detail: detail.map(Box::new),
            },
        );
    }

    /// Parses one SA entry: contig, 1-based position, strand, CIGAR, MAPQ and NM. `None` if it is malformed.
    fn parse_sa_entry(&self, entry: &[u8], read_length: i64) -> Option<Segment> {
        let fields: Vec<_> = entry.split(|&byte| byte == b',').collect();
        let [contig, position, strand @ (b"+" | b"-"), cigar, mapq, ..] = fields[..] else { return None };
        let start = i64::from(parse_number::<u32>(position)?.checked_sub(1)?);
        let operations = cigar.split_inclusive(|byte| !byte.is_ascii_digit()).map(|operation| {
            let (letter, length) = operation.split_last()?;
            let code = b"MIDNSHP=X".iter().position(|known| known == letter)? as u32;
            Some((parse_number::<u32>(length)?.checked_mul(16)? | code).to_le_bytes())
        });
        let summary = CigarSummary::new(operations.collect::<Option<Vec<_>>>()?.as_flattened(), start, &mut Vec::new());
        let mapq = Some(parse_number::<u8>(mapq)?).filter(|&mapq| mapq != u8::MAX);
        let segment = summary.to_segment(self.contigs.find_contig(contig)?, start, strand == b"-", mapq);
        (summary.matched_length > 0 && summary.read_length == read_length).then_some(segment)
    }
}
