//! One module for each family of commands.

mod create;
mod get;
mod info;
mod write;

use anyhow::Result;
use clap::Subcommand;

use crate::access::Access;

#[derive(Subcommand)]
pub enum Command {
    Info(info::Info),
    Create(Box<create::Create>),
    Get(get::Get),
    Put(write::Put),
    Append(write::Append),
    Resize(write::Resize),
}

impl Command {
    pub fn run(self, access: &Access) -> Result<()> {
        match self {
            Self::Info(command) => command.run(access),
            Self::Create(command) => command.run(access),
            Self::Get(command) => command.run(access),
            Self::Put(command) => command.run(access),
            Self::Append(command) => command.run(access),
            Self::Resize(command) => command.run(access),
        }
    }
}
