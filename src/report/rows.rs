//! The reads at a candidate, each with the allele that the filter assigned it to.

use crate::evidence::{LocusEvidence, ReadSupport};
use crate::genotype::ReadAllele;
use crate::io::alignment::{Alignment, ReadType};
use crate::scoring::ScoreResult;

/// One read or read pair.
pub struct PileupRow<'a> {
    /// The rank of its haplotype by read count, and that haplotype's net length change.
    pub haplotype: Option<(usize, i64)>,
    pub support: ReadSupport,
    /// Whether it is clipped at a breakpoint.
    pub is_clipped: bool,
    pub alignments: Vec<&'a Alignment>,
}

/// The rows have the reads that `SVP_DV` and `SVP_DR` count, and the uninformative ones.
pub fn build_pileup_rows<'a>(
    locus: &LocusEvidence<'a>,
    candidate_index: usize,
    score: &ScoreResult,
) -> (Vec<PileupRow<'a>>, ReadType) {
    let found = locus
        .groups
        .iter()
        .find_map(|group| Some((group, group.candidate_indices.iter().position(|&index| index == candidate_index)?)));
    let Some((group, member)) = found else { return Default::default() };
    let (cluster, reads) = (group.clusters.get_cluster(member), score.as_ref().map_or(&[][..], |score| &score.reads));
    let rows = group.members[member].observations.iter().map(|observation| {
        let read =
            reads.binary_search_by_key(&observation.name_hash, |read| read.name_hash).ok().map(|index| reads[index]);
        let haplotype_index = cluster.find_spanning_read(observation.read_index).and_then(|read| read.haplotype_index);
        PileupRow {
            haplotype: haplotype_index.map(|index| (index, cluster.haplotypes[index].net_length_change)),
            support: match read.map(|read| read.allele) {
                Some(ReadAllele::Alt) if observation.support == ReadSupport::Clipped => ReadSupport::Clipped,
                Some(ReadAllele::Alt) => ReadSupport::Alt,
                Some(_) => ReadSupport::NonAlt,
                None => ReadSupport::Uninformative,
            },
            is_clipped: observation.clip_length > 0,
            alignments: group.pileup.get_alignments(observation.name_hash).into(),
        }
    });
    (rows.collect(), group.pileup.read_type)
}
