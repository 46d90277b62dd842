//! Read depth inside a deletion or duplication, compared with its flanks.

mod profile;
mod ratio;
mod sampling;

use std::ops::RangeInclusive;

use super::{compute_mean, compute_median};
pub use profile::DepthProfile;
pub use ratio::DepthRatio;

const MIN_FLANK_DEPTH: f32 = 3.0;
/// Half of the relative depth change of a heterozygous SV.
const MIN_RELATIVE_CHANGE: f32 = 0.25;

/// The range of `depths` that are no outliers. `None` if they are too low or not uniform, as in an exome or a panel.
fn find_inlier_range(depths: impl Iterator<Item = f32> + Clone) -> Option<RangeInclusive<f32>> {
    let median = compute_median(depths.clone()).filter(|&depth| depth >= MIN_FLANK_DEPTH)?;
    let inlier_range = median / 4.0..=3.0 * median;
    let inlier_count = depths.clone().filter(|depth| inlier_range.contains(depth)).count();
    (inlier_count >= 4 && 3 * inlier_count >= 2 * depths.count()).then_some(inlier_range)
}

/// Whether depth belongs to all copies of a repeat together.
fn is_ambiguous(depth: f32, mapq_0_depth: f32) -> bool {
    mapq_0_depth > (depth / 4.0).max(2.0)
}
