//! The likelihood of an allele fraction, from the assigned reads and from depth.

use super::reads::find_duplicated_span;
use super::{AssignedRead, ReadAllele, sum_log_values};
use crate::evidence::{CandidateGroup, DepthRatio};
use crate::io::alignment::ReadType;
use crate::variant::DEFAULT_MIN_AF;

/// The probability that a read is assigned to the wrong allele: as ALT, and as another allele. Short reads of an allele
/// often align as the reference.
const LONG_READ_ERROR_RATES: [f32; 2] = [0.003, 0.002];
const SHORT_READ_ERROR_RATES: [f32; 2] = [0.01, 0.08];
/// The error rates of long reads once those that disagree with the haplotypes have been discounted.
const RESIDUAL_ERROR_RATES: [f32; 2] = [0.0002; 2];
/// At greater depth, bias limits the precision.
const MAX_EFFECTIVE_READ_COUNT: f32 = 120.0;
/// The fractions of a heterozygous allele in a tumour or mosaic, as multiples of the germline fraction.
const SUBCLONAL_FACTORS: [f32; 4] = [1.0, 0.5, 0.2, 0.08];
/// Less probable assignments of the allele to haplotypes are ignored.
const MIN_ASSIGNMENT_PROBABILITY: f32 = 1e-6;

pub(super) struct FractionLikelihood {
    /// For each assignment of the allele to the haplotypes, its log weight and the read weights by `ReadAllele`.
    /// The most probable is first.
    hypotheses: Vec<(f32, [f32; 3])>,
    /// For a tandem duplication, the fraction of the reference reads at one end that span it; otherwise 1.
    spanning_fraction: f32,
    error_rates: [f32; 2],
    /// With the change of the depth ratio in a homozygous sample.
    depth: Option<(DepthRatio, f32)>,
}

impl FractionLikelihood {
    pub fn new(
        group: &CandidateGroup,
        member: usize,
        reads: &[AssignedRead],
        carrier_probabilities: &[f32],
        discounts_errors: bool,
    ) -> Self {
        let evidence = &group.members[member];
        let has_alt_reads = reads.iter().any(|read| {
            read.allele == ReadAllele::Alt || read.haplotype.is_some_and(|index| carrier_probabilities[index] >= 0.5)
        });
        // Without junction reads, the reads at the breakpoints say nothing of a change of depth.
        let is_depth_only = evidence.candidate.claims_only_depth() && !evidence.has_alt_signature()
            || !has_alt_reads && evidence.has_significant_depth_change();
        let reads = if is_depth_only { &[] } else { reads };
        let hypotheses = (0..1usize << carrier_probabilities.len()).filter_map(|carrier_mask| {
            let is_carrier = |index: usize| carrier_mask >> index & 1 == 1;
            let probabilities = carrier_probabilities.iter().enumerate();
            let probability: f32 =
                probabilities.map(|(index, &value)| if is_carrier(index) { value } else { 1.0 - value }).product();
            let mut weights = [0.0; 3];
            for read in reads.iter().filter(|_| probability >= MIN_ASSIGNMENT_PROBABILITY) {
                let allele = if read.haplotype.is_some_and(is_carrier) { ReadAllele::Alt } else { read.allele };
                weights[allele as usize] += read.weight;
            }
            let total_weight = weights.iter().sum::<f32>().max(f32::MIN_POSITIVE);
            let weights = weights.map(|weight| weight * (MAX_EFFECTIVE_READ_COUNT / total_weight).min(1.0));
            // Every assignment explains equally well how the reads divide among the haplotypes.
            let scaled_total = total_weight.min(MAX_EFFECTIVE_READ_COUNT);
            let max_log_likelihood =
                compute_dot_product(&weights, &weights.map(|weight| (weight / scaled_total).max(1e-6).ln()));
            (probability >= MIN_ASSIGNMENT_PROBABILITY).then_some((
                probability,
                probability.ln() - max_log_likelihood,
                weights,
            ))
        });
        let mut hypotheses: Vec<_> = hypotheses.collect();
        hypotheses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let hypotheses = hypotheses.into_iter().map(|(_, log_weight, weights)| (log_weight, weights)).collect();
        let duplicated_span = find_duplicated_span(evidence);
        let is_short = group.pileup.read_type == ReadType::Short;
        // At a deletion, the long reads that give depth are those that have been counted.
        let adds_evidence = is_depth_only || is_short || duplicated_span.is_some();
        Self {
            hypotheses,
            spanning_fraction: duplicated_span.map_or(1.0, |span| group.pileup.compute_spanning_fraction(span.len())),
            error_rates: match () {
                () if is_short => SHORT_READ_ERROR_RATES,
                () if discounts_errors => RESIDUAL_ERROR_RATES,
                () => LONG_READ_ERROR_RATES,
            },
            depth: evidence
                .depth_ratio
                .filter(|_| adds_evidence)
                .map(|depth| (depth, evidence.get_allele().get_length_sign())),
        }
    }

    /// The log-likelihood that `fraction` of the DNA has the allele.
    pub fn evaluate_at(&self, fraction: f32) -> f32 {
        self.evaluate_hypotheses(&self.hypotheses, fraction)
    }

    fn evaluate_hypotheses(&self, hypotheses: &[(f32, [f32; 3])], fraction: f32) -> f32 {
        let [false_alt_rate, missed_alt_rate] = self.error_rates;
        let observed_fraction = false_alt_rate + fraction * (1.0 - false_alt_rate - missed_alt_rate);
        let log_probabilities = self.compute_log_probabilities(observed_fraction);
        let hypotheses = hypotheses
            .iter()
            .map(|(log_weight, weights)| log_weight + compute_dot_product(weights, &log_probabilities));
        sum_log_values(hypotheses) + self.evaluate_depth(fraction)
    }

    /// The log-probability of each `ReadAllele`.
    fn compute_log_probabilities(&self, fraction: f32) -> [f32; 3] {
        let rates = [fraction, (1.0 - fraction) * self.spanning_fraction, 2.0 * (1.0 - self.spanning_fraction)];
        rates.map(|rate| (rate / rates.iter().sum::<f32>()).max(1e-4).ln())
    }

    fn evaluate_depth(&self, fraction: f32) -> f32 {
        self.depth.map_or(0.0, |(depth, sign)| depth.compute_log_likelihood(1.0 + sign * fraction))
    }

    /// The log-likelihood of each dosage from 0 to `ploidy`: under the most probable assignment, then under all.
    pub fn list_dosage_likelihoods(&self, ploidy: u8, min_af: f32) -> [Vec<f32>; 2] {
        let evaluate_dosage = |hypotheses, dosage: u8| {
            let factors =
                &SUBCLONAL_FACTORS[..if dosage == 1 && min_af < DEFAULT_MIN_AF { SUBCLONAL_FACTORS.len() } else { 1 }];
            let fraction = f32::from(dosage) / f32::from(ploidy.max(1));
            let log_likelihoods = factors.iter().map(|factor| self.evaluate_hypotheses(hypotheses, fraction * factor));
            sum_log_values(log_likelihoods) - (factors.len() as f32).ln()
        };
        [&self.hypotheses[..1], &self.hypotheses]
            .map(|hypotheses| (0..=ploidy).map(|dosage| evaluate_dosage(hypotheses, dosage)).collect())
    }

    /// The maximum-likelihood fraction, under the most probable assignment.
    pub fn estimate_fraction(&self) -> Option<f32> {
        let &(_, weights @ [alt_weight, other_weight, _]) = self.hypotheses.first()?;
        if self.spanning_fraction == 1.0 && alt_weight + other_weight > 0.0 {
            return Some(alt_weight / (alt_weight + other_weight));
        }
        let evaluate_fraction = |fraction: f32| {
            compute_dot_product(&weights, &self.compute_log_probabilities(fraction)) + self.evaluate_depth(fraction)
        };
        let fractions = (0..=100u8)
            .map(|percent| f32::from(percent) / 100.0)
            .map(|fraction| (evaluate_fraction(fraction), fraction));
        let best = fractions.max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, fraction)| fraction).filter(|_| weights != [0.0; 3] || self.depth.is_some())
    }
}

fn compute_dot_product(a: &[f32; 3], b: &[f32; 3]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
