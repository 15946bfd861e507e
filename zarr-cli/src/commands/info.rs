use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::{Error, Json};
use zarr_tools::{ShardEntry, Usage};

use crate::access::Access;
use crate::print::escaped;
use crate::subject::Subject;
use crate::{describe, header, levels};

#[derive(Args)]
struct Detail {
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    /// Add the stored size, the compression ratio and the number of objects
    #[arg(long)]
    stats: bool,
}

/// Describe an array, a group, a dataset or an image
#[derive(Args)]
#[command(
    after_help = "Examples:\n  zarrkit info t.zarr --stats\n  zarrkit info day.nc\n  zarrkit info t.zarr --shard c/0/0/0"
)]
pub struct Info {
    /// The array, group or file to describe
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

pub(super) fn print_json(json: Json) -> Result<()> {
    Ok(writeln!(io::stdout(), "{json:#}")?)
}

impl Info {
    pub fn run(self, access: &Access) -> Result<()> {
        if let Some(key) = &self.shard {
            let entries = zarr_tools::shard_entries(&access.array(&self.path)?, key)?;
            if self.detail.json {
                return print_json(entries.iter().map(entry_json).collect());
            }
            return print_index(&entries);
        }
        let node = access.read(&self.path, Subject::open)?;
        let usage = describe::usages([Some(&node)].into_iter(), self.detail.stats)?[0];
        if self.detail.json {
            return print_json(describe::json(&node, usage)?);
        }
        let mut rows = levels::rows(&node, self.detail.stats)?;
        if rows.is_empty()
            && let Some(lines) = header::of_dataset(&node, self.detail.stats)?
        {
            return print_lines(lines);
        }
        rows.extend(describe::rows(&node, usage)?);
        print_lines(rows.into_iter().map(|(label, value)| format!("{label:<12}{value}")))
    }
}

fn entry_json(ShardEntry { chunk, bytes, .. }: &ShardEntry) -> Json {
    let range = bytes.as_ref().ok().and_then(Option::as_ref);
    let mut fields = vec![
        ("chunk", chunk.clone().into()),
        ("offset", range.map(|range| range.start).into()),
        ("length", range.map(|range| range.end - range.start).into()),
    ];
    if let Err(error) = bytes {
        fields.push(("damage", error.to_string().into()));
    }
    Json::object(fields)
}

fn print_index(entries: &[ShardEntry]) -> Result<()> {
    let width = entries.last().map_or(0, |last| format!("{:?}", last.chunk).len()).max(5);
    let heading = format!("{:width$} {:>12} {:>10}", "chunk", "offset", "length");
    print_lines([heading].into_iter().chain(entries.iter().map(|entry| entry_line(entry, width))))
}

fn entry_line(ShardEntry { chunk, bytes, .. }: &ShardEntry, width: usize) -> String {
    let chunk = format!("{chunk:?}");
    match bytes {
        Ok(Some(range)) => {
            format!("{chunk:width$} {:>12} {:>10}", range.start, range.end - range.start)
        }
        Ok(None) => format!("{chunk:width$} {:>12}", "absent"),
        Err(error) => error.to_string(),
    }
}

/// List all arrays and groups within a group
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit tree data.zarr --stats")]
pub struct Tree {
    /// The group to list
    path: PathBuf,
    #[command(flatten)]
    detail: Detail,
}

/// A node's path below the root, and the node if it opens.
type Found = (String, Result<Subject, Error>);

impl Tree {
    pub fn run(self, access: &Access) -> Result<()> {
        let (name, members) = access.read(&self.path, |location| {
            Ok((location.to_string(), zarr_tools::members(location)?))
        })?;
        let mut nodes: Vec<Found> = Vec::new();
        for member in members {
            let path = member.path.clone();
            match Subject::of(member) {
                Err(error) if nodes.is_empty() => return Err(error.into()),
                node => nodes.push((path, node)),
            }
        }
        if self.detail.json {
            return print_json(self.json(&nodes)?);
        }
        print_lines(branches(&name, &self.summaries(&nodes)?))
    }

    fn usages(&self, nodes: &[Found]) -> Result<Vec<Option<Usage>>> {
        describe::usages(nodes.iter().map(|(_, node)| node.as_ref().ok()), self.detail.stats)
    }

    fn json(&self, nodes: &[Found]) -> Result<Json> {
        let mut entries = Vec::new();
        for ((path, node), usage) in nodes.iter().zip(self.usages(nodes)?) {
            let described = match node {
                Ok(node) => describe::json(node, usage)?,
                Err(error) => Json::object([("error", error.to_string().into())]),
            };
            entries.push((format!("/{path}"), described));
        }
        Ok(Json::object(entries))
    }

    /// The path and the summary of each node, and of each folder on the way to one.
    fn summaries<'a>(&self, nodes: &'a [Found]) -> Result<Vec<(&'a str, String)>> {
        let mut summaries = Vec::new();
        let mut seen = HashSet::new();
        for ((path, node), usage) in nodes.iter().zip(self.usages(nodes)?) {
            for folder in folders_above(path) {
                if seen.insert(folder) {
                    summaries.push((folder, "  a folder with no document".to_owned()));
                }
            }
            seen.insert(path);
            let summary = match node {
                Ok(node) => describe::summary(node, usage)?,
                Err(error) => format!("  cannot be opened: {error}"),
            };
            summaries.push((path, summary));
        }
        Ok(summaries)
    }
}

/// Outermost first, and without the root.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

fn parent_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A line for each path and its summary. Each folder comes just before what is in it.
fn branches(root: &str, summaries: &[(&str, String)]) -> Vec<String> {
    let last_child: HashMap<&str, &str> =
        summaries.iter().map(|(path, _)| (parent_and_name(path).0, *path)).collect();
    let is_last = |path: &str| last_child.get(parent_and_name(path).0) == Some(&path);
    let mut lines = Vec::new();
    for (path, summary) in summaries {
        if path.is_empty() {
            lines.push(format!("{root}{summary}"));
            continue;
        }
        let indent: String = folders_above(path)
            .map(|folder| if is_last(folder) { "    " } else { "│   " })
            .collect();
        let fork = if is_last(path) { "└──" } else { "├──" };
        let (_, name) = parent_and_name(path);
        lines.push(format!("{indent}{fork} {name}{summary}"));
    }
    lines
}
