use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use zarr_array::store::ZipWriter;
use zarr_array::tools::{self, CopyOptions, Member};
use zarr_array::{Array, ArrayBuilder, Location, Node};

use crate::access::{Access, is_archive};
use crate::layout::Layout;
use crate::print::escaped;
use crate::progress::with_progress;
use crate::syntax;

/// Copy an array or a hierarchy, with other chunks, shards, codecs or format
#[derive(Args)]
#[command(
    after_help = "What is not given stays as it is, except that --chunks alone removes shards. In a hierarchy,
--chunks and --shards apply to the arrays with that many axes. Files beside the arrays are
copied too. A destination that ends in .zip or .ozx is an archive.

Examples:
  zarrkit copy maps.zarr series.zarr --chunks 1460,10,10 --memory 256MiB
  zarrkit copy old.zarr new.zarr --zarr-format 3 --shards months:2020-01-01,180,360
  zarrkit copy data.zarr data.zip"
)]
pub struct Copy {
    source: PathBuf,
    destination: PathBuf,
    /// The memory for values and chunks
    #[arg(long, value_name = "SIZE", value_parser = syntax::size, default_value = "512MiB")]
    memory: u64,
    /// Where an uncompressed intermediate copy goes, if one is needed [default: the system's]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Replace an array, a group or an archive that is there
    #[arg(long)]
    overwrite: bool,
    /// Go on with an interrupted copy. Give the same options as before
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    #[command(flatten)]
    layout: Layout,
}

impl Copy {
    pub fn run(self, access: &Access) -> Result<()> {
        let source = access.locate(&self.source)?;
        // The copy itself says what is wrong, if anything is.
        let is_single = matches!(Node::open(&source), Ok(Node::Array(_)));
        let rank = self.layout.rank();
        if let Some(rank) = rank.filter(|_| !is_single) {
            let fits = |member: &Member| matches!(&member.node, Ok(Node::Array(array)) if array.shape().len() == rank);
            let mut members = tools::members(&source)?;
            if !members.iter().any(fits) {
                members.swap_remove(0).node?;
                bail!("no array in the group has {rank} axes");
            }
        }
        let change = |array: &Array, builder: ArrayBuilder| {
            let regrid = is_single || rank == Some(array.shape().len());
            self.layout.apply_codecs(if regrid { self.layout.apply_grid(builder) } else { builder })
        };
        let mut options = CopyOptions::default();
        (options.zarr_format, options.memory) = (self.layout.zarr_format(), self.memory);
        (options.overwrite, options.resume) = (self.overwrite, self.resume);
        options.layout = self.layout.changes_arrays().then_some(&change as _);
        options.scratch = self.scratch.clone().unwrap_or(options.scratch);

        let copy_to = |destination: &Location| {
            let remarks =
                with_progress(|progress| tools::copy_at(&source, destination, &options, progress))?;
            for remark in remarks {
                let _ = writeln!(io::stderr(), "zarrkit: {}", escaped(&remark));
            }
            anyhow::Ok(())
        };
        let path = &self.destination;
        if !is_archive(path) {
            return copy_to(&access.locate_new(path)?);
        }
        ensure!(!self.resume, "a copy into an archive cannot be resumed");
        ensure!(self.overwrite || !path.exists(), "{path:?} exists already");
        let same = |other: &std::path::Path| {
            other
                .canonicalize()
                .is_ok_and(|other| path.canonicalize().is_ok_and(|path| path == other))
        };
        ensure!(!self.source.ancestors().any(same), "the source is in {path:?}");
        let archive = ZipWriter::create(path)?;
        let destination = Location::new(archive.store().clone())
            .with_options(|options| access.configure(options));
        copy_to(&destination)?;
        Ok(archive.finish()?)
    }
}
