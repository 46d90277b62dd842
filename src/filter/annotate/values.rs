//! Writes field values without allocating, since a cohort has several for each sample of each record. `None` is `.`.

use core::fmt::NumBuffer;

/// Writes `prefix`, then the values with commas between them.
pub fn write_list<T>(
    output: &mut Vec<u8>,
    prefix: &str,
    values: impl IntoIterator<Item = T>,
    write_value: impl Fn(&mut Vec<u8>, T),
) {
    output.extend_from_slice(prefix.as_bytes());
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write_value(output, value);
    }
}

pub fn write_text(output: &mut Vec<u8>, text: Option<impl AsRef<[u8]>>) {
    match text {
        Some(text) => output.extend_from_slice(text.as_ref()),
        None => output.push(b'.'),
    }
}

pub fn write_count(output: &mut Vec<u8>, count: Option<u32>) {
    match count {
        Some(count) => output.extend_from_slice(count.format_into(&mut NumBuffer::new()).as_bytes()),
        None => output.push(b'.'),
    }
}

/// Writes a non-negative `value` with up to `DECIMALS` decimals. Formatting it as a float takes several times as long.
pub fn write_decimal<const DECIMALS: u32>(output: &mut Vec<u8>, value: Option<f32>) {
    let mut unit = 10u32.pow(DECIMALS);
    let scaled = value.map(|value| (value * unit as f32 + 0.5) as u32);
    write_count(output, scaled.map(|scaled| scaled / unit));
    let mut fraction = scaled.map_or(0, |scaled| scaled % unit);
    output.extend((fraction > 0).then_some(b'.'));
    while fraction > 0 {
        unit /= 10;
        output.push(b'0' + (fraction / unit) as u8);
        fraction %= unit;
    }
}

#[test]
fn values_are_written_as_their_shortest_decimals() {
    for value in (0..=60_000).map(|thousandths| thousandths as f32 / 1000.0) {
        let mut output = Vec::new();
        write_decimal::<3>(&mut output, Some(value));
        assert_eq!(output, value.to_string().as_bytes());
    }
}
