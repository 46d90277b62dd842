//! The orientation and insert sizes of paired short reads, learned for each read group from the pairs at an allele.

use crate::evidence::compute_median;
use crate::genome::Interval;
use crate::io::alignment::{Alignment, Mate};
use crate::variant::SvAllele;

/// For inward-facing pairs, and for the outward-facing pairs of a mate-pair library.
const MAX_FRAGMENT_LENGTHS: [i64; 2] = [1_500, 30_000];
const MIN_PAIRED_READS: usize = 24;
/// The log-likelihood ratio at which one pair's insert size discriminates between ALT and REF.
pub const LOG_RATIO_THRESHOLD: f32 = 4.0;

/// A normal distribution of fragment lengths.
#[derive(Clone, Copy, PartialEq)]
pub struct InsertSizeModel {
    pub median: f32,
    pub deviation: f32,
    /// Whether mates face away from each other.
    pub is_outward: bool,
}

pub struct Libraries {
    /// For all read groups that do not differ significantly from the largest.
    pub main: InsertSizeModel,
    /// By `Alignment::library_hash`.
    distinct: Vec<(u64, InsertSizeModel)>,
}

impl Libraries {
    pub fn estimate_from_pairs<'a>(records: impl Iterator<Item = &'a Alignment>, allele: &SvAllele) -> Self {
        let mut paired: Vec<_> = records.filter(|record| record.mate.is_some()).collect();
        paired.sort_by_key(|record| record.library_hash);
        let mut groups: Vec<_> = paired.chunk_by(|a, b| a.library_hash == b.library_hash).collect();
        let mut distinct = Vec::new();
        if groups.len() > 1 {
            groups.sort_by_key(|group| std::cmp::Reverse((group.len(), group[0].name_hash)));
            let fit_group =
                |group: &&[&Alignment]| Some((group[0].library_hash, InsertSizeModel::fit_pairs(group, allele)?));
            distinct.extend(groups.iter().filter_map(fit_group));
            // The lanes of one library are pooled, since each has few pairs at an allele.
            let largest = distinct.first().map(|&(_, model)| model);
            distinct.retain(|(_, model)| largest.is_some_and(|largest| model.differs_from(largest)));
            paired.retain(|record| distinct.iter().all(|&(hash, _)| hash != record.library_hash));
        }
        Self { main: InsertSizeModel::fit_pairs(&paired, allele).unwrap_or(InsertSizeModel::UNKNOWN), distinct }
    }

    pub fn get_model(&self, record: &Alignment) -> InsertSizeModel {
        self.distinct.iter().find(|&&(hash, _)| hash == record.library_hash).map_or(self.main, |&(_, model)| model)
    }
}

impl InsertSizeModel {
    /// The fallback below `MIN_PAIRED_READS`, wide enough that only extreme insert sizes are discordant.
    pub const UNKNOWN: Self = Self { median: 400.0, deviation: 150.0, is_outward: false };

    fn fit_pairs(records: &[&Alignment], allele: &SvAllele) -> Option<Self> {
        let orientation = Self { is_outward: is_mate_pair_library(records, allele), ..Self::UNKNOWN };
        let spans = records
            .iter()
            .filter_map(|record| Some((record.segment.contig, orientation.get_fragment_interval(record)?)));
        let max_length = MAX_FRAGMENT_LENGTHS[usize::from(orientation.is_outward)];
        let count_breakpoints = |contig: usize, span: Interval| {
            let breakpoints = allele.breakpoints.iter();
            breakpoints
                .filter(|breakpoint| breakpoint.contig == contig && span.contains_offset(breakpoint.offset))
                .count()
        };
        let fragments: Vec<_> = (spans.filter(|(_, span)| span.len() <= max_length))
            .map(|(contig, span)| (span.len(), count_breakpoints(contig, span)))
            .collect();
        // The SV may shorten a pair across one breakpoint, and lengthen a pair across both.
        let fit_fragments = |max_breakpoint_count: usize| {
            let lengths =
                fragments.iter().filter(|fragment| fragment.1 <= max_breakpoint_count).map(|fragment| fragment.0);
            let median = compute_median(lengths.clone()).filter(|_| lengths.clone().count() >= MIN_PAIRED_READS)?;
            let deviation = compute_median(lengths.map(|length| (length - median).abs()))?;
            Some(Self { median: median as f32, deviation: (1.48 * deviation as f32).max(10.0), ..orientation })
        };
        let long_fallback = Self { median: 4_000.0, deviation: 2_000.0, ..orientation };
        fit_fragments(0).or_else(|| fit_fragments(1)).or(orientation.is_outward.then_some(long_fallback))
    }

    fn differs_from(self, other: Self) -> bool {
        self.is_outward != other.is_outward
            || (self.median - other.median).abs() > 1.5 * self.deviation.min(other.deviation)
    }

    /// Whether a read on the given strand has the rest of its fragment at lower offsets.
    pub fn faces_left(self, is_reverse: bool) -> bool {
        is_reverse != self.is_outward
    }

    /// The reference interval of a pair, if it has this library's orientation.
    pub fn get_fragment_interval(self, record: &Alignment) -> Option<Interval> {
        let Some(Mate::Mapped { contig, start, reverse }) = record.mate else { return None };
        let segment = &record.segment;
        let outer_clip = if self.is_outward { record.read_length - segment.read_end } else { segment.read_start };
        let span = match self.faces_left(segment.reverse) {
            true => Interval::new(start, segment.end + outer_clip),
            false => Interval::new(segment.start - outer_clip, start + record.read_length),
        };
        (contig == segment.contig && reverse != segment.reverse && span.start < span.end).then_some(span)
    }

    /// Whether the mate of `record` is unmapped, or has an unexpected contig, orientation or distance.
    pub fn is_discordant(self, record: &Alignment) -> bool {
        let is_outlier = |span: Interval| self.get_negative_log_likelihood(span.len()) > 3.0 * LOG_RATIO_THRESHOLD;
        record.mate.is_some() && self.get_fragment_interval(record).is_none_or(is_outlier)
    }

    /// The negative log-likelihood of a fragment of `length`, up to a constant.
    pub fn get_negative_log_likelihood(self, length: i64) -> f32 {
        ((length as f32 - self.median) / self.deviation).powi(2) / 2.0
    }
}

/// A tandem duplication has outward-facing pairs too, but on only one strand at each of its breakpoints.
fn is_mate_pair_library(records: &[&Alignment], allele: &SvAllele) -> bool {
    let outward = InsertSizeModel { is_outward: true, ..InsertSizeModel::UNKNOWN };
    let (mut outward_counts, mut inward_count) = ([[0; 2]; 2], 0);
    for record in records {
        let is_long = |span: Interval| (2 * record.read_length..=MAX_FRAGMENT_LENGTHS[1]).contains(&span.len());
        if outward.get_fragment_interval(record).is_some_and(is_long) {
            let [first, second] = allele.breakpoints.map(|breakpoint| {
                (breakpoint.contig != record.segment.contig, (breakpoint.offset - record.segment.start).abs())
            });
            outward_counts[usize::from(second < first)][usize::from(record.segment.reverse)] += 1;
        } else {
            inward_count += usize::from(InsertSizeModel::UNKNOWN.get_fragment_interval(record).is_some());
        }
    }
    let symmetric_count: usize = outward_counts.iter().map(|counts| 2 * counts[0].min(counts[1])).sum();
    symmetric_count > inward_count.max(5)
}
