//! A selection as a table that fits a terminal. Only what is shown is read.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use zarr_array::{Array, Selection, Values};

use crate::print;

const GAP: &str = "...";

/// The indices that are shown along one axis.
type Shown = Vec<Range<u64>>;

pub fn print(out: &mut dyn Write, array: &Array, selection: &Selection) -> Result<()> {
    let resolved = selection.resolve(array.grid())?;
    let shape = resolved.shape();
    let shown = Vec::from_iter((0..shape.len()).map(|axis| shown_along(shape, axis)));
    let values: Values = array.read(resolved.narrow(&shown)?)?;
    let mut cells =
        values.elements().map(|element| print::shortened(print::text(array.data_type(), element)));
    match &shown[..] {
        [] => return Ok(writeln!(out, "{}", cells.next().unwrap_or_default())?),
        _ if shape.contains(&0) => {}
        [rows] => print_aligned(out, &body(rows, &[Some(0)], &mut cells))?,
        [outer @ .., rows, columns] => {
            let columns = with_gaps(columns);
            for plane in plane_names(outer) {
                if !outer.is_empty() {
                    writeln!(out, "[{plane}:, :]")?;
                }
                let mut lines = vec![heading(&columns)];
                lines.extend(body(rows, &columns, &mut cells));
                print_aligned(out, &lines)?;
            }
        }
    }
    let is_cut = shown.iter().any(|ranges| ranges.len() > 1);
    let hint = if is_cut { "; --format text prints all" } else { "" };
    Ok(writeln!(out, "shape {shape:?}, {}{hint}", print::escaped(&array.data_type().to_string()))?)
}

/// All of the axis, or its first and last few.
fn shown_along(shape: &[u64], axis: usize) -> Shown {
    let rank = shape.len();
    let most = match axis {
        0 if rank <= 2 => 20,
        _ if axis + 2 >= rank => 6,
        _ => 2,
    };
    let length = shape[axis];
    if length <= most {
        return Vec::from_iter(Some(0..length));
    }
    vec![0..most / 2, length - most / 2..length]
}

/// Each shown index, with `None` where some are left out.
fn with_gaps(shown: &Shown) -> Vec<Option<u64>> {
    let runs = shown.iter().map(|range| Vec::from_iter(range.clone().map(Some)));
    Vec::from_iter(runs).join(&None)
}

fn label(index: Option<u64>) -> String {
    index.map_or(GAP.into(), |index| index.to_string())
}

/// The indices on the axes before the last two, such as `0, 3, `, for each plane in C order.
fn plane_names(outer: &[Shown]) -> Vec<String> {
    let Some((first, rest)) = outer.split_first() else { return vec![String::new()] };
    let endings = plane_names(rest);
    let mut names = Vec::new();
    for index in first.iter().cloned().flatten() {
        names.extend(endings.iter().map(|ending| format!("{index}, {ending}")));
    }
    names
}

fn heading(columns: &[Option<u64>]) -> Vec<String> {
    [String::new()].into_iter().chain(columns.iter().copied().map(label)).collect()
}

/// A line for each row: its label, and then its cells.
fn body(
    rows: &Shown,
    columns: &[Option<u64>],
    cells: &mut impl Iterator<Item = String>,
) -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for row in with_gaps(rows) {
        let mut line = vec![label(row)];
        for column in columns {
            let is_gap = row.is_none() || column.is_none();
            line.push(if is_gap { GAP.into() } else { cells.next().unwrap_or_default() });
        }
        lines.push(line);
    }
    lines
}

fn print_aligned(out: &mut dyn Write, lines: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    for line in lines {
        let mut padded = Vec::new();
        for (column, cell) in line.iter().enumerate() {
            padded.push(format!("{cell:>0$}", width(column).unwrap_or(0)));
        }
        writeln!(out, "{}", padded.join("  "))?;
    }
    Ok(())
}
