//! Assigns each read at an allele to it or to another allele, with a weight that makes the two counts comparable.

use super::{CarrierCall, GroupAssignment};
use crate::evidence::{
    CandidateEvidence, CandidateGroup, Observation, ReadSupport, SpanningRead, SvSignature, breakpoints_overlap,
    compute_median,
};
use crate::genome::Interval;
use crate::io::alignment::ReadType;
use crate::variant::{DELETION_ORIENTATION, SvAllele, SvType, get_orientation_index};

/// Bounds the time at a locus with many candidates.
const MAX_COMPETITORS: usize = 8;
const MIN_SPANNING_FRACTION: f32 = 0.55;
const MIN_COPY_Z_SCORE: f32 = 3.0;
/// Up to this many spanning reads that are in no germline haplotype are errors, and have `ERROR_READ_WEIGHT`.
const MAX_ERROR_READ_COUNT: usize = 2;
const ERROR_READ_WEIGHT: f32 = 0.15;
/// Otherwise, the weight of a spanning read that has no haplotype's length, and neither the allele's nor the reference's.
const OUTLIER_WEIGHT: f32 = 0.5;
/// As for an informative long read.
const ANCHOR_LENGTH: i64 = 150;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReadAllele {
    Alt,
    /// The reference, or another allele.
    Other,
    /// The read crosses one end of a tandem duplication as the reference, as reads of both alleles do.
    Either,
}

#[derive(Clone, Copy, Debug)]
pub struct AssignedRead {
    pub name_hash: u64,
    pub allele: ReadAllele,
    /// The index in `GroupAssignment::get_haplotypes` of the haplotype whose alleles the read has.
    pub haplotype: Option<usize>,
    /// The fraction of the allele's breakpoints, or of its junctions, that the read shows, times its reliability.
    pub(super) weight: f32,
}

impl AssignedRead {
    pub(super) fn resolve_haplotype(&mut self, carrier_probabilities: &[f32]) {
        if let Some(index) = self.haplotype {
            self.allele = if carrier_probabilities[index] >= 0.5 { ReadAllele::Alt } else { ReadAllele::Other };
        }
    }
}

/// The sequence that the allele copies in tandem: as declared or, for an insertion, as most split reads show it.
pub(super) fn find_duplicated_span(evidence: &CandidateEvidence) -> Option<Interval> {
    let allele = evidence.get_allele();
    if allele.sv_type != SvType::Insertion {
        return (allele.sv_type == SvType::Duplication).then(|| allele.get_span());
    }
    // A replacement is also split around a span, but skips that span instead of repeating it.
    let skips_span = |junction: SvSignature| junction.orientations[get_orientation_index(DELETION_ORIENTATION)];
    let reads = evidence.observations.iter().filter(|read| !read.junction.is_some_and(skips_span));
    let signatures = reads.filter_map(Observation::get_aligned_signature);
    let copies =
        signatures.filter(|found| found.split && 2 * (found.breakpoints[1] - found.breakpoints[0]) > allele.size);
    let [start, end] = [0, 1].map(|index| compute_median(copies.clone().map(|found| found.breakpoints[index])));
    (copies.count() >= 2).then_some(Interval::new(start?, end?))
}

/// Also returns whether the reads that disagree with the haplotypes have been discounted as errors.
pub(super) fn assign_reads(
    group: &CandidateGroup,
    assignment: &GroupAssignment,
    carrier_calls: &[CarrierCall],
    member: usize,
) -> (Vec<AssignedRead>, bool) {
    let (evidence, cluster) = (&group.members[member], group.clusters.get_cluster(member));
    let (allele, duplicated_span) = (evidence.get_allele(), find_duplicated_span(evidence));
    let competitors =
        assignment.carried_members.iter().filter(|&&other| other != member).map(|&other| &group.members[other]);
    let competitors: Vec<_> = competitors
        .filter(|competitor| allele.may_be_same_allele(competitor.get_allele()))
        .take(MAX_COMPETITORS)
        .collect();
    let haplotypes = assignment.get_haplotypes(group, member);
    // A haplotype's reads span the cluster less often the longer it is.
    let compute_spanning_fraction =
        |length_change| group.pileup.compute_spanning_fraction(cluster.window.len() + length_change);
    let haplotype_weights: Vec<_> = (haplotypes.iter())
        .map(|haplotype| {
            (compute_spanning_fraction(0) / compute_spanning_fraction(haplotype.net_length_change)).clamp(0.5, 2.0)
        })
        .collect();
    // A read that ends inside a tandem repeat does not show its length, so it counts only if few reads span the allele.
    let uses_only_spanning_reads = !haplotypes.is_empty()
        && compute_spanning_fraction(allele.get_length_change().unwrap_or(0).max(0)) >= MIN_SPANNING_FRACTION;
    let breakpoint_weights = compute_breakpoint_weights(evidence);
    let find_haplotype =
        |read_index| haplotypes.iter().position(|found| found.read_indices.binary_search(&read_index).is_ok());
    let is_germline = uses_only_spanning_reads && assignment.is_germline_at(group, member);
    let is_truncated = |read: &SpanningRead| {
        is_germline && haplotypes.iter().any(|found| read.may_be_truncated(found.net_length_change))
    };
    let unexplained_reads =
        cluster.spanning_reads.iter().filter(|read| find_haplotype(read.read_index).is_none() && !is_truncated(read));
    let discounts_errors = is_germline
        && assignment.find_carrier(group, member).is_some()
        && unexplained_reads.count() <= MAX_ERROR_READ_COUNT;
    // For a read that is in no haplotype.
    let get_reliability = |read: &Observation| match cluster.find_spanning_read(read.read_index) {
        _ if !uses_only_spanning_reads => 1.0,
        None => 0.0,
        Some(_) if discounts_errors => ERROR_READ_WEIGHT,
        Some(spanning) if read.support == ReadSupport::Alt || spanning.net_length_change == 0 => 1.0,
        Some(_) => OUTLIER_WEIGHT,
    };
    let reads = evidence.observations.iter().filter_map(|read| {
        let haplotype = find_haplotype(read.read_index);
        let is_ignored =
            uses_only_spanning_reads && cluster.find_spanning_read(read.read_index).is_none_or(is_truncated);
        let (allele, weight) = match (read.support, duplicated_span) {
            _ if let Some(index) = haplotype => {
                (ReadAllele::Other, if uses_only_spanning_reads { haplotype_weights[index] } else { 1.0 })
            }
            _ if read.mapq == 0 || (is_ignored || read.is_inside_repeat) && !read.supports_alt() => return None,
            (ReadSupport::Alt | ReadSupport::Clipped, _) => {
                let is_claimed = competitors.iter().any(|competitor| {
                    is_better_explained_by(competitor, read, allele, carrier_calls[member].is_carried)
                });
                (if is_claimed { ReadAllele::Other } else { ReadAllele::Alt }, get_alt_weight(read, allele))
            }
            (_, Some(span)) => classify_at_duplication(group, read, span)?,
            (ReadSupport::NonAlt, None) => (ReadAllele::Other, get_crossing_weight(read, breakpoint_weights)),
            // Otherwise a reference read would need to be longer than a read with the deletion.
            (ReadSupport::Uninformative, None)
                if allele.sv_type == SvType::Deletion && read.crosses_breakpoints.contains(&true) =>
            {
                (ReadAllele::Other, get_crossing_weight(read, breakpoint_weights))
            }
            (ReadSupport::Uninformative, None) => return None,
        };
        let weight = if haplotype.is_some() { weight } else { weight * get_reliability(read) };
        Some(AssignedRead { name_hash: read.name_hash, allele, haplotype, weight })
    });
    (reads.collect(), discounts_errors)
}

/// Whether `competitor`, which the sample has, explains the part of `read` that matches `allele`.
fn is_better_explained_by(
    competitor: &CandidateEvidence,
    read: &Observation,
    allele: &SvAllele,
    is_carried: bool,
) -> bool {
    let Some(other) = competitor.find_observation(read.read_index).filter(|other| other.supports_alt()) else {
        return false;
    };
    match read.signature.zip(other.signature) {
        Some((own, other)) if !breakpoints_overlap(own.breakpoints, other.breakpoints) => false,
        Some((own, other)) if is_carried => {
            other.compute_distance(competitor.get_allele()) < own.compute_distance(allele)
        }
        _ => !is_carried || other.support > read.support,
    }
}

fn get_alt_weight(read: &Observation, allele: &SvAllele) -> f32 {
    let shows_one_of_two_junctions = match allele.sv_type {
        SvType::Insertion => read.support == ReadSupport::Clipped,
        SvType::Inversion => read.signature.is_none_or(|found| found.orientations[..2].contains(&false)),
        _ => false,
    };
    if shows_one_of_two_junctions { 0.5 } else { 1.0 }
}

/// The share of each breakpoint in the count of reference reads. Where a junction joins a copy to its new position, the
/// source is still crossed by the reads of every haplotype, so only the other breakpoint counts.
fn compute_breakpoint_weights(evidence: &CandidateEvidence) -> [f32; 2] {
    let [first, second] = [0, 1].map(|index| {
        evidence.select_by_support(ReadSupport::NonAlt).filter(|read| read.crosses_breakpoints[index]).count() as f32
    });
    let is_copy =
        evidence.get_allele().is_junction() && (first - second).abs() > MIN_COPY_Z_SCORE * (first + second).sqrt();
    if is_copy { [f32::from(first < second), f32::from(second < first)] } else { [0.5; 2] }
}

fn get_crossing_weight(read: &Observation, breakpoint_weights: [f32; 2]) -> f32 {
    read.crosses_breakpoints
        .iter()
        .zip(breakpoint_weights)
        .map(|(&crosses_breakpoints, weight)| f32::from(crosses_breakpoints) * weight)
        .sum()
}

/// For a read without the junction, which contradicts the duplication only if it spans all of it.
fn classify_at_duplication(group: &CandidateGroup, read: &Observation, span: Interval) -> Option<(ReadAllele, f32)> {
    let crosses_breakpoints = match group.pileup.read_type {
        ReadType::Short => read.crosses_breakpoints,
        ReadType::Long => [span.start, span.end].map(|offset| {
            let point = Interval::new(offset, offset);
            let mut chains = group.pileup.reads[read.read_index].chains.iter();
            chains.any(|chain| chain.spans_window(chain.contig, point, point.add_margin(ANCHOR_LENGTH)))
        }),
    };
    crosses_breakpoints
        .contains(&true)
        .then_some((if crosses_breakpoints == [true; 2] { ReadAllele::Other } else { ReadAllele::Either }, 1.0))
}
