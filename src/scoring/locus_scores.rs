//! The scores of a locus in all samples, reduced to the values that are written.

use std::borrow::Cow;

use anyhow::Result;

use super::equal_candidates::EqualCandidates;
use super::redundancy::{SampleSelections, find_sample_representatives};
use super::{AlleleScore, ScoreResult, Scorer};
use crate::cohort::{Cohort, Sample};
use crate::genome::{ContigDictionary, GenomicPosition, Position};
use crate::genotype::{AlleleSource, Genotype};
use crate::io::vcf::Record;
use crate::variant::{Candidate, UnscoredReason};

/// The part of an `AlleleScore` that the output needs.
#[derive(Clone, Copy)]
pub struct SampleScore {
    pub qual: f32,
    pub passes_min_qual: bool,
    pub genotype: Genotype,
}

impl From<&AlleleScore> for SampleScore {
    fn from(score: &AlleleScore) -> Self {
        Self { qual: score.qual, passes_min_qual: score.passes_min_qual, genotype: score.genotype }
    }
}

pub type SampleResult = Result<SampleScore, UnscoredReason>;

pub struct LocusScores {
    sample_count: usize,
    equal_candidates: EqualCandidates,
    /// By distinct candidate, then by sample.
    results: Vec<Vec<SampleResult>>,
    /// For each candidate that passes in any sample, the index of its representative, which may be itself.
    pub representatives: Vec<Option<usize>>,
}

impl LocusScores {
    /// The result of one candidate in each sample.
    pub fn get_results(&self, candidate_index: usize) -> &[SampleResult] {
        &self.results[self.equal_candidates.get_distinct_index(candidate_index)]
    }

    /// Gives all candidates of one allele the same genotypes: in each sample, that of the candidate selected there.
    fn share_genotypes<'a>(
        &mut self,
        candidates: &[Candidate],
        representatives: &[Option<usize>],
        get_selecting_samples: impl Fn(usize) -> &'a [usize],
    ) {
        let mut copy_genotype = |source: usize, target: usize, sample_index: usize| {
            let Ok(score) = self.results[source][sample_index] else { return };
            let result = &mut self.results[target][sample_index];
            *result = Ok(SampleScore { genotype: score.genotype, ..result.unwrap_or(score) });
        };
        let represented = representatives
            .iter()
            .enumerate()
            .filter_map(|(index, &other)| Some((index, other.filter(|&other| other != index)?)));
        // A breakend at the border of an insertion has the genotype of its own junction, as its mate does.
        let represented = represented.filter(|&(index, other)| {
            !candidates[index].is_breakend || candidates[index].allele.may_be_same_allele(&candidates[other].allele)
        });
        for (index, representative) in represented.clone() {
            get_selecting_samples(index)
                .iter()
                .for_each(|&sample_index| copy_genotype(index, representative, sample_index));
        }
        for (index, representative) in represented {
            (0..self.sample_count).for_each(|sample_index| copy_genotype(representative, index, sample_index));
        }
    }
}

impl Scorer {
    /// Scores each distinct candidate once in each sample. Only one sample's evidence is in memory at a time.
    /// `sources` is by locus, then by sample.
    pub fn score_cohort(
        &self,
        loci: Vec<Vec<Candidate>>,
        sources: &[Vec<AlleleSource>],
        samples: &[Sample],
        contigs: &ContigDictionary,
    ) -> Result<Vec<LocusScores>> {
        let (mut locus_scores, mut distinct_loci, mut selections) = (Vec::new(), Vec::new(), Vec::new());
        for (equal_candidates, distinct) in loci.into_iter().map(EqualCandidates::merge_candidates) {
            let results = distinct.iter().map(|_| Vec::with_capacity(samples.len())).collect();
            locus_scores.push(LocusScores {
                sample_count: samples.len(),
                equal_candidates,
                results,
                representatives: Vec::new(),
            });
            // At the model's threshold, for genotypes, and at `--min-qual`, for FILTER.
            selections.push([(); 2].map(|()| SampleSelections::new(distinct.len())));
            distinct_loci.push(distinct);
        }
        for (sample_index, sample) in samples.iter().enumerate() {
            let sources: Vec<_> = sources.iter().map(|sources| sources[sample_index]).collect();
            let loci = limit_min_af(&distinct_loci, sample.min_af);
            for (index, scores) in
                self.score_loci(&loci, &sources, &sample.files, &sample.ploidy, contigs)?.iter().enumerate()
            {
                log_overrides(&distinct_loci[index], scores, contigs);
                let [genotyped, filtered] = &mut selections[index];
                genotyped.add_sample(scores, scores.iter().map(|score| score.as_ref().ok()?.representative));
                if self.min_qual.is_some() {
                    filtered.add_sample(
                        scores,
                        find_sample_representatives(&loci[index], scores, |score| score.passes_min_qual),
                    );
                }
                for (results, score) in locus_scores[index].results.iter_mut().zip(scores) {
                    results.push(score.as_ref().map(SampleScore::from).map_err(|&reason| reason));
                }
            }
        }
        for ((locus, distinct), [genotyped, filtered]) in locus_scores.iter_mut().zip(&distinct_loci).zip(selections) {
            let mut representatives = genotyped.merge_samples(distinct);
            locus.share_genotypes(distinct, &representatives, |index| genotyped.get_selecting_samples(index));
            if self.min_qual.is_some() {
                representatives = filtered.merge_samples(distinct);
            }
            locus.representatives = locus.equal_candidates.expand_representatives(distinct, &representatives);
        }
        Ok(locus_scores)
    }
}

/// For each sample, whether it has a call among the `records` of a locus. One sample's input is all its own calls,
/// unless it is being genotyped.
pub fn list_allele_sources<'a>(records: impl Iterator<Item = &'a Record<'a>>, cohort: &Cohort) -> Vec<AlleleSource> {
    if !cohort.is_multi_sample && cohort.genotyped_columns.is_none() {
        return vec![AlleleSource::OwnCalls];
    }
    let mut sources = vec![AlleleSource::Catalogue; cohort.samples.len()];
    for (column, _) in records.flat_map(Record::iter_alt_genotypes) {
        if let Some(&Some(sample_index)) = cohort.column_samples.get(column) {
            sources[sample_index] = AlleleSource::OwnCalls;
        }
    }
    sources
}

/// The loci, with no candidate's `min_af` above that of a sample.
pub fn limit_min_af(loci: &[Vec<Candidate>], min_af: f32) -> Cow<'_, [Vec<Candidate>]> {
    let mut loci = Cow::Borrowed(loci);
    if loci.iter().flatten().any(|candidate| candidate.min_af > min_af) {
        loci.to_mut().iter_mut().flatten().for_each(|candidate| candidate.min_af = candidate.min_af.min(min_af));
    }
    loci
}

/// Under `-v`, logs each QUAL that a rule determined instead of the network.
fn log_overrides(candidates: &[Candidate], scores: &[ScoreResult], contigs: &ContigDictionary) {
    for (Candidate { allele, .. }, score) in candidates.iter().zip(scores) {
        if let Ok(AlleleScore { qual, qual_override: Some(rule), .. }) = score {
            let GenomicPosition { contig, offset } = allele.breakpoints[0];
            let (contig, position) = (contigs.get_name(contig), Position::before_offset(offset));
            log::debug!("{contig}:{position}: the rule {rule:?} set QUAL {qual} for an SV of {} bp", allele.size);
        }
    }
}
