//! Converts each sample into labelled loci, with the same encoder as the filter.

mod decoys;
mod labels;
mod sample_table;
mod truth;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use rand::RngExt;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Settings;
use crate::evidence::{AlleleSupport, LocusEvidence, load_locus_tiles};
use crate::genome::{ContigDictionary, normalize_contig_name};
use crate::io::alignment::{AlignmentFiles, ReadGroupSelection};
use crate::logging::get_progress_target;
use crate::methods::Method;
use crate::methods::csv_filter::CsvFilter;
use crate::methods::haplotype::{CandidateRank, Features, SubsetFeatures, encode_locus};
use crate::random::{Rng, create_indexed_rng, sample_log_uniform};
use crate::variant::diploid::PhasedSv;
use crate::variant::locus::{LocusMembership, LocusTracker, compute_locus_window};
use crate::variant::{Candidate, DEFAULT_MIN_AF, SvAllele};
use decoys::DecoyGenerator;
pub use labels::{Label, Pairing};
pub use sample_table::SampleSpec;
use truth::{TruthSet, read_svs};

const SPLIT_BLOCK_LENGTH: i64 = 50_000;
/// The fraction of candidates whose local depth features are cleared, to model exomes and panels.
const LOCAL_DEPTH_DROPOUT: f64 = 0.2;
pub const LOCUS_CHUNK_SIZE: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum CandidateSource {
    AllCallers,
    OneCaller,
    Decoys,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DataSplit {
    Training,
    /// For methods with early stopping. The others train on it.
    Validation,
    HeldOut,
}

impl DataSplit {
    /// One block in ten is held out, the same in every sample, so that no site is in two splits.
    pub fn from_allele(allele: &SvAllele, contigs: &ContigDictionary) -> Self {
        let start = allele.breakpoints[0];
        match xxh3_64_with_seed(
            &normalize_contig_name(contigs.get_name(start.contig).as_bytes()),
            (start.offset / SPLIT_BLOCK_LENGTH) as u64,
        ) % 10
        {
            0 => Self::HeldOut,
            1 => Self::Validation,
            _ => Self::Training,
        }
    }
}

pub struct TrainingSample {
    pub reads: AlignmentFiles,
    pub truth: TruthSet,
    pub loci: Vec<LabeledLocus>,
}

pub struct LabeledLocus {
    pub source: CandidateSource,
    pub split: DataSplit,
    pub candidates: Vec<Candidate>,
    pub encoded: Vec<Option<EncodedCandidate>>,
    pub labels: Vec<Option<Label>>,
    pub subset_examples: Vec<SubsetExample>,
    /// The true SVs near the locus that are in the confident regions.
    pub svs: Vec<PhasedSv>,
}

pub struct EncodedCandidate {
    pub features: Features,
    pub rank: CandidateRank,
    pub support: AlleleSupport,
}

/// A cluster with several candidate subsets to select from.
pub struct SubsetExample {
    pub features: SubsetFeatures,
    /// The cost of each subset against the truth.
    pub costs: Vec<f32>,
}

impl LabeledLocus {
    /// The labelled candidates, with their indices.
    pub fn iter_labeled(&self) -> impl Iterator<Item = (usize, &Candidate, &EncodedCandidate, Label)> {
        let candidates = self.candidates.iter().enumerate();
        candidates.filter_map(|(index, candidate)| {
            Some((index, candidate, self.encoded[index].as_ref()?, self.labels[index]?))
        })
    }
}

pub fn load_samples(settings: &Settings) -> Result<Vec<TrainingSample>> {
    let style = ProgressStyle::with_template("encoding {bar:30} {pos} of {len} samples")?;
    let progress =
        ProgressBar::with_draw_target(Some(settings.samples.len() as u64), get_progress_target()).with_style(style);
    let samples = settings.samples.par_iter().enumerate().map(|(sample_index, spec)| {
        load_sample(spec, settings, &mut create_indexed_rng(settings.seed, sample_index)).inspect(|_| progress.inc(1))
    });
    let samples = samples.collect::<Result<Vec<_>>>();
    progress.finish_and_clear();
    samples
}

fn load_sample(spec: &SampleSpec, settings: &Settings, rng: &mut Rng) -> Result<TrainingSample> {
    let reads = AlignmentFiles::open_files(
        spec.bams.iter().map(|bam| (bam, ReadGroupSelection::Unspecified)),
        settings.reference.as_deref(),
    )?;
    let AlignmentFiles { files, contigs } = &reads;
    let truth = TruthSet::from_files(&spec.truth, spec.regions.as_deref(), &reads)?;

    let mut proposed = propose_candidates(spec, &truth, &reads, rng)?;
    proposed.retain(|(_, locus)| locus.iter().any(|candidate| truth.is_confident(&candidate.allele, contigs)));
    // Sorted by position, so that nearby loci reuse decoded tiles.
    proposed.sort_by_key(|(_, locus)| locus[0].allele.breakpoints[0]);
    for (_, locus) in &mut proposed {
        let min_af = sample_min_af(spec.fraction, rng);
        locus.iter_mut().for_each(|candidate| candidate.min_af = min_af);
    }
    // CSV-Filter trains on the truth alone, and needs loci only for the held-out evaluation.
    if settings.method == &CsvFilter as &dyn Method {
        proposed.retain(|(_, locus)| DataSplit::from_allele(&locus[0].allele, contigs) == DataSplit::HeldOut);
    }
    let (sources, loci): (Vec<_>, Vec<_>) = proposed.into_iter().unzip();
    let mut encoded = Vec::new();
    for chunk in loci.chunks(LOCUS_CHUNK_SIZE) {
        let tiles = load_locus_tiles(chunk, &[], files, contigs)?;
        encoded.extend(chunk.iter().map(|locus| {
            let evidence = LocusEvidence::collect_from(locus, &tiles, contigs);
            let encoded = encode_locus(&evidence);
            let candidates = encoded.candidates.into_iter().zip(evidence.supports).map(|(pair, support)| {
                pair.zip(support.ok()).map(|((features, rank), support)| EncodedCandidate { features, rank, support })
            });
            (candidates.collect::<Vec<_>>(), encoded.subsets)
        }));
    }
    for EncodedCandidate { features, .. } in encoded
        .iter_mut()
        .flat_map(|(candidates, _)| candidates)
        .flatten()
        .filter(|_| rng.random_bool(LOCAL_DEPTH_DROPOUT))
    {
        features.clear_local_depth();
    }
    let labeled = sources.into_iter().zip(loci).zip(encoded).map(|((source, candidates), (encoded, subsets))| {
        let mut svs = labels::find_nearby_truth(&candidates, &truth);
        let labels = labels::label_locus(&candidates, &encoded, &truth, contigs);
        let build_subset_example = |features| {
            Some(SubsetExample {
                costs: labels::compute_subset_costs(&features, &candidates, &labels, &svs)?,
                features,
            })
        };
        let subset_examples = subsets.into_iter().filter_map(build_subset_example).collect();
        svs.retain(|sv| truth.is_confident(&sv.allele, contigs));
        LabeledLocus {
            source,
            split: DataSplit::from_allele(&candidates[0].allele, contigs),
            candidates,
            encoded,
            labels,
            subset_examples,
            svs,
        }
    });
    let loci = labeled.collect();
    Ok(TrainingSample { reads, truth, loci })
}

/// The loci of the merged call sets, of each call set alone (so that calls of a single caller pass too), and of decoys.
fn propose_candidates(
    spec: &SampleSpec,
    truth: &TruthSet,
    reads: &AlignmentFiles,
    rng: &mut Rng,
) -> Result<Vec<(CandidateSource, Vec<Candidate>)>> {
    let mut call_sets = Vec::new();
    for path in &spec.calls {
        let mut calls = Vec::new();
        read_svs(path, reads, |record, alt_index, sv, allele| {
            let bases = record.iter_alts().nth(alt_index).unwrap_or_default();
            calls.push(Candidate::from_record(record, bases, sv, allele, DEFAULT_MIN_AF));
            Ok(())
        })?;
        call_sets.push(calls);
    }
    let mut proposed: Vec<_> =
        group_into_loci(call_sets.concat()).map(|locus| (CandidateSource::AllCallers, locus)).collect();
    if call_sets.len() > 1 {
        let single_caller_loci = call_sets.into_iter().flat_map(group_into_loci).filter(|_| rng.random_bool(0.4));
        proposed.extend(single_caller_loci.map(|locus| (CandidateSource::OneCaller, locus)));
    }
    let mut decoys = DecoyGenerator { svs: &truth.svs, contigs: &reads.contigs, rng };
    let (isolated, merged) = (decoys.generate_isolated(), decoys.generate_merged());
    let merged = group_into_loci(merged).filter(|_| spec.calls.is_empty() || rng.random_bool(0.25));
    proposed.extend(
        isolated
            .into_iter()
            .map(|candidate| vec![candidate])
            .chain(merged)
            .map(|locus| (CandidateSource::Decoys, locus)),
    );
    Ok(proposed)
}

fn group_into_loci(mut candidates: Vec<Candidate>) -> impl Iterator<Item = Vec<Candidate>> {
    candidates.sort_by_key(|candidate| candidate.allele.breakpoints);
    let (mut tracker, mut loci) = (LocusTracker::default(), Vec::<Vec<_>>::new());
    for candidate in candidates {
        let start = candidate.allele.breakpoints[0];
        let window = compute_locus_window(start.offset, if candidate.is_breakend { 0 } else { candidate.allele.size });
        match (tracker.add_window(start.contig, window), loci.last_mut()) {
            (LocusMembership::Joins, Some(locus)) => locus.push(candidate),
            _ => loci.push(vec![candidate]),
        }
    }
    loci.into_iter()
}

/// Samples a `--min-af` consistent with the sample's allele `fraction`, so that the network learns the option's effect.
fn sample_min_af(fraction: Option<f32>, rng: &mut Rng) -> f32 {
    let upper_bound = fraction.unwrap_or(0.4).max(0.02);
    if upper_bound >= DEFAULT_MIN_AF && rng.random_bool(if fraction.is_some() { 0.6 } else { 0.75 }) {
        return DEFAULT_MIN_AF;
    }
    sample_log_uniform(rng, 20, (upper_bound * 1e3).round() as i64) as f32 / 1e3
}
