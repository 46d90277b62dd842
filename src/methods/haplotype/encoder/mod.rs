//! The network's input features. None is derived from a caller's QUAL, name or INFO.

mod coverage;
mod hypotheses;
mod lengths;
mod locus;
mod read;
mod scale;
mod schema;
mod support;

use ndarray::ArrayD;

use super::CandidateRank;
use super::locus::ClusterAnalysis;
use crate::evidence::{CandidateEvidence, IndelCluster, Observation, ReadSupport, SvSignature};
use crate::nn::stack_examples;
use crate::variant::SvAllele;
pub use schema::{CANDIDATE_FEATURE_COUNT, FeatureSchema};
use schema::{FEATURE_GROUPS, find_columns};

pub const READ_FEATURE_COUNT: usize = read::READ_NAMES.len();
/// Reads are pooled in two sets, supporting and other, each subsampled into half of the slots.
pub const POOL_COUNT: usize = 2;
pub const READ_SLOT_COUNT: usize = 20;

#[derive(Clone)]
pub struct Features {
    pub candidate: [f32; CANDIDATE_FEATURE_COUNT],
    pub reads: [[f32; READ_FEATURE_COUNT]; READ_SLOT_COUNT],
    /// Each slot's weight in the mean of each pool.
    pub weights: [[f32; READ_SLOT_COUNT]; POOL_COUNT],
}

impl Features {
    /// The network's inputs, without the one that selects an ensemble.
    pub fn stack_tensors(batch: &[&Self]) -> Vec<ArrayD<f32>> {
        let stack = |shape: &[usize], values: fn(&Self) -> &[f32]| {
            stack_examples(shape, batch.iter().map(|features| values(features)).collect::<Vec<_>>().concat())
        };
        vec![
            stack(&[CANDIDATE_FEATURE_COUNT], |features| &features.candidate),
            stack(&[READ_SLOT_COUNT, READ_FEATURE_COUNT], |features| features.reads.as_flattened()),
            stack(&[POOL_COUNT, READ_SLOT_COUNT], |features| features.weights.as_flattened()),
        ]
    }

    /// Replaces the depth features of a large SV with those of `other`.
    pub fn copy_depth_from(&mut self, other: &Self) {
        for columns in ["depth", "flank_depth", "depth_ratio"].map(find_columns) {
            self.candidate[columns.clone()].copy_from_slice(&other.candidate[columns]);
        }
    }

    /// Encodes non-uniform flank coverage, which targeted sequencing has and simulated reads do not.
    pub fn clear_local_depth(&mut self) {
        for columns in ["local_depth", "joint_length", "repeat_depth", "depth_ratio"].map(find_columns) {
            self.candidate[columns].fill(0.0);
        }
    }
}

pub(super) struct FeatureContext<'a> {
    pub index: usize,
    pub evidence: &'a CandidateEvidence<'a>,
    pub cluster: &'a IndelCluster,
    pub rank: &'a CandidateRank,
    pub analysis: &'a ClusterAnalysis<'a>,
}

impl FeatureContext<'_> {
    pub fn encode_features(&self) -> Features {
        let mut features = Features {
            candidate: [0.0; CANDIDATE_FEATURE_COUNT],
            reads: [[0.0; READ_FEATURE_COUNT]; READ_SLOT_COUNT],
            weights: [[0.0; READ_SLOT_COUNT]; POOL_COUNT],
        };
        let mut values = Vec::with_capacity(CANDIDATE_FEATURE_COUNT);
        FEATURE_GROUPS.iter().for_each(|(_, _, append_values)| append_values(self, &mut values));
        features.candidate.copy_from_slice(&values);

        let slots_per_pool = READ_SLOT_COUNT / POOL_COUNT;
        for pool in 0..POOL_COUNT {
            // Observations are sorted by name hash, so a prefix is a uniform sample.
            let members = self
                .evidence
                .observations
                .iter()
                .filter(|observation| (observation.supports_alt() || observation.matches) == (pool == 0));
            let sample: Vec<_> = members
                .filter(|observation| pool == 0 || reaches_breakpoint(observation))
                .take(slots_per_pool)
                .collect();
            for (slot, observation) in (pool * slots_per_pool..).zip(&sample) {
                features.reads[slot] = self.encode_read(observation);
                features.weights[pool][slot] = 1.0 / sample.len() as f32;
            }
        }
        features
    }

    fn get_allele(&self) -> &SvAllele {
        self.evidence.get_allele()
    }

    fn count_observations(&self, predicate: impl Fn(&Observation) -> bool) -> usize {
        self.evidence.observations.iter().filter(|observation| predicate(observation)).count()
    }

    fn get_alt_signatures(&self) -> impl Iterator<Item = SvSignature> + Clone {
        self.evidence.select_by_support(ReadSupport::Alt).filter_map(|observation| observation.signature)
    }
}

/// Whether the read crosses a breakpoint, is clipped at one, or matches the SV.
fn reaches_breakpoint(observation: &Observation) -> bool {
    observation.crosses_breakpoints.contains(&true) || observation.clip_length > 0 || observation.matches
}
