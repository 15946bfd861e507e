//! The `zarrkit` command.

mod access;
mod commands;
mod csv;
mod describe;
mod header;
mod interrupt;
mod layout;
mod levels;
mod npy;
mod picks;
mod picture;
mod print;
mod progress;
mod reading;
mod subject;
mod syntax;
mod table;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;

/// Look at, check, convert, read and write Zarr data.
///
/// PATH is a folder, a zip archive (data.zip/inner/array) or a URL (s3://, gs://, az://, https://).
/// The exit status is 0 on success, 1 on a failure and 2 on bad usage.
#[derive(Parser)]
#[command(name = "zarrkit", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    access: access::Access,
}

fn main() -> ExitCode {
    let Cli { command, access } = Cli::parse();
    match interrupt::until_interrupted(|| command.run(&access)) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has what it wanted, as with `| head`.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            print::remark(&format!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
