//! Whether a tumour's allele is somatic, from the reads of its normal.

use super::likelihood::FractionLikelihood;
use super::{Genotype, sum_log_values};

/// The allele fractions of a somatic SV in a normal that has up to a tenth of tumour cells.
const CONTAMINATION_FRACTIONS: [f32; 3] = [0.0, 0.025, 0.05];
/// Germline SVs outnumber somatic ones, so `Somatic` needs the stronger evidence.
const MAX_SOMATIC_LOG_RATIO: f32 = -4.0;
const MIN_GERMLINE_LOG_RATIO: f32 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Somatic,
    Germline,
    Unknown,
}

impl Origin {
    /// `normal` is `None` if the normal is unscored.
    pub fn from_normal(normal: Option<&Genotype>) -> Self {
        match normal.map(|genotype| genotype.germline_log_ratio) {
            Some(..MAX_SOMATIC_LOG_RATIO) => Self::Somatic,
            Some(MIN_GERMLINE_LOG_RATIO..) => Self::Germline,
            _ => Self::Unknown,
        }
    }

    pub fn get_name(self) -> &'static str {
        ["somatic", "germline", "unknown"][self as usize]
    }
}

pub(super) fn compute_germline_log_ratio(likelihood: &FractionLikelihood, ploidy: u8) -> f32 {
    let germline = (1..=ploidy).map(|dosage| likelihood.evaluate_at(f32::from(dosage) / f32::from(ploidy)));
    let somatic = CONTAMINATION_FRACTIONS.iter().map(|&fraction| likelihood.evaluate_at(fraction));
    germline.fold(f32::MIN, f32::max) - sum_log_values(somatic) + (CONTAMINATION_FRACTIONS.len() as f32).ln()
}
