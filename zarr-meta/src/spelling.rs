//! Remembers how a document was written, so that a rewrite changes only what was asked.

use std::sync::Arc;

use crate::{Json, JsonObject};

/// The fields of the document that some metadata was read from. It is no part of the metadata's
/// meaning, so all are equal.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spelling(Arc<Versions>);

#[derive(Debug, Clone, Default)]
struct Versions {
    stored: JsonObject,
    /// The same document in our own spelling.
    ours: JsonObject,
}

impl PartialEq for Spelling {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Spelling {
    /// Remembers `document`. Of the fields that can be large it keeps only the position, if they are
    /// objects.
    pub fn of(document: &Json, large: &[&str]) -> Self {
        let mut versions = Versions::default();
        for (name, value) in document.as_object().into_iter().flatten() {
            if large.contains(&name.as_str()) && value.as_object().is_some() {
                versions.stored.insert(name.clone(), Json::Null);
                versions.ours.insert(name.clone(), Json::Null);
            } else {
                versions.stored.insert(name.clone(), value.clone());
            }
        }
        Self(Arc::new(versions))
    }

    /// Says what we would have written in place of the stored document.
    pub fn means(&mut self, ours: JsonObject) {
        let known = &mut Arc::make_mut(&mut self.0).ours;
        for (name, value) in ours {
            known.entry(name).or_insert(value);
        }
    }

    /// Says that `after` is another way for us to write `before`.
    pub fn means_too(&mut self, before: &JsonObject, after: JsonObject) {
        let known = &mut Arc::make_mut(&mut self.0).ours;
        for (name, value) in after {
            if known.get(&name).is_some_and(|known| Some(known) == before.get(&name)) {
                known.insert(name, value);
            }
        }
    }

    /// Makes a field be written in our way.
    pub fn forget(&mut self, name: &str) {
        Arc::make_mut(&mut self.0).ours.insert(name.to_owned(), Json::Array(vec![Json::Null]));
    }

    pub fn stored(&self, name: &str) -> Option<&Json> {
        self.0.stored.get(name)
    }

    /// The stored field `name` in our own spelling.
    pub fn meaning(&self, name: &str) -> Option<&Json> {
        self.0.ours.get(name)
    }

    /// The stored document, with the fields in which `document` means something else.
    pub fn apply(&self, document: JsonObject) -> Json {
        if self.meaning("zarr_format") != document.get("zarr_format") {
            return document.into();
        }
        let mut result = self.0.stored.clone();
        result.retain(|name, _| document.contains_key(name) || self.meaning(name).is_none());
        // A new field goes after the one that we write before it.
        let mut insert_at = 0;
        for (name, value) in document {
            let is_changed = self.meaning(&name) != Some(&value);
            if let Some((at, _, stored)) = result.get_full_mut(&name) {
                insert_at = at + 1;
                if is_changed {
                    *stored = value;
                }
            } else if is_changed {
                result.shift_insert(insert_at, name, value);
                insert_at += 1;
            }
        }
        result.into()
    }
}
