//! The features of one read, which the network pools.

use super::FeatureContext;
use super::scale::*;
use crate::evidence::{Observation, ReadSupport};
use crate::variant::compute_size_ratio;

pub(super) const READ_NAMES: [&str; 23] = [
    "is_non_alt",
    "is_clipped",
    "mapq",
    "indel_rate",
    "extra_segment_count",
    "spans_flanks",
    "is_pair_signature",
    "has_clip",
    "clip_log_ratio",
    "single_indel_ratio",
    "is_novel",
    "has_signature",
    "length_log_ratio",
    "length_difference",
    "extra_indel_count",
    "breakpoint_offset",
    "is_split",
    "anchor_length",
    "spans_cluster",
    "net_log_ratio",
    "gross_log_ratio",
    "has_haplotype",
    "haplotype_has_candidate",
];

impl FeatureContext<'_> {
    pub(super) fn encode_read(&self, observation: &Observation) -> [f32; READ_NAMES.len()] {
        let allele = self.get_allele();
        let length_change = allele.get_length_change().unwrap_or(0);
        let [
            has_signature,
            length_log_ratio,
            length_difference,
            extra_indel_count,
            breakpoint_offset,
            is_split,
            anchor_length,
        ] = observation.signature.map_or([0.0; 7], |signature| {
            [
                1.0,
                compute_log_ratio(signature.size, allele.size),
                scale_small_difference(1.0 - compute_size_ratio(signature.size, allele.size)),
                f32::from(signature.indel_count - 1) / 2.0,
                scale_length(signature.sum_breakpoint_offsets(allele)),
                encode_flag(signature.split),
                scale_length(signature.anchor.min(1_500)),
            ]
        });
        let [spans_cluster, net_log_ratio, gross_log_ratio, has_haplotype, haplotype_has_candidate] =
            self.cluster.find_spanning_read(observation.read_index).map_or([0.0; 5], |read| {
                let haplotype_has_candidate = read
                    .haplotype_index
                    .is_some_and(|index| self.analysis.assignments[index].candidate_indices.contains(&self.index));
                [
                    1.0,
                    compute_net_log_ratio(read.net_length_change, length_change),
                    compute_log_ratio(read.indels.iter().map(|indel| indel.length_change.abs()).sum(), allele.size),
                    encode_flag(read.haplotype_index.is_some()),
                    encode_flag(haplotype_has_candidate),
                ]
            });
        [
            encode_flag(observation.support == ReadSupport::NonAlt),
            encode_flag(observation.support == ReadSupport::Clipped),
            f32::from(observation.mapq.min(60)) / 60.0,
            scale_indel_rate(observation.indel_rate),
            scale_count(observation.segment_count.min(6) - 1),
            encode_flag(observation.spans_flanks),
            encode_flag(observation.is_pair_signature),
            encode_flag(observation.clip_length > 0),
            if observation.clip_length > 0 { compute_log_ratio(observation.clip_length, allele.size) } else { 0.0 },
            observation.single_indel_ratio,
            encode_flag(self.rank.novel_reads.binary_search(&observation.read_index).is_ok()),
            has_signature,
            length_log_ratio,
            length_difference,
            extra_indel_count,
            breakpoint_offset,
            is_split,
            anchor_length,
            spans_cluster,
            net_log_ratio,
            gross_log_ratio,
            has_haplotype,
            haplotype_has_candidate,
        ]
    }
}
