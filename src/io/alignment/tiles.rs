//! Alignments binned into fixed tiles of the genome. A tile's content does not depend on which other tiles were
//! fetched, so no score depends on how records were batched.

use std::collections::BTreeSet;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::coverage::TileCoverage;
use super::subsample::{ReadSubsample, collect_distinct, find_common_cutoffs};
use super::{Alignment, AlignmentFile, ReadType, Segment};
use crate::genome::{ContigDictionary, Interval};

pub const TILE_LENGTH: i64 = 1024;
/// About 200x and 100x. A pair counts as one read.
const MAX_LONG_READS: usize = 200;
const MAX_SHORT_READS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TileId {
    contig: usize,
    index: i64,
}

impl TileId {
    pub fn list_covering(contig: usize, interval: Interval) -> impl DoubleEndedIterator<Item = Self> {
        let to_index = |offset: i64| offset.max(0) / TILE_LENGTH;
        (to_index(interval.start)..=to_index(interval.end - 1)).map(move |index| Self { contig, index })
    }

    pub fn get_interval(self) -> Interval {
        Interval::new(self.index * TILE_LENGTH, (self.index + 1) * TILE_LENGTH)
    }
}

/// An interval of one contig.
#[derive(Clone)]
pub struct Window {
    pub contig: usize,
    pub interval: Interval,
}

impl Window {
    pub fn list_tiles(&self) -> impl Iterator<Item = TileId> + use<> {
        TileId::list_covering(self.contig, self.interval)
    }

    pub fn overlaps_segment(&self, segment: &Segment) -> bool {
        segment.contig == self.contig && self.interval.overlaps_interval(segment.get_interval())
    }
}

#[derive(Clone)]
pub struct Tile {
    pub long: ReadSubsample,
    pub short: ReadSubsample,
    /// Secondary, duplicate and QC-failed records, which only the CSV-Filter encoder uses.
    flagged: ReadSubsample,
    pub coverage: TileCoverage,
    /// The upper-case bases of `--reference`; empty without it.
    pub reference_bases: Vec<u8>,
    /// The bases of the first short reads that cover each offset, as a substitute for the reference.
    read_bases: Vec<u8>,
}

impl Tile {
    pub fn get_subsample(&self, read_type: ReadType) -> &ReadSubsample {
        match read_type {
            ReadType::Long => &self.long,
            ReadType::Short => &self.short,
        }
    }
}

pub struct Tiles {
    /// Sorted, and parallel to `tiles`.
    ids: Vec<TileId>,
    tiles: Vec<Tile>,
    /// Contig, start and end.
    excerpt_windows: BTreeSet<(usize, i64, i64)>,
    /// Whether alignments keep their `AlignmentDetail`.
    pub(super) detailed: bool,
}

impl Tiles {
    pub fn new(ids: impl IntoIterator<Item = TileId>, detailed: bool) -> Self {
        let [long, short] = [MAX_LONG_READS, MAX_SHORT_READS].map(|capacity| move || ReadSubsample::new(capacity));
        let create_tile = || Tile {
            long: long(),
            short: short(),
            flagged: long(),
            coverage: TileCoverage::default(),
            reference_bases: Vec::new(),
            read_bases: Vec::new(),
        };
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        ids.dedup();
        Self { tiles: ids.iter().map(|_| create_tile()).collect(), ids, excerpt_windows: BTreeSet::new(), detailed }
    }

    /// Makes each long read that spans one of `windows` keep an `Excerpt` of it.
    pub fn request_excerpts(mut self, windows: impl Iterator<Item = Window>) -> Self {
        self.excerpt_windows.extend(windows.map(|Window { contig, interval }| (contig, interval.start, interval.end)));
        self
    }

    /// Adds the alignments of one sample's files.
    pub fn load_alignments(mut self, files: &[AlignmentFile], contigs: &ContigDictionary) -> Result<Self> {
        let cached: Vec<_> = self.ids.iter().filter_map(|&id| Some((id, self.find_cached(id, files)?))).collect();
        self.ids.retain(|id| cached.binary_search_by_key(id, |&(id, _)| id).is_err());
        self.tiles.truncate(self.ids.len());
        files.iter().try_for_each(|file| file.fill_tiles(&mut self, contigs))?;
        let subsamples = self.tiles.iter_mut().flat_map(|tile| [&mut tile.long, &mut tile.short, &mut tile.flagged]);
        subsamples.for_each(ReadSubsample::trim_to_capacity);
        if let Some(reference) = files.first().and_then(AlignmentFile::get_reference) {
            for (id, tile) in self.ids.iter().zip(&mut self.tiles) {
                tile.reference_bases = reference.fetch_bases(id.contig, id.get_interval())?.unwrap_or_default();
            }
        }
        self.insert_tiles(cached);
        Ok(self)
    }

    /// Lets a later `load_alignments` with the same `files` reuse the tiles of `ids`, which must be loaded.
    pub fn cache_tiles(&self, ids: impl Iterator<Item = TileId>, files: &[AlignmentFile]) {
        if let Some(file) = files.first().filter(|_| !self.detailed) {
            BTreeSet::from_iter(ids)
                .into_iter()
                .for_each(|id| file.tile_cache.insert_tile((file.index, id), &self[id]));
        }
    }

    /// `None` if the cached alignments may lack a detail or an excerpt.
    fn find_cached(&self, id: TileId, files: &[AlignmentFile]) -> Option<Tile> {
        let file = files.first().filter(|_| !self.detailed)?;
        let needs_excerpt = |Alignment { segment, .. }: &Alignment| {
            self.find_excerpt_windows(segment.contig, segment.get_interval()).next().is_some()
        };
        file.tile_cache.get_tile((file.index, id)).filter(|tile| !tile.long.iter_alignments().any(needs_excerpt))
    }

    fn insert_tiles(&mut self, added_tiles: impl IntoIterator<Item = (TileId, Tile)>) {
        let mut entries: Vec<_> = self.ids.drain(..).zip(self.tiles.drain(..)).chain(added_tiles).collect();
        entries.sort_by_key(|&(id, _)| id);
        (self.ids, self.tiles) = entries.into_iter().unzip();
    }

    /// Loads those of `ids` that are not loaded yet.
    pub fn load_missing(
        &mut self,
        ids: impl Iterator<Item = TileId>,
        files: &[AlignmentFile],
        contigs: &ContigDictionary,
    ) -> Result<()> {
        let mut missing = Self::new(ids.filter(|id| self.ids.binary_search(id).is_err()), self.detailed);
        if !missing.tiles.is_empty() {
            // A record in the tiles of both passes must be the same in each.
            missing.excerpt_windows.clone_from(&self.excerpt_windows);
            let Self { ids, tiles, .. } = missing.load_alignments(files, contigs)?;
            self.insert_tiles(ids.into_iter().zip(tiles));
        }
        Ok(())
    }

    /// `None` unless `--reference` has the contig of `window`, whose tiles must be loaded.
    pub fn get_reference_bases(&self, window: &Window) -> Option<Vec<u8>> {
        let parts = window.list_tiles().map(|id| {
            let (tile, part) = (id.get_interval(), id.get_interval().intersect_with(window.interval));
            self[id].reference_bases.get((part.start - tile.start) as usize..(part.end - tile.start) as usize)
        });
        Some(parts.collect::<Option<Vec<_>>>()?.concat())
    }

    /// The bases of `window`, from `--reference` or else from short reads. Unknown bases are `N`.
    pub fn get_known_bases(&self, window: &Window) -> Vec<u8> {
        self.get_reference_bases(window).unwrap_or_else(|| {
            let mut bases = Vec::new();
            for id in window.list_tiles() {
                let tile_end = bases.len() + TILE_LENGTH as usize;
                bases.extend_from_slice(&self[id].read_bases);
                bases.resize(tile_end, b'N');
            }
            bases[(window.interval.start % TILE_LENGTH) as usize..][..window.interval.len() as usize].to_vec()
        })
    }

    /// Extends the tiles' read bases with those of an alignment to `interval`. `get_bases` takes offsets in that interval.
    pub(super) fn add_read_bases(
        &mut self,
        tile_indices: Range<usize>,
        interval: Interval,
        get_bases: impl Fn(Interval) -> Option<Vec<u8>>,
    ) {
        for (tile_interval, tile) in self.iter_tiles(tile_indices) {
            let unknown = Interval::new(tile_interval.start + tile.read_bases.len() as i64, tile_interval.end);
            let added = unknown.intersect_with(interval);
            // Decoding is skipped while a later read could still add these bases.
            if added.len() >= (interval.len() / 2).min(unknown.len()).max(1)
                && let Some(bases) = get_bases(Interval::new(added.start - interval.start, added.end - interval.start))
            {
                tile.read_bases.resize((added.start - tile_interval.start) as usize, b'N');
                tile.read_bases.extend(bases);
            }
        }
    }

    /// The requested excerpt windows that lie inside a non-empty `interval`.
    pub(super) fn find_excerpt_windows(&self, contig: usize, interval: Interval) -> impl Iterator<Item = Interval> {
        let keys = self.excerpt_windows.range((contig, interval.start, 0)..(contig, interval.end, 0));
        keys.map(|&(_, start, end)| Interval::new(start, end)).filter(move |window| window.end < interval.end)
    }

    /// The records of `read_type` that overlap any of `windows`, including flagged ones, sorted by name hash. All tiles
    /// use the lowest cutoff.
    pub fn find_in_windows(&self, windows: &[Window], read_type: ReadType) -> Vec<&Alignment> {
        let tiles = windows.iter().flat_map(Window::list_tiles).map(|id| &self[id]);
        let subsamples: Vec<_> = tiles.map(|tile| [tile.get_subsample(read_type), &tile.flagged]).collect();
        let cutoffs = find_common_cutoffs(subsamples.iter().map(|&[subsample, _]| subsample));
        let mut records = collect_distinct(subsamples.into_iter().flatten(), cutoffs);
        records.retain(|record| {
            record.read_type == read_type && windows.iter().any(|window| window.overlaps_segment(&record.segment))
        });
        records
    }

    /// The unflagged short reads of `window`, sorted by name hash. Both strata have one cutoff, so that their counts add up.
    pub fn sample_short_reads(&self, window: &Window) -> Vec<&Alignment> {
        let list_subsamples = || window.list_tiles().map(|id| &self[id].short);
        let [first, second] = find_common_cutoffs(list_subsamples());
        collect_distinct(list_subsamples(), [first.min(second); 2])
    }

    /// The fraction of the reads that `find_in_windows` returns, for those with a MAPQ above 0.
    pub fn compute_sampled_fraction(&self, window: &Window, read_type: ReadType) -> f64 {
        find_common_cutoffs(window.list_tiles().map(|id| self[id].get_subsample(read_type)))[0] as f64 / u64::MAX as f64
    }

    /// The sorted intervals to query, with adjacent tiles merged.
    pub(super) fn list_intervals(&self) -> Vec<(usize, Interval)> {
        let mut intervals: Vec<(usize, Interval)> = Vec::new();
        for &TileId { contig, index } in &self.ids {
            let start = index * TILE_LENGTH;
            match intervals.last_mut() {
                Some((last_contig, interval)) if *last_contig == contig && interval.end == start => {
                    interval.end += TILE_LENGTH
                }
                _ => intervals.push((contig, Interval::new(start, start + TILE_LENGTH))),
            }
        }
        intervals
    }

    /// The indices of the requested tiles that `interval` overlaps.
    pub(super) fn find_overlapping(&self, contig: usize, interval: Interval) -> Range<usize> {
        let [first, last] =
            [interval.start, interval.end - 1].map(|offset| TileId { contig, index: offset / TILE_LENGTH });
        let start = self.ids.partition_point(|&id| id < first);
        start..start + self.ids[start..].iter().take_while(|&&id| id <= last).count()
    }

    fn iter_tiles(&mut self, indices: Range<usize>) -> impl Iterator<Item = (Interval, &mut Tile)> {
        self.ids[indices.clone()].iter().map(|id| id.get_interval()).zip(&mut self.tiles[indices])
    }

    pub(super) fn add_alignment(&mut self, tile_indices: Range<usize>, alignment: Alignment) {
        let alignment = Arc::new(alignment);
        for (tile_interval, tile) in self.iter_tiles(tile_indices) {
            if alignment.get_detail().flagged {
                tile.flagged.add_alignment(&alignment);
                continue;
            }
            tile.coverage.add_alignment(&alignment, tile_interval);
            let subsample = if alignment.read_type == ReadType::Short { &mut tile.short } else { &mut tile.long };
            subsample.add_alignment(&alignment);
        }
    }
}

impl std::ops::Index<TileId> for Tiles {
    type Output = Tile;

    fn index(&self, id: TileId) -> &Tile {
        &self.tiles[self.ids.binary_search(&id).expect("the tile was requested")]
    }
}
