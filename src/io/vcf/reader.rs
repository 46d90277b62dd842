//! Reads VCF, gzip, BGZF or BCF, detected by content, as text records.

use std::io::Cursor;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::{Header, Record, bcf};
use crate::io::text::{self, LineReader, Stream, format_corruption_error, format_excerpt};

const MAX_SAMPLES: usize = 1_000_000;
const MAX_HEADER_BYTES: usize = 1 << 30;

pub struct Reader {
    lines: LineReader,
    header: Header,
    sample_count: usize,
    /// With no `#CHROM` line, the header's end is known only once the first record has been read.
    has_pending_record: bool,
    /// For BCF, whose header alone is in `lines`: the decoder, and the text of its record.
    bcf_state: Option<(bcf::Decoder, Vec<u8>)>,
    skips_non_sv_decoding: bool,
}

pub enum Entry<'a> {
    Text(Record<'a>),
    NonSv(bcf::NonSvRecord<'a>),
}

impl Reader {
    pub fn open_file(path: &Path) -> Result<Self> {
        let (stream, name) = text::open_input(path)?;
        Self::new(stream, name)
    }

    pub fn new(stream: Stream, name: String) -> Result<Self> {
        let create_read_error = |error| anyhow!("{name}: {}", format_corruption_error(&error));
        let (magic, stream) = text::peek_bytes(stream, 4).map_err(create_read_error)?;
        let mut bcf_state = None;
        let stream: Stream = match magic.as_slice() {
            b"BAM\x01" | b"CRAM" => {
                bail!("{name}: the file contains alignments, not variant calls; pass it with --bam")
            }
            b"BCF\x02" => {
                let (decoder, header) = bcf::Decoder::new(stream).map_err(create_read_error)?;
                bcf_state = Some((decoder, Vec::new()));
                Box::new(Cursor::new(header))
            }
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("{name}: the text is UTF-16; save it as UTF-8"),
            _ => stream,
        };
        let mut reader = Self {
            lines: LineReader::new(stream, name),
            header: Header::default(),
            sample_count: 0,
            has_pending_record: false,
            bcf_state,
            skips_non_sv_decoding: false,
        };
        reader.read_header()?;
        Ok(reader)
    }

    fn read_header(&mut self) -> Result<()> {
        let mut header_size = 0;
        while self.lines.read_next_line()? {
            let line = self.lines.get_line();
            header_size += line.len() + size_of::<Vec<u8>>();
            if header_size > MAX_HEADER_BYTES {
                bail!(self.create_error("the header is larger than the limit of 1 GiB; remove unused lines from it"));
            } else if line.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(b"#CHROM")) {
                let column_count = memchr::memchr_iter(b'\t', line.trim_ascii_end()).count() + 1;
                if column_count < 8 {
                    bail!(self.create_error("the #CHROM line lacks the 8 required columns; separate them with tabs"));
                }
                self.header.columns = Some(line.to_vec());
                return self.set_sample_count(column_count.saturating_sub(9));
            } else if line.starts_with(b"#") {
                self.header.meta.push(line.to_vec());
            } else if self.header.meta.is_empty() {
                let message =
                    format!("{} is not a VCF header; the input must start with ##fileformat", format_excerpt(line));
                bail!(self.create_error(message));
            } else {
                let record = Record::parse_bytes(line).map_err(|error| self.create_error(error))?;
                self.has_pending_record = true;
                return self.set_sample_count(record.iter_genotypes().count());
            }
        }
        if self.header.meta.is_empty() {
            bail!("{}: the input is empty; check the command that should have written it", self.get_name());
        }
        bail!(self.create_error("the header is truncated before its #CHROM line; copy or generate the file again"))
    }

    fn set_sample_count(&mut self, count: usize) -> Result<()> {
        if count > MAX_SAMPLES {
            bail!(
                self.create_error(format!("{count} samples exceed the limit of {MAX_SAMPLES}; use `bcftools view -s`"))
            );
        }
        self.sample_count = count;
        Ok(())
    }

    pub fn is_bcf(&self) -> bool {
        self.bcf_state.is_some()
    }

    /// Makes `next_entry` skip the decoding of BCF records that hold no SV.
    pub fn skip_non_sv_decoding(&mut self) {
        self.skips_non_sv_decoding = true;
    }

    /// Whether the input is BCF with the dictionary indexes that `bcf::Encoder` assigns to its header.
    pub(super) fn has_copyable_records(&self) -> bool {
        self.bcf_state.as_ref().is_some_and(|(decoder, _)| decoder.has_sequential_indexes)
    }

    /// The next record and its line number.
    pub fn next_record(&mut self) -> Result<Option<(Record<'_>, u64)>> {
        Ok(match self.read_entry(false)? {
            Some((Entry::Text(record), line)) => Some((record, line)),
            _ => None,
        })
    }

    pub fn next_entry(&mut self) -> Result<Option<(Entry<'_>, u64)>> {
        self.read_entry(self.skips_non_sv_decoding)
    }

    fn read_entry(&mut self, skips_non_sv_decoding: bool) -> Result<Option<(Entry<'_>, u64)>> {
        if self.bcf_state.is_none() {
            return Ok(self.read_text_record()?.map(|(record, line)| (Entry::Text(record), line)));
        }
        let Self { lines, bcf_state: Some((decoder, text)), .. } = self else { return Ok(None) };
        let line = lines.count_line();
        let create_read_error = |error| lines.create_error(format_corruption_error(&error));
        if !decoder.read_next_record().map_err(create_read_error)? {
            return Ok(None);
        }
        if let Some(record) = skips_non_sv_decoding.then(|| decoder.peek_non_sv_record()).flatten() {
            return Ok(Some((Entry::NonSv(record), line)));
        }
        decoder.decode_record(text).map_err(create_read_error)?;
        if memchr::memchr(b'\n', text).is_some() {
            bail!(lines.create_error("a BCF record contains a newline; repair or remove it"));
        }
        Ok(Some((Entry::Text(Record::parse_bytes(text).map_err(|error| lines.create_error(error))?), line)))
    }

    fn read_text_record(&mut self) -> Result<Option<(Record<'_>, u64)>> {
        if !std::mem::take(&mut self.has_pending_record) && !self.lines.read_next_line()? {
            return Ok(None);
        }
        let record = Record::parse_bytes(self.lines.get_line());
        if !self.lines.is_terminated() && !record.as_ref().is_ok_and(|record| self.is_complete(record)) {
            bail!(self.create_error("the last line is truncated; copy or generate the file again"));
        }
        Ok(Some((record.map_err(|error| self.create_error(error))?, self.lines.get_line_number())))
    }

    /// Whether an unterminated last line has all its columns and FORMAT fields.
    fn is_complete(&self, record: &Record) -> bool {
        let count_colons = |column: &[u8]| memchr::memchr_iter(b':', column).count();
        let columns: Vec<_> = record.iter_format_and_samples().collect();
        let fields_present = match columns.as_slice() {
            [format, .., last] => count_colons(last) >= count_colons(format) || matches!(*last, b"." | b"./."),
            _ => true,
        };
        let ends_in_separator = record.line.last().is_some_and(|byte| b"\t:,=/|".contains(byte));
        columns.len().saturating_sub(1) >= self.sample_count && fields_present && !ends_in_separator
    }

    pub fn get_header(&self) -> &Header {
        &self.header
    }

    /// The sample names, or 1-based column numbers if there is no `#CHROM` line.
    pub fn list_samples(&self) -> Vec<String> {
        match self.header.columns {
            Some(_) => self.header.list_samples(),
            None => (1..=self.sample_count).map(|column| column.to_string()).collect(),
        }
    }

    pub fn get_name(&self) -> &str {
        self.lines.get_name()
    }

    pub fn create_error(&self, message: impl std::fmt::Display) -> anyhow::Error {
        self.lines.create_error(message)
    }
}
