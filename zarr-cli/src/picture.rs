//! Draws a selection of two axes.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use zarr_array::{Array, DataType, Selection, Values};

const MOST_PIXELS: u64 = 1 << 27;

/// One pixel for each cell, coloured from the lowest finite value to the highest. Others are clear.
pub fn write_png(out: &mut dyn Write, array: &Array, selection: &Selection) -> Result<()> {
    let data_type = array.data_type();
    let shape = array.shape_of(selection)?;
    let [height @ (1..), width @ (1..)] = shape[..] else {
        bail!("a picture needs two axes with cells, and the selection has the shape {shape:?}")
    };
    ensure!(
        height.saturating_mul(width) <= MOST_PIXELS,
        "{height} by {width} pixels are too many; give the selection steps, such as '::10, ::10'"
    );
    ensure!(
        data_type.load(&data_type.default_element()).is_some(),
        "a picture needs real numbers, not {data_type}"
    );

    let values: Values = array.read(selection)?;
    let numbers = || values.elements().map(|element| finite_number(data_type, element));
    let mut low = f64::MAX;
    let mut high = f64::MIN;
    for number in numbers().flatten() {
        low = low.min(number);
        high = high.max(number);
    }
    let pixels = Vec::from_iter(numbers().flat_map(|number| pixel(number, low, high)));

    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}

fn finite_number(data_type: &DataType, element: &[u8]) -> Option<f64> {
    let number = data_type.load(element)?.to_f64();
    number.is_finite().then_some(number)
}

fn pixel(number: Option<f64>, low: f64, high: f64) -> [u8; 4] {
    let Some(number) = number else { return [0; 4] };
    let fraction = if high > low { (number - low) / (high - low) } else { 0.0 };
    let colour = colorous::VIRIDIS.eval_continuous(fraction);
    [colour.r, colour.g, colour.b, 255]
}
