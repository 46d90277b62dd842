//! Assigns to each haplotype the subset of candidates that best explains its reads.
//!
//! A subset is correct if it sums to the haplotype's net length change. Otherwise its errors are the candidates that
//! match no indel of the haplotype, and the unmatched indels. Each read is one hypothesis of how those indels are
//! represented.

use crate::evidence::{CandidateEvidence, IndelCluster, SpanningRead, compute_median};
use crate::io::alignment::Indel;
use crate::variant::{MAX_DISTANCE, MIN_SIZE_RATIO, MIN_TRUTH_SV_LENGTH, SvAllele, compute_size_ratio};

/// The maximum numbers of candidates that are evaluated for a haplotype, and that are assigned to it.
const MAX_POOL_SIZE: usize = 10;
const MAX_ASSIGNED_ALLELES: u32 = 5;
/// The maximum numbers of reads used, and of indels per read (largest first).
const MAX_READS: usize = 16;
const MAX_INDELS: usize = 16;

pub struct AlleleAssignment {
    /// The assigned candidates.
    pub candidate_indices: Vec<usize>,
    /// The fraction of the net length change that they do not explain.
    pub length_residual: f32,
    /// Their expected error count, plus penalties.
    pub cost: f32,
    /// For each evaluated candidate, the minimum cost without it minus the minimum cost with it.
    pub margins: Vec<(usize, f32)>,
}

/// Bit masks over one read's indels.
struct ReadIndelMasks {
    /// The indels of at least `MIN_TRUTH_SV_LENGTH`. Smaller indels and smaller candidates need no match.
    sv_mask: u32,
    /// For each candidate of the pool, the indels that it matches.
    match_masks: Vec<u32>,
}

/// One assignment for each haplotype of the cluster, largest first.
pub fn assign_haplotypes(cluster: &IndelCluster, evidence: &[CandidateEvidence]) -> Vec<AlleleAssignment> {
    let mut assigned = Vec::new();
    let assignments = (0..cluster.haplotypes.len()).map(|index| {
        let reads: Vec<_> = cluster.spanning_reads.iter().filter(|read| read.haplotype_index == Some(index)).collect();
        let assignment = AlleleAssignment::assign_alleles(&reads, &cluster.members, evidence, &assigned);
        assigned.extend_from_slice(&assignment.candidate_indices);
        assignment
    });
    assignments.collect()
}

impl AlleleAssignment {
    /// `assigned` has the candidates that were assigned to larger haplotypes.
    fn assign_alleles(
        reads: &[&SpanningRead],
        members: &[usize],
        candidates: &[CandidateEvidence],
        assigned: &[usize],
    ) -> Self {
        let pool = select_pool(reads, members, candidates, assigned);
        let get_allele = |bit: usize| candidates[pool[bit].0].get_allele();
        let list_bits = |subset: u32| (0..pool.len()).filter(move |bit| subset >> bit & 1 == 1);
        let read_masks: Vec<_> = reads
            .iter()
            .take(MAX_READS)
            .map(|read| ReadIndelMasks::new(read, list_bits(u32::MAX).map(get_allele)))
            .collect();
        let net_changes = SpanningRead::compute_median_net_changes(reads);
        let compute_residuals = |subset| {
            let sum: i64 = list_bits(subset).filter_map(|bit| get_allele(bit).get_length_change()).sum();
            net_changes.map(|net_change| (sum - net_change).abs() as f32 / net_change.abs().max(200) as f32)
        };
        let compute_cost = |subset| {
            let residuals = compute_residuals(subset);
            let sum_mismatch = residuals.iter().map(|residual| (residual / 0.08).min(1.0).powi(2)).sum::<f32>()
                / residuals.len() as f32;
            let errors: u32 = read_masks
                .iter()
                .map(|masks| masks.count_errors(list_bits(subset).map(|bit| (bit, get_allele(bit)))))
                .sum();
            let errors = errors as f32 / read_masks.len() as f32;
            errors * (0.2 + 0.8 * sum_mismatch)
                + 0.5 * residuals[1].min(1.0)
                + list_bits(subset).map(|bit| pool[bit].1).sum::<f32>()
        };

        // Two representations of one indel must not sum to an allele of twice the size.
        let conflicts: Vec<u32> = (0..pool.len())
            .map(|a| {
                (0..a)
                    .filter(|&b| {
                        candidates[pool[a].0]
                            .has_same_signature(&candidates[pool[b].0], reads.iter().map(|read| read.read_index))
                    })
                    .map(|b| 1 << b)
                    .sum()
            })
            .collect();
        let subsets = (0..1u32 << pool.len()).filter(|subset| subset.count_ones() <= MAX_ASSIGNED_ALLELES);
        let allowed = subsets.filter(|&subset| list_bits(subset).all(|bit| conflicts[bit] & subset == 0));
        let mut costs: Vec<_> = allowed.map(|subset| (compute_cost(subset), subset)).collect();
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let find_min_cost = |bit: usize, bit_value: u32| {
            costs.iter().find(|(_, subset)| subset >> bit & 1 == bit_value).map_or(0.0, |entry| entry.0)
        };
        let (cost, best) = costs[0];
        Self {
            candidate_indices: list_bits(best).map(|bit| pool[bit].0).collect(),
            length_residual: compute_residuals(best).into_iter().fold(f32::MAX, f32::min),
            cost,
            margins: (0..pool.len()).map(|bit| (pool[bit].0, find_min_cost(bit, 0) - find_min_cost(bit, 1))).collect(),
        }
    }
}

/// The best-supported candidates, each with a small penalty that breaks ties.
fn select_pool(
    reads: &[&SpanningRead],
    members: &[usize],
    candidates: &[CandidateEvidence],
    assigned: &[usize],
) -> Vec<(usize, f32)> {
    let penalized =
        members.iter().filter(|&&index| candidates[index].candidate.can_be_representative).filter_map(|&index| {
            let candidate = &candidates[index];
            let distances: Vec<_> = candidate.list_match_distances(reads).collect();
            let unmatched_fraction = 1.0 - distances.len() as f32 / reads.len() as f32;
            // Two haplotypes often share an allele.
            let discount = if assigned.contains(&index) { 0.015 } else { 0.0 };
            Some((index, 0.02 + 0.1 * unmatched_fraction + 0.2 * compute_median(distances)? - discount))
        });
    let mut penalized: Vec<_> = penalized.collect();
    penalized.sort_by(|a, b| a.1.total_cmp(&b.1));
    CandidateEvidence::select_distinct_alleles(candidates, penalized, MAX_POOL_SIZE)
}

impl ReadIndelMasks {
    fn new<'a>(read: &SpanningRead, pool: impl Iterator<Item = &'a SvAllele>) -> Self {
        let mut indels = read.indels.clone();
        indels.sort_by_key(|indel| -indel.length_change.abs());
        indels.truncate(MAX_INDELS);
        let build_mask = |predicate: &dyn Fn(&Indel) -> bool| {
            (0..indels.len()).filter(|&bit| predicate(&indels[bit])).map(|bit| 1 << bit).sum()
        };
        let matches = |allele: &SvAllele, indel: &Indel| {
            allele
                .get_length_change()
                .is_some_and(|length_change| length_change.signum() == indel.length_change.signum())
                && compute_size_ratio(allele.size, indel.length_change.abs()) >= MIN_SIZE_RATIO
                && allele.get_span().distance_to(indel.get_interval()) <= MAX_DISTANCE
        };
        Self {
            sv_mask: build_mask(&|indel| indel.length_change.abs() >= MIN_TRUTH_SV_LENGTH),
            match_masks: pool.map(|allele| build_mask(&|indel| matches(allele, indel))).collect(),
        }
    }

    fn count_errors<'a>(&self, candidates: impl Iterator<Item = (usize, &'a SvAllele)>) -> u32 {
        let (mut used_mask, mut errors) = (0u32, 0);
        for (bit, allele) in candidates {
            let available_mask = self.match_masks[bit] & !used_mask;
            used_mask |= available_mask.isolate_lowest_one();
            errors += u32::from(available_mask == 0 && allele.size >= MIN_TRUTH_SV_LENGTH);
        }
        errors + (self.sv_mask & !used_mask).count_ones()
    }
}
