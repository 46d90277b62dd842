//! The default network: two layers shared by all reads, pooling, then a head that also takes the candidate features.

use super::encoder::{CANDIDATE_FEATURE_COUNT, POOL_COUNT, READ_FEATURE_COUNT, READ_SLOT_COUNT};
use super::subsets::{SUBSET_TERM_COUNT, SubsetCoefficients};
use crate::model::onnx::EnsembleMode;
use crate::nn::{Network, Op, WeightInit::LeCun};

/// The members alternate between the read types, in the order of `ReadType::ALL`. Long and short reads share few
/// features, and this way training on one type leaves the other unchanged.
pub const ENSEMBLE_MODE: EnsembleMode = EnsembleMode::MeanOfSelected;

/// The parameters whose rows are the read features and the candidate features, and the layer that gives the outputs.
pub const READ_WEIGHTS: &str = "layer0.weights";
pub const CANDIDATE_WEIGHTS: &str = "layer2.weights";
pub const OUTPUT_LAYER: &str = "layer4";

const READ_WIDTH: usize = 24;
const HEAD_WIDTH: usize = 128;
const BOTTLENECK_WIDTH: usize = 64;
/// The logits that a candidate is a true positive, non-redundant with higher-ranked candidates, and homozygous.
pub const LOGIT_COUNT: usize = 3;
/// The logits, then the candidate's `SubsetCoefficients`.
pub const OUTPUT_COUNT: usize = LOGIT_COUNT + 1 + SUBSET_TERM_COUNT;

pub fn get_subset_coefficients(outputs: &[f32; OUTPUT_COUNT]) -> SubsetCoefficients {
    SubsetCoefficients {
        unary_score: outputs[LOGIT_COUNT],
        weights: std::array::from_fn(|term| outputs[LOGIT_COUNT + 1 + term]),
    }
}

pub fn build_network() -> Network {
    build_sized_network(CANDIDATE_FEATURE_COUNT, READ_FEATURE_COUNT, OUTPUT_COUNT)
}

/// Earlier encoder versions have fewer features and outputs.
pub fn build_sized_network(feature_count: usize, read_feature_count: usize, output_count: usize) -> Network {
    let mut network = Network::default();
    let candidate = network.add_input("row", &[feature_count]);
    let reads = network.add_input("reads", &[READ_SLOT_COUNT, read_feature_count]);
    let weights = network.add_input("weights", &[POOL_COUNT, READ_SLOT_COUNT]);
    let reads = network.add_dense_relu("layer0", reads, [read_feature_count, READ_WIDTH], LeCun);
    let reads = network.add_dense_relu("layer1", reads, [READ_WIDTH; 2], LeCun);
    let sums = network.add_node(Op::MatMul, [weights, reads]);
    let pooled = network.add_node(Op::Flatten, [sums]);
    let concatenated = network.add_node(Op::Concat, [candidate, pooled]);
    let head =
        network.add_dense_relu("layer2", concatenated, [feature_count + POOL_COUNT * READ_WIDTH, HEAD_WIDTH], LeCun);
    let head = network.add_dense_relu("layer3", head, [HEAD_WIDTH, BOTTLENECK_WIDTH], LeCun);
    network.add_dense(OUTPUT_LAYER, head, [BOTTLENECK_WIDTH, output_count], LeCun);
    network
}
