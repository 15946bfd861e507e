//! Compares two arrays or hierarchies.

use std::collections::{BTreeMap, BTreeSet};

use zarr_grid::order::unravel;
use zarr_meta::JsonObject;
use zarr_store::ByteRange;

use super::{Progress, Tally, all_nodes, blocks, size_of};
use crate::xarray::Meaning;
use crate::{Array, Json, Location, Node, Result, Selection, Values};

/// The memory for each side's values.
const BLOCK_BYTES: u64 = 128 << 20;

/// One way in which the two sides differ.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The path of the node, or the key, relative to the roots.
    pub path: String,
    /// What differs, with the first side named first.
    pub description: String,
}

fn only_in(is_first: bool) -> String {
    format!("only in the {}", if is_first { "first" } else { "second" })
}

/// Compares what two nodes mean: members, shapes, types, fill values, names, attributes and values.
/// Formats, grids and codecs may differ. All NaNs are equal.
pub fn diff(first: &Node, second: &Node, progress: Progress) -> Result<Vec<Difference>> {
    let by_path = |root| {
        all_nodes(root)?
            .into_iter()
            .map(|(path, node)| Ok((path, node?)))
            .collect::<Result<BTreeMap<_, _>>>()
    };
    let (first, second) = (by_path(first)?, by_path(second)?);
    let sizes =
        first.values().map(|node| if let Node::Array(array) = node { size_of(array) } else { 0 });
    let (tally, mut differences) =
        (Tally::new(progress, sizes.fold(0, u64::saturating_add)), Vec::new());
    for path in first.keys().chain(second.keys()).collect::<BTreeSet<_>>() {
        let mut note =
            |description| differences.push(Difference { path: path.clone(), description });
        let (Some(a), Some(b)) = (first.get(path), second.get(path)) else {
            note(only_in(first.contains_key(path)));
            continue;
        };
        let is_across_formats = matches!((a, b), (Node::Array(a), Node::Array(b)) if a.metadata().zarr_format() != b.metadata().zarr_format());
        let (ours, theirs) = (meaning(a, is_across_formats), meaning(b, is_across_formats));
        for name in ours
            .keys()
            .chain(theirs.keys().filter(|name| !ours.contains_key(*name)))
            .filter(|name| ours.get(*name) != theirs.get(*name))
        {
            let [a, b] =
                [&ours, &theirs].map(|side| side.get(name).map_or("nothing".into(), Json::excerpt));
            note(format!("{name}: {a} and {b}"));
        }
        if let (Node::Array(a), Node::Array(b)) = (a, b)
            && (a.shape(), a.data_type()) == (b.shape(), b.data_type())
        {
            diff_values(a, b, &tally)?.into_iter().for_each(note);
        }
    }
    Ok(differences)
}

fn meaning(node: &Node, is_across_formats: bool) -> JsonObject {
    let (mut fields, mut attributes) = (JsonObject::new(), node.attributes().clone());
    fields.insert(
        "kind".into(),
        if matches!(node, Node::Array(_)) { "array" } else { "group" }.into(),
    );
    if let Node::Array(array) = node {
        let metadata = array.metadata();
        let (meaning, data_type) = (Meaning::of(metadata), &metadata.data_type);
        let element = |element: Vec<u8>| data_type.element_to_json(&element);
        // In v2 xarray uses the fill value for the missing one. Absent chunks are compared as values.
        let fill =
            (!is_across_formats || !meaning.is_for_xarray()).then(|| metadata.fill_element());
        fields.extend([
            ("shape".into(), metadata.shape.clone().into()),
            ("data type".into(), data_type.to_string().into()),
            ("fill value".into(), fill.map(element).into()),
            ("missing value".into(), meaning.missing.map(element).into()),
            ("dimension names".into(), meaning.names.filter(|_| !metadata.shape.is_empty()).into()),
        ]);
        attributes = meaning.attributes;
    }
    fields
        .extend(attributes.into_iter().map(|(name, value)| (format!("attribute {name:?}"), value)));
    fields
}

fn diff_values(a: &Array, b: &Array, tally: &Tally) -> Result<Option<String>> {
    let (data_type, elements) = (a.data_type(), BLOCK_BYTES / a.state.layout.decoded_size(&[]));
    let grid = blocks::aligned(
        a,
        &blocks::block_shape(&blocks::chunk_shape(a), &blocks::chunk_shape(b), a.shape(), elements),
    )?;
    let same_fill = a.state.fills_like(&b.state);
    let wanted = if same_fill { blocks::occupied(&grid, &[a, b])? } else { blocks::every(&grid)? };
    let (mut count, mut earliest) = (0u64, None);
    for block in &wanted {
        let (spec, selection) = (grid.chunk(block), Selection::axes(blocks::ranges(&grid, block)));
        let (ours, theirs): (Values, Values) = (a.read(&selection)?, b.read(&selection)?);
        let pairs = (0..).zip(ours.elements().zip(theirs.elements())).take(if ours == theirs {
            0
        } else {
            usize::MAX
        });
        for (nth, (x, y)) in pairs.filter(|(_, (x, y))| x != y) {
            let values = [x, y].map(|element| data_type.element_to_json(element));
            if values[0] != values[1] {
                let at: Vec<u64> = unravel(nth, &spec.visible)
                    .iter()
                    .zip(&spec.origin)
                    .map(|(at, origin)| at + origin)
                    .collect();
                earliest = earliest.filter(|(first, _)| *first < at).or(Some((at, values)));
                count += 1;
            }
        }
        tally.add(size_of(a) / wanted.len() as u64);
    }
    Ok(earliest.map(|(at, [x, y])| {
        format!("{count} of the values, first at {at:?}: {} and {}", x.excerpt(), y.excerpt())
    }))
}

/// Compares the keys under two locations, and their bytes.
pub fn diff_bytes(
    first: &Location,
    second: &Location,
    progress: Progress,
) -> Result<Vec<Difference>> {
    const PIECE: u64 = 16 << 20;
    let sizes = |root: &Location| -> Result<BTreeMap<String, u64>> {
        Node::open(root)?;
        let keys = root.store().walk(root.path())?.into_iter();
        Ok(keys
            .map(|(key, size)| (key[root.path().len()..].trim_start_matches('/').to_owned(), size))
            .collect())
    };
    let (ours, theirs) = (sizes(first)?, sizes(second)?);
    let (tally, mut differences) = (Tally::new(progress, ours.values().sum()), Vec::new());
    for key in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let mut note =
            |description| differences.push(Difference { path: key.clone(), description });
        let (Some(&a), Some(&b)) = (ours.get(key), theirs.get(key)) else {
            note(only_in(ours.contains_key(key)));
            continue;
        };
        for start in (0..a.max(b)).step_by(PIECE as usize) {
            let piece = |root: &Location| {
                root.store().get(&root.key(key), ByteRange::Span(start..start + PIECE), None)
            };
            let [x, y] = [piece(first)?, piece(second)?]
                .map(|fetched| fetched.map(|fetched| fetched.bytes).unwrap_or_default());
            if x != y {
                let at = start + x.iter().zip(&y).take_while(|(x, y)| x == y).count() as u64;
                note(format!("{a} and {b} bytes, which first differ at offset {at}"));
                break;
            }
        }
        tally.add(a);
    }
    Ok(differences)
}
