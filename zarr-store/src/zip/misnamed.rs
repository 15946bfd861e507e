//! Finds entries that the directory lists under a wrong name, so that none is taken for absent.
//!
//! The directory has no checksum, and only an entry's own header shows its real name. That costs a
//! request for each entry, so a large archive is searched only where a damaged byte could hide one.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{MutexGuard, PoisonError};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::header::{self, Header};
use super::{Entry, ZipStore};
use crate::{Result, check_key};

/// Up to so many headers are all read: from a disk on opening, and from a server for a walk.
const FEW_ENTRIES: usize = 4096;
const REQUESTS_AT_ONCE: usize = 32;

impl ZipStore {
    /// The real names that have been found so far.
    pub(super) fn misnamed(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.misnamed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn header<'a>(&self, entry: &'a Entry) -> Result<&'a Header> {
        if let Some(known) = entry.header.get() {
            return Ok(known);
        }
        let header = header::read(&self.archive, entry).await?;
        if let Header::Names(name) = &header
            && let Ok(name) = str::from_utf8(name)
            && check_key(name).is_ok()
        {
            self.misnamed().insert(name.to_owned());
        }
        Ok(entry.header.get_or_init(|| header))
    }

    async fn read_headers(&self, entries: Vec<&Entry>) -> Result<()> {
        let unread = entries.into_iter().filter(|entry| entry.header.get().is_none());
        let reads = Vec::from_iter(unread.map(|entry| self.header(entry)));
        stream::iter(reads).buffer_unordered(REQUESTS_AT_ONCE).try_for_each(async |_| Ok(())).await
    }

    async fn search_all(&self) -> Result<()> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_unstable_by_key(|entry| entry.header_start);
        for batch in entries.chunks(FEW_ENTRIES) {
            self.read_headers(batch.to_vec()).await?;
        }
        self.is_searched.store(true, Release);
        Ok(())
    }

    pub(super) fn is_remote(&self) -> bool {
        self.archive.store.capabilities().remote
    }

    pub(super) async fn search_on_opening(&self) -> Result<()> {
        if self.is_remote() || self.entries.len() > FEW_ENTRIES {
            return Ok(());
        }
        self.search_all().await
    }

    pub(super) async fn search_before_walk(&self) -> Result<()> {
        if self.is_searched.load(Acquire) {
            return Ok(());
        }
        if !self.is_remote() || self.entries.len() <= FEW_ENTRIES {
            return self.search_all().await;
        }
        // The others are listed under some name, and are checked when they are read.
        let mut is_listed = vec![false; self.entries.len()];
        self.keys.values().for_each(|&at| is_listed[at] = true);
        let unlisted = self.entries.iter().zip(is_listed).filter(|(_, is_listed)| !is_listed);
        self.read_headers(unlisted.map(|(entry, _)| entry).collect()).await
    }

    /// Reads the headers of the entries whose names differ from `key` in one byte.
    pub(super) async fn search_around(&self, key: &str) -> Result<()> {
        if self.is_searched.load(Acquire) {
            return Ok(());
        }
        let key = key.as_bytes();
        let mut near = Vec::new();
        // These entries start as the key does, up to `at`. They are sorted by name.
        let mut alike = &self.entries[..];
        for at in 0..key.len() {
            let mut rest = std::mem::take(&mut alike);
            while let Some(first) = rest.first() {
                let byte = first.name.get(at);
                let (branch, later) =
                    rest.split_at(rest.partition_point(|it| it.name.get(at) == byte));
                rest = later;
                if byte == Some(&key[at]) {
                    alike = branch;
                } else if byte.is_some() {
                    let ending = &key[at + 1..];
                    let from = branch.partition_point(|it| it.name[at + 1..] < *ending);
                    near.extend(
                        branch[from..].iter().take_while(|it| it.name[at + 1..] == *ending),
                    );
                }
            }
        }
        self.read_headers(near).await
    }
}
