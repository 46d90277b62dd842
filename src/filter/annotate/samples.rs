//! Writes the sample columns of a cohort.

use super::filled_genotypes::FilledGenotypes;
use super::genotypes::RecordGenotypes;
use super::values::{write_count, write_decimal, write_list, write_text};
use super::{AltEvidence, LocusAnnotator, has_depth_ratio};
use crate::filter::fields::list_format_keys;
use crate::io::vcf::Record;

pub(super) fn split_fields(column: &[u8]) -> impl Iterator<Item = &[u8]> {
    column.split(|&byte| byte == b':')
}

impl LocusAnnotator<'_> {
    /// Writes FORMAT and the sample columns, with each sample's evidence replacing that of an earlier run.
    pub(super) fn write_samples(
        &self,
        record: &Record,
        evidence: &[AltEvidence],
        filled_genotypes: &FilledGenotypes,
        output: &mut Vec<u8>,
    ) {
        let mut columns = record.iter_format_and_samples();
        let input_keys = columns.next().filter(|format| *format != b".").into_iter().flat_map(split_fields);
        // Each key, with its index in the input's FORMAT.
        let mut keys: Vec<_> = input_keys.zip((0..).map(Some)).collect();
        keys.retain(|(key, _)| list_format_keys(true).all(|svpipe_key| svpipe_key.as_bytes() != *key));
        if !filled_genotypes.is_empty() && keys.first().is_none_or(|(key, _)| key != b"GT") {
            keys.insert(0, (b"GT", None));
        }
        let has_phase_set = filled_genotypes.values().any(|genotype| genotype.phase_set.is_some());
        if has_phase_set && keys.iter().all(|(key, _)| key != b"PS") {
            keys.push((b"PS", None));
        }
        output.push(b'\t');
        let has_depth_ratio = has_depth_ratio(evidence);
        let format: Vec<_> = keys
            .iter()
            .map(|(key, _)| *key)
            .chain(list_format_keys(has_depth_ratio).map(|key| key.as_bytes()))
            .collect();
        output.extend(format.join(&b':'));

        let mut input_values = Vec::new();
        for (column, &sample_index) in self.cohort.column_samples.iter().enumerate() {
            input_values.clear();
            input_values.extend(split_fields(columns.next().unwrap_or(b".")));
            let filled_genotype = filled_genotypes.get(&column);
            output.push(b'\t');
            for &(key, input_index) in &keys {
                // Trailing fields may have been dropped.
                let value = match input_index {
                    Some(index) => input_values.get(index).copied(),
                    None => (key == b"GT").then_some(&b"./."[..]),
                };
                match filled_genotype {
                    Some(genotype) => genotype.write_field(key, value, output),
                    None => write_text(output, value),
                }
                output.push(b':');
            }
            write_sample_evidence(evidence, sample_index, has_depth_ratio, output);
        }
        columns.for_each(|extra_column| output.extend(b"\t".iter().chain(extra_column)));
    }
}

/// Writes the values of `list_format_keys`.
pub(super) fn write_sample_evidence(
    evidence: &[AltEvidence],
    sample_index: Option<usize>,
    has_depth_ratio: bool,
    output: &mut Vec<u8>,
) {
    let genotypes = RecordGenotypes::new(evidence, sample_index);
    genotypes.write_biallelic_genotypes(output, "");
    write_list(output, ":", genotypes.iter_genotypes().map(|genotype| Some(genotype?.alt_read_count)), write_count);
    write_list(output, ":", genotypes.iter_genotypes().map(|genotype| Some(genotype?.non_alt_read_count)), write_count);
    write_list(output, ":", evidence.iter().map(|alt| Some(alt.get_score(sample_index)?.qual)), write_decimal::<1>);
    write_estimates(&genotypes, [":", ":", ":"], has_depth_ratio, output);
}

/// Writes `SVP_GQ`, `SVP_VAF` and, if `has_depth_ratio`, `SVP_DEPTH_RATIO`, each after its prefix.
pub(super) fn write_estimates(
    genotypes: &RecordGenotypes,
    prefixes: [&str; 3],
    has_depth_ratio: bool,
    output: &mut Vec<u8>,
) {
    let genotypes = genotypes.iter_genotypes();
    let qualities =
        genotypes.clone().map(|genotype| Some(genotype.filter(|genotype| genotype.ploidy > 0)?.get_quality().into()));
    write_list(output, prefixes[0], qualities, write_count);
    write_list(output, prefixes[1], genotypes.clone().map(|genotype| genotype?.allele_fraction), write_decimal::<3>);
    if has_depth_ratio {
        write_list(output, prefixes[2], genotypes.map(|genotype| genotype?.depth_ratio), write_decimal::<2>);
    }
}
