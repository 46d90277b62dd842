//! Line-based reading of plain, gzip or BGZF text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use flate2::read::MultiGzDecoder;
use noodles::bgzf;

use super::remote::redact_urls;

/// Fits a sequence-resolved deletion of the longest human chromosome.
pub const MAX_LINE_BYTES: u64 = 256 << 20;

/// The empty block that ends every complete BGZF file (SAM specification, section 4.1.2).
pub const BGZF_EOF: [u8; 28] = *b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

pub type Stream = Box<dyn Read + Send>;

/// Opens a path, or standard input for `-`, and decompresses gzip or BGZF. Also returns the name to use in messages.
pub fn open_input(path: &Path) -> Result<(Stream, String)> {
    let (raw, name): (Stream, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), "<stdin>".to_string())
    } else {
        let name = redact_urls(&path.to_string_lossy());
        (Box::new(File::open(path).with_context(|| format!("{name}: cannot open it; check the path"))?), name)
    };
    let (start, raw) = peek_bytes(raw, 14).with_context(|| format!("{name}: cannot read it; check the path"))?;
    let stream: Stream = match start.as_slice() {
        [0x1f, 0x8b, .., b'B', b'C'] => Box::new(bgzf::io::Reader::new(EofCheckedBgzf { raw, tail: Vec::new() })),
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(raw)),
        _ => raw,
    };
    Ok((stream, name))
}

/// The first `count` bytes, and a stream that still starts with them.
pub fn peek_bytes(mut stream: Stream, count: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(count).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// BGZF that is truncated between blocks is valid gzip, so only the missing EOF block reveals the truncation.
struct EofCheckedBgzf {
    raw: Stream,
    tail: Vec<u8>,
}

impl Read for EofCheckedBgzf {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.raw.read(buffer)?;
        self.tail.extend_from_slice(&buffer[count.saturating_sub(BGZF_EOF.len())..count]);
        self.tail.drain(..self.tail.len().saturating_sub(BGZF_EOF.len()));
        if count == 0 && !buffer.is_empty() && self.tail != BGZF_EOF {
            // Not `UnexpectedEof`, which the decompressor treats as the end of input.
            return Err(io::Error::other("the BGZF end-of-file block is missing"));
        }
        Ok(count)
    }
}

/// Yields lines without their line ends, and skips blank ones.
pub struct LineReader {
    stream: BufReader<Stream>,
    name: String,
    line: Vec<u8>,
    line_number: u64,
    is_terminated: bool,
}

impl LineReader {
    pub fn open_file(path: &Path) -> Result<Self> {
        let (stream, name) = open_input(path)?;
        Ok(Self::new(stream, name))
    }

    pub fn new(stream: Stream, name: String) -> Self {
        Self {
            stream: BufReader::with_capacity(1 << 16, stream),
            name,
            line: Vec::new(),
            line_number: 0,
            is_terminated: true,
        }
    }

    /// Moves to the next line; false at the end of the input.
    pub fn read_next_line(&mut self) -> Result<bool> {
        loop {
            self.line.clear();
            self.line_number += 1;
            let count = self.stream.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut self.line);
            match count.map_err(|error| self.create_error(format_corruption_error(&error)))? as u64 {
                0 => return Ok(false),
                1..=MAX_LINE_BYTES => {}
                _ => bail!(
                    self.create_error("the line is longer than the limit of 256 MiB; use a symbolic allele for it")
                ),
            }
            self.is_terminated = self.line.pop_if(|byte| *byte == b'\n').is_some();
            while self.line.pop_if(|byte| *byte == b'\r').is_some() {}
            if self.line_number == 1 && self.line.starts_with("\u{feff}".as_bytes()) {
                self.line.drain(..3);
            }
            if self.line_number == 1 && self.line.contains(&b'\r') && !self.is_terminated {
                bail!(self.create_error("its lines end in CR alone; save it with LF or CRLF line ends"));
            }
            if !self.line.trim_ascii_start().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Increments the line number for a record that is not read as a line, as in BCF.
    pub fn count_line(&mut self) -> u64 {
        self.line_number += 1;
        self.line_number
    }

    pub fn get_line(&self) -> &[u8] {
        &self.line
    }

    /// Whether the current line had a line end.
    pub fn is_terminated(&self) -> bool {
        self.is_terminated
    }

    pub fn get_name(&self) -> &str {
        &self.name
    }

    pub fn get_line_number(&self) -> u64 {
        self.line_number
    }

    /// An error that names the file and the current line.
    pub fn create_error(&self, message: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {message:#}", self.name, self.line_number)
    }
}

pub fn format_corruption_error(error: &io::Error) -> String {
    format!("the file is truncated or corrupt ({error}); copy or generate it again")
}

/// The first 40 bytes, quoted and escaped for a message.
pub fn format_excerpt(bytes: &[u8]) -> String {
    let ellipsis = if bytes.len() > 40 { "..." } else { "" };
    format!("\"{}{ellipsis}\"", String::from_utf8_lossy(&bytes[..bytes.len().min(40)]).escape_debug())
}

/// The trimmed cells of one row of a table.
pub fn split_cells(line: &[u8], separator: u8) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line);
    let record = reader.records().next().transpose();
    let record = record.map_err(|_| anyhow!("{} is not UTF-8 text; save the table as UTF-8", format_excerpt(line)))?;
    Ok(record.iter().flatten().map(|cell| cell.trim().to_string()).collect())
}

pub fn parse_number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    std::str::from_utf8(bytes).ok()?.parse().ok()
}

/// As `parse_number`, and several times faster for the short, unsigned integers that most numbers are.
#[inline]
pub fn parse_unsigned<T: std::str::FromStr + TryFrom<u32>>(bytes: &[u8]) -> Option<T> {
    match (1..=9).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_digit) {
        true => bytes.iter().fold(0, |value, digit| 10 * value + u32::from(digit - b'0')).try_into().ok(),
        false => parse_number(bytes),
    }
}

/// Splits at each delimiter that is outside double quotes. A backslash escapes a quote.
pub fn split_unquoted(text: &str, is_delimiter: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    text.split(move |character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        is_delimiter(character) && !is_quoted
    })
}

/// The first five items, for a message.
pub fn format_truncated_list(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let mut texts: Vec<_> = items.into_iter().take(6).map(|item| item.to_string()).collect();
    if let Some(sixth) = texts.get_mut(5) {
        *sixth = "...".into();
    }
    texts.join(", ")
}

/// Parses an option that is a number in a range.
pub fn parse_in_range(minimum: f64, maximum: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let value = text.parse().ok().filter(|value| (minimum..=maximum).contains(value));
        value.ok_or_else(|| format!("expected a number from {minimum} to {maximum}"))
    }
}
