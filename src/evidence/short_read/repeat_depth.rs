//! The mean length change of a tandem repeat, from the number of short reads inside it.

use super::repeat::SequenceContext;
use crate::evidence::{compute_mean, compute_median};
use crate::genome::Interval;
use crate::io::alignment::Alignment;

/// Reads across an end of the repeat may have their midpoint this far outside it.
const MARGIN: i64 = 75;
const FLANK_BIN_LENGTH: i64 = 256;
const MIN_FLANK_BINS: usize = 4;
const MIN_FLANK_DEPTH: f32 = 5.0;
/// The relative error of depth that no number of reads averages out, and that per unit of GC fraction.
const MIN_SYSTEMATIC_ERROR: f32 = 0.05;
const GC_ERROR_SLOPE: f32 = 0.8;

#[derive(Clone, Copy)]
pub struct RepeatDepth {
    /// The mean length change of the haplotypes, with its standard error.
    pub length_change: f32,
    pub standard_error: f32,
    /// Depth inside over depth in the flanks.
    pub ratio: f32,
    /// The relative deviation of the flanks' depth, beyond that of sampling.
    pub flank_deviation: f32,
    /// The GC fraction inside, minus that of the whole window.
    pub gc_difference: f32,
    pub mapq_0_fraction: f32,
    /// Whether the repeat may continue beyond the window, so that only some of its reads were counted.
    pub is_partial: bool,
}

impl RepeatDepth {
    /// `None` unless the flanks have uniform coverage. Reads of any MAPQ count, since their position in `region` is irrelevant.
    pub(super) fn measure_depth(records: &[&Alignment], region: Interval, context: &SequenceContext) -> Option<Self> {
        let (window, inside) = (context.window.interval, region.add_margin(MARGIN));
        let flank_lengths = [inside.start - window.start, window.end - inside.end];
        let mut bins = flank_lengths.map(|length| vec![0.0; (length.max(0) / FLANK_BIN_LENGTH) as usize]);
        let (mut inside_bases, mut read_length) = ([0.0; 2], 0);
        for record in records.iter().filter(|record| record.mate.is_some() || record.sa_segments.is_empty()) {
            let midpoint = record.segment.start.midpoint(record.segment.end);
            let sum = match midpoint {
                _ if midpoint < inside.start => {
                    bins[0].get_mut(((inside.start - 1 - midpoint) / FLANK_BIN_LENGTH) as usize)
                }
                _ if midpoint >= inside.end => bins[1].get_mut(((midpoint - inside.end) / FLANK_BIN_LENGTH) as usize),
                _ => Some(&mut inside_bases[usize::from(record.segment.mapq == 0)]),
            };
            sum.into_iter().for_each(|sum| *sum += record.read_length as f32);
            read_length = read_length.max(record.read_length);
        }
        let mut depths: Vec<f32> = bins.iter().flatten().map(|bases| bases / FLANK_BIN_LENGTH as f32).collect();
        let (bin_count, median) = (depths.len(), compute_median(depths.iter().copied())?);
        // A flank may contain another repeat or SV.
        depths.retain(|depth| (0.4 * median..=2.0 * median).contains(depth));
        if median < MIN_FLANK_DEPTH || depths.len() < MIN_FLANK_BINS.max(bin_count * 2 / 3) {
            return None;
        }
        let flank_depth = compute_mean(depths.iter().copied())?;
        let bin_variance = compute_mean(depths.iter().map(|depth| (depth / flank_depth - 1.0).powi(2)))?;
        // Mates often fall into the same interval, so reads are not independent.
        let variance_per_base = 1.5 * read_length as f32 / flank_depth;
        let sampling_variance = variance_per_base / FLANK_BIN_LENGTH as f32;
        let flank_deviation = (bin_variance - sampling_variance).max(0.0).sqrt();
        let gc_fractions = context.compute_gc_fraction(inside).zip(context.compute_gc_fraction(window));
        let gc_difference = gc_fractions.map_or(0.0, |(inside, overall)| inside - overall);
        let relative_variance = bin_variance.max(sampling_variance) / depths.len() as f32
            + [MIN_SYSTEMATIC_ERROR, flank_deviation, GC_ERROR_SLOPE * gc_difference]
                .map(|error| error * error)
                .iter()
                .sum::<f32>();
        let (reference_length, length) = (inside.len() as f32, (inside_bases[0] + inside_bases[1]) / flank_depth);
        let mean_length = length.midpoint(reference_length);
        Some(Self {
            length_change: length - reference_length,
            standard_error: (mean_length * variance_per_base + mean_length.powi(2) * relative_variance).sqrt(),
            ratio: length / reference_length,
            flank_deviation,
            gc_difference,
            mapq_0_fraction: inside_bases[1] / (inside_bases[0] + inside_bases[1]).max(1.0),
            is_partial: !window.contains_interval(inside),
        })
    }

    /// Up to a constant. Student's t distribution with 7 degrees of freedom allows for reads of other loci.
    pub(super) fn compute_likelihood(&self, length_change: f32) -> f32 {
        let squared_z_score = ((self.length_change - length_change) / self.standard_error).powi(2);
        if self.is_partial { 1.0 } else { (1.0 + squared_z_score / 7.0).powi(-4) }
    }
}
