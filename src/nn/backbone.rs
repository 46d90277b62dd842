//! ResNet and MobileNet v2, with the layers named as torchvision names them.

use serde::{Deserialize, Serialize};

use super::{Conv, Network, NodeIndex, Op};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Backbone {
    MobilenetV2,
    Resnet18,
    Resnet34,
    Resnet50,
    Resnet101,
    Resnet200,
}

/// The expansion factor, output channels, block count and stride of each stage.
const MOBILENET_STAGES: [[usize; 4]; 7] =
    [[1, 16, 1, 1], [6, 24, 2, 2], [6, 32, 3, 2], [6, 64, 4, 2], [6, 96, 3, 1], [6, 160, 3, 2], [6, 320, 1, 1]];

impl Backbone {
    /// Appends the backbone to `network`. Returns its output node, its channel count, and the cumulative parameter
    /// count after each stage.
    pub fn build_layers(
        self,
        network: &mut Network,
        (input, channels): (NodeIndex, usize),
        width: f32,
        depth: f32,
    ) -> (NodeIndex, usize, Vec<usize>) {
        let mut builder = BackboneBuilder { network, output: input, channels, width, depth, stage_ends: Vec::new() };
        match self {
            Self::MobilenetV2 => builder.build_mobilenet(),
            Self::Resnet18 => builder.build_resnet([2, 2, 2, 2], false),
            Self::Resnet34 => builder.build_resnet([3, 4, 6, 3], false),
            Self::Resnet50 => builder.build_resnet([3, 4, 6, 3], true),
            Self::Resnet101 => builder.build_resnet([3, 4, 23, 3], true),
            Self::Resnet200 => builder.build_resnet([3, 24, 36, 3], true),
        }
        (builder.output, builder.channels, builder.stage_ends)
    }
}

/// Appends layers sequentially, tracking the last node and its channel count.
struct BackboneBuilder<'a> {
    network: &'a mut Network,
    output: NodeIndex,
    channels: usize,
    width: f32,
    depth: f32,
    stage_ends: Vec<usize>,
}

/// The operation after a convolution and its batch normalisation.
#[derive(Clone, Copy)]
enum PostNorm {
    Activation(Op),
    Identity,
    /// The caller adds the block's input. The gain is initialised to 0, so the residual branch starts with no effect.
    ResidualAdd,
}

impl BackboneBuilder<'_> {
    fn scale_width(&self, channels: usize) -> usize {
        4 * ((channels as f32 * self.width / 4.0).round() as usize).max(1)
    }

    fn scale_depth(&self, block_count: usize) -> usize {
        (block_count as f32 * self.depth).ceil() as usize
    }

    fn end_stage(&mut self) {
        self.stage_ends.push(self.network.parameters.len());
    }

    fn add_conv_norm(&mut self, [conv_name, norm_name]: [String; 2], conv: Conv, post_norm: PostNorm) {
        self.channels = conv.channels[1];
        self.output = self.network.add_conv(&conv_name, self.output, conv, false);
        self.output = self.network.add_batch_norm(
            &norm_name,
            self.output,
            self.channels,
            f32::from(!matches!(post_norm, PostNorm::ResidualAdd)),
        );
        if let PostNorm::Activation(op) = post_norm {
            self.output = self.network.add_node(op, [self.output]);
        }
    }

    fn build_conv(&self, output_channels: usize, kernel: usize, stride: usize) -> Conv {
        Conv::new([self.channels, output_channels], kernel, stride)
    }

    fn build_resnet(&mut self, block_counts: [usize; 4], is_bottleneck: bool) {
        self.add_conv_norm(
            ["conv1".into(), "bn1".into()],
            self.build_conv(self.scale_width(64), 7, 2),
            PostNorm::Identity,
        );
        // ReLU and max pooling commute, and pooling first leaves a quarter of the elements.
        self.output = self.network.add_node(Op::MaxPool { kernel: 3 }, [self.output]);
        self.output = self.network.add_node(Op::Relu, [self.output]);
        self.end_stage();
        for (stage, block_count) in block_counts.into_iter().enumerate() {
            let hidden_channels = self.scale_width(64 << stage);
            for block in 0..self.scale_depth(block_count) {
                let stride = if block == 0 && stage > 0 { 2 } else { 1 };
                let layers: &[_] = match is_bottleneck {
                    true => &[[hidden_channels, 1, 1], [hidden_channels, 3, stride], [4 * hidden_channels, 1, 1]],
                    false => &[[hidden_channels, 3, stride], [hidden_channels, 3, 1]],
                };
                self.add_residual_block(&format!("layer{}.{block}", stage + 1), layers, stride);
            }
            self.end_stage();
        }
    }

    /// Each element of `layers` is the output channels, kernel size and stride.
    fn add_residual_block(&mut self, name: &str, layers: &[[usize; 3]], stride: usize) {
        let input = (self.output, self.channels);
        for (layer_number, &[output_channels, kernel, stride]) in (1..).zip(layers) {
            let post_norm =
                if layer_number == layers.len() { PostNorm::ResidualAdd } else { PostNorm::Activation(Op::Relu) };
            self.add_conv_norm(
                ["conv", "bn"].map(|part| format!("{name}.{part}{layer_number}")),
                self.build_conv(output_channels, kernel, stride),
                post_norm,
            );
        }
        let (branch, output_channels) = (self.output, self.channels);
        (self.output, self.channels) = input;
        if stride > 1 || self.channels != output_channels {
            self.add_conv_norm(
                format_layer_names(&format!("{name}.downsample"), 0),
                self.build_conv(output_channels, 1, stride),
                PostNorm::Identity,
            );
        }
        let sum = self.network.add_node(Op::Add, [branch, self.output]);
        self.output = self.network.add_node(Op::Relu, [sum]);
    }

    fn build_mobilenet(&mut self) {
        const RELU6: PostNorm = PostNorm::Activation(Op::Relu6);
        self.add_conv_norm(format_layer_names("features.0", 0), self.build_conv(self.scale_width(32), 3, 2), RELU6);
        self.end_stage();
        let mut block_index = 1;
        for [expansion, channels, block_count, stride] in MOBILENET_STAGES {
            for block in 0..self.scale_depth(block_count) {
                let (name, stride) = (format!("features.{block_index}.conv"), if block == 0 { stride } else { 1 });
                let (input, output_channels, hidden_channels) =
                    (self.output, self.scale_width(channels), self.channels * expansion);
                let (is_residual, depthwise_index) =
                    (stride == 1 && output_channels == self.channels, usize::from(expansion > 1));
                if expansion > 1 {
                    self.add_conv_norm(
                        format_layer_names(&format!("{name}.0"), 0),
                        self.build_conv(hidden_channels, 1, 1),
                        RELU6,
                    );
                }
                let depthwise = Conv { groups: hidden_channels, ..self.build_conv(hidden_channels, 3, stride) };
                self.add_conv_norm(format_layer_names(&format!("{name}.{depthwise_index}"), 0), depthwise, RELU6);
                let post_norm = if is_residual { PostNorm::ResidualAdd } else { PostNorm::Identity };
                self.add_conv_norm(
                    format_layer_names(&name, depthwise_index + 1),
                    self.build_conv(output_channels, 1, 1),
                    post_norm,
                );
                if is_residual {
                    self.output = self.network.add_node(Op::Add, [self.output, input]);
                }
                block_index += 1;
            }
            self.end_stage();
        }
        self.add_conv_norm(
            format_layer_names(&format!("features.{block_index}"), 0),
            self.build_conv(self.scale_width(1280).max(1280), 1, 1),
            RELU6,
        );
        self.end_stage();
    }
}

/// The names of a convolution and the following batch normalisation in a PyTorch `Sequential`.
fn format_layer_names(name: &str, conv_index: usize) -> [String; 2] {
    [conv_index, conv_index + 1].map(|index| format!("{name}.{index}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backbone_parameter_counts_match_torchvision() {
        let get_size = |backbone: Backbone, width| {
            let mut network = Network::default();
            let (_, feature_count, _) = backbone.build_layers(&mut network, (0, 3), width, 1.0);
            (
                network
                    .parameters
                    .iter()
                    .filter(|parameter| parameter.is_trainable)
                    .map(|parameter| parameter.count_elements())
                    .sum::<usize>(),
                feature_count,
            )
        };
        // torchvision's counts, minus the 1000-class classifier.
        assert_eq!(get_size(Backbone::Resnet18, 1.0), (11_689_512 - 513_000, 512));
        assert_eq!(get_size(Backbone::Resnet50, 1.0), (25_557_032 - 2_049_000, 2048));
        assert_eq!(get_size(Backbone::MobilenetV2, 1.0), (3_504_872 - 1_281_000, 1280));
        let get_size_in_millions = |backbone| (get_size(backbone, 2.0).0 / 1_000_000, get_size(backbone, 2.0).1);
        assert_eq!([Backbone::Resnet50, Backbone::Resnet200].map(get_size_in_millions), [(93, 4096), (250, 4096)]);
    }
}
