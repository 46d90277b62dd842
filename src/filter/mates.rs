//! Links the two records of a breakend pair, so that they are scored as one junction and share a FILTER.
//!
//! The second mate waits for the worker that has the first. That worker took its batch earlier, so it waits only for
//! still earlier batches.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use super::callers::get_id_prefix;
use crate::io::vcf::{Column, Record, get_mate_id};
use crate::variant::{AltAllele, Candidate};

/// Bounds the memory for records whose mate is missing from the input.
const MAX_PENDING_MATES: usize = 1_000_000;
const MAX_COMPARED_MATES: usize = 64;

/// The result of redundancy resolution for a first mate that the reads support.
pub struct MateVerdict {
    pub is_redundant: bool,
    pub allele_key: Option<String>,
}

/// What the worker of a first mate publishes for the second.
#[derive(Default)]
pub struct FirstMate {
    pub candidate: OnceLock<Option<Candidate>>,
    pub verdict: OnceLock<Option<MateVerdict>>,
}

pub enum MateLink {
    /// A breakend whose mate may follow.
    First(Arc<FirstMate>),
    Second(Arc<FirstMate>),
}

impl MateLink {
    /// Publishes the candidate of a first mate, or adopts it for the second: callers such as Manta write the two a few
    /// bases apart. Returns false if the records are not mates after all.
    pub fn share_candidate(&self, candidate: &mut Candidate) -> bool {
        match self {
            Self::First(first) => drop(first.candidate.set(Some(candidate.clone()))),
            Self::Second(first) => match first.candidate.wait() {
                Some(first) if candidate.allele.matches_allele(&first.allele) => *candidate = first.clone(),
                _ => return false,
            },
        }
        true
    }
}

/// Releases the second mate if the first is unscored, or its batch fails.
impl Drop for MateLink {
    fn drop(&mut self) {
        if let Self::First(first) = self {
            first.candidate.set(None).ok();
            first.verdict.set(None).ok();
        }
    }
}

/// A first mate with the prefix of its ID, since several callers may report one junction.
type PendingMate = (Vec<u8>, Arc<FirstMate>);

#[derive(Default)]
pub struct MateTracker {
    /// Keyed by the names of the record and of its mate: their IDs, or else their positions and sides.
    pending: HashMap<[Vec<u8>; 2], VecDeque<PendingMate>>,
    pending_count: usize,
}

impl MateTracker {
    /// `None` unless the record is one breakend with a mate position.
    pub fn link_record(&mut self, record: &Record, alleles: &[AltAllele]) -> Option<MateLink> {
        let [AltAllele::Sv(sv)] = alleles else { return None };
        let mate = sv.mate.as_ref()?;
        let [name, mate_name] = match get_mate_id(record) {
            Some(mate_id) => [record.get_column(Column::Id).to_vec(), mate_id.to_vec()],
            None => [(record.get_column(Column::Chrom), sv.position, 0), (&mate.contig[..], mate.position, 1)].map(
                |(contig, position, index)| {
                    [contig, format!("\t{position}\t{:?}", mate.sides.map(|sides| sides[index])).as_bytes()].concat()
                },
            ),
        };
        let mut key = [mate_name, name];
        if let Some(waiting) = self.pending.get_mut(&key) {
            let same_caller =
                waiting.iter().take(MAX_COMPARED_MATES).position(|(prefix, _)| prefix == get_id_prefix(record));
            let first = waiting.remove(same_caller.unwrap_or(0)).map(|(_, first)| first);
            if waiting.is_empty() {
                self.pending.remove(&key);
            }
            self.pending_count -= 1;
            return first.map(MateLink::Second);
        }
        key.reverse();
        (self.pending_count < MAX_PENDING_MATES).then(|| {
            let first = Arc::<FirstMate>::default();
            self.pending.entry(key).or_default().push_back((get_id_prefix(record).into(), Arc::clone(&first)));
            self.pending_count += 1;
            MateLink::First(first)
        })
    }
}
