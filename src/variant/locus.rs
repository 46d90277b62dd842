//! Groups SVs whose windows overlap into loci, in one pass.

use std::collections::HashMap;

use crate::genome::{Interval, IntervalSet};
use crate::variant::{LARGE_SV_THRESHOLD, MAX_DISTANCE};

/// The interval in which another record could represent the same SV. It includes `size` for an insertion too, which may
/// be a tandem copy of the following bases. It excludes a `size` above `LARGE_SV_THRESHOLD`, or one locus could cover a
/// whole chromosome.
pub fn compute_locus_window(start: i64, size: i64) -> Interval {
    Interval::new(start - MAX_DISTANCE, start + MAX_DISTANCE + if size <= LARGE_SV_THRESHOLD { size } else { 0 })
}

#[derive(Debug, PartialEq)]
pub enum LocusMembership {
    Joins,
    Opens,
    /// The window overlaps a closed locus.
    OverlapsClosedLocus,
}

#[derive(Default)]
pub struct LocusTracker {
    open: Option<(usize, Interval)>,
    closed: HashMap<usize, IntervalSet>,
}

impl LocusTracker {
    pub fn add_window(&mut self, contig: usize, window: Interval) -> LocusMembership {
        if self.closed.get(&contig).is_some_and(|closed| closed.overlaps_interval(window)) {
            return LocusMembership::OverlapsClosedLocus;
        }
        match &mut self.open {
            Some((open_contig, open)) if *open_contig == contig && window.overlaps_interval(*open) => {
                *open = open.merge_with(window);
                LocusMembership::Joins
            }
            _ => {
                self.close_locus();
                self.open = Some((contig, window));
                LocusMembership::Opens
            }
        }
    }

    /// Advances to a record that joins no locus. Closes the open locus if no later record of a sorted input can overlap
    /// it.
    pub fn advance_to(&mut self, contig: Option<usize>, offset: i64) {
        if self.open.as_ref().is_some_and(|(open_contig, open)| {
            Some(*open_contig) != contig || compute_locus_window(offset, 0).start >= open.end
        }) {
            self.close_locus();
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    fn close_locus(&mut self) {
        if let Some((contig, window)) = self.open.take() {
            self.closed.entry(contig).or_default().insert_interval(window);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LocusMembership::*;
    use super::*;

    #[test]
    fn unsorted_windows_are_accepted_unless_they_overlap_a_closed_locus() {
        let mut tracker = LocusTracker::default();
        let svs = [(0, 9_000, 9_500), (0, 10_400, 10_400), (0, 2_000, 900_000), (1, 9_000, 9_000), (0, 8_200, 8_200)];
        let placements =
            svs.map(|(contig, start, end)| tracker.add_window(contig, compute_locus_window(start, end - start)));
        assert_eq!(placements, [Opens, Joins, Opens, Opens, OverlapsClosedLocus]);
    }
}
