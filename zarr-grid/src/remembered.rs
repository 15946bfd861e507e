//! The field of `zarr.json` in which an array remembers the dimensions of its axes.
//!
//! ```json
//! "zarrkit.dimensions": {
//!   "must_understand": false,
//!   "axes": [{"name": "zarrkit.tiled", "configuration": {"pattern": [5, 2]}}, null]
//! }
//! ```
//!
//! Only growth looks at it, so nothing that it holds can stop a read.

use zarr_meta::{ArrayMetadata, Edges, Json};

use crate::{DimensionGrid, DimensionSpec};

const FIELD: &str = "zarrkit.dimensions";

/// What `axis` remembers. The error says how the field is damaged.
pub fn spec(metadata: &ArrayMetadata, axis: usize) -> Result<Option<DimensionSpec>, String> {
    if !metadata.extensions.contains_key(FIELD) {
        return Ok(None);
    }
    let Some(entries) = entries(metadata) else {
        return Err(format!("the field {FIELD:?} does not have one entry for each axis"));
    };
    match &entries[axis] {
        Json::Null => Ok(None),
        entry => parse(entry).map(Some).ok_or_else(|| {
            format!("{} in the field {FIELD:?} is not a name and a configuration", entry.excerpt())
        }),
    }
}

/// Makes `axis` remember `dimension`, if that has a name. Regular edges go on without one.
pub fn remember(metadata: &mut ArrayMetadata, axis: usize, dimension: &dyn DimensionGrid) {
    let Some(DimensionSpec { name, configuration, .. }) = dimension.spec() else { return };
    let entry = match metadata.grid.axes[axis] {
        Edges::Fixed(_) => Json::Null,
        Edges::Runs(_) => {
            Json::object([("name", name.into()), ("configuration", configuration.into())])
        }
    };
    set_entry(metadata, axis, entry);
}

/// A field that is too damaged to tell its axes apart goes whole.
pub fn forget(metadata: &mut ArrayMetadata, axis: usize) {
    set_entry(metadata, axis, Json::Null);
}

/// Gives `stored` the field of `after`, if that is not the one of `before`.
pub fn carry_change(before: &ArrayMetadata, after: &ArrayMetadata, stored: &mut ArrayMetadata) {
    let field = after.extensions.get(FIELD);
    if field != before.extensions.get(FIELD) {
        set_field(stored, field.cloned());
    }
}

fn entries(metadata: &ArrayMetadata) -> Option<&[Json]> {
    let entries = metadata.extensions.get(FIELD)?.get("axes")?.as_array()?;
    (entries.len() == metadata.shape.len()).then_some(entries)
}

fn parse(entry: &Json) -> Option<DimensionSpec> {
    // As for a codec, a bare name stands for one with no settings.
    let name = entry.get("name").unwrap_or(entry).as_str()?;
    let mut spec = DimensionSpec::new(name);
    if let Some(configuration) = entry.get("configuration") {
        spec.configuration = configuration.as_object()?.clone();
    }
    Some(spec)
}

fn set_entry(metadata: &mut ArrayMetadata, axis: usize, entry: Json) {
    let mut entries = match entries(metadata) {
        Some(entries) if entries[axis] == entry => return,
        Some(entries) => entries.to_vec(),
        None => vec![Json::Null; metadata.shape.len()],
    };
    entries[axis] = entry;
    if entries.iter().all(|entry| *entry == Json::Null) {
        return set_field(metadata, None);
    }
    let field = Json::object([("must_understand", false.into()), ("axes", entries.into())]);
    set_field(metadata, Some(field));
}

fn set_field(metadata: &mut ArrayMetadata, field: Option<Json>) {
    match field {
        Some(field) => metadata.extensions.insert(FIELD.to_owned(), field),
        None => metadata.extensions.shift_remove(FIELD),
    };
}
