//! One network's weights and optimizer state, and the gradient step that updates them.

use anyhow::{Result, anyhow};
use burn::module::{Module, Param, ParamId};
use burn::optim::momentum::MomentumConfig;
use burn::optim::{AdamWConfig, GradientsParams, ModuleOptimizer, SgdConfig};
use burn::tensor::{Bytes, Tensor};
use rayon::prelude::*;

use super::{ForwardPass, Loss, Optimizer, Trainer, TrainingConfig};
use crate::random::create_indexed_rng;

const NORM_MOMENTUM: f32 = 0.1;
const LARS_TRUST_COEFFICIENT: f32 = 1e-3;
const LARS_WEIGHT_DECAY: f32 = 1e-6;
/// Prevents gradient underflow in half precision. The scale is halved whenever a gradient overflows.
const INITIAL_LOSS_SCALE: f32 = 1024.0;

#[derive(Module, Debug)]
struct Parameters {
    tensors: Vec<Param<Tensor<1>>>,
}

pub struct TrainState<'a> {
    trainer: &'a Trainer,
    config: &'a TrainingConfig<'a>,
    parameters: Parameters,
    optimizer: ModuleOptimizer,
    /// Whether dense layers and convolutions multiply in half precision.
    use_mixed_precision: bool,
    loss_scale: f32,
}

impl<'a> TrainState<'a> {
    /// `weights` is all parameters concatenated. `optimizer_state` is empty or from `serialize_optimizer_state`.
    pub fn new(
        trainer: &'a Trainer,
        config: &'a TrainingConfig,
        mut weights: &[f32],
        optimizer_state: Vec<u8>,
    ) -> Result<Self> {
        let tensors = config.network.parameters.iter().zip(0u64..).map(|(parameter, index)| {
            let values = weights.split_off(..parameter.count_elements()).unwrap_or_default();
            Param::initialized(ParamId::from(index), Tensor::from_data(values, &trainer.device))
        });
        let mut optimizer = match config.optimizer {
            Optimizer::Sgd => SgdConfig::new().init(),
            Optimizer::Adam { decay } => AdamWConfig::new().with_weight_decay(decay).init(),
            Optimizer::Lars => SgdConfig::new().with_momentum(Some(MomentumConfig::new().with_dampening(0.0))).init(),
        };
        if !optimizer_state.is_empty() {
            optimizer = optimizer.from_bytes(Bytes::from_bytes_vec(optimizer_state))?;
        }
        let use_mixed_precision = trainer.supports_f16 && config.use_mixed_precision;
        let loss_scale = if use_mixed_precision { INITIAL_LOSS_SCALE } else { 1.0 };
        Ok(Self {
            trainer,
            config,
            parameters: Parameters { tensors: tensors.collect() },
            optimizer,
            use_mixed_precision,
            loss_scale,
        })
    }

    pub fn export_weights(&self) -> Result<Vec<f32>> {
        let weights = self.parameters.tensors.iter().map(|parameter| parameter.val().into_data().try_to_vec::<f32>());
        Ok(weights.collect::<Result<Vec<_>, _>>().map_err(|error| anyhow!("{error:?}"))?.concat())
    }

    pub fn serialize_optimizer_state(&self) -> Result<Vec<u8>> {
        Ok(self.optimizer.into_bytes()?.to_vec())
    }

    /// Calls `process_shard` in parallel with a new pass, a shard of `examples` and the shard's fraction of them.
    /// `seed` is `None` for validation. Shards do not depend on the thread count, so neither do the weights.
    fn map_shards<E: Sync, R: Send>(
        &self,
        examples: &[E],
        seed: Option<u64>,
        process_shard: impl Fn(ForwardPass, &[E], f32) -> R + Sync,
    ) -> Vec<R> {
        let (Self { trainer, config, .. }, is_training) = (self, seed.is_some());
        let values: Vec<_> = self.parameters.tensors.iter().map(|parameter| parameter.val().inner()).collect();
        let shard_size = if trainer.is_gpu { config.batch_size } else { config.shard_size };
        let shards = examples.par_chunks(examples.len().div_ceil(examples.len().div_ceil(shard_size))).enumerate();
        let results = shards.map(|(shard_index, shard)| {
            let parameters =
                values.iter().zip(&config.network.parameters).enumerate().map(|(index, (value, parameter))| {
                    Tensor::from_inner(value.clone())
                        .set_require_grad(is_training && parameter.is_trainable && index >= config.frozen_count)
                });
            let pass = ForwardPass {
                network: config.network,
                parameters: parameters.collect(),
                device: &trainer.device,
                use_mixed_precision: self.use_mixed_precision,
                is_training,
                rng: create_indexed_rng(seed.unwrap_or(0), shard_index),
                statistics: Vec::new(),
            };
            process_shard(pass, shard, shard.len() as f32 / examples.len() as f32)
        });
        results.collect()
    }

    pub fn compute_mean_loss<E: Sync>(&self, examples: &[E], loss: Loss<E>) -> f32 {
        self.map_shards(examples, None, |mut pass, shard, batch_fraction| {
            batch_fraction * loss(&mut pass, shard).into_scalar::<f32>()
        })
        .iter()
        .sum()
    }

    /// Returns the loss before the step.
    pub fn run_step<E: Sync>(&mut self, batch: &[E], loss: Loss<E>, learning_rate: f64, seed: u64) -> f32 {
        let loss_scale = self.loss_scale;
        let shards = self.map_shards(batch, Some(seed), |mut pass, shard, batch_fraction| {
            let loss = loss(&mut pass, shard) * batch_fraction;
            let mut all_gradients = (loss.clone() * loss_scale).backward();
            let trainable = pass.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_require_grad());
            let gradients: Vec<_> = trainable
                .filter_map(|(index, parameter)| Some((index, parameter.grad_remove(&mut all_gradients)?)))
                .collect();
            let statistics: Vec<_> =
                pass.statistics.into_iter().map(|(index, statistic)| (index, statistic * batch_fraction)).collect();
            (loss.into_scalar::<f32>(), [gradients, statistics])
        });
        let (losses, shard_tensors): (Vec<f32>, Vec<_>) = shards.into_iter().unzip();
        let sums = shard_tensors.into_iter().reduce(|sums, next| {
            let mut next = next.into_iter().flatten();
            sums.map(|sums| {
                sums.into_iter().zip(&mut next).map(|((index, sum), (_, term))| (index, sum + term)).collect()
            })
        });
        let [mut gradients, statistics] = sums.unwrap_or_default();
        if self.use_mixed_precision {
            let total = Tensor::cat(gradients.iter().map(|(_, gradient)| gradient.clone().sum()).collect(), 0).sum();
            if !total.into_scalar::<f32>().is_finite() {
                self.loss_scale /= 2.0;
                return losses.iter().sum();
            }
            gradients.iter_mut().for_each(|(_, gradient)| *gradient = gradient.clone() / loss_scale);
        }
        self.apply_gradients(gradients, statistics, learning_rate);
        losses.iter().sum()
    }

    fn apply_gradients(
        &mut self,
        gradients: Vec<(usize, Tensor<1>)>,
        statistics: Vec<(usize, Tensor<1>)>,
        learning_rate: f64,
    ) {
        let (mut tensors, mut registered) = (std::mem::take(&mut self.parameters.tensors), GradientsParams::new());
        for (index, batch_statistic) in statistics {
            let update_average = |average: Tensor<1>| {
                Tensor::from_inner(average.inner() * (1.0 - NORM_MOMENTUM) + batch_statistic * NORM_MOMENTUM)
            };
            tensors[index] = tensors[index].clone().map(update_average);
        }
        for (index, mut gradient) in gradients {
            if self.config.optimizer == Optimizer::Lars && self.config.network.parameters[index].shape.len() > 1 {
                let (weights, compute_norm) =
                    (tensors[index].val().inner(), |tensor: Tensor<1>| tensor.square().sum().sqrt());
                gradient = gradient + weights.clone() * LARS_WEIGHT_DECAY;
                gradient = gradient.clone()
                    * (compute_norm(weights) * LARS_TRUST_COEFFICIENT / (compute_norm(gradient) + 1e-12));
            }
            registered.register(tensors[index].id, gradient);
        }
        self.parameters = self.optimizer.step(learning_rate, Parameters { tensors }, registered);
    }
}
