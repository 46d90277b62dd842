//! A CRAI index, at 16 bytes for each slice.

use std::io::{BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use noodles::cram::crai;

use super::container::ContainerHeader;
use crate::genome::Interval;
use crate::io::alignment::path::ByteReader;
use crate::io::alignment::sink::to_zero_based;

pub struct CramIndex {
    /// By the contig's index in the file's header.
    slices: Vec<Box<[IndexedSlice]>>,
}

/// CRAM 3 positions have 32 bits.
#[derive(Clone)]
struct IndexedSlice {
    start: u32,
    end: u32,
    container_offset: u64,
}

impl CramIndex {
    /// Fails unless the index covers every record of `reader`, which is at the first data container.
    pub fn open_file(
        path: &Path,
        contig_count: usize,
        file_length: u64,
        reader: &mut BufReader<ByteReader>,
    ) -> Result<Self> {
        let entries = crai::fs::read(path)?;
        let mut slices = vec![Vec::new(); contig_count];
        for entry in &entries {
            if let (Some(contig), Some(start)) = (entry.reference_sequence_id(), entry.alignment_start()) {
                let start = u32::try_from(to_zero_based(start))?;
                let end = start.saturating_add(entry.alignment_span().try_into()?);
                let slice = IndexedSlice { start, end, container_offset: entry.offset() };
                slices.get_mut(contig).context("it has more contigs than the header")?.push(slice);
            }
        }
        let mut offset = match entries.iter().map(crai::Record::offset).max() {
            Some(last_offset) => {
                let container =
                    ContainerHeader::read_at(reader, last_offset).context("its last offset is no container")?;
                ensure!(!container.slice_offsets.is_empty(), "its last container has no slice");
                container.end_offset
            }
            None => reader.stream_position()?,
        };
        // Containers without records, such as the EOF container, have no index entry.
        while offset < file_length {
            let container = ContainerHeader::read_at(reader, offset)?;
            ensure!(container.record_count == 0, "the file has records after the last indexed one");
            offset = container.end_offset;
        }
        Ok(Self { slices: slices.into_iter().map(Vec::into_boxed_slice).collect() })
    }

    /// The offset of the container of each slice that overlaps `interval`.
    pub fn find_containers(&self, contig: usize, interval: Interval) -> impl Iterator<Item = u64> {
        let is_overlapping = move |slice: &&IndexedSlice| {
            interval.overlaps_interval(Interval::new(slice.start.into(), slice.end.into()))
        };
        self.slices[contig].iter().filter(is_overlapping).map(|slice| slice.container_offset)
    }

    /// Each contig that has records, with the offset of its first container.
    pub fn list_first_containers(&self) -> impl Iterator<Item = (usize, u64)> {
        let contigs = self.slices.iter().enumerate();
        contigs.filter_map(|(contig, slices)| Some((contig, slices.first()?.container_offset)))
    }
}
