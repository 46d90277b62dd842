//! Sets of reference intervals, on one contig or on many.

use std::collections::BTreeMap;

use noodles::core::Region;

use super::{Interval, normalize_contig_name};

/// Parses `CONTIG` or `CONTIG:START-END`, in samtools syntax.
pub fn parse_region(text: &str) -> Option<(Vec<u8>, Interval)> {
    let region: Region = text.trim().replace(',', "").parse().ok()?;
    let [start, end] = [region.interval().start(), region.interval().end()]
        .map(|position| position.and_then(|position| i64::try_from(position.get()).ok()));
    Some((region.name().to_vec(), Interval::new(start.map_or(0, |start| start - 1), end.unwrap_or(i64::MAX))))
}

/// Disjoint intervals on one contig. Overlapping or adjacent intervals are merged.
#[derive(Clone, Default)]
pub struct IntervalSet(BTreeMap<i64, i64>);

impl IntervalSet {
    pub fn insert_interval(&mut self, interval: Interval) {
        let overlapping: Vec<_> = self.find_overlapping(interval.add_margin(1)).collect();
        let start = overlapping.first().map_or(interval.start, |first| first.start.min(interval.start));
        let end = overlapping.last().map_or(interval.end, |last| last.end.max(interval.end));
        for replaced in overlapping {
            self.0.remove(&replaced.start);
        }
        self.0.insert(start, end);
    }

    pub fn find_overlapping(&self, interval: Interval) -> impl Iterator<Item = Interval> {
        let preceding = self.0.range(..interval.start).next_back().filter(|(_, end)| **end > interval.start);
        preceding
            .into_iter()
            .chain(self.0.range(interval.start..interval.end.max(interval.start)))
            .map(|(&start, &end)| Interval::new(start, end))
    }

    pub fn overlaps_interval(&self, interval: Interval) -> bool {
        self.find_overlapping(interval).next().is_some()
    }

    pub fn contains_interval(&self, interval: Interval) -> bool {
        self.0.range(..=interval.start).next_back().is_some_and(|(_, &end)| interval.end <= end)
    }

    pub fn iter(&self) -> impl Iterator<Item = Interval> {
        self.0.iter().map(|(&start, &end)| Interval::new(start, end))
    }
}

/// Intervals by normalized contig name.
#[derive(Clone, Default)]
pub struct RegionSet(BTreeMap<Vec<u8>, IntervalSet>);

impl RegionSet {
    pub fn insert_interval(&mut self, contig: &[u8], interval: Interval) {
        self.0.entry(normalize_contig_name(contig)).or_default().insert_interval(interval);
    }

    pub fn overlaps_interval(&self, contig: &[u8], interval: Interval) -> bool {
        self.get_intervals(contig).is_some_and(|intervals| intervals.overlaps_interval(interval))
    }

    /// Each interval, with its normalized contig name.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Interval)> {
        self.0.iter().flat_map(|(contig, intervals)| intervals.iter().map(|interval| (&contig[..], interval)))
    }

    pub fn get_intervals(&self, contig: &[u8]) -> Option<&IntervalSet> {
        self.0.get(&normalize_contig_name(contig))
    }

    pub fn contains_interval(&self, contig: &[u8], interval: Interval) -> bool {
        self.get_intervals(contig).is_some_and(|intervals| intervals.contains_interval(interval))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adjacent_intervals_are_merged() {
        let mut intervals = IntervalSet::default();
        for interval in [
            Interval::new(30, 40),
            Interval::new(0, 10),
            Interval::new(50, 60),
            Interval::new(10, 20),
            Interval::new(35, 55),
        ] {
            intervals.insert_interval(interval);
        }
        assert_eq!(intervals.iter().collect::<Vec<_>>(), [Interval::new(0, 20), Interval::new(30, 60)]);
        assert!(
            intervals.contains_interval(Interval::new(30, 60)) && !intervals.contains_interval(Interval::new(15, 31))
        );
        assert!(
            intervals.overlaps_interval(Interval::new(19, 30)) && !intervals.overlaps_interval(Interval::new(20, 30))
        );
    }
}
