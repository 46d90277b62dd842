//! Paired short reads, with the uneven depth and the artefacts of real libraries.

use std::io::{self, Write};
use std::ops::Range;

use indicatif::ProgressBar;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::{Exp1, Gamma, StandardNormal};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::genome::Reference;
use super::{
    Rng, Sequencer, Settings, orient_bases, reverse_complement, sample_bases, sample_log_uniform, write_fastq_record,
};

const DEFAULT_READ_LENGTH: f64 = 150.0;
const DEFAULT_ERROR_RATE: f64 = 0.003;
const DEFAULT_ARTEFACT_FRACTION: f64 = 0.03;
const DEFAULT_INSERT_SIZE: f64 = 450.0;
const DEFAULT_DEPTH_BIAS: f64 = 0.15;
const MIN_FRAGMENT_LENGTH: usize = 30;
/// The start of Illumina's TruSeq adapters. Beyond an adapter, two-colour instruments call G.
const ADAPTER: &[u8] = b"AGATCGGAAGAGC";
/// Fragments are proposed at this multiple of the mean rate, and accepted in proportion to their bias.
const MAX_BIAS_FACTOR: f64 = 3.0;
/// The distance over which the random part of the depth bias is correlated.
const BIAS_CORRELATION_LENGTH: f64 = 700.0;
/// Of fragments of the human genome.
const MEAN_GC_FRACTION: f64 = 0.41;
const GC_FRACTION_DEVIATION: f64 = 0.12;

#[derive(Clone, Copy, PartialEq)]
enum Artefact {
    Ligation,
    FoldBack,
    Adapter,
    LowQuality,
    Duplicate,
}

const ARTEFACTS: [(Artefact, &str); 5] = [
    (Artefact::Ligation, "ligation"),
    (Artefact::FoldBack, "fold-back"),
    (Artefact::Adapter, "adapter"),
    (Artefact::LowQuality, "low-quality"),
    (Artefact::Duplicate, "duplicate"),
];

pub struct PairSequencer<'a> {
    reference: &'a Reference,
    rng: Rng,
    read_length: usize,
    error_rate: f64,
    artefact_fraction: f64,
    insert_sizes: Gamma<f64>,
    /// Far above the length of nearly every fragment.
    max_insert_size: f64,
    depth_bias: f64,
    /// The library's preference for high GC content, from -1 to 1.
    gc_slope: f64,
    /// Seeds the library's preference for each hexamer at a fragment's start.
    hexamer_seed: u64,
    pair_count: u64,
}

impl<'a> PairSequencer<'a> {
    pub fn new(settings: &Settings, reference: &'a Reference, mut rng: Rng) -> Self {
        let mean = settings.insert_size.unwrap_or(DEFAULT_INSERT_SIZE);
        let deviation = settings.insert_deviation.unwrap_or(mean / 5.0);
        Self {
            reference,
            read_length: settings.read_length.unwrap_or(DEFAULT_READ_LENGTH) as usize,
            error_rate: settings.error_rate.unwrap_or(DEFAULT_ERROR_RATE),
            artefact_fraction: settings.artefact_fraction.unwrap_or(DEFAULT_ARTEFACT_FRACTION),
            insert_sizes: Gamma::new((mean / deviation).powi(2), deviation.powi(2) / mean)
                .expect("insert_size and insert_deviation are positive"),
            max_insert_size: mean + 10.0 * deviation,
            depth_bias: settings.depth_bias.unwrap_or(DEFAULT_DEPTH_BIAS),
            gc_slope: rng.random_range(-1.0..0.5),
            hexamer_seed: rng.random(),
            pair_count: 0,
            rng,
        }
    }

    /// The part of a fragment's log depth that depends on its sequence, in units of `depth_bias`.
    fn compute_sequence_bias(&self, fragment: &[u8], gc_count: u32) -> f64 {
        let gc_score = (f64::from(gc_count) / fragment.len() as f64 - MEAN_GC_FRACTION) / GC_FRACTION_DEVIATION;
        let hexamer_score = xxh3_64_with_seed(&fragment[..6], self.hexamer_seed) as f64 / u64::MAX as f64 - 0.5;
        self.gc_slope * gc_score - (gc_score.powi(2) - 0.4) / 3.0 + 3.0 * hexamer_score
    }

    /// The fragment of `molecule[range]`, changed by an `artefact` of library preparation.
    fn build_fragment(&mut self, molecule: &[u8], range: Range<usize>, artefact: Option<Artefact>) -> Vec<u8> {
        let is_reverse = self.rng.random();
        let mut fragment = orient_bases(&molecule[range.clone()], is_reverse);
        let junction = self.rng.random_range(MIN_FRAGMENT_LENGTH..=fragment.len());
        let tail_length = fragment.len() - junction;
        let tail = match artefact {
            Some(Artefact::Ligation) => match self.reference.sample_span(&mut self.rng, tail_length as i64) {
                Some(span) => orient_bases(self.reference.get_bases(&span), self.rng.random()),
                None => sample_bases(&mut self.rng, tail_length),
            },
            // The polymerase switches to the other strand, within a kilobase or two.
            Some(Artefact::FoldBack) => {
                let shift = sample_log_uniform(&mut self.rng, 10, 2_000) * if self.rng.random() { 1 } else { -1 };
                let start = range.start.saturating_add_signed(shift as isize).min(molecule.len() - tail_length);
                orient_bases(&molecule[start..start + tail_length], !is_reverse)
            }
            Some(Artefact::Adapter) => {
                fragment.truncate(self.rng.random_range(MIN_FRAGMENT_LENGTH..self.read_length));
                return fragment;
            }
            _ => return fragment,
        };
        fragment.splice(junction.., tail);
        fragment
    }

    fn write_pair(
        &mut self,
        fragment: &[u8],
        artefact: Option<(Artefact, &str)>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.pair_count += 1;

        let second_template = reverse_complement(&fragment[fragment.len().saturating_sub(self.read_length)..]);
        let low_quality_mate = matches!(artefact, Some((Artefact::LowQuality, _))).then(|| self.rng.random_range(0..2));
        for (mate, template) in [fragment, &second_template].into_iter().enumerate() {
            let bases = template.iter().chain(ADAPTER).copied().chain(std::iter::repeat(b'G'));
            let mut bases: Vec<_> = bases.take(self.read_length).collect();
            let mut qualities = vec![b'F'; bases.len()];
            let tail_start = match low_quality_mate == Some(mate) {
                true => self.rng.random_range(bases.len() / 4..bases.len()),
                false => bases.len(),
            };
            self.add_substitutions(&mut bases[..tail_start], self.error_rate);
            self.add_substitutions(&mut bases[tail_start..], 0.5);
            qualities[tail_start..].fill(b'#');
            write_fastq_record(self.pair_count, artefact.map(|(_, name)| name), &bases, &qualities, out)?;
        }
        Ok(())
    }

    /// A substitution draws any of the four bases, so they are drawn at 4/3 of `rate`, which may be -0.
    fn add_substitutions(&mut self, bases: &mut [u8], rate: f64) {
        let mut offset = 0.0;
        loop {
            offset += self.rng.sample::<f64, _>(Exp1) * 0.75 / rate.abs();
            let Some(base) = bases.get_mut(offset as usize) else { return };
            *base = b"ACGT"[self.rng.random_range(0..4)];
        }
    }
}

impl Sequencer for PairSequencer<'_> {
    /// Writes interleaved FASTQ. A fragment lies wholly inside the molecule, so depth falls towards its ends.
    fn sequence_molecule(
        &mut self,
        molecule: &[u8],
        depth: f64,
        progress: &ProgressBar,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let is_gc = molecule.iter().map(|base| u32::from(b"GC".contains(base)));
        let gc_counts = is_gc.scan(0, |count, is_gc| Some(std::mem::replace(count, *count + is_gc)));
        let gc_counts: Vec<u32> = gc_counts.collect();
        let mean_spacing = 2.0 * self.read_length as f64 / depth / MAX_BIAS_FACTOR;
        let (mut offset, mut random_bias) = (0.0, self.rng.sample::<f64, _>(StandardNormal));
        loop {
            let step = mean_spacing * self.rng.sample::<f64, _>(Exp1);
            offset += step;
            if offset >= molecule.len() as f64 {
                progress.inc(molecule.len() as u64);
                return Ok(());
            }
            // An Ornstein-Uhlenbeck process of variance 1.
            let correlation = (-step / BIAS_CORRELATION_LENGTH).exp();
            let innovation = self.rng.sample::<f64, _>(StandardNormal);
            random_bias = correlation * random_bias + (1.0 - correlation.powi(2)).sqrt() * innovation;
            let length = self.rng.sample(self.insert_sizes).clamp(MIN_FRAGMENT_LENGTH as f64, self.max_insert_size);
            let range = offset as usize..offset as usize + length as usize;
            let Some(gc_end_count) = gc_counts.get(range.end) else { continue };
            let sequence_bias =
                self.compute_sequence_bias(&molecule[range.clone()], gc_end_count - gc_counts[range.start]);
            let factor = (self.depth_bias * (sequence_bias + 0.7 * random_bias) - self.depth_bias.powi(2) / 2.0).exp();
            if self.rng.random::<f64>() * MAX_BIAS_FACTOR > factor || molecule[range.clone()].contains(&b'N') {
                continue;
            }
            let has_artefact = self.rng.random_bool(self.artefact_fraction);
            let artefact = ARTEFACTS.choose(&mut self.rng).copied().filter(|_| has_artefact);
            let class = artefact.map(|(class, _)| class);
            let fragment = self.build_fragment(molecule, range, class);
            for _ in 0..1 + usize::from(class == Some(Artefact::Duplicate)) {
                self.write_pair(&fragment, artefact, out)?;
            }
        }
    }
}
