//! How an array remembers these dimensions. What is written here is stored, and cannot change.

use zarr_grid::{DimensionSpec, Json, JsonObject, Registry, Run};

use crate::calendar::{TimeAxis, Unit};
use crate::text::STEPS;
use crate::{Calendar, Error, Stretch, TiledDimension};

const MONTHS: &str = "zarrkit.months";
const YEARS: &str = "zarrkit.years";
const TILED: &str = "zarrkit.tiled";
/// A setting of all three, which is left out if it is 0.
pub(crate) const SKIPPED: &str = "skipped_steps";

/// A registry with this crate's dimensions, to which others can be added.
///
/// ```
/// use zarr_grid::DimensionGrid;
///
/// let spec = zarr_tiled::TiledDimension::months(2023, 1, 1)?.spec().unwrap();
/// assert_eq!(zarr_tiled::registry().build(&spec)?.chunk_size(1), 28);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn registry() -> Registry {
    Registry::default()
        .with(MONTHS, |settings| Ok(time_axis(Unit::Months, settings)?))
        .with(YEARS, |settings| Ok(time_axis(Unit::Years, settings)?))
        .with(TILED, |settings| Ok(pattern(settings)?))
}

pub(crate) fn of_time_axis(axis: &TimeAxis) -> DimensionSpec {
    let name = match axis.unit {
        Unit::Months => MONTHS,
        Unit::Years => YEARS,
    };
    DimensionSpec::new(name)
        .with("start", axis.start.to_string())
        .with("calendar", axis.calendar.to_string())
        .with("steps_per_day", axis.steps_per_day)
}

fn time_axis(unit: Unit, settings: &JsonObject) -> Result<TiledDimension, Error> {
    refuse_others(settings, &["start", "calendar", "steps_per_day", SKIPPED])?;
    let start = setting(settings, "start", "a date", Json::as_str)?;
    let calendar: Calendar = setting(settings, "calendar", "a name", Json::as_str)?.parse()?;
    let steps_per_day = setting(settings, "steps_per_day", STEPS, Json::to_int)?;
    calendar.days_in(unit, start.parse()?)?.scaled(steps_per_day)?.skipping(skipped(settings)?)
}

fn skipped(settings: &JsonObject) -> Result<u64, Error> {
    if !settings.contains_key(SKIPPED) {
        return Ok(0);
    }
    setting(settings, SKIPPED, "a number of steps", Json::to_int)
}

/// The edges are spelled as a rectilinear grid's are: a length, or `[length, count]`.
pub(crate) fn of_pattern(pattern: &Stretch) -> DimensionSpec {
    let items = pattern.edges.runs().map(|Run { size, count }| match count {
        1 => Json::from(size),
        _ => Json::from(vec![size, count]),
    });
    DimensionSpec::new(TILED).with("pattern", Json::from_iter(items))
}

fn pattern(settings: &JsonObject) -> Result<TiledDimension, Error> {
    refuse_others(settings, &["pattern", SKIPPED])?;
    let runs: Vec<Run> = setting(settings, "pattern", "a list of edges", |list| {
        list.as_array()?.iter().map(run).collect()
    })?;
    TiledDimension::repeating(Stretch::of_runs(runs)?)?.skipping(skipped(settings)?)
}

fn run(item: &Json) -> Option<Run> {
    match item.as_array() {
        Some([size, count]) => Some(Run { size: size.to_int()?, count: count.to_int()? }),
        _ => Some(Run { size: item.to_int()?, count: 1 }),
    }
}

fn setting<'a, T>(
    settings: &'a JsonObject,
    key: &str,
    expected: &'static str,
    parse: impl FnOnce(&'a Json) -> Option<T>,
) -> Result<T, Error> {
    let Some(value) = settings.get(key) else {
        return Err(Error::Syntax { found: format!("{key:?}"), expected: "given" });
    };
    parse(value)
        .ok_or_else(|| Error::Syntax { found: format!("{key} {}", value.excerpt()), expected })
}

/// A setting that a later version has added might move the edges.
fn refuse_others(settings: &JsonObject, known: &[&str]) -> Result<(), Error> {
    match settings.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(Error::Syntax { found: format!("{key:?}"), expected: "a known setting" }),
        None => Ok(()),
    }
}
