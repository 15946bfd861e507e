//! A read that gives numbers of another type than the stored one.

use zarr_grid::order::unravel;
use zarr_meta::{DataType, Number};

use crate::{Array, Error, Readable, Result, Selection, Values};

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

/// The stored values that are held at a time: this many bytes, or a quarter of the result's if
/// that is more. A chunk is decoded once for each slab that it reaches into, so slabs must be few.
const MIN_SLAB_BYTES: u64 = 16 << 20;

impl Array {
    /// As [`read`](Self::read), but converts real numbers and `bool` to the type that is asked for.
    ///
    /// A float is the nearest one to the stored number. An integer or a `bool` is exactly that
    /// number. A value that does not fit, such as 300 or 0.5 for `u8` or 1e300 for `f32`, is an
    /// error that names it. Beside the result, the read holds a quarter of the result's size or
    /// 16 MiB, whichever is more.
    ///
    /// ```
    /// # use zarr_array::{Array, DataType, s, store::MemoryStore};
    /// let array = Array::builder([3], DataType::Int16).compressors([]).create(&MemoryStore::default())?;
    /// array.write(.., [1_i16, 2, 300])?;
    /// assert_eq!(array.read_as::<Vec<f64>>(..)?, [1.0, 2.0, 300.0]);
    /// assert_eq!(array.read_as::<u8>(s![1])?, 2);
    /// assert!(array.read_as::<Vec<u8>>(..).is_err());
    /// # Ok::<(), zarr_array::Error>(())
    /// ```
    pub fn read_as<R: Readable>(&self, selection: impl Into<Selection>) -> Result<R> {
        let selection = selection.into();
        let shape = self.shape_of(&selection)?;
        let Some(target) = target_type::<R>(self.data_type(), &shape) else {
            // There is nothing to convert, or else `read` says which types do not go together.
            return self.read(selection);
        };
        R::check(&target, &shape)?;
        let mut result = Values::zeros(target.clone(), &shape)?;
        let output = result.as_bytes_mut().unwrap_or_default();
        let slab_bytes = MIN_SLAB_BYTES.max(output.len() as u64 / 4);
        let mut done = 0;
        for slab in self.read_slabs(&selection, slab_bytes)? {
            let slab = slab?;
            let rest = &mut output[done * target.word_size()..];
            if let Err(Misfit { position, value }) = convert(&slab, &target, rest) {
                let index = unravel((done + position) as u64, &shape).to_vec();
                return Err(Error::DoesNotFit { value, index, data_type: Box::new(target) });
            }
            done += slab.elements().len();
        }
        R::from_values(result)
    }
}

/// The type of `R`'s elements, if `stored` must and can be converted to it.
fn target_type<R: Readable>(stored: &DataType, shape: &[u64]) -> Option<DataType> {
    let holds = |data_type: &DataType| {
        !matches!(R::check(data_type, shape), Err(Error::ElementType { .. }))
    };
    let is_time = matches!(stored, DataType::DateTime(_) | DataType::TimeDelta(_));
    let is_real = stored.is_float() || stored.int_range().is_some() || *stored == DataType::Bool;
    if holds(stored) || is_time || !is_real {
        return None;
    }
    TARGETS.into_iter().find(holds)
}

struct Misfit {
    position: usize,
    value: String,
}

/// Fills the start of `output` with `values` as elements of `target`.
fn convert(values: &Values, target: &DataType, output: &mut [u8]) -> Result<(), Misfit> {
    let source = values.data_type();
    let input = values.to_bytes();
    if cast_to_float(source, &input, target, output) {
        return Ok(());
    }
    let range = if *target == DataType::Bool { Some(0..=1) } else { target.int_range() };
    let elements = input.chunks_exact(source.size().unwrap_or(1));
    let places = output.chunks_exact_mut(target.word_size());
    for (position, (element, place)) in elements.zip(places).enumerate() {
        let number = source.load(element).expect("the source holds real numbers");
        target.store(number, place);
        let fits = match &range {
            Some(range) => is_whole(number) && range.contains(&number.to_int()),
            None => !is_finite(number) || target.load(place).is_some_and(is_finite),
        };
        if !fits {
            return Err(Misfit { position, value: source.element_to_json(element).to_string() });
        }
    }
    Ok(())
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
