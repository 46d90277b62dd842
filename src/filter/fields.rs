//! The header lines for everything that svpipe writes.

use crate::cohort::Cohort;
use crate::inference::Device;
use crate::io::vcf::{Definition, Header};
use crate::methods::LoadedModel;

pub const INFO_KEYS: [&str; 11] = [
    "SVP_OLDQUAL",
    "SVP_DV",
    "SVP_DR",
    "SVP_GT",
    "SVP_GQ",
    "SVP_VAF",
    "SVP_DEPTH_RATIO",
    "SVP_ALLELE",
    "SVP_ORIGIN",
    "SVP_CALLERS",
    "SVP_UNSCORED",
];

/// The FORMAT keys of a cohort, in order.
pub fn list_format_keys(has_depth_ratio: bool) -> impl Iterator<Item = &'static str> {
    let keys = ["SVP_GT", "SVP_DV", "SVP_DR", "SVP_QUAL", "SVP_GQ", "SVP_VAF"];
    keys.into_iter().chain(has_depth_ratio.then_some("SVP_DEPTH_RATIO"))
}

const COMMON_DEFINITIONS: &str = r#"##FILTER=<ID=LowScore,Description="The reads contradict the call: QUAL is below svpipe's --min-qual">
##FILTER=<ID=Redundant,Description="A true allele that the passing record with the same SVP_ALLELE represents better">
##INFO=<ID=SVP_OLDQUAL,Number=1,Type=Float,Description="The caller's QUAL">
##INFO=<ID=SVP_DV,Number=A,Type=Integer,Description="Reads assigned to each ALT">
##INFO=<ID=SVP_DR,Number=A,Type=Integer,Description="Reads assigned to the reference or another allele, for each ALT">
##INFO=<ID=SVP_GT,Number=A,Type=String,Description="The genotype for each ALT from the reads, as in a biallelic record">
##INFO=<ID=SVP_GQ,Number=A,Type=Integer,Description="Phred-scaled quality of each SVP_GT">
##INFO=<ID=SVP_VAF,Number=A,Type=Float,Description="The fraction of the sample's DNA that has each ALT">
##INFO=<ID=SVP_DEPTH_RATIO,Number=A,Type=Float,Description="Depth inside each ALT over depth in its flanks">
##INFO=<ID=SVP_CALLERS,Number=A,Type=Integer,Description="The number of callers that reported the allele of each passing ALT">
##INFO=<ID=SVP_ALLELE,Number=A,Type=String,Description="Contig, position, type and size or mate of the passing record for each ALT">
##INFO=<ID=SVP_UNSCORED,Number=A,Type=String,Description="Why each ALT is unscored: NoReads, NoInformativeReads, NoContig, NoSize or Unsupported">"#;

const COHORT_DEFINITIONS: &str = r#"##FORMAT=<ID=SVP_GT,Number=A,Type=String,Description="The genotype for each ALT from this sample's reads, as in a biallelic record">
##FORMAT=<ID=SVP_DV,Number=A,Type=Integer,Description="This sample's reads assigned to each ALT">
##FORMAT=<ID=SVP_DR,Number=A,Type=Integer,Description="This sample's reads assigned to the reference or another allele, for each ALT">
##FORMAT=<ID=SVP_QUAL,Number=A,Type=Float,Description="Phred-scaled probability that this sample has no SV similar to each ALT">
##FORMAT=<ID=SVP_GQ,Number=A,Type=Integer,Description="Phred-scaled quality of each SVP_GT">
##FORMAT=<ID=SVP_VAF,Number=A,Type=Float,Description="The fraction of this sample's DNA that has each ALT">
##FORMAT=<ID=SVP_DEPTH_RATIO,Number=A,Type=Float,Description="This sample's depth inside each ALT over that in its flanks">"#;

const GENOTYPE_DEFINITIONS: &str = r#"##INFO=<ID=AC,Number=A,Type=Integer,Description="Allele count in genotypes, for each ALT">
##INFO=<ID=AN,Number=1,Type=Integer,Description="Total number of alleles in called genotypes">
##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency in called genotypes, for each ALT">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Phred-scaled genotype quality">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Phred-scaled genotype likelihoods">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads assigned to each allele">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Informative reads">
##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">
##FORMAT=<ID=CN,Number=1,Type=Integer,Description="Copy number">"#;

const ORIGIN_DEFINITION: &str = r#"##INFO=<ID=SVP_ORIGIN,Number=A,Type=String,Description="For each ALT that a sample has: somatic, germline, or unknown where the normal has too few reads">"#;

const FEW_CALLERS_DEFINITION: &str =
    r#"##FILTER=<ID=FewCallers,Description="A translocation that fewer than svpipe's --min-callers callers report">"#;

pub fn declare_fields(header: &mut Header, cohort: &Cohort, counts_callers: bool) {
    let is_genotyped = cohort.genotyped_columns.is_some();
    let lines = COMMON_DEFINITIONS
        .lines()
        .chain(COHORT_DEFINITIONS.lines().filter(|_| cohort.is_multi_sample))
        .chain(GENOTYPE_DEFINITIONS.lines().filter(|_| is_genotyped))
        .chain(cohort.normal_index.map(|_| ORIGIN_DEFINITION))
        .chain(counts_callers.then_some(FEW_CALLERS_DEFINITION));
    for line in lines {
        // Records that are no SV keep their values, which some callers write as floats.
        let float_prefix = line.split_once("Type=Integer").map(|(start, _)| format!("{start}Type=Float"));
        let is_float =
            float_prefix.is_some_and(|prefix| header.meta.iter().any(|line| line.starts_with(prefix.as_bytes())));
        if !is_float {
            header.set_definition(
                &Definition::parse_well_formed(line.as_bytes()).expect("svpipe's definitions are valid"),
            );
        }
    }
    if is_genotyped {
        let names = cohort.samples.iter().map(|sample| sample.name.as_str());
        let columns: Vec<_> = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split(' ').chain(names).collect();
        header.columns = Some(columns.join("\t").into());
    }
}

pub fn declare_run(header: &mut Header, command: &str, LoadedModel { method, model }: &LoadedModel, device: Device) {
    header.add_metadata("svpipeVersion", env!("CARGO_PKG_VERSION"));
    header.add_metadata("svpipeCommand", command);
    header.add_metadata("svpipeModel", &format!("name {}, checksum {}", model.name, model.compute_checksum()));
    header.add_metadata("svpipeDevice", device.get_name());
    if let Some(types) = method.get_spec().unsupported_alleles {
        header.add_metadata("svpipeFallback", &format!("the default model scored {types}"));
    }
}
