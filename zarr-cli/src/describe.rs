//! Nodes in words and as JSON.

use anyhow::Result;
use indicatif::BinaryBytes;
use zarr_array::grid::{Edges, Run};
use zarr_array::meta::{Encoding, OddPart};
use zarr_array::{Array, CodecSpec, Error, Group, Json, JsonObject, Node, ZarrFormat, s};
use zarr_dataset::Variable;
use zarr_tools::Usage;
use zarr_view::xarray::Xarray;

use crate::subject::Subject;
use crate::{print, reading};

pub type Rows = Vec<(&'static str, String)>;

/// The usage of each subject that is an array, if it `is_wanted`.
pub fn usages<'a>(
    subjects: impl Iterator<Item = Option<&'a Subject>>,
    is_wanted: bool,
) -> Result<Vec<Option<Usage>>> {
    let arrays = Vec::from_iter(subjects.map(|subject| subject?.array().filter(|_| is_wanted)));
    let mut usages =
        zarr_tools::usage(&Vec::from_iter(arrays.iter().flatten().copied()))?.into_iter();
    Ok(arrays.iter().map(|array| array.and_then(|_| usages.next())).collect())
}

fn ratio(usage: &Usage) -> Option<f64> {
    if usage.stored_bytes == 0 {
        return None;
    }
    Some(usage.decoded_bytes? as f64 / usage.stored_bytes as f64)
}

fn usage_json(usage: &Usage) -> Json {
    Json::object([
        ("objects", usage.objects.into()),
        ("possible_objects", usage.possible_objects.into()),
        ("stored_bytes", usage.stored_bytes.into()),
        ("decoded_bytes", usage.decoded_bytes.into()),
        ("ratio", ratio(usage).into()),
    ])
}

/// The stored document, with the fields that v2 keeps elsewhere or leaves implied.
pub fn json(subject: &Subject, usage: Option<Usage>) -> Result<Json> {
    let node = match subject {
        Subject::Open(node) => &**node,
        Subject::Foreign { document, reason } => {
            let mut fields = document.clone();
            fields.insert("node_type".into(), kind_of(document).into());
            fields.insert("error".into(), reason.to_string().into());
            return Ok(fields.into());
        }
    };
    let (document, kind) = match node {
        Node::Array(array) => (array.metadata().to_json(), "array"),
        Node::Group(group) => (group.metadata().to_json(), "group"),
    };
    let mut fields = document.as_object().cloned().unwrap_or_default();
    fields.insert("attributes".into(), node.attributes().clone().into());
    fields.insert("node_type".into(), kind.into());
    if !node.oddities().is_empty() {
        let oddities = node.oddities().iter().map(ToString::to_string);
        fields.insert("oddities".into(), oddities.collect());
    }
    if let Some(usage) = usage {
        fields.insert("stats".into(), usage_json(&usage));
    }
    Ok(fields.into())
}

/// A label and a value for each fact.
pub fn rows(subject: &Subject, usage: Option<Usage>) -> Result<Rows> {
    let mut rows = match subject {
        Subject::Open(node) => node_rows(node, usage),
        Subject::Foreign { document, reason } => foreign_rows(document, reason),
    };
    for (at, (name, value)) in subject.attributes().unwrap_or_default().iter().enumerate() {
        rows.push((if at == 0 { "attributes" } else { "" }, attribute(name, value)));
    }
    Ok(rows)
}

fn attribute(name: &str, value: &Json) -> String {
    match value.as_str() {
        Some(text) => format!("{name} = {}", print::shortened(format!("{text:?}"))),
        None => format!("{name} = {}", value.excerpt()),
    }
}

fn kind_of(document: &JsonObject) -> &'static str {
    if document.contains_key("shape") { "array" } else { "group" }
}

fn bare(json: &Json) -> String {
    json.as_str().map_or_else(|| json.excerpt(), str::to_owned)
}

/// The fields as they are stored, since what they mean is not known.
fn foreign_rows(document: &JsonObject, reason: &Error) -> Rows {
    let field = |v2: &str, v3: &str| document.get(v3).or(document.get(v2));
    let chunks =
        document.get("chunk_grid").and_then(|grid| grid.get("configuration")?.get("chunk_shape"));
    let codecs = foreign_codecs(document);
    let rows = [
        (kind_of(document), document.get("zarr_format").map(|number| format!("Zarr v{number}"))),
        ("shape", document.get("shape").map(list)),
        ("dimensions", document.get("dimension_names").map(list)),
        ("data type", field("dtype", "data_type").map(bare)),
        ("fill value", document.get("fill_value").map(Json::excerpt)),
        ("chunks", chunks.or(document.get("chunks")).map(list)),
        ("codecs", (!codecs.is_empty()).then(|| codec_list(&codecs))),
        ("unreadable", Some(reason.to_string())),
    ];
    rows.into_iter().filter_map(|(label, value)| Some((label, value?))).collect()
}

fn list(json: &Json) -> String {
    match json.as_array() {
        Some(items) => axes(items.iter().map(bare)),
        None => bare(json),
    }
}

/// The entries of `document` that parse as a codec of either format.
fn foreign_codecs(document: &JsonObject) -> Vec<CodecSpec> {
    let mut codecs = Vec::new();
    for name in ["codecs", "filters", "compressor"] {
        let Some(field) = document.get(name) else { continue };
        for item in field.as_array().unwrap_or(std::slice::from_ref(field)) {
            let codec = CodecSpec::from_v3(item.clone());
            codecs.extend(codec.or_else(|_| CodecSpec::from_v2(item.clone())));
        }
    }
    codecs
}

fn members(group: &Group) -> String {
    let names = match group.members() {
        Ok(members) => Vec::from_iter(members.into_iter().map(|(name, _)| name)),
        // A web server cannot list, and the rest is still worth showing.
        Err(error) => return format!("unknown: {error}"),
    };
    if names.is_empty() {
        return "0".into();
    }
    format!("{}: {}", names.len(), print::shortened(names.join(", ")))
}

fn node_rows(node: &Node, usage: Option<Usage>) -> Rows {
    let mut rows = match node {
        Node::Array(array) => array_rows(array),
        Node::Group(group) => vec![
            ("group", format_name(group.metadata().zarr_format).into()),
            ("members", members(group)),
        ],
    };
    rows.extend(usage.map(|usage| ("stored", stored(&usage))));
    rows.extend(node.oddities().iter().map(|oddity| ("odd", oddity.to_string())));
    rows
}

/// What follows a node's name in a tree.
pub fn summary(subject: &Subject, usage: Option<Usage>) -> Result<String> {
    let node = match subject {
        Subject::Open(node) => &**node,
        Subject::Foreign { document, reason } => {
            let facts =
                ["dtype", "data_type", "shape"].into_iter().filter_map(|name| document.get(name));
            let facts: String = facts.map(|fact| format!(" {}", bare(fact))).collect();
            return Ok(format!(" {facts}  cannot be opened: {reason}"));
        }
    };
    let Node::Array(array) = node else { return Ok(String::new()) };
    Ok(format!("  {} {:?}  {}", array.data_type(), array.shape(), storage(array, usage)))
}

/// The shards and chunks of `array` in a line.
pub fn storage(array: &Array, usage: Option<Usage>) -> String {
    let mut facts = Vec::from_iter(
        array.shard_shapes().iter().map(|shards| format!("shards {}", grid(shards))),
    );
    facts.push(format!("chunks {}", grid(&array.chunk_shape())));
    facts.extend(usage.as_ref().map(stored));
    facts.join("  ")
}

fn stored(usage: &Usage) -> String {
    let ratio = ratio(usage).map_or(String::new(), |ratio| format!(", ratio {ratio:.2}"));
    format!(
        "{} in {} of {} objects{ratio}",
        BinaryBytes(usage.stored_bytes),
        usage.objects,
        usage.possible_objects
    )
}

pub fn format_name(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { "Zarr v2" } else { "Zarr v3" }
}

fn array_rows(array: &Array) -> Rows {
    let metadata = array.metadata();
    let mut rows = vec![
        ("array", format_name(metadata.zarr_format()).to_owned()),
        ("shape", axes(array.shape())),
    ];
    if let Some(names) = array.dimension_names().filter(|names| !names.is_empty()) {
        rows.push(("dimensions", axes(names.iter().map(|name| name.as_deref().unwrap_or("_")))));
    }
    rows.push(("data type", array.data_type().to_string()));
    let fill = match &metadata.fill_value {
        _ if metadata.oddity(OddPart::FillValue).is_some() => "unclear".into(),
        Some(fill) => print::text(array.data_type(), fill),
        None => "none".into(),
    };
    rows.push(("fill value", fill));
    let variable = Variable::of(array.clone());
    let dates = match variable.check_time() {
        Ok(()) => variable.is_time().then(|| extent(&variable)).flatten(),
        Err(error) => Some(error.to_string()),
    };
    rows.extend(dates.map(|dates| ("dates", dates)));

    rows.extend(layout_rows(array));
    rows.extend((0..array.shape().len()).filter_map(|axis| growth_row(array, axis)));
    rows
}

/// The first and the last value of a variable with one axis, or why they cannot be read.
pub fn extent(variable: &Variable) -> Option<String> {
    let [length @ (1..)] = *variable.array().shape() else { return None };
    let ends = || -> Result<String> {
        let ends = if length == 1 { s![[0]] } else { s![[0, -1]] };
        let texts = reading::texts(variable, variable.array().read(ends)?, true)?;
        Ok(Vec::from_iter(texts.into_iter().map(print::shortened)).join(" to "))
    };
    Some(ends().unwrap_or_else(|error| format!("unreadable: {error}")))
}

/// The shards and the codecs around them at each level, and then the chunks and theirs.
fn layout_rows(array: &Array) -> Rows {
    let mut rows = Rows::new();
    let mut codecs = outer_codecs(array);
    for shape in array.shard_shapes() {
        rows.push(("shards", grid(&shape)));
        let Some(shard) = codecs.iter_mut().find(|codec| codec.name == "sharding_indexed") else {
            break;
        };
        // Its settings are shown as the rows that follow.
        let settings = shard.configuration.take().unwrap_or_default();
        if codecs.len() > 1 {
            rows.push(("codecs", codec_list(&codecs)));
        }
        let inner = settings.get("codecs").and_then(Json::as_array).unwrap_or_default();
        codecs = inner.iter().filter_map(|codec| CodecSpec::from_v3(codec.clone()).ok()).collect();
    }
    rows.push(("chunks", grid(&array.chunk_shape())));
    rows.push(("codecs", codec_list(&codecs)));
    rows
}

/// v2's type and order are shown as a codec, which is where v3 has them.
fn outer_codecs(array: &Array) -> Vec<CodecSpec> {
    match &array.metadata().encoding {
        Encoding::V3 { codecs } => codecs.clone(),
        Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
            let bytes = CodecSpec::new("bytes")
                .with("dtype", array.data_type().to_numpy(byte_order))
                .with("order", if *fortran_order { "F" } else { "C" });
            [bytes].into_iter().chain(filters.iter().chain(compressor).cloned()).collect()
        }
    }
}

fn growth_row(array: &Array, axis: usize) -> Option<(&'static str, String)> {
    let text = match array.remembered_dimension(axis) {
        Ok(dimension) => {
            let spec = dimension?.spec()?;
            format!("axis {axis} by {}", call(&spec.name, &spec.configuration))
        }
        Err(error) => format!("axis {axis} cannot grow: {}", dimension_problem(&error)?.1),
    };
    Some(("growth", text))
}

/// The axis and what is wrong with its dimension, if that is what `error` is about.
pub fn dimension_problem(error: &Error) -> Option<(usize, String)> {
    match error {
        Error::Dimension { axis, problem, .. } => Some((*axis, problem.clone())),
        Error::UnknownDimension { axis, name, .. } => {
            Some((*axis, format!("it remembers the dimension {name:?}, which this command lacks")))
        }
        _ => None,
    }
}

fn axes(axes: impl IntoIterator<Item = impl ToString>) -> String {
    let axes: Vec<String> = axes.into_iter().map(|axis| axis.to_string()).collect();
    if axes.is_empty() { "()".into() } else { axes.join(", ") }
}

fn grid(shape: &[Edges]) -> String {
    axes(shape.iter().map(edges))
}

fn edges(edges: &Edges) -> String {
    match edges {
        Edges::Fixed(size) => size.to_string(),
        Edges::Runs(runs) if runs.len() <= 8 => format!("[{}]", run_list(runs)),
        Edges::Runs(runs) => {
            let count: u64 = runs.iter().map(|run| run.count).sum();
            let first = run_list(&runs[..4]);
            let last = run_list(&runs[runs.len() - 2..]);
            format!("[{first},...,{last}] ({count} edges)")
        }
    }
}

fn run_list(runs: &[Run]) -> String {
    let text = |Run { size, count }: &Run| match count {
        1 => size.to_string(),
        _ => format!("{size}x{count}"),
    };
    Vec::from_iter(runs.iter().map(text)).join(",")
}

fn codec_list(codecs: &[CodecSpec]) -> String {
    let describe = |codec: &CodecSpec| call(&codec.name, codec.configuration.iter().flatten());
    Vec::from_iter(codecs.iter().map(describe)).join(" > ")
}

/// `name(key=value, ...)`, or only the name if there are no settings.
fn call<'a>(name: &str, settings: impl IntoIterator<Item = (&'a String, &'a Json)>) -> String {
    let settings =
        Vec::from_iter(settings.into_iter().map(|(key, value)| format!("{key}={}", bare(value))));
    if settings.is_empty() { name.to_owned() } else { format!("{name}({})", settings.join(", ")) }
}
