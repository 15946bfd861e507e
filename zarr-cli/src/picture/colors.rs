//! From numbers to colours.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use zarr_image::Image;

use super::view::View;

pub const PRIMARIES: [[u8; 3]; 3] = [[255, 0, 0], [0, 255, 0], [0, 0, 255]];
const MIXTURES: [[u8; 3]; 3] = [[255, 0, 255], [0, 255, 255], [255, 255, 0]];
const WHITE: [u8; 3] = [255; 3];

/// The colour of a band that has none of its own.
pub fn nth_of(band: u64, count: u64) -> [u8; 3] {
    if count == 1 { WHITE } else { [PRIMARIES, MIXTURES].as_flattened()[band as usize % 6] }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Colormap {
    Viridis,
    Magma,
    Inferno,
    Plasma,
    Cividis,
    Turbo,
    #[value(alias = "grey")]
    Gray,
    // From red through white to blue, for differences.
    Rdbu,
    // A colour for each whole number, and none for 0.
    Labels,
}

pub enum Palette {
    Gradient(colorous::Gradient),
    /// A ramp from black to this colour.
    Tint([u8; 3]),
    Labels,
}

impl Palette {
    pub fn for_bands(view: &View, colormap: Option<Colormap>) -> Result<Vec<Self>> {
        let is_single = view.band_count() == 1;
        ensure!(is_single || colormap.is_none(), "--colormap is for one channel; select one");
        let usual = match &view.image {
            None if is_single => Some(Colormap::Viridis),
            image if is_single && image.as_ref().is_some_and(Image::is_labels) => {
                Some(Colormap::Labels)
            }
            _ => None,
        };
        Ok(match colormap.or(usual) {
            Some(colormap) => vec![colormap.into()],
            None => view.band_colors().into_iter().map(Self::Tint).collect(),
        })
    }

    /// Adds the light of one band to `pixels`. Numbers that are not finite add nothing.
    pub fn add(&self, numbers: &[f64], range: Range, pixels: &mut [[u8; 4]]) {
        let (low, high) = range.ends(numbers);
        for (&number, pixel) in numbers.iter().zip(pixels).filter(|(number, _)| number.is_finite())
        {
            // Halved, so that the difference of the largest floats is finite.
            let fraction = (number / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
            let fraction = if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) };
            let Some(color) = self.color(number, fraction) else { continue };
            for (sum, part) in pixel.iter_mut().zip(color) {
                *sum = sum.saturating_add(part);
            }
            pixel[3] = 255;
        }
    }

    fn color(&self, number: f64, fraction: f64) -> Option<[u8; 3]> {
        match self {
            Self::Gradient(gradient) => Some(gradient.eval_continuous(fraction).into_array()),
            Self::Tint(color) => Some(color.map(|part| (f64::from(part) * fraction).round() as u8)),
            Self::Labels if number == 0.0 => None,
            Self::Labels => {
                // Steps of the golden ratio keep neighbouring numbers far apart.
                let turn = (number as i128 as u32).wrapping_mul(0x9e37_79b9);
                let turn = f64::from(turn) / f64::from(u32::MAX);
                Some(colorous::SINEBOW.eval_continuous(turn).into_array())
            }
        }
    }
}

impl From<Colormap> for Palette {
    fn from(colormap: Colormap) -> Self {
        Self::Gradient(match colormap {
            Colormap::Viridis => colorous::VIRIDIS,
            Colormap::Magma => colorous::MAGMA,
            Colormap::Inferno => colorous::INFERNO,
            Colormap::Plasma => colorous::PLASMA,
            Colormap::Cividis => colorous::CIVIDIS,
            Colormap::Turbo => colorous::TURBO,
            Colormap::Rdbu => colorous::RED_BLUE,
            Colormap::Gray => return Self::Tint(WHITE),
            Colormap::Labels => return Self::Labels,
        })
    }
}

/// The values at the two ends of the colours. If the first is the higher, the colours are inverted.
#[derive(Clone, Copy, PartialEq)]
pub struct Range(End, End);

#[derive(Clone, Copy, PartialEq)]
enum End {
    Value(f64),
    Percentile(f64),
}

impl Range {
    pub const USUAL: Self = Self(End::Percentile(1.0), End::Percentile(99.0));
    pub const BYTES: Self = Self(End::Value(0.0), End::Value(255.0));

    fn ends(self, numbers: &[f64]) -> (f64, f64) {
        let mut finite =
            Vec::from_iter(numbers.iter().copied().filter(|number| number.is_finite()));
        let (low, high) = (self.0.among(&mut finite), self.1.among(&mut finite));
        if low != high {
            return (low, high);
        }
        // Both percentiles fall on the background, as with a few objects on an even one.
        finite.retain(|&number| number != low);
        let (own_low, own_high) = (self.0.among(&mut finite), self.1.among(&mut finite));
        (low.min(own_low), high.max(own_high))
    }
}

impl End {
    /// A percentile is rounded towards the median, so that a small picture sheds its outlier too.
    fn among(self, numbers: &mut [f64]) -> f64 {
        let percent = match self {
            Self::Value(value) => return value,
            Self::Percentile(percent) => percent,
        };
        let Some(last) = numbers.len().checked_sub(1) else { return f64::NAN };
        let place = last as f64 * percent / 100.0;
        let place = match percent < 50.0 {
            true => (place.ceil() as usize).min(last / 2),
            false => (place.floor() as usize).max(last.div_ceil(2)),
        };
        *numbers.select_nth_unstable_by(place, f64::total_cmp).1
    }
}

impl FromStr for Range {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (low, high) =
            text.split_once(':').or(text.split_once(',')).context("expected LOW:HIGH")?;
        let range = Self(end(low, Self::USUAL.0)?, end(high, Self::USUAL.1)?);
        ensure!(range.0 != range.1, "its ends are equal");
        Ok(range)
    }
}

fn end(text: &str, usual: End) -> Result<End> {
    let number = |text: &str| {
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.with_context(|| format!("{text:?} is not a number"))
    };
    let Some(percent) = text.trim().strip_suffix('%') else {
        return if text.trim().is_empty() { Ok(usual) } else { number(text).map(End::Value) };
    };
    let percent = number(percent)?;
    ensure!((0.0..=100.0).contains(&percent), "a percentile is from 0% to 100%");
    Ok(End::Percentile(percent))
}
