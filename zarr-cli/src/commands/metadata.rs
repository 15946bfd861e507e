use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use zarr_array::meta::JsonObject;
use zarr_array::{Group, Json};

use crate::access::Access;
use crate::subject::Subject;
use crate::{print, syntax};

/// Print or change the attributes of an array or a group
#[derive(Args)]
#[command(after_help = r#"Examples:
  zarrkit attrs t.zarr
  zarrkit attrs t.zarr units
  zarrkit attrs t.zarr --set units=K --set 'range=[180, 330]' --set 'year="2020"' --delete draft"#)]
pub struct Attrs {
    /// The array or group
    path: PathBuf,
    /// Print only this attribute, as JSON
    #[arg(conflicts_with_all = ["set", "delete"])]
    name: Option<String>,
    /// Set an attribute. A value that is not JSON is taken as text
    #[arg(long, value_name = "NAME=VALUE", value_parser = attribute)]
    set: Vec<(String, Json)>,
    /// Remove an attribute
    #[arg(long, value_name = "NAME")]
    delete: Vec<String>,
}

fn attribute(text: &str) -> Result<(String, Json)> {
    let (name, value) = syntax::assignment(text)?;
    Ok((name, syntax::value(&value)?))
}

fn find<'a>(attributes: &'a JsonObject, name: &str) -> Result<&'a Json> {
    attributes.get(name).with_context(|| format!("there is no attribute {name:?}"))
}

impl Attrs {
    pub fn run(self, access: &Access) -> Result<()> {
        let subject = access.read(&self.path, Subject::open)?;
        let attributes = subject.attributes()?;
        if self.set.is_empty() && self.delete.is_empty() {
            let value = match &self.name {
                Some(name) => find(&attributes, name)?.clone(),
                None => attributes.into(),
            };
            return Ok(writeln!(io::stdout(), "{value:#}")?);
        }
        access.check_not_in_file(&self.path)?;
        let mut node = match subject {
            Subject::Open(node) => *node,
            Subject::Foreign { reason, .. } => return Err(reason.into()),
        };
        for name in &self.delete {
            find(&attributes, name)?;
        }
        node.edit_attributes(&JsonObject::from_iter(self.set), &self.delete)?;
        node.warning().into_iter().for_each(print::remark);
        Ok(())
    }
}

/// Gather a group's metadata in one place, so that one request opens it all
#[derive(Args)]
#[command(after_help = "Example:\n  zarrkit consolidate data.zarr")]
pub struct Consolidate {
    /// The group
    path: PathBuf,
}

impl Consolidate {
    pub fn run(self, access: &Access) -> Result<()> {
        access.check_not_in_file(&self.path)?;
        Ok(Group::open(access.locate(&self.path)?)?.consolidate()?)
    }
}
