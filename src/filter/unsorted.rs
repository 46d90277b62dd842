//! Filters an unsorted file: scores its SVs in sorted order, then writes all records in input order.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::batch::RecordSource;
use super::pipeline;
use super::processor::BatchProcessor;
use super::summary::Summary;
use crate::io::contig_map::ContigMap;
use crate::io::vcf::{Column, Entry, Record, Source, Writer};

const WRITE_BUFFER_BYTES: usize = 1 << 18;

struct SortedRecords {
    name: String,
    /// Line numbers and lines.
    records: std::vec::IntoIter<(u64, Vec<u8>)>,
    current_line: Vec<u8>,
}

impl RecordSource for SortedRecords {
    fn next_entry(&mut self) -> Result<Option<(Entry<'_>, u64)>> {
        let Some((line_number, line)) = self.records.next() else { return Ok(None) };
        self.current_line = line;
        Ok(Some((Entry::Text(Record::parse_bytes(&self.current_line)?), line_number)))
    }

    fn get_name(&self) -> &str {
        &self.name
    }
}

pub fn filter_unsorted(
    input: &Source,
    mut contigs: ContigMap,
    processor: &Arc<BatchProcessor>,
    worker_count: usize,
    writer: &mut Writer,
) -> Result<Summary> {
    let mut reader = input.open_reader()?;
    let mut sv_records = Vec::new();
    while let Some((record, line_number)) = reader.next_record()? {
        if !record.parse_sv_alleles().is_empty() {
            sv_records.push((
                contigs.find_contig(record.get_column(Column::Chrom)),
                record.position,
                line_number,
                record.line.to_vec(),
            ));
        }
    }
    sv_records.sort_unstable();
    let records: Vec<_> = sv_records.into_iter().map(|(.., line_number, line)| (line_number, line)).collect();
    let selected =
        records.iter().filter(|(_, line)| Record::parse_bytes(line).is_ok_and(|record| processor.is_selected(&record)));
    let line_numbers: Vec<_> = selected.map(|&(line_number, _)| line_number).collect();
    let sorted =
        SortedRecords { name: reader.get_name().into(), records: records.into_iter(), current_line: Vec::new() };

    let mut lines = Vec::new();
    let summary = pipeline::run_pipeline(sorted, contigs, processor, worker_count, |text| {
        lines.extend(text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec));
        Ok(())
    })?;
    let mut annotated: Vec<_> = line_numbers.into_iter().zip(lines).collect();
    annotated.sort_unstable_by_key(|&(line_number, _)| line_number);

    let (mut reader, mut annotated, mut text) = (input.open_reader()?, annotated.into_iter().peekable(), Vec::new());
    while let Some((record, line_number)) = reader.next_record()? {
        match annotated.next_if(|(sv_line_number, _)| *sv_line_number == line_number) {
            Some((_, line)) => text.extend(line),
            None if !processor.is_selected(&record) => {}
            None => processor.write_other_lines(&[record.line, b"\n"].concat(), &mut text)?,
        }
        if text.len() >= WRITE_BUFFER_BYTES {
            writer.write_records(&std::mem::take(&mut text))?;
        }
    }
    ensure!(annotated.next().is_none(), "{}: the file changed during the run; run svpipe again", reader.get_name());
    writer.write_records(&text)?;
    Ok(summary)
}
