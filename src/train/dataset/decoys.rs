//! Synthetic candidates derived from the true SVs: exact, imprecise and false. They cover errors that the given call
//! sets lack, and are labelled against the truth like any other candidate.

use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::genome::{ContigDictionary, GenomicPosition};
use crate::random::{Rng, sample_log_uniform};
use crate::variant::diploid::PhasedSv;
use crate::variant::{Candidate, LARGE_SV_THRESHOLD, MIN_SV_SIZE, Side, SvAllele, SvType};

pub struct DecoyGenerator<'a> {
    pub svs: &'a [PhasedSv],
    pub contigs: &'a ContigDictionary,
    pub rng: &'a mut Rng,
}

impl DecoyGenerator<'_> {
    /// Candidates that each form a separate locus.
    pub fn generate_isolated(&mut self) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for &PhasedSv { allele: true_allele, .. } in self.svs {
            // Random large events, as examples of normal depth.
            if self.rng.random_bool(0.3) {
                let sv_type = if self.rng.random() { SvType::Deletion } else { SvType::Duplication };
                let allele = shift_and_resize(
                    SvAllele { sv_type, ..true_allele },
                    self.sample_signed_offset(1, 20_000),
                    sample_log_uniform(self.rng, LARGE_SV_THRESHOLD + 1, 500_000),
                );
                candidates.extend(self.is_valid_allele(&allele).then(|| Candidate::from_allele(allele, false)));
            }
            // Small indels dominate every truth set, so other SVs are oversampled.
            let repeat_count = match true_allele.get_length_change() {
                Some(_) if true_allele.size > LARGE_SV_THRESHOLD => 12,
                Some(_) if true_allele.size < 2_000 => 1,
                _ => 3,
            };
            for _ in 0..repeat_count {
                let true_candidate = self.sample_true_candidate(true_allele).filter(|_| self.rng.random_bool(0.6));
                let false_candidate = self.sample_false_candidate(true_allele).filter(|_| self.rng.random_bool(0.7));
                candidates.extend(
                    true_candidate
                        .into_iter()
                        .chain(false_candidate)
                        .filter(|candidate| self.is_valid_allele(&candidate.allele)),
                );
            }
        }
        candidates
    }

    /// Candidates to group into loci: duplicated, split, joined and averaged, as in a merge of several call sets.
    pub fn generate_merged(&mut self) -> Vec<Candidate> {
        let mut alleles = Vec::new();
        for (index, &PhasedSv { allele: true_allele, haplotypes }) in
            self.svs.iter().enumerate().filter(|(_, sv)| !sv.allele.is_junction())
        {
            alleles.extend(self.rng.random_bool(0.8).then_some(true_allele));
            for _ in 0..self.rng.random_range(0..4) {
                alleles.push(self.jitter_allele(true_allele));
            }
            // A call from another sample, or an error common to several callers.
            if let Some(false_candidate) = self
                .sample_false_candidate(true_allele)
                .filter(|candidate| !candidate.is_breakend && self.rng.random_bool(0.5))
            {
                alleles.extend([false_candidate.allele; 2]);
                alleles.extend(self.rng.random_bool(0.5).then(|| self.jitter_allele(false_candidate.allele)));
            }
            let next = self
                .svs
                .get(index + 1)
                .filter(|next| next.allele.breakpoints[0].distance_to(true_allele.breakpoints[0]) < 500);
            match next.filter(|next| next.allele.sv_type == true_allele.sv_type) {
                Some(next) if next.haplotypes == haplotypes => {
                    alleles.push(shift_and_resize(true_allele, 0, true_allele.size + next.allele.size))
                }
                Some(next) => alleles.push(shift_and_resize(true_allele, 0, (true_allele.size + next.allele.size) / 2)),
                None if self.rng.random_bool(0.15) => {
                    let first_size = true_allele.size * self.rng.random_range(25..=50) / 100;
                    alleles.extend([
                        shift_and_resize(true_allele, 0, first_size),
                        shift_and_resize(true_allele, first_size, true_allele.size - first_size),
                    ]);
                }
                None => {}
            }
        }
        alleles
            .into_iter()
            .filter(|allele| self.is_valid_allele(allele))
            .map(|allele| Candidate::from_allele(allele, false))
            .collect()
    }

    fn is_valid_allele(&self, allele: &SvAllele) -> bool {
        (allele.is_junction() || allele.size >= MIN_SV_SIZE)
            && allele
                .breakpoints
                .iter()
                .all(|breakpoint| (1..self.contigs.get_length(breakpoint.contig)).contains(&breakpoint.offset))
    }

    fn sample_signed_offset(&mut self, low: i64, high: i64) -> i64 {
        sample_log_uniform(self.rng, low, high) * if self.rng.random() { 1 } else { -1 }
    }

    fn jitter_allele(&mut self, allele: SvAllele) -> SvAllele {
        let shift = self.sample_signed_offset(1, 450);
        let size_change = (allele.size * self.sample_signed_offset(3, 280) / 1_000).clamp(-1_500, 1_500);
        shift_and_resize(allele, shift, allele.size + size_change)
    }

    fn sample_true_candidate(&mut self, true_allele: SvAllele) -> Option<Candidate> {
        let allele = match (self.rng.random_range(0..10), true_allele.sv_type) {
            (0..5, SvType::Junction(_)) => return Some(Candidate::from_allele(true_allele, true)),
            (_, SvType::Junction(sides)) => {
                let mut breakpoints = true_allele.breakpoints.map(|breakpoint| GenomicPosition {
                    offset: breakpoint.offset + self.sample_signed_offset(1, 450),
                    ..breakpoint
                });
                breakpoints.sort();
                let sides = sides.filter(|_| self.rng.random_bool(0.7));
                return Some(Candidate::from_allele(SvAllele::from_junction(breakpoints, sides, 0).ok()?, true));
            }
            // Imprecise breakpoints, as from a depth-based caller.
            (4.., SvType::Deletion | SvType::Duplication) if true_allele.size > LARGE_SV_THRESHOLD => {
                let [left, right] =
                    [(); 2].map(|()| self.sample_signed_offset(2_000, 16_000.min(true_allele.size / 5)));
                Some(shift_and_resize(true_allele, left, true_allele.size - left + right))
                    .filter(|allele| allele.size > LARGE_SV_THRESHOLD)?
            }
            (0, SvType::Deletion) | (0..2, SvType::Duplication) | (0..4, SvType::Inversion) => {
                return self.sample_breakend(true_allele);
            }
            (2, SvType::Duplication) | (0, SvType::Insertion) if true_allele.size < 20_000 => {
                let sv_type =
                    if true_allele.sv_type == SvType::Insertion { SvType::Duplication } else { SvType::Insertion };
                shift_and_resize(SvAllele { sv_type, ..true_allele }, 0, true_allele.size)
            }
            (0..7, _) => true_allele,
            _ => self.jitter_allele(true_allele),
        };
        Some(Candidate::from_allele(allele, false))
    }

    fn sample_breakend(&mut self, allele: SvAllele) -> Option<Candidate> {
        let pairs = [Side::Left, Side::Right].map(|first| [[first, Side::Left], [first, Side::Right]]);
        let allowed: Vec<_> = pairs.as_flattened().iter().filter(|sides| allele.allows_orientation(**sides)).collect();
        Some(Candidate::from_allele(
            SvAllele::from_junction(allele.breakpoints, Some(**allowed.choose(self.rng)?), 0).ok()?,
            true,
        ))
    }

    fn sample_false_candidate(&mut self, true_allele: SvAllele) -> Option<Candidate> {
        let sv_types = [SvType::Deletion, SvType::Insertion, SvType::Duplication, SvType::Inversion];
        let other = self.svs.choose(self.rng)?.allele;
        let allele = match self.rng.random_range(0..12) {
            // From one SV's breakpoint to another's: both ends have clipped reads, but none joins them.
            0 => {
                let mut breakpoints = [true_allele.breakpoints[0], other.breakpoints[1]];
                breakpoints.sort();
                let sv_type = *[SvType::Deletion, SvType::Duplication, SvType::Inversion].choose(self.rng)?;
                let joined = SvAllele { sv_type, breakpoints, size: breakpoints[1].offset - breakpoints[0].offset };
                if breakpoints[0].contig != breakpoints[1].contig || self.rng.random_bool(0.3) {
                    return self.sample_breakend(joined);
                }
                joined
            }
            // An intra-contig junction miscalled as a deletion, duplication or inversion.
            1..6 if true_allele.is_junction() && true_allele.size > 0 => {
                let sv_type = match true_allele.sv_type {
                    SvType::Junction(Some([Side::Left, Side::Right])) => SvType::Deletion,
                    SvType::Junction(Some([Side::Right, Side::Left])) => SvType::Duplication,
                    _ => SvType::Inversion,
                };
                SvAllele { sv_type, ..true_allele }
            }
            _ if true_allele.is_junction() => {
                let mut breakpoints = true_allele.breakpoints;
                breakpoints[self.rng.random_range(0..2)].offset += self.sample_signed_offset(1_200, 5_000);
                breakpoints.sort();
                return self.sample_breakend(SvAllele { breakpoints, ..true_allele });
            }
            1..4 => shift_and_resize(true_allele, 0, true_allele.size * sample_log_uniform(self.rng, 150, 600) / 100),
            4..6 => shift_and_resize(true_allele, 0, true_allele.size * 100 / sample_log_uniform(self.rng, 150, 600)),
            6..8 => {
                shift_and_resize(SvAllele { sv_type: *sv_types.choose(self.rng)?, ..true_allele }, 0, true_allele.size)
            }
            8..11 => {
                let shift = self.sample_signed_offset(550, 3_000);
                shift_and_resize(
                    true_allele,
                    shift + shift.signum() * (true_allele.breakpoints[1].offset - true_allele.breakpoints[0].offset),
                    true_allele.size,
                )
            }
            _ if other.is_junction() => return None,
            _ => shift_and_resize(
                SvAllele { sv_type: other.sv_type, ..true_allele },
                self.sample_signed_offset(1_000, 200_000),
                other.size,
            ),
        };
        Some(Candidate::from_allele(allele, false))
    }
}

/// An allele of the same type, moved by `shift` and with length `size`.
fn shift_and_resize(allele: SvAllele, shift: i64, size: i64) -> SvAllele {
    let start = GenomicPosition { offset: allele.breakpoints[0].offset + shift, ..allele.breakpoints[0] };
    let end =
        GenomicPosition { offset: start.offset + if allele.sv_type == SvType::Insertion { 0 } else { size }, ..start };
    SvAllele { sv_type: allele.sv_type, breakpoints: [start, end], size }
}
