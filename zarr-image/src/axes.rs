//! The axes of an image and their order.

use zarr_array::{Json, JsonObject};

use crate::units;

pub(crate) const TIME: &str = "time";
pub(crate) const CHANNEL: &str = "channel";
pub(crate) const SPACE: &str = "space";

/// One axis of an [`Image`](crate::Image).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// The name, such as `z`.
    pub name: String,
    /// `time`, `channel`, `space`, or a type of the writer's own.
    pub kind: Option<String>,
    /// The unit, such as `micrometer`.
    pub unit: Option<String>,
    /// The axis's other fields, such as `orientation`.
    pub(crate) others: JsonObject,
}

impl Axis {
    /// An axis with the type that its name suggests, if any.
    pub(crate) fn named(name: &str) -> Self {
        let kind = match name.to_lowercase().as_str() {
            "t" | "time" => Some(TIME),
            "c" | "ch" | "channel" | "channels" | "band" => Some(CHANNEL),
            "z" | "y" | "x" => Some(SPACE),
            _ => None,
        };
        Self {
            name: name.into(),
            kind: kind.map(Into::into),
            unit: None,
            others: JsonObject::new(),
        }
    }

    /// Version 0.3 has only names.
    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        if let Some(name) = json.as_str() {
            return Some(Self::named(name));
        }
        let mut others = json.as_object()?.clone();
        let mut text = |key: &str| others.shift_remove(key)?.as_str().map(str::to_owned);
        Some(Self { name: text("name")?, kind: text("type"), unit: text("unit"), others })
    }

    pub(crate) fn to_json(&self) -> Json {
        let fields = [
            ("name", Some(&self.name)),
            ("type", self.kind.as_ref()),
            ("unit", self.unit.as_ref()),
        ];
        let known =
            fields.into_iter().filter_map(|(key, text)| Some((key.into(), text?.clone().into())));
        Json::object(known.chain(self.others.clone()))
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
        units::meters(self.unit.as_deref()?)
    }
}

/// If fewer than two axes have spatial names, the last axes of unknown type count as spatial.
pub(crate) fn from_names(names: &[String]) -> Vec<Axis> {
    let mut axes = Vec::from_iter(names.iter().map(|name| Axis::named(name.trim())));
    let lacking = 2_usize.saturating_sub(axes.iter().filter(|axis| axis.is(SPACE)).count());
    for axis in axes.iter_mut().rev().filter(|axis| axis.kind.is_none()).take(lacking) {
        axis.kind = Some(SPACE.into());
    }
    axes
}

/// If `axes` are no image's as they stand, those without a type get the one that their name suggests.
pub(crate) fn with_types(mut axes: Vec<Axis>) -> Vec<Axis> {
    if check(&axes).is_err() {
        let suggested = from_names(&Vec::from_iter(axes.iter().map(|axis| axis.name.clone())));
        for (axis, suggested) in axes.iter_mut().zip(suggested) {
            axis.kind = axis.kind.take().or(suggested.kind);
        }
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
