//! Reads parts of a BGZF-compressed VCF or BCF through its CSI or TBI index.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use noodles::csi::BinningIndex;
use noodles::csi::binning_index::index::reference_sequence::bin::Chunk;
use noodles::{bgzf, core, csi, tabix};

use super::{IndexKind, Reader, bcf};
use crate::genome::{Interval, RegionSet};
use crate::io::is_older_than;

pub struct IndexedVcf {
    path: PathBuf,
    index: Box<dyn BinningIndex>,
    /// Each contig's index in `index`, with its name.
    contigs: Vec<(usize, Vec<u8>)>,
    /// The bytes that precede the records.
    header: Vec<u8>,
}

impl IndexedVcf {
    /// `None` if `path` has no current index. `reader` has read its header.
    pub fn open_file(path: &Path, reader: &Reader) -> Result<Option<Self>> {
        let mut candidates = IndexKind::ALL.into_iter().map(|kind| (kind, kind.build_path(path)));
        let Some((kind, index_path)) = candidates.find(|(_, index_path)| index_path.exists()) else { return Ok(None) };
        if is_older_than(&index_path, path) {
            log::warn!("{} is older than its VCF and is ignored; run `bcftools index -f`", index_path.display());
            return Ok(None);
        }
        let read_index = || -> io::Result<Self> {
            let index: Box<dyn BinningIndex> = match kind {
                IndexKind::Csi => Box::new(csi::fs::read(&index_path)?),
                IndexKind::Tbi => Box::new(tabix::fs::read(&index_path)?),
            };
            let (contigs, header) = match index.header() {
                _ if reader.is_bcf() => {
                    let (decoder, header) = bcf::Decoder::read_raw_header(bgzf::io::Reader::new(File::open(path)?))?;
                    (decoder.list_contigs(), header)
                }
                Some(header) => {
                    let names = header.reference_sequence_names().iter().map(|name| name.to_vec());
                    (names.enumerate().collect(), reader.get_header().to_bytes())
                }
                None => return Err(io::Error::other("it has no contig names")),
            };
            Ok(Self { path: path.into(), index, contigs, header })
        };
        read_index()
            .map(Some)
            .with_context(|| format!("{}: cannot read the index; run `bcftools index -f`", index_path.display()))
    }

    /// A reader of every record that overlaps `regions`, and of some others, each once and in file order.
    pub fn query_regions(&self, regions: &RegionSet) -> Result<Reader> {
        let (mut chunks, indexed_count) = (Vec::new(), self.index.reference_sequences().count());
        let max_position = (1 << (self.index.min_shift() + 3 * self.index.depth())) - 1;
        for (contig, name) in self.contigs.iter().filter(|(contig, _)| *contig < indexed_count) {
            for Interval { start, end } in
                regions.get_intervals(name).into_iter().flat_map(|intervals| intervals.iter())
            {
                let [first, last] =
                    [start + 1, end].map(|value: i64| core::Position::new(value.clamp(1, max_position) as usize));
                chunks.extend(
                    self.index.query(*contig, (first.context("position 0")?..=last.context("position 0")?).into())?,
                );
            }
        }
        let chunks = csi::binning_index::merge_chunks(&chunks).into_iter();
        let records =
            ChunkReader { reader: bgzf::io::Reader::new(File::open(&self.path)?), chunks, end: Default::default() };
        let name = format!("{} (read through its index)", self.path.display());
        Reader::new(Box::new(Cursor::new(self.header.clone()).chain(records)), name)
    }
}

/// The concatenation of sorted, disjoint chunks. noodles' own reader of chunks borrows the file, so it cannot move to
/// another thread.
struct ChunkReader {
    reader: bgzf::io::Reader<File>,
    chunks: std::vec::IntoIter<Chunk>,
    end: bgzf::VirtualPosition,
}

impl Read for ChunkReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let available_count = self.reader.fill_buf()?.len().min(buffer.len());
            let position = self.reader.virtual_position();
            if position < self.end && available_count > 0 {
                let is_last_block = position.compressed() == self.end.compressed();
                let max_count =
                    if is_last_block { (self.end.uncompressed() - position.uncompressed()).into() } else { usize::MAX };
                return self.reader.read(&mut buffer[..available_count.min(max_count)]);
            }
            let Some(chunk) = self.chunks.next().filter(|_| !buffer.is_empty()) else { return Ok(0) };
            self.reader.seek(chunk.start())?;
            self.end = chunk.end();
        }
    }
}
