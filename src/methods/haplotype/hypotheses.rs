//! Hypotheses of the SVs on the two haplotypes of an indel cluster.
//!
//! Two things are ambiguous: which reads share a haplotype, and whether adjacent indels are one SV that the aligner
//! fragmented. Each combination gives a distribution, with one hypothesis for each sampled read pair.

use crate::evidence::{IndelCluster, SpanningRead, compute_median};
use crate::genome::Interval;
use crate::variant::diploid::{PhasedSv, merge_homozygous_pairs};
use crate::variant::{MAX_DISTANCE, MIN_TRUTH_SV_LENGTH, SvAllele};

/// Indels within each distance are merged; the first value merges none.
const MERGE_DISTANCES: [i64; MERGE_DISTANCE_COUNT] = [i64::MIN, 50, 160, 450];
pub const MERGE_DISTANCE_COUNT: usize = 4;
const PAIRING_COUNT: usize = 3;
/// The paired distributions, and the single-read ones.
pub const DISTRIBUTION_COUNT: usize = (PAIRING_COUNT + 1) * MERGE_DISTANCE_COUNT;
const MAX_READ_PAIRS: usize = 5;
const MAX_SINGLE_READS: usize = 12;

/// Distinct hypotheses, each with its probability.
#[derive(Default)]
pub struct HypothesisDistribution(pub Vec<(Vec<PhasedSv>, f32)>);

pub struct DiplotypeHypotheses {
    /// Indexed by pairing, then by merge distance. The pairings are the two largest haplotypes, the two halves of the
    /// largest, and the largest with the third.
    pub paired: [[HypothesisDistribution; MERGE_DISTANCE_COUNT]; PAIRING_COUNT],
    /// One hypothesis per read, which assumes no ploidy.
    pub single_read: [HypothesisDistribution; MERGE_DISTANCE_COUNT],
    /// The net length changes of the two largest haplotypes.
    pub net_length_changes: [i64; 2],
}

/// Reads that are assumed to come from one haplotype.
struct Haplotype<'a> {
    reads: Vec<&'a SpanningRead>,
    net_length_change: i64,
}

impl<'a> Haplotype<'a> {
    fn new(reads: impl Iterator<Item = &'a SpanningRead>) -> Option<Self> {
        let reads: Vec<_> = reads.collect();
        Some(Self { net_length_change: compute_median(reads.iter().map(|read| read.net_length_change))?, reads })
    }

    fn get_read(&self, pair_index: usize) -> (&SpanningRead, i64) {
        (self.reads[pair_index % self.reads.len()], self.net_length_change)
    }
}

impl DiplotypeHypotheses {
    /// `None` if `cluster` has no haplotype.
    pub fn new(cluster: &IndelCluster) -> Option<Self> {
        let select_reads = |haplotype_index: usize| {
            cluster.spanning_reads.iter().filter(move |read| read.haplotype_index == Some(haplotype_index))
        };
        let (first, [second, third]) =
            (Haplotype::new(select_reads(0))?, [1, 2].map(|index| Haplotype::new(select_reads(index))));
        let second = second.as_ref().unwrap_or(&first);
        // With noisy reads, two alleles of similar size form one haplotype cluster.
        let mean = first.reads.iter().map(|read| read.net_length_change).sum::<i64>() / first.reads.len() as i64;
        let halves = [true, false].map(|is_lower| {
            Haplotype::new(select_reads(0).filter(|read| (read.net_length_change <= mean) == is_lower))
        });
        let halves = halves.each_ref().map(|half| half.as_ref().unwrap_or(&first));

        let pairings = [[&first, second], halves, [&first, third.as_ref().unwrap_or(second)]];
        let paired = pairings.map(|pair| {
            let pair_indices = || 0..MAX_READ_PAIRS.min(pair[0].reads.len().max(pair[1].reads.len()));
            MERGE_DISTANCES.map(|merge_distance| {
                HypothesisDistribution::new(pair_indices().map(|pair_index| {
                    build_hypothesis(&pair.map(|haplotype| haplotype.get_read(pair_index)), merge_distance, cluster)
                }))
            })
        });
        let single_read = MERGE_DISTANCES.map(|merge_distance| {
            HypothesisDistribution::new(
                cluster
                    .spanning_reads
                    .iter()
                    .take(MAX_SINGLE_READS)
                    .map(|read| build_hypothesis(&[(read, read.net_length_change)], merge_distance, cluster)),
            )
        });
        Some(Self { paired, single_read, net_length_changes: [first.net_length_change, second.net_length_change] })
    }
}

impl HypothesisDistribution {
    fn new(hypotheses: impl ExactSizeIterator<Item = Vec<PhasedSv>>) -> Self {
        let (mut distribution, probability) = (Self::default(), 1.0 / hypotheses.len() as f32);
        for hypothesis in hypotheses {
            match distribution.0.iter_mut().find(|(known, _)| *known == hypothesis) {
                Some((_, total)) => *total += probability,
                None => distribution.0.push((hypothesis, probability)),
            }
        }
        distribution
    }

    /// The total probability of the hypotheses that have an SV similar to `allele`.
    pub fn compute_match_probability(&self, allele: &SvAllele) -> f32 {
        self.0
            .iter()
            .filter(|(svs, _)| svs.iter().any(|sv| allele.is_similar_to(&sv.allele)))
            .map(|(_, probability)| probability)
            .sum()
    }
}

/// The SVs of `reads`: one read from each haplotype, with that haplotype's net length change.
fn build_hypothesis(reads: &[(&SpanningRead, i64)], merge_distance: i64, cluster: &IndelCluster) -> Vec<PhasedSv> {
    let mut svs = Vec::new();
    for (haplotype, &(read, net_length_change)) in reads.iter().enumerate() {
        let mut indels: Vec<(Interval, i64)> = Vec::new();
        for indel in &read.indels {
            match indels.last_mut() {
                Some((span, length_change)) if indel.start - span.end <= merge_distance => {
                    (span.end, *length_change) = (span.end.max(indel.end), *length_change + indel.length_change)
                }
                _ => indels.push((indel.get_interval(), indel.length_change)),
            }
        }
        // The haplotype's median length is more accurate than that of one read.
        if let Some((_, length_change)) = indels.iter_mut().max_by_key(|(_, length_change)| length_change.abs()) {
            *length_change += net_length_change - read.net_length_change;
        }
        indels.retain(|(span, length_change)| {
            length_change.abs() >= MIN_TRUTH_SV_LENGTH && span.distance_to(cluster.extent) <= MAX_DISTANCE
        });
        svs.extend(indels.into_iter().map(|(span, length_change)| {
            let mut allele = SvAllele::from_indel(cluster.contig, span.start, length_change);
            allele.breakpoints[1].offset = span.end;
            PhasedSv { allele, haplotypes: [haplotype == 0, haplotype == 1] }
        }));
    }
    svs.sort_by_key(|sv| sv.allele.breakpoints);
    merge_homozygous_pairs(&mut svs);
    svs
}
