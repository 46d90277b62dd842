//! Expansions and contractions of tandem repeats, where most real SVs and most errors of callers lie.

use rand::RngExt;

use super::genome::{Change, Edit, Reference, Span};
use super::{Rng, sample_bases, sample_log_uniform};
use crate::genome::{Interval, RegionSet};

const MAX_PERIOD: usize = 200;

/// The repeats that are short enough for an indel's aligned position to be near its true position.
pub fn select_usable_repeats(reference: &Reference, repeats: &RegionSet) -> Vec<Span> {
    let spans = reference.contigs.iter().enumerate().flat_map(|(contig, sequence)| {
        let intervals =
            repeats.get_intervals(sequence.name.as_bytes()).into_iter().flat_map(|intervals| intervals.iter());
        intervals.map(move |interval| Span { contig, interval })
    });
    spans.filter(|span| (60..=3_000).contains(&span.len()) && reference.is_selected(span)).collect()
}

/// The two haplotypes of one repeat: homozygous, heterozygous with the reference, of similar length, or independent.
pub fn sample_repeat_alleles(reference: &Reference, span: &Span, size: i64, rng: &mut Rng) -> Option<Vec<Edit>> {
    let bases = reference.get_bases(span);
    let repeat = Repeat { span, bases, period: find_period(bases)? };
    let sample_sign = |size: i64, rng: &mut Rng| if rng.random_bool(0.55) { size } else { -size };
    let length_change = sample_sign(size, rng);
    let is_first: bool = rng.random();
    let (this_haplotype, other_haplotype) = ([is_first, !is_first], [!is_first, is_first]);
    let alleles = match rng.random_range(0..10) {
        0..2 => vec![(length_change, [true; 2])],
        2..6 => vec![(length_change, this_haplotype)],
        6..8 => vec![
            (length_change, this_haplotype),
            ((length_change as f64 * rng.random_range(0.55..0.96)) as i64, other_haplotype),
        ],
        _ => vec![
            (length_change, this_haplotype),
            (sample_sign(sample_log_uniform(rng, 10, 2 * size), rng), other_haplotype),
        ],
    };
    let mut edits = Vec::new();
    for (length_change, haplotypes) in alleles {
        edits.push(repeat.sample_edit(length_change, haplotypes, rng)?);
        // A longer repeat has more additional indels.
        while rng.random_bool((span.len() as f64 / 1_200.0).min(0.7)) {
            let extra_change = sample_sign(sample_log_uniform(rng, 5, size), rng);
            edits.extend(repeat.sample_edit(extra_change, haplotypes, rng));
        }
    }
    Some(edits)
}

struct Repeat<'a> {
    span: &'a Span,
    bases: &'a [u8],
    period: usize,
}

impl Repeat<'_> {
    /// Inserts or deletes whole repeat units, about `length_change` bases in total.
    fn sample_edit(&self, length_change: i64, haplotypes: [bool; 2], rng: &mut Rng) -> Option<Edit> {
        let size =
            (length_change.unsigned_abs() as usize + self.period / 2).max(self.period) / self.period * self.period;
        let deleted_length = if length_change < 0 { size } else { 0 };
        let mut offset = rng.random_range(0..=self.bases.len().checked_sub(deleted_length + self.period)?);
        let mut inserted =
            if length_change < 0 { Vec::new() } else { self.sample_units(offset % self.period, size, rng) };
        // Truth sets and aligners write an indel at its leftmost position.
        while offset > 0
            && self.bases[offset - 1]
                == inserted.last().copied().unwrap_or_else(|| self.bases[offset + deleted_length - 1])
        {
            offset -= 1;
            let shift = inserted.len().min(1);
            inserted.rotate_right(shift);
        }
        let start = self.span.interval.start + offset as i64;
        let span = Span { contig: self.span.contig, interval: Interval::new(start, start + deleted_length as i64) };
        Some(Edit { span, change: Change::Replace(inserted), haplotypes })
    }

    /// Runs of units copied from anywhere in the repeat, slightly mutated.
    fn sample_units(&self, phase: usize, size: usize, rng: &mut Rng) -> Vec<u8> {
        let unit_count = (self.bases.len() - phase) / self.period;
        let mut units = Vec::new();
        while units.len() < size {
            let first = rng.random_range(0..unit_count);
            let last = rng.random_range(first..unit_count);
            units.extend(&self.bases[phase + first * self.period..phase + (last + 1) * self.period]);
        }
        units.truncate(size);
        for _ in 0..(size as f64 * rng.random_range(0.0..0.02)) as usize {
            units[rng.random_range(0..size)] = sample_bases(rng, 1)[0];
        }
        units
    }
}

/// The shortest shift whose self-identity is within 5% of the maximum.
fn find_period(bases: &[u8]) -> Option<usize> {
    let compute_identity = |shift: usize| {
        bases.iter().zip(&bases[shift..]).filter(|(a, b)| a == b).count() as f64 / (bases.len() - shift) as f64
    };
    let identities: Vec<_> = (1..=MAX_PERIOD.min(bases.len() / 2)).map(compute_identity).collect();
    let max_identity = identities.iter().copied().fold(0.55, f64::max);
    identities.iter().position(|&identity| identity >= 0.95 * max_identity).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn period_equals_the_repeat_unit_length() {
        assert_eq!(super::find_period(&b"ACGGTCA".repeat(20)), Some(7));
    }
}
