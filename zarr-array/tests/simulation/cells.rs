//! Clients write, append to, resize and read one array, and change its attributes. The model asks
//! of every difference that it sees whether the call that made it was entitled to.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Mutex;

use fastrand::Rng;

use super::client::{Client, Ended};
use super::link::is_chunk;
use super::setup::{builder, consolidated_shape};
use super::world::{Check, Scenario};
use crate::{
    Array, DataType, Error, Group, JsonObject, Location, Result, Selection, Staleness, Values, s,
};

type Shape = [u64; 2];
type Cell = [u64; 2];

/// Values for a box of cells, in C order.
#[derive(Debug, Clone)]
struct Block {
    cells: [Range<u64>; 2],
    values: Vec<u32>,
}

fn cells_in([rows, columns]: [Range<u64>; 2]) -> impl Iterator<Item = Cell> {
    rows.flat_map(move |row| columns.clone().map(move |column| [row, column]))
}

impl Block {
    fn new(cells: [Range<u64>; 2], value: impl Fn(u32) -> u32) -> Self {
        let values = (0..cells_in(cells.clone()).count() as u32).map(value).collect();
        Self { cells, values }
    }

    fn shape(&self) -> Shape {
        self.cells.clone().map(|range| range.end - range.start)
    }

    fn entries(&self) -> impl Iterator<Item = (Cell, u32)> {
        cells_in(self.cells.clone()).zip(self.values.iter().copied())
    }

    fn get(&self, [row, column]: Cell) -> Option<u32> {
        let [rows, columns] = &self.cells;
        let is_within = rows.contains(&row) && columns.contains(&column);
        let nth = || (row - rows.start) * self.shape()[1] + column - columns.start;
        is_within.then(|| self.values[nth() as usize])
    }
}

#[derive(Debug, Clone)]
enum Action {
    Write(Block),
    Append { axis: usize, frames: Block },
    Resize { seen: Shape, wanted: Shape },
    Attribute { name: String, value: u32 },
    Read([Range<u64>; 2]),
    Refresh,
}

impl Action {
    fn name(&self) -> &'static str {
        match self {
            Self::Write(_) => "write",
            Self::Append { .. } => "append",
            Self::Resize { .. } => "resize",
            Self::Attribute { .. } => "attribute",
            Self::Read(_) => "read",
            Self::Refresh => "refresh",
        }
    }

    /// The shape that this makes of `old`.
    fn reshape(&self, mut old: Shape) -> Shape {
        match self {
            Self::Append { axis, frames } => old[*axis] += frames.shape()[*axis],
            Self::Resize { seen, wanted } => {
                let shrinks = |axis: usize| wanted[axis] < seen[axis];
                old = [0, 1].map(|axis| {
                    if shrinks(axis) { wanted[axis] } else { wanted[axis].max(old[axis]) }
                });
            }
            _ => {}
        }
        old
    }

    /// What it puts in a `cell` that lay outside the `old` shape.
    fn exposes(&self, mut cell: Cell, old: Shape) -> Option<u32> {
        let Self::Append { axis, frames } = self else { return Some(0) };
        cell[*axis] -= old[*axis];
        frames.get(cell)
    }
}

/// What a call tells its caller.
#[derive(Debug, Default)]
struct Report {
    added: Option<Range<u64>>,
    values: Vec<u32>,
    has_warning: bool,
}

/// The array at one moment.
struct Sight {
    cells: Block,
    attributes: JsonObject,
    /// The shape in the group's consolidated metadata, if there is any.
    consolidated: Option<Shape>,
}

struct Call {
    action: Action,
    /// The shape that its handle had.
    seen: Shape,
    /// The latest sight, and the bucket's clock, when it began.
    first_sight: usize,
    start: u64,
    /// The sight in which its new shape first showed.
    landing: Option<usize>,
    /// It has said that it will never take effect.
    is_refused: bool,
}

struct Model {
    root: Location,
    array: Array,
    sights: Vec<Sight>,
    calls: BTreeMap<usize, Call>,
    /// When a write last put a value in a cell, which may have been past the end by then.
    landed: BTreeMap<(Cell, u32), u64>,
    ever_written: BTreeSet<u32>,
}

impl Model {
    fn new(root: Location, array: Array) -> Self {
        let (sights, calls, landed) = Default::default();
        let mut model = Self { root, array, sights, calls, landed, ever_written: [0, 1].into() };
        let first = model.look(false).unwrap();
        model.sights.push(first);
        model
    }

    fn look(&mut self, has_same_documents: bool) -> Result<Sight> {
        let consolidated = match self.sights.last().filter(|_| has_same_documents) {
            Some(last) => last.consolidated,
            None => {
                self.array.refresh()?;
                consolidated_shape(&self.root, "a")?
            }
        };
        let cells = [0..self.array.shape()[0], 0..self.array.shape()[1]];
        let cells = Block { cells, values: self.array.read(s![.., .., 0])? };
        Ok(Sight { cells, attributes: self.array.attributes().clone(), consolidated })
    }

    fn begin(&mut self, number: usize, action: Action, seen: Shape, start: u64) {
        if let Action::Write(block) | Action::Append { frames: block, .. } = &action {
            self.ever_written.extend(&block.values);
        }
        let first_sight = self.sights.len() - 1;
        let call = Call { action, seen, first_sight, start, landing: None, is_refused: false };
        self.calls.insert(number, call);
    }

    fn observe(&mut self, call: usize, is_chunk: bool, time: u64) -> Check {
        if let Action::Write(block) = &self.calls[&call].action {
            self.landed.extend(block.entries().map(|entry| (entry, time)));
        }
        let new = self.look(is_chunk);
        let new = new.map_err(|error| format!("makes the array unreadable: {error}"))?;
        let check = self.check_change(call, &new);
        self.sights.push(new);
        check
    }

    fn check_change(&mut self, call: usize, new: &Sight) -> Check {
        let call = self.calls.get_mut(&call).unwrap();
        let old = &self.sights[self.sights.len() - 1];
        let old_shape = old.cells.shape();
        if new.cells.shape() != old_shape {
            if call.is_refused || call.landing.replace(self.sights.len()).is_some() {
                return Err("changes the shape after it has failed or landed".into());
            }
            if new.cells.shape() != call.action.reshape(old_shape) {
                return Err(format!("turns the shape {old_shape:?} into {:?}", new.cells.shape()));
            }
        }
        for (cell, value) in new.cells.entries() {
            let is_right = match (old.cells.get(cell), &call.action) {
                (Some(before), _) if before == value => true,
                (Some(_), Action::Write(block)) => block.get(cell) == Some(value),
                (Some(_), _) => false,
                // A write that was made before a shrink may take effect after this.
                (None, action) => {
                    action.exposes(cell, old_shape) == Some(value)
                        || self.landed.get(&(cell, value)).is_some_and(|&time| time > call.start)
                }
            };
            if !is_right {
                return Err(format!("turns {cell:?} from {:?} into {value}", old.cells.get(cell)));
            }
        }
        let mut allowed = old.attributes.clone();
        if let Action::Attribute { name, value } = &call.action {
            allowed.insert(name.clone(), (*value).into());
        }
        if new.attributes != old.attributes && new.attributes != allowed {
            return Err(format!(
                "turns the attributes {:?} into {:?}",
                old.attributes, new.attributes
            ));
        }
        Ok(())
    }

    fn end(&mut self, ended: &Ended<Report>) -> Check {
        let call = self.calls.get_mut(&ended.number).unwrap();
        let error = match &ended.outcome {
            Ok(report) if report.has_warning && ended.is_calm => {
                return Err("warns for no reason".into());
            }
            Ok(report) => return self.check_success(ended.number, report),
            Err(error) => error,
        };
        let is_certain = !matches!(error, Error::Cancelled | Error::InDoubt { .. });
        call.is_refused = is_certain && matches!(call.action, Action::Append { .. });
        if call.is_refused && call.landing.is_some() {
            return Err(format!("lands and fails: {error}"));
        }
        let mut shapes = self.sights[call.first_sight..].iter().map(|sight| sight.cells.shape());
        let has_reason = match (&call.action, error) {
            (
                Action::Write(_) | Action::Read(_),
                Error::Stale { change: Staleness::Shrunk, .. },
            ) => shapes.any(|shape| shape[0] < call.seen[0] || shape[1] < call.seen[1]),
            (Action::Append { axis, .. }, Error::Values(_)) => {
                shapes.any(|shape| shape[1 - axis] != call.seen[1 - axis])
            }
            _ => ended.is_excused,
        };
        has_reason.then_some(()).ok_or_else(|| format!("fails for no reason: {error}"))
    }

    fn check_success(&self, number: usize, report: &Report) -> Check {
        let call = &self.calls[&number];
        let sights = &self.sights[call.first_sight..];
        let has_held =
            |cell, value| sights.iter().any(|sight| sight.cells.get(cell) == Some(value));
        let was_outside = |cell| sights.iter().any(|sight| sight.cells.get(cell).is_none());
        let is_true = match &call.action {
            Action::Write(block) => {
                block.entries().all(|(cell, value)| has_held(cell, value) || was_outside(cell))
            }
            Action::Read(cells) => {
                cells_in(cells.clone()).zip(&report.values).all(|(cell, &value)| {
                    has_held(cell, value)
                        || (was_outside(cell) && self.ever_written.contains(&value))
                })
            }
            Action::Append { axis, .. } => call.landing.is_some_and(|at| {
                let length = |at: usize| self.sights[at].cells.shape()[*axis];
                report.added == Some(length(at - 1)..length(at))
            }),
            resize @ Action::Resize { .. } => sights
                .iter()
                .any(|sight| resize.reshape(sight.cells.shape()) == sight.cells.shape()),
            Action::Attribute { name, value } => {
                sights.iter().any(|sight| sight.attributes.get(name) == Some(&(*value).into()))
            }
            Action::Refresh => true,
        };
        if !is_true {
            return Err(format!("reports what never was: {:?}, {report:?}", call.action));
        }
        let since = &self.sights[call.landing.unwrap_or(self.sights.len())..];
        let is_recent = |shape| since.iter().any(|sight| sight.cells.shape() == shape);
        let is_followed = since.iter().any(|sight| sight.consolidated.is_none_or(is_recent));
        if !since.is_empty() && !is_followed && !report.has_warning {
            return Err("silently leaves an old shape in the consolidated metadata".into());
        }
        Ok(())
    }
}

fn some_of(rng: &mut Rng, length: u64) -> Range<u64> {
    let start = rng.u64(..length.max(1));
    start..length.min(start + rng.u64(1..5))
}

/// Mostly values that nobody else writes. The others make objects come back to their old bytes.
fn block(rng: &mut Rng, cells: [Range<u64>; 2]) -> Block {
    let first = rng.u32(2..1 << 20) << 8;
    match rng.u8(..8) {
        0 | 1 => Block::new(cells, |_| 0),
        2 => Block::new(cells, |_| 1),
        _ => Block::new(cells, |nth| first + nth),
    }
}

fn choose(rng: &mut Rng, shape: Shape) -> Action {
    let axis = usize::from(rng.u8(..8) == 0);
    let mut cells = shape.map(|length| some_of(rng, length));
    match rng.u8(..20) {
        0..=4 => Action::Write(block(rng, cells)),
        5..=10 => {
            cells = shape.map(|length| 0..length);
            cells[axis] = 0..rng.u64(1..4);
            Action::Append { axis, frames: block(rng, cells) }
        }
        11..=13 => {
            let mut wanted = shape;
            wanted[axis] = (shape[axis] + rng.u64(..7)).saturating_sub(3).max(axis as u64);
            Action::Resize { seen: shape, wanted }
        }
        14 => Action::Attribute { name: format!("a{}", rng.u8(..2)), value: rng.u32(..3) },
        15 => Action::Refresh,
        _ => Action::Read(cells),
    }
}

fn values_of(block: &Block, depth: u64) -> Values {
    let [rows, columns] = block.shape();
    let elements = block.values.iter().flat_map(|&value| repeat_n(value, depth as usize));
    Values::new(DataType::UInt32, &[rows, columns, depth], Vec::from_iter(elements)).unwrap()
}

fn perform(array: &mut Array, action: &Action) -> Result<Report> {
    let depth = array.shape()[2];
    let mut report = Report::default();
    match action {
        Action::Write(block) => {
            array.write(Selection::axes(block.cells.clone()), values_of(block, depth))?;
        }
        Action::Append { axis, frames } => {
            report.added = Some(array.append(*axis, values_of(frames, depth))?);
            report.has_warning = array.warning().is_some();
        }
        Action::Resize { wanted: [rows, columns], .. } => {
            array.resize([*rows, *columns, depth])?;
            report.has_warning = array.warning().is_some();
        }
        Action::Attribute { name, value } => {
            array.update_attributes(|all| drop(all.insert(name.clone(), (*value).into())))?;
        }
        Action::Refresh => array.refresh()?,
        Action::Read([rows, columns]) => {
            report.values = array.read(Selection::axes([rows.clone(), columns.clone(), 0..1]))?;
        }
    }
    Ok(report)
}

pub struct Cells(Mutex<Model>);

impl Cells {
    pub fn new(rng: &mut Rng, root: &Group) -> Self {
        let rows = rng.u64(..6);
        let array = builder(rng, root, rows).create(root.join("a").unwrap()).unwrap();
        array.write(.., rng.u32(..2)).unwrap();
        Self(Model::new(root.location().clone(), array).into())
    }
}

impl Scenario for Cells {
    fn work(&self, client: &mut Client) -> Option<()> {
        // The others' handles may come from consolidated metadata.
        let mut array = client.insist(|root| match client.is_last {
            true => Array::open(root.join("a")?),
            false => Group::open(root)?.array("a"),
        })?;
        for _ in 0..if client.is_last { 1 } else { 6 } {
            let shape = [array.shape()[0], array.shape()[1]];
            let action = match client.is_last {
                true => Action::Append { axis: 0, frames: Block::new([0..2, 0..shape[1]], |_| 0) },
                false => choose(&mut client.rng, shape),
            };
            let ended = client.call(action.name(), |number| {
                self.0.lock().unwrap().begin(number, action.clone(), shape, client.time());
                perform(&mut array, &action)
            })?;
            let check = self.0.lock().unwrap().end(&ended);
            client.check(ended.number, check);
        }
        Some(())
    }

    fn observe(&self, call: usize, key: &str, time: u64) -> Check {
        self.0.lock().unwrap().observe(call, is_chunk(key), time)
    }
}
