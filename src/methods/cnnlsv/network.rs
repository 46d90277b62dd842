//! cnnLSV's network. Each SV type has separate weights.

use super::encoder::IMAGE_SHAPE;
use crate::nn::{Conv, Network, Op, WeightInit::LeCun};

const HIDDEN_WIDTH: usize = 128;

pub fn build_network() -> Network {
    let mut network = Network::default();
    let image = network.add_input("picture", &IMAGE_SHAPE);
    // Training replaces these with the statistics of each SV type's images.
    let mut output = network.add_standardization(image, [0.138, 0.140, 0.192], [0.339, 0.340, 0.383]);
    for layer in 0..3 {
        output = network.add_conv(&format!("conv{layer}"), output, Conv::new([3, 3], 3, 1), true);
        // ReLU and max pooling commute, and pooling first leaves a quarter of the elements.
        output = network.add_node(Op::MaxPool { kernel: 2 }, [output]);
        output = network.add_node(Op::Relu, [output]);
    }
    output = network.add_node(Op::Flatten, [output]);
    output = network.add_dense_relu(
        "hidden",
        output,
        [3 * (IMAGE_SHAPE[1] / 8) * (IMAGE_SHAPE[2] / 8), HIDDEN_WIDTH],
        LeCun,
    );
    output = network.add_node(Op::Dropout(0.5), [output]);
    network.add_dense("output", output, [HIDDEN_WIDTH, 1], LeCun);
    network
}
