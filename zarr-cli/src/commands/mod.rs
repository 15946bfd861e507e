//! One module for each family of commands.

mod check;
mod copy;
mod create;
mod get;
mod info;
mod metadata;
mod pyramid;
mod show;
mod stats;
mod write;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::access::Access;

#[derive(Subcommand)]
pub enum Command {
    Info(info::Info),
    Tree(info::Tree),
    Create(Box<create::Create>),
    Get(get::Get),
    Show(show::Show),
    Stats(stats::Stats),
    Put(write::Put),
    Append(write::Append),
    Resize(write::Resize),
    Attrs(metadata::Attrs),
    Consolidate(metadata::Consolidate),
    Verify(check::Verify),
    Diff(check::Diff),
    Copy(Box<copy::Copy>),
    Pyramid(Box<pyramid::Pyramid>),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(zarrkit completions bash)")]
    Completions {
        /// Your shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn has_two_locations(&self) -> bool {
        match self {
            Self::Create(command) => command.like.is_some(),
            other => matches!(other, Self::Copy(_) | Self::Diff(_) | Self::Pyramid(_)),
        }
    }

    pub fn run(self, access: &Access) -> Result<()> {
        match self {
            Self::Info(command) => command.run(access),
            Self::Create(command) => command.run(access),
            Self::Get(command) => command.run(access),
            Self::Show(command) => command.run(access),
            Self::Pyramid(command) => command.run(access),
            Self::Stats(command) => command.run(access),
            Self::Put(command) => command.run(access),
            Self::Append(command) => command.run(access),
            Self::Resize(command) => command.run(access),
            Self::Tree(command) => command.run(access),
            Self::Attrs(command) => command.run(access),
            Self::Consolidate(command) => command.run(access),
            Self::Verify(command) => command.run(access),
            Self::Diff(command) => command.run(access),
            Self::Copy(command) => command.run(access),
            Self::Completions { shell } => {
                // Made in memory, since the generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "zarrkit", &mut script);
                Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
            }
        }
    }
}
