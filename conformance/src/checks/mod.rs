//! The checks, which are the same for every library.

mod compare;
mod nodes;
mod operations;

use std::sync::Arc;

use zarr_array::store::Store;
use zarr_array::{IntoLocation, Json};

use self::nodes::Visit;
use crate::adapter::fail;
use crate::case::is_document;
use crate::json::{entries, field, text, verb};
use crate::site::{Objects, Site};
use crate::{Adapter, Case, Failure, Medium, Miss, Verdict, Zarrkit};

/// How a store that a library wrote compares with zarr-python's.
#[derive(Debug, Clone)]
pub struct Written {
    /// The operations gave what they should, and the reader finds the same nodes and values.
    pub values: Verdict,
    /// The same chunks are stored, with the same bytes.
    pub chunks: Verdict,
    /// The same documents are stored, with the same bytes.
    pub documents: Verdict,
}

impl Written {
    /// The first of the three that did not pass.
    pub fn all(self) -> Verdict {
        self.documents.and(self.chunks).and(self.values)
    }
}

impl Case {
    /// Lays out zarr-python's store, and checks all that `adapter` finds in it.
    pub fn check_reading(&self, adapter: &mut dyn Adapter, medium: Medium) -> Verdict {
        let site = Site::holding(medium, &self.reference_store()?)?;
        self.check_nodes(adapter, &site)?;
        for operation in self.final_reads() {
            operations::run(self, &operation, adapter, &site)?;
        }
        Ok(())
    }

    /// Has `writer` repeat the operations in an empty store, and `reader` read the result.
    pub fn check_writing(
        &self,
        writer: &mut dyn Adapter,
        reader: &mut dyn Adapter,
        medium: Medium,
    ) -> Written {
        let (site, found) = match self.replay(writer, medium) {
            Ok(written) => written,
            Err(miss) => {
                let missed = Err(miss);
                return Written {
                    values: missed.clone(),
                    chunks: missed.clone(),
                    documents: missed,
                };
            }
        };
        // What the reader does not support is the writer's failure, since the case did not ask for it.
        let blame_writer = |miss| Miss::Failed(format!("the reader {miss}"));
        Written {
            values: self.check_nodes(reader, &site).map_err(blame_writer),
            chunks: self.compare_objects(&found, medium, |key| !is_document(key)),
            documents: self.compare_objects(&found, medium, is_document),
        }
    }

    /// Checks only that the arrays in `store` have the values that zarr-python read from its own.
    pub fn check_values(&self, store: Arc<dyn Store>) -> Result<(), Failure> {
        let adapter = &mut Zarrkit::default();
        adapter.adopt("", &store.into_location()?);
        for (path, facts) in self.nodes() {
            let Some(digest) = facts.get("sha256") else { continue };
            let mut visit = Visit::open(adapter, "", path, facts)?;
            visit.read_whole(text(digest)).map_err(|miss| miss.within(format!("{path:?}")))?;
        }
        Ok(())
    }

    fn check_nodes(&self, adapter: &mut dyn Adapter, site: &Site) -> Verdict {
        site.offer_client(adapter);
        for (path, facts) in self.nodes() {
            Visit::open(adapter, &site.address, path, facts)
                .and_then(|visit| visit.check_all(site.medium))
                .map_err(|miss| miss.within(format!("node {path:?}")))?;
        }
        Ok(())
    }

    fn replay(&self, writer: &mut dyn Adapter, medium: Medium) -> Verdict<(Site, Objects)> {
        let mut site = Site::empty(medium)?;
        site.offer_client(writer);
        for (nth, operation) in self.operations().iter().enumerate() {
            operations::run(self, operation, writer, &site)
                .map_err(|miss| miss.within(format!("operation {nth}")))?;
        }
        let objects = site.finish()?;
        Ok((site, objects))
    }

    /// zarr-python's objects. Those that are kept as digests are made again by zarrkit, and used
    /// only if the digests prove them to be the same.
    fn reference_store(&self) -> Verdict<Objects> {
        if let Some(objects) = self.objects() {
            return Ok(objects);
        }
        let rebuild = || {
            let (_, objects) = self.replay(&mut Zarrkit::default(), Medium::Folder)?;
            self.compare_objects(&objects, Medium::Folder, |_| true)?;
            Ok(objects)
        };
        let rebuilt = self.rebuilt.get_or_init(rebuild).clone();
        rebuilt.map_err(|miss| miss.within("zarrkit could not rebuild zarr-python's store"))
    }

    /// The operations after the last change, which hold for the final store too.
    fn final_reads(&self) -> Vec<Json> {
        let is_change = |operation| !["open", "read", "batch"].contains(&verb(operation));
        let all = self.operations();
        let (earlier, last) = all.split_at(all.iter().rposition(is_change).map_or(0, |at| at + 1));
        if last.first().is_none_or(|first| verb(first) == "open") {
            return last.to_vec();
        }
        let opened = earlier.iter().rfind(|operation| ["array", "open"].contains(&verb(operation)));
        let path = field(opened.expect("a read follows an array"), "path");
        let open = Json::object([("op", "open".into()), ("path", path.clone())]);
        [&[open], last].concat()
    }

    fn compare_objects(
        &self,
        found: &Objects,
        medium: Medium,
        is_compared: fn(&str) -> bool,
    ) -> Verdict {
        // In a bucket, a shrink deletes nothing and later writes keep what it has cut off.
        let is_compared =
            |key: &str| is_compared(key) && !(medium == Medium::S3 && self.was_cut(key));
        for key in found.keys().filter(|key| is_compared(key)) {
            // A bucket cannot delete on a condition, so such an object is stored with fill values.
            let is_excused = medium == Medium::S3 && (self.was_emptied(key) || is_lease(key));
            if self.store().get(key).is_none() && !is_excused {
                return fail(format!("{key:?} is stored, and zarr-python did not store it"));
            }
        }
        for (key, blob) in entries(self.store()).filter(|(key, _)| is_compared(key)) {
            let Some(bytes) = found.get(key) else { return fail(format!("{key:?} is missing")) };
            if is_document(key) || !self.is_values_only() {
                // A shrink in a bucket adds a space to the document.
                let is_marked = medium == Medium::S3 && is_document(key);
                let bytes = if is_marked { bytes.trim_ascii_end() } else { &bytes[..] };
                compare::bytes(&format!("{key:?}"), bytes, blob)?;
            }
        }
        Ok(())
    }
}

fn is_lease(key: &str) -> bool {
    key.rsplit('/').next() == Some(".lease")
}
