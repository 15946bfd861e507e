//! Jobs on whole arrays and datasets.

use std::path::PathBuf;

use pyo3::prelude::*;
use zarr_array::Index;
use zarr_dataset::{Codecs, Cut, Layout, Length, Pick};
use zarr_tools::{CopyOptions, CopyPlan};

use crate::create::{GivenAxis, axes, codecs};
use crate::error::Result;
use crate::group::format_of;
use crate::label::label;
use crate::location::Location;
use crate::selection::index;
use crate::watch::watched;

#[derive(FromPyObject)]
pub enum GivenCut {
    ByAxis(Vec<GivenAxis>),
    ByName(Vec<(String, GivenLength)>),
}

#[derive(FromPyObject)]
pub enum GivenLength {
    Word(String),
    Edges(GivenAxis),
}

pub type GivenLayout = (Option<GivenCut>, Option<GivenCut>);
type GivenCodecs = (Option<Vec<String>>, Vec<(String, Vec<String>)>);

fn length((name, given): (String, GivenLength)) -> Result<(String, Length)> {
    let length = match given {
        GivenLength::Word(word) if word == "whole" => Length::Whole,
        GivenLength::Word(word) => {
            Length::of_period(&word).ok_or(r#"a length in words is "month" or "year""#)?
        }
        GivenLength::Edges(edges) => Length::Edges(edges.into_axis()?),
    };
    Ok((name, length))
}

pub fn layout((chunks, shards): GivenLayout) -> Result<Layout> {
    let cut = |given| match given {
        GivenCut::ByAxis(given) => axes(given).map(Cut::ByAxis),
        GivenCut::ByName(given) => {
            given.into_iter().map(length).collect::<Result<_>>().map(Cut::ByName)
        }
    };
    let mut layout = Layout::default();
    layout.chunks = chunks.map(cut).transpose()?;
    layout.shards = shards.map(cut).transpose()?;
    Ok(layout)
}

fn by_variable((all, named): GivenCodecs) -> Result<Codecs> {
    let mut chosen = Codecs::default();
    chosen.all = all.map(|texts| codecs(&texts)).transpose()?;
    for (name, texts) in named {
        chosen.named.push((name, codecs(&texts)?));
    }
    Ok(chosen)
}

/// See `Picks` in `_labels.py`.
#[derive(FromPyObject)]
pub struct GivenPicks<'py> {
    labels: Vec<(String, Bound<'py, PyAny>)>,
    indices: Vec<(String, Bound<'py, PyAny>)>,
    masks: Vec<(String, Vec<bool>)>,
}

impl GivenPicks<'_> {
    pub fn into_picks(self) -> Result<Vec<Pick>> {
        let mut picks = Vec::new();
        for (name, given) in &self.labels {
            picks.push(Pick::by_value(name, label(given)?));
        }
        for (name, mask) in self.masks {
            picks.push(Pick::by_index(&name, Index::Mask(mask)));
        }
        for (name, given) in &self.indices {
            picks.push(Pick::by_index(name, index(given)?));
        }
        Ok(picks)
    }
}

/// See `Changes` in `_native.pyi`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Changes<'py> {
    layout: GivenLayout,
    compressors: GivenCodecs,
    filters: GivenCodecs,
    variables: Option<Vec<String>>,
    picks: GivenPicks<'py>,
    archive: Option<PathBuf>,
    zarr_format: Option<u8>,
    memory: u64,
    scratch: Option<PathBuf>,
    overwrite: bool,
    resume: bool,
}

pub fn with_memory(
    location: &Location,
    memory: u64,
    scratch: Option<PathBuf>,
) -> zarr_array::Location {
    location.0.clone().with_options(|options| {
        options.memory = memory;
        options.scratch = scratch.or(options.scratch.take());
    })
}

/// Returns remarks. With an archive among the changes, `destination` gives only the options.
#[pyfunction]
pub fn copy(
    py: Python,
    source: &Location,
    destination: &Location,
    changes: Changes,
) -> Result<Vec<String>> {
    let Changes { archive, memory, scratch, overwrite, resume, .. } = changes;
    let zarr_format = changes.zarr_format.map(format_of).transpose()?;
    let mut wanted = zarr_dataset::Changes::default();
    wanted.layout = layout(changes.layout)?;
    wanted.compressors = by_variable(changes.compressors)?;
    wanted.filters = by_variable(changes.filters)?;
    wanted.variables = changes.variables;
    wanted.picks = changes.picks.into_picks()?;
    watched(py, || {
        let mut options = CopyOptions::default();
        options.zarr_format = zarr_format;
        options.overwrite = overwrite;
        options.resume = resume;
        let destination = with_memory(destination, memory, scratch);
        let copy = |to: &zarr_array::Location| -> zarr_dataset::Result<_> {
            let mut plan = CopyPlan::new(&source.0, to, &options)?;
            zarr_image::apply_changes(&mut plan, &wanted)?;
            Ok(plan.run()?)
        };
        let Some(path) = archive else { return copy(&destination) };
        let archive = zarr_tools::archive_for_copy(&source.0, &path, &options)?;
        let entries = zarr_array::Location::new(archive.store().clone());
        let remarks = copy(&entries.with_options(|own| *own = destination.options().clone()))?;
        archive.finish().map_err(zarr_array::Error::from)?;
        Ok(remarks)
    })
}

#[pyfunction]
pub fn is_archive(path: PathBuf) -> bool {
    zarr_tools::is_archive(&path)
}

/// Each finding's key, its line of text, and whether it is damage.
#[pyfunction]
pub fn verify(py: Python, location: &Location) -> Result<Vec<(String, String, bool)>> {
    let findings = watched(py, || zarr_image::verify(&location.0))?.into_iter();
    Ok(findings
        .map(|found| (found.key.clone(), found.to_string(), found.problem.is_damage()))
        .collect())
}

#[pyfunction]
pub fn diff(
    py: Python,
    first: &Location,
    second: &Location,
    by_bytes: bool,
) -> Result<Vec<(String, String)>> {
    let diff = if by_bytes { zarr_tools::diff_bytes } else { zarr_tools::diff };
    let differences = watched(py, || diff(&first.0, &second.0))?;
    Ok(differences.into_iter().map(|found| (found.path, found.description)).collect())
}
