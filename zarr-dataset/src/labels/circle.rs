//! Longitudes, which are the same after 360 degrees.

use std::collections::HashSet;

use zarr_array::Json;
use zarr_array::meta::Number;

use super::Labels;
use super::line::{Interval, Line, Order, compare, is_run};
use crate::{Error, Result, Variable};

const TURN: f64 = 360.0;
/// The multiples of 360 that are added to a label to look for it. The label is first tried as it is.
const SHIFTS: [f64; 5] = [0.0, TURN, -TURN, 2.0 * TURN, -2.0 * TURN];
/// Longitudes in `float32` that differ by less are one meridian.
const SAME_MERIDIAN: f64 = 1e-4;

/// How an axis of longitudes lies on the circle.
pub(super) struct Circle {
    /// The direction of the axis, which continues across a jump such as from 359 to 0.
    pub order: Order,
    /// The ends of the axis, counted on across such a jump.
    west: f64,
    east: f64,
    /// The largest step, apart from the one gap that is outside the axis.
    pub step: f64,
    is_global: bool,
}

impl Circle {
    /// `None` unless these are longitudes.
    pub fn of(coordinate: &Variable, line: &Line) -> Option<Self> {
        let values = Vec::from_iter(line.known().map(Number::to_f64));
        let (&first, &last) = values.first().zip(values.last())?;
        if !is_longitude(coordinate) || values.iter().any(|value| value.abs() > 2.0 * TURN) {
            return None;
        }
        let (order, last) = match line.order {
            Order::Unsorted => across_a_jump(&values).unwrap_or((Order::Unsorted, last)),
            order => (order, last),
        };
        let mut meridians = Vec::from_iter(values.iter().map(|value| value.rem_euclid(TURN)));
        meridians.sort_by(f64::total_cmp);
        meridians.push(meridians[0] + TURN);
        let mut gaps = Vec::from_iter(meridians.windows(2).map(|pair| pair[1] - pair[0]));
        gaps.sort_by(f64::total_cmp);
        let (outside, step) = (gaps.pop()?, gaps.pop().unwrap_or(0.0));
        let (west, east) = (first.min(last), first.max(last));
        Some(Self { order, west, east, step, is_global: outside < 1.5 * step })
    }

    /// The nearest value in any convention, and how far it is.
    pub fn nearest(&self, labels: &Labels, wanted: f64) -> Option<(Number, f64)> {
        let shifted = shifts(wanted).map(|shift| labels.as_held(Number::Float(wanted + shift)));
        let found = shifted.filter_map(|wanted| labels.line.nearest(wanted));
        let margin = SAME_MERIDIAN.min(self.step / 100.0);
        found.reduce(|best, next| if next.1 < best.1 - margin { next } else { best })
    }

    /// All between two longitudes. It is an error if that can be meant either way round.
    pub fn between(&self, labels: &Labels, from: f64, to: f64) -> Result<Vec<usize>> {
        let (low, high) = (from.min(to), from.max(to));
        let literal = labels.line.positions(interval(labels, low, high));
        if high - low > TURN + SAME_MERIDIAN {
            let covers_all = literal.len() == labels.line.count_known();
            let is_clear = (covers_all || self.east - self.west > TURN)
                && (from < to || self.order == Order::Falling);
            let cause = format!("{from}:{to} is more than a full circle of {:?}", labels.name());
            return if is_clear { Ok(literal) } else { Err(Error::Invalid(cause)) };
        }
        let direct = self.eastwards(labels, low, high);
        let is_direct_shorter = from - to <= TURN / 2.0;
        if from <= to || from - to >= TURN || (self.order == Order::Falling && is_direct_shorter) {
            return Ok(direct);
        }
        let round = self.eastwards(labels, from, to + TURN);
        let (shorter, longer) = if is_direct_shorter { (direct, round) } else { (round, direct) };
        // On a falling axis xarray takes the longer way, so that is a meaning too.
        let is_xarrays = labels.line.order == Order::Falling && !literal.is_empty();
        if shorter == longer || (self.leaves_the_axis(&longer) && !is_xarrays) {
            return Ok(shorter);
        }
        let (west, east) = if from > TURN / 2.0 { (from - TURN, to) } else { (from, to + TURN) };
        let [west, east] = [west, east].map(tidy);
        Err(Error::Invalid(format!(
            "{from}:{to} has two meanings for the longitudes {:?}: write {west}:{east} to go east \
             from {from} to {to}, or {to}:{from} for what lies between the two numbers",
            labels.name()
        )))
    }

    /// The steps from `label` to the end of the axis if `is_start`, or else from its start to `label`.
    /// The axis must be sorted.
    pub fn open(&self, labels: &Labels, label: f64, is_start: bool) -> Result<Vec<usize>> {
        let goes_east = is_start == (self.order == Order::Rising);
        let off = |at: f64| (self.west - at).max(at - self.east).max(0.0);
        let shifted = shifts(label).map(|shift| label + shift);
        let nearest = shifted.min_by(|a, b| off(*a).total_cmp(&off(*b))).unwrap_or(label);
        let ends = |at: f64| match goes_east {
            true => (at.max(self.west), self.east),
            false => (self.west, at.min(self.east)),
        };
        if labels.line.order == Order::Unsorted {
            let (west, east) = ends(nearest);
            return Ok(self.eastwards(labels, west, east));
        }
        let [literal, turned] = [label, nearest]
            .map(ends)
            .map(|(west, east)| labels.line.positions(interval(labels, west, east)));
        if off(label) <= self.step || off(nearest) > SAME_MERIDIAN || literal == turned {
            return Ok(literal);
        }
        if literal.is_empty() {
            return Ok(turned);
        }
        let spell = |at: f64| if is_start { format!("{at}:") } else { format!(":{at}") };
        Err(Error::Invalid(format!(
            "{} has two meanings for the longitudes {:?}: write {} for the same meridian, or : for all",
            spell(label),
            labels.name(),
            spell(tidy(nearest))
        )))
    }

    /// The steps on the arc from `west` to `east`, each once, in the direction of the axis.
    fn eastwards(&self, labels: &Labels, west: f64, east: f64) -> Vec<usize> {
        let line = &labels.line;
        let is_sorted = line.order != Order::Unsorted;
        let literal = line.positions(interval(labels, west, east));
        if is_sorted && literal.len() == line.count_known() {
            return literal;
        }
        let margin = SAME_MERIDIAN.min(self.step / 100.0);
        let mut found = Vec::new();
        for shift in shifts(west) {
            for &position in line.within(interval(labels, west + shift, east + shift)) {
                let at = line.value(position).to_f64() - shift;
                // An axis from 0 to 360 has one meridian twice.
                let is_twice = is_sorted && (self.west - margin..=self.east + margin).contains(&at);
                if shift == 0.0 || !is_twice {
                    found.push((Number::Float(at), position));
                }
            }
        }
        match self.order {
            Order::Rising => found.sort_by(|a, b| compare(a.0, b.0)),
            Order::Falling => found.sort_by(|a, b| compare(b.0, a.0)),
            Order::Unsorted => found.sort_by_key(|&(_, position)| position),
        }
        let mut seen = HashSet::new();
        found.into_iter().map(|(_, position)| position).filter(|&at| seen.insert(at)).collect()
    }

    /// Whether an arc misses a regional axis, or goes out at one end and comes in at the other.
    fn leaves_the_axis(&self, arc: &[usize]) -> bool {
        !self.is_global && (arc.is_empty() || (self.order != Order::Unsorted && !is_run(arc)))
    }
}

pub(crate) fn is_longitude(coordinate: &Variable) -> bool {
    let text = |name| coordinate.attributes.get(name).and_then(Json::as_str).map(str::to_lowercase);
    let names = [Some(coordinate.name().to_lowercase()), text("standard_name")];
    let is_named = |name: &String| ["lon", "longitude", "grid_longitude"].contains(&name.as_str());
    let is_named = names.iter().flatten().any(is_named);
    let Some(units) = text("units") else { return is_named };
    let direction = units.strip_prefix("degrees").or_else(|| units.strip_prefix("degree"));
    direction.is_some_and(|rest| ["east", "e"].contains(&rest.trim_start_matches(['_', ' '])))
        || (is_named && units.starts_with("deg"))
}

/// The order and the last value of an axis that goes one way round, once at most.
fn across_a_jump(values: &[f64]) -> Option<(Order, f64)> {
    let (&first, &last) = values.first().zip(values.last())?;
    [(Order::Rising, 1.0), (Order::Falling, -1.0)].into_iter().find_map(|(order, sign)| {
        let steps = values.windows(2).map(|pair| (sign * (pair[1] - pair[0])).rem_euclid(TURN));
        let length: f64 =
            steps.map(|step| (step < TURN / 2.0).then_some(step)).sum::<Option<_>>()?;
        let turns = ((first + sign * length - last) / TURN).round();
        (length <= TURN + SAME_MERIDIAN).then_some((order, last + turns * TURN))
    })
}

/// A number outside every convention for longitudes is a mistake, so it is not wrapped around.
fn shifts(label: f64) -> impl Iterator<Item = f64> {
    SHIFTS.into_iter().filter(move |&shift| shift == 0.0 || label.abs() <= 2.0 * TURN)
}

fn interval(labels: &Labels, west: f64, east: f64) -> Interval {
    let [west, east] = [west, east].map(|end| labels.around(Number::Float(end)));
    Interval { low: west.low, high: east.high }
}

/// Without the digits that adding 360 leaves.
fn tidy(longitude: f64) -> f64 {
    (longitude * 1e10).round() / 1e10
}
