//! Moves bytes that are not decoded, in requests and in memory of a bounded size.

mod fetch;
mod spill;
mod store;

pub use self::fetch::Pinned;
pub(crate) use self::fetch::{Lent, same_object};
pub use self::spill::Spill;
pub use self::store::{MEMORY_OF_AN_UPLOAD, Sources};
pub(crate) use self::store::{Target, memory_to_store, store_pieces};
