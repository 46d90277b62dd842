//! Estimates how much each of two haplotypes changes the length of a tandem repeat, or of an indel's span.
//!
//! Two kinds of evidence need no read to be placed correctly inside the repeat. A read that is anchored in a flank has a
//! mate that either reaches the other flank, which gives a length, or does not, which gives a lower bound. And the reads
//! of every repeat unit pile up on the reference's units, so their number gives the mean length of the haplotypes.

use super::insert_size::{InsertSizeModel, Libraries};
use super::repeat::SequenceContext;
use super::repeat_depth::RepeatDepth;
use crate::genome::Interval;
use crate::io::alignment::Alignment;
use crate::variant::{MIN_SIZE_RATIO, SvAllele};

/// The aligned bases that a read needs in a flank.
const ANCHOR_LENGTH: i64 = 25;
/// With this many, a product of likelihoods is still a normal `f64`.
const MAX_ANCHORED_READS: usize = 150;
/// The lowest likelihood of one read, relative to its highest. It allows for chimeras and misplaced mates.
const MIN_RELATIVE_LIKELIHOOD: f32 = 0.01;
/// The probability that a pair which reaches the other flank is not aligned so.
const MISSED_SPAN_PROBABILITY: f32 = 0.05;
/// Consecutive lengths have this ratio, so that three of them cover the sizes that match the allele.
const GRID_RATIO: f32 = 1.27;
const GRID_LENGTHS: std::ops::Range<f32> = 18.0..6_000.0;
/// The prior probabilities of one haplotype's length change, and that the second haplotype is a copy of the first.
const EXPANSION_PRIOR: f64 = 0.35;
const CONTRACTION_PRIOR: f64 = 0.2;
const AUTOZYGOSITY_PRIOR: f64 = 0.25;
const MAX_LOG_ODDS: f64 = 15.0;

#[derive(Clone, Copy)]
pub struct HaplotypeLengths {
    /// 0 outside a tandem repeat.
    pub repeat_length: i64,
    pub anchored_read_count: usize,
    /// The anchored reads whose mate reaches the other flank.
    pub spanning_read_count: usize,
    pub depth: Option<RepeatDepth>,
    pub from_pairs: LengthPosterior,
    pub from_pairs_and_depth: LengthPosterior,
}

#[derive(Clone, Copy)]
pub struct LengthPosterior {
    /// The log Bayes factor that a haplotype has the allele's length.
    pub presence_log_odds: f32,
    /// The log Bayes factor of both haplotypes against one.
    pub homozygosity_log_odds: f32,
    /// The probabilities that the largest change in the allele's direction is none, too small and too large.
    pub mismatch_probabilities: [f32; 3],
}

/// A length change of one haplotype, with its prior probability and the likelihood of each anchored read.
struct GridPoint {
    length_change: f32,
    prior: f64,
    likelihoods: Vec<f64>,
}

struct AnchoredRead {
    insert_sizes: InsertSizeModel,
    /// The length of its fragment on the reference, if the mate reaches the other flank.
    spanning_length: Option<i64>,
    /// The shortest reference fragment that would.
    min_spanning_length: i64,
}

impl HaplotypeLengths {
    /// `records` are those of `context`'s window, sorted by name hash.
    pub fn estimate_from_reads(records: &[&Alignment], allele: &SvAllele, context: &SequenceContext) -> Option<Self> {
        let length_change = allele.get_length_change()? as f32;
        let region = context.repeat.map_or(allele.get_span(), |repeat| repeat.merge_with(allele.get_span()));
        let reads = collect_anchored_reads(records, allele, region);
        let depth = RepeatDepth::measure_depth(records, region, context);
        // The reads of novel inserted bases are unmapped.
        let is_depth_informative = context.repeat.is_some() || allele.get_inserted_length() < ANCHOR_LENGTH;
        let grid = build_grid(length_change, region, &reads);
        let mut posteriors = [PosteriorSums::default(); 2];
        for (index, first) in grid.iter().enumerate() {
            for (offset, second) in grid[index..].iter().enumerate() {
                let prior = match offset {
                    0 => first.prior * (AUTOZYGOSITY_PRIOR + (1.0 - AUTOZYGOSITY_PRIOR) * second.prior),
                    _ => first.prior * 2.0 * (1.0 - AUTOZYGOSITY_PRIOR) * second.prior,
                };
                // A spanning pair is anchored in both flanks, and so has been counted twice.
                let pair_likelihood = multiply_means(&first.likelihoods, &second.likelihoods).sqrt();
                let mean_change = first.length_change.midpoint(second.length_change);
                let depth_likelihood =
                    depth.filter(|_| is_depth_informative).map_or(1.0, |depth| depth.compute_likelihood(mean_change));
                let size_ratios = [first, second].map(|point| point.length_change / length_change);
                posteriors[0].add_diplotype(size_ratios, prior, pair_likelihood);
                posteriors[1].add_diplotype(size_ratios, prior, pair_likelihood * f64::from(depth_likelihood));
            }
        }
        let [from_pairs, from_pairs_and_depth] = posteriors.map(PosteriorSums::normalize_sums);
        Some(Self {
            repeat_length: context.repeat.map_or(0, Interval::len),
            anchored_read_count: reads.len(),
            spanning_read_count: reads.iter().filter(|read| read.spanning_length.is_some()).count(),
            depth,
            from_pairs,
            from_pairs_and_depth,
        })
    }
}

fn collect_anchored_reads(records: &[&Alignment], allele: &SvAllele, region: Interval) -> Vec<AnchoredRead> {
    // The pairs that point away from the region have the library's insert sizes, whatever the haplotypes are.
    let unaffected = records.iter().copied().filter(|record| match record.segment.reverse {
        true => record.segment.end < region.start,
        false => record.segment.start > region.end,
    });
    let libraries = Libraries::estimate_from_pairs(unaffected, allele);
    let anchors = region.add_margin(ANCHOR_LENGTH);
    let mut reads = Vec::new();
    for fragment in records.chunk_by(|a, b| a.name_hash == b.name_hash) {
        // The aligned and the clipped bases of each mate, outward from its anchor.
        let mates = [false, true].map(|is_reverse| {
            fragment.iter().find_map(|&record| {
                let segment = &record.segment;
                let margin = if is_reverse { segment.end - anchors.end } else { anchors.start - segment.start };
                (segment.reverse == is_reverse && margin >= 0 && segment.mapq > 0 && record.mate.is_some())
                    .then_some((record, margin + segment.read_start))
            })
        });
        let spanning_length = mates[0].zip(mates[1]).map(|((_, left), (_, right))| left + anchors.len() + right);
        for (record, margin) in mates.into_iter().flatten() {
            let insert_sizes = libraries.get_model(record);
            let is_in_range = (margin as f32) < insert_sizes.median + 2.0 * insert_sizes.deviation;
            if is_in_range && insert_sizes != InsertSizeModel::UNKNOWN && !insert_sizes.is_outward {
                reads.push(AnchoredRead { insert_sizes, spanning_length, min_spanning_length: margin + anchors.len() });
            }
        }
    }
    reads.truncate(MAX_ANCHORED_READS);
    reads
}

impl AnchoredRead {
    /// Up to a factor that does not depend on `length_change`.
    fn compute_likelihood(&self, length_change: f32) -> f32 {
        let InsertSizeModel { median, deviation, .. } = self.insert_sizes;
        let z_score =
            (self.spanning_length.unwrap_or(self.min_spanning_length) as f32 + length_change - median) / deviation;
        // A logistic distribution has the heavier tails of real insert sizes.
        let cumulative = (1.0 + (-1.65 * z_score).exp()).recip();
        match self.spanning_length {
            Some(_) => cumulative * (1.0 - cumulative) + 1e-4,
            None => cumulative + MISSED_SPAN_PROBABILITY,
        }
    }
}

/// No change, and a geometric series in both directions that includes `called_change`.
fn build_grid(called_change: f32, region: Interval, reads: &[AnchoredRead]) -> Vec<GridPoint> {
    let sizes = (-40..40).map(|exponent| called_change.abs() * GRID_RATIO.powi(exponent));
    let sizes = sizes.filter(|&size| GRID_LENGTHS.contains(&size) || size == called_change.abs());
    let max_contraction = region.len() as f32 * GRID_RATIO + GRID_LENGTHS.start * GRID_RATIO;
    let mut grid = vec![(0.0, 1.0 - EXPANSION_PRIOR - CONTRACTION_PRIOR)];
    for (sign, max_size, prior) in [(1.0, f32::MAX, EXPANSION_PRIOR), (-1.0, max_contraction, CONTRACTION_PRIOR)] {
        let sizes = sizes.clone().filter(|&size| size <= max_size || sign * size == called_change);
        // Long alleles are rare.
        let get_weight = |size: f32| f64::from(size).powf(-0.5);
        let total_weight: f64 = sizes.clone().map(get_weight).sum();
        grid.extend(sizes.map(|size| (sign * size, prior * get_weight(size) / total_weight)));
    }
    let mut grid: Vec<_> = (grid.into_iter())
        .map(|(length_change, prior)| GridPoint { length_change, prior, likelihoods: Vec::with_capacity(reads.len()) })
        .collect();
    let mut likelihoods = Vec::new();
    for read in reads {
        likelihoods.clear();
        likelihoods.extend(grid.iter().map(|point| read.compute_likelihood(point.length_change)));
        let max_likelihood = likelihoods.iter().copied().fold(0.0, f32::max);
        for (point, likelihood) in grid.iter_mut().zip(&likelihoods) {
            point.likelihoods.push((likelihood / max_likelihood).max(MIN_RELATIVE_LIKELIHOOD).into());
        }
    }
    grid
}

/// The product of the means of corresponding values. Eight partial products let the compiler vectorize it.
fn multiply_means(first: &[f64], second: &[f64]) -> f64 {
    let ((first_chunks, first_rest), (second_chunks, second_rest)) = (first.as_chunks::<8>(), second.as_chunks::<8>());
    let products = first_chunks
        .iter()
        .zip(second_chunks)
        .fold([1.0; 8], |products, (a, b)| std::array::from_fn(|lane| products[lane] * (a[lane] + b[lane]) * 0.5));
    products.into_iter().chain(first_rest.iter().zip(second_rest).map(|(a, b)| (a + b) * 0.5)).product()
}

/// The prior and the joint probability of each class of diplotype: the three of `mismatch_probabilities`, heterozygous
/// and homozygous.
#[derive(Clone, Copy, Default)]
struct PosteriorSums([(f64, f64); 5]);

impl PosteriorSums {
    /// `size_ratios` are the length changes of the haplotypes over that of the allele.
    fn add_diplotype(&mut self, size_ratios: [f32; 2], prior: f64, likelihood: f64) {
        let is_match = |ratio: &&f32| (MIN_SIZE_RATIO..=MIN_SIZE_RATIO.recip()).contains(*ratio);
        let class = match (size_ratios.iter().filter(is_match).count(), size_ratios[0].max(size_ratios[1])) {
            (0, ..=0.0) => 0,
            (0, ..1.0) => 1,
            (dosage, _) => 2 + dosage,
        };
        self.0[class].0 += prior;
        self.0[class].1 += prior * likelihood;
    }

    fn normalize_sums(self) -> LengthPosterior {
        let sum_classes = |classes: &[(f64, f64)]| {
            classes.iter().fold((0.0, f64::MIN_POSITIVE), |sums, class| (sums.0 + class.0, sums.1 + class.1))
        };
        let compute_log_factor = |first: &[(f64, f64)], second: &[(f64, f64)]| {
            let [first, second] = [first, second].map(sum_classes).map(|(prior, joint)| (joint / prior).ln());
            (first - second).clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS) as f32
        };
        LengthPosterior {
            presence_log_odds: compute_log_factor(&self.0[3..], &self.0[..3]),
            homozygosity_log_odds: compute_log_factor(&self.0[4..], &self.0[3..4]),
            mismatch_probabilities: [0, 1, 2].map(|class| (self.0[class].1 / sum_classes(&self.0).1) as f32),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::Normal;

    use super::*;
    use crate::io::alignment::{Mate, Segment, Window};
    use crate::variant::Candidate;

    const REPEAT_START: i64 = 2_000;

    /// At 40x, with inserts of 450 ± 60. A read from an added repeat unit is aligned at a random offset in the repeat.
    fn estimate_lengths(repeat_length: i64, true_changes: [i64; 2], called_change: i64) -> HaplotypeLengths {
        let mut rng = crate::random::create_indexed_rng(1, 0);
        let mut bases: Vec<_> = (0..4_000 + repeat_length).map(|_| b"ACGT"[rng.random_range(0..4)]).collect();
        (REPEAT_START + 20..REPEAT_START + repeat_length)
            .for_each(|offset| bases[offset as usize] = bases[offset as usize - 20]);
        let mut records = Vec::new();
        for (change, offset) in true_changes
            .into_iter()
            .flat_map(|change| (-500..5_000 + repeat_length + change).step_by(15).map(move |offset| (change, offset)))
        {
            let length = rng.sample(Normal::new(450.0, 60.0).unwrap()) as i64;
            let starts = [offset, offset + length - 150].map(|start| match start {
                ..REPEAT_START => start,
                _ if start + 150 > REPEAT_START + repeat_length + change => start - change,
                _ => REPEAT_START + rng.random_range(0..repeat_length - 150),
            });
            let name_hash = rng.random();
            records.extend([0, 1].map(|mate| Alignment {
                name_hash,
                read_length: 150,
                mate: Some(Mate::Mapped { contig: 0, start: starts[1 - mate], reverse: mate == 0 }),
                segment: Segment {
                    start: starts[mate],
                    end: starts[mate] + 150,
                    reverse: mate == 1,
                    mapq: 60,
                    read_end: 150,
                    ..Segment::default()
                },
                ..Alignment::default()
            }));
        }
        records.sort_by_key(|record| record.name_hash);
        let allele = SvAllele::from_indel(0, REPEAT_START, called_change);
        let window = Window { contig: 0, interval: Interval::new(0, bases.len() as i64) };
        let context = SequenceContext::new(&Candidate::from_allele(allele, false), window, bases);
        HaplotypeLengths::estimate_from_reads(&Vec::from_iter(&records), &allele, &context).unwrap()
    }

    #[test]
    fn spanning_pairs_give_length_and_zygosity() {
        let [heterozygous, homozygous] = [0, 150].map(|second| estimate_lengths(160, [150, second], 150).from_pairs);
        assert!(heterozygous.presence_log_odds > 1.0 && homozygous.presence_log_odds > 1.0);
        assert!(heterozygous.homozygosity_log_odds < -2.0 && homozygous.homozygosity_log_odds > 2.0);
        assert!(estimate_lengths(160, [0, 0], 150).from_pairs.presence_log_odds < -2.0);
    }

    #[test]
    fn depth_gives_the_length_of_a_repeat_that_no_pair_spans() {
        let expanded = estimate_lengths(800, [900, 900], 900);
        assert!((expanded.repeat_length - 800).abs() < 10 && expanded.spanning_read_count == 0);
        assert!((expanded.depth.unwrap().length_change - 900.0).abs() < 100.0);
        assert!(
            expanded.from_pairs.presence_log_odds.abs() < 0.5 && expanded.from_pairs_and_depth.presence_log_odds > 1.0
        );
        assert!(estimate_lengths(800, [0, 0], 900).from_pairs_and_depth.presence_log_odds < -1.5);
        // Neither kind of evidence can refute a small change of so long a repeat.
        assert!(estimate_lengths(800, [0, 0], 60).from_pairs_and_depth.presence_log_odds.abs() < 0.5);
    }
}
