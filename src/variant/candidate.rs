//! One SV allele of a record, with the other fields that affect its FILTER.

use super::{OpenEnd, SvAllele};
use crate::genome::KmerSet;

/// The default of `--min-af`.
pub const DEFAULT_MIN_AF: f32 = 0.15;
/// The default for tumours, and the maximum for records flagged `SOMATIC` or `MOSAIC`.
pub const SOMATIC_MIN_AF: f32 = 0.03;

#[derive(Clone, PartialEq)]
pub struct Candidate {
    pub allele: SvAllele,
    /// Written as a breakend, and so scored by its junction alone.
    pub is_breakend: bool,
    /// If set, `allele` has a placeholder for what the record leaves unknown.
    pub open_end: Option<OpenEnd>,
    /// Whether it passes its caller's filters, which a representative of other candidates must.
    pub can_be_representative: bool,
    /// Whether the record has its mate's ID.
    pub has_mate_id: bool,
    pub min_af: f32,
    /// The k-mers of the inserted sequence, if ALT has it.
    pub inserted_kmers: Option<KmerSet>,
    /// Orders otherwise equal candidates, independently of the input order.
    pub tiebreak: u64,
}

impl Candidate {
    /// A candidate without a VCF record, as in training.
    pub fn from_allele(allele: SvAllele, is_breakend: bool) -> Self {
        Self {
            allele,
            is_breakend,
            open_end: None,
            can_be_representative: true,
            has_mate_id: false,
            min_af: DEFAULT_MIN_AF,
            inserted_kmers: None,
            tiebreak: 0,
        }
    }

    pub fn claims_only_depth(&self) -> bool {
        matches!(self.open_end, Some(OpenEnd::Junctions | OpenEnd::Direction))
    }

    /// Whether its score must not depend on the other candidates of its locus: the mate of a breakend lies in another
    /// locus, and an open-ended allele would take the reads of the record that describes them.
    pub fn is_evaluated_alone(&self) -> bool {
        self.is_breakend || self.open_end.is_some()
    }
}
