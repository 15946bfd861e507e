//! The small languages of the command line.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use zarr_array::grid::Run;
use zarr_array::{CodecSpec, Json, VaryingDimension};
use zarr_tiled::TiledDimension;

/// A comma-separated list. It is a type of its own so that clap takes it as one value.
#[derive(Debug, Clone)]
pub struct List<T>(pub Vec<T>);

/// The edges of one axis.
#[derive(Debug, Clone)]
pub enum Axis {
    Fixed(u64),
    Listed(VaryingDimension),
    Calendar(TiledDimension),
}

/// Splits at the commas outside brackets and quotes.
fn items(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let is_separator = |c| {
        quoted ^= c == '"';
        depth += i32::from(!quoted && "[{".contains(c)) - i32::from(!quoted && "]}".contains(c));
        c == ',' && depth == 0 && !quoted
    };
    let mut items: Vec<&str> = text.split(is_separator).map(str::trim).collect();
    items.pop_if(|last| last.is_empty());
    items
}

/// Python prints a shape in parentheses, and people paste it so.
fn without_parentheses(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text)
}

fn length(text: &str) -> Result<u64> {
    text.trim()
        .replace('_', "")
        .parse()
        .map_err(|_| anyhow!("{text:?} is not a whole number from 0 to 2^64-1"))
}

/// `731,180,360`, or nothing for no axes.
pub fn shape(text: &str) -> Result<List<u64>> {
    items(without_parentheses(text)).into_iter().map(length).collect::<Result<_>>().map(List)
}

/// As [`shape`], with any [`axis`] in place of a number.
pub fn grid(text: &str) -> Result<List<Axis>> {
    let text = if text == "none" { "" } else { text };
    items(without_parentheses(text)).into_iter().map(axis).collect::<Result<_>>().map(List)
}

/// `10`, `[31,28,31]`, `[10x3,4]`, `months:2020-01-01` or `years:2020-01-01x24`.
pub fn axis(text: &str) -> Result<Axis> {
    if let Some(list) = text.strip_prefix('[') {
        let list = list.strip_suffix(']').context("a list of edges must end with `]`")?;
        let runs: Vec<Run> = items(list).into_iter().map(run).collect::<Result<_>>()?;
        return Ok(Axis::Listed(VaryingDimension::from_runs(&Run::merge(runs))?));
    }
    let Some((unit, start)) = text.split_once(':') else { return length(text).map(Axis::Fixed) };
    let (date, per_day) = start.split_once('x').unwrap_or((start, "1"));
    let parse = || match date.split('-').collect::<Vec<_>>()[..] {
        [year, month, day] if year.len() == 4 => {
            Some((year.parse().ok()?, month.parse().ok()?, day.parse().ok()?))
        }
        _ => None,
    };
    let (year, month, day) =
        parse().with_context(|| format!("{date:?} is not a date written as YYYY-MM-DD"))?;
    let calendar = match unit {
        "months" => TiledDimension::months(year, month, day)?,
        "years" => TiledDimension::years(year, month, day)?,
        _ => bail!("{unit:?} is not `months` or `years`"),
    };
    Ok(Axis::Calendar(calendar.scaled(length(per_day)?)?))
}

/// `10`, `10x3`, or as in metadata `[10,3]`.
fn run(text: &str) -> Result<Run> {
    let pair = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.split_once(','));
    let (size, count) = pair.or(text.split_once('x')).unwrap_or((text, "1"));
    Ok(Run { size: length(size)?, count: length(count)? })
}

/// An [`axis`] after an optional `N=`.
pub fn numbered_axis(text: &str) -> Result<(Option<usize>, Axis)> {
    match text.split_once('=') {
        Some((number, edges)) => Ok((Some(length(number)? as usize), axis(edges.trim())?)),
        None => Ok((None, axis(text.trim())?)),
    }
}

pub fn assignment(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

/// JSON, or else text.
pub fn value(text: &str) -> Result<Json> {
    match Json::parse(text.as_bytes()) {
        Err(error) if text.trim_start().starts_with(['[', '{', '"']) => Err(error.into()),
        parsed => Ok(parsed.unwrap_or_else(|_| text.into())),
    }
}

/// `zstd`, `zstd:3`, `blosc:cname=lz4,clevel=3`, or the JSON of a v3 codec.
pub fn codec(text: &str) -> Result<CodecSpec> {
    if text.trim_start().starts_with('{') {
        return Ok(CodecSpec::from_v3(Json::parse(text.as_bytes())?)?);
    }
    let (name, settings) = text.split_once(':').unwrap_or((text, ""));
    items(settings).into_iter().try_fold(CodecSpec::new(name.trim()), |spec, setting| {
        let level = if name.ends_with("blosc") { "clevel" } else { "level" };
        let (key, text) = setting.split_once('=').unwrap_or((level, setting));
        Ok(spec.with(key.trim(), value(text.trim())?))
    })
}

/// `90`, `0.5` or `90s`.
pub fn seconds(text: &str) -> Result<Duration> {
    let number = text.trim().trim_end_matches('s').parse().ok();
    let duration = number.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.with_context(|| format!("{text:?} is not a number of seconds"))
}

/// `512MiB`, `2GB` or `1000`.
pub fn size(text: &str) -> Result<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let prefix = unit.trim_end_matches('b');
    let base: f64 = if prefix.len() == 1 && unit.len() == 2 { 1000.0 } else { 1024.0 };
    let power =
        ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix.trim_end_matches('i'));
    let bytes = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(power)
        .map(|(number, power)| number * base.powi(power as i32));
    let bytes = bytes.with_context(|| format!("{text:?} is not a size such as 512MiB"))?;
    ensure!(bytes >= 1.0, "a size must be at least one byte");
    Ok(bytes as u64)
}
