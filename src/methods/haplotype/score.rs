//! Decodes the network's outputs for one locus.

use super::network::{OUTPUT_COUNT, get_subset_coefficients};
use super::subsets::compute_inclusion_margin;
use super::{CandidateRank, EncodedLocus};
use crate::variant::{Candidate, MIN_TRUTH_SV_LENGTH};

/// The log-odds for one candidate in one sample.
#[derive(Clone, Copy, Debug, Default)]
pub struct Logits {
    pub true_positive: f32,
    /// That it represents an allele which no higher-ranked candidate of its locus does.
    pub non_redundant: f32,
    pub homozygous: f32,
    /// That the best subset of its cluster includes it, or the candidate that it duplicates. 0 if no subset was scored.
    pub inclusion_margin: f32,
}

#[derive(Clone, Default)]
pub struct JointPrediction {
    pub logits: Logits,
    pub rank: CandidateRank,
}

/// `outputs` has one item for each candidate. Where subsets were scored, the best one determines
/// `non_redundant`; on a tie, the candidate's own logit remains.
pub(super) fn decode_locus(
    candidates: &[Candidate],
    encoded: EncodedLocus,
    outputs: &[[f32; OUTPUT_COUNT]],
) -> Vec<Option<JointPrediction>> {
    let mut margins = vec![0.0; candidates.len()];
    for subsets in &encoded.subsets {
        let coefficients = subsets.candidate_indices.iter().map(|&index| get_subset_coefficients(&outputs[index]));
        let scores = subsets.compute_scores(&coefficients.collect::<Vec<_>>());
        for (bit, &index) in subsets.candidate_indices.iter().enumerate() {
            // A subset is not penalized for excluding a candidate that is too small to be in a truth set.
            let min_margin = if candidates[index].allele.size < MIN_TRUTH_SV_LENGTH { 0.0 } else { f32::MIN };
            margins[index] = compute_inclusion_margin(&scores, bit).max(min_margin);
        }
    }
    let predictions = encoded.candidates.into_iter().enumerate().map(|(index, pair)| {
        let ((_, rank), [true_positive, non_redundant, homozygous, ..]) = (pair?, outputs[index]);
        let non_redundant = if margins[index] == 0.0 { non_redundant } else { margins[index] };
        let inclusion_margin = margins[rank.duplicate_of.unwrap_or(index)];
        Some(JointPrediction { logits: Logits { true_positive, non_redundant, homozygous, inclusion_margin }, rank })
    });
    predictions.collect()
}
