//! The `zarrkit` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    zarr_cli::run(std::env::args_os()).into()
}
