//! The `zarrkit` command. It is a library only so that the Python package can hold it too.

mod access;
mod advice;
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
mod secrets;
mod subject;
mod syntax;
mod table;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use clap::error::ErrorKind::{InvalidValue, UnknownArgument, ValueValidation};
use clap::{CommandFactory, Parser};

/// The examples come first, since they answer most questions.
const HELP: &str = "{about}{after-help}\n\n{usage-heading} {usage}\n\n{all-args}";

/// Look at, check, convert, read and write Zarr data
#[derive(Parser)]
#[command(name = "zarrkit", bin_name = "zarrkit", version)]
// With no width, each option keeps to one line.
#[command(help_template = HELP, mut_subcommands = |command| command.help_template(HELP), term_width = 0)]
#[command(after_help = "Examples:
  zarrkit info era.zarr
  zarrkit get era.zarr/t --sel lat=48,lon=10 -o point.csv
  zarrkit copy 'daily/*.nc' series.zarr --chunks time=-1,lat=10,lon=10
  zarrkit verify s3://bucket/era.zarr

A path is a folder, a zip archive (data.zip/inner/array) or a URL (s3://, gs://, az://, https://).
For reading it may also be a NetCDF, HDF5 or Kerchunk file (day.nc/t2m), or a pattern in quotes
for NetCDF files that are joined by their coordinates ('daily/*.nc/t2m').
The exit status is 0 on success, 1 on a failure and 2 on bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    access: access::Access,
}

/// Runs the command, whose own name is the first argument, and returns the exit status.
/// On bad usage or a signal it ends the process.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    let secrets = secrets::Secrets::among(&arguments);
    let parsed = Cli::try_parse_from(&arguments).and_then(|cli| {
        // This is not left to clap, whose message would repeat a secret.
        let checked = cli.access.check(cli.command.has_two_locations());
        checked.map(|()| cli).map_err(|problem| Cli::command().error(InvalidValue, problem))
    });
    let Cli { command, access } = parsed.unwrap_or_else(|error| {
        if [UnknownArgument, ValueValidation].contains(&error.kind()) && looks_expanded(&arguments)
        {
            let advice = "several files are given; to join them, put a pattern in quotes, as in \
                'daily/*.nc', so that the shell leaves it alone\n";
            clap::Error::raw(error.kind(), advice).exit();
        }
        secrets.hide_in_usage(error).exit()
    });
    let outcome = interrupt::until_interrupted(|| command.run(&access));
    // Under Python, nothing does this at exit.
    let flushed = io::stdout().flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => 0,
        // The reader has what it wanted, as with `| head`.
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            print::failure(&secrets.hide_in(format!("{error:#}")));
            1
        }
    }
}

/// Whether two files of one kind follow each other, as when the shell has expanded a pattern.
fn looks_expanded(arguments: &[OsString]) -> bool {
    let is_pair = |pair: &[OsString]| {
        let [first, second] = [&pair[0], &pair[1]].map(Path::new);
        first.is_file() && second.is_file() && first.extension() == second.extension()
    };
    arguments.get(1..).unwrap_or_default().windows(2).any(is_pair)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
