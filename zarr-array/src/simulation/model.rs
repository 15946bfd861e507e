//! Says what may happen to an array. It knows nothing of leases, versions or chunks: after every
//! change to the bucket it looks at the array as any reader would, and asks who made the difference.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use zarr_store::MemoryStore;

use super::setup::{PATH, plainly};
use crate::{Array, ArrayMetadata, Error, Group, JsonObject, Location, Result, s};

pub type Shape = [u64; 2];
type Cell = [u64; 2];

/// Values for a box of cells, in C order.
#[derive(Debug, Clone)]
pub struct Block {
    pub cells: [Range<u64>; 2],
    pub values: Vec<u32>,
}

fn cells_in([rows, columns]: [Range<u64>; 2]) -> impl Iterator<Item = Cell> {
    rows.flat_map(move |row| columns.clone().map(move |column| [row, column]))
}

impl Block {
    pub fn new(cells: [Range<u64>; 2], value: impl Fn(u32) -> u32) -> Self {
        let values = (0..cells_in(cells.clone()).count() as u32).map(value).collect();
        Self { cells, values }
    }

    pub fn shape(&self) -> Shape {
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
pub enum Action {
    Write(Block),
    Append { axis: usize, frames: Block },
    Resize { seen: Shape, wanted: Shape },
    Attribute { name: String, value: u32 },
    Read([Range<u64>; 2]),
    Refresh,
}

impl Action {
    pub fn name(&self) -> &'static str {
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
pub struct Report {
    pub added: Option<Range<u64>>,
    pub values: Vec<u32>,
    pub has_warning: bool,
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
    /// The latest sight, and the bucket's clock, when it began.
    first_sight: usize,
    start: u64,
    /// The sight in which its new shape first showed.
    landing: Option<usize>,
    has_ended: bool,
    /// It has said that it will never take effect.
    is_refused: bool,
}

pub struct Model {
    root: Location,
    array: Array,
    sights: Vec<Sight>,
    calls: Vec<Call>,
    /// When a write last put a value in a cell, which may have been past the end by then.
    landed: BTreeMap<(Cell, u32), u64>,
    ever_written: BTreeSet<u32>,
    pub violation: Option<String>,
}

impl Model {
    pub fn new(contents: &MemoryStore) -> Self {
        let root = plainly(Location::new(contents.clone()))
            .with_options(|options| options.use_consolidated = Some(true));
        let mut model = Self {
            array: Array::open(root.join(PATH).unwrap()).unwrap(),
            sights: Vec::new(),
            calls: Vec::new(),
            landed: BTreeMap::new(),
            ever_written: [0, 1].into(),
            violation: None,
            root,
        };
        let first = model.look(false).unwrap();
        model.sights.push(first);
        model
    }

    pub fn metadata(&self) -> ArrayMetadata {
        self.array.metadata().clone()
    }

    pub fn is_growth(&self, call: usize) -> bool {
        matches!(self.calls[call].action, Action::Append { .. } | Action::Resize { .. })
    }

    pub fn has_ended(&self, call: usize) -> bool {
        self.calls[call].has_ended
    }

    pub fn start_of(&self, call: usize) -> u64 {
        self.calls[call].start
    }

    pub fn violate(&mut self, violation: String) {
        self.violation.get_or_insert(violation);
    }

    fn look(&mut self, has_same_documents: bool) -> Result<Sight> {
        let consolidated = match self.sights.last().filter(|_| has_same_documents) {
            Some(last) => last.consolidated,
            None => {
                self.array.refresh()?;
                let group = Group::open(&self.root)?;
                let copy = group.is_consolidated().then(|| group.array(PATH)).transpose()?;
                copy.map(|copy| [copy.shape()[0], copy.shape()[1]])
            }
        };
        let cells = [0..self.array.shape()[0], 0..self.array.shape()[1]];
        let cells = Block { cells, values: self.array.read(s![.., .., 0])? };
        Ok(Sight { cells, attributes: self.array.attributes().clone(), consolidated })
    }

    pub fn begin(&mut self, action: Action, start: u64) -> usize {
        if let Action::Write(block) | Action::Append { frames: block, .. } = &action {
            self.ever_written.extend(&block.values);
        }
        let first_sight = self.sights.len() - 1;
        let call =
            Call { action, first_sight, start, landing: None, has_ended: false, is_refused: false };
        self.calls.push(call);
        self.calls.len() - 1
    }

    /// A request of `call` has changed a chunk or else a document, at `time`.
    pub fn observe(&mut self, call: usize, is_chunk: bool, time: u64) {
        if let Action::Write(block) = &self.calls[call].action {
            self.landed.extend(block.entries().map(|entry| (entry, time)));
        }
        let new = match self.look(is_chunk) {
            Ok(new) => new,
            Err(error) => {
                return self.violate(format!("call {call} makes the array unreadable: {error}"));
            }
        };
        if let Err(problem) = self.check_change(call, &new) {
            self.violate(format!("call {call} {problem}"));
        }
        self.sights.push(new);
    }

    fn check_change(&mut self, call: usize, new: &Sight) -> Result<(), String> {
        let call = &mut self.calls[call];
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

    pub fn end(&mut self, number: usize, outcome: &Result<()>, report: &Report) {
        let call = &mut self.calls[number];
        call.has_ended = true;
        let is_append = matches!(call.action, Action::Append { .. });
        let checked = match outcome {
            _ if report.added.is_some() => self.check_success(number, report),
            Ok(()) => self.check_success(number, report),
            Err(Error::Cancelled | Error::InDoubt { .. }) => Ok(()),
            Err(error @ Error::Chunk { .. }) => Err(format!("meets damage: {error}")),
            Err(error) if is_append && call.landing.is_some() => {
                Err(format!("lands and fails: {error}"))
            }
            Err(_) => {
                call.is_refused = is_append;
                Ok(())
            }
        };
        if let Err(problem) = checked {
            self.violate(format!("call {number} {problem}"));
        }
    }

    fn check_success(&self, number: usize, report: &Report) -> Result<(), String> {
        let call = &self.calls[number];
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
