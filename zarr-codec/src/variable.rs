//! Decoded chunks of variable-length elements: each is a little-endian `u32` length and its bytes.
//!
//! ```
//! use zarr_codec::variable;
//!
//! let elements: [&[u8]; 2] = [b"ab", b""];
//! let mut packed = vec![0; variable::packed_len(&elements)];
//! variable::pack(&elements, &mut packed)?;
//! assert_eq!(packed, b"\x02\0\0\0ab\0\0\0\0");
//! assert_eq!(variable::unpack(&packed, 2)?, elements);
//! # Ok::<(), zarr_codec::Fault>(())
//! ```

use crate::Fault;

pub(crate) const PREFIX: usize = 4;

/// The `count` elements in `packed`. Fails if they are not exactly all of it.
pub fn unpack(packed: &[u8], count: usize) -> Result<Vec<&[u8]>, Fault> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(count.min(packed.len() / PREFIX))?;
    for_each(packed, count, |_, element| {
        elements.push(element);
        Ok(())
    })?;
    Ok(elements)
}

/// As [`unpack`], with no list. `visit` is also given each element's number.
pub(crate) fn for_each<'a>(
    mut packed: &'a [u8],
    count: usize,
    mut visit: impl FnMut(usize, &'a [u8]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    for at in 0..count {
        let Some((element, rest)) = split_first(packed) else {
            return Err(format!("element {at} of {count} is cut short").into());
        };
        visit(at, element)?;
        packed = rest;
    }
    if packed.is_empty() {
        Ok(())
    } else {
        Err(format!("{} bytes follow the last element", packed.len()).into())
    }
}

fn split_first(packed: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = packed.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

/// The length of the packed form of `elements`.
pub fn packed_len(elements: &[&[u8]]) -> usize {
    elements.iter().fold(0, |sum, element| sum.saturating_add(PREFIX + element.len()))
}

/// Packs `elements` into `output`, which is [`packed_len`] bytes long.
pub fn pack(elements: &[&[u8]], mut output: &mut [u8]) -> Result<(), Fault> {
    use std::io::Write;
    for element in elements {
        let length = u32::try_from(element.len()).map_err(|_| "an element is 4 GiB or longer")?;
        output.write_all(&length.to_le_bytes())?;
        output.write_all(element)?;
    }
    Ok(())
}
