//! The large buffers that jobs share. They belong to the process, so this test has one of its own.

use zarr_codec::{Buffer, Reuse};

/// Whether the buffer that this gets has been here before. A new one is zeros.
fn gets_a_used_buffer() -> bool {
    let mut buffer = Buffer::with_len(8 << 20).unwrap();
    std::mem::replace(&mut buffer[0], 1) == 1
}

#[test]
fn a_job_keeps_its_buffers_when_another_ends_but_not_for_ever() {
    let job = Reuse::begin();
    assert!(!gets_a_used_buffer());
    drop(Reuse::begin());
    assert!(gets_a_used_buffer());
    (0..1000).for_each(|_| drop(Reuse::begin()));
    assert!(!gets_a_used_buffer());
    assert!(gets_a_used_buffer());
    drop(job);
    assert!(!gets_a_used_buffer());
}
