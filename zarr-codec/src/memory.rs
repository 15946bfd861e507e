//! Large allocations.
#![allow(unsafe_code)]

use crate::{Error, Result};

/// `count` zeros, or an error if the allocator refuses.
///
/// Large blocks come from the kernel untouched. On Linux they are marked for huge pages, because
/// page faults otherwise dominate large reads.
pub fn zeroed<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>> {
    let bytes = count as u128 * size_of::<T>() as u128;
    #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
    let mut zeros =
        bytemuck::allocation::try_zeroed_vec(count).map_err(|()| Error::OutOfMemory { bytes })?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(&mut zeros);
    Ok(zeros)
}

#[cfg(target_os = "linux")]
fn advise_huge_pages<T>(block: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = block.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(block).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `block`, and this advice changes no contents.
        // A kernel without huge pages refuses it, which is harmless.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}
