//! Lists the files in folders.

use std::fs::{self, DirEntry, ReadDir};
use std::io;
use std::path::PathBuf;

use super::{LocalStore, names, unless_missing};
use crate::key::{LOCK_SUFFIX, check_folder};
use crate::{Error, Listing, Page, Result, join};

const PAGE_LEN: usize = 4096;

/// With `follow_links` off, a link is an object whatever it points to.
fn add_entry(
    listing: &mut Listing,
    entry: io::Result<DirEntry>,
    follow_links: bool,
) -> io::Result<()> {
    let entry = entry?;
    // A name that is not UTF-8 cannot be a key. It is listed as an object that cannot be read,
    // so that a copy stops and does not leave it behind unnoticed.
    let Ok(name) = entry.file_name().into_string() else {
        listing.objects.push((entry.file_name().to_string_lossy().into_owned(), 0));
        return Ok(());
    };
    let Some(mut metadata) = unless_missing(entry.metadata())? else { return Ok(()) };
    if metadata.is_symlink()
        && let Ok(target) = fs::metadata(entry.path())
        && (follow_links || target.is_file())
    {
        metadata = target;
    }
    match name.strip_suffix(LOCK_SUFFIX) {
        Some(_) if metadata.is_dir() => {}
        Some(locked) => listing.locked.push(locked.to_owned()),
        None if metadata.is_dir() => listing.folders.push(name),
        None => listing.objects.push((name, metadata.len())),
    }
    Ok(())
}

impl LocalStore {
    pub(super) fn read_folder(&self, folder: &str, follow_links: bool) -> Result<Listing> {
        check_folder(folder)?;
        names::check(folder)?;
        let failed = |cause| Error::io("list", folder, cause);
        let entries = unless_missing(fs::read_dir(self.root.join(folder))).map_err(failed)?;
        let mut listing = Listing::default();
        for entry in entries.into_iter().flatten() {
            add_entry(&mut listing, entry, follow_links).map_err(failed)?;
        }
        Ok(listing.sorted())
    }

    /// Does not go into linked folders, so it ends, and stays within the root.
    pub(super) fn first_page(&self, folder: &str) -> Result<Page> {
        check_folder(folder)?;
        names::check(folder)?;
        Walk { root: self.root.clone(), waiting: vec![folder.to_owned()], open: None }.next_page()
    }
}

struct Walk {
    root: PathBuf,
    waiting: Vec<String>,
    /// The folder that is being read.
    open: Option<(String, ReadDir)>,
}

impl Walk {
    fn next_page(mut self) -> Result<Page> {
        let mut objects = Vec::new();
        let mut found = Listing::default();
        while objects.len() < PAGE_LEN {
            let Some((folder, entries)) = &mut self.open else {
                let Some(folder) = self.waiting.pop() else { return Ok(Page::new(objects, None)) };
                let entries = unless_missing(fs::read_dir(self.root.join(&folder)));
                let entries = entries.map_err(|cause| Error::io("list", &folder, cause))?;
                self.open = entries.map(|entries| (folder, entries));
                continue;
            };
            let Some(entry) = entries.next() else {
                self.open = None;
                continue;
            };
            add_entry(&mut found, entry, false)
                .map_err(|cause| Error::io("list", folder, cause))?;
            objects.extend(found.objects.drain(..).map(|(name, size)| (join(folder, &name), size)));
            self.waiting.extend(found.folders.drain(..).map(|name| join(folder, &name)));
        }
        Ok(Page::new(objects, Some(Box::pin(async move { self.next_page() }))))
    }
}
