//! The small languages of the command line.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use zarr_array::grid::{Axis, Run};
use zarr_array::{CodecSpec, Json, VaryingDimension, ZarrFormat};
use zarr_dataset::{Cut, Length};
use zarr_tiled::TiledDimension;

/// A comma-separated list. It is a type of its own so that clap takes it as one value.
#[derive(Debug, Clone)]
pub struct List<T>(pub Vec<T>);

/// Splits at the commas outside brackets and quotes.
fn items(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut is_quoted = false;
    let is_separator = |letter| {
        match letter {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            ',' => return depth == 0,
            _ => {}
        }
        false
    };
    let mut items: Vec<&str> = text.split(is_separator).map(str::trim).collect();
    items.pop_if(|last| last.is_empty());
    items
}

/// The items of `1,2` or `(1, 2)`. Python prints a shape in parentheses, and people paste it so.
pub fn list(text: &str) -> Vec<&str> {
    items(within(text.trim(), '(', ')').unwrap_or(text.trim()))
}

fn within(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn length(text: &str) -> Result<u64> {
    text.trim()
        .replace('_', "")
        .parse()
        .map_err(|_| anyhow!("{text:?} is not a whole number from 0 to 2^64-1"))
}

/// `731,180,360`, or nothing for no axes.
pub fn shape(text: &str) -> Result<List<u64>> {
    list(text).into_iter().map(length).collect::<Result<_>>().map(List)
}

/// As [`shape`], with any [`axis`] in place of a number; or by name, as in `time=-1,lat=10`.
pub fn cut(text: &str) -> Result<Cut> {
    if text.contains('=') {
        let lengths =
            by_name(text)?.into_iter().map(|(name, text)| Ok((name.into(), named_length(text)?)));
        return lengths.collect::<Result<_>>().map(Cut::ByName);
    }
    let text = if text == "none" { "" } else { text };
    list(text).into_iter().map(axis).collect::<Result<_>>().map(Cut::ByAxis)
}

/// `time=3,lat=[1,2]`.
pub fn by_name(text: &str) -> Result<Vec<(&str, &str)>> {
    let pair = |item| {
        let (name, value) =
            str::split_once(item, '=').with_context(|| format!("{item:?} is not NAME=VALUE"))?;
        Ok((name.trim(), value.trim()))
    };
    items(text).into_iter().map(pair).collect()
}

fn named_length(text: &str) -> Result<Length> {
    if text == "-1" {
        return Ok(Length::Whole);
    }
    if let Some(period) = Length::of_period(text) {
        return Ok(period);
    }
    let is_word = text.chars().all(char::is_alphabetic);
    ensure!(!is_word, "{text:?} is not a length, -1 for all, `month` or `year`");
    axis(text).map(Length::Edges)
}

/// `10`, `[31,28,31]`, `[10x3,4]`, `months:2020-01-01` or `years:2020-01-01x24@noleap`.
fn axis(text: &str) -> Result<Axis> {
    if text.starts_with('[') {
        return Ok(edge_list(text)?.into());
    }
    if text.contains(':') {
        return Ok(text.parse::<TiledDimension>()?.into());
    }
    Ok(length(text)?.into())
}

fn edge_list(text: &str) -> Result<VaryingDimension> {
    let list = within(text, '[', ']').context("a list of edges must end with `]`")?;
    let runs: Vec<Run> = items(list).into_iter().map(run).collect::<Result<_>>()?;
    Ok(VaryingDimension::from_runs(&Run::merge(runs))?)
}

/// `10`, `10x3`, or as in metadata `[10,3]`.
fn run(text: &str) -> Result<Run> {
    let pair = within(text, '[', ']').and_then(|pair| pair.split_once(','));
    let (size, count) = pair.or(text.split_once('x')).unwrap_or((text, "1"));
    Ok(Run { size: length(size)?, count: length(count)? })
}

/// How an axis goes on past its last edge.
#[derive(Debug, Clone)]
pub enum NextEdges {
    Listed(VaryingDimension),
    Calendar(Box<TiledDimension>),
    /// A bare number. It is accepted here only so that the error can say to write a list.
    Single(u64),
}

/// An [`axis`] after an optional `N=`.
pub fn next_edges(text: &str) -> Result<(Option<usize>, NextEdges)> {
    let (axis, text) = match text.split_once('=') {
        Some((number, edges)) => (Some(length(number)? as usize), edges.trim()),
        None => (None, text.trim()),
    };
    let edges = if text.starts_with('[') {
        NextEdges::Listed(edge_list(text)?)
    } else if text.contains(':') {
        NextEdges::Calendar(Box::new(text.parse()?))
    } else {
        NextEdges::Single(length(text)?)
    };
    Ok((axis, edges))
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
    let level = if name.ends_with("blosc") { "clevel" } else { "level" };
    let mut spec = CodecSpec::new(name.trim());
    for setting in items(settings) {
        let (key, text) = setting.split_once('=').unwrap_or((level, setting));
        spec = spec.with(key.trim(), value(text.trim())?);
    }
    Ok(spec)
}

/// The variable that a codec is for, if that is not all, and the codec.
pub type CodecFor = (Option<String>, CodecSpec);

/// A [`codec`] after an optional `VARIABLE=`.
pub fn codec_for(text: &str) -> Result<CodecFor> {
    match text.split_once('=').filter(|(name, _)| !name.contains([':', '{'])) {
        Some((name, rest)) => Ok((Some(name.trim().into()), codec(rest)?)),
        None => Ok((None, codec(text)?)),
    }
}

pub fn zarr_format(text: &str) -> Result<ZarrFormat> {
    match text.trim().parse() {
        Ok(2) => Ok(ZarrFormat::V2),
        Ok(3) => Ok(ZarrFormat::V3),
        _ => bail!("the formats are 2 and 3"),
    }
}

/// `90`, `0.5` or `90s`.
pub fn seconds(text: &str) -> Result<Duration> {
    let invalid = || anyhow!("{text:?} is not a number of seconds");
    let seconds = text.trim().trim_end_matches('s').parse().map_err(|_| invalid())?;
    Duration::try_from_secs_f64(seconds).map_err(|_| invalid())
}

/// `512MiB`, `2GB` or `1000`.
pub fn size(text: &str) -> Result<u64> {
    let bytes = zarr_array::parse_size(text);
    let bytes = bytes.ok_or_else(|| anyhow!("{text:?} is not a size such as 512MiB"))?;
    ensure!(bytes >= 1, "a size must be at least one byte");
    Ok(bytes)
}
