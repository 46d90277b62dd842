//! Compares each pair of short reads with an SV: split reads, clips, and the distance and orientation of mates.

mod haplotype_lengths;
mod insert_size;
mod realignment;
mod repeat;
mod repeat_depth;
mod size_likelihoods;
mod summary;

use super::signature::{find_best_indel_run, find_best_junction, find_breakpoint_clip};
use super::{ChainedRead, Observation, ReadSupport, SvSignature};
pub use haplotype_lengths::{HaplotypeLengths, LengthPosterior};
use insert_size::{InsertSizeModel, LOG_RATIO_THRESHOLD, Libraries};
use realignment::Realigner;
use repeat::SequenceContext;

pub use size_likelihoods::SizeLikelihoods;
pub use summary::{LocalDepth, ShortReadSummary};

use crate::genome::{ContigDictionary, GenomicPosition, Interval};
use crate::io::alignment::{Alignment, Mate, Tiles, Window};
use crate::variant::{
    Candidate, DELETION_ORIENTATION, MIN_SIZE_RATIO, ORIENTATIONS, Side, SvAllele, SvType, compute_size_ratio,
};

/// The length of a long fragment. Reads further from a breakpoint are uninformative.
pub const SEARCH_RADIUS: i64 = 600;
/// Aligned bases on each side of a breakpoint for a read to contradict it.
pub const MIN_ANCHOR_LENGTH: i64 = 20;
pub const MIN_CLIP: i64 = 8;
const CLIP_TOLERANCE: i64 = 25;
/// The distance from a breakpoint within which clips and depth are summarized.
pub const SUMMARY_RADIUS: i64 = 400;

/// The flank length in which the tandem repeat at an indel, and the depth around that repeat, are measured.
const CONTEXT_RADIUS: i64 = 1_500;
/// The unique bases that a read needs on each side of a tandem repeat.
const REPEAT_ANCHOR_LENGTH: i64 = 10;

/// `None` if the breakpoints are too far apart for one repeat. `max_shift` allows for their later refinement.
pub fn get_context_window(allele: &SvAllele, max_shift: i64) -> Option<Window> {
    let interval = allele.get_span().add_margin(CONTEXT_RADIUS + max_shift);
    (!allele.is_interchromosomal() && allele.get_span().len() <= 2 * (SEARCH_RADIUS + max_shift)).then(|| Window {
        contig: allele.breakpoints[0].contig,
        interval: Interval::new(interval.start.max(0), interval.end),
    })
}

/// Marks the reads that cannot tell an indel from the other alleles of its tandem repeat, and measures the repeat as a whole.
pub fn measure_repeat_context(
    observations: &mut [Observation],
    summary: &mut ShortReadSummary,
    candidate: &Candidate,
    tiles: &Tiles,
) {
    let allele = &candidate.allele;
    let Some(window) = get_context_window(allele, 0).filter(|_| allele.get_length_change().is_some()) else { return };
    let context = SequenceContext::new(candidate, window.clone(), tiles.get_known_bases(&window));
    if let Some(repeat) = context.repeat {
        for read in observations {
            read.is_inside_repeat = !read.reference_span.contains_interval(repeat.add_margin(REPEAT_ANCHOR_LENGTH));
        }
    }
    summary.haplotype_lengths =
        HaplotypeLengths::estimate_from_reads(&tiles.sample_short_reads(&window), allele, &context);
}

/// Returns one observation for each informative fragment. `records` are sorted by name hash, each with its index in the
/// pileup.
pub fn observe_fragments(
    records: &[(usize, &Alignment)],
    allele: &SvAllele,
    tiles: &Tiles,
    contigs: &ContigDictionary,
) -> (Vec<Observation>, ShortReadSummary) {
    let libraries = Libraries::estimate_from_pairs(records.iter().map(|&(_, record)| record), allele);
    let realigner = Realigner::new(allele, tiles);
    let fragments = records.chunk_by(|a, b| a.1.name_hash == b.1.name_hash).filter_map(|fragment| {
        let record_observations = fragment.iter().map(|(_, record)| {
            observe_record(fragment[0].0, record, allele, libraries.get_model(record), realigner.as_ref(), contigs)
        });
        record_observations.max_by_key(|observation| {
            (observation.support, observation.matches, !observation.is_pair_signature, observation.mapq)
        })
    });
    let observations = fragments.filter(|observation| {
        observation.support != ReadSupport::Uninformative
            || observation.matches
            || observation.crosses_breakpoints.contains(&true)
    });
    (observations.collect(), ShortReadSummary::new(records, allele, &libraries, contigs))
}

fn observe_record(
    read_index: usize,
    record: &Alignment,
    allele: &SvAllele,
    insert_sizes: InsertSizeModel,
    realigner: Option<&Realigner>,
    contigs: &ContigDictionary,
) -> Observation {
    let segment = &record.segment;
    let mut observation = Observation {
        read_index,
        name_hash: record.name_hash,
        mapq: segment.mapq,
        reverse: segment.reverse,
        segment_count: 1,
        chain_count: 1,
        ..Observation::default()
    };
    let is_full_match = record.indels.is_empty() && segment.read_end - segment.read_start == record.read_length;
    if !is_full_match {
        let read = ChainedRead::new(&[record], contigs);
        for chain in &read.chains {
            let (run, single_indel_ratio) = find_best_indel_run(chain, allele);
            observation.signature =
                observation.signature.or(run.filter(|run| compute_size_ratio(run.size, allele.size) >= MIN_SIZE_RATIO));
            observation.single_indel_ratio = observation.single_indel_ratio.max(single_indel_ratio);
            observation.clip_length =
                observation.clip_length.max(find_breakpoint_clip(chain, allele, MIN_CLIP, CLIP_TOLERANCE));
        }
        observation.junction = find_best_junction(&read, allele);
        if observation.signature.or(observation.junction).is_none() && observation.clip_length > 0 {
            observation.junction = realigner.and_then(|realigner| realigner.realign_clip(record));
        }
        observation.signature = observation.signature.or(observation.junction);
        (observation.segment_count, observation.chain_count) = (read.segment_count, read.chains.len());
    }
    let mut pair_signature = find_pair_signature(record, allele, insert_sizes);
    // A pair across the origin of a circular contig is a reference fragment.
    let crosses_origin = pair_signature.take_if(|_| allele.joins_contig_ends(contigs)).is_some();
    observation.is_pair_signature = observation.signature.is_none() && pair_signature.is_some();
    observation.signature = observation.signature.or(pair_signature);
    observation.matches = observation.signature.is_some();

    let covers_breakpoint = |span: Interval, breakpoint: &GenomicPosition| {
        breakpoint.contig == segment.contig
            && span.start + MIN_ANCHOR_LENGTH <= breakpoint.offset
            && breakpoint.offset + MIN_ANCHOR_LENGTH <= span.end
    };
    let is_aligned_across = allele.breakpoints.map(|breakpoint| covers_breakpoint(segment.get_interval(), &breakpoint));
    let is_ambiguous = [0, 1].map(|index| {
        is_aligned_across[index] && realigner.is_some_and(|realigner| realigner.fits_both_alleles(record, index))
    });
    let read_crosses = [0, 1].map(|index| is_aligned_across[index] && !is_ambiguous[index]);
    // A concordant pair across a breakpoint contradicts only an SV that would change its insert size significantly.
    let concordant_fragment = insert_sizes.get_fragment_interval(record).filter(|span| {
        let compute_cost = |length_change: i64| insert_sizes.get_negative_log_likelihood(span.len() + length_change);
        compute_cost(0) < LOG_RATIO_THRESHOLD
            && allele
                .get_length_change()
                .is_none_or(|length_change| compute_cost(length_change) > compute_cost(0) + LOG_RATIO_THRESHOLD / 2.0)
    });
    let fragment_crosses = allele
        .breakpoints
        .map(|breakpoint| concordant_fragment.as_ref().is_some_and(|span| covers_breakpoint(*span, &breakpoint)));
    observation.reference_span = concordant_fragment.unwrap_or(segment.get_interval());
    observation.crosses_breakpoints = [0, 1].map(|index| read_crosses[index] || fragment_crosses[index]);
    // A read across one breakpoint of a short tandem duplication occurs on both haplotypes.
    let needs_both_breakpoints = allele.sv_type == SvType::Duplication && allele.size < record.read_length / 2;
    observation.spans_flanks =
        if needs_both_breakpoints { read_crosses == [true; 2] } else { read_crosses.contains(&true) };
    observation.support = match () {
        () if segment.mapq == 0 => ReadSupport::Uninformative,
        () if observation.matches => ReadSupport::Alt,
        () if observation.clip_length > 0 => ReadSupport::Clipped,
        () if observation.spans_flanks
            || crosses_origin
            || fragment_crosses.contains(&true)
            || has_unexplained_discordance(record, allele, insert_sizes) =>
        {
            ReadSupport::NonAlt
        }
        () => ReadSupport::Uninformative,
    };
    observation
}

/// Whether the mate should map beyond the breakpoint but is discordant, which indicates a different SV.
fn has_unexplained_discordance(record: &Alignment, allele: &SvAllele, insert_sizes: InsertSizeModel) -> bool {
    let segment = &record.segment;
    let inserted_length = if allele.sv_type == SvType::Insertion { allele.size } else { 0 };
    let max_distance = (insert_sizes.median - insert_sizes.deviation) as i64 - record.read_length / 2 - inserted_length;
    let get_distance = |breakpoint: &GenomicPosition| {
        if insert_sizes.faces_left(segment.reverse) {
            segment.end - breakpoint.offset
        } else {
            breakpoint.offset - segment.start
        }
    };
    insert_sizes.is_discordant(record)
        && allele.breakpoints.iter().any(|breakpoint| {
            breakpoint.contig == segment.contig
                && (MIN_ANCHOR_LENGTH..=max_distance).contains(&get_distance(breakpoint))
        })
}

/// The signature of a pair that is concordant with `allele` and discordant with the reference.
fn find_pair_signature(record: &Alignment, allele: &SvAllele, insert_sizes: InsertSizeModel) -> Option<SvSignature> {
    let Some(Mate::Mapped { contig, start, reverse }) = record.mate else { return None };
    let segment = &record.segment;
    let reads = [
        (segment.contig, segment.get_interval(), segment.reverse),
        (contig, Interval::new(start, start + record.read_length), reverse),
    ];
    let ref_cost = insert_sizes
        .get_fragment_interval(record)
        .map_or(f32::MAX, |span| insert_sizes.get_negative_log_likelihood(span.len()));
    let alt_fragments = [[0, 1], [1, 0]].into_iter().filter_map(|order: [usize; 2]| {
        // Each read's side of its breakpoint, and the fragment length on that side.
        let flanks = [0, 1].map(|index| {
            let ((contig, span, reverse), breakpoint) = (&reads[order[index]], allele.breakpoints[index]);
            let flank = if insert_sizes.faces_left(*reverse) {
                (Side::Right, span.end - breakpoint.offset)
            } else {
                (Side::Left, breakpoint.offset - span.start)
            };
            (*contig == breakpoint.contig && flank.1 > -SUMMARY_RADIUS / 4).then_some(flank)
        });
        let ((first_side, first_length), (second_side, second_length)) = flanks[0].zip(flanks[1])?;
        let sides = [first_side, second_side];
        match allele.sv_type {
            SvType::Insertion => {
                (sides == DELETION_ORIENTATION).then_some((first_length + second_length + allele.size, sides))
            }
            _ => allele.allows_orientation(sides).then_some((first_length + second_length, sides)),
        }
    });
    let (length, sides) = alt_fragments.min_by(|a, b| {
        insert_sizes.get_negative_log_likelihood(a.0).total_cmp(&insert_sizes.get_negative_log_likelihood(b.0))
    })?;
    let alt_cost = insert_sizes.get_negative_log_likelihood(length);
    let size_correction = (length - insert_sizes.median as i64) * -allele.get_length_change().map_or(0, i64::signum);
    (alt_cost < 2.0 * LOG_RATIO_THRESHOLD && alt_cost + LOG_RATIO_THRESHOLD < ref_cost).then_some(SvSignature {
        breakpoints: allele.breakpoints.map(|breakpoint| breakpoint.offset),
        size: (allele.size + size_correction).max(0),
        indel_count: 1,
        split: false,
        anchor: segment.end - segment.start,
        mapq: segment.mapq,
        inserted_length: 0,
        orientations: ORIENTATIONS.map(|orientation| orientation == sides),
    })
}
