use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use zarr_array::{Array, CodecSpec, DataType, Json};
use zarr_dataset::Codecs;

use crate::access::Access;
use crate::layout::{AXIS_HELP, Layout};
use crate::npy::Npy;
use crate::print;
use crate::syntax::{self, List};

/// Create an array, empty or from a .npy file
#[derive(Args)]
#[command(after_help = format!("Examples:
  zarrkit create t.zarr --shape 731,180,360 --dtype float32 --chunks 1,90,90 --shards 32,180,360
  zarrkit create t.zarr --shape 0,180,360 --dtype int16 --chunks 1,90,90 --shards months:2020-01-01,180,360
  zarrkit create image.zarr --from image.npy --chunks 256,256 --compressor blosc:cname=lz4
  zarrkit create empty.zarr --like image.zarr

{AXIS_HELP}"))]
#[command(group(clap::ArgGroup::new("source").required(true).args(["like", "from", "shape"])))]
pub struct Create {
    /// Where the array goes
    path: PathBuf,
    /// Take all the metadata of this array, and none of its data
    #[arg(long, value_name = "OTHER", conflicts_with_all = ["Layout", "dtype", "fill_value", "dimension_names"])]
    pub(super) like: Option<PathBuf>,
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
        let [to_other, access] =
            access.sides(self.like.as_ref().unwrap_or(&self.path), &self.path)?;
        let location = access.locate_new(&self.path)?;
        zarr_tools::check_name(&location)?;
        if let Some(other) = &self.like {
            let create = if self.overwrite { Array::overwrite } else { Array::create_with };
            let metadata = to_other.array(other)?.metadata().clone();
            create(location, metadata)?.warning().into_iter().for_each(print::remark);
            return Ok(());
        }
        let data = self.from.as_deref().map(|path| Npy::read(path, None)).transpose()?;
        let (shape, data_type) = match (&data, self.shape, self.dtype) {
            (Some(data), ..) => (data.shape(), data.data_type().clone()),
            (None, Some(List(shape)), Some(data_type)) => (shape, data_type),
            _ => bail!("no shape is given"),
        };

        let names = self.dimension_names.iter().flatten().map(|name| name.trim());
        let names = Vec::from_iter(names.map(|name| (!name.is_empty()).then(|| name.to_owned())));
        let mut builder = Array::builder(&shape, data_type.clone()).overwrite(self.overwrite);
        builder = self.layout.grid().apply(builder, &shape, &names)?;
        builder = self.layout.apply_encoding(self.layout.apply_shard_settings(builder));
        if let Some(compressors) = for_one_array(self.layout.compressors())? {
            builder = builder.compressors(compressors);
        }
        if let Some(filters) = for_one_array(self.layout.filters())? {
            builder = builder.filters(filters);
        }
        if let Some(text) = self.fill_value {
            builder = builder.fill_value(fill_value(text, &data_type)?);
        }
        if self.dimension_names.is_some() {
            builder = builder.dimension_names(names.iter().map(Option::as_deref));
        }
        let array = match data {
            Some(data) => builder.create_from(location, data.view()?)?,
            None => builder.create(location)?,
        };
        array.warning().into_iter().for_each(print::remark);
        Ok(())
    }
}

fn for_one_array(codecs: Codecs) -> Result<Option<Vec<CodecSpec>>> {
    if let Some((name, _)) = codecs.named.first() {
        bail!(
            "{name:?} before the `=` would be a variable; a codec's settings follow a colon, as in zstd:level=3"
        );
    }
    Ok(codecs.all)
}

/// For an array of text or bytes, what is typed is the value, even if it looks like JSON.
fn fill_value(text: String, data_type: &DataType) -> Result<Json> {
    Ok(match data_type {
        DataType::String | DataType::Utf32(_) => text.into(),
        DataType::Bytes | DataType::NullTerminated(_) | DataType::Raw(_) => {
            text.into_bytes().into()
        }
        _ if text == "True" || text == "False" => (text == "True").into(),
        _ => syntax::value(&text)?,
    })
}
