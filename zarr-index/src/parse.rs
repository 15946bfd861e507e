//! NumPy's syntax for selections.

use std::str::FromStr;

use crate::{Error, Index, Result, Selection};

/// Reads what goes between NumPy's square brackets, such as `10:20, ..., -1, [3, 1]`.
/// Lists of integers or of `True` and `False` apply to their own axis alone.
impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let text = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
        items(text).into_iter().map(index).collect::<Result<Vec<_>>>().map(Self::axes)
    }
}

/// Reads one item of a selection, such as `10:20`.
impl FromStr for Index {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        index(text.trim())
    }
}

/// Splits at the commas outside brackets. A last comma may stand alone, as in Python.
fn items(text: &str) -> Vec<&str> {
    let mut in_list = false;
    let is_separator = |c| {
        in_list = (in_list || c == '[') && c != ']';
        c == ',' && !in_list
    };
    let mut items: Vec<&str> = text.split(is_separator).map(str::trim).collect();
    items.pop_if(|last| last.is_empty());
    items
}

fn syntax(text: &str, problem: &'static str) -> Error {
    Error::Syntax { text: text.chars().take(60).collect(), problem }
}

fn index(text: &str) -> Result<Index> {
    if text == "..." {
        return Ok(Index::Ellipsis);
    }
    if let Some(rest) = text.strip_prefix('[') {
        let inner =
            rest.strip_suffix(']').ok_or_else(|| syntax(text, "the list does not end with `]`"))?;
        if inner.contains(':') {
            return Err(syntax(text, "a list cannot hold a slice; leave out the outer brackets"));
        }
        return list(&items(inner));
    }
    let (start, stop, step) = match text.split(':').collect::<Vec<_>>()[..] {
        [at] => return integer(at).map(Index::At),
        [start, stop] => (start, stop, ""),
        [start, stop, step] => (start, stop, step),
        _ => return Err(syntax(text, "a slice has at most two colons")),
    };
    Ok(Index::Slice { start: bound(start)?, stop: bound(stop)?, step: bound(step)?.unwrap_or(1) })
}

fn bound(text: &str) -> Result<Option<i128>> {
    match text.trim() {
        "" => Ok(None),
        digits => integer(digits).map(Some),
    }
}

fn list(items: &[&str]) -> Result<Index> {
    match items.iter().map(|item| item.to_lowercase().parse().ok()).collect::<Option<Vec<bool>>>() {
        Some(mask) if !mask.is_empty() => Ok(Index::Mask(mask)),
        _ => items.iter().map(|item| integer(item)).collect::<Result<_>>().map(Index::List),
    }
}

fn integer(text: &str) -> Result<i128> {
    text.replace('_', "")
        .parse()
        .map_err(|_| syntax(text, "expected an integer, `start:stop:step`, a list or `...`"))
}
