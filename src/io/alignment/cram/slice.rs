//! Decodes the records of a slice (CRAM 3 specification, section 10). Data series have their two-letter keys.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use noodles::sam::alignment::record::Flags;
use noodles::sam::alignment::record::cigar::op::Kind;

use super::container::{CompressionHeader, SliceBlocks, SliceContigs, SliceHeader, get_series_index};
use super::encoding::{Encoding, Streams};
use super::record::{Placement, Record};
use crate::io::alignment::query::Query;

// The bits of CF.
const HAS_QUALITY_ARRAY: i32 = 1;
const IS_DETACHED: i32 = 2;
const HAS_DOWNSTREAM_MATE: i32 = 4;
const LACKS_SEQUENCE: i32 = 8;

/// Returns the mapped records that overlap `query`, in file order.
pub fn decode_records<'a>(
    compression: &'a CompressionHeader,
    slice: &'a SliceHeader,
    blocks: &'a SliceBlocks,
    query: &Query,
) -> Result<Vec<Record<'a>>> {
    let streams = Streams::new(&blocks.core, blocks.external.iter().map(Vec::as_slice).collect());
    let mut decoder = RecordDecoder { compression, slice, streams, previous_start: slice.interval.start };
    let (mut record, mut placements, mut selected) = (Record::default(), Vec::new(), Vec::new());
    // The records of a template form a cycle: each one's mate is the next, and the last one's is the first.
    let mut first_indices = HashMap::new();
    let mut required_count = 0;
    for index in 0..slice.record_count {
        let next_index = decoder.decode_record(&mut record)?.map(|distance| index + 1 + distance);
        let first_index = first_indices.remove(&index);
        first_indices.extend(next_index.map(|next_index| (next_index, first_index.unwrap_or(index))));
        let Placement { flags, position } = record.placement;
        placements.push(record.placement);
        if !flags.is_unmapped()
            && position.is_some_and(|(contig, _)| query.overlaps_interval(contig, record.get_interval()))
        {
            if record.name.is_empty() {
                let name = slice.record_counter.wrapping_add(first_index.unwrap_or(index) as u64).to_string();
                record.name = name.into_bytes().into();
            }
            required_count = required_count.max(next_index.map_or(0, |next_index| next_index + 1));
            selected.push((std::mem::take(&mut record), next_index.or(first_index)));
        } else if placements.len() >= required_count && position.is_some_and(|position| query.ends_before(position)) {
            break;
        }
    }
    let link_mate = |(mut record, mate_index): (Record<'a>, Option<usize>)| {
        if let Some(mate_index) = mate_index {
            let mate = placements.get(mate_index).context("a record's mate lies outside its slice")?;
            set_mate(&mut record, mate.position, mate.flags.is_reverse_complemented(), mate.flags.is_unmapped());
        }
        Ok(record)
    };
    selected.into_iter().map(link_mate).collect()
}

fn set_mate(record: &mut Record, position: Option<(usize, i64)>, is_reverse: bool, is_unmapped: bool) {
    record.mate_position = position;
    if is_reverse {
        record.placement.flags |= Flags::MATE_REVERSE_COMPLEMENTED;
    }
    if is_unmapped {
        record.placement.flags |= Flags::MATE_UNMAPPED;
    }
}

/// `None` if either is negative, which denotes a missing value.
fn build_position(contig: i32, start: i64) -> Option<(usize, i64)> {
    usize::try_from(contig).ok().zip((start >= 0).then_some(start))
}

struct RecordDecoder<'a> {
    compression: &'a CompressionHeader,
    slice: &'a SliceHeader,
    streams: Streams<'a>,
    previous_start: i64,
}

impl<'a> RecordDecoder<'a> {
    /// Overwrites `record`. If its mate follows in this slice, returns the number of records between them.
    fn decode_record(&mut self, record: &mut Record<'a>) -> Result<Option<usize>> {
        let (flags, cram_flags) = (Flags::from(self.read_integer(b"BF")? as u16), self.read_integer(b"CF")?);
        let contig = match self.slice.contigs {
            SliceContigs::Unmapped => -1,
            SliceContigs::Single(contig) => contig as i32,
            SliceContigs::Multiple => self.read_integer(b"RI")?,
        };
        let read_length = self.read_length(b"RL")?;
        let start_base = if self.compression.has_delta_positions { self.previous_start } else { -1 };
        self.previous_start = start_base + i64::from(self.read_integer(b"AP")?);
        record.placement = Placement { flags, position: build_position(contig, self.previous_start) };
        record.read_group_index = usize::try_from(self.read_integer(b"RG")?).ok();
        record.name = if self.compression.has_read_names { self.read_byte_array(b"RN")? } else { Cow::default() };
        record.has_sequence = cram_flags & LACKS_SEQUENCE == 0;
        let mate_distance = self.decode_mate(record, cram_flags)?;
        self.decode_tags(record)?;
        if flags.is_unmapped() {
            self.read_bytes(b"BA", read_length)?;
        } else {
            self.decode_features(record, read_length)?;
            record.mapq = self.read_integer(b"MQ")? as u8;
        }
        if cram_flags & HAS_QUALITY_ARRAY != 0 {
            self.read_bytes(b"QS", read_length)?;
        }
        Ok(mate_distance)
    }

    fn decode_mate(&mut self, record: &mut Record<'a>, cram_flags: i32) -> Result<Option<usize>> {
        record.mate_position = None;
        if cram_flags & IS_DETACHED == 0 {
            return (cram_flags & HAS_DOWNSTREAM_MATE != 0).then(|| self.read_length(b"NF")).transpose();
        }
        let mate_flags = self.read_integer(b"MF")?;
        if !self.compression.has_read_names {
            record.name = self.read_byte_array(b"RN")?;
        }
        let position = build_position(self.read_integer(b"NS")?, i64::from(self.read_integer(b"NP")?) - 1);
        set_mate(record, position, mate_flags & 1 != 0, mate_flags & 2 != 0);
        self.read_integer(b"TS")?;
        Ok(None)
    }

    fn decode_tags(&mut self, record: &mut Record<'a>) -> Result<()> {
        let tag_set_index = self.read_length(b"TL")?;
        record.tags.clear();
        for &(key, index) in self.compression.tag_sets.get(tag_set_index).context("a tag set is not declared")? {
            match &self.compression.encodings[index] {
                Encoding::Skipped => {}
                encoding => record.tags.push((key, self.streams.read_byte_array(encoding)?)),
            }
        }
        Ok(())
    }

    fn decode_features(&mut self, record: &mut Record<'a>, read_length: usize) -> Result<()> {
        let Record { cigar, substitutions, literals, .. } = record;
        cigar.clear_operations();
        substitutions.clear();
        literals.clear();
        let (mut position, mut edit_distance, mut has_uncompared_bases) = (0, 0, false);
        for _ in 0..self.read_length(b"FN")? {
            let code = self.read_byte(b"FC")?;
            position += self.read_length(b"FP")?;
            let offset = position.checked_sub(1).context("a read feature has position 0")?;
            let mut add_literal = |bases: Cow<'a, [u8]>| literals.push_mut((offset, bases)).1.len();
            let (kind, length) = match code {
                b'I' => (Kind::Insertion, add_literal(self.read_byte_array(b"IN")?)),
                b'i' => (Kind::Insertion, add_literal(self.read_bytes(b"BA", 1)?)),
                b'S' => (Kind::SoftClip, add_literal(self.read_byte_array(b"SC")?)),
                b'D' => (Kind::Deletion, self.read_length(b"DL")?),
                b'N' => (Kind::Skip, self.read_length(b"RS")?),
                b'H' => (Kind::HardClip, self.read_length(b"HC")?),
                b'P' => (Kind::Pad, self.read_length(b"PD")?),
                // The remaining features lie inside a match.
                _ => {
                    match code {
                        b'X' => substitutions.push((offset, self.read_byte(b"BS")?)),
                        b'B' => {
                            edit_distance += add_literal(self.read_bytes(b"BA", 1)?);
                            self.read_byte(b"QS")?;
                        }
                        b'b' => has_uncompared_bases |= add_literal(self.read_byte_array(b"BB")?) > 0,
                        b'Q' => _ = self.read_byte(b"QS")?,
                        b'q' => _ = self.read_byte_array(b"QQ")?,
                        _ => bail!("the read feature code {} is unknown", code.escape_ascii()),
                    }
                    continue;
                }
            };
            cigar.append_matches(offset);
            cigar.append_operation(kind, length);
            edit_distance += length * usize::from(matches!(kind, Kind::Insertion | Kind::Deletion));
        }
        cigar.append_matches(read_length);
        record.edit_distance =
            (record.has_sequence && !has_uncompared_bases).then_some(edit_distance + record.substitutions.len());
        Ok(())
    }

    #[inline]
    fn get_encoding(&self, series: &[u8; 2]) -> &'a Encoding {
        &self.compression.encodings[get_series_index(series)]
    }

    #[inline]
    fn read_integer(&mut self, series: &[u8; 2]) -> Result<i32> {
        self.streams.read_integer(self.get_encoding(series))
    }

    #[inline]
    fn read_length(&mut self, series: &[u8; 2]) -> Result<usize> {
        usize::try_from(self.read_integer(series)?).with_context(|| format!("{} is negative", series.escape_ascii()))
    }

    #[inline]
    fn read_byte(&mut self, series: &[u8; 2]) -> Result<u8> {
        self.streams.read_byte(self.get_encoding(series))
    }

    #[inline]
    fn read_bytes(&mut self, series: &[u8; 2], count: usize) -> Result<Cow<'a, [u8]>> {
        self.streams.read_bytes(self.get_encoding(series), count)
    }

    #[inline]
    fn read_byte_array(&mut self, series: &[u8; 2]) -> Result<Cow<'a, [u8]>> {
        self.streams.read_byte_array(self.get_encoding(series))
    }
}
