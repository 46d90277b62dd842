//! Each network, defined once as a list of operations. Training evaluates the list, and export writes it as ONNX.

mod backbone;
pub mod image;

use ndarray::ArrayD;

pub use backbone::Backbone;

pub const NORM_EPSILON: f32 = 1e-5;

/// The values of each of `Network::parameters`, flattened.
pub type Weights = Vec<Vec<f32>>;

/// An index into `Network::nodes`.
pub type NodeIndex = usize;

/// A computation graph in topological order. The last node is the output.
#[derive(Clone, Default)]
pub struct Network {
    /// The name of each input, and its shape without the batch axis.
    pub inputs: Vec<(&'static str, Vec<usize>)>,
    pub parameters: Vec<Parameter>,
    pub nodes: Vec<(Op, Vec<NodeIndex>)>,
    /// The width of the last dense layer.
    pub output_count: usize,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub shape: Vec<usize>,
    pub initializer: Initializer,
    /// False for statistics and constants, which gradients do not change.
    pub is_trainable: bool,
}

impl Parameter {
    pub fn count_elements(&self) -> usize {
        self.shape.iter().product()
    }
}

/// A parameter's value before training.
#[derive(Clone)]
pub enum Initializer {
    /// Uniform in `-bound..bound`.
    Uniform(f32),
    /// Repeated cyclically to the parameter's length.
    Values(Vec<f32>),
}

/// The scheme that sets the variance of a layer's initial weights.
#[derive(Clone, Copy)]
pub enum WeightInit {
    LeCun,
    Glorot,
    He,
}

impl WeightInit {
    fn build_initializer(self, fan_in: usize, fan_out: usize) -> Initializer {
        let fan = match self {
            Self::LeCun => 2 * fan_in,
            Self::Glorot => fan_in + fan_out,
            Self::He => fan_in,
        };
        Initializer::Uniform((6.0 / fan as f32).sqrt())
    }
}

/// Images have the layout NCHW. Weights, biases and arrays are indices into `Network::parameters`.
#[derive(Clone, Copy)]
pub enum Op {
    Input(usize),
    /// Acts on the last axis. The weights have the shape `[input_width, output_width]`.
    Dense {
        weights: usize,
        biases: usize,
    },
    /// Padded by half the kernel.
    Conv {
        weights: usize,
        biases: Option<usize>,
        stride: usize,
        groups: usize,
    },
    /// Batch normalisation: its gain, shift, mean and variance.
    Norm([usize; 4]),
    /// Multiplies each channel by a constant, then adds another.
    Rescale([usize; 2]),
    /// Has stride 2, and a padding of 1 if `kernel` is 3.
    MaxPool {
        kernel: usize,
    },
    /// Global average pooling.
    MeanPool,
    Flatten,
    /// Batched matrix multiplication.
    MatMul,
    /// Concatenates along axis 1.
    Concat,
    Add,
    Mul,
    Relu,
    Relu6,
    Sigmoid,
    /// Zeroes each element with this probability, in training only.
    Dropout(f32),
}

/// A square convolution.
#[derive(Clone, Copy)]
pub struct Conv {
    channels: [usize; 2],
    kernel: usize,
    stride: usize,
    groups: usize,
}

impl Conv {
    pub fn new(channels: [usize; 2], kernel: usize, stride: usize) -> Self {
        Self { channels, kernel, stride, groups: 1 }
    }
}

impl Network {
    pub fn add_node<const N: usize>(&mut self, op: Op, inputs: [NodeIndex; N]) -> NodeIndex {
        self.nodes.push((op, inputs.into()));
        self.nodes.len() - 1
    }

    pub fn add_input(&mut self, name: &'static str, shape: &[usize]) -> NodeIndex {
        self.inputs.push((name, shape.into()));
        self.add_node(Op::Input(self.inputs.len() - 1), [])
    }

    pub fn add_parameter(
        &mut self,
        name: String,
        shape: &[usize],
        initializer: Initializer,
        is_trainable: bool,
    ) -> usize {
        self.parameters.push(Parameter { name, shape: shape.into(), initializer, is_trainable });
        self.parameters.len() - 1
    }

    pub fn add_bias(&mut self, name: String, size: usize) -> usize {
        self.add_parameter(name, &[size], Initializer::Values(vec![0.0]), true)
    }

    pub fn add_dense(
        &mut self,
        name: &str,
        input: NodeIndex,
        [input_width, output_width]: [usize; 2],
        weight_init: WeightInit,
    ) -> NodeIndex {
        let weights = self.add_parameter(
            format!("{name}.weights"),
            &[input_width, output_width],
            weight_init.build_initializer(input_width, output_width),
            true,
        );
        let biases = self.add_bias(format!("{name}.biases"), output_width);
        self.output_count = output_width;
        self.add_node(Op::Dense { weights, biases }, [input])
    }

    pub fn add_dense_relu(
        &mut self,
        name: &str,
        input: NodeIndex,
        widths: [usize; 2],
        weight_init: WeightInit,
    ) -> NodeIndex {
        let linear = self.add_dense(name, input, widths, weight_init);
        self.add_node(Op::Relu, [linear])
    }

    /// Convolutions and batch normalisations use PyTorch's parameter names, so that pretrained weights load.
    pub fn add_conv(&mut self, name: &str, input: NodeIndex, conv: Conv, has_bias: bool) -> NodeIndex {
        let Conv { channels: [input_channels, output_channels], kernel, stride, groups } = conv;
        let initializer = WeightInit::He.build_initializer(input_channels / groups * kernel * kernel, output_channels);
        let weights = self.add_parameter(
            format!("{name}.weight"),
            &[output_channels, input_channels / groups, kernel, kernel],
            initializer,
            true,
        );
        let biases = has_bias.then(|| self.add_bias(format!("{name}.bias"), output_channels));
        self.add_node(Op::Conv { weights, biases, stride, groups }, [input])
    }

    pub fn add_batch_norm(&mut self, name: &str, input: NodeIndex, channels: usize, gain: f32) -> NodeIndex {
        let specs =
            [("weight", gain, true), ("bias", 0.0, true), ("running_mean", 0.0, false), ("running_var", 1.0, false)];
        let parameters = specs.map(|(suffix, value, is_trainable)| {
            self.add_parameter(format!("{name}.{suffix}"), &[channels], Initializer::Values(vec![value]), is_trainable)
        });
        self.add_node(Op::Norm(parameters), [input])
    }

    /// Standardises each channel. Its gains and shifts are the first two parameters of every image network.
    pub fn add_standardization<const N: usize>(
        &mut self,
        input: NodeIndex,
        means: [f32; N],
        deviations: [f32; N],
    ) -> NodeIndex {
        let [gains, shifts] = compute_standardization(means, deviations).map(Initializer::Values);
        let specs = [("input.gain", gains), ("input.shift", shifts)];
        let parameters =
            specs.map(|(name, initializer)| self.add_parameter(name.into(), &[N, 1, 1], initializer, false));
        self.add_node(Op::Rescale(parameters), [input])
    }
}

/// The gains and shifts that give each channel a mean of 0 and a standard deviation of 1.
pub fn compute_standardization<const N: usize>(means: [f32; N], deviations: [f32; N]) -> [Vec<f32>; 2] {
    [
        deviations.map(f32::recip).into(),
        means.iter().zip(deviations).map(|(mean, deviation)| -mean / deviation).collect(),
    ]
}

/// A batch of tensors of `shape`, from their concatenated `values`.
pub fn stack_examples(shape: &[usize], values: Vec<f32>) -> ArrayD<f32> {
    let batch_size = values.len() / shape.iter().product::<usize>();
    ArrayD::from_shape_vec([&[batch_size], shape].concat(), values)
        .expect("the value count is a multiple of the example size")
}
