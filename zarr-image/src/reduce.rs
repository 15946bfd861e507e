//! Halves values in memory. At an odd end, fewer cells go into one.

use std::ops::{Add, AddAssign};

use bytemuck::Pod;
use half::{bf16, f16};
use zarr_array::{Array, DataType, Error, Result, Values, ZarrFormat};

use crate::Method;

/// The least bytes that are worth a thread.
const BYTES_PER_THREAD: usize = 1 << 20;

pub(crate) fn halved_shape(shape: &[u64], halved: &[bool]) -> Vec<u64> {
    let along =
        |(&length, &is_halved): (&u64, &bool)| if is_halved { length.div_ceil(2) } else { length };
    shape.iter().zip(halved).map(along).collect()
}

/// Fails unless values of `data_type` can be halved by `method`.
pub(crate) fn check(data_type: &DataType, method: Method) -> Result<()> {
    kernel(data_type, method).map(drop)
}

/// The element that marks missing cells. In v2 that is the fill value, but an image's 0 is only dark.
pub(crate) fn gap_of(array: &Array) -> Option<Vec<u8>> {
    let is_v3 = array.metadata().zarr_format() == ZarrFormat::V3;
    array.missing_value().filter(|element| is_v3 || element.iter().any(|&byte| byte != 0))
}

/// The slices of `parts`, one after another, are values of `shape`. They divide its first axis.
pub(crate) struct Input<'a> {
    pub data_type: &'a DataType,
    pub shape: &'a [u64],
    pub parts: &'a [&'a [u8]],
    /// A mean is this if one of its cells is, as with NaN.
    pub gap: Option<&'a [u8]>,
}

/// At most three axes are `halved`.
pub(crate) fn reduce(
    input: &Input,
    halved: &[bool],
    method: Method,
    threads: usize,
) -> Result<Values> {
    let kernel = kernel(input.data_type, method)?;
    let shape = halved_shape(input.shape, halved);
    let mut result = Values::zeros(input.data_type.clone(), &shape)?;
    let size = input.data_type.size().unwrap_or(1);
    let row_size = shape[shape.len() - 1] as usize * size;
    let Some(bytes) = result.as_bytes_mut().filter(|bytes| !bytes.is_empty()) else {
        return Ok(result);
    };
    let job = &Job { input, halved, shape: &shape, method };
    let threads = threads.min(bytes.len() / BYTES_PER_THREAD).max(1);
    let rows_each = (bytes.len() / row_size).div_ceil(threads);
    std::thread::scope(|scope| {
        let mut shares = bytes.chunks_mut(rows_each * row_size).enumerate();
        let own = shares.next();
        for (nth, share) in shares {
            let work = move || kernel(job, nth * rows_each, share);
            let spawned = std::thread::Builder::new().spawn_scoped(scope, work);
            spawned.map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
        }
        own.into_iter().for_each(|(_, share)| kernel(job, 0, share));
        Ok::<_, Error>(())
    })?;
    Ok(result)
}

struct Job<'a> {
    input: &'a Input<'a>,
    halved: &'a [bool],
    /// That of the result.
    shape: &'a [u64],
    method: Method,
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
    let mut numbers = Vec::new();
    let mut rows = Vec::new();
    for (nth, result) in bytemuck::cast_slice_mut::<_, T>(bytes).chunks_mut(width).enumerate() {
        job.rows_within(first_row + nth, &mut numbers);
        rows.clear();
        rows.extend(numbers.iter().map(|&number| job.row::<T>(number)));
        match job.method {
            Method::Mean => {
                mean(&rows, job.halved[last], &mut sums, result);
                if let Some(gap) = job.input.gap {
                    spread(bytemuck::pod_read_unaligned(gap), &rows, job.halved[last], result);
                }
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

fn spread<T: Pixel>(gap: T, rows: &[&[T]], is_halved: bool, result: &mut [T]) {
    for row in rows {
        for (column, _) in row.iter().enumerate().filter(|(_, cell)| **cell == gap) {
            result[column >> usize::from(is_halved)] = gap;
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
        }
    )*};
}

floats!(f16 => f16::from_f64, bf16 => bf16::from_f64, f32 => |mean| mean as f32, f64 => std::convert::identity);
