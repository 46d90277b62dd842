//! Convolution by im2col and matrix multiplication, in blocks of output lines so that the patches fit in the cache.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::ops::ConvOptions;
use burn::tensor::{Tensor, module};
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::{apply_differentiable, is_on_cpu};

const PIXELS_PER_BLOCK: usize = 448;

/// Padded by half the kernel.
pub fn apply_conv(input: Tensor<4>, weights: Tensor<4>, stride: usize, groups: usize) -> Tensor<4> {
    let ([batch, _, rows, columns], [output_channels, _, kernel, _]) = (input.dims(), weights.dims());
    if !is_on_cpu(&input) {
        return module::conv2d(input, weights, None, ConvOptions::new([stride; 2], [kernel / 2; 2], [1; 2], groups));
    }
    let output = [batch, output_channels, rows.div_ceil(stride), columns.div_ceil(stride)];
    let conv = Conv { input: input.dims(), output, kernel, stride, groups };
    apply_differentiable([input, weights], output, |[input, weights]| {
        (
            conv.forward(input, weights),
            Arc::new(move |operands, output_gradient, needs_gradient| {
                conv.backward(operands, output_gradient, needs_gradient[0])
            }),
        )
    })
}

#[derive(Clone, Copy)]
struct Conv {
    input: [usize; 4],
    output: [usize; 4],
    kernel: usize,
    stride: usize,
    groups: usize,
}

/// A range of output lines (image rows, indexed across the batch) for one channel group.
struct Block {
    lines: Range<usize>,
    input_channels: Range<usize>,
    output_channels: Range<usize>,
}

impl Conv {
    fn list_blocks(&self) -> impl Iterator<Item = Block> {
        let (lines, step) = (self.output[0] * self.output[2], PIXELS_PER_BLOCK.div_ceil(self.output[3]));
        let get_group_channels =
            |channels: usize, group: usize| channels / self.groups * group..channels / self.groups * (group + 1);
        (0..self.groups).flat_map(move |group| {
            (0..lines).step_by(step).map(move |first| Block {
                lines: first..lines.min(first + step),
                input_channels: get_group_channels(self.input[1], group),
                output_channels: get_group_channels(self.output[1], group),
            })
        })
    }

    /// The shape of the weights as a matrix.
    fn get_matrix_shape(&self) -> [usize; 2] {
        [self.output[1], self.input[1] / self.groups * self.kernel * self.kernel]
    }

    /// Calls `visit` for each line of the patch matrix with its range in that matrix, its columns that are not padding,
    /// and the input offset of the first such column.
    fn visit_patch_lines(&self, block: &Block, mut visit: impl FnMut(Range<usize>, Range<usize>, usize)) {
        let ([_, channels, rows, columns], [.., height, width]) = (self.input, self.output);
        let (padding, mut offset) = (self.kernel / 2, 0);
        let lines: Vec<_> = block.lines.clone().map(|line| (line / height, line % height * self.stride)).collect();
        let get_unpadded_columns = |dx: usize| {
            let end = (columns + padding).saturating_sub(dx).div_ceil(self.stride).min(width);
            padding.saturating_sub(dx).div_ceil(self.stride).min(end)..end
        };
        let unpadded_ranges: Vec<_> = (0..self.kernel).map(get_unpadded_columns).collect();
        for (channel, dy) in
            block.input_channels.clone().flat_map(|channel| (0..self.kernel).map(move |dy| (channel, dy)))
        {
            for (dx, unpadded) in unpadded_ranges.iter().enumerate() {
                for &(image_index, top) in &lines {
                    match (top + dy).checked_sub(padding).filter(|&row| row < rows && !unpadded.is_empty()) {
                        Some(row) => {
                            let start = ((image_index * channels + channel) * rows + row) * columns;
                            visit(
                                offset..offset + width,
                                unpadded.clone(),
                                start + unpadded.start * self.stride + dx - padding,
                            );
                        }
                        None => visit(offset..offset + width, 0..0, 0),
                    }
                    offset += width;
                }
            }
        }
    }

    /// The range in the output of each line of `block`'s matrix product.
    fn iter_output_lines(&self, block: &Block) -> impl Iterator<Item = Range<usize>> {
        let [_, channels, height, width] = self.output;
        block.output_channels.clone().flat_map(move |channel| {
            let start = move |line: usize| ((line / height * channels + channel) * height + line % height) * width;
            block.lines.clone().map(move |line| start(line)..start(line) + width)
        })
    }

    fn extract_patches<'a>(&self, block: &Block, input: &[f32], buffer: &'a mut Vec<f32>) -> ArrayViewMut2<'a, f32> {
        let shape = [self.get_matrix_shape()[1], block.lines.len() * self.output[3]];
        buffer.clear();
        buffer.resize(shape[0] * shape[1], 0.0);
        self.visit_patch_lines(block, |line, unpadded, input_offset| {
            let line = &mut buffer[line][unpadded];
            match self.stride {
                1 => line.copy_from_slice(&input[input_offset..input_offset + line.len()]),
                // In pairs, which the compiler can vectorise.
                2 if input_offset + 2 * line.len() <= input.len() => {
                    line.iter_mut()
                        .zip(input[input_offset..].as_chunks::<2>().0)
                        .for_each(|(destination, pair)| *destination = pair[0]);
                }
                stride => line
                    .iter_mut()
                    .zip(input[input_offset..].iter().step_by(stride))
                    .for_each(|(destination, value)| *destination = *value),
            }
        });
        ArrayViewMut2::from_shape(shape, buffer).expect("the buffer was resized to the shape")
    }

    fn forward(&self, input: &[f32], weights: &[f32]) -> Vec<f32> {
        let weights = ArrayView2::from_shape(self.get_matrix_shape(), weights).expect("the weights match the shape");
        let (mut output, mut buffer) = (vec![0.0; self.output.iter().product()], Vec::new());
        for block in self.list_blocks() {
            let product = weights.slice_axis(Axis(0), block.output_channels.clone().into()).dot(&self.extract_patches(
                &block,
                input,
                &mut buffer,
            ));
            let product = product.as_standard_layout();
            let lines = product.as_slice().unwrap_or_default().chunks(self.output[3]);
            self.iter_output_lines(&block).zip(lines).for_each(|(range, line)| output[range].copy_from_slice(line));
        }
        output
    }

    fn backward(
        &self,
        [input, weights]: [&[f32]; 2],
        output_gradient: &[f32],
        needs_input_gradient: bool,
    ) -> [Vec<f32>; 2] {
        let weights = ArrayView2::from_shape(self.get_matrix_shape(), weights).expect("the weights match the shape");
        let mut input_gradient = vec![0.0; if needs_input_gradient { input.len() } else { 0 }];
        let (mut weight_gradient, mut buffer, mut gathered) =
            (Array2::zeros(self.get_matrix_shape()), Vec::new(), Vec::new());
        for block in self.list_blocks() {
            let mut patches = self.extract_patches(&block, input, &mut buffer);
            gathered.clear();
            self.iter_output_lines(&block).for_each(|range| gathered.extend_from_slice(&output_gradient[range]));
            let output_gradient = ArrayView2::from_shape([block.output_channels.len(), patches.ncols()], &gathered)
                .expect("every line was gathered");
            general_mat_mul(
                1.0,
                &output_gradient,
                &patches.t(),
                1.0,
                &mut weight_gradient.slice_axis_mut(Axis(0), block.output_channels.clone().into()),
            );
            if needs_input_gradient {
                general_mat_mul(
                    1.0,
                    &weights.slice_axis(Axis(0), block.output_channels.clone().into()).t(),
                    &output_gradient,
                    0.0,
                    &mut patches,
                );
                self.visit_patch_lines(&block, |line, unpadded, input_offset| {
                    let (line, add) = (&buffer[line][unpadded], |(sum, value): (&mut f32, &f32)| *sum += value);
                    match self.stride {
                        1 => input_gradient[input_offset..].iter_mut().zip(line).for_each(add),
                        stride => input_gradient[input_offset..].iter_mut().step_by(stride).zip(line).for_each(add),
                    }
                });
            }
        }
        [input_gradient, weight_gradient.into_raw_vec_and_offset().0]
    }
}
