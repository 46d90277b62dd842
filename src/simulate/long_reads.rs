//! Long reads, with the errors and artefacts that cause false SV calls.

use std::io::{self, Write};
use std::ops::Range;

use indicatif::ProgressBar;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use super::artefacts::{MIN_PART_LENGTH, ReadPart, sample_artefact_read};
use super::genome::Reference;
use super::{
    Platform, Rng, Sequencer, Settings, orient_bases, reverse_complement, sample_bases, sample_log_uniform,
    write_fastq_record,
};

const MIN_READ_LENGTH: i64 = 2 * MIN_PART_LENGTH as i64;
const MAX_READ_LENGTH: f64 = 200_000.0;

struct Profile {
    median_length: f64,
    /// Standard deviations of the logarithm, between reads.
    length_sigma: f64,
    error_sigma: f64,
    /// Errors per base in a median read.
    error_rate: f64,
    /// Fractions of the errors; the rest are substitutions.
    insertion_fraction: f64,
    deletion_fraction: f64,
    /// Spurious long indels and low-quality segments, per base.
    long_error_rate: f64,
    /// The fraction of those that are insertions.
    long_insertion_fraction: f64,
    /// The fraction of reads that end in a fold-back, another molecule or random bases.
    chimera_fraction: f64,
}

impl Platform {
    fn get_long_read_profile(self) -> Option<Profile> {
        Some(match self {
            Self::Illumina => return None,
            Self::Hifi => Profile {
                median_length: 15_000.0,
                length_sigma: 0.25,
                error_sigma: 0.9,
                error_rate: 0.002,
                insertion_fraction: 0.45,
                deletion_fraction: 0.4,
                long_error_rate: 1e-6,
                long_insertion_fraction: 0.6,
                chimera_fraction: 0.01,
            },
            Self::Ont => Profile {
                median_length: 12_000.0,
                length_sigma: 0.9,
                error_sigma: 0.55,
                error_rate: 0.025,
                insertion_fraction: 0.25,
                deletion_fraction: 0.35,
                long_error_rate: 6e-6,
                long_insertion_fraction: 0.3,
                chimera_fraction: 0.03,
            },
            Self::Clr => Profile {
                median_length: 9_000.0,
                length_sigma: 0.6,
                error_sigma: 0.22,
                error_rate: 0.115,
                insertion_fraction: 0.55,
                deletion_fraction: 0.3,
                long_error_rate: 8e-5,
                long_insertion_fraction: 0.7,
                chimera_fraction: 0.06,
            },
        })
    }
}

pub struct LongReadSequencer<'a> {
    profile: Profile,
    reference: &'a Reference,
    rng: Rng,
    read_count: u64,
    artefact_fraction: Option<f64>,
}

impl<'a> LongReadSequencer<'a> {
    /// `None` for a short-read platform.
    pub fn new(settings: &Settings, reference: &'a Reference, rng: Rng) -> Option<Self> {
        let mut profile = settings.platform.get_long_read_profile()?;
        profile.median_length = settings.read_length.unwrap_or(profile.median_length);
        if let Some(rate) = settings.error_rate {
            profile.long_error_rate *= rate / profile.error_rate;
            profile.error_rate = rate;
        }
        Some(Self { profile, reference, rng, read_count: 0, artefact_fraction: settings.artefact_fraction })
    }

    /// The read of `molecule[range]` before sequencing errors, with the name of its `--artefacts` class, if any.
    fn sample_read_parts(&mut self, molecule: &[u8], range: Range<usize>) -> (Option<&'static str>, Vec<ReadPart>) {
        if self.artefact_fraction.is_some_and(|fraction| self.rng.random_bool(fraction)) {
            let (name, parts) = sample_artefact_read(self.reference, molecule, range, &mut self.rng);
            return (Some(name), parts);
        }
        let mut bases = orient_bases(&molecule[range], self.rng.random());
        if self.artefact_fraction.is_none() && self.rng.random_bool(self.profile.chimera_fraction) {
            bases.extend(self.sample_chimeric_tail(&bases));
        }
        (None, vec![bases.into()])
    }

    fn write_read(
        &mut self,
        artefact_name: Option<&str>,
        mut parts: Vec<ReadPart>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        parts.iter_mut().for_each(|part| self.add_long_errors(&mut part.bases));
        let read_error_rate = self.sample_log_normal(self.profile.error_rate, self.profile.error_sigma);
        let (mut bases, mut qualities) = (Vec::new(), Vec::new());
        for part in parts {
            let rate = (read_error_rate * part.error_factor).min(0.22);
            bases.extend(self.add_nonuniform_errors(&part.bases, rate));
            qualities.resize(bases.len(), b'!' + (-10.0 * rate.log10()).min(60.0) as u8);
        }
        self.read_count += 1;
        write_fastq_record(self.read_count, artefact_name, &bases, &qualities, out)
    }

    fn sample_log_normal(&mut self, median: f64, sigma: f64) -> f64 {
        median * (sigma * self.rng.sample::<f64, _>(StandardNormal)).exp()
    }

    /// The number of bases before the next event at `rate` events per base.
    fn sample_distance(&mut self, rate: f64) -> usize {
        (self.rng.sample::<f64, _>(Exp1) / rate).min(u32::MAX.into()) as usize
    }

    fn sample_chimeric_tail(&mut self, bases: &[u8]) -> Vec<u8> {
        let length = self.rng.random_range(MIN_READ_LENGTH as usize / 2..=bases.len());
        match (self.rng.random_range(0..3), self.reference.sample_span(&mut self.rng, length as i64)) {
            (0, _) => reverse_complement(&bases[bases.len() - length..]),
            (1, Some(other)) => self.reference.get_bases(&other).to_vec(),
            _ => sample_bases(&mut self.rng, length / 4),
        }
    }

    fn add_long_errors(&mut self, bases: &mut Vec<u8>) {
        let mut offset = self.sample_distance(self.profile.long_error_rate);
        while offset < bases.len() {
            let size = (15.0 / self.rng.random_range(0.002..1f64).powf(0.8)) as usize;
            let (deleted_length, inserted) = if self.rng.random_bool(self.profile.long_insertion_fraction) {
                // A stalled enzyme or pore produces low-complexity sequence.
                let alphabet = sample_bases(&mut self.rng, 4);
                (0, (0..size).map(|_| alphabet[self.rng.random_range(0..4)]).collect())
            } else if self.rng.random_bool(0.65) {
                (size, Vec::new())
            } else {
                let replaced_length = sample_log_uniform(&mut self.rng, 50, 1_500) as usize;
                let length = replaced_length as f64 * self.rng.random_range(0.7..1.5);
                (replaced_length, sample_bases(&mut self.rng, length as usize))
            };
            let next_offset = offset + inserted.len() + self.sample_distance(self.profile.long_error_rate);
            bases.splice(offset..(offset + deleted_length).min(bases.len()), inserted);
            offset = next_offset;
        }
    }

    /// In real reads the error rate and the ratio of insertions to deletions vary between reads and along
    /// each read, which causes the variance of one allele's measured length.
    fn add_nonuniform_errors(&mut self, mut bases: &[u8], rate: f64) -> Vec<u8> {
        let mut read = Vec::with_capacity(bases.len() + bases.len() / 8);
        let indel_ratio = self.sample_log_normal(self.profile.insertion_fraction / self.profile.deletion_fraction, 0.5);
        while !bases.is_empty() {
            let segment;
            (segment, bases) = bases.split_at(bases.len().min(50 + self.sample_distance(1.0 / 500.0)));
            let (rate, indel_ratio) =
                (self.sample_log_normal(rate * 0.95, 0.3).min(0.3), self.sample_log_normal(indel_ratio, 0.5));
            self.append_with_errors(segment, rate, indel_ratio / (1.0 + indel_ratio), &mut read);
        }
        read
    }

    /// `insertion_probability` is the fraction of indels that are insertions.
    fn append_with_errors(&mut self, bases: &[u8], rate: f64, insertion_probability: f64, read: &mut Vec<u8>) {
        let indel_fraction = self.profile.insertion_fraction + self.profile.deletion_fraction;
        let mut offset = 0;
        loop {
            // Errors are proposed at twice the rate, then kept more often inside a homopolymer.
            let next_offset = (offset + self.sample_distance(2.0 * rate)).min(bases.len());
            read.extend(&bases[offset..next_offset]);
            let Some(&base) = bases.get(next_offset) else { return };
            offset = next_offset + 1;
            if !self.rng.random_bool(if read.last() == Some(&base) { 0.9 } else { 0.35 }) {
                read.push(base);
                continue;
            }
            let extra_length = self.sample_distance(1.7);
            let error_type_draw = self.rng.random::<f64>();
            let other = b"ACGT"[self.rng.random_range(0..4)];
            if error_type_draw < indel_fraction * insertion_probability {
                read.push(base);
                read.extend(std::iter::repeat_n(if self.rng.random() { base } else { other }, 1 + extra_length));
            } else if error_type_draw < indel_fraction {
                offset = (offset + extra_length).min(bases.len());
            } else {
                read.push(if other == base { reverse_complement(&[base])[0] } else { other });
            }
        }
    }
}

impl Sequencer for LongReadSequencer<'_> {
    /// Writes FASTQ. Reads may overhang the molecule and are trimmed, so depth is uniform up to its ends.
    fn sequence_molecule(
        &mut self,
        molecule: &[u8],
        depth: f64,
        progress: &ProgressBar,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Profile { median_length, length_sigma, .. } = self.profile;
        let mean_spacing = median_length * (length_sigma.powi(2) / 2.0).exp() / depth;
        let mut offset = -MAX_READ_LENGTH;
        let initial_progress = progress.position();
        loop {
            offset += mean_spacing * self.rng.sample::<f64, _>(Exp1);
            progress.set_position(initial_progress + (offset as u64).min(molecule.len() as u64));
            if offset >= molecule.len() as f64 {
                return Ok(());
            }
            let length = self.sample_log_normal(median_length, length_sigma).min(MAX_READ_LENGTH);
            let (start, end) = ((offset as i64).max(0), ((offset + length) as i64).min(molecule.len() as i64));
            if end - start < MIN_READ_LENGTH || molecule[start as usize..end as usize].contains(&b'N') {
                continue;
            }
            let (artefact_name, parts) = self.sample_read_parts(molecule, start as usize..end as usize);
            self.write_read(artefact_name, parts, out)?;
        }
    }
}
