//! Features of the haplotype lengths that short reads imply, and of the depth ratio.

use super::FeatureContext;
use super::scale::*;
use crate::evidence::{HaplotypeLengths, LengthPosterior, Observation};

pub(super) const REPEAT_NAMES: [&str; 7] = [
    "is_measured",
    "is_repeat",
    "length",
    "size_over_length",
    "anchored_count",
    "spanning_fraction",
    "contradicting_fraction",
];
pub(super) const POSTERIOR_NAMES: [&str; 5] = ["present", "homozygous", "unchanged", "smaller", "larger"];
pub(super) const REPEAT_DEPTH_NAMES: [&str; 9] = [
    "is_measured",
    "change_over_size",
    "change_z_score",
    "size_z_score",
    "log_ratio",
    "flank_deviation",
    "gc_difference",
    "mapq_0_fraction",
    "is_partial",
];
pub(super) const DEPTH_RATIO_NAMES: [&str; 3] = ["is_measured", "signed_change", "log_odds"];

impl FeatureContext<'_> {
    fn get_haplotype_lengths(&self) -> Option<&HaplotypeLengths> {
        self.evidence.short_read_summary.as_ref()?.haplotype_lengths.as_ref()
    }

    pub(super) fn encode_repeat(&self) -> [f32; REPEAT_NAMES.len()] {
        let Some(lengths) = self.get_haplotype_lengths() else { return [0.0; _] };
        let is_repeat = encode_flag(lengths.repeat_length > 0);
        let contradicting_count = self.count_observations(Observation::contradicts_alt);
        [
            1.0,
            is_repeat,
            scale_length(lengths.repeat_length),
            is_repeat * compute_log_ratio(self.get_allele().size, lengths.repeat_length) / 2.0,
            scale_count(lengths.anchored_read_count) / 2.0,
            compute_fraction(lengths.spanning_read_count, lengths.anchored_read_count).sqrt(),
            compute_fraction(
                contradicting_count,
                contradicting_count + 1 + self.count_observations(Observation::supports_alt),
            ),
        ]
    }

    pub(super) fn encode_pair_posterior(&self) -> [f32; POSTERIOR_NAMES.len()] {
        self.get_haplotype_lengths().map_or([0.0; _], |lengths| encode_posterior(lengths.from_pairs))
    }

    pub(super) fn encode_joint_posterior(&self) -> [f32; POSTERIOR_NAMES.len()] {
        let lengths = self.get_haplotype_lengths().filter(|lengths| lengths.depth.is_some());
        lengths.map_or([0.0; _], |lengths| encode_posterior(lengths.from_pairs_and_depth))
    }

    pub(super) fn encode_repeat_depth(&self) -> [f32; REPEAT_DEPTH_NAMES.len()] {
        let Some(depth) = self.get_haplotype_lengths().and_then(|lengths| lengths.depth) else { return [0.0; _] };
        let allele = self.get_allele();
        let (change, size) = (depth.length_change * allele.get_length_sign(), allele.size as f32);
        [
            1.0,
            scale_signed(2.0 * change / size),
            scale_signed(change / depth.standard_error),
            scale_signed(size / depth.standard_error),
            (depth.ratio + 0.1).ln(),
            4.0 * depth.flank_deviation,
            6.0 * depth.gc_difference,
            depth.mapq_0_fraction,
            encode_flag(depth.is_partial),
        ]
    }

    pub(super) fn encode_depth_ratio(&self) -> [f32; DEPTH_RATIO_NAMES.len()] {
        let (Some(depth), allele) = (self.evidence.depth_ratio, self.get_allele()) else { return [0.0; _] };
        [
            1.0,
            scale_signed(3.0 * (depth.ratio - 1.0) * allele.get_length_sign()),
            scale_signed(depth.compute_log_odds(allele, 0.5)),
        ]
    }
}

fn encode_posterior(posterior: LengthPosterior) -> [f32; POSTERIOR_NAMES.len()] {
    let [unchanged, smaller, larger] = posterior.mismatch_probabilities;
    [
        scale_signed(posterior.presence_log_odds),
        scale_signed(posterior.homozygosity_log_odds),
        unchanged,
        smaller,
        larger,
    ]
}
