//! Casts between real numbers, which refuse a value that does not fit.

use zarr_grid::order::unravel;
use zarr_meta::{DataType, Number};

use crate::{Error, Readable, Result, Values};

/// The real numbers that have a Rust type.
const TARGETS: [DataType; 13] = [
    DataType::Bool,
    DataType::Int8,
    DataType::Int16,
    DataType::Int32,
    DataType::Int64,
    DataType::UInt8,
    DataType::UInt16,
    DataType::UInt32,
    DataType::UInt64,
    DataType::Float16,
    DataType::BFloat16,
    DataType::Float32,
    DataType::Float64,
];

impl Values {
    /// The elements as a `Vec`, a single value or an `ndarray` of any real number or `bool`.
    ///
    /// A float is the nearest one to the number. An integer or a `bool` is exactly that number. It
    /// fails if a value does not fit, such as 300 or 0.5 for `u8` or 1e300 for `f32`, and if the two
    /// types differ and are not both real.
    pub fn cast<R: Readable>(self) -> Result<R> {
        let Some(data_type) = cast_type::<R>(self.data_type(), self.shape()) else {
            return self.into_readable();
        };
        let mut result = Self::zeros(data_type, self.shape())?;
        self.cast_into(&mut result, 0)?;
        result.into_readable()
    }

    /// Casts the elements into those of `result` from position `start` on, in C order. It fails as
    /// [`cast`](Self::cast) does.
    ///
    /// # Panics
    ///
    /// If `result` has no room for them.
    pub fn cast_into(&self, result: &mut Self, start: usize) -> Result<()> {
        let (source, target) = (self.data_type(), &result.data_type().clone());
        let (input, count) = (self.to_bytes(), self.elements().len());
        if !is_real(source) || !TARGETS.contains(target) {
            let given = format!("a cast to {target}");
            return Err(Error::ElementType { data_type: Box::new(source.clone()), given });
        }
        let size = target.word_size();
        let output = &mut result.as_bytes_mut().unwrap_or_default()[start * size..][..count * size];
        if cast_to_float(source, &input, target, output) {
            return Ok(());
        }
        let range = if *target == DataType::Bool { Some(0..=1) } else { target.int_range() };
        let elements = input.chunks_exact(source.size().unwrap_or(1));
        for (nth, (element, place)) in elements.zip(output.chunks_exact_mut(size)).enumerate() {
            let number = source.load(element).expect("the source holds real numbers");
            target.store(number, place);
            let fits = match &range {
                Some(range) => is_whole(number) && range.contains(&number.to_int()),
                None => !is_finite(number) || target.load(place).is_some_and(is_finite),
            };
            if !fits {
                return Err(Error::DoesNotFit {
                    value: source.element_to_json(element).to_string(),
                    index: unravel((start + nth) as u64, result.shape()).to_vec(),
                    data_type: Box::new(target.clone()),
                });
            }
        }
        Ok(())
    }
}

/// The type of `R`'s elements, if values of `data_type` and `shape` must and can be cast to it.
pub fn cast_type<R: Readable>(data_type: &DataType, shape: &[u64]) -> Option<DataType> {
    let holds = |data_type: &DataType| {
        !matches!(R::check(data_type, shape), Err(Error::ElementType { .. }))
    };
    if holds(data_type) || !is_real(data_type) {
        return None;
    }
    TARGETS.into_iter().find(holds)
}

fn is_real(data_type: &DataType) -> bool {
    let is_time = matches!(data_type, DataType::DateTime(_) | DataType::TimeDelta(_));
    let is_number = data_type.is_float() || data_type.int_range().is_some();
    (is_number && !is_time) || *data_type == DataType::Bool
}

fn is_whole(number: Number) -> bool {
    number.to_f64().fract() == 0.0
}

fn is_finite(number: Number) -> bool {
    number.to_f64().is_finite()
}

/// The usual conversions cannot fail, so they get loops that the compiler vectorises. Says whether
/// this was one of them.
fn cast_to_float(source: &DataType, input: &[u8], target: &DataType, output: &mut [u8]) -> bool {
    macro_rules! cast {
        ($from:ty => $to:ty) => {
            for (from, to) in input.as_chunks().0.iter().zip(output.as_chunks_mut().0) {
                *to = (<$from>::from_le_bytes(*from) as $to).to_le_bytes();
            }
        };
    }
    macro_rules! casts {
        ($($variant:ident $integer:ty),*) => {
            match (source, target) {
                $((DataType::$variant, DataType::Float32) => cast!($integer => f32),
                (DataType::$variant, DataType::Float64) => cast!($integer => f64),)*
                (DataType::Float32, DataType::Float64) => cast!(f32 => f64),
                _ => return false,
            }
        };
    }
    casts!(Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64);
    true
}
