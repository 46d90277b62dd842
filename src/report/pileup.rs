//! One sample's part of a figure: depth, reads grouped by their support, and the input images of published methods.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::*;
use serde::Serialize;

use super::rows::PileupRow;
use crate::evidence::{ReadSupport, compute_median};

use crate::io::alignment::{Alignment, Mate, ReadType, Segment, Tiles, Window, collect_read_segments};
use crate::methods::{AlleleQuery, Method};
use crate::nn::image::Image;
use crate::variant::SvAllele;

const MAX_READS_PER_GROUP: usize = 25;
const MAX_UNINFORMATIVE_READS_PER_GROUP: usize = 8;
const DEPTH_POINTS_PER_PANEL: i64 = 120;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SamplePlot {
    /// The index in the list of `SampleColumn`s; 0 unless the VCF is a cohort's.
    sample: usize,
    has_short_reads: bool,
    /// For each panel, the depth at the centres of equal bins.
    depths: Vec<Vec<u32>>,
    /// The reads, whatever their support, that are clipped at a breakpoint.
    clipped_count: usize,
    groups: Vec<ReadGroup>,
    images: Vec<MethodImage>,
}

/// Reads with the same support, and the same haplotype or pair orientation.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReadGroup {
    support: &'static str,
    /// The rank and net length change.
    haplotype: Option<(usize, i64)>,
    orientation: Option<&'static str>,
    median_insert_size: Option<i64>,
    count: usize,
    /// A uniform sample of the reads that have an alignment in a panel.
    reads: Vec<Vec<PlottedSegment>>,
}

/// Serialized as an array: contig, start, end, whether reverse, MAPQ, left and right clip lengths, and the start, end
/// and length change of each indel. MAPQ is `None` for a mate that is known only from the other read's record.
#[derive(Serialize)]
struct PlottedSegment(usize, i64, i64, bool, Option<u8>, [i64; 2], Vec<[i64; 3]>);

#[derive(Serialize)]
pub struct MethodImage {
    method: &'static str,
    png: String,
}

impl SamplePlot {
    pub fn new(
        sample: usize,
        rows: Vec<PileupRow>,
        read_type: ReadType,
        panels: &[Window],
        tiles: &Tiles,
        images: Vec<MethodImage>,
    ) -> Self {
        let clipped_count = rows.iter().filter(|row| row.is_clipped).count();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for row in rows {
            let orientation = classify_pair(&row).map(|(orientation, _)| orientation);
            let key = (Reverse(row.support), row.haplotype.is_none(), row.haplotype, orientation);
            groups.entry(key).or_default().push(row);
        }
        let groups = groups.into_iter().map(|((Reverse(support), _, haplotype, orientation), rows)| ReadGroup {
            support: get_support_name(support),
            haplotype,
            orientation,
            median_insert_size: compute_median(rows.iter().filter_map(|row| classify_pair(row)?.1)),
            count: rows.len(),
            reads: sample_visible_reads(&rows, support, panels),
        });
        Self {
            sample,
            has_short_reads: read_type == ReadType::Short,
            depths: panels.iter().map(|panel| measure_depths(panel, read_type, tiles)).collect(),
            clipped_count,
            groups: groups.collect(),
            images,
        }
    }
}

fn get_support_name(support: ReadSupport) -> &'static str {
    match support {
        ReadSupport::Alt => "alt",
        ReadSupport::Clipped => "clipped",
        ReadSupport::NonAlt => "nonAlt",
        ReadSupport::Uninformative => "uninformative",
    }
}

/// The orientation of a read pair and, if both reads are on one contig, the distance between their 5' ends.
fn classify_pair(row: &PileupRow) -> Option<(&'static str, Option<i64>)> {
    let (alignment, mate) = row.alignments.iter().find_map(|alignment| Some((alignment, alignment.mate?)))?;
    let segment = &alignment.segment;
    let (start, reverse) = match mate {
        Mate::Unmapped => return Some(("mateUnmapped", None)),
        Mate::Mapped { contig, .. } if contig != segment.contig => return Some(("otherContig", None)),
        Mate::Mapped { start, reverse, .. } => (start, reverse),
    };
    let mut ends = [
        (if segment.reverse { segment.end } else { segment.start }, segment.reverse),
        (if reverse { start + alignment.read_length } else { start }, reverse),
    ];
    ends.sort_unstable();
    let [(left, left_reverse), (right, right_reverse)] = ends;
    Some(([["FF", "FR"], ["RF", "RR"]][usize::from(left_reverse)][usize::from(right_reverse)], Some(right - left)))
}

fn sample_visible_reads(rows: &[PileupRow], support: ReadSupport, panels: &[Window]) -> Vec<Vec<PlottedSegment>> {
    let limit =
        if support == ReadSupport::Uninformative { MAX_UNINFORMATIVE_READS_PER_GROUP } else { MAX_READS_PER_GROUP };
    let visible = rows.iter().filter_map(|row| {
        let segments = collect_read_segments(&row.alignments);
        let in_panels =
            segments.iter().filter(|(segment, _)| panels.iter().any(|panel| panel.overlaps_segment(segment)));
        let first_position = in_panels.map(|(segment, _)| (segment.contig, segment.start)).min()?;
        Some((first_position, list_plotted_segments(row, &segments, panels)))
    });
    // Rows are in name hash order, so a prefix is a uniform sample.
    let mut reads: Vec<_> = visible.take(limit).collect();
    reads.sort_by_key(|(first_position, _)| *first_position);
    reads.into_iter().map(|(_, segments)| segments).collect()
}

fn list_plotted_segments(
    row: &PileupRow,
    segments: &[(Segment, Option<&Alignment>)],
    panels: &[Window],
) -> Vec<PlottedSegment> {
    let mut plotted = Vec::new();
    for &(Segment { contig, start, end, reverse, mapq, read_start, read_end }, alignment) in segments {
        let mut clips = [read_start, alignment.unwrap_or(row.alignments[0]).read_length - read_end];
        clips.rotate_left(reverse.into());
        let indels = alignment.iter().flat_map(|alignment| &alignment.indels);
        let indels =
            indels.filter(|indel| panels.iter().any(|panel| panel.interval.distance_to(indel.get_interval()) == 0));
        let indels = indels.map(|indel| [indel.start, indel.end, indel.length_change]).collect();
        plotted.push(PlottedSegment(contig, start, end, reverse, Some(mapq), clips, indels));
    }
    for alignment in &row.alignments {
        if let Some(Mate::Mapped { contig, start, reverse }) = alignment.mate
            && !segments
                .iter()
                .any(|(segment, _)| (segment.contig, segment.start, segment.reverse) == (contig, start, reverse))
        {
            plotted.push(PlottedSegment(
                contig,
                start,
                start + alignment.read_length,
                reverse,
                None,
                [0; 2],
                Vec::new(),
            ));
        }
    }
    plotted
}

fn measure_depths(panel: &Window, read_type: ReadType, tiles: &Tiles) -> Vec<u32> {
    let offsets = (0..DEPTH_POINTS_PER_PANEL)
        .map(|index| panel.interval.start + panel.interval.len() * (2 * index + 1) / (2 * DEPTH_POINTS_PER_PANEL));
    let alignments = tiles.find_in_windows(std::slice::from_ref(panel), read_type);
    let sampled_fraction = tiles.compute_sampled_fraction(panel, read_type);
    let depths = offsets.map(|offset| {
        let covering = alignments.iter().filter(|alignment| {
            alignment.segment.get_interval().contains_offset(offset)
                && !alignment.get_detail().flagged
                && !alignment.indels.iter().any(|indel| indel.get_interval().contains_offset(offset))
        });
        (covering.count() as f64 / sampled_fraction).round() as u32
    });
    depths.collect()
}

pub fn render_images(
    methods: impl Iterator<Item = &'static dyn Method>,
    allele: SvAllele,
    read_type: ReadType,
    tiles: &Tiles,
) -> Result<Vec<MethodImage>> {
    let applicable = methods.filter(|method| method.get_spec().image_read_types.contains(&read_type));
    let images = applicable.filter_map(|method| {
        let image = method.draw_image(&AlleleQuery::new(method, allele, read_type, tiles))?;
        Some(encode_png(&image).map(|png| MethodImage { method: method.get_spec().title, png }))
    });
    images.collect()
}

fn encode_png(image: &Image) -> Result<String> {
    let ([channel_count, height, width], mut bytes) = (image.shape, Vec::new());
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(if channel_count == 3 { png::ColorType::Rgb } else { png::ColorType::Grayscale });
    let pixels = (0..height * width).flat_map(|pixel| image.values[pixel..].iter().step_by(height * width));
    encoder.write_header()?.write_image_data(&pixels.copied().collect::<Vec<_>>())?;
    Ok(BASE64_STANDARD.encode(bytes))
}
