use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use zarr_array::Error;
use zarr_array::tools::{self, Finding, Problem};

use crate::access::Access;
use crate::print::escaped;
use crate::progress::with_progress;

/// Decode everything under a node, and list what is amiss. Exit 1 on damage
#[derive(Args)]
#[command(
    after_help = "Stray keys, leftover lock files and stale consolidated metadata are listed, and are not damage.

Example:\n  zarrkit verify data.zarr"
)]
pub struct Verify {
    path: PathBuf,
}

impl Verify {
    pub fn run(self, access: &Access) -> Result<()> {
        let node = access.node(&self.path)?;
        let (findings, mut out) =
            (with_progress(|progress| tools::verify(&node, progress))?, io::stdout().lock());
        let damaged = findings
            .iter()
            .filter(|finding| matches!(finding.problem, Problem::Damaged(_) | Problem::Unopened(_)))
            .count();
        let printed = findings.iter().try_for_each(|Finding { key, problem, .. }| {
            let line = match problem {
                Problem::Damaged(Error::Chunk { cause, .. }) => format!("damaged  {key}: {cause}"),
                Problem::Damaged(error) => format!("damaged  {key}: {error}"),
                Problem::Unopened(error) => format!("unopened {key}: {error}"),
                Problem::LeftoverLock => format!("lock     {key}"),
                Problem::StaleConsolidated => {
                    format!("stale    {key}: the consolidated metadata differs")
                }
                _ => format!("stray    {key}"),
            };
            writeln!(out, "{}", escaped(&line))
        });
        // A closed pipe must not hide the verdict.
        ensure!(damaged == 0, "{damaged} damaged or not opened");
        Ok(printed.and_then(|()| writeln!(out, "no damage"))?)
    }
}

/// Compare the metadata and values of two arrays or hierarchies. Exit 1 on a difference
#[derive(Args)]
#[command(after_help = "Formats, chunks and codecs may differ, unless --bytes is given.

Example:\n  zarrkit diff maps.zarr series.zarr")]
pub struct Diff {
    first: PathBuf,
    second: PathBuf,
    /// Compare the stored keys and bytes
    #[arg(long)]
    bytes: bool,
}

impl Diff {
    pub fn run(self, access: &Access) -> Result<()> {
        let (first, second) = (access.node(&self.first)?, access.node(&self.second)?);
        let differences = with_progress(|progress| {
            if self.bytes {
                tools::diff_bytes(first.location(), second.location(), progress)
            } else {
                tools::diff(&first, &second, progress)
            }
        })?;
        let printed = differences.iter().try_for_each(|found| {
            writeln!(
                io::stdout(),
                "{}",
                escaped(&format!("/{}: {}", found.path, found.description))
            )
        });
        ensure!(differences.is_empty(), "they differ");
        Ok(printed?)
    }
}
