//! Cuts a part along the members of a join.

use std::sync::Arc;

use zarr_grid::{DimensionGrid, FixedDimension, VaryingDimension};

use crate::{Error, Part, Result};

/// Arrays that lie one after another along an axis.
///
/// ```
/// use zarr_index::{Join, Transform, Part, s};
///
/// let months = Join::new(1, 0, &[31, 28, 31])?;
/// let days = Transform::select(&[months.length()], &s![29..33])?.apply(&Part::whole(&[4]))?;
/// assert!(months.cut(&days)?.map(|(member, part)| (member, part.count())).eq([(0, 2), (1, 2)]));
/// # Ok::<(), zarr_index::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Join {
    axis: usize,
    length: u64,
    dimensions: Vec<Arc<dyn DimensionGrid>>,
    /// The numbers of the members that are not empty.
    members: Vec<usize>,
}

impl Join {
    /// Members of `rank` axes, with these `lengths` along `axis`. It fails if there is no such
    /// axis, or the lengths add up to more than a `u64` holds.
    pub fn new(rank: usize, axis: usize, lengths: &[u64]) -> Result<Self> {
        if axis >= rank {
            return Err(Error::Invalid(format!(
                "there is no axis {axis} among {rank} to join along"
            )));
        }
        let invalid = |error: zarr_grid::Error| Error::Invalid(error.to_string());
        let members = Vec::from_iter((0..lengths.len()).filter(|&nth| lengths[nth] > 0));
        let joined = VaryingDimension::new(members.iter().map(|&nth| lengths[nth]));
        let joined = joined.map_err(invalid)?;
        let length = joined.end().unwrap_or(0);
        let uncut: Arc<dyn DimensionGrid> =
            Arc::new(FixedDimension::new(u64::MAX).map_err(invalid)?);
        let mut dimensions = vec![uncut; rank];
        dimensions[axis] = Arc::new(joined);
        Ok(Self { axis, length, dimensions, members })
    }

    /// The one along which the members lie.
    pub fn axis(&self) -> usize {
        self.axis
    }

    /// That of all members together.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The members that `part` touches, each with its share as counted from its own origin. The
    /// time follows those members alone. It fails as [`Part::split`] does.
    pub fn cut(&self, part: &Part) -> Result<impl Iterator<Item = (usize, Part)> + use<'_>> {
        let split = part.split(&self.dimensions)?;
        Ok((0..split.len())
            .map(move |nth| (self.members[split.chunk(nth)[self.axis] as usize], split.part(nth))))
    }
}
