//! Evaluates a network with `burn`, recording the graph for backpropagation.

use burn::tensor::{DType, Device, Tensor, TensorData, activation, module};
use rand::RngExt;

use super::kernels;

use crate::nn::{NORM_EPSILON, Network, Op};
use crate::random::Rng;

/// The state of one forward pass over a shard of a batch.
pub struct ForwardPass<'a> {
    pub(super) network: &'a Network,
    /// Flattened. Those being trained require a gradient.
    pub(super) parameters: Vec<Tensor<1>>,
    pub(super) device: &'a Device,
    /// Whether dense layers and convolutions multiply in half precision.
    pub(super) use_mixed_precision: bool,
    pub(super) is_training: bool,
    pub rng: Rng,
    /// The batch means and variances, each with the parameter index of its running average.
    pub(super) statistics: Vec<(usize, Tensor<1>)>,
}

/// A tensor's rank is part of its type, so shapes of lower rank are padded with axes of size 1.
#[derive(Clone)]
struct PaddedTensor {
    tensor: Tensor<4>,
    rank: usize,
}

impl PaddedTensor {
    fn new<const D: usize>(tensor: Tensor<D>, shape: &[usize]) -> Self {
        let padded = std::array::from_fn::<_, 4, _>(|axis| shape.get(axis).copied().unwrap_or(1));
        Self { tensor: tensor.reshape(padded), rank: shape.len() }
    }

    fn get_shape(&self) -> Vec<usize> {
        self.tensor.dims()[..self.rank].into()
    }

    fn map_tensor(self, transform: impl FnOnce(Tensor<4>) -> Tensor<4>) -> Self {
        Self { tensor: transform(self.tensor), ..self }
    }

    fn into_matrix_batch(self) -> Tensor<3> {
        self.tensor.squeeze_dim(3)
    }
}

impl ForwardPass<'_> {
    /// A matrix with `width` columns, from row-major `values`.
    pub fn build_matrix(&self, values: Vec<f32>, width: usize) -> Tensor<2> {
        let row_count = values.len() / width;
        Tensor::from_data(TensorData::new(values, [row_count, width]), self.device)
    }

    pub fn forward(&mut self, inputs: Vec<ndarray::ArrayD<f32>>) -> Tensor<2> {
        let load_input = |input: ndarray::ArrayD<f32>| {
            let shape = input.shape().to_vec();
            Some(PaddedTensor::new(self.build_matrix(input.into_raw_vec_and_offset().0, 1), &shape))
        };
        let mut inputs: Vec<_> = inputs.into_iter().map(load_input).collect();
        let nodes = &self.network.nodes;
        let mut last_uses = vec![0; nodes.len()];
        (nodes.iter().enumerate()).for_each(|(node_index, (_, operand_indices))| {
            operand_indices.iter().for_each(|&operand_index| last_uses[operand_index] = node_index)
        });
        let mut results: Vec<Option<PaddedTensor>> = Vec::new();
        for (node_index, (op, operand_indices)) in nodes.iter().enumerate() {
            // Moving a tensor at its last use lets `burn` modify it in place.
            let operands =
                operand_indices.iter().filter_map(|&operand_index| match last_uses[operand_index] == node_index {
                    true => results[operand_index].take(),
                    false => results[operand_index].clone(),
                });
            let result = match op {
                Op::Input(index) => inputs[*index].take(),
                _ => Some(self.apply_operation(*op, operands.collect())),
            };
            results.push(result);
        }
        results.pop().flatten().expect("a network has an output").tensor.flatten(1, 3)
    }

    fn get_shaped_parameter<const D: usize>(&self, index: usize) -> Tensor<D> {
        let shape = &self.network.parameters[index].shape;
        self.parameters[index].clone().reshape(std::array::from_fn::<_, D, _>(|axis| shape[axis]))
    }

    fn get_channel_parameter(&self, index: usize) -> Tensor<4> {
        self.parameters[index].clone().reshape([1, -1, 1, 1])
    }

    fn multiply_operands<const D: usize>(
        &self,
        operands: [Tensor<D>; 2],
        multiply: impl Fn([Tensor<D>; 2]) -> Tensor<D>,
    ) -> Tensor<D> {
        if self.use_mixed_precision {
            multiply(operands.map(|operand| operand.cast(DType::F16))).cast(DType::F32)
        } else {
            multiply(operands)
        }
    }

    fn apply_operation(&mut self, op: Op, mut operands: Vec<PaddedTensor>) -> PaddedTensor {
        let input = operands.remove(0);
        let mut shape = input.get_shape();
        match op {
            Op::Input(_) => input,
            Op::Dense { weights, biases } => {
                let weights = self.get_shaped_parameter::<2>(weights);
                let [input_width, output_width] = weights.dims();
                let rows = input.tensor.reshape([-1, input_width as i64]);
                let linear = self.multiply_operands([rows, weights], |[rows, weights]| rows.matmul(weights));
                shape[input.rank - 1] = output_width;
                PaddedTensor::new(linear + self.parameters[biases].clone().unsqueeze(), &shape)
            }
            Op::Conv { weights, biases, stride, groups } => input.map_tensor(|features| {
                let linear = self
                    .multiply_operands([features, self.get_shaped_parameter(weights)], |[features, weights]| {
                        kernels::apply_conv(features, weights, stride, groups)
                    });
                biases.into_iter().fold(linear, |linear, biases| linear + self.get_channel_parameter(biases))
            }),
            Op::Norm(indices) => input.map_tensor(|features| {
                let [gains, shifts, means, variances] = indices.map(|index| self.parameters[index].clone());
                if !gains.is_require_grad() {
                    return module::batch_norm(features, gains, shifts, means, variances, NORM_EPSILON.into());
                }
                let (output, statistics) = kernels::apply_batch_norm(features, gains, shifts);
                self.statistics.extend(indices[2..].iter().copied().zip(statistics));
                output
            }),
            Op::Rescale([gains, shifts]) => input.map_tensor(|features| {
                features * self.get_channel_parameter(gains) + self.get_channel_parameter(shifts)
            }),
            Op::MaxPool { kernel } => input.map_tensor(|features| kernels::apply_max_pool(features, kernel)),
            Op::MeanPool => PaddedTensor::new(input.tensor.flatten::<3>(2, 3).mean_dim(2), &shape[..2]),
            Op::Flatten => PaddedTensor::new(input.tensor, &[shape[0], shape[1..].iter().product()]),
            Op::MatMul => {
                let product = input.into_matrix_batch().matmul(operands.remove(0).into_matrix_batch());
                PaddedTensor::new(product.clone(), &product.dims())
            }
            Op::Concat => input.map_tensor(|left| Tensor::cat(vec![left, operands.remove(0).tensor], 1)),
            Op::Add => input.map_tensor(|left| left + operands.remove(0).tensor),
            Op::Mul => input.map_tensor(|left| left * operands.remove(0).tensor),
            Op::Relu => input.map_tensor(activation::relu),
            Op::Relu6 => input.map_tensor(|values| values.clamp(0.0, 6.0)),
            Op::Sigmoid => input.map_tensor(activation::sigmoid),
            Op::Dropout(_) if !self.is_training => input,
            // The mask comes from `rng`, so that a seeded run is reproducible.
            Op::Dropout(probability) => input.map_tensor(|values| {
                let mask = (0..shape.iter().product())
                    .map(|_| f32::from(self.rng.random::<f32>() >= probability) / (1.0 - probability));
                let (mask, dims) = (mask.collect(), values.dims());
                values * self.build_matrix(mask, 1).reshape(dims)
            }),
        }
    }

    /// Weighted binary cross-entropy. `labels` has a label and a weight per logit; a label of `None` is masked out.
    pub fn compute_binary_loss(
        &self,
        logits: Tensor<2>,
        labels: impl Iterator<Item = (Option<bool>, f32)>,
    ) -> Tensor<1> {
        let signs_and_weights = labels.map(|(label, weight)| {
            label.map_or((0.0, 0.0), |is_positive| (if is_positive { 1.0 } else { -1.0 }, weight))
        });
        let ((signs, weights), width) = (signs_and_weights.unzip(), logits.dims()[1]);
        -(activation::log_sigmoid(logits * self.build_matrix(signs, width)) * self.build_matrix(weights, width)).mean()
    }
}
