//! Assigns alignment files to VCF sample columns. After a merge, columns may be callers of one sample or different
//! samples, and scoring a cohort with one sample's reads would fail the variants of all others.

mod bam_list;
mod ploidy;

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::genome::ContigDictionary;
use crate::io::alignment::{AlignmentFile, AlignmentFiles, AlignmentPath, ReadGroupSelection};
use crate::io::text::format_truncated_list;
use crate::io::vcf::Reader;
use crate::variant::{DEFAULT_MIN_AF, SOMATIC_MIN_AF};
pub use bam_list::read_bam_list;
pub use ploidy::{MAX_PLOIDY, PloidyArg, PloidyMap};

/// The callers' default sample names.
const PLACEHOLDER_NAMES: [&str; 3] = ["SAMPLE", "Sample", "NULL"];

/// `[SAMPLE=]FILE`
#[derive(Clone)]
pub struct BamArg {
    pub sample: Option<String>,
    pub location: AlignmentPath,
    /// The file name and line number, if it is from `--bam-list`.
    list_line: Option<String>,
}

impl BamArg {
    fn new(sample: Option<&str>, location: AlignmentPath) -> Self {
        Self { sample: sample.map(String::from), location, list_line: None }
    }
}

impl FromStr for BamArg {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let location = |text| AlignmentPath::new(text, Path::new(""));
        Ok(match text.split_once('=') {
            Some((sample, file))
                if !location(text).is_url_or_exists()
                    && (!sample.contains('/') || location(file).is_url_or_exists()) =>
            {
                Self::new(Some(sample), location(file))
            }
            _ => Self::new(None, location(text)),
        })
    }
}

#[derive(Clone)]
pub struct AlignmentSettings {
    pub bams: Vec<BamArg>,
    pub bam_list: Option<PathBuf>,
    pub reference: Option<PathBuf>,
    pub one_sample: bool,
}

/// What is known of the samples beyond their reads.
#[derive(Clone, Default)]
pub struct SampleSettings {
    /// Whether the samples of the alignment files replace those of the VCF.
    pub genotype: bool,
    pub ploidies: Vec<PloidyArg>,
    pub normal: Option<String>,
    /// `None` selects each sample's default.
    pub min_af: Option<f32>,
}

impl AlignmentSettings {
    pub fn open_files(&self) -> Result<AlignmentFiles> {
        let files = self.bams.iter().map(|bam| {
            let read_groups = match &bam.sample {
                _ if self.one_sample => ReadGroupSelection::All,
                Some(sample) => ReadGroupSelection::Sample(sample),
                None => ReadGroupSelection::Unspecified,
            };
            (&bam.location, read_groups)
        });
        AlignmentFiles::open_files(files, self.reference.as_deref())
    }

    /// The sample name of each of `files`: the one that was given or, for a path in `--bam-list`, the file's `SM`.
    fn list_labels(&self, files: &[AlignmentFile]) -> Result<Vec<Option<String>>> {
        let labels = self.bams.iter().zip(files).map(|(bam, file)| match (&bam.list_line, &file.list_samples()[..]) {
            _ if bam.sample.is_some() || self.one_sample => Ok(bam.sample.clone()),
            (Some(_), [sample]) => Ok(Some(String::from_utf8_lossy(sample).into_owned())),
            (Some(list_line), _) if files.len() > 1 => bail!(
                "{list_line}: {} has no read group with SM to name its sample; \
                 write a sample name and a tab before the path, or pool the files with --one-sample",
                file.get_name()
            ),
            _ => Ok(None),
        });
        labels.collect()
    }

    /// As `list_labels`, but every file has a sample name: if need be, its `SM` or the name of the input's one sample.
    fn name_genotyped_samples(&self, files: &[AlignmentFile], columns: &[String]) -> Result<Vec<Option<String>>> {
        let get_name = |(bam, file): (&BamArg, &AlignmentFile)| {
            bam.sample.clone().or_else(|| Some(String::from_utf8_lossy(file.list_samples().first()?).into_owned()))
        };
        let mut names: Vec<_> = self.bams.iter().zip(files).map(get_name).collect();
        if self.one_sample || files.len() == 1 {
            let labels = self.bams.iter().filter_map(|bam| bam.sample.as_deref());
            let column_names = columns
                .iter()
                .map(|column| strip_merge_prefix(column))
                .filter(|name| !PLACEHOLDER_NAMES.contains(name));
            let column_name = column_names.take(usize::from(is_single_sample(columns)));
            let name = labels.chain(names.iter().flatten().map(String::as_str)).chain(column_name).next();
            names = vec![Some(name.unwrap_or(PLACEHOLDER_NAMES[0]).into()); files.len()];
        }
        for (name, file) in names.iter().zip(files) {
            ensure!(
                name.as_ref().is_some_and(|name| !name.is_empty() && !name.contains(char::is_control)),
                "{}: --genotype needs a sample name without control characters, and no read group has one in SM; \
                 give --bam SAMPLE=FILE, or pool the files with --one-sample",
                file.get_name()
            );
        }
        Ok(names)
    }

    pub fn list_paths(&self) -> Vec<PathBuf> {
        let reference_paths = self
            .reference
            .iter()
            .flat_map(|path| [path.clone(), path.with_added_extension("fai"), path.with_added_extension("gzi")]);
        self.bams
            .iter()
            .flat_map(|bam| bam.location.list_paths())
            .chain(reference_paths)
            .chain(self.bam_list.clone())
            .collect()
    }
}

impl SampleSettings {
    pub fn list_paths(&self) -> Vec<PathBuf> {
        self.ploidies.iter().filter_map(PloidyArg::get_path).map(PathBuf::from).collect()
    }
}

pub struct Sample {
    /// May be empty unless in a cohort, or genotyped.
    pub name: String,
    pub files: Vec<AlignmentFile>,
    pub ploidy: PloidyMap,
    /// The lowest expected allele fraction.
    pub min_af: f32,
}

impl Sample {
    pub fn new(name: &str, files: Vec<AlignmentFile>) -> Self {
        Self { name: name.into(), files, ploidy: PloidyMap::default(), min_af: DEFAULT_MIN_AF }
    }
}

pub struct Cohort {
    pub samples: Vec<Sample>,
    /// For each sample column of the input, its index in `samples`, if its reads were given.
    pub column_samples: Vec<Option<usize>>,
    pub is_multi_sample: bool,
    pub normal_index: Option<usize>,
    /// With `--genotype`, the input column of each sample's name.
    pub genotyped_columns: Option<Vec<Option<usize>>>,
}

impl Cohort {
    /// `files` are those of `settings.bams`, in order.
    pub fn new(
        reader: &Reader,
        alignments: &AlignmentSettings,
        settings: &SampleSettings,
        mut files: Vec<AlignmentFile>,
        contigs: &ContigDictionary,
    ) -> Result<Self> {
        let columns = reader.list_samples();
        let labels = match settings.genotype {
            true => alignments.name_genotyped_samples(&files, &columns)?,
            false => alignments.list_labels(&files)?,
        };
        files.iter_mut().filter(|_| settings.genotype).for_each(AlignmentFile::enable_haplotype_tags);
        let mut cohort = Self::match_columns(reader, alignments.one_sample, settings.genotype, &labels, files)?;
        let find_sample = |name: &str| cohort.find_sample(name, &columns);
        let ploidies = PloidyMap::from_args(&settings.ploidies, cohort.samples.len(), find_sample, contigs)?;
        cohort.normal_index = settings.normal.as_deref().map(find_sample).transpose().context("--normal")?;
        ensure!(
            cohort.normal_index.is_none() || cohort.samples.len() > 1,
            "--normal needs a tumour too; give --bam SAMPLE=FILE for the normal and for each tumour"
        );
        for (index, (sample, ploidy)) in cohort.samples.iter_mut().zip(ploidies).enumerate() {
            let is_tumour = cohort.normal_index.is_some_and(|normal_index| normal_index != index);
            sample.min_af = settings.min_af.unwrap_or(if is_tumour { SOMATIC_MIN_AF } else { DEFAULT_MIN_AF });
            sample.ploidy = ploidy;
        }
        Ok(cohort)
    }

    /// The `min_af` of a record's candidates, which each sample may lower.
    pub fn get_max_min_af(&self) -> f32 {
        self.samples.iter().map(|sample| sample.min_af).fold(0.0, f32::max)
    }

    /// A single sample is also known by its columns and its `SM`.
    fn find_sample(&self, name: &str, columns: &[String]) -> Result<usize> {
        let is_single_sample = !self.is_multi_sample
            && (columns.iter().any(|column| column == name)
                || self.samples[0].files.iter().any(|file| file.has_sample(name)));
        let index = self.samples.iter().position(|sample| sample.name == name).or(is_single_sample.then_some(0));
        index.with_context(|| {
            let names = self.samples.iter().map(|sample| &sample.name).filter(|name| !name.is_empty());
            match format_truncated_list(names) {
                list if list.is_empty() => format!("no sample is named {name:?}; name it with --bam SAMPLE=FILE"),
                list => format!("no sample is named {name:?}; use one of: {list}"),
            }
        })
    }

    /// `labels` has the sample name of each of `files`.
    fn match_columns(
        reader: &Reader,
        is_pooled: bool,
        is_genotyped: bool,
        labels: &[Option<String>],
        files: Vec<AlignmentFile>,
    ) -> Result<Self> {
        let columns = reader.list_samples();
        let (mut names, mut sample_indices) = (Vec::new(), HashMap::new());
        for label in labels.iter().flatten() {
            sample_indices.entry(label.as_str()).or_insert_with(|| {
                names.push(label.as_str());
                names.len() - 1
            });
        }
        let find_column_sample = |column: &str| {
            let unprefixed = Some(strip_merge_prefix(column)).filter(|name| !PLACEHOLDER_NAMES.contains(name));
            sample_indices.get(column).or_else(|| sample_indices.get(unprefixed?)).copied()
        };
        let column_samples: Vec<_> = columns.iter().map(|column| find_column_sample(column)).collect();
        let is_one_sample = is_pooled || (is_single_sample(&columns) && names.len() <= 1);
        if !is_genotyped {
            check_columns(reader, &column_samples, &names, (labels, &files), (is_pooled, is_one_sample))?;
        }
        let mut samples: Vec<_> = names.iter().map(|name| Sample::new(name, Vec::new())).collect();
        samples.extend(names.is_empty().then(|| Sample::new("", Vec::new())));
        for (label, file) in labels.iter().zip(files) {
            samples[label.as_ref().map_or(0, |label| sample_indices[label.as_str()])].files.push(file);
        }
        let column_samples = if is_one_sample { vec![Some(0); columns.len()] } else { column_samples };
        let find_column = |index: usize| {
            let named = columns.iter().position(|column| *column == samples[index].name);
            named.or_else(|| {
                column_samples
                    .iter()
                    .position(|&sample_index| sample_index == Some(index))
                    .filter(|_| !is_one_sample || is_anonymous(&columns) || is_pooled)
            })
        };
        Ok(Self {
            genotyped_columns: is_genotyped.then(|| (0..samples.len()).map(find_column).collect()),
            is_multi_sample: if is_genotyped { samples.len() > 1 } else { !is_one_sample },
            normal_index: None,
            column_samples,
            samples,
        })
    }
}

/// Fails unless the sample columns and the samples of the alignment files correspond.
fn check_columns(
    reader: &Reader,
    column_samples: &[Option<usize>],
    names: &[&str],
    (labels, files): (&[Option<String>], &[AlignmentFile]),
    (is_pooled, is_one_sample): (bool, bool),
) -> Result<()> {
    let columns = reader.list_samples();
    let (source, column_list) = (reader.get_name(), format_truncated_list(&columns));

    if !is_one_sample && labels.contains(&None) {
        bail!(reader.create_error(format!(
            "the sample columns ({column_list}) may be different samples; if they are callers of one sample add \
                 --one-sample, and otherwise give --bam SAMPLE=FILE for each sample"
        )));
    }
    if !is_pooled && labels.contains(&None) {
        check_same_sample(files, labels)?;
    }
    if columns.is_empty() && !is_one_sample {
        bail!(
            "{source}: --bam names several samples, but there are no sample columns; add --genotype, or give one sample's reads"
        );
    }
    for (sample_index, name) in names.iter().enumerate().filter(|_| !is_pooled) {
        let selects_read_groups = is_one_sample && files.iter().any(|file| file.has_sample(name));
        let is_known = column_samples.contains(&Some(sample_index))
            || selects_read_groups
            || is_one_sample && is_anonymous(&columns);
        if !is_known {
            bail!(
                "{source}: no sample column is named {name:?}; in --bam SAMPLE=FILE or --bam-list, use one of: {column_list}, or add --genotype"
            );
        }
    }
    let columns_without_reads: Vec<_> =
        columns.iter().zip(column_samples).filter(|(_, sample_index)| sample_index.is_none()).collect();
    if !is_one_sample && !columns_without_reads.is_empty() {
        log::warn!(
            "no reads were given for {}",
            format_truncated_list(columns_without_reads.iter().map(|(column, _)| column))
        );
    }
    Ok(())
}

/// Fails if `files`, which would be pooled without a common sample name, have different `SM` values.
fn check_same_sample(files: &[AlignmentFile], labels: &[Option<String>]) -> Result<()> {
    let mut samples = files.iter().zip(labels).filter_map(|(file, label)| match file.list_samples()[..] {
        [] => None,
        [sample] => Some((file.get_name(), String::from_utf8_lossy(sample))),
        // The label selects the read groups.
        _ => Some((file.get_name(), label.as_deref()?.into())),
    });
    if let Some((first_file, first_sample)) = samples.next()
        && let Some((file, sample)) = samples.find(|(_, sample)| *sample != first_sample)
    {
        bail!(
            "{first_file} has SM {first_sample:?}, but {file} has SM {sample:?}; if they are one sample add \
             --one-sample, and otherwise give --bam SAMPLE=FILE for each sample"
        );
    }
    Ok(())
}

/// Drops the `2:` that `bcftools merge --force-samples` puts before a repeated name, once for each merge.
fn strip_merge_prefix(mut column: &str) -> &str {
    while let Some((prefix, rest)) = column.split_once(':')
        && prefix.parse::<u32>().is_ok()
    {
        column = rest;
    }
    column
}

fn is_anonymous(columns: &[String]) -> bool {
    columns.iter().all(|column| PLACEHOLDER_NAMES.contains(&strip_merge_prefix(column)))
}

/// A placeholder that repeats is two runs of one caller, so probably two samples.
fn is_single_sample(columns: &[String]) -> bool {
    let (placeholders, names): (Vec<_>, Vec<_>) =
        columns.iter().map(|column| strip_merge_prefix(column)).partition(|name| PLACEHOLDER_NAMES.contains(name));
    placeholders.iter().collect::<HashSet<_>>().len() == placeholders.len()
        && names.iter().all(|name| *name == names[0])
}

#[cfg(test)]
mod tests {
    #[test]
    fn caller_columns_are_distinguished_from_sample_columns() {
        let is_one_sample =
            |columns: &str| super::is_single_sample(&columns.split_whitespace().map(String::from).collect::<Vec<_>>());
        for columns in ["", "HG002", "SAMPLE NULL Sample", "X 2:X 3:X", "SAMPLE HG002 2:HG002 2:2:HG002"] {
            assert!(is_one_sample(columns), "{columns}");
        }
        for columns in ["SAMPLE 2:SAMPLE", "mother child", "SAMPLE NULL a b", "a 2:b"] {
            assert!(!is_one_sample(columns), "{columns}");
        }
    }
}
