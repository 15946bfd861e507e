//! Halves values in memory. At an odd end, fewer cells go into one.

use std::ops::{Add, AddAssign};

use bytemuck::Pod;
use half::{bf16, f16};
use zarr_array::{Array, DataType, Error, Location, Parallel, Result, Values};
use zarr_dataset::Variable;

use crate::{Method, invalid};

/// The least bytes that are worth a thread.
const BYTES_PER_THREAD: usize = 1 << 20;

pub(crate) fn halved_shape(shape: &[u64], halved: &[bool]) -> Vec<u64> {
    let along =
        |(&length, &is_halved): (&u64, &bool)| if is_halved { length.div_ceil(2) } else { length };
    shape.iter().zip(halved).map(along).collect()
}

/// The slices of `parts`, one after another, are values of `shape`. They divide its first axis.
pub(crate) struct Input<'a> {
    pub shape: &'a [u64],
    pub parts: &'a [&'a [u8]],
}

/// How the cells of one array are merged.
#[derive(Debug)]
pub(crate) struct Reducer {
    pub method: Method,
    data_type: DataType,
    kernel: Kernel,
    /// These elements stay out of a mean, as NaN does.
    missing: Vec<Vec<u8>>,
}

impl Reducer {
    /// Fails unless the values of `array` can be merged by `method`.
    pub fn new(array: &Array, method: Method) -> Result<Self> {
        let variable = Variable::of(array.clone());
        Ok(Self {
            method,
            data_type: array.data_type().clone(),
            kernel: kernel(&variable.stored_type(), method)?,
            missing: variable
                .missing_in_image()
                .map_err(|cause| invalid(array.location(), cause))?,
        })
    }
}

/// At most three axes are `halved`. The work is spread over the threads of `location`, if given.
pub(crate) fn reduce(
    input: &Input,
    halved: &[bool],
    reducer: &Reducer,
    location: Option<&Location>,
) -> Result<Values> {
    let kernel = reducer.kernel;
    let shape = halved_shape(input.shape, halved);
    let mut result = Values::zeros(reducer.data_type.clone(), &shape)?;
    let size = reducer.data_type.size().unwrap_or(1);
    let row_size = shape[shape.len() - 1] as usize * size;
    let Some(bytes) = result.as_bytes_mut().filter(|bytes| !bytes.is_empty()) else {
        return Ok(result);
    };
    let job = &Job { input, halved, shape: &shape, reducer };
    let Some(location) = location else {
        kernel(job, 0, bytes);
        return Ok(result);
    };
    let threads = location.options().threads.count().min(bytes.len() / BYTES_PER_THREAD).max(1);
    let rows_each = (bytes.len() / row_size).div_ceil(threads);
    let fill = |(nth, share): (usize, &mut [u8])| {
        kernel(job, nth * rows_each, share);
        Ok::<_, Error>(())
    };
    let shares = bytes.chunks_mut(rows_each * row_size).enumerate();
    Parallel::on(&[location]).for_each(shares, |_| 0, fill)?;
    Ok(result)
}

struct Job<'a> {
    input: &'a Input<'a>,
    halved: &'a [bool],
    /// That of the result.
    shape: &'a [u64],
    reducer: &'a Reducer,
}

/// Fills rows of the result, from the one with the given number on.
type Kernel = fn(&Job, usize, &mut [u8]);

fn kernel(data_type: &DataType, method: Method) -> Result<Kernel> {
    Ok(match data_type {
        DataType::Bool if method == Method::Mean => {
            return Err(Error::Invalid(
                "booleans have no mean; take the mode or the nearest".into(),
            ));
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
            return Err(Error::Invalid(format!("an image holds integers or floats, not {other}")));
        }
    })
}

fn fill_rows<T: Pixel>(job: &Job, first_row: usize, bytes: &mut [u8]) {
    let last = job.shape.len() - 1;
    let width = job.shape[last] as usize;
    let mut sums = vec![T::Sum::default(); width];
    let missing = job.reducer.missing.iter().map(|element| bytemuck::pod_read_unaligned(element));
    let missing = Vec::<T>::from_iter(missing);
    let mut numbers = Vec::new();
    let mut rows = Vec::new();
    for (nth, result) in bytemuck::cast_slice_mut::<_, T>(bytes).chunks_mut(width).enumerate() {
        job.rows_within(first_row + nth, &mut numbers);
        rows.clear();
        rows.extend(numbers.iter().map(|&number| job.row::<T>(number)));
        match job.reducer.method {
            Method::Mean => {
                mean(&rows, job.halved[last], &mut sums, result);
                leave_out(&missing, &rows, job.halved[last], result);
            }
            Method::Mode => mode(&rows, job.halved[last], result),
            Method::Nearest => {
                let firsts = rows[0].iter().step_by(if job.halved[last] { 2 } else { 1 });
                result.iter_mut().zip(firsts).for_each(|(cell, first)| *cell = *first);
            }
        }
    }
}

impl Job<'_> {
    /// The numbers of the 1, 2, 4 or 8 rows that go into row `number` of the result.
    fn rows_within(&self, mut number: usize, rows: &mut Vec<usize>) {
        rows.clear();
        rows.push(0);
        let mut stride = 1;
        for axis in (0..self.shape.len() - 1).rev() {
            let length = self.input.shape[axis] as usize;
            let index = number % self.shape[axis] as usize;
            number /= self.shape[axis] as usize;
            let first = if self.halved[axis] { index * 2 } else { index };
            rows.iter_mut().for_each(|row| *row += first * stride);
            if self.halved[axis] && first + 1 < length {
                let count = rows.len();
                rows.extend_from_within(..);
                rows[count..].iter_mut().for_each(|row| *row += stride);
            }
            stride *= length;
        }
    }

    fn row<T: Pod>(&self, number: usize) -> &[T] {
        let Input { shape, parts, .. } = self.input;
        let size = shape[shape.len() - 1] as usize * size_of::<T>();
        let rows_each = parts[0].len() / size;
        bytemuck::cast_slice(&parts[number / rows_each][number % rows_each * size..][..size])
    }
}

fn mean<T: Pixel>(rows: &[&[T]], is_halved: bool, sums: &mut [T::Sum], result: &mut [T]) {
    sums.fill(T::Sum::default());
    for row in rows {
        if !is_halved {
            sums.iter_mut().zip(*row).for_each(|(sum, cell)| *sum += cell.term() + cell.term());
            continue;
        }
        let (pairs, odd_end) = row.as_chunks::<2>();
        sums.iter_mut()
            .zip(pairs)
            .for_each(|(sum, [left, right])| *sum += left.term() + right.term());
        // Taken twice, so that every sum has as many terms.
        if let [cell] = odd_end {
            sums[pairs.len()] += cell.term() + cell.term();
        }
    }
    let doublings = rows.len().ilog2() + 1;
    result.iter_mut().zip(sums).for_each(|(cell, sum)| *cell = T::mean(*sum, doublings));
}

/// Takes again those `means` that a missing cell went into. Where all are missing, so is the mean.
fn leave_out<T: Pixel>(missing: &[T], rows: &[&[T]], is_halved: bool, means: &mut [T]) {
    let is_missing = |cell: &T| cell.is_nan() || missing.contains(cell);
    // Most rows have none. These scans have no branches, so that they are vectorized.
    let has = |row: &[T], mark: &T| row.iter().fold(false, |found, cell| found | (cell == mark));
    let is_in_reach = |mark: &T| has(means, mark) || rows.iter().any(|row| has(row, mark));
    if !means.iter().fold(false, |found, mean| found | mean.is_nan())
        && !missing.iter().any(is_in_reach)
    {
        return;
    }
    let span = if is_halved { 2 } else { 1 };
    for (column, mean) in means.iter_mut().enumerate() {
        let columns = column * span..rows[0].len().min((column + 1) * span);
        let cells = rows.iter().flat_map(|row| &row[columns.clone()]);
        let add = |(sum, count): (T::Sum, u8), cell: &T| (sum + cell.term(), count + 1);
        let (sum, count) = cells.filter(|cell| !is_missing(cell)).fold(Default::default(), add);
        if count == 0 {
            *mean = rows[0][columns.start];
            continue;
        }
        if usize::from(count) < rows.len() * columns.len() {
            *mean = T::mean_of(sum, count);
        }
        // A mean must not read as missing. This ends at the largest of its cells, or before.
        while missing.contains(mean) {
            *mean = mean.next();
        }
    }
}

fn mode<T: Pixel>(rows: &[&[T]], is_halved: bool, result: &mut [T]) {
    let span = if is_halved { 2 } else { 1 };
    let mut cells = Vec::new();
    for (column, cell) in result.iter_mut().enumerate() {
        let columns = column * span..rows[0].len().min((column + 1) * span);
        *cell = rows[0][columns.start];
        if rows.iter().all(|row| row[columns.clone()].iter().all(|other| other == cell)) {
            continue;
        }
        cells.clear();
        rows.iter().for_each(|row| cells.extend_from_slice(&row[columns.clone()]));
        let mut most = 0;
        for value in &cells {
            let count = cells.iter().filter(|other| *other == value).count();
            if count > most || (count == most && value < cell) {
                (most, *cell) = (count, *value);
            }
        }
    }
}

trait Pixel: Pod + PartialOrd {
    /// It holds the sum of sixteen terms.
    type Sum: Copy + Default + Add<Output = Self::Sum> + AddAssign;

    fn term(self) -> Self::Sum;

    /// Of `2^doublings` terms, which are at least two.
    fn mean(sum: Self::Sum, doublings: u32) -> Self;

    /// The same for any number of terms, and slower.
    fn mean_of(sum: Self::Sum, count: u8) -> Self;

    /// The next larger value.
    fn next(self) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! integers {
    ($($pixel:ty => $sum:ty),*) => {$(
        impl Pixel for $pixel {
            type Sum = $sum;

            fn term(self) -> $sum {
                self.into()
            }

            fn mean(sum: $sum, doublings: u32) -> Self {
                let almost_half = (1 << (doublings - 1)) - 1;
                let is_odd = (sum >> doublings) & 1;
                ((sum + almost_half + is_odd) >> doublings) as Self
            }

            fn mean_of(sum: $sum, count: u8) -> Self {
                let count = <$sum>::from(count);
                let (whole, rest) = (sum.div_euclid(count), sum.rem_euclid(count));
                (whole + <$sum>::from(2 * rest + (whole & 1) > count)) as Self
            }

            fn next(self) -> Self {
                self.wrapping_add(1)
            }
        }
    )*};
}

integers!(u8 => i16, i8 => i16, u16 => i32, i16 => i32, u32 => i64, i32 => i64, u64 => i128, i64 => i128);

macro_rules! floats {
    ($($pixel:ty => $narrow:expr),*) => {$(
        impl Pixel for $pixel {
            type Sum = f64;

            /// Divided first, which is exact, so that the largest floats do not overflow.
            fn term(self) -> f64 {
                f64::from(self) / 16.0
            }

            fn mean(sum: f64, doublings: u32) -> Self {
                $narrow(sum * f64::from(16_u8 >> doublings))
            }

            fn mean_of(sum: f64, count: u8) -> Self {
                $narrow(sum / f64::from(count) * 16.0)
            }

            fn next(self) -> Self {
                Self::from_bits(match f64::from(self) {
                    ..0.0 => self.to_bits() - 1,
                    0.0 => 1,
                    _ => self.to_bits() + 1,
                })
            }
        }
    )*};
}

floats!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |mean| mean as f32, f64 => std::convert::identity);
