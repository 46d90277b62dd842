//! Seeded randomness, for simulation and training.

use rand::{RngExt, SeedableRng};

/// A generator whose output is the same on every platform and in every release of `rand`.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

pub fn sample_log_uniform(rng: &mut Rng, low: i64, high: i64) -> i64 {
    rng.random_range((low as f64).ln()..=(high as f64).ln()).exp().round() as i64
}

/// An independent generator per `stream_index`, so that parallel work is reproducible in any execution order.
pub fn create_indexed_rng(seed: u64, stream_index: usize) -> Rng {
    Rng::seed_from_u64(xxhash_rust::xxh3::xxh3_64_with_seed(&stream_index.to_le_bytes(), seed))
}
