use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use zarr_array::Selection;

use crate::access::Access;
use crate::picks::Picks;
use crate::picture::{Motif, Picture, Size, Style};

/// Draw an array or an image in the terminal
#[derive(Args)]
#[command(after_help = "Examples:
  zarrkit show cells.ome.zarr --isel z=40
  zarrkit show era.zarr/t --sel time=2024-01-15 --range 250:310

The terminal needs 24-bit colour. By default the picture fits into it.")]
pub struct Show {
    /// The array or OME-Zarr image to draw
    path: PathBuf,
    /// The cells, in NumPy's syntax, such as '0, 10:20, -1' [default: all]
    #[arg(allow_hyphen_values = true, conflicts_with_all = ["sel", "isel"])]
    selection: Option<Selection>,
    #[command(flatten)]
    picks: Picks,
    /// Apply scale_factor and add_offset, which is the default
    #[arg(long)]
    decode: bool,
    /// Draw the numbers as they are stored
    #[arg(long, conflicts_with = "decode")]
    raw: bool,
    #[command(flatten)]
    style: Style,
}

impl Show {
    pub fn run(self, access: &Access) -> Result<()> {
        let Self { path, selection, picks, decode, raw, mut style } = self;
        style.size.get_or_insert_with(Size::of_terminal);
        let motif = Motif { path: &path, selection, picks: picks.all(), decodes: decode || !raw };
        let mut out = BufWriter::new(io::stdout().lock());
        Picture::draw(access, motif, &style)?.print(&mut out)?;
        Ok(out.flush()?)
    }
}
