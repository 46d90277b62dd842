//! Evaluates a new model on the regions that were held out of its training.

use anyhow::Result;
use rayon::prelude::*;

use super::dataset::{CandidateSource, DataSplit, LOCUS_CHUNK_SIZE, LabeledLocus, Pairing, TrainingSample};
use crate::cohort::PloidyMap;
use crate::eval::Metrics;
use crate::genotype::AlleleSource;
use crate::inference::DeviceOptions;
use crate::methods::LoadedModel;
use crate::scoring::Scorer;
use crate::variant::MIN_TRUTH_SV_LENGTH;

#[derive(Default)]
struct ConfusionCounts {
    true_positives: usize,
    false_positives: usize,
    false_negatives: usize,
}

impl std::fmt::Display for ConfusionCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        Metrics::new([self.true_positives, self.false_positives, self.false_negatives]).fmt(f)
    }
}

/// Evaluates on the merged calls if there are any, since decoys are easier to classify.
pub fn evaluate_held_out(samples: &[TrainingSample], model: &LoadedModel) -> Result<String> {
    let is_held_out = |locus: &&LabeledLocus| locus.split == DataSplit::HeldOut;
    let has_calls = samples
        .iter()
        .flat_map(|sample| &sample.loci)
        .filter(is_held_out)
        .any(|locus| locus.source == CandidateSource::AllCallers);
    let scorer = Scorer::new(model, DeviceOptions::CPU, 1, None)?;
    let sample_scores = samples.par_iter().map(|sample| {
        let mut loci: Vec<_> = sample.loci.iter().filter(is_held_out).collect();
        loci.retain(|locus| !has_calls || locus.source == CandidateSource::AllCallers);
        let mut scores = Vec::new();
        for chunk in loci.chunks(LOCUS_CHUNK_SIZE) {
            let candidates: Vec<_> = chunk.iter().map(|locus| locus.candidates.clone()).collect();
            let sources = vec![AlleleSource::OwnCalls; chunk.len()];
            scores.extend(scorer.score_loci(
                &candidates,
                &sources,
                &sample.reads.files,
                &PloidyMap::default(),
                &sample.reads.contigs,
            )?);
        }
        Ok(loci.into_iter().zip(scores))
    });
    let (mut labeled_quals, mut candidate_counts, mut sv_counts) =
        (Vec::new(), ConfusionCounts::default(), ConfusionCounts::default());
    for (locus, scores) in sample_scores.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        for (score, label) in
            scores.iter().zip(&locus.labels).filter_map(|(result, label)| result.as_ref().ok().zip(*label))
        {
            labeled_quals.push((score.qual, label.true_positive));
            candidate_counts.true_positives += usize::from(score.passes_min_qual && label.true_positive);
            candidate_counts.false_positives += usize::from(score.passes_min_qual && !label.true_positive);
            candidate_counts.false_negatives += usize::from(!score.passes_min_qual && label.true_positive);
        }

        let passing = locus.candidates.iter().enumerate().filter(|&(candidate_index, candidate)| {
            scores[candidate_index].as_ref().is_ok_and(|score| score.representative == Some(candidate_index))
                && candidate.can_be_representative
                && !candidate.is_breakend
                && locus.labels[candidate_index].is_some()
        });
        let passing: Vec<_> = passing.map(|(_, candidate)| candidate.allele).collect();
        let pairing = Pairing::new(&passing, &vec![true; passing.len()], &locus.svs);
        sv_counts.false_positives += passing
            .iter()
            .zip(pairing.is_candidate_matched)
            .filter(|(allele, is_matched)| allele.size >= MIN_TRUTH_SV_LENGTH && !is_matched)
            .count();
        for (_, is_matched) in
            locus.svs.iter().zip(pairing.is_sv_matched).filter(|(sv, _)| sv.allele.size >= MIN_TRUTH_SV_LENGTH)
        {
            *(if is_matched { &mut sv_counts.true_positives } else { &mut sv_counts.false_negatives }) += 1;
        }
    }
    let Some(auc) = compute_roc_auc(&mut labeled_quals) else {
        return Ok("not measured: the held-out regions lack true or false rows".into());
    };
    let candidate_count = labeled_quals.len();
    Ok(match has_calls {
        true => format!(
            "held-out calls ({candidate_count} rows): {candidate_counts}, ROC-AUC {auc:.4}; passing rows against the {} true SVs near them: {sv_counts}",
            sv_counts.true_positives + sv_counts.false_negatives
        ),
        false => format!("held-out true SVs and decoys ({candidate_count} rows): {candidate_counts}, ROC-AUC {auc:.4}"),
    })
}

/// The probability that a positive has a higher QUAL than a negative, with ties counting half.
fn compute_roc_auc(labeled_quals: &mut [(f32, bool)]) -> Option<f64> {
    labeled_quals.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut u_statistic, mut positive_count, mut negative_count) = (0.0, 0.0, 0.0);
    for tied in labeled_quals.chunk_by(|a, b| a.0 == b.0) {
        let tied_positives = tied.iter().filter(|(_, is_true)| *is_true).count() as f64;
        let tied_negatives = tied.len() as f64 - tied_positives;
        u_statistic += tied_positives * (negative_count + tied_negatives / 2.0);
        (positive_count, negative_count) = (positive_count + tied_positives, negative_count + tied_negatives);
    }
    (positive_count > 0.0 && negative_count > 0.0).then(|| u_statistic / (positive_count * negative_count))
}

#[cfg(test)]
mod tests {
    #[test]
    fn auc_counts_ties_as_half() {
        assert_eq!(super::compute_roc_auc(&mut [(2.0, true), (1.0, true), (1.0, false), (0.0, false)]), Some(0.875));
        assert_eq!(super::compute_roc_auc(&mut [(2.0, true)]), None);
    }
}
