//! A 0-based, half-open interval of one contig.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
}

impl Interval {
    pub const fn new(start: i64, end: i64) -> Self {
        Self { start, end }
    }

    pub fn len(self) -> i64 {
        self.end - self.start
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// Whether it has the base that starts at `offset`.
    pub fn contains_offset(self, offset: i64) -> bool {
        self.start <= offset && offset < self.end
    }

    pub fn contains_interval(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps_interval(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The number of bases between the two; 0 if they overlap or are adjacent.
    pub fn distance_to(self, other: Self) -> i64 {
        (-self.intersect_with(other).len()).max(0)
    }

    /// The number of bases that the two share.
    pub fn compute_overlap(self, other: Self) -> i64 {
        self.intersect_with(other).len().max(0)
    }

    /// Empty, with `start` past `end`, if the two are disjoint.
    pub fn intersect_with(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The smallest interval that contains both.
    pub fn merge_with(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    pub fn add_margin(self, margin: i64) -> Self {
        Self::new(self.start - margin, self.end + margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adjacent_intervals_have_no_overlap_and_no_distance() {
        let (left, right) = (Interval::new(0, 10), Interval::new(10, 25));
        assert!(!left.overlaps_interval(right) && !left.contains_offset(10) && right.contains_offset(10));
        assert_eq!((left.compute_overlap(right), left.distance_to(right)), (0, 0));
        assert_eq!((left.add_margin(3).compute_overlap(right), left.add_margin(-3).distance_to(right)), (3, 3));
        assert_eq!(left.merge_with(right), Interval::new(0, 25));
    }
}
