//! Features of the diplotype hypotheses and subset scores of a candidate's cluster.

use super::FeatureContext;
use super::scale::*;
use super::support::find_best_split;
use crate::evidence::{ReadSupport, breakpoints_overlap, compute_length_tolerance, compute_median};
use crate::genome::Interval;
use crate::methods::haplotype::hypotheses::{DISTRIBUTION_COUNT, MERGE_DISTANCE_COUNT};
use crate::methods::haplotype::subsets::{compute_inclusion_margin, find_best_subset};

pub(super) const HYPOTHESIS_NAMES: [&str; 16] = [
    "top_two_unmerged",
    "top_two_merged_50",
    "top_two_merged_160",
    "top_two_merged_450",
    "split_first_unmerged",
    "split_first_merged_50",
    "split_first_merged_160",
    "split_first_merged_450",
    "first_and_third_unmerged",
    "first_and_third_merged_50",
    "first_and_third_merged_160",
    "first_and_third_merged_450",
    "single_read_unmerged",
    "single_read_merged_50",
    "single_read_merged_160",
    "single_read_merged_450",
];

pub(super) const SUBSET_NAMES: [&str; 16] = [
    "is_considered",
    "is_in_best",
    "margin",
    "candidate_count",
    "unmerged_margin",
    "unmerged_best_errors",
    "unmerged_empty_errors",
    "merged_50_margin",
    "merged_50_best_errors",
    "merged_50_empty_errors",
    "merged_160_margin",
    "merged_160_best_errors",
    "merged_160_empty_errors",
    "merged_450_margin",
    "merged_450_best_errors",
    "merged_450_empty_errors",
];

pub(super) const NEIGHBOR_NAMES: [&str; 7] = [
    "read_fraction",
    "proximity",
    "is_opposite",
    "length_log_ratio",
    "sum_log_ratio",
    "indel_count",
    "atypical_count_fraction",
];

pub(super) const HAPLOTYPE_SPLIT_NAMES: [&str; 8] = [
    "difference",
    "separation",
    "minor_count",
    "minor_fraction",
    "top_two_distance",
    "min_length",
    "max_length",
    "second_read_count",
];

impl FeatureContext<'_> {
    /// The probability of an SV similar to the candidate, under each hypothesis distribution.
    pub(super) fn encode_hypothesis_matches(&self) -> [f32; HYPOTHESIS_NAMES.len()] {
        let mut probabilities = [0.0; DISTRIBUTION_COUNT];
        let distributions = self
            .analysis
            .hypotheses
            .iter()
            .flat_map(|hypotheses| hypotheses.paired.as_flattened().iter().chain(&hypotheses.single_read));
        probabilities.iter_mut().zip(distributions).for_each(|(probability, distribution)| {
            *probability = distribution.compute_match_probability(self.get_allele())
        });
        probabilities
    }

    pub(super) fn encode_subset_scores(&self) -> [f32; SUBSET_NAMES.len()] {
        let mut features = [0.0; 4 + 3 * MERGE_DISTANCE_COUNT];
        let Some((subsets, scores)) = &self.analysis.subsets else { return features };
        let representative_index = self.rank.duplicate_of.unwrap_or(self.index);
        let (bit, best) = (
            subsets.candidate_indices.iter().position(|&index| index == representative_index),
            find_best_subset(scores),
        );
        let compute_clamped_margin =
            |scores: &[f32]| bit.map_or(0.0, |bit| compute_inclusion_margin(scores, bit).clamp(-2.0, 2.0));
        let is_in_best = bit.is_some_and(|bit| best >> bit & 1 == 1);
        features[..4].copy_from_slice(&[
            encode_flag(bit.is_some()),
            encode_flag(is_in_best),
            compute_clamped_margin(scores),
            scale_count(subsets.candidate_indices.len()),
        ]);
        for (features, errors) in features[4..].chunks_mut(3).zip(subsets.get_expected_errors()) {
            let negated_errors: Vec<_> = errors.iter().map(|errors| -errors).collect();
            features.copy_from_slice(&[
                compute_clamped_margin(&negated_errors),
                errors[best].ln_1p(),
                errors[0].ln_1p(),
            ]);
        }
        features
    }

    /// The other indels of the supporting reads, which may be fragments of the same SV.
    pub(super) fn encode_neighboring_indels(&self) -> [f32; NEIGHBOR_NAMES.len()] {
        let length_change = self.get_allele().get_length_change().unwrap_or(0);
        let reads = self.evidence.select_by_support(ReadSupport::Alt).filter_map(|observation| {
            observation.signature.zip(self.cluster.find_spanning_read(observation.read_index))
        });
        let nearest_neighbors = reads.clone().filter_map(|(signature, read)| {
            let neighbors = read
                .indels
                .iter()
                .filter(|indel| !breakpoints_overlap(signature.breakpoints, [indel.start, indel.end]));
            neighbors
                .map(|indel| {
                    (
                        indel
                            .get_interval()
                            .distance_to(Interval::new(signature.breakpoints[0], signature.breakpoints[1])),
                        indel.length_change,
                    )
                })
                .min()
        });
        let Some((distance, neighbor_change)) = compute_median(nearest_neighbors.clone()) else { return [0.0; _] };
        let median_indel_count = compute_median(reads.clone().map(|(_, read)| read.indels.len())).unwrap_or_default();
        let read_count = reads.clone().count();
        [
            compute_fraction(nearest_neighbors.count(), read_count),
            1.0 - scale_length(distance) * 0.7,
            encode_flag(neighbor_change.signum() != length_change.signum()),
            compute_log_ratio(neighbor_change.abs(), length_change.abs()) / 2.0,
            compute_net_log_ratio(length_change + neighbor_change, length_change),
            scale_count(median_indel_count),
            compute_fraction(reads.filter(|(_, read)| read.indels.len() != median_indel_count).count(), read_count),
        ]
    }

    /// Evidence that the largest haplotype cluster is two haplotypes, and that the second is not noise.
    pub(super) fn encode_cluster_split(&self) -> [f32; HAPLOTYPE_SPLIT_NAMES.len()] {
        let Some(first) = self.cluster.haplotypes.first() else { return [0.0; _] };
        let net_lengths = self
            .cluster
            .spanning_reads
            .iter()
            .filter(|read| read.haplotype_index == Some(0))
            .map(|read| read.net_length_change.abs().max(1));
        let [difference, separation, minor_count, minor_fraction] = find_best_split(net_lengths);
        let second = self.cluster.haplotypes.get(1).unwrap_or(first);
        let top_two_distance = (first.net_length_change - second.net_length_change).abs() as f32
            / compute_length_tolerance(first.net_length_change, self.evidence.indel_rate) as f32;
        let [min_length, max_length] = [i64::min, i64::max]
            .map(|select| scale_length(select(first.net_length_change.abs(), second.net_length_change.abs())));
        [
            difference,
            separation,
            minor_count,
            minor_fraction,
            top_two_distance.min(20.0).ln_1p() / 2.0,
            min_length,
            max_length,
            scale_count(second.read_indices.len()),
        ]
    }
}
