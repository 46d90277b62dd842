//! The limits that bound the memory of one locus. A locus that exceeds one is scored in consecutive parts.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use crate::genome::Position;
use crate::io::vcf::{Entry, Record};
use crate::variant::AltAllele;

/// Each takes about 14 kB while a sample is scored.
pub const MAX_DISTINCT_ALLELES: usize = 20_000;
const MAX_ALLELES: usize = 500_000;
const MAX_BYTES: usize = 1 << 30;

/// The size of the records since the start of the locus, or of its current part.
#[derive(Default)]
pub struct LocusSize {
    /// POS, size, mate position and a hash of ALT.
    distinct_alleles: HashSet<(Position, Option<i64>, Option<Position>, u64)>,
    allele_count: usize,
    byte_count: usize,
}

impl LocusSize {
    pub fn add_entry(&mut self, entry: &Entry, alleles: &[AltAllele]) {
        self.allele_count += alleles.len();
        match entry {
            Entry::Text(record) => self.add_record(record, alleles),
            Entry::NonSv(record) => self.byte_count += record.bytes.len(),
        }
    }

    fn add_record(&mut self, record: &Record, alleles: &[AltAllele]) {
        self.byte_count += record.line.len();
        let keys = alleles.iter().zip(record.iter_alts()).filter_map(|(allele, alt)| {
            let sv = allele.as_sv()?;
            Some((sv.position, sv.size, sv.mate.as_ref().map(|mate| mate.position), xxh3_64(alt)))
        });
        self.distinct_alleles.extend(keys.take(MAX_DISTINCT_ALLELES));
    }

    /// Describes the limit that has been reached, if any.
    pub fn find_reached_limit(&self) -> Option<String> {
        let sizes = [
            (self.distinct_alleles.len(), MAX_DISTINCT_ALLELES, "distinct alleles"),
            (self.allele_count, MAX_ALLELES, "alleles"),
            (self.byte_count, MAX_BYTES, "bytes"),
        ];
        sizes.into_iter().find(|(size, limit, _)| size >= limit).map(|(_, limit, unit)| format!("{limit} {unit}"))
    }
}
