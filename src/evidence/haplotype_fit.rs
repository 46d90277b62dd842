//! Measures of how well candidates fit the reads of one haplotype, for the encoder and the genotyper.

use super::{CandidateEvidence, SpanningRead, compute_median};
use crate::variant::MIN_TRUTH_SV_LENGTH;

/// Callers, truth sets and catalogues omit indels below such lengths.
const MIN_INDEL_LENGTHS: [i64; 3] = [0, 30, 50];
/// An aligner extends a read through inserted repeat units by up to their length and this margin.
const TRUNCATION_MARGIN: i64 = 300;

impl SpanningRead {
    /// Whether the read may end inside the repeat units by which a haplotype of `net_length_change` is longer. Those
    /// then align to the reference's units, and the read shows no insertion.
    pub fn may_be_truncated(&self, net_length_change: i64) -> bool {
        let max_anchor_length = net_length_change - self.net_length_change + TRUNCATION_MARGIN;
        net_length_change >= MIN_TRUTH_SV_LENGTH
            && self.net_length_change.abs() < MIN_TRUTH_SV_LENGTH
            && self.repeat_anchor_length.is_some_and(|length| length < max_anchor_length)
    }

    /// The median net length change of `reads`, for each threshold of `MIN_INDEL_LENGTHS`.
    pub fn compute_median_net_changes(reads: &[&Self]) -> [i64; MIN_INDEL_LENGTHS.len()] {
        MIN_INDEL_LENGTHS.map(|min_length| {
            let sum_indels = |read: &&Self| {
                let changes = read.indels.iter().map(|indel| indel.length_change);
                changes.filter(|change| change.abs() >= min_length).sum::<i64>()
            };
            compute_median(reads.iter().map(sum_indels)).unwrap_or_default()
        })
    }
}

impl CandidateEvidence<'_> {
    /// The distance from the allele to its signature in each of `reads` that matches it.
    pub fn list_match_distances(&self, reads: &[&SpanningRead]) -> impl Iterator<Item = f32> {
        let observations = reads.iter().filter_map(|read| self.find_observation(read.read_index));
        observations
            .filter(|observation| observation.matches)
            .filter_map(|observation| Some(observation.signature?.compute_distance(self.get_allele())))
    }

    /// The first `max_count` entries of `ranked` with distinct alleles. Each is an index of `candidates` and a cost.
    pub fn select_distinct_alleles(
        candidates: &[Self],
        ranked: Vec<(usize, f32)>,
        max_count: usize,
    ) -> Vec<(usize, f32)> {
        let mut selected: Vec<(usize, f32)> = Vec::new();
        for (index, cost) in ranked {
            let is_distinct =
                |&(other, _): &(usize, f32)| candidates[other].get_allele() != candidates[index].get_allele();
            if selected.len() < max_count && selected.iter().all(is_distinct) {
                selected.push((index, cost));
            }
        }
        selected
    }
}
