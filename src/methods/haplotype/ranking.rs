//! Ranks the candidates of a locus by their agreement with the reads, and finds the support that each adds to
//! higher-ranked ones.

use std::collections::{HashMap, HashSet};

use crate::evidence::{CandidateEvidence, ChainedRead, ReadSupport, breakpoints_overlap, get_sort_key};
use crate::genome::KmerSet;
use crate::variant::compute_size_ratio;

/// The maximum number of distinct higher-ranked candidates that a candidate is compared with.
const MAX_COMPETITORS: usize = 64;
/// Candidates with at least this size ratio are duplicates, and never two alleles.
const DUPLICATE_SIZE_RATIO: f32 = 0.98;

/// The reference interval in which each ALT read supports a candidate, sorted by read index.
#[derive(Clone, Default)]
pub struct SupportIntervals(Vec<SupportInterval>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SupportInterval {
    read_index: usize,
    /// Identifies the read across pileups, and is in the same order as `read_index`.
    name_hash: u64,
    breakpoints: [i64; 2],
    /// An inversion does not account for an indel inside it.
    is_indel: bool,
}

impl SupportInterval {
    fn overlaps_interval(&self, other: &Self) -> bool {
        self.is_indel == other.is_indel && breakpoints_overlap(self.breakpoints, other.breakpoints)
    }
}

impl SupportIntervals {
    fn new(evidence: &CandidateEvidence) -> Self {
        let allele = evidence.get_allele();
        let intervals =
            evidence.observations.iter().filter(|observation| observation.supports_alt()).map(|observation| {
                let approximate_breakpoints = [allele.breakpoints[0].offset - 200, allele.breakpoints[1].offset + 200];
                let breakpoints = observation
                    .get_aligned_signature()
                    .map_or(approximate_breakpoints, |signature| signature.breakpoints);
                SupportInterval {
                    read_index: observation.read_index,
                    name_hash: observation.name_hash,
                    breakpoints,
                    is_indel: allele.get_length_change().is_some(),
                }
            });
        Self(intervals.collect())
    }

    /// The fractions of these reads that support `other` with an overlapping interval, and with a disjoint one.
    pub fn compare_overlap(&self, other: &Self) -> (f32, f32) {
        let (mut overlapping_count, mut disjoint_count) = (0, 0);
        for interval in &self.0 {
            if let Ok(index) = other.0.binary_search_by_key(&interval.name_hash, |interval| interval.name_hash) {
                *(if interval.overlaps_interval(&other.0[index]) {
                    &mut overlapping_count
                } else {
                    &mut disjoint_count
                }) += 1;
            }
        }
        let to_fraction = |count: i32| count as f32 / self.0.len().max(1) as f32;
        (to_fraction(overlapping_count), to_fraction(disjoint_count))
    }
}

/// A candidate's rank within its locus.
#[derive(Clone, Default)]
pub struct CandidateRank {
    pub rank: usize,
    pub support_intervals: SupportIntervals,
    /// The index of the first haplotype that it is assigned to.
    pub assigned_haplotype: Option<usize>,
    /// Supporting reads in which no higher-ranked candidate has an overlapping interval.
    pub(super) novel_reads: Vec<usize>,
    /// The supporting reads whose insertion matches its sequence. Computed only if similar candidates differ in
    /// sequence.
    pub sequence_matching_reads: Vec<usize>,
    /// The higher-ranked candidate that it duplicates.
    pub duplicate_of: Option<usize>,
    /// Distinct higher-ranked candidates that could be the same SV: their count, the count of assigned ones, and the
    /// highest size ratio.
    pub(super) higher_ranked_count: usize,
    pub(super) higher_ranked_assigned_count: usize,
    pub(super) closest_ratio: f32,
    /// The numbers of supporting reads that are closer in size to it than to all of those, and 3 times closer.
    pub(super) closer_read_counts: [usize; 2],
    /// The number of lower-ranked candidates that could be the same SV.
    pub(super) lower_ranked_count: usize,
}

impl CandidateRank {
    /// Whether the reads support two insertions with different sequences. The ALT sequences alone are insufficient,
    /// because callers sometimes write wrong bases.
    pub fn has_different_sequence(&self, other: &Self) -> bool {
        let (reads, other_reads) = (&self.sequence_matching_reads, &other.sequence_matching_reads);
        reads.len().min(other_reads.len()) >= 2 && !reads.iter().any(|read| other_reads.binary_search(read).is_ok())
    }
}

fn find_sequence_matches(
    evidence: &CandidateEvidence,
    candidates: &[CandidateEvidence],
    reads: &[ChainedRead],
) -> Vec<usize> {
    let Some(kmers) = evidence.candidate.inserted_kmers.as_ref().filter(|_| !reads.is_empty()) else {
        return Vec::new();
    };
    let mut competitors = candidates
        .iter()
        .filter(|other| evidence.get_allele().may_be_same_allele(other.get_allele()))
        .take(MAX_COMPETITORS);
    if competitors
        .all(|other| other.candidate.inserted_kmers.as_ref().is_none_or(|other_kmers| other_kmers.is_similar_to(kmers)))
    {
        return Vec::new();
    }
    let matching_reads = evidence.select_by_support(ReadSupport::Alt).filter(|observation| {
        let read_kmers = observation.signature.and_then(|signature| {
            KmerSet::new(&reads[observation.read_index].get_inserted_bases(signature.breakpoints))
        });
        read_kmers.is_some_and(|read_kmers| read_kmers.is_similar_to(kmers))
    });
    matching_reads.map(|observation| observation.read_index).collect()
}

pub(super) fn rank_candidates(
    candidates: &[CandidateEvidence],
    assigned_haplotypes: impl Iterator<Item = Option<usize>>,
    reads: &[ChainedRead],
) -> Vec<CandidateRank> {
    let mut ranks: Vec<_> = (candidates.iter().zip(assigned_haplotypes))
        .map(|(evidence, assigned_haplotype)| CandidateRank {
            support_intervals: SupportIntervals::new(evidence),
            sequence_matching_reads: find_sequence_matches(evidence, candidates, reads),
            assigned_haplotype,
            ..CandidateRank::default()
        })
        .collect();
    let mut sorted_indices: Vec<_> = (0..candidates.len()).collect();
    sorted_indices.sort_by_cached_key(|&index| {
        let evidence = &candidates[index];
        let haplotype_index = ranks[index].assigned_haplotype.unwrap_or(usize::MAX);
        (
            !evidence.candidate.can_be_representative,
            haplotype_index,
            -(sum_weighted_support(evidence) * 1e3) as i64,
            evidence.candidate.tiebreak >> 63,
            get_sort_key(evidence),
        )
    });

    let mut intervals_by_read: HashMap<usize, HashSet<SupportInterval>> = HashMap::new();
    let mut distinct_indices: Vec<usize> = Vec::new();
    for (position, index) in sorted_indices.into_iter().enumerate() {
        let (candidate, mut rank) = (&candidates[index].candidate, std::mem::take(&mut ranks[index]));
        rank.rank = position;
        for interval in &rank.support_intervals.0 {
            let earlier_intervals = intervals_by_read.entry(interval.read_index).or_default();
            if !earlier_intervals.contains(interval)
                && !earlier_intervals.iter().any(|other| other.overlaps_interval(interval))
            {
                rank.novel_reads.push(interval.read_index);
            }
            earlier_intervals.insert(*interval);
        }
        let similar_indices = distinct_indices
            .iter()
            .filter(|&&other| candidate.allele.may_be_same_allele(candidates[other].get_allele()));
        let mut competitor_sizes = Vec::new();
        for &other in similar_indices.take(MAX_COMPETITORS) {
            let (overlapping_fraction, disjoint_fraction) =
                rank.support_intervals.compare_overlap(&ranks[other].support_intervals);
            if disjoint_fraction > overlapping_fraction || rank.has_different_sequence(&ranks[other]) {
                continue;
            }
            let ratio = compute_size_ratio(candidate.allele.size, candidates[other].get_allele().size);
            rank.duplicate_of = rank.duplicate_of.or((ratio >= DUPLICATE_SIZE_RATIO).then_some(other));
            competitor_sizes.push(candidates[other].get_allele().size);
            rank.higher_ranked_assigned_count += usize::from(ranks[other].assigned_haplotype.is_some());
            rank.closest_ratio = rank.closest_ratio.max(ratio);
            ranks[other].lower_ranked_count += 1;
        }
        rank.higher_ranked_count = competitor_sizes.len();
        rank.closer_read_counts = [1, 3].map(|factor| {
            let sizes = candidates[index]
                .select_by_support(ReadSupport::Alt)
                .filter_map(|observation| Some(observation.signature?.size));
            let is_closer = |size: &i64| {
                let mut distances = competitor_sizes.iter().map(|competitor_size| (size - competitor_size).abs());
                rank.higher_ranked_count > 0
                    && distances.all(|distance| factor * (size - candidate.allele.size).abs() < distance)
            };
            sizes.filter(is_closer).count()
        });
        if rank.duplicate_of.is_none() {
            distinct_indices.push(index);
        }
        ranks[index] = rank;
    }
    ranks
}

/// The number of supporting reads, weighted by the similarity of their signatures to the candidate.
fn sum_weighted_support(evidence: &CandidateEvidence) -> f32 {
    let signatures = evidence.select_by_support(ReadSupport::Alt).filter_map(|observation| observation.signature);
    let clipped_count = evidence.select_by_support(ReadSupport::Clipped).count() as f32;
    signatures.map(|signature| (1.0 - 1.5 * signature.compute_distance(evidence.get_allele())).max(0.1)).sum::<f32>()
        + 0.2 * clipped_count
}
