//! CSV-Filter's encoder: each alignment is one row of a grayscale image, with an intensity per CIGAR operation.

use crate::genome::Interval;
use crate::io::alignment::{Alignment, CigarOperation, Window};
use crate::methods::AlleleQuery;
use crate::nn::image::{Axis, Image, ResampleFilter, resize_rows};
use crate::variant::{SvAllele, SvType};

pub const IMAGE_SIZE: usize = 224;
pub const IMAGE_SHAPE: [usize; 3] = [1, IMAGE_SIZE, IMAGE_SIZE];

const INSERTION_FLANK: i64 = 1024;
const MATCH_INTENSITY: f32 = 63.0;

/// The window only selects alignments. The image spans all of them, so the SV is neither centred nor at a fixed scale.
pub fn compute_window(allele: &SvAllele) -> Window {
    let flank = if allele.sv_type == SvType::Insertion { INSERTION_FLANK } else { allele.size / 4 };
    Window {
        contig: allele.breakpoints[0].contig,
        interval: Interval::new(allele.breakpoints[0].offset - flank, allele.breakpoints[1].offset + flank),
    }
}

pub fn draw_image(query: &AlleleQuery) -> Image {
    stretch_rows(draw_rows(query).into_iter().map(|(_, row)| row))
}

/// The end offset and the pixels of each alignment, in order of start offset.
pub fn draw_rows(query: &AlleleQuery) -> Vec<(i64, [f32; IMAGE_SIZE])> {
    let mut alignments = query.alignments.clone();
    alignments.sort_by_key(|alignment| alignment.segment.start);
    let start = alignments.first().map_or(0, |first| first.segment.start);
    let end = alignments.iter().map(|alignment| alignment.segment.end).max().unwrap_or(start);
    let (axis, mut runs) = (Axis::new(ResampleFilter::Bilinear, start..end, IMAGE_SIZE), Vec::new());
    let draw_row = |alignment: &Alignment| {
        let mut row = [0.0; IMAGE_SIZE];
        compute_intensity_runs(alignment, &mut runs);
        // Most runs are matches, so the row is filled with that intensity and other runs add their difference from it.
        axis.paint_interval(runs[0].0..runs[runs.len() - 1].0, MATCH_INTENSITY, &mut row);
        for pair in runs.windows(2).filter(|pair| pair[0].1 != MATCH_INTENSITY) {
            axis.paint_interval(pair[0].0..pair[1].0, pair[0].1 - MATCH_INTENSITY, &mut row);
        }
        (alignment.segment.end, row)
    };
    alignments.into_iter().map(draw_row).collect()
}

/// Resamples any number of rows to the image's height. No rows give a black image.
pub fn stretch_rows(rows: impl Iterator<Item = [f32; IMAGE_SIZE]>) -> Image {
    let rows: Vec<_> = rows.collect();
    let values = resize_rows(rows.as_flattened(), IMAGE_SIZE, IMAGE_SIZE, ResampleFilter::Bilinear).collect();
    Image { shape: IMAGE_SHAPE, values }
}

/// Fills `runs` with the start offset and intensity of each run, then the row's end. Insertions and clips are centred
/// on their offset and consume no reference, so they overwrite earlier runs and later runs overwrite them.
fn compute_intensity_runs(alignment: &Alignment, runs: &mut Vec<(i64, f32)>) {
    runs.clear();
    // The operation that extends furthest right is visible past the last aligned base.
    let mut overhang = (i64::MIN, 0.0);
    for (operation, offset, length) in alignment.iter_operations() {
        let (start, intensity) = match operation {
            CigarOperation::Match | CigarOperation::Mismatch => (offset, MATCH_INTENSITY),
            CigarOperation::Deletion => (offset, 127.0),
            CigarOperation::Insertion => (offset - length / 2, 191.0),
            CigarOperation::SoftClip => (offset - length / 2, 255.0),
            CigarOperation::Skip => (offset, 0.0),
            CigarOperation::Other => continue,
        };
        while runs.pop_if(|(run_start, _)| *run_start >= start).is_some() {}
        runs.push((start, intensity));
        if start + length >= overhang.0 {
            overhang = (start + length, intensity);
        }
    }
    runs.extend([(alignment.segment.end, overhang.1), (overhang.0, 0.0)]);
}
