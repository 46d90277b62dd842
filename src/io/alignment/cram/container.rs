//! The headers of containers and slices (CRAM 3 specification, sections 7, 8.4 and 8.5).

use std::collections::HashSet;

use std::io::{BufReader, Seek, SeekFrom};
use std::num::NonZero;

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcReader;

use super::block::{BlockReader, ContentType, check_crc32};
use super::encoding::{Encoding, read_array, read_itf8, read_itf8_array, read_ltf8, read_size, read_sized_bytes};
use crate::genome::Interval;
use crate::io::alignment::path::ByteReader;

/// Quality scores and template lengths.
const UNUSED_SERIES: [&[u8; 2]; 3] = [b"QS", b"QQ", b"TS"];
/// Text tags with about one value for each base: base modifications and further quality scores.
const UNUSED_TEXT_TAGS: [&[u8]; 5] = [b"MMZ", b"MmZ", b"OQZ", b"BDZ", b"BIZ"];
/// A CIGAR of over 65,535 operations. No other array tag is used.
pub const CIGAR_TAG: TagKey = *b"CGB";
/// Data series have keys of two upper-case letters.
const SERIES_KEY_COUNT: usize = 26 * 26;

/// A tag's name and BAM type.
pub type TagKey = [u8; 3];

pub struct ContainerHeader {
    /// The file offset of each slice.
    pub slice_offsets: Vec<u64>,
    pub record_count: usize,
    /// The file offset of the next container.
    pub end_offset: u64,
}

impl ContainerHeader {
    /// Leaves `reader` at the compression header.
    pub fn read_at(reader: &mut BufReader<ByteReader>, offset: u64) -> Result<Self> {
        reader.seek(SeekFrom::Start(offset))?;
        let mut fields = CrcReader::new(&mut *reader);
        let size = u32::from_le_bytes(read_array(&mut fields)?);
        let (_contig, _start, _span) = (read_itf8(&mut fields)?, read_itf8(&mut fields)?, read_itf8(&mut fields)?);
        let record_count = read_size(&mut fields)?;
        let (_record_counter, _base_count) = (read_ltf8(&mut fields)?, read_ltf8(&mut fields)?);
        let (_block_count, landmarks) = (read_itf8(&mut fields)?, read_itf8_array(&mut fields)?);
        check_crc32(fields)?;
        let body_offset = reader.stream_position()?;
        let slice_offsets = landmarks.iter().map(|&landmark| body_offset + u64::from(landmark as u32)).collect();
        Ok(Self { slice_offsets, record_count, end_offset: body_offset + u64::from(size) })
    }
}

pub struct CompressionHeader {
    pub has_read_names: bool,
    pub has_delta_positions: bool,
    requires_reference: bool,
    substitution_matrix: [u8; 5],
    /// The tags of each tag set, with the indices of their `encodings`.
    pub tag_sets: Vec<Vec<(TagKey, usize)>>,
    /// Those of the data series by `get_series_index`, then those of the tags.
    pub encodings: Vec<Encoding>,
    /// The external block of each stream.
    pub content_ids: Vec<i32>,
    /// The streams that an encoding other than `Encoding::Skipped` reads.
    used_streams: HashSet<Option<usize>>,
}

#[inline]
pub fn get_series_index(key: &[u8; 2]) -> usize {
    usize::from(key[0] - b'A') * 26 + usize::from(key[1] - b'A')
}

impl CompressionHeader {
    pub fn read_from(reader: &mut BufReader<ByteReader>) -> Result<Self> {
        let content = read_header_block(reader, ContentType::CompressionHeader)?;
        let source = &mut &content[..];
        let mut header = Self {
            has_read_names: true,
            has_delta_positions: true,
            requires_reference: true,
            substitution_matrix: [0; 5],
            tag_sets: Vec::new(),
            encodings: vec![Encoding::Missing; SERIES_KEY_COUNT],
            content_ids: Vec::new(),
            used_streams: HashSet::new(),
        };
        let tag_dictionary = header.parse_preservation_map(read_sized_bytes(source)?)?;
        header.parse_series_encodings(read_sized_bytes(source)?)?;
        let tag_keys = header.parse_tag_encodings(read_sized_bytes(source)?)?;
        for tag_set in tag_dictionary.split(|&byte| byte == 0) {
            let find_encoding = |key: &TagKey| {
                let index = tag_keys.iter().position(|known| known == key).context("a tag has no encoding")?;
                Ok((*key, SERIES_KEY_COUNT + index))
            };
            header.tag_sets.push(tag_set.as_chunks().0.iter().map(find_encoding).collect::<Result<_>>()?);
        }
        header.skip_unused_encodings(&tag_keys);
        Ok(header)
    }

    /// Returns the tag dictionary.
    fn parse_preservation_map<'a>(&mut self, mut map: &'a [u8]) -> Result<&'a [u8]> {
        let mut tag_dictionary = &[][..];
        for _ in 0..read_size(&mut map)? {
            match &read_array(&mut map)? {
                b"RN" => self.has_read_names = read_array(&mut map)? != [0],
                b"AP" => self.has_delta_positions = read_array(&mut map)? != [0],
                b"RR" => self.requires_reference = read_array(&mut map)? != [0],
                b"SM" => self.substitution_matrix = read_array(&mut map)?,
                b"TD" => tag_dictionary = read_sized_bytes(&mut map)?,
                key => bail!("the preservation map has the unknown key {}", key.escape_ascii()),
            }
        }
        Ok(tag_dictionary)
    }

    fn parse_series_encodings(&mut self, mut map: &[u8]) -> Result<()> {
        for _ in 0..read_size(&mut map)? {
            let (key, encoding) = (read_array(&mut map)?, Encoding::parse_bytes(&mut map, &mut self.content_ids)?);
            if key.iter().all(u8::is_ascii_uppercase) {
                self.encodings[get_series_index(&key)] = encoding;
            }
        }
        Ok(())
    }

    /// Returns the key of each encoding.
    fn parse_tag_encodings(&mut self, mut map: &[u8]) -> Result<Vec<TagKey>> {
        let mut tag_keys = Vec::new();
        for _ in 0..read_size(&mut map)? {
            let [_, key @ ..] = read_itf8(&mut map)?.to_be_bytes();
            tag_keys.push(key);
            self.encodings.push(Encoding::parse_bytes(&mut map, &mut self.content_ids)?);
        }
        Ok(tag_keys)
    }

    /// Unused values are most of a file. They must still be decoded if they are in a block with values that are.
    fn skip_unused_encodings(&mut self, tag_keys: &[TagKey]) {
        let mut is_skipped = vec![false; SERIES_KEY_COUNT];
        UNUSED_SERIES.iter().for_each(|key| is_skipped[get_series_index(key)] = true);
        let is_unused_tag = |key: &TagKey| key[2] == b'B' && *key != CIGAR_TAG || UNUSED_TEXT_TAGS.contains(&&key[..]);
        is_skipped.extend(tag_keys.iter().map(is_unused_tag));
        self.used_streams.insert(None);
        let mut previous_count = 0;
        while previous_count < self.used_streams.len() {
            previous_count = self.used_streams.len();
            for (encoding, is_skipped) in self.encodings.iter().zip(&mut is_skipped) {
                let streams = encoding.list_streams();
                *is_skipped = *is_skipped && !streams.iter().any(|stream| self.used_streams.contains(stream));
                if !*is_skipped {
                    self.used_streams.extend(streams);
                }
            }
        }
        for (encoding, _) in self.encodings.iter_mut().zip(is_skipped).filter(|&(_, is_skipped)| is_skipped) {
            *encoding = Encoding::Skipped;
        }
    }

    /// The read base that substitution `code` denotes at `reference_base`.
    pub fn decode_substitution(&self, reference_base: u8, code: u8) -> u8 {
        const BASES: [u8; 5] = *b"ACGTN";
        let row_index = BASES.iter().position(|&base| base == reference_base).unwrap_or(4);
        let codes = [6, 4, 2, 0].map(|shift| self.substitution_matrix[row_index] >> shift & 3);
        let other_bases = BASES.into_iter().filter(|&base| base != BASES[row_index]);
        other_bases.zip(codes).find(|&(_, base_code)| base_code == code).map_or(b'N', |(base, _)| base)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SliceContigs {
    Unmapped,
    Single(usize),
    /// htslib also writes these for a single contig if slices have few records, as with long reads.
    Multiple,
}

pub struct SliceHeader {
    pub contigs: SliceContigs,
    /// Meaningful for `SliceContigs::Single` only.
    pub interval: Interval,
    pub record_count: usize,
    /// The index in the file of the first record.
    pub record_counter: u64,
    block_count: usize,
    embedded_reference_id: Option<i32>,
    /// Of the reference bases in `interval`.
    pub md5: Option<NonZero<u128>>,
}

/// The decompressed blocks of a slice. A block that is absent or unused is empty.
pub struct SliceBlocks {
    pub core: Vec<u8>,
    /// By stream.
    pub external: Vec<Vec<u8>>,
    pub embedded_reference: Vec<u8>,
}

impl SliceHeader {
    /// Leaves `reader` at the slice's first data block.
    pub fn read_at(reader: &mut BufReader<ByteReader>, offset: u64) -> Result<Self> {
        reader.seek(SeekFrom::Start(offset))?;
        let content = read_header_block(reader, ContentType::SliceHeader)?;
        let source = &mut &content[..];
        let contigs = match read_itf8(source)? {
            -2 => SliceContigs::Multiple,
            contig => usize::try_from(contig).map_or(SliceContigs::Unmapped, SliceContigs::Single),
        };
        let (start, span) = (i64::from(read_itf8(source)?) - 1, i64::from(read_itf8(source)?));
        let (record_count, record_counter) = (read_size(source)?, read_ltf8(source)?);
        let (block_count, _content_ids) = (read_size(source)?, read_itf8_array(source)?);
        let embedded_reference_id = Some(read_itf8(source)?).filter(|&content_id| content_id >= 0);
        let (interval, md5) =
            (Interval::new(start, start + span), NonZero::new(u128::from_be_bytes(read_array(source)?)));
        Ok(Self { contigs, interval, record_count, record_counter, block_count, embedded_reference_id, md5 })
    }

    pub fn needs_fasta(&self, compression: &CompressionHeader) -> bool {
        compression.requires_reference && self.embedded_reference_id.is_none() && self.contigs != SliceContigs::Unmapped
    }

    pub fn read_blocks(
        &self,
        reader: &mut BufReader<ByteReader>,
        compression: &CompressionHeader,
    ) -> Result<SliceBlocks> {
        let external = vec![Vec::new(); compression.content_ids.len()];
        let mut blocks = SliceBlocks { core: Vec::new(), external, embedded_reference: Vec::new() };
        for _ in 0..self.block_count {
            let block = BlockReader::new(reader)?;
            let stream = compression.content_ids.iter().position(|&content_id| content_id == block.content_id);
            if block.content_type == ContentType::Core {
                blocks.core = block.read_content()?;
            } else if Some(block.content_id) == self.embedded_reference_id {
                blocks.embedded_reference = block.read_content()?;
            } else if let Some(stream) = stream.filter(|_| compression.used_streams.contains(&stream)) {
                blocks.external[stream] = block.read_content()?;
            } else {
                block.skip_content()?;
            }
        }
        let has_expected_reference = self.embedded_reference_id.is_none() || !blocks.embedded_reference.is_empty();
        ensure!(
            has_expected_reference || self.interval.is_empty() || self.contigs == SliceContigs::Unmapped,
            "the embedded reference is missing"
        );
        Ok(blocks)
    }
}

fn read_header_block(reader: &mut BufReader<ByteReader>, expected_type: ContentType) -> Result<Vec<u8>> {
    let block = BlockReader::new(reader)?;
    ensure!(block.content_type == expected_type, "a header block is missing");
    block.read_content()
}
