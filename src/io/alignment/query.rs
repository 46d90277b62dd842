//! The regions to read from one alignment file.

use super::sink::RawAlignment;
use crate::genome::{ContigDictionary, Interval};

pub type RecordVisitor<'a> = &'a mut dyn FnMut(&RawAlignment);

/// The contigs of one file. Each `contig` parameter is an index in that file's header.
#[derive(Clone, Copy)]
pub struct FileContigs<'a> {
    pub dictionary: &'a ContigDictionary,
    /// The index in `dictionary` of each contig.
    pub indices: &'a [usize],
}

impl FileContigs<'_> {
    pub fn get_name(&self, contig: usize) -> &str {
        self.dictionary.get_name(self.indices[contig])
    }

    pub fn get_length(&self, contig: usize) -> i64 {
        self.dictionary.get_length(self.indices[contig])
    }

    /// In the 1-based notation of samtools.
    pub fn format_region(&self, contig: usize, interval: Interval) -> String {
        format!("{}:{}-{}", self.get_name(contig), interval.start + 1, interval.end)
    }

    fn find_file_contig(&self, dictionary_index: usize) -> Option<usize> {
        // Most files list their contigs in the dictionary's order.
        match self.indices.get(dictionary_index) {
            Some(&index) if index == dictionary_index => Some(index),
            _ => self.indices.iter().position(|&index| index == dictionary_index),
        }
    }
}

pub struct Query<'a> {
    pub contigs: FileContigs<'a>,
    /// Disjoint and in file order, each with its contig's index in the file's header.
    pub intervals: Vec<(usize, Interval)>,
}

impl<'a> Query<'a> {
    /// `intervals` are disjoint, and have indices in the `ContigDictionary`. Contigs that the file lacks are dropped.
    pub fn new(contigs: FileContigs<'a>, intervals: impl IntoIterator<Item = (usize, Interval)>) -> Self {
        let to_file_contig = |(contig, interval)| Some((contigs.find_file_contig(contig)?, interval));
        let mut intervals: Vec<(usize, Interval)> = intervals.into_iter().filter_map(to_file_contig).collect();
        intervals.sort_by_key(|&(contig, interval)| (contig, interval.start));
        Self { contigs, intervals }
    }

    pub fn overlaps_interval(&self, contig: usize, interval: Interval) -> bool {
        let index = self.intervals.partition_point(|queried| (queried.0, queried.1.end) <= (contig, interval.start));
        self.intervals.get(index).is_some_and(|queried| queried.0 == contig && queried.1.start < interval.end)
    }

    /// Whether no interval extends beyond `position`, a contig and an offset.
    pub fn ends_before(&self, position: (usize, i64)) -> bool {
        self.intervals.last().is_none_or(|&(contig, interval)| (contig, interval.end) <= position)
    }
}
