//! The read depth of one tile, in bins, before subsampling.

use super::Alignment;
use super::tiles::TILE_LENGTH;
use crate::genome::Interval;

pub const BIN_LENGTH: i64 = 128;
const BIN_COUNT: usize = (TILE_LENGTH / BIN_LENGTH) as usize;

#[derive(Clone, Default)]
pub struct TileCoverage {
    /// Aligned bases: of reads with a MAPQ above 0, then of the others.
    base_counts: [[i64; BIN_COUNT]; 2],
    /// The number of reads with a base at the tile's midpoint and a MAPQ above 0, and the same for MAPQ 0.
    pub midpoint_depths: [u32; 2],
}

pub struct CoverageBin {
    pub interval: Interval,
    pub depth: f32,
    pub mapq_0_depth: f32,
}

impl TileCoverage {
    pub(super) fn add_alignment(&mut self, alignment: &Alignment, tile: Interval) {
        let (aligned, stratum) = (alignment.segment.get_interval(), usize::from(alignment.segment.mapq == 0));
        let midpoint = tile.start + TILE_LENGTH / 2;
        let mut has_midpoint = aligned.contains_offset(midpoint);
        let mut add_interval = |interval: Interval, sign: i64| {
            let interval = interval.intersect_with(tile);
            for index in (interval.start - tile.start) / BIN_LENGTH..=(interval.end - 1 - tile.start) / BIN_LENGTH {
                self.base_counts[stratum][index as usize] += sign * get_bin(tile, index).compute_overlap(interval);
            }
        };
        add_interval(aligned, 1);
        for deleted in alignment.indels.iter().map(|indel| indel.get_interval()) {
            if deleted.compute_overlap(tile) > 0 {
                has_midpoint &= !deleted.contains_offset(midpoint);
                add_interval(deleted, -1);
            }
        }
        self.midpoint_depths[stratum] += u32::from(has_midpoint);
    }

    pub fn iter_bins(&self, tile: Interval) -> impl Iterator<Item = CoverageBin> {
        (0..BIN_COUNT).map(move |index| {
            let [depth, mapq_0_depth] = self.base_counts.map(|counts| counts[index] as f32 / BIN_LENGTH as f32);
            CoverageBin { interval: get_bin(tile, index as i64), depth, mapq_0_depth }
        })
    }
}

fn get_bin(tile: Interval, index: i64) -> Interval {
    Interval::new(tile.start + index * BIN_LENGTH, tile.start + (index + 1) * BIN_LENGTH)
}
