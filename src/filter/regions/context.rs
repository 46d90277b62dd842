//! Extracts the selected records with their context: the rest of their loci, and the loci of their mates.

use std::io::{BufWriter, Write};

use anyhow::{Context, Result};

use super::RegionFilter;
use crate::filter::batch::compute_record_window;
use crate::genome::{Interval, RegionSet};
use crate::io::temporary_file::TemporaryPath;
use crate::io::vcf::{Column, IndexedVcf, Reader, Source};
use crate::variant::{AltAllele, JUNCTION_TOLERANCE, LARGE_SV_THRESHOLD};

/// No record further than this from a locus can join it.
const LOCUS_REACH: i64 = LARGE_SV_THRESHOLD + 10_000;
const WRITE_ERROR: &str = "cannot buffer the records of the regions; set TMPDIR to a directory with free space";

/// What decides whether an SV record is needed.
struct SvSummary {
    contig: Vec<u8>,
    window: Interval,
    is_selected: bool,
    mates: Vec<(Vec<u8>, Interval)>,
}

/// A copy of `input` with the records that `filter` selects, and every SV record on which their scores depend.
pub fn extract_records(input: &Source, filter: &RegionFilter) -> Result<Source> {
    let reader = input.open_reader()?;
    let index = input.open_index(&reader)?;
    let (loci, queried) = find_needed_loci(input, index.as_ref(), filter)?;
    let (file, path) = TemporaryPath::create_private_file().context(WRITE_ERROR)?;
    let (mut output, mut records) = (BufWriter::new(file), open_regions(input, index.as_ref(), &queried)?);
    output.write_all(&reader.get_header().to_bytes()).context(WRITE_ERROR)?;
    let mut record_count = 0;
    while let Some((record, _)) = records.next_record()? {
        let is_context = || {
            let alleles = record.parse_sv_alleles();
            !alleles.is_empty()
                && loci.overlaps_interval(
                    record.get_column(Column::Chrom),
                    compute_record_window(record.position, &alleles),
                )
        };
        if filter.selects_record(&record) || is_context() {
            output.write_all(record.line).and_then(|()| output.write_all(b"\n")).context(WRITE_ERROR)?;
            record_count += 1;
        }
    }
    // Without `#CHROM` or a record, the header would appear truncated.
    if record_count == 0 && reader.get_header().columns.is_none() {
        output.write_all(b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n").context(WRITE_ERROR)?;
    }
    output.flush().context(WRITE_ERROR)?;
    Ok(Source::from_copy(path, format!("{} (its selected regions)", reader.get_name())))
}

fn open_regions(input: &Source, index: Option<&IndexedVcf>, regions: &RegionSet) -> Result<Reader> {
    index.map_or_else(|| input.open_reader(), |index| index.query_regions(regions))
}

/// Returns the needed loci, and regions that cover both them and those of `filter`. With an index, the query grows
/// until it covers every record that could join a needed locus.
fn find_needed_loci(
    input: &Source,
    index: Option<&IndexedVcf>,
    filter: &RegionFilter,
) -> Result<(RegionSet, RegionSet)> {
    let mut queried = RegionSet::default();
    filter
        .regions
        .iter()
        .for_each(|(contig, interval)| queried.insert_interval(contig, interval.add_margin(2 * LOCUS_REACH)));
    loop {
        let needed = select_loci(&summarize_svs(open_regions(input, index, &queried)?, filter)?);
        let mut is_complete = true;
        for (contig, locus) in needed.iter() {
            if index.is_some() && !queried.contains_interval(contig, locus.add_margin(LOCUS_REACH)) {
                queried.insert_interval(contig, locus.add_margin(2 * LOCUS_REACH + locus.len()));
                is_complete = false;
            }
        }
        if is_complete {
            return Ok((needed, queried));
        }
    }
}

fn summarize_svs(mut reader: Reader, filter: &RegionFilter) -> Result<Vec<SvSummary>> {
    let mut summaries = Vec::new();
    while let Some((record, _)) = reader.next_record()? {
        let alleles = record.parse_sv_alleles();
        if !alleles.is_empty() {
            let mates = alleles.iter().filter_map(AltAllele::as_sv).filter_map(|sv| sv.mate.as_ref()).map(|mate| {
                let offset = mate.position.get_end_offset();
                (mate.contig.clone(), Interval::new(offset, offset).add_margin(JUNCTION_TOLERANCE))
            });
            summaries.push(SvSummary {
                contig: record.get_column(Column::Chrom).into(),
                window: compute_record_window(record.position, &alleles),
                is_selected: filter.selects_record(&record),
                mates: mates.collect(),
            });
        }
    }
    Ok(summaries)
}

/// The loci of the selected records and, transitively, of the mates of the records in those loci.
fn select_loci(summaries: &[SvSummary]) -> RegionSet {
    let (mut loci, mut needed) = (RegionSet::default(), RegionSet::default());
    summaries.iter().for_each(|sv| loci.insert_interval(&sv.contig, sv.window));
    let mut pending: Vec<_> = summaries.iter().filter(|sv| sv.is_selected).map(|sv| (&sv.contig, sv.window)).collect();
    let mut breakends: Vec<_> = summaries.iter().filter(|sv| !sv.mates.is_empty()).collect();
    while !pending.is_empty() {
        for (contig, window) in pending.drain(..) {
            let overlapping = loci.get_intervals(contig).into_iter().flat_map(|loci| loci.find_overlapping(window));
            needed.insert_interval(contig, overlapping.fold(window, Interval::merge_with));
        }
        for sv in breakends.extract_if(.., |sv| needed.overlaps_interval(&sv.contig, sv.window)) {
            pending.extend(sv.mates.iter().map(|(contig, window)| (contig, *window)));
        }
    }
    needed
}
