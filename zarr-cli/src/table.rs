//! A selection as a table that fits a terminal. Only what is shown is read.

use std::io::Write;
use std::ops::Range;

use anyhow::Result;
use zarr_array::{Array, Selection, Values};

use crate::print;

/// The places that are shown along an axis: all, or the first and last few.
fn shown(length: u64, most: u64) -> Vec<Range<u64>> {
    if length <= most {
        Vec::from_iter(Some(0..length))
    } else {
        vec![0..most / 2, length - most / 2..length]
    }
}

pub fn print(out: &mut dyn Write, array: &Array, selection: &Selection) -> Result<()> {
    let resolved = selection.resolve(array.grid())?;
    let (shape, rank) = (resolved.shape(), resolved.shape().len());
    let most = |axis: usize| match rank - axis {
        _ if rank == 1 => 20,
        1 => 6,
        2 if rank == 2 => 20,
        2 => 6,
        _ => 2,
    };
    let places: Vec<_> =
        shape.iter().enumerate().map(|(axis, &length)| shown(length, most(axis))).collect();
    let values: Values = array.read(resolved.narrow(&places)?)?;
    let mut cells =
        values.elements().map(|element| print::shortened(print::text(array.data_type(), element)));
    if rank == 0 {
        return Ok(writeln!(out, "{}", cells.next().unwrap_or_default())?);
    }
    // `None` stands for the places that are left out.
    let labels = |axis: usize| {
        let each = places[axis].iter().map(|range| Vec::from_iter(range.clone().map(Some)));
        each.collect::<Vec<_>>().join(&None)
    };
    let label = |place: Option<u64>| place.map_or("...".into(), |place| place.to_string());
    let (row_axis, columns) =
        if rank == 1 { (0, vec![Some(0)]) } else { (rank - 2, labels(rank - 1)) };
    let planes = places[..row_axis].iter().fold(vec![String::new()], |planes, ranges| {
        planes
            .iter()
            .flat_map(|plane| {
                ranges.iter().cloned().flatten().map(move |place| format!("{plane}{place}, "))
            })
            .collect()
    });
    for plane in planes.iter().filter(|_| !shape.contains(&0)) {
        let mut lines = Vec::from_iter((rank > 1).then(|| {
            Vec::from_iter([String::new()].into_iter().chain(columns.iter().copied().map(label)))
        }));
        for row in labels(row_axis) {
            let cell = |column: &Option<u64>| {
                row.and(*column).and_then(|_| cells.next()).unwrap_or("...".into())
            };
            lines.push([label(row)].into_iter().chain(columns.iter().map(cell)).collect());
        }
        if rank > 2 {
            writeln!(out, "[{plane}:, :]")?;
        }
        let width = |column: usize| {
            lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0)
        };
        for line in &lines {
            let padded =
                line.iter().enumerate().map(|(column, cell)| format!("{cell:>0$}", width(column)));
            writeln!(out, "{}", padded.collect::<Vec<_>>().join("  "))?;
        }
    }
    let hint = if places.iter().any(|ranges| ranges.len() > 1) {
        "; --format text prints all"
    } else {
        ""
    };
    Ok(writeln!(out, "shape {shape:?}, {}{hint}", print::escaped(&array.data_type().to_string()))?)
}
