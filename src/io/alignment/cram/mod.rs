//! CRAM 3 with a CRAI index. The reference comes only from --reference; nothing is downloaded.
//!
//! noodles supplies the file header, the index and the compression codecs. Records are decoded here, because its
//! record decoder needs whole contigs in memory and decompresses every block, quality scores included.

mod block;
mod container;
mod encoding;
mod index;
mod record;
mod slice;

use std::borrow::Cow;
use std::cell::OnceCell;

use std::io::{self, BufReader, Read};
use std::num::NonZero;

use anyhow::{Context, Result, anyhow, bail, ensure};
use noodles::cram;

use super::AlignmentPath;
use super::header::Header;
use super::query::{FileContigs, Query, RecordVisitor};
use super::sink::RawAlignment;
use crate::genome::Interval;
use crate::io::alignment::path::{ByteReader, ByteSource};
use crate::io::fasta::ReferenceGenome;
use crate::io::remote::is_transfer_error;
use container::{CompressionHeader, ContainerHeader, SliceBlocks, SliceContigs, SliceHeader};
use index::CramIndex;
use record::Record;

/// The container that ends every complete file (CRAM 3 specification, section 9).
const EOF_CONTAINER: &[u8] =
    b"\x0f\0\0\0\xff\xff\xff\xff\x0f\xe0\x45\x4f\x46\0\0\0\0\x01\0\x05\xbd\xd9\x4f\0\x01\0\x06\x06\x01\0\x01\0\x01\0\xee\x63\x01\x4b";
const REFERENCE_REMEDY: &str = "give the FASTA that this CRAM was compressed with";

pub struct Cram {
    source: ByteSource,
    index: CramIndex,
    /// The `@SQ M5` of each contig.
    contig_md5s: Vec<Option<NonZero<u128>>>,
    read_group_ids: Vec<Vec<u8>>,
}

impl Cram {
    pub fn open_file(location: &AlignmentPath, source: ByteSource) -> Result<(Header, Self)> {
        let mut reader = BufReader::new(source.open_reader()?);
        let (major_version, text) = read_header(&mut reader).context("its header is damaged; copy it again")?;
        if major_version != 3 {
            bail!("this is CRAM {major_version}; convert it to CRAM 3 with `samtools view -C`");
        }
        let file_length = source.check_eof_marker(EOF_CONTAINER)?;
        let header = Header::parse_bytes(&text);
        header.check_aligned()?;
        let index_file = location.find_index(&["crai"])?;
        let index = CramIndex::open_file(&index_file.path, header.contigs.len(), file_length, &mut reader)
            .with_context(|| {
                format!("the index {} is stale or belongs to another file; run `samtools index`", index_file.name)
            })?;
        let parse_md5 = |text: &[u8]| NonZero::new(u128::from_str_radix(str::from_utf8(text).ok()?, 16).ok()?);
        let contig_md5s = header.contigs.iter().map(|contig| parse_md5(contig.md5.as_ref()?)).collect();
        let read_group_ids = header.read_groups.iter().map(|group| group.id.clone()).collect();
        Ok((header, Self { source, index, contig_md5s, read_group_ids }))
    }

    /// Fails if a contig has records that need the reference, and `reference` lacks it.
    pub fn check_reference(&self, contigs: FileContigs, reference: Option<&ReferenceGenome>) -> Result<()> {
        let mut reader = BufReader::new(self.source.open_reader()?);
        let mut checked_offset = None;
        for (contig, offset) in self.index.list_first_containers() {
            let Err(missing_contig_error) = require_reference(reference, contigs, contig) else { continue };
            let mut needs_fasta = || -> Result<bool> {
                let (container, compression) = read_container(&mut reader, offset)?;
                let Some(&slice_offset) = container.slice_offsets.last() else { return Ok(false) };
                Ok(SliceHeader::read_at(&mut reader, slice_offset)?.needs_fasta(&compression))
            };
            if checked_offset.replace(offset) != Some(offset)
                && needs_fasta().map_err(|error| format_read_error(contigs.get_name(contig), &error))?
            {
                return Err(missing_contig_error);
            }
        }
        Ok(())
    }

    /// Visits each mapped record that overlaps `query`, once.
    pub fn scan_records(&self, query: &Query, reference: Option<&ReferenceGenome>, visit: RecordVisitor) -> Result<()> {
        let mut containers = Vec::new();
        for &(contig, interval) in &query.intervals {
            containers.extend(self.index.find_containers(contig, interval).map(|offset| (offset, contig, interval)));
        }
        containers.sort_by_key(|&(offset, ..)| offset);
        containers.dedup_by_key(|&mut (offset, ..)| offset);
        let mut reader = BufReader::new(self.source.open_reader()?);
        for (offset, contig, interval) in containers {
            let format_error = |error| format_read_error(&query.contigs.format_region(contig, interval), &error);
            let (container, compression) = read_container(&mut reader, offset).map_err(format_error)?;
            for slice_offset in container.slice_offsets {
                let header = SliceHeader::read_at(&mut reader, slice_offset).map_err(format_error)?;
                match header.contigs {
                    SliceContigs::Single(contig) if query.overlaps_interval(contig, header.interval) => {}
                    SliceContigs::Multiple => {}
                    _ => continue,
                }
                let blocks = header.read_blocks(&mut reader, &compression).map_err(format_error)?;
                let records = slice::decode_records(&compression, &header, &blocks, query).map_err(format_error)?;
                let slice = SliceContext { compression: &compression, header: &header, blocks: &blocks };
                self.visit_records(&records, &slice, query.contigs, reference, visit)?;
            }
        }
        Ok(())
    }

    fn visit_records(
        &self,
        records: &[Record],
        slice: &SliceContext,
        contigs: FileContigs,
        reference: Option<&ReferenceGenome>,
        visit: RecordVisitor,
    ) -> Result<()> {
        let mut verified_contig = None;
        for record in records {
            let Some((contig, start)) = record.placement.position else { continue };
            let needs_fasta = slice.header.needs_fasta(slice.compression);
            let fasta = needs_fasta.then(|| require_reference(reference, contigs, contig)).transpose()?;
            if let Some(fasta) = fasta.filter(|_| verified_contig.replace(contig) != Some(contig)) {
                self.verify_md5(fasta, slice.header, contigs, contig)?;
            }
            // SEQ is built only if the visitor requests it.
            let sequence = OnceCell::new();
            let build_sequence = || slice.build_sequence(record, fasta, contigs, contig);
            let read_group_id = record.read_group_index.and_then(|index| self.read_group_ids.get(index));
            visit(&RawAlignment {
                flags: record.placement.flags,
                contig,
                start,
                mate: record.mate_position,
                mapq: Some(record.mapq).filter(|&mapq| mapq != u8::MAX),
                name: Some(&record.name[..]).filter(|name| name != b"*"),
                cigar: record.get_packed_cigar(),
                text_tag: &|name| match (&name, read_group_id) {
                    (b"RG", Some(id)) => Some(id.clone()),
                    _ => record.find_text_tag(name).map(<[u8]>::to_vec),
                },
                number_tag: &|name| record.find_integer_tag(name),
                bases: &|range| {
                    let sequence = record.has_sequence.then(|| sequence.get_or_init(build_sequence))?;
                    sequence.as_ref().ok()?.get(range).map(<[u8]>::to_vec)
                },
            });
            sequence.into_inner().transpose()?;
        }
        Ok(())
    }

    /// A slice without an MD5, such as any multi-reference slice, is verified by its whole contig's `@SQ M5`.
    fn verify_md5(
        &self,
        fasta: &ReferenceGenome,
        slice: &SliceHeader,
        contigs: FileContigs,
        contig: usize,
    ) -> Result<()> {
        let (interval, expected) = match (slice.contigs, slice.md5, self.contig_md5s[contig]) {
            (SliceContigs::Single(_), Some(md5), _) => (slice.interval, md5),
            (_, _, Some(md5)) => (Interval::new(0, contigs.get_length(contig)), md5),
            _ => return Ok(()),
        };
        ensure!(
            fasta.compute_md5(contigs.indices[contig], interval)? == Some(expected.get()),
            "{} has a different sequence in {} (MD5 mismatch); {REFERENCE_REMEDY}",
            fasta.get_name(),
            contigs.format_region(contig, interval)
        );
        Ok(())
    }
}

/// What the sequences of a slice's records are built from.
struct SliceContext<'a> {
    compression: &'a CompressionHeader,
    header: &'a SliceHeader,
    blocks: &'a SliceBlocks,
}

impl SliceContext<'_> {
    /// Without `fasta`, uses the embedded reference, which is empty if records store all their bases.
    fn build_sequence(
        &self,
        record: &Record,
        fasta: Option<&ReferenceGenome>,
        contigs: FileContigs,
        contig: usize,
    ) -> Result<Vec<u8>> {
        let interval = record.get_interval();
        let reference_bases: Cow<[u8]> = match fasta {
            Some(fasta) => fasta.fetch_bases(contigs.indices[contig], interval)?.unwrap_or_default().into(),
            None => {
                let offset = (interval.start - self.header.interval.start) as usize;
                self.blocks.embedded_reference.get(offset..).unwrap_or_default().into()
            }
        };
        let sequence = record.build_sequence(&reference_bases, self.compression);
        sequence.map_err(|error| format_read_error(&contigs.format_region(contig, interval), &error))
    }
}

fn require_reference<'a>(
    reference: Option<&'a ReferenceGenome>,
    contigs: FileContigs,
    contig: usize,
) -> Result<&'a ReferenceGenome> {
    let reference = reference.context("this CRAM needs its reference; give it with --reference")?;
    ensure!(
        reference.has_contig(contigs.indices[contig]),
        "it has reads on contig {} of length {}, which {} lacks; {REFERENCE_REMEDY}",
        contigs.get_name(contig),
        contigs.get_length(contig),
        reference.get_name()
    );
    Ok(reference)
}

fn read_container(reader: &mut BufReader<ByteReader>, offset: u64) -> Result<(ContainerHeader, CompressionHeader)> {
    Ok((ContainerHeader::read_at(reader, offset)?, CompressionHeader::read_from(reader)?))
}

fn format_read_error(region: &str, error: &anyhow::Error) -> anyhow::Error {
    if error.downcast_ref().is_some_and(is_transfer_error) {
        return anyhow!("cannot read {region}: {error:#}");
    }
    anyhow!(
        "cannot read {region}: the file is corrupt, or its index is stale ({error}); \
         copy it again and run `samtools index`"
    )
}

/// Returns the major version and the SAM header, and leaves `file` at the first data container.
fn read_header(file: &mut BufReader<ByteReader>) -> io::Result<(u8, Vec<u8>)> {
    let mut reader = cram::io::Reader::new(file);
    let major_version = reader.read_file_definition()?.version().major();
    let mut text = Vec::new();
    if major_version == 3 {
        let mut header_reader = reader.header_reader();
        let mut container = header_reader.container_reader()?;
        let mut text_reader = container.raw_sam_header_reader()?;
        text_reader.read_to_end(&mut text)?;
        text_reader.discard_to_end()?;
        drop(text_reader);
        container.discard_to_end()?;
    }
    Ok((major_version, text))
}
