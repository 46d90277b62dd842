//! Convolution, batch normalisation and pooling for `burn`'s CPU backend, whose built-in kernels take 1.4 to 5
//! times as long. On other devices, each function delegates to `burn`.

mod conv;
mod norm;
mod pool;

use std::sync::Arc;

use burn::backend::autodiff::checkpoint::{base::Checkpointer, strategy::NoCheckpointing};
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::{Autodiff, Flex};
use burn::tensor::{Tensor, TensorData};

pub use conv::apply_conv;
pub use norm::apply_batch_norm;
pub use pool::apply_max_pool;

type Cpu = Autodiff<Flex>;

/// Maps the inputs, the output gradient and which inputs require a gradient to the input gradients. Those that are not
/// required may be empty.
type BackwardFn<const N: usize> = dyn Fn([&[f32]; N], &[f32], [bool; N]) -> [Vec<f32>; N] + Send + Sync;

fn is_on_cpu(tensor: &Tensor<4>) -> bool {
    tensor.clone().try_into_primitive::<Cpu>().is_ok()
}

/// Registers `forward`, an operation on slices, with `burn`'s automatic differentiation.
fn apply_differentiable<const N: usize>(
    inputs: [Tensor<4>; N],
    shape: [usize; 4],
    forward: impl FnOnce([&[f32]; N]) -> (Vec<f32>, Arc<BackwardFn<N>>),
) -> Tensor<4> {
    let inputs = inputs.map(|tensor| tensor.try_into_primitive::<Cpu>().expect("the caller checked the device"));
    let contiguous = inputs.each_ref().map(|input| input.primitive().to_contiguous());
    let (values, backward_fn) = forward(contiguous.each_ref().map(get_values));
    let output = FlexTensor::from_data(TensorData::new(values, shape));
    let prepared = Kernel.prepare::<NoCheckpointing>(inputs.each_ref().map(|input| input.node()));
    Tensor::from_primitive::<Cpu>(match prepared.compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(SavedState(contiguous, backward_fn), output),
        OpsKind::UnTracked(step) => step.finish(output),
    })
}

fn get_values(tensor: &FlexTensor) -> &[f32] {
    tensor.as_slice().expect("the tensor is contiguous")
}

#[derive(Debug)]
struct Kernel;

#[derive(Clone)]
struct SavedState<const N: usize>([FlexTensor; N], Arc<BackwardFn<N>>);

impl<const N: usize> std::fmt::Debug for SavedState<N> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<const N: usize> Backward<Flex, N> for Kernel {
    type State = SavedState<N>;

    fn backward(self, ops: Ops<SavedState<N>, N>, all_gradients: &mut Gradients, _: &mut Checkpointer) {
        let (SavedState(inputs, backward_fn), output_gradient) =
            (ops.state, all_gradients.consume::<Flex>(&ops.node).to_contiguous());
        let gradients = backward_fn(
            inputs.each_ref().map(get_values),
            get_values(&output_gradient),
            ops.parents.each_ref().map(Option::is_some),
        );
        for ((parent, input), gradient) in ops.parents.into_iter().zip(inputs).zip(gradients) {
            if let Some(parent) = parent {
                all_gradients.register::<Flex>(
                    parent.id,
                    FlexTensor::from_data(TensorData::new(gradient, input.layout().shape().clone())),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
    use burn::tensor::{Device, module};
    use rand::RngExt;

    use super::*;

    /// Compares the output, and the gradient of every input.
    fn assert_kernels_agree<const N: usize>(
        shapes: [[usize; 4]; N],
        implementations: [&dyn Fn([Tensor<4>; N]) -> Tensor<4>; 2],
    ) {
        let [actual, expected] = implementations.map(|operation| {
            let mut rng = crate::random::create_indexed_rng(1, 0);
            let mut sample_tensor = |shape: [usize; 4]| {
                let values: Vec<f32> = (0..shape.iter().product()).map(|_| rng.random_range(-1.0..1.0)).collect();
                Tensor::<4>::from_data(TensorData::new(values, shape), &Device::flex().autodiff())
            };
            let inputs = shapes.map(|shape| sample_tensor(shape).require_grad());
            let output = operation(inputs.clone());
            let gradients = (output.clone() * sample_tensor(output.dims())).sum().backward();
            let tensors = inputs.iter().map(|input| input.grad(&gradients).unwrap()).chain([output.inner()]);
            tensors.flat_map(|tensor| tensor.into_data().try_to_vec::<f32>().unwrap()).collect::<Vec<_>>()
        });
        assert_eq!(actual.len(), expected.len());
        assert!(actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-3), "{shapes:?}");
    }

    #[test]
    fn kernels_match_burn_outputs_and_gradients() {
        for (kernel, stride, groups) in [(1, 1, 1), (1, 2, 1), (3, 1, 1), (3, 2, 4), (7, 2, 1), (7, 1, 2)] {
            let options = ConvOptions::new([stride; 2], [kernel / 2; 2], [1; 2], groups);
            for [rows, columns] in [[41, 38], [2, 3]] {
                assert_kernels_agree(
                    [[3, 4, rows, columns], [8, 4 / groups, kernel, kernel]],
                    [&|[input, weights]| apply_conv(input, weights, stride, groups), &|[input, weights]| {
                        module::conv2d(input, weights, None, options.clone())
                    }],
                );
            }
        }
        for kernel in [2, 3] {
            let options = MaxPoolOptions::new([kernel; 2]).with_stride([2; 2]).with_padding([(kernel - 1) / 2; 2]);
            assert_kernels_agree(
                [[2, 3, 9, 12]],
                [&|[input]| apply_max_pool(input, kernel), &|[input]| module::max_pool2d(input, options.clone())],
            );
        }
        let flatten = |tensor: Tensor<4>| tensor.reshape([3]);
        assert_kernels_agree(
            [[4, 3, 5, 7], [3, 1, 1, 1], [3, 1, 1, 1]],
            [&|[input, gains, shifts]| apply_batch_norm(input, flatten(gains), flatten(shifts)).0, &|[
                input,
                gains,
                shifts,
            ]| {
                module::batch_norm_train(input, flatten(gains), flatten(shifts), 1e-5).output
            }],
        );
    }
}
