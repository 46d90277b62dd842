//! Reads and decompresses blocks (CRAM 3 specification, section 8).

use std::io::{BufReader, Read};
use std::panic::catch_unwind;

use anyhow::{Context, Result, bail, ensure};
use flate2::{Crc, CrcReader};
use noodles::cram;

use super::encoding::{read_array, read_itf8, read_size};
use crate::io::alignment::path::ByteReader;

const RAW_METHOD: u8 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum ContentType {
    CompressionHeader = 1,
    SliceHeader = 2,
    External = 4,
    Core = 5,
}

/// A block whose header has been read. Either `read_content` or `skip_content` must follow.
pub struct BlockReader<'a> {
    reader: CrcReader<&'a mut BufReader<ByteReader>>,
    method: u8,
    pub content_type: ContentType,
    pub content_id: i32,
    compressed_size: usize,
    raw_size: usize,
}

impl<'a> BlockReader<'a> {
    pub fn new(reader: &'a mut BufReader<ByteReader>) -> Result<Self> {
        use ContentType::*;
        let mut reader = CrcReader::new(reader);
        let [method, type_code] = read_array(&mut reader)?;
        let content_type =
            [CompressionHeader, SliceHeader, External, Core].into_iter().find(|&known| known as u8 == type_code);
        Ok(Self {
            method,
            content_type: content_type.with_context(|| format!("a block has content type {type_code}"))?,
            content_id: read_itf8(&mut reader)?,
            compressed_size: read_size(&mut reader)?,
            raw_size: read_size(&mut reader)?,
            reader,
        })
    }

    pub fn skip_content(self) -> Result<()> {
        Ok(self.reader.into_inner().seek_relative((self.compressed_size + size_of::<u32>()) as i64)?)
    }

    pub fn read_content(mut self) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        self.reader.by_ref().take(self.compressed_size as u64).read_to_end(&mut content)?;
        check_crc32(self.reader)?;
        // The specification ignores the method of an empty block.
        match (self.raw_size, self.method) {
            (0, _) => Ok(Vec::new()),
            (_, RAW_METHOD) => Ok(content),
            (raw_size, method) => decompress_block(method, &content, raw_size),
        }
    }
}

/// Compares the CRC32 of the bytes that `reader` has read with the one that follows them.
pub fn check_crc32(mut reader: CrcReader<impl Read>) -> Result<()> {
    let expected = u32::from_le_bytes(read_array(reader.get_mut())?);
    ensure!(reader.crc().sum() == expected, "CRC32 mismatch");
    Ok(())
}

/// noodles exposes its codecs only through `Slice::decode_blocks`, so this wraps `content` as the core block of a
/// container that has nothing else.
fn decompress_block(method: u8, content: &[u8], raw_size: usize) -> Result<Vec<u8>> {
    let no_contig = encode_itf8(usize::MAX);
    // Contig, start, span, record count, record counter, block count, content IDs, embedded reference and MD5.
    let slice_header = [&no_contig[..], &[0, 0, 0, 0, 1, 0], &no_contig, &[0; 16]].concat();
    let blocks = [
        encode_block(RAW_METHOD, ContentType::SliceHeader, &slice_header, slice_header.len()),
        encode_block(method, ContentType::Core, content, raw_size),
    ];
    let size = (blocks[0].len() + blocks[1].len()) as u32;
    // Size, contig, start, span, record count, record counter, base count, block count and one landmark.
    let header = concat_with_crc32(&[&size.to_le_bytes(), &no_contig, &[0, 0, 0, 0, 0, 2, 1, 0]]);
    let decode_container = || -> Result<Vec<u8>> {
        let mut container = cram::io::reader::Container::default();
        cram::io::Reader::new(header.chain(&blocks[0][..]).chain(&blocks[1][..])).read_container(&mut container)?;
        let slice = container.slices().next().context("the container has no slice")??;
        Ok(slice.decode_blocks()?.0.into_owned())
    };
    // The codecs can panic on invalid input.
    let Ok(result) = catch_unwind(decode_container) else { bail!("compression method {method} failed") };
    result
}

fn encode_block(method: u8, content_type: ContentType, content: &[u8], raw_size: usize) -> Vec<u8> {
    concat_with_crc32(&[&[method, content_type as u8, 0], &encode_itf8(content.len()), &encode_itf8(raw_size), content])
}

/// The five-byte form of the low 32 bits of `value`.
fn encode_itf8(value: usize) -> [u8; 5] {
    [0xf0 | value >> 28, value >> 20, value >> 12, value >> 4, value & 0xf].map(|byte| byte as u8)
}

fn concat_with_crc32(parts: &[&[u8]]) -> Vec<u8> {
    let (mut bytes, mut crc) = (parts.concat(), Crc::new());
    crc.update(&bytes);
    bytes.extend(crc.sum().to_le_bytes());
    bytes
}
