//! Candidates that are evaluated against one pileup, and compete for its reads.

use std::borrow::Cow;

use super::long_read::clusters::IndelClusters;
use super::long_read::neighbors::{find_distinct_neighbors, is_masked};
use super::long_read::short_inversion::get_inversion_window;
use super::revision::{refine_breakpoints, revise_allele};
use super::{CandidateEvidence, Pileup};
use crate::genome::ContigDictionary;
use crate::io::alignment::Tiles;
use crate::variant::{Candidate, SvAllele};

pub struct CandidateGroup<'a> {
    /// For each member, its index in the locus.
    pub candidate_indices: Vec<usize>,
    pub members: Vec<CandidateEvidence<'a>>,
    pub pileup: Pileup<'a>,
    pub clusters: IndelClusters,
    /// The start of the members' deletion, if the reads distinguish it by position from that of another group.
    pub exact_offset: Option<i64>,
}

impl<'a> CandidateGroup<'a> {
    /// Each member has the allele that the reads show at its junction.
    pub(super) fn new(
        candidate_indices: Vec<usize>,
        candidates: Vec<Cow<'a, Candidate>>,
        tiles: &'a Tiles,
        contigs: &'a ContigDictionary,
    ) -> Self {
        let mut pileup = Pileup::new(candidates.iter().map(|candidate| &candidate.allele), tiles, contigs);
        let with_allele =
            |member: &CandidateEvidence, allele| Cow::Owned(Candidate { allele, ..(*member.candidate).clone() });
        let members = candidates.into_iter().map(|candidate| {
            let mut member = CandidateEvidence::new(candidate, &pileup);
            if let Some(revised) = revise_allele(&member, &pileup) {
                member = CandidateEvidence::new(with_allele(&member, revised), &pileup);
            }
            member
        });
        let mut members: Vec<_> = members.collect();
        // Callers give one junction a few bases apart. The excerpts of a short inversion are of its declared span.
        if let [member] = &mut members[..]
            && member.candidate.is_breakend
            && get_inversion_window(member.get_allele()).is_none()
            && let refined = refine_breakpoints(member)
            && refined != *member.get_allele()
        {
            pileup = Pileup::new([&refined].into_iter(), tiles, contigs);
            *member = CandidateEvidence::new(with_allele(member, refined), &pileup);
        }
        Self { candidate_indices, clusters: IndelClusters::new(&members, &pileup), members, pileup, exact_offset: None }
    }

    /// Gives each deletion that the reads distinguish from a similar neighbor its own group, in whose reads all
    /// other indels are masked.
    pub(super) fn split_at_neighbors(self, tiles: &'a Tiles, contigs: &'a ContigDictionary) -> Vec<Self> {
        let neighbors = find_distinct_neighbors(&self.members, &self.pileup.reads);
        if neighbors.is_empty() {
            return vec![self];
        }
        let find_neighbor = |allele: &SvAllele| {
            let similar = neighbors.iter().filter(|neighbor| neighbor.may_be_same_allele(allele));
            similar.min_by_key(|neighbor| neighbor.breakpoints[0].distance_to(allele.breakpoints[0]))
        };
        // A record that merges neighbors keeps the reads of those that no record can represent.
        let can_be_represented = |neighbor: &&SvAllele| {
            let mut members = self.members.iter().filter(|member| member.candidate.can_be_representative);
            members.any(|member| find_neighbor(member.get_allele()) == Some(neighbor))
        };
        let representable_neighbors: Vec<_> = neighbors.iter().filter(can_be_represented).copied().collect();
        let build_group = |neighbor: Option<&SvAllele>| {
            let members = self.candidate_indices.iter().zip(&self.members);
            let (candidate_indices, members): (Vec<usize>, Vec<&CandidateEvidence>) =
                members.filter(|(_, member)| find_neighbor(member.get_allele()) == neighbor).unzip();
            let mut pileup = Pileup::new(members.iter().map(|member| member.get_allele()), tiles, contigs);
            let masked = if neighbor.is_some() { &neighbors } else { &representable_neighbors };
            for chain in pileup.reads.iter_mut().flat_map(|read| &mut read.chains) {
                chain.indels.retain(|indel| !is_masked(indel, neighbor, masked));
            }
            let members: Vec<_> =
                members.into_iter().map(|member| CandidateEvidence::new(member.candidate.clone(), &pileup)).collect();
            let exact_offset = neighbor.map(|neighbor| neighbor.breakpoints[0].offset);
            Self { candidate_indices, clusters: IndelClusters::new(&members, &pileup), members, pileup, exact_offset }
        };
        neighbors.iter().map(Some).chain([None]).map(build_group).collect()
    }
}
