//! Separates deletions of similar length that the reads tell apart by position. Their net length changes are equal, so
//! evaluated together they would appear to be one allele.

use crate::evidence::{CandidateEvidence, ChainedRead, ReadSupport};
use crate::genome::Interval;
use crate::io::alignment::Indel;
use crate::variant::{MIN_SIZE_RATIO, MIN_SV_SIZE, SvAllele, SvType, compute_size_ratio};

/// The maximum distance between the breakpoints of a deletion and those of its exact match.
const EXACT_TOLERANCE: i64 = 5;
const MIN_EXACT_READS: usize = 3;
/// In a tandem repeat, reads put one allele at many positions, and fewer match a candidate exactly.
const MIN_EXACT_FRACTION: f32 = 0.85;
/// Bounds the time at a locus with many candidates.
const MAX_EXACT_DELETIONS: usize = 16;

fn matches_exactly(indel: &Indel, span: Interval) -> bool {
    indel.length_change < 0 && (indel.start - span.start).abs().max((indel.end - span.end).abs()) <= EXACT_TOLERANCE
}

/// Whether `indel` is hidden from the group of `own_neighbor`, or from that of all other candidates if it is `None`. A
/// neighbor's group has no records for other indels, and would take them for its own.
pub fn is_masked(indel: &Indel, own_neighbor: Option<&SvAllele>, neighbors: &[SvAllele]) -> bool {
    let mut other_neighbors = neighbors.iter().filter(|&neighbor| Some(neighbor) != own_neighbor);
    other_neighbors.any(|neighbor| matches_exactly(indel, neighbor.get_span()))
        || own_neighbor.is_some_and(|own| compute_size_ratio(own.size, -indel.length_change.min(0)) < MIN_SIZE_RATIO)
}

/// The deletions that the reads distinguish from a similar neighbor, sorted by position.
pub fn find_distinct_neighbors(members: &[CandidateEvidence], reads: &[ChainedRead]) -> Vec<SvAllele> {
    let has_exact_match = |read_index: usize, allele: &SvAllele| {
        let mut indels = reads[read_index].chains.iter().flat_map(|chain| &chain.indels);
        indels.any(|indel| matches_exactly(indel, allele.get_span()))
    };
    let count_exact_reads = |member: &CandidateEvidence, alleles: &[&SvAllele]| {
        let alt_reads = member.select_by_support(ReadSupport::Alt);
        alt_reads.filter(|read| alleles.iter().any(|allele| has_exact_match(read.read_index, allele))).count()
    };
    let mut exact: Vec<_> = (members.iter())
        .filter(|member| member.get_allele().sv_type == SvType::Deletion && !reads.is_empty())
        .filter(|member| count_exact_reads(member, &[member.get_allele()]) >= MIN_EXACT_READS)
        .collect();
    exact.sort_by_key(|member| member.get_allele().breakpoints);
    exact.dedup_by(|a, b| a.get_allele().get_span().overlaps_interval(b.get_allele().get_span()));
    exact.truncate(MAX_EXACT_DELETIONS);
    let has_distinct_neighbor = |member: &CandidateEvidence| {
        exact.iter().any(|other| {
            let alleles = [member.get_allele(), other.get_allele()];
            let is_explained = |member: &CandidateEvidence| {
                count_exact_reads(member, &alleles) as f32
                    >= MIN_EXACT_FRACTION * member.select_by_support(ReadSupport::Alt).count() as f32
            };
            alleles[0].may_be_same_allele(alleles[1])
                && alleles[0].get_span().distance_to(alleles[1].get_span()) >= MIN_SV_SIZE - 2 * EXACT_TOLERANCE
                && is_explained(member)
                && is_explained(other)
        })
    };
    exact.iter().filter(|member| has_distinct_neighbor(member)).map(|member| *member.get_allele()).collect()
}
