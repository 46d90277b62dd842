//! With `--reference`, aligns the part of a short read beyond a breakpoint to both alleles.

use super::CLIP_TOLERANCE;
use crate::evidence::SvSignature;
use crate::genome::{GenomicPosition, reverse_complement};
use crate::io::alignment::{Alignment, Tiles, Window};
use crate::variant::{DELETION_ORIENTATION, MIN_SIZE_RATIO, ORIENTATIONS, Orientation, Side, SvAllele, SvType};

/// The reference bases on each side of a breakpoint: more than a read and two tolerances.
const RADIUS: i64 = 400;
/// A match scores 1.
const MISMATCH_PENALTY: i64 = 4;
const MIN_ALT_SCORE: i64 = 10;
/// By how much a clip must fit ALT better than REF.
const MIN_SCORE_MARGIN: i64 = 8;

pub struct Realigner<'a> {
    allele: &'a SvAllele,
    /// For each breakpoint and `Side`, the bases around it in the direction of that side. It is at index `RADIUS`.
    strands: [[Vec<u8>; 2]; 2],
}

/// A junction as seen from one of its breakpoints, in whose retained side a read is anchored.
#[derive(Clone, Copy)]
struct AnchoredJunction {
    breakpoint_index: usize,
    sides: Orientation,
}

impl AnchoredJunction {
    fn get_anchor_side(self) -> Side {
        self.sides[self.breakpoint_index]
    }

    /// 1 if the read continues from its anchor to higher offsets, and otherwise -1.
    fn get_direction(self) -> i64 {
        if self.get_anchor_side() == Side::Left { 1 } else { -1 }
    }
}

impl<'a> Realigner<'a> {
    /// `None` without `--reference`, and near the start of a contig.
    pub fn new(allele: &'a SvAllele, tiles: &Tiles) -> Option<Self> {
        let [first, second] = allele.breakpoints.map(|breakpoint| {
            let window = Window { contig: breakpoint.contig, interval: breakpoint.get_window(RADIUS) };
            tiles.get_reference_bases(&window).filter(|bases| bases.len() as i64 == 2 * RADIUS)
        });
        Some(Self::from_bases(allele, [first?, second?]))
    }

    fn from_bases(allele: &'a SvAllele, bases: [Vec<u8>; 2]) -> Self {
        Self { allele, strands: bases.map(|bases| [reverse_complement(&bases), bases]) }
    }

    /// The junction of a read that is clipped at a breakpoint, if the clipped bases align beyond the other breakpoint.
    pub fn realign_clip(&self, record: &Alignment) -> Option<SvSignature> {
        let allele = self.allele;
        let inserted_length = allele.get_inserted_length();
        let size_tolerance = allele.get_length_change().map(|_| (allele.size as f32 * (1.0 - MIN_SIZE_RATIO)) as i64);
        let tolerance = size_tolerance.map_or(CLIP_TOLERANCE, |tolerance| tolerance.min(CLIP_TOLERANCE));
        self.iter_anchored_junctions().find_map(|junction| {
            let (index, segment) = (junction.breakpoint_index, &record.segment);
            let clip_offset = if junction.get_anchor_side() == Side::Left { segment.end } else { segment.start };
            let clip_position = GenomicPosition { contig: segment.contig, offset: clip_offset };
            if allele.breakpoints[index].distance_to(clip_position) > CLIP_TOLERANCE {
                return None;
            }
            let tail = extract_tail(record, junction, clip_offset)?;
            let overhang = (clip_offset - allele.breakpoints[index].offset) * junction.get_direction();
            let [reference, alternate] = self.get_downstream_bases(junction);
            let (reference_score, _) = find_best_diagonal(&tail, reference, overhang, tolerance);
            let (score, shift) = find_best_diagonal(&tail, alternate, overhang - inserted_length, tolerance);
            let mut breakpoints =
                allele.breakpoints.map(|breakpoint| breakpoint.offset + clip_offset - allele.breakpoints[index].offset);
            if inserted_length == 0 {
                let direction = if junction.sides[1 - index] == Side::Right { 1 } else { -1 };
                breakpoints[1 - index] = allele.breakpoints[1 - index].offset + (overhang + shift) * direction;
            }
            let size = allele.size - allele.get_length_change().map_or(0, i64::signum) * shift;
            (score >= MIN_ALT_SCORE.max(reference_score + MIN_SCORE_MARGIN)).then_some(SvSignature {
                breakpoints,
                size,
                inserted_length: if inserted_length > 0 { inserted_length - shift } else { 0 },
                indel_count: 1,
                split: true,
                anchor: score.min(segment.end - segment.start),
                mapq: segment.mapq,
                orientations: ORIENTATIONS.map(|sides| sides == junction.sides),
            })
        })
    }

    /// Whether a read that is aligned across a breakpoint fits ALT as well, because both breakpoints are in copies of
    /// one sequence.
    pub fn fits_both_alleles(&self, record: &Alignment, breakpoint_index: usize) -> bool {
        let junctions = self.iter_anchored_junctions().filter(|junction| junction.breakpoint_index == breakpoint_index);
        junctions.filter(|_| self.allele.get_inserted_length() == 0).any(|junction| {
            extract_tail(record, junction, self.allele.breakpoints[breakpoint_index].offset).is_some_and(|tail| {
                let [reference_score, alt_score] =
                    self.get_downstream_bases(junction).map(|bases| score_diagonal(&tail, bases, 0));
                alt_score >= reference_score.max(MIN_ALT_SCORE)
            })
        })
    }

    fn iter_anchored_junctions(&self) -> impl Iterator<Item = AnchoredJunction> {
        let is_insertion = self.allele.sv_type == SvType::Insertion;
        let orientations = if is_insertion { &[DELETION_ORIENTATION] } else { self.allele.list_orientations() };
        orientations
            .iter()
            .flat_map(|&sides| [0, 1].map(|breakpoint_index| AnchoredJunction { breakpoint_index, sides }))
    }

    /// The bases that follow the anchor in REF and in ALT.
    fn get_downstream_bases(
        &self,
        AnchoredJunction { breakpoint_index: index, sides }: AnchoredJunction,
    ) -> [&[u8]; 2] {
        let is_right = sides.map(|side| side == Side::Right);
        [
            &self.strands[index][usize::from(!is_right[index])],
            &self.strands[1 - index][usize::from(is_right[1 - index])],
        ]
    }
}

/// The bases of `record` beyond the reference `offset`, in the direction away from the anchor.
fn extract_tail(record: &Alignment, junction: AnchoredJunction, offset: i64) -> Option<Vec<u8>> {
    let ([left_clip, right_clip], segment) = (record.get_clip_lengths(), &record.segment);
    match junction.get_anchor_side() {
        Side::Left => record
            .bases
            .get(usize::try_from(record.read_length - right_clip - segment.end + offset).ok()?..)
            .map(<[u8]>::to_vec),
        Side::Right => {
            record.bases.get(..usize::try_from(left_clip + offset - segment.start).ok()?).map(reverse_complement)
        }
    }
}

/// The highest score within `tolerance` of `diagonal`, and its shift from `diagonal`.
fn find_best_diagonal(tail: &[u8], downstream_bases: &[u8], diagonal: i64, tolerance: i64) -> (i64, i64) {
    let scores =
        (-tolerance..=tolerance).map(|shift| (score_diagonal(tail, downstream_bases, diagonal + shift), shift));
    scores.max_by_key(|&(score, shift)| (score, -shift.abs())).unwrap_or_default()
}

/// The best local score without gaps, if `tail` starts `diagonal` bases beyond the breakpoint. Bases that would precede
/// every accepted breakpoint are inserted ones, and are not compared.
fn score_diagonal(tail: &[u8], downstream_bases: &[u8], diagonal: i64) -> i64 {
    let inserted_length = (-diagonal - CLIP_TOLERANCE).max(0);
    let pairs = tail
        .iter()
        .skip(inserted_length as usize)
        .zip(&downstream_bases[(RADIUS + diagonal + inserted_length) as usize..]);
    let scores = pairs.scan(0, |score, (base, expected)| {
        *score = (*score + if base == expected && *base != b'N' { 1 } else { -MISMATCH_PENALTY }).max(0);
        Some(*score)
    });
    scores.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::io::alignment::Segment;

    fn generate_bases(seed: u64, length: usize) -> Vec<u8> {
        let mut rng = crate::random::create_indexed_rng(seed, 0);
        (0..length).map(|_| b"ACGT"[rng.random_range(0..4)]).collect()
    }

    fn create_realigner<'a>(allele: &'a SvAllele, reference: &[u8]) -> Realigner<'a> {
        let get_bases = |offset: i64| reference[(offset - RADIUS) as usize..(offset + RADIUS) as usize].to_vec();
        Realigner::from_bases(allele, allele.breakpoints.map(|breakpoint| get_bases(breakpoint.offset)))
    }

    /// The `length` bases on `side` of `offset`, in the direction away from it.
    fn read_outward(reference: &[u8], offset: usize, side: Side, length: usize) -> Vec<u8> {
        if side == Side::Right {
            reference[offset..offset + length].to_vec()
        } else {
            reverse_complement(&reference[offset - length..offset])
        }
    }

    /// A read with 100 bases aligned on `side` of `offset`, and `tail` clipped.
    fn build_clipped_read(reference: &[u8], offset: usize, side: Side, tail: &[u8]) -> Alignment {
        let bases = [&reverse_complement(&read_outward(reference, offset, side, 100)), tail].concat();
        let (start, read_start) =
            if side == Side::Left { (offset as i64 - 100, 0) } else { (offset as i64, tail.len() as i64) };
        Alignment {
            segment: Segment { start, end: start + 100, read_start, read_end: read_start + 100, ..Segment::default() },
            read_length: bases.len() as i64,
            bases: if side == Side::Left { bases } else { reverse_complement(&bases) }.into(),
            ..Alignment::default()
        }
    }

    #[test]
    fn clips_give_the_true_breakpoints_in_every_orientation() {
        let (reference, offsets) = (generate_bases(1, 4_000), [1_000, 3_000]);
        for sides in ORIENTATIONS {
            let breakpoints = [1_007, 2_996].map(|offset| GenomicPosition { contig: 0, offset });
            let allele = SvAllele { sv_type: SvType::Junction(Some(sides)), breakpoints, size: 1_989 };
            let realigner = create_realigner(&allele, &reference);
            for index in 0..2 {
                let realign_tail = |tail: &[u8]| {
                    realigner.realign_clip(&build_clipped_read(&reference, offsets[index], sides[index], tail))
                };
                let signature = realign_tail(&read_outward(&reference, offsets[1 - index], sides[1 - index], 14));
                assert_eq!(signature.map(|found| found.breakpoints), Some([1_000, 3_000]), "{sides:?} {index}");
                assert!(realign_tail(&generate_bases(2, 40)).is_none(), "{sides:?} {index}");
            }
        }
    }

    #[test]
    fn unknown_bases_match_nothing() {
        let mut reference = generate_bases(1, 4_000);
        reference[3_000..3_100].fill(b'N');
        let read = build_clipped_read(&reference, 1_000, Side::Left, &[b'N'; 40]);
        assert!(create_realigner(&SvAllele::from_indel(0, 1_000, -2_000), &reference).realign_clip(&read).is_none());
    }

    #[test]
    fn a_clip_through_an_insertion_gives_its_length() {
        let reference = generate_bases(1, 2_000);
        let read = build_clipped_read(
            &reference,
            1_000,
            Side::Left,
            &[&generate_bases(2, 66), &reference[1_000..1_020]].concat(),
        );
        let realign_to = |size| {
            create_realigner(&SvAllele::from_indel(0, 1_000, size), &reference)
                .realign_clip(&read)
                .map(|found| found.size)
        };
        assert_eq!([60, 120].map(realign_to), [Some(66), None]);
    }

    #[test]
    fn a_read_inside_the_homology_of_a_deletion_fits_both_alleles() {
        let mut reference = generate_bases(1, 4_000);
        reference.copy_within(1_000..1_050, 3_000);
        let allele = SvAllele::from_indel(0, 1_000, -2_000);
        let fits_both = |end| {
            create_realigner(&allele, &reference)
                .fits_both_alleles(&build_clipped_read(&reference, end, Side::Left, &[]), 0)
        };
        assert_eq!([1_040, 1_070].map(fits_both), [true, false]);
    }
}
