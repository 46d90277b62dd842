//! The tiles at which the depth of a long event is sampled.

use crate::genome::{ContigDictionary, Interval};
use crate::io::alignment::TileId;
use crate::variant::SvAllele;

/// Distances from a breakpoint, large enough for the imprecise breakpoints of read-depth callers.
pub const FLANK_OFFSETS: [i64; 6] = [18_000, 30_000, 42_000, 54_000, 66_000, 78_000];
const INSIDE_PERCENTS: [i64; 11] = [15, 22, 29, 36, 43, 50, 57, 64, 71, 78, 85];
/// A query decompresses the reads from the start of a BAI window, so a tile there is the cheapest.
const INDEX_WINDOW_LENGTH: i64 = 1 << 14;
/// The `INSIDE_PERCENTS` of a longer event lie in different windows.
const MIN_WINDOWED_LENGTH: i64 = 250_000;

/// The tiles at `distances` from one of the two breakpoints. `direction` is 1 for higher offsets, or -1.
pub fn list_tiles_beside(
    allele: &SvAllele,
    breakpoint_index: usize,
    direction: i64,
    distances: &[i64],
    contigs: &ContigDictionary,
) -> Vec<TileId> {
    // Rounding must not move a tile nearer to the breakpoint than the first distance.
    let min_distance = distances.first().map_or(0, |first| first + get_step(allele) / 2);
    let distances = distances.iter().map(|&distance| distance.max(min_distance));
    list_tiles_at(
        allele,
        distances.map(|distance| allele.breakpoints[breakpoint_index].offset + direction * distance),
        contigs,
    )
}

pub fn list_tiles_inside(allele: &SvAllele, contigs: &ContigDictionary) -> Vec<TileId> {
    let span = allele.get_span();
    list_tiles_at(allele, INSIDE_PERCENTS.iter().map(|percent| span.start + span.len() * percent / 100), contigs)
}

/// Offsets are rounded to a multiple of this.
fn get_step(allele: &SvAllele) -> i64 {
    if allele.get_span().len() >= MIN_WINDOWED_LENGTH { INDEX_WINDOW_LENGTH } else { 1 }
}

fn list_tiles_at(allele: &SvAllele, offsets: impl Iterator<Item = i64>, contigs: &ContigDictionary) -> Vec<TileId> {
    let (contig, step) = (allele.breakpoints[0].contig, get_step(allele));
    let mut rounded: Vec<_> = offsets.map(|offset| (offset + step / 2).div_euclid(step) * step).collect();
    rounded.dedup();
    let on_contig = rounded.into_iter().filter(|offset| (0..contigs.get_length(contig)).contains(offset));
    on_contig.flat_map(|offset| TileId::list_covering(contig, Interval::new(offset, offset + 1))).collect()
}
