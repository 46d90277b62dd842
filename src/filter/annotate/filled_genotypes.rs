//! Copies each carrier's GT from a `Redundant` record to the record that represents its allele.

use std::collections::BTreeMap;

use super::LocusAnnotator;
use super::samples::split_fields;
use super::values::write_text;
use crate::io::vcf::Record;

/// FORMAT keys that describe the confidence or the phase of the GT that is replaced.
const GENOTYPE_DEPENDENT_KEYS: [&[u8]; 9] = [b"GQ", b"GL", b"GP", b"PL", b"PP", b"PQ", b"PSL", b"PSO", b"PSQ"];

/// By sample column.
pub type FilledGenotypes<'a> = BTreeMap<usize, FilledGenotype<'a>>;

pub struct FilledGenotype<'a> {
    /// Allele numbers of the representative's record.
    pub alleles: Vec<Option<usize>>,
    is_phased: bool,
    pub phase_set: Option<&'a [u8]>,
}

impl<'a> FilledGenotype<'a> {
    /// Converts the GT in `source_column`, in which the allele has the number `source_allele`, to a record in which it
    /// has the number `allele` and the sample has `current_alleles`. `None` if those have the allele already, or their
    /// other ALTs fill the ploidy.
    fn new(
        (format, source_column): (&[u8], &'a [u8]),
        (source_allele, allele): (usize, usize),
        current_alleles: &[Option<usize>],
    ) -> Option<Self> {
        let get_value = |key: &[u8]| {
            let (_, value) = split_fields(format).zip(split_fields(source_column)).find(|field| field.0 == key)?;
            Some(value).filter(|value| !matches!(*value, b"" | b"."))
        };
        let genotype = get_value(b"GT")?;
        let convert_allele = |number| if number == source_allele { allele } else { 0 };
        let mut alleles: Vec<_> = Record::parse_genotype(genotype).map(|number| number.map(convert_allele)).collect();
        let mut other_alts: Vec<_> = current_alleles.iter().copied().filter(|&number| number > Some(0)).collect();
        other_alts.sort_unstable();
        other_alts.dedup();
        if other_alts.contains(&Some(allele)) || other_alts.len() >= alleles.len() {
            return None;
        }
        // The phase is unknown relative to another ALT, and only PS is copied with it.
        let is_phased = genotype.contains(&b'|')
            && !genotype.contains(&b'/')
            && other_alts.is_empty()
            && get_value(b"PSL").is_none();
        if !is_phased {
            alleles.sort_unstable();
            alleles[..other_alts.len()].copy_from_slice(&other_alts);
            alleles.sort_unstable();
        }
        Some(Self { alleles, is_phased, phase_set: get_value(b"PS").filter(|_| is_phased) })
    }

    /// Writes the value of the FORMAT field `key`, which was `input_value`.
    pub fn write_field(&self, key: &[u8], input_value: Option<&[u8]>, output: &mut Vec<u8>) {
        match key {
            b"GT" => {
                let alleles = self.alleles.iter().map(|allele| allele.map_or(".".into(), |allele| allele.to_string()));
                output.extend(alleles.collect::<Vec<_>>().join(if self.is_phased { "|" } else { "/" }).bytes());
            }
            b"PS" => write_text(output, self.phase_set),
            _ => write_text(output, input_value.filter(|_| !GENOTYPE_DEPENDENT_KEYS.contains(&key))),
        }
    }
}

impl<'a> LocusAnnotator<'a> {
    pub(super) fn fill_genotypes(&self, record_index: usize) -> FilledGenotypes<'a> {
        let (mut filled, represented) = (FilledGenotypes::new(), &self.represented_candidates[record_index]);
        if represented.is_empty() || !self.cohort.is_multi_sample {
            return filled;
        }
        let input_genotypes: Vec<_> = self.records[record_index].record.iter_genotypes().collect();
        for &(candidate_index, alt_index) in represented {
            let source = self.origins[candidate_index];
            let mut source_columns = self.records[source.record_index].record.iter_format_and_samples();
            let (format, mut next_column) = (source_columns.next().unwrap_or_default(), 0);
            for &column in &self.carrier_columns[candidate_index] {
                let source_column = source_columns.nth(column - next_column).unwrap_or_default();
                next_column = column + 1;
                let current_alleles = match filled.get(&column) {
                    Some(genotype) => genotype.alleles.clone(),
                    None => Record::parse_genotype(input_genotypes.get(column).copied().unwrap_or_default()).collect(),
                };
                let allele_numbers = (source.alt_index + 1, alt_index + 1);
                let genotype = FilledGenotype::new((format, source_column), allele_numbers, &current_alleles);
                filled.extend(genotype.map(|genotype| (column, genotype)));
            }
        }
        filled
    }
}
