//! Completes an allele that its record leaves open, from the junctions of the reads at the breakpoints that it states.

use super::{Observation, Pileup};
use crate::genome::{ContigDictionary, GenomicPosition};
use crate::io::alignment::{ReadType, Tiles};
use crate::variant::{Candidate, Junction, MAX_DISTANCE, MIN_SIZE_RATIO, MIN_SV_SIZE, OpenEnd, Side, SvAllele, SvType};

/// The maximum distance between a single breakend and the junction that completes it.
const BREAKEND_TOLERANCE: i64 = 200;
/// Bounds the time at a deep locus.
const MAX_COMPARED_ALLELES: usize = 512;
/// No short read or pair spans an insertion of this length.
const UNSPANNED_LENGTH: i64 = 1_000;

/// `candidate` with the allele that most reads show, and without what ties it to its locus.
pub fn complete_candidate(candidate: &Candidate, tiles: &Tiles, contigs: &ContigDictionary) -> Candidate {
    let &Candidate { allele: stated, min_af, is_breakend, open_end, .. } = candidate;
    let with_allele = |allele, open_end| Candidate { min_af, open_end, ..Candidate::from_allele(allele, is_breakend) };
    let Some(open_end) = open_end.filter(|&open_end| open_end != OpenEnd::Junctions) else {
        return with_allele(stated, open_end);
    };
    let pileup = Pileup::new([&stated].into_iter(), tiles, contigs);
    let mut read_alleles = Vec::new();
    pileup.visit_junctions(|junction| read_alleles.extend(to_completion(junction, &stated, open_end)));
    read_alleles.truncate(MAX_COMPARED_ALLELES);
    let cluster = find_largest_cluster(&read_alleles);
    let shown = cluster.get(cluster.len() / 2).copied().filter(|_| cluster.len() >= 2);
    let allele = match open_end {
        OpenEnd::Direction => {
            let is_loss = pileup.measure_depth_ratio(candidate).is_some_and(|depth| depth.ratio < 1.0);
            SvAllele { sv_type: if is_loss { SvType::Deletion } else { SvType::Duplication }, ..stated }
        }
        // With no junction at its source, a dispersed copy is only a gain of depth there.
        OpenEnd::Destination if shown.is_none() => {
            return with_allele(SvAllele { sv_type: SvType::Duplication, ..stated }, Some(OpenEnd::Junctions));
        }
        OpenEnd::Destination | OpenEnd::Structure | OpenEnd::Junctions => shown.unwrap_or(stated),
        OpenEnd::Length | OpenEnd::Mate => {
            // Reads that end inside novel or repeated sequence are only clipped.
            let (observations, _) = pileup.observe_allele(&stated);
            let clip_lengths =
                observations.iter().map(|read: &Observation| read.clip_length).filter(|&length| length > 0);
            let min_length = if pileup.read_type == ReadType::Short { UNSPANNED_LENGTH } else { UNSPANNED_LENGTH / 2 };
            let size = clip_lengths.clone().fold(stated.size.max(min_length), i64::max);
            let is_representative = open_end == OpenEnd::Length || 3 * cluster.len() >= clip_lengths.count();
            shown.filter(|_| is_representative).unwrap_or(SvAllele { size, ..stated })
        }
    };
    with_allele(allele, Some(open_end))
}

/// The allele of `junction`, if it is consistent with `stated`.
fn to_completion(junction: &Junction, stated: &SvAllele, open_end: OpenEnd) -> Option<SvAllele> {
    let allele = SvAllele::from_junction(junction.breakpoints, Some(junction.sides), junction.inserted_length).ok()?;
    let is_within = |tolerance: i64| {
        let is_near =
            |found: &GenomicPosition| stated.breakpoints.iter().any(|end| end.distance_to(*found) <= tolerance);
        junction.breakpoints.iter().any(is_near)
    };
    let is_indel = allele.get_length_change().is_some();
    match open_end {
        _ if is_indel && allele.size < MIN_SV_SIZE => None,
        OpenEnd::Junctions | OpenEnd::Direction => None,
        OpenEnd::Length => (is_within(MAX_DISTANCE)
            && allele.get_length_change() >= Some((MIN_SIZE_RATIO * stated.size as f32) as i64))
        .then_some(SvAllele { size: allele.size, ..*stated }),
        OpenEnd::Mate => is_within(BREAKEND_TOLERANCE).then_some(allele),
        OpenEnd::Destination => {
            // The junction joins an end of the source, from inside, to a distant position.
            let leaves_source = |(index, side): (usize, Side)| {
                let is_end = |end: usize| {
                    junction.sides[end] == side
                        && junction.breakpoints[end].distance_to(stated.breakpoints[index]) <= MAX_DISTANCE
                        && stated
                            .breakpoints
                            .iter()
                            .all(|own| own.distance_to(junction.breakpoints[1 - end]) > MAX_DISTANCE)
                };
                is_end(0) || is_end(1)
            };
            [(0, Side::Right), (1, Side::Left)].into_iter().any(leaves_source).then_some(allele)
        }
        OpenEnd::Structure => {
            let is_inside = |found: &GenomicPosition| {
                found.contig == stated.breakpoints[0].contig && stated.get_span().contains_offset(found.offset)
            };
            (is_within(stated.get_junction_tolerance().min(MAX_DISTANCE)) || junction.breakpoints.iter().all(is_inside))
                .then_some(allele)
        }
    }
}

/// The alleles that are similar to the one with the most similar alleles, sorted by size and position.
fn find_largest_cluster(alleles: &[SvAllele]) -> Vec<SvAllele> {
    let select_similar =
        |center: SvAllele| alleles.iter().copied().filter(move |allele| allele.matches_allele(&center));
    let center = alleles.iter().copied().max_by_key(|&center| select_similar(center).count());
    let mut cluster: Vec<_> = center.into_iter().flat_map(select_similar).collect();
    cluster.sort_by_key(|allele| (allele.size, allele.breakpoints));
    cluster
}
