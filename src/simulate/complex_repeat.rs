//! Alleles of a tandem repeat after many mutations. Real alleles differ from the reference by replication slippage,
//! gene conversion and point mutation, so aligners represent them differently.

use rand::RngExt;

use super::genome::{Change, Edit, Reference, Span};
use super::{Rng, sample_bases, sample_log_uniform};
use crate::genome::Interval;

/// Two offsets are homologous if the same k-mer starts at both.
const KMER_LENGTH: usize = 9;
const MAX_EVENT_COUNT: i64 = 32;

/// Two haplotypes that descend from one ancestor, by mutations of up to about `size` bases each.
pub fn sample_complex_alleles(reference: &Reference, span: &Span, size: i64, rng: &mut Rng) -> Option<Vec<Edit>> {
    let original = reference.get_bases(span);
    let event_count = sample_log_uniform(rng, 2, MAX_EVENT_COUNT);
    let ancestral_count = if rng.random_bool(0.6) { rng.random_range(0..=event_count) } else { 0 };
    let ancestor = evolve_repeat(original, ancestral_count, size, rng)?;
    let mut edits = Vec::new();
    for haplotypes in [[true, false], [false, true]] {
        let private_count = if rng.random_bool(0.3) { 0 } else { rng.random_range(0..=event_count) };
        edits.extend(build_edit(span, original, &evolve_repeat(&ancestor, private_count, size, rng)?, haplotypes));
    }
    edits.iter().any(Edit::is_sv).then_some(edits)
}

/// `None` if the sequence is not repetitive enough for template switching.
fn evolve_repeat(bases: &[u8], event_count: i64, size: i64, rng: &mut Rng) -> Option<Vec<u8>> {
    let mut bases = bases.to_vec();
    for _ in 0..event_count {
        (0..6).find_map(|_| switch_template(&mut bases, size, rng))?;
        while rng.random_bool(0.45) {
            let offset = rng.random_range(0..bases.len());
            bases[offset] = sample_bases(rng, 1)[0];
        }
    }
    Some(bases)
}

/// Replication switches to another repeat unit. It continues there in slippage, and switches back in gene conversion.
fn switch_template(bases: &mut Vec<u8>, size: i64, rng: &mut Rng) -> Option<()> {
    let switch_offset = rng.random_range(0..bases.len()) as i64;
    let displacement = sample_log_uniform(rng, size / 6, size) * if rng.random_bool(0.58) { -1 } else { 1 };
    let (copied, resume_offset) = if rng.random_bool(0.4) {
        (0..0, find_homolog(bases, switch_offset, switch_offset + displacement)?)
    } else {
        let source = find_homolog(bases, switch_offset, rng.random_range(0..bases.len()) as i64)?;
        let length = sample_log_uniform(rng, 20, 400);
        let preferred_offset = switch_offset + length + if rng.random_bool(0.35) { displacement } else { 0 };
        (source..source + length as usize, find_homolog(bases, source as i64 + length, preferred_offset)?)
    };
    *bases = [&bases[..switch_offset as usize], &bases[copied], &bases[resume_offset..]].concat();
    Some(())
}

/// The offset nearest to `preferred_offset` that is homologous to `offset` and differs from it.
fn find_homolog(bases: &[u8], offset: i64, preferred_offset: i64) -> Option<usize> {
    let kmer = bases.get(offset as usize..offset as usize + KMER_LENGTH)?;
    let homologs =
        bases.windows(KMER_LENGTH).enumerate().filter(|&(index, window)| window == kmer && index != offset as usize);
    homologs.map(|(index, _)| index).min_by_key(|&index| (index as i64 - preferred_offset).abs())
}

/// One replacement, from the first base that differs to the last.
fn build_edit(span: &Span, original: &[u8], alt_allele: &[u8], haplotypes: [bool; 2]) -> Option<Edit> {
    let suffix_length = original.iter().rev().zip(alt_allele.iter().rev()).take_while(|(a, b)| a == b).count();
    let (ref_allele, alt_allele) =
        (&original[..original.len() - suffix_length], &alt_allele[..alt_allele.len() - suffix_length]);
    let prefix_length = ref_allele.iter().zip(alt_allele).take_while(|(a, b)| a == b).count();
    let interval =
        Interval::new(span.interval.start + prefix_length as i64, span.interval.start + ref_allele.len() as i64);
    let change = Change::Replace(alt_allele[prefix_length..].to_vec());
    (ref_allele != alt_allele).then_some(Edit { span: Span { contig: span.contig, interval }, change, haplotypes })
}
