//! Lays out a new shard from changed inner chunks and the ones that the old shard has.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use zarr_codec::Buffer;

use crate::draft::{Pieces, changed_twice};
use crate::index::ABSENT;
use crate::layout::ShardView;
use crate::old::Old;
use crate::sharding::Sharding;
use crate::{Error, Piece, Result, ShardIndex};

/// The pieces of the shard, and none if it has no inner chunks. `changed` has positions in C order.
pub(crate) fn assemble(
    view: &ShardView,
    shape: &[u64],
    old: Option<&Old>,
    mut changed: Vec<(usize, Pieces)>,
) -> Result<Vec<Piece>> {
    let sharding = &view.sharding;
    let counts = view.counts(shape)?;
    let sequence = sharding.sequence(&counts)?;
    let rank = |position: usize| sequence.ranks[position];
    changed.sort_unstable_by_key(|(position, _)| rank(*position));
    if changed.windows(2).any(|pair| pair[0].0 == pair[1].0) {
        return Err(changed_twice());
    }
    let old = old.and_then(|old| Some((old, old.index.as_deref()?)));
    // Sorting a few stored chunks is quicker than to look at every entry in the shard's order.
    let mut few = match old {
        Some((_, index)) => index.few_stored(sequence.ranks.len() / 32),
        None => Some(Vec::new()),
    };
    if let Some(few) = &mut few {
        few.sort_unstable_by_key(|&position| rank(position as usize));
    }
    let mut kept = few.as_deref().unwrap_or(&sequence.positions);

    let mut entries = Sharding::blank_entries(&counts)?;
    let mut shard = Assembly {
        old,
        entries: entries.as_chunks_mut().0,
        end: if sharding.index_at_start { sharding.index_len(&counts)? } else { 0 },
        pieces: crate::with_room(changed.len() + 3)?,
        allowance: old.map_or(0, |(_, index)| index.most_without_sharing()),
        shared: None,
    };
    for (position, pieces) in changed {
        if let Some((_, index)) = old {
            // A bad entry puts the whole index in doubt, so it is not quietly replaced.
            index.range(position)?;
        }
        let before = kept.partition_point(|&other| rank(other as usize) < rank(position));
        shard.carry_over(&kept[..before])?;
        shard.push(position, pieces);
        kept = &kept[before..];
        kept = kept.strip_prefix(&[position as u32]).unwrap_or(kept);
    }
    shard.carry_over(kept)?;

    let mut pieces = shard.pieces;
    if pieces.is_empty() {
        return Ok(pieces);
    }
    let index = Piece::New(sharding.encode_index(entries, &counts)?);
    pieces.insert(if sharding.index_at_start { 0 } else { pieces.len() }, index);

    let Some(wrapper) = &view.wrapper else { return Ok(pieces) };
    let mut shard = Buffer::default();
    for bytes in crate::draft::in_memory(pieces)? {
        shard.extend(&bytes)?;
    }
    let mut wrapped = Buffer::default();
    wrapper.encode(&shard, &[], &mut wrapped)?;
    Ok(vec![Piece::New(Bytes::from_owner(wrapped))])
}

/// A new shard, from its first inner chunk to its last.
struct Assembly<'a> {
    old: Option<(&'a Old, &'a ShardIndex)>,
    entries: &'a mut [[u8; 16]],
    end: u64,
    pieces: Vec<Piece>,
    /// How many more old bytes may be carried over.
    allowance: u64,
    /// Old entries may point at the same bytes. As in zarr-python each gets a copy, but only until
    /// the allowance is used up. From then on, this has the new offset of each old range.
    shared: Option<HashMap<Range<u64>, u64>>,
}

impl Assembly<'_> {
    fn push(&mut self, position: usize, pieces: Pieces) {
        let length: u64 = pieces.iter().map(Piece::size).sum();
        let entry = if length == 0 { ABSENT } else { [self.end, length] };
        self.entries[position] = bytemuck::cast(entry);
        self.end += length;
        for piece in pieces.into_iter().filter(|piece| piece.size() > 0) {
            if let Piece::Kept { source, range } = &piece
                && let Some(Piece::Kept { source: last_source, range: last }) =
                    self.pieces.last_mut()
                && (*last_source, last.end) == (*source, range.start)
            {
                last.end = range.end;
            } else {
                self.pieces.push(piece);
            }
        }
    }

    /// Keeps these inner chunks as they are. Ones that were neighbours stay one piece.
    fn carry_over(&mut self, positions: &[u32]) -> Result<()> {
        let Some((old, index)) = self.old else { return Ok(()) };
        let mut run = 0..0;
        // In locals, since this loop is most of the time of a small write.
        let mut end = self.end;
        let mut limit = if self.shared.is_some() { 0 } else { end.saturating_add(self.allowance) };
        for &position in positions {
            let Some(range) = index.range(position as usize)? else { continue };
            let length = range.end - range.start;
            if end + length > limit {
                limit = 0;
                if let Some(offset) = self.share(index, &range, end)? {
                    self.entries[position as usize] = bytemuck::cast([offset, length]);
                    continue;
                }
            }
            self.entries[position as usize] = bytemuck::cast([end, length]);
            end += length;
            if range.start != run.end {
                old.keep(old.in_object(run.clone()), &mut self.pieces);
                run.start = range.start;
            }
            run.end = range.end;
        }
        old.keep(old.in_object(run), &mut self.pieces);
        if self.shared.is_none() {
            self.allowance = limit - end;
        }
        self.end = end;
        Ok(())
    }

    /// Where the new shard has `range` already. If it does not, the range goes to `end`.
    #[cold]
    fn share(&mut self, index: &ShardIndex, range: &Range<u64>, end: u64) -> Result<Option<u64>> {
        if self.shared.is_none() {
            self.allowance = index.most_without_sharing();
        }
        let shared = self.shared.get_or_insert_default();
        if let Some(&offset) = shared.get(range) {
            return Ok(Some(offset));
        }
        shared.insert(range.clone(), end);
        let left = self.allowance.checked_sub(range.end - range.start);
        self.allowance = left.ok_or_else(|| Error::Index("its entries overlap".into()))?;
        Ok(None)
    }
}
