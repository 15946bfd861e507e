//! The operations on views that must know what their numbers mean.

use zarr_array::{Readable, Selection};
use zarr_view::{Method, Reducer, View};

use crate::decode::Decoder;
use crate::time::Time;
use crate::{Result, Variable};

/// Decoding uses these up.
pub(crate) const PACKING: [&str; 5] =
    ["_FillValue", "_Unsigned", "add_offset", "missing_value", "scale_factor"];
/// These are in stored numbers, and so say nothing of unpacked ones.
pub(crate) const LIMITS: [&str; 3] = ["valid_max", "valid_min", "valid_range"];

impl Variable {
    /// Reads the selected cells and [decodes](Self::decode) them, as a `Vec`, one element, `Values`
    /// or an `ndarray`. Numbers are [cast](zarr_array::Values::cast) to the type that is asked for.
    ///
    /// It fails as [`Array::read`](zarr_array::Array::read) and `decode` do, and if a value does not fit
    /// that type. A missing value is NaN, and so fits only a float.
    ///
    /// ```
    /// use zarr_array::{Array, DataType, store::MemoryStore};
    /// use zarr_dataset::Variable;
    ///
    /// let array = Array::builder([2], DataType::Int16)
    ///     .attribute("scale_factor", 0.5)
    ///     .attribute("missing_value", -1)
    ///     .compressors([])
    ///     .create_from(&MemoryStore::default(), [561_i16, -1])?;
    /// let kelvin: Vec<f32> = Variable::of(array).read(..)?;
    /// assert!(kelvin[0] == 280.5 && kelvin[1].is_nan());
    /// # Ok::<(), zarr_dataset::Error>(())
    /// ```
    pub fn read<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        Ok(self.decoded()?.read_as(selection)?)
    }

    /// Its [decoded](Self::decode) values as a view, without the attributes of the packing. It fails
    /// if a scale or an offset is not a number.
    pub fn decoded(&self) -> Result<View> {
        self.decoded_with(false)
    }

    /// With `is_exact`, reading fails on an integer that the decoded type would round.
    pub(crate) fn decoded_with(&self, is_exact: bool) -> Result<View> {
        let view = View::of(self.array());
        let Some(decoder) = Decoder::of(self)? else { return Ok(view) };
        let mut attributes = view.attributes().clone();
        let limits = if decoder.is_packed() { &LIMITS[..] } else { &[] };
        attributes.retain(|name, _| !PACKING.iter().chain(limits).any(|used| used == name));
        Ok(match decoder.conversion(view.data_type(), is_exact)? {
            Some(conversion) => view.convert(conversion, attributes)?,
            None if attributes.len() == view.attributes().len() => view,
            None => view.with_attributes(attributes)?,
        })
    }

    /// The reducer that merges this variable's cells, and leaves the [missing](Self::missing_in_image)
    /// ones out of a mean. It fails as `missing_in_image` and [`Reducer::new`] do.
    pub fn reducer(&self, method: Method) -> Result<Reducer> {
        let data_type = self.array().data_type().clone();
        Ok(Reducer::new(data_type, &self.stored_type(), method, self.missing_in_image()?)?)
    }

    /// The values of `view`, with its names and attributes. It fails as [`View::to_array`] does.
    pub fn of_view(view: &View) -> Result<Self> {
        let mut variable = Self::new("values", view.to_array()?);
        if let Some(names) = view.dimension_names() {
            variable.dimensions = names.to_vec();
        }
        Ok(variable)
    }
}

/// Applies `scale_factor`, `add_offset` and `_Unsigned`, and makes missing values NaN, as each chunk is
/// read. The type is the one that xarray gives. Times stay numbers.
///
/// It fails as [`Variable::of_view`] and [`Variable::decoded`] do.
pub fn decode(view: &View) -> Result<View> {
    Variable::of_view(view)?.decoded()
}

/// As [`View::concat`]. If the members differ in their packing or their missing value, each is
/// [decoded](decode) first. It fails as those two do.
///
/// ```
/// use zarr_array::{Array, DataType, store::MemoryStore};
/// use zarr_view::View;
///
/// let month = |scale: f64| {
///     let builder = Array::builder([1], DataType::Int16).attribute("scale_factor", scale);
///     builder.compressors([]).create_from(&MemoryStore::default(), [1000_i16]).map(|it| View::of(&it))
/// };
/// let months = zarr_dataset::concat(&[month(0.25)?, month(0.5)?], 0)?;
/// assert_eq!(months.read::<Vec<f64>>(..)?, [250.0, 500.0]);
/// # Ok::<(), zarr_dataset::Error>(())
/// ```
pub fn concat(members: &[View], axis: usize) -> Result<View> {
    Ok(View::concat(&alike(members)?, axis)?)
}

/// Joins `members` along a new axis. It fails as [`concat()`] does.
pub fn stack(members: &[View], axis: usize) -> Result<View> {
    Ok(View::stack(&alike(members)?, axis)?)
}

fn alike(members: &[View]) -> Result<Vec<View>> {
    let Some(first) = members.first() else { return Ok(Vec::new()) };
    let members =
        members.iter().map(|member| spelled_like(first, member)).collect::<Result<Vec<_>>>()?;
    // One attribute can name different numbers in different types.
    let is_plain = |member: &View| {
        ["_FillValue", "_Unsigned", "missing_value"]
            .iter()
            .all(|name| !member.attributes().contains_key(*name))
    };
    let is_alike = |member: &View| {
        member.means_the_same(first)
            && (member.data_type() == first.data_type() || (is_plain(member) && is_plain(first)))
    };
    if members.iter().all(is_alike) {
        return Ok(members);
    }
    members.iter().map(|member| Variable::of_view(member)?.decoded_with(true)).collect()
}

/// `member` with the words that `first` has for their units and calendar, if those mean the same.
fn spelled_like(first: &View, member: &View) -> Result<View> {
    const WORDS: [&str; 2] = ["units", "calendar"];
    let [ours, theirs] = [first, member].map(View::attributes);
    let time = |view: &View| Time::of(view.data_type(), view.attributes()).ok().flatten();
    if WORDS.iter().all(|name| ours.get(*name) == theirs.get(*name))
        || time(first).is_none_or(|time_of_first| Some(time_of_first) != time(member))
    {
        return Ok(member.clone());
    }
    let mut attributes = theirs.clone();
    attributes.retain(|name, _| !WORDS.contains(&&**name));
    attributes.extend(ours.clone().into_iter().filter(|(name, _)| WORDS.contains(&&**name)));
    Ok(member.with_attributes(attributes)?)
}

/// Merges `factors[n]` cells along each axis `n`, as a pyramid does. The type stays.
///
/// It fails as [`Variable::of_view`], [`Variable::reducer`] and [`View::downsample`] do.
pub fn downsample(view: &View, factors: &[u64], method: Method) -> Result<View> {
    Ok(view.downsample(factors, Variable::of_view(view)?.reducer(method)?)?)
}
