//! Copies of a sequence that the reference lacks. Their reads map to the source, and cause false calls there.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::genome::{Change, Edit, GENOTYPES, Reference, Span};
use super::{Rng, reverse_complement, sample_bases, sample_log_uniform};
use crate::genome::Interval;

/// A short source gets several copies, up to about this total length.
const MAX_FAMILY_LENGTH: i64 = 12_000;
/// The novel sequence after each copy, which keeps an aligner from reporting the copies as one insertion.
const SPACER_LENGTH: usize = 2_500;

/// Returns the bases to insert, and often a true SV in `source`, which the copies may also have.
pub fn build_paralog_copies(reference: &Reference, source: &Span, rng: &mut Rng) -> Option<(Vec<u8>, Option<Edit>)> {
    let mut copy = reference.get_bases(source).to_vec();
    let size = sample_log_uniform(rng, 50, 600).min(source.len() / 3);
    let (offset, deleted_length) = (rng.random_range(0..=source.len() - size), if rng.random() { size } else { 0 });
    let inserted = sample_bases(rng, (size - deleted_length) as usize);
    if rng.random() {
        copy.splice(offset as usize..(offset + deleted_length) as usize, inserted.clone());
    }
    let span = Span {
        contig: source.contig,
        interval: Interval::new(source.interval.start + offset, source.interval.start + offset + deleted_length),
    };
    let source_edit = Edit { span, change: Change::Replace(inserted), haplotypes: *GENOTYPES.choose(rng)? };

    let copy_count = rng.random_range(1..=(MAX_FAMILY_LENGTH / source.len()).clamp(1, 4));
    let copy = mutate_copy(copy, rng);
    let family = (0..copy_count).flat_map(|_| [copy.clone(), sample_bases(rng, SPACER_LENGTH)].concat()).collect();
    Some((family, rng.random_bool(0.65).then_some(source_edit)))
}

fn mutate_copy(mut copy: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let (small_mutation_count, long_indel_count) =
        (copy.len() as i64 * sample_log_uniform(rng, 4, 90) / 1_000, rng.random_range(0..=3));
    for mutation_index in 0..long_indel_count + small_mutation_count {
        let offset = rng.random_range(0..=copy.len());
        let size = sample_log_uniform(rng, 1, 8)
            + if mutation_index < long_indel_count { sample_log_uniform(rng, 40, 400) } else { 0 };
        let (deleted_length, inserted) =
            match rng.random_range(0..if mutation_index < long_indel_count { 2 } else { 16 }) {
                0 => (size as usize, 0),
                1 => (0, size as usize),
                _ => (1, 1),
            };
        copy.splice(offset..copy.len().min(offset + deleted_length), sample_bases(rng, inserted));
    }
    if rng.random() { copy } else { reverse_complement(&copy) }
}
