//! The alignment file options, common to the filter and the report.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::create_usage_error;
use crate::cohort::{AlignmentSettings, BamArg, read_bam_list};

#[derive(clap::Args)]
pub struct AlignmentArgs {
    /// Sorted, indexed BAM or CRAM, as a path or an http, https or s3 URL; may repeat
    ///
    /// FILE##idx##INDEX names the index. Files of one sample are pooled. For a cohort, give SAMPLE=FILE for each
    /// sample, where SAMPLE is its column in the VCF.
    #[arg(long, value_name = "[SAMPLE=]FILE", required_unless_present = "bam_list")]
    bam: Vec<BamArg>,
    /// A file with one sample a line: a path, or a name, a tab and a path
    ///
    /// A path with no name is named by the SM of its read groups. May be combined with --bam.
    #[arg(long, value_name = "FILE")]
    bam_list: Option<PathBuf>,
    /// The indexed reference. CRAM needs it; with BAM it adds evidence from gaps, GC content and short inversions
    #[arg(long, value_name = "FASTA")]
    reference: Option<PathBuf>,
    /// Treat all sample columns and read groups as one sample
    #[arg(long)]
    one_sample: bool,
}

impl AlignmentArgs {
    pub fn into_settings(mut self) -> Result<AlignmentSettings> {
        if let Some(path) = &self.bam_list {
            self.bam.extend(read_bam_list(path)?);
        }
        if self.one_sample && self.bam.iter().filter_map(|bam| bam.sample.as_ref()).collect::<HashSet<_>>().len() > 1 {
            return Err(create_usage_error(
                "--one-sample would pool the different samples that --bam names; drop one or the other",
            ));
        }
        Ok(AlignmentSettings {
            bams: self.bam,
            bam_list: self.bam_list,
            reference: self.reference,
            one_sample: self.one_sample,
        })
    }
}
