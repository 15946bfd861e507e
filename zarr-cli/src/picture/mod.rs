//! Draws two axes of an array or an image.

mod cells;
mod colors;
mod compass;
mod terminal;
mod view;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use zarr_array::{DataType, Node, Selection};
use zarr_dataset::Pick;
use zarr_image::Image;

use self::colors::{Colormap, Palette, Range};
use self::view::View;
use crate::access::Access;

const MOST_PIXELS: u64 = 1 << 27;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Pictures")]
pub struct Style {
    /// The values at the ends of the colour scale, such as 100:4000 or 0:99.9% [default: 1%:99%]
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true)]
    range: Option<Range>,
    /// The colours [default: viridis, or an image's own]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    colormap: Option<Colormap>,
    /// Shrink to at most this many pixels, such as 512 or 800x600
    #[arg(long, value_name = "PIXELS")]
    pub size: Option<Size>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub width: u64,
    pub height: u64,
}

impl std::str::FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (width, height) = text.split_once(['x', 'X', '×', ',']).unwrap_or((text, text));
        let pixels = |text: &str| {
            let number = text.trim().parse().ok().filter(|&number| number > 0);
            number.context("expected pixels, such as 512 or 800x600")
        };
        Ok(Self { width: pixels(width)?, height: pixels(height)? })
    }
}

impl Size {
    /// This size, shrunk to fit in `most` with the same proportions.
    fn within(self, most: Self) -> Self {
        let shrinkage = |own: u64, most: u64| own as f64 / most as f64;
        let factor = shrinkage(self.width, most.width).max(shrinkage(self.height, most.height));
        let shrunk = |length: u64| ((length as f64 / factor).round() as u64).clamp(1, length);
        Self { width: shrunk(self.width), height: shrunk(self.height) }
    }
}

/// What is drawn: a node, and a selection in it.
pub struct Motif<'a> {
    pub path: &'a Path,
    pub selection: Option<Selection>,
    pub picks: Vec<Pick>,
    pub decodes: bool,
}

/// Red, green, blue and opacity, row by row.
pub struct Picture {
    size: Size,
    pixels: Vec<[u8; 4]>,
}

impl Picture {
    pub fn draw(access: &Access, motif: Motif, style: &Style) -> Result<Self> {
        let mut view = match access.node(motif.path)? {
            Node::Array(array) => View::of_array(&array, motif)?,
            Node::Group(group) => View::of_image(Image::open(group.location())?, motif)?,
        };
        // Bytes with a missing value would decode to floats, and no longer count as a photograph.
        if view.reading.decodes && *view.reading.array().data_type() == DataType::UInt8 {
            let variable = view.reading.variable();
            view.reading.decodes =
                variable.is_packed()? || variable.stored_type() != DataType::UInt8;
        }
        let size = style.size.map_or(view.size(), |most| view.size().within(most));
        let Size { width, height } = size;
        ensure!(
            height.saturating_mul(width) <= MOST_PIXELS,
            "{height} by {width} pixels are too many; give a --size"
        );
        view.shrink(size);

        let palettes = Palette::for_bands(&view, style.colormap)?;
        let usual = if view.is_photograph() { Range::BYTES } else { Range::USUAL };
        let mut pixels = vec![[0; 4]; (width * height) as usize];
        for (band, palette) in palettes.iter().enumerate() {
            palette.add(&view.read(band)?, style.range.unwrap_or(usual), &mut pixels);
        }
        Ok(Self { size, pixels })
    }

    pub fn write_png(&self, out: &mut dyn Write) -> Result<()> {
        let mut encoder = png::Encoder::new(out, self.size.width as u32, self.size.height as u32);
        encoder.set_color(png::ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}
