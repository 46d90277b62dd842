//! Splits the input into batches of whole loci.

use std::ops::Range;

use anyhow::Result;

use super::locus_size::LocusSize;
use super::mates::{MateLink, MateTracker};
use crate::genome::{Interval, Position};
use crate::io::contig_map::ContigMap;
use crate::io::vcf::{Column, Entry, Reader, bcf};
use crate::variant::locus::{self, LocusMembership, LocusTracker};
use crate::variant::{AltAllele, DeclaredSv, DeclaredSvType, Replacement};

/// Small batches keep the workers evenly loaded, but adjacent loci share the blocks that they read. So a batch ends at
/// the first gap of `MIN_BATCH_GAP` after `MIN_BATCH_SV_COUNT`, or at the first locus boundary after either maximum.
const MIN_BATCH_SV_COUNT: usize = 32;
const MIN_BATCH_GAP: i64 = 50_000;
const MAX_BATCH_SV_COUNT: usize = 96;
const MAX_BATCH_BYTES: usize = 1 << 18;

/// A source of records with their line numbers.
pub trait RecordSource {
    fn next_entry(&mut self) -> Result<Option<(Entry<'_>, u64)>>;
    fn get_name(&self) -> &str;
}

impl RecordSource for Reader {
    fn next_entry(&mut self) -> Result<Option<(Entry<'_>, u64)>> {
        Reader::next_entry(self)
    }

    fn get_name(&self) -> &str {
        Reader::get_name(self)
    }
}

/// A record with at least one SV.
pub struct SvRecord {
    /// The byte range in `Batch::text`, without the line terminator.
    pub text: Range<usize>,
    pub contig: Option<usize>,
    pub alleles: Vec<AltAllele>,
    pub mate_link: Option<MateLink>,
}

/// Consecutive lines of the input, and the loci among them.
#[derive(Default)]
pub struct Batch {
    /// In the format that `Writer::write_records` takes.
    pub text: Vec<u8>,
    pub loci: Vec<Vec<SvRecord>>,
    /// Set if the first locus continues the previous batch's last.
    pub warning: Option<String>,
}

#[derive(Debug)]
struct UnsortedInputError;

impl std::fmt::Display for UnsortedInputError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(
            "this record belongs to a locus that was already written, so the input is not sorted; \
             give the file by its path, or pipe it through `bcftools sort`",
        )
    }
}

impl std::error::Error for UnsortedInputError {}

/// Reads all records and passes each batch to `emit_batch`; stops early if that returns false.
pub fn split_batches(
    records: &mut impl RecordSource,
    contigs: &mut ContigMap,
    mut emit_batch: impl FnMut(Batch) -> bool,
) -> Result<()> {
    let name = records.get_name().to_string();
    let (mut loci, mut mates, mut batch) = (LocusTracker::default(), MateTracker::default(), Batch::default());
    let (mut sv_count, mut last_sv_offset, mut locus_size) = (0, 0, LocusSize::default());
    while let Some((entry, line_number)) = records.next_entry()? {
        let add_location = |error: anyhow::Error| error.context(format!("{name}:{line_number}"));
        let (chrom, position, bytes, alleles) = match &entry {
            Entry::Text(record) => {
                (record.get_column(Column::Chrom), record.position, record.line, record.parse_sv_alleles())
            }
            Entry::NonSv(record) => (record.chrom, record.position, record.bytes, Vec::new()),
        };
        let contig = if alleles.is_empty() {
            contigs.find_contig(chrom)
        } else {
            contigs.resolve_contig(chrom, position).map_err(add_location)?
        };
        let joins_locus = match contig.filter(|_| !alleles.is_empty()) {
            Some(contig) => match loci.add_window(contig, compute_record_window(position, &alleles)) {
                LocusMembership::OverlapsClosedLocus => return Err(add_location(UnsortedInputError.into())),
                placement => placement == LocusMembership::Joins,
            },
            None if position.is_overflowed() => loci.is_open(),
            None => {
                loci.advance_to(contig, position.get_end_offset());
                loci.is_open()
            }
        };
        let reached_limit = locus_size.find_reached_limit().filter(|_| joins_locus);
        if !joins_locus || reached_limit.is_some() {
            let is_after_gap = (position.get_end_offset() - last_sv_offset).abs() >= MIN_BATCH_GAP;
            let max_sv_count = if is_after_gap { MIN_BATCH_SV_COUNT } else { MAX_BATCH_SV_COUNT };
            if reached_limit.is_some() || sv_count >= max_sv_count || batch.text.len() >= MAX_BATCH_BYTES {
                sv_count = 0;
                if !emit_batch(std::mem::take(&mut batch)) {
                    return Ok(());
                }
                batch.warning = reached_limit.map(|limit| {
                    format!(
                        "{name}:{line_number}: the locus has reached the limit of {limit} and is split here, \
                 so an allele with records on both sides may pass twice"
                    )
                });
            }
            locus_size = LocusSize::default();
        }
        locus_size.add_entry(&entry, &alleles);
        let text = batch.text.len()..batch.text.len() + bytes.len();
        batch.text.extend_from_slice(bytes);
        let Entry::Text(record) = entry else { continue };
        batch.text.push(b'\n');
        if !alleles.is_empty() {
            (sv_count, last_sv_offset) = (sv_count + 1, position.get_end_offset());
            let sv_record = SvRecord { text, contig, mate_link: mates.link_record(&record, &alleles), alleles };
            match batch.loci.last_mut() {
                Some(locus) if joins_locus => locus.push(sv_record),
                _ => batch.loci.push(vec![sv_record]),
            }
        }
    }
    contigs.check_any_found()?;
    emit_batch(batch);
    Ok(())
}

pub fn compute_record_window(position: Position, alleles: &[AltAllele]) -> Interval {
    let start = position.get_end_offset();
    let svs = alleles.iter().filter_map(AltAllele::as_sv).filter(|sv| sv.sv_type != DeclaredSvType::Bnd);
    // The window starts at POS, by which the input is sorted, and so includes any padding.
    let get_length = |sv: &DeclaredSv| {
        let size = sv.size.unwrap_or(0);
        sv.replacement.as_ref().map_or(size, |Replacement { span, .. }| span.start - start + size.max(span.len()))
    };
    let windows = svs.map(|sv| locus::compute_locus_window(start, get_length(sv)));
    windows.fold(locus::compute_locus_window(start, 0), Interval::merge_with)
}

/// Reads the whole file to check that its order permits streaming. This also reports a malformed line before any output.
/// Every record of a VCF file is added to `schema`, so that no other pass is needed before the output starts.
pub fn can_stream(mut reader: Reader, mut contigs: ContigMap, schema: Option<&mut bcf::Schema>) -> Result<bool> {
    reader.skip_non_sv_decoding();
    let mut records = InspectedRecords { reader, schema };
    match split_batches(&mut records, &mut contigs, |_| true) {
        Err(error) if error.is::<UnsortedInputError>() => {
            while records.schema.is_some() && records.next_entry()?.is_some() {}
            Ok(false)
        }
        other => other.map(|()| true),
    }
}

struct InspectedRecords<'a> {
    reader: Reader,
    schema: Option<&'a mut bcf::Schema>,
}

impl RecordSource for InspectedRecords<'_> {
    fn next_entry(&mut self) -> Result<Option<(Entry<'_>, u64)>> {
        let entry = self.reader.next_entry()?;
        if let (Some(schema), Some((Entry::Text(record), _))) = (&mut self.schema, &entry) {
            schema.add_record(record);
        }
        Ok(entry)
    }

    fn get_name(&self) -> &str {
        self.reader.get_name()
    }
}
