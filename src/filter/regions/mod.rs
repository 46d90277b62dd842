//! `-r` and `-R`: which records are written, and which others are needed to score them as in a run on the whole file.

mod context;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::genome::{ContigDictionary, Interval, Position, RegionSet, normalize_contig_name};
use crate::io::bed::{parse_coordinate, read_bed};
use crate::io::text::{LineReader, format_excerpt};
use crate::io::vcf::{Column, Header, Record, Section};
pub use context::extract_records;

/// POS 0 denotes the telomere.
const WHOLE_CONTIG: Interval = Interval::new(-1, Position::MAX.get_end_offset());

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum OverlapRule {
    /// POS is in a region
    #[value(alias = "0")]
    Pos,
    /// The record's reference bases overlap a region
    #[default]
    #[value(alias = "1")]
    Record,
    /// The same, without the leading bases that REF shares with every ALT
    #[value(alias = "2")]
    Variant,
}

#[derive(Default)]
pub struct RegionSettings {
    pub list: Option<String>,
    pub file: Option<PathBuf>,
    pub rule: OverlapRule,
}

pub struct RegionFilter {
    regions: RegionSet,
    rule: OverlapRule,
}

impl RegionFilter {
    /// `None` if no region is given.
    pub fn new(settings: &RegionSettings, header: &Header, contigs: &ContigDictionary) -> Result<Option<Self>> {
        let declared = header
            .list_definitions(Section::Contig)
            .map(|(_, definition)| normalize_contig_name(definition.id.as_bytes()));
        let declared: std::collections::HashSet<_> = declared.collect();
        let is_contig =
            |name: &[u8]| contigs.find_contig(name).is_some() || declared.contains(&normalize_contig_name(name));
        let regions = match (&settings.list, &settings.file) {
            (Some(list), _) => parse_region_list(list, is_contig).context("--regions")?,
            (_, Some(path)) => {
                let regions = read_region_file(path)?;
                ensure!(
                    regions.iter().next().is_none() || regions.iter().any(|(contig, _)| is_contig(contig)),
                    "{}: none of its contigs is in the calls or the reads; use regions of the same reference",
                    path.display()
                );
                regions
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { regions, rule: settings.rule }))
    }

    pub fn selects_record(&self, record: &Record) -> bool {
        // Regions that start at the first base include the telomere.
        let (start, interval) = (record.position.get_start_offset().max(0), record.compute_interval());
        let interval = match self.rule {
            OverlapRule::Pos => Interval::new(start, start + 1),
            OverlapRule::Record => Interval::new(start, interval.end.max(1)),
            OverlapRule::Variant => {
                let reference = record.get_column(Column::Ref);
                let shared_lengths =
                    record.iter_alts().map(|alt| reference.iter().zip(alt).take_while(|(a, b)| a == b).count());
                let variant_start = start + shared_lengths.min().unwrap_or(0) as i64;
                // An insertion must have a base of the region on each side.
                if variant_start >= interval.end {
                    return self.regions.contains_interval(
                        record.get_column(Column::Chrom),
                        Interval::new(interval.end - 1, interval.end + 1),
                    );
                }
                Interval::new(variant_start, interval.end)
            }
        };
        self.regions.overlaps_interval(record.get_column(Column::Chrom), interval)
    }
}

/// Parses comma-separated `CONTIG`, `CONTIG:POS`, `CONTIG:START-END` and `CONTIG:START-`.
fn parse_region_list(list: &str, is_contig: impl Fn(&[u8]) -> bool) -> Result<RegionSet> {
    let mut regions = RegionSet::default();
    for text in list.split(',').map(str::trim).filter(|text| !text.is_empty()) {
        let (contig, interval) = match text.rsplit_once(':') {
            Some((contig, range)) if !is_contig(text.as_bytes()) => {
                let (start, end) = range.split_once('-').unwrap_or((range, range));
                (contig, parse_range(start, Some(end).filter(|end| !end.is_empty()))?)
            }
            _ => (text, WHOLE_CONTIG),
        };
        ensure!(
            is_contig(contig.as_bytes()),
            "contig {contig:?} is in neither the calls nor the reads; write CONTIG:START-END with no commas in the numbers"
        );
        regions.insert_interval(contig.as_bytes(), interval);
    }
    ensure!(regions.iter().next().is_some(), "the list is empty; write CONTIG or CONTIG:START-END");
    Ok(regions)
}

/// From 1-based, inclusive positions.
fn parse_range(start: &str, end: Option<&str>) -> Result<Interval> {
    // A POS may have overflowed beyond what BED allows.
    let parse_position = |text: &str| {
        text.parse()
            .ok()
            .and_then(Position::new)
            .map_or_else(|| parse_coordinate(text), |position| Ok(position.get_end_offset()))
    };
    let (start, end) = (parse_position(start)?, end.map_or(Ok(WHOLE_CONTIG.end), parse_position)?);
    ensure!(start <= end, "the start {start} is after the end {end}; swap them, and write no commas in the numbers");
    Ok(Interval::new(start - 1, end.max(1)))
}

/// As in bcftools: BED by its suffix, a VCF, or 1-based columns of contig and position, or of contig, start and end.
fn read_region_file(path: &Path) -> Result<RegionSet> {
    let name = path.to_string_lossy().to_lowercase();
    if [".bed", ".bed.gz", ".bed.bgz"].iter().any(|suffix| name.ends_with(suffix)) {
        return read_bed(path);
    }
    let (mut lines, mut regions, mut is_vcf) = (LineReader::open_file(path)?, RegionSet::default(), false);
    while lines.read_next_line()? {
        let line = String::from_utf8_lossy(lines.get_line());
        is_vcf |= line.starts_with("##fileformat=VCF");
        let separators: &[char] = if line.contains('\t') { &['\t'] } else { &[' ', ',', ';'] };
        let mut cells: Vec<_> = line.split(separators).map(|cell| cell.trim().trim_matches('"')).collect();
        // An empty cell between tabs is a missing value, but spaces may be repeated.
        cells.retain(|cell| !cell.is_empty() || line.contains('\t'));
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let is_header = regions.iter().next().is_none()
            && cells.get(1).is_some_and(|cell| cell.starts_with(char::is_alphabetic))
            && cells.get(2).is_none_or(|cell| parse_coordinate(cell).is_err());
        let interval = match cells[..] {
            [] => continue,
            [first, ..] if first.starts_with('#') || is_header => continue,
            [contig] if !contig.contains(':') => Ok(WHOLE_CONTIG),
            [_] => bail!(lines.create_error(format!(
                "{} has one column; write contig, start and end",
                format_excerpt(line.as_bytes())
            ))),
            [_, start, end, ..] if !is_vcf => parse_range(start, Some(end)),
            [_, position, ..] => parse_range(position, Some(position)),
        };
        regions.insert_interval(cells[0].as_bytes(), interval.map_err(|error| lines.create_error(error))?);
    }
    Ok(regions)
}
