//! The loss that trains the default network to select the lowest-cost subset of a cluster's candidates.

use burn::Tensor;

use crate::methods::haplotype::{LOGIT_COUNT, OUTPUT_COUNT, get_subset_coefficients};
use crate::train::dataset::SubsetExample;
use crate::train::trainer::ForwardPass;

/// The decrease of a subset's target log-probability per unit of regret.
const INVERSE_TEMPERATURE: f32 = 3.0;
const LIKELIHOOD_WEIGHT: f32 = 0.2;
/// Clips the regret, so that outlier clusters do not dominate the loss.
const MAX_REGRET: f32 = 5.0;

/// The summed loss. `clusters` yields the number of consecutive rows of `outputs` for each cluster, and its subset
/// example if any. Subset counts vary, so gradients are computed here and `burn` backpropagates them from `outputs`.
pub fn compute_batch_loss<'a>(
    pass: &ForwardPass,
    outputs: Tensor<2>,
    clusters: impl Iterator<Item = (usize, Option<&'a SubsetExample>)>,
) -> Tensor<1> {
    let values: Vec<f32> = outputs.to_data().iter().collect();
    let (mut values, mut gradients, mut loss_sum) = (values.as_chunks::<OUTPUT_COUNT>().0, Vec::new(), 0.0);
    for (candidate_count, example) in clusters {
        let coefficients: Vec<_> =
            values.split_off(..candidate_count).unwrap_or_default().iter().map(get_subset_coefficients).collect();
        let Some(SubsetExample { features, costs }) = example else {
            gradients.resize(gradients.len() + candidate_count * OUTPUT_COUNT, 0.0);
            continue;
        };
        let (loss, score_gradients) = compute_subset_loss(&features.compute_scores(&coefficients), costs);
        loss_sum += loss;
        for coefficient_gradients in features.compute_gradients(&score_gradients) {
            gradients.extend(
                [0.0; LOGIT_COUNT]
                    .into_iter()
                    .chain([coefficient_gradients.unary_score])
                    .chain(coefficient_gradients.weights),
            );
        }
    }
    ((outputs.clone() - outputs.detach()) * pass.build_matrix(gradients, OUTPUT_COUNT)).sum() + loss_sum
}

/// A cluster's loss, and its gradient with respect to `scores`. The main term is the expected regret (cost above the
/// minimum). Its gradient vanishes when the network is confidently wrong, so a second term is the negative
/// log-likelihood of the low-cost subsets.
fn compute_subset_loss(scores: &[f32], costs: &[f32]) -> (f32, Vec<f32>) {
    let min_cost = costs.iter().copied().fold(f32::MAX, f32::min);
    let regrets: Vec<_> = costs.iter().map(|cost| (cost - min_cost).min(MAX_REGRET)).collect();
    let (log_partition, probabilities) = compute_softmax(scores.into());
    let (target_log_partition, target_probabilities) = compute_softmax(
        scores.iter().zip(&regrets).map(|(score, regret)| score - INVERSE_TEMPERATURE * regret).collect(),
    );
    let expected_regret: f32 =
        probabilities.iter().zip(&regrets).map(|(probability, regret)| probability * regret).sum();
    let compute_gradient = |subset_index: usize| {
        probabilities[subset_index] * (regrets[subset_index] - expected_regret)
            + LIKELIHOOD_WEIGHT * (probabilities[subset_index] - target_probabilities[subset_index])
    };
    (
        expected_regret + LIKELIHOOD_WEIGHT * (log_partition - target_log_partition),
        (0..scores.len()).map(compute_gradient).collect(),
    )
}

/// Returns the log-sum-exp and the softmax of `values`.
fn compute_softmax(mut values: Vec<f32>) -> (f32, Vec<f32>) {
    let maximum = values.iter().copied().fold(f32::MIN, f32::max);
    // The clamp avoids subnormal floats, whose arithmetic is slow.
    values.iter_mut().for_each(|value| *value = (*value - maximum).max(-40.0).exp());
    let sum: f32 = values.iter().sum();
    (maximum + sum.ln(), values.into_iter().map(|value| value / sum).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn gradients_match_finite_differences() {
        let (scores, costs) = ([0.3, -1.0, 2.0, 0.5], [1.0, 0.0, 2.0, 0.2]);
        let (loss, gradients) = super::compute_subset_loss(&scores, &costs);
        for (subset_index, gradient) in gradients.iter().enumerate() {
            let mut perturbed = scores;
            perturbed[subset_index] += 0.01;
            assert!(((super::compute_subset_loss(&perturbed, &costs).0 - loss) / 0.01 - gradient).abs() < 0.01);
        }
        assert!(gradients[1] < 0.0 && gradients[2] > 0.0);
    }
}
