use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::tools::{self, ShardEntry};
use zarr_array::{Json, Node};

use crate::access::Access;
use crate::describe;
use crate::print::escaped;

#[derive(Args)]
struct Detail {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    /// Also list the store, for the stored size, the ratio and the chunks present
    #[arg(long)]
    stats: bool,
}

/// Describe an array or a group
#[derive(Args)]
#[command(
    after_help = "Examples:\n  zarrkit info t.zarr --stats\n  zarrkit info t.zarr --shard c/0/0/0"
)]
pub struct Info {
    path: PathBuf,
    #[command(flatten)]
    detail: Detail,
    /// Show the index of the shard with this key
    #[arg(long, value_name = "KEY", conflicts_with = "stats")]
    shard: Option<String>,
}

fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", escaped(&line)))?;
    Ok(out.flush()?)
}

fn print_json(json: Json) -> Result<()> {
    Ok(writeln!(io::stdout(), "{json:#}")?)
}

impl Info {
    pub fn run(self, access: &Access) -> Result<()> {
        if let Some(key) = &self.shard {
            return print_index(
                tools::shard_entries(&access.array(&self.path)?, key)?,
                self.detail.json,
            );
        }
        let node = access.node(&self.path)?;
        if self.detail.json {
            return print_json(describe::json(&node, self.detail.stats)?);
        }
        print_lines(
            describe::rows(&node, self.detail.stats)?
                .into_iter()
                .map(|(label, value)| format!("{label:<12}{value}")),
        )
    }
}

fn print_index(entries: Vec<ShardEntry>, as_json: bool) -> Result<()> {
    if as_json {
        let entry = |ShardEntry { chunk, bytes, .. }| {
            let range = bytes.as_ref().ok().cloned().flatten();
            let (offset, length) = (
                range.as_ref().map(|range| range.start),
                range.map(|range| range.end - range.start),
            );
            let damage = bytes.err().map(|error| ("damage", error.to_string().into()));
            Json::object(
                [("chunk", chunk.into()), ("offset", offset.into()), ("length", length.into())]
                    .into_iter()
                    .chain(damage),
            )
        };
        return print_json(entries.into_iter().map(entry).collect());
    }
    let width = entries.last().map_or(0, |last| format!("{:?}", last.chunk).len()).max(5);
    let line = |ShardEntry { chunk, bytes, .. }| match (format!("{chunk:?}"), bytes) {
        (chunk, Ok(Some(range))) => {
            format!("{chunk:width$} {:>12} {:>10}", range.start, range.end - range.start)
        }
        (chunk, Ok(None)) => format!("{chunk:width$} {:>12}", "absent"),
        (_, Err(error)) => error.to_string(),
    };
    print_lines(
        [format!("{:width$} {:>12} {:>10}", "chunk", "offset", "length")]
            .into_iter()
            .chain(entries.into_iter().map(line)),
    )
}

/// List the arrays and groups under a node
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit tree data.zarr --stats")]
pub struct Tree {
    path: PathBuf,
    #[command(flatten)]
    detail: Detail,
}

impl Tree {
    pub fn run(self, access: &Access) -> Result<()> {
        let (root, stats) = (access.node(&self.path)?, self.detail.stats);
        let below = if let Node::Group(group) = &root { group.walk()? } else { Vec::new() };
        if self.detail.json {
            let nodes = [(String::new(), Ok(root))].into_iter().chain(below).map(|(path, node)| {
                let described = node.map_or_else(
                    |error| Ok(Json::object([("error", error.to_string().into())])),
                    |node| describe::json(&node, stats),
                );
                Ok((format!("/{path}"), described?))
            });
            return print_json(Json::object(nodes.collect::<Result<Vec<_>>>()?));
        }
        let parent = |path: &str| path.rsplit_once('/').map_or("", |(parent, _)| parent).to_owned();
        let last_child: std::collections::HashMap<String, &str> =
            below.iter().map(|(path, _)| (parent(path), path.as_str())).collect();
        let is_last = |path: &str| last_child.get(&parent(path)) == Some(&path);
        let mut lines = vec![format!("{}{}", root.location(), describe::summary(&root, stats)?)];
        for (path, node) in &below {
            let indent: String = path
                .match_indices('/')
                .map(|(at, _)| if is_last(&path[..at]) { "    " } else { "│   " })
                .collect();
            let summary = node.as_ref().map_or_else(
                |error| Ok(format!("  cannot be opened: {error}")),
                |node| describe::summary(node, stats),
            )?;
            let name = path.rsplit('/').next().unwrap_or(path);
            lines.push(format!(
                "{indent}{} {name}{summary}",
                if is_last(path) { "└──" } else { "├──" }
            ));
        }
        print_lines(lines)
    }
}
