//! Identifies the callers of a merged record, for `SVP_CALLERS` and for `--min-callers`. That option is cnnLSV's rule
//! for translocations: one passes only if enough distinct callers report it.

use std::collections::HashSet;

use anyhow::{Result, bail};

use crate::cohort::Cohort;
use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::contig_map::ContigMap;
use crate::io::text::{format_excerpt, parse_number};
use crate::io::vcf::{Column, Reader, Record, Section};
use crate::variant::{JUNCTION_TOLERANCE, SvAllele};

/// Each translocation of the input, once for each caller that reported it. This needs a separate pass, since
/// callers may write one junction at either breakend.
pub struct CallerCounts {
    /// Sorted.
    reports: Vec<([GenomicPosition; 2], Caller)>,
    min_caller_count: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Caller {
    /// The index among the merged files.
    Index(usize),
    /// The alphabetic prefix of its record IDs.
    Prefix(Vec<u8>),
}

impl CallerCounts {
    pub fn from_reader(
        mut reader: Reader,
        contig_map: &mut ContigMap,
        contigs: &ContigDictionary,
        is_cohort: bool,
        min_caller_count: usize,
    ) -> Result<Self> {
        let (name, sample_count) = (reader.get_name().to_string(), reader.list_samples().len());
        if is_cohort || !is_merged(&reader) {
            bail!(
                "{name}: --min-callers needs a merge that identifies the callers of one sample; \
                 use `bcftools merge -m id --force-samples`, SURVIVOR, Jasmine, SVDB or truvari collapse, or drop the option"
            );
        }
        let (mut reports, mut unattributed) = (Vec::new(), Vec::new());
        let mut caller_prefixes = HashSet::new();
        while let Some((record, line_number)) = reader.next_record()? {
            let alleles = record.parse_sv_alleles();
            let callers = if alleles.is_empty() { continue } else { find_callers(&record) };
            // bcftools leaves every column empty for a record with no sample fields, so only its ID identifies the caller.
            let prefix = get_id_prefix(&record).to_vec();
            caller_prefixes
                .extend(callers.iter().map(|&caller| (prefix.clone(), caller)).filter(|_| callers.len() == 1));
            let contig = contig_map.find_contig(record.get_column(Column::Chrom));
            let sv_alleles =
                alleles.iter().filter_map(|allele| SvAllele::from_declared(allele.as_sv()?, contig, contigs).ok());
            for SvAllele { breakpoints, .. } in sv_alleles.filter(is_translocation) {
                reports.extend(callers.iter().map(|&index| (breakpoints, Caller::Index(index))));
                unattributed.extend(callers.is_empty().then(|| (breakpoints, prefix.clone(), line_number)));
            }
        }
        for (breakpoints, prefix, line_number) in unattributed {
            let caller = match caller_prefixes.iter().filter(|entry| entry.0 == prefix).collect::<Vec<_>>()[..] {
                [(_, index)] if sample_count > 1 => Caller::Index(*index),
                [] if sample_count > 1 && !prefix.is_empty() => Caller::Prefix(prefix),
                _ => bail!(
                    "{name}:{line_number}: neither SUPP_VEC, a sample column nor the ID {} identifies this record's caller; \
                     merge with bcftools, starting each caller's IDs with its name, or drop --min-callers",
                    format_excerpt(&prefix)
                ),
            };
            reports.push((breakpoints, caller));
        }
        reports.sort_unstable();
        Ok(Self { reports, min_caller_count })
    }

    /// Whether `allele` is a translocation that too few callers report within 1 kb of both breakpoints, in any orientation.
    pub fn has_too_few_callers(&self, allele: &SvAllele) -> bool {
        let is_near = |breakpoints: &[GenomicPosition; 2], side: usize| {
            breakpoints[side].distance_to(allele.breakpoints[side]) <= JUNCTION_TOLERANCE
        };
        let first = self
            .reports
            .partition_point(|(breakpoints, _)| breakpoints[0] < allele.breakpoints[0] && !is_near(breakpoints, 0));
        let matching = self.reports[first..]
            .iter()
            .take_while(|(breakpoints, _)| is_near(breakpoints, 0))
            .filter(|(breakpoints, _)| is_near(breakpoints, 1));
        is_translocation(allele)
            && matching.map(|(_, caller)| caller).collect::<HashSet<_>>().len() < self.min_caller_count
    }
}

/// The sample of each caller index of `find_callers`; empty if all are callers of one sample.
pub struct CallerColumns(Vec<Option<usize>>);

impl CallerColumns {
    /// `None` unless the input distinguishes several callers of a sample.
    pub fn new(reader: &Reader, cohort: &Cohort) -> Option<Self> {
        let samples = cohort.column_samples.iter().flatten();
        let is_one_sample = !cohort.is_multi_sample && !cohort.column_samples.contains(&None);
        match is_one_sample {
            true => is_merged(reader).then(|| Self(Vec::new())),
            false => (samples.clone().collect::<HashSet<_>>().len() < samples.count())
                .then(|| Self(cohort.column_samples.clone())),
        }
    }

    /// The most callers of one sample that report any of `records`.
    pub fn count_callers<'a>(&self, records: impl Iterator<Item = &'a Record<'a>>) -> usize {
        let (mut callers, mut prefixes) = (Vec::new(), [HashSet::new(), HashSet::new()]);
        for record in records {
            let indices = find_callers(record);
            prefixes[usize::from(indices.is_empty())].insert(get_id_prefix(record));
            callers.extend(indices.into_iter().map(|index| (self.0.get(index), index)));
        }
        callers.sort_unstable();
        callers.dedup();
        let count = callers.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0);
        count + prefixes[1].difference(&prefixes[0]).count()
    }
}

fn is_merged(reader: &Reader) -> bool {
    let is_declared = |section, id| reader.get_header().has_definition(section, id);
    reader.list_samples().len() > 1
        || is_declared(Section::Format, "SUPP")
        || is_declared(Section::Info, "SUPP")
        || is_declared(Section::Info, "FOUNDBY")
}

pub fn get_id_prefix<'a>(record: &Record<'a>) -> &'a [u8] {
    record.get_column(Column::Id).split(|byte| !byte.is_ascii_alphabetic()).next().unwrap_or_default()
}

fn is_translocation(allele: &SvAllele) -> bool {
    allele.breakpoints[0].contig != allele.breakpoints[1].contig
}

/// The callers that reported `record`, as indices among the merged files.
fn find_callers(record: &Record) -> Vec<usize> {
    let mut columns = record.iter_format_and_samples().map(|column| column.split(|&byte| byte == b':'));
    let keys: Vec<_> = columns.next().into_iter().flatten().collect();
    let columns: Vec<_> = columns.collect();
    let list_set_indices = |flags: &mut dyn Iterator<Item = bool>| {
        flags.zip(0..).filter_map(|(is_set, caller)| is_set.then_some(caller)).collect()
    };
    // Sniffles writes a SUPP_VEC of samples, but neither of the counts that merge tools write with it.
    if let Some(vector) =
        record.get_info("SUPP_VEC").filter(|_| record.get_info("SUPP").or(record.get_info("FOUNDBY")).is_some())
    {
        return list_set_indices(&mut vector.iter().map(|&digit| digit == b'1'));
    }
    // truvari collapse.
    if let ([column], Some(index)) = (&columns[..], keys.iter().position(|&key| key == b"SUPP")) {
        let mask = column.clone().nth(index).and_then(parse_number::<u64>).unwrap_or(0);
        return list_set_indices(&mut (0..64).map(|bit| mask >> bit & 1 == 1));
    }
    // An earlier run has written its fields in every column of a cohort.
    let has_value =
        |(key, value): (&&[u8], &[u8])| !key.starts_with(b"SVP_") && value.iter().any(|byte| !b"./|,".contains(byte));
    list_set_indices(
        &mut columns.iter().map(|column| columns.len() > 1 && keys.iter().zip(column.clone()).any(has_value)),
    )
}
