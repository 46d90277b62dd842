//! `--genotype`: the sample columns that replace those of the input.

use super::derived_info::{AlleleCounts, DerivedInfo};
use super::genotypes::{RecordGenotypes, write_alleles};
use super::samples::write_sample_evidence;
use super::values::{write_count, write_list};
use super::{AltEvidence, AltStatus, ParsedRecord, has_depth_ratio};
use crate::cohort::Cohort;
use crate::filter::fields::list_format_keys;
use crate::io::vcf::{Column, Record};
use crate::variant::{DeclaredSv, OpenEnd};

/// One sample's GT, and its phase set if GT is phased.
struct SampleColumn<'a> {
    genotypes: RecordGenotypes<'a>,
    alleles: Vec<Option<usize>>,
    phased: Option<(Vec<Option<usize>>, Option<i32>)>,
}

pub struct GenotypedColumns<'a> {
    evidence: &'a [AltEvidence<'a>],
    columns: Vec<SampleColumn<'a>>,
    is_copy_number: bool,
}

impl<'a> GenotypedColumns<'a> {
    pub fn new(record: &ParsedRecord, evidence: &'a [AltEvidence<'a>], cohort: &Cohort) -> Self {
        let columns = cohort.samples.iter().enumerate().map(|(index, sample)| {
            let genotypes = RecordGenotypes::new(evidence, Some(index));
            let alleles = genotypes.list_alleles(sample.ploidy.get_ploidy(record.position));
            SampleColumn { phased: genotypes.phase_alleles(&alleles), genotypes, alleles }
        });
        let is_copy_number = record.alts.iter().any(|alt| {
            matches!(
                alt,
                AltStatus::Candidate {
                    sv: DeclaredSv { open_end: Some(OpenEnd::Junctions | OpenEnd::Direction), .. },
                    ..
                }
            )
        });
        Self { evidence, columns: columns.collect(), is_copy_number }
    }

    pub fn derive_info(&self, is_multi_sample: bool) -> DerivedInfo {
        let genotypes = self.columns.iter().map(|column| column.alleles.iter().copied());
        let has_alt = |column: &SampleColumn| b'0' + u8::from(column.alleles.iter().any(|&allele| allele > Some(0)));
        // The SUPP_VEC of a single sample lists callers.
        let support_vector = is_multi_sample.then(|| self.columns.iter().map(has_alt).collect());
        DerivedInfo::from_new_genotypes(AlleleCounts::from_genotypes(self.evidence.len(), genotypes), support_vector)
    }

    /// Writes FORMAT and the sample columns.
    pub fn write_columns(&self, is_multi_sample: bool, output: &mut Vec<u8>) {
        let has_phase_set = self.columns.iter().any(|column| matches!(column.phased, Some((_, Some(_)))));
        let has_depth_ratio = has_depth_ratio(self.evidence);
        let optional_keys = [has_phase_set.then_some("PS"), self.is_copy_number.then_some("CN")].into_iter().flatten();
        output.extend_from_slice(b"\tGT:GQ:PL:AD:DP");
        for key in optional_keys.chain(list_format_keys(has_depth_ratio).filter(|_| is_multi_sample)) {
            output.extend(b":".iter().chain(key.as_bytes()));
        }
        for (index, SampleColumn { genotypes, alleles, phased }) in self.columns.iter().enumerate() {
            output.push(b'\t');
            match phased {
                Some((alleles, _)) => write_alleles(output, alleles.iter().copied(), b'|'),
                None => write_alleles(output, alleles.iter().copied(), b'/'),
            }
            genotypes.write_likelihoods_and_depths(alleles, output);
            if has_phase_set {
                write_list(
                    output,
                    ":",
                    [phased.as_ref().and_then(|(_, phase_set)| u32::try_from((*phase_set)?).ok())],
                    write_count,
                );
            }
            if self.is_copy_number {
                let copy_number = genotypes.iter_genotypes().flatten().find_map(|genotype| genotype.get_copy_number());
                write_list(output, ":", [copy_number], write_count);
            }
            if is_multi_sample {
                output.push(b':');
                write_sample_evidence(self.evidence, Some(index), has_depth_ratio, output);
            }
        }
    }
}

/// Writes a record that has no SV, without its line terminator. Each sample keeps the values of its input column.
pub fn write_other_record(record: &Record, input_columns: &[Option<usize>], output: &mut Vec<u8>) {
    let columns: Vec<_> = record.iter_format_and_samples().collect();
    let genotypes: Vec<_> = record.iter_genotypes().collect();
    let is_unchanged = input_columns.iter().copied().eq((0..genotypes.len()).map(Some));
    if is_unchanged {
        return output.extend_from_slice(record.line);
    }
    let info = record.get_column(Column::Info);
    output.extend_from_slice(&record.line[..record.line.len() - record.get_suffix_after_info().len() - info.len()]);
    let (info_start, kept_genotypes) =
        (output.len(), input_columns.iter().filter_map(|&column| genotypes.get(column?)));
    let counts = AlleleCounts::from_genotypes(
        record.iter_alts().count(),
        kept_genotypes.map(|text| Record::parse_genotype(text)),
    );
    let derived_info = DerivedInfo::from_kept_genotypes(record, counts, None);
    record.iter_entries(Column::Info).for_each(|entry| derived_info.write_entry(entry, output));
    if output.len() == info_start {
        output.push(b'.');
    } else {
        output.pop();
    }
    let format = columns.first().copied().filter(|format| !matches!(*format, b"" | b".")).unwrap_or(b"GT");
    output.extend(b"\t".iter().chain(format));
    let missing: &[u8] = if format.starts_with(b"GT") { b"./." } else { b"." };
    for &column in input_columns {
        output
            .extend(b"\t".iter().chain(column.and_then(|column| columns.get(column + 1).copied()).unwrap_or(missing)));
    }
}
