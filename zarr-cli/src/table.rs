//! A selection as a table that fits a terminal. Only what is shown is read.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;

use crate::print;
use crate::reading::{self, Reading};

const GAP: &str = "...";

/// The places that are shown along one axis of the result.
type Shown = Vec<Range<u64>>;
/// A text for each of those, with `None` where some are left out.
type Labels = Vec<Option<String>>;

pub fn print(out: &mut dyn Write, reading: &Reading) -> Result<()> {
    let resolved = reading.selection.resolve(reading.array().grid())?;
    let shape = resolved.shape();
    let shown = Vec::from_iter((0..shape.len()).map(|axis| shown_along(shape, axis)));
    let part = resolved.narrow(&shown)?;
    let cells = reading::texts(reading.variable(), reading.array().read(&part)?, reading.decodes)?;
    let mut cells = cells.into_iter().map(print::shortened);
    let coordinates = reading.axis_labels(&part)?;
    let labels =
        Vec::from_iter(shown.iter().zip(coordinates).map(|(shown, texts)| labels(shown, texts)));
    match &labels[..] {
        [] => return Ok(writeln!(out, "{}", cells.next().unwrap_or_default())?),
        _ if shape.contains(&0) => {}
        [rows] => print_aligned(out, &body(rows, &[Some(String::new())], &mut cells))?,
        [outer @ .., rows, columns] => {
            for plane in plane_names(outer) {
                if !outer.is_empty() {
                    writeln!(out, "[{plane}:, :]")?;
                }
                let mut lines = vec![heading(columns)];
                lines.extend(body(rows, columns, &mut cells));
                print_aligned(out, &lines)?;
            }
        }
    }
    let is_cut = shown.iter().any(|ranges| ranges.len() > 1);
    let hint = if is_cut { "; --format text prints all" } else { "" };
    let integers = if reading.decodes { reading::integer_type(reading.variable())? } else { None };
    let data_type = print::escaped(&integers.unwrap_or(reading.data_type()?).to_string());
    Ok(writeln!(out, "shape {shape:?}, {data_type}{hint}")?)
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

/// The `coordinates` of the shown places if the axis has some, and otherwise their numbers.
fn labels(shown: &Shown, coordinates: Option<Vec<String>>) -> Labels {
    let mut coordinates = coordinates.into_iter().flatten().map(print::shortened);
    let mut label = |place: u64| Some(coordinates.next().unwrap_or_else(|| place.to_string()));
    let runs = shown.iter().map(|range| Vec::from_iter(range.clone().map(&mut label)));
    Vec::from_iter(runs).join(&None)
}

fn or_gap(label: &Option<String>) -> String {
    label.clone().unwrap_or(GAP.into())
}

/// The labels on the axes before the last two, such as `0, 3, `, for each plane in C order.
fn plane_names(outer: &[Labels]) -> Vec<String> {
    let Some((first, rest)) = outer.split_first() else { return vec![String::new()] };
    let endings = plane_names(rest);
    let mut names = Vec::new();
    for label in first.iter().flatten() {
        names.extend(endings.iter().map(|ending| format!("{label}, {ending}")));
    }
    names
}

fn heading(columns: &[Option<String>]) -> Vec<String> {
    [String::new()].into_iter().chain(columns.iter().map(or_gap)).collect()
}

/// A line for each row: its label, and then its cells.
fn body(
    rows: &[Option<String>],
    columns: &[Option<String>],
    cells: &mut impl Iterator<Item = String>,
) -> Vec<Vec<String>> {
    let mut lines = Vec::new();
    for row in rows {
        let mut line = vec![or_gap(row)];
        for column in columns {
            let is_gap = row.is_none() || column.is_none();
            line.push(if is_gap { GAP.into() } else { cells.next().unwrap_or_default() });
        }
        lines.push(line);
    }
    lines
}

pub fn print_aligned(out: &mut dyn Write, lines: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths = Vec::from_iter((0..lines.first().map_or(0, Vec::len)).filter_map(width));
    for line in lines {
        let cells = line.iter().zip(&widths);
        let padded = Vec::from_iter(cells.map(|(cell, &width)| format!("{cell:>width$}")));
        writeln!(out, "{}", padded.join("  "))?;
    }
    Ok(())
}
