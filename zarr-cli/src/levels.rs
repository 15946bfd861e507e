//! An OME-Zarr image in words.

use anyhow::Result;
use zarr_array::Node;
use zarr_image::{Axis, Channel, Image};

use crate::describe::{self, Rows};
use crate::subject::Subject;

/// The rows that describe an image. Empty if `subject` is no image.
pub fn rows(subject: &Subject, with_usage: bool) -> Result<Rows> {
    let Subject::Open(node) = subject else { return Ok(Vec::new()) };
    let Node::Group(group) = &**node else { return Ok(Vec::new()) };
    let image = match Image::of(group) {
        Ok(Some(image)) => image,
        Ok(None) => return Ok(Vec::new()),
        Err(error) => return Ok(vec![("image", format!("cannot be opened: {error}"))]),
    };
    let kind = if image.is_labels() { "label image" } else { "image" };
    let axes = Vec::from_iter(image.axes().iter().map(axis));
    let mut rows = vec![
        (kind, format!("OME-Zarr {}", image.version().unwrap_or("of no stated version"))),
        ("axes", axes.join(", ")),
        ("data type", image.levels()[0].array.data_type().to_string()),
    ];
    rows.extend(under("levels", level_lines(&image, with_usage)?));
    rows.extend(under("channels", image.channels().iter().enumerate().map(channel).collect()));
    let labels = image.labels().unwrap_or_else(|error| vec![format!("unknown: {error}")]);
    rows.extend(under("labels", labels));
    Ok(rows)
}

fn under(label: &'static str, lines: Vec<String>) -> impl Iterator<Item = (&'static str, String)> {
    std::iter::once(label).chain(std::iter::repeat("")).zip(lines)
}

fn axis(axis: &Axis) -> String {
    let facts = Vec::from_iter([&axis.kind, &axis.unit].into_iter().flatten().cloned());
    if facts.is_empty() {
        axis.name.clone()
    } else {
        format!("{} ({})", axis.name, facts.join(", "))
    }
}

fn level_lines(image: &Image, with_usage: bool) -> Result<Vec<String>> {
    let arrays = image.levels().iter().filter(|_| with_usage).map(|level| &level.array);
    let mut usages = zarr_tools::usage(&Vec::from_iter(arrays))?.into_iter();
    let lines = image.levels().iter().map(|level| {
        let storage = describe::storage(&level.array, usages.next());
        format!("{}  {:?}  scale {:?}  {storage}", level.path, level.array.shape(), level.scale)
    });
    Ok(lines.collect())
}

fn channel((nth, channel): (usize, &Channel)) -> String {
    let label = channel.label.as_ref().map(|label| format!("  {label}"));
    let color = channel.color.map(|[r, g, b]| format!("  #{r:02X}{g:02X}{b:02X}"));
    format!("{nth}{}{}", label.unwrap_or_default(), color.unwrap_or_default())
}
