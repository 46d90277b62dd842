//! Scales counts, lengths and ratios to about -1..1.

use crate::variant::MIN_TRUTH_SV_LENGTH;

pub fn encode_flag(value: bool) -> f32 {
    f32::from(value)
}

pub fn scale_count(count: usize) -> f32 {
    (count.min(150) as f32).ln_1p() / 2.0
}

pub fn compute_fraction(numerator: usize, denominator: usize) -> f32 {
    numerator as f32 / denominator.max(1) as f32
}

pub fn scale_length(length: i64) -> f32 {
    (length.clamp(0, 10_000) as f32 / 20.0).ln_1p() / 3.0
}

/// Log scale, to resolve the differences of a few percent that distinguish alleles.
pub fn scale_small_difference(difference: f32) -> f32 {
    (difference.min(2.0) * 30.0).ln_1p() / 2.0
}

pub fn compute_log_ratio(size: i64, expected: i64) -> f32 {
    (size.max(1) as f32 / expected.max(1) as f32).ln().clamp(-2.0, 2.0)
}

/// Linear near 0, and logarithmic on both sides.
pub fn scale_signed(value: f32) -> f32 {
    value.signum() * value.abs().ln_1p() / 1.5
}

/// 0 if `net_change` equals `length_change`; -2 if it is 0 or has the opposite sign.
pub fn compute_net_log_ratio(net_change: i64, length_change: i64) -> f32 {
    compute_log_ratio(net_change * length_change.signum(), length_change.abs())
}

/// The signed distance of `size` from `MIN_TRUTH_SV_LENGTH`.
pub fn scale_threshold_distance(size: i64) -> f32 {
    ((size - MIN_TRUTH_SV_LENGTH) as f32 / 12.0).clamp(-1.0, 1.0)
}

pub fn scale_indel_rate(indel_rate: f32) -> f32 {
    indel_rate.min(0.15).sqrt() * 5.0 - 0.6
}
