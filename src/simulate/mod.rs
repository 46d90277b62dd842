//! Simulates a diploid sample from a reference, with its truth set and reads.

mod artefacts;
mod breakends;
mod complex_repeat;
mod genome;
mod known;
mod long_reads;
mod paralog;
mod rearrangement;
mod repeats;
mod short_reads;
mod spike_in;
mod truth;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rand::{RngExt, SeedableRng};

use crate::genome::reverse_complement;
use crate::io::atomic_file::{AtomicFile, ensure_distinct_outputs};
use crate::io::bed::read_bed;
use crate::logging::create_progress_bar;
use crate::random::{Rng, sample_log_uniform};
use genome::{Reference, Sample};
use long_reads::LongReadSequencer;
use short_reads::PairSequencer;
pub use spike_in::SpikeInSpec;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Platform {
    Hifi,
    Ont,
    Clr,
    Illumina,
}

trait Sequencer {
    /// Writes reads of `molecule` as FASTQ, and advances `progress` by its length.
    fn sequence_molecule(
        &mut self,
        molecule: &[u8],
        depth: f64,
        progress: &ProgressBar,
        out: &mut dyn Write,
    ) -> io::Result<()>;
}

pub struct Settings {
    pub reference: PathBuf,
    /// `CONTIG` or `CONTIG:START-END`; the whole reference if empty.
    pub regions: Vec<String>,
    pub variants: Option<PathBuf>,
    pub repeats: Option<PathBuf>,
    pub spike_ins: Vec<SpikeInSpec>,
    pub platform: Platform,
    pub depth: f64,
    pub read_length: Option<f64>,
    pub error_rate: Option<f64>,
    /// The mean and the standard deviation of a pair's fragment length.
    pub insert_size: Option<f64>,
    pub insert_deviation: Option<f64>,
    /// About the standard deviation of the logarithm of local short-read depth.
    pub depth_bias: Option<f64>,
    /// The fraction of reads with an artefact of any class. `None` gives the platform's rate of simple chimeras.
    pub artefact_fraction: Option<f64>,
    /// The fraction of reads from the first haplotype. If set, the second haplotype equals the reference.
    pub fraction: Option<f64>,
    /// The flank length to sequence around each site; `None` sequences the whole regions.
    pub margin: Option<i64>,
    /// Write the haplotypes, for another read simulator, instead of reads.
    pub haplotypes: bool,
    pub seed: u64,
    pub output_directory: PathBuf,
}

pub fn run_simulation(settings: &Settings) -> Result<()> {
    let sequences_name = if settings.haplotypes { "haplotypes.fa" } else { "reads.fq" };
    let outputs = ["truth.vcf", "regions.bed", sequences_name].map(|name| settings.output_directory.join(name));
    let inputs = [&settings.reference].into_iter().chain(&settings.variants).chain(&settings.repeats);
    ensure_distinct_outputs(&outputs, &inputs.cloned().collect::<Vec<_>>())?;

    let mut rng = Rng::seed_from_u64(settings.seed);
    let reference = Reference::read_fasta(&settings.reference, &settings.regions)?;
    let repeats = settings.repeats.as_deref().map(read_bed).transpose()?;
    let known_edits =
        settings.variants.as_deref().map(|path| known::read_known_variants(path, &reference, &mut rng)).transpose()?;
    let mut sample = Sample::new(&reference, known_edits.unwrap_or_default());
    spike_in::spike_in_variants(&mut sample, &settings.spike_ins, repeats.as_ref(), &mut rng)?;
    sample.resolve_overlaps(settings.fraction.is_some());
    let covered = sample.compute_covered_intervals(settings.margin);
    let molecules = [0, 1].map(|haplotype| sample.build_molecules(haplotype, &covered));

    let output_directory = &settings.output_directory;
    std::fs::create_dir_all(output_directory)
        .with_context(|| format!("{}: cannot create the output directory", output_directory.display()))?;
    let [truth_path, regions_path, sequences_path] = &outputs;
    AtomicFile::write_with(truth_path, |out| truth::write_vcf(&sample, out))?;
    AtomicFile::write_with(regions_path, |out| truth::write_bed(&reference, &covered, out))?;
    AtomicFile::write_with(sequences_path, |out| {
        if settings.haplotypes {
            return truth::write_fasta(&molecules, out);
        }
        let mut sequencer: Box<dyn Sequencer> = match LongReadSequencer::new(settings, &reference, rng.clone()) {
            Some(sequencer) => Box::new(sequencer),
            None => Box::new(PairSequencer::new(settings, &reference, rng)),
        };
        let base_count = molecules.iter().flatten().map(|molecule| molecule.len() as u64).sum();
        let progress = create_progress_bar("simulating reads {wide_bar} {percent}% ({eta} left)");
        progress.set_length(base_count);
        let fraction = settings.fraction.unwrap_or(0.5);
        for (molecules, fraction) in molecules.iter().zip([fraction, 1.0 - fraction]) {
            molecules.iter().try_for_each(|molecule| {
                sequencer.sequence_molecule(molecule, settings.depth * fraction, &progress, out)
            })?;
        }
        Ok(())
    })
}

fn write_fastq_record(
    read_number: u64,
    artefact_name: Option<&str>,
    bases: &[u8],
    qualities: &[u8],
    out: &mut dyn Write,
) -> io::Result<()> {
    let comment = artefact_name.map_or(String::new(), |name| format!(" artefact={name}"));
    writeln!(out, "@read{read_number}{comment}")?;
    [bases, b"\n+\n", qualities, b"\n"].into_iter().try_for_each(|bytes| out.write_all(bytes))
}

fn sample_bases(rng: &mut Rng, count: usize) -> Vec<u8> {
    (0..count).map(|_| b"ACGT"[rng.random_range(0..4)]).collect()
}

fn orient_bases(bases: &[u8], reverse: bool) -> Vec<u8> {
    if reverse { reverse_complement(bases) } else { bases.to_vec() }
}
