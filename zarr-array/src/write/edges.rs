//! The edges that an axis gains when it grows.

use std::fmt::Display;
use std::sync::Arc;

pub(super) use zarr_grid::Beyond;
use zarr_grid::{DimensionGrid, Edges, Run, check_edges, remembered, stored_edges};
use zarr_meta::ArrayMetadata;

use super::reshape::Reshaping;
use crate::state::State;
use crate::{Array, Error, Result, driver};

/// A change to what is stored about one axis, which keeps the shape.
struct AxisChange<F> {
    axis: usize,
    change: F,
}

impl<F: Fn(&mut ArrayMetadata) -> Result<()>> Reshaping for AxisChange<F> {
    fn target(&self, before: &State) -> Result<ArrayMetadata> {
        let mut metadata = before.metadata.clone();
        check_axis(&metadata, self.axis)?;
        (self.change)(&mut metadata).map(|()| metadata)
    }
}

impl Array {
    /// Makes `axis` grow by `dimension`, such as calendar months, in place of any that the array
    /// remembers. It fails unless the stored edges follow the dimension.
    ///
    /// Nothing is stored now. If the dimension has a [`spec`](DimensionGrid::spec), the array
    /// remembers it from this handle's next resize or append on.
    pub fn attach(&mut self, axis: usize, dimension: impl DimensionGrid + 'static) -> Result<()> {
        self.check_axis(axis)?;
        check_edges(&dimension, &self.metadata().grid.axes[axis])
            .map_err(|cause| Error::Invalid(format!("axis {axis}: {cause}")))?;
        self.attached.insert(axis, Arc::new(dimension));
        Ok(())
    }

    /// The dimension that the array remembers for `axis`, made by
    /// [`Options::dimensions`](crate::Options::dimensions). It fails as growing by it would: if the
    /// dimension is not registered, or the edges no longer follow it.
    pub fn remembered_dimension(&self, axis: usize) -> Result<Option<Arc<dyn DimensionGrid>>> {
        self.check_axis(axis)?;
        self.recall(self.metadata(), axis)
    }

    /// Removes the dimension of `axis` from the stored array and from this handle. The edges stay,
    /// and from now on the axis grows as one that was made from a plain list does.
    ///
    /// It fails if there is no such axis.
    pub fn forget_dimension(&mut self, axis: usize) -> Result<()> {
        self.change_axis(axis, |metadata| {
            remembered::forget(metadata, axis);
            Ok(())
        })?;
        self.attached.remove(&axis);
        Ok(())
    }

    /// Declares more edges after the last one of a rectilinear axis. The shape stays, and later
    /// resizes and appends use them. If the axis remembers a dimension, they must follow it.
    ///
    /// It fails if they do not, if an edge cannot be a chunk's or shard's length, or if the axis has
    /// no list of edges.
    pub fn add_edges(&mut self, axis: usize, edges: impl AsRef<[u64]>) -> Result<()> {
        let handle = self.clone();
        self.change_axis(axis, |metadata| handle.extend_axis(metadata, axis, edges.as_ref()))
    }

    pub(super) fn check_axis(&self, axis: usize) -> Result<()> {
        check_axis(self.metadata(), axis)
    }

    /// Changes what is stored about `axis`, while no resize is under way.
    fn change_axis(
        &mut self,
        axis: usize,
        change: impl Fn(&mut ArrayMetadata) -> Result<()>,
    ) -> Result<()> {
        let location = self.location().clone();
        driver::run(&location, async |io| self.reshape(io, &AxisChange { axis, change }).await)
    }

    fn extend_axis(&self, metadata: &mut ArrayMetadata, axis: usize, edges: &[u64]) -> Result<()> {
        let Edges::Runs(runs) = &metadata.grid.axes[axis] else {
            return Err(Error::Unsupported(format!("axis {axis} has no list of edges to add to")));
        };
        let added = edges.iter().map(|&size| Run { size, count: 1 });
        let extended = Edges::Runs(Run::merge(runs.iter().copied().chain(added)));
        if remembered::spec(metadata, axis) != Ok(None)
            && let Some(dimension) = self.dimension(metadata, axis)?
        {
            check_edges(&*dimension, &extended)
                .map_err(|cause| self.cannot_grow(axis, format!("with the new ones, {cause}")))?;
        }
        metadata.grid.axes[axis] = extended;
        Ok(())
    }

    /// `metadata` with a new shape, edges that reach it, and the attached dimensions remembered.
    pub(super) fn reshaped(
        &self,
        metadata: &ArrayMetadata,
        shape: &[u64],
        beyond: Beyond,
    ) -> Result<ArrayMetadata> {
        if shape.len() != metadata.shape.len() {
            return Err(Error::WrongShape(format!(
                "an array of shape {:?} cannot take the shape {shape:?}",
                metadata.shape
            )));
        }
        let mut reshaped = metadata.clone();
        reshaped.shape = shape.to_vec();
        for (axis, &length) in shape.iter().enumerate() {
            if length > metadata.shape[axis] {
                reshaped.grid.axes[axis] = self.grown_edges(metadata, axis, length, beyond)?;
            }
            if let Some(dimension) = self.attached.get(&axis)
                && check_edges(&**dimension, &reshaped.grid.axes[axis]).is_ok()
            {
                remembered::remember(&mut reshaped, axis, &**dimension);
            }
        }
        Ok(reshaped)
    }

    fn grown_edges(
        &self,
        metadata: &ArrayMetadata,
        axis: usize,
        length: u64,
        beyond: Beyond,
    ) -> Result<Edges> {
        let edges = &metadata.grid.axes[axis];
        let Edges::Runs(runs) = edges else { return Ok(edges.clone()) };
        let missing = length.saturating_sub(Run::total(runs).unwrap_or(u64::MAX));
        if missing == 0 {
            // A dimension that cannot be used shows now, and not only when the month is over.
            if remembered::spec(metadata, axis) != Ok(None) {
                self.dimension(metadata, axis)?;
            }
            return Ok(edges.clone());
        }
        if let Some(dimension) = self.dimension(metadata, axis)? {
            return Ok(stored_edges(&*dimension, length)?);
        }
        let inner = metadata.inner_shapes().first().map_or(1, |shape| shape[axis]);
        Ok(beyond.extend(runs, missing, inner))
    }

    /// The attached dimension, or else the remembered one. The edges follow it.
    fn dimension(
        &self,
        metadata: &ArrayMetadata,
        axis: usize,
    ) -> Result<Option<Arc<dyn DimensionGrid>>> {
        let Some(dimension) = self.attached.get(&axis) else { return self.recall(metadata, axis) };
        check_edges(&**dimension, &metadata.grid.axes[axis])
            .map_err(|cause| self.cannot_grow(axis, cause))?;
        Ok(Some(dimension.clone()))
    }

    fn recall(
        &self,
        metadata: &ArrayMetadata,
        axis: usize,
    ) -> Result<Option<Arc<dyn DimensionGrid>>> {
        let edges = &metadata.grid.axes[axis];
        // Regular edges go on by themselves, whatever another program has left in the field.
        if matches!(edges, Edges::Fixed(_)) {
            return Ok(None);
        }
        let spec = remembered::spec(metadata, axis);
        let Some(spec) = spec.map_err(|damage| self.cannot_grow(axis, damage))? else {
            return Ok(None);
        };
        let dimension = match self.location().options().dimensions.build(&spec) {
            Ok(dimension) => dimension,
            Err(zarr_grid::Error::Unregistered { name, .. }) => {
                let location = self.location().to_string();
                return Err(Error::UnknownDimension { location, axis, name });
            }
            Err(cause) => return Err(self.cannot_grow(axis, cause)),
        };
        check_edges(&*dimension, edges).map_err(|cause| {
            self.cannot_grow(axis, format!("it remembers {:?}, but {cause}", spec.name))
        })?;
        Ok(Some(dimension))
    }

    fn cannot_grow(&self, axis: usize, problem: impl Display) -> Error {
        let location = self.location().to_string();
        Error::Dimension { location, axis, problem: problem.to_string() }
    }
}

fn check_axis(metadata: &ArrayMetadata, axis: usize) -> Result<()> {
    let rank = metadata.shape.len();
    if axis >= rank {
        return Err(Error::WrongShape(format!(
            "there is no axis {axis} in an array of {rank} axes"
        )));
    }
    Ok(())
}
