//! The encodings of data series, and the streams that they read (CRAM 3 specification, sections 2.3 and 13).

use std::borrow::Cow;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};

const END_OF_BLOCK: &str = "a block ends before its last record";

#[inline]
pub fn read_array<const LENGTH: usize>(reader: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    reader.read_exact(&mut bytes).map(|()| bytes)
}

#[inline]
pub fn read_itf8(reader: &mut impl Read) -> io::Result<i32> {
    let [first_byte] = read_array(reader)?;
    let extra_byte_count = first_byte.leading_ones().min(4);
    let mut value = u32::from(first_byte & (0x7f >> extra_byte_count.min(3)));
    for index in 0..extra_byte_count {
        let byte = u32::from(read_array::<1>(reader)?[0]);
        value = if index == 3 { value << 4 | byte & 0xf } else { value << 8 | byte };
    }
    Ok(value as i32)
}

pub fn read_ltf8(reader: &mut impl Read) -> io::Result<u64> {
    let [first_byte] = read_array(reader)?;
    let extra_byte_count = first_byte.leading_ones();
    let high_bits = u64::from(first_byte) & (0x7f >> extra_byte_count);
    (0..extra_byte_count).try_fold(high_bits, |value, _| Ok(value << 8 | u64::from(read_array::<1>(reader)?[0])))
}

/// Reads a non-negative ITF8.
pub fn read_size(reader: &mut impl Read) -> Result<usize> {
    usize::try_from(read_itf8(reader)?).context("a size is negative")
}

pub fn read_itf8_array(reader: &mut impl Read) -> Result<Vec<i32>> {
    (0..read_size(reader)?).map(|_| Ok(read_itf8(reader)?)).collect()
}

/// Reads a size, and returns that many bytes.
pub fn read_sized_bytes<'a>(source: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = read_size(source)?;
    source.split_off(..size).context("a size exceeds its block")
}

/// A `stream` is an index in `CompressionHeader::content_ids` and in `Streams::external`.
#[derive(Clone, Default)]
pub enum Encoding {
    /// No encoding is declared. That is an error only if a record uses the series.
    #[default]
    Missing,
    /// A deprecated or unknown codec ID.
    Unsupported(i32),
    /// The values are not needed, and their blocks are not read.
    Skipped,
    External {
        stream: usize,
    },
    /// A Huffman code of one symbol, which takes no bits.
    Constant(i32),
    /// In canonical order.
    Huffman(Vec<HuffmanCode>),
    Beta {
        offset: i32,
        bit_count: usize,
    },
    Subexponential {
        offset: i32,
        order: usize,
    },
    Gamma {
        offset: i32,
    },
    ByteArrayLength {
        length: Box<Encoding>,
        values: Box<Encoding>,
    },
    ByteArrayStop {
        stop_byte: u8,
        stream: usize,
    },
}

#[derive(Clone)]
pub struct HuffmanCode {
    bit_count: usize,
    bits: u64,
    symbol: i32,
}

impl Encoding {
    /// Adds the external blocks that the encoding names to `content_ids`, unless they are there.
    pub fn parse_bytes(source: &mut &[u8], content_ids: &mut Vec<i32>) -> Result<Self> {
        Self::parse_nested(source, content_ids, true)
    }

    fn parse_nested(source: &mut &[u8], content_ids: &mut Vec<i32>, allows_array: bool) -> Result<Self> {
        let codec_id = read_itf8(source)?;
        let parameters = &mut read_sized_bytes(source)?;
        let mut read_stream = |parameters: &mut &[u8]| -> Result<usize> {
            let content_id = read_itf8(parameters)?;
            Ok(content_ids.iter().position(|&known| known == content_id).unwrap_or_else(|| {
                content_ids.push(content_id);
                content_ids.len() - 1
            }))
        };
        Ok(match codec_id {
            0 => Self::Missing,
            1 => Self::External { stream: read_stream(parameters)? },
            3 => Self::build_huffman(&read_itf8_array(parameters)?, &read_itf8_array(parameters)?)?,
            4 if allows_array => Self::ByteArrayLength {
                length: Self::parse_nested(parameters, content_ids, false)?.into(),
                values: Self::parse_nested(parameters, content_ids, false)?.into(),
            },
            5 => Self::ByteArrayStop { stop_byte: read_array::<1>(parameters)?[0], stream: read_stream(parameters)? },
            6 => Self::Beta { offset: read_itf8(parameters)?, bit_count: read_size(parameters)? },
            7 => Self::Subexponential { offset: read_itf8(parameters)?, order: read_size(parameters)? },
            9 => Self::Gamma { offset: read_itf8(parameters)? },
            _ => Self::Unsupported(codec_id),
        })
    }

    fn build_huffman(symbols: &[i32], bit_counts: &[i32]) -> Result<Self> {
        if let ([symbol], [0]) = (symbols, bit_counts) {
            return Ok(Self::Constant(*symbol));
        }
        ensure!(bit_counts.iter().all(|count| (0..32).contains(count)), "a Huffman code length is out of range");
        let build_code = |(&symbol, &count)| HuffmanCode { bit_count: count as usize, bits: 0, symbol };
        let mut codes: Vec<_> = symbols.iter().zip(bit_counts).map(build_code).collect();
        codes.sort_by_key(|code| (code.bit_count, code.symbol));
        for index in 1..codes.len() {
            let previous = &codes[index - 1];
            codes[index].bits = (previous.bits + 1) << (codes[index].bit_count - previous.bit_count);
        }
        Ok(Self::Huffman(codes))
    }

    /// The external streams that it reads, and `None` for the core block.
    pub fn list_streams(&self) -> Vec<Option<usize>> {
        match self {
            Self::Missing | Self::Skipped | Self::Constant(_) => Vec::new(),
            Self::External { stream } | Self::ByteArrayStop { stream, .. } => vec![Some(*stream)],
            Self::ByteArrayLength { length, values } => [length.list_streams(), values.list_streams()].concat(),
            _ => vec![None],
        }
    }
}

/// The unread parts of a slice's decompressed blocks.
pub struct Streams<'a> {
    core: &'a [u8],
    core_bit_offset: usize,
    external: Vec<&'a [u8]>,
}

impl<'a> Streams<'a> {
    pub fn new(core: &'a [u8], external: Vec<&'a [u8]>) -> Self {
        Self { core, core_bit_offset: 0, external }
    }

    #[inline]
    pub fn read_integer(&mut self, encoding: &Encoding) -> Result<i32> {
        match *encoding {
            Encoding::External { stream } => read_itf8(&mut self.external[stream]).context(END_OF_BLOCK),
            Encoding::Constant(value) => Ok(value),
            Encoding::Skipped => Ok(0),
            _ => self.read_core_integer(encoding),
        }
    }

    #[inline]
    pub fn read_byte(&mut self, encoding: &Encoding) -> Result<u8> {
        match *encoding {
            Encoding::External { stream } => self.external[stream].split_off_first().copied().context(END_OF_BLOCK),
            _ => Ok(self.read_integer(encoding)? as u8),
        }
    }

    /// Reads `count` values of a byte encoding.
    #[inline]
    pub fn read_bytes(&mut self, encoding: &Encoding, count: usize) -> Result<Cow<'a, [u8]>> {
        match *encoding {
            Encoding::External { stream } => Ok(self.external[stream].split_off(..count).context(END_OF_BLOCK)?.into()),
            Encoding::Skipped => Ok(Cow::default()),
            _ => (0..count).map(|_| self.read_byte(encoding)).collect(),
        }
    }

    pub fn read_byte_array(&mut self, encoding: &Encoding) -> Result<Cow<'a, [u8]>> {
        match encoding {
            Encoding::ByteArrayLength { length, values } => {
                let count = usize::try_from(self.read_integer(length)?).context("an array length is negative")?;
                self.read_bytes(values, count)
            }
            &Encoding::ByteArrayStop { stop_byte, stream } => {
                let source = self.external[stream];
                let length = memchr::memchr(stop_byte, source).context(END_OF_BLOCK)?;
                self.external[stream] = &source[length + 1..];
                Ok(source[..length].into())
            }
            Encoding::Skipped => Ok(Cow::default()),
            _ => bail!("a byte array has no valid encoding"),
        }
    }

    fn read_core_integer(&mut self, encoding: &Encoding) -> Result<i32> {
        let (value, offset) = match *encoding {
            Encoding::Huffman(ref codes) => return self.read_huffman_symbol(codes),
            Encoding::Beta { offset, bit_count } => (self.append_bits(0, bit_count)?, offset),
            Encoding::Gamma { offset } => {
                let bit_count = self.read_unary(0)?;
                (self.append_bits(1, bit_count)?, offset)
            }
            Encoding::Subexponential { offset, order } => match self.read_unary(1)? {
                0 => (self.append_bits(0, order)?, offset),
                count => (self.append_bits(1, count + order - 1)?, offset),
            },
            Encoding::Unsupported(codec_id) => bail!("codec {codec_id} is not supported"),
            _ => bail!("a data series has no valid encoding"),
        };
        Ok((value as i32).wrapping_sub(offset))
    }

    fn read_huffman_symbol(&mut self, codes: &[HuffmanCode]) -> Result<i32> {
        let (mut bits, mut bit_count) = (0, 0);
        for code in codes {
            (bits, bit_count) = (self.append_bits(bits, code.bit_count - bit_count)?, code.bit_count);
            if bits == code.bits {
                return Ok(code.symbol);
            }
        }
        bail!("a Huffman code is not in its alphabet")
    }

    /// Counts the bits that equal `bit`, and consumes the one that ends the run.
    fn read_unary(&mut self, bit: u64) -> Result<usize> {
        let mut count = 0;
        while self.append_bits(0, 1)? == bit {
            count += 1;
        }
        Ok(count)
    }

    /// Shifts `bit_count` bits of the core block into `value`, most significant first.
    fn append_bits(&mut self, mut value: u64, bit_count: usize) -> Result<u64> {
        for _ in 0..bit_count {
            let byte = self.core.get(self.core_bit_offset / 8).context(END_OF_BLOCK)?;
            value = value << 1 | u64::from(byte >> (7 - self.core_bit_offset % 8) & 1);
            self.core_bit_offset += 1;
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes `bits`, in which spaces separate the codewords.
    fn decode_core_bits(mut declaration: &[u8], bits: &str) -> Vec<i32> {
        let encoding = Encoding::parse_bytes(&mut declaration, &mut Vec::new()).unwrap();
        let packed = u128::from_str_radix(&format!("{:0<128}", bits.replace(' ', "")), 2).unwrap().to_be_bytes();
        let mut streams = Streams::new(&packed, Vec::new());
        bits.split(' ').map(|_| streams.read_integer(&encoding).unwrap()).collect()
    }

    #[test]
    fn core_encodings_decode_their_codewords() {
        assert_eq!(decode_core_bits(&[3, 10, 4, 9, 8, 7, 6, 4, 3, 1, 3, 2], "0 10 110 111"), [8, 6, 7, 9]);
        assert_eq!(decode_core_bits(&[6, 2, 2, 3], "000 010 111"), [-2, 0, 5]);
        assert_eq!(decode_core_bits(&[7, 2, 0, 2], "000 011 1000 1011 110000 110010"), [0, 3, 4, 7, 8, 10]);
        assert_eq!(decode_core_bits(&[9, 1, 1], "1 010 011 00100"), [0, 1, 2, 3]);
    }

    #[test]
    fn variable_length_integers_decode_at_every_width() {
        let itf8 = &mut &b"\x7f\x80\x80\xc1\x00\x01\xe0\x45\x4f\x46\xf7\xff\xff\xff\x0f\xff\xff\xff\xff\x0f"[..];
        assert_eq!([(); 6].map(|()| read_itf8(itf8).unwrap()), [127, 128, 65_537, 4_542_278, i32::MAX, -1]);
        let ltf8 = &mut &b"\x7f\x81\x00\xf1\x00\x00\x00\x02\xff\x80\x00\x00\x00\x00\x00\x00\x00"[..];
        assert_eq!([(); 4].map(|()| read_ltf8(ltf8).unwrap()), [127, 256, (1 << 32) + 2, 1 << 63]);
    }
}
