//! What only a store on a disk needs.

use crate::{ByteRange, LockOptions, Result, Store, Version};

/// A store whose writes a power cut can undo, and whose reads gain from hints.
/// [`Store::as_disk`] must return it.
pub trait Disk: Store {
    /// Waits until a power cut can no longer undo what was last stored or deleted under `keys`.
    fn sync(&self, keys: &[String]) -> Result<()>;

    /// False for scratch data, where [`sync`](Self::sync) does nothing.
    fn needs_sync(&self) -> bool {
        true
    }

    /// Says that [`sync`](Self::sync) will be asked for `key`. It does not wait, and reports no error.
    fn start_sync(&self, _key: &str) {}

    /// Whether a write to `key` is likely to wait for the disk or for a file server. More writes than
    /// there are cores should then be under way.
    fn write_waits(&self, _key: &str) -> bool {
        false
    }

    /// How many reads have had to wait for the disk. While this grows,
    /// [`read_ahead`](Self::read_ahead) is worth its cost.
    fn stalls(&self) -> u64 {
        0
    }

    /// Says that these bytes will be read soon. It does not wait for them, and reports no error.
    fn read_ahead(&self, _key: &str, _range: ByteRange, _version: Option<&Version>) {}

    /// The keys under `folder` whose lock files a crashed writer has left.
    fn leftover_locks(&self, _folder: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Removes what deleted objects leave under `folder`: empty folders and leftover lock files.
    fn tidy(&self, _folder: &str, _options: LockOptions) -> Result<()> {
        Ok(())
    }
}
