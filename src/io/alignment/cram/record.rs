//! One decoded record: its CIGAR, tags and differences from the reference.

use std::borrow::Cow;

use anyhow::{Context, Result};
use noodles::sam::alignment::record::Flags;
use noodles::sam::alignment::record::cigar::op::Kind;

use super::container::{CIGAR_TAG, CompressionHeader, TagKey};
use crate::genome::Interval;

/// The fields that a record and its mate copy from each other.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub flags: Flags,
    /// The contig's index in the file's header, and the 0-based start.
    pub position: Option<(usize, i64)>,
}

#[derive(Default)]
pub struct Record<'a> {
    pub placement: Placement,
    pub mate_position: Option<(usize, i64)>,
    pub mapq: u8,
    pub name: Cow<'a, [u8]>,
    pub read_group_index: Option<usize>,
    /// Values are in BAM's encoding.
    pub tags: Vec<(TagKey, Cow<'a, [u8]>)>,
    pub has_sequence: bool,
    pub cigar: Cigar,
    /// The read offset and code of each substitution.
    pub substitutions: Vec<(usize, u8)>,
    /// The read offset of each run of bases that the record stores verbatim.
    pub literals: Vec<(usize, Cow<'a, [u8]>)>,
    /// The NM tag, which writers omit where it follows from the read features.
    pub edit_distance: Option<usize>,
}

impl Record<'_> {
    pub fn get_interval(&self) -> Interval {
        let start = self.placement.position.map_or(0, |(_, start)| start);
        Interval::new(start, start + self.cigar.reference_length as i64)
    }

    /// Packed as in BAM. A BAM's placeholder for a long CIGAR can be copied into a CRAM with its `CG` tag.
    pub fn get_packed_cigar(&self) -> &[u8] {
        match self.find_tag(*b"CG") {
            Some((value_type, [b'I', _, _, _, _, operations @ ..])) if value_type == CIGAR_TAG[2] => operations,
            _ => self.cigar.operations.as_flattened(),
        }
    }

    pub fn find_text_tag(&self, name: [u8; 2]) -> Option<&[u8]> {
        let (b'Z', text) = self.find_tag(name)? else { return None };
        Some(text.strip_suffix(b"\0").unwrap_or(text))
    }

    pub fn find_integer_tag(&self, name: [u8; 2]) -> Option<i64> {
        let Some((value_type, value)) = self.find_tag(name) else {
            return self.edit_distance.filter(|_| name == *b"NM").map(|distance| distance as i64);
        };
        Some(match value_type {
            b'c' => i8::from_le_bytes(*value.as_array()?).into(),
            b'C' => u8::from_le_bytes(*value.as_array()?).into(),
            b's' => i16::from_le_bytes(*value.as_array()?).into(),
            b'S' => u16::from_le_bytes(*value.as_array()?).into(),
            b'i' => i32::from_le_bytes(*value.as_array()?).into(),
            b'I' => u32::from_le_bytes(*value.as_array()?).into(),
            _ => return None,
        })
    }

    fn find_tag(&self, name: [u8; 2]) -> Option<(u8, &[u8])> {
        self.tags.iter().find(|(key, _)| key.starts_with(&name)).map(|(key, value)| (key[2], &value[..]))
    }

    /// SEQ in upper case. `reference_bases` begin at the record's start; any that are missing count as `N`.
    pub fn build_sequence(&self, reference_bases: &[u8], compression: &CompressionHeader) -> Result<Vec<u8>> {
        const OUT_OF_RANGE: &str = "a read feature lies outside its read";
        let mut sequence = vec![b'N'; self.cigar.read_length];
        let (mut read_offset, mut reference_offset) = (0, 0);
        for operation in self.cigar.operations.iter().map(|&bytes| u32::from_le_bytes(bytes) as usize) {
            let is_any = |kinds: [Kind; 3]| kinds.iter().any(|&kind| kind as usize == operation & 0xf);
            let length = operation >> 4;
            if operation & 0xf == Kind::Match as usize {
                let source = reference_bases.get(reference_offset..).unwrap_or_default();
                let source = &source[..length.min(source.len())];
                sequence[read_offset..][..source.len()].copy_from_slice(source);
            }
            read_offset += length * usize::from(is_any([Kind::Match, Kind::Insertion, Kind::SoftClip]));
            reference_offset += length * usize::from(is_any([Kind::Match, Kind::Deletion, Kind::Skip]));
        }
        for &(offset, code) in &self.substitutions {
            let base = sequence.get_mut(offset).context(OUT_OF_RANGE)?;
            *base = compression.decode_substitution(base.to_ascii_uppercase(), code);
        }
        for (offset, bases) in &self.literals {
            sequence.get_mut(*offset..offset + bases.len()).context(OUT_OF_RANGE)?.copy_from_slice(bases);
        }
        sequence.make_ascii_uppercase();
        Ok(sequence)
    }
}

#[derive(Default)]
pub struct Cigar {
    /// Packed as in BAM.
    operations: Vec<[u8; 4]>,
    read_length: usize,
    reference_length: usize,
}

impl Cigar {
    const MAX_OPERATION_LENGTH: usize = (1 << 28) - 1;

    pub fn clear_operations(&mut self) {
        self.operations.clear();
        (self.read_length, self.reference_length) = (0, 0);
    }

    /// Appends matches up to `read_offset`.
    #[inline]
    pub fn append_matches(&mut self, read_offset: usize) {
        self.append_operation(Kind::Match, read_offset.saturating_sub(self.read_length));
    }

    /// Extends the last operation if it has the same kind.
    #[inline]
    pub fn append_operation(&mut self, kind: Kind, mut length: usize) {
        self.read_length += length * usize::from(kind.consumes_read());
        self.reference_length += length * usize::from(kind.consumes_reference());
        if let Some(last) = self.operations.pop_if(|last| last[0] & 0xf == kind as u8) {
            length += u32::from_le_bytes(last) as usize >> 4;
        }
        while length > 0 {
            let packed_length = length.min(Self::MAX_OPERATION_LENGTH);
            self.operations.push(((packed_length as u32) << 4 | kind as u32).to_le_bytes());
            length -= packed_length;
        }
    }
}
