//! Compares two arrays or hierarchies.

use std::collections::{BTreeMap, BTreeSet};

use zarr_grid::order::unravel;
use zarr_meta::{JsonObject, OddPart, ZarrFormat};
use zarr_store::{ByteRange, Fetched, join};

use super::contents::relative;
use super::members::{ExtraKind, Member, has_hidden_array, live_members, members};
use super::{Progress, Tally, blocks, size_of, stored_chunks};
use crate::document::Documents;
use crate::xarray::Meaning;
use crate::{Array, DataType, Json, Location, Node, Result, Selection, Values};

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

/// Compares what two nodes mean: members, shapes, types, fill values, names, attributes, values and
/// the files beside them. Formats, grids and codecs may differ. All NaNs are equal. Arrays that do not
/// open are compared by their documents and bytes.
pub fn diff(first: &Node, second: &Node, progress: Progress) -> Result<Vec<Difference>> {
    diff_at(first.location(), second.location(), progress)
}

/// As [`diff`], for nodes that need not open.
pub fn diff_at(first: &Location, second: &Location, progress: Progress) -> Result<Vec<Difference>> {
    let (ours, theirs) = (by_path(first)?, by_path(second)?);
    let tally = Tally::of_arrays(progress, ours.values());
    let mut differences = Vec::new();
    for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let mut note =
            |description| differences.push(Difference { path: path.clone(), description });
        let (Some(a), Some(b)) = (ours.get(path), theirs.get(path)) else {
            note(only_in(ours.contains_key(path)));
            continue;
        };
        diff_metadata(a, b).into_iter().for_each(&mut note);
        if let (Some(a), Some(b)) = (a.array(), b.array())
            && (a.shape(), a.data_type()) == (b.shape(), b.data_type())
        {
            diff_values(a, b, &tally)?.into_iter().for_each(note);
        }
    }
    // What a web server holds beside the nodes cannot be known.
    if can_list(first)? && can_list(second)? {
        let (our_files, their_files) = (files(&ours, &theirs)?, files(&theirs, &ours)?);
        differences.extend(diff_keys([first, second], [&our_files, &their_files], |_| ())?);
    } else {
        // That is an error where the files are an array's chunks.
        let mut unopened =
            ours.values().chain(theirs.values()).filter(|member| member.node.is_err());
        unopened.try_for_each(|member| member.extras().map(drop))?;
    }
    differences.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(differences)
}

type Members = BTreeMap<String, Member>;

fn by_path(root: &Location) -> Result<Members> {
    let sound = live_members(root)?.into_iter().map(Member::into_sound);
    sound.map(|member| member.map(|member| (member.path.clone(), member))).collect()
}

fn can_list(location: &Location) -> Result<bool> {
    Ok(super::contents::if_listable(location.store().list(location.path()))?.is_some())
}

/// The keys that are compared as bytes. Nodes that the `other` side lacks are reported already.
fn files(members: &Members, other: &Members) -> Result<BTreeSet<String>> {
    let mut keys = BTreeSet::new();
    for member in members.values().filter(|member| other.contains_key(&member.path)) {
        let extras = member.extras()?;
        let is_compared = |kind| match kind {
            ExtraKind::File => true,
            ExtraKind::Misnamed => !has_hidden_array(&extras),
            ExtraKind::HiddenDocument | ExtraKind::Outside => false,
        };
        let compared = extras.iter().filter(|extra| is_compared(extra.kind));
        keys.extend(compared.map(|extra| join(&member.path, &extra.name)));
    }
    Ok(keys)
}

fn diff_metadata(a: &Member, b: &Member) -> Vec<String> {
    let (ours, theirs) = match (&a.node, &b.node) {
        (Ok(Node::Array(a)), Ok(Node::Array(b)))
            if a.metadata().zarr_format() != b.metadata().zarr_format() =>
        {
            (across_formats(a, b), across_formats(b, a))
        }
        (Ok(a), Ok(b)) => (within_a_format(a), within_a_format(b)),
        _ => (document_fields(a), document_fields(b)),
    };
    let names = ours.keys().chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
    let describe = |name: &String| {
        let [a, b] =
            [&ours, &theirs].map(|side| side.get(name).map_or("nothing".into(), Json::excerpt));
        format!("{name}: {a} and {b}")
    };
    let mut differences: Vec<String> =
        names.filter(|name| ours.get(*name) != theirs.get(*name)).map(describe).collect();
    if unparsed_text(a) != unparsed_text(b) {
        differences.push("metadata that does not parse".into());
    }
    differences
}

/// The document that holds the member's attributes, if they or it cannot be read.
fn unparsed_text(member: &Member) -> Option<&[u8]> {
    let documents = member.documents.as_ref()?;
    if documents.zarr_format() == ZarrFormat::V2 && documents.parse_v2_attributes().is_err() {
        return documents.v2_attributes.as_ref()?.as_deref().ok();
    }
    let is_unparsed = member.is_odd_in(OddPart::Attributes)
        || (member.node.is_err() && member.document().is_none());
    is_unparsed.then_some(&documents.main)
}

fn document_fields(member: &Member) -> JsonObject {
    member.document().as_ref().and_then(Json::as_object).cloned().unwrap_or_default()
}

fn within_a_format(node: &Node) -> JsonObject {
    let Node::Array(array) = node else { return fields("group", [], node.attributes().clone()) };
    let names = array.metadata().dimension_names.clone().filter(|names| !names.is_empty());
    let facts = [
        ("shape", array.shape().to_vec().into()),
        ("data type", array.data_type().to_string().into()),
        ("fill value", fill_value(array)),
        ("dimension names", names.into()),
    ];
    fields("array", facts, array.attributes().clone())
}

fn across_formats(array: &Array, other: &Array) -> JsonObject {
    let meaning = Meaning::in_v3(array.metadata());
    // In v2 xarray uses the fill value for the missing one. Absent chunks are compared as values.
    let ignores_fill = meaning.is_for_xarray()
        || Meaning::in_v3(other.metadata()).is_for_xarray()
        || [array, other].into_iter().any(has_unclear_fill);
    let missing = meaning.missing.map(|element| array.data_type().element_to_json(&element));
    let facts = [
        ("shape", array.shape().to_vec().into()),
        ("data type", array.data_type().to_string().into()),
        ("fill value", if ignores_fill { Json::Null } else { fill_value(array) }),
        ("missing value", missing.into()),
        ("dimension names", meaning.names.into()),
    ];
    fields("array", facts, meaning.attributes)
}

fn fields<const N: usize>(
    kind: &str,
    facts: [(&str, Json); N],
    attributes: JsonObject,
) -> JsonObject {
    let facts = [("kind", kind.into())].into_iter().chain(facts);
    let attributes =
        attributes.into_iter().map(|(name, value)| (format!("attribute {name:?}"), value));
    facts.map(|(name, value)| (name.to_owned(), value)).chain(attributes).collect()
}

fn has_unclear_fill(array: &Array) -> bool {
    array.metadata().oddity(OddPart::FillValue).is_some()
}

fn fill_value(array: &Array) -> Json {
    if has_unclear_fill(array) {
        return array.metadata().to_json().get("fill_value").cloned().into();
    }
    array.data_type().element_to_json(&array.metadata().fill_element())
}

/// Whether the two have the same stored objects, which says all where absent ones cannot be read.
fn have_the_same_chunks(a: &Array, b: &Array) -> Result<bool> {
    if !a.state.encodes_like(&b.state) || a.metadata().grid != b.metadata().grid {
        return Ok(false);
    }
    let (Some(ours), Some(theirs)) = (stored_chunks(a)?, stored_chunks(b)?) else {
        return Ok(false);
    };
    let [ours, theirs] = [ours, theirs].map(|chunks| {
        chunks.iter().map(|(chunk, _)| a.metadata().key_encoding.key(chunk)).collect()
    });
    Ok(diff_keys([a.location(), b.location()], [&ours, &theirs], |_| ())?.is_empty())
}

fn diff_values(a: &Array, b: &Array, tally: &Tally) -> Result<Option<String>> {
    if has_unclear_fill(a) && have_the_same_chunks(a, b)? {
        return Ok(None);
    }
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
            // Code points that are no characters all show alike.
            if values[0] != values[1] || matches!(data_type, DataType::Utf32(_)) {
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
    let sizes = |root: &Location| -> Result<BTreeMap<String, u64>> {
        if Documents::fetch_main(root)?.is_none() {
            members(root)?;
        }
        let keys = root.store().walk(root.path())?;
        Ok(keys.iter().map(|(key, size)| (relative(root, key).to_owned(), *size)).collect())
    };
    let (ours, theirs) = (sizes(first)?, sizes(second)?);
    let tally = Tally::new(progress, ours.values().sum());
    let [ours, theirs] = [ours, theirs].map(|sizes| sizes.into_keys().collect());
    diff_keys([first, second], [&ours, &theirs], |bytes| tally.add(bytes))
}

/// `compared` is told the size of each object of the first side once it is done with.
fn diff_keys(
    roots: [&Location; 2],
    [ours, theirs]: [&BTreeSet<String>; 2],
    compared: impl Fn(u64),
) -> Result<Vec<Difference>> {
    let mut differences = Vec::new();
    for key in ours.union(theirs) {
        let description = match ours.contains(key) && theirs.contains(key) {
            true => diff_object(roots, key, &compared)?,
            false => Some(only_in(ours.contains(key))),
        };
        differences
            .extend(description.map(|description| Difference { path: key.clone(), description }));
    }
    Ok(differences)
}

fn diff_object(
    [first, second]: [&Location; 2],
    key: &str,
    compared: impl Fn(u64),
) -> Result<Option<String>> {
    const PIECE: u64 = 16 << 20;
    let mut start = 0;
    loop {
        let piece = |root: &Location| -> Result<Fetched> {
            let fetched =
                root.store().get(&root.key(key), ByteRange::Span(start..start + PIECE), None)?;
            fetched.ok_or_else(|| super::unreadable(&root.key(key)))
        };
        let (a, b) = (piece(first)?, piece(second)?);
        if a.bytes != b.bytes {
            compared(a.size);
            let at =
                start + a.bytes.iter().zip(&b.bytes).take_while(|(x, y)| x == y).count() as u64;
            return Ok(Some(format!(
                "{} and {} bytes, which first differ at offset {at}",
                a.size, b.size
            )));
        }
        start += PIECE;
        if start >= a.size.max(b.size) {
            compared(a.size);
            return Ok(None);
        }
    }
}
