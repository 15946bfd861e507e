use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use zarr_array::meta::JsonObject;
use zarr_array::{Group, Json};

use crate::access::Access;
use crate::subject::Subject;
use crate::syntax;

/// Print or change the attributes of an array or a group
#[derive(Args)]
#[command(after_help = r#"Examples:
  zarrkit attrs t.zarr
  zarrkit attrs t.zarr units
  zarrkit attrs t.zarr --set units=K --set 'range=[180, 330]' --set 'year="2020"' --delete draft"#)]
pub struct Attrs {
    path: PathBuf,
    /// Print only this one, as JSON
    #[arg(conflicts_with_all = ["set", "delete"])]
    name: Option<String>,
    /// Set one. A value that is not JSON is taken as text
    #[arg(long, value_name = "NAME=VALUE", value_parser = attribute)]
    set: Vec<(String, Json)>,
    /// Remove one
    #[arg(long, value_name = "NAME")]
    delete: Vec<String>,
}

fn attribute(text: &str) -> Result<(String, Json)> {
    let (name, value) = syntax::assignment(text)?;
    Ok((name, syntax::value(&value)?))
}

impl Attrs {
    pub fn run(self, access: &Access) -> Result<()> {
        let subject = Subject::open(&access.locate(&self.path)?)?;
        let attributes = subject.attributes()?;
        let get = |name: &String| {
            attributes.get(name).cloned().with_context(|| format!("there is no attribute {name:?}"))
        };
        if self.set.is_empty() && self.delete.is_empty() {
            let value = self.name.as_ref().map_or_else(|| Ok(attributes.clone().into()), get)?;
            return Ok(writeln!(io::stdout(), "{value:#}")?);
        }
        let mut node = match subject {
            Subject::Open(node) => *node,
            Subject::Foreign { reason, .. } => return Err(reason.into()),
        };
        self.delete.iter().try_for_each(|name| get(name).map(drop))?;
        Ok(node.edit_attributes(&JsonObject::from_iter(self.set), &self.delete)?)
    }
}

/// Store copies of all metadata below a group with it, so that one request opens everything
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit consolidate data.zarr")]
pub struct Consolidate {
    path: PathBuf,
}

impl Consolidate {
    pub fn run(self, access: &Access) -> Result<()> {
        Ok(Group::open(access.locate(&self.path)?)?.consolidate()?)
    }
}
