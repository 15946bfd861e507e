use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use zarr_array::{Selection, Values};

use crate::access::Access;
use crate::npy;
use crate::print::Printer;

/// Read a selection
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit get t.zarr ':, 90, 180'
  zarrkit get t.zarr '[3,1,2], ::2, [0,2]' -o corner.npy")]
pub struct Get {
    path: PathBuf,
    /// In NumPy's syntax. Each list applies to its own axis [default: everything]
    #[arg(allow_hyphen_values = true)]
    selection: Option<Selection>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the file's extension, or else text]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A line for each row
    Text,
    /// NumPy's file format
    Npy,
    /// Little-endian elements in C order
    Raw,
    /// Nested lists
    Json,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        Self::from_str(if extension == "bin" { "raw" } else { extension }, true).ok()
    }
}

impl Get {
    pub fn run(self, access: &Access) -> Result<()> {
        let values: Values =
            access.array(&self.path)?.read(self.selection.unwrap_or((..).into()))?;
        let format =
            self.format.or(self.output.as_deref().and_then(Format::of)).unwrap_or(Format::Text);
        let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &self.output {
            Some(path) => {
                Box::new(File::create(path).with_context(|| format!("cannot create {path:?}"))?)
            }
            None => Box::new(io::stdout().lock()),
        });
        match format {
            Format::Raw => out.write_all(&values.to_bytes())?,
            Format::Npy => {
                let values = npy::with_fixed_width(values)?;
                npy::write_header(&mut out, values.data_type(), values.shape())?;
                out.write_all(&values.to_bytes())?;
            }
            Format::Text | Format::Json => {
                let mut printer = Printer::new(values.shape(), format == Format::Json);
                printer.print(&mut out, &values)?;
                printer.finish(&mut out)?;
            }
        }
        Ok(out.flush()?)
    }
}
