//! Partitions the reads that span an indel cluster into haplotypes, by length and by inserted sequence.

use super::ClusterContext;
use crate::evidence::{SpanningRead, compute_length_tolerance};

/// Bounds the time at a locus with many candidates.
const MAX_COMPARED_SEQUENCES: usize = 24;
/// In length tolerances, the distance up to which a read that is in no cluster joins the nearest haplotype.
const MAX_OUTLIER_DISTANCE: f32 = 3.0;
/// A gap in read lengths separates two alleles if it has this many bases, and this many mean deviations.
const MIN_GAP: f32 = 10.0;
const MIN_GAP_DEVIATIONS: f32 = 5.0;

/// Reads of similar length and sequence.
pub(super) struct ReadCluster<'a> {
    pub reads: Vec<&'a SpanningRead>,
    pub net_length_change: i64,
    /// Further reads that are closer to it than to any other haplotype.
    pub outliers: Vec<usize>,
}

impl<'a> ReadCluster<'a> {
    pub fn new(reads: Vec<&'a SpanningRead>, net_length_change: i64) -> Self {
        Self { reads, net_length_change, outliers: Vec::new() }
    }

    pub fn contains_read(&self, read: &SpanningRead) -> bool {
        self.reads.iter().any(|member| member.read_index == read.read_index)
    }
}

impl<'a> ClusterContext<'a> {
    /// At most `ploidy` haplotypes. If `ploidy` is `None`, as in a tumour, every length cluster is a haplotype.
    pub(super) fn partition_reads(&self, ploidy: Option<usize>) -> Vec<ReadCluster<'a>> {
        let mut clusters: Vec<_> =
            (0..self.cluster.haplotypes.len()).flat_map(|index| self.split_cluster(index)).collect();
        if let Some(ploidy) = ploidy {
            clusters = self.select_haplotypes(clusters, ploidy);
        }
        for read in &self.cluster.spanning_reads {
            let distances = clusters.iter().map(|cluster| self.compute_distance(read, cluster)).enumerate();
            if !clusters.iter().any(|cluster| cluster.contains_read(read))
                && let Some((index, distance)) = distances.min_by(|a, b| a.1.total_cmp(&b.1))
                && distance <= MAX_OUTLIER_DISTANCE
            {
                clusters[index].outliers.push(read.read_index);
            }
        }
        clusters
    }

    /// The difference in net length change between `read` and `cluster`, in length tolerances.
    pub(super) fn compute_distance(&self, read: &SpanningRead, cluster: &ReadCluster) -> f32 {
        let tolerance = compute_length_tolerance(cluster.net_length_change, self.indel_rate);
        (read.net_length_change - cluster.net_length_change).abs() as f32 / tolerance as f32
    }

    /// Splits a length cluster whose reads have insertions of unrelated sequences, or two distinct lengths.
    fn split_cluster(&self, haplotype_index: usize) -> Vec<ReadCluster<'a>> {
        let net_length_change = self.cluster.haplotypes[haplotype_index].net_length_change;
        let to_cluster = |reads| ReadCluster::new(reads, net_length_change);
        let reads = self.cluster.spanning_reads.iter().filter(|read| read.haplotype_index == Some(haplotype_index));
        let matches_sequence = |member: usize, read: &SpanningRead| {
            self.priors[member].sequence_matching_reads.binary_search(&read.read_index).is_ok()
        };
        let sequenced = self
            .cluster
            .members
            .iter()
            .copied()
            .filter(|&member| self.priors[member].sequence_matching_reads.len() >= 2);
        let sequenced: Vec<_> = sequenced.take(MAX_COMPARED_SEQUENCES).collect();
        for &member in &sequenced {
            let (matching, others): (Vec<_>, Vec<_>) = reads.clone().partition(|read| matches_sequence(member, read));
            let has_other_sequence = |&other: &usize| {
                others.iter().filter(|read| matches_sequence(other, read)).count() >= 2.max(others.len() / 2)
                    && !matching.iter().any(|read| matches_sequence(other, read))
            };
            if matching.len() >= 2 && sequenced.iter().any(has_other_sequence) {
                return vec![to_cluster(matching), to_cluster(others)];
            }
        }
        let mut reads: Vec<_> = reads.collect();
        reads.sort_by_key(|read| read.net_length_change);
        // Two alleles may differ by less than the length tolerance, but by much more than their reads do.
        let min_count = 2.max(reads.len() / 5);
        let get_gap = |index: &usize| reads[*index].net_length_change - reads[index - 1].net_length_change;
        if let Some(index) = (min_count..=reads.len().saturating_sub(min_count)).max_by_key(get_gap) {
            let parts = [&reads[..index], &reads[index..]].map(|part| (part, part[part.len() / 2].net_length_change));
            let deviations = parts
                .iter()
                .flat_map(|(part, median)| part.iter().map(move |read| (read.net_length_change - median).abs()));
            let mean_deviation = deviations.sum::<i64>() as f32 / (reads.len() - 2) as f32;
            if get_gap(&index) as f32 >= MIN_GAP.max(MIN_GAP_DEVIATIONS * mean_deviation) {
                return parts
                    .map(|(part, net_length_change)| ReadCluster::new(part.to_vec(), net_length_change))
                    .into();
            }
        }
        vec![to_cluster(reads)]
    }
}
