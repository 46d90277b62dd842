//! Reads BAM records at virtual offsets, without copying those that lie inside one block.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use noodles::bam::RecordRef;
use noodles::bgzf::{self, VirtualPosition};

use crate::io::alignment::path::ByteReader;

/// Far above the longest read. A larger size means that an offset points into the middle of a record.
const MAX_RECORD_BYTES: usize = 1 << 28;
/// The length of `block_size`, which precedes each record.
const PREFIX_LENGTH: usize = 4;
/// The length of a record's fixed fields.
const HEAD_LENGTH: usize = 32;

pub struct Cursor {
    reader: bgzf::io::Reader<ByteReader>,
    /// The bytes of the current record that `reader` has not consumed.
    unconsumed_length: usize,
    /// The offset and the bytes of the current record, if it spans several blocks. The record that ends one interval
    /// often begins the next.
    copied_offset: Option<VirtualPosition>,
    copied_bytes: Vec<u8>,
}

impl Cursor {
    pub fn new(reader: bgzf::io::Reader<ByteReader>) -> Self {
        Self { reader, unconsumed_length: 0, copied_offset: None, copied_bytes: Vec::new() }
    }

    /// Makes the record at `offset` the current one. `None` at the end of the file.
    pub fn load_record(&mut self, offset: VirtualPosition) -> io::Result<Option<RecordRef<'_>>> {
        if self.copied_offset.take() != Some(offset) {
            self.seek_to(offset)?;
            let block = self.reader.fill_buf()?;
            if block.is_empty() {
                return Ok(None);
            }
            let length = block.first_chunk().map(|&size| PREFIX_LENGTH + u32::from_le_bytes(size) as usize);
            self.unconsumed_length = length.filter(|&length| length <= block.len()).unwrap_or(0);
            if self.unconsumed_length > 0 {
                return parse_record(&self.reader.fill_buf()?[PREFIX_LENGTH..self.unconsumed_length]).map(Some);
            }
            self.copy_record()?;
        }
        self.copied_offset = Some(offset);
        parse_record(&self.copied_bytes).map(Some)
    }

    /// Returns the offset after the current record.
    pub fn skip_record(&mut self) -> VirtualPosition {
        self.reader.consume(std::mem::take(&mut self.unconsumed_length));
        self.reader.virtual_position()
    }

    /// `Reader::seek` always decompresses the block, even if it is the current one.
    fn seek_to(&mut self, offset: VirtualPosition) -> io::Result<()> {
        let current = self.reader.virtual_position();
        if current < offset && current.compressed() == offset.compressed() {
            self.reader.fill_buf()?;
            self.reader.consume((offset.uncompressed() - current.uncompressed()).into());
        } else if current != offset {
            self.reader.seek(offset)?;
        }
        Ok(())
    }

    fn copy_record(&mut self) -> io::Result<()> {
        let mut size = [0; PREFIX_LENGTH];
        self.reader.read_exact(&mut size)?;
        let length = u32::from_le_bytes(size) as usize;
        if length > MAX_RECORD_BYTES {
            return Err(io::Error::other("a record's block_size is out of range"));
        }
        self.copied_bytes.resize(length, 0);
        self.reader.read_exact(&mut self.copied_bytes)
    }
}

/// The methods of `RecordRef` panic unless the record has as many bytes as its fixed fields declare.
fn parse_record(bytes: &[u8]) -> io::Result<RecordRef<'_>> {
    let is_complete = bytes.first_chunk::<HEAD_LENGTH>().is_some_and(|head| {
        let cigar_length = 4 * usize::from(u16::from_le_bytes([head[12], head[13]]));
        let base_count = u32::from_le_bytes([head[16], head[17], head[18], head[19]]) as usize;
        HEAD_LENGTH + usize::from(head[8]) + cigar_length + base_count.div_ceil(2) + base_count <= bytes.len()
    });
    RecordRef::new(bytes).filter(|_| is_complete).ok_or_else(|| io::Error::other("a record is shorter than its fields"))
}

/// `None` if SEQ does not have all of `range`.
pub fn decode_bases(record: &RecordRef, range: Range<usize>) -> Option<Vec<u8>> {
    let sequence = record.sequence();
    let packed =
        sequence.as_bytes().get(range.start / 2..range.end.div_ceil(2)).filter(|_| range.end <= sequence.len())?;
    let decode_pair = |byte: &u8| [byte >> 4, byte & 0xf].map(|code| b"=ACMGRSVTWYHKDBN"[usize::from(code)]);
    let mut bases = packed.iter().map(decode_pair).collect::<Vec<_>>().into_flattened();
    bases.drain(..range.start % 2);
    bases.truncate(range.len());
    Some(bases)
}
