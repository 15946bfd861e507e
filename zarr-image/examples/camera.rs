//! Records a time series of a drifting spot, with its pyramid.
//! The image is in the folder that is given, or else in memory.

use zarr_array::store::MemoryStore;
use zarr_array::{DataType, IntoLocation, Location, StreamOptions};
use zarr_image::{Image, ImageOptions, Scale};

const SIDE: u64 = 512;

fn main() -> zarr_array::Result<()> {
    let target = match std::env::args().nth(1) {
        Some(path) => path.into_location()?,
        None => Location::new(MemoryStore::default()),
    };
    let mut options = ImageOptions::default();
    options.axes = Some("tyx".into());
    options.scale = Some(Scale::ByAxis(vec![0.65, 0.65]));
    options.unit = Some("micrometer".into());
    let image = Image::create(&target, [0, SIDE, SIDE], DataType::UInt16, &options)?;

    let mut stream = image.stream(&StreamOptions::default())?;
    for time in 0..10 {
        let brightness = |cell: u64| {
            let distance = (cell / SIDE).abs_diff(200) + (cell % SIDE).abs_diff(100 + 30 * time);
            1000_u64.saturating_sub(10 * distance) as u16
        };
        stream.push(Vec::from_iter((0..SIDE * SIDE).map(brightness)))?;
    }
    stream.finish()?;

    for level in Image::open(&target)?.levels() {
        println!("{}: shape {:?}, scale {:?}", level.path, level.array.shape(), level.scale);
    }
    Ok(())
}
