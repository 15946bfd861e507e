use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use zarr_array::tools::Progress;
use zarr_array::{Array, Selection, Values};

use crate::access::Access;
use crate::print::Printer;
use crate::progress::with_progress;
use crate::{npy, picture, syntax, table};

/// Read a selection
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit get t.zarr ':, 90, 180'
  zarrkit get t.zarr '[3,1,2], ::2, [0,2]' -o corner.npy
  zarrkit get t.zarr 0 -o first_day.png")]
pub struct Get {
    path: PathBuf,
    /// In NumPy's syntax. Each list applies to its own axis [default: everything]
    #[arg(allow_hyphen_values = true)]
    selection: Option<Selection>,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the file's extension; otherwise table on a terminal, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// How much of the result is held at once
    #[arg(long, value_name = "SIZE", value_parser = syntax::size, default_value = "256MiB")]
    memory: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// The first and last cells of each axis, with their indices
    Table,
    /// A line for each row
    Text,
    /// NumPy's file format
    Npy,
    /// Little-endian elements in C order
    Raw,
    /// Nested lists
    Json,
    /// A picture of two axes
    Png,
}

impl Format {
    /// `None` for a name with no extension, such as `/dev/stdout`.
    fn of(path: &Path) -> Result<Option<Self>> {
        let Some(extension) = path.extension() else { return Ok(None) };
        let extension = extension.to_string_lossy().to_ascii_lowercase();
        Ok(Some(match extension.as_str() {
            "bin" => Self::Raw,
            "txt" => Self::Text,
            "csv" => bail!("there is no CSV format; --format text puts spaces between the values"),
            other => Self::from_str(other, true).map_err(|_| {
                anyhow!("no format has the extension {other:?}; use npy, json, png, txt or bin, or give --format")
            })?,
        }))
    }
}

impl Get {
    pub fn run(self, access: &Access) -> Result<()> {
        let array = access.array(&self.path)?;
        let selection = self.selection.clone().unwrap_or((..).into());
        let shape = array.shape_of(&selection)?;
        let on_screen = self.output.is_none() && io::stdout().is_terminal();
        let format = self.format(on_screen)?;
        let job = Job { array, selection, shape, format, on_screen, memory: self.memory };
        let Some(path) = &self.output else { return job.write(&mut io::stdout().lock()) };
        write_file(path, |out| job.write(out)).with_context(|| format!("cannot write {path:?}"))
    }

    fn format(&self, on_screen: bool) -> Result<Format> {
        let chosen = match (self.format, &self.output) {
            (None, Some(path)) => Format::of(path)?,
            (given, _) => given,
        };
        let format = chosen.unwrap_or(if on_screen { Format::Table } else { Format::Text });
        ensure!(
            !on_screen || matches!(format, Format::Table | Format::Text | Format::Json),
            "that format is binary; use -o FILE or a pipe"
        );
        Ok(format)
    }
}

/// A selection that has been checked, and how to write it.
struct Job {
    array: Array,
    selection: Selection,
    shape: Vec<u64>,
    format: Format,
    on_screen: bool,
    memory: u64,
}

impl Job {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        match self.format {
            Format::Table => table::print(&mut out, &self.array, &self.selection)?,
            Format::Png => picture::write_png(&mut out, &self.array, &self.selection)?,
            Format::Npy if self.array.data_type().size().is_none() => {
                self.write_padded(&mut out)?
            }
            // A progress bar would be drawn over the values.
            _ if self.on_screen => self.stream(&mut out, &|_, _| ())?,
            _ => with_progress(|progress| self.stream(&mut out, progress))?,
        }
        Ok(out.flush()?)
    }

    /// The header needs the longest value, so values of varying length are read at once.
    fn write_padded(&self, out: &mut dyn Write) -> Result<()> {
        let values = npy::with_fixed_width(self.array.read(&self.selection)?)?;
        npy::write_header(out, values.data_type(), &self.shape)?;
        Ok(out.write_all(&values.to_bytes())?)
    }

    fn stream(&self, out: &mut dyn Write, progress: Progress) -> Result<()> {
        if self.format == Format::Npy {
            npy::write_header(out, self.array.data_type(), &self.shape)?;
        }
        let mut printer = matches!(self.format, Format::Text | Format::Json)
            .then(|| Printer::new(&self.shape, self.format == Format::Json));
        let mut done = 0;
        for slab in self.array.read_slabs(&self.selection, self.memory)? {
            let slab: Values = slab?;
            match &mut printer {
                Some(printer) => printer.print(out, &slab)?,
                None => out.write_all(&slab.to_bytes())?,
            }
            done += self.bytes_in(slab.shape());
            progress(done, self.bytes_in(&self.shape));
        }
        if let Some(printer) = printer {
            printer.finish(out)?;
        }
        Ok(())
    }

    fn bytes_in(&self, shape: &[u64]) -> u64 {
        let element_size = self.array.data_type().size().unwrap_or(1) as u64;
        shape.iter().copied().fold(element_size, u64::saturating_mul)
    }
}

/// A file appears only once it is whole. Anything else, such as a pipe or a link, is written in place.
fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return write(&mut File::create(path)?);
    }
    let path = std::path::absolute(path)?;
    let mut file = tempfile::Builder::new()
        .prefix(".zarrkit-")
        .make_in(path.parent().unwrap_or(&path), |path| File::create_new(path))?;
    write(&mut file)?;
    file.persist(path)?;
    Ok(())
}
