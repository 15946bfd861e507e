//! The names, colours and windows of channels, which the field `omero` holds.

use zarr_array::{DataType, Json, JsonObject};

use crate::multiscale::list;
use crate::ome::{OMERO, Ome};

/// The default colours of successive channels. Blue, green and red are the usual order of dyes.
const COLORS: [(&str, &str); 6] = [
    ("blue", "0000FF"),
    ("green", "00FF00"),
    ("red", "FF0000"),
    ("magenta", "FF00FF"),
    ("cyan", "00FFFF"),
    ("yellow", "FFFF00"),
];
const WHITE: &str = "FFFFFF";
const WINDOW: [&str; 4] = ["min", "max", "start", "end"];

/// How one channel is shown.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Channel {
    /// The channel's name, such as `DAPI`.
    pub label: Option<String>,
    /// Red, green and blue.
    pub color: Option<[u8; 3]>,
}

fn entries(ome: &Ome) -> &[Json] {
    ome.fields.get(OMERO).map_or(&[], |omero| list(omero, "channels"))
}

pub(crate) fn of(ome: &Ome) -> Vec<Channel> {
    let channel = |entry: &Json| Channel {
        label: match entry.get("label") {
            // SpatialData numbers the channels that have no names.
            Some(Json::Int(number)) => Some(number.to_string()),
            label => label.and_then(Json::as_str).map(str::to_owned),
        },
        color: entry.get("color").and_then(Json::as_str).and_then(rgb),
    };
    entries(ome).iter().map(channel).collect()
}

fn replace(ome: &mut Ome, entries: Json) {
    let mut omero = ome.fields.get(OMERO).and_then(Json::as_object).cloned().unwrap_or_default();
    omero.insert("channels".into(), entries);
    ome.fields.insert(OMERO.into(), omero.into());
}

/// Gives each channel one of `values` under `key`, and keeps what else is said of it.
pub(crate) fn set(ome: &mut Ome, key: &str, values: Vec<String>) {
    let entry = |(nth, value): (usize, String)| {
        let own = entries(ome).get(nth).and_then(Json::as_object).cloned();
        let mut entry =
            own.unwrap_or_else(|| JsonObject::from_iter([("active".into(), true.into())]));
        entry.insert(key.into(), value.into());
        Json::from(entry)
    };
    let changed = values.into_iter().enumerate().map(entry).collect();
    replace(ome, changed);
}

/// Keeps the channels with these numbers, of `count`.
pub(crate) fn keep(ome: &mut Ome, count: u64, numbers: &[u64]) {
    if entries(ome).len() as u64 == count {
        let kept = numbers.iter().map(|&nth| entries(ome)[nth as usize].clone()).collect();
        replace(ome, kept);
    } else {
        ome.fields.shift_remove(OMERO);
    }
}

/// Moves the time or the plane that viewers show first, when only `indices` are left along `axis`.
pub(crate) fn follow_default(ome: &mut Ome, axis: &str, indices: impl Fn() -> Vec<u64>) {
    let key = format!("default{}", axis.to_uppercase());
    if let Some(own) = ome.fields.get_mut(OMERO).and_then(|it| it.get_mut("rdefs")?.get_mut(&key)) {
        let place = indices().into_iter().position(|index| Some(index) == own.as_int());
        *own = Json::Int(place.unwrap_or(0) as i128);
    }
}

/// Adds the colours and windows that the specification requires, where they are left out.
pub(crate) fn complete(ome: &mut Ome, data_type: &DataType) {
    let omero = ome.fields.get_mut(OMERO);
    let Some(Json::Array(all)) = omero.and_then(|omero| omero.get_mut("channels")) else { return };
    let count = all.len();
    let (least, most) = data_type.int_range().unwrap_or(0..=1).into_inner();
    for (nth, entry) in all.iter_mut().filter_map(Json::as_object_mut).enumerate() {
        let usual = if count == 1 { WHITE } else { COLORS[nth % COLORS.len()].1 };
        let named = entry.get("label").and_then(Json::as_str).and_then(color_named);
        entry.entry("color".into()).or_insert(named.unwrap_or(usual).into());
        let window = entry.entry("window".into()).or_insert(JsonObject::new().into());
        let Some(window) = window.as_object_mut() else { continue };
        for (key, end) in WINDOW.into_iter().zip([least, most, least, most]) {
            window.entry(key.into()).or_insert(Json::Int(end));
        }
    }
}

/// Says which channel first lacks what the specification requires.
pub(crate) fn lack(ome: &Ome) -> Option<String> {
    entries(ome).iter().enumerate().find_map(|(nth, entry)| {
        let color = entry.get("color").and_then(Json::as_str).and_then(rgb);
        let end = |key: &&str| entry.get("window")?.get(key)?.as_f64();
        let lacking = match (color, WINDOW.iter().all(|key| end(key).is_some())) {
            (None, _) => "color of six hexadecimal digits",
            (_, false) => "window with min, max, start and end",
            _ => return None,
        };
        Some(format!("the channel {nth} has no {lacking}"))
    })
}

/// The six digits of a colour as people write it.
pub(crate) fn color(given: &str) -> Result<String, String> {
    let plain = given.trim().to_lowercase();
    if let Some([red, green, blue]) = rgb(&plain) {
        return Ok(format!("{red:02X}{green:02X}{blue:02X}"));
    }
    let is_white = ["white", "gray", "grey"].contains(&plain.as_str());
    color_named(&plain).or(is_white.then_some(WHITE)).map(str::to_owned).ok_or_else(|| {
        let names = COLORS.map(|(name, _)| name).join(", ");
        format!("{given:?} is no colour; give six digits such as FF8000, or {names} or white")
    })
}

/// `red` or `R`.
fn color_named(name: &str) -> Option<&'static str> {
    let name = name.trim().to_lowercase();
    COLORS.iter().find(|(own, _)| name == *own || name == own[..1]).map(|(_, color)| *color)
}

fn rgb(text: &str) -> Option<[u8; 3]> {
    let digits = text.trim_start_matches('#');
    let is_color = digits.len() == 6 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let [_, rgb @ ..] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
    is_color.then_some(rgb)
}
