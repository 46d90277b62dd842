//! Finds the haplotypes among the long reads at each indel cluster, and the set of alleles that each has.
//!
//! A cost is a negative log-probability. The network's choice of alleles is the prior, and the reads' lengths,
//! positions and inserted sequences can overrule it.

mod allele_sets;
mod partition;
mod selection;

use super::sum_log_values;
use crate::evidence::{CandidateGroup, IndelCluster, compute_length_tolerance};
use crate::variant::DEFAULT_MIN_AF;
use allele_sets::{AlleleSet, Haplotype};

/// The cost difference and read count at which a haplotype gets an own call that the network did not select.
const MISSED_ALLELE_MARGIN: f32 = 6.0;
const MISSED_ALLELE_READ_COUNT: usize = 3;

/// Where the candidates of a locus come from, for one sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AlleleSource {
    /// Some were called from its reads. They describe those alignments, as in the network's training data.
    OwnCalls,
    /// They describe other haplotypes, which this sample's aligner may have split into different indels.
    Catalogue,
}

/// What the network has found for one candidate.
pub struct AllelePrior<'a> {
    /// The log-odds that the sample has a similar allele; `None` if the candidate cannot pass.
    pub log_odds: Option<f32>,
    /// Whether the network selected it to represent that allele.
    pub is_selected: bool,
    /// The sorted indices of the reads whose insertion has its sequence. Empty unless similar candidates differ in it.
    pub sequence_matching_reads: &'a [usize],
}

struct ClusterAssignment {
    haplotypes: Vec<Haplotype>,
    /// Whether the assigned alleles account for every haplotype, so that the sample has no others.
    is_complete: bool,
    /// Whether the haplotypes were selected for a ploidy, so that the reads outside them are errors.
    is_germline: bool,
}

pub struct GroupAssignment {
    /// By cluster.
    clusters: Vec<ClusterAssignment>,
    /// The members that the sample has, once scoring has resolved redundancy.
    pub carried_members: Vec<usize>,
}

impl GroupAssignment {
    /// `priors` has one item for each member of `group`.
    pub fn new(
        group: &CandidateGroup,
        priors: &[AllelePrior],
        source: AlleleSource,
        get_ploidy: impl Fn(usize) -> u8,
    ) -> Self {
        let clusters = group.clusters.clusters.iter().map(|cluster| {
            let Some(&first) = cluster.members.first() else {
                return ClusterAssignment { haplotypes: Vec::new(), is_complete: false, is_germline: false };
            };
            let is_germline =
                cluster.members.iter().all(|&member| group.members[member].candidate.min_af >= DEFAULT_MIN_AF);
            let ploidy = is_germline.then(|| usize::from(get_ploidy(first).max(1)));
            let context =
                ClusterContext { group, cluster, priors, source, indel_rate: group.members[first].indel_rate };
            context.assign_alleles(ploidy)
        });
        Self { clusters: clusters.collect(), carried_members: Vec::new() }
    }

    pub fn get_haplotypes(&self, group: &CandidateGroup, member: usize) -> &[Haplotype] {
        &self.clusters[group.clusters.cluster_indices[member]].haplotypes
    }

    /// Whether the sample has no other alleles near `member` than those of its haplotypes.
    pub fn is_complete_at(&self, group: &CandidateGroup, member: usize) -> bool {
        self.clusters[group.clusters.cluster_indices[member]].is_complete
    }

    pub(super) fn is_germline_at(&self, group: &CandidateGroup, member: usize) -> bool {
        self.clusters[group.clusters.cluster_indices[member]].is_germline
    }

    /// The largest haplotype that has `member`.
    pub fn find_carrier(&self, group: &CandidateGroup, member: usize) -> Option<&Haplotype> {
        self.get_haplotypes(group, member).iter().find(|haplotype| haplotype.alleles.contains(&member))
    }

    /// For each haplotype at `member`, the probability that it has that allele.
    pub(super) fn list_carrier_probabilities(
        &self,
        group: &CandidateGroup,
        member: usize,
        is_carried: bool,
    ) -> Vec<f32> {
        let (evidence, is_assigned) = (&group.members[member], self.find_carrier(group, member).is_some());
        let tolerance = compute_length_tolerance(evidence.get_allele().size, evidence.indel_rate);
        let probabilities = self.get_haplotypes(group, member).iter().map(|haplotype| {
            // An allele that the sample has stands for the candidates that no read could tell from it.
            let is_equivalent = |other: usize| {
                let other_evidence = &group.members[other];
                other == member
                    || other_evidence.get_allele() == evidence.get_allele()
                        && other_evidence.candidate.inserted_kmers == evidence.candidate.inserted_kmers
                    || is_carried
                        && !self.carried_members.contains(&other)
                        && (!is_assigned
                            || (other_evidence.get_allele().size - evidence.get_allele().size).abs() <= tolerance)
                        && evidence.has_same_signature(other_evidence, haplotype.read_indices.iter().copied())
            };
            if (is_carried || haplotype.read_indices.len() == 1) && !is_assigned && haplotype.alleles.is_empty() {
                return compute_matching_fraction(group, member, haplotype.read_indices.iter().copied());
            }
            let mask = haplotype.build_mask(is_equivalent);
            let sum_sets = |is_selected: &dyn Fn(u32) -> bool| {
                sum_log_values(haplotype.sets.iter().filter(|set| is_selected(set.mask)).map(|set| -set.cost))
            };
            let probability = (sum_sets(&|set| set & mask != 0) - sum_sets(&|_| true)).exp();
            // The reads of a haplotype count for the alleles of its best set.
            let is_in_best = haplotype.alleles.iter().any(|&other| is_equivalent(other));
            if is_in_best { probability.clamp(0.55, 1.0) } else { probability.clamp(0.0, 0.45) }
        });
        probabilities.collect()
    }
}

fn compute_matching_fraction(
    group: &CandidateGroup,
    member: usize,
    read_indices: impl Iterator<Item = usize> + Clone,
) -> f32 {
    let is_match = |&index: &usize| group.members[member].find_observation(index).is_some_and(|read| read.matches);
    read_indices.clone().filter(is_match).count() as f32 / read_indices.count().max(1) as f32
}

struct ClusterContext<'a> {
    group: &'a CandidateGroup<'a>,
    cluster: &'a IndelCluster,
    priors: &'a [AllelePrior<'a>],
    source: AlleleSource,
    indel_rate: f32,
}

impl ClusterContext<'_> {
    fn assign_alleles(&self, ploidy: Option<usize>) -> ClusterAssignment {
        let mut haplotypes: Vec<_> =
            self.partition_reads(ploidy).into_iter().map(|reads| self.evaluate_sets(reads)).collect();
        let (mut has_missed_allele, mut is_exact) = (false, true);
        for haplotype in &mut haplotypes {
            let (best, selected) =
                (haplotype.find_best_set(|_| true), haplotype.find_best_set(|member| self.priors[member].is_selected));
            // The network selects among a sample's own calls for two haplotypes, so it misses only a further one.
            let is_missed = haplotype.read_indices.len() >= MISSED_ALLELE_READ_COUNT
                && best.is_exact
                && best.mask.count_ones() == 1
                && selected.cost - best.cost > MISSED_ALLELE_MARGIN;
            let AlleleSet { mask, is_exact: is_set_exact, .. } =
                if self.source == AlleleSource::Catalogue || is_missed { best } else { selected };
            (has_missed_allele, is_exact) = (has_missed_allele || is_missed, is_exact && is_set_exact);
            let bits = (0..haplotype.pool.len()).filter(|bit| mask >> bit & 1 == 1);
            haplotype.alleles = bits.map(|bit| haplotype.pool[bit]).collect();
        }
        let is_complete = (self.source == AlleleSource::Catalogue || has_missed_allele && is_exact)
            && haplotypes.iter().any(|haplotype| !haplotype.alleles.is_empty());
        ClusterAssignment { haplotypes, is_complete, is_germline: ploidy.is_some() }
    }
}
