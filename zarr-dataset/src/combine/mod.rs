//! Joins datasets by their coordinates, as xarray's `combine_by_coords` does.

mod alike;
mod axes;
mod tiles;
mod times;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use zarr_array::store::MemoryStore;
use zarr_array::{Array, JsonObject, Location, Parallel, Values};
use zarr_view::View;

use self::axes::Axes;
use self::tiles::{Tile, Tiling};
use self::times::Unit;
use crate::{Dataset, Error, Result, Variable};

/// The most labels in a chunk of a joined coordinate.
const LABELS_IN_A_CHUNK: u64 = 1 << 20;

/// One of the datasets that are [combined](combine), such as a file.
#[derive(Debug, Clone)]
pub struct Piece {
    /// Where it is. Messages call it so.
    pub location: Location,
    /// The variables that open.
    pub dataset: Dataset,
    /// The name of each that does not, and why.
    pub refused: Vec<(String, String)>,
}

/// What [`combine`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Combined {
    /// The numbers of the pieces, sorted by their coordinates and then by their variables' names.
    /// Attributes come from the first that has the variable.
    pub order: Vec<usize>,
    /// Those of the first piece, but for ranges and affine transforms that differ between the pieces.
    pub attributes: JsonObject,
    /// Each variable, or why there is none. For example a piece refuses it, or it lacks a part of the coordinates.
    pub variables: BTreeMap<String, Result<View, String>>,
    /// The length of each dimension along which the pieces are joined.
    pub lengths: BTreeMap<String, u64>,
}

/// A variable as one piece has it.
#[derive(Clone, Copy)]
struct Part<'a> {
    /// The number of the piece.
    nth: usize,
    piece: &'a Piece,
    variable: &'a Variable,
}

/// Joins `pieces` along each dimension whose coordinate differs between them, in the order of that
/// coordinate. Pieces with other variables lie side by side.
///
/// A variable whose packing, missing value or type differs is decoded. Times whose units differ become
/// integers in one unit, as do their bounds. This reads the coordinates, such times, and whatever
/// several pieces have for one place.
///
/// # Errors
///
/// It fails, and names two pieces, if they overlap, or disagree in coordinates, dimensions, units,
/// calendars, coordinate systems or values that both have. It also fails if there are none, or a read does.
pub fn combine(pieces: &[Piece]) -> Result<Combined> {
    if pieces.is_empty() {
        return Err(Error::invalid("there is nothing to join"));
    }
    let tasks = Parallel::on(&Vec::from_iter(pieces.iter().map(|piece| &piece.location)));
    let mut variables = BTreeMap::new();
    for (name, cause) in pieces.iter().flat_map(|piece| &piece.refused) {
        variables.entry(name.clone()).or_insert_with(|| Err(cause.clone()));
    }
    let mut all = BTreeMap::<&str, Vec<Part>>::new();
    for (nth, piece) in pieces.iter().enumerate() {
        for variable in piece.dataset.variables() {
            all.entry(variable.name()).or_default().push(Part { nth, piece, variable });
        }
    }
    all.retain(|name, _| !variables.contains_key(*name));
    all.values().try_for_each(|parts| alike::check(parts))?;

    let axes = Axes::of(pieces, &all, tasks)?;
    let order = axes.order(pieces)?;
    let ranks = HashMap::<_, _>::from_iter(order.iter().copied().zip(0_usize..));
    all.values_mut().for_each(|parts| parts.sort_by_key(|part| ranks[&part.nth]));
    let units = times::common_units(&all, &axes, tasks)?;
    let join = |(name, parts): (&&str, &Vec<Part>)| {
        let view = match units.get(name).map(Result::as_ref).transpose() {
            Ok(unit) => join_variable(parts, &axes, unit, tasks)?,
            Err(cause) => Err(cause.clone()),
        };
        Ok::<_, Error>((name.to_string(), view))
    };
    variables.extend(tasks.map(&all, |_| 0, join)?);
    let attributes = Vec::from_iter(order.iter().map(|&nth| &pieces[nth].dataset.attributes));
    Ok(Combined {
        attributes: alike::attributes(&attributes),
        order,
        variables,
        lengths: axes.lengths(),
    })
}

/// The inner error concerns this variable alone.
fn join_variable(
    parts: &[Part],
    axes: &Axes,
    unit: Option<&Unit>,
    tasks: Parallel,
) -> Result<Result<View, String>> {
    let first = parts[0].variable;
    // The labels have been compared already.
    let is_labelled = first.is_index() && axes.has_labels(first.name());
    if is_labelled && !axes.is_joined(first.name()) && unit.is_none() {
        return Ok(Ok(View::of(first.array())));
    }
    let (views, is_decoded) = alike::views(parts, unit)?;
    let attributes = alike::attributes(&Vec::from_iter(views.iter().map(View::attributes)));
    let tiles = parts.iter().zip(views).map(|(&part, view)| Tile { part, view });
    let mut tiling = Tiling::new(axes);
    let mut view = match tiling.join(tiles.collect(), 0)? {
        Ok(view) => view,
        Err(gap) if parts.len() == axes.piece_count() => return Err(Error::Invalid(gap)),
        Err(gap) => return Ok(Err(gap)),
    };
    if view.attributes() != &attributes {
        view = view.with_attributes(attributes)?;
    }
    if is_labelled {
        return in_memory(&view, first.name()).map(Ok);
    }
    // A grid mapping is in its attributes, and its value is often left unwritten.
    if !first.attributes.contains_key("grid_mapping_name") {
        // Such a scalar is mostly a note on the file, on which no other variable depends.
        let stands_alone = first.dimensions().is_empty()
            && !parts.iter().any(|part| part.piece.dataset.is_coordinate(part.variable));
        match tiling.check_repeats(tasks) {
            Err(Error::Invalid(cause)) if stands_alone => return Ok(Err(cause)),
            outcome => outcome?,
        }
    }
    if is_decoded {
        view = view.with_remark(format!(
            "its files differ in their packing, missing value or type, so it is stored as {}",
            view.data_type()
        ))?;
    }
    Ok(Ok(view))
}

/// Every reader reads all of a coordinate, which must not take a request for each piece.
fn in_memory(coordinate: &View, name: &str) -> Result<View> {
    let values: Values = coordinate.read(..)?;
    let mut builder = Array::builder(coordinate.shape(), coordinate.data_type().clone())
        .chunks([coordinate.shape()[0].clamp(1, LABELS_IN_A_CHUNK)])
        .compressors([])
        .dimension_names([name]);
    for (name, value) in coordinate.attributes() {
        builder = builder.attribute(name, value.clone());
    }
    Ok(View::of(&builder.create_from(&MemoryStore::default(), values.view())?))
}

impl Piece {
    fn names(&self) -> BTreeSet<&str> {
        let refused = self.refused.iter().map(|(name, _)| name.as_str());
        self.dataset.variables().iter().map(Variable::name).chain(refused).collect()
    }

    /// As messages quote it.
    fn shown(&self) -> String {
        format!("{:?}", self.location.to_string())
    }
}

fn conflict(first: &Piece, second: &Piece, problem: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot join {} and {}: {problem}", first.shown(), second.shown()))
}
