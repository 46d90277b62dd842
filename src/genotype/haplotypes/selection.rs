//! Selects the read clusters that are a germline sample's haplotypes. The reads of the others are errors.

use super::ClusterContext;
use super::partition::ReadCluster;
use crate::evidence::{SpanningRead, compute_length_tolerance};

/// Bounds the number of subsets.
const MAX_CLUSTER_COUNT: usize = 9;
/// With more spanning reads than this, a haplotype is too unlikely to have only one.
const MAX_READS_WITH_SINGLETON: usize = 16;
/// The likelihood of a read whose length is unrelated to every haplotype, relative to that of a haplotype's own read.
const ERROR_LIKELIHOOD: f32 = 0.0003;
/// The maximum relative likelihood of a read that is just outside a haplotype's cluster.
const NEIGHBOR_LIKELIHOOD: f32 = 0.1;
/// The relative likelihood of a read that may end inside a haplotype's insertion.
const TRUNCATED_LIKELIHOOD: f32 = 0.25;

/// The cost of a haplotype whose length is neither the reference's nor that of a candidate that the network accepts.
const UNPROPOSED_LENGTH_COST: f32 = 2.5;
/// The cost of read fractions that the ploidy does not explain.
const MOSAIC_COST: f32 = 6.0;

impl<'a> ClusterContext<'a> {
    /// The most probable subset of at most `ploidy` of `clusters` and of the reads that are in none.
    pub(super) fn select_haplotypes(&self, mut clusters: Vec<ReadCluster<'a>>, ploidy: usize) -> Vec<ReadCluster<'a>> {
        let reads = &self.cluster.spanning_reads;
        let singletons = reads.iter().filter(|read| {
            reads.len() <= MAX_READS_WITH_SINGLETON
                && read.haplotype_index.is_none()
                && self.is_proposed_length(read.net_length_change)
        });
        clusters.extend(singletons.map(|read| ReadCluster::new(vec![read], read.net_length_change)));
        clusters.truncate(MAX_CLUSTER_COUNT);
        if clusters.len() < 2 {
            return clusters;
        }
        let likelihoods: Vec<Vec<_>> = (clusters.iter())
            .map(|cluster| reads.iter().map(|read| self.compute_read_likelihood(read, cluster)).collect())
            .collect();
        let prior_costs: Vec<_> = (clusters.iter())
            .map(|cluster| f32::from(!self.is_proposed_length(cluster.net_length_change)) * UNPROPOSED_LENGTH_COST)
            .collect();
        let compute_cost = |mask: u32| {
            let indices = (0..clusters.len()).filter(|index| mask >> index & 1 == 1);
            let haplotypes: Vec<_> =
                indices.clone().map(|index| (clusters[index].reads.len(), &likelihoods[index][..])).collect();
            let germline_cost = compute_mixture_cost(&haplotypes, (ploidy as f32).recip());
            germline_cost.min(compute_mixture_cost(&haplotypes, 0.0) + MOSAIC_COST)
                + indices.map(|index| prior_costs[index]).sum::<f32>()
        };
        let masks = (1..1u32 << clusters.len()).filter(|mask| mask.count_ones() as usize <= ploidy);
        let best_subset = masks.map(|mask| (compute_cost(mask), mask)).min_by(|a, b| a.0.total_cmp(&b.0));
        let mask = best_subset.map_or(0, |(_, mask)| mask);
        clusters
            .into_iter()
            .enumerate()
            .filter(|(index, _)| mask >> index & 1 == 1)
            .map(|(_, cluster)| cluster)
            .collect()
    }

    fn is_proposed_length(&self, net_length_change: i64) -> bool {
        let tolerance = compute_length_tolerance(net_length_change, self.indel_rate);
        let is_plausible = |&&member: &&usize| self.priors[member].log_odds.is_some_and(|log_odds| log_odds >= 0.0);
        let alleles =
            self.cluster.members.iter().filter(is_plausible).map(|&member| self.group.members[member].get_allele());
        let mut length_changes = alleles.filter_map(|allele| allele.get_length_change()).chain([0]);
        length_changes.any(|length_change| (length_change - net_length_change).abs() <= tolerance)
    }

    fn compute_read_likelihood(&self, read: &SpanningRead, cluster: &ReadCluster) -> f32 {
        if cluster.contains_read(read) {
            return 1.0;
        }
        let near_likelihood = NEIGHBOR_LIKELIHOOD / (1.0 + self.compute_distance(read, cluster).powi(2)).powi(2);
        let is_truncated = read.may_be_truncated(cluster.net_length_change);
        near_likelihood.max(if is_truncated { TRUNCATED_LIKELIHOOD } else { ERROR_LIKELIHOOD })
    }
}

/// The cost of all reads under `haplotypes`, each given as its read count and the likelihood of every read. Their
/// fractions follow the counts, and are about `min_fraction` or more.
fn compute_mixture_cost(haplotypes: &[(usize, &[f32])], min_fraction: f32) -> f32 {
    let total_count: usize = haplotypes.iter().map(|&(read_count, _)| read_count).sum();
    let max_fraction = 1.0 - min_fraction * (haplotypes.len() - 1) as f32;
    let fractions: Vec<_> = (haplotypes.iter())
        .map(|&(read_count, _)| (read_count as f32 / total_count as f32).max(min_fraction).min(max_fraction))
        .collect();
    let fraction_sum: f32 = fractions.iter().sum();
    let mix_likelihoods = |read: usize| {
        let terms = fractions.iter().zip(haplotypes).map(|(fraction, (_, likelihoods))| fraction * likelihoods[read]);
        terms.sum::<f32>() / fraction_sum
    };
    -(0..haplotypes[0].1.len()).map(|read| mix_likelihoods(read).ln()).sum::<f32>()
}
