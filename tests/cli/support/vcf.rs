//! Builds and parses VCF text.

pub const VCF_COLUMN_HEADER: &str = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO";

#[derive(Clone, Debug, PartialEq)]
pub struct VcfRecord(pub Vec<String>);

pub fn parse_records(text: &str) -> Vec<VcfRecord> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| VcfRecord(line.split('\t').map(String::from).collect()))
        .collect()
}

impl VcfRecord {
    pub fn get_filter(&self) -> &str {
        &self.0[6]
    }

    pub fn get_info(&self, key: &str) -> Option<&str> {
        self.0[7].split(';').find_map(|entry| entry.strip_prefix(key)?.strip_prefix('='))
    }

    /// Returns `SVP_UNSCORED` if the record is unscored, otherwise FILTER.
    pub fn get_status(&self) -> &str {
        self.get_info("SVP_UNSCORED").unwrap_or(self.get_filter())
    }

    pub fn get_number(&self, key: &str) -> f64 {
        self.get_info(key).unwrap_or_else(|| panic!("no {key} in {self:?}")).parse().unwrap()
    }

    /// Returns the status and `SVP_GT`, separated by a space.
    pub fn get_verdict(&self) -> String {
        format!("{} {}", self.get_status(), self.get_info("SVP_GT").unwrap_or("."))
    }

    /// Returns the FORMAT field `key` of the sample at the 0-based index `column`.
    pub fn get_format_value(&self, column: usize, key: &str) -> &str {
        self.0[8].split(':').zip(self.0[9 + column].split(':')).find(|(name, _)| *name == key).unwrap().1
    }
}

pub fn get_statuses(records: &[VcfRecord]) -> Vec<&str> {
    records.iter().map(VcfRecord::get_status).collect()
}

pub fn get_verdicts(records: &[VcfRecord]) -> Vec<String> {
    records.iter().map(VcfRecord::get_verdict).collect()
}

/// Returns QUAL and FILTER of each record.
pub fn get_qual_and_filter(records: &[VcfRecord]) -> Vec<&[String]> {
    records.iter().map(|record| &record.0[5..7]).collect()
}

/// Builds a VCF from space-separated `samples` and `records` with space-separated columns.
pub fn build_vcf(samples: &str, records: &[&str]) -> String {
    let samples = if samples.is_empty() { String::new() } else { format!(" FORMAT {samples}") };
    let records: String = records.iter().map(|record| format!("{record}\n")).collect();
    format!("##fileformat=VCFv4.2\n{VCF_COLUMN_HEADER}{samples}\n{records}").replace(' ', "\t")
}
