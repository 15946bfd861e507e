//! Codecs for each variable, and which variables a lossy filter must leave alone.

use zarr_array::meta::Number;
use zarr_array::store::MemoryStore;
use zarr_array::{Array, CodecSpec, DataType, Json, Location, Values, ZarrFormat};

use crate::decode::Decoder;
use crate::{Dataset, Result, Variable};

/// In v3, zarr-python knows these only under the prefix `numcodecs.`.
const FROM_NUMCODECS: [&str; 5] = ["astype", "bitround", "delta", "fixedscaleoffset", "quantize"];

/// Filters or compressors, for all variables and for single ones.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Codecs {
    /// The codecs of the variables that are not named. With `None` they keep their own.
    pub all: Option<Vec<CodecSpec>>,
    /// By a variable's name, or its path below the source.
    pub named: Vec<(String, Vec<CodecSpec>)>,
}

impl Codecs {
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_none() && self.named.is_empty()
    }

    pub(crate) fn named_for(&self, path: &str, name: &str) -> Option<&Vec<CodecSpec>> {
        let find = |wanted: &str| self.named.iter().find(|(given, _)| given == wanted);
        find(path).or_else(|| find(name)).map(|(_, codecs)| codecs)
    }
}

/// The name of the first of `filters` that may change the values of `variable`.
pub(crate) fn lossy_name<'a>(filters: &'a [CodecSpec], variable: &Variable) -> Option<&'a str> {
    let is_lossy = |filter: &&CodecSpec| filter.is_lossy() || is_for_another_type(filter, variable);
    filters.iter().find(is_lossy).map(CodecSpec::short_name)
}

/// The codecs, under the names that zarr-python reads. Only our `bitround` takes integers.
pub(crate) fn for_xarray(filters: &[CodecSpec], variable: &Variable) -> Vec<CodecSpec> {
    let mut filters = filters.to_vec();
    for filter in filters.iter_mut().filter(|filter| FROM_NUMCODECS.contains(&filter.name.as_str()))
    {
        if filter.name != "bitround" || variable.array().data_type().is_float() {
            filter.name.insert_str(0, "numcodecs.");
        }
    }
    filters
}

/// Why lossy filters that were given for all variables are not meant for this one, if they are not.
pub(crate) fn exemption(dataset: &Dataset, variable: &Variable) -> Option<String> {
    let data_type = variable.array().data_type();
    if dataset.is_coordinate(variable) {
        return Some("it is a coordinate".into());
    }
    if variable.is_time() {
        return Some("it holds times".into());
    }
    (!data_type.is_float()).then(|| format!("it holds {data_type}"))
}

/// Describes any damage beyond rounding that `filters` would do to `variable`. It fails if the filters
/// themselves are invalid.
pub(crate) fn harm(
    variable: &Variable,
    filters: &[CodecSpec],
    format: ZarrFormat,
) -> Result<Option<String>> {
    let data_type = variable.array().data_type();
    if filters.iter().any(|filter| is_for_another_type(filter, variable)) {
        return Ok(Some(format!("it holds {data_type}")));
    }
    let Some(decoder) = Decoder::of(variable)? else { return Ok(None) };
    let trial = Trial { variable, filters, format, data_type };
    if let Err(cause) = trial.array() {
        let is_sound = Trial { data_type: &DataType::Float64, ..trial }.array().is_ok();
        return if is_sound { Ok(Some(cause.to_string())) } else { Err(cause.into()) };
    }
    if let Some(&number) =
        decoder.missing().iter().find(|&&number| trial.filtered(number).ok() != Some(number))
    {
        return Ok(Some(format!("its missing value {} would change", variable.text(number))));
    }
    let keeps_nan =
        trial.filtered(Number::Float(f64::NAN)).is_ok_and(|back| back.to_f64().is_nan());
    if keeps_nan || !data_type.is_float() {
        return Ok(None);
    }
    trial.harm_of_integers()
}

/// Puts single numbers through filters.
#[derive(Clone, Copy)]
struct Trial<'a> {
    variable: &'a Variable,
    filters: &'a [CodecSpec],
    format: ZarrFormat,
    data_type: &'a DataType,
}

impl Trial<'_> {
    /// An array of one cell.
    fn array(self) -> zarr_array::Result<Array> {
        let shape = vec![1; self.variable.dimensions().len()];
        let place = Location::new(MemoryStore::default()).with_options(|options| {
            options.write_empty_chunks = true;
            options.registry = self.variable.array().location().options().registry.clone();
        });
        let builder = Array::builder(&shape, self.data_type.clone()).zarr_format(self.format);
        builder.compressors([]).filters(self.filters.to_vec()).create(place)
    }

    fn filtered(self, number: Number) -> zarr_array::Result<Number> {
        let mut element = self.data_type.default_element();
        self.data_type.store(number, &mut element);
        let array = self.array()?;
        array.write(.., Values::from_bytes(self.data_type.clone(), array.shape(), element)?)?;
        let back: Values = array.read(..)?;
        Ok(self.data_type.load(back.element(0)).unwrap_or(number))
    }

    /// Filters that store floats as integers have no NaN, and a narrow range. Only the values show
    /// whether that matters.
    fn harm_of_integers(self) -> Result<Option<String>> {
        let Some(stats) = self.variable.stats(true)? else { return Ok(None) };
        if stats.missing > 0 {
            return Ok(Some("its NaNs would not fit".into()));
        }
        let Some((low, high)) = stats.minimum.zip(stats.maximum) else { return Ok(None) };
        let size = low.to_f64().abs().max(high.to_f64().abs());
        let tolerance = ((high.to_f64() - low.to_f64()) / 4.0).max(size / 100.0);
        let is_kept = |number: &Number| {
            self.filtered(*number)
                .is_ok_and(|back| (back.to_f64() - number.to_f64()).abs() <= tolerance)
        };
        let lost = [low, high].into_iter().find(|number| !is_kept(number));
        Ok(lost.map(|number| format!("its value {} would not fit", self.variable.text(number))))
    }
}

/// numcodecs would take the bytes of the elements for that type.
fn is_for_another_type(filter: &CodecSpec, variable: &Variable) -> bool {
    let code = filter.get("dtype").or(filter.get("decode_dtype")).and_then(Json::as_str);
    let wanted = code.and_then(|code| code.parse().ok());
    wanted.is_some_and(|wanted| *variable.array().data_type() != wanted)
}
