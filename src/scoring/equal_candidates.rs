//! Merges the candidates of a locus that differ only in their record's ID. A cohort's merge has one for each carrier.

use std::collections::HashMap;

use super::redundancy::can_represent;
use crate::variant::Candidate;

/// Maps between the candidates of a locus and its distinct candidates.
pub struct EqualCandidates {
    /// For each candidate, the index of its distinct candidate.
    distinct_indices: Vec<usize>,
    /// For each distinct candidate, the index of the equal candidate with the lowest `tiebreak`.
    primary_indices: Vec<usize>,
}

impl EqualCandidates {
    /// Returns the mapping and the distinct candidates.
    pub fn merge_candidates(locus: Vec<Candidate>) -> (Self, Vec<Candidate>) {
        let (mut distinct, mut distinct_indices, mut primary_indices) = (Vec::new(), Vec::new(), Vec::new());
        let mut indices_by_coordinates: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, mut candidate) in locus.into_iter().enumerate() {
            let indices = indices_by_coordinates.entry((candidate.allele.breakpoints, candidate.allele.size));
            let (indices, tiebreak) = (indices.or_default(), candidate.tiebreak);
            let equal_index = indices.iter().copied().find(|&distinct_index| {
                let other: &Candidate = &distinct[distinct_index];
                candidate.tiebreak = other.tiebreak;
                // The top bit tells a sequence-resolved ALT from a symbolic one; the other bits hash the ID.
                tiebreak >> 63 == other.tiebreak >> 63 && candidate == *other
            });
            distinct_indices.push(equal_index.unwrap_or(distinct.len()));
            match equal_index {
                Some(distinct_index) if tiebreak < distinct[distinct_index].tiebreak => {
                    (distinct[distinct_index].tiebreak, primary_indices[distinct_index]) = (tiebreak, index);
                }
                Some(_) => {}
                None => {
                    indices.push(distinct.len());
                    primary_indices.push(index);
                    distinct.push(Candidate { tiebreak, ..candidate });
                }
            }
        }
        (Self { distinct_indices, primary_indices }, distinct)
    }

    pub fn get_distinct_index(&self, index: usize) -> usize {
        self.distinct_indices[index]
    }

    /// Converts the representatives of the `distinct` candidates to those of all candidates.
    pub fn expand_representatives(
        &self,
        distinct: &[Candidate],
        representatives: &[Option<usize>],
    ) -> Vec<Option<usize>> {
        let expanded = self.distinct_indices.iter().enumerate().map(|(index, &distinct_index)| {
            let (representative, candidate) = (representatives[distinct_index]?, &distinct[distinct_index]);
            let represents_itself = representative == distinct_index && !can_represent(candidate, candidate);
            Some(if represents_itself { index } else { self.primary_indices[representative] })
        });
        expanded.collect()
    }
}
