//! A store that lets a test act just before each write.

use std::sync::{Arc, Mutex};

use zarr_array::store::{
    ByteRange, Capabilities, Condition, Error, Fetched, Listable, Lockable, Pending, Store,
    Version, Writable,
};
use zarr_array::{Bytes, Location};

type Hook = dyn Fn(&str) -> Result<(), Error> + Send + Sync;

pub struct Intercepted {
    inner: Arc<dyn Store>,
    before_write: Arc<Hook>,
}

/// The hook is given the key. It blocks the whole call, as if its process were paused.
pub fn intercepted(
    inner: &Arc<dyn Store>,
    before_write: impl Fn(&str) -> Result<(), Error> + Send + Sync + 'static,
) -> Location {
    Location::new(Intercepted { inner: inner.clone(), before_write: Arc::new(before_write) })
}

/// `interlude` runs once, before the first write to `key`.
pub fn paused_at(
    inner: &Arc<dyn Store>,
    key: &'static str,
    interlude: impl FnOnce() + Send + 'static,
) -> Location {
    let interlude = Mutex::new(Some(interlude));
    intercepted(inner, move |written| {
        let due = interlude.lock().unwrap().take_if(|_| written == key);
        // On a thread of its own, as another process would be.
        due.into_iter().for_each(|interlude| std::thread::spawn(interlude).join().unwrap());
        Ok(())
    })
}

impl std::fmt::Debug for Intercepted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.inner.fmt(out)
    }
}

impl Store for Intercepted {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn get(
        &self,
        key: &str,
        range: ByteRange,
        seen: Option<&Version>,
    ) -> Result<Option<Fetched>, Error> {
        self.inner.get(key, range, seen)
    }

    fn is_current(&self, key: &str, version: &Version) -> Result<bool, Error> {
        self.inner.is_current(key, version)
    }

    fn as_writable(&self) -> Option<&dyn Writable> {
        Some(self)
    }

    fn as_listable(&self) -> Option<&dyn Listable> {
        self.inner.as_listable()
    }

    fn as_lockable(&self) -> Option<&dyn Lockable> {
        self.inner.as_lockable()
    }
}

impl Writable for Intercepted {
    fn put(&self, key: &str, pieces: &[&[u8]], condition: Condition) -> Result<(), Error> {
        (self.before_write)(key).and_then(|()| self.inner.put(key, pieces, condition))
    }

    fn put_async(
        &self,
        key: String,
        pieces: Vec<Bytes>,
        condition: Condition,
    ) -> Option<Pending<()>> {
        let put = self.inner.clone().put_async(key.clone(), pieces, condition);
        let before_write = self.before_write.clone();
        Some(Box::pin(async move {
            before_write(&key)?;
            put.await
        }))
    }

    fn delete(&self, key: &str, condition: Condition) -> Result<(), Error> {
        self.inner.delete(key, condition)
    }
}
