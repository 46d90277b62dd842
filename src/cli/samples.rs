//! The options that describe the samples, common to the filter and the report.

use super::parse_fraction;
use crate::cohort::{PloidyArg, SampleSettings};

#[derive(clap::Args)]
pub struct SampleArgs {
    /// Replace the sample columns with one for each sample of --bam, with GT, GQ, PL, AD and DP from its reads
    ///
    /// A sample is named by SAMPLE=, or else by the SM of its read groups. The input needs no sample columns.
    #[arg(long)]
    genotype: bool,
    /// The ploidy of one sample or of all; may repeat [default: 2]
    ///
    /// The fourth column of a BED file is the ploidy of its intervals, and N applies outside them.
    #[arg(long, value_name = "[SAMPLE=]N|BED")]
    ploidy: Vec<PloidyArg>,
    /// The other samples are tumours of this one. Writes SVP_ORIGIN
    #[arg(long, value_name = "SAMPLE")]
    normal: Option<String>,
    /// The lowest expected allele fraction of a true variant [default: 0.15, or 0.03 for a tumour of --normal]
    ///
    /// Lower it for tumours and mitochondria. Records flagged SOMATIC or MOSAIC get at most 0.03.
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    min_af: Option<f64>,
}

impl SampleArgs {
    pub fn into_settings(self) -> SampleSettings {
        let min_af = self.min_af.map(|fraction| fraction as f32);
        SampleSettings { genotype: self.genotype, ploidies: self.ploidy, normal: self.normal, min_af }
    }
}
