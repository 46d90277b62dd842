//! Features of a candidate relative to the haplotypes and the other candidates of its locus.

use super::FeatureContext;
use super::scale::*;
use crate::evidence::{HaplotypeCluster, IndelCluster, Observation};

pub(super) const HAPLOTYPE_NAMES: [&str; 24] = [
    "spanning_count",
    "window_length",
    "reference_fraction",
    "similar_fraction",
    "first_fraction",
    "second_fraction",
    "third_fraction",
    "is_assigned",
    "is_assigned_to_minor",
    "assignment_count",
    "carrier_count",
    "is_fully_explained",
    "best_read_count",
    "best_read_fraction",
    "best_matching_fraction",
    "best_length_log_ratio",
    "best_residual",
    "best_allele_count",
    "best_length_difference",
    "other_read_count",
    "other_read_fraction",
    "other_length_difference",
    "other_has_same_alleles",
    "other_residual",
];

pub(super) const ASSIGNMENT_NAMES: [&str; 8] = [
    "first_is_considered",
    "first_margin",
    "first_cost",
    "first_matching_fraction",
    "second_is_considered",
    "second_margin",
    "second_cost",
    "second_matching_fraction",
];

pub(super) const RANK_NAMES: [&str; 11] = [
    "is_duplicate",
    "has_1_higher",
    "has_2_higher",
    "higher_assigned_count",
    "closest_length_difference",
    "lower_count",
    "closer_read_count",
    "closer_read_fraction",
    "much_closer_read_fraction",
    "novel_read_count",
    "novel_read_fraction",
];

impl FeatureContext<'_> {
    pub(super) fn encode_haplotypes(&self) -> [f32; HAPLOTYPE_NAMES.len()] {
        let IndelCluster { window, spanning_reads, haplotypes, .. } = self.cluster;
        let length_change = self.get_allele().get_length_change().unwrap_or(0);
        let assignments = self.analysis.assignments;
        let haplotype_matches: Vec<_> = haplotypes
            .iter()
            .zip(assignments)
            .map(|(haplotype, assignment)| (haplotype, assignment, haplotype.compute_matching_fraction(self.evidence)))
            .collect();
        let carriers: Vec<_> =
            haplotype_matches.iter().filter(|(.., matching_fraction)| *matching_fraction >= 0.5).collect();
        let assigned_match = self.rank.assigned_haplotype.map(|index| haplotype_matches[index]);
        let count_matching_reads = |(haplotype, _, matching_fraction): &(&HaplotypeCluster, _, f32)| {
            matching_fraction * haplotype.read_indices.len() as f32
        };
        let best_match = haplotype_matches
            .iter()
            .copied()
            .filter(|entry| entry.2 > 0.0)
            .max_by(|a, b| count_matching_reads(a).total_cmp(&count_matching_reads(b)));
        let [read_count, read_fraction, matching_fraction, length_log_ratio, residual, allele_count, length_difference] =
            assigned_match.or(best_match).map_or([0.0; 7], |(haplotype, assignment, matching_fraction)| {
                [
                    scale_count(haplotype.read_indices.len()),
                    compute_fraction(haplotype.read_indices.len(), spanning_reads.len()),
                    matching_fraction,
                    compute_net_log_ratio(haplotype.net_length_change, length_change),
                    scale_small_difference(assignment.length_residual),
                    assignment.candidate_indices.len() as f32 / 2.0,
                    scale_small_difference(
                        (haplotype.net_length_change - length_change).abs() as f32 / length_change.abs().max(1) as f32,
                    ),
                ]
            });
        let [other_read_count, other_read_fraction, other_length_difference, other_has_same_alleles, other_residual] =
            match carriers[..] {
                [(first, first_assignment, _), (second, second_assignment, _), ..] => [
                    scale_count(second.read_indices.len()),
                    compute_fraction(second.read_indices.len(), spanning_reads.len()),
                    scale_small_difference(
                        (first.net_length_change - second.net_length_change).abs() as f32
                            / first.net_length_change.abs().max(second.net_length_change.abs()).max(30) as f32,
                    ),
                    encode_flag(first_assignment.candidate_indices == second_assignment.candidate_indices),
                    scale_small_difference(second_assignment.length_residual),
                ],
                _ => [0.0; 5],
            };
        let compute_read_fraction = |index: usize| {
            compute_fraction(
                haplotypes.get(index).map_or(0, |haplotype| haplotype.read_indices.len()),
                spanning_reads.len(),
            )
        };
        [
            scale_count(spanning_reads.len()),
            scale_length(window.len()),
            compute_fraction(
                spanning_reads.iter().filter(|read| read.net_length_change.abs() < 20).count(),
                spanning_reads.len(),
            ),
            compute_fraction(
                spanning_reads
                    .iter()
                    .filter(|read| compute_net_log_ratio(read.net_length_change, length_change).abs() < 0.35)
                    .count(),
                spanning_reads.len(),
            ),
            compute_read_fraction(0),
            compute_read_fraction(1),
            compute_read_fraction(2),
            encode_flag(assigned_match.is_some()),
            encode_flag(self.rank.assigned_haplotype >= Some(2)),
            assignments.iter().filter(|assignment| assignment.candidate_indices.contains(&self.index)).count() as f32
                / 2.0,
            carriers.len() as f32 / 2.0,
            encode_flag(assignments.iter().take(2).all(|assignment| assignment.length_residual < 0.05)),
            read_count,
            read_fraction,
            matching_fraction,
            length_log_ratio,
            residual,
            allele_count,
            length_difference,
            other_read_count,
            other_read_fraction,
            other_length_difference,
            other_has_same_alleles,
            other_residual,
        ]
    }

    /// The candidate's margin in the assignment of each of the two largest haplotypes.
    pub(super) fn encode_assignment_margins(&self) -> [f32; ASSIGNMENT_NAMES.len()] {
        let mut features = [0.0; 8];
        for ((features, haplotype), assignment) in
            features.chunks_mut(4).zip(&self.cluster.haplotypes).zip(self.analysis.assignments)
        {
            let margin = assignment.margins.iter().find(|(index, _)| *index == self.index).map(|(_, margin)| *margin);
            let scaled_margin = margin.map_or(0.0, |margin| margin.signum() * (10.0 * margin.abs()).ln_1p() / 2.0);
            features.copy_from_slice(&[
                encode_flag(margin.is_some()),
                scaled_margin,
                assignment.cost.ln_1p(),
                haplotype.compute_matching_fraction(self.evidence),
            ]);
        }
        features
    }

    pub(super) fn encode_rank(&self) -> [f32; RANK_NAMES.len()] {
        let rank = self.rank;
        [
            encode_flag(rank.duplicate_of.is_some()),
            encode_flag(rank.higher_ranked_count >= 1),
            encode_flag(rank.higher_ranked_count >= 2),
            rank.higher_ranked_assigned_count.min(3) as f32 / 2.0,
            if rank.higher_ranked_count > 0 { scale_small_difference(1.0 - rank.closest_ratio) } else { 0.0 },
            scale_count(rank.lower_ranked_count.min(4)),
            scale_count(rank.closer_read_counts[0]),
            compute_fraction(rank.closer_read_counts[0], self.get_alt_signatures().count()),
            compute_fraction(rank.closer_read_counts[1], self.get_alt_signatures().count()),
            scale_count(rank.novel_reads.len()),
            compute_fraction(rank.novel_reads.len(), self.count_observations(Observation::supports_alt)),
        ]
    }
}
