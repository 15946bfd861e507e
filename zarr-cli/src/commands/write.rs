use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use zarr_array::grid::{Edges, check_edges};
use zarr_array::{Array, Error, Selection, VaryingDimension};

use crate::access::Access;
use crate::npy::Npy;
use crate::syntax::{self, List, NextEdges};
use crate::{describe, print};

/// Write the values of a .npy file to a selection
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit put t.zarr '10:20, :, -1' -i values.npy")]
pub struct Put {
    /// The array to write to
    path: PathBuf,
    /// The cells, in NumPy's syntax, such as '0, 10:20, -1' [default: all]
    #[arg(allow_hyphen_values = true)]
    selection: Option<Selection>,
    /// The values, broadcast as in NumPy. `-` is standard input
    #[arg(short, long, value_name = "IN.npy")]
    input: PathBuf,
}

impl Put {
    pub fn run(self, access: &Access) -> Result<()> {
        let array = access.array_to_change(&self.path)?;
        let data = Npy::read(&self.input, Some(array.data_type()))?;
        Ok(array.write(self.selection.unwrap_or((..).into()), data.view()?)?)
    }
}

/// Add the values of a .npy file at the end of an axis
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit append t.zarr -i day.npy")]
pub struct Append {
    /// The array that grows
    path: PathBuf,
    /// The new steps. A single step may lack the growing axis. `-` is standard input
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
        let mut array = access.array_to_change(&self.path)?;
        let data = Npy::read(&self.input, Some(array.data_type()))?;
        self.growth.prepare(&mut array, self.axis)?;
        array.append(self.axis, data.view()?).map_err(in_our_words)?;
        array.warning().into_iter().for_each(print::remark);
        Ok(())
    }
}

/// Change the shape of an array. What falls outside is erased
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit resize t.zarr 1096,180,360")]
pub struct Resize {
    /// The array to resize
    path: PathBuf,
    /// The new length of each axis
    #[arg(value_parser = syntax::shape)]
    shape: List<u64>,
    #[command(flatten)]
    growth: Growth,
}

impl Resize {
    pub fn run(self, access: &Access) -> Result<()> {
        let mut array = access.array_to_change(&self.path)?;
        self.growth.prepare(&mut array, 0)?;
        array.resize(self.shape.0).map_err(in_our_words)?;
        array.warning().into_iter().for_each(print::remark);
        Ok(())
    }
}

#[derive(Args)]
struct Growth {
    /// The next chunk lengths of a rectilinear axis, such as [31,30], or its calendar
    #[arg(long, value_name = "[AXIS=]EDGES", value_parser = syntax::next_edges)]
    edges: Vec<(Option<usize>, NextEdges)>,
    /// First remove this axis's calendar. Its stored chunk lengths stay
    #[arg(long, value_name = "AXIS")]
    forget_dimension: Vec<usize>,
}

impl Growth {
    /// New edges are only attached, so that none are stored if the change then fails.
    fn prepare(self, array: &mut Array, default_axis: usize) -> Result<()> {
        for axis in self.forget_dimension {
            array.forget_dimension(axis)?;
        }
        for (axis, edges) in self.edges {
            let axis = axis.unwrap_or(default_axis);
            match edges {
                NextEdges::Calendar(calendar) => array.attach(axis, *calendar)?,
                NextEdges::Listed(next) => attach_list(array, axis, &next)?,
                NextEdges::Single(size) => bail!("write a single edge as a list: [{size}]"),
            }
        }
        Ok(())
    }
}

fn attach_list(array: &mut Array, axis: usize, next: &VaryingDimension) -> Result<()> {
    let Some(Edges::Runs(stored)) = array.metadata().grid.axes.get(axis) else {
        bail!("axis {axis} has no list of edges to add to; --edges is for rectilinear axes");
    };
    let runs = Vec::from_iter(stored.iter().copied().chain(next.runs()));
    let extended = VaryingDimension::from_runs(&runs)?;
    if let Some(remembered) = array.remembered_dimension(axis).map_err(in_our_words)?
        && let Err(cause) = check_edges(&*remembered, &Edges::Runs(runs))
    {
        bail!(
            "axis {axis}: with the new ones, {cause}; to use them, add --forget-dimension {axis}"
        );
    }
    Ok(array.attach(axis, extended)?)
}

/// The library's advice about a dimension names its methods, and ours names our options.
fn in_our_words(error: Error) -> anyhow::Error {
    let Some((axis, problem)) = describe::dimension_problem(&error) else { return error.into() };
    anyhow!(
        "axis {axis} cannot grow: {problem}; give a calendar that its edges follow with --edges, \
         or go on without one with --forget-dimension {axis}"
    )
}
