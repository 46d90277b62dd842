//! Library and sequencing artefacts that split a read's alignment, although the sample has no junction.

use std::ops::Range;

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::genome::Reference;
use super::{Rng, orient_bases, reverse_complement, sample_bases, sample_log_uniform};

/// The shortest part of a chimera. A fragment has at least twice this length.
pub const MIN_PART_LENGTH: usize = 200;

/// Consecutive bases of a read, before sequencing errors.
pub struct ReadPart {
    pub bases: Vec<u8>,
    /// The multiplier of the read's error rate.
    pub error_factor: f64,
}

impl From<Vec<u8>> for ReadPart {
    fn from(bases: Vec<u8>) -> Self {
        Self { bases, error_factor: 1.0 }
    }
}

/// A read's template, which an artefact interrupts at `breakpoint`.
struct Fragment<'a> {
    reference: &'a Reference,
    molecule: &'a [u8],
    /// An offset in `molecule`.
    breakpoint: usize,
    /// The bases before and after `breakpoint`, on the read's strand.
    prefix: Vec<u8>,
    suffix: Vec<u8>,
}

/// Returns the parts that follow the fragment's prefix, or `None` if the sampled coordinates are out of range.
type TailSampler = fn(&Fragment, &mut Rng) -> Option<Vec<ReadPart>>;

/// Each artefact's name, relative frequency and sampler.
const ARTEFACTS: [(&str, u32, TailSampler); 5] = [
    ("fold-back", 3, sample_fold_back),
    ("ligation", 2, sample_ligation),
    ("local-chimera", 3, sample_local_chimera),
    ("concatemer", 1, sample_concatemer),
    ("low-quality", 2, sample_low_quality_segment),
];

/// Returns a random artefact's name, and the parts of a read of `molecule[range]` that has it.
pub fn sample_artefact_read(
    reference: &Reference,
    molecule: &[u8],
    range: Range<usize>,
    rng: &mut Rng,
) -> (&'static str, Vec<ReadPart>) {
    // Fragments are trimmed to the molecule, so junctions at fragment ends would recur at the molecule's ends.
    let breakpoint = rng.random_range(range.start + MIN_PART_LENGTH..=range.end - MIN_PART_LENGTH);
    let (left, right, reverse) = (&molecule[range.start..breakpoint], &molecule[breakpoint..range.end], rng.random());
    let [prefix, suffix] = if reverse { [right, left] } else { [left, right] }.map(|part| orient_bases(part, reverse));
    let fragment = Fragment { reference, molecule, breakpoint, prefix, suffix };
    // The loop ends, since a fold-back fits any fragment.
    loop {
        let (name, _, sample_tail) = ARTEFACTS.choose_weighted(rng, |artefact| artefact.1).expect("weights are valid");
        if let Some(tail) = (0..10).find_map(|_| sample_tail(&fragment, rng)) {
            return (name, std::iter::once(fragment.prefix.into()).chain(tail).collect());
        }
    }
}

/// A missed hairpin adapter, or a complementary strand that follows its template through the pore.
fn sample_fold_back(fragment: &Fragment, rng: &mut Rng) -> Option<Vec<ReadPart>> {
    let prefix = &fragment.prefix;
    let end = prefix.len() - rng.random_range(0..=60);
    let start = if rng.random() { 0 } else { rng.random_range(0..end / 2) };
    let second_pass =
        ReadPart { bases: reverse_complement(&prefix[start..end]), error_factor: rng.random_range(1.5..5.0) };
    let mut parts = vec![sample_adapter(rng), second_pass];
    // A polymerase that completes the second pass can miss the other adapter too.
    if start == 0 && rng.random_ratio(1, 4) {
        parts.extend([sample_adapter(rng), prefix[..rng.random_range(MIN_PART_LENGTH..=prefix.len())].to_vec().into()]);
    }
    Some(parts)
}

/// One or more unrelated fragments, each in either orientation.
fn sample_ligation(fragment: &Fragment, rng: &mut Rng) -> Option<Vec<ReadPart>> {
    let mut parts = Vec::new();
    while parts.is_empty() || rng.random_ratio(1, 5) {
        let length = rng.random_range(MIN_PART_LENGTH..=fragment.suffix.len());
        let span =
            fragment.reference.sample_span(rng, length as i64).filter(|span| fragment.reference.is_usable(span))?;
        parts.extend([sample_adapter(rng), orient_bases(fragment.reference.get_bases(&span), rng.random()).into()]);
    }
    Some(parts)
}

/// A template switch within 100 kb, which resembles a deletion, a duplication or one junction of an inversion.
fn sample_local_chimera(fragment: &Fragment, rng: &mut Rng) -> Option<Vec<ReadPart>> {
    let displacement = sample_log_uniform(rng, 100, 100_000) as isize * if rng.random() { 1 } else { -1 };
    let entry = fragment.breakpoint.checked_add_signed(displacement)?;
    let (length, reverse) = (fragment.suffix.len(), rng.random());
    let range = if reverse {
        entry.saturating_sub(length)..entry
    } else {
        entry..(entry + length).min(fragment.molecule.len())
    };
    let bases =
        fragment.molecule.get(range).filter(|bases| bases.len() >= MIN_PART_LENGTH && !bases.contains(&b'N'))?;
    Some(vec![orient_bases(bases, reverse).into()])
}

/// Rolling-circle copies, so that one read has the same duplication junction several times.
fn sample_concatemer(fragment: &Fragment, rng: &mut Rng) -> Option<Vec<ReadPart>> {
    let prefix = &fragment.prefix;
    let unit_length = sample_log_uniform(rng, MIN_PART_LENGTH as i64, prefix.len().min(5_000) as i64) as usize;
    let unit = [&sample_adapter(rng).bases, &prefix[prefix.len() - unit_length..]].concat();
    Some(vec![unit.repeat(sample_log_uniform(rng, 2, 12) as usize).into()])
}

/// An unalignable segment of up to 6 kb, which resembles a deletion with inserted bases.
fn sample_low_quality_segment(fragment: &Fragment, rng: &mut Rng) -> Option<Vec<ReadPart>> {
    let length = sample_log_uniform(rng, 500, 6_000) as usize;
    let remainder = fragment.suffix.get(length..).unwrap_or_default();
    let called_length = (length as f64 * rng.random_range(0.5..1.1)) as usize;
    Some(vec![sample_bases(rng, called_length).into(), remainder.to_vec().into()])
}

/// Half of the junctions are blunt. The others have an adapter, for which any unalignable bases will do.
fn sample_adapter(rng: &mut Rng) -> ReadPart {
    let length = if rng.random() { 0 } else { rng.random_range(25..=90) };
    sample_bases(rng, length).into()
}
