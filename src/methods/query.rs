//! What the methods that score each allele alone, from its alignments, have in common.

use anyhow::Result;

use super::{Method, Prediction};
use crate::evidence::LocusEvidence;
use crate::io::alignment::{Alignment, ReadType, Segment, Tiles};
use crate::variant::SvAllele;

/// The number of alleles whose inputs are held at once. Images are large, and a locus may have thousands of alleles.
const CHUNK_SIZE: usize = 64;

/// An allele, with the alignments in the windows that a method requested for it.
pub struct AlleleQuery<'a> {
    pub allele: SvAllele,
    /// In order of name hash, including secondary, duplicate and QC-failed records.
    pub alignments: Vec<&'a Alignment>,
}

impl<'a> AlleleQuery<'a> {
    pub fn new(method: &dyn Method, allele: SvAllele, read_type: ReadType, tiles: &'a Tiles) -> Self {
        Self { allele, alignments: tiles.find_in_windows(&method.request_windows(&allele), read_type) }
    }

    /// The alignments that are not secondary, duplicates or QC failures.
    pub fn list_unflagged(&self) -> Vec<&'a Alignment> {
        self.alignments.iter().copied().filter(|alignment| !alignment.get_detail().flagged).collect()
    }
}

/// Implements `Method::predict_alleles` by calling `predict_chunk` on a few queries at a time.
pub(super) fn predict_in_chunks(
    method: &dyn Method,
    loci: &[LocusEvidence],
    selected: &[(usize, usize)],
    predict_chunk: impl Fn(&[AlleleQuery]) -> Result<Vec<Prediction>>,
) -> Result<Vec<Prediction>> {
    let mut predictions = Vec::with_capacity(selected.len());
    for chunk in selected.chunks(CHUNK_SIZE) {
        let queries = chunk.iter().map(|&(locus_index, index)| {
            let locus = &loci[locus_index];
            let read_type = locus.supports[index].unwrap_or_default().read_type;
            AlleleQuery::new(method, locus.candidates[index].allele, read_type, locus.tiles)
        });
        predictions.extend(predict_chunk(&queries.collect::<Vec<_>>())?);
    }
    Ok(predictions)
}

/// The gap between two consecutive segments of a read that lie on the same contig and strand.
pub(super) struct SegmentGap {
    /// The end of the segment that is first on the reference.
    pub offset: i64,
    pub on_reference: i64,
    pub on_read: i64,
}

impl SegmentGap {
    pub fn between_segments(from: &Segment, to: &Segment) -> Option<Self> {
        let (left, right) = if from.reverse { (to, from) } else { (from, to) };
        let gap =
            Self { offset: left.end, on_reference: right.start - left.end, on_read: to.read_start - from.read_end };
        (from.contig == to.contig && from.reverse == to.reverse).then_some(gap)
    }
}
