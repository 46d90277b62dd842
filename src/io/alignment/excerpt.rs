//! The part of an alignment inside a requested window, for SVs that aligners may write as mismatches.

use super::sink::RawAlignment;
use crate::genome::Interval;

pub struct Excerpt {
    pub window: Interval,
    /// The number of insertions and deletions in `window`, of any length.
    pub indel_count: i64,
    /// `None` if SEQ is absent.
    pub bases: Option<Vec<u8>>,
}

impl Excerpt {
    /// `record` must span `window`.
    pub(super) fn new(record: &RawAlignment, window: Interval) -> Self {
        let (mut offset, mut read_offset, mut read_bounds, mut indel_count) = (record.start, 0, [0; 2], 0);
        for packed in record.cigar.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)) {
            let (operation, length) = (b"MIDNSHP=X".get(packed as usize & 0xf), i64::from(packed >> 4));
            let consumes = |operations: &[u8]| i64::from(operation.is_some_and(|letter| operations.contains(letter)));
            let (reference_length, read_length) = (consumes(b"MDN=X") * length, consumes(b"MIS=X") * length);
            for (bound, edge) in read_bounds.iter_mut().zip([window.start, window.end]) {
                if (offset..offset + reference_length).contains(&edge) {
                    *bound = (read_offset + (edge - offset).min(read_length)) as usize;
                }
            }
            indel_count += consumes(b"ID") * i64::from(window.contains_offset(offset));
            (offset, read_offset) = (offset + reference_length, read_offset + read_length);
            if offset > window.end {
                break;
            }
        }
        Self { window, indel_count, bases: (record.bases)(read_bounds[0]..read_bounds[1]) }
    }
}
