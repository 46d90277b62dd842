//! Writes BCF's typed vectors: a descriptor, then for each sample the same number of values.

use std::iter::repeat_n;

use super::values::{parse_float, parse_integer, split_values};
use super::*;
use crate::io::vcf::definition::ValueType;

/// Writes one vector for each text. `numbers` is a buffer. The error is a value that is not of `value_type`.
pub fn write_values<'a>(
    out: &mut Vec<u8>,
    value_type: ValueType,
    texts: &[&'a [u8]],
    numbers: &mut Vec<i32>,
) -> Result<(), &'a [u8]> {
    let append_numbers = |text, numbers: &mut Vec<i32>| {
        split_values(text).try_for_each(|value| {
            let number = match value_type {
                ValueType::Integer => parse_integer(value),
                _ => parse_float(value).map(u32::cast_signed),
            };
            number.map(|number| numbers.push(number)).ok_or(value)
        })
    };
    match value_type {
        ValueType::Integer => {
            let length = parse_vectors(texts, END_INT, numbers, append_numbers)?;
            write_integers(out, numbers, length);
        }
        ValueType::Float => {
            write_descriptor(out, FLOAT, parse_vectors(texts, END_FLOAT.cast_signed(), numbers, append_numbers)?);
            out.extend(numbers.iter().flat_map(|bits| bits.to_le_bytes()));
        }
        ValueType::String => write_texts(out, texts),
    }
    Ok(())
}

/// Fills `numbers` with the vector of each text, padded to the length of the longest, which it returns.
pub fn parse_vectors<'a>(
    texts: &[&'a [u8]],
    padding: i32,
    numbers: &mut Vec<i32>,
    append_vector: impl Fn(&'a [u8], &mut Vec<i32>) -> Result<(), &'a [u8]>,
) -> Result<usize, &'a [u8]> {
    // Most vectors are no longer than the first. Otherwise a second pass pads them all to the longest.
    let mut length = 0;
    loop {
        numbers.clear();
        let mut is_padded = true;
        for (index, text) in texts.iter().enumerate() {
            let start = numbers.len();
            append_vector(text, numbers)?;
            is_padded &= index == 0 || numbers.len() - start <= length;
            length = length.max(numbers.len() - start);
            numbers.resize(if is_padded { start + length } else { start }, padding);
        }
        if is_padded {
            return Ok(length);
        }
    }
}

pub fn write_texts(out: &mut Vec<u8>, texts: &[&[u8]]) {
    let length = texts.iter().map(|text| text.len()).max().unwrap_or(0);
    write_descriptor(out, CHAR, length);
    for text in texts {
        out.extend_from_slice(text);
        out.extend(repeat_n(0, length - text.len()));
    }
}

#[inline]
fn write_descriptor(out: &mut Vec<u8>, type_code: u8, length: usize) {
    out.push((length.min(15) as u8) << 4 | type_code);
    if length >= 15 {
        write_integer(out, length as i32);
    }
}

pub fn write_integer(out: &mut Vec<u8>, value: i32) {
    write_integers(out, &[value], 1);
}

/// `values` are vectors of `length` each. Uses the narrowest type that holds them, excluding the eight lowest values,
/// which each type reserves.
pub fn write_integers(out: &mut Vec<u8>, values: &[i32], length: usize) {
    let fits = |maximum: i32| values.iter().all(|value| *value <= END_INT || (7 - maximum..=maximum).contains(value));
    let narrow = |value: i32, minimum: i32| if value <= END_INT { minimum + (value - MISSING_INT) } else { value };
    if fits(i8::MAX.into()) {
        write_descriptor(out, INT8, length);
        out.extend(values.iter().map(|&value| narrow(value, i8::MIN.into()) as u8));
    } else if fits(i16::MAX.into()) {
        write_descriptor(out, INT16, length);
        out.extend(values.iter().flat_map(|&value| (narrow(value, i16::MIN.into()) as i16).to_le_bytes()));
    } else {
        write_descriptor(out, INT32, length);
        out.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
}
