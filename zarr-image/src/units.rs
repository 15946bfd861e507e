//! The units that the specification lists, and how people write them.

use crate::axes::TIME;

/// SI's names, symbols and factors. The specification leaves out "deca".
const PREFIXES: [(&str, &str, f64); 20] = [
    ("yocto", "y", 1e-24),
    ("zepto", "z", 1e-21),
    ("atto", "a", 1e-18),
    ("femto", "f", 1e-15),
    ("pico", "p", 1e-12),
    ("nano", "n", 1e-9),
    ("micro", "u", 1e-6),
    ("milli", "m", 1e-3),
    ("centi", "c", 1e-2),
    ("deci", "d", 1e-1),
    ("", "", 1.0),
    ("hecto", "h", 1e2),
    ("kilo", "k", 1e3),
    ("mega", "M", 1e6),
    ("giga", "G", 1e9),
    ("tera", "T", 1e12),
    ("peta", "P", 1e15),
    ("exa", "E", 1e18),
    ("zetta", "Z", 1e21),
    ("yotta", "Y", 1e24),
];

/// Names, other spellings and meters.
const OTHER_LENGTHS: [(&str, &[&str], f64); 7] = [
    ("angstrom", &["å", "ångström"], 1e-10),
    ("micrometer", &["micron", "microns"], 1e-6),
    ("inch", &["in", "inches"], 0.0254),
    ("foot", &["ft", "feet"], 0.3048),
    ("yard", &["yd"], 0.9144),
    ("mile", &["mi"], 1609.344),
    ("parsec", &["pc"], 3.085_677_581e16),
];

/// Names, other spellings and seconds.
const OTHER_TIMES: [(&str, &[&str], f64); 4] = [
    ("second", &["sec"], 1.0),
    ("minute", &["min"], 60.0),
    ("hour", &["h"], 3600.0),
    ("day", &["d"], 86400.0),
];

struct Unit {
    name: String,
    symbol: String,
    /// The unit's length, in meters or seconds.
    size: f64,
}

fn all(is_time: bool) -> Vec<Unit> {
    let (base, letter, others) = if is_time {
        ("second", "s", &OTHER_TIMES[..])
    } else {
        ("meter", "m", &OTHER_LENGTHS[..])
    };
    let prefixed = PREFIXES.iter().map(|&(name, symbol, size)| Unit {
        name: format!("{name}{base}"),
        symbol: format!("{symbol}{letter}"),
        size,
    });
    let others = others.iter().flat_map(|&(name, symbols, size)| {
        symbols.iter().map(move |&symbol| Unit { name: name.into(), symbol: symbol.into(), size })
    });
    prefixed.chain(others).collect()
}

/// The length of the unit with this name.
pub(crate) fn meters(name: &str) -> Option<f64> {
    all(false).iter().find(|unit| unit.name == name).map(|unit| unit.size)
}

/// The specification's name for a unit of `kind`. Case counts where it tells units apart, as in
/// `mm` and `Mm`.
pub(crate) fn name(kind: &str, given: &str) -> Result<String, String> {
    let units = all(kind == TIME);
    let symbol = given.trim().replace(['\u{b5}', '\u{3bc}'], "u");
    if let Some(unit) = units.iter().find(|unit| unit.symbol == symbol) {
        return Ok(unit.name.clone());
    }
    let plain = symbol.to_lowercase().replace("metre", "meter");
    let names = [plain.as_str(), plain.strip_suffix('s').unwrap_or(&plain)];
    let is_meant =
        |unit: &&Unit| unit.symbol.to_lowercase() == plain || names.contains(&unit.name.as_str());
    let mut meant = Vec::from_iter(units.iter().filter(is_meant).map(|unit| unit.name.as_str()));
    meant.dedup();
    match meant[..] {
        [name] => Ok(name.into()),
        [] => {
            let usual = if kind == TIME { "second, ms or hour" } else { "micrometer, nm or inch" };
            Err(format!("{given:?} is no unit of {kind}; give one such as {usual}"))
        }
        _ => Err(format!("the unit {given:?} could be {}", meant.join(" or "))),
    }
}
