//! The cost of each set of candidates as the alleles of one haplotype.

use super::partition::ReadCluster;
use super::{AlleleSource, ClusterContext};
use crate::evidence::{CandidateEvidence, SpanningRead, compute_length_tolerance};

/// The maximum numbers of candidates that are evaluated for a haplotype, and that it can have.
const MAX_POOL_SIZE: usize = 12;
const MAX_ALLELE_COUNT: u32 = 7;
/// The prior weight of each threshold of `SpanningRead::compute_median_net_changes`.
const THRESHOLD_WEIGHTS: [f32; 3] = [1.0, 0.5, 0.3];
/// The scale and the prior weight of a residual that is due to small indels which no record lists.
const UNLISTED_LENGTH_SCALE: f32 = 25.0;
const UNLISTED_WEIGHT: f32 = 0.08;
/// The cost of a haplotype whose allele no record proposes.
const UNPROPOSED_COST: f32 = 12.0;
/// The cost of a candidate whose inserted sequence the reads contradict.
const OTHER_SEQUENCE_COST: f32 = 8.0;
/// The network judges a candidate by the reads' own indels, so it can refute a catalogue's allele only weakly.
const MAX_NETWORK_COST: f32 = 1.0;

/// Divided by the squared read count, the further cost of a candidate that the network rejects.
const FEW_READS_COST: f32 = 6.0;
/// The maximum reward for a candidate whose position and length are those of the reads' indels.
const SIMILARITY_REWARD: f32 = 2.0;
/// Candidates that are this close and match the same indels are representations of one indel.
const CONFLICT_DISTANCE: i64 = 50;

pub struct Haplotype {
    /// Sorted.
    pub read_indices: Vec<usize>,
    pub net_length_change: i64,
    /// Indices of the group's members.
    pub alleles: Vec<usize>,
    /// The members that were evaluated, and each possible set of them.
    pub(super) pool: Vec<usize>,
    pub(super) sets: Vec<AlleleSet>,
}

#[derive(Clone, Copy)]
pub(super) struct AlleleSet {
    /// Bit `n` stands for `Haplotype::pool[n]`.
    pub mask: u32,
    pub cost: f32,
    /// Whether its lengths sum to the haplotype's net length change, within the read error.
    pub is_exact: bool,
}

impl Haplotype {
    pub(super) fn find_best_set(&self, is_allowed: impl Fn(usize) -> bool) -> AlleleSet {
        let excluded = self.build_mask(|member| !is_allowed(member));
        let allowed = self.sets.iter().filter(|set| set.mask & excluded == 0);
        *allowed.min_by(|a, b| a.cost.total_cmp(&b.cost)).expect("the empty set is always allowed")
    }

    pub(super) fn build_mask(&self, is_included: impl Fn(usize) -> bool) -> u32 {
        (0..self.pool.len()).filter(|&bit| is_included(self.pool[bit])).map(|bit| 1 << bit).sum()
    }
}

impl ClusterContext<'_> {
    pub(super) fn evaluate_sets(&self, ReadCluster { reads, net_length_change, outliers }: ReadCluster) -> Haplotype {
        let (members, read_indices) = (&self.group.members, reads.iter().map(|read| read.read_index));
        let pool = self.select_pool(&reads);
        let net_changes = SpanningRead::compute_median_net_changes(&reads);
        let tolerance = compute_length_tolerance(net_length_change, self.indel_rate) as f32;
        let read_error = 3.0 + 0.5 * tolerance / (reads.len() as f32).sqrt().min(3.0);
        // The residual is read error, or else small indels that no record lists.
        let scales = [read_error, UNLISTED_LENGTH_SCALE + read_error];
        let to_set = |mask: u32, sum: i64, allele_cost: f32| {
            let residuals = net_changes.map(|net_change| (sum - net_change).abs() as f32);
            let likelihoods = residuals.iter().zip(THRESHOLD_WEIGHTS).map(|(residual, weight)| {
                let [sharp, broad] = scales.map(|scale| (1.0 + (residual / scale).powi(2)).recip());
                weight * (sharp.powi(2) + UNLISTED_WEIGHT * broad.powi(2))
            });
            let (cost, residual) =
                (allele_cost - likelihoods.fold(0.0, f32::max).ln(), residuals.into_iter().fold(f32::MAX, f32::min));
            // The haplotype may have an allele that no record proposes.
            let cost = if mask == 0 { cost.min(UNPROPOSED_COST) } else { cost };
            AlleleSet { mask, cost, is_exact: residual <= 2.0 * read_error + 5.0 }
        };
        // Two representations of one indel must not sum to an allele of twice the size.
        let is_conflict = |a: usize, b: usize| {
            let [a, b] = [a, b].map(|bit| &members[pool[bit].0]);
            a.get_allele().get_span().distance_to(b.get_allele().get_span()) < CONFLICT_DISTANCE
                && a.has_same_signature(b, read_indices.clone())
        };
        let mut sums = vec![(0u32, 0, 0.0)];
        for (bit, &(member, cost)) in pool.iter().enumerate() {
            let conflicts: u32 = (0..bit).filter(|&other| is_conflict(bit, other)).map(|other| 1 << other).sum();

            let length_change = members[member].get_allele().get_length_change().unwrap_or_default();
            for index in 0..sums.len() {
                let (mask, sum, total_cost) = sums[index];
                if mask & conflicts == 0 && mask.count_ones() < MAX_ALLELE_COUNT {
                    sums.push((mask | 1 << bit, sum + length_change, total_cost + cost));
                }
            }
        }
        let mut read_indices: Vec<_> = read_indices.chain(outliers).collect();
        read_indices.sort_unstable();
        Haplotype {
            read_indices,
            net_length_change,
            alleles: Vec::new(),
            pool: pool.iter().map(|&(member, _)| member).collect(),
            sets: sums.into_iter().map(|(mask, sum, cost)| to_set(mask, sum, cost)).collect(),
        }
    }

    /// The most plausible distinct candidates in the cluster's window, each with the cost of including it.
    fn select_pool(&self, reads: &[&SpanningRead]) -> Vec<(usize, f32)> {
        let (members, window) = (&self.group.members, self.cluster.window);
        let mut costs: Vec<_> = (self.group.clusters.list_members_in(self.cluster.contig, window))
            .filter(|&member| window.contains_interval(members[member].get_allele().get_span()))
            .filter_map(|member| Some((member, self.compute_allele_cost(member, reads)?)))
            .collect();
        costs.sort_by(|a, b| {
            a.1.total_cmp(&b.1).then(members[a.0].candidate.tiebreak.cmp(&members[b.0].candidate.tiebreak))
        });
        CandidateEvidence::select_distinct_alleles(members, costs, MAX_POOL_SIZE)
    }

    fn compute_allele_cost(&self, member: usize, reads: &[&SpanningRead]) -> Option<f32> {
        let (evidence, prior) = (&self.group.members[member], &self.priors[member]);
        let log_odds = prior.log_odds.filter(|_| prior.is_selected || evidence.candidate.can_be_representative)?;
        if log_odds < 0.0 && self.source == AlleleSource::OwnCalls {
            return None;
        }
        let distances = evidence.list_match_distances(reads);
        let similarity = distances.map(|distance| (1.0 - 3.0 * distance).max(0.0)).sum::<f32>() / reads.len() as f32;
        let has_sequence = |member: usize| {
            let matching = self.priors[member].sequence_matching_reads;
            2 * reads.iter().filter(|read| matching.binary_search(&read.read_index).is_ok()).count() >= reads.len()
        };
        let has_other_sequence = evidence.candidate.inserted_kmers.is_some()
            && !has_sequence(member)
            && self.cluster.members.iter().take(MAX_POOL_SIZE).any(|&other| {
                has_sequence(other) && self.group.members[other].get_allele().may_be_same_allele(evidence.get_allele())
            });
        let overruling_cost = (-log_odds).exp().ln_1p().min(MAX_NETWORK_COST)
            + f32::from(log_odds < 0.0) * FEW_READS_COST / reads.len().pow(2) as f32;
        Some(
            f32::from(!prior.is_selected) * overruling_cost + f32::from(has_other_sequence) * OTHER_SEQUENCE_COST
                - SIMILARITY_REWARD * similarity,
        )
    }
}
