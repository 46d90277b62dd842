//! QUAL from a prediction, and the rules that override the network.

use super::{AlleleScore, Assignment, ScoreResult};
use crate::evidence::AlleleSupport;
use crate::genotype::Genotype;
use crate::methods::Prediction;
use crate::methods::haplotype::JointPrediction;
use crate::variant::UnscoredReason;

pub const DEFAULT_MIN_QUAL: f32 = 3.0;
const MAX_UNSUPPORTED_QUAL: f32 = 2.0;
const MAX_QUAL: f32 = 60.0;
/// One read is inconclusive: half the reads of a heterozygous carrier lack the SV.
const MIN_READ_COUNT: u32 = 2;
/// The logit below which a candidate fails even as a member of the best subset.
const MIN_RESCUE_LOGIT: f32 = -4.0;
/// Between this value and its negative, depth or an estimate of length is inconclusive.
const MAX_CONTRADICTING_LOG_ODDS: f32 = -1.5;

/// A rule that bounds the default method's QUAL. The published methods have none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QualOverride {
    /// With no ALT read and no depth evidence, a candidate fails even at a locus unlike the training data.
    NoSupport,
    /// A junction with no change of depth belongs to another event than a deletion or duplication.
    UnchangedCopyNumber,
    /// Two candidates can represent a haplotype together when neither does alone.
    InBestSubset,
    SignificantDepthChange,
    /// An event that the reads show does not fail because its type, length or second junction is imperfect.
    ClearJunction,
    /// Most reads are mismapped from a paralog, and the rest support the allele.
    UnclippedSupport,
    /// The network doubts the representation, but every informative read agrees with it.
    UncontradictedSignature,
    /// A record that claims only a change of depth is scored by its likelihood, unless the reads show its junction.
    DepthClaim,
    /// A haplotype has the allele, beyond those that the network expects of a diploid sample.
    AssignedToHaplotype,
}

impl QualOverride {
    /// The rules that bound the network's QUAL, in the order of application.
    const BOUNDS: [Self; 7] = [
        Self::NoSupport,
        Self::InBestSubset,
        Self::UnchangedCopyNumber,
        Self::SignificantDepthChange,
        Self::ClearJunction,
        Self::UnclippedSupport,
        Self::UncontradictedSignature,
    ];

    fn applies_to(self, JointPrediction { logits, rank }: &JointPrediction, support: &AlleleSupport) -> bool {
        match self {
            Self::NoSupport => support.alt_read_count == 0 && !support.has_depth,
            Self::InBestSubset => {
                logits.inclusion_margin > 0.0 && rank.duplicate_of.is_none() && logits.true_positive > MIN_RESCUE_LOGIT
            }
            Self::UnchangedCopyNumber => support.has_unchanged_copy_number,
            Self::DepthClaim | Self::AssignedToHaplotype => false,
            Self::SignificantDepthChange => support.has_significant_depth_change,
            Self::ClearJunction => support.has_clear_junction,
            Self::UnclippedSupport => support.has_unclipped_support,
            Self::UncontradictedSignature => !is_contradicted(support) && shows_allele(support),
        }
    }

    fn bound_qual(self, qual: f32) -> f32 {
        if matches!(self, Self::NoSupport | Self::UnchangedCopyNumber) {
            qual.min(MAX_UNSUPPORTED_QUAL)
        } else {
            qual.max(DEFAULT_MIN_QUAL)
        }
    }
}

/// Inside a tandem repeat, short reads of any expansion or contraction have indels of many lengths.
fn shows_allele(support: &AlleleSupport) -> bool {
    support.signature_read_count >= MIN_READ_COUNT && !support.is_inside_repeat
}

/// Whether there is evidence of absence, without which a candidate cannot fail.
fn is_contradicted(support: &AlleleSupport) -> bool {
    // An estimate of length is weaker evidence than reads that show the SV.
    let is_length_refuted = support.length_log_odds <= MAX_CONTRADICTING_LOG_ODDS && !shows_allele(support);
    // A heterozygous carrier has as many reference reads, so they do not refute a length that the other reads favor.
    let fits_heterozygote = support.alt_read_count >= support.non_alt_read_count && support.length_log_odds > 0.0;
    // Between two long repeats, the reads of a deletion or duplication align across either breakpoint.
    let is_shown_only_by_depth =
        support.bounded_depth_log_odds >= -MAX_CONTRADICTING_LOG_ODDS && !shows_allele(support);
    match support.depth_log_odds {
        Some(log_odds) => log_odds <= MAX_CONTRADICTING_LOG_ODDS || support.has_depth && log_odds == 0.0,
        None if is_shown_only_by_depth => support.has_unchanged_copy_number,
        None => {
            support.non_alt_read_count >= MIN_READ_COUNT && !fits_heterozygote
                || support.has_depth
                || support.has_unchanged_copy_number
                || is_length_refuted
        }
    }
}

/// `predictions` has one joint prediction, and at most one independent prediction, which then determines QUAL.
pub(super) fn compute_score(
    predictions: impl Iterator<Item = Prediction>,
    support: AlleleSupport,
    min_qual: Option<f32>,
) -> ScoreResult {
    let (mut joint, mut independent) = (None, None);
    for prediction in predictions {
        match prediction {
            Prediction::Joint(prediction) => joint = Some(prediction),
            Prediction::Independent { qual, passes_threshold } => independent = Some((qual, passes_threshold)),
        }
    }
    let mut joint = joint.ok_or(UnscoredReason::Unsupported)?;
    let (qual, qual_override, has_alt_genotype) = match independent {
        Some((qual, passes_threshold)) => {
            // `non_redundant` was trained on true candidates alone, and the other method may pass false ones.
            joint.logits.non_redundant = joint.logits.non_redundant.min(joint.logits.true_positive);
            (round_qual(qual), None, passes_threshold)
        }
        None => {
            let (qual, qual_override) = apply_overrides(&joint, &support);
            (qual, qual_override, qual >= DEFAULT_MIN_QUAL)
        }
    };
    if !has_alt_genotype && !is_contradicted(&support) && !shows_allele(&support) {
        return Err(UnscoredReason::NoInformativeReads);
    }
    let passes_min_qual = min_qual.map_or(has_alt_genotype, |min_qual| qual >= min_qual);
    Ok(AlleleScore {
        qual,
        qual_override,
        has_alt_genotype,
        passes_min_qual,
        logits: joint.logits,
        rank: joint.rank,
        support,
        is_independent: independent.is_some(),
        assignment: Assignment::Unresolved,
        representative: None,
        genotype: Genotype::default(),
        reads: Vec::new(),
    })
}

impl AlleleScore {
    /// The prior for assigning the candidate to a haplotype; `None` if that must not make it pass.
    pub(super) fn get_prior_log_odds(&self) -> Option<f32> {
        let is_final = self.is_independent || self.support.has_unchanged_copy_number;
        match self.has_alt_genotype {
            true => Some(self.logits.true_positive.max(0.0)),
            false => (!is_final).then_some(self.logits.true_positive.min(-0.01)),
        }
    }

    pub(super) fn raise_to_threshold(&mut self, min_qual: Option<f32>) {
        if !self.has_alt_genotype {
            (self.qual, self.qual_override) = (DEFAULT_MIN_QUAL, Some(QualOverride::AssignedToHaplotype));
            (self.has_alt_genotype, self.passes_min_qual) =
                (true, min_qual.is_none_or(|min_qual| self.qual >= min_qual));
        }
    }
}

/// -10 log10(1 - p), from the log-odds.
fn convert_to_qual(log_odds: f32) -> f32 {
    round_qual(10.0 * log_odds.min(50.0).exp().ln_1p() / std::f32::consts::LN_10)
}

fn apply_overrides(prediction: &JointPrediction, support: &AlleleSupport) -> (f32, Option<QualOverride>) {
    let qual = convert_to_qual(prediction.logits.true_positive);
    if let Some(log_odds) = support.depth_log_odds
        && (support.signature_read_count < MIN_READ_COUNT || qual < convert_to_qual(log_odds))
    {
        // An inconclusive depth must not pass.
        let max_qual = if log_odds < -MAX_CONTRADICTING_LOG_ODDS { MAX_UNSUPPORTED_QUAL } else { MAX_QUAL };
        return (convert_to_qual(log_odds).min(max_qual), Some(QualOverride::DepthClaim));
    }
    let rules = QualOverride::BOUNDS.into_iter().filter(|rule| rule.applies_to(prediction, support));
    rules.fold((qual, None), |(qual, applied), rule| match rule.bound_qual(qual) {
        bounded if bounded == qual => (qual, applied),
        bounded => (bounded, Some(rule)),
    })
}

fn round_qual(qual: f32) -> f32 {
    (qual.min(MAX_QUAL) * 10.0).round() / 10.0
}
