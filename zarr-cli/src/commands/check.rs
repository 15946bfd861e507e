use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::access::Access;
use crate::print::escaped;
use crate::progress::with_progress;

/// Decode every chunk, and list any damage
#[derive(Args)]
#[command(after_help = "Example:
  zarrkit verify data.zarr

The exit status is 1 on damage. That includes attributes that do not parse, and OME metadata
that disagrees with the arrays. Stray keys, leftover lock files, outdated consolidated metadata
and harmless odd metadata are listed too, but are not damage.")]
pub struct Verify {
    /// The array or group to check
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

/// Compare the metadata and values of two arrays or groups
#[derive(Args)]
#[command(after_help = "Example:
  zarrkit diff maps.zarr series.zarr

The exit status is 1 on a difference. Formats, chunks and codecs may differ, unless you give --bytes.")]
pub struct Diff {
    /// An array or a group
    first: PathBuf,
    /// The one to compare it with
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
