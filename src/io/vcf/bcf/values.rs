//! Parses VCF values as BCF numbers. Each function returns `None` if its type cannot represent the value.

use super::{MISSING_FLOAT, MISSING_INT};
use crate::io::text::{parse_number, parse_unsigned};

pub fn split_values(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b',')
}

fn is_missing(text: &[u8]) -> bool {
    matches!(text.trim_ascii(), b"" | b".")
}

/// Also accepts an integer in floating-point notation, such as `36.0`.
pub fn parse_integer(text: &[u8]) -> Option<i32> {
    let parse_integral_float = || {
        let value: f64 = parse_number(text.trim_ascii())?;
        (f64::from(value as i32) == value).then_some(value as i32)
    };
    if is_missing(text) {
        return Some(MISSING_INT);
    }
    // BCF reserves the eight lowest values.
    parse_unsigned(text).or_else(parse_integral_float).filter(|&value| value >= MISSING_INT + 8)
}

/// Returns the bits of the nearest 32-bit float, unless a finite value overflows it.
pub fn parse_float(text: &[u8]) -> Option<u32> {
    if is_missing(text) {
        return Some(MISSING_FLOAT);
    }
    let value = parse_number::<f32>(text.trim_ascii());
    value.filter(|value| value.is_finite() || !text.iter().any(u8::is_ascii_digit)).map(f32::to_bits)
}

/// Whether a 32-bit float represents the value without rounding its integer part.
pub fn is_in_exact_float_range(text: &[u8]) -> bool {
    const MAX_EXACT_INTEGER: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
    is_missing(text)
        || parse_number::<f64>(text.trim_ascii())
            .is_some_and(|value| value.is_nan() || value.abs() <= MAX_EXACT_INTEGER)
}
