//! All that can refuse an append. It comes before any write.

use std::cmp::Ordering;

use zarr_array::meta::Number;
use zarr_array::{DataType, Group, Index, Json, Location, Node, Values};
use zarr_tools::xarray::Xarray;

use super::transfer::{along, as_stored, needs_packing, steps_in_memory};
use super::{Job, parallel};
use crate::dates::DAY;
use crate::decode::Decoder;
use crate::{Dataset, Error, Result, Variable};

/// Links can make groups nest without end.
const DEEPEST: usize = 8;

/// How the source's steps lie to the stored ones.
pub(super) struct Overlap {
    /// The number of stored steps.
    pub length: u64,
    /// Where the source's first steps are stored already. The rest are new.
    pub positions: Vec<u64>,
}

fn compare(first: Number, second: Number) -> Ordering {
    match (first, second) {
        (Number::Int(first), Number::Int(second)) => first.cmp(&second),
        _ => first.to_f64().partial_cmp(&second.to_f64()).unwrap_or(Ordering::Equal),
    }
}

fn steps_of(coordinate: &Variable) -> Result<Vec<Number>> {
    let steps: Option<Vec<_>> = coordinate.numbers_in_any_units(..)?.into_iter().collect();
    steps.ok_or_else(|| Error::Invalid(format!("{:?} has a missing value", coordinate.name())))
}

impl Job<'_> {
    pub(super) fn check_source(self) -> Result<()> {
        for variable in self.source.variables() {
            let name = variable.name();
            if variable.dimensions().contains(&None) {
                return Err(Error::Invalid(format!("{name:?} has an axis with no name")));
            }
            if variable.named_dimensions().filter(|&own| own == self.dimension).count() > 1 {
                return Err(Error::Invalid(format!("{name:?} has {:?} twice", self.dimension)));
            }
            let count = self.coordinate.array().shape()[0];
            if variable.length_along(self.dimension).is_some_and(|length| length != count) {
                return Err(Error::Invalid(format!(
                    "{name:?} does not have the {count} steps of its coordinate"
                )));
            }
        }
        let steps = steps_of(self.coordinate)?;
        match steps.windows(2).find(|pair| compare(pair[0], pair[1]).is_ge()) {
            Some(pair) => Err(self.out_of_order(pair[1], pair[0], "")),
            None => Ok(()),
        }
    }

    fn out_of_order(self, step: Number, last: Number, which: &str) -> Error {
        let [step, last] = [step, last].map(|number| self.coordinate.text(number));
        Error::Invalid(format!(
            "{:?} is out of order: {step} cannot follow {last}{which}",
            self.dimension
        ))
    }

    pub(super) fn check(self, stored: &Dataset, target: &Location) -> Result<Overlap> {
        let coordinate = stored.coordinate(self.dimension);
        let length = coordinate.map_or(0, |coordinate| coordinate.array().shape()[0]);
        for old in stored.variables() {
            self.check_stored(old, coordinate.map(|_| length))?;
        }
        let mut pairs = Vec::new();
        for new in self.source.variables() {
            self.check_lengths(new, stored)?;
            match stored.find(new.name()) {
                Some(old) => pairs.push(check_encoding(new, old).map(|()| (new, old))?),
                None if length > 0 && new.axis_of(self.dimension).is_some() => {
                    let known = stored.variables().iter().map(Variable::name);
                    return Err(Error::unknown("stored variable", new.name(), known));
                }
                None => {}
            }
        }
        let positions =
            coordinate.map(|stored| self.positions(stored)).transpose()?.unwrap_or_default();
        parallel::for_each(&pairs, target, |(new, old), memory| {
            match new.axis_of(self.dimension) {
                Some(axis) => {
                    check_packing(new, old, memory)?;
                    self.check_steps(new, old, axis, &positions, memory)
                }
                None => check_static(new, old, memory),
            }
        })?;
        Ok(Overlap { length, positions })
    }

    /// Variables that inherit the coordinate would be left behind.
    pub(super) fn check_subgroup(self, path: &str, group: &Group) -> Result<()> {
        if path.split('/').count() > DEEPEST {
            return Ok(());
        }
        let members = group.members()?;
        if members.iter().any(|(name, _)| name == self.dimension) {
            return Ok(());
        }
        for (name, node) in members {
            let path = format!("{path}/{name}");
            match node {
                Ok(Node::Group(below)) => self.check_subgroup(&path, &below)?,
                Ok(Node::Array(array))
                    if Variable::new(&name, array.clone()).axis_of(self.dimension).is_some() =>
                {
                    return Err(Error::Invalid(format!(
                        "{path:?} would have to grow too; give its group a coordinate {:?} of its own",
                        self.dimension
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `length` is that of the stored coordinate, if there is one.
    fn check_stored(self, old: &Variable, length: Option<u64>) -> Result<()> {
        let Some(own) = old.length_along(self.dimension) else { return Ok(()) };
        let name = old.name();
        let problem = match length {
            None if own > 0 => {
                format!("has no coordinate {:?}, by which steps are told apart", self.dimension)
            }
            Some(length) if own < length => {
                format!("has only {own} of the {length} steps of its coordinate")
            }
            _ if self.source.find(name).is_none() => {
                "is not among the new ones, and must grow too".into()
            }
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!("the stored variable {name:?} {problem}")))
    }

    fn check_lengths(self, new: &Variable, stored: &Dataset) -> Result<()> {
        for name in new.named_dimensions().filter(|&name| name != self.dimension) {
            if let Some((given, length)) = new.length_along(name).zip(stored.length(name))
                && given != length
            {
                return Err(Error::Invalid(format!(
                    "the dimension {name:?} has the length {given}, and the stored one {length}"
                )));
            }
        }
        Ok(())
    }

    fn positions(self, stored: &Variable) -> Result<Vec<u64>> {
        let old = steps_of(stored)?;
        let Some(&last) = old.last() else { return Ok(Vec::new()) };
        let steps = steps_of(self.coordinate)?.into_iter();
        let position = |step: Number| match old.binary_search_by(|&old| compare(old, step)) {
            Ok(at) => Ok(at as u64),
            Err(_) => Err(self.out_of_order(step, last, ", which is the last stored step")),
        };
        steps.take_while(|&step| compare(step, last).is_le()).map(position).collect()
    }

    fn check_steps(
        self,
        new: &Variable,
        old: &Variable,
        axis: usize,
        positions: &[u64],
        memory: u64,
    ) -> Result<()> {
        let count = steps_in_memory(new.array(), axis, memory / 2);
        for (start, positions) in
            (0..).step_by(count as usize).zip(positions.chunks(count as usize))
        {
            let given: Values =
                new.array().read(along(axis, start..start + positions.len() as u64))?;
            let given = as_stored(given, new, old)?;
            let stored: Values = old.array().read(along(axis, Index::from(positions)))?;
            let Some(element) = first_difference(&given, &stored) else { continue };
            let within_step: u64 = given.shape()[axis + 1..].iter().product();
            let step = start + element as u64 / within_step % positions.len() as u64;
            let label = steps_of(self.coordinate)?[step as usize];
            return Err(Error::Invalid(format!(
                "{:?} is stored with other values at {} {}",
                new.name(),
                self.dimension,
                self.coordinate.text(label)
            )));
        }
        Ok(())
    }

    /// Tells of a gap that moves the edges of a calendar away from its months.
    pub(super) fn remarks(self, stored: &Dataset, overlap: &Overlap) -> Result<Vec<String>> {
        let steps_per_day = stored.variables().iter().find_map(|variable| {
            let dimension =
                variable.array().remembered_dimension(variable.axis_of(self.dimension)?);
            let spec = dimension.ok()??.spec()?;
            spec.configuration.get("steps_per_day")?.to_int::<i128>().filter(|&count| count > 0)
        });
        let (Some(steps_per_day), Some(time)) = (steps_per_day, &self.coordinate.time) else {
            return Ok(Vec::new());
        };
        let last = overlap.length.saturating_sub(1)..overlap.length;
        let mut steps = Vec::from_iter(
            stored.variable(self.dimension)?.numbers(along(0, last))?.into_iter().flatten(),
        );
        steps.extend(&steps_of(self.coordinate)?[overlap.positions.len()..]);
        let is_uneven = |pair: &&[Number]| {
            let next =
                time.moment(pair[0]).and_then(|moment| moment.checked_add(DAY / steps_per_day));
            next != time.moment(pair[1])
        };
        let remark = |pair: &[Number]| {
            let [before, after] = [pair[0], pair[1]].map(|number| self.coordinate.text(number));
            format!(
                "{after} follows {before}, and the edges are for {steps_per_day} steps a day, so they \
                 no longer follow the calendar; a copy can cut them anew"
            )
        };
        Ok(Vec::from_iter(steps.windows(2).find(is_uneven).map(remark)))
    }
}

/// Equal numbers must mean the same in both.
fn check_encoding(new: &Variable, old: &Variable) -> Result<()> {
    let differs = |what: &str, given: String, stored: String| {
        let name = new.name();
        Err(Error::Invalid(format!("{name:?} has {what} {given}, and the stored one has {stored}")))
    };
    let attributes = |variable: &Variable, names: &[&str]| {
        let found =
            names.iter().filter_map(|&name| Some((name, variable.attributes.get(name)?.clone())));
        Json::object(found).excerpt()
    };
    if new.dimensions() != old.dimensions() {
        let names =
            |variable: &Variable| format!("{:?}", Vec::from_iter(variable.named_dimensions()));
        return differs("the dimensions", names(new), names(old));
    }
    let types = [new, old].map(|variable| variable.array().data_type());
    let is_packed_here = needs_packing(new, old)?;
    if types[0] != types[1] && !is_packed_here {
        return differs("the type", types[0].to_string(), types[1].to_string());
    }
    let units = [new, old].map(|variable| variable.attributes.get("units"));
    let has_other_units = matches!(units, [Some(given), Some(stored)] if given != stored);
    if new.time != old.time || (!new.is_time() && has_other_units) {
        let names = ["units", "calendar"];
        return differs("the units", attributes(new, &names), attributes(old, &names));
    }
    if Decoder::of(new)? != Decoder::of(old)? && !is_packed_here {
        let packing = |variable: &Variable| {
            let missing = variable.array().missing_value();
            let missing =
                missing.map(|element| variable.array().data_type().element_to_json(&element));
            let names = ["scale_factor", "add_offset", "missing_value", "_Unsigned"];
            format!("{} with the _FillValue {}", attributes(variable, &names), Json::from(missing))
        };
        return differs("the packing", packing(new), packing(old));
    }
    Ok(())
}

/// Floats that the stored packing cannot hold must be found before any of them is written.
fn check_packing(new: &Variable, old: &Variable, memory: u64) -> Result<()> {
    if needs_packing(new, old)? {
        for given in new.array().read_slabs(&(..).into(), memory / 4)? {
            as_stored(given?, new, old)?;
        }
    }
    Ok(())
}

fn check_static(new: &Variable, old: &Variable, memory: u64) -> Result<()> {
    let all = (..).into();
    // Slabs of the same number of elements, though the types may differ.
    let size = |variable: &Variable| variable.array().data_type().size().unwrap_or(1) as u64;
    let count = memory / 2 / size(new).max(size(old));
    let stored = old.array().read_slabs(&all, count * size(old))?;
    for (given, stored) in new.array().read_slabs(&all, count * size(new))?.zip(stored) {
        if first_difference(&as_stored(given?, new, old)?, &stored?).is_some() {
            return Err(Error::Invalid(format!("{:?} is stored with other values", new.name())));
        }
    }
    Ok(())
}

fn first_difference(first: &Values, second: &Values) -> Option<usize> {
    if first == second {
        return None;
    }
    if first.shape() != second.shape() {
        return Some(0);
    }
    first.elements().zip(second.elements()).position(|(a, b)| !is_same(first.data_type(), a, b))
}

fn is_same(data_type: &DataType, first: &[u8], second: &[u8]) -> bool {
    first == second
        || (data_type.has_nan(first) && data_type.has_nan(second))
        || data_type.load(first).is_some_and(|number| Some(number) == data_type.load(second))
}
