//! CSV-Filter's network: a backbone, then attention-residual modules. For VICReg an expander replaces them.

use serde::{Deserialize, Serialize};

use super::CLASSES;
use super::encoder::IMAGE_SHAPE;
use crate::nn::{Backbone, Network, NodeIndex, Op, WeightInit};

/// The head's layer widths. Only those below the backbone's output width are used.
const HEAD_WIDTHS: [usize; 10] = [2048, 1536, 768, 384, 192, 96, 48, 24, 12, 6];
/// VICReg's expander is four times as wide as its ResNet50, and no wider for larger backbones.
const MAX_EXPANDER_WIDTH: usize = 8192;

/// Stored in the model, so that `--init` can build the same network.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ArchitectureConfig {
    pub backbone: Backbone,
    /// Multiplies the backbone's channels.
    pub width: f32,
    /// Multiplies the blocks in each of its stages.
    pub depth: f32,
    pub attention: bool,
}

pub struct Trunk {
    pub network: Network,
    /// The cumulative parameter count after each stage. The stem is the first stage.
    pub stages: Vec<usize>,
    features: NodeIndex,
    width: usize,
}

impl ArchitectureConfig {
    pub fn build_trunk(&self) -> Trunk {
        let mut network = Network::default();
        let image = network.add_input("picture", &IMAGE_SHAPE);
        // The published method replicates the image into three channels, which only triples the first layer's cost.
        let image = network.add_standardization(image, [0.45], [0.226]);
        let (feature_maps, width, stages) =
            self.backbone.build_layers(&mut network, (image, IMAGE_SHAPE[0]), self.width, self.depth);
        let features = network.add_node(Op::MeanPool, [feature_maps]);
        Trunk { network, stages, features, width }
    }

    pub fn build_classifier(&self) -> Network {
        let Trunk { mut network, features: mut output, mut width, .. } = self.build_trunk();
        let head_widths: Vec<_> =
            HEAD_WIDTHS.into_iter().filter(|&head_width| self.attention && head_width < width).collect();
        for (module_index, &[hidden_width, output_width]) in head_widths.as_chunks().0.iter().enumerate() {
            let first =
                add_attention(&mut network, &format!("head.{module_index}.first"), output, [width, hidden_width]);
            let second = add_attention(
                &mut network,
                &format!("head.{module_index}.second"),
                first,
                [hidden_width, output_width],
            );
            let skip = network.add_dense_relu(
                &format!("head.{module_index}.skip"),
                output,
                [width, output_width],
                WeightInit::He,
            );
            (output, width) = (network.add_node(Op::Add, [second, skip]), output_width);
        }
        network.add_dense("head.output", output, [width, CLASSES.len()], WeightInit::LeCun);
        network
    }

    pub fn build_embedder(&self) -> Network {
        let Trunk { mut network, features: mut output, mut width, .. } = self.build_trunk();
        let expander_width = MAX_EXPANDER_WIDTH.min(4 * width);
        for layer in 0..2 {
            output =
                network.add_dense(&format!("expander.{layer}"), output, [width, expander_width], WeightInit::LeCun);
            output = network.add_batch_norm(&format!("expander.{layer}.norm"), output, expander_width, 1.0);
            (output, width) = (network.add_node(Op::Relu, [output]), expander_width);
        }
        network.add_dense("expander.2", output, [expander_width; 2], WeightInit::LeCun);
        network
    }
}

fn add_attention(network: &mut Network, name: &str, input: NodeIndex, widths: [usize; 2]) -> NodeIndex {
    let gate = network.add_dense(&format!("{name}.gate"), input, widths, WeightInit::LeCun);
    let gate = network.add_node(Op::Sigmoid, [gate]);
    let values = network.add_dense(&format!("{name}.values"), input, widths, WeightInit::He);
    let gated = network.add_node(Op::Mul, [gate, values]);
    network.add_dense_relu(&format!("{name}.mix"), gated, [widths[1]; 2], WeightInit::He)
}
