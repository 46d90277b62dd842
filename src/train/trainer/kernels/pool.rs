//! Max pooling of stride 2.

use std::sync::Arc;

use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Tensor, module};

use super::{apply_differentiable, is_on_cpu};

/// The kernel is 2, or 3 with a padding of 1.
pub fn apply_max_pool(input: Tensor<4>, kernel: usize) -> Tensor<4> {
    let padding = (kernel - 1) / 2;
    if !is_on_cpu(&input) {
        return module::max_pool2d(
            input,
            MaxPoolOptions::new([kernel; 2]).with_stride([2; 2]).with_padding([padding; 2]),
        );
    }
    let [batch, channels, rows, columns] = input.dims();
    let (height, width) = ((rows + padding) / 2, (columns + padding) / 2);
    // Indices are clamped to the border, which does not change the maximum.
    let get_window = move |index: usize, size: usize| {
        [(2 * index).saturating_sub(padding), 2 * index, (2 * index + 1).min(size - 1)]
    };
    apply_differentiable([input], [batch, channels, height, width], |[input]| {
        let (mut output, mut source_indices) = (Vec::new(), Vec::new());
        let (mut maxima, mut argmax_indices) = (vec![0.0; columns], vec![0u32; columns]);
        // Reduces over rows first, since that can be vectorised.
        for (plane, row) in (0..batch * channels).flat_map(|plane| (0..height).map(move |row| (plane, row))) {
            maxima.fill(f32::NEG_INFINITY);
            for start in get_window(row, rows).map(|input_row| (plane * rows + input_row) * columns) {
                for ((best, argmax), (&value, index)) in
                    maxima.iter_mut().zip(&mut argmax_indices).zip(input[start..].iter().zip(start as u32..))
                {
                    (*best, *argmax) = if value > *best { (value, index) } else { (*best, *argmax) };
                }
            }
            for column in 0..width {
                let [first, others @ ..] = get_window(column, columns);
                let best = others.into_iter().fold(first, |best, other| {
                    std::hint::select_unpredictable(maxima[other] > maxima[best], other, best)
                });
                output.push(maxima[best]);
                source_indices.push(argmax_indices[best]);
            }
        }
        let backward_fn = move |[input]: [&[f32]; 1], output_gradient: &[f32], _| {
            let mut input_gradient = vec![0.0; input.len()];
            source_indices
                .iter()
                .zip(output_gradient)
                .for_each(|(&source, gradient)| input_gradient[source as usize] += gradient);
            [input_gradient]
        };
        (output, Arc::new(backward_fn))
    })
}
