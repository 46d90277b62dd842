//! A deep tile keeps the reads with the lowest name hashes: a uniform, deterministic subsample.

use std::sync::Arc;

use super::Alignment;

/// The highest name hash that is kept, for each stratum.
pub type Cutoffs = [u64; 2];

/// Alignments of MAPQ 0 form a separate stratum, so that they cannot displace informative reads.
#[derive(Clone)]
pub struct ReadSubsample {
    strata: [Stratum; 2],
    /// The number of reads in each stratum, however many alignments they have.
    capacity: usize,
}

#[derive(Clone)]
struct Stratum {
    alignments: Vec<Arc<Alignment>>,
    cutoff: u64,
    /// The length of `alignments` after the last trim.
    trimmed_length: usize,
}

fn get_stratum_index(alignment: &Alignment) -> usize {
    usize::from(alignment.segment.mapq == 0)
}

impl ReadSubsample {
    pub(super) fn new(capacity: usize) -> Self {
        let strata = [(); 2].map(|()| Stratum { alignments: Vec::new(), cutoff: u64::MAX, trimmed_length: 0 });
        Self { strata, capacity }
    }

    pub fn count_alignments(&self) -> usize {
        self.strata.iter().map(|stratum| stratum.alignments.len()).sum()
    }

    pub(super) fn iter_alignments(&self) -> impl Iterator<Item = &Alignment> {
        self.strata.iter().flat_map(|stratum| &stratum.alignments).map(Arc::as_ref)
    }

    pub(super) fn add_alignment(&mut self, alignment: &Arc<Alignment>) {
        let stratum = &mut self.strata[get_stratum_index(alignment)];
        if alignment.name_hash <= stratum.cutoff {
            stratum.alignments.push(Arc::clone(alignment));
            if stratum.alignments.len() >= 2 * self.capacity.max(stratum.trimmed_length) {
                stratum.trim_to(self.capacity);
            }
        }
    }

    pub(super) fn trim_to_capacity(&mut self) {
        self.strata.iter_mut().for_each(|stratum| stratum.trim_to(self.capacity));
    }
}

impl Stratum {
    fn trim_to(&mut self, read_count: usize) {
        if self.alignments.len() > read_count {
            let mut name_hashes: Vec<_> = self.alignments.iter().map(|alignment| alignment.name_hash).collect();
            name_hashes.sort_unstable();
            name_hashes.dedup();
            if let Some(first_excluded) = name_hashes.get(read_count) {
                self.cutoff = first_excluded.saturating_sub(1);
                self.alignments.retain(|alignment| alignment.name_hash <= self.cutoff);
            }
        }
        self.trimmed_length = self.alignments.len();
    }
}

/// The lowest cutoffs of `subsamples`. With any higher ones, the deepest tile would be underrepresented.
pub fn find_common_cutoffs<'a>(subsamples: impl Iterator<Item = &'a ReadSubsample>) -> Cutoffs {
    subsamples.fold([u64::MAX; 2], |cutoffs, subsample| {
        [0, 1].map(|index| cutoffs[index].min(subsample.strata[index].cutoff))
    })
}

/// The distinct records of `subsamples` with a name hash up to `cutoffs`, sorted independently of the file order.
pub fn collect_distinct<'a>(
    subsamples: impl Iterator<Item = &'a ReadSubsample>,
    cutoffs: Cutoffs,
) -> Vec<&'a Alignment> {
    let records = subsamples
        .flat_map(ReadSubsample::iter_alignments)
        .filter(|record| record.name_hash <= cutoffs[get_stratum_index(record)]);
    // With a copy of the hash, most comparisons do not follow the pointer.
    let mut records: Vec<_> = records.map(|record| (record.name_hash, record)).collect();
    records.sort_unstable_by_key(|&(name_hash, _)| name_hash);
    let get_key = |&(name_hash, record): &(u64, &Alignment)| {
        let segment = &record.segment;
        (name_hash, segment.read_start, segment.contig, segment.start, segment.reverse, segment.end)
    };
    records.chunk_by_mut(|a, b| a.0 == b.0).for_each(|read| read.sort_unstable_by_key(get_key));
    records.dedup_by_key(|record| get_key(record));
    records.into_iter().map(|(_, record)| record).collect()
}
