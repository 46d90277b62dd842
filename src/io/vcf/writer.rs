//! Writes lines of VCF as text, BGZF or BCF, optionally with an index.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use noodles::bgzf::{self, io::writer::CompressionLevel};
use noodles::csi::binning_index::index::reference_sequence::bin::Chunk;

use super::index::{IndexBuilder, IndexKind};
use super::{Column, Header, Reader, Record, bcf};
use crate::genome::{Interval, Position};
use crate::io::atomic_file::AtomicFile;

const DEFAULT_LEVEL: u8 = 6;

/// An output type in bcftools' syntax: `v`, `z`, `u` or `b`, and a compression level.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Format {
    pub binary: bool,
    /// The BGZF level, if compressed.
    pub level: Option<u8>,
}

impl Format {
    /// As in bcftools, a known suffix decides the type, and only the level is kept.
    pub fn for_path(self, path: &Path) -> Self {
        let (name, level) = (path.to_string_lossy().to_lowercase(), self.level.or(Some(DEFAULT_LEVEL)));
        match () {
            () if name.ends_with(".bcf") && self.binary => self,
            () if name.ends_with(".bcf") => Self { binary: true, level },
            () if name.ends_with(".vcf.gz") || name.ends_with(".vcf.bgz") => Self { binary: false, level },
            () if name.ends_with(".vcf") => Self::default(),
            () => self,
        }
    }
}

impl FromStr for Format {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match *text.as_bytes() {
            [kind @ (b'v' | b'u')] => Ok(Self { binary: kind == b'u', level: None }),
            [kind @ (b'z' | b'b')] => Ok(Self { binary: kind == b'b', level: Some(DEFAULT_LEVEL) }),
            [kind @ (b'z' | b'b'), digit @ b'0'..=b'9'] => Ok(Self { binary: kind == b'b', level: Some(digit - b'0') }),
            _ => {
                Err("write v (VCF), z (compressed VCF), u (BCF) or b (compressed BCF); z and b take a level, as in z1")
            }
        }
    }
}

pub struct Destination {
    /// `-` is standard output.
    pub path: PathBuf,
    pub format: Format,
    pub index: Option<IndexKind>,
}

impl Destination {
    /// Every path that a writer creates, replaces or removes.
    pub fn list_paths(&self) -> Vec<PathBuf> {
        let index_kinds = IndexKind::ALL.into_iter().filter(|_| self.index.is_some());
        [self.path.clone()].into_iter().chain(index_kinds.map(|kind| kind.build_path(&self.path))).collect()
    }
}

pub struct Writer {
    path: PathBuf,
    file: AtomicFile,
    /// Compresses into memory. If it owned the file, dropping it would append the EOF block to a failed run's output.
    compressor: Option<bgzf::io::Writer<BlockBuffer>>,
    /// Buffered until the first records, so that a run that fails early writes nothing.
    header: Vec<u8>,
    encoder: Option<bcf::Encoder>,
    accepts_bcf_records: bool,
    index: Option<(IndexBuilder, AtomicFile)>,
}

impl Writer {
    pub fn create_file(destination: &Destination, header: &Header) -> Result<Self> {
        let Destination { path, format, index } = destination;
        let (encoder, header) = match format.binary {
            true => bcf::Encoder::new(header).map(|(encoder, start)| (Some(encoder), start))?,
            false => (None, header.to_bytes()),
        };
        let file = AtomicFile::create_file(path)?;
        let compressor = format.level.and_then(CompressionLevel::new).map(|level| {
            bgzf::io::writer::Builder::default().set_compression_level(level).build_from_writer(BlockBuffer::default())
        });
        let index = match *index {
            Some(kind) => Some((IndexBuilder::new(kind), AtomicFile::create_file(&kind.build_path(path))?)),
            None => None,
        };
        Ok(Self { path: path.clone(), file, compressor, header, encoder, accepts_bcf_records: false, index })
    }

    /// From BCF to BCF, records that hold no SV need not be decoded.
    pub fn enable_passthrough(&mut self, reader: &mut Reader) {
        if self.encoder.is_some() && reader.has_copyable_records() {
            reader.skip_non_sv_decoding();
            self.accepts_bcf_records = true;
        }
    }

    /// Writes complete lines and, after `enable_passthrough`, marked BCF records.
    pub fn write_records(&mut self, mut text: &[u8]) -> Result<()> {
        let header = std::mem::take(&mut self.header);
        self.write_bytes(&header)?;
        if self.encoder.is_none() && self.index.is_none() {
            return self.write_bytes(text);
        }
        let mut pending = Vec::new();
        while !text.is_empty() {
            let (chrom, interval) =
                match self.encoder.as_ref().filter(|_| self.accepts_bcf_records && text[0] == bcf::RECORD_MARK) {
                    Some(encoder) => {
                        encoder.copy_record(&mut text, &mut pending).context("a BCF record is incomplete")?
                    }
                    None => move_line(&mut text, self.encoder.as_mut(), &mut pending, self.file.get_name())?,
                };
            // Records accumulate in `pending` unless the index needs the offset of each.
            if let (Some((index, _)), Some(compressor)) = (&mut self.index, &mut self.compressor) {
                let start = compressor.virtual_position();
                compressor.write_all(&pending)?;
                pending.clear();
                index.add_record(chrom, interval, Chunk::new(start, compressor.virtual_position())).with_context(
                    || format_record_location(self.file.get_name(), chrom, Position::after_offset(interval.start)),
                )?;
            }
        }
        self.write_bytes(&pending)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(compressor) = &mut self.compressor else { return self.file.write_bytes(bytes) };
        compressor.write_all(bytes)?;
        self.file.write_bytes(&compressor.get_ref().0.take())
    }

    pub fn finish_output(mut self) -> Result<()> {
        self.write_records(b"")?;
        let last_blocks = self.compressor.map_or(Ok(BlockBuffer::default()), bgzf::io::Writer::finish)?;
        self.file.write_and_commit(&last_blocks.0.take())?;
        let Some((index, index_file)) = self.index else { return Ok(()) };
        // An index in the other format belongs to the replaced file, and bcftools might prefer it.
        for kind in IndexKind::ALL.into_iter().filter(|&kind| kind != index.kind) {
            std::fs::remove_file(kind.build_path(&self.path)).ok();
        }
        let mut bytes = Vec::new();
        index.write_index(&mut bytes, self.encoder.as_ref())?;
        index_file.write_and_commit(&bytes)
    }
}

/// Moves the first line of `text` to `out`. Returns its contig, and its interval.
fn move_line<'a>(
    text: &mut &'a [u8],
    encoder: Option<&mut bcf::Encoder>,
    out: &mut Vec<u8>,
    name: &str,
) -> Result<(&'a [u8], Interval)> {
    let line;
    (line, *text) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
    let record = Record::parse_bytes(&line[..line.len() - 1])?;
    let (chrom, interval) = (record.get_column(Column::Chrom), record.compute_interval());
    match encoder {
        Some(encoder) => encoder
            .encode_record(&record, interval, out)
            .with_context(|| format_record_location(name, chrom, record.position))?,
        None => out.extend_from_slice(line),
    }
    Ok((chrom, interval))
}

fn format_record_location(name: &str, chrom: &[u8], position: Position) -> String {
    format!("{name}: the record at {}:{position}", String::from_utf8_lossy(chrom))
}

/// Compressed blocks that are yet to be written. A `Cell`, as the compressor lends it only by shared reference.
#[derive(Default)]
struct BlockBuffer(Cell<Vec<u8>>);

impl Write for BlockBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
