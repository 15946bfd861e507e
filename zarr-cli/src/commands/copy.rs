use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use zarr_array::store::ZipWriter;
use zarr_array::tools::{self, CopyOptions};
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
        let rank = self.layout.rank();
        if let Some(rank) = rank {
            require_array_of_rank(&source, rank)?;
        }
        let change = |array: &Array, mut builder: ArrayBuilder| {
            let is_single = array.location().path() == source.path();
            if is_single || rank == Some(array.shape().len()) {
                builder = self.layout.apply_grid(builder);
            }
            self.layout.apply_codecs(builder)
        };
        let mut options = CopyOptions::default();
        options.zarr_format = self.layout.zarr_format();
        options.memory = self.memory;
        options.overwrite = self.overwrite;
        options.resume = self.resume;
        options.layout = self.layout.changes_arrays().then_some(&change as _);
        options.scratch = self.scratch.clone().unwrap_or(options.scratch);

        if !is_archive(&self.destination) {
            return copy(&source, &access.locate_new(&self.destination)?, &options);
        }
        let archive = self.create_archive()?;
        let destination = Location::new(archive.store().clone())
            .with_options(|options| access.configure(options));
        copy(&source, &destination, &options)?;
        Ok(archive.finish()?)
    }

    fn create_archive(&self) -> Result<ZipWriter> {
        let path = &self.destination;
        ensure!(!self.resume, "a copy into an archive cannot be resumed");
        ensure!(self.overwrite || !path.exists(), "{path:?} exists already");
        let holds_source = self.source.ancestors().any(|above| is_same_file(above, path));
        ensure!(!holds_source, "the source is in {path:?}");
        Ok(ZipWriter::create(path)?)
    }
}

fn copy(source: &Location, destination: &Location, options: &CopyOptions) -> Result<()> {
    let remarks = with_progress(|progress| tools::copy_at(source, destination, options, progress))?;
    for remark in remarks {
        let _ = writeln!(io::stderr(), "zarrkit: {}", escaped(&remark));
    }
    Ok(())
}

/// A grid that would apply to no array is a mistake.
fn require_array_of_rank(source: &Location, rank: usize) -> Result<()> {
    let mut members = tools::members(source)?;
    for member in &members {
        // Of a single array, the copy itself says what is wrong.
        let fits = |array: &Array| member.path.is_empty() || array.shape().len() == rank;
        if matches!(&member.node, Ok(Node::Array(array)) if fits(array)) {
            return Ok(());
        }
    }
    // If the root itself does not open, that is the thing to say.
    members.swap_remove(0).node?;
    bail!("no array in the group has {rank} axes")
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    matches!((first.canonicalize(), second.canonicalize()), (Ok(first), Ok(second)) if first == second)
}
