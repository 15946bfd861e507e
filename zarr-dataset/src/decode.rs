//! What a stored number stands for, and how a number is stored: CF's packing and masks, by the rules
//! that xarray follows.

use zarr_array::meta::Number;
use zarr_array::{DataType, Json, Values};
use zarr_view::Conversion;
use zarr_view::xarray::Xarray;

use crate::missing::{items, unquoted};
use crate::time::is_duration;
use crate::{Error, Result, Variable, missing};

/// How NumPy and xarray store "not a time".
const NAT: Number = Number::Int(i64::MIN as i128);

/// Half a step, with some slack for the rounding of a tie.
const HALF: f64 = 0.5001;

/// A float of this size has no fraction, so adding it rounds to even, with no call to the C library.
const ROUNDER: f64 = (3_u64 << 51) as f64;

/// Turns a variable's elements into the numbers that they stand for, and back.
#[derive(Debug, Clone)]
pub(crate) struct Decoder {
    /// The stored type, or its twin of the other signedness.
    pub stored: DataType,
    /// The type that xarray gives the decoded values.
    pub decoded: DataType,
    /// The stored numbers that mean "missing". Encoding writes the first.
    missing: Vec<Number>,
    scale: f64,
    offset: f64,
    /// Whether the lowest `int64` is "not a time".
    has_nat: bool,
}

impl Decoder {
    /// One that changes nothing. `None` unless the elements are real numbers or times.
    pub fn raw(data_type: &DataType) -> Option<Self> {
        data_type.load(&data_type.default_element())?;
        Some(Self {
            stored: data_type.clone(),
            decoded: data_type.clone(),
            missing: Vec::new(),
            scale: 1.0,
            offset: 0.0,
            has_nat: matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_)),
        })
    }

    /// One that knows what is missing, and does not unpack.
    fn masking(variable: &Variable) -> Result<Option<Self>> {
        let Some(raw) = Self::raw(&variable.stored_type()) else { return Ok(None) };
        let stored = &raw.stored;
        let declared = missing::declared(variable)?;
        let mut missing =
            Vec::from_iter(declared.iter().flatten().filter_map(|it| stored.load(it)));
        if *stored == DataType::Int64 && is_duration(&variable.attributes) {
            missing.push(NAT);
        }
        missing.dedup();
        let decoded = match stored.size() {
            _ if stored.is_float() || (declared.is_empty() && missing.is_empty()) => stored.clone(),
            Some(..=2) => DataType::Float32,
            _ => DataType::Float64,
        };
        let has_nat = raw.has_nat || (variable.is_time() && *stored == DataType::Int64);
        Ok(Some(Self { decoded, missing, has_nat, ..raw }))
    }

    pub fn of(variable: &Variable) -> Result<Option<Self>> {
        let Some(mut decoder) = Self::masking(variable)? else { return Ok(None) };
        let (scale, offset) = (factor(variable, "scale_factor")?, factor(variable, "add_offset")?);
        // xarray leaves `float32` as it is if only NaN is declared, which is what it writes by default.
        let stays_single = decoder.stored == DataType::Float32
            && decoder.missing.is_empty()
            && missing::is_declared(variable)
            && !variable.is_time();
        if scale.or(offset).is_some() && !stays_single {
            decoder.decoded =
                if variable.has_single_packing { DataType::Float32 } else { DataType::Float64 };
        }
        Ok(Some(Self { scale: scale.unwrap_or(1.0), offset: offset.unwrap_or(0.0), ..decoder }))
    }

    /// GDAL gives most bands a scale of 1 and an offset of 0, and their integers stay exact.
    #[inline(always)]
    pub fn is_packed(&self) -> bool {
        self.scale != 1.0 || self.offset != 0.0
    }

    /// Whether each element stands for the same number in both.
    pub fn means_the_same(&self, other: &Self) -> bool {
        (&self.stored, self.scale, self.offset) == (&other.stored, other.scale, other.offset)
            && self.all_missing().eq(other.all_missing())
    }

    pub fn missing(&self) -> &[Number] {
        &self.missing
    }

    /// All stored numbers other than NaN that are missing.
    pub fn all_missing(&self) -> impl Iterator<Item = Number> {
        let nat = (self.has_nat && !self.missing.contains(&NAT)).then_some(NAT);
        self.missing.iter().copied().chain(nat)
    }

    /// What a stored number stands for. `None` if it is missing.
    #[inline(always)]
    pub fn decode(&self, stored: Number) -> Option<Number> {
        let is_void = match stored {
            Number::Float(value) => value.is_nan(),
            Number::Int(_) => self.has_nat && stored == NAT,
        };
        if is_void || self.missing.contains(&stored) {
            return None;
        }
        if !self.is_packed() {
            return Some(stored);
        }
        Some(Number::Float(self.unpack(stored)))
    }

    #[inline(always)]
    fn unpack(&self, stored: Number) -> f64 {
        match self.decoded {
            DataType::Float32 => {
                (stored.to_f64() as f32 * self.scale as f32 + self.offset as f32).into()
            }
            _ => stored.to_f64() * self.scale + self.offset,
        }
    }

    /// Puts into `element` what stands for `number`, where `None` is missing. Gives what that decodes
    /// to, or why there is no such element.
    pub fn encode(
        &self,
        number: Option<Number>,
        element: &mut [u8],
    ) -> Result<Option<Number>, String> {
        let Some(number) = number else {
            let nan = self.stored.is_float().then_some(Number::Float(f64::NAN));
            let mark = self.all_missing().next().or(nan);
            let back = mark.and_then(|mark| self.store(mark, element)).map(|it| self.decode(it));
            return back.filter(Option::is_none).ok_or("it has no _FillValue".into());
        };
        let stored = self.store(self.pack(number), element);
        let Some(stored) = stored.filter(|&stored| self.comes_back(number, stored)) else {
            return Err(format!("it is stored as {}", self.description()));
        };
        self.decode(stored).map(Some).ok_or("that would be stored as its missing value".into())
    }

    /// A quicker [`encode`](Self::encode) for the bulk of real data: floats that are stored in up
    /// to 4 bytes. Gives `None` for other types, and if any value needs a closer look.
    pub fn encode_floats(&self, floats: impl Iterator<Item = f64>, cells: &mut [u8]) -> Option<()> {
        let mut mark = self.stored.default_element();
        let mark = self.encode(None, &mut mark).is_ok().then_some(&mark[..]);
        let missing = Vec::from_iter(self.missing.iter().map(|number| number.to_f64()));
        if self.stored == DataType::Float32 && !self.is_packed() {
            return fill(floats, cells, mark, |value| {
                let stored = value as f32;
                (stored.is_finite() && !missing.contains(&stored.into()))
                    .then(|| stored.to_le_bytes())
            });
        }
        let range = self.stored.int_range().filter(|range| *range.end() >= i8::MAX.into())?;
        let range = *range.start() as f64..=*range.end() as f64;
        let half_step = if self.is_packed() { self.scale.abs() * HALF } else { 0.0 };
        let pack = |value: f64| {
            let steps = (value - self.offset) / self.scale + ROUNDER - ROUNDER;
            let is_near = (value - (steps * self.scale + self.offset)).abs() <= half_step;
            (is_near && range.contains(&steps) && !missing.contains(&steps)).then_some(steps as i64)
        };
        match self.stored.size()? {
            1 => fill(floats, cells, mark, |value| Some([pack(value)? as u8])),
            2 => fill(floats, cells, mark, |value| Some((pack(value)? as u16).to_le_bytes())),
            4 => fill(floats, cells, mark, |value| Some((pack(value)? as u32).to_le_bytes())),
            _ => None,
        }
    }

    /// Whether a program that packs in single precision may have made `stored` of `number`.
    pub fn may_round_to(&self, number: f64, stored: f64) -> bool {
        let step = self.scale.abs();
        let noise = f64::from(f32::EPSILON) * 2.0 * (number.abs() + self.offset.abs());
        self.is_packed()
            && !self.stored.is_float()
            && (number - stored).abs() <= step * HALF + noise.min(step / 4.0)
    }

    /// Gives the number that `element` then holds.
    fn store(&self, number: Number, element: &mut [u8]) -> Option<Number> {
        self.stored.store(number, element)?;
        self.stored.load(element)
    }

    fn pack(&self, number: Number) -> Number {
        if !self.is_packed() {
            return number;
        }
        // A field that is the same everywhere can have a scale of 0.
        let above = number.to_f64() - self.offset;
        let steps = if above == 0.0 { 0.0 } else { above / self.scale };
        Number::Float(if self.stored.is_float() { steps } else { steps.round_ties_even() })
    }

    /// Whether `stored` is as near to `number` as the packing allows. An integer is rounded only by a
    /// packing, and a float also by a narrower float.
    fn comes_back(&self, number: Number, stored: Number) -> bool {
        let packed = self.pack(number);
        if !self.stored.is_float() {
            return is_equal(packed, stored) && (!self.is_packed() || self.is_near(number, stored));
        }
        // The smallest floats have no infinity, and turn what is too large into their largest.
        let may_round = matches!(packed, Number::Float(_)) && self.stored.size() > Some(1);
        let is_finite = self.unpack(stored).is_finite();
        number.to_f64().is_finite() == is_finite
            && (is_equal(packed, stored) || (may_round && is_finite))
    }

    /// Within half a step.
    fn is_near(&self, number: Number, stored: Number) -> bool {
        let back = self.unpack(stored);
        let error = match number {
            Number::Int(exact) => exact.saturating_sub(back as i128) as f64 - back.fract(),
            Number::Float(value) => value - back,
        };
        error.abs() <= self.scale.abs() * HALF
    }

    pub fn description(&self) -> String {
        let Self { stored, scale, offset, .. } = self;
        match self.is_packed() {
            true => {
                format!("{stored} with the scale_factor {scale:?} and the add_offset {offset:?}")
            }
            false => stored.to_string(),
        }
    }

    pub fn numbers<'a>(&'a self, values: &'a Values) -> impl Iterator<Item = Option<Number>> {
        values.elements().map(|element| self.decode(self.stored.load(element)?))
    }

    /// For elements of `data_type`. `None` if they stay as they are. With `is_exact`, an integer
    /// that is not packed does not fit if it would be rounded, as xarray rounds it.
    pub fn conversion(self, data_type: &DataType, is_exact: bool) -> Result<Option<Conversion>> {
        let is_plain = !self.is_packed() && self.missing.is_empty();
        if self.decoded == *data_type && (is_plain || !self.decoded.is_float()) {
            return Ok(None);
        }
        let conversion =
            Conversion::new(data_type.clone(), self.decoded.clone(), move |from, to| {
                if self.decode_quickly(from, to).is_none() {
                    let cells = to.chunks_exact_mut(self.decoded.word_size());
                    for (nth, (element, cell)) in
                        from.chunks_exact(self.stored.word_size()).zip(cells).enumerate()
                    {
                        let number = self.stored.load(element).and_then(|it| self.decode(it));
                        self.decoded.store(number.unwrap_or(Number::Float(f64::NAN)), cell);
                        if is_exact
                            && let Some(exact @ Number::Int(_)) = number
                            && !self.decoded.load(cell).is_some_and(|it| is_equal(it, exact))
                        {
                            return Err(nth);
                        }
                    }
                }
                Ok(())
            });
        Ok(Some(conversion?))
    }

    /// [`decode`](Self::decode) in loops that the compiler vectorises. `None` unless the types are
    /// usual ones, which an `f64` holds exactly.
    fn decode_quickly(&self, from: &[u8], to: &mut [u8]) -> Option<()> {
        let mark = |nth: usize| self.missing.get(nth).map_or(f64::NAN, |number| number.to_f64());
        let (marks, is_packed) = ([mark(0), mark(1)], self.is_packed());
        let (scale, offset) = (self.scale, self.offset);
        macro_rules! each {
            ($stored:ty => $decoded:ty) => {
                for (element, cell) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
                    let stored = f64::from(<$stored>::from_le_bytes(*element));
                    let decoded = match (stored == marks[0]) | (stored == marks[1]) {
                        true => <$decoded>::NAN,
                        false if is_packed => stored as $decoded * scale as $decoded + offset as $decoded,
                        false => stored as $decoded,
                    };
                    *cell = decoded.to_le_bytes();
                }
            };
            ($($variant:ident $stored:ty),*) => {
                match (&self.stored, &self.decoded) {
                    _ if self.missing.len() > marks.len() => return None,
                    $((DataType::$variant, DataType::Float64) => each!($stored => f64),
                    (DataType::$variant, DataType::Float32) => each!($stored => f32),)*
                    _ => return None,
                }
            };
        }
        each!(Int8 i8, UInt8 u8, Int16 i16, UInt16 u16, Int32 i32, Float32 f32, Float64 f64);
        Some(())
    }
}

impl Variable {
    /// Applies `scale_factor`, `add_offset` and `_Unsigned` to values that were read from the array,
    /// and makes the missing ones NaN. The result has the type that xarray gives it. Times stay numbers.
    /// It fails if a scale or an offset is not a number.
    pub fn decode(&self, stored: Values) -> Result<Values> {
        let conversion =
            Decoder::of(self)?.map(|decoder| decoder.conversion(stored.data_type(), false));
        match conversion.transpose()?.flatten() {
            Some(conversion) => Ok(conversion.apply(&stored)?),
            None => Ok(stored),
        }
    }

    /// The type of the stored numbers: the array's, or its twin of the other signedness if the
    /// attribute `_Unsigned` says so, as it does in netCDF 3, which has no unsigned types.
    pub fn stored_type(&self) -> DataType {
        use DataType::{Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64};
        let data_type = self.array().data_type();
        for (signed, unsigned) in [(Int8, UInt8), (Int16, UInt16), (Int32, UInt32), (Int64, UInt64)]
        {
            match self.attributes.get("_Unsigned").and_then(Json::as_str) {
                Some("true") if *data_type == signed => return unsigned,
                Some("false") if *data_type == unsigned => return signed,
                _ => {}
            }
        }
        data_type.clone()
    }

    /// Whether `scale_factor` or `add_offset` changes its numbers. It fails if one is not a number.
    pub fn is_packed(&self) -> Result<bool> {
        Ok(Decoder::of(self)?.is_some_and(|decoder| decoder.is_packed()))
    }

    /// The stored elements other than NaN that are missing. [`encode`](Self::encode) writes the first.
    ///
    /// They are those of `_FillValue` and `missing_value`, and "not a time". In v2, `_FillValue` is the
    /// fill value of an array whose axes have names, as in xarray. But in a level of an OME-Zarr image
    /// a fill value of 0 is black, unless the level is packed or has the attribute `_FillValue` too.
    /// To tell, this may read the groups above the array, and it fails if their store does.
    pub fn missing_values(&self) -> Result<Vec<Vec<u8>>> {
        let Some(decoder) = Decoder::masking(self)? else {
            return Ok(Vec::from_iter(self.array().missing_value()));
        };
        let element = |number| {
            let mut element = decoder.stored.default_element();
            decoder.stored.store(number, &mut element);
            element
        };
        Ok(decoder.all_missing().map(element).collect())
    }
}

pub(crate) fn cells(values: &mut Values) -> impl Iterator<Item = &mut [u8]> {
    let size = values.data_type().size().unwrap_or(1);
    values.as_bytes_mut().unwrap_or_default().chunks_exact_mut(size)
}

/// `mark` is the element for NaN.
fn fill<const N: usize>(
    floats: impl Iterator<Item = f64>,
    cells: &mut [u8],
    mark: Option<&[u8]>,
    element: impl Fn(f64) -> Option<[u8; N]>,
) -> Option<()> {
    let mark = mark.and_then(|mark| mark.try_into().ok());
    for (value, cell) in floats.zip(cells.as_chunks_mut().0) {
        *cell = if value.is_nan() { mark } else { element(value) }?;
    }
    Some(())
}

/// Exactly, though one is an integer and the other a float.
fn is_equal(first: Number, second: Number) -> bool {
    first.to_f64() == second.to_f64() && first.to_int() == second.to_int()
}

fn factor(variable: &Variable, name: &str) -> Result<Option<f64>> {
    let Some(value) = variable.attributes.get(name) else { return Ok(None) };
    if let [one] = items(value)
        && let Some(number) = unquoted(one).as_f64()
    {
        return Ok(Some(number));
    }
    let (variable, value) = (variable.name(), value.excerpt());
    Err(Error::Invalid(format!("the {name} of {variable:?} is {value}, which is not a number")))
}
