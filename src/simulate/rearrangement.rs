//! Events that are not a single deletion, insertion, tandem duplication or inversion.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::genome::{Change, Edit, GENOTYPES, Reference, Segment, Span};
use super::{Rng, orient_bases, sample_bases, sample_log_uniform};
use crate::genome::Interval;

/// A shorter template is too short to align to its source, so the truth set has no breakends for it.
const MIN_ALIGNED_TEMPLATE_LENGTH: i64 = 100;
const MAX_LOCAL_TEMPLATE_DISTANCE: i64 = 1_000;

/// A deletion of `span` with novel or templated bases at its junction, from 10 bp to twice the deleted length.
pub fn sample_deletion_insertion(reference: &Reference, span: &Span, rng: &mut Rng) -> Option<Change> {
    // A log-uniform length alone would rarely be comparable to a long deletion.
    let min_length = if rng.random() { 10 } else { span.len() / 3 };
    let length = sample_log_uniform(rng, min_length, 2 * span.len());
    let segment = if rng.random() {
        Segment::Novel(sample_bases(rng, length as usize))
    } else {
        let source = if rng.random() {
            let distance = rng.random_range(20..=MAX_LOCAL_TEMPLATE_DISTANCE);
            sample_adjacent_span(span, distance, length, rng)
        } else {
            reference.sample_span(rng, length)?
        };
        if !reference.is_usable(&source) || source.overlaps_interval(&span.add_margin(1)) {
            return None;
        }
        let reverse = rng.random();
        if length < MIN_ALIGNED_TEMPLATE_LENGTH {
            Segment::Novel(orient_bases(reference.get_bases(&source), reverse))
        } else {
            Segment::Copy { source, reverse }
        }
    };
    Some(Change::Rearrange { segments: vec![segment], is_sequence_resolved: true })
}

/// An inversion of `span` with a deletion or a duplication at one or both breakpoints.
pub fn sample_flanked_inversion(span: &Span, rng: &mut Rng) -> Change {
    // A positive length is deleted, and a negative one duplicated.
    let mut flank_lengths = [0; 2].map(|_| {
        sample_log_uniform(rng, (span.len() / 20).max(10), span.len() * 2 / 5) * if rng.random() { 1 } else { -1 }
    });
    if rng.random() {
        flank_lengths[rng.random_range(0..2)] = 0;
    }
    let interval = Interval::new(span.interval.start + flank_lengths[0], span.interval.end - flank_lengths[1]);
    build_junction_change(Span { contig: span.contig, interval }, true, rng)
}

/// An inverted copy of `size` bases, inserted at `site` next to its source. The nearer junction is a fold-back.
pub fn sample_inverted_duplication(site: &Span, size: i64, rng: &mut Rng) -> Change {
    let spacer_length = if rng.random_ratio(1, 5) { 0 } else { sample_log_uniform(rng, 20, 3_000) };
    let source = sample_adjacent_span(site, spacer_length, size, rng);
    Change::Rearrange { segments: vec![Segment::Copy { source, reverse: true }], is_sequence_resolved: true }
}

/// A copy of `size` bases in either orientation, inserted at `site`. Half of the sources are within 100 kb.
pub fn sample_dispersed_duplication(reference: &Reference, site: &Span, size: i64, rng: &mut Rng) -> Option<Change> {
    let source = if rng.random() {
        let distance = sample_log_uniform(rng, 1_000, 100_000);
        sample_adjacent_span(site, distance, size, rng)
    } else {
        reference.sample_span(rng, size).filter(|source| !source.overlaps_interval(&site.add_margin(1_000)))?
    };
    let segments = vec![Segment::Copy { source, reverse: rng.random() }];
    Some(Change::Rearrange { segments, is_sequence_resolved: true })
}

/// Exchanges two spans, so that each of their ends is a balanced reciprocal translocation.
pub fn sample_reciprocal_exchange(spans: [&Span; 2], haplotypes: [bool; 2], rng: &mut Rng) -> [Edit; 2] {
    let reverse = rng.random();
    [(spans[0], spans[1]), (spans[1], spans[0])].map(|(span, other_span)| {
        // End joining resects a few bases.
        let source = other_span.add_margin(-rng.random_range(0..=10));
        Edit { span: span.clone(), change: build_junction_change(source, reverse, rng), haplotypes }
    })
}

/// Deletes `span`, and 90% to 100% of its length 30 to 100 bp downstream, in cis or in trans.
pub fn sample_deletion_pair(span: &Span, min_size: i64, rng: &mut Rng) -> [Edit; 2] {
    let start = span.interval.end + rng.random_range(30..=100);
    let size = rng.random_range((span.len() * 9 / 10).max(min_size)..=span.len());
    let second_span = Span { contig: span.contig, interval: Interval::new(start, start + size) };
    let (first_haplotypes, second_haplotypes) = if rng.random() {
        let haplotypes = *GENOTYPES.choose(rng).expect("GENOTYPES is not empty");
        (haplotypes, haplotypes)
    } else {
        let is_first: bool = rng.random();
        ([is_first, !is_first], [!is_first, is_first])
    };
    [(span.clone(), first_haplotypes), (second_span, second_haplotypes)].map(|(span, haplotypes)| Edit {
        span,
        change: Change::Replace(Vec::new()),
        haplotypes,
    })
}

/// A copy of `source` that only breakends describe. A junction has up to 50 untemplated bases one time in three.
fn build_junction_change(source: Span, reverse: bool, rng: &mut Rng) -> Change {
    let [left, right] = [0; 2].map(|_| {
        let length = if rng.random_ratio(1, 3) { sample_log_uniform(rng, 1, 50) } else { 0 };
        Segment::Novel(sample_bases(rng, length as usize))
    });
    Change::Rearrange { segments: vec![left, Segment::Copy { source, reverse }, right], is_sequence_resolved: false }
}

/// A span of `length` bases, `distance` bases upstream or downstream of `span`. It may extend past the contig.
fn sample_adjacent_span(span: &Span, distance: i64, length: i64, rng: &mut Rng) -> Span {
    let start = if rng.random() { span.interval.end + distance } else { span.interval.start - distance - length };
    Span { contig: span.contig, interval: Interval::new(start, start + length) }
}
