//! The steps that read a large compressed chunk in part: its head, and then the blocks that the
//! head points to.

use std::ops::Range;

use zarr_codec::Excerpt;

use crate::cache::ITSELF;
use crate::decode::Wanted;
use crate::step::{Kind, WholeStep};
use crate::{Error, Keep, Reader, Result, Step};

#[derive(Debug, Clone)]
pub(crate) struct BlocksStep {
    whole: WholeStep,
    wanted: Wanted,
    /// `None` in the step that needs it.
    head: Option<Vec<u8>>,
    pub range: Range<u64>,
}

impl BlocksStep {
    /// The first step, if the second request is likely to pay.
    pub fn first(whole: &WholeStep, reader: &Reader) -> Option<Step> {
        let WholeStep { layout, shape, part, .. } = whole;
        let len = layout.decoded_size(shape);
        if !reader.compressed_ranges || reader.only_checks() || len / 2 < reader.max_len {
            return None;
        }
        let head_len = layout.chain.head_len(len as usize)?;
        let wanted = Wanted::of(layout, shape, part).filter(Wanted::is_narrow)?;
        let keep = reader.cache_for(layout, shape).map(|cache| cache.note_use(&ITSELF, len));
        if keep == Some(Keep::Yes) {
            return None;
        }
        let first = Self { whole: whole.clone(), wanted, head: None, range: 0..head_len as u64 };
        Some(Step(Kind::Blocks(Box::new(first))))
    }

    /// Whatever is odd about the chunk is left for the step that decodes it whole to report.
    pub fn take(&self, bytes: &[u8], object_len: u64, reader: &Reader) -> Result<Vec<Step>> {
        let WholeStep { layout, shape, part, limit } = &self.whole;
        if object_len > *limit {
            let problem = format!("it has {object_len} bytes, and an intact one at most {limit}");
            return Err(Error::Invalid(problem));
        }
        let everything = || vec![Step(Kind::Whole(Box::new(self.whole.clone())))];
        let Some(head) = &self.head else {
            let Some(range) = layout.chain.stored_range(bytes, &self.wanted.ranges) else {
                return Ok(everything());
            };
            let range = range.start as u64..range.end as u64;
            let next = Self { head: Some(bytes.into()), range, ..self.clone() };
            return Ok(vec![Step(Kind::Blocks(Box::new(next)))]);
        };
        let stored = Excerpt::new(head, self.range.start as usize, bytes, object_len as usize);
        let is_done = reader.decode_wanted(layout, stored, &self.wanted, shape, part)?;
        Ok(if is_done { Vec::new() } else { everything() })
    }

    pub fn decoded_size(&self) -> u64 {
        if self.head.is_some() { self.range.end - self.range.start } else { 0 }
    }
}
