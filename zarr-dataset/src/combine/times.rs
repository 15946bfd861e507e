//! Brings times that count from different origins, or in different steps, to one exact unit.

use std::collections::{BTreeMap, HashMap};

use zarr_array::{DataType, JsonObject, Parallel};
use zarr_view::{Conversion, View};

use super::Part;
use super::alike::are_alike;
use super::axes::{Axes, MISSING, labels_of};
use crate::dataset::BOUNDS;
use crate::dates::{DAY, HOUR, MINUTE, Moment, SECOND};
use crate::decode::Decoder;
use crate::time::Time;
use crate::views::{LIMITS, PACKING};
use crate::{Error, Result, Variable};

const STEPS: [(&str, i128); 7] = [
    ("days", DAY),
    ("hours", HOUR),
    ("minutes", MINUTE),
    ("seconds", SECOND),
    ("milliseconds", 1_000_000),
    ("microseconds", 1_000),
    ("nanoseconds", 1),
];

#[derive(Clone)]
pub(super) struct Unit {
    text: String,
    origin: Moment,
    step: i128,
}

/// What decides the unit of some moments.
#[derive(Clone, Copy)]
struct Extent {
    earliest: Moment,
    latest: Moment,
    /// The first of [`STEPS`] that all are whole multiples of.
    step: usize,
}

impl Extent {
    fn of(moments: &[Moment]) -> Option<Self> {
        let one = |&moment: &Moment| {
            let step = STEPS.iter().take_while(|(_, step)| moment % step != 0).count();
            Self { earliest: moment, latest: moment, step }
        };
        moments.iter().filter(|&&moment| moment != MISSING).map(one).reduce(Self::and)
    }

    fn and(self, other: Self) -> Self {
        Self {
            earliest: self.earliest.min(other.earliest),
            latest: self.latest.max(other.latest),
            step: self.step.max(other.step),
        }
    }
}

/// What the numbers of times count. xarray's durations are taken as times since 1970.
pub(super) fn time_of(variable: &Variable) -> Option<Time> {
    let text = |name| variable.attributes.get(name)?.as_str();
    variable.time.clone().or_else(|| {
        text("dtype").filter(|name| name.starts_with("timedelta64"))?;
        let units = ("units".into(), format!("{} since 1970-01-01", text("units")?).into());
        Time::of(variable.array().data_type(), &JsonObject::from_iter([units])).ok()?
    })
}

/// The new unit of each variable of times whose parts are not alike, or why it has none. A coordinate
/// and its bounds get the same.
pub(super) fn common_units<'a>(
    variables: &BTreeMap<&'a str, Vec<Part<'a>>>,
    axes: &Axes,
    tasks: Parallel,
) -> Result<HashMap<&'a str, Result<Unit, String>>> {
    let first = |name: &str| variables[name][0].variable;
    let calendar = |name: &str| time_of(first(name)).map(|time| time.dates.calendar);
    let bounds_of = |name: &str| {
        let variable = first(name);
        BOUNDS.iter().flat_map(move |attribute| variable.named_in(attribute))
    };
    let mut families = BTreeMap::<&str, Vec<&str>>::new();
    for &name in variables.keys().filter(|name| calendar(name).is_some()) {
        let is_bounded = |other: &&str| {
            bounds_of(other).any(|it| it == name) && calendar(other) == calendar(name)
        };
        let head = variables.keys().copied().find(is_bounded).unwrap_or(name);
        families.entry(head).or_default().push(name);
    }
    let is_time = |name: &str| variables.get(name).is_some_and(|parts| parts[0].variable.is_time());
    let mut units = HashMap::new();
    for (head, names) in families {
        if names.iter().all(|name| are_alike(&variables[name])) {
            continue;
        }
        let unit = match unit_for(head, &names, variables, axes, tasks) {
            Err(Error::Invalid(cause)) if !first(head).is_index() => Err(cause),
            unit => Ok(unit?),
        };
        for bounds in bounds_of(head).filter(|bounds| !is_time(bounds)) {
            let cause = format!(
                "the units of {head:?} differ between the files, and its bounds {bounds:?} do not \
                 say from when they count"
            );
            // Those in another group are joined there, as plain numbers.
            if bounds.contains('/') {
                return Err(Error::Invalid(cause));
            }
            units.insert(bounds, Err(cause));
        }
        units.extend(names.into_iter().map(|name| (name, unit.clone())));
    }
    Ok(units)
}

fn unit_for(
    head: &str,
    names: &[&str],
    variables: &BTreeMap<&str, Vec<Part>>,
    axes: &Axes,
    tasks: Parallel,
) -> Result<Unit> {
    let mut extents = Vec::new();
    for name in names {
        let read = |part: &Part| labels_of(part.variable).map(|moments| Extent::of(&moments));
        let needs = |part: &&Part| {
            part.variable.array().shape().iter().copied().fold(64, u64::saturating_mul)
        };
        match axes.labels(name) {
            Some(moments) => extents.push(Extent::of(moments)),
            None => extents.extend(tasks.map(&variables[name], needs, read)?),
        }
    }
    let extent = extents.into_iter().flatten().reduce(Extent::and);
    Unit::of(extent, variables[head][0].variable).ok_or_else(|| {
        Error::Invalid(format!("the units of {head:?} differ, and no one unit holds all its times"))
    })
}

impl Unit {
    /// The longest step, from the midnight before the first time. `None` if `int64` is too short.
    fn of(extent: Option<Extent>, model: &Variable) -> Option<Self> {
        let dates = time_of(model)?.dates;
        let epoch = dates.parse("1970")?.moments.start;
        let extent = extent.or_else(|| Extent::of(&[epoch]))?;
        let origin = if model.is_time() { extent.earliest.div_euclid(DAY) * DAY } else { epoch };
        let (name, step) = STEPS[extent.step];
        i64::try_from(extent.latest.checked_sub(origin)? / step).ok()?;
        let text = match model.is_time() {
            true => format!("{name} since {}", dates.text(origin, false)?),
            false => name.into(),
        };
        Some(Self { text, origin, step })
    }

    /// The times of `variable` in this unit, with the attributes of `model`. A missing one is NumPy's
    /// "not a time".
    pub fn view(&self, variable: &Variable, model: &Variable) -> Result<View> {
        let (Some(decoder), Some(time)) = (Decoder::of(variable)?, time_of(variable)) else {
            return Err(Error::Invalid(format!("{:?} holds no times", variable.name())));
        };
        let Self { origin, step, .. } = *self;
        let view = View::of(variable.array());
        let convert = move |from: &[u8], to: &mut [u8]| {
            let count = |element| {
                let Some(number) = decoder.decode(decoder.stored.load(element)?) else {
                    return Some(i64::MIN);
                };
                let elapsed = time.moment(number)?.checked_sub(origin)?;
                i64::try_from(elapsed / step).ok().filter(|_| elapsed % step == 0)
            };
            let pairs = from.chunks_exact(decoder.stored.word_size()).zip(to.as_chunks_mut().0);
            for (nth, (element, cell)) in pairs.enumerate() {
                *cell = count(element).ok_or(nth)?.to_le_bytes();
            }
            Ok(())
        };
        let conversion = Conversion::new(view.data_type().clone(), DataType::Int64, convert)?;
        Ok(view.convert(conversion, self.attributes(model))?)
    }

    /// Bounds that have no units of their own go on taking those of their coordinate.
    fn attributes(&self, model: &Variable) -> JsonObject {
        let mut attributes = model.array().attributes().clone();
        attributes.retain(|name, _| {
            !PACKING.iter().chain(&LIMITS).chain(&["actual_range"]).any(|stale| stale == name)
        });
        if let Some(units) = attributes.get_mut("units") {
            *units = self.text.as_str().into();
        }
        attributes
    }
}
