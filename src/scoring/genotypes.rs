//! Decides which candidates of a locus one sample has, and genotypes every candidate.

use super::redundancy::find_sample_representatives;
use super::{AlleleScore, ScoreResult};
use crate::cohort::PloidyMap;
use crate::evidence::{CandidateGroup, LocusEvidence};
use crate::genome::{GenomicPosition, Interval};
use crate::genotype::{AllelePrior, AlleleSource, CarrierCall, Genotype, GroupAssignment};

/// The result of assigning alleles to the haplotypes of long reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Assignment {
    /// There are no haplotypes, as with short reads, or the candidates do not account for them.
    #[default]
    Unresolved,
    /// With the window of its indel cluster, and the net length change of the largest haplotype that has it.
    Assigned { window: Interval, net_length_change: i64 },
    /// The haplotypes have only other candidates.
    Rejected { window: Interval },
}

impl Assignment {
    pub fn get_net_length_change(self) -> Option<i64> {
        if let Self::Assigned { net_length_change, .. } = self { Some(net_length_change) } else { None }
    }
}

pub(super) fn genotype_locus(
    locus: &LocusEvidence,
    scores: &mut [ScoreResult],
    source: AlleleSource,
    ploidies: &PloidyMap,
    min_qual: Option<f32>,
) {
    let find_representatives =
        |scores: &[ScoreResult]| find_sample_representatives(locus.candidates, scores, |score| score.has_alt_genotype);
    let selected = find_representatives(scores);
    let mut assignments = Vec::new();
    for group in &locus.groups {
        let priors = group.candidate_indices.iter().map(|&index| AllelePrior {
            log_odds: scores[index].as_ref().ok().and_then(AlleleScore::get_prior_log_odds),
            is_selected: selected[index] == Some(index),
            sequence_matching_reads: scores[index].as_ref().map_or(&[], |score| &score.rank.sequence_matching_reads),
        });
        let assignment = GroupAssignment::new(group, &priors.collect::<Vec<_>>(), source, |member| {
            get_ploidy(group, member, ploidies)
        });
        for (member, &index) in group.candidate_indices.iter().enumerate() {
            let Ok(score) = &mut scores[index] else { continue };
            let window = group.clusters.get_cluster(member).window;
            if let Some(haplotype) = assignment.find_carrier(group, member) {
                score.assignment = Assignment::Assigned { window, net_length_change: haplotype.net_length_change };
                score.raise_to_threshold(min_qual);
            } else if assignment.is_complete_at(group, member) {
                score.assignment = Assignment::Rejected { window };
            }
        }
        assignments.push(assignment);
    }
    let representatives = find_representatives(scores);
    for (group, mut assignment) in locus.groups.iter().zip(assignments) {
        // A breakend does not exclude the event that it is part of.
        let is_carried = |index: usize| {
            representatives[index].is_some_and(|other| other == index || locus.candidates[index].is_evaluated_alone())
        };
        let carrier_calls = group.candidate_indices.iter().map(|&index| CarrierCall {
            is_carried: is_carried(index),
            homozygous_log_odds: scores[index].as_ref().map_or(0.0, |score| score.logits.homozygous),
        });
        let carrier_calls: Vec<_> = carrier_calls.collect();
        assignment.carried_members =
            (0..carrier_calls.len()).filter(|&member| carrier_calls[member].is_carried).collect();
        for (member, &index) in group.candidate_indices.iter().enumerate() {
            if let Ok(score) = &mut scores[index] {
                let ploidy = get_ploidy(group, member, ploidies);
                (score.genotype, score.reads) =
                    Genotype::call_member(group, &assignment, &carrier_calls, member, ploidy);
                score.representative = representatives[index];
            }
        }
    }
}

/// The ploidy at the middle of an SV, or at the first breakpoint of a junction.
fn get_ploidy(group: &CandidateGroup, member: usize, ploidies: &PloidyMap) -> u8 {
    let allele = group.members[member].get_allele();
    let [first, second] = allele.breakpoints;
    let offset = if allele.is_junction() { first.offset } else { first.offset.midpoint(second.offset) };
    ploidies.get_ploidy(GenomicPosition { offset, ..first })
}
