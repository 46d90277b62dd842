//! Labels the candidates of a locus against the truth.

use super::EncodedCandidate;
use super::truth::TruthSet;
use crate::genome::ContigDictionary;
use crate::methods::haplotype::SubsetFeatures;
use crate::variant::diploid::{AlleleSubsets, PhasedSv, fold_subsets};
use crate::variant::{Candidate, LARGE_SV_THRESHOLD, MAX_DISTANCE, MIN_TRUTH_SV_LENGTH, SvAllele, compute_size_ratio};

/// The maximum number of candidates whose subsets are tested against the haplotypes.
const MAX_SUBSET_SIZE: usize = 8;
/// Between subsets with equal error counts, these prefer fewer candidates, and fewer that are individually false.
const CANDIDATE_PENALTY: f32 = 0.05;
const FALSE_CANDIDATE_PENALTY: f32 = 0.2;
/// The cost of a missed SV when the subset still matches the haplotypes, because that SV is relatively small or cancels
/// another.
const ABSORBED_SV_PENALTY: f32 = 0.3;

#[derive(Clone, Copy)]
pub struct Label {
    pub true_positive: bool,
    /// Whether the candidate is in the best passing subset. `None` if it could not pass in any case.
    pub non_redundant: Option<bool>,
    pub homozygous: Option<bool>,
}

/// A call of at least `MIN_TRUTH_SV_LENGTH` does not match a true variant below that length.
pub fn matches_truth(call: &SvAllele, sv: &PhasedSv) -> bool {
    call.matches_allele(&sv.allele)
        && (call.size < MIN_TRUTH_SV_LENGTH || sv.allele.size >= MIN_TRUTH_SV_LENGTH || call.is_junction())
}

/// Whether the length change of `call` is within 5% of the sum of the adjacent true indels on one haplotype.
fn matches_haplotype_sum(call: &SvAllele, truth: &TruthSet) -> bool {
    let Some(length_change) = call.get_length_change() else { return false };
    [0, 1].into_iter().any(|haplotype| {
        let haplotype_svs = truth
            .find_match_candidates(call)
            .iter()
            .filter(|sv| sv.haplotypes[haplotype] && are_adjacent_indels(call, &sv.allele));
        let net_change: i64 = haplotype_svs.filter_map(|sv| sv.allele.get_length_change()).sum();
        20 * (net_change - length_change).abs() <= call.size && net_change.abs() >= MIN_TRUTH_SV_LENGTH
    })
}

/// The label of each candidate; `None` if it was not encoded or the truth does not determine it.
pub fn label_locus(
    locus: &[Candidate],
    encoded: &[Option<EncodedCandidate>],
    truth: &TruthSet,
    contigs: &ContigDictionary,
) -> Vec<Option<Label>> {
    let mut eligible: Vec<_> = (locus.iter().zip(encoded).enumerate())
        .filter(|(_, (candidate, _))| candidate.can_be_representative && !candidate.is_breakend)
        .filter_map(|(candidate_index, (_, encoded))| Some((candidate_index, &encoded.as_ref()?.rank)))
        .filter(|(_, rank)| rank.duplicate_of.is_none())
        .collect();
    // The rank is a feature, so the network can learn ties that are broken by it.
    eligible.sort_by_key(|(_, rank)| rank.rank);
    let alleles: Vec<_> = eligible.iter().map(|&(candidate_index, _)| locus[candidate_index].allele).collect();
    let is_assigned: Vec<_> = eligible.iter().map(|(_, rank)| matches!(rank.assigned_haplotype, Some(0 | 1))).collect();
    let is_matched = Pairing::new(&alleles, &is_assigned, &find_nearby_truth(locus, truth)).is_candidate_matched;

    let labels = locus.iter().zip(encoded).enumerate().map(|(candidate_index, (candidate, encoded))| {
        let (allele, EncodedCandidate { support, .. }) = (&candidate.allele, encoded.as_ref()?);
        let is_non_redundant =
            eligible.iter().zip(&is_matched).any(|(&(index, _), &matched)| index == candidate_index && matched);
        let matching_svs = truth.find_match_candidates(allele).iter().filter(|sv| matches_truth(allele, sv));
        let closest = matching_svs.max_by_key(|sv| (compute_size_ratio(sv.allele.size, allele.size) * 1e3) as i64);
        let is_true = closest.is_some() || matches_haplotype_sum(allele, truth);
        // Only depth distinguishes a large deletion from a junction with another cause.
        let needs_depth = allele.get_length_change().is_some()
            && allele.size > LARGE_SV_THRESHOLD
            && support.signature_read_count >= 2;
        // Depth is too imprecise to label a candidate false if most of it overlaps a true SV.
        let covers_majority = |sv: &PhasedSv| {
            sv.allele.sv_type == allele.sv_type
                && 2 * sv.allele.get_span().compute_overlap(allele.get_span()) > allele.size
        };
        let is_approximate_match = support.has_depth
            && support.alt_read_count == 0
            && truth.find_overlap_candidates(allele).iter().any(covers_majority);
        let has_label = is_true
            || is_non_redundant
            || truth.covers_sv_type(allele) && (support.has_depth || !needs_depth) && !is_approximate_match;
        // The features of a revised allele describe another SV than the one that is compared with the truth.
        (has_label && support.revised_allele.is_none() && truth.is_confident(allele, contigs)).then_some(Label {
            true_positive: is_true,
            non_redundant: ((is_true || is_non_redundant) && candidate.can_be_representative && !candidate.is_breakend)
                .then_some(is_non_redundant),
            homozygous: closest.map(|sv| sv.haplotypes == [true; 2]),
        })
    });
    labels.collect()
}

/// The cost of each subset of a cluster: its error count plus a penalty per candidate. `None` if any is unlabelled.
pub fn compute_subset_costs(
    features: &SubsetFeatures,
    locus: &[Candidate],
    labels: &[Option<Label>],
    svs: &[PhasedSv],
) -> Option<Vec<f32>> {
    let is_true: Vec<_> = features
        .candidate_indices
        .iter()
        .map(|&candidate_index| Some(labels[candidate_index]?.true_positive))
        .collect::<Option<_>>()?;
    let alleles: Vec<_> =
        features.candidate_indices.iter().map(|&candidate_index| locus[candidate_index].allele).collect();
    let is_adjacent = |sv: &&PhasedSv| {
        sv.allele.size >= MIN_TRUTH_SV_LENGTH && alleles.iter().any(|allele| are_adjacent_indels(allele, &sv.allele))
    };
    let (subsets, svs) = (AlleleSubsets::new(&alleles), svs.iter().filter(is_adjacent).copied().collect::<Vec<_>>());
    let outcomes = subsets.count_false_and_missed(&svs).into_iter().zip(subsets.find_haplotype_matches(&svs));
    let errors = outcomes.map(|([false_count, missed_count], matches_haplotypes)| match matches_haplotypes {
        true => ABSORBED_SV_PENALTY * f32::from(missed_count),
        false => f32::from(false_count + missed_count),
    });
    let penalties = fold_subsets(alleles.len(), 0.0, |sum, _, candidate_index| {
        sum + if is_true[candidate_index] { CANDIDATE_PENALTY } else { FALSE_CANDIDATE_PENALTY }
    });
    Some(errors.zip(penalties).map(|(errors, penalty)| errors + penalty).collect())
}

/// The true SVs that match or are adjacent to a candidate of `locus`.
pub fn find_nearby_truth(locus: &[Candidate], truth: &TruthSet) -> Vec<PhasedSv> {
    let mut nearby: Vec<PhasedSv> = Vec::new();
    for allele in locus.iter().filter(|candidate| !candidate.is_breakend).map(|candidate| &candidate.allele) {
        for sv in truth
            .find_match_candidates(allele)
            .iter()
            .filter(|sv| allele.matches_allele(&sv.allele) || are_adjacent_indels(allele, &sv.allele))
        {
            if !nearby.iter().any(|listed| listed.allele == sv.allele && listed.haplotypes == sv.haplotypes) {
                nearby.push(*sv);
            }
        }
    }
    nearby
}

fn are_adjacent_indels(a: &SvAllele, b: &SvAllele) -> bool {
    let is_indel = |allele: &SvAllele| allele.get_length_change().is_some() && allele.size <= LARGE_SV_THRESHOLD;
    is_indel(a) && is_indel(b) && a.get_span().distance_to(b.get_span()) <= MAX_DISTANCE
}

/// A maximum one-to-one matching of candidates and true SVs that prefers earlier candidates. Candidates that sum to the
/// true haplotypes all match, in any representation.
pub struct Pairing {
    pub is_candidate_matched: Vec<bool>,
    pub is_sv_matched: Vec<bool>,
}

impl Pairing {
    /// Only the `alleles` flagged in `is_summable` are tested as a sum.
    pub fn new(alleles: &[SvAllele], is_summable: &[bool], svs: &[PhasedSv]) -> Self {
        let mut pairing =
            Self { is_candidate_matched: vec![false; alleles.len()], is_sv_matched: vec![false; svs.len()] };
        for (candidate_indices, sv_indices) in cluster_indels(alleles, is_summable, svs) {
            let cluster_alleles: Vec<_> =
                candidate_indices.iter().map(|&candidate_index| alleles[candidate_index]).collect();
            let true_svs: Vec<_> = sv_indices.iter().map(|&sv_index| svs[sv_index]).collect();
            if cluster_alleles.len() <= MAX_SUBSET_SIZE
                && AlleleSubsets::new(&cluster_alleles).find_haplotype_matches(&true_svs).pop() == Some(true)
            {
                candidate_indices.iter().for_each(|&candidate_index| {
                    pairing.is_candidate_matched[candidate_index] = alleles[candidate_index].size >= MIN_TRUTH_SV_LENGTH
                });
                sv_indices.iter().for_each(|&sv_index| pairing.is_sv_matched[sv_index] = true);
            }
        }
        let mut partners = vec![None; svs.len()];
        for candidate_index in 0..alleles.len() {
            pairing.is_candidate_matched[candidate_index] = pairing.is_candidate_matched[candidate_index]
                || find_augmenting_path(
                    candidate_index,
                    alleles,
                    svs,
                    &mut pairing.is_sv_matched.clone(),
                    &mut partners,
                );
        }
        pairing
            .is_sv_matched
            .iter_mut()
            .zip(partners)
            .for_each(|(is_matched, partner)| *is_matched |= partner.is_some());
        pairing
    }
}

/// Kuhn's algorithm: matches a candidate to a true SV that is free or whose partner can be reassigned.
fn find_augmenting_path(
    candidate_index: usize,
    alleles: &[SvAllele],
    svs: &[PhasedSv],
    visited: &mut [bool],
    partners: &mut [Option<usize>],
) -> bool {
    for sv_index in (0..svs.len()).filter(|&sv_index| matches_truth(&alleles[candidate_index], &svs[sv_index])) {
        if !std::mem::replace(&mut visited[sv_index], true)
            && partners[sv_index].is_none_or(|partner| find_augmenting_path(partner, alleles, svs, visited, partners))
        {
            partners[sv_index] = Some(candidate_index);
            return true;
        }
    }
    false
}

/// Single-linkage clusters of adjacent indels, as indices into `alleles` and `svs`.
fn cluster_indels(alleles: &[SvAllele], is_included: &[bool], svs: &[PhasedSv]) -> Vec<(Vec<usize>, Vec<usize>)> {
    let candidate_members = alleles
        .iter()
        .enumerate()
        .filter(|&(candidate_index, _)| is_included[candidate_index])
        .map(|(candidate_index, allele)| (allele, Ok(candidate_index)));
    let mut members: Vec<_> =
        candidate_members.chain(svs.iter().enumerate().map(|(sv_index, sv)| (&sv.allele, Err(sv_index)))).collect();
    members.retain(|(allele, member)| {
        are_adjacent_indels(allele, allele) && (member.is_ok() || allele.size >= MIN_TRUTH_SV_LENGTH)
    });
    members.sort_by_key(|(allele, _)| allele.breakpoints);
    let (mut clusters, mut end) = (Vec::<(Vec<_>, Vec<_>)>::new(), i64::MIN);
    for (allele, member) in members {
        if allele.breakpoints[0].offset > end + MAX_DISTANCE {
            clusters.push(Default::default());
        }
        end = end.max(allele.breakpoints[1].offset);
        match (clusters.last_mut(), member) {
            (Some((candidate_indices, _)), Ok(candidate_index)) => candidate_indices.push(candidate_index),
            (Some((_, sv_indices)), Err(sv_index)) => sv_indices.push(sv_index),
            (None, _) => {}
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_insertion(offset: i64, size: i64) -> SvAllele {
        SvAllele::from_indel(0, offset, size)
    }

    fn match_alleles(alleles: &[SvAllele], truth: &[(SvAllele, [bool; 2])]) -> (Vec<bool>, Vec<bool>) {
        let svs: Vec<_> = truth.iter().map(|&(allele, haplotypes)| PhasedSv { allele, haplotypes }).collect();
        let Pairing { is_candidate_matched, is_sv_matched } = Pairing::new(alleles, &vec![true; alleles.len()], &svs);
        (is_candidate_matched, is_sv_matched)
    }

    #[test]
    fn true_sv_matches_at_most_one_candidate() {
        let alleles = [build_insertion(1000, 100), build_insertion(1010, 104), build_insertion(1000, 300)];
        assert_eq!(
            match_alleles(&alleles, &[(build_insertion(1000, 102), [true; 2])]),
            (vec![true, false, false], vec![true])
        );
    }

    #[test]
    fn augmenting_path_reassigns_an_earlier_candidate() {
        let truth = [(build_insertion(1000, 100), [true, false]), (build_insertion(1000, 150), [false, true])];
        assert_eq!(
            match_alleles(&[build_insertion(1000, 120), build_insertion(1000, 80)], &truth),
            (vec![true; 2], vec![true; 2])
        );
    }

    #[test]
    fn candidates_that_sum_to_a_haplotype_are_matched() {
        let alleles = [build_insertion(1000, 90), build_insertion(1200, 112)];
        assert_eq!(
            match_alleles(&alleles, &[(build_insertion(1100, 200), [false, true])]),
            (vec![true; 2], vec![true])
        );
    }
}
