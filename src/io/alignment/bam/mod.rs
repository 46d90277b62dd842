//! BAM with a BAI or CSI index.

mod cursor;
mod index;

use std::io::{self, Read};
use std::ops::Range;

use anyhow::{Context, Result, anyhow};
use noodles::bam;
use noodles::bgzf::{self, VirtualPosition};
use noodles::sam::alignment::record::data::field::Value;

use super::AlignmentPath;
use super::cigar::is_simple_and_ends_before;
use super::header::Header;
use super::path::{ByteReader, ByteSource, IndexFile};
use super::query::{Query, RecordVisitor};
use super::sink::{RawAlignment, to_zero_based};
use crate::genome::{Contig, Interval};
use crate::io::remote::is_transfer_error;
use crate::io::text::BGZF_EOF;
use cursor::{Cursor, decode_bases};
use index::BamIndex;
pub use index::IndexCache;

pub struct Bam {
    source: ByteSource,
    index_file: IndexFile,
    index: BamIndex,
}

impl Bam {
    pub fn open_file(location: &AlignmentPath, source: ByteSource, index_cache: &IndexCache) -> Result<(Header, Self)> {
        let mut reader = bam::io::Reader::new(source.open_reader()?);
        let header = read_header(&mut reader);
        let file_length = match &header {
            Err(error) if is_transfer_error(error) => return Err(anyhow!("{error}")),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => 0,
            _ => source.check_eof_marker(&BGZF_EOF)?,
        };
        let header = header.context("this is not BAM, or its header is damaged; give sorted, indexed reads")?;
        header.check_aligned()?;
        let index_file = location.find_index(&["csi", "bai"])?;
        let index = BamIndex::open_file(&index_file.path, index_cache.clone())
            .with_context(|| format!("cannot read the index {}; run `samtools index` again", index_file.name))?;
        let bam = Self { source, index_file, index };
        bam.check_index(reader.into_inner(), header.contigs.len(), file_length)
            .map_err(|error| bam.format_read_error(&error))?;
        Ok((header, bam))
    }

    /// A current index starts at the file's first record and ends after its last record with a position.
    fn check_index(
        &self,
        reader: bgzf::io::Reader<ByteReader>,
        contig_count: usize,
        file_length: u64,
    ) -> io::Result<()> {
        let indexed_count = self.index.count_contigs();
        if indexed_count != contig_count {
            return Err(io::Error::other(format!(
                "the index has {indexed_count} contigs and the header {contig_count}"
            )));
        }
        let (first, mut cursor) = (reader.virtual_position(), Cursor::new(reader));
        let Range { start, end } = self.index.record_range.clone().unwrap_or(first..first);
        if start < end && cursor.load_record(start)?.is_none() {
            return Err(io::Error::other("the index starts past the last read"));
        }
        if end.compressed() >= file_length {
            return Err(io::Error::other("the index runs past the end of the file"));
        }
        if cursor.load_record(end)?.is_some_and(|record| record.reference_sequence_id().is_some()) {
            return Err(io::Error::other("the file has records after the last indexed one"));
        }
        Ok(())
    }

    fn format_read_error(&self, error: &io::Error) -> anyhow::Error {
        if is_transfer_error(error) {
            return anyhow!("{error}");
        }
        anyhow!(
            "the file is corrupt, or the index {} is stale or belongs to another file ({error}); \
             run `samtools index` again, and if that fails, copy or make the file again",
            self.index_file.name
        )
    }

    /// Visits each record that may overlap `query`, once.
    pub fn scan_records(&self, query: &Query, visit: RecordVisitor) -> Result<()> {
        let mut cursor = Cursor::new(bgzf::io::Reader::new(self.source.open_reader()?));
        for intervals in query.intervals.chunk_by(|a, b| a.0 == b.0) {
            let mut resume_offset = VirtualPosition::MIN;
            for &(contig, interval) in intervals {
                self.scan_interval(&mut cursor, contig, interval, &mut resume_offset, visit)
                    .map_err(|error| self.format_read_error(&error))
                    .with_context(|| format!("cannot read {}", query.contigs.format_region(contig, interval)))?;
            }
        }
        Ok(())
    }

    /// Records before `resume_offset` were visited for an earlier interval, or end before it.
    fn scan_interval(
        &self,
        cursor: &mut Cursor,
        contig: usize,
        interval: Interval,
        resume_offset: &mut VirtualPosition,
        visit: RecordVisitor,
    ) -> io::Result<()> {
        for chunk in self.index.find_chunks(contig, interval)? {
            let mut offset = chunk.start.max(*resume_offset);
            while offset < chunk.end {
                let is_on_contig =
                    |record: &bam::RecordRef| matches!(record.reference_sequence_id(), Some(Ok(id)) if id == contig);
                let Some(record) = cursor.load_record(offset)?.filter(is_on_contig) else {
                    return Err(io::Error::other("an index offset points to a record of another contig"));
                };
                let start = record.alignment_start().transpose()?.map_or(0, to_zero_based);
                if start >= interval.end {
                    return Ok(());
                }
                // The index has a resolution of 16 kb, so many records end before the interval.
                if !is_simple_and_ends_before(record.cigar().as_bytes(), start, interval.start) {
                    visit_record(&record, contig, start, visit)?;
                }
                offset = cursor.skip_record();
                *resume_offset = offset;
            }
        }
        Ok(())
    }
}

fn visit_record(record: &bam::RecordRef, contig: usize, start: i64, visit: RecordVisitor) -> io::Result<()> {
    visit(&RawAlignment {
        flags: record.flags(),
        contig,
        start,
        mate: (record.mate_reference_sequence_id().transpose()?)
            .zip(record.mate_alignment_start().transpose()?.map(to_zero_based)),
        mapq: record.mapping_quality().map(u8::from),
        name: record.name().map(|name| name.as_ref()),
        cigar: record.cigar().as_bytes(),
        text_tag: &|tag| match record.data().get(&tag) {
            Some(Ok(Value::String(text))) => Some(text.to_vec()),
            _ => None,
        },
        number_tag: &|tag| record.data().get(&tag)?.ok()?.as_int(),
        bases: &|range| decode_bases(record, range),
    });
    Ok(())
}

fn read_header(reader: &mut bam::io::Reader<bgzf::io::Reader<ByteReader>>) -> io::Result<Header> {
    let mut header_reader = reader.header_reader();
    if header_reader.read_magic_number()? != *b"BAM\x01" {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "wrong magic number"));
    }
    let mut text = Vec::new();
    let mut text_reader = header_reader.raw_sam_header_reader()?;
    text_reader.read_to_end(&mut text)?;
    text_reader.discard_to_end()?;
    let mut header = Header::parse_bytes(&text);
    // Records refer to the binary list of contigs; the text may omit the @SQ lines.
    let mut text_contigs = std::mem::take(&mut header.contigs).into_iter();
    for (name, contig) in header_reader.read_reference_sequences()? {
        let aliases =
            text_contigs.next().filter(|contig| name == contig.name).map_or(Vec::new(), |contig| contig.aliases);
        header.contigs.push(Contig { name: name.into(), length: contig.length().get() as i64, aliases, md5: None });
    }
    Ok(header)
}
