//! Features of read depth and of aggregate short-read evidence.

use super::FeatureContext;
use super::scale::*;
use crate::evidence::{LocalDepth, Observation, ReadSupport, ShortReadSummary, SizeLikelihoods, compute_median};
use crate::variant::{SvAllele, SvType};

pub(super) const DEPTH_NAMES: [&str; 8] = [
    "is_measured",
    "flank",
    "mean_change",
    "median_change",
    "min_change",
    "max_change",
    "z_score",
    "heterozygous_step",
];

pub(super) const FLANK_DEPTH_NAMES: [&str; 3] = ["min_change", "max_change", "changed_fraction"];

pub(super) const SHORT_READ_NAMES: [&str; 15] = [
    "is_short",
    "length_over_deviation",
    "pair_count",
    "split_count",
    "pair_fraction",
    "split_fraction",
    "straddling_count",
    "mean_log_ratio",
    "total_log_ratio",
    "min_clip_count",
    "max_clip_count",
    "min_clip_fraction",
    "max_clip_fraction",
    "min_discordant_fraction",
    "max_discordant_fraction",
];

pub(super) const BACKGROUND_NAMES: [&str; 2] = ["clipped_fraction", "discordant_fraction"];

pub(super) const LOCAL_DEPTH_NAMES: [&str; 7] = [
    "is_measured",
    "change",
    "signed_change",
    "informative_ratio",
    "adjacent_ratio",
    "flank_ratio",
    "straddling_ratio",
];

pub(super) const INSERT_SIZE_NAMES: [&str; 19] = [
    "log_ratio_x0",
    "log_ratio_x0_4",
    "log_ratio_x0_65",
    "log_ratio_x1_5",
    "log_ratio_x2",
    "log_ratio_x3",
    "homozygous_log_ratio",
    "smaller_indel_count",
    "similar_indel_count",
    "larger_indel_count",
    "opposite_indel_count",
    "similar_indel_fraction",
    "clip_count",
    "clip_fraction",
    "has_clip_peaks",
    "clip_peak_offset",
    "clip_peak_distance",
    "clip_peak_order",
    "high_mapq_fraction",
];

impl FeatureContext<'_> {
    pub(super) fn encode_short_reads(&self) -> [f32; SHORT_READ_NAMES.len()] {
        let Some(summary) = &self.evidence.short_read_summary else { return [0.0; _] };
        let ShortReadSummary {
            insert_size_deviation,
            spanning_pair_count,
            mean_pair_log_ratio,
            clip_cluster_sizes,
            discordant_counts,
            ..
        } = *summary;
        let pair_count = self
            .count_observations(|observation| observation.support == ReadSupport::Alt && observation.is_pair_signature);
        let split_count = self.count_observations(|observation| observation.get_aligned_signature().is_some());
        let informative_count =
            self.count_observations(|observation| observation.support != ReadSupport::Uninformative);
        let scale_fraction = |read_count: usize| compute_fraction(read_count, informative_count).sqrt().min(2.0);
        [
            1.0,
            (self.get_allele().size as f32 / insert_size_deviation).clamp(0.1, 10.0).ln() / 2.0,
            scale_count(pair_count),
            scale_count(split_count),
            scale_fraction(pair_count),
            scale_fraction(split_count),
            scale_count(spanning_pair_count),
            mean_pair_log_ratio / 2.0,
            (mean_pair_log_ratio * spanning_pair_count as f32 / 20.0).tanh(),
            scale_count(clip_cluster_sizes[0].min(clip_cluster_sizes[1])),
            scale_count(clip_cluster_sizes[0].max(clip_cluster_sizes[1])),
            scale_fraction(clip_cluster_sizes[0].min(clip_cluster_sizes[1])),
            scale_fraction(clip_cluster_sizes[0].max(clip_cluster_sizes[1])),
            scale_fraction(discordant_counts[0].min(discordant_counts[1])),
            scale_fraction(discordant_counts[0].max(discordant_counts[1])),
        ]
    }

    pub(super) fn encode_background(&self) -> [f32; BACKGROUND_NAMES.len()] {
        self.evidence
            .short_read_summary
            .as_ref()
            .map_or([0.0; _], |summary| summary.background_fractions.map(|fraction| 3.0 * fraction.sqrt()))
    }

    pub(super) fn encode_local_depth(&self) -> [f32; LOCAL_DEPTH_NAMES.len()] {
        let Some(summary) = &self.evidence.short_read_summary else { return [0.0; _] };
        let Some(LocalDepth { inside, adjacent, near_flank, far_flank }) = summary.depth else { return [0.0; _] };
        let allele = self.get_allele();
        let change = if allele.sv_type == SvType::Insertion { 0.0 } else { (inside / near_flank - 1.0).min(1.5) };
        let informative =
            self.count_observations(|observation| observation.support != ReadSupport::Uninformative) as f32;
        [
            1.0,
            2.0 * change,
            2.0 * change * allele.get_length_sign(),
            (informative / near_flank).ln_1p(),
            // The reads of an expanded repeat increase depth on the reference copy.
            2.0 * ((adjacent + 1.0) / (far_flank + 1.0)).ln(),
            3.0 * (near_flank / far_flank).ln(),
            (summary.spanning_pair_count as f32 / far_flank).ln_1p(),
        ]
    }

    /// Short-read evidence for another size, or for a length change of the opposite sign.
    pub(super) fn encode_size_likelihoods(&self) -> [f32; INSERT_SIZE_NAMES.len()] {
        let Some(summary) = &self.evidence.short_read_summary else { return [0.0; _] };
        let ShortReadSummary {
            size_likelihoods: SizeLikelihoods { log_ratios, homozygous, indel_counts, high_mapq_fraction },
            clipped_end_count,
            clip_cluster_offsets,
            ..
        } = *summary;

        let [ratio_x0, ratio_x0_4, ratio_x0_65, ratio_x1_5, ratio_x2, ratio_x3] = log_ratios.map(scale_signed);
        let [smaller, similar, larger, opposite] = indel_counts.map(scale_count);
        let allele = self.get_allele();
        let [peak_offset, peak_distance, peak_order] =
            clip_cluster_offsets.map_or([0.0; 3], |[right_clip_peak, left_clip_peak]| {
                let get_breakpoint_distance = |peak: i64| {
                    allele
                        .breakpoints
                        .iter()
                        .map(|breakpoint| (breakpoint.offset - peak).abs())
                        .min()
                        .unwrap_or_default()
                };
                let separation = left_clip_peak - right_clip_peak;
                [
                    scale_length(get_breakpoint_distance(right_clip_peak) + get_breakpoint_distance(left_clip_peak)),
                    compute_log_ratio(separation.abs(), allele.size),
                    separation.signum() as f32,
                ]
            });
        let alt_count = self.count_observations(Observation::supports_alt);
        [
            ratio_x0,
            ratio_x0_4,
            ratio_x0_65,
            ratio_x1_5,
            ratio_x2,
            ratio_x3,
            scale_signed(homozygous),
            smaller,
            similar,
            larger,
            opposite,
            compute_fraction(indel_counts[1], indel_counts.iter().sum()),
            scale_count(clipped_end_count),
            compute_fraction(clipped_end_count, clipped_end_count + alt_count),
            encode_flag(clip_cluster_offsets.is_some()),
            peak_offset,
            peak_distance,
            peak_order,
            high_mapq_fraction,
        ]
    }

    pub(super) fn encode_depth(&self) -> [f32; DEPTH_NAMES.len()] {
        let (Some(depth), allele) = (&self.evidence.depth, self.get_allele()) else { return [0.0; _] };
        let scale_change = |inside: f32| scale_depth_change(inside, depth.flank, allele);
        let inside_depths = || depth.inside.iter().copied();
        let mean = depth.compute_inside_mean();
        [
            1.0,
            scale_count(depth.flank as usize),
            scale_change(mean),
            scale_change(compute_median(inside_depths()).unwrap_or_default()),
            inside_depths().map(scale_change).fold(f32::MAX, f32::min),
            inside_depths().map(scale_change).fold(f32::MIN, f32::max),
            // About a quarter of the change's z-score.
            (scale_change(mean) * depth.flank.sqrt() / 5.0).clamp(-2.0, 2.0),
            (4.0 * (scale_change(mean) - 0.55)).tanh(),
        ]
    }

    /// The depth change against each flank separately, since one flank may contain another SV.
    pub(super) fn encode_flank_depth(&self) -> [f32; FLANK_DEPTH_NAMES.len()] {
        let (Some(depth), allele) = (&self.evidence.depth, self.get_allele()) else { return [0.0; _] };
        let [left, right] = depth.sides.map(|side| scale_depth_change(depth.compute_inside_mean(), side, allele));
        let changed_count = depth
            .inside
            .iter()
            .filter(|&&depth_sample| scale_depth_change(depth_sample, depth.flank, allele) > 0.5)
            .count();
        [left.min(right), left.max(right), compute_fraction(changed_count, depth.inside.len())]
    }
}

/// 1 for the depth change of a heterozygous `allele`; negative for a change in the opposite direction.
fn scale_depth_change(inside: f32, flank: f32, allele: &SvAllele) -> f32 {
    (2.0 * allele.get_length_sign() * (inside / flank - 1.0)).clamp(-2.0, 3.0)
}
