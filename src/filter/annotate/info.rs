//! Writes the INFO column.

use super::derived_info::DerivedInfo;
use super::genotypes::RecordGenotypes;
use super::samples::write_estimates;
use super::values::{write_count, write_list, write_text};
use super::{AltEvidence, FilterStatus, LocusAnnotator, has_depth_ratio};
use crate::filter::fields::INFO_KEYS;
use crate::genotype::{Genotype, Origin};
use crate::io::text::parse_number;
use crate::io::vcf::{Column, Record};

impl LocusAnnotator<'_> {
    /// Writes the caller's entries, then svpipe's, which replace those of an earlier run.
    pub(super) fn write_info(
        &self,
        record_index: usize,
        evidence: &[AltEvidence],
        derived_info: Option<&DerivedInfo>,
        output: &mut Vec<u8>,
    ) {
        let parsed = &self.records[record_index];
        for entry in parsed.record.iter_entries(Column::Info) {
            let key = entry.split(|&byte| byte == b'=').next().unwrap_or_default();
            match derived_info {
                _ if INFO_KEYS.iter().any(|svpipe_key| svpipe_key.as_bytes() == key) => {}
                Some(derived_info) => derived_info.write_entry(entry, output),
                None => output.extend(entry.iter().chain(b";")),
            }
        }
        derived_info.inspect(|derived_info| derived_info.write_added_entries(output));
        output.extend(b"SVP_OLDQUAL=".iter().chain(get_caller_qual(&parsed.record)));
        if let FilterStatus::Unscored(_) = self.statuses[record_index] {
            let reasons = parsed.alts.iter().map(|alt| match self.compute_alt_status(alt) {
                Some(FilterStatus::Unscored(reason)) => Some(format!("{reason:?}")),
                _ => None,
            });
            return write_list(output, ";SVP_UNSCORED=", reasons, write_text);
        }
        let sum_counts = |get_count: fn(&Genotype) -> u32| {
            evidence.iter().map(move |alt| {
                alt.results.iter().flatten().map(|score| get_count(&score.genotype)).reduce(u32::saturating_add)
            })
        };
        write_list(output, ";SVP_DV=", sum_counts(|genotype| genotype.alt_read_count), write_count);
        write_list(output, ";SVP_DR=", sum_counts(|genotype| genotype.non_alt_read_count), write_count);
        if !self.cohort.is_multi_sample {
            let genotypes = RecordGenotypes::new(evidence, Some(0));
            genotypes.write_biallelic_genotypes(output, ";SVP_GT=");
            write_estimates(
                &genotypes,
                [";SVP_GQ=", ";SVP_VAF=", ";SVP_DEPTH_RATIO="],
                has_depth_ratio(evidence),
                output,
            );
        }
        let keys = parsed.alts.iter().map(|alt| self.format_allele_key(alt.get_candidate_index()?));
        write_if_present(output, ";SVP_ALLELE=", keys.collect());
        if let Some(normal_index) = self.cohort.normal_index {
            let origins = evidence.iter().map(|alt| {
                let is_carried = alt.results.iter().flatten().any(|score| score.genotype.dosage > 0);
                is_carried.then(|| {
                    Origin::from_normal(alt.get_score(Some(normal_index)).map(|score| &score.genotype)).get_name()
                })
            });
            write_if_present(output, ";SVP_ORIGIN=", origins.collect());
        }
        if self.statuses[record_index] == FilterStatus::Pass {
            self.write_caller_counts(record_index, output);
        }
    }

    fn write_caller_counts(&self, record_index: usize, output: &mut Vec<u8>) {
        let parsed = &self.records[record_index];
        let Some(caller_columns) = self.caller_columns else {
            // After `--genotype`, only the earlier count is left of the callers.
            return write_if_present(output, ";SVP_CALLERS=", vec![parsed.record.get_info("SVP_CALLERS")]);
        };
        let counts = parsed.alts.iter().map(|alt| {
            let members = &self.allele_members[self.scores.representatives[alt.get_candidate_index()?]?];
            let records = members.iter().map(|&index| &self.records[self.origins[index].record_index].record);
            Some(caller_columns.count_callers(records).to_string())
        });
        write_if_present(output, ";SVP_CALLERS=", counts.collect());
    }
}

fn write_if_present(output: &mut Vec<u8>, prefix: &str, values: Vec<Option<impl AsRef<[u8]>>>) {
    if values.iter().any(Option::is_some) {
        write_list(output, prefix, values, write_text);
    }
}

fn get_caller_qual<'a>(record: &Record<'a>) -> &'a [u8] {
    let previous_qual = record.iter_entries(Column::Info).find_map(|entry| entry.strip_prefix(b"SVP_OLDQUAL="));
    // Old versions of Manta put words in QUAL, which a Float cannot hold.
    previous_qual
        .or(Some(record.get_column(Column::Qual)))
        .filter(|qual| parse_number::<f32>(qual).is_some())
        .unwrap_or(b".")
}
