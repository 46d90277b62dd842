//! `--ploidy`: each sample's ploidy along the genome.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::bed::visit_bed_lines;
use crate::io::text::{LineReader, format_excerpt};

pub const MAX_PLOIDY: u8 = 12;
const DEFAULT_PLOIDY: u8 = 2;

/// `[SAMPLE=]N` or `[SAMPLE=]BED`
#[derive(Clone, Debug)]
pub struct PloidyArg {
    pub sample: Option<String>,
    value: PloidyValue,
}

#[derive(Clone, Debug)]
enum PloidyValue {
    Uniform(u8),
    Bed(PathBuf),
}

impl FromStr for PloidyArg {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (sample, value) = match text.split_once('=') {
            Some((sample, value)) if !Path::new(text).exists() => (Some(sample.into()), value),
            _ => (None, text),
        };
        let value = match value.parse::<f64>() {
            Ok(_) => PloidyValue::Uniform(
                parse_ploidy(value)
                    .filter(|&ploidy| ploidy > 0)
                    .ok_or(format!("a ploidy is an integer from 1 to {MAX_PLOIDY}"))?,
            ),
            Err(_) => PloidyValue::Bed(value.into()),
        };
        Ok(Self { sample, value })
    }
}

impl PloidyArg {
    pub fn get_path(&self) -> Option<&Path> {
        if let PloidyValue::Bed(path) = &self.value { Some(path) } else { None }
    }
}

fn parse_ploidy(text: &str) -> Option<u8> {
    text.parse::<f64>()
        .ok()
        .filter(|&value| f64::from(value as u8) == value)
        .map(|value| value as u8)
        .filter(|&ploidy| ploidy <= MAX_PLOIDY)
}

/// Disjoint intervals: by start, the end offset and the ploidy.
type PloidyIntervals = BTreeMap<GenomicPosition, (i64, u8)>;

#[derive(Clone)]
pub struct PloidyMap {
    default: u8,
    intervals: Arc<PloidyIntervals>,
}

impl Default for PloidyMap {
    fn default() -> Self {
        Self { default: DEFAULT_PLOIDY, intervals: Arc::default() }
    }
}

impl PloidyMap {
    /// The map of each sample. `find_sample` gives the index of the sample with a name.
    pub fn from_args(
        args: &[PloidyArg],
        sample_count: usize,
        find_sample: impl Fn(&str) -> Result<usize>,
        contigs: &ContigDictionary,
    ) -> Result<Vec<Self>> {
        let mut maps = vec![Self::default(); sample_count];
        let (mut beds, mut applied) = (HashMap::new(), HashMap::new());
        // The options for one sample override those for all.
        for PloidyArg { sample, value } in
            args.iter().filter(|arg| arg.sample.is_none()).chain(args.iter().filter(|arg| arg.sample.is_some()))
        {
            let sample_index = sample.as_deref().map(&find_sample).transpose().context("--ploidy")?;
            ensure!(
                applied.insert((sample_index, std::mem::discriminant(value)), ()).is_none(),
                "--ploidy is given twice for {}; give at most one number and one BED file",
                sample.as_deref().unwrap_or("all samples")
            );
            for map in &mut maps[sample_index.map_or(0..sample_count, |index| index..index + 1)] {
                match value {
                    PloidyValue::Uniform(ploidy) => map.default = *ploidy,
                    PloidyValue::Bed(path) => {
                        if !beds.contains_key(path) {
                            beds.insert(path, Arc::new(read_ploidy_bed(path, contigs).context("--ploidy")?));
                        }
                        map.intervals = Arc::clone(&beds[path]);
                    }
                }
            }
        }
        Ok(maps)
    }

    pub fn get_ploidy(&self, position: GenomicPosition) -> u8 {
        let preceding = self.intervals.range(..=position).next_back();
        let containing =
            preceding.filter(|(start, (end, _))| start.contig == position.contig && position.offset < *end);
        containing.map_or(self.default, |(_, &(_, ploidy))| ploidy)
    }
}

fn read_ploidy_bed(path: &Path, contigs: &ContigDictionary) -> Result<PloidyIntervals> {
    let (mut intervals, mut has_known_contig) = (PloidyIntervals::new(), false);
    visit_bed_lines(LineReader::open_file(path)?, |line| {
        let text = line.fourth_column.unwrap_or_default();
        let Some(ploidy) = parse_ploidy(text) else {
            bail!("the fourth column is {}; write a ploidy from 0 to {MAX_PLOIDY}", format_excerpt(text.as_bytes()));
        };
        let Some(contig) = contigs.find_contig(line.contig.as_bytes()) else { return Ok(()) };
        has_known_contig = true;
        let [start, end] = [line.interval.start, line.interval.end].map(|offset| GenomicPosition { contig, offset });
        let preceding = intervals.range(..end).next_back();
        ensure!(
            preceding.is_none_or(|(other, &(other_end, _))| other.contig != contig || other_end <= start.offset),
            "this interval overlaps an earlier one; give each base one ploidy"
        );
        intervals.extend((start < end).then_some((start, (end.offset, ploidy))));
        Ok(())
    })?;
    if !has_known_contig {
        log::warn!("--ploidy {}: none of its contigs is in the alignment files", path.display());
    }
    Ok(intervals)
}
