//! Batch normalisation in training mode, which uses the batch statistics.

use std::sync::Arc;

use burn::tensor::{Tensor, module};
use ndarray::aview1;

use super::{apply_differentiable, is_on_cpu};
use crate::nn::NORM_EPSILON;

/// Also returns each channel's mean and variance, detached from the autodiff graph.
pub fn apply_batch_norm(input: Tensor<4>, gains: Tensor<1>, shifts: Tensor<1>) -> (Tensor<4>, [Tensor<1>; 2]) {
    if !is_on_cpu(&input) {
        let result = module::batch_norm_train(input, gains, shifts, NORM_EPSILON.into());
        return (result.output, [result.mean, result.variance].map(Tensor::inner));
    }
    let (shape @ [batch, channels, rows, columns], device) = (input.dims(), input.device().inner());
    let (area, count) = (rows * columns, (batch * rows * columns) as f32);
    // The index range of each image plane, with its channel.
    let iter_planes =
        move |length: usize| (0..length).step_by(area).map(move |start| start..start + area).zip((0..channels).cycle());
    let (mut means, mut variances) = (vec![0.0; channels], vec![0.0; channels]);

    let output =
        apply_differentiable([input, gains.unsqueeze(), shifts.unsqueeze()], shape, |[input, gains, shifts]| {
            iter_planes(input.len()).for_each(|(plane, channel)| means[channel] += aview1(&input[plane]).sum() / count);
            let mut output = Vec::with_capacity(input.len());
            for (plane, channel) in iter_planes(input.len()) {
                let mean = means[channel];
                output.extend(input[plane.clone()].iter().map(|value| value - mean));
                let centred = aview1(&output[plane]);
                variances[channel] += centred.dot(&centred) / count;
            }
            let inverse_deviations: Vec<_> =
                variances.iter().map(|variance| (variance + NORM_EPSILON).sqrt().recip()).collect();
            for (plane, channel) in iter_planes(input.len()) {
                let (factor, shift) = (inverse_deviations[channel] * gains[channel], shifts[channel]);
                output[plane].iter_mut().for_each(|value| *value = *value * factor + shift);
            }
            let means = means.clone();
            let backward_fn = move |[input, gains, _]: [&[f32]; 3], output_gradient: &[f32], _| {
                let (mut gain_gradient, mut shift_gradient) = (vec![0.0; channels], vec![0.0; channels]);
                for (plane, channel) in iter_planes(input.len()) {
                    let (input, output_gradient) = (aview1(&input[plane.clone()]), aview1(&output_gradient[plane]));
                    let sum = output_gradient.sum();
                    shift_gradient[channel] += sum;
                    gain_gradient[channel] +=
                        (output_gradient.dot(&input) - sum * means[channel]) * inverse_deviations[channel];
                }
                let mut input_gradient = Vec::with_capacity(input.len());
                for (plane, channel) in iter_planes(input.len()) {
                    let (factor, slope) = (
                        gains[channel] * inverse_deviations[channel],
                        gain_gradient[channel] * inverse_deviations[channel] / count,
                    );
                    let offset = shift_gradient[channel] / count - slope * means[channel];
                    let pairs = input[plane.clone()].iter().zip(&output_gradient[plane]);
                    input_gradient.extend(pairs.map(|(value, gradient)| factor * (gradient - offset - slope * value)));
                }
                [input_gradient, gain_gradient, shift_gradient]
            };
            (output, Arc::new(backward_fn))
        });
    (output, [means, variances].map(|values| Tensor::from_data(&values[..], &device)))
}
