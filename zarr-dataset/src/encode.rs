//! Turns values of any type, packing or units into the elements that a variable stores.

use zarr_array::meta::Number;
use zarr_array::{DataType, Json, Values};
use zarr_tiled::Calendar;
use zarr_view::xarray::Xarray;

use crate::decode::{Decoder, cells};
use crate::time::Time;
use crate::variable::plain;
use crate::{Error, Label, Result, Variable, duration};

/// A millisecond in nanoseconds: the error allowed for a time that is stored as a float, which holds
/// few times exactly.
const MILLISECOND: i128 = 1_000_000;

/// Converts given values to the elements that one variable stores.
pub(crate) struct Encoder {
    name: String,
    data_type: DataType,
    /// The decoders of the given and the stored elements. `None` unless they are real numbers.
    decoders: Option<(Decoder, Decoder)>,
    units: Units,
    /// The stored ones, for messages.
    units_text: String,
}

/// The units of the given and the stored numbers.
enum Units {
    Same,
    Times {
        given: Box<Time>,
        stored: Box<Time>,
    },
    /// Durations, with their units in nanoseconds.
    Durations {
        given: i128,
        stored: i128,
    },
}

impl Variable {
    /// The elements to store for `values`, which are real numbers of any type: the reverse of
    /// [`decode`](Self::decode). NaN becomes the missing value. Times are numbers in the variable's
    /// units, or NumPy's `datetime64` and `timedelta64`.
    ///
    /// A packing rounds by up to half its step, and a narrower float rounds a float. A time that is stored
    /// as a float comes back within a millisecond, and all else exactly. A value that would not,
    /// or that would be stored as the missing value, is an error that names it.
    ///
    /// ```
    /// use zarr_array::{Array, DataType, Values, store::MemoryStore};
    /// use zarr_dataset::Variable;
    ///
    /// let array = Array::builder([2], DataType::Int16)
    ///     .attribute("scale_factor", 0.5)
    ///     .attribute("missing_value", -1)
    ///     .compressors([])
    ///     .create(&MemoryStore::default())?;
    /// let t = Variable::new("t", array);
    /// let kelvin = |values: [f64; 2]| Values::new(DataType::Float64, &[2], values);
    /// assert_eq!(t.encode(kelvin([280.4, f64::NAN])?)?.into_vec::<i16>()?, [561, -1]);
    /// assert!(t.encode(kelvin([280.4, 20_000.0])?).is_err());
    /// # Ok::<(), zarr_dataset::Error>(())
    /// ```
    pub fn encode(&self, values: Values) -> Result<Values> {
        let given = values.data_type();
        let time =
            Time::of_type(given).or_else(|| self.time.clone().filter(|_| !counts_time(given)));
        Encoder::new(given, Decoder::raw(given), time, self)?.encode(values)
    }

    /// The element for a cell that was given no value. Text that declares none is empty, as in xarray.
    pub(crate) fn missing_element(&self) -> Result<Option<Vec<u8>>> {
        use DataType::{Bytes, NullTerminated, String, Utf32};
        let data_type = self.array().data_type();
        let mut element = data_type.default_element();
        if let Some(decoder) = Decoder::of(self)? {
            return Ok(decoder.encode(None, &mut element).is_ok().then_some(element));
        }
        let unmarked = match (data_type, data_type.complex_part()) {
            (String | Bytes | Utf32(_) | NullTerminated(_), _) => Some(element),
            (_, Some(_)) => data_type.element_from_json(&vec!["NaN", "NaN"].into()).ok(),
            _ => None,
        };
        Ok(self.array().missing_value().or(unmarked))
    }
}

fn counts_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_))
}

impl Encoder {
    /// An encoder from the elements of `given`, as its attributes explain them, to those of `stored`.
    pub fn between(given: &Variable, stored: &Variable) -> Result<Self> {
        if !have_like_units(given, stored) {
            let [ours, theirs] = [given, stored].map(|variable| {
                let named = |name| Some((name, variable.attributes.get(name)?.clone()));
                let found = Json::object(["units", "calendar"].into_iter().filter_map(named));
                match variable.array().data_type() {
                    own if counts_time(own) => format!("{own}, in the standard calendar"),
                    _ => found.excerpt(),
                }
            });
            let name = given.name();
            return Err(Error::Invalid(format!(
                "{name:?} has the units {ours}, and the stored one has {theirs}"
            )));
        }
        Self::new(given.array().data_type(), Decoder::of(given)?, given.time.clone(), stored)
    }

    fn new(
        given: &DataType,
        decoder: Option<Decoder>,
        time: Option<Time>,
        stored: &Variable,
    ) -> Result<Self> {
        let data_type = stored.array().data_type();
        let decoders = decoder.zip(Decoder::of(stored)?);
        let durations = duration::tick_of(given).zip(duration::unit_of(stored));
        let units = match (time.zip(stored.time.clone()), durations) {
            (Some((given, stored)), _) => {
                Units::Times { given: given.into(), stored: stored.into() }
            }
            (_, Some((given, stored))) => Units::Durations { given, stored },
            _ => Units::Same,
        };
        let has_no_units =
            matches!(units, Units::Same) && (counts_time(given) || counts_time(data_type));
        let units_text = stored
            .attributes
            .get("units")
            .map(|it| format!(" in {}", it.excerpt()))
            .unwrap_or_default();
        let encoder = Self {
            units_text,
            name: stored.name().into(),
            data_type: data_type.clone(),
            decoders,
            units,
        };
        if given != data_type && (encoder.decoders.is_none() || has_no_units) {
            stored.check_time()?;
            return Err(
                encoder.refusal(&given.to_string(), &format!("it is stored as {data_type}"))
            );
        }
        Ok(encoder)
    }

    fn refusal(&self, what: &str, why: &str) -> Error {
        Error::Invalid(format!("{:?} cannot hold {what}: {why}", self.name))
    }

    /// Whether the given elements are stored as they are.
    pub fn is_identity(&self) -> bool {
        let has_same_units = match &self.units {
            Units::Same => true,
            Units::Times { given, stored } => given == stored,
            Units::Durations { given, stored } => given == stored,
        };
        has_same_units
            && self.decoders.as_ref().is_none_or(|(given, stored)| given.means_the_same(stored))
    }

    pub fn encode(&self, values: Values) -> Result<Values> {
        let decoders = self.decoders.as_ref();
        let is_done = self.is_identity() && *values.data_type() == self.data_type;
        let Some((given, decoder)) = decoders.filter(|_| !is_done) else { return Ok(values) };
        let mut stored = Values::zeros(self.data_type.clone(), values.shape())?;
        if self.encode_floats(&values, &mut stored).is_some() {
            return Ok(stored);
        }
        for (number, cell) in given.numbers(&values).zip(cells(&mut stored)) {
            let Some(number) = number else {
                decoder.encode(None, cell).map_err(|why| self.refusal("a missing value", &why))?;
                continue;
            };
            self.encode_one(decoder, number, cell)
                .map_err(|why| self.refusal(&self.text(number), &why))?;
        }
        Ok(stored)
    }

    fn encode_floats(&self, values: &Values, stored: &mut Values) -> Option<()> {
        let (given, decoder) = self.decoders.as_ref()?;
        if !matches!(self.units, Units::Same) || given.is_packed() || !given.missing().is_empty() {
            return None;
        }
        let (bytes, cells) = (values.to_bytes(), stored.as_bytes_mut()?);
        match values.data_type() {
            DataType::Float32 => {
                let floats = bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it).into());
                decoder.encode_floats(floats, cells)
            }
            DataType::Float64 => {
                let floats = bytes.as_chunks().0.iter().map(|&it| f64::from_le_bytes(it));
                decoder.encode_floats(floats, cells)
            }
            _ => None,
        }
    }

    fn encode_one(&self, decoder: &Decoder, number: Number, cell: &mut [u8]) -> Result<(), String> {
        let count =
            self.count_of(number).ok_or("that cannot be expressed in its units and calendar")?;
        let back = decoder.encode(Some(count), cell);
        let error = |back: Number| match &self.units {
            Units::Same => Some(0),
            Units::Times { given, stored } => {
                stored.moment(back)?.checked_sub(stored.moment_of(number, given)?)
            }
            &Units::Durations { given, stored } => {
                duration::length(back, stored)?.checked_sub(duration::length(number, given)?)
            }
        };
        let limit = if decoder.stored.is_float() { MILLISECOND } else { 1 };
        let is_fraction = matches!(count, Number::Float(count) if count.fract() != 0.0);
        match back {
            Ok(back) if back.and_then(error).is_some_and(|error| error.abs() < limit) => Ok(()),
            Err(why) if matches!(self.units, Units::Same) || !is_fraction => Err(why),
            _ => Err(format!(
                "it is stored as {}{}, which is too coarse; create it with finer units or a wider type",
                decoder.description(),
                self.units_text
            )),
        }
    }

    /// A given number, in the stored units.
    fn count_of(&self, number: Number) -> Option<Number> {
        match &self.units {
            Units::Same => Some(number),
            Units::Times { given, stored } if given == stored => Some(number),
            Units::Times { given, stored } => stored.count_at(stored.moment_of(number, given)?),
            &Units::Durations { given, stored } => {
                duration::count(duration::length(number, given)?, stored)
            }
        }
    }

    fn text(&self, number: Number) -> String {
        match &self.units {
            Units::Same => None,
            Units::Times { given, .. } => given.text(number, false),
            &Units::Durations { given, .. } => {
                duration::length(number, given).map(|length| Label::Duration(length).to_string())
            }
        }
        .unwrap_or_else(|| plain(number))
    }

    /// What a given element stands for in the stored units, before any rounding.
    pub fn exact(&self, element: &[u8]) -> Option<Number> {
        let (given, _) = self.decoders.as_ref()?;
        self.count_of(given.decode(given.stored.load(element)?)?)
    }

    /// What a stored element stands for. `None` if it is missing, or no number.
    pub fn decoded(&self, element: &[u8]) -> Option<Number> {
        let (_, stored) = self.decoders.as_ref()?;
        stored.decode(stored.stored.load(element)?)
    }

    pub fn has_numbers(&self) -> bool {
        self.decoders.is_some()
    }

    /// How far two stored floats may lie apart, and yet be one time that has been a date in between.
    pub fn noise_at(&self, count: f64) -> f64 {
        let (given, stored) = match &self.units {
            _ if !self.data_type.is_float() || self.is_identity() => return 0.0,
            Units::Same => return 0.0,
            Units::Times { given, stored } => (given.tick(), stored.tick()),
            &Units::Durations { given, stored } => (given, stored),
        };
        // Dates have whole nanoseconds, and cftime's whole microseconds.
        4.0 * f64::EPSILON * count.abs() + 0.9 * given.min(1000) as f64 / stored as f64
    }

    /// Whether another program may have stored the `given` element as `stored`, where we store `ours`.
    pub fn agrees(&self, given: &[u8], ours: &[u8], stored: &[u8]) -> bool {
        let Some((_, decoder)) = &self.decoders else {
            return ours == stored || [ours, stored].iter().all(|it| self.data_type.has_nan(it));
        };
        let (ours, stored) = (self.decoded(ours), self.decoded(stored));
        let Some((exact, found)) = self.exact(given).zip(stored).filter(|_| ours != stored) else {
            return ours == stored;
        };
        let (exact, found) = (exact.to_f64(), found.to_f64());
        decoder.may_round_to(exact, found) || (exact - found).abs() < self.noise_at(found)
    }
}

/// Whether the numbers of the one can be turned into those of the other.
fn have_like_units(given: &Variable, stored: &Variable) -> bool {
    use Calendar::{ProlepticGregorian, Standard};
    let pair = |name| [given, stored].map(|variable| variable.attributes.get(name));
    match (&given.time, &stored.time) {
        (Some(ours), Some(theirs)) => match [ours.dates.calendar, theirs.dates.calendar] {
            [Standard | ProlepticGregorian, Standard | ProlepticGregorian] => true,
            [ours, theirs] => ours == theirs,
        },
        (None, None) if counts_time(given.array().data_type()) => true,
        (None, None) => {
            let is_unlike =
                |name| matches!(pair(name), [Some(ours), Some(theirs)] if ours != theirs);
            !is_unlike("units") && !is_unlike("calendar")
        }
        // The encoder then says why the stored times have no dates.
        (Some(_), None) => stored.check_time().is_err() && counts_time(given.array().data_type()),
        (None, Some(_)) => false,
    }
}
