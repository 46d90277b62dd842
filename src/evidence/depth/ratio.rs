//! The depth ratio of a deletion or duplication of any size, with its standard error.

use super::sampling::{FLANK_OFFSETS, list_tiles_beside, list_tiles_inside};
use super::{MIN_RELATIVE_CHANGE, compute_mean, find_inlier_range, is_ambiguous};
use crate::genome::{ContigDictionary, Interval};
use crate::io::alignment::{BIN_LENGTH, TILE_LENGTH, TileId, Tiles};
use crate::variant::{Candidate, LARGE_SV_THRESHOLD, SvAllele, SvType};

/// A shorter event has about as few reads inside it as at its breakpoints.
const MIN_LENGTH: i64 = 500;
/// For a record that states a junction. These tiles are in the same BAM blocks as its breakpoints.
const NEAR_FLANK_OFFSETS: [i64; 3] = [TILE_LENGTH + 100, 2 * TILE_LENGTH + 100, 3 * TILE_LENGTH + 100];
/// The relative deviation of depth that no number of reads averages out.
const MIN_SYSTEMATIC_ERROR: f32 = 0.05;
/// The standard deviation of the prior on the slope of log depth against GC fraction.
const GC_SLOPE_DEVIATION: f32 = 2.0;
const MIN_Z_SCORE: f32 = 4.0;
/// Student's t distribution allows for the rare local biases that real libraries have.
const DEGREES_OF_FREEDOM: f32 = 12.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct DepthRatio {
    /// The mean depth inside over that of the flanks.
    pub ratio: f32,
    /// The relative variances of `ratio`: from sampling reads inside at the flanks' depth, and from all else.
    inside_variance: f32,
    other_variance: f32,
    /// Whether depth differs from `ratio`'s side of 1 in most of the event, and returns on both of its sides.
    is_bounded: bool,
}

/// The usable bins of one tile.
#[derive(Clone, Copy)]
struct DepthSample {
    interval: Interval,
    depth: f32,
    gc_fraction: Option<f32>,
}

/// Where depth is sampled: inside the event, then in each flank from the nearest tile outward.
fn list_sample_tiles(candidate: &Candidate, contigs: &ContigDictionary) -> [Vec<TileId>; 3] {
    let allele = &candidate.allele;
    let (contig, span) = (allele.breakpoints[0].contig, allele.get_span());
    // The reads may revise a replacement from an insertion to a deletion.
    if allele.get_length_change().is_none() || candidate.is_breakend || span.len() < MIN_LENGTH {
        return Default::default();
    }
    let flank_offsets = match () {
        () if span.len() > LARGE_SV_THRESHOLD => FLANK_OFFSETS.to_vec(),
        // A read-depth caller's breakpoints are imprecise, and the flanks are all the evidence.
        () if candidate.claims_only_depth() => {
            let step = (span.len() / 3).clamp(TILE_LENGTH, FLANK_OFFSETS[1] - FLANK_OFFSETS[0]);
            (0..6).map(|index| step * 3 / 2 + index * step).collect()
        }
        () => NEAR_FLANK_OFFSETS.to_vec(),
    };

    let inside = match span.len() / TILE_LENGTH < 16 {
        true => TileId::list_covering(contig, span).collect(),
        false => list_tiles_inside(allele, contigs),
    };
    let list_flank_tiles = |index, direction| list_tiles_beside(allele, index, direction, &flank_offsets, contigs);
    [inside, list_flank_tiles(0, -1), list_flank_tiles(1, 1)]
}

impl DepthSample {
    /// Uses the bins within `bounds` that have no reference gap and few reads of MAPQ 0.
    fn new(id: TileId, bounds: Interval, tiles: &Tiles) -> Option<Self> {
        let (tile, start) = (&tiles[id], id.get_interval().start);
        let get_bases =
            |bin: Interval| tile.reference_bases.get((bin.start - start) as usize..(bin.end - start) as usize);
        let bins: Vec<_> = (tile.coverage.iter_bins(id.get_interval()))
            .filter(|bin| bounds.contains_interval(bin.interval) && !is_ambiguous(bin.depth, bin.mapq_0_depth))
            .filter(|bin| get_bases(bin.interval).is_none_or(|bases| !bases.contains(&b'N')))
            .collect();
        let compute_gc =
            |bases: &[u8]| bases.iter().filter(|base| b"GC".contains(base)).count() as f32 / BIN_LENGTH as f32;
        let first_offset = bins.first()?.interval.start;
        Some(Self {
            interval: Interval::new(first_offset, first_offset + BIN_LENGTH * bins.len() as i64),
            depth: compute_mean(bins.iter().map(|bin| bin.depth))?,
            gc_fraction: compute_mean(bins.iter().filter_map(|bin| get_bases(bin.interval).map(compute_gc))),
        })
    }
}

impl DepthRatio {
    pub fn list_tiles(candidate: &Candidate, contigs: &ContigDictionary) -> impl Iterator<Item = TileId> + use<> {
        list_sample_tiles(candidate, contigs).into_iter().flatten()
    }

    /// `None` unless the flanks have uniform coverage, and most of the event is mappable. `fragment_length` is the
    /// number of bases that one read or pair covers.
    pub fn measure_depth(
        candidate: &Candidate,
        fragment_length: i64,
        tiles: &Tiles,
        contigs: &ContigDictionary,
    ) -> Option<Self> {
        let (span, contig) = (candidate.allele.get_span(), candidate.allele.breakpoints[0].contig);
        if candidate.allele.sv_type == SvType::Insertion {
            return None;
        }
        let [inside_tiles, left_tiles, right_tiles] = list_sample_tiles(candidate, contigs);
        let collect_samples = |ids: &[TileId], bounds| -> Vec<_> {
            ids.iter().filter_map(|&id| DepthSample::new(id, bounds, tiles)).collect()
        };
        let mut inside = collect_samples(&inside_tiles, span);
        let mut flanks =
            [left_tiles, right_tiles].map(|ids| collect_samples(&ids, Interval::new(0, contigs.get_length(contig))));
        let inlier_range = find_inlier_range(flanks.iter().flatten().map(|sample| sample.depth))?;
        flanks.iter_mut().for_each(|flank| flank.retain(|sample| inlier_range.contains(&sample.depth)));
        let sampled_length: i64 = inside_tiles.iter().map(|id| id.get_interval().compute_overlap(span)).sum();
        if 4 * sum_lengths(&inside) < sampled_length {
            return None;
        }
        correct_gc_bias(&mut inside, &mut flanks);

        let flank_samples = flanks.concat();
        let flank_depth = compute_mean_depth(&flank_samples)?;
        let count_fragments = |samples: &[DepthSample]| {
            flank_depth * compute_covered_length(samples, fragment_length) as f32 / fragment_length as f32
        };
        let tile_variance =
            compute_mean(flank_samples.iter().map(|sample| (sample.depth / flank_depth - 1.0).powi(2)))?;
        let excess_variance = (tile_variance - count_fragments(&flank_samples[..1]).recip()).max(0.0);
        let ratio = compute_mean_depth(&inside)? / flank_depth;
        let is_changed = |depth: f32, reference_depth: f32| {
            (depth - reference_depth) * (ratio - 1.0).signum() >= MIN_RELATIVE_CHANGE * reference_depth
        };
        let changed_length: i64 = inside
            .iter()
            .filter(|sample| is_changed(sample.depth, flank_depth))
            .map(|sample| sample.interval.len())
            .sum();
        Some(Self {
            ratio,
            inside_variance: count_fragments(&inside).recip() + excess_variance / inside.len().min(4) as f32,
            other_variance: count_fragments(&flank_samples).recip() + MIN_SYSTEMATIC_ERROR.powi(2),
            is_bounded: 4 * changed_length >= 3 * sum_lengths(&inside)
                && flanks.iter().all(|flank| {
                    // Inside a longer event, the nearest samples are changed too.
                    let nearer_half = &flank[..flank.len() / 2 + usize::from(flank.len() == 1)];
                    compute_mean_depth(nearer_half).is_some_and(|depth| is_changed(ratio * flank_depth, depth))
                }),
        })
    }

    /// The log-likelihood of the measured ratio if the true one is `expected_ratio`, up to a constant.
    pub fn compute_log_likelihood(&self, expected_ratio: f32) -> f32 {
        // A few reads are mismapped even into a homozygous deletion.
        let level = expected_ratio.max(0.1);
        let variance = level * self.inside_variance + level.max(0.5).powi(2) * self.other_variance;
        let squared_z_score = (self.ratio - expected_ratio).powi(2) / variance;
        -variance.ln() / 2.0 - (DEGREES_OF_FREEDOM + 1.0) / 2.0 * (squared_z_score / DEGREES_OF_FREEDOM).ln_1p()
    }

    /// The log-likelihood ratio of `allele` in at least `min_fraction` of the DNA, against unchanged depth.
    pub fn compute_log_odds(&self, allele: &SvAllele, min_fraction: f32) -> f32 {
        let change = ((self.ratio - 1.0) * allele.get_length_sign()).max(min_fraction);
        self.compute_log_likelihood(1.0 + change * allele.get_length_sign()) - self.compute_log_likelihood(1.0)
    }

    /// As `compute_log_odds` for a germline allele; `None` unless the change has the extent of `allele`.
    pub fn compute_bounded_log_odds(&self, allele: &SvAllele) -> Option<f32> {
        self.is_bounded.then(|| self.compute_log_odds(allele, 0.5))
    }

    /// Whether depth changes in the direction of `allele`, over its extent and no further, by `MIN_Z_SCORE`.
    pub fn has_significant_change(&self, allele: &SvAllele) -> bool {
        let change = (self.ratio - 1.0) * allele.get_length_sign();
        self.is_bounded && change >= MIN_Z_SCORE * (self.inside_variance + self.other_variance).sqrt()
    }
}

fn sum_lengths(samples: &[DepthSample]) -> i64 {
    samples.iter().map(|sample| sample.interval.len()).sum()
}

fn compute_mean_depth(samples: &[DepthSample]) -> Option<f32> {
    let base_count: f32 = samples.iter().map(|sample| sample.depth * sample.interval.len() as f32).sum();
    (!samples.is_empty()).then(|| base_count / sum_lengths(samples) as f32)
}

/// The length of sequence whose fragments are independent observations of the depth in `samples`.
fn compute_covered_length(samples: &[DepthSample], fragment_length: i64) -> i64 {
    let mut intervals: Vec<_> = samples.iter().map(|sample| sample.interval).collect();
    intervals.sort_by_key(|interval| interval.start);
    let gaps = intervals.array_windows().map(|[left, right]| left.distance_to(*right).min(fragment_length));
    // A fragment that overlaps only an end contributes less than a whole observation.
    (sum_lengths(samples) + gaps.sum::<i64>() + fragment_length / 3).max(fragment_length)
}

/// Divides out a log-linear dependence of depth on GC content, fitted within the event and within its flanks.
fn correct_gc_bias(inside: &mut [DepthSample], flanks: &mut [Vec<DepthSample>; 2]) -> Option<()> {
    let flank_samples = flanks.concat();
    let mut points = Vec::new();
    for samples in [&*inside, &flank_samples] {
        let mean_gc = compute_mean(samples.iter().filter_map(|sample| sample.gc_fraction))?;
        let mean_depth = compute_mean_depth(samples).filter(|&depth| depth >= super::MIN_FLANK_DEPTH);
        points.extend(
            samples
                .iter()
                .filter_map(|sample| Some((sample.gc_fraction? - mean_gc, (sample.depth / mean_depth?).max(0.1).ln()))),
        );
    }
    let sum_points =
        |compute_term: &dyn Fn(f32, f32) -> f32| points.iter().map(|&(x, y)| compute_term(x, y)).sum::<f32>();
    let (gc_variation, covariation) = (sum_points(&|x, _| x * x), sum_points(&|x, y| x * y));
    let unshrunk_slope = covariation / (gc_variation + 1e-6);
    let residual_variance = sum_points(&|x, y| (y - unshrunk_slope * x).powi(2)) / (points.len().max(4) - 3) as f32;
    let slope = covariation / (gc_variation + residual_variance / GC_SLOPE_DEVIATION.powi(2) + 1e-6);
    let flank_gc = compute_mean(flank_samples.iter().filter_map(|sample| sample.gc_fraction))?;
    for sample in inside.iter_mut().chain(flanks.iter_mut().flatten()) {
        sample.depth /= (slope * (sample.gc_fraction? - flank_gc)).exp();
    }
    Some(())
}
