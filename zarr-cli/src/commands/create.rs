use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use zarr_array::{Array, DataType, Json};

use crate::access::Access;
use crate::layout::Layout;
use crate::npy::Npy;
use crate::syntax::{self, List};

/// Create an array
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit create t.zarr --shape 731,180,360 --dtype float32 --chunks 1,90,90 --shards months:2020-01-01,180,360
  zarrkit create image.zarr --from image.npy --chunks 256,256 --compressor blosc:cname=lz4
  zarrkit create empty.zarr --like image.zarr")]
#[command(group(clap::ArgGroup::new("source").required(true).args(["like", "from", "shape"])))]
pub struct Create {
    path: PathBuf,
    /// Take all the metadata of this array, and none of its data
    #[arg(long, value_name = "OTHER", conflicts_with_all = ["Layout", "dtype", "fill_value", "dimension_names"])]
    like: Option<PathBuf>,
    /// Take the shape, the type and the data of this .npy file
    #[arg(long, value_name = "IN.npy", conflicts_with = "dtype")]
    from: Option<PathBuf>,
    /// The length of each axis, such as 731,180,360
    #[arg(long, value_parser = syntax::shape, requires = "dtype")]
    shape: Option<List<u64>>,
    /// The data type, such as float32, uint16, string, U8 or datetime64[s]
    #[arg(long)]
    dtype: Option<DataType>,
    /// What unwritten cells read as, such as -1 or NaN
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    fill_value: Option<String>,
    /// A name for each axis, such as time,lat,lon
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    dimension_names: Option<Vec<String>>,
    /// Replace an array or group that is there
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    layout: Layout,
}

impl Create {
    pub fn run(self, access: &Access) -> Result<()> {
        let location = access.locate_new(&self.path)?;
        if let Some(other) = &self.like {
            let create = if self.overwrite { Array::overwrite } else { Array::create_with };
            create(location, access.array(other)?.metadata().clone())?;
            return Ok(());
        }
        let data = self.from.as_deref().map(|path| Npy::read(path, None)).transpose()?;
        let described = data.as_ref().map(|data| (data.shape(), data.data_type().clone()));
        let (shape, data_type) = described
            .or(self.shape.map(|List(shape)| shape).zip(self.dtype))
            .context("no shape is given")?;

        let mut builder =
            self.layout
                .apply_codecs(self.layout.apply_grid(
                    Array::builder(shape, data_type.clone()).overwrite(self.overwrite),
                ));
        if let Some(text) = self.fill_value {
            let is_text = matches!(data_type, DataType::String | DataType::Utf32(_));
            builder = builder.fill_value(match text.as_str() {
                _ if is_text => Json::String(text),
                _ if matches!(
                    data_type,
                    DataType::Bytes | DataType::NullTerminated(_) | DataType::Raw(_)
                ) =>
                {
                    text.into_bytes().into()
                }
                "True" | "False" => (text == "True").into(),
                _ => syntax::value(&text)?,
            });
        }
        if let Some(names) = &self.dimension_names {
            builder = builder.dimension_names(
                names.iter().map(|name| Some(name.trim()).filter(|name| !name.is_empty())),
            );
        }
        let array = builder.create(location)?;
        data.map_or(Ok(()), |data| Ok(array.write(.., data.view()?)?))
    }
}
