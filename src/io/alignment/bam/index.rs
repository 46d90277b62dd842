//! A BAI or CSI index that stays on disk (SAM specification, section 5; CSI specification).
//!
//! A human index has about 200,000 bins, which is too many to keep for each file of a cohort, and noodles parses only
//! whole indexes. So a query loads the bins of one window of a contig into a cache that all files share.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use noodles::bgzf::{self, VirtualPosition};

use crate::genome::Interval;
use crate::io::cache::SharedCache;

/// A window has 2^9 leaf bins: 8 Mb, with the bin size of BAI.
const WINDOW_LEAF_BITS: u32 = 9;
/// Ten human genomes, or about 100 MiB.
const CACHED_WINDOW_COUNT: usize = 4096;
const BAI_LAYOUT: BinLayout = BinLayout { min_shift: 14, depth: 5 };

pub type Chunk = Range<VirtualPosition>;

/// The index's path, the contig and the window's index.
type WindowKey = (Arc<PathBuf>, usize, i64);

#[derive(Clone)]
pub struct IndexCache(Arc<SharedCache<WindowKey, IndexWindow>>);

impl Default for IndexCache {
    fn default() -> Self {
        Self(Arc::new(SharedCache::new(CACHED_WINDOW_COUNT)))
    }
}

/// The entries of the bins that overlap one window, sorted by bin.
#[derive(Default)]
struct IndexWindow {
    chunks: Vec<(u32, Chunk)>,
    /// No record before this offset overlaps the bin.
    min_offsets: Vec<(u32, VirtualPosition)>,
}

pub struct BamIndex {
    path: Arc<PathBuf>,
    layout: BinLayout,
    /// The `IndexReader` offset of each contig's bins.
    contig_offsets: Vec<u64>,
    /// The offsets between which all indexed records lie.
    pub record_range: Option<Chunk>,
    cache: IndexCache,
}

impl BamIndex {
    pub fn open_file(path: &Path, cache: IndexCache) -> io::Result<Self> {
        let mut reader = IndexReader::open_file(path)?;
        let layout = reader.read_layout()?;
        let (mut contig_offsets, mut record_range) = (Vec::new(), None::<Chunk>);
        for _ in 0..reader.read_u32()? {
            contig_offsets.push(reader.get_offset()?);
            let extend_range = |_, chunk: Chunk| {
                let range = record_range.get_or_insert(chunk.clone());
                *range = range.start.min(chunk.start)..range.end.max(chunk.end);
            };
            reader.visit_contig(layout, extend_range, |_, _| {})?;
        }
        Ok(Self { path: Arc::new(path.into()), layout, contig_offsets, record_range, cache })
    }

    pub fn count_contigs(&self) -> usize {
        self.contig_offsets.len()
    }

    /// The chunks that may have records that overlap `interval`, sorted by start. They may overlap each other.
    pub fn find_chunks(&self, contig: usize, interval: Interval) -> io::Result<Vec<Chunk>> {
        let interval = interval.intersect_with(Interval::new(0, 1 << self.layout.get_shift(0)));
        if interval.is_empty() {
            return Ok(Vec::new());
        }
        let window_shift = self.layout.min_shift + WINDOW_LEAF_BITS;
        let (mut chunks, mut min_offset) = (Vec::new(), None);
        for window_index in interval.start >> window_shift..=(interval.end - 1) >> window_shift {
            let window_interval = Interval::new(window_index << window_shift, (window_index + 1) << window_shift);
            let key = (Arc::clone(&self.path), contig, window_index);
            let window = self.cache.0.get_or_load(key, || self.read_window(contig, window_interval))?;
            let bins_by_level = self.layout.list_overlapping_bins(interval);
            // A chunk may begin well before the first record that overlaps the interval.
            let min_offset = *min_offset.get_or_insert_with(|| {
                let start_bins = bins_by_level.iter().rev().map(|bins| *bins.start()..=*bins.start());
                let mut entries = start_bins.flat_map(|bin| select_bins(&window.min_offsets, &bin));
                entries.next().map_or(VirtualPosition::MIN, |&(_, offset)| offset)
            });
            let entries = bins_by_level.iter().flat_map(|bins| select_bins(&window.chunks, bins));
            chunks.extend(
                entries.map(|(_, chunk)| chunk.start.max(min_offset)..chunk.end).filter(|chunk| !chunk.is_empty()),
            );
        }
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        Ok(chunks)
    }

    fn read_window(&self, contig: usize, interval: Interval) -> io::Result<IndexWindow> {
        let mut reader = IndexReader::open_file(&self.path)?;
        reader.seek_to(self.contig_offsets[contig])?;
        let bins_by_level =
            self.layout.list_overlapping_bins(interval.intersect_with(Interval::new(0, 1 << self.layout.get_shift(0))));
        let is_in_window =
            |bin| bins_by_level.iter().rev().find(|bins| *bins.start() <= bin).is_some_and(|bins| bin <= *bins.end());
        let mut window = IndexWindow::default();
        reader.visit_contig(
            self.layout,
            |bin, chunk| window.chunks.extend(is_in_window(bin).then_some((bin, chunk))),
            |bin, offset| window.min_offsets.extend(is_in_window(bin).then_some((bin, offset))),
        )?;
        window.chunks.sort_by_key(|&(bin, _)| bin);
        window.chunks.shrink_to_fit();
        window.min_offsets.sort_by_key(|&(bin, _)| bin);
        window.min_offsets.shrink_to_fit();
        Ok(window)
    }
}

fn select_bins<'a, T>(entries: &'a [(u32, T)], bins: &RangeInclusive<u32>) -> &'a [(u32, T)] {
    &entries
        [entries.partition_point(|(bin, _)| bin < bins.start())..entries.partition_point(|(bin, _)| bin <= bins.end())]
}

/// Level 0 has one bin, each further level has eight times as many, and level `depth` has the leaf bins.
#[derive(Clone, Copy)]
struct BinLayout {
    min_shift: u32,
    depth: u32,
}

impl BinLayout {
    /// The base-2 logarithm of the length of a bin at `level`.
    fn get_shift(self, level: u32) -> u32 {
        self.min_shift + 3 * (self.depth - level)
    }

    fn get_first_bin(level: u32) -> u32 {
        ((1u64 << (3 * level)) / 7) as u32
    }

    /// One range for each level.
    fn list_overlapping_bins(self, interval: Interval) -> Vec<RangeInclusive<u32>> {
        let find_bin = |level, offset: i64| Self::get_first_bin(level) + (offset >> self.get_shift(level)) as u32;
        (0..=self.depth).map(|level| find_bin(level, interval.start)..=find_bin(level, interval.end - 1)).collect()
    }
}

enum IndexReader {
    Bai(BufReader<File>),
    Csi(bgzf::io::Reader<File>),
}

impl IndexReader {
    fn open_file(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut first_byte = [0];
        file.read_exact(&mut first_byte)?;
        file.rewind()?;
        Ok(match &first_byte {
            b"B" => Self::Bai(BufReader::with_capacity(1 << 16, file)),
            _ => Self::Csi(bgzf::io::Reader::new(file)),
        })
    }

    fn read_layout(&mut self) -> io::Result<BinLayout> {
        match (&self.read_array()?, &*self) {
            (b"BAI\x01", Self::Bai(_)) => Ok(BAI_LAYOUT),
            (b"CSI\x01", Self::Csi(_)) => {
                let layout = BinLayout { min_shift: self.read_u32()?, depth: self.read_u32()? };
                if layout.min_shift > 32 || layout.depth > 10 {
                    return Err(io::Error::other("min_shift or depth is out of range"));
                }
                for _ in 0..self.read_u32()? {
                    let [_auxiliary_byte] = self.read_array()?;
                }
                Ok(layout)
            }
            _ => Err(io::Error::other("it is neither BAI nor CSI")),
        }
    }

    /// Reads one contig. An entry of BAI's linear index is visited as the minimum offset of its leaf bin.
    fn visit_contig(
        &mut self,
        layout: BinLayout,
        mut visit_chunk: impl FnMut(u32, Chunk),
        mut visit_min_offset: impl FnMut(u32, VirtualPosition),
    ) -> io::Result<()> {
        for _ in 0..self.read_u32()? {
            let bin = self.read_u32()?;
            if let Self::Csi(_) = self {
                visit_min_offset(bin, self.read_virtual_position()?);
            }
            for _ in 0..self.read_u32()? {
                let chunk = self.read_virtual_position()?..self.read_virtual_position()?;
                // The pseudo-bin after the last level holds record counts.
                if bin < BinLayout::get_first_bin(layout.depth + 1) {
                    visit_chunk(bin, chunk);
                }
            }
        }
        if let Self::Bai(_) = self {
            for leaf_index in 0..self.read_u32()? {
                let bin = BinLayout::get_first_bin(layout.depth).saturating_add(leaf_index);
                visit_min_offset(bin, self.read_virtual_position()?);
            }
        }
        Ok(())
    }

    fn get_offset(&mut self) -> io::Result<u64> {
        match self {
            Self::Bai(reader) => reader.stream_position(),
            Self::Csi(reader) => Ok(reader.virtual_position().into()),
        }
    }

    fn seek_to(&mut self, offset: u64) -> io::Result<()> {
        match self {
            Self::Bai(reader) => reader.seek(SeekFrom::Start(offset)).map(drop),
            Self::Csi(reader) => reader.seek(offset.into()).map(drop),
        }
    }

    fn read_u32(&mut self) -> io::Result<u32> {
        self.read_array().map(u32::from_le_bytes)
    }

    fn read_virtual_position(&mut self) -> io::Result<VirtualPosition> {
        self.read_array().map(|bytes| u64::from_le_bytes(bytes).into())
    }

    #[inline]
    fn read_array<const LENGTH: usize>(&mut self) -> io::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        match self {
            Self::Bai(reader) => reader.read_exact(&mut bytes)?,
            Self::Csi(reader) => reader.read_exact(&mut bytes)?,
        }
        Ok(bytes)
    }
}
