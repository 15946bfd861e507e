use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::tools::{self, ShardEntry};
use zarr_array::{Error, Json};

use crate::access::Access;
use crate::describe;
use crate::print::escaped;
use crate::subject::Subject;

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
        let node = Subject::open(&access.locate(&self.path)?)?;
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
        let location = access.locate(&self.path)?;
        let mut nodes: Vec<_> = tools::members(&location)?
            .into_iter()
            .map(|member| (member.path.clone(), Subject::of(member)))
            .collect();
        if nodes.first().is_some_and(|(_, root)| root.is_err()) {
            return Ok(nodes.swap_remove(0).1.map(drop)?);
        }
        if self.detail.json {
            let describe = |(path, node): &(String, Result<Subject, Error>)| {
                let described = match node {
                    Ok(node) => describe::json(node, self.detail.stats)?,
                    Err(error) => Json::object([("error", error.to_string().into())]),
                };
                Ok((format!("/{path}"), described))
            };
            return print_json(Json::object(
                nodes.iter().map(describe).collect::<Result<Vec<_>>>()?,
            ));
        }
        let mut summaries = Vec::new();
        let mut seen = HashSet::new();
        for (path, node) in &nodes {
            for folder in path.match_indices('/').map(|(at, _)| &path[..at]) {
                if seen.insert(folder) {
                    summaries.push((folder, "  a folder with no document".to_owned()));
                }
            }
            seen.insert(path);
            summaries.push(match node {
                Ok(node) => (path, describe::summary(node, self.detail.stats)?),
                Err(error) => (path, format!("  cannot be opened: {error}")),
            });
        }
        print_lines(branches(&location.to_string(), &summaries))
    }
}

/// A line for each path and its summary. Each folder comes just before what is in it.
fn branches(root: &str, summaries: &[(&str, String)]) -> Vec<String> {
    fn split(path: &str) -> (&str, &str) {
        path.rsplit_once('/').unwrap_or(("", path))
    }
    let last_child: HashMap<&str, &str> =
        summaries.iter().map(|(path, _)| (split(path).0, *path)).collect();
    let is_last = |path: &str| last_child.get(split(path).0) == Some(&path);
    let line = |(path, summary): &(&str, String)| {
        if path.is_empty() {
            return format!("{root}{summary}");
        }
        let indent: String = path
            .match_indices('/')
            .map(|(at, _)| if is_last(&path[..at]) { "    " } else { "│   " })
            .collect();
        let fork = if is_last(path) { "└──" } else { "├──" };
        format!("{indent}{fork} {}{summary}", split(path).1)
    };
    summaries.iter().map(line).collect()
}
