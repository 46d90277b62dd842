//! Adds random variants that overlap neither each other nor the known variants.

use std::str::FromStr;

use anyhow::{Result, bail};
use clap::ValueEnum;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::genome::{Change, Edit, GENOTYPES, Reference, Sample, Span};
use super::{
    Rng, complex_repeat, paralog, rearrangement, repeats, reverse_complement, sample_bases, sample_log_uniform,
};
use crate::genome::{IntervalSet, RegionSet};
use crate::variant::MIN_SV_SIZE;

/// The minimum length of reference sequence between sites.
const MIN_SITE_DISTANCE: i64 = 2_000;
/// Consecutive failed attempts after which the regions are considered full.
const MAX_ATTEMPTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum SpikeInKind {
    Ins,
    Del,
    Dup,
    Inv,
    Bnd,
    #[value(name = "delins")]
    DeletionInsertion,
    #[value(name = "delpair")]
    DeletionPair,
    #[value(name = "invflank")]
    FlankedInversion,
    #[value(name = "invdup")]
    InvertedDuplication,
    #[value(name = "dispersed")]
    DispersedDuplication,
    #[value(name = "reciprocal")]
    ReciprocalTranslocation,
    Repeat,
    Tangle,
    Paralog,
    Empty,
}

impl SpikeInKind {
    fn get_name(&self) -> String {
        self.to_possible_value().expect("no kind is skipped").get_name().to_string()
    }

    fn get_default_size_range(self) -> (i64, i64) {
        match self {
            Self::Ins | Self::Del | Self::DeletionInsertion => (50, 10_000),
            Self::DeletionPair => (50, 300),
            Self::Dup | Self::Inv | Self::InvertedDuplication | Self::DispersedDuplication => (200, 30_000),
            Self::FlankedInversion | Self::Paralog => (1_000, 20_000),
            Self::Bnd | Self::ReciprocalTranslocation => (50_000, 150_000),
            Self::Repeat | Self::Tangle | Self::Empty => (MIN_SV_SIZE, 1_500),
        }
    }
}

/// `KIND:COUNT[:MIN-MAX]`
#[derive(Clone, Debug)]
pub struct SpikeInSpec {
    kind: SpikeInKind,
    count: usize,
    size_range: (i64, i64),
}

impl FromStr for SpikeInSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_spec = || {
            let mut parts = text.splitn(3, ':');
            let kind = SpikeInKind::from_str(parts.next()?, true).ok()?;
            let count = parts.next()?.parse().ok()?;
            let size_range = match parts.next() {
                Some(size_range) => {
                    let (min_size, max_size) = size_range.split_once('-').unwrap_or((size_range, size_range));
                    (min_size.parse::<u32>().ok()?.into(), max_size.parse::<u32>().ok()?.into())
                }
                None => kind.get_default_size_range(),
            };
            (MIN_SV_SIZE <= size_range.0 && size_range.0 <= size_range.1).then_some(Self { kind, count, size_range })
        };
        parse_spec().ok_or_else(|| {
            let kind_names: Vec<_> = SpikeInKind::value_variants().iter().map(SpikeInKind::get_name).collect();
            format!(
                "write KIND:COUNT or KIND:COUNT:MIN-MAX, such as del:100:50-5000, with sizes of {MIN_SV_SIZE} or more; \
                 the kinds are {}",
                kind_names.join(", ")
            )
        })
    }
}

pub fn spike_in_variants(
    sample: &mut Sample,
    specs: &[SpikeInSpec],
    repeats: Option<&RegionSet>,
    rng: &mut Rng,
) -> Result<()> {
    let reference = sample.reference;
    let repeats = repeats.map_or(Vec::new(), |regions| repeats::select_usable_repeats(reference, regions));
    let mut generator =
        SiteGenerator { reference, repeats, reserved: vec![IntervalSet::default(); reference.contigs.len()] };
    for edit in sample.edits.iter().filter(|edit| edit.is_sv()) {
        generator.reserve_span(&edit.span);
    }
    // Long events are added first, since they need the longest free intervals.
    let mut specs: Vec<_> = specs.iter().collect();
    specs.sort_by_key(|spec| std::cmp::Reverse(spec.size_range.1));
    for spec in specs {
        let (kind_name, count) = (spec.kind.get_name(), spec.count);
        if matches!(spec.kind, SpikeInKind::Repeat | SpikeInKind::Tangle) && generator.repeats.is_empty() {
            bail!(
                "--plant {kind_name} needs tandem repeats in the simulated regions; give their BED file with --repeats"
            );
        }
        for added_count in 0..spec.count {
            if (0..MAX_ATTEMPTS).find_map(|_| generator.try_add_site(spec, sample, rng)).is_none() {
                bail!(
                    "only {added_count} of {count} {kind_name} sites fit in the simulated regions; pass fewer or shorter ones to --plant"
                );
            }
        }
    }
    Ok(())
}

struct SiteGenerator<'a> {
    reference: &'a Reference,
    repeats: Vec<Span>,
    reserved: Vec<IntervalSet>,
}

impl SiteGenerator<'_> {
    fn try_add_site(&mut self, spec: &SpikeInSpec, sample: &mut Sample, rng: &mut Rng) -> Option<()> {
        let size = sample_log_uniform(rng, spec.size_range.0, spec.size_range.1);
        let span = match spec.kind {
            SpikeInKind::Repeat => self.repeats.choose(rng)?.clone(),
            // Long repeats are rare but the most variable, so they are weighted by length.
            SpikeInKind::Tangle => {
                self.repeats.choose(rng).filter(|span| rng.random_range(0..1_000) < span.len())?.clone()
            }
            SpikeInKind::Empty if rng.random() && !self.repeats.is_empty() => self.repeats.choose(rng)?.clone(),
            SpikeInKind::Ins
            | SpikeInKind::Bnd
            | SpikeInKind::Paralog
            | SpikeInKind::Empty
            | SpikeInKind::InvertedDuplication
            | SpikeInKind::DispersedDuplication => self.reference.sample_span(rng, 0)?,
            SpikeInKind::Del
            | SpikeInKind::Dup
            | SpikeInKind::Inv
            | SpikeInKind::DeletionInsertion
            | SpikeInKind::DeletionPair
            | SpikeInKind::FlankedInversion
            | SpikeInKind::ReciprocalTranslocation => self.reference.sample_span(rng, size)?,
        };
        let span = self.filter_free_span(span)?;
        let haplotypes = *GENOTYPES.choose(rng)?;
        let mut add_edit = |change| sample.edits.push(Edit { span: span.clone(), change, haplotypes });
        match spec.kind {
            SpikeInKind::Ins => add_edit(Change::Replace(self.sample_inserted_bases(size, rng)?)),
            SpikeInKind::Del => add_edit(Change::Replace(Vec::new())),
            SpikeInKind::Dup => add_edit(Change::Duplicate),
            SpikeInKind::Inv => add_edit(Change::Invert),
            SpikeInKind::Bnd => {
                let source = self.sample_source(&span, size, rng)?;
                source.get_endpoints().iter().for_each(|end| self.reserve_span(end));
                add_edit(Change::Translocate { source, reverse: rng.random() });
            }
            SpikeInKind::DeletionInsertion => {
                add_edit(self.reserve_sources(rearrangement::sample_deletion_insertion(self.reference, &span, rng)?)?)
            }
            SpikeInKind::FlankedInversion => {
                add_edit(self.reserve_sources(rearrangement::sample_flanked_inversion(&span, rng))?)
            }
            SpikeInKind::InvertedDuplication => {
                add_edit(self.reserve_sources(rearrangement::sample_inverted_duplication(&span, size, rng))?)
            }
            SpikeInKind::DispersedDuplication => {
                let change = rearrangement::sample_dispersed_duplication(self.reference, &span, size, rng)?;
                add_edit(self.reserve_sources(change)?);
            }
            SpikeInKind::DeletionPair => {
                let edits = rearrangement::sample_deletion_pair(&span, spec.size_range.0, rng);
                self.reserve_span(&self.filter_free_span(edits[1].span.clone())?);
                sample.edits.extend(edits);
            }
            SpikeInKind::ReciprocalTranslocation => {
                let partner = self.filter_free_span(self.reference.sample_span(rng, size)?)?;
                if partner.overlaps_interval(&span.add_margin(size.max(MIN_SITE_DISTANCE))) {
                    return None;
                }
                self.reserve_span(&partner);
                sample.edits.extend(rearrangement::sample_reciprocal_exchange([&span, &partner], haplotypes, rng));
            }
            SpikeInKind::Paralog => {
                let source = self.filter_free_span(self.sample_source(&span, size, rng)?)?;
                let (copies, source_edit) = paralog::build_paralog_copies(self.reference, &source, rng)?;
                add_edit(Change::Replace(copies));
                sample.edits.extend(source_edit);
                self.reserve_span(&source);
                sample.controls.push(source);
            }
            SpikeInKind::Repeat => {
                sample.edits.extend(repeats::sample_repeat_alleles(self.reference, &span, size, rng)?)
            }
            SpikeInKind::Tangle => {
                sample.edits.extend(complex_repeat::sample_complex_alleles(self.reference, &span, size, rng)?)
            }
            SpikeInKind::Empty => sample.controls.push(span.clone()),
        }
        self.reserve_span(&span);
        Some(())
    }

    /// Novel sequence, or a copy of another locus, like a mobile element.
    fn sample_inserted_bases(&self, size: i64, rng: &mut Rng) -> Option<Vec<u8>> {
        let copy = self.reference.get_bases(&self.reference.sample_span(rng, size)?);
        match rng.random_range(0..3) {
            _ if copy.contains(&b'N') => None,
            0 => Some(sample_bases(rng, copy.len())),
            1 => Some(copy.to_vec()),
            _ => Some(reverse_complement(copy)),
        }
    }

    fn sample_source(&self, destination: &Span, size: i64, rng: &mut Rng) -> Option<Span> {
        let source = self.reference.sample_span(rng, size)?;
        let is_near = source.contig == destination.contig
            && source.add_margin(size).interval.contains_offset(destination.interval.start);
        (!is_near && source.get_endpoints().into_iter().all(|end| self.filter_free_span(end).is_some()))
            .then_some(source)
    }

    fn filter_free_span(&self, span: Span) -> Option<Span> {
        let padded = span.add_margin(MIN_SITE_DISTANCE);
        let is_free =
            !self.reserved[span.contig].overlaps_interval(padded.interval) && self.reference.is_usable(&padded);
        is_free.then_some(span)
    }

    /// Returns `change` if the spans that it copies from were free, and reserves them.
    fn reserve_sources(&mut self, change: Change) -> Option<Change> {
        let sources = change.list_sources().into_iter().map(|source| self.filter_free_span(source.clone()));
        sources.collect::<Option<Vec<_>>>()?.iter().for_each(|source| self.reserve_span(source));
        Some(change)
    }

    fn reserve_span(&mut self, span: &Span) {
        self.reserved[span.contig].insert_interval(span.add_margin(1).interval);
    }
}
