//! Turns a file of packed samples into numbers, when the type is known only at run time.
//!
//! `cargo run -p zarr-values --example raw_samples -- samples.raw int16`
//!
//! With no arguments it makes up a few samples.

use zarr_values::{DataType, Values};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (bytes, data_type) = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [path, data_type] => (std::fs::read(path)?, data_type.parse()?),
        _ => {
            let samples = Values::new(DataType::Int16, &[4], [-300_i16, 0, 120, 500])?;
            (samples.to_bytes().into_owned(), DataType::Int16)
        }
    };
    let size = data_type.size().ok_or("the samples must have a fixed size")?;
    let count = (bytes.len() / size) as u64;
    let samples = Values::from_bytes(data_type, &[count], bytes)?;

    match samples.clone().cast::<Vec<u8>>() {
        Ok(_) => println!("All samples would fit uint8"),
        Err(error) => println!("{error}"),
    }
    let numbers: Vec<f64> = samples.cast()?;
    println!("The mean of {count} samples is {}", numbers.iter().sum::<f64>() / count as f64);
    Ok(())
}
