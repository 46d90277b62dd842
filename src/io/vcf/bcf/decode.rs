//! Decodes BCF records as VCF lines.

use core::fmt::NumBuffer;
use std::io::{self, BufRead, BufReader, Read, Write};

use super::genotype::{has_first_allele_phase, was_written_by_old_htslib, write_genotype};
use super::*;
use crate::genome::Position;
use crate::io::text::{MAX_LINE_BYTES, Stream};
use crate::io::vcf::sv::are_small_alleles;

pub struct Decoder {
    stream: BufReader<Stream>,
    contigs: Dictionary,
    keys: Dictionary,
    /// The indexes of the INFO keys that can declare an SV in a record with short alleles.
    sv_keys: Vec<i32>,
    sample_count: usize,
    has_first_allele_phase: bool,
    /// Whether the header's line order gives the same indexes as `IDX`, so that records can be copied.
    pub has_sequential_indexes: bool,
    /// The current record, after `RECORD_MARK`.
    record: Vec<u8>,
}

/// A record that holds no SV.
pub struct NonSvRecord<'a> {
    pub chrom: &'a [u8],
    pub position: Position,
    /// The encoded record, after `RECORD_MARK`.
    pub bytes: &'a [u8],
}

impl Decoder {
    /// Also returns the header as text.
    pub fn new(stream: Stream) -> io::Result<(Self, Vec<u8>)> {
        let (mut stream, mut start, mut text) = (BufReader::with_capacity(1 << 16, stream), [0; 9], Vec::new());
        stream.read_exact(&mut start)?;
        read_block(&mut stream, u32::from_le_bytes([start[5], start[6], start[7], start[8]]).into(), &mut text)?;
        let lines = text.split(|byte| b"\n\0".contains(byte)).filter(|line| !line.is_empty());
        let mut header = Header { meta: lines.map(<[u8]>::to_vec).collect(), columns: None };
        header.columns = header.meta.pop();
        let (mut declared, mut sequential) = (Dictionaries::new(), Dictionaries::new());
        for line in &mut header.meta {
            if let Some(definition) = Definition::parse_bytes(line) {
                declared.add_definition(&definition, definition.get_index());
                sequential.add_definition(&definition, None);
            }
            remove_idx(line);
        }
        let sv_keys = [b"SVTYPE", &b"SVLEN"[..]].map(|key| declared.keys.indexes.get(key).copied());
        let decoder = Self {
            stream,
            sv_keys: sv_keys.into_iter().flatten().collect(),
            sample_count: header.list_samples().len(),
            has_first_allele_phase: has_first_allele_phase(&header) && !was_written_by_old_htslib(&header),
            has_sequential_indexes: declared == sequential,
            contigs: declared.contigs,
            keys: declared.keys,
            record: Vec::new(),
        };
        Ok((decoder, header.to_bytes()))
    }

    /// A decoder with no records, and the bytes of `stream` that precede its records.
    pub fn read_raw_header(mut stream: impl Read) -> io::Result<(Self, Vec<u8>)> {
        let mut bytes = Vec::new();
        read_block(&mut stream, 9, &mut bytes)?;
        let [length] = read_u32_array(&bytes[5..]).unwrap_or_default();
        read_block(&mut stream, length.into(), &mut bytes)?;
        Ok((Self::new(Box::new(io::Cursor::new(bytes.clone())))?.0, bytes))
    }

    /// Each contig's index in the records, with its name.
    pub fn list_contigs(&self) -> Vec<(usize, Vec<u8>)> {
        self.contigs.indexes.iter().map(|(name, &index)| (index as usize, name.clone())).collect()
    }

    /// Moves to the next record; false at the end of the input.
    pub fn read_next_record(&mut self) -> io::Result<bool> {
        if self.stream.fill_buf()?.is_empty() {
            return Ok(false);
        }
        self.record.clear();
        self.record.push(RECORD_MARK);
        read_block(&mut self.stream, 8, &mut self.record)?;
        let [shared, individual] = read_u32_array(&self.record[1..]).unwrap_or_default().map(u64::from);
        read_block(&mut self.stream, shared + individual, &mut self.record).map(|()| true)
    }

    fn split_record(&self) -> [Bytes<'_>; 2] {
        let [shared] = read_u32_array(&self.record[1..]).unwrap_or_default();
        let (shared, individual) = self.record[9..].split_at(shared as usize);
        [Bytes(shared), Bytes(individual)]
    }

    /// The current record, if its alleles and INFO keys rule out an SV.
    pub fn peek_non_sv_record(&self) -> Option<NonSvRecord<'_>> {
        let [mut shared, _] = self.split_record();
        let [contig, position, _, _, counts, format_counts] = read_u32_array(shared.take_bytes(24)?)?;
        shared.read_values()?;
        let alleles = (0..counts >> 16).map(|_| shared.read_values().map_or(&b"?"[..], |allele| allele.bytes));
        let is_small = are_small_alleles(alleles) && shared.read_values().is_some();
        let mut keys = (0..counts & 0xffff).map(|_| shared.read_integer().filter(|_| shared.read_values().is_some()));
        let is_small = is_small && keys.all(|key| key.is_some_and(|key| !self.sv_keys.contains(&key)));
        let record = NonSvRecord {
            chrom: self.contigs.get_name(contig as i32)?,
            position: Position::new(i64::from(position as i32) + 1)?,
            bytes: &self.record,
        };
        (is_small && format_counts as usize & 0xff_ffff == self.sample_count).then_some(record)
    }

    /// Replaces `line` with the record's text.
    pub fn decode_record(&self, line: &mut Vec<u8>) -> io::Result<()> {
        line.clear();
        let [shared, individual] = self.split_record();
        self.write_record(shared, individual, line).ok_or_else(|| io::Error::other("a BCF record is invalid"))
    }

    fn write_record(&self, mut shared: Bytes, mut individual: Bytes, line: &mut Vec<u8>) -> Option<()> {
        let [contig, position, _, qual, counts, format_counts] = read_u32_array(shared.take_bytes(24)?)?;
        let (info_count, allele_count) = (counts & 0xffff, counts >> 16);
        line.extend(self.contigs.get_name(contig as i32)?);
        for part in ["\t", (i64::from(position as i32) + 1).format_into(&mut NumBuffer::new()), "\t"] {
            line.extend(part.as_bytes());
        }
        for index in 0..=allele_count.max(2) {
            let text =
                if index <= allele_count { shared.read_values()? } else { Values { type_code: CHAR, bytes: &[] } };
            text.write_text(line);
            line.push(if index >= 2 && index < allele_count { b',' } else { b'\t' });
        }
        Values { type_code: FLOAT, bytes: &qual.to_le_bytes() }.write_text(line);
        line.push(b'\t');
        let filters = shared.read_values()?;
        write_list(line, b';', filters.iter_integers(), |line, id| {
            self.keys.get_name(id).map(|name| line.extend(name))
        })?;
        line.push(b'\t');
        write_list(line, b';', 0..info_count, |line, _| {
            line.extend(self.keys.get_name(shared.read_integer()?)?);
            let values = shared.read_values()?;
            if !values.bytes.is_empty() {
                line.push(b'=');
                values.write_text(line);
            }
            Some(())
        })?;
        if self.sample_count > 0 {
            self.write_samples(&mut individual, format_counts >> 24, line)?;
        }
        Some(())
    }

    fn write_samples(&self, individual: &mut Bytes, field_count: u32, line: &mut Vec<u8>) -> Option<()> {
        let mut fields = Vec::new();
        for _ in 0..field_count {
            let name = self.keys.get_name(individual.read_integer()?)?;
            let (type_code, size) = individual.read_descriptor()?;
            fields.push((name, type_code, size, individual.take_bytes(size.checked_mul(self.sample_count)?)?));
        }
        line.push(b'\t');
        write_list(line, b':', &fields, |line, field| line.write_all(field.0).ok())?;
        for sample in 0..self.sample_count {
            line.push(b'\t');
            write_list(line, b':', &fields, |line, &(name, type_code, size, bytes)| {
                let values = Values { type_code, bytes: &bytes[sample * size..][..size] };
                if name == b"GT" && type_code != CHAR {
                    write_genotype(values.iter_integers(), self.has_first_allele_phase, line)
                } else {
                    values.write_text(line)
                };
                Some(())
            })?;
        }
        Some(())
    }
}

fn read_block(stream: &mut impl Read, length: u64, block: &mut Vec<u8>) -> io::Result<()> {
    if length > MAX_LINE_BYTES {
        return Err(io::Error::other("a BCF record is larger than the limit of 256 MiB"));
    }
    let start = block.len();
    block.resize(start + length as usize, 0);
    stream.read_exact(&mut block[start..]).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => io::Error::other(format!("the last BCF record is incomplete: {error}")),
        _ => error,
    })
}

/// Removes the `IDX` that bcftools puts last in a definition; it means nothing in text.
fn remove_idx(line: &mut Vec<u8>) {
    if let Some(offset) = memchr::memmem::rfind(line, b",IDX=")
        && let [digits @ .., b'>'] = &line[offset + 5..]
        && digits.iter().all(u8::is_ascii_digit)
    {
        line.drain(offset..line.len() - 1);
    }
}

/// Writes the items with a separator between them, or `.` if there are none.
fn write_list<T>(
    line: &mut Vec<u8>,
    separator: u8,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Option<()>,
) -> Option<()> {
    let start = line.len();
    for item in items {
        line.extend((line.len() > start).then_some(separator));
        write(line, item)?;
    }
    line.extend((line.len() == start).then_some(b'.'));
    Some(())
}

struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn take_bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A type, and the size in bytes of the values that follow.
    fn read_descriptor(&mut self) -> Option<(u8, usize)> {
        let byte = self.take_bytes(1)?[0];
        let count = if byte >> 4 == 15 { usize::try_from(self.read_integer()?).ok()? } else { usize::from(byte >> 4) };
        Some((byte & 15, count * get_type_width(byte & 15)?))
    }

    fn read_integer(&mut self) -> Option<i32> {
        let type_code = self.take_bytes(1)?[0] & 15;
        Values { type_code, bytes: self.take_bytes(get_type_width(type_code)?)? }.iter_integers().next()
    }

    fn read_values(&mut self) -> Option<Values<'a>> {
        let (type_code, size) = self.read_descriptor()?;
        Some(Values { type_code, bytes: self.take_bytes(size)? })
    }
}

fn get_type_width(type_code: u8) -> Option<usize> {
    match type_code {
        0 => Some(0),
        INT8 | CHAR => Some(1),
        INT16 => Some(2),
        INT32 | FLOAT => Some(4),
        _ => None,
    }
}

struct Values<'a> {
    type_code: u8,
    bytes: &'a [u8],
}

impl Values<'_> {
    fn iter_integers(&self) -> impl Iterator<Item = i32> + Clone {
        let widen =
            |value: i32, minimum: i32| if value <= minimum + 1 { MISSING_INT + (value - minimum) } else { value };
        let values =
            self.bytes.chunks(get_type_width(self.type_code).unwrap_or(1).max(1)).map(move |bytes| match *bytes {
                [a] => widen((a as i8).into(), i8::MIN.into()),
                [a, b] => widen(i16::from_le_bytes([a, b]).into(), i16::MIN.into()),
                [a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
                _ => END_INT,
            });
        values.take_while(|&value| value != END_INT)
    }

    fn write_text(&self, line: &mut Vec<u8>) {
        match self.type_code {
            CHAR => {
                let text = self.bytes.split(|&byte| byte == 0).next().filter(|text| !text.is_empty());
                write_list(line, b',', text, |line, text| line.write_all(text).ok())
            }
            FLOAT => {
                let bits = self.bytes.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
                write_list(line, b',', bits.take_while(|&bits| bits != END_FLOAT), |line, bits| match bits {
                    MISSING_FLOAT => line.write_all(b".").ok(),
                    _ => match f32::from_bits(bits) {
                        // Most QUALs are integers, which format faster.
                        integer @ 1.0..1e7 if integer == integer as i32 as f32 => {
                            line.write_all((integer as i32).format_into(&mut NumBuffer::new()).as_bytes()).ok()
                        }
                        other => write!(line, "{other}").ok(),
                    },
                })
            }
            _ => write_list(line, b',', self.iter_integers(), |line, value| match value {
                MISSING_INT => line.write_all(b".").ok(),
                _ => line.write_all(value.format_into(&mut NumBuffer::new()).as_bytes()).ok(),
            }),
        };
    }
}
