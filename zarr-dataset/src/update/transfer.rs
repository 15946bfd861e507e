//! Checks and moves the values of one variable, block by block.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;

use zarr_array::values::element_count;
use zarr_array::{Array, ArrayBuilder, Group, Selection, Values, ZarrFormat};

use super::align::{Alignments, Steps, index};
use super::blocks::{self, Block, cells_across, shape_of};
use super::create::in_memory;
use super::filters::Filters;
use super::{Job, Stored};
use crate::encode::Encoder;
use crate::{Error, Result, Variable};

/// The engine's estimate of the bytes in an element of variable length.
const VARIABLE_SIZE: usize = 32;

pub(super) struct Transfer {
    /// The stored variable, or one in memory that is like the new one.
    pub target: Variable,
    /// `None` if the source lacks it, and it only has to keep up with its dimensions.
    given: Option<(Variable, Encoder)>,
    builder: Option<ArrayBuilder>,
    created: OnceLock<Array>,
    /// The variable's shape before the call, without any steps that have no label.
    start: Vec<u64>,
    end: Vec<u64>,
    missing: Option<Vec<u8>>,
    pieces: Vec<Piece>,
}

/// One block of the target.
struct Piece {
    block: Block,
    action: Action,
    /// What the check has found.
    checked: OnceLock<Checked>,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    /// The stored cells must have the given values already.
    Compare,
    Replace,
    /// Cells of a new variable that readers see as soon as it exists.
    Create,
    Append(usize),
    /// The axis gets its final length, and then the cells are written. That is for steps that are too
    /// large to append, and for those that have no values.
    Resize(usize),
}

/// What a check keeps for the write.
#[derive(Clone, Copy)]
pub(super) struct Keep {
    /// Whether the values themselves are kept. They are if they all fit into memory, and are then read
    /// only once.
    pub values: bool,
    /// The write must get the very values that the check has read, or else fail.
    pub must_not_change: bool,
}

enum Checked {
    Values(Values),
    Hash(u64),
}

fn size_of(variable: &Variable) -> u64 {
    variable.array().data_type().size().unwrap_or(VARIABLE_SIZE) as u64
}

fn hash(values: &Values) -> u64 {
    let mut hasher = DefaultHasher::new();
    values.to_bytes().hash(&mut hasher);
    hasher.finish()
}

impl Transfer {
    pub fn of_stored(
        given: Option<&Variable>,
        target: &Variable,
        shapes: [Vec<u64>; 2],
        alignments: &Alignments,
        may_replace: bool,
    ) -> Result<Self> {
        let mut transfer = Self::new(given, target, None, shapes)?;
        if given.is_some() && !target.is_index() {
            let overlap =
                Vec::from_iter(target.named_dimensions().map(|name| alignments[name].overlap()));
            transfer.add_given(
                &overlap,
                if may_replace { Action::Replace } else { Action::Compare },
                alignments,
            );
        }
        transfer.add_growth(alignments).map(|()| transfer)
    }

    pub fn of_new(
        given: &Variable,
        trial: &Variable,
        builder: ArrayBuilder,
        shapes: [Vec<u64>; 2],
        alignments: &Alignments,
    ) -> Result<Self> {
        let mut transfer = Self::new(Some(given), trial, Some(builder), shapes)?;
        let all = Vec::from_iter(transfer.start.iter().map(|&length| 0..length));
        transfer.check_gaps(&all, alignments)?;
        transfer.add_given(&all, Action::Create, alignments);
        transfer.add_growth(alignments).map(|()| transfer)
    }

    fn new(
        given: Option<&Variable>,
        target: &Variable,
        builder: Option<ArrayBuilder>,
        [start, end]: [Vec<u64>; 2],
    ) -> Result<Self> {
        let with_encoder =
            |given: &Variable| Encoder::between(given, target).map(|it| (given.clone(), it));
        let given = given.map(with_encoder).transpose()?;
        let missing = target.missing_element()?;
        let (target, created, pieces) = (target.clone(), OnceLock::new(), Vec::new());
        Ok(Self { target, given, builder, created, start, end, missing, pieces })
    }

    /// The size of a block in bytes. A shard is stored anew for each block that adds to it, so its
    /// blocks are larger.
    fn block_size(&self) -> u64 {
        let array = self.target.array();
        array.location().options().memory / if array.shard_shapes().is_empty() { 16 } else { 4 }
    }

    pub fn replaces(&self) -> bool {
        self.pieces.iter().any(|piece| piece.action == Action::Replace)
    }

    fn cell_size(&self) -> u64 {
        self.given
            .iter()
            .map(|(given, _)| size_of(given))
            .fold(size_of(&self.target), u64::max)
            .max(1)
    }

    fn add(&mut self, blocks: impl IntoIterator<Item = Block>, action: Action) {
        self.pieces.extend(blocks.into_iter().map(|block| Piece {
            block,
            action,
            checked: OnceLock::new(),
        }));
    }

    /// Adds the blocks of `region` that have given values.
    fn add_given(&mut self, region: &[Range<u64>], action: Action, alignments: &Alignments) {
        let mut blocks =
            blocks::cut(self.target.array(), region, self.block_size() / self.cell_size());
        blocks.retain(|block| self.steps(block, alignments).is_some());
        self.add(blocks, action);
    }

    /// Grows one axis after the other.
    fn add_growth(&mut self, alignments: &Alignments) -> Result<()> {
        let cells = self.block_size() / self.cell_size();
        let mut region = Vec::from_iter(self.start.iter().map(|&length| 0..length));
        for axis in 0..region.len() {
            region[axis] = self.start[axis]..self.end[axis];
            if !region[axis].is_empty() {
                self.check_gaps(&region, alignments)?;
                let shape = shape_of(&region);
                let has_no_values =
                    self.steps(&region, alignments).is_none() && self.fills_with_missing();
                if element_count(&shape) == 0 || has_no_values {
                    self.add([region.clone()], Action::Resize(axis));
                } else if cells_across(&shape, axis) > cells {
                    self.add(
                        blocks::cut(self.target.array(), &region, cells),
                        Action::Resize(axis),
                    );
                } else {
                    self.add(
                        blocks::slabs(self.target.array(), &region, axis, cells),
                        Action::Append(axis),
                    );
                }
            }
            region[axis].start = 0;
        }
        Ok(())
    }

    fn fills_with_missing(&self) -> bool {
        self.missing.is_some() && self.missing == self.target.array().metadata().fill_value
    }

    fn check_gaps(&self, region: &[Range<u64>], alignments: &Alignments) -> Result<()> {
        let shape = shape_of(region);
        let is_whole = self
            .steps(region, alignments)
            .is_some_and(|steps| steps.iter().map(Steps::count).eq(shape.iter().copied()));
        if is_whole || element_count(&shape) == 0 || self.missing.is_some() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{:?} would have cells with no value, and it has no _FillValue; give it for all new steps",
            self.target.name()
        )))
    }

    /// The source's steps in `block` along each axis. `None` if it has no cell there.
    fn steps(&self, block: &[Range<u64>], alignments: &Alignments) -> Option<Vec<Steps>> {
        let (given, _) = self.given.as_ref()?;
        let along = |(name, range): (&str, _)| {
            Some(alignments[name].within(range)).filter(|it| it.count() > 0)
        };
        given.named_dimensions().zip(block).map(along).collect()
    }

    fn bytes_in(&self, piece: &Piece) -> u64 {
        element_count(&shape_of(&piece.block)).saturating_mul(self.cell_size())
    }

    /// At most so many bytes of values are given.
    pub fn bytes(&self) -> u64 {
        let cells =
            self.given.as_ref().map_or(0, |(given, _)| element_count(given.array().shape()));
        cells.saturating_mul(size_of(&self.target))
    }

    /// The memory that this transfer needs: one block as it is given, converted, encoded and compared.
    pub fn memory(&self) -> u64 {
        let largest = self.pieces.iter().map(|piece| self.bytes_in(piece)).max();
        largest.unwrap_or(0).min(self.block_size()).saturating_mul(4)
    }

    fn read(&self, job: Job, steps: &[Steps]) -> Result<(Values, &Encoder)> {
        let (given, encoder) = self.given.as_ref().expect("only a given variable has steps");
        let values =
            job.source.read(given, steps.iter().map(|it| index(&it.source, 0)).collect())?;
        let has_shape = values.shape().iter().copied().eq(steps.iter().map(Steps::count));
        if !has_shape || values.data_type() != given.array().data_type() {
            return Err(Error::Invalid(format!(
                "the source's values of {:?} have another shape or type than it has described",
                given.name()
            )));
        }
        Ok((values, encoder))
    }

    /// Fails if any value would be refused.
    pub fn check(&self, job: Job, alignments: &Alignments, keep: Keep) -> Result<()> {
        let Some((_, encoder)) = &self.given else { return Ok(()) };
        let filters = Filters::of(&self.target);
        let always_fits = encoder.is_identity() && encoder.has_numbers() && filters.is_none();
        for piece in &self.pieces {
            let is_compared = piece.action == Action::Compare;
            let is_needed = is_compared || keep.must_not_change || !always_fits;
            let Some(steps) = self.steps(&piece.block, alignments).filter(|_| is_needed) else {
                continue;
            };
            let (given, _) = self.read(job, &steps)?;
            let original = is_compared.then(|| given.clone());
            let values = encoder.encode(given)?;
            let filtered = filters.as_ref().map(|filters| filters.apply(&values)).transpose()?;
            match original {
                Some(given) => self.compare(
                    job,
                    alignments,
                    &steps,
                    &given,
                    [&values, filtered.as_ref().unwrap_or(&values)],
                )?,
                None if keep.values => drop(piece.checked.set(Checked::Values(values))),
                None if keep.must_not_change => {
                    drop(piece.checked.set(Checked::Hash(hash(&values))))
                }
                None => {}
            }
        }
        Ok(())
    }

    /// `ours` are the `given` values as they are encoded, and as the filters give them back.
    fn compare(
        &self,
        job: Job,
        alignments: &Alignments,
        steps: &[Steps],
        given: &Values,
        ours: [&Values; 2],
    ) -> Result<()> {
        let (_, encoder) = self.given.as_ref().expect("only a given variable is compared");
        let stored: Values = self.target.array().read(selection(steps, None))?;
        if stored == *ours[1] {
            return Ok(());
        }
        let agrees = |at: &usize| {
            ours.iter().any(|ours| {
                encoder.agrees(given.element(*at), ours.element(*at), stored.element(*at))
            })
        };
        let Some(mut at) = (0..stored.elements().len()).find(|at| !agrees(at)).map(|at| at as u64)
        else {
            return Ok(());
        };
        let mut places = Vec::new();
        for (name, steps) in
            Vec::from_iter(self.target.named_dimensions().zip(steps)).into_iter().rev()
        {
            let position =
                steps.target.iter().cloned().flatten().nth((at % steps.count()) as usize);
            places.extend(
                position
                    .and_then(|it| alignments[name].label(it))
                    .map(|label| format!("{name} {label}")),
            );
            at /= steps.count();
        }
        places.reverse();
        let place =
            if places.is_empty() { String::new() } else { format!(" at {}", places.join(", ")) };
        let hint = match job.appends_along {
            _ if steps.is_empty() => {
                "; a scalar that changes needs a dimension from the first call on"
            }
            None => {
                "; a coordinate that describes other steps too is corrected in a call with no data"
            }
            Some(_) => "",
        };
        Err(Error::Invalid(format!(
            "{:?} is stored with other values{place}{hint}",
            self.target.name()
        )))
    }

    /// Calls `write` with the given values of `piece` and their steps, if it has any.
    fn with_values(
        &self,
        job: Job,
        alignments: &Alignments,
        piece: &Piece,
        write: impl FnOnce(Option<(&[Steps], &Values)>) -> Result<()>,
    ) -> Result<()> {
        let Some(steps) = self.steps(&piece.block, alignments) else { return write(None) };
        if let Some(Checked::Values(values)) = piece.checked.get() {
            return write(Some((&steps, values)));
        }
        let (given, encoder) = self.read(job, &steps)?;
        let values = encoder.encode(given)?;
        if matches!(piece.checked.get(), Some(&Checked::Hash(known)) if known != hash(&values)) {
            return Err(Error::Invalid(format!(
                "the source's {:?} has changed while it was written, so the update is not whole; if it \
                 is computed from the target, load it or store it elsewhere first",
                self.target.name()
            )));
        }
        write(Some((&steps, &values)))
    }

    /// Creates a new variable. One that has values for stored steps opens only once it has them all.
    pub fn create(
        &self,
        job: Job,
        alignments: &Alignments,
        group: &Group,
        stored: &Stored,
    ) -> Result<()> {
        let Some(builder) = &self.builder else { return Ok(()) };
        let name = self.target.name();
        let builder =
            builder.clone().overwrite(stored.unfinished.iter().any(|other| other == name));
        let pieces =
            Vec::from_iter(self.pieces.iter().filter(|piece| piece.action == Action::Create));
        // In v2 an array is briefly without its attributes, and so without its dimensions.
        let is_whole_at_once = stored.format == ZarrFormat::V3 || element_count(&self.start) == 0;
        let array = if pieces.is_empty() && is_whole_at_once {
            builder.create(group.join(name)?)?
        } else {
            let unfinished = builder.create_unfinished(group.join(name)?)?;
            for piece in pieces {
                self.with_values(job, alignments, piece, |given| match given {
                    Some((steps, values)) => {
                        Ok(unfinished.write(selection(steps, None), values.view())?)
                    }
                    None => Ok(()),
                })?;
            }
            unfinished.finish()?
        };
        self.created.get_or_init(|| array);
        Ok(())
    }

    pub fn write(&self, job: Job, alignments: &Alignments) -> Result<()> {
        let mut array = self.created.get().unwrap_or(self.target.array()).clone();
        if array.shape() != self.start {
            array.resize(&self.start)?;
        }
        for piece in
            self.pieces.iter().filter(|it| !matches!(it.action, Action::Compare | Action::Create))
        {
            self.with_values(job, alignments, piece, |given| {
                self.write_piece(&mut array, piece, given)
            })?;
        }
        Ok(())
    }

    fn write_piece(
        &self,
        array: &mut Array,
        piece: &Piece,
        given: Option<(&[Steps], &Values)>,
    ) -> Result<()> {
        let Piece { block, action, .. } = piece;
        if let Action::Resize(axis) = *action
            && array.shape()[axis] < self.end[axis]
        {
            let mut shape = array.shape().to_vec();
            shape[axis] = self.end[axis];
            array.resize(shape)?;
        }
        let is_filled = matches!(action, Action::Resize(_))
            && (self.fills_with_missing() || element_count(&shape_of(block)) == 0);
        if *action == Action::Replace || is_filled {
            return given.map_or(Ok(()), |(steps, values)| {
                Ok(array.write(selection(steps, None), values.view())?)
            });
        }
        let with_gaps;
        let values = match given {
            Some((_, values)) if values.shape() == shape_of(block) => values,
            _ => {
                with_gaps = self.with_gaps(block, given)?;
                &with_gaps
            }
        };
        let Action::Append(axis) = *action else {
            return Ok(array.write(Selection::axes(block.clone()), values.view())?);
        };
        if array.append(axis, values.view())? != block[axis] {
            return Err(Error::Invalid(format!(
                "another program has changed the shape of {:?} at the same time",
                self.target.name()
            )));
        }
        Ok(())
    }

    /// All cells of `block`. Those that are not given are missing.
    fn with_gaps(&self, block: &Block, given: Option<(&[Steps], &Values)>) -> Result<Values> {
        let (shape, array) = (shape_of(block), self.target.array());
        let missing =
            array.data_type().element_to_json(self.missing.as_deref().unwrap_or_default());
        let builder =
            Array::builder(&shape, array.data_type().clone()).chunks(&shape).compressors([]);
        let cells = builder
            .fill_value(missing)
            .create(in_memory(array.location()).with_options(|all| all.require_chunks = false))?;
        if let Some((steps, values)) = given {
            cells.write(selection(steps, Some(block)), values.view())?;
        }
        Ok(cells.read(..)?)
    }
}

/// The cells of `steps` in the target, or in one of its blocks.
fn selection(steps: &[Steps], within: Option<&Block>) -> Selection {
    let origin = |axis: usize| within.map_or(0, |block| block[axis].start);
    Selection::axes(
        steps.iter().enumerate().map(|(axis, steps)| index(&steps.target, origin(axis))),
    )
}
