use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use zarr_array::{CodecSpec, ZarrFormat};
use zarr_dataset::Cut;
use zarr_image::{ImageOptions, Method, Scale};

use crate::access::Access;
use crate::print::remark;
use crate::progress::with_progress;
use crate::syntax;

/// Make an OME-Zarr image with all its levels of resolution
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit pyramid slide.zarr slide.ome.zarr --axes c,y,x --scale 0.25,0.25 --unit um
  zarrkit pyramid old.ome.zarr new.ome.zarr --chunks 64,64,64 --shards 256,256,256
  zarrkit pyramid nuclei.zarr new.ome.zarr/labels/nuclei

What you do not give stays as in the source. The last example attaches a segmentation to an
image, with the same axes and levels.")]
pub struct Pyramid {
    /// An array, or an OME-Zarr image
    source: PathBuf,
    /// Where the new image goes
    destination: PathBuf,
    /// The source's axes, such as c,y,x or tzyx. The image has them in OME's order
    #[arg(long, value_name = "NAMES")]
    axes: Option<String>,
    /// The size of a cell, such as 2,0.5,0.5 for z,y,x, or by name: z=2,t=30
    #[arg(long, value_name = "SIZES", value_parser = scale, allow_hyphen_values = true)]
    scale: Option<Scale>,
    /// The centre of the first cell, such as the stage's position, written like --scale
    #[arg(long, value_name = "POSITION", value_parser = scale, allow_hyphen_values = true)]
    translation: Option<Scale>,
    /// The unit of the spatial axes, such as micrometer or um
    #[arg(long)]
    unit: Option<String>,
    /// The unit of the time axis, such as second or ms
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<String>,
    /// The name of each channel
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    channels: Option<Vec<String>>,
    /// The colour of each channel, such as blue,FF8000
    #[arg(long, value_name = "COLORS", value_delimiter = ',')]
    colors: Option<Vec<String>>,
    /// The number of levels [default: at least 2, down to 256 cells a side]
    #[arg(long, value_name = "N")]
    levels: Option<usize>,
    /// How cells are merged: mean, mode or nearest [default: mean, and for labels mode]
    #[arg(long)]
    method: Option<Method>,
    /// The source is a segmentation, whose values must not be averaged
    #[arg(long)]
    labels: bool,
    /// 3 writes OME-Zarr 0.5, and 2 writes 0.4 [default: 3]
    #[arg(long, value_name = "2|3", value_parser = syntax::zarr_format)]
    zarr_format: Option<ZarrFormat>,
    /// The chunk shape, for the source's axes or by name, such as 1,512,512 or y=512,x=512
    #[arg(long, value_name = "SHAPE", value_parser = syntax::cut)]
    chunks: Option<Cut>,
    /// The shard shape, written like --chunks, or `none`
    #[arg(long, value_name = "SHAPE", value_parser = syntax::cut)]
    shards: Option<Cut>,
    /// A compressor, such as zstd:3 or none. Repeat it for more [default: the source's, or zstd]
    #[arg(long, value_name = "CODEC", value_parser = syntax::codec)]
    compressor: Option<Vec<CodecSpec>>,
    /// The most memory for values and chunks
    #[arg(long, value_name = "SIZE", value_parser = syntax::size, default_value = "512MiB")]
    memory: u64,
    /// The folder for data that does not fit in --memory [default: the system's]
    #[arg(long, value_name = "FOLDER")]
    scratch: Option<PathBuf>,
    /// Replace an array or a group that is there
    #[arg(long)]
    overwrite: bool,
}

impl Pyramid {
    pub fn run(self, access: &Access) -> Result<()> {
        let [to_source, to_destination] = access.sides(&self.source, &self.destination)?;
        let source = to_source.node(&self.source)?;
        let destination = to_destination.locate_new(&self.destination)?.with_options(|options| {
            options.memory = self.memory;
            options.scratch = self.scratch.clone();
        });
        let options = self.into_options();
        let remarks =
            with_progress(|| zarr_image::pyramid(source.location(), &destination, &options))?;
        remarks.iter().for_each(|text| remark(text));
        Ok(())
    }

    fn into_options(self) -> ImageOptions {
        let mut options = ImageOptions::default();
        options.axes = self.axes;
        options.scale = self.scale;
        options.translation = self.translation;
        options.colors = self.colors;
        options.unit = self.unit;
        options.time_unit = self.time_unit;
        options.channels =
            self.channels.map(|names| names.iter().map(|name| name.trim().into()).collect());
        options.levels = self.levels;
        options.method = self.method;
        options.is_labels = self.labels;
        options.zarr_format = self.zarr_format;
        options.layout.chunks = self.chunks;
        options.layout.shards = self.shards;
        options.compressors = self
            .compressor
            .map(|codecs| codecs.into_iter().filter(|codec| codec.name != "none").collect());
        options.overwrite = self.overwrite;
        options
    }
}

fn scale(text: &str) -> Result<Scale> {
    let number =
        |text: &str| text.parse().ok().with_context(|| format!("{text:?} is not a number"));
    if !text.contains('=') {
        return syntax::list(text)
            .into_iter()
            .map(number)
            .collect::<Result<_>>()
            .map(Scale::ByAxis);
    }
    let named =
        syntax::by_name(text)?.into_iter().map(|(name, text)| Ok((name.into(), number(text)?)));
    named.collect::<Result<_>>().map(Scale::ByName)
}
