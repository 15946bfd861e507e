//! The options that select by the names of dimensions.

use anyhow::Result;
use clap::Args;
use zarr_array::Index;
use zarr_dataset::Pick;

use crate::syntax::{self, List};

#[derive(Args)]
pub struct Picks {
    /// Select by coordinate, such as time=2024-01,lat=49:47,lon=10. A number takes the nearest
    #[arg(long, value_name = "NAME=LABEL", value_parser = by_label)]
    sel: Vec<List<Pick>>,
    /// Select by position, such as time=-1,lat=10:20
    #[arg(long, value_name = "NAME=INDEX", value_parser = by_index)]
    isel: Vec<List<Pick>>,
}

impl Picks {
    pub fn all(&self) -> Vec<Pick> {
        self.sel.iter().chain(&self.isel).flat_map(|List(picks)| picks.clone()).collect()
    }
}

fn by_label(text: &str) -> Result<List<Pick>> {
    let pairs = syntax::by_name(text)?.into_iter();
    Ok(List(pairs.map(|(name, label)| Pick::by_label(name, label)).collect()))
}

fn by_index(text: &str) -> Result<List<Pick>> {
    let pick = |(name, index): (&str, &str)| Ok(Pick::by_index(name, index.parse::<Index>()?));
    syntax::by_name(text)?.into_iter().map(pick).collect::<Result<_>>().map(List)
}
