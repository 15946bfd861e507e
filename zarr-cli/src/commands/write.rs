use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use zarr_array::{Array, DimensionGrid, Selection};

use crate::access::Access;
use crate::npy::Npy;
use crate::syntax::{self, Axis, List};

/// Write the values of a .npy file to a selection
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit put t.zarr '10:20, :, -1' -i values.npy")]
pub struct Put {
    path: PathBuf,
    /// In NumPy's syntax [default: everything]
    #[arg(allow_hyphen_values = true)]
    selection: Option<Selection>,
    /// The values, broadcast as in NumPy. `-` is standard input
    #[arg(short, long, value_name = "IN.npy")]
    input: PathBuf,
}

impl Put {
    pub fn run(self, access: &Access) -> Result<()> {
        let array = access.array(&self.path)?;
        let data = Npy::read(&self.input, Some(array.data_type()))?;
        Ok(array.write(self.selection.unwrap_or((..).into()), data.view()?)?)
    }
}

/// Add the values of a .npy file at the end of an axis
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit append t.zarr -i day.npy --edges months:2020-01-01")]
pub struct Append {
    path: PathBuf,
    /// Whole frames, or one frame without the axis. `-` is standard input
    #[arg(short, long, value_name = "IN.npy")]
    input: PathBuf,
    /// The axis that grows
    #[arg(long, value_name = "N", default_value_t = 0)]
    axis: usize,
    #[command(flatten)]
    growth: Growth,
}

impl Append {
    pub fn run(self, access: &Access) -> Result<()> {
        let mut array = access.array(&self.path)?;
        let data = Npy::read(&self.input, Some(array.data_type()))?;
        self.growth.prepare(&mut array, self.axis)?;
        array.append(self.axis, data.view()?)?;
        Ok(())
    }
}

/// Change the shape of an array. What falls outside is deleted
#[derive(Args)]
#[command(
    after_help = "Example:\n  zarrkit resize t.zarr 1096,180,360 --edges 0=months:2020-01-01"
)]
pub struct Resize {
    path: PathBuf,
    /// The new length of each axis
    #[arg(value_parser = syntax::shape)]
    shape: List<u64>,
    #[command(flatten)]
    growth: Growth,
}

impl Resize {
    pub fn run(self, access: &Access) -> Result<()> {
        let mut array = access.array(&self.path)?;
        self.growth.prepare(&mut array, 0)?;
        Ok(array.resize(self.shape.0)?)
    }
}

#[derive(Args)]
struct Growth {
    /// How a rectilinear axis grows: the next edges, such as [31,30], or the calendar that it was
    /// created with [default: one edge for all that is added]
    #[arg(long, value_name = "[AXIS=]EDGES", value_parser = syntax::numbered_axis)]
    edges: Vec<(Option<usize>, Axis)>,
}

impl Growth {
    /// Both kinds are attached, so that nothing is stored if the change then fails.
    fn prepare(self, array: &mut Array, default_axis: usize) -> Result<()> {
        for (axis, edges) in self.edges {
            let axis = axis.unwrap_or(default_axis);
            match (edges, array.metadata().grid.axes.get(axis)) {
                (Axis::Calendar(calendar), _) => array.attach(axis, calendar)?,
                (Axis::Listed(next), Some(zarr_array::grid::Edges::Runs(stored))) => {
                    let zarr_array::grid::Edges::Runs(next) =
                        zarr_array::grid::stored_edges(&next, next.end().unwrap_or(0))?
                    else {
                        continue;
                    };
                    array.attach(
                        axis,
                        zarr_array::VaryingDimension::from_runs(&[stored.clone(), next].concat())?,
                    )?;
                }
                (Axis::Listed(_), _) => bail!("axis {axis} has no list of edges to add to"),
                (Axis::Fixed(size), _) => bail!("write a single edge as a list: [{size}]"),
            }
        }
        Ok(())
    }
}
