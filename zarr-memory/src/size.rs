//! Sizes as people write them.

/// The bytes in a size such as `512MiB` or `1.5 GB`. `kB` is 1000 bytes, and `k` and `KiB` are 1024.
/// `None` if the text is no size.
///
/// ```
/// assert_eq!(zarr_memory::parse_size("2 KiB"), Some(2048));
/// assert_eq!(zarr_memory::parse_size("-1"), None);
/// ```
pub fn parse_size(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let bytes = number.trim().parse::<f64>().ok()? * unit_size(unit)?;
    (bytes >= 0.0).then_some(bytes as u64)
}

fn unit_size(unit: &str) -> Option<f64> {
    let unit = unit.trim().to_ascii_lowercase();
    let prefix = unit.trim_end_matches('b');
    let base: f64 = if prefix.len() == 1 && unit.len() == 2 { 1000.0 } else { 1024.0 };
    let letter = prefix.trim_end_matches('i');
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == letter)?;
    Some(base.powi(power as i32))
}
