//! Clusters the reads at nearby indel candidates by their net length change.
//!
//! In a tandem repeat, aligners fragment one allele into several indels, and callers average two alleles into one
//! record. The sum of a read's indels across the repeat is affected by neither.

use crate::evidence::observation::MIN_CLIP_LENGTH;
use crate::evidence::{CandidateEvidence, ChainedRead, Observation, Pileup, ReadSupport, compute_median};
use crate::genome::Interval;
use crate::io::alignment::{Indel, ReadType};
use crate::variant::{DEFAULT_MIN_AF, LARGE_SV_THRESHOLD, MAX_DISTANCE};

/// The step by which a window is extended to cover the reads' indels, and the maximum step count on each side.
const WINDOW_STEP: i64 = 300;
const MAX_WINDOW_STEPS: usize = 6;
/// A longer candidate joins a cluster only if reads support it, since few reads would span the wider window.
const MAX_UNSUPPORTED_SPAN: i64 = 1_500;
/// More than two, for mosaics, tumours and collapsed repeats.
const MAX_HAPLOTYPES: usize = 4;
/// A clip within this distance of a cluster's end marks a breakpoint.
const CLIP_TOLERANCE: i64 = 50;

/// Insertions and deletions close enough to be representations of the same haplotypes.
#[derive(Default)]
pub struct IndelCluster {
    /// The indices of its candidates, which together cover `extent`.
    pub members: Vec<usize>,
    pub contig: usize,
    pub extent: Interval,
    /// `extent`, extended to cover the reads' indels.
    pub window: Interval,
    /// The reads that span `window`, sorted by read index.
    pub spanning_reads: Vec<SpanningRead>,
    /// Largest first.
    pub haplotypes: Vec<HaplotypeCluster>,
}

pub struct SpanningRead {
    pub read_index: usize,
    pub net_length_change: i64,
    pub indels: Vec<Indel>,
    /// The aligned bases beyond the cluster's extent: the minimum over the sides on which the read is clipped, or on which
    /// a tandem repeat may continue.
    pub repeat_anchor_length: Option<i64>,
    pub haplotype_index: Option<usize>,
}

/// Reads with a similar net length change: one haplotype, or two of similar length.
pub struct HaplotypeCluster {
    pub read_indices: Vec<usize>,
    pub net_length_change: i64,
}

pub struct IndelClusters {
    pub clusters: Vec<IndelCluster>,
    pub cluster_indices: Vec<usize>,
}

impl IndelClusters {
    pub fn new(candidates: &[CandidateEvidence], pileup: &Pileup) -> Self {
        // Candidates that are not indels, or have only short reads, map to the empty cluster 0.
        let mut result = Self { clusters: vec![IndelCluster::default()], cluster_indices: vec![0; candidates.len()] };
        if pileup.read_type == ReadType::Short {
            return result;
        }
        for members in group_nearby_indels(candidates) {
            members.iter().for_each(|&candidate_index| result.cluster_indices[candidate_index] = result.clusters.len());
            result.clusters.push(IndelCluster::new(&members, candidates, &pileup.reads));
        }
        result
    }

    /// The candidates of the clusters that reach into `window`.
    pub fn list_members_in(&self, contig: usize, window: Interval) -> impl Iterator<Item = usize> {
        let clusters = self
            .clusters
            .iter()
            .filter(move |cluster| cluster.contig == contig && cluster.extent.distance_to(window) == 0);
        clusters.flat_map(|cluster| cluster.members.iter().copied())
    }

    pub fn get_cluster(&self, candidate_index: usize) -> &IndelCluster {
        &self.clusters[self.cluster_indices[candidate_index]]
    }
}

fn group_nearby_indels(candidates: &[CandidateEvidence]) -> Vec<Vec<usize>> {
    let mut indel_indices: Vec<_> = (0..candidates.len())
        .filter(|&candidate_index| candidates[candidate_index].get_allele().get_length_change().is_some())
        .collect();
    indel_indices.retain(|&candidate_index| candidates[candidate_index].get_allele().size <= LARGE_SV_THRESHOLD);
    indel_indices.sort_by_key(|&candidate_index| get_sort_key(&candidates[candidate_index]));
    let (mut groups, mut singletons): (Vec<Vec<usize>>, _) = (Vec::new(), Vec::new());
    let mut end = i64::MIN;
    for candidate_index in indel_indices {
        let span = candidates[candidate_index].get_allele().get_span();
        if span.len() > MAX_UNSUPPORTED_SPAN
            && candidates[candidate_index].select_by_support(ReadSupport::Alt).count() < 2
        {
            singletons.push(vec![candidate_index]);
            continue;
        }
        match groups.last_mut() {
            Some(members) if span.start <= end + MAX_DISTANCE => members.push(candidate_index),
            _ => groups.push(vec![candidate_index]),
        }
        end = end.max(span.end);
    }
    groups.extend(singletons);
    groups
}

/// A sort key that is independent of the input order.
pub fn get_sort_key(candidate: &CandidateEvidence) -> impl Ord + use<> {
    (candidate.get_allele().breakpoints, candidate.get_allele().get_length_change(), candidate.candidate.tiebreak)
}

impl IndelCluster {
    fn new(members: &[usize], candidates: &[CandidateEvidence], reads: &[ChainedRead]) -> Self {
        let mut read_indices: Vec<_> = members
            .iter()
            .flat_map(|&candidate_index| &candidates[candidate_index].observations)
            .map(|observation| observation.read_index)
            .collect();
        read_indices.sort_unstable();
        read_indices.dedup();
        let contig = candidates[members[0]].get_allele().breakpoints[0].contig;
        let list_chains = |read_index: usize| {
            reads[read_index].chains.iter().filter(|chain| chain.contig == contig && chain.mapq > 0)
        };

        let spans = members.iter().map(|&candidate_index| candidates[candidate_index].get_allele().get_span());
        let extent = spans.reduce(Interval::merge_with).unwrap_or_default();
        // An aligner may put a long insertion anywhere in its repeat.
        let signature_extents = members.iter().filter_map(|&index| {
            let signatures = candidates[index].observations.iter().filter_map(Observation::get_aligned_signature);
            let mut starts: Vec<_> = signatures
                .filter(|found| !found.split && found.indel_count == 1)
                .map(|found| found.breakpoints[0])
                .collect();
            starts.sort_unstable();
            (starts.len() >= 3).then(|| Interval::new(starts[1], starts[starts.len() - 2]))
        });
        let mut window = signature_extents.fold(extent.add_margin(WINDOW_STEP), Interval::merge_with);
        let has_frequent_indels = |range: Interval| {
            let has_indel = |&&read_index: &&usize| {
                let mut indels = list_chains(read_index).flat_map(|chain| chain.find_indels_in(range));
                indels.any(|indel| indel.length_change.abs() >= 30 && range.contains_offset(indel.start))
            };
            read_indices.iter().filter(has_indel).count() >= 2.max(read_indices.len() / 10)
        };
        for _ in 0..MAX_WINDOW_STEPS {
            window.start -= WINDOW_STEP
                * i64::from(has_frequent_indels(Interval::new(window.start - WINDOW_STEP, window.start + 100)));
            window.end +=
                WINDOW_STEP * i64::from(has_frequent_indels(Interval::new(window.end - 100, window.end + WINDOW_STEP)));
        }

        // If a repeat continued on a side, the reads that end inside an insertion would align to it and not be clipped.
        let has_clip = [0, 1].map(|side| {
            read_indices.iter().flat_map(|&read_index| list_chains(read_index)).any(|chain| {
                chain.clips[side] >= MIN_CLIP_LENGTH
                    && chain.list_anchor_lengths(extent)[side].is_some_and(|length| length.abs() <= CLIP_TOLERANCE)
            })
        });
        let spanning_reads = read_indices.iter().filter_map(|&read_index| {
            let chain = list_chains(read_index).find(|chain| chain.spans_window(contig, extent, window))?;
            let indels: Vec<_> = chain.find_indels_in(window).copied().collect();
            let anchor_lengths = chain.list_anchor_lengths(extent);
            Some(SpanningRead {
                read_index,
                net_length_change: indels.iter().map(|indel| indel.length_change).sum(),
                indels,
                repeat_anchor_length: (0..2)
                    .filter(|&side| !has_clip[side] || chain.clips[side] >= MIN_CLIP_LENGTH)
                    .filter_map(|side| anchor_lengths[side])
                    .min(),
                haplotype_index: None,
            })
        });
        let mut cluster = Self {
            members: members.into(),
            contig,
            extent,
            spanning_reads: spanning_reads.collect(),
            window,
            ..Self::default()
        };
        let min_af =
            members.iter().map(|&candidate_index| candidates[candidate_index].candidate.min_af).fold(1.0, f32::min);
        cluster.cluster_reads(
            compute_median(read_indices.iter().map(|&read_index| reads[read_index].indel_rate)).unwrap_or_default(),
            min_af,
        );

        cluster
    }

    /// Greedy clustering: repeatedly takes the densest cluster of net length changes among the unassigned reads.
    fn cluster_reads(&mut self, indel_rate: f32, min_af: f32) {
        // Clusters with fewer reads than `min_af` implies are outliers, which are frequent in noisy reads.
        let min_read_count = ((self.spanning_reads.len() as f32 * min_af.min(DEFAULT_MIN_AF)) as usize)
            .max(if self.spanning_reads.len() < 10 { 1 } else { 2 });
        while self.haplotypes.len() < MAX_HAPLOTYPES {
            let mut length_changes: Vec<_> = self
                .spanning_reads
                .iter()
                .filter(|read| read.haplotype_index.is_none())
                .map(|read| read.net_length_change)
                .collect();
            length_changes.sort_unstable();
            let select_neighbors = |center: i64| {
                let tolerance = compute_length_tolerance(center, indel_rate);
                &length_changes[length_changes.partition_point(|&length_change| length_change < center - tolerance)
                    ..length_changes.partition_point(|&length_change| length_change <= center + tolerance)]
            };
            let Some(densest) = length_changes
                .iter()
                .map(|&length_change| select_neighbors(length_change))
                .max_by_key(|members| members.len())
            else {
                break;
            };
            let members = select_neighbors(densest[densest.len() / 2]);
            if members.len() < min_read_count {
                break;
            }
            let range = members[0]..=members[members.len() - 1];
            let mut haplotype =
                HaplotypeCluster { read_indices: Vec::new(), net_length_change: members[members.len() / 2] };
            for read in self
                .spanning_reads
                .iter_mut()
                .filter(|read| read.haplotype_index.is_none() && range.contains(&read.net_length_change))
            {
                read.haplotype_index = Some(self.haplotypes.len());
                haplotype.read_indices.push(read.read_index);
            }
            self.haplotypes.push(haplotype);
        }
    }

    pub fn find_spanning_read(&self, read_index: usize) -> Option<&SpanningRead> {
        self.spanning_reads
            .binary_search_by_key(&read_index, |read| read.read_index)
            .ok()
            .map(|index| &self.spanning_reads[index])
    }
}

/// The expected deviation of `length_change` among the reads of one haplotype.
pub fn compute_length_tolerance(length_change: i64, indel_rate: f32) -> i64 {
    let size = length_change.abs() as f32;
    (3.0 + 0.02 * size + 2.5 * (indel_rate * (size + 100.0)).sqrt() + 0.5 * indel_rate * size) as i64
}

impl HaplotypeCluster {
    /// The fraction of this haplotype's reads that match `candidate`.
    pub fn compute_matching_fraction(&self, candidate: &CandidateEvidence) -> f32 {
        let matching_reads = self.read_indices.iter().filter(|&&read_index| {
            candidate.find_observation(read_index).is_some_and(|observation| observation.matches)
        });
        matching_reads.count() as f32 / self.read_indices.len() as f32
    }
}
