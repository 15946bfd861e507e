//! A dataset as `ncdump -h` shows one.

use std::collections::HashSet;

use anyhow::Result;
use zarr_array::{Json, JsonObject, Node};
use zarr_dataset::{Dataset, Variable};
use zarr_tools::Usage;
use zarr_view::xarray::Xarray;

use crate::subject::Subject;
use crate::{describe, print};

/// `None` unless `subject` is a group in which some array has names for its axes.
pub fn of_dataset(subject: &Subject, with_usage: bool) -> Result<Option<Vec<String>>> {
    let Subject::Open(node) = subject else { return Ok(None) };
    let Node::Group(group) = &**node else { return Ok(None) };
    let mut variables = Vec::new();
    let mut notes =
        Vec::from_iter(node.oddities().iter().map(|oddity| format!("// odd: {oddity}")));
    for (name, member) in group.members().unwrap_or_default() {
        match member {
            Ok(Node::Array(array)) => variables.push(Variable::new(&name, array)),
            Ok(Node::Group(_)) => notes.push(format!("group: {name}")),
            Err(error) => notes.push(format!("// {name} cannot be opened: {error}")),
        }
    }
    let dataset = Dataset::new(variables, JsonObject::new());
    let dimensions = dataset.dimensions();
    if dimensions.is_empty() {
        return Ok(None);
    }

    let format = describe::format_name(group.metadata().zarr_format);
    let mut lines =
        vec![format!("zarr {} {{  // {format}", group.location()), "dimensions:".into()];
    for &(name, length) in &dimensions {
        let extent = dataset.coordinate(name).and_then(describe::extent);
        lines.push(format!(
            "    {name} = {length} ;{}",
            extent.map_or(String::new(), |text| format!("  // {text}"))
        ));
    }
    lines.push("variables:".into());
    let arrays =
        Vec::from_iter(dataset.variables().iter().filter(|_| with_usage).map(Variable::array));
    let mut usages = zarr_tools::usage(&arrays)?.into_iter();
    let lengths = HashSet::from_iter(dimensions);
    for variable in dataset.variables() {
        lines.extend(variable_lines(variable, &lengths, usages.next()));
    }
    if !group.attributes().is_empty() {
        lines.extend([String::new(), "// global attributes:".into()]);
        lines.extend(
            group.attributes().iter().map(|(name, value)| attribute("", name, text(value))),
        );
    }
    lines.extend(notes);
    lines.push("}".into());
    Ok(Some(lines))
}

fn variable_lines(
    variable: &Variable,
    lengths: &HashSet<(&str, u64)>,
    usage: Option<Usage>,
) -> Vec<String> {
    let array = variable.array();
    let name = variable.name();
    let axis = |(dimension, &length): (&Option<String>, &u64)| match dimension.as_deref() {
        Some(dimension) if lengths.contains(&(dimension, length)) => dimension.to_owned(),
        Some(dimension) => format!("{dimension} = {length}"),
        None => length.to_string(),
    };
    let axes = Vec::from_iter(variable.dimensions().iter().zip(array.shape()).map(axis));
    let mut lines = vec![match axes[..] {
        [] => format!("    {} {name} ;", array.data_type()),
        _ => format!(
            "    {} {name}({}) ;  // {}",
            array.data_type(),
            axes.join(", "),
            describe::storage(array, usage)
        ),
    }];

    let missing = array.missing_value().map(|element| print::text(array.data_type(), &element));
    // xarray stores a float's in base64, and where that is no other value it is NaN.
    let is_coded = array.data_type().is_float()
        && array.attributes().get("_FillValue").is_some_and(|value| value.as_str().is_some());
    let missing = missing.or(is_coded.then(|| "NaN".into()));
    let is_shown =
        |key: &str| key != "_ARRAY_DIMENSIONS" && (key != "_FillValue" || missing.is_none());
    let others = array.attributes().iter().filter(|(key, _)| is_shown(key));
    lines.extend(missing.clone().map(|value| attribute(name, "_FillValue", value)));
    lines.extend(others.map(|(key, value)| attribute(name, key, text(value))));
    lines
        .extend(array.metadata().oddities.iter().map(|oddity| format!("        // odd: {oddity}")));
    lines
}

fn text(value: &Json) -> String {
    value.as_str().map_or_else(|| value.excerpt(), |text| format!("{text:?}"))
}

fn attribute(variable: &str, name: &str, value: String) -> String {
    format!("        {variable}:{name} = {value} ;")
}
