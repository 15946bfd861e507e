//! Makes one row of a result from the rows that go into it, `span` columns to a cell.

use std::cmp::Ordering;

use super::pixel::Pixel;

/// The usual case, in loops that the compiler vectorises: 1, 2, 4 or 8 rows, with nothing missing.
pub(super) fn mean_of_pairs<T: Pixel>(
    rows: &[&[T]],
    is_halved: bool,
    sums: &mut [T::Sum],
    result: &mut [T],
) {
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

/// Whether a missing cell may have gone into `means`, or one of those reads as missing.
pub(super) fn may_have_missing<T: Pixel>(missing: &[T], rows: &[&[T]], means: &[T]) -> bool {
    // Most rows have none. These scans have no branches, so that they are vectorised.
    let has = |row: &[T], mark: &T| row.iter().fold(false, |found, cell| found | (cell == mark));
    let is_in_reach = |mark: &T| has(means, mark) || rows.iter().any(|row| has(row, mark));
    means.iter().fold(false, |found, mean| found | mean.is_nan()) || missing.iter().any(is_in_reach)
}

/// Leaves the missing cells out. Where all are missing, so is the mean. With `has_full_means`, those
/// that no missing cell goes into are there already.
pub(super) fn mean<T: Pixel>(
    missing: &[T],
    rows: &[&[T]],
    span: usize,
    has_full_means: bool,
    means: &mut [T],
) {
    let is_missing = |cell: &T| cell.is_nan() || missing.contains(cell);
    for (column, mean) in means.iter_mut().enumerate() {
        let columns = column * span..rows[0].len().min((column + 1) * span);
        let cells = rows.iter().flat_map(|row| &row[columns.clone()]);
        let add = |(sum, count): (T::Wide, u32), cell: &T| (sum + cell.wide(), count + 1);
        let (sum, count) = cells.filter(|cell| !is_missing(cell)).fold(Default::default(), add);
        if count == 0 {
            *mean = rows[0][columns.start];
            continue;
        }
        if !has_full_means || (count as usize) < rows.len() * columns.len() {
            *mean = T::mean_of(sum, count);
        }
        // A mean must not read as missing. This ends at the largest of its cells, or before.
        while missing.contains(mean) {
            *mean = mean.next();
        }
    }
}

pub(super) fn mode<T: Pixel>(rows: &[&[T]], span: usize, result: &mut [T]) {
    let mut cells = Vec::<T>::new();
    for (column, cell) in result.iter_mut().enumerate() {
        let columns = column * span..rows[0].len().min((column + 1) * span);
        *cell = rows[0][columns.start];
        if rows.iter().all(|row| row[columns.clone()].iter().all(|other| other == cell)) {
            continue;
        }
        cells.clear();
        cells.extend(rows.iter().flat_map(|row| &row[columns.clone()]).filter(|it| !it.is_nan()));
        cells.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        // Of equally long runs the last one wins, so they come from the highest down.
        if let Some(run) = cells.chunk_by(T::eq).rev().max_by_key(|run| run.len()) {
            *cell = run[0];
        }
    }
}
