//! A thread-safe LRU cache.

use std::hash::Hash;
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;

/// `None` until the value is loaded.
type Entry<V> = Arc<Mutex<Option<Arc<V>>>>;

pub struct SharedCache<K, V>(Mutex<LruCache<K, Entry<V>>>);

impl<K: Hash + Eq, V> SharedCache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(NonZero::new(capacity).unwrap_or(NonZero::<usize>::MIN))))
    }

    /// While `load` runs, only threads that need the same `key` are blocked. Errors are not cached.
    pub fn get_or_load<E>(&self, key: K, load: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        let entry = self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(key, Entry::default).clone();
        let mut value = entry.lock().unwrap_or_else(PoisonError::into_inner);
        match &*value {
            Some(value) => Ok(Arc::clone(value)),
            None => Ok(Arc::clone(value.insert(Arc::new(load()?)))),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn least_recently_used_value_is_evicted_and_errors_are_not_cached() {
        let cache = super::SharedCache::new(2);
        let get_value = |key, loaded| cache.get_or_load(key, || loaded).map(|value| *value);
        assert_eq!([get_value('a', Err(())), get_value('a', Ok(1)), get_value('b', Ok(2))], [Err(()), Ok(1), Ok(2)]);
        assert_eq!([get_value('a', Ok(0)), get_value('c', Ok(3))], [Ok(1), Ok(3)]);
        assert_eq!([get_value('a', Ok(0)), get_value('b', Ok(0))], [Ok(1), Ok(0)]);
    }
}
