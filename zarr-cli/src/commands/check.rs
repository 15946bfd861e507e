use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::access::Access;
use crate::print::escaped;
use crate::progress::with_progress;

/// Decode everything under a node, and list what is amiss. Exit 1 on damage
#[derive(Args)]
#[command(
    after_help = "Stray keys, leftover lock files, stale consolidated metadata and odd metadata that does not
keep values from being read are listed, and are not damage. Attributes that do not parse are,
and so is OME metadata that disagrees with the arrays.

Example:\n  zarrkit verify data.zarr"
)]
pub struct Verify {
    path: PathBuf,
}

impl Verify {
    pub fn run(self, access: &Access) -> Result<()> {
        let findings = access
            .read(&self.path, |location| Ok(with_progress(|| zarr_image::verify(location))?))?;
        let damaged = findings.iter().filter(|finding| finding.problem.is_damage()).count();
        let mut out = io::stdout().lock();
        let printed =
            findings.iter().try_for_each(|found| writeln!(out, "{}", escaped(&found.to_string())));
        // A closed pipe must not hide the verdict.
        ensure!(damaged == 0, "{damaged} damaged or not opened");
        printed?;
        Ok(writeln!(out, "no damage")?)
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
        let [to_first, to_second] = access.sides(&self.first, &self.second)?;
        let diff = if self.bytes { zarr_tools::diff_bytes } else { zarr_tools::diff };
        let differences = to_first.read(&self.first, |first| {
            to_second.read(&self.second, |second| {
                Ok(with_progress(|| diff(first.clone(), second.clone()))?)
            })
        })?;
        let printed = differences.iter().try_for_each(|found| {
            let line = found.to_string();
            writeln!(io::stdout(), "{}", escaped(&line))
        });
        ensure!(differences.is_empty(), "they differ");
        Ok(printed?)
    }
}
