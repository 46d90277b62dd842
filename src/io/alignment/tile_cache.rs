//! Keeps the tiles at breakends for later batches. A junction is usually reported at both of its breakpoints, as two mates
//! or by two callers, and decompressing its reads again would be most of the cost.

use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::Alignment;
use super::tiles::{TILE_LENGTH, Tile, TileId};

/// About 400 junctions with long reads at 30x, or 60 with short reads.
const MAX_BYTE_COUNT: usize = 16 << 20;

/// The index of a sample's first file, and the tile.
pub type TileKey = (usize, TileId);

pub struct TileCache(Mutex<Entries>);

struct Entries {
    tiles: LruCache<TileKey, Tile>,
    byte_count: usize,
}

impl Default for TileCache {
    fn default() -> Self {
        Self(Mutex::new(Entries { tiles: LruCache::unbounded(), byte_count: 0 }))
    }
}

impl TileCache {
    pub fn get_tile(&self, key: TileKey) -> Option<Tile> {
        self.lock_entries().tiles.get(&key).cloned()
    }

    pub fn insert_tile(&self, key: TileKey, tile: &Tile) {
        let mut entries = self.lock_entries();
        entries.byte_count += count_bytes(tile);
        entries.byte_count -= entries.tiles.put(key, tile.clone()).as_ref().map_or(0, count_bytes);
        while entries.byte_count > MAX_BYTE_COUNT
            && let Some((_, evicted)) = entries.tiles.pop_lru()
        {
            entries.byte_count -= count_bytes(&evicted);
        }
    }

    fn lock_entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An upper bound, since adjacent tiles share alignments.
fn count_bytes(tile: &Tile) -> usize {
    let alignments = tile.long.iter_alignments().chain(tile.short.iter_alignments());
    size_of::<Tile>() + 2 * TILE_LENGTH as usize + alignments.map(Alignment::count_bytes).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genome::Interval;
    use crate::io::alignment::Tiles;

    #[test]
    fn the_oldest_tiles_are_evicted_at_the_limit() {
        let id = TileId::list_covering(0, Interval::new(0, 1)).next().unwrap();
        let (tiles, cache) = (Tiles::new([id], false), TileCache::default());
        let capacity = MAX_BYTE_COUNT / count_bytes(&tiles[id]);
        (0..=capacity).chain([capacity]).for_each(|index| cache.insert_tile((index, id), &tiles[id]));
        assert_eq!([0, 1, capacity].map(|index| cache.get_tile((index, id)).is_some()), [false, true, true]);
    }
}
