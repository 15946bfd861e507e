use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::Location;
use zarr_dataset::{Changes, Variable};
use zarr_tools::{CopyOptions, CopyPlan, archive_for_copy, is_archive};

use crate::access::Access;
use crate::layout::{AXIS_HELP, Layout};
use crate::picks::Picks;
use crate::print::remark;
use crate::progress::with_progress;
use crate::syntax;

/// Copy, rechunk, convert or cut out an array or a dataset
#[derive(Args)]
#[command(after_help = format!("Examples:
  zarrkit copy maps.zarr series.zarr --chunks 1460,10,10 --memory 256MiB
  zarrkit copy 'daily/*.nc' series.zarr --chunks time=-1,lat=10,lon=10
  zarrkit copy era.zarr january.zarr --vars t --sel time=2024-01,lat=49:47
  zarrkit copy old.zarr new.zarr --zarr-format 3 --shards months:2020-01-01,180,360
  zarrkit copy data.zarr data.zip

What you do not give stays as it is, except that --chunks alone removes shards. In a group,
a shape such as 1,90,90 applies to the arrays with that many axes, and one by name to all
that have such a dimension. A codec can be for one variable: --compressor t=zstd:9.
Other files are copied too. OME-Zarr becomes 0.5 in Zarr v3, and 0.4 in v2.

{AXIS_HELP}"))]
pub struct Copy {
    /// The array or group to copy, or NetCDF files
    source: PathBuf,
    /// Where the copy goes. A name that ends in .zip or .ozx makes an archive
    destination: PathBuf,
    /// The most memory for values and chunks
    #[arg(long, value_name = "SIZE", value_parser = syntax::size, default_value = "512MiB")]
    memory: u64,
    /// The folder for data that does not fit in --memory [default: the system's]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Replace an array, a group or an archive that is there
    #[arg(long)]
    overwrite: bool,
    /// Go on with an interrupted copy. Give the same options as before
    #[arg(long, conflicts_with = "overwrite")]
    resume: bool,
    /// Copy only these variables, with their coordinates
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    vars: Option<Vec<String>>,
    #[command(flatten)]
    picks: Picks,
    #[command(flatten)]
    layout: Layout,
}

impl Copy {
    pub fn run(self, access: &Access) -> Result<()> {
        let [to_source, access] = access.sides(&self.source, &self.destination)?;
        to_source.read(&self.source, |source| self.copy_from(source, &access))
    }

    fn copy_from(&self, source: &Location, access: &Access) -> Result<()> {
        let mut options = CopyOptions::default();
        options.zarr_format = self.layout.zarr_format;
        options.overwrite = self.overwrite;
        options.resume = self.resume;

        if !is_archive(&self.destination) {
            return self.copy(source, &access.locate_new(&self.destination)?, &options);
        }
        let archive = archive_for_copy(source, &self.destination, &options)?;
        let destination = Location::new(archive.store().clone())
            .with_options(|options| access.configure(options));
        self.copy(source, &destination, &options)?;
        Ok(archive.finish()?)
    }

    fn copy(&self, source: &Location, destination: &Location, options: &CopyOptions) -> Result<()> {
        let mut changes = Changes::default();
        changes.variables =
            self.vars.as_ref().map(|all| all.iter().map(|name| name.trim().into()).collect());
        changes.picks = self.picks.all();
        changes.layout = self.layout.grid();
        changes.compressors = self.layout.compressors();
        changes.filters = self.layout.filters();
        let destination = &destination.clone().with_options(|options| {
            options.memory = self.memory;
            options.scratch = self.scratch.clone();
        });
        let mut plan = CopyPlan::new(source, destination, options)?;
        zarr_image::apply_changes(&mut plan, &changes)?;
        if self.layout.has_details() {
            plan.lay_out(|array, mut builder| {
                let is_single = array.location().path() == source.path();
                if is_single || self.layout.is_for(Variable::of(array.clone()).dimensions()) {
                    builder = self.layout.apply_shard_settings(builder);
                }
                self.layout.apply_encoding(builder)
            })?;
        }
        let remarks = with_progress(|| plan.run())?;
        remarks.iter().for_each(|text| remark(text));
        Ok(())
    }
}
