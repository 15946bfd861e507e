use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::grid::{Edges, Run};
use zarr_array::meta::{Encoding, Object};
use zarr_array::{Array, CodecSpec, Group, Json, Node, ZarrFormat};

use crate::access::Access;
use crate::print::{self, escaped};

/// Describe an array or a group
#[derive(Args)]
pub struct Info {
    path: PathBuf,
    /// Print the metadata as JSON
    #[arg(long)]
    json: bool,
}

type Rows = Vec<(&'static str, String)>;

impl Info {
    pub fn run(self, access: &Access) -> Result<()> {
        let (node, mut out) = (Node::open(access.locate(&self.path)?)?, io::stdout().lock());
        if self.json {
            return Ok(writeln!(out, "{:#}", Json::from(document(&node)))?);
        }
        let mut rows = match &node {
            Node::Array(array) => array_rows(array),
            Node::Group(group) => group_rows(group),
        };
        for (at, (name, value)) in node.attributes().iter().enumerate() {
            let value = value.as_str().map_or_else(|| value.excerpt(), |text| format!("{text:?}"));
            rows.push((if at == 0 { "attributes" } else { "" }, format!("{name} = {value}")));
        }
        Ok(rows
            .iter()
            .try_for_each(|(label, value)| writeln!(out, "{label:<12}{}", escaped(value)))?)
    }
}

/// The stored document, with the fields that v2 keeps elsewhere or leaves implied.
fn document(node: &Node) -> Object {
    let (document, kind) = match node {
        Node::Array(array) => (array.metadata().to_json(), "array"),
        Node::Group(group) => (group.metadata().to_json(), "group"),
    };
    let mut fields = document.as_object().cloned().unwrap_or_default();
    fields.insert("attributes".into(), node.attributes().clone().into());
    fields.insert("node_type".into(), kind.into());
    fields
}

fn format_name(format: ZarrFormat) -> &'static str {
    if format == ZarrFormat::V2 { "Zarr v2" } else { "Zarr v3" }
}

fn group_rows(group: &Group) -> Rows {
    vec![("group", format_name(group.metadata().format).into())]
}

fn array_rows(array: &Array) -> Rows {
    let metadata = array.metadata();
    let mut rows =
        vec![("array", format_name(metadata.format()).to_owned()), ("shape", axes(array.shape()))];
    rows.extend(metadata.dimension_names.as_ref().map(|names| {
        ("dimensions", axes(names.iter().map(|name| name.as_deref().unwrap_or("_"))))
    }));
    rows.push(("data type", array.data_type().to_string()));
    rows.push((
        "fill value",
        metadata
            .fill_value
            .as_ref()
            .map_or("none".into(), |fill| print::text(array.data_type(), fill)),
    ));

    let mut grid = axes(metadata.grid.axes.iter().map(edges));
    let mut codecs = match &metadata.encoding {
        Encoding::V3 { codecs } => codecs.clone(),
        Encoding::V2 { byte_order, fortran_order, filters, compressor } => {
            let layout =
                CodecSpec::new("bytes").with("dtype", array.data_type().to_numpy(byte_order));
            let layout = layout.with("order", if *fortran_order { "F" } else { "C" });
            [layout].into_iter().chain(filters.iter().chain(compressor).cloned()).collect()
        }
    };
    while let Some(shard) = codecs.iter().find(|codec| codec.name == "sharding_indexed").cloned() {
        rows.push(("shards", grid));
        rows.extend((codecs.len() > 1).then(|| ("codecs", codec_list(&codecs))));
        let list = |key| shard.get(key).and_then(Json::as_array).unwrap_or_default();
        grid = axes(list("chunk_shape"));
        codecs = list("codecs")
            .iter()
            .filter_map(|codec| CodecSpec::from_v3(codec.clone()).ok())
            .collect();
    }
    rows.extend([("chunks", grid), ("codecs", codec_list(&codecs))]);
    rows
}

fn axes(axes: impl IntoIterator<Item = impl ToString>) -> String {
    let axes: Vec<String> = axes.into_iter().map(|axis| axis.to_string()).collect();
    if axes.is_empty() { "()".into() } else { axes.join(", ") }
}

fn edges(edges: &Edges) -> String {
    let list =
        |runs: &[Run]| {
            let each = runs.iter().map(|Run { size, count }| {
                if *count == 1 { size.to_string() } else { format!("{size}x{count}") }
            });
            each.collect::<Vec<_>>().join(",")
        };
    match edges {
        Edges::Fixed(size) => size.to_string(),
        Edges::Runs(runs) if runs.len() <= 8 => format!("[{}]", list(runs)),
        Edges::Runs(runs) => {
            let count: u64 = runs.iter().map(|run| run.count).sum();
            format!("[{},...,{}] ({count} edges)", list(&runs[..4]), list(&runs[runs.len() - 2..]))
        }
    }
}

fn codec_list(codecs: &[CodecSpec]) -> String {
    let describe = |codec: &CodecSpec| {
        let settings =
            codec.configuration.iter().flatten().filter(|_| codec.name != "sharding_indexed");
        let settings: Vec<String> = settings
            .map(|(key, value)| {
                format!("{key}={}", value.as_str().map_or_else(|| value.excerpt(), str::to_owned))
            })
            .collect();
        if settings.is_empty() {
            codec.name.clone()
        } else {
            format!("{}({})", codec.name, settings.join(", "))
        }
    };
    codecs.iter().map(describe).collect::<Vec<_>>().join(" > ")
}
