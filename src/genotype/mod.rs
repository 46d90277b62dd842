//! From one sample's reads to its genotype for each allele: alleles are assigned to haplotypes, reads to alleles, and
//! the read counts and depth give a likelihood for each dosage.

mod haplotypes;
mod likelihood;
mod origin;
mod phase;
mod reads;

use crate::cohort::MAX_PLOIDY;
use crate::evidence::CandidateGroup;
pub use haplotypes::{AllelePrior, AlleleSource, GroupAssignment};
use likelihood::FractionLikelihood;
pub use origin::Origin;
pub use phase::Phase;
pub use reads::{AssignedRead, ReadAllele};

const MAX_GENOTYPE_QUALITY: u8 = 99;
/// Where the reads alone would contradict the verdict, the next most likely dosage is this close, in natural log units.
const MIN_DOSAGE_LOG_MARGIN: f32 = 0.5;

/// One sample's genotype for one allele, against all other alleles together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Genotype {
    pub ploidy: u8,
    /// The number of haplotypes with the allele.
    pub dosage: u8,
    /// By dosage, as in VCF's PL.
    pub phred_likelihoods: [u8; MAX_PLOIDY as usize + 1],
    pub alt_read_count: u32,
    pub non_alt_read_count: u32,
    /// `None` if no read is informative.
    pub allele_fraction: Option<f32>,
    pub depth_ratio: Option<f32>,
    pub phase: Option<Phase>,
    /// The log-likelihood ratio of a germline allele against none, if the sample is a tumour's normal.
    germline_log_ratio: f32,
}

/// What scoring has decided for one member of a group.
pub struct CarrierCall {
    pub is_carried: bool,
    /// The network's log-odds that a diploid carrier is homozygous.
    pub homozygous_log_odds: f32,
}

impl Genotype {
    /// Returns the genotype of one member of `group`, and the allele of each of its reads.
    pub fn call_member(
        group: &CandidateGroup,
        assignment: &GroupAssignment,
        carrier_calls: &[CarrierCall],
        member: usize,
        ploidy: u8,
    ) -> (Self, Vec<AssignedRead>) {
        let evidence = &group.members[member];
        let (mut reads, discounts_errors) = reads::assign_reads(group, assignment, carrier_calls, member);
        let probabilities = assignment.list_carrier_probabilities(group, member, carrier_calls[member].is_carried);
        let likelihood = FractionLikelihood::new(group, member, &reads, &probabilities, discounts_errors);
        for read in &mut reads {
            read.resolve_haplotype(&probabilities);
        }
        let mut dosage_likelihoods = likelihood.list_dosage_likelihoods(ploidy, evidence.candidate.min_af);
        if evidence.short_read_summary.is_some() && !evidence.candidate.claims_only_depth() {
            dosage_likelihoods
                .iter_mut()
                .for_each(|values| add_zygosity_prior(values, carrier_calls[member].homozygous_log_odds));
        }
        let [assigned_likelihoods, mut log_likelihoods] = dosage_likelihoods;
        let dosage = select_dosage(&assigned_likelihoods, &mut log_likelihoods, carrier_calls[member].is_carried);
        let mut phred_likelihoods = [u8::MAX; _];
        for (phred, log_likelihood) in phred_likelihoods.iter_mut().zip(&log_likelihoods) {
            *phred = ((log_likelihoods[dosage] - log_likelihood) * 10.0 / std::f32::consts::LN_10).ceil() as u8;
        }
        let count_reads =
            |is_alt: bool| reads.iter().filter(|read| (read.allele == ReadAllele::Alt) == is_alt).count() as u32;
        let genotype = Self {
            ploidy,
            dosage: dosage as u8,
            phred_likelihoods,
            alt_read_count: count_reads(true),
            non_alt_read_count: count_reads(false),
            allele_fraction: likelihood.estimate_fraction(),
            depth_ratio: evidence.depth_ratio.map(|depth| depth.ratio),
            phase: Phase::from_reads(&reads, &group.pileup, dosage as u8, ploidy),
            germline_log_ratio: origin::compute_germline_log_ratio(&likelihood, ploidy),
        };
        (genotype, reads)
    }

    pub fn get_quality(&self) -> u8 {
        compute_quality(self.phred_likelihoods[..=self.ploidy.into()].iter().map(|&phred| phred.into()))
    }

    /// The total number of copies of the sequence, from depth.
    pub fn get_copy_number(&self) -> Option<u32> {
        Some((self.depth_ratio? * f32::from(self.ploidy)).round() as u32)
    }
}

/// GQ from PL: the second lowest value.
pub fn compute_quality(phred_likelihoods: impl Iterator<Item = u32>) -> u8 {
    let [_, second] = phred_likelihoods
        .fold([u32::MAX; 2], |[first, second], phred| [first.min(phred), second.min(first.max(phred))]);
    second.min(MAX_GENOTYPE_QUALITY.into()) as u8
}

/// Short reads miss either allele at rates that depend on its type and size, which the network has learned for a
/// diploid sample.
fn add_zygosity_prior(log_likelihoods: &mut [f32], homozygous_log_odds: f32) {
    if let [_, heterozygous, homozygous] = log_likelihoods {
        let log_odds = (*homozygous - *heterozygous).clamp(-8.0, 8.0) / 2.0 + homozygous_log_odds;
        let carrier = heterozygous.max(*homozygous);
        (*heterozygous, *homozygous) = (carrier - log_odds.max(0.0), carrier + log_odds.min(0.0));
    }
}

/// The dosage that agrees with `is_carried` and is most likely under the best assignment, so that the alleles of a locus
/// agree with each other. Lowers any higher one of `log_likelihoods`, so that PL agrees with GT.
fn select_dosage(assigned_likelihoods: &[f32], log_likelihoods: &mut [f32], is_carried: bool) -> usize {
    let allowed = (0..log_likelihoods.len()).filter(|&dosage| (dosage > 0) == is_carried);
    let dosage = allowed.max_by(|&a, &b| assigned_likelihoods[a].total_cmp(&assigned_likelihoods[b])).unwrap_or(0);
    let max_log_likelihood = log_likelihoods[dosage] - MIN_DOSAGE_LOG_MARGIN;
    for other in (0..log_likelihoods.len()).filter(|&other| other != dosage) {
        log_likelihoods[other] = log_likelihoods[other].min(max_log_likelihood);
    }
    dosage
}

/// `ln(sum(exp(values)))`.
fn sum_log_values(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let max_value = values.clone().fold(f32::MIN, f32::max);
    max_value + values.map(|value| (value - max_value).exp()).sum::<f32>().ln()
}
