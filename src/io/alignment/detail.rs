//! The record fields that the published methods and the report need, and the default model does not.

use super::Alignment;

pub struct AlignmentDetail {
    /// Packed as in BAM.
    pub(super) cigar: Vec<u32>,
    /// The NM tag.
    pub edits: Option<i64>,
    /// The AS tag.
    pub score: Option<i64>,
    pub supplementary: bool,
    /// Secondary, a duplicate or a QC failure.
    pub flagged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CigarOperation {
    /// M or =.
    Match,
    /// X.
    Mismatch,
    Insertion,
    Deletion,
    /// N.
    Skip,
    SoftClip,
    /// H or P.
    Other,
}

impl Alignment {
    /// Empty unless `Tiles::detailed` is set.
    pub fn get_detail(&self) -> &AlignmentDetail {
        static EMPTY: AlignmentDetail =
            AlignmentDetail { cigar: Vec::new(), edits: None, score: None, supplementary: false, flagged: false };
        self.detail.as_deref().unwrap_or(&EMPTY)
    }

    /// Each CIGAR operation, with the reference position at which it begins and its length.
    pub fn iter_operations(&self) -> impl Iterator<Item = (CigarOperation, i64, i64)> {
        use CigarOperation::*;
        const OPERATIONS_BY_CODE: [CigarOperation; 9] =
            [Match, Insertion, Deletion, Skip, SoftClip, Other, Other, Match, Mismatch];
        self.get_detail().cigar.iter().scan(self.segment.start, |offset, &packed| {
            let operation = OPERATIONS_BY_CODE.get(packed as usize & 0xf).copied().unwrap_or(Other);
            let (start, length) = (*offset, i64::from(packed >> 4));
            *offset += length * i64::from(matches!(operation, Match | Mismatch | Deletion | Skip));
            Some((operation, start, length))
        })
    }
}
