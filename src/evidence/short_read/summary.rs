//! Aggregate short-read evidence at an SV: clip clusters, discordant pairs, insert sizes and depth.

use super::insert_size::{LOG_RATIO_THRESHOLD, Libraries};

use super::{HaplotypeLengths, MIN_ANCHOR_LENGTH, MIN_CLIP, SEARCH_RADIUS, SUMMARY_RADIUS, SizeLikelihoods};
use crate::genome::{ContigDictionary, GenomicPosition, Interval};
use crate::io::alignment::Alignment;
use crate::variant::SvAllele;

/// About the length of a read.
const ADJACENT_LENGTH: i64 = 150;

#[derive(Clone, Copy, Default)]
pub struct ShortReadSummary {
    /// The standard deviation of the insert size.
    pub insert_size_deviation: f32,
    /// The number of pairs that span the SV, and their mean log-likelihood ratio of ALT to REF.
    pub spanning_pair_count: usize,
    pub mean_pair_log_ratio: f32,
    /// The maximum number of reads clipped at one position: right clips, then left clips.
    pub clip_cluster_sizes: [usize; 2],
    /// The number of clips near the breakpoints, and the offsets of the clusters in `clip_cluster_sizes`.
    pub clipped_end_count: usize,
    pub clip_cluster_offsets: Option<[i64; 2]>,
    /// The numbers of forward and of reverse discordant reads that face a breakpoint.
    pub discordant_counts: [usize; 2],
    /// `None` unless flank coverage is uniform.
    pub depth: Option<LocalDepth>,
    /// The fractions of clipped and of discordant reads among those that face away from the SV, which are artefacts.
    pub background_fractions: [f32; 2],
    pub size_likelihoods: SizeLikelihoods,
    /// `None` unless the SV is an indel with a short span.
    pub haplotype_lengths: Option<HaplotypeLengths>,
}

/// Mean depth inside the breakpoints, and at increasing distances outside them.
#[derive(Clone, Copy, Default)]
pub struct LocalDepth {
    pub inside: f32,
    pub adjacent: f32,
    pub near_flank: f32,
    pub far_flank: f32,
}

impl ShortReadSummary {
    pub(super) fn new(
        records: &[(usize, &Alignment)],
        allele: &SvAllele,
        libraries: &Libraries,
        contigs: &ContigDictionary,
    ) -> Self {
        let mut summary = Self { insert_size_deviation: libraries.main.deviation, ..Self::default() };
        let [first, last] = allele.breakpoints;
        let width =
            if first.contig == last.contig { (last.offset - first.offset).min(SUMMARY_RADIUS) } else { SUMMARY_RADIUS };
        let (mut depth, mut lengths) = (LocalDepth::default(), Vec::new());
        let mut clips = [Vec::new(), Vec::new()];
        let (mut background_count, mut background_counts) = (0, [0; 2]);
        for (_, record) in records {
            let segment = &record.segment;
            let count_covered_bases =
                |breakpoint: GenomicPosition, offsets: Interval| match breakpoint.contig == segment.contig {
                    true => segment.get_interval().compute_overlap(Interval::new(
                        breakpoint.offset + offsets.start,
                        breakpoint.offset + offsets.end,
                    )) as f32,
                    false => 0.0,
                };
            depth.inside += (count_covered_bases(first, Interval::new(0, width))
                + count_covered_bases(last, Interval::new(-width, 0)))
                / (2 * width.max(1)) as f32;
            depth.adjacent += (count_covered_bases(first, Interval::new(-ADJACENT_LENGTH, 0))
                + count_covered_bases(last, Interval::new(0, ADJACENT_LENGTH)))
                / (2 * ADJACENT_LENGTH) as f32;
            depth.near_flank += (count_covered_bases(first, Interval::new(-SUMMARY_RADIUS, 0))
                + count_covered_bases(last, Interval::new(0, SUMMARY_RADIUS)))
                / (2 * SUMMARY_RADIUS) as f32;
            depth.far_flank += (count_covered_bases(first, Interval::new(-SEARCH_RADIUS, -SUMMARY_RADIUS))
                + count_covered_bases(last, Interval::new(SUMMARY_RADIUS, SEARCH_RADIUS)))
                / (2 * (SEARCH_RADIUS - SUMMARY_RADIUS)) as f32;
            if segment.mapq == 0 {
                continue;
            }
            let to_position = |offset| GenomicPosition { contig: segment.contig, offset };
            let [left_clip, right_clip] = record.get_clip_lengths();
            for ((clips, length), offset) in
                clips.iter_mut().zip([right_clip, left_clip]).zip([segment.end, segment.start])
            {
                if length >= MIN_CLIP
                    && allele
                        .breakpoints
                        .iter()
                        .any(|breakpoint| breakpoint.distance_to(to_position(offset)) <= SUMMARY_RADIUS / 2)
                {
                    clips.push(to_position(offset));
                }
            }
            let insert_sizes = libraries.get_model(record);
            let (span, faces_left) =
                (insert_sizes.get_fragment_interval(record), insert_sizes.faces_left(segment.reverse));
            let mate_window = if faces_left {
                Interval::new(segment.end - SEARCH_RADIUS, segment.end)
            } else {
                Interval::new(segment.start, segment.start + SEARCH_RADIUS)
            };
            let faces_breakpoint = |breakpoint: &GenomicPosition| {
                breakpoint.contig == segment.contig && mate_window.distance_to(breakpoint.get_window(0)) == 0
            };
            let is_discordant = insert_sizes.is_discordant(record);
            let is_distant = |breakpoint: &GenomicPosition| {
                breakpoint.contig != segment.contig
                    || segment.get_interval().distance_to(breakpoint.get_window(SUMMARY_RADIUS / 4)) > 0
            };
            if allele.breakpoints.iter().any(faces_breakpoint) {
                summary.discordant_counts[usize::from(faces_left)] += usize::from(is_discordant);
            } else if allele.breakpoints.iter().all(is_distant) {
                background_count += 1;
                background_counts[0] += usize::from(left_clip.max(right_clip) >= MIN_CLIP);
                background_counts[1] += usize::from(is_discordant);
            }
            if let Some((span, length_change)) = span.zip(allele.get_length_change()).filter(|_| !faces_left)
                && span.start + 2 * MIN_ANCHOR_LENGTH <= first.offset
                && last.offset + 2 * MIN_ANCHOR_LENGTH <= span.end
            {
                let length = span.len();
                lengths.push(length + (libraries.main.median - insert_sizes.median) as i64);
                summary.mean_pair_log_ratio += (insert_sizes.get_negative_log_likelihood(length)
                    - insert_sizes.get_negative_log_likelihood(length + length_change))
                .clamp(-LOG_RATIO_THRESHOLD, LOG_RATIO_THRESHOLD);
            }
        }
        summary.depth =
            (depth.near_flank >= 3.0 && (0.45..=2.5).contains(&(depth.far_flank / depth.near_flank))).then_some(depth);
        summary.background_fractions = background_counts.map(|count| count as f32 / (background_count + 10) as f32);
        summary.spanning_pair_count = lengths.len();
        summary.mean_pair_log_ratio /= summary.spanning_pair_count.max(1) as f32;
        summary.clipped_end_count = clips.iter().map(Vec::len).sum();
        let clip_clusters = clips.map(|mut clips| {
            clips.sort_unstable();
            clips.chunk_by(|a, b| a == b).map(|cluster| (cluster.len(), cluster[0].offset)).max().unwrap_or_default()
        });
        summary.clip_cluster_sizes = clip_clusters.map(|(read_count, _)| read_count);
        summary.clip_cluster_offsets = (first.contig == last.contig && clip_clusters[0].0.min(clip_clusters[1].0) >= 2)
            .then(|| clip_clusters.map(|(_, offset)| offset));
        summary.size_likelihoods = SizeLikelihoods::new(records, &lengths, allele, libraries.main, contigs);
        summary
    }
}
