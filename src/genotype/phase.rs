//! The phase of a genotype, from the `HP` and `PS` tags of its reads.

use super::{AssignedRead, ReadAllele};
use crate::evidence::Pileup;

const MIN_ALT_READS: usize = 2;
const MIN_CONCORDANCE: f32 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Phase {
    /// Bit `n` is set if the reads with `HP` of `n + 1` have the allele.
    pub haplotype_mask: u16,
    /// `None` if the reads have no `PS`, as when a whole chromosome is phased.
    pub phase_set: Option<i32>,
}

impl Phase {
    /// `None` unless the genotype is heterozygous, and the reads of its largest phase set agree.
    pub(super) fn from_reads(reads: &[AssignedRead], pileup: &Pileup, dosage: u8, ploidy: u8) -> Option<Self> {
        let tags = reads.iter().filter(|_| (1..ploidy).contains(&dosage)).filter_map(|read| {
            let tag = pileup.get_alignments(read.name_hash).iter().find_map(|record| record.haplotype_tag)?;
            let is_usable = (1..=ploidy).contains(&tag.haplotype) && read.allele != ReadAllele::Either;
            is_usable.then_some((tag.phase_set, tag.haplotype - 1, read.allele == ReadAllele::Alt))
        });
        let mut tags: Vec<_> = tags.collect();
        tags.sort_unstable();
        let tags = tags.chunk_by(|a, b| a.0 == b.0).max_by_key(|tags| tags.len())?;
        let mut haplotypes: Vec<_> = (0..ploidy).collect();
        haplotypes.sort_by_cached_key(|&haplotype| {
            tags.iter().filter(|tag| tag.1 == haplotype).map(|tag| if tag.2 { -1 } else { 1 }).sum::<i32>()
        });
        let carriers = &haplotypes[..dosage.into()];
        let concordant = tags.iter().filter(|tag| carriers.contains(&tag.1) == tag.2);
        let has_alt_reads =
            |&haplotype: &u8| tags.iter().filter(|tag| tag.1 == haplotype && tag.2).count() >= MIN_ALT_READS;
        (carriers.iter().all(has_alt_reads) && concordant.count() as f32 >= MIN_CONCORDANCE * tags.len() as f32).then(
            || Self { haplotype_mask: carriers.iter().map(|haplotype| 1 << haplotype).sum(), phase_set: tags[0].0 },
        )
    }
}
