//! Turns a map so that north is up and east is to the right.

use anyhow::Result;
use zarr_array::{Json, Selection, Values};
use zarr_dataset::Variable;

use super::view::View;

/// How CF, or the name alone, tells a coordinate's direction.
struct Direction {
    axis: &'static str,
    units: [&'static str; 3],
    names: [&'static str; 6],
}

const NORTH: Direction = Direction {
    axis: "y",
    units: ["degree_north", "degree_n", "degreen"],
    names: ["lat", "latitude", "rlat", "grid_latitude", "northing", "projection_y_coordinate"],
};

const EAST: Direction = Direction {
    axis: "x",
    units: ["degree_east", "degree_e", "degreee"],
    names: ["lon", "longitude", "rlon", "grid_longitude", "easting", "projection_x_coordinate"],
};

impl Direction {
    fn is_that_of(&self, variable: &Variable) -> bool {
        let attributes = variable.array().attributes();
        let text =
            |key: &str| attributes.get(key).and_then(Json::as_str).unwrap_or("").to_lowercase();
        let is_ours = |name: String| self.names.contains(&name.as_str());
        text("axis") == self.axis
            || self.units.contains(&text("units").replace("degrees", "degree").as_str())
            || is_ours(text("standard_name"))
            || is_ours(variable.name().to_lowercase())
    }
}

impl View {
    pub fn turn_north_up(&mut self) -> Result<()> {
        let down = |view: &Self, direction| view.change(direction, view.rows);
        let across = |view: &Self, direction| view.change(direction, view.columns);
        let is_on_its_side = across(self, &NORTH)?.abs() > down(self, &NORTH)?.abs()
            && down(self, &EAST)?.abs() > across(self, &EAST)?.abs();
        if is_on_its_side {
            std::mem::swap(&mut self.rows, &mut self.columns);
        }
        if down(self, &NORTH)? > 0.0 {
            self.cells[self.rows].reverse();
        }
        if across(self, &EAST)? < 0.0 {
            self.cells[self.columns].reverse();
        }
        Ok(())
    }

    /// How the coordinate for `direction` changes in one step along `axis`, at the middle of the
    /// picture. 0 if there is none.
    fn change(&self, direction: &Direction, axis: usize) -> Result<f64> {
        let own = [self.rows, self.columns].map(|axis| self.reading.coordinate(axis));
        let others = self.reading.dataset.other_coordinates(self.reading.variable());
        let mut coordinates = own.into_iter().flatten().chain(others);
        let Some(coordinate) = coordinates.find(|coordinate| direction.is_that_of(coordinate))
        else {
            return Ok(0.0);
        };
        let mut point =
            Vec::from_iter(self.cells.iter().map(|cells| cells.nth((cells.count() - 1) / 2)));
        let before = self.value_at(coordinate, &point)?;
        point[axis] = self.cells[axis]
            .nth(self.cells[axis].count().div_ceil(2).min(self.cells[axis].count() - 1));
        let change = self.value_at(coordinate, &point)? - before;
        // Longitudes start over, at 180 or at 360. Metres have no such jump.
        let is_a_turn = direction.axis == "x"
            && before.abs() <= 360.0
            && (180.0..=360.0).contains(&change.abs());
        Ok(if is_a_turn { change - 360.0_f64.copysign(change) } else { change })
    }

    /// `point` is in the array that is drawn.
    fn value_at(&self, coordinate: &Variable, point: &[u64]) -> Result<f64> {
        let names = self.reading.variable().dimensions();
        let index = |name| names.iter().position(|own| own == name).map_or(0, |axis| point[axis]);
        let stored: Values =
            coordinate.array().read(Selection::axes(coordinate.dimensions().iter().map(index)))?;
        let values = coordinate.decode(stored)?;
        Ok(values.data_type().load(values.element(0)).map_or(f64::NAN, |number| number.to_f64()))
    }
}
