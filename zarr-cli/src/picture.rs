//! Draws a selection of two axes.

use std::io::Write;

use anyhow::{Result, bail, ensure};
use zarr_array::{Array, Selection, Values};

const MOST_PIXELS: u64 = 1 << 27;

/// One pixel for each cell, coloured from the lowest finite value to the highest. Others are clear.
pub fn write_png(out: &mut dyn Write, array: &Array, selection: &Selection) -> Result<()> {
    let (data_type, shape) = (array.data_type(), array.shape_of(selection)?);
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
    let numbers = || {
        values.elements().map(|element| {
            data_type
                .load(element)
                .map(|number| number.to_f64())
                .filter(|number| number.is_finite())
        })
    };
    let (low, high) = numbers()
        .flatten()
        .fold((f64::MAX, f64::MIN), |(low, high), number| (low.min(number), high.max(number)));
    let colour = |number: f64| {
        let (red, green, blue) = colorous::VIRIDIS
            .eval_continuous(if high > low { (number - low) / (high - low) } else { 0.0 })
            .as_tuple();
        [red, green, blue, 255]
    };
    let mut encoder = png::Encoder::new(out, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&Vec::from_iter(
        numbers().flat_map(|number| number.map_or([0; 4], colour)),
    ))?;
    Ok(writer.finish()?)
}
