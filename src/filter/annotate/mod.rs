//! Combines the scores of a record's alleles in all samples, and writes the annotated record.

mod derived_info;
mod filled_genotypes;
mod genotyped_columns;
mod genotypes;
mod info;
mod samples;
mod values;

use super::callers::CallerColumns;
use super::mates::{MateLink, MateVerdict};
use super::summary::Summary;
use crate::cohort::Cohort;
use crate::genome::GenomicPosition;
use crate::io::vcf::{Column, FEW_CALLERS, LOW_SCORE, REDUNDANT, Record, get_caller_filters};
use crate::scoring::{LocusScores, SampleResult, SampleScore};
use crate::variant::{DeclaredSv, UnscoredReason};
use derived_info::DerivedInfo;

use genotyped_columns::GenotypedColumns;
pub use genotyped_columns::write_other_record;
use values::write_decimal;

/// Whether an ALT is scored.
#[derive(Clone, Copy)]
pub enum AltStatus<'a> {
    Placeholder,
    Unscored(UnscoredReason),
    Candidate { index: usize, sv: &'a DeclaredSv, has_few_callers: bool },
}

impl AltStatus<'_> {
    fn get_candidate_index(&self) -> Option<usize> {
        match self {
            Self::Candidate { index, .. } => Some(*index),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FilterStatus {
    Pass,
    Redundant,
    /// Only in the counts, for a record that would otherwise be `Pass`.
    FewCallers,
    LowScore,
    Unscored(UnscoredReason),
}

/// One ALT of one record of the locus. Both indices are 0-based.
#[derive(Clone, Copy)]
struct AltIndex {
    record_index: usize,
    alt_index: usize,
}

/// A record, with the status of each ALT.
pub struct ParsedRecord<'a> {
    pub record: Record<'a>,
    pub position: GenomicPosition,
    pub alts: Vec<AltStatus<'a>>,
    pub mate_link: Option<&'a MateLink>,
}

impl ParsedRecord<'_> {
    fn list_candidates(&self) -> impl Iterator<Item = usize> {
        self.alts.iter().filter_map(AltStatus::get_candidate_index)
    }

    fn has_few_callers(&self) -> bool {
        let mut alleles = self.alts.iter().filter(|alt| !matches!(alt, AltStatus::Placeholder));
        alleles.all(|alt| matches!(alt, AltStatus::Candidate { has_few_callers: true, .. }))
    }
}

pub struct LocusAnnotator<'a> {
    records: &'a [ParsedRecord<'a>],
    scores: &'a LocusScores,
    cohort: &'a Cohort,
    caller_columns: Option<&'a CallerColumns>,
    /// For each candidate, its ALT.
    origins: Vec<AltIndex>,
    /// For each candidate, the sample columns whose GT has it.
    carrier_columns: Vec<Vec<usize>>,
    /// For each record.
    statuses: Vec<FilterStatus>,
    /// For each record, the candidates of `Redundant` records that it represents, each with its equivalent ALT's index.
    represented_candidates: Vec<Vec<(usize, usize)>>,
    /// For each representative, every candidate of its allele.
    allele_members: Vec<Vec<usize>>,
}

impl<'a> LocusAnnotator<'a> {
    pub fn new(
        records: &'a [ParsedRecord<'a>],
        scores: &'a LocusScores,
        cohort: &'a Cohort,
        caller_columns: Option<&'a CallerColumns>,
    ) -> Self {
        let (mut origins, mut carrier_columns) = (Vec::new(), vec![Vec::new(); scores.representatives.len()]);
        for (record_index, ParsedRecord { record, alts, .. }) in records.iter().enumerate() {
            let alt_indices = (0..alts.len()).filter(|&alt_index| alts[alt_index].get_candidate_index().is_some());
            origins.extend(alt_indices.map(|alt_index| AltIndex { record_index, alt_index }));
            for (column, genotype) in
                record.iter_alt_genotypes().take_while(|&(column, _)| column < cohort.column_samples.len())
            {
                let carried = Record::parse_genotype(genotype).filter_map(|allele| alts.get(allele?.checked_sub(1)?));
                for candidate_index in carried.filter_map(AltStatus::get_candidate_index) {
                    if carrier_columns[candidate_index].last() != Some(&column) {
                        carrier_columns[candidate_index].push(column);
                    }
                }
            }
        }
        let (represented_candidates, mut allele_members) =
            (vec![Vec::new(); records.len()], vec![Vec::new(); origins.len()]);
        for (candidate_index, representative) in scores.representatives.iter().enumerate() {
            representative.inspect(|&representative| allele_members[representative].push(candidate_index));
        }
        let mut locus = Self {
            records,
            scores,
            cohort,
            caller_columns,
            origins,
            carrier_columns,
            statuses: Vec::new(),
            allele_members,
            represented_candidates,
        };
        locus.statuses = records.iter().map(|record| locus.compute_status(record)).collect();
        let rescued_indices: Vec<_> =
            (0..records.len()).filter(|&record_index| locus.share_mate_status(record_index)).collect();
        for (candidate_index, &representative) in scores.representatives.iter().enumerate() {
            if let Some(representative) = representative
                && locus.statuses[locus.origins[candidate_index].record_index] == FilterStatus::Redundant
            {
                let AltIndex { record_index, alt_index } = locus.origins[representative];
                locus.represented_candidates[record_index].push((candidate_index, alt_index));
            }
        }
        // A second mate in the locus of the first is equal to it, and represents the same candidates.
        for record_index in rescued_indices {
            for representative in
                records[record_index].list_candidates().filter_map(|index| scores.representatives[index])
            {
                locus.represented_candidates[record_index] =
                    locus.represented_candidates[locus.origins[representative].record_index].clone();
            }
        }
        locus
    }

    /// Publishes the status of a first mate, or applies it to the second. Both have the same scores, so they can differ
    /// only in being `Redundant`. Returns whether the record changed to `Pass`.
    fn share_mate_status(&mut self, record_index: usize) -> bool {
        let (record, status) = (&self.records[record_index], self.statuses[record_index]);
        let is_supported = matches!(status, FilterStatus::Pass | FilterStatus::Redundant);
        match record.mate_link {
            Some(MateLink::First(first)) => {
                let allele_key = record.list_candidates().find_map(|index| self.format_allele_key(index));
                let verdict = MateVerdict { is_redundant: status == FilterStatus::Redundant, allele_key };
                first.verdict.set(is_supported.then_some(verdict)).ok();
            }
            Some(MateLink::Second(first)) if is_supported && let Some(verdict) = first.verdict.wait() => {
                self.statuses[record_index] =
                    if verdict.is_redundant { FilterStatus::Redundant } else { FilterStatus::Pass };
            }
            _ => {}
        }
        status == FilterStatus::Redundant && self.statuses[record_index] == FilterStatus::Pass
    }

    /// A record passes if any ALT passes, and does not fail if any ALT is unscored.
    fn compute_status(&self, record: &ParsedRecord) -> FilterStatus {
        let get_precedence = |status: &FilterStatus| {
            (*status != FilterStatus::Pass, !matches!(status, FilterStatus::Unscored(_)), *status)
        };
        let statuses = record.alts.iter().filter_map(|alt| self.compute_alt_status(alt));
        statuses.min_by_key(get_precedence).unwrap_or(FilterStatus::Unscored(UnscoredReason::Unsupported))
    }

    fn compute_alt_status(&self, alt: &AltStatus) -> Option<FilterStatus> {
        match *alt {
            AltStatus::Placeholder => None,
            AltStatus::Unscored(reason) => Some(FilterStatus::Unscored(reason)),
            AltStatus::Candidate { index, .. } => Some(match self.scores.representatives[index] {
                Some(representative) if representative == index => FilterStatus::Pass,
                Some(_) => FilterStatus::Redundant,
                None => self.find_unscored_reason(index).map_or(FilterStatus::LowScore, FilterStatus::Unscored),
            }),
        }
    }

    /// An allele that passes in no sample fails only if it was scored in a sample in which it was called. If no
    /// genotype identifies a carrier, it must have been scored in every sample.
    fn find_unscored_reason(&self, candidate_index: usize) -> Option<UnscoredReason> {
        let results = self.scores.get_results(candidate_index);
        let get_reason = |&sample_index: &Option<usize>| match sample_index {
            Some(sample_index) => results[sample_index].err(),
            None => Some(UnscoredReason::NoReads),
        };
        if !self.cohort.is_multi_sample {
            return results[0].err();
        }
        let column_samples = &self.cohort.column_samples;
        let carrier_samples = self.carrier_columns[candidate_index].iter().map(|&column| &column_samples[column]);
        // `--genotype` drops the columns that have no reads.
        let is_genotyped = self.cohort.genotyped_columns.is_some();
        let carrier_samples = carrier_samples.filter(|sample_index| sample_index.is_some() || !is_genotyped);
        carrier_samples.map(get_reason).min().unwrap_or_else(|| match is_genotyped {
            true => results.iter().find_map(|result| result.err()),
            false => column_samples.iter().find_map(get_reason),
        })
    }

    /// Writes one record, without its line terminator.
    pub fn write_record(&self, record_index: usize, output: &mut Vec<u8>, summary: &mut Summary) {
        let (parsed, status) = (&self.records[record_index], self.statuses[record_index]);
        let (record, evidence) = (&parsed.record, self.collect_evidence(record_index));
        let is_multi_sample = self.cohort.is_multi_sample;
        let genotyped =
            self.cohort.genotyped_columns.as_ref().map(|_| GenotypedColumns::new(parsed, &evidence, self.cohort));
        let filled_genotypes = if genotyped.is_some() { Default::default() } else { self.fill_genotypes(record_index) };
        let derived_info = match &genotyped {
            Some(columns) => Some(columns.derive_info(is_multi_sample)),
            None => {
                (!filled_genotypes.is_empty()).then(|| DerivedInfo::from_filled_genotypes(record, &filled_genotypes))
            }
        };

        output.extend_from_slice(record.get_prefix_before_qual());
        let quals = evidence.iter().flat_map(|alt| alt.results.iter().flatten()).map(|score| score.qual);
        write_decimal::<1>(output, quals.reduce(f32::max).filter(|_| !matches!(status, FilterStatus::Unscored(_))));
        output.push(b'\t');
        write_filter(record, status, parsed.has_few_callers(), output);
        output.push(b'\t');
        self.write_info(record_index, &evidence, derived_info.as_ref(), output);
        match genotyped {
            Some(columns) => columns.write_columns(is_multi_sample, output),
            None if is_multi_sample => self.write_samples(record, &evidence, &filled_genotypes, output),
            None => output.extend_from_slice(record.get_suffix_after_info()),
        }
        let has_few_callers = status == FilterStatus::Pass && parsed.has_few_callers();
        summary.count_status(if has_few_callers { FilterStatus::FewCallers } else { status });
        parsed.list_candidates().for_each(|candidate_index| self.count_support(candidate_index, summary));
    }

    fn collect_evidence(&self, record_index: usize) -> Vec<AltEvidence<'a>> {
        let alts = self.records[record_index].alts.iter().enumerate().map(|(alt_index, alt)| {
            let candidate_index = alt.get_candidate_index();
            let representative = candidate_index.and_then(|index| self.scores.representatives[index]);
            let sibling =
                representative.map(|index| self.origins[index]).filter(|alt| alt.record_index == record_index);
            AltEvidence {
                results: candidate_index.map_or(&[], |index| self.scores.get_results(index)),
                is_placeholder: matches!(alt, AltStatus::Placeholder),
                genotype_alt_index: sibling.map_or(alt_index, |sibling| sibling.alt_index),
            }
        });
        alts.collect()
    }

    /// Counts whether each called carrier's reads support the candidate.
    fn count_support(&self, candidate_index: usize, summary: &mut Summary) {
        let columns = self.carrier_columns[candidate_index].iter();
        let mut sample_indices: Vec<_> = match self.cohort.is_multi_sample || self.cohort.genotyped_columns.is_some() {
            true => columns.filter_map(|&column| self.cohort.column_samples[column]).collect(),
            false => vec![0],
        };
        sample_indices.dedup();
        for sample_index in sample_indices {
            if let Ok(score) = self.scores.get_results(candidate_index)[sample_index] {
                summary.count_support(sample_index, score.passes_min_qual || score.genotype.alt_read_count > 0);
            }
        }
    }

    /// The key of the candidate's representative, if that passes every filter. A second mate has the key of the first.
    fn format_allele_key(&self, candidate_index: usize) -> Option<String> {
        let AltIndex { record_index, alt_index } = self.origins[self.scores.representatives[candidate_index]?];
        let parsed @ ParsedRecord { record, alts, .. } = &self.records[record_index];
        for record in [&self.records[self.origins[candidate_index].record_index], parsed] {
            if let Some(MateLink::Second(first)) = record.mate_link
                && let Some(Some(verdict)) = first.verdict.get()
            {
                return verdict.allele_key.clone();
            }
        }
        let AltStatus::Candidate { sv, .. } = alts[alt_index] else { return None };
        let escape_byte = |&byte: &u8| match byte {
            b';' | b'=' | b',' | b'%' | ..=b' ' | 0x7f.. => format!("%{byte:02X}"),
            _ => char::from(byte).into(),
        };
        let escape_name = |contig: &[u8]| contig.iter().map(escape_byte).collect::<String>();
        // Two junctions may start at one base.
        let extent = match &sv.mate {
            Some(mate) => format!("{}_{}", escape_name(&mate.contig), mate.position),
            None => sv.size.unwrap_or(0).to_string(),
        };
        let contig = escape_name(record.get_column(Column::Chrom));
        (get_caller_filters(record).next().is_none() && !parsed.has_few_callers())
            .then(|| format!("{contig}_{}_{}_{extent}", record.position, sv.sv_type.get_name()))
    }
}

pub struct AltEvidence<'a> {
    /// By sample; empty if the ALT is not a candidate.
    results: &'a [SampleResult],
    is_placeholder: bool,
    /// The index of this ALT, or of the ALT of the same record that represents it and so determines its genotype.
    genotype_alt_index: usize,
}

impl<'a> AltEvidence<'a> {
    /// `sample_index` is `None` for a column with no reads.
    fn get_score(&self, sample_index: Option<usize>) -> Option<&'a SampleScore> {
        self.results.get(sample_index?)?.as_ref().ok()
    }
}

fn has_depth_ratio(evidence: &[AltEvidence]) -> bool {
    evidence.iter().flat_map(|alt| alt.results.iter().flatten()).any(|score| score.genotype.depth_ratio.is_some())
}

/// As `bcftools filter -m+` does it, after removing svpipe's FILTER values.
fn write_filter(record: &Record, status: FilterStatus, has_few_callers: bool, output: &mut Vec<u8>) {
    let mut names: Vec<_> =
        get_caller_filters(record).chain(has_few_callers.then_some(FEW_CALLERS.as_bytes())).collect();
    match status {
        FilterStatus::Unscored(_) if names.iter().copied().eq(record.iter_failed_filters()) => {
            return output.extend_from_slice(record.get_column(Column::Filter));
        }
        FilterStatus::LowScore => names.push(LOW_SCORE.as_bytes()),
        FilterStatus::Redundant => names.push(REDUNDANT.as_bytes()),
        _ if names.is_empty() => names.push(b"PASS"),
        _ => {}
    }
    output.extend(names.join(&b';'));
}
