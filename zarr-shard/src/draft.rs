//! Builds the new bytes of a stored object from its old bytes and new values.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::{SmallVec, smallvec};
use zarr_codec::Buffer;
use zarr_grid::Coordinates;
use zarr_index::Part;

use crate::index::{self, ABSENT};
use crate::layout::ShardView;
use crate::leaf::Change;
use crate::sharding::Sharding;
use crate::{Cells, Error, Layout, Result, ShardIndex, Workers, try_map};

/// What should become of a stored object.
#[derive(Debug)]
pub enum Outcome<T = Vec<Bytes>> {
    /// It stays as it is.
    Unchanged,
    /// It holds only the fill value, and should not be stored.
    Empty,
    /// Its new bytes, in pieces to be joined.
    Stored(T),
}

impl<T> Outcome<T> {
    fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Unchanged => Outcome::Unchanged,
            Self::Empty => Outcome::Empty,
            Self::Stored(stored) => Outcome::Stored(convert(stored)),
        }
    }
}

type Pieces = SmallVec<[Bytes; 1]>;

/// A stored object that is being changed.
///
/// In a shard only the inner chunks that a change touches are encoded, and the others are carried
/// over as bytes. There can be several changes, as long as no two touch the same inner chunk
/// (see [`Layout::inner_shape`]) or, without inner chunks, the same object.
#[derive(Debug)]
pub struct Draft {
    layout: Arc<Layout>,
    shape: Coordinates,
    /// For a shard, without the codecs around it.
    old: Option<Bytes>,
    old_index: Option<ShardIndex>,
    /// New inner chunks by their position in C order, with no pieces if they are left out.
    /// An object that is encoded whole counts as one inner chunk.
    changed: Vec<(usize, Pieces)>,
}

impl Draft {
    /// Starts from the object's present bytes, or from the fill value.
    pub fn new(layout: &Arc<Layout>, shape: &[u64], mut old: Option<Bytes>) -> Result<Self> {
        let mut old_index = None;
        if let (Some(view), Some(stored)) = (layout.patchable(), &mut old) {
            if let Some(wrapper) = &view.wrapper {
                let mut shard = Buffer::default();
                wrapper.decode(stored, &[], &mut shard)?;
                *stored = Bytes::from_owner(shard);
            }
            let counts = view.counts(shape)?;
            let [index, data] =
                view.sharding.regions(view.sharding.index_len(&counts)?, stored.len() as u64)?;
            old_index = Some(view.sharding.decode_index(slice(stored, index), &counts, data)?);
        }
        Ok(Self {
            layout: layout.clone(),
            shape: shape.into(),
            old,
            old_index,
            changed: Vec::new(),
        })
    }

    /// Gives the part's elements the values at their places in `values`.
    pub fn write(&mut self, part: &Part, values: Cells, workers: &dyn Workers) -> Result<()> {
        self.apply(part, Change::Write(values), workers)
    }

    /// Makes the part's elements the fill value, touching no chunk in which they already are.
    #[doc(hidden)]
    pub fn clear(&mut self, part: &Part, workers: &dyn Workers) -> Result<()> {
        self.apply(part, Change::Clear, workers)
    }

    /// Makes `bytes`, which are encoded already, the inner chunk that holds the element at
    /// `origin`. The layout must be a [bare shard](Layout::is_bare_shard).
    #[doc(hidden)]
    pub fn insert_encoded(&mut self, origin: &[u64], bytes: Bytes) -> Result<()> {
        let view = self.layout.shard.as_ref().filter(|view| view.is_bare());
        let view =
            view.ok_or_else(|| Error::Invalid("only a bare shard takes encoded chunks".into()))?;
        let chunk: Coordinates =
            origin.iter().zip(&view.sharding.chunk_shape).map(|(at, size)| at / size).collect();
        self.changed
            .push((index::checked_position(&chunk, &view.counts(&self.shape)?)?, smallvec![bytes]));
        Ok(())
    }

    fn apply(&mut self, part: &Part, change: Change, workers: &dyn Workers) -> Result<()> {
        let Some(view) = self.layout.patchable() else {
            let outcome = self.layout.rewrite(self.old.as_deref(), &self.shape, part, change)?;
            self.changed
                .extend(entry(0, outcome.map(|stored| smallvec![Bytes::from_owner(stored)])));
            return Ok(());
        };
        if matches!(change, Change::Clear) && self.old.is_none() {
            return Ok(());
        }
        let (counts, sharding) = (view.counts(&self.shape)?, &view.sharding);
        let (inner, shape) = (&sharding.inner, &sharding.chunk_shape[..]);
        let split = view.part(part).split(&sharding.dimensions)?;
        // Encoding costs several times what decoding does.
        let changed =
            try_map(workers, split.len(), inner.decoded_size(shape).saturating_mul(4), |nth| {
                let (chunk, part) = (split.chunk(nth), split.part(nth));
                let position = index::position(&chunk, &counts);
                let range =
                    self.old_index.as_ref().map_or(Ok(None), |index| index.range(position))?;
                let old = self.old.as_ref().zip(range).map(|(shard, range)| slice(shard, range));
                let outcome = change_inner(inner, shape, old, &part, change, workers);
                outcome
                    .map(|outcome| entry(position, outcome))
                    .map_err(|error| error.within(&chunk))
            })?;
        self.changed.extend(changed.into_iter().flatten());
        Ok(())
    }

    /// Puts the object together. Fails if any entry of the old index is damaged.
    pub fn finish(mut self) -> Result<Outcome> {
        let layout = self.layout.clone();
        let pieces = match layout.patchable() {
            _ if self.changed.is_empty() => return Ok(Outcome::Unchanged),
            Some(view) => self.assemble(view)?,
            None if self.changed.len() == 1 => self.changed.remove(0).1.into_vec(),
            None => return Err(changed_twice()),
        };
        Ok(if pieces.is_empty() { Outcome::Empty } else { Outcome::Stored(pieces) })
    }

    fn assemble(mut self, view: &ShardView) -> Result<Vec<Bytes>> {
        let (counts, sharding) = (view.counts(&self.shape)?, &view.sharding);
        let sequence = sharding.sequence(&counts)?;
        let rank = |position: usize| sequence.ranks[position];
        self.changed.sort_unstable_by_key(|(position, _)| rank(*position));
        if self.changed.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err(changed_twice());
        }
        // Sorting a few stored chunks is quicker than to look at every entry in the shard's order.
        let mut few = self
            .old_index
            .as_ref()
            .map_or(Some(Vec::new()), |index| index.few_stored(sequence.ranks.len() / 32));
        few.iter_mut()
            .for_each(|few| few.sort_unstable_by_key(|&position| rank(position as usize)));
        let mut kept = few.as_deref().unwrap_or(&sequence.positions);

        let mut entries = Sharding::blank_entries(&counts)?;
        let mut shard = Assembly {
            old: self.old.as_ref().zip(self.old_index.as_ref()),
            entries: entries.as_chunks_mut().0,
            end: if sharding.index_at_start { sharding.index_len(&counts)? } else { 0 },
            pieces: Vec::with_capacity(self.changed.len() + 3),
        };
        for (position, pieces) in self.changed {
            let (before, rest) =
                kept.split_at(kept.partition_point(|&other| rank(other as usize) < rank(position)));
            shard.carry_over(before)?;
            shard.push(position, pieces);
            kept = rest.strip_prefix(&[position as u32]).unwrap_or(rest);
        }
        shard.carry_over(kept)?;

        let mut pieces = shard.pieces;
        if pieces.is_empty() {
            return Ok(pieces);
        }
        let index = sharding.encode_index(entries, &counts)?;
        pieces.insert(if sharding.index_at_start { 0 } else { pieces.len() }, index);
        let Some(wrapper) = &view.wrapper else { return Ok(pieces) };
        let mut wrapped = Buffer::default();
        wrapper.encode(&pieces.concat(), &[], &mut wrapped)?;
        Ok(vec![Bytes::from_owner(wrapped)])
    }
}

fn change_inner(
    layout: &Arc<Layout>,
    shape: &[u64],
    old: Option<Bytes>,
    part: &Part,
    change: Change,
    workers: &dyn Workers,
) -> Result<Outcome<Pieces>> {
    if layout.patchable().is_none() {
        // Copied, so that the worker keeps its buffer and the shard holds no slack.
        let outcome = layout.rewrite(old.as_deref(), shape, part, change)?;
        return Ok(outcome.map(|stored| smallvec![Bytes::copy_from_slice(&stored)]));
    }
    let replaced = matches!(change, Change::Write(_)) && part.covers(shape);
    let mut draft = Draft::new(layout, shape, old.filter(|_| !replaced))?;
    draft.apply(part, change, workers)?;
    Ok(draft.finish()?.map(Pieces::from_vec))
}

fn entry(position: usize, outcome: Outcome<Pieces>) -> Option<(usize, Pieces)> {
    match outcome {
        Outcome::Unchanged => None,
        Outcome::Empty => Some((position, Pieces::new())),
        Outcome::Stored(pieces) => Some((position, pieces)),
    }
}

fn slice(bytes: &Bytes, range: Range<u64>) -> Bytes {
    bytes.slice(range.start as usize..range.end as usize)
}

fn changed_twice() -> Error {
    Error::Invalid("a draft changed the same chunk twice".into())
}

/// A new shard, from its first inner chunk to its last.
struct Assembly<'a> {
    old: Option<(&'a Bytes, &'a ShardIndex)>,
    entries: &'a mut [[u8; 16]],
    end: u64,
    pieces: Vec<Bytes>,
}

impl Assembly<'_> {
    fn push(&mut self, position: usize, pieces: Pieces) {
        let length: u64 = pieces.iter().map(|piece| piece.len() as u64).sum();
        self.entries[position] =
            bytemuck::cast(if length == 0 { ABSENT } else { [self.end, length] });
        self.end += length;
        self.pieces.extend(pieces);
    }

    /// Keeps these inner chunks as they are. Ones that were neighbours stay one piece.
    fn carry_over(&mut self, positions: &[u32]) -> Result<()> {
        let Some((old, index)) = self.old else { return Ok(()) };
        let (mut run, mut end) = (0..0, self.end);
        for &position in positions {
            let Some(range) = index.range(position as usize)? else { continue };
            let length = range.end - range.start;
            self.entries[position as usize] = bytemuck::cast([end, length]);
            end += length;
            if range.start != run.end {
                self.pieces.extend((!run.is_empty()).then(|| slice(old, run.clone())));
                run.start = range.start;
            }
            run.end = range.end;
        }
        self.pieces.extend((!run.is_empty()).then(|| slice(old, run)));
        self.end = end;
        Ok(())
    }
}
