//! Revises an allele to the event that the reads show at its junction, so that every representation of one event is
//! scored as the same allele.

use super::junction_support::compute_alt_fraction;
use super::{CandidateEvidence, Observation, Pileup, ReadSupport, compute_median};
use crate::variant::{
    Junction, LARGE_SV_THRESHOLD, MIN_SV_SIZE, ORIENTATIONS, Orientation, SvAllele, SvType, get_orientation_index,
};

/// The maximum distance by which a breakend moves to the position that its reads give.
pub const MAX_SHIFT: i64 = 25;
/// The number of reads that must agree on a revision.
const MIN_READ_COUNT: usize = 3;
/// Fewer inserted bases than this fraction of a junction's length leave its net length a match.
const MIN_INSERTED_FRACTION: f32 = 0.15;
/// A shorter balanced replacement is more often an inversion whose bases were left unaligned.
const MIN_BALANCED_LENGTH: i64 = 1_000;
/// Below this allele fraction, depth can neither confirm nor refute a large SV.
const MIN_DEPTH_FRACTION: f32 = 0.2;

/// `None` if the reads agree with the allele, or show nothing at its junction.
pub fn revise_allele(evidence: &CandidateEvidence, pileup: &Pileup) -> Option<SvAllele> {
    let reoriented = evidence.candidate.is_breakend.then(|| revise_orientation(evidence, pileup)).flatten();
    reoriented
        .or_else(|| revise_inserted_length(evidence))
        .or_else(|| reduce_to_junction(evidence))
        .filter(|revised| revised != evidence.get_allele())
}

fn count_oriented_reads(observations: &[Observation], sides: Orientation) -> usize {
    let alt_reads = observations.iter().filter(|read| read.support == ReadSupport::Alt);
    alt_reads
        .filter(|read| read.signature.is_some_and(|found| found.orientations[get_orientation_index(sides)]))
        .count()
}

/// Callers disagree on how to write an orientation, so a breakend takes the one that the reads show.
fn revise_orientation(evidence: &CandidateEvidence, pileup: &Pileup) -> Option<SvAllele> {
    let allele = evidence.get_allele();
    let alt_count = evidence.select_by_support(ReadSupport::Alt).count();
    if alt_count >= MIN_READ_COUNT || allele.sv_type == SvType::Junction(None) {
        return None;
    }
    let unoriented = SvAllele::from_junction(allele.breakpoints, None, 0).ok()?;
    let (observations, _) = pileup.observe_allele(&unoriented);
    let counts = ORIENTATIONS.into_iter().map(|sides| (count_oriented_reads(&observations, sides), sides));
    match counts.filter(|&(_, sides)| !allele.allows_orientation(sides)).max()? {
        (count, sides) if count >= 2 * alt_count.max(1) => {
            SvAllele::from_junction(allele.breakpoints, Some(sides), 0).ok()
        }
        // Clips alone do not give an orientation.
        _ => (alt_count == 0 && allele.is_interchromosomal()).then_some(unoriented),
    }
}

/// Adds the bases that the reads have inserted at the junction of a deletion or duplication.
fn revise_inserted_length(evidence: &CandidateEvidence) -> Option<SvAllele> {
    let allele = evidence.get_allele();
    let length = allele.get_span().len();
    if allele.get_length_change().is_none() || !(MIN_SV_SIZE..=LARGE_SV_THRESHOLD).contains(&length) {
        return None;
    }
    let alt_reads = evidence.select_by_support(ReadSupport::Alt);
    let junctions = alt_reads.clone().filter_map(|read| read.junction);
    let inserted_length = compute_median(junctions.clone().map(|junction| junction.inserted_length))?;
    let sides = allele.list_orientations()[0];
    let is_shown = junctions.count() >= 2.max(alt_reads.count() / 2 + 1)
        && inserted_length >= MIN_SV_SIZE.max((MIN_INSERTED_FRACTION * length as f32) as i64);
    let is_ambiguous = length < MIN_BALANCED_LENGTH
        && Junction { breakpoints: allele.breakpoints, sides, inserted_length }.is_balanced();
    SvAllele::from_junction(allele.breakpoints, Some(sides), inserted_length).ok().filter(|_| is_shown && !is_ambiguous)
}

/// The junction alone: of an inversion whose other junction lies elsewhere, or of a large SV too rare to change depth.
fn reduce_to_junction(evidence: &CandidateEvidence) -> Option<SvAllele> {
    let allele = evidence.get_allele();
    let count_reads = |sides: Orientation| count_oriented_reads(&evidence.observations, sides);
    let sides = match *allele.list_orientations() {
        [first, second] if allele.sv_type == SvType::Inversion => match (count_reads(first), count_reads(second)) {
            (MIN_READ_COUNT.., 0) => first,
            (0, MIN_READ_COUNT..) => second,
            _ => return None,
        },
        [sides] if evidence.depth.is_some() && count_reads(sides) >= 2 => {
            (compute_alt_fraction(evidence) < MIN_DEPTH_FRACTION).then_some(sides)?
        }
        _ => return None,
    };
    Some(SvAllele { sv_type: SvType::Junction(Some(sides)), ..*allele })
}

/// Moves a junction to the median breakpoints of its reads, if those are within `MAX_SHIFT`.
pub fn refine_breakpoints(evidence: &CandidateEvidence) -> SvAllele {
    let (allele, observations) = (evidence.get_allele(), &evidence.observations);
    let signatures = || observations.iter().filter_map(Observation::get_aligned_signature);
    let limit_shift = |shift: Option<i64>| shift.filter(|shift| shift.abs() <= MAX_SHIFT).unwrap_or(0);
    let mut refined = *allele;
    for (index, breakpoint) in refined.breakpoints.iter_mut().enumerate() {
        let shifts = signatures().map(|signature| signature.breakpoints[index] - breakpoint.offset);
        breakpoint.offset += limit_shift(compute_median(shifts));
    }
    refined.size += limit_shift(compute_median(signatures().map(|signature| signature.size - allele.size)));
    refined
}
