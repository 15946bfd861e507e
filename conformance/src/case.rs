//! Loads cases and checks them in both directions.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use sha2::Digest;
use zarr_array::store::{ByteRange, Condition, Store};
use zarr_array::{Array, IntoLocation, Json, Values};

use crate::Failure;
use crate::replay::{Replay, entries, field, items, text};

/// One recorded run of zarr-python.
#[derive(Debug, Clone)]
pub struct Case {
    /// The suite and the case, as `suite::case`.
    pub name: String,
    record: Json,
}

/// The hexadecimal SHA-256 of `bytes`.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", sha2::Sha256::digest(bytes))
}

/// The bytes of a blob, unless only their digest is kept.
pub(crate) fn blob_bytes(blob: &Json) -> Option<Vec<u8>> {
    let base64 = blob
        .as_str()
        .map(|text| base64::engine::general_purpose::STANDARD.decode(text).expect("base64"));
    base64.or(blob.get("text").map(|document| text(document).into()))
}

pub(crate) fn compare(what: &str, found: &[u8], blob: &Json) -> Result<(), Failure> {
    let Some(expected) = blob_bytes(blob) else {
        let is_same = sha256(found) == text(field(blob, "sha256"));
        return if is_same {
            Ok(())
        } else {
            Err(format!("{what} has another digest than zarr-python's").into())
        };
    };
    if found == expected {
        return Ok(());
    }
    let at = found.iter().zip(&expected).take_while(|(ours, theirs)| ours == theirs).count();
    let near = |bytes: &[u8]| {
        bytes[at.saturating_sub(24)..bytes.len().min(at + 40)].escape_ascii().to_string()
    };
    let (ours, theirs) = (near(found), near(&expected));
    Err(format!(
        "{what} first differs at offset {at} of {}:\n  ours:   {ours}\n  theirs: {theirs}",
        expected.len()
    )
    .into())
}

impl Case {
    /// The committed cases.
    pub fn golden() -> Result<Vec<Self>, Failure> {
        Self::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures"))
    }

    /// The cases in all `.jsonl` files of `folder`. It is an error if there are none.
    pub fn load(folder: &Path) -> Result<Vec<Self>, Failure> {
        let mut cases = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            let Some(suite) =
                path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl"))
            else {
                continue;
            };
            for line in fs::read_to_string(&path)?.lines() {
                let record = Json::parse(line.as_bytes())?;
                cases.push(Self {
                    name: format!("{suite}::{}", text(field(&record, "name"))),
                    record,
                });
            }
        }
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        if cases.is_empty() { Err(format!("no cases in {folder:?}").into()) } else { Ok(cases) }
    }

    /// The objects that zarr-python stored, unless one of them is kept only as a digest.
    pub fn objects(&self) -> Option<BTreeMap<String, Vec<u8>>> {
        entries(field(&self.record, "store"))
            .map(|(key, blob)| Some((key.clone(), blob_bytes(blob)?)))
            .collect()
    }

    /// Puts zarr-python's objects into the empty `store`, and checks the values that we read.
    /// Where only digests are kept, the replay must first give those same bytes.
    pub fn check_reading(&self, store: Arc<dyn Store>) -> Result<(), Failure> {
        let Some(objects) = self.objects() else { return self.check_writing(store) };
        objects.iter().try_for_each(|(key, bytes)| store.put(key, &[bytes], Condition::Always))?;
        self.check_values(store)
    }

    /// Repeats the operations in the empty `store`, and compares every key and byte.
    pub fn check_writing(&self, store: Arc<dyn Store>) -> Result<(), Failure> {
        let mut replay = Replay::new(store.clone().into_location()?);
        for (nth, operation) in items(field(&self.record, "operations")).iter().enumerate() {
            replay.run(operation).map_err(|error| {
                format!("operation {nth} ({}): {error}", text(field(operation, "op")))
            })?;
        }
        let expected = field(&self.record, "store");
        // Where deletion cannot be conditional, an object that a write empties is stored empty.
        let is_stray = |key: &String| {
            expected.get(key).is_none()
                && (store.capabilities().conditional_delete || is_document(key))
        };
        if let Some(key) = store.walk("")?.into_iter().map(|(key, _)| key).find(is_stray) {
            return Err(format!("{key:?} is stored, and zarr-python did not store it").into());
        }
        let values_only = field(&self.record, "values_only") == &Json::Bool(true);
        for (key, blob) in entries(expected) {
            let found = store
                .get(key, ByteRange::ALL, None)?
                .ok_or_else(|| format!("{key:?} is missing"))?;
            if !values_only || is_document(key) {
                compare(&format!("{key:?}"), &found.bytes, blob)?;
            }
        }
        self.check_values(store)
    }

    /// Checks that `store` reads as zarr-python read its own.
    pub fn check_values(&self, store: Arc<dyn Store>) -> Result<(), Failure> {
        let root = store.into_location()?;
        for (path, digest) in entries(field(&self.record, "arrays")) {
            let values: Values = Array::open(root.join(path)?)?.read(..)?;
            if sha256(&values.to_bytes()) != text(digest) {
                return Err(format!(
                    "the values of {path:?} are not the ones that zarr-python read"
                )
                .into());
            }
        }
        Ok(())
    }
}

fn is_document(key: &str) -> bool {
    key.ends_with("zarr.json") || key.rsplit('/').next().is_some_and(|name| name.starts_with(".z"))
}
