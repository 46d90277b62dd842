//! Redundancy resolution: which passing candidates of a locus are representatives, and which duplicate another.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::{AlleleScore, Assignment, QualOverride, ScoreResult};
use crate::variant::{Candidate, MAX_DISTANCE, OpenEnd, SvAllele, SvType, compute_size_ratio};

/// Candidates of different samples with at least this size ratio are one allele.
const SHARED_ALLELE_SIZE_RATIO: f32 = 0.9;
/// The logit required of a second allele whose length is within `length_tolerance` of the first. Lengths in real reads
/// are more multimodal than in the simulated training reads.
const MIN_NON_REDUNDANT_LOGIT: f32 = 2.0;
/// The same threshold for a member of the selected subset, whose logits have a larger scale.
const MIN_SUBSET_MEMBER_LOGIT: f32 = 5.0;

/// The representatives that each sample selected, accumulated so that no sample's scores need to be kept.
pub(super) struct SampleSelections {
    candidates: Vec<CandidateSelection>,
    sample_count: usize,
}

#[derive(Clone, Default)]
struct CandidateSelection {
    /// The samples in which the candidate is a representative.
    sample_indices: Vec<usize>,
    /// The maximum `non_redundant` logit, in thousandths, over the samples in which it passes.
    max_logit: Option<i64>,
    /// Its highest passing QUAL, and its representative in that sample.
    best_sample: Option<(f32, usize)>,
    /// In the first sample that assigned it to a haplotype, that haplotype's net length change and its tolerance.
    observed_length: Option<(i64, i64)>,
}

impl SampleSelections {
    pub fn new(candidate_count: usize) -> Self {
        Self { candidates: vec![CandidateSelection::default(); candidate_count], sample_count: 0 }
    }

    pub fn add_sample(&mut self, scores: &[ScoreResult], representatives: impl IntoIterator<Item = Option<usize>>) {
        for (index, representative) in representatives.into_iter().enumerate() {
            let (Some(representative), Ok(score)) = (representative, &scores[index]) else { continue };
            let selection = &mut self.candidates[index];
            selection.sample_indices.extend((representative == index).then_some(self.sample_count));
            let observed_length =
                score.assignment.get_net_length_change().map(|length| (length, score.support.length_tolerance));
            selection.observed_length = selection.observed_length.or(observed_length);
            selection.max_logit = selection.max_logit.max(Some((score.logits.non_redundant * 1e3) as i64));
            if selection.best_sample.is_none_or(|(qual, _)| score.qual >= qual) {
                selection.best_sample = Some((score.qual, representative));
            }
        }
        self.sample_count += 1;
    }

    pub fn get_selecting_samples(&self, index: usize) -> &[usize] {
        &self.candidates[index].sample_indices
    }

    /// Merges the representatives that different samples selected for one allele. Returns the index of the
    /// representative of each candidate that passes in any sample, which may be itself.
    pub fn merge_samples(&self, locus: &[Candidate]) -> Vec<Option<usize>> {
        let mut selected: Vec<_> =
            self.candidates.iter().enumerate().filter(|(_, selection)| !selection.sample_indices.is_empty()).collect();
        selected.sort_by_cached_key(|&(index, CandidateSelection { sample_indices, max_logit, .. })| {
            (get_precedence(&locus[index]), Reverse((sample_indices.len(), *max_logit)), locus[index].tiebreak)
        });
        let mut representatives = vec![None; locus.len()];
        let mut retained: Vec<(usize, HashSet<usize>)> = Vec::new();
        for (index, CandidateSelection { sample_indices, .. }) in selected {
            let can_merge = |(other, represented_samples): &&mut (usize, HashSet<usize>)| {
                is_shared_allele(&locus[*other], &locus[index])
                    && !self.have_distinct_lengths(locus, [*other, index])
                    && sample_indices.iter().all(|sample_index| !represented_samples.contains(sample_index))
            };
            representatives[index] = Some(match retained.iter_mut().find(can_merge) {
                Some((other, represented_samples)) => {
                    represented_samples.extend(sample_indices);
                    *other
                }
                None => {
                    retained.push((index, sample_indices.iter().copied().collect()));
                    index
                }
            });
        }
        let find_in_best_sample = |index: usize| representatives[self.candidates[index].best_sample?.1];
        (0..locus.len()).map(|index| representatives[index].or_else(|| find_in_best_sample(index))).collect()
    }

    /// Whether two candidates differ in length by more than the error of a median over reads, both as declared and in their reads.
    fn have_distinct_lengths(&self, locus: &[Candidate], indices: [usize; 2]) -> bool {
        let [Some((first, first_tolerance)), Some((second, second_tolerance))] =
            indices.map(|index| self.candidates[index].observed_length)
        else {
            return false;
        };
        let declared_difference = locus[indices[0]].allele.size - locus[indices[1]].allele.size;
        (first - second).abs().min(declared_difference.abs()) > 6 + first_tolerance.max(second_tolerance) * 2 / 5
    }
}

/// Whether `representative` can replace a `candidate` that other samples selected.
fn is_shared_allele(representative: &Candidate, candidate: &Candidate) -> bool {
    let size_ratio = compute_size_ratio(candidate.allele.size, representative.allele.size);
    let kmer_sets = candidate.inserted_kmers.as_ref().zip(representative.inserted_kmers.as_ref());
    can_represent(representative, candidate)
        && candidate.allele.may_be_same_allele(&representative.allele)
        && (candidate.allele.is_junction() || size_ratio >= SHARED_ALLELE_SIZE_RATIO)
        && kmer_sets.is_none_or(|(a, b)| a.is_similar_to(b))
}

/// Sorts a complete SV before its breakends, and a paired breakend before an unpaired one.
fn get_precedence(candidate: &Candidate) -> impl Ord + use<> {
    (!candidate.can_be_representative, candidate.open_end.is_some(), candidate.is_breakend, !candidate.has_mate_id)
}

pub(super) fn can_represent(representative: &Candidate, candidate: &Candidate) -> bool {
    // A complex event may have junctions that a simpler record does not state.
    let is_complex = |candidate: &Candidate| candidate.open_end == Some(OpenEnd::Structure);
    representative.can_be_representative
        && (candidate.is_breakend || !representative.is_breakend)
        && is_complex(candidate) == is_complex(representative)
}

/// For each candidate that passes in one sample, the index of its representative there, which may be itself.
pub(super) fn find_sample_representatives(
    locus: &[Candidate],
    scores: &[ScoreResult],
    is_passing: fn(&AlleleScore) -> bool,
) -> Vec<Option<usize>> {
    let scores = scores.iter().enumerate().filter_map(|(index, score)| Some((index, score.as_ref().ok()?)));
    let mut passing: Vec<_> = scores.filter(|(_, score)| is_passing(score)).collect();
    passing.sort_by_cached_key(|&(index, score @ AlleleScore { logits, rank, support, assignment, .. })| {
        let candidate = &locus[index];
        let logit = if candidate.is_evaluated_alone() { logits.true_positive } else { logits.non_redundant };
        let is_misstated = candidate.is_breakend && support.revised_allele.is_some();
        (
            (!candidate.can_be_representative, is_misstated, is_rescued(score)),
            get_precedence(candidate),
            (assignment.get_net_length_change().is_none(), rank.duplicate_of.is_some()),
            Reverse((logit * 1e3) as i64),
            rank.rank,
            locus[index].tiebreak,
        )
    });
    let mut representatives = vec![None; locus.len()];
    let mut retained: Vec<(usize, &AlleleScore)> = Vec::new();
    for &(index, score) in &passing {
        let (candidate, allele) = (&locus[index], get_scored_allele(&locus[index], score));
        let duplicates =
            retained.iter().filter(|(other, _)| can_represent(&locus[*other], candidate)).filter_map(|retained| {
                let other = get_scored_allele(&locus[retained.0], retained.1);
                let is_similar = allele.may_be_same_allele(other);
                let is_duplicate = match candidate.is_evaluated_alone() {
                    true => is_similar || is_insertion_border((allele, score), (other, retained.1)),
                    false => is_redundant((allele, score), (other, retained.1)),
                };
                is_duplicate.then_some((
                    is_similar,
                    (compute_size_ratio(allele.size, other.size) * 1e3) as i64,
                    retained.0,
                ))
            });
        let representative = duplicates
            .min_by_key(|&(is_similar, size_ratio, _)| Reverse((is_similar, size_ratio)))
            .map(|(.., other)| other);
        if representative.is_none() {
            retained.push((index, score));
        }
        representatives[index] = representative.or(Some(index));
    }
    // Where the reads have revised an allele, a record that states it as they show it is the better representative.
    for (index, revised) in
        retained.into_iter().filter_map(|(index, score)| Some((index, score.support.revised_allele?)))
    {
        let replacement = passing.iter().find(|&&(other, score)| {
            representatives[other] == Some(index)
                && score.support.revised_allele.is_none()
                && can_represent(&locus[other], &locus[index])
                && !locus[other].is_evaluated_alone()
                && revised.matches_allele(&locus[other].allele)
                && !locus[index].allele.matches_allele(&locus[other].allele)
        });
        if let Some(&(replacement, _)) = replacement {
            representatives
                .iter_mut()
                .filter(|other| **other == Some(index))
                .for_each(|other| *other = Some(replacement));
        }
    }
    representatives
}

/// Whether the candidate passes only so that its junction does not vanish.
fn is_rescued(score: &AlleleScore) -> bool {
    score.qual_override == Some(QualOverride::ClearJunction)
}

fn get_scored_allele<'a>(candidate: &'a Candidate, score: &'a AlleleScore) -> &'a SvAllele {
    score.support.revised_allele.as_ref().unwrap_or(&candidate.allele)
}

/// Whether the reads of the junction `allele` are those that end inside the insertion `other`, and align to its source.
fn is_insertion_border(
    (allele, score): (&SvAllele, &AlleleScore),
    (other, other_score): (&SvAllele, &AlleleScore),
) -> bool {
    let (shared_overlap, separate_overlap) =
        score.rank.support_intervals.compare_overlap(&other_score.rank.support_intervals);
    other.sv_type == SvType::Insertion
        && allele.breakpoints.iter().any(|breakpoint| breakpoint.distance_to(other.breakpoints[0]) <= MAX_DISTANCE / 5)
        && shared_overlap + separate_overlap >= 0.5
}

/// Whether `allele` is redundant with the passing allele `other`.
fn is_redundant((allele, score): (&SvAllele, &AlleleScore), (other, other_score): (&SvAllele, &AlleleScore)) -> bool {
    let (rank, is_similar) = (&score.rank, allele.may_be_same_allele(other));
    let has_distinct_position =
        score.support.exact_offset.zip(other_score.support.exact_offset).is_some_and(|(a, b)| a != b);
    match (score.assignment, other_score.assignment) {
        _ if has_distinct_position => return false,
        // The haplotypes' lengths need both.
        (Assignment::Assigned { window, .. }, Assignment::Assigned { .. })
            if window.contains_interval(other.get_span()) =>
        {
            return false;
        }
        (Assignment::Rejected { window }, Assignment::Assigned { window: other, .. }) if window == other => {
            return true;
        }
        _ => {}
    }
    let (shared_overlap, separate_overlap) =
        rank.support_intervals.compare_overlap(&other_score.rank.support_intervals);
    let is_within_length_tolerance = is_similar && (allele.size - other.size).abs() < score.support.length_tolerance;
    let min_logit = match is_within_length_tolerance {
        true if score.logits.inclusion_margin > 0.0 => MIN_SUBSET_MEMBER_LOGIT,
        true => MIN_NON_REDUNDANT_LOGIT,
        false => 0.0,
    };
    let is_equivalent = (shared_overlap >= 0.5 || is_similar && separate_overlap <= shared_overlap)
        && (rank.duplicate_of.is_some() || score.logits.non_redundant < min_logit);
    // A fragment of `other` that the aligner wrote as a separate indel.
    let has_same_sign = allele.get_length_change().map(i64::signum) == other.get_length_change().map(i64::signum);
    // An aligner may leave inverted bases unaligned, which callers report as an insertion.
    let is_part = is_rescued(score)
        && !is_rescued(other_score)
        && allele.get_length_change() > Some(0)
        && (has_same_sign || allele.sv_type == SvType::Insertion && other.is_inverted());
    let is_fragment = (is_part || has_same_sign && score.logits.inclusion_margin < 0.0)
        && shared_overlap + separate_overlap >= 0.5
        && allele.get_span().distance_to(other.get_span()) <= MAX_DISTANCE;
    (is_equivalent || is_fragment) && !rank.has_different_sequence(&other_score.rank)
}
