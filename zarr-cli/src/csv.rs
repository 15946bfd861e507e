//! A selection as a table with a line for each cell, and its coordinates before it.

use std::io::Write;

use anyhow::{Context, Result};
use zarr_array::grid::order::{slab_shape, unravel};
use zarr_array::grid::{ChunkGrid, Edges};
use zarr_array::{DataType, Index, Json, Monitor, Selection, Values};
use zarr_dataset::Variable;

use crate::print;
use crate::reading::{self, Reading};

/// An estimate of the bytes in one line, which sizes the slabs.
const BYTES_OF_A_LINE: u64 = 256;

/// One column of a slab.
struct Column {
    /// The column's texts, in C order of `axes`.
    fields: Vec<String>,
    /// The array's axes along which the fields vary.
    axes: Vec<usize>,
}

pub fn write(
    out: &mut dyn Write,
    reading: &Reading,
    memory: u64,
    progress: &Monitor,
) -> Result<()> {
    let resolved = reading.selection.resolve(reading.array().grid())?;
    let edges =
        slab_shape(resolved.shape(), memory / BYTES_OF_A_LINE).into_iter().map(Edges::Fixed);
    let slabs = ChunkGrid::from_edges(resolved.shape(), &Vec::from_iter(edges))?;

    let mut lines = ::csv::Writer::from_writer(out);
    lines.write_record(heading(reading).into_iter().map(as_text)).map_err(closed_pipe)?;
    for slab in slabs.chunks() {
        let places = Vec::from_iter(slab.bounds.into_iter().map(|range| vec![range]));
        write_slab(&mut lines, reading, &resolved.narrow(&places)?)?;
        progress.advance(reading.bytes_in(&slab.spec.visible));
    }
    Ok(lines.flush()?)
}

/// Keeps an error of the pipe what it is, so that `| head` ends the command quietly.
fn closed_pipe(error: ::csv::Error) -> anyhow::Error {
    match error.kind() {
        ::csv::ErrorKind::Io(cause) => std::io::Error::new(cause.kind(), cause.to_string()).into(),
        _ => error.into(),
    }
}

/// The axes that get a column. A coordinate that is read itself needs none.
fn labelled_axes(reading: &Reading) -> impl Iterator<Item = (usize, &Option<String>)> {
    let variable = reading.variable();
    let axes = variable.dimensions().iter().enumerate();
    axes.filter(|(_, name)| name.as_deref() != Some(variable.name()))
}

fn heading(reading: &Reading) -> Vec<String> {
    let variable = reading.variable();
    let axes =
        labelled_axes(reading).map(|(axis, name)| name.clone().unwrap_or(format!("dim_{axis}")));
    let others = reading.dataset.other_coordinates(variable).into_iter().chain([variable]);
    axes.chain(others.map(|variable| variable.name().to_owned())).collect()
}

fn write_slab(
    lines: &mut ::csv::Writer<impl Write>,
    reading: &Reading,
    slab: &Selection,
) -> Result<()> {
    let variable = reading.variable();
    let taken = slab.resolve(reading.array().grid())?.into_part();
    let taken =
        Vec::from_iter(taken.axes().context("single points have no axes")?.map(|it| it.to_vec()));
    let mut columns = Vec::new();
    for (axis, _) in labelled_axes(reading) {
        columns.push(match reading.coordinate(axis) {
            Some(coordinate) => column(reading, coordinate, vec![axis], &taken)?,
            None => Column {
                fields: taken[axis].iter().map(u64::to_string).collect(),
                axes: vec![axis],
            },
        });
    }
    for coordinate in reading.dataset.other_coordinates(variable) {
        let axis_of = |name| variable.dimensions().iter().position(|own| own == name);
        let axes = coordinate.dimensions().iter().filter_map(axis_of).collect();
        columns.push(column(reading, coordinate, axes, &taken)?);
    }

    let shape = Vec::from_iter(taken.iter().map(|axis| axis.len() as u64));
    for (nth, cell) in (0..).zip(fields(variable, variable.array().read(slab)?, reading.decodes)?) {
        let place = unravel(nth, &shape);
        let labels = columns.iter().map(|Column { fields, axes }| {
            &fields
                [axes.iter().fold(0, |before, &axis| before * shape[axis] + place[axis]) as usize]
        });
        lines.write_record(labels.chain([&cell])).map_err(closed_pipe)?;
    }
    Ok(())
}

fn column(
    reading: &Reading,
    coordinate: &Variable,
    axes: Vec<usize>,
    taken: &[Vec<u64>],
) -> Result<Column> {
    let selection = Selection::axes(axes.iter().map(|&axis| Index::from(&taken[axis])));
    // `--raw` is the way to a table whose times have no dates.
    let decodes = reading.decodes || coordinate.check_time().is_ok();
    Ok(Column { fields: fields(coordinate, coordinate.array().read(selection)?, decodes)?, axes })
}

fn fields(variable: &Variable, stored: Values, decodes: bool) -> Result<Vec<String>> {
    if decodes && let Some(dates) = variable.dates(&stored)? {
        // Spreadsheets take a date and a time for one only with a space between them.
        return Ok(dates.into_iter().map(|date| date.replace('T', " ")).collect());
    }
    reading::written(variable, stored, decodes, field)
}

fn field(data_type: &DataType, element: &[u8]) -> String {
    if let Some(number) = data_type.load(element) {
        return if number.to_f64().is_nan() {
            String::new()
        } else {
            print::text(data_type, element)
        };
    }
    as_text(match (data_type, str::from_utf8(element)) {
        (DataType::NullTerminated(_), Ok(text)) => text.trim_end_matches('\0').to_owned(),
        (DataType::String | DataType::Utf32(_), _) => match data_type.element_to_json(element) {
            Json::String(text) => text,
            other => other.to_string(),
        },
        _ => print::text(data_type, element),
    })
}

/// A spreadsheet runs a field that begins like a formula, unless an apostrophe comes first. Controls
/// other than line breaks and tabs could drive a terminal, and become escapes.
fn as_text(text: String) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    let mut field = String::from(if is_formula { "'" } else { "" });
    for letter in text.chars() {
        if letter.is_control() && !"\t\r\n".contains(letter) {
            field.extend(letter.escape_default());
        } else {
            field.push(letter);
        }
    }
    field
}
