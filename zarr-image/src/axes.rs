//! The axes of an image, their order and their units.

use zarr_array::Json;

pub(crate) const TIME: &str = "time";
pub(crate) const CHANNEL: &str = "channel";
pub(crate) const SPACE: &str = "space";

/// One axis of an [`Image`](crate::Image).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// Such as `z`.
    pub name: String,
    /// `time`, `channel`, `space`, or a type of the writer's own.
    pub kind: Option<String>,
    /// Such as `micrometer`.
    pub unit: Option<String>,
}

impl Axis {
    /// With the type that the name suggests, if any.
    pub(crate) fn named(name: &str) -> Self {
        let kind = match name.to_lowercase().as_str() {
            "t" | "time" => Some(TIME),
            "c" | "ch" | "channel" | "channels" | "band" => Some(CHANNEL),
            "z" | "y" | "x" => Some(SPACE),
            _ => None,
        };
        Self { name: name.into(), kind: kind.map(Into::into), unit: None }
    }

    /// Version 0.3 has only names.
    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        if let Some(name) = json.as_str() {
            return Some(Self::named(name));
        }
        let text = |key| json.get(key).and_then(Json::as_str).map(str::to_owned);
        Some(Self { name: text("name")?, kind: text("type"), unit: text("unit") })
    }

    pub(crate) fn to_json(&self) -> Json {
        let fields = [
            ("name", Some(&self.name)),
            ("type", self.kind.as_ref()),
            ("unit", self.unit.as_ref()),
        ];
        Json::object(fields.into_iter().filter_map(|(key, text)| Some((key, text?.clone().into()))))
    }

    /// Whether its type is `kind`.
    pub fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }

    /// Axes are stored in this order.
    pub(crate) fn precedence(&self) -> u8 {
        match self.kind.as_deref() {
            Some(TIME) => 0,
            Some(SPACE) => 2,
            _ => 1,
        }
    }

    /// The length of its unit, if that is known.
    pub(crate) fn meters(&self) -> Option<f64> {
        let unit = self.unit.as_deref()?;
        SPACE_UNITS.iter().find(|(name, ..)| *name == unit).map(|(.., meters)| *meters)
    }
}

/// Where fewer than two names say that they are in space, the last unknown ones are.
pub(crate) fn from_names(names: &[String]) -> Vec<Axis> {
    let mut axes = Vec::from_iter(names.iter().map(|name| Axis::named(name.trim())));
    let lacking = 2_usize.saturating_sub(axes.iter().filter(|axis| axis.is(SPACE)).count());
    for axis in axes.iter_mut().rev().filter(|axis| axis.kind.is_none()).take(lacking) {
        axis.kind = Some(SPACE.into());
    }
    axes
}

pub(crate) fn names(axes: &[Axis]) -> Vec<&str> {
    axes.iter().map(|axis| axis.name.as_str()).collect()
}

/// Says which rule of the specification `axes` break.
pub(crate) fn check(axes: &[Axis]) -> Result<(), String> {
    let names = names(axes);
    let count = |precedence| axes.iter().filter(|axis| axis.precedence() == precedence).count();
    let is_repeated = |(at, name): (usize, &&str)| name.is_empty() || names[..at].contains(name);
    let rules = [
        (names.iter().enumerate().any(is_repeated), "each needs a name of its own"),
        (!(2..=3).contains(&count(2)), "two or three must be in space, such as z, y and x"),
        (count(0) > 1, "only one can be the time"),
        (count(1) > 1, "only one can be neither time (t) nor space (z, y, x)"),
        (!axes.is_sorted_by_key(Axis::precedence), "time comes first, then channels, then space"),
    ];
    match rules.iter().find(|(is_broken, _)| *is_broken) {
        Some((_, rule)) => Err(format!("the axes {names:?} are not an image's: {rule}")),
        None => Ok(()),
    }
}

/// Names, symbols and meters.
const SPACE_UNITS: [(&str, &[&str], f64); 10] = [
    ("picometer", &["pm"], 1e-12),
    ("angstrom", &["å", "ångström"], 1e-10),
    ("nanometer", &["nm"], 1e-9),
    ("micrometer", &["um", "\u{b5}m", "\u{3bc}m", "micron", "microns"], 1e-6),
    ("millimeter", &["mm"], 1e-3),
    ("centimeter", &["cm"], 1e-2),
    ("inch", &["in"], 0.0254),
    ("foot", &["ft"], 0.3048),
    ("meter", &["m"], 1.0),
    ("kilometer", &["km"], 1e3),
];

const TIME_UNITS: [(&str, &[&str]); 7] = [
    ("nanosecond", &["ns"]),
    ("microsecond", &["us", "\u{b5}s", "\u{3bc}s"]),
    ("millisecond", &["ms"]),
    ("second", &["s", "sec"]),
    ("minute", &["min"]),
    ("hour", &["h"]),
    ("day", &["d"]),
];

/// The specification's name for a unit of `kind`, as people write it.
pub(crate) fn unit_name(kind: &str, given: &str) -> Result<String, String> {
    let units = match kind {
        TIME => TIME_UNITS.to_vec(),
        _ => SPACE_UNITS.map(|(name, symbols, _)| (name, symbols)).to_vec(),
    };
    let plain = given.trim().to_lowercase().replace("metre", "meter");
    let spellings = [plain.as_str(), plain.strip_suffix('s').unwrap_or(&plain)];
    let is_meant = |(name, symbols): &&(&str, &[&str])| {
        symbols.contains(&spellings[0]) || spellings.contains(name)
    };
    units.iter().find(is_meant).map(|(name, _)| name.to_string()).ok_or_else(|| {
        let known = Vec::from_iter(units.iter().map(|(name, _)| *name)).join(", ");
        format!("{given:?} is no unit of {kind}; choose from {known}")
    })
}
