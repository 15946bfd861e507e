use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use zarr_array::{Monitor, Selection};

use crate::access::Access;
use crate::picks::Picks;
use crate::picture::{Motif, Picture, Style};
use crate::print::Printer;
use crate::progress::with_progress;
use crate::reading::Reading;
use crate::{csv, npy, syntax, table};

/// Print values, or save them as CSV, .npy, JSON or a picture
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit get t.zarr ':, 90, 180'
  zarrkit get t.zarr '[3,1,2], ::2, [0,2]' -o corner.npy
  zarrkit get t.zarr 0 -o first_day.png
  zarrkit get cells.ome.zarr --isel z=40 --size 800 -o plane.png
  zarrkit get era.zarr/t --sel time=2024-01,lat=47.9,lon=351 -o point.csv

Each list in a selection applies to its own axis. The format follows the extension of -o.
Otherwise it is a table on a terminal, which shows only the ends of each axis, and text in a pipe.")]
pub struct Get {
    /// The array to read. For a picture it may be an OME-Zarr image
    path: PathBuf,
    /// The cells, in NumPy's syntax, such as '0, 10:20, -1' [default: all]
    #[arg(allow_hyphen_values = true, conflicts_with_all = ["sel", "isel"])]
    selection: Option<Selection>,
    #[command(flatten)]
    picks: Picks,
    /// Unpack values, with NaN for missing ones [default for table, csv and png]
    #[arg(long)]
    decode: bool,
    /// Give the numbers as they are stored [default for the other formats]
    #[arg(long, conflicts_with = "decode")]
    raw: bool,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output's format
    #[arg(long)]
    format: Option<Format>,
    /// How much of the result is held at once
    #[arg(long, value_name = "SIZE", value_parser = syntax::size, default_value = "256MiB")]
    memory: u64,
    #[command(flatten)]
    style: Style,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Text,
    Npy,
    Raw,
    Json,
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
            other => Self::from_str(other, true).map_err(|_| {
                anyhow!("no format has the extension {other:?}; use npy, csv, json, png, txt or bin, or give --format")
            })?,
        }))
    }
}

impl Get {
    pub fn run(self, access: &Access) -> Result<()> {
        let on_screen = self.output.is_none() && io::stdout().is_terminal();
        let format = self.format(on_screen)?;
        let picks = self.picks.all();
        let is_for_people = matches!(format, Format::Table | Format::Csv | Format::Png);
        let decodes = self.decode || (is_for_people && !self.raw);
        if format == Format::Png {
            let selection = self.selection.clone();
            let motif = Motif { path: &self.path, selection, picks, decodes };
            let picture = Picture::draw(access, motif, &self.style)?;
            return self.deliver(|out| picture.write_png(out));
        }
        ensure!(self.style == Style::default(), "--range, --colormap and --size are for a PNG");
        let array = access.array(&self.path)?;
        let mut reading = match format {
            _ if !picks.is_empty() => Reading::with_coordinates(&array)?,
            Format::Csv => Reading::with_coordinates(&array)?,
            Format::Table => Reading::for_display(&array, &picks)?,
            _ => Reading::alone(&array),
        };
        reading.select(self.selection.clone(), &picks)?;
        reading.decodes = decodes;
        let shape = array.shape_of(&reading.selection)?;
        let job = Job { reading, shape, format, on_screen, memory: self.memory };
        self.deliver(|out| job.write(out))
    }

    fn deliver(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            write(&mut out)?;
            Ok(out.flush()?)
        };
        let Some(path) = &self.output else { return buffered(&mut io::stdout().lock()) };
        write_file(path, buffered).with_context(|| format!("cannot write {path:?}"))
    }

    fn format(&self, on_screen: bool) -> Result<Format> {
        let chosen = match (self.format, &self.output) {
            (None, Some(path)) => Format::of(path)?,
            (given, _) => given,
        };
        let format = chosen.unwrap_or(if on_screen { Format::Table } else { Format::Text });
        ensure!(
            !on_screen
                || matches!(format, Format::Table | Format::Csv | Format::Text | Format::Json),
            "that format is binary; use -o FILE or a pipe"
        );
        Ok(format)
    }
}

/// A selection that has been checked, and how to write it.
struct Job {
    reading: Reading,
    shape: Vec<u64>,
    format: Format,
    on_screen: bool,
    memory: u64,
}

impl Job {
    fn write(&self, out: &mut dyn Write) -> Result<()> {
        match self.format {
            Format::Table => table::print(out, &self.reading),
            Format::Npy if self.reading.array().data_type().size().is_none() => {
                self.write_padded(out)
            }
            // A progress bar would be drawn over the values.
            _ if self.on_screen => self.stream(out),
            _ => with_progress(|| self.stream(out)),
        }
    }

    /// The header needs the longest value, so values of varying length are read at once.
    fn write_padded(&self, out: &mut dyn Write) -> Result<()> {
        let stored = self.reading.array().read(&self.reading.selection)?;
        let values = npy::with_fixed_width(self.reading.decoded(stored)?)?;
        npy::write_header(out, values.data_type(), &self.shape)?;
        Ok(out.write_all(&values.to_bytes())?)
    }

    fn stream(&self, out: &mut dyn Write) -> Result<()> {
        let progress = &Monitor::current().unwrap_or_default();
        progress.expect(self.reading.bytes_in(&self.shape));
        progress.uncounted(|| self.write_slabs(out, progress))
    }

    fn write_slabs(&self, out: &mut dyn Write, progress: &Monitor) -> Result<()> {
        if self.format == Format::Csv {
            return csv::write(out, &self.reading, self.memory, progress);
        }
        let data_type = self.reading.data_type()?;
        if self.format == Format::Npy {
            npy::write_header(out, &data_type, &self.shape)?;
        }
        // A slab is there twice while it is decoded, and may then be eight times as large.
        let memory = if self.reading.decodes { self.memory / 9 } else { self.memory };
        let mut printer = matches!(self.format, Format::Text | Format::Json)
            .then(|| Printer::new(&self.shape, self.format == Format::Json));
        for slab in self.reading.array().read_slabs(&self.reading.selection, memory)? {
            let slab = slab?;
            let bytes = self.reading.bytes_in(slab.shape());
            match &mut printer {
                Some(printer) => printer.print(out, &self.reading.for_people(slab)?)?,
                None => out.write_all(&self.reading.decoded(slab)?.to_bytes())?,
            }
            progress.advance(bytes);
        }
        if let Some(printer) = printer {
            printer.finish(out)?;
        }
        Ok(())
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
