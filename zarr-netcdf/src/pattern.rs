//! Finds the files that a pattern such as `y*/m??.nc` stands for.

use std::io;
use std::path::Path;

use glob::MatchOptions;
use zarr_array::store::{self, Listing, StoreOptions, join};
use zarr_array::{Error, Location, Options, Parallel, Result, raw};

use crate::locate::{Place, places};

/// As in a shell, which keeps hidden files such as `._a.nc` out.
const AS_A_SHELL: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub(crate) struct Pattern {
    /// The last one on the way that has no wildcard.
    folder: Location,
    /// The names after that.
    names: Vec<String>,
}

pub(crate) enum Matches {
    /// At least one, and the path within them.
    Files(Vec<Location>, String),
    /// It is the very name of something.
    Itself,
    /// With the reason.
    None(Error),
}

/// `None` for a plain name.
fn wildcard(name: &str) -> Option<glob::Pattern> {
    glob::Pattern::new(name).ok().filter(|_| name.contains(['*', '?', '[']))
}

impl Pattern {
    /// `None` if `path` has no wildcard, or only in names that are on the disk as they are.
    pub fn of(path: &Path, access: &StoreOptions, options: &Options) -> Result<Option<Self>> {
        let is_wild = |place: &Place| {
            wildcard(&place.name).is_some()
                && (place.is_out_of_sight() || !place.folder.join(&place.name).exists())
        };
        let places = Vec::from_iter(places(path));
        let Some(first) = places.iter().rposition(is_wild) else { return Ok(None) };
        Ok(Some(Self {
            folder: places[first].folder(access)?.with_options(|own| *own = options.clone()),
            names: places[..=first].iter().rev().map(|place| place.name.clone()).collect(),
        }))
    }

    /// What messages call it, without the path `within` the files.
    pub fn name(&self, within: &str) -> String {
        let names = &self.names[..self.names.len() - within.split_terminator('/').count()];
        // The current folder has no name.
        let folder = self.folder.join("-").map(|it| it.to_string()).unwrap_or_default();
        format!("{}{}", folder.trim_end_matches('-'), names.join("/"))
    }

    /// Lists one level of folders at a time. Names after the last wildcard may lead into the files.
    pub fn find(&self) -> Result<Matches> {
        if self.names.iter().any(|name| name == "**") {
            let problem = "`**` is not supported; write `*/` for each level of folders";
            return Err(
                store::Error::Open { location: self.name(""), problem: problem.into() }.into()
            );
        }
        let last_wild = self.names.iter().rposition(|name| wildcard(name).is_some()).unwrap_or(0);
        let (mut folders, mut is_itself) = (vec![self.folder.clone()], true);
        let mut found = self.nothing(io::ErrorKind::NotFound, "no file matches the pattern");
        for (depth, name) in self.names.iter().enumerate() {
            let listings = match Parallel::on(&[&self.folder]).map(&folders, |_| 0, raw::list) {
                Err(error @ Error::Store(store::Error::Forbidden { .. })) if is_itself => {
                    return Ok(Matches::None(error));
                }
                listings => listings?.into_iter().collect::<Option<Vec<Listing>>>(),
            };
            let Some(listings) = listings else {
                let problem = "a pattern needs a server that can list its files. In Python and \
                    Rust, give a list of URLs";
                return Ok(self.nothing(io::ErrorKind::Unsupported, problem));
            };
            let is_there = |listing: &Listing| {
                listing.folders.contains(name) || listing.objects.iter().any(|(it, _)| it == name)
            };
            let pattern = wildcard(name).filter(|_| !(is_itself && listings.iter().any(is_there)));
            is_itself &= pattern.is_none();
            if is_itself && depth == last_wild {
                return Ok(Matches::Itself);
            }
            let matches = |found: &&String| match &pattern {
                Some(pattern) => pattern.matches_with(found, AS_A_SHELL),
                None => *found == name,
            };
            let (mut files, mut inner) = (Vec::new(), Vec::new());
            for (folder, listing) in folders.iter().zip(&listings) {
                let names = listing.objects.iter().map(|(name, _)| name);
                files.extend(names.filter(matches).map(|name| folder.join(name)));
                inner.extend(listing.folders.iter().filter(matches).map(|name| folder.join(name)));
            }
            if depth >= last_wild && !files.is_empty() {
                let within =
                    self.names[depth + 1..].iter().fold(String::new(), |all, it| join(&all, it));
                found = Matches::Files(files.into_iter().collect::<Result<_>>()?, within);
            }
            folders = inner.into_iter().collect::<Result<_>>()?;
        }
        Ok(found)
    }

    fn nothing(&self, kind: io::ErrorKind, problem: &str) -> Matches {
        Matches::None(
            store::Error::io("open", &self.name(""), io::Error::new(kind, problem)).into(),
        )
    }
}
