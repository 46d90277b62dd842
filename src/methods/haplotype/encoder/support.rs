//! Features of the allele, and of its ALT and non-ALT reads.

use super::scale::*;
use super::{FeatureContext, reaches_breakpoint};
use crate::evidence::{Observation, ReadSupport, SvSignature, compute_length_tolerance, compute_median};
use crate::genome::Interval;
use crate::variant::{DEFAULT_MIN_AF, MIN_TRUTH_SV_LENGTH, SvAllele, SvType, compute_size_ratio};

/// An aligner may introduce a spurious indel to align a shorter segment beyond it.
const MIN_ANCHOR_LENGTH: i64 = 400;

pub(super) const ALLELE_NAMES: [&str; 11] = [
    "is_deletion",
    "is_insertion",
    "is_duplication",
    "is_inversion",
    "is_junction",
    "is_interchromosomal",
    "log_length",
    "is_below_50",
    "length_minus_50",
    "min_af",
    "indel_rate",
];

pub(super) const READ_COUNT_NAMES: [&str; 21] = [
    "alt",
    "clipped",
    "non_alt",
    "non_alt_spanning",
    "mapq0",
    "mapq0_alt",
    "other_clipped",
    "min_crossing",
    "max_crossing",
    "alt_at_least_1",
    "alt_at_least_2",
    "alt_at_least_3",
    "alt_at_least_5",
    "alt_fraction",
    "alt_or_clipped_fraction",
    "alt_fraction_of_spanning",
    "alt_fraction_of_crossing",
    "near_miss_fraction",
    "sqrt_alt_fraction",
    "z_score_min_af",
    "z_score_heterozygous",
];

pub(super) const ALT_READ_NAMES: [&str; 18] = [
    "length_log_ratio",
    "length_difference",
    "length_deviation",
    "length_minus_50",
    "breakpoint_offset",
    "span_distance",
    "start_deviation",
    "anchor_length",
    "extra_indel_count",
    "split_fraction",
    "mapq",
    "single_indel_fraction",
    "exact_indel_fraction",
    "single_indel_count",
    "multi_chain_fraction",
    "strand_balance",
    "min_junction_count",
    "spanning_count",
];

pub(super) const LENGTH_SPLIT_NAMES: [&str; 4] = ["difference", "separation", "minor_count", "minor_fraction"];

pub(super) const LENGTH_SPREAD_NAMES: [&str; 3] = ["range_15_85", "range_25_75", "range_35_65"];

pub(super) const MISMAPPING_NAMES: [&str; 12] = [
    "indel_rate_ratio",
    "weighted_indel_rate_ratio",
    "clipped_alt_fraction",
    "both_clipped_alt_fraction",
    "unclipped_alt_count",
    "unclipped_non_alt_count",
    "unclipped_alt_fraction",
    "clipped_non_alt_fraction",
    "unaligned_fraction",
    "anchored_count",
    "anchored_fraction",
    "multi_chain_fraction",
];

impl FeatureContext<'_> {
    pub(super) fn encode_allele(&self) -> [f32; ALLELE_NAMES.len()] {
        let SvAllele { sv_type, size, breakpoints } = *self.get_allele();
        [
            encode_flag(sv_type == SvType::Deletion),
            encode_flag(sv_type == SvType::Insertion),
            encode_flag(sv_type == SvType::Duplication),
            encode_flag(sv_type == SvType::Inversion),
            encode_flag(self.get_allele().is_junction()),
            encode_flag(breakpoints[0].contig != breakpoints[1].contig),
            (size.clamp(30, 100_000) as f32 / 500.0).ln() / 2.5,
            encode_flag(size < MIN_TRUTH_SV_LENGTH),
            scale_threshold_distance(size),
            (self.evidence.candidate.min_af.clamp(0.02, 0.4) / DEFAULT_MIN_AF).ln(),
            scale_indel_rate(self.evidence.indel_rate),
        ]
    }

    pub(super) fn encode_read_counts(&self) -> [f32; READ_COUNT_NAMES.len()] {
        let [alt_count, clipped_count, non_alt_count] = [ReadSupport::Alt, ReadSupport::Clipped, ReadSupport::NonAlt]
            .map(|support| self.evidence.select_by_support(support).count());
        let spanning_count = self
            .count_observations(|observation| observation.support == ReadSupport::NonAlt && observation.spans_flanks);
        let has_zero_mapq = |observation: &Observation| observation.mapq == 0;
        let is_near_match = |observation: &Observation| {
            observation.support == ReadSupport::NonAlt
                && observation
                    .signature
                    .is_some_and(|signature| compute_size_ratio(signature.size, self.get_allele().size) > 0.5)
        };
        let crossing_counts = [0, 1].map(|index| {
            self.count_observations(|observation| {
                observation.support == ReadSupport::NonAlt && observation.crosses_breakpoints[index]
            })
        });
        let total = alt_count + clipped_count + non_alt_count;
        // The scaled z-score of the supporting read count at allele fraction `fraction`.
        let compute_z_score = |fraction: f32| {
            let expected = total as f32 * fraction;
            (((alt_count + clipped_count) as f32 - expected) / (expected * (1.0 - fraction) + 0.5).sqrt() / 3.0)
                .clamp(-1.5, 1.5)
        };
        [
            scale_count(alt_count),
            scale_count(clipped_count),
            scale_count(non_alt_count),
            scale_count(spanning_count),
            scale_count(
                self.count_observations(|observation| has_zero_mapq(observation) && reaches_breakpoint(observation)),
            ),
            scale_count(self.count_observations(|observation| has_zero_mapq(observation) && observation.matches)),
            scale_count(
                self.count_observations(|observation| observation.clip_length > 0 && !observation.supports_alt()),
            ),
            scale_count(crossing_counts[0].min(crossing_counts[1])),
            scale_count(crossing_counts[0].max(crossing_counts[1])),
            encode_flag(alt_count >= 1),
            encode_flag(alt_count >= 2),
            encode_flag(alt_count >= 3),
            encode_flag(alt_count >= 5),
            compute_fraction(alt_count, total),
            compute_fraction(alt_count + clipped_count, total),
            compute_fraction(alt_count, alt_count + spanning_count),
            compute_fraction(alt_count, alt_count + crossing_counts[0].min(crossing_counts[1])),
            compute_fraction(self.count_observations(is_near_match), total),
            compute_fraction(alt_count, total).sqrt(),
            compute_z_score(self.evidence.candidate.min_af.clamp(0.02, 0.4)),
            compute_z_score(0.5),
        ]
    }

    pub(super) fn encode_alt_reads(&self) -> [f32; ALT_READ_NAMES.len()] {
        let (allele, signatures) = (self.get_allele(), self.get_alt_signatures());
        let alt_count = signatures.clone().count();
        let Some(size) = compute_median(signatures.clone().map(|signature| signature.size)) else { return [0.0; _] };
        let compute_signature_median =
            |value: &dyn Fn(SvSignature) -> i64| compute_median(signatures.clone().map(value)).unwrap_or_default();
        let compute_alt_fraction = |predicate: &dyn Fn(&Observation) -> bool| {
            compute_fraction(
                self.evidence.select_by_support(ReadSupport::Alt).filter(|observation| predicate(observation)).count(),
                alt_count,
            )
        };
        let compute_signature_mean =
            |value: &dyn Fn(SvSignature) -> f32| signatures.clone().map(value).sum::<f32>() / alt_count as f32;
        let start = compute_signature_median(&|signature| signature.breakpoints[0]);
        let reverse_fraction = compute_alt_fraction(&|observation| observation.reverse);
        let junction_counts =
            [0, 1].map(|side| signatures.clone().filter(|signature| signature.orientations[side]).count());
        [
            3.0 * compute_log_ratio(size, allele.size),
            scale_small_difference(1.0 - compute_size_ratio(size, allele.size)),
            scale_small_difference(
                compute_signature_median(&|signature| (signature.size - size).abs()) as f32 / size.max(1) as f32,
            ),
            scale_threshold_distance(size),
            scale_length(compute_signature_median(&|signature| signature.sum_breakpoint_offsets(allele))),
            compute_signature_median(&|signature| {
                Interval::new(signature.breakpoints[0], signature.breakpoints[1]).distance_to(allele.get_span())
            })
            .min(1_000) as f32
                / 500.0,
            scale_length(compute_signature_median(&|signature| (signature.breakpoints[0] - start).abs())),
            scale_length(compute_signature_median(&|signature| signature.anchor.min(1_500))),
            compute_signature_mean(&|signature| f32::from(signature.indel_count - 1)),
            compute_signature_mean(&|signature| encode_flag(signature.split)),
            compute_signature_mean(&|signature| f32::from(signature.mapq.min(60)) / 60.0),
            compute_alt_fraction(&|observation| observation.single_indel_ratio >= 0.7),
            compute_alt_fraction(&|observation| observation.single_indel_ratio >= 0.93),
            scale_count(self.count_observations(|observation| {
                observation.support == ReadSupport::Alt && observation.single_indel_ratio >= 0.85
            })),
            compute_alt_fraction(&|observation| observation.chain_count > 1),
            2.0 * reverse_fraction.min(1.0 - reverse_fraction),
            scale_count(junction_counts[0].min(junction_counts[1])),
            scale_count(
                self.count_observations(|observation| {
                    observation.support == ReadSupport::Alt && observation.spans_flanks
                }),
            ),
        ]
    }

    /// Evidence that the supporting reads are mismapped. Reads from a paralog that the reference lacks have a higher
    /// indel rate, and are clipped at the ends of the copy.
    pub(super) fn encode_mismapping(&self) -> [f32; MISMAPPING_NAMES.len()] {
        let [alt_reads, non_alt_reads] =
            [ReadSupport::Alt, ReadSupport::NonAlt].map(|support| self.evidence.select_by_support(support));
        let alt_count = alt_reads.clone().count();
        if alt_count == 0 || self.evidence.short_read_summary.is_some() {
            return [0.0; _];
        }
        let indel_rates = [alt_reads.clone(), non_alt_reads.clone()]
            .map(|reads| compute_median(reads.map(|observation| observation.indel_rate + 1e-3)));
        let rate_log_ratio =
            indel_rates[0].zip(indel_rates[1]).map_or(0.0, |(alt_rate, non_alt_rate)| (alt_rate / non_alt_rate).ln());
        let [clipped_count, both_clipped_count] = [1, 2].map(|end_count| {
            alt_reads.clone().filter(|observation| observation.count_clipped_ends() >= end_count).count()
        });
        let unclipped_non_alt_count =
            non_alt_reads.clone().filter(|observation| observation.count_clipped_ends() == 0).count();
        let clipped_non_alt_fraction = 1.0 - compute_fraction(unclipped_non_alt_count, non_alt_reads.count());
        let compute_aligned_fraction = |observation: &Observation| {
            observation.length as f32 / (observation.length + observation.overhangs.iter().sum::<i64>()).max(1) as f32
        };
        let anchored_count =
            self.get_alt_signatures().filter(|signature| signature.anchor >= MIN_ANCHOR_LENGTH).count();
        let unaligned_fraction = 1.0 - compute_median(alt_reads.map(compute_aligned_fraction)).unwrap_or(1.0);
        [
            rate_log_ratio,
            rate_log_ratio * scale_count(alt_count),
            compute_fraction(clipped_count, alt_count),
            compute_fraction(both_clipped_count, alt_count),
            scale_count(alt_count - clipped_count),
            scale_count(unclipped_non_alt_count),
            compute_fraction(alt_count - clipped_count, alt_count - clipped_count + unclipped_non_alt_count),
            clipped_non_alt_fraction,
            unaligned_fraction,
            scale_count(anchored_count),
            compute_fraction(anchored_count, alt_count),
            compute_fraction(
                self.count_observations(|observation| observation.chain_count > 1),
                self.evidence.observations.len(),
            ),
        ]
    }

    /// The best split of the supporting reads into a shorter and a longer allele.
    pub(super) fn encode_size_split(&self) -> [f32; LENGTH_SPLIT_NAMES.len()] {
        find_best_split(self.get_alt_signatures().map(|signature| signature.size))
    }

    /// The spread of the supporting reads' sizes, relative to the length tolerance. Quantiles, so that one outlier does
    /// not indicate a second allele.
    pub(super) fn encode_size_spread(&self) -> [f32; LENGTH_SPREAD_NAMES.len()] {
        let mut sizes: Vec<_> = self.get_alt_signatures().map(|signature| signature.size).collect();
        sizes.sort_unstable();
        let Some(&median) = sizes.get(sizes.len() / 2) else { return [0.0; _] };
        let expected = compute_length_tolerance(median, self.evidence.indel_rate) as f32;
        [15, 25, 35].map(|percent| {
            let trimmed_count = sizes.len() * percent / 100;
            (4.0 * (sizes[sizes.len() - 1 - trimmed_count] - sizes[trimmed_count]) as f32 / expected).ln_1p() / 1.5
        })
    }
}

/// The `LENGTH_SPLIT_NAMES` features of the two-class split of `sizes` with the maximum between-class variance.
pub(super) fn find_best_split(sizes: impl Iterator<Item = i64>) -> [f32; 4] {
    let mut sizes: Vec<_> = sizes.map(|size| size as f64).collect();
    sizes.sort_by(f64::total_cmp);
    let (count, total) = (sizes.len() as f64, sizes.iter().sum::<f64>());
    let mean = total / count;
    let total_sum_of_squares: f64 = sizes.iter().map(|size| (size - mean).powi(2)).sum();
    let (mut best, mut max_between_sum_of_squares, mut prefix_sum) = ([0.0; 4], 0.0, 0.0);
    for split_index in 1..sizes.len() {
        prefix_sum += sizes[split_index - 1];
        let (short_count, long_count) = (split_index as f64, count - split_index as f64);
        let mean_difference = (total - prefix_sum) / long_count - prefix_sum / short_count;
        let between_sum_of_squares = mean_difference * mean_difference * short_count * long_count / count;
        if between_sum_of_squares > max_between_sum_of_squares {
            max_between_sum_of_squares = between_sum_of_squares;
            let within_deviation = ((total_sum_of_squares - between_sum_of_squares).max(0.0) / count + 1.0).sqrt();
            let minor_count = split_index.min(sizes.len() - split_index);
            best = [
                scale_small_difference((mean_difference / mean) as f32),
                (mean_difference / within_deviation).ln_1p() as f32 / 2.0,
                scale_count(minor_count),
                compute_fraction(2 * minor_count, sizes.len()),
            ];
        }
    }
    best
}
