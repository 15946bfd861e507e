//! libdeflate's decompressor. The `libdeflater` crate does not tell where a stream ends, and so
//! where the next gzip member begins.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use libdeflate_sys::{
    libdeflate_alloc_decompressor, libdeflate_decompressor, libdeflate_free_decompressor,
    libdeflate_gzip_decompress_ex, libdeflate_result_LIBDEFLATE_INSUFFICIENT_SPACE as NO_SPACE,
    libdeflate_result_LIBDEFLATE_SUCCESS as SUCCESS, libdeflate_zlib_decompress_ex,
};

#[derive(Clone, Copy)]
pub(super) enum Wrapper {
    Gzip,
    Zlib,
}

pub(super) enum Inflated {
    /// The checksum of the data matches.
    Whole {
        read: usize,
        written: usize,
    },
    NeedsSpace,
    Invalid,
}

pub(super) struct Decompressor(NonNull<libdeflate_decompressor>);

impl Decompressor {
    /// `None` if there is no memory.
    pub fn new() -> Option<Self> {
        // SAFETY: the call has no preconditions.
        NonNull::new(unsafe { libdeflate_alloc_decompressor() }).map(Self)
    }

    /// Decodes the stream that `input` begins with.
    pub fn inflate(&mut self, wrapper: Wrapper, input: &[u8], output: &mut [u8]) -> Inflated {
        let decompress = match wrapper {
            Wrapper::Gzip => libdeflate_gzip_decompress_ex,
            Wrapper::Zlib => libdeflate_zlib_decompress_ex,
        };
        let mut read = 0;
        let mut written = 0;
        // SAFETY: the decompressor is live and ours alone. Whatever the input holds, libdeflate
        // stays within the two lengths, and it keeps no pointer.
        let result = unsafe {
            decompress(
                self.0.as_ptr(),
                input.as_ptr().cast(),
                input.len(),
                output.as_mut_ptr().cast(),
                output.len(),
                &mut read,
                &mut written,
            )
        };
        match result {
            SUCCESS => Inflated::Whole { read, written },
            NO_SPACE => Inflated::NeedsSpace,
            _ => Inflated::Invalid,
        }
    }
}

impl Drop for Decompressor {
    fn drop(&mut self) {
        // SAFETY: libdeflate allocated it, and it is not used again.
        unsafe { libdeflate_free_decompressor(self.0.as_ptr()) };
    }
}
