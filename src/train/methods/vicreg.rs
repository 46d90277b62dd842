//! VICReg pretraining: two augmented views of an unlabelled image should have the same embedding, while each embedding
//! dimension keeps its variance across images.

use anyhow::Result;
use burn::Tensor;
use burn::tensor::activation::relu;
use rand::RngExt;

use super::shuffle_examples;
use crate::methods::csv_filter::ArchitectureConfig;
use crate::nn::image::{Image, ResampleFilter, resize_rows, stack_images};
use crate::random::Rng;
use crate::train::trainer::{ForwardPass, Optimizer, Trainer, TrainingConfig};

/// VICReg's 0.2 per 256 images, at its batch size of 2048. Scaled to a small batch, the rate would be too low.
const LEARNING_RATE: f64 = 1.6;
const INVARIANCE_WEIGHT: f32 = 25.0;
const VARIANCE_WEIGHT: f32 = 25.0;

/// Replaces the backbone's weights.
pub fn pretrain_backbone(
    trainer: &Trainer,
    architecture: &ArchitectureConfig,
    images: &[&Image],
    epochs: usize,
    batch_size: usize,
    backbone: &mut [Vec<f32>],
) -> Result<()> {
    let network = architecture.build_embedder();
    let config = TrainingConfig {
        warm_up: Some(0.1),
        use_mixed_precision: true,
        ..TrainingConfig::new("vicreg".into(), &network, Optimizer::Lars, LEARNING_RATE, epochs, batch_size)
    };
    let mut initial_weights = trainer.initialize_weights(&network, &config.name);
    initial_weights[..backbone.len()].clone_from_slice(backbone);
    let trained_weights = trainer.fit_network(
        &config,
        initial_weights,
        |rng| shuffle_examples(images.iter().copied(), rng),
        &[],
        &compute_loss,
    )?;
    backbone.clone_from_slice(&trained_weights[..backbone.len()]);
    Ok(())
}

fn compute_loss(pass: &mut ForwardPass, batch: &[&Image]) -> Tensor<1> {
    let views: Vec<_> = batch.iter().chain(batch).map(|image| augment_image(image, &mut pass.rng)).collect();
    let embeddings = pass.forward(vec![stack_images(&views.iter().collect::<Vec<_>>())]);
    compute_objective([0, 1].map(|view_index| embeddings.clone().narrow(0, view_index * batch.len(), batch.len())))
}

fn compute_objective([first, second]: [Tensor<2>; 2]) -> Tensor<1> {
    let [count, width] = first.dims().map(|dimension| dimension as f32);
    let compute_regularizer = |embeddings: Tensor<2>| {
        let centred = (embeddings.clone() - embeddings.mean_dim(0)) / (count - 1.0).max(1.0).sqrt();
        let variances = centred.clone().square().sum_dim(0);
        // The Gram matrix is smaller than the covariance matrix, and has the same sum of squares.
        let squares = centred.clone().matmul(centred.transpose()).square().sum();
        let covariance = (squares - variances.clone().square().sum()) / width;
        relu(-(variances + 1e-4).sqrt() + 1.0).mean() * (VARIANCE_WEIGHT / 2.0) + covariance
    };
    (first.clone() - second.clone()).square().mean() * INVARIANCE_WEIGHT
        + compute_regularizer(first)
        + compute_regularizer(second)
}

/// A random crop, then a flip, blur, jitter and solarisation, each applied at random.
fn augment_image(image: &Image, rng: &mut Rng) -> Image {
    let (size, mut values) = (image.shape[1], image.values.clone());
    let convert_to_f32 = |values: &[u8]| values.iter().map(|&value| f32::from(value)).collect::<Vec<_>>();
    let (scale, is_blurred) = (rng.random_range(0.08f32..1.0).sqrt(), rng.random_bool(0.5));
    let resolution = if is_blurred { rng.random_range(size / 3..size) } else { size };
    // Each iteration resamples one axis and transposes the image.
    for is_flipped in [false, rng.random()] {
        let crop_size = ((size as f32 * scale * rng.random_range(0.87..1.15)) as usize).min(size);
        let crop_start = rng.random_range(0..=size - crop_size);
        values = values[crop_start * size..][..crop_size * size].into();
        for height in [resolution.min(crop_size), size] {
            values = resize_rows(&convert_to_f32(&values), size, height, ResampleFilter::Bilinear).collect();
        }
        let get_source_row = |column: usize| if is_flipped { size - 1 - column } else { column };
        values = (0..size * size).map(|index| values[get_source_row(index % size) * size + index / size]).collect();
    }
    let strength = if rng.random_bool(0.8) { 0.4 } else { 0.0 };
    let mut view = jitter_image(&Image { values, ..*image }, strength, rng);
    if rng.random_bool(0.1) {
        view.values.iter_mut().for_each(|value| *value = (*value).min(255 - *value));
    }
    view
}

/// Random brightness and contrast. A grayscale image has no hue or saturation to change.
pub fn jitter_image(image: &Image, strength: f32, rng: &mut Rng) -> Image {
    let [brightness, contrast] = [(); 2].map(|()| 1.0 + rng.random_range(-strength..=strength));
    let mean = image.values.iter().map(|&value| u32::from(value)).sum::<u32>() as f32 / image.values.len() as f32;
    let lookup_table: [u8; 256] =
        std::array::from_fn(|intensity| (brightness * (mean + contrast * (intensity as f32 - mean)) + 0.5) as u8);
    Image { values: image.values.iter().map(|&value| lookup_table[usize::from(value)]).collect(), ..*image }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objective_sums_invariance_variance_and_covariance_terms() {
        let build_matrix = |rows: [[f32; 2]; 2]| Tensor::<2>::from_data(rows, &burn::tensor::Device::flex());
        let loss = compute_objective([build_matrix([[1.0, 1.0], [-1.0, -1.0]]), build_matrix([[0.0; 2]; 2])])
            .into_scalar::<f32>();
        // The views differ by 1 everywhere, the second has no variance, and the first has two covariances of 2.
        assert!((loss - (25.0 + 12.5 * 0.99 + 8.0 / 2.0)).abs() < 1e-3, "{loss}");
    }
}
