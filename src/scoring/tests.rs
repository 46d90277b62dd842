use std::assert_matches;

use super::qual::compute_score;
use super::redundancy::{SampleSelections, find_sample_representatives};
use super::*;
use crate::methods::haplotype::JointPrediction;
use crate::variant::SvAllele;

fn build_support(alt_read_count: u32, non_alt_read_count: u32) -> AlleleSupport {
    AlleleSupport { alt_read_count, signature_read_count: alt_read_count, non_alt_read_count, ..Default::default() }
}

fn build_joint(true_positive: f32, inclusion_margin: f32) -> Prediction {
    let logits = Logits { true_positive, non_redundant: 1.0, homozygous: 0.0, inclusion_margin };
    Prediction::Joint(JointPrediction { logits, rank: CandidateRank::default() })
}

fn get_qual(prediction: Prediction, support: AlleleSupport) -> Result<(f32, Option<QualOverride>), UnscoredReason> {
    compute_score([prediction].into_iter(), support, None).map(|score| (score.qual, score.qual_override))
}

#[test]
fn qual_is_the_phred_scaled_error_probability_up_to_60() {
    let quals = [0.0, 99f32.ln(), 1e3].map(|logit| get_qual(build_joint(logit, 0.0), build_support(5, 5)));
    assert_eq!(quals, [Ok((3.0, None)), Ok((20.0, None)), Ok((60.0, None))]);
}

#[test]
fn each_override_bounds_qual_and_is_recorded() {
    let (mixed, depth) = (build_support(5, 5), AlleleSupport { has_depth: true, ..build_support(0, 5) });
    let cases = [
        (build_joint(9.0, 0.0), build_support(0, 9), 2.0, QualOverride::NoSupport),
        (build_joint(-3.0, 1.0), mixed, 3.0, QualOverride::InBestSubset),
        (
            build_joint(-9.0, 0.0),
            AlleleSupport { has_significant_depth_change: true, ..depth },
            3.0,
            QualOverride::SignificantDepthChange,
        ),
        (
            build_joint(-9.0, 0.0),
            AlleleSupport { has_unclipped_support: true, ..mixed },
            3.0,
            QualOverride::UnclippedSupport,
        ),
        (build_joint(-9.0, 0.0), build_support(2, 1), 3.0, QualOverride::UncontradictedSignature),
        (build_joint(-9.0, 0.0), AlleleSupport { has_clear_junction: true, ..mixed }, 3.0, QualOverride::ClearJunction),
        (
            build_joint(9.0, 0.0),
            AlleleSupport { has_unchanged_copy_number: true, ..mixed },
            2.0,
            QualOverride::UnchangedCopyNumber,
        ),
        (
            build_joint(-9.0, 0.0),
            AlleleSupport { depth_log_odds: Some(99f32.ln()), ..depth },
            20.0,
            QualOverride::DepthClaim,
        ),
    ];
    for (prediction, support, qual, rule) in cases {
        assert_eq!(get_qual(prediction, support), Ok((qual, Some(rule))));
    }
    assert_eq!(get_qual(build_joint(-9.0, 1.0), mixed), Ok((0.0, None)), "too unlikely for its subset to rescue");
}

#[test]
fn a_candidate_fails_only_with_evidence_of_absence() {
    let get_low_qual = |support| get_qual(build_joint(-9.0, 0.0), support);
    assert_eq!(get_low_qual(build_support(1, 1)), Err(UnscoredReason::NoInformativeReads));
    let sparse = build_support(0, 1);
    let contradicted = [
        build_support(0, 2),
        AlleleSupport { has_depth: true, ..sparse },
        AlleleSupport { length_log_odds: -2.0, ..sparse },
    ];
    assert_eq!(contradicted.map(get_low_qual), [Ok((0.0, None)); 3]);
    let balanced = AlleleSupport { signature_read_count: 0, ..build_support(6, 5) };
    assert_eq!(get_low_qual(balanced), Ok((0.0, None)));
    assert_eq!(
        get_low_qual(AlleleSupport { length_log_odds: 0.5, ..balanced }),
        Err(UnscoredReason::NoInformativeReads)
    );
}

#[test]
fn min_qual_changes_the_filter_and_not_the_genotype() {
    let score = compute_score([build_joint(1.0, 0.0)].into_iter(), build_support(5, 5), Some(10.0)).unwrap();
    assert!(score.has_alt_genotype && !score.passes_min_qual);
}

#[test]
fn an_independent_prediction_determines_qual_without_overrides() {
    let predictions = [Prediction::Independent { qual: 0.44, passes_threshold: false }, build_joint(9.0, 1.0)];
    let score = compute_score(predictions.into_iter(), build_support(9, 0), None).unwrap();
    assert_matches!((score.qual, score.qual_override, score.passes_min_qual), (0.4, None, false));
}

fn find_representatives(locus: &[Candidate], sample_scores: &[&[ScoreResult]]) -> Vec<Option<usize>> {
    let mut selections = SampleSelections::new(locus.len());
    for scores in sample_scores {
        selections.add_sample(scores, find_sample_representatives(locus, scores, |score| score.passes_min_qual));
    }
    selections.merge_samples(locus)
}

fn build_deletion(offset: i64, length: i64) -> Candidate {
    Candidate::from_allele(SvAllele::from_indel(0, offset, -length), false)
}

/// A score with this `non_redundant` logit, which passes unless `true_positive` is negative.
fn build_score(true_positive: f32, non_redundant: f32) -> ScoreResult {
    let support = AlleleSupport { length_tolerance: 10, ..build_support(5, 5) };
    let mut score = compute_score([build_joint(true_positive, 0.0)].into_iter(), support, None)?;
    score.logits.non_redundant = non_redundant;
    Ok(score)
}

#[test]
fn the_best_candidate_represents_similar_ones_and_failed_ones_have_no_representative() {
    let locus =
        [(1000, 300), (1010, 280), (1000, 310), (5000, 300)].map(|(offset, length)| build_deletion(offset, length));
    let scores = [build_score(5.0, -1.0), build_score(5.0, 3.0), build_score(-5.0, 9.0), build_score(5.0, -1.0)];
    assert_eq!(find_representatives(&locus, &[&scores]), [Some(1), Some(1), None, Some(3)]);
}

#[test]
fn a_second_allele_within_the_length_tolerance_needs_a_higher_logit() {
    let scores = [build_score(5.0, 9.0), build_score(5.0, 1.0)];
    let find_second =
        |length| find_representatives(&[build_deletion(1000, 300), build_deletion(1000, length)], &[&scores])[1];
    assert_eq!([find_second(305), find_second(330)], [Some(0), Some(1)]);
}

#[test]
fn a_candidate_that_its_caller_failed_represents_no_other() {
    let locus = [Candidate { can_be_representative: false, ..build_deletion(1000, 300) }, build_deletion(1000, 300)];
    let representatives = find_representatives(&locus, &[&[build_score(5.0, 9.0), build_score(5.0, -1.0)]]);
    assert_eq!(representatives[1], Some(1));
}

#[test]
fn an_event_represents_its_breakends() {
    let breakend = Candidate { is_breakend: true, ..build_deletion(1000, 300) };
    let locus = [Candidate { has_mate_id: true, ..breakend.clone() }, breakend, build_deletion(1000, 300)];
    let scores = [(); 3].map(|()| build_score(5.0, 1.0));
    assert_eq!(find_representatives(&locus, &[&scores]), [Some(2); 3]);
}

#[test]
fn samples_share_a_representative_only_for_alleles_of_nearly_equal_length() {
    let (carrier, non_carrier) = (build_score(5.0, 3.0), build_score(-5.0, 0.0));
    let samples = [[carrier.clone(), non_carrier.clone()], [non_carrier, carrier]];
    let find_for_length = |length| {
        find_representatives(&[build_deletion(1000, 300), build_deletion(1000, length)], &[&samples[0], &samples[1]])
    };
    assert_eq!(find_for_length(310), [Some(0), Some(0)]);
    assert_eq!(find_for_length(380), [Some(0), Some(1)]);
}
