//! Updates the INFO fields that derive from the genotypes of a record, when those change.

use super::filled_genotypes::FilledGenotypes;
use super::values::{write_count, write_list, write_text};
use crate::io::text::parse_number;
use crate::io::vcf::Record;

/// Statistics of `bcftools +fill-tags` that are removed, since they would be stale.
const REMOVED_KEYS: [&[u8]; 7] = [b"MAF", b"AC_Het", b"AC_Hom", b"AC_Hemi", b"HWE", b"ExcHet", b"F_MISSING"];
const COUNT_KEYS: [&[u8]; 3] = [b"AC", b"AN", b"AF"];
/// The rounding error of an `AF` with two decimals.
const FREQUENCY_TOLERANCE: f32 = 0.005;

pub struct AlleleCounts {
    alt_counts: Vec<u32>,
    called_allele_count: u32,
    called_sample_count: u32,
}

impl AlleleCounts {
    pub fn from_genotypes(
        alt_count: usize,
        genotypes: impl Iterator<Item = impl Iterator<Item = Option<usize>>>,
    ) -> Self {
        let mut counts = Self { alt_counts: vec![0; alt_count], called_allele_count: 0, called_sample_count: 0 };
        genotypes.for_each(|alleles| counts.add_genotype(alleles));
        counts
    }

    fn from_record(record: &Record, filled_genotypes: &FilledGenotypes) -> Self {
        let kept = record.iter_genotypes().enumerate().filter(|(column, _)| !filled_genotypes.contains_key(column));
        let mut counts =
            Self::from_genotypes(record.iter_alts().count(), kept.map(|(_, text)| Record::parse_genotype(text)));
        filled_genotypes.values().for_each(|genotype| counts.add_genotype(genotype.alleles.iter().copied()));
        counts
    }

    fn add_genotype(&mut self, alleles: impl Iterator<Item = Option<usize>>) {
        let previous_count = self.called_allele_count;
        for allele in alleles.flatten() {
            self.called_allele_count += 1;
            if let Some(count) = allele.checked_sub(1).and_then(|alt_index| self.alt_counts.get_mut(alt_index)) {
                *count += 1;
            }
        }
        self.called_sample_count += u32::from(self.called_allele_count > previous_count);
    }

    fn list_frequencies(&self) -> impl Iterator<Item = f32> {
        self.alt_counts.iter().map(|&count| count as f32 / self.called_allele_count.max(1) as f32)
    }
}

pub struct DerivedInfo {
    counts: AlleleCounts,
    /// Whether `AF` is a frequency in the genotypes. Sniffles and cuteSV use that key for a fraction of reads.
    has_genotype_frequency: bool,
    /// The updated `SUPP_VEC`, if it has one digit for each sample column.
    support_vector: Option<Vec<u8>>,
    /// Whether `AC`, `AN` and `AF` are written even if the record lacks them.
    adds_counts: bool,
}

impl DerivedInfo {
    pub fn from_filled_genotypes(record: &Record, filled_genotypes: &FilledGenotypes) -> Self {
        let support_vector =
            record.get_info("SUPP_VEC").filter(|digits| digits.len() == record.iter_genotypes().count());
        let support_vector = support_vector.map(|digits| {
            let update_digit = |(column, &digit)| if filled_genotypes.contains_key(&column) { b'1' } else { digit };
            digits.iter().enumerate().map(update_digit).collect()
        });
        Self::from_kept_genotypes(record, AlleleCounts::from_record(record, filled_genotypes), support_vector)
    }

    pub fn from_new_genotypes(counts: AlleleCounts, support_vector: Option<Vec<u8>>) -> Self {
        Self { counts, has_genotype_frequency: true, support_vector, adds_counts: true }
    }

    pub fn from_kept_genotypes(record: &Record, counts: AlleleCounts, support_vector: Option<Vec<u8>>) -> Self {
        let matches_input_genotypes = |frequencies: &[u8]| {
            let input_counts = AlleleCounts::from_record(record, &FilledGenotypes::new());
            frequencies.split(|&byte| byte == b',').zip(input_counts.list_frequencies()).all(|(text, expected)| {
                parse_number::<f32>(text).is_some_and(|value| (value - expected).abs() <= FREQUENCY_TOLERANCE)
            })
        };
        let has_genotype_frequency = record.get_info("AC").or(record.get_info("AN")).is_some()
            || record.get_info("AF").is_some_and(matches_input_genotypes);
        Self { counts, has_genotype_frequency, support_vector, adds_counts: false }
    }

    /// Writes the entries that follow those of the input.
    pub fn write_added_entries(&self, output: &mut Vec<u8>) {
        COUNT_KEYS.iter().filter(|_| self.adds_counts).for_each(|key| self.write_value(key, key, output));
    }

    /// Writes the INFO `entry` with its current value and a trailing `;`, unless it is removed.
    pub fn write_entry(&self, entry: &[u8], output: &mut Vec<u8>) {
        let key = entry.split(|&byte| byte == b'=').next().unwrap_or_default();
        if !(self.adds_counts && COUNT_KEYS.contains(&key)) {
            self.write_value(key, entry, output);
        }
    }

    fn write_value(&self, key: &[u8], entry: &[u8], output: &mut Vec<u8>) {
        let counts = &self.counts;
        match (key, &self.support_vector) {
            (b"AC", _) => write_list(output, "AC=", counts.alt_counts.iter().copied().map(Some), write_count),
            (b"AN", _) => write_list(output, "AN=", [Some(counts.called_allele_count)], write_count),
            (b"NS", _) => write_list(output, "NS=", [Some(counts.called_sample_count)], write_count),
            (b"AF", _) if self.has_genotype_frequency => {
                write_list(
                    output,
                    "AF=",
                    counts.list_frequencies().map(|value| (counts.called_allele_count > 0).then(|| value.to_string())),
                    write_text,
                );
            }
            (b"SUPP_VEC", Some(digits)) => write_list(output, "SUPP_VEC=", [Some(digits)], write_text),
            (b"SUPP", Some(digits)) => {
                let carrier_count = digits.iter().filter(|&&digit| digit == b'1').count() as u32;
                write_list(output, "SUPP=", [Some(carrier_count)], write_count);
            }
            _ if REMOVED_KEYS.contains(&key) => return,
            _ => output.extend_from_slice(entry),
        }
        output.push(b';');
    }
}
