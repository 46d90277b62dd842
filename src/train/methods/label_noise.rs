//! cnnLSV's label noise filter. A real SV that the truth set lacks is labelled false, but resembles the positives.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis, aview1};
use rand::seq::index;

use crate::nn::image::Image;
use crate::random::Rng;

const COMPONENT_COUNT: usize = 50;
const CLUSTER_COUNT: usize = 15;
const RESTART_COUNT: usize = 5;
const MAX_ITERATIONS: usize = 50;
/// The weights of the red, green and blue channels.
const CHANNEL_WEIGHTS: [f32; 3] = [4.0, 2.0, 1.0];

/// Flags each negative in a k-means cluster where most members have a positive as their nearest neighbour.
pub fn find_mislabeled(images: &[(&Image, bool)], rng: &mut Rng) -> Vec<bool> {
    let points = project_onto_principal_components(compute_column_profiles(images));
    let negatives: Vec<_> = (0..images.len()).filter(|&index| !images[index].1).collect();
    let clusters = run_k_means(&points.select(Axis(0), &negatives), rng);
    let mut votes = [0; CLUSTER_COUNT];
    for (&index, &cluster) in negatives.iter().zip(&clusters) {
        let others = points.rows().into_iter().zip(images).enumerate().filter(|&(other, _)| other != index);
        let query = points.row(index).to_vec();
        let distances = others.map(|(_, (point, image))| {
            (compute_squared_distance(&query, point.as_slice().unwrap_or_default()), image.1)
        });
        // Empty images are identical, so ties occur; they resolve to the negative.
        let nearest = distances.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        votes[cluster] += if nearest.is_some_and(|(_, is_true)| is_true) { 1 } else { -1 };
    }
    let mut is_mislabeled = vec![false; images.len()];
    negatives.into_iter().zip(clusters).for_each(|(index, cluster)| is_mislabeled[index] = votes[cluster] > 0);
    is_mislabeled
}

/// For each image, the weighted count of bright pixels in each column.
fn compute_column_profiles(images: &[(&Image, bool)]) -> Array2<f32> {
    let [_, rows, columns] = images[0].0.shape;
    let mut profiles = Array2::zeros([images.len(), columns]);
    for (mut profile, (image, _)) in profiles.rows_mut().into_iter().zip(images) {
        for (line_index, line) in image.values.chunks(columns).enumerate() {
            profile.zip_mut_with(&aview1(line), |sum, &value| {
                *sum += f32::from(value >= 128) * CHANNEL_WEIGHTS[line_index / rows]
            });
        }
    }
    profiles
}

fn project_onto_principal_components(mut points: Array2<f32>) -> Array2<f32> {
    let width = points.ncols();
    points -= &points.mean_axis(Axis(0)).unwrap_or(Array1::zeros(width));
    let scatter = points.t().dot(&points);
    let eigen = DMatrix::from_fn(width, width, |a, b| f64::from(scatter[[a, b]])).symmetric_eigen();
    let mut order: Vec<_> = (0..width).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    let shape = [width, COMPONENT_COUNT.min(width)];
    points.dot(&Array2::from_shape_fn(shape, |(row, rank)| eigen.eigenvectors[(row, order[rank])] as f32))
}

fn compute_squared_distance(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Each point's cluster index, from the run of Lloyd's algorithm with the lowest inertia. `linfa-clustering` 0.9
/// is as fast, but needs older releases of `ndarray` and `rand`.
fn run_k_means(points: &Array2<f32>, rng: &mut Rng) -> Vec<usize> {
    let rows: Vec<_> = points.rows().into_iter().map(|row| row.to_vec()).collect();
    let runs = (0..RESTART_COUNT).map(|_| {
        let initial_indices = index::sample(rng, rows.len(), CLUSTER_COUNT.min(rows.len()));
        let mut centres: Vec<_> = initial_indices.into_iter().map(|index| rows[index].clone()).collect();
        let (mut clusters, mut inertia) = (Vec::new(), 0.0);
        for _ in 0..MAX_ITERATIONS {
            let find_nearest_centre = |row: &Vec<f32>| {
                centres
                    .iter()
                    .map(|centre| compute_squared_distance(row, centre))
                    .zip(0..)
                    .min_by(|a, b| a.0.total_cmp(&b.0))
            };
            let (distances, assignments): (Vec<f32>, Vec<usize>) = rows.iter().filter_map(find_nearest_centre).unzip();
            inertia = distances.iter().sum();
            if std::mem::replace(&mut clusters, assignments) == clusters {
                break;
            }
            for (cluster, centre) in centres.iter_mut().enumerate() {
                let members: Vec<_> = (0..rows.len()).filter(|&index| clusters[index] == cluster).collect();
                if let Some(mean) = points.select(Axis(0), &members).mean_axis(Axis(0)) {
                    *centre = mean.to_vec();
                }
            }
        }
        (inertia, clusters)
    });
    runs.min_by(|a: &(f32, _), b| a.0.total_cmp(&b.0)).map(|(_, clusters)| clusters).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    #[test]
    fn finds_negatives_that_resemble_positives() {
        let mut rng = crate::random::create_indexed_rng(1, 0);
        // 400 positives bright on the left, 30 such images labelled false, and 200 negatives bright on the right.
        let mut create_image = |bright_half: usize| {
            let values =
                (0..3 * 10 * 60).map(|pixel| 255 * u8::from(pixel % 60 / 30 == bright_half && rng.random_bool(0.7)));
            Image { shape: [3, 10, 60], values: values.collect() }
        };
        let images: Vec<_> = (0..630).map(|index| create_image(usize::from(index >= 430))).collect();
        let labeled: Vec<_> = images.iter().zip(0..).map(|(image, index)| (image, index < 400)).collect();
        let is_mislabeled = find_mislabeled(&labeled, &mut rng);
        assert_eq!((0..630).filter(|&index| is_mislabeled[index]).collect::<Vec<_>>(), Vec::from_iter(400..430));
    }
}
