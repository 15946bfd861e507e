//! The C functions that have no safe wrapper. None shares state between threads.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

use super::Blosc;
use crate::Fault;

// `lz4-sys` and `blosc-src` build these, but do not declare them.
unsafe extern "C" {
    fn LZ4_decompress_safe_partial(
        input: *const c_char,
        output: *mut c_char,
        input_len: c_int,
        needed: c_int,
        output_len: c_int,
    ) -> c_int;

    fn blosclz_decompress(
        input: *const c_void,
        input_len: c_int,
        output: *mut c_void,
        output_len: c_int,
    ) -> c_int;
}

fn len(bytes: &[u8]) -> Option<c_int> {
    bytes.len().try_into().ok()
}

/// Gives the number of bytes written, if they fit.
pub(super) fn compress_lz4(input: &[u8], space: &mut [u8], acceleration: c_int) -> Option<usize> {
    let room = len(space)?;
    // SAFETY: both pointers come with the lengths of their slices.
    let written = unsafe {
        lz4_sys::LZ4_compress_fast(
            input.as_ptr().cast(),
            space.as_mut_ptr().cast(),
            len(input)?,
            room,
            acceleration,
        )
    };
    usize::try_from(written).ok().filter(|&written| written > 0)
}

/// Gives the number of bytes written, unless the stream is damaged. It stops after `needed` bytes.
pub(super) fn decompress_lz4(input: &[u8], space: &mut [u8], needed: usize) -> Option<usize> {
    let room = len(space)?;
    let needed = len(space.get(..needed)?)?;
    let from = input.as_ptr().cast();
    let to = space.as_mut_ptr().cast();
    // SAFETY: both pointers come with the lengths of their slices, within which these two functions
    // stay for any input.
    let written = unsafe {
        if needed < room {
            LZ4_decompress_safe_partial(from, to, len(input)?, needed, room)
        } else {
            lz4_sys::LZ4_decompress_safe(from, to, len(input)?, room)
        }
    };
    written.try_into().ok()
}

/// Gives the number of bytes written, which is 0 if the stream is damaged.
pub(super) fn decompress_blosclz(input: &[u8], space: &mut [u8]) -> Option<usize> {
    let room = len(space)?;
    // SAFETY: both pointers come with the lengths of their slices, as when c-blosc itself passes
    // this function a stream from an untrusted frame.
    let written = unsafe {
        blosclz_decompress(input.as_ptr().cast(), len(input)?, space.as_mut_ptr().cast(), room)
    };
    written.try_into().ok()
}

/// Has c-blosc write a whole frame, and gives its length.
pub(super) fn compress_frame(
    settings: &Blosc,
    input: &[u8],
    space: &mut [u8],
) -> Result<usize, Fault> {
    // SAFETY: both pointers come with the lengths of their slices, and the name ends in NUL.
    let written = unsafe {
        blosc_src::blosc_compress_ctx(
            settings.level,
            settings.shuffle,
            settings.type_size,
            input.len(),
            input.as_ptr().cast(),
            space.as_mut_ptr().cast(),
            space.len(),
            settings.compressor.as_ptr(),
            settings.block_size,
            1,
        )
    };
    if written > 0 { Ok(written as usize) } else { Err(format!("Blosc error {written}").into()) }
}

/// What c-blosc makes of a frame that should hold `len` bytes.
#[cfg(test)]
pub(super) fn decompress_frame(frame: &[u8], len: usize) -> Option<Vec<u8>> {
    let mut stated = 0;
    let mut output = vec![0; len];
    // SAFETY: the pointers come with the lengths of their slices, and c-blosc documents that it
    // stays within a frame that passed its check.
    let is_decoded = unsafe {
        blosc_src::blosc_cbuffer_validate(frame.as_ptr().cast(), frame.len(), &mut stated) == 0
            && stated == len
            && blosc_src::blosc_decompress_ctx(
                frame.as_ptr().cast(),
                output.as_mut_ptr().cast(),
                len,
                1,
            ) == len as c_int
    };
    is_decoded.then_some(output)
}
