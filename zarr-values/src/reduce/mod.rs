//! Downsamples values in memory. At an uneven end, fewer cells go into one.

mod pixel;
mod rows;

use std::fmt;
use std::str::FromStr;

use bytemuck::Pod;
use half::{bf16, f16};
use zarr_meta::DataType;

use self::pixel::Pixel;
use crate::{Error, Result, Values, element_count};

/// How several cells become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Integers are rounded to the nearest, and a half to the even one.
    Mean,
    /// The most frequent value, and among several the least.
    Mode,
    /// The first cell.
    Nearest,
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Mean => "mean",
            Self::Mode => "mode",
            Self::Nearest => "nearest",
        })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_meant = |method: &Self| method.to_string().eq_ignore_ascii_case(text.trim());
        [Self::Mean, Self::Mode, Self::Nearest].into_iter().find(is_meant).ok_or_else(|| {
            Error::Invalid(format!("there is no method {text:?}; choose from mean, mode, nearest"))
        })
    }
}

/// How the cells of one array are merged.
///
/// ```
/// use zarr_values::{DataType, Method, Reducer};
///
/// let means = Reducer::new(DataType::UInt8, &DataType::UInt8, Method::Mean, vec![vec![255]])?;
/// let thirds = means.over(&[7], &[&[1, 2, 6, 255, 4, 8, 9]], &[3]).all()?;
/// assert_eq!(thirds.into_vec::<u8>()?, [3, 6, 9]);
/// # Ok::<(), zarr_values::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Reducer {
    method: Method,
    data_type: DataType,
    kernel: Kernel,
    missing: Vec<Vec<u8>>,
}

/// Fills rows of the result, from the one with the given number on.
type Kernel = fn(&Reduction, usize, &mut [u8]);

impl Reducer {
    /// The most cells that go into one. Their sum then cannot overflow.
    pub const MOST_CELLS: u64 = 1 << 26;

    /// For elements of `data_type` that are to be taken as `numbers`, which is the same or its
    /// twin of the other signedness. The `missing` elements stay out of a mean, as NaN does.
    ///
    /// It fails unless they are integers or floats, or booleans and the method is not the mean.
    pub fn new(
        data_type: DataType,
        numbers: &DataType,
        method: Method,
        missing: Vec<Vec<u8>>,
    ) -> Result<Self> {
        let refuse = |problem| Err(Error::Invalid(problem));
        let kernel: Kernel = match numbers {
            DataType::Bool if method == Method::Mean => {
                return refuse("booleans have no mean; take the mode or the nearest".into());
            }
            DataType::Bool | DataType::UInt8 => fill_rows::<u8>,
            DataType::UInt16 => fill_rows::<u16>,
            DataType::UInt32 => fill_rows::<u32>,
            DataType::UInt64 => fill_rows::<u64>,
            DataType::Int8 => fill_rows::<i8>,
            DataType::Int16 => fill_rows::<i16>,
            DataType::Int32 => fill_rows::<i32>,
            DataType::Int64 => fill_rows::<i64>,
            DataType::Float16 => fill_rows::<f16>,
            DataType::BFloat16 => fill_rows::<bf16>,
            DataType::Float32 => fill_rows::<f32>,
            DataType::Float64 => fill_rows::<f64>,
            other => {
                return refuse(format!("only integers or floats can be downsampled, not {other}"));
            }
        };
        let size = numbers.size();
        if data_type.size() != size || missing.iter().any(|element| Some(element.len()) != size) {
            return refuse(format!("the elements do not have the size of {numbers}"));
        }
        Ok(Self { method, data_type, kernel, missing })
    }

    /// The one that it was made with.
    pub fn method(&self) -> Method {
        self.method
    }

    /// That of the elements.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The work of merging `factors[n]` cells along each axis `n`. The bytes in `parts`, one after
    /// another, are aligned values of `shape`, whose first axis they divide evenly.
    ///
    /// # Panics
    ///
    /// Here or later: if the bytes are not that, there is no axis, a factor is 0 or lacking, or more than
    /// [`MOST_CELLS`](Self::MOST_CELLS) go into one.
    pub fn over<'a>(
        &'a self,
        shape: &'a [u64],
        parts: &'a [&'a [u8]],
        factors: &[u64],
    ) -> Reduction<'a> {
        let along = |(&length, &factor): (&u64, &u64)| factor.min(length.max(1));
        let factors = Vec::from_iter(shape.iter().zip(factors).map(along));
        assert!(element_count(&factors) <= Self::MOST_CELLS, "too many cells go into one");
        let result = shape.iter().zip(&factors).map(|(length, &factor)| length.div_ceil(factor));
        Reduction { reducer: self, result: result.collect(), shape, parts, factors }
    }
}

/// A [`Reducer`] with its input.
#[derive(Debug)]
pub struct Reduction<'a> {
    reducer: &'a Reducer,
    shape: &'a [u64],
    parts: &'a [&'a [u8]],
    factors: Vec<u64>,
    result: Vec<u64>,
}

impl Reduction<'_> {
    /// The whole result. It fails if there is too little memory.
    pub fn all(&self) -> Result<Values> {
        let mut result = self.blank()?;
        self.fill(0, result.as_bytes_mut().unwrap_or_default());
        Ok(result)
    }

    /// Room for the result. It fails if there is too little memory.
    pub fn blank(&self) -> Result<Values> {
        Values::zeros(self.reducer.data_type.clone(), &self.result)
    }

    /// Fills whole rows of the result, from the one with the number `first` on. Threads can share
    /// the work so.
    pub fn fill(&self, first: usize, rows: &mut [u8]) {
        if !rows.is_empty() {
            (self.reducer.kernel)(self, first, rows);
        }
    }

    /// The numbers of the rows that go into row `number` of the result. The first is the lowest.
    fn rows_within(&self, mut number: usize, rows: &mut Vec<usize>) {
        rows.clear();
        rows.push(0);
        let mut stride = 1;
        for axis in (0..self.shape.len() - 1).rev() {
            let (length, factor) = (self.shape[axis] as usize, self.factors[axis] as usize);
            let first = number % self.result[axis] as usize * factor;
            number /= self.result[axis] as usize;
            rows.iter_mut().for_each(|row| *row += first * stride);
            let count = rows.len();
            for step in 1..factor.min(length - first) {
                rows.extend_from_within(..count);
                rows[step * count..].iter_mut().for_each(|row| *row += step * stride);
            }
            stride *= length;
        }
    }

    fn row<T: Pod>(&self, number: usize) -> &[T] {
        let Self { shape, parts, .. } = self;
        let size = shape[shape.len() - 1] as usize * size_of::<T>();
        let rows_each = parts[0].len() / size;
        bytemuck::cast_slice(&parts[number / rows_each][number % rows_each * size..][..size])
    }
}

fn fill_rows<T: Pixel>(job: &Reduction, first_row: usize, bytes: &mut [u8]) {
    let last = job.shape.len() - 1;
    let (width, span) = (job.result[last] as usize, job.factors[last] as usize);
    let only_halves =
        job.factors.iter().all(|&it| it <= 2) && element_count(&job.factors[..last]) <= 8;
    let mut sums = vec![T::Sum::default(); width];
    let missing = job.reducer.missing.iter().map(|element| bytemuck::pod_read_unaligned(element));
    let missing = Vec::<T>::from_iter(missing);
    let mut numbers = Vec::new();
    let mut input = Vec::new();
    for (nth, result) in bytemuck::cast_slice_mut::<_, T>(bytes).chunks_mut(width).enumerate() {
        job.rows_within(first_row + nth, &mut numbers);
        input.clear();
        input.extend(numbers.iter().map(|&number| job.row::<T>(number)));
        match job.reducer.method {
            Method::Mean => {
                if only_halves {
                    rows::mean_of_pairs(&input, span == 2, &mut sums, result);
                }
                if !only_halves || rows::may_have_missing(&missing, &input, result) {
                    rows::mean(&missing, &input, span, only_halves, result);
                }
            }
            Method::Mode => rows::mode(&input, span, result),
            Method::Nearest => {
                let firsts = input[0].iter().step_by(span);
                result.iter_mut().zip(firsts).for_each(|(cell, first)| *cell = *first);
            }
        }
    }
}
