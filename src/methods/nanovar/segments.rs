//! Splits a read's alignments at long indels into non-overlapping segments, as NanoVar does.

use std::cmp::Reverse;

use crate::genome::Interval;
use crate::io::alignment::{Alignment, CigarOperation, Segment, collect_read_segments};

const MAX_INNER_INDEL: i64 = 25;
const MIN_LENGTH: i64 = 20;
const MIN_TRIMMED_LENGTH: i64 = 51;
const MAX_SEGMENTS: usize = 20;
/// MAPQ 0 is kept, since a segment in a repeat still marks where the previous segment ends.
const SKIPPED_MAPQ: std::ops::Range<u8> = 1..30;

#[derive(Clone, Copy)]
pub struct ScoredSegment {
    pub segment: Segment,
    is_primary: bool,
    /// The alignment score and the two rates are per aligned read base.
    pub score: f32,
    pub mismatch_rate: f32,
    pub indel_rate: f32,
    /// Matching bases per base of the reference.
    pub identity: f32,
}

impl ScoredSegment {
    pub fn get_read_length(&self) -> i64 {
        self.segment.read_end - self.segment.read_start
    }

    /// Trims the read bases that `preferred` also covers.
    fn trim_overlap(&mut self, preferred: &Segment) {
        let segment = &mut self.segment;
        let overlap = Interval::new(segment.read_start, segment.read_end)
            .compute_overlap(Interval::new(preferred.read_start, preferred.read_end));
        let at_read_start = preferred.read_start + preferred.read_end <= segment.read_start + segment.read_end;
        if at_read_start {
            segment.read_start += overlap;
        } else {
            segment.read_end -= overlap;
        }
        if at_read_start != segment.reverse { segment.start += overlap } else { segment.end -= overlap }
    }
}

/// The segments in read order, and their count before overlaps were trimmed.
pub fn build_segments(alignments: &[&Alignment]) -> (Vec<ScoredSegment>, usize) {
    let mut untrimmed = Vec::new();
    for (segment, alignment) in
        collect_read_segments(alignments).into_iter().filter(|(segment, _)| !SKIPPED_MAPQ.contains(&segment.mapq))
    {
        match alignment {
            Some(alignment) => untrimmed.extend(split_alignment(alignment)),
            // An SA entry has no score or exact CIGAR, so it copies those of the first alignment's longest segment.
            None => untrimmed.extend(
                split_alignment(alignments[0]).into_iter().max_by_key(ScoredSegment::get_read_length).map(|template| {
                    ScoredSegment {
                        segment,
                        is_primary: alignments.iter().all(|alignment| alignment.get_detail().supplementary),
                        ..template
                    }
                }),
            ),
        }
    }
    let untrimmed_count = untrimmed.len();
    untrimmed
        .sort_by_key(|scored| Reverse((scored.is_primary, (scored.score * scored.get_read_length() as f32) as i64)));
    let mut kept: Vec<ScoredSegment> = Vec::new();
    for mut scored in untrimmed {
        let untrimmed_length = scored.get_read_length();
        kept.iter().for_each(|preferred| scored.trim_overlap(&preferred.segment));
        if scored.get_read_length() == untrimmed_length
            || scored.get_read_length() >= MIN_TRIMMED_LENGTH.max(untrimmed_length / 10)
        {
            kept.push(scored);
        }
    }
    kept.sort_by_key(|scored| Reverse(scored.get_read_length()));
    kept.truncate(MAX_SEGMENTS);
    kept.sort_by_key(|scored| scored.segment.read_start);
    (kept, untrimmed_count)
}

/// The part of an alignment between two long indels.
#[derive(Clone, Copy, Default)]
struct CigarRun {
    start: i64,
    /// The number of read bases before the run, in reference orientation and excluding the clip.
    offset: i64,
    matched: i64,
    inserted: i64,
    deleted: i64,
    /// The length of the long indel that ends the run, or 0.
    closing_indel_length: i64,
}

fn split_alignment(alignment: &Alignment) -> Vec<ScoredSegment> {
    let segment = alignment.segment;
    let (mut runs, mut run) = (Vec::new(), CigarRun { start: segment.start, ..CigarRun::default() });
    let mut marked_mismatches = 0;
    for (operation, offset, length) in alignment.iter_operations() {
        let is_insertion = operation == CigarOperation::Insertion;
        match operation {
            CigarOperation::Match => run.matched += length,
            CigarOperation::Mismatch => {
                (run.matched, marked_mismatches) = (run.matched + length, marked_mismatches + length)
            }
            CigarOperation::SoftClip | CigarOperation::Other => {}
            _ if length > MAX_INNER_INDEL => {
                runs.push(CigarRun { closing_indel_length: length, ..run });
                let (start, skipped) = if is_insertion { (offset, length) } else { (offset + length, 0) };
                run = CigarRun {
                    start,
                    offset: run.offset + run.matched + run.inserted + skipped,
                    ..CigarRun::default()
                };
            }
            CigarOperation::Insertion => run.inserted += length,
            CigarOperation::Deletion | CigarOperation::Skip => run.deleted += length,
        }
    }
    runs.push(run);

    let aligned_length = (segment.read_end - segment.read_start).max(1) as f32;
    let indel_bases: i64 = runs.iter().map(|run| run.inserted + run.deleted + run.closing_indel_length).sum();
    let mismatch_count =
        alignment.get_detail().edits.map_or(marked_mismatches, |edits| (edits - indel_bases).max(0)) as f32;
    // Without an AS tag, approximates minimap2's score.
    let score = alignment
        .get_detail()
        .score
        .map_or(aligned_length - 5.0 * mismatch_count - indel_bases as f32, |score| score as f32);
    let score_run = |run: &CigarRun| {
        let (length, span) = (run.matched + run.inserted, run.matched + run.deleted);
        let read_start =
            if segment.reverse { segment.read_end - run.offset - length } else { segment.read_start + run.offset };
        ScoredSegment {
            segment: Segment {
                start: run.start,
                end: run.start + span,
                read_start,
                read_end: read_start + length,
                ..segment
            },
            is_primary: !alignment.get_detail().supplementary,
            score: score / aligned_length,
            mismatch_rate: mismatch_count / aligned_length,
            indel_rate: (run.inserted + run.deleted + run.closing_indel_length) as f32 / length as f32,
            identity: (run.matched as f32 - mismatch_count * length as f32 / aligned_length) / span as f32,
        }
    };
    runs.iter().filter(|run| run.matched > 0 && run.matched + run.inserted >= MIN_LENGTH).map(score_run).collect()
}
