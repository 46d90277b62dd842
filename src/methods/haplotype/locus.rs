//! Encodes one locus. Filtering and training both call `encode_locus`.

use super::assignment::{AlleleAssignment, assign_haplotypes};
use super::encoder::{FeatureContext, Features};
use super::hypotheses::DiplotypeHypotheses;
use super::ranking::{CandidateRank, rank_candidates};
use super::subsets::SubsetFeatures;
use crate::evidence::{CandidateGroup, LocusEvidence};

pub struct EncodedLocus {
    /// `None` for a candidate with no `AlleleSupport`.
    pub candidates: Vec<Option<(Features, CandidateRank)>>,
    /// One for each indel cluster in which several candidates could pass.
    pub subsets: Vec<SubsetFeatures>,
}

/// How the candidates of one indel cluster could explain its haplotypes.
pub(super) struct ClusterAnalysis<'a> {
    /// One for each haplotype of the cluster.
    pub assignments: &'a [AlleleAssignment],
    pub hypotheses: Option<DiplotypeHypotheses>,
    /// With the score of each subset before the network.
    pub subsets: Option<(SubsetFeatures, Vec<f32>)>,
}

pub fn encode_locus(locus: &LocusEvidence) -> EncodedLocus {
    let mut encoded = EncodedLocus { candidates: vec![None; locus.candidates.len()], subsets: Vec::new() };
    for group in &locus.groups {
        encode_group(locus, group, &mut encoded);
    }
    encoded
}

fn encode_group(locus: &LocusEvidence, group: &CandidateGroup, encoded: &mut EncodedLocus) {
    let CandidateGroup { candidate_indices, members, pileup, clusters, .. } = group;
    let assignments: Vec<_> = clusters.clusters.iter().map(|cluster| assign_haplotypes(cluster, members)).collect();
    let assigned_haplotypes = clusters.cluster_indices.iter().enumerate().map(|(member, &cluster)| {
        assignments[cluster].iter().position(|assignment| assignment.candidate_indices.contains(&member))
    });
    let ranks = rank_candidates(members, assigned_haplotypes, &pileup.reads);
    let analyses = clusters.clusters.iter().zip(&assignments).map(|(cluster, assignments)| {
        let hypotheses = DiplotypeHypotheses::new(cluster);
        let subsets = hypotheses.as_ref().and_then(|hypotheses| {
            let subsets = SubsetFeatures::new(&cluster.members, hypotheses, members, &ranks)?;
            let scores = subsets.compute_baseline_scores();
            Some((subsets, scores))
        });
        ClusterAnalysis { assignments, hypotheses, subsets }
    });
    let analyses: Vec<_> = analyses.collect();

    for (index, mut rank) in ranks.into_iter().enumerate() {
        if locus.supports[candidate_indices[index]].is_ok() {
            let (cluster, analysis) = (clusters.get_cluster(index), &analyses[clusters.cluster_indices[index]]);
            let features =
                FeatureContext { index, evidence: &members[index], cluster, analysis, rank: &rank }.encode_features();
            rank.duplicate_of = rank.duplicate_of.map(|member| candidate_indices[member]);
            encoded.candidates[candidate_indices[index]] = Some((features, rank));
        }
    }
    for (mut subsets, _) in analyses.into_iter().filter_map(|analysis| analysis.subsets) {
        subsets.candidate_indices.iter_mut().for_each(|member| *member = candidate_indices[*member]);
        encoded.subsets.extend((subsets.candidate_indices.len() > 1).then_some(subsets));
    }
}
