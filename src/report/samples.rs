//! The per-sample fields of a cohort.

use std::collections::HashSet;

use serde::{Serialize, Serializer};

use super::calls::Call;
use crate::cohort::Cohort;
use crate::io::text::parse_number;
use crate::io::vcf::Record;

/// In the order that `cohort.js` reads them.
const FORMAT_KEYS: [&str; 5] = ["SVP_GT", "SVP_QUAL", "SVP_DV", "SVP_DR", "SVP_GQ"];
/// Calls times samples. Each entry takes about 20 bytes of the page.
const MAX_ENTRY_COUNT: usize = 1_000_000;
const MIN_ENTRIES_PER_CALL: usize = 20;

/// The first column of one sample.
pub struct SampleColumn {
    pub name: String,
    column_index: usize,
    /// The index in `Cohort::samples`, if its alignments were given.
    pub sample_index: Option<usize>,
}

/// In the order of the VCF. Empty unless `cohort` has several samples.
pub fn list_sample_columns(column_names: Vec<String>, cohort: &Cohort) -> Vec<SampleColumn> {
    if !cohort.is_multi_sample {
        return Vec::new();
    }
    let mut listed_samples = HashSet::new();
    let columns = column_names.into_iter().zip(&cohort.column_samples).enumerate();
    let columns =
        columns.map(|(column_index, (name, &sample_index))| SampleColumn { name, column_index, sample_index });
    columns.filter(|column| column.sample_index.is_none_or(|index| listed_samples.insert(index))).collect()
}

/// The value for one ALT in a comma-separated list.
pub fn get_alt_value(list: &[u8], alt_index: usize) -> Option<&[u8]> {
    let value = list.split(|&byte| byte == b',').nth(alt_index)?;
    (!matches!(value, b"" | b".")).then_some(value)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SampleValues {
    carrier_count: usize,
    /// Carriers first, then in descending order of QUAL. Samples with no values are absent.
    #[serde(rename = "samples", serialize_with = "serialize_entries")]
    entries: Vec<SampleEntry>,
    /// Whether `limit_sample_values` removed entries.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_truncated: bool,
}

struct SampleEntry {
    /// The index in the list of `SampleColumn`s.
    index: usize,
    is_carrier: bool,
    qual: f32,
    /// `SVP_DV` and `SVP_DR`.
    counts: [Option<u32>; 2],
    /// The values of `FORMAT_KEYS`, joined by colons.
    text: Box<str>,
}

/// One string per call, which the page splits only when it shows the call.
fn serialize_entries<S: Serializer>(entries: &[SampleEntry], serializer: S) -> Result<S::Ok, S::Error> {
    let texts: Vec<_> = entries.iter().map(|entry| format!("{}:{}", entry.index, entry.text)).collect();
    serializer.serialize_str(&texts.join("\t"))
}

impl SampleValues {
    pub fn parse_columns(record: &Record, alt_index: usize, columns: &[SampleColumn]) -> Self {
        fn split_fields(column: &[u8]) -> impl Iterator<Item = &[u8]> {
            column.split(|&byte| byte == b':')
        }
        let mut texts = record.iter_format_and_samples();
        let (format, texts) = (texts.next().unwrap_or_default(), texts.collect::<Vec<_>>());
        let key_indices = FORMAT_KEYS.map(|key| split_fields(format).position(|name| name == key.as_bytes()));
        let (mut entries, mut carrier_count) = (Vec::new(), 0);
        for (index, column) in columns.iter().enumerate() {
            let values = key_indices.map(|key_index| {
                get_alt_value(split_fields(texts.get(column.column_index)?).nth(key_index?)?, alt_index)
            });
            if let [genotype, Some(qual), alt_count, other_count, _] = values {
                let mut alleles = Record::parse_genotype(genotype.unwrap_or_default());
                let is_carrier = alleles.any(|allele| allele > Some(0));
                carrier_count += usize::from(is_carrier);
                let counts = [alt_count, other_count].map(|count| parse_number(count?));
                let text = String::from_utf8_lossy(&values.map(Option::unwrap_or_default).join(&b':')).into();
                entries.push(SampleEntry { index, is_carrier, counts, qual: parse_number(qual).unwrap_or(0.0), text });
            }
        }
        entries.sort_by(|a, b| b.is_carrier.cmp(&a.is_carrier).then(b.qual.total_cmp(&a.qual)));
        Self { carrier_count, entries, is_truncated: false }
    }

    pub fn get_counts(&self, index: usize) -> [Option<u32>; 2] {
        self.entries.iter().find(|entry| entry.index == index).map_or([None; 2], |entry| entry.counts)
    }

    /// Indices in the list of `SampleColumn`s: carriers first, then in descending order of QUAL.
    pub fn iter_indices_by_qual(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|entry| entry.index)
    }
}

/// Bounds the page's size by keeping each call's samples with the highest QUAL, which include its carriers.
pub fn limit_sample_values(calls: &mut [Call]) {
    let limit = MIN_ENTRIES_PER_CALL.max(MAX_ENTRY_COUNT / calls.len().max(1));
    for values in calls.iter_mut().flat_map(|call| &mut call.samples).filter(|values| values.entries.len() > limit) {
        values.entries.truncate(limit);
        values.entries.shrink_to_fit();
        values.is_truncated = true;
    }
}
