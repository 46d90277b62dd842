//! The fields of a record, other than its allele, that affect its FILTER.

use xxhash_rust::xxh3::xxh3_64;

use super::{Column, Record};
use crate::genome::KmerSet;
use crate::variant::{Candidate, DeclaredSv, DeclaredSvType, SOMATIC_MIN_AF, SvAllele, SvType};

/// The filters that svpipe writes, and removes from an input before scoring it again.
pub const LOW_SCORE: &str = "LowScore";
pub const REDUNDANT: &str = "Redundant";
pub const FEW_CALLERS: &str = "FewCallers";
pub const SVPIPE_FILTERS: [&str; 3] = [LOW_SCORE, REDUNDANT, FEW_CALLERS];

impl Candidate {
    pub fn from_record(record: &Record, alt: &[u8], sv: &DeclaredSv, allele: SvAllele, min_af: f32) -> Self {
        let is_sequence = alt.iter().all(u8::is_ascii_alphabetic);
        let inserted =
            sv.replacement.as_ref().map_or(alt.get(1..), |replacement| alt.get(replacement.inserted.clone()));
        let inserted = inserted.filter(|bases| is_sequence && 1 + bases.len() as i64 >= allele.size * 9 / 10);
        let is_somatic = record.has_flag("SOMATIC") || record.has_flag("MOSAIC");
        Self {
            allele,
            is_breakend: sv.sv_type == DeclaredSvType::Bnd,
            open_end: sv.open_end,
            can_be_representative: get_caller_filters(record).next().is_none(),
            has_mate_id: sv.sv_type == DeclaredSvType::Bnd && get_mate_id(record).is_some(),
            min_af: if is_somatic { min_af.min(SOMATIC_MIN_AF) } else { min_af },
            inserted_kmers: inserted.filter(|_| allele.sv_type == SvType::Insertion).and_then(KmerSet::new),
            // A sequence-resolved allele sorts before a symbolic one.
            tiebreak: u64::from(!is_sequence) << 63 | xxh3_64(record.get_column(Column::Id)) >> 1,
        }
    }
}

pub fn get_mate_id<'a>(record: &Record<'a>) -> Option<&'a [u8]> {
    ["MATEID", "MATE_ID", "PARID"].into_iter().find_map(|key| record.get_info(key))
}

/// The filters that `record` fails, other than `SVPIPE_FILTERS`.
pub fn get_caller_filters<'a>(record: &Record<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    record.iter_failed_filters().filter(|name| !SVPIPE_FILTERS.iter().any(|filter| filter.as_bytes() == *name))
}
