//! From one sample's reads to a QUAL for each candidate, and from QUALs to one passing record for each allele.

mod equal_candidates;
mod genotypes;
mod locus_scores;
mod qual;
mod redundancy;
#[cfg(test)]
mod tests;

use std::sync::Once;

use anyhow::Result;

use crate::cohort::PloidyMap;
use crate::evidence::{AlleleSupport, LocusEvidence, load_locus_tiles};
use crate::genome::ContigDictionary;
use crate::genotype::{AlleleSource, AssignedRead, Genotype};
use crate::inference::{Device, DeviceOptions, Session};
use crate::io::alignment::{AlignmentFile, ReadType, Window};
use crate::methods::haplotype::{CandidateRank, Logits};
use crate::methods::{DEFAULT_METHOD, LoadedModel, Method, Prediction};
use crate::variant::{Candidate, UnscoredReason};
pub use equal_candidates::EqualCandidates;
use genotypes::Assignment;
pub use locus_scores::{LocusScores, SampleResult, SampleScore, limit_min_af, list_allele_sources};
pub use qual::{DEFAULT_MIN_QUAL, QualOverride};

/// The score of one candidate in one sample.
#[derive(Clone)]
pub struct AlleleScore {
    /// Rounded as it is written, so that QUAL and FILTER never disagree.
    pub qual: f32,
    /// The last rule that changed the network's QUAL.
    pub qual_override: Option<QualOverride>,
    /// Whether QUAL passes the model's threshold.
    pub has_alt_genotype: bool,
    /// Whether QUAL passes `--min-qual`, or else the model's threshold.
    pub passes_min_qual: bool,
    pub logits: Logits,
    pub rank: CandidateRank,
    pub support: AlleleSupport,
    /// Whether QUAL is that of a published method, which no rule changes.
    is_independent: bool,
    assignment: Assignment,
    /// At the model's threshold, the index of the candidate that represents it in this sample, which may be itself.
    pub representative: Option<usize>,
    pub genotype: Genotype,
    /// Sorted by name hash.
    pub reads: Vec<AssignedRead>,
}

pub type ScoreResult = Result<AlleleScore, UnscoredReason>;

/// A model with its inference session.
struct Predictor {
    method: &'static dyn Method,
    model_name: String,
    read_types: Vec<ReadType>,
    session: Session,
}

impl Predictor {
    fn new(loaded: &LoadedModel, device: DeviceOptions, thread_count: usize) -> Result<Self> {
        let read_types = ReadType::ALL.into_iter().filter(|&read_type| loaded.model.supports_read_type(read_type));
        let session = loaded.open_session(device, thread_count)?;
        Ok(Self {
            method: loaded.method,
            model_name: loaded.model.name.clone(),
            read_types: read_types.collect(),
            session,
        })
    }

    /// By locus and candidate. `None` unless the method supports the allele and the model was trained on its read type.
    fn predict_loci(&self, loci: &[LocusEvidence]) -> Result<Vec<Vec<Option<Prediction>>>> {
        let is_supported = |&(locus, index): &(usize, usize)| {
            self.method.supports_candidate(&loci[locus].candidates[index])
                && loci[locus].supports[index].is_ok_and(|support| self.read_types.contains(&support.read_type))
        };
        let indices =
            (0..loci.len()).flat_map(|locus| (0..loci[locus].candidates.len()).map(move |index| (locus, index)));
        let selected: Vec<_> = indices.filter(is_supported).collect();
        let mut predictions: Vec<_> = loci.iter().map(|locus| vec![None; locus.candidates.len()]).collect();
        for (&(locus, index), prediction) in
            selected.iter().zip(self.method.predict_alleles(loci, &selected, &self.session)?)
        {
            predictions[locus][index] = Some(prediction);
        }
        Ok(predictions)
    }
}

pub struct Scorer {
    selected: Predictor,
    /// The built-in default model, beside a model of another method. It gives zygosity and redundancy, and scores the
    /// alleles that the other method does not support.
    fallback: Option<Predictor>,
    min_qual: Option<f32>,
    read_type_warning: Once,
}

impl Scorer {
    pub fn new(model: &LoadedModel, device: DeviceOptions, thread_count: usize, min_qual: Option<f32>) -> Result<Self> {
        let selected = Predictor::new(model, device, thread_count)?;
        let load_fallback =
            || Predictor::new(&LoadedModel::from_built_in(DEFAULT_METHOD)?, DeviceOptions::CPU, thread_count);
        let fallback = (model.method != DEFAULT_METHOD).then(load_fallback).transpose()?;
        Ok(Self { selected, fallback, min_qual, read_type_warning: Once::new() })
    }

    /// The device of the selected model.
    pub fn get_device(&self) -> Device {
        self.selected.session.device
    }

    /// Reads one sample's alignments for all the loci together. Returns the scores by locus and candidate.
    pub fn score_loci(
        &self,
        loci: &[Vec<Candidate>],
        sources: &[AlleleSource],
        files: &[AlignmentFile],
        ploidies: &PloidyMap,
        contigs: &ContigDictionary,
    ) -> Result<Vec<Vec<ScoreResult>>> {
        let tiles = load_locus_tiles(loci, &self.request_windows(loci), files, contigs)?;
        let evidence: Vec<_> = loci.iter().map(|locus| LocusEvidence::collect_from(locus, &tiles, contigs)).collect();
        self.score_evidence(&evidence, sources, ploidies)
    }

    /// The windows that the selected method needs in detail.
    pub fn request_windows(&self, loci: &[Vec<Candidate>]) -> Vec<Window> {
        let method = self.selected.method;
        let supported = loci.iter().flatten().filter(|candidate| method.supports_candidate(candidate));
        supported.flat_map(|candidate| method.request_windows(&candidate.allele)).collect()
    }

    pub fn score_evidence(
        &self,
        evidence: &[LocusEvidence],
        sources: &[AlleleSource],
        ploidies: &PloidyMap,
    ) -> Result<Vec<Vec<ScoreResult>>> {
        let method = self.selected.method;
        let mut selected = self.selected.predict_loci(evidence)?;
        let mut fallback = self.fallback.as_ref().map(|predictor| predictor.predict_loci(evidence)).transpose()?;
        let scores = evidence.iter().enumerate().map(|(locus_index, locus)| {
            let scores = locus.supports.iter().enumerate().map(|(index, &support)| {
                let (support, prediction) = (support?, selected[locus_index][index].take());
                if prediction.is_none() && method.supports_candidate(&locus.candidates[index]) {
                    self.warn_of_read_type(support.read_type);
                    return Err(UnscoredReason::Unsupported);
                }
                let fallback = fallback.as_mut().and_then(|predictions| predictions[locus_index][index].take());
                qual::compute_score(prediction.into_iter().chain(fallback), support, self.min_qual)
            });
            let mut scores: Vec<_> = scores.collect();
            genotypes::genotype_locus(locus, &mut scores, sources[locus_index], ploidies, self.min_qual);
            scores
        });
        Ok(scores.collect())
    }

    fn warn_of_read_type(&self, read_type: ReadType) {
        self.read_type_warning.call_once(|| {
            log::warn!(
                "the model {} was not trained on {} reads, so it leaves their SVs unscored; use the default model for them",
                self.selected.model_name,
                read_type.get_name()
            );
        });
    }
}
