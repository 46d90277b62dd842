//! Decides whether the reads clearly show a junction of an allele, whatever else they show around it.

use super::revision::MAX_SHIFT;
use super::{CandidateEvidence, compute_median};
use crate::variant::{LARGE_SV_THRESHOLD, MIN_SV_SIZE, SvType};

/// Chimeras and other library artefacts affect single reads, which do not agree on their breakpoints.
const MIN_READ_COUNT: usize = 5;
/// For an allele that its record leaves open, of which the network has seen no example.
const MIN_OPEN_ENDED_READ_COUNT: usize = 3;
const MAX_BREAKPOINT_DEVIATION: i64 = 100;
/// Mates locate the junction of an SV that is at least this many standard deviations of the insert size long.
const MIN_PAIR_DEVIATIONS: f32 = 10.0;
const MIN_MAPQ: u8 = 20;
const MAX_REFUTED_LOG_ODDS: f32 = -5.0;
/// A shorter event often lies in a tandem repeat, over which aligners spread its change of depth.
const MIN_REFUTABLE_LENGTH: i64 = 2_000;

/// The fraction of ALT reads at the breakpoint that fewer other reads cross.
pub fn compute_alt_fraction(evidence: &CandidateEvidence) -> f32 {
    let alt_count = evidence.observations.iter().filter(|read| read.supports_alt()).count();
    let [first, second] = [0, 1].map(|index| {
        evidence.observations.iter().filter(|read| read.contradicts_alt() && read.crosses_breakpoints[index]).count()
    });
    alt_count as f32 / (alt_count + first.min(second)).max(1) as f32
}

/// False for a deletion or duplication whose junction belongs to another event.
pub fn has_clear_junction(evidence: &CandidateEvidence) -> bool {
    let (candidate, alt_fraction) = (&evidence.candidate, compute_alt_fraction(evidence));
    if alt_fraction < candidate.min_af || evidence.is_inside_repeat() {
        return false;
    }
    let reliable = evidence.observations.iter().filter(|read| read.supports_alt() && read.mapq >= MIN_MAPQ);
    if candidate.open_end.is_some() && !candidate.claims_only_depth() {
        return reliable.count() >= MIN_OPEN_ENDED_READ_COUNT;
    }
    if is_clipped_replacement(evidence) {
        return true;
    }
    // Within one alignment, a repeat lets the aligner place an indel in many ways, which the network weighs.
    let pair_count = reliable.clone().filter(|read| read.is_pair_signature).count();
    let is_long = evidence.short_read_summary.is_some_and(|summary| {
        // Beyond that length, mates that map to a repeat elsewhere are a more likely cause than an SV.
        (MIN_PAIR_DEVIATIONS * summary.insert_size_deviation..=LARGE_SV_THRESHOLD as f32)
            .contains(&(candidate.allele.size as f32))
    });
    let junctions = reliable.filter_map(|read| read.junction).filter(|found| found.split && found.mapq >= MIN_MAPQ);
    let medians = [0, 1].map(|index| compute_median(junctions.clone().map(|found| found.breakpoints[index])));
    let consistent = junctions.filter(|found| {
        (0..2).all(|index| (found.breakpoints[index] - medians[index].unwrap_or(0)).abs() <= MAX_BREAKPOINT_DEVIATION)
    });
    let is_copy = evidence.observations.iter().filter(|read| read.borders_copy).count() >= 2;
    let min_log_odds = if evidence.depth.is_some() { 0.0 } else { MAX_REFUTED_LOG_ODDS };
    // Where only one flank is covered, a profile exists only if depth does not change there.
    let is_unchanged = evidence.depth.is_some() && evidence.depth_ratio.is_none();
    !is_unchanged
        && consistent.count() + usize::from(is_long) * pair_count >= MIN_READ_COUNT
        && !is_copy
        && compute_depth_log_odds(evidence) >= min_log_odds
}

/// No short read joins the flanks of a long replacement, but reads are clipped where each flank ends.
fn is_clipped_replacement(evidence: &CandidateEvidence) -> bool {
    let (allele, Some(summary)) = (evidence.get_allele(), &evidence.short_read_summary) else { return false };
    let is_at_breakpoints =
        |offsets: [i64; 2]| (0..2).all(|index| (offsets[index] - allele.breakpoints[index].offset).abs() <= MAX_SHIFT);
    allele.sv_type != SvType::Duplication
        && allele.get_span().len().min(allele.get_inserted_length()) >= MIN_SV_SIZE
        && summary.clip_cluster_offsets.is_some_and(is_at_breakpoints)
        && summary.clip_cluster_sizes.iter().sum::<usize>() >= MIN_READ_COUNT
}

/// Whether the junction of a deletion or duplication belongs to another event: depth does not change, or most reads
/// with the junction show that it borders a dispersed copy.
pub fn has_unchanged_copy_number(evidence: &CandidateEvidence) -> bool {
    let returning_count = evidence.observations.iter().filter(|read| read.borders_copy && !read.matches).count();
    let is_copy = returning_count > evidence.observations.iter().filter(|read| read.matches).count().max(1);
    evidence.get_allele().get_span().len() >= MIN_REFUTABLE_LENGTH
        && (is_copy && !evidence.has_significant_depth_change()
            || compute_depth_log_odds(evidence) < MAX_REFUTED_LOG_ODDS)
}

/// The log-odds of the depth change that the junction's reads imply.
fn compute_depth_log_odds(evidence: &CandidateEvidence) -> f32 {
    let min_fraction = compute_alt_fraction(evidence).min(0.5);
    evidence.depth_ratio.map_or(0.0, |depth| depth.compute_log_odds(evidence.get_allele(), min_fraction))
}
