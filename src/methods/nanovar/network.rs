//! NanoVar's network, as published.

use super::FEATURE_COUNT;
use crate::nn::{Network, Op, WeightInit::Glorot};

pub fn build_network() -> Network {
    let mut network = Network::default();
    let mut output = network.add_input("junction", &[FEATURE_COUNT]);
    for (name, widths, dropout) in [("layer0", [FEATURE_COUNT, 12], 0.4), ("layer1", [12, 5], 0.3)] {
        output = network.add_dense_relu(name, output, widths, Glorot);
        output = network.add_node(Op::Dropout(dropout), [output]);
    }
    network.add_dense("layer2", output, [5, 1], Glorot);
    network
}
