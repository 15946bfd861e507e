//! Loads cases.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use sha2::Digest;
use zarr_array::Json;

use crate::json::{blob_bytes, entries, field, items, text};
use crate::site::Objects;
use crate::{Failure, Verdict};

/// One recorded run of zarr-python.
#[derive(Debug)]
pub struct Case {
    /// The suite and the case, as `suite::case`.
    pub name: String,
    record: Json,
    /// zarr-python's store, where the fixture has only digests and it had to be made again.
    pub(crate) rebuilt: OnceLock<Verdict<Objects>>,
}

/// The hexadecimal SHA-256 of `bytes`.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", sha2::Sha256::digest(bytes))
}

pub(crate) fn is_document(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    ["zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata"].contains(&name)
}

impl Case {
    /// The committed cases.
    pub fn golden() -> Result<Vec<Self>, Failure> {
        Self::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures"))
    }

    /// The cases in all `.jsonl` files of `folder`. It is an error if there are none.
    pub fn load(folder: &Path) -> Result<Vec<Self>, Failure> {
        let mut cases = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| format!("{folder:?}: {error}"))? {
            let entry = entry?;
            let file_name = entry.file_name().to_string_lossy().into_owned();
            let Some(suite) = file_name.strip_suffix(".jsonl") else { continue };
            for line in fs::read_to_string(entry.path())?.lines() {
                let record = Json::parse(line.as_bytes())?;
                let name = format!("{suite}::{}", text(field(&record, "name")));
                cases.push(Self { name, record, rebuilt: OnceLock::new() });
            }
        }
        if cases.is_empty() {
            return Err(format!("no cases in {folder:?}").into());
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(cases)
    }

    /// The objects that zarr-python stored, unless one of them is kept only as a digest.
    pub fn objects(&self) -> Option<BTreeMap<String, Vec<u8>>> {
        entries(self.store()).map(|(key, blob)| Some((key.clone(), blob_bytes(blob)?))).collect()
    }

    /// Whether there are chunks whose bytes are compared.
    pub fn compares_chunks(&self) -> bool {
        !self.is_values_only() && entries(self.store()).any(|(key, _)| !is_document(key))
    }

    /// Whether its codec's bytes depend on the version, so that only the values must agree.
    pub(crate) fn is_values_only(&self) -> bool {
        field(&self.record, "values_only") == &Json::Bool(true)
    }

    pub(crate) fn operations(&self) -> &[Json] {
        items(field(&self.record, "operations"))
    }

    /// Each stored object or its digest, by key.
    pub(crate) fn store(&self) -> &Json {
        field(&self.record, "store")
    }

    /// What zarr-python found at each path.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = (&String, &Json)> {
        entries(field(&self.record, "nodes"))
    }

    /// Whether zarr-python deleted `key` because a write to a part of it left only fill values.
    pub(crate) fn was_emptied(&self, key: &str) -> bool {
        self.lists("emptied", key)
    }

    /// Whether a shrink took away some or all cells of the object at `key`.
    pub(crate) fn was_cut(&self, key: &str) -> bool {
        self.lists("cut", key)
    }

    fn lists(&self, field: &str, key: &str) -> bool {
        let keys = self.record.get(field).map_or(&[][..], items);
        keys.iter().any(|listed| text(listed) == key)
    }
}
