//! cnnLSV's encoder: an RGB pileup of the read fragments that resemble the SV.

use crate::genome::Interval;
use crate::io::alignment::{Alignment, CigarOperation, Segment, Window, collect_read_segments};
use crate::methods::AlleleQuery;
use crate::methods::query::SegmentGap;
use crate::nn::image::{Axis, Image, ResampleFilter, resize_rows};
use crate::variant::{SvAllele, SvType};

pub const IMAGE_SHAPE: [usize; 3] = [3, 100, 200];

/// The paper's alpha. For a longer inversion, only the regions around its two breakpoints are drawn.
const INVERSION_FLANK: i64 = 1_000;
const MIN_SPLIT_SIZE: i64 = 50;
const MIN_MAPQ: u8 = 20;

/// The SV's interval. An insertion is drawn as if it spanned `size` reference bases.
fn get_drawn_interval(allele: &SvAllele) -> Interval {
    Interval::new(allele.breakpoints[0].offset, allele.breakpoints[0].offset + allele.size)
}

pub fn compute_window(allele: &SvAllele) -> Window {
    let Interval { start, end } = get_drawn_interval(allele);
    Window { contig: allele.breakpoints[0].contig, interval: Interval::new(start - allele.size, end + allele.size) }
}

struct Fragment {
    span: Interval,
    /// The criteria for the blue, green and red channels. Each channel also requires the preceding criteria.
    color_criteria: [bool; 3],
}

impl Fragment {
    fn count_colors(&self) -> usize {
        self.color_criteria.iter().take_while(|&&passed| passed).count()
    }
}

pub fn draw_image(query: &AlleleQuery) -> Image {
    let (allele, alignments) = (&query.allele, &query.list_unflagged()[..]);
    let (window, sv_interval, size) = (compute_window(allele), get_drawn_interval(allele), allele.size);
    let is_central = |span: Interval| (sv_interval.start..=sv_interval.end).contains(&((span.start + span.end) / 2));
    let (mut fragments, mut drawn_intervals) = (Vec::new(), vec![window.interval]);
    let depth = if allele.sv_type == SvType::Inversion {
        for read in alignments.chunk_by(|a, b| a.name_hash == b.name_hash) {
            visit_split_segments(read, &window, |span, is_inverted| {
                fragments.push(Fragment { color_criteria: [true, is_central(span), is_inverted], span });
            });
        }
        if size > INVERSION_FLANK {
            drawn_intervals = vec![
                Interval::new(sv_interval.start - INVERSION_FLANK, sv_interval.start + INVERSION_FLANK / 2),
                Interval::new(sv_interval.end - INVERSION_FLANK / 2, sv_interval.end + INVERSION_FLANK),
            ];
        }
        let flanks = [
            Interval::new(window.interval.start, sv_interval.start),
            Interval::new(sv_interval.end, window.interval.end),
        ];
        flanks.into_iter().map(|flank| count_aligned_bases(alignments, flank)).sum::<i64>() / (2 * size)
    } else {
        let alignments: Vec<_> =
            alignments.iter().copied().filter(|alignment| alignment.segment.mapq > MIN_MAPQ).collect();
        for read in alignments.chunk_by(|a, b| a.name_hash == b.name_hash) {
            visit_signatures(read, allele.sv_type, &window, |span| {
                let length = span.len();
                fragments
                    .push(Fragment { color_criteria: [length <= 3 * size, is_central(span), length < 2 * size], span });
            });
        }
        let red_lengths = fragments
            .iter()
            .filter(|fragment| fragment.count_colors() == 3)
            .map(|fragment| fragment.span.end - fragment.span.start);
        (count_aligned_bases(&alignments, window.interval) + red_lengths.sum::<i64>()) / (3 * size)
    };
    let draw_channel = |color_count: usize| {
        let spans =
            fragments.iter().filter(|fragment| fragment.count_colors() >= color_count).map(|fragment| fragment.span);
        draw_coverage_channel(spans, &drawn_intervals, depth.max(1) as usize)
    };
    Image { shape: IMAGE_SHAPE, values: [3, 2, 1].map(draw_channel).concat() }
}

/// The intervals of the CIGAR operations of `operation_type` that overlap `range`.
fn find_operations(
    alignment: &Alignment,
    operation_type: CigarOperation,
    range: Interval,
) -> impl Iterator<Item = Interval> {
    let operations = alignment.iter_operations().take_while(move |&(_, offset, _)| offset < range.end);
    operations
        .filter(move |&(operation, offset, length)| (offset + length > range.start) && operation == operation_type)
        .map(|(_, offset, length)| Interval::new(offset, offset + length))
}

fn count_aligned_bases(alignments: &[&Alignment], range: Interval) -> i64 {
    let base_counts = alignments.iter().map(|alignment| {
        let deleted =
            find_operations(alignment, CigarOperation::Deletion, range).map(|span| span.compute_overlap(range));
        alignment.segment.get_interval().compute_overlap(range) - deleted.sum::<i64>()
    });
    base_counts.sum()
}

/// Calls `visit` with each signature of `sv_type` (deletion, insertion or duplication) in one read.
fn visit_signatures(read: &[&Alignment], sv_type: SvType, window: &Window, mut visit: impl FnMut(Interval)) {
    let operation_type = if sv_type == SvType::Deletion { CigarOperation::Deletion } else { CigarOperation::Insertion };
    read.iter().flat_map(|alignment| find_operations(alignment, operation_type, window.interval)).for_each(&mut visit);
    for pair in collect_read_segments(read).windows(2).filter(|pair| pair[0].0.contig == window.contig) {
        let Some(segment_gap) = SegmentGap::between_segments(&pair[0].0, &pair[1].0) else { continue };
        let deleted_length = segment_gap.on_reference - segment_gap.on_read;
        match sv_type {
            SvType::Deletion if deleted_length >= MIN_SPLIT_SIZE => {
                visit(Interval::new(segment_gap.offset, segment_gap.offset + deleted_length))
            }
            SvType::Insertion if deleted_length <= -MIN_SPLIT_SIZE => {
                visit(Interval::new(segment_gap.offset, segment_gap.offset - deleted_length))
            }
            SvType::Duplication if segment_gap.on_reference < 0 => {
                pair.iter().for_each(|(segment, _)| visit(segment.get_interval()))
            }
            _ => {}
        }
    }
}

/// Calls `visit` with each segment of a split read, divided at deletions, and whether it is the only one on its strand.
fn visit_split_segments(read: &[&Alignment], window: &Window, mut visit: impl FnMut(Interval, bool)) {
    let mut segments = collect_read_segments(read);
    segments.retain(|(segment, alignment)| {
        segment.contig == window.contig && (alignment.is_some() || segment.mapq >= MIN_MAPQ)
    });
    let is_alone_on_strand =
        |segment: &Segment| segments.iter().filter(|(other, _)| other.reverse == segment.reverse).count() == 1;
    for (segment, alignment) in
        segments.iter().filter(|(segment, _)| segments.len() > 1 && window.overlaps_segment(segment))
    {
        let (mut start, is_inverted) = (segment.start, is_alone_on_strand(segment));
        for deletion in alignment
            .iter()
            .flat_map(|alignment| find_operations(alignment, CigarOperation::Deletion, segment.get_interval()))
        {
            visit(Interval::new(start, deletion.start), is_inverted);
            start = deletion.end;
        }
        visit(Interval::new(start, segment.end), is_inverted);
    }
}

/// One channel: for each base of the concatenated `drawn_intervals`, fills one row per covering span, up to `depth`.
fn draw_coverage_channel(spans: impl Iterator<Item = Interval>, drawn_intervals: &[Interval], depth: usize) -> Vec<u8> {
    let [_, height, column_count] = IMAGE_SHAPE;
    let to_concatenated_offset = |offset: i64| {
        drawn_intervals.iter().map(|range| range.compute_overlap(Interval::new(range.start, offset))).sum::<i64>()
    };
    let mut events: Vec<_> = spans
        .flat_map(|span| [(to_concatenated_offset(span.start), 1), (to_concatenated_offset(span.end), -1)])
        .collect();
    events.sort_unstable();
    let axis = Axis::new(ResampleFilter::Bicubic, 0..to_concatenated_offset(i64::MAX), column_count);
    // Only the last filled row is painted; the cumulative sum below fills the rows before it.
    let (mut rows, mut coverage) = (vec![0.0; depth * column_count], 0isize);
    for (&(start, delta), &(end, _)) in events.iter().zip(events.iter().skip(1)) {
        coverage += delta;
        if coverage > 0 && start < end {
            axis.paint_interval(start..end, 255.0, &mut rows[((coverage as usize).min(depth) - 1) * column_count..]);
        }
    }
    (0..rows.len() - column_count).rev().for_each(|index| rows[index] += rows[index + column_count]);
    resize_rows(&rows, column_count, height, ResampleFilter::Bicubic).collect()
}
