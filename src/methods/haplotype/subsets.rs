//! A log-linear model over the subsets of an indel cluster's candidates.
//!
//! Candidates are not independent: two fragments may sum to a haplotype that neither matches alone. So each subset of
//! the top-ranked candidates has a vector of terms, mostly its expected errors under one hypothesis distribution. The
//! network outputs each candidate's unary score and the term weights, and a subset's score is the weighted sum.

use super::CandidateRank;
use super::hypotheses::{DISTRIBUTION_COUNT, DiplotypeHypotheses, HypothesisDistribution, MERGE_DISTANCE_COUNT};
use crate::evidence::CandidateEvidence;
use crate::variant::diploid::{AlleleSubsets, fold_subsets};
use crate::variant::{SvAllele, compute_size_ratio};

/// The maximum number of candidates whose subsets are enumerated.
const MAX_SUBSET_CANDIDATES: usize = 9;
pub const SUBSET_TERM_COUNT: usize = DISTRIBUTION_COUNT + 4;

pub struct SubsetFeatures {
    /// The locus indices of the candidates. A subset has one bit for each.
    pub candidate_indices: Vec<usize>,
    /// Indexed by term, then by subset. The first terms are the expected errors under the most likely pairing of reads.
    terms: Vec<Vec<f32>>,
}

/// One candidate's network outputs for scoring the subsets of its cluster.
#[derive(Clone, Copy, Debug)]
pub struct SubsetCoefficients {
    pub unary_score: f32,
    pub weights: [f32; SUBSET_TERM_COUNT],
}

impl SubsetFeatures {
    /// `None` if no candidate can pass.
    pub(super) fn new(
        members: &[usize],
        hypotheses: &DiplotypeHypotheses,
        candidates: &[CandidateEvidence],
        ranks: &[CandidateRank],
    ) -> Option<Self> {
        let can_pass = |index: usize| {
            candidates[index].candidate.can_be_representative
                && ranks[index].duplicate_of.is_none()
                && candidates[index].has_alt_signature()
        };
        let mut pool: Vec<_> = members.iter().copied().filter(|&index| can_pass(index)).collect();
        pool.sort_by_key(|&index| ranks[index].rank);
        pool.truncate(MAX_SUBSET_CANDIDATES);
        pool.first()?;
        let alleles: Vec<SvAllele> = pool.iter().map(|&index| *candidates[index].get_allele()).collect();
        let subsets = AlleleSubsets::new(&alleles);

        let compute_expectation = |distribution: &HypothesisDistribution, count: &dyn Fn(&[_]) -> Vec<u8>| {
            let mut means = vec![0.0; 1 << pool.len()];
            for (svs, probability) in &distribution.0 {
                means.iter_mut().zip(count(svs)).for_each(|(mean, count)| *mean += probability * f32::from(count));
            }
            means
        };
        let errors = hypotheses
            .paired
            .as_flattened()
            .iter()
            .map(|distribution| compute_expectation(distribution, &|svs| subsets.count_errors(svs).collect()));
        let count_missed =
            |svs: &[_]| subsets.count_false_and_missed(svs).into_iter().map(|[_, missed]| missed).collect();
        let residuals = hypotheses.net_length_changes.map(|net_change| {
            subsets
                .compute_length_residuals(net_change)
                .into_iter()
                .map(|residual| (10.0 * residual as f32 / net_change.abs().max(200) as f32).min(1.0))
                .collect()
        });
        let conflicts = [0.0, 0.85].map(|min_size_ratio| count_conflicts(&pool, &alleles, ranks, min_size_ratio));
        let terms = errors
            .chain(hypotheses.single_read.iter().map(|distribution| compute_expectation(distribution, &count_missed)))
            .chain(residuals)
            .chain(conflicts);
        Some(Self { terms: terms.collect(), candidate_indices: pool })
    }

    /// For each merge distance, each subset's expected errors under the most likely pairing of reads.
    pub(super) fn get_expected_errors(&self) -> &[Vec<f32>] {
        &self.terms[..MERGE_DISTANCE_COUNT]
    }

    /// Each subset's score without the network, which penalizes errors and subset size.
    pub(super) fn compute_baseline_scores(&self) -> Vec<f32> {
        let weights =
            std::array::from_fn(
                |term| if term < MERGE_DISTANCE_COUNT { -1.0 / MERGE_DISTANCE_COUNT as f32 } else { 0.0 },
            );
        self.compute_scores(&vec![SubsetCoefficients { unary_score: -0.02, weights }; self.candidate_indices.len()])
    }

    /// Each subset's unnormalized log-probability of being the best. `coefficients` has one item for each candidate.
    pub fn compute_scores(&self, coefficients: &[SubsetCoefficients]) -> Vec<f32> {
        let mut scores = fold_subsets(coefficients.len(), 0.0, |sum, _, index| sum + coefficients[index].unary_score);
        for (term, values) in self.terms.iter().enumerate() {
            let weight =
                coefficients.iter().map(|candidate| candidate.weights[term]).sum::<f32>() / coefficients.len() as f32;
            scores.iter_mut().zip(values).for_each(|(score, value)| *score += weight * value);
        }
        scores
    }

    /// Backpropagates `score_gradients`, one for each subset, to each candidate's coefficients.
    #[cfg(feature = "train")]
    pub fn compute_gradients(&self, score_gradients: &[f32]) -> impl Iterator<Item = SubsetCoefficients> {
        let weights = std::array::from_fn(|term| {
            self.terms[term].iter().zip(score_gradients).map(|(value, gradient)| value * gradient).sum::<f32>()
                / self.candidate_indices.len() as f32
        });
        (0..self.candidate_indices.len()).map(move |bit| SubsetCoefficients {
            unary_score: select_by_bit(score_gradients, bit, true).sum(),
            weights,
        })
    }
}

/// For each subset, the summed support overlap of its candidate pairs with a size ratio above `min_size_ratio`.
fn count_conflicts(pool: &[usize], alleles: &[SvAllele], ranks: &[CandidateRank], min_size_ratio: f32) -> Vec<f32> {
    let compute_overlap =
        |a: usize, b: usize| ranks[pool[a]].support_intervals.compare_overlap(&ranks[pool[b]].support_intervals).0;
    let sum_earlier_conflicts = |index: usize| {
        let has_similar_size =
            |other: usize| compute_size_ratio(alleles[index].size, alleles[other].size) > min_size_ratio;
        let pair_conflicts: Vec<_> = (0..index)
            .map(|other| {
                f32::from(has_similar_size(other)) * (compute_overlap(index, other) + compute_overlap(other, index))
                    / 2.0
            })
            .collect();
        fold_subsets(index, 0.0, |sum, _, other| sum + pair_conflicts[other])
    };
    let earlier_conflicts: Vec<_> = (0..pool.len()).map(sum_earlier_conflicts).collect();
    fold_subsets(pool.len(), 0.0, |sum, prefix_subset, index| sum + earlier_conflicts[index][prefix_subset])
}

/// The maximum score of the subsets that have `bit`, minus that of the other subsets.
pub fn compute_inclusion_margin(scores: &[f32], bit: usize) -> f32 {
    let find_max_score = |is_included| select_by_bit(scores, bit, is_included).fold(f32::MIN, f32::max);
    find_max_score(true) - find_max_score(false)
}

pub(super) fn find_best_subset(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap_or_default()
}

fn select_by_bit(values: &[f32], bit: usize, is_included: bool) -> impl Iterator<Item = f32> {
    values.chunks(1 << bit).skip(usize::from(is_included)).step_by(2).flatten().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inclusion_margin_compares_best_subsets_with_and_without_candidate() {
        let scores = [0.0, 1.0, 5.0, 3.0];
        assert_eq!(
            (compute_inclusion_margin(&scores, 0), compute_inclusion_margin(&scores, 1), find_best_subset(&scores)),
            (-2.0, 4.0, 0b10)
        );
    }

    #[test]
    #[cfg(feature = "train")]
    fn gradients_match_score_differences() {
        let terms =
            (0..SUBSET_TERM_COUNT).map(|term| (0..4).map(|subset| ((term + 1) * (subset + 2) % 5) as f32).collect());
        let (features, score_gradients) =
            (SubsetFeatures { candidate_indices: vec![0, 1], terms: terms.collect() }, [0.5, -2.0, 1.0, 4.0]);
        let compute_loss = |second: SubsetCoefficients| {
            let scores = features
                .compute_scores(&[SubsetCoefficients { unary_score: 0.0, weights: [0.0; SUBSET_TERM_COUNT] }, second]);
            scores.iter().zip(score_gradients).map(|(score, gradient)| score * gradient).sum::<f32>()
        };
        let gradients = features.compute_gradients(&score_gradients).nth(1).unwrap();
        assert_eq!(
            compute_loss(SubsetCoefficients { unary_score: 1.0, weights: [0.0; SUBSET_TERM_COUNT] }),
            gradients.unary_score
        );
        for (term, gradient) in gradients.weights.into_iter().enumerate() {
            let weights = std::array::from_fn(|index| f32::from(index == term));
            assert_eq!(compute_loss(SubsetCoefficients { unary_score: 0.0, weights }), gradient);
        }
    }
}
