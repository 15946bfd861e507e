//! Builds the new bytes of a stored object from its old bytes and new values.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::{SmallVec, smallvec};
use zarr_grid::Coordinates;
use zarr_index::Part;

use crate::assembly::assemble;
use crate::leaf::Change;
use crate::old::{Old, not_supplied};
use crate::{Cells, Error, Layout, Piece, Result, Workers, index, try_map};

/// An inner shard up to this length is fetched whole to be changed, and not index first.
const SMALL_INNER_SHARD: u64 = 256 << 10;

/// What should become of a stored object.
#[derive(Debug, Clone)]
pub enum Outcome<T = Vec<Bytes>> {
    /// It stays as it is.
    Unchanged,
    /// It holds only the fill value, and should not be stored.
    Empty,
    /// Its new bytes, in pieces to be joined.
    Stored(T),
}

/// The bytes of one inner chunk. With none it is left out.
pub(crate) type Pieces = SmallVec<[Piece; 1]>;

/// A stored object that is being changed.
///
/// In a shard only the inner chunks that a change touches are encoded, and the others are carried
/// over as bytes. There can be several changes, as long as no two touch the same inner chunk
/// (see [`Layout::inner_shape`]) or, without inner chunks, the same object.
///
/// With all the old bytes at hand, call [`new`](Self::new), [`write`](Self::write) and
/// [`finish`](Self::finish). Without them, the draft asks for the few that it needs:
///
/// ```
/// # use zarr_index::{Part, s};
/// # use zarr_meta::{ArrayMetadata, CodecSpec, DataType, Edges, Encoding, GridMetadata};
/// # use zarr_shard::*;
/// # let codecs = vec![CodecSpec::sharding(&[2], [CodecSpec::new("bytes")])];
/// # let grid = GridMetadata::new(vec![Edges::Fixed(6)]);
/// # let mut metadata = ArrayMetadata::new(vec![6], DataType::UInt8, grid, Encoding::V3 { codecs })?;
/// # let layout = Layout::new(&mut metadata, &LayoutOptions::default())?;
/// # let mut draft = Draft::new(&layout, &[6], None)?;
/// # draft.write(&Part::whole(&[6]), Cells::Fixed(&[1, 2, 3, 4, 5, 6]), &Serial)?;
/// # let Outcome::Stored(pieces) = draft.finish()? else { unreachable!() };
/// # let old = bytes::Bytes::from(pieces.concat());
/// # let grid = zarr_grid::ChunkGrid::from_edges(&[6], &[Edges::Fixed(6)])?;
/// // `old` is a shard of the values 1 to 6, in inner chunks of 2.
/// let last = s![5].resolve(&grid)?.into_part();
/// let mut draft = Draft::new(&layout, &[6], None)?;
/// draft.rebase(old.len() as u64);
/// while let ranges = draft.needs(&last)? && !ranges.is_empty() {
///     for range in ranges {
///         draft.supply(range.start, old.slice(range.start as usize..range.end as usize));
///     }
/// }
/// draft.write(&last, Cells::Fixed(&[9]), &Serial)?;
///
/// let Outcome::Stored(pieces) = draft.into_pieces()? else { unreachable!() };
/// assert_eq!(pieces[0], Piece::Kept { source: Piece::OLD, range: 0..4 });
/// assert_eq!(pieces[1], Piece::New(vec![5, 9].into()));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Draft {
    layout: Arc<Layout>,
    shape: Coordinates,
    visible: Coordinates,
    old: Option<Old>,
    /// New inner chunks by their position in C order. An object that is encoded whole counts as
    /// one inner chunk.
    changed: Vec<(usize, Pieces)>,
    /// Inner shards that `write_covered` has left for `write_rest`, sorted by position.
    begun: Vec<(usize, Draft)>,
}

/// Which of the chunks that a part touches are changed now.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    All,
    Covered,
    Rest,
}

/// What a round makes of one inner chunk.
enum Inner {
    Untouched,
    Changed(Pieces),
    Begun(Box<Draft>),
}

impl Draft {
    /// Starts from the object's present bytes, or from the fill value.
    pub fn new(layout: &Arc<Layout>, shape: &[u64], old: Option<Bytes>) -> Result<Self> {
        let mut draft = Self::over(layout, shape, old.map(Old::of_bytes));
        draft.open()?;
        Ok(draft)
    }

    /// Says how many cells along each axis lie within the array, which by default all do. The fill
    /// value need not fit the filters where it only pads the others.
    pub fn visible(mut self, lengths: &[u64]) -> Self {
        self.visible.iter_mut().zip(lengths).for_each(|(own, length)| *own = *length.min(own));
        self
    }

    fn over(layout: &Arc<Layout>, shape: &[u64], old: Option<Old>) -> Self {
        let layout = layout.clone();
        Self {
            layout,
            shape: shape.into(),
            visible: shape.into(),
            old,
            changed: Vec::new(),
            begun: Vec::new(),
        }
    }

    /// Lays the changes so far over an old object of `old_len` bytes, none of which are known yet.
    /// Each inner chunk that they touch replaces the old one whole.
    pub fn rebase(&mut self, old_len: u64) {
        self.old = Some(Old::of_len(old_len));
    }

    /// The ranges of the old object to [`supply`](Self::supply) before `part` can be changed: an
    /// index, or inner chunks of which some elements stay. Ask again until there are none.
    pub fn needs(&mut self, part: &Part) -> Result<Vec<Range<u64>>> {
        let Some(old) = &mut self.old else { return Ok(Vec::new()) };
        if let Some(range) = old.open(&self.layout, &self.shape)? {
            return Ok(vec![range]);
        }
        let Some(view) = self.layout.patchable().filter(|_| old.get(&old.extent).is_none()) else {
            return Ok(Vec::new());
        };
        let counts = view.counts(&self.shape)?;
        let layout = &view.sharding.inner;
        let shape = &view.sharding.chunk_shape;
        let split = view.part(part).split(&view.sharding.dimensions)?;
        let mut ranges = Vec::new();
        for nth in 0..split.len() {
            let part = split.part(nth);
            if part.covers(shape) {
                continue;
            }
            let chunk = split.chunk(nth);
            let Some(inner) = old.inner(index::position(&chunk, &counts))? else { continue };
            if inner.extent.end - inner.extent.start > SMALL_INNER_SHARD {
                let needed = Self::over(layout, shape, Some(inner)).needs(&part);
                ranges.extend(needed.map_err(|error| error.within(&chunk))?);
            } else if inner.get(&inner.extent).is_none() {
                ranges.push(inner.extent);
            }
        }
        Ok(ranges)
    }

    /// Hands in the old object's bytes from `offset` on. They may be more than it
    /// [needs](Self::needs), and then fewer pieces are left to copy.
    pub fn supply(&mut self, offset: u64, bytes: Bytes) {
        if let Some(old) = &mut self.old {
            old.supply(offset, bytes);
        }
    }

    /// Gives the part's elements the values at their places in `values`.
    pub fn write(&mut self, part: &Part, values: Cells, workers: &dyn Workers) -> Result<()> {
        self.apply(part, Change::Write(values), Round::All, workers)
    }

    /// The half of [`write`](Self::write) that needs no old bytes: it encodes the chunks of which
    /// `part` has every element. A clone of the draft can then be [rebased](Self::rebase) on one
    /// version after another, and those chunks are never encoded again.
    pub fn write_covered(
        &mut self,
        part: &Part,
        values: Cells,
        workers: &dyn Workers,
    ) -> Result<()> {
        let bytes = self.layout.decoded_size(&[part.count()]);
        if bytes < self.layout.encode_unit(&self.shape) {
            return Ok(());
        }
        self.apply(part, Change::Write(values), Round::Covered, workers)
    }

    /// The other half, after [`write_covered`](Self::write_covered) with the same arguments.
    pub fn write_rest(&mut self, part: &Part, values: Cells, workers: &dyn Workers) -> Result<()> {
        self.apply(part, Change::Write(values), Round::Rest, workers)?;
        self.begun.clear();
        Ok(())
    }

    /// Makes the part's elements the fill value. A chunk in which they are seen to be that
    /// already is left as it is.
    pub fn clear(&mut self, part: &Part, workers: &dyn Workers) -> Result<()> {
        if self.old.is_none() {
            return Ok(());
        }
        self.apply(part, Change::Clear, Round::All, workers)
    }

    /// Makes bytes that are encoded already the inner chunk at `chunk`, which counts inner chunks
    /// along each axis. The layout must be a [bare shard](Layout::is_bare_shard).
    pub fn insert(&mut self, chunk: &[u64], encoded: Piece) -> Result<()> {
        let Some(view) = self.layout.shard.as_ref().filter(|view| view.is_bare()) else {
            return Err(Error::Invalid("only a bare shard takes encoded chunks".into()));
        };
        let position = index::checked_position(chunk, &view.counts(&self.shape)?)?;
        self.changed.push((position, smallvec![encoded]));
        Ok(())
    }

    /// Takes over the changes of another draft of the same object. Both must have started from the
    /// fill value, and have changed different inner chunks.
    // Hidden because those conditions are not checked.
    #[doc(hidden)]
    pub fn absorb(&mut self, other: Self) {
        self.changed.extend(other.changed);
    }

    /// The encoded inner chunks so far. To save memory, the caller may move their bytes elsewhere
    /// and put kept pieces in their place. There are none if a codec follows the shard.
    // Hidden because a wrong piece in their place damages the shard, unchecked.
    #[doc(hidden)]
    pub fn pieces_mut(&mut self) -> impl Iterator<Item = &mut Piece> {
        let is_wrapped = self.layout.patchable().is_some_and(|view| view.wrapper.is_some());
        self.changed.iter_mut().filter(move |_| !is_wrapped).flat_map(|(_, pieces)| pieces)
    }

    /// Puts the object together. Fails if any entry of the old index is damaged, or if not all its
    /// bytes are in memory.
    pub fn finish(self) -> Result<Outcome> {
        Ok(match self.into_pieces()? {
            Outcome::Unchanged => Outcome::Unchanged,
            Outcome::Empty => Outcome::Empty,
            Outcome::Stored(pieces) => Outcome::Stored(in_memory(pieces)?),
        })
    }

    /// As [`finish`](Self::finish), with ranges in place of the bytes that the draft has not seen.
    pub fn into_pieces(mut self) -> Result<Outcome<Vec<Piece>>> {
        if !self.begun.is_empty() {
            return Err(Error::Invalid("`write_rest` must follow `write_covered`".into()));
        }
        if self.changed.is_empty() {
            return Ok(Outcome::Unchanged);
        }
        let layout = self.layout.clone();
        let pieces = match layout.patchable() {
            Some(view) => {
                self.open()?;
                assemble(view, &self.shape, self.old.as_ref(), self.changed)?
            }
            None if self.changed.len() == 1 => self.changed.remove(0).1.into_vec(),
            None => return Err(changed_twice()),
        };
        Ok(if pieces.is_empty() { Outcome::Empty } else { Outcome::Stored(pieces) })
    }

    fn open(&mut self) -> Result<()> {
        let Some(old) = &mut self.old else { return Ok(()) };
        old.open(&self.layout, &self.shape)?.map_or(Ok(()), |range| Err(not_supplied(&range)))
    }

    fn apply(
        &mut self,
        part: &Part,
        change: Change,
        round: Round,
        workers: &dyn Workers,
    ) -> Result<()> {
        let layout = self.layout.clone();
        let Some(view) = layout.patchable() else {
            // A buffer with much slack would be missed by the workers while the object is stored.
            let small = layout.decoded_size(&self.shape) / 4;
            let into_bytes = |stored: zarr_codec::Buffer| match (stored.len() as u64) < small {
                true => without_slack(stored),
                false => Bytes::from_owner(stored),
            };
            if let Some(pieces) = self.rewrite(part, change, round, into_bytes)? {
                self.changed.push((0, pieces));
            }
            return Ok(());
        };
        if round != Round::Covered {
            self.open()?;
        }
        let counts = view.counts(&self.shape)?;
        let inner = &view.sharding.inner;
        let shape = &view.sharding.chunk_shape[..];
        let split = view.part(part).split(&view.sharding.dimensions)?;
        // Encoding costs several times what decoding does.
        let bytes_each = inner.decoded_size(shape).saturating_mul(4);
        let results = try_map(workers, split.len(), bytes_each, |nth| {
            let chunk = split.chunk(nth);
            let part = split.part(nth);
            let position = index::position(&chunk, &counts);
            let old = match &self.old {
                Some(old) if change.keeps_old(&part, shape) => old.inner(position)?,
                _ => None,
            };
            // An earlier round may have begun it.
            let draft = match self.begun.binary_search_by_key(&position, |(begun, _)| *begun) {
                Ok(at) => Self { old, ..self.begun[at].1.clone() },
                Err(_) => Self::over(inner, shape, old),
            };
            let draft = draft.visible(&view.visible_in(&chunk, &self.visible));
            let result = draft.into_inner_chunk(&part, change, round, workers);
            Ok::<_, Error>((position, result.map_err(|error| error.within(&chunk))?))
        })?;
        for (position, result) in results {
            match result {
                Inner::Untouched => {}
                Inner::Changed(pieces) => self.changed.push((position, pieces)),
                Inner::Begun(draft) => self.begun.push((position, *draft)),
            }
        }
        self.begun.sort_unstable_by_key(|(position, _)| *position);
        Ok(())
    }

    fn into_inner_chunk(
        mut self,
        part: &Part,
        change: Change,
        round: Round,
        workers: &dyn Workers,
    ) -> Result<Inner> {
        if matches!(change, Change::Clear) {
            let Some(old) = &self.old else { return Ok(Inner::Untouched) };
            if old.get(&old.extent).is_none() && part.covers(&self.shape) {
                return Ok(Inner::Changed(Pieces::new()));
            }
        }
        if self.layout.patchable().is_none() {
            let pieces = self.rewrite(part, change, round, without_slack)?;
            return Ok(pieces.map_or(Inner::Untouched, Inner::Changed));
        }
        let is_covered = round != Round::All && part.covers(&self.shape);
        if round == Round::Rest && is_covered {
            return Ok(Inner::Untouched);
        }
        self.apply(part, change, round, workers)?;
        if round == Round::Covered && !is_covered {
            return Ok(Inner::Begun(Box::new(self)));
        }
        self.begun.clear();
        Ok(match self.into_pieces()? {
            Outcome::Unchanged => Inner::Untouched,
            Outcome::Empty => Inner::Changed(Pieces::new()),
            Outcome::Stored(pieces) => Inner::Changed(pieces.into()),
        })
    }

    /// Encodes a chunk whole. `None` if it stays as it is in this round.
    fn rewrite(
        &self,
        part: &Part,
        change: Change,
        round: Round,
        into_bytes: impl FnOnce(zarr_codec::Buffer) -> Bytes,
    ) -> Result<Option<Pieces>> {
        if round != Round::All && part.covers(&self.shape) != (round == Round::Covered) {
            return Ok(None);
        }
        let old = match &self.old {
            Some(old) if change.keeps_old(part, &self.shape) => Some(old.bytes()?),
            _ => None,
        };
        Ok(match self.layout.rewrite(old.as_deref(), &self.shape, &self.visible, part, change)? {
            Outcome::Unchanged => None,
            Outcome::Empty => Some(Pieces::new()),
            Outcome::Stored(stored) => Some(smallvec![Piece::New(into_bytes(stored))]),
        })
    }
}

/// A copy, so that the worker keeps its buffer. If there is no memory for one, the buffer itself.
fn without_slack(stored: zarr_codec::Buffer) -> Bytes {
    let Ok(mut copy) = crate::with_room(stored.len()) else { return Bytes::from_owner(stored) };
    copy.extend_from_slice(&stored);
    copy.into()
}

pub(crate) fn in_memory(pieces: Vec<Piece>) -> Result<Vec<Bytes>> {
    let bytes = |piece| match piece {
        Piece::New(bytes) => Ok(bytes),
        Piece::Kept { range, .. } => Err(not_supplied(&range)),
    };
    pieces.into_iter().map(bytes).collect()
}

pub(crate) fn changed_twice() -> Error {
    Error::Invalid("a draft changed the same chunk twice".into())
}
