//! The depth samples of a large SV that are inputs of the default model.

use super::sampling::{FLANK_OFFSETS, list_tiles_beside, list_tiles_inside};
use super::{MIN_RELATIVE_CHANGE, compute_mean, find_inlier_range, is_ambiguous};
use crate::genome::ContigDictionary;
use crate::io::alignment::{TileId, Tiles};
use crate::variant::{LARGE_SV_THRESHOLD, SvAllele, SvType};

const MIN_INSIDE_POINTS: usize = 3;

/// Above this length, the inside points are too far from a breakpoint to compare with a single flank.
const SINGLE_FLANK_MIN_LENGTH: i64 = 1_000_000;

pub struct DepthProfile {
    pub inside: Vec<f32>,
    /// The mean depth of both flanks together, and of each flank.
    pub flank: f32,
    pub sides: [f32; 2],
}

/// The tiles at which depth is sampled.
#[derive(Default)]
struct DepthSamplePoints {
    inside: Vec<TileId>,
    /// Outside and inside each breakpoint.
    outer: [Vec<TileId>; 2],
    inner: [Vec<TileId>; 2],
}

impl DepthSamplePoints {
    /// Empty unless `allele` is a deletion or duplication longer than `LARGE_SV_THRESHOLD`.
    fn new(allele: &SvAllele, contigs: &ContigDictionary) -> Self {
        if !matches!(allele.sv_type, SvType::Deletion | SvType::Duplication)
            || allele.size.min(allele.get_span().len()) <= LARGE_SV_THRESHOLD
        {
            return Self::default();
        }
        let list_tiles = |index, direction, distances| list_tiles_beside(allele, index, direction, distances, contigs);
        let inner_offsets = if allele.size > SINGLE_FLANK_MIN_LENGTH { &FLANK_OFFSETS[..] } else { &[] };
        Self {
            inside: list_tiles_inside(allele, contigs),
            outer: [list_tiles(0, -1, &FLANK_OFFSETS), list_tiles(1, 1, &FLANK_OFFSETS)],
            inner: [list_tiles(0, 1, inner_offsets), list_tiles(1, -1, inner_offsets)],
        }
    }
}

impl DepthProfile {
    pub fn list_sample_tiles(allele: &SvAllele, contigs: &ContigDictionary) -> impl Iterator<Item = TileId> {
        let DepthSamplePoints { inside, outer, inner } = DepthSamplePoints::new(allele, contigs);
        [inside].into_iter().chain(outer).chain(inner).flatten()
    }

    /// `None` unless flank coverage is uniform: depth is uninformative in an exome or a panel.
    pub fn measure_depth(allele: &SvAllele, tiles: &Tiles, contigs: &ContigDictionary) -> Option<Self> {
        let get_depths = |tile_ids: Vec<TileId>| {
            let sequenced =
                tile_ids.into_iter().map(|id| &tiles[id]).filter(|tile| !tile.reference_bases.contains(&b'N'));
            let depths = sequenced.map(|tile| tile.coverage.midpoint_depths.map(|depth| depth as f32));
            depths
                .filter(|&[depth, mapq_0_depth]| !is_ambiguous(depth, mapq_0_depth))
                .map(|[depth, _]| depth)
                .collect::<Vec<_>>()
        };
        let compute_trimmed_mean = |depths: &[f32]| {
            let inlier_range = find_inlier_range(depths.iter().copied())?;
            Some((compute_mean(depths.iter().copied().filter(|depth| inlier_range.contains(depth)))?, inlier_range))
        };
        let DepthSamplePoints { inside, outer, inner } = DepthSamplePoints::new(allele, contigs);
        let (inside, outer) = (get_depths(inside), outer.map(get_depths));
        if let Some((flank, inlier_range)) =
            compute_trimmed_mean(&outer.concat()).filter(|_| inside.len() >= MIN_INSIDE_POINTS)
        {
            let sides = outer.map(|side| {
                compute_mean(side.into_iter().filter(|depth| inlier_range.contains(depth))).unwrap_or(flank)
            });
            return Some(Self { inside, flank, sides });
        }
        // One breakpoint of a very large SV may be unmappable. Unchanged depth at the other refutes the SV, but a
        // change there may belong to a shorter SV.
        outer.iter().zip(inner.map(get_depths)).find_map(|(outer, inside)| {
            let (flank, inlier_range) = compute_trimmed_mean(outer)?;
            let is_uniform = outer.iter().chain(&inside).all(|depth| inlier_range.contains(depth));
            let relative_change = (compute_mean(inside.iter().copied())? / flank - 1.0) * allele.get_length_sign();
            (is_uniform && relative_change < MIN_RELATIVE_CHANGE).then_some(Self { inside, flank, sides: [flank; 2] })
        })
    }

    pub fn compute_inside_mean(&self) -> f32 {
        compute_mean(self.inside.iter().copied()).unwrap_or(self.flank)
    }
}
