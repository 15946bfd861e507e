//! Casts, which refuse a value that does not fit.

use std::ops::RangeInclusive;

use zarr_meta::{DataType, Number, TimeScale, TimeUnit};

use crate::{Conversion, Error, Readable, Result, Values};

/// The real numbers that have a Rust type, each before those that hold it.
const REALS: [DataType; 13] = [
    DataType::Bool,
    DataType::UInt8,
    DataType::Int8,
    DataType::UInt16,
    DataType::Int16,
    DataType::UInt32,
    DataType::Int32,
    DataType::UInt64,
    DataType::Int64,
    DataType::Float16,
    DataType::BFloat16,
    DataType::Float32,
    DataType::Float64,
];

/// What a cast may do to a number. None wraps one around, or makes a finite one infinite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rounding {
    /// Nothing: it stays exactly that number.
    Never,
    /// A float is the nearest one to the number. Any other type holds exactly that number.
    ToFloats,
    /// Also, an integer or a time drops a fraction, and any number but 0 is `true`.
    AsNumPy,
}

impl Conversion {
    /// A cast between real numbers and `bool`, to or between complex numbers, between strings of
    /// fixed widths, or between units of time. It fails for any other pair of types.
    pub fn cast(source: &DataType, target: &DataType, rounding: Rounding) -> Result<Self> {
        use DataType::{DateTime, NullTerminated, TimeDelta, Utf32};
        let (from, to) = (source.clone(), target.clone());
        match (source, target, target.complex_part()) {
            (Utf32(_), Utf32(_), _) | (NullTerminated(_), NullTerminated(_), _) => {
                each(source, target, padded)
            }
            (DateTime(old), DateTime(new), _) | (TimeDelta(old), TimeDelta(new), _) => {
                let (old, new) = ticks(*old, *new).ok_or_else(|| Error::no_cast(source, target))?;
                each(source, target, move |time, cell| recounted(time, (old, new), rounding, cell))
            }
            _ if is_real(source) && is_real(target) => {
                let quick = Quick::between(source, target, rounding);
                Self::new(source.clone(), target.clone(), move |input, output| {
                    if quick.as_ref().is_some_and(|quick| quick.cast(input, output)) {
                        return Ok(());
                    }
                    let cast = |number: &_, cell: &mut _| real(&from, number, &to, cell, rounding);
                    first_misfit(&from, input, &to, output, cast)
                })
            }
            (_, _, Some(new)) if is_real(source) || source.complex_part().is_some() => {
                let old = source.complex_part().unwrap_or(from);
                each(source, target, move |number, cell| {
                    cell.fill(0);
                    let mut parts =
                        number.chunks(old.word_size()).zip(cell.chunks_mut(new.word_size()));
                    parts.all(|(part, cell)| real(&old, part, &new, cell, rounding))
                })
            }
            _ => Err(Error::no_cast(source, target)),
        }
    }
}

impl Values {
    /// The elements as a `Vec`, a single value or an `ndarray` of any real number or `bool`.
    ///
    /// A float is the nearest one to the number. An integer or a `bool` is exactly that number. It
    /// fails if a value does not fit, such as 300 or 0.5 for `u8` or 1e300 for `f32`, and if the two
    /// types differ and are not both real.
    pub fn cast<R: Readable>(self) -> Result<R> {
        match cast_to::<R>(self.data_type(), self.shape()) {
            Some(cast) => cast.apply(&self)?.into_readable(),
            None => self.into_readable(),
        }
    }
}

/// The cast to the type of `R`'s elements, if real numbers of `data_type` and `shape` need one.
pub fn cast_to<R: Readable>(data_type: &DataType, shape: &[u64]) -> Option<Conversion> {
    let holds = |data_type: &DataType| {
        !matches!(R::check(data_type, shape), Err(Error::ElementType { .. }))
    };
    if holds(data_type) || !is_real(data_type) {
        return None;
    }
    Conversion::cast(data_type, &REALS.into_iter().find(holds)?, Rounding::ToFloats).ok()
}

/// The type in which NumPy joins the two, if there is a [cast](Conversion::cast) to it from both.
///
/// ```
/// use zarr_values::{DataType, common_type};
///
/// assert_eq!(common_type(&DataType::UInt8, &DataType::Int8), Some(DataType::Int16));
/// ```
pub fn common_type(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType::{DateTime, NullTerminated, TimeDelta, Utf32};
    let both = [first, second];
    match (first, second) {
        _ if first == second => Some(first.clone()),
        (Utf32(ours), Utf32(theirs)) => Some(Utf32(*ours.max(theirs))),
        (NullTerminated(ours), NullTerminated(theirs)) => Some(NullTerminated(*ours.max(theirs))),
        (DateTime(ours), DateTime(theirs)) | (TimeDelta(ours), TimeDelta(theirs)) => {
            ticks(*ours, *theirs).map(|(ours, theirs)| both[usize::from(theirs < ours)].clone())
        }
        _ if both.iter().any(|it| it.complex_part().is_some()) => {
            let [ours, theirs] = both.map(|it| it.complex_part().unwrap_or_else(|| it.clone()));
            let part = common_type(&common_type(&ours, &theirs)?, &DataType::Float32)?;
            Some(if part == DataType::Float32 { DataType::Complex64 } else { DataType::Complex128 })
        }
        _ => REALS.into_iter().find(|wide| both.iter().all(|it| is_real(it) && holds(wide, it))),
    }
}

/// As NumPy sees it, for which `float64` holds any integer.
fn holds(wide: &DataType, narrow: &DataType) -> bool {
    match (whole_numbers(wide), whole_numbers(narrow)) {
        _ if wide == narrow || *wide == DataType::Float64 => true,
        (Some(wide), Some(narrow)) => wide.contains(narrow.start()) && wide.contains(narrow.end()),
        (Some(_), None) => false,
        (None, Some(_)) => narrow.word_size() < wide.word_size(),
        (None, None) => *wide == DataType::Float32 && narrow.word_size() < 4,
    }
}

fn whole_numbers(data_type: &DataType) -> Option<RangeInclusive<i128>> {
    if *data_type == DataType::Bool { Some(0..=1) } else { data_type.int_range() }
}

fn is_real(data_type: &DataType) -> bool {
    let is_time = matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_));
    data_type.is_float() || (whole_numbers(data_type).is_some() && !is_time)
}

/// `cast` says whether its element has fitted.
fn each(
    source: &DataType,
    target: &DataType,
    cast: impl Fn(&[u8], &mut [u8]) -> bool + Send + Sync + 'static,
) -> Result<Conversion> {
    let (from, to) = (source.clone(), target.clone());
    Conversion::new(source.clone(), target.clone(), move |input, output| {
        first_misfit(&from, input, &to, output, &cast)
    })
}

fn first_misfit(
    source: &DataType,
    input: &[u8],
    target: &DataType,
    output: &mut [u8],
    cast: impl Fn(&[u8], &mut [u8]) -> bool,
) -> Result<(), usize> {
    let cells = output.chunks_exact_mut(target.size().unwrap_or(1));
    let mut pairs = input.chunks_exact(source.size().unwrap_or(1)).zip(cells);
    pairs.position(|(element, cell)| !cast(element, cell)).map_or(Ok(()), Err)
}

#[inline(always)]
fn real(
    source: &DataType,
    element: &[u8],
    target: &DataType,
    cell: &mut [u8],
    rounding: Rounding,
) -> bool {
    let Some(number) = source.load(element) else { return false };
    target.store(number, cell);
    let value = number.to_f64();
    match (target.load(cell), rounding) {
        (Some(Number::Int(_)), Rounding::AsNumPy) if *target == DataType::Bool => true,
        (Some(Number::Int(stored)), _) => {
            let may_drop_fraction = rounding == Rounding::AsNumPy && value.is_finite();
            stored == number.to_int() && (may_drop_fraction || value.fract() == 0.0)
        }
        (Some(Number::Float(stored)), _) if !value.is_finite() => {
            stored == value || (stored.is_nan() && value.is_nan())
        }
        (Some(stored), Rounding::Never) => {
            stored.to_f64() == value && stored.to_int() == number.to_int()
        }
        (stored, _) => stored.is_some_and(|stored| stored.to_f64().is_finite()),
    }
}

fn padded(text: &[u8], cell: &mut [u8]) -> bool {
    let (kept, cut) = text.split_at(text.len().min(cell.len()));
    cell[..kept.len()].copy_from_slice(kept);
    cell[kept.len()..].fill(0);
    cut.iter().all(|&byte| byte == 0)
}

/// The lengths of two ticks in one unit. Months have none in seconds.
fn ticks(first: TimeScale, second: TimeScale) -> Option<(i128, i128)> {
    const SECOND: i128 = 1_000_000_000_000_000_000;
    let length = |TimeScale { unit, factor }| {
        let (is_months, length) = match unit {
            TimeUnit::Years => (true, 12),
            TimeUnit::Months => (true, 1),
            TimeUnit::Weeks => (false, 604_800 * SECOND),
            TimeUnit::Days => (false, 86_400 * SECOND),
            TimeUnit::Hours => (false, 3600 * SECOND),
            TimeUnit::Minutes => (false, 60 * SECOND),
            TimeUnit::Seconds => (false, SECOND),
            TimeUnit::Milliseconds => (false, SECOND / 1000),
            TimeUnit::Microseconds => (false, SECOND / 1_000_000),
            TimeUnit::Nanoseconds => (false, 1_000_000_000),
            TimeUnit::Picoseconds => (false, 1_000_000),
            TimeUnit::Femtoseconds => (false, 1000),
            TimeUnit::Attoseconds => (false, 1),
            TimeUnit::Generic => return None,
        };
        Some((is_months, length * i128::from(factor)))
    };
    let ((is_months, first), (is_too, second)) = (length(first)?, length(second)?);
    (is_months == is_too).then_some((first, second))
}

fn recounted(time: &[u8], (old, new): (i128, i128), rounding: Rounding, cell: &mut [u8]) -> bool {
    let count = i64::from_le_bytes(time.try_into().unwrap_or_default());
    let counted = i128::from(count)
        .checked_mul(old)
        .filter(|length| rounding == Rounding::AsNumPy || length % new == 0)
        .and_then(|length| i64::try_from(length.div_euclid(new)).ok());
    // The lowest number is "not a time", which stays so and which no time may become.
    let counted = if count == i64::MIN { Some(count) } else { counted.filter(|&it| it > i64::MIN) };
    counted.map(|count| cell.copy_from_slice(&count.to_le_bytes())).is_some()
}

/// Loops that the compiler vectorises, for the usual types and for values that surely fit.
struct Quick {
    /// `None` if all do.
    safe: Option<Safe>,
    is_safe: fn(&[u8], &Safe) -> bool,
    cast: fn(&[u8], &mut [u8]),
}

struct Safe {
    low: f64,
    high: f64,
    must_be_whole: bool,
    may_be_nan: bool,
}

impl Quick {
    fn between(source: &DataType, target: &DataType, rounding: Rounding) -> Option<Self> {
        macro_rules! for_type {
            ($data_type:expr, $name:ident => $loop:expr) => {
                for_type!($data_type, $name => $loop; Int8 i8, Int16 i16, Int32 i32, Int64 i64,
                    UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64, Float32 f32, Float64 f64)
            };
            ($data_type:expr, $name:ident => $loop:expr; $($variant:ident $number:ty),*) => {
                match $data_type {
                    $(DataType::$variant => {
                        type $name = $number;
                        $loop
                    })*
                    _ => return None,
                }
            };
        }
        let cast: fn(&[u8], &mut [u8]) = for_type!(source, Old => for_type!(target, New => |input, output| {
            for (number, cell) in input.as_chunks().0.iter().zip(output.as_chunks_mut().0) {
                *cell = (Old::from_le_bytes(*number) as New).to_le_bytes();
            }
        }));
        let is_safe: fn(&[u8], &Safe) -> bool = for_type!(source, Old => |input, safe| {
            let values = input.as_chunks().0.iter().map(|number| Old::from_le_bytes(*number) as _);
            values.fold(true, |all, value| all & safe.has(value))
        });
        let exact = |digits: u32| (1_u64 << digits) as f64 - 1.0;
        let (low, high) = match (target.int_range(), target, rounding) {
            (Some(range), ..) => {
                ((*range.start() as f64).max(-exact(53)), (*range.end() as f64).min(exact(53)))
            }
            (_, DataType::Float32, Rounding::Never) => (-exact(24), exact(24)),
            (_, _, Rounding::Never) => (-exact(53), exact(53)),
            (_, DataType::Float32, _) => (f32::MIN.into(), f32::MAX.into()),
            _ => (f64::MIN, f64::MAX),
        };
        let must_be_whole =
            rounding == Rounding::Never || (rounding == Rounding::ToFloats && !target.is_float());
        let all_fit = match source.int_range() {
            Some(range) => low <= *range.start() as f64 && *range.end() as f64 <= high,
            None => *target == DataType::Float64,
        };
        let safe = Safe { low, high, must_be_whole, may_be_nan: target.is_float() };
        Some(Self { safe: (!all_fit).then_some(safe), is_safe, cast })
    }

    /// Says whether it has cast them.
    fn cast(&self, input: &[u8], output: &mut [u8]) -> bool {
        let is_safe = self.safe.as_ref().is_none_or(|safe| (self.is_safe)(input, safe));
        if is_safe {
            (self.cast)(input, output);
        }
        is_safe
    }
}

impl Safe {
    #[inline(always)]
    fn has(&self, value: f64) -> bool {
        let is_within = (self.low <= value) & (value <= self.high);
        (is_within && (!self.must_be_whole || value as i64 as f64 == value))
            | (self.may_be_nan & value.is_nan())
    }
}
