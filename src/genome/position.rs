//! Single coordinates: a 1-based base, and a 0-based breakpoint on a contig.

use std::fmt;

use super::Interval;

/// A 1-based base position. As in VCF, 0 and the contig length + 1 denote the telomeres.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Position(i64);

impl Position {
    /// The upper bound of positions and lengths in an input. Arithmetic on values below it cannot overflow.
    pub const MAX: Self = Self(1 << 40);

    /// Whether the value exceeds 2^31 - 1, which no contig of a BAM can. Some callers write such a POS by overflow.
    pub fn is_overflowed(self) -> bool {
        self.0 > i32::MAX.into()
    }

    /// `None` unless `value` is from 0 to [`Self::MAX`].
    pub fn new(value: i64) -> Option<Self> {
        (0..=Self::MAX.0).contains(&value).then_some(Self(value))
    }

    /// The base that follows a 0-based offset.
    pub fn after_offset(offset: i64) -> Self {
        Self(offset + 1)
    }

    /// The base that precedes a 0-based offset.
    pub fn before_offset(offset: i64) -> Self {
        Self(offset)
    }

    /// The 0-based offset at which the base starts.
    pub fn get_start_offset(self) -> i64 {
        self.0 - 1
    }

    /// The 0-based offset at which the base ends. An SV starts there, since POS is its padding base.
    pub const fn get_end_offset(self) -> i64 {
        self.0
    }

    pub fn distance_to(self, other: Self) -> i64 {
        (self.0 - other.0).abs()
    }
}

impl From<noodles::core::Position> for Position {
    fn from(position: noodles::core::Position) -> Self {
        Self(position.get().min(Self::MAX.0 as usize) as i64)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A point between two bases of a contig, such as a breakpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GenomicPosition {
    /// The index in the `ContigDictionary`.
    pub contig: usize,
    /// 0-based.
    pub offset: i64,
}

impl GenomicPosition {
    /// Between contigs, a value above any real distance that can still be added without overflow.
    pub fn distance_to(self, other: Self) -> i64 {
        if self.contig == other.contig { (self.offset - other.offset).abs() } else { i64::MAX / 4 }
    }

    pub fn get_window(self, radius: i64) -> Interval {
        Interval::new(self.offset - radius, self.offset + radius)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_base_lies_between_offsets_0_and_1() {
        let first = Position::new(1).unwrap();
        assert_eq!((first.get_start_offset(), first.get_end_offset()), (0, 1));
        assert_eq!((Position::after_offset(0), Position::before_offset(1)), (first, first));
    }

    #[test]
    fn telomeres_are_positions_and_negative_values_are_not() {
        assert_eq!(Position::new(0).map(Position::get_end_offset), Some(0));
        assert_eq!((Position::new(-1), Position::new(i64::MAX)), (None, None));
    }
}
