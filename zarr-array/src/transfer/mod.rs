//! Moves bytes that are not decoded, in requests and in memory of a bounded size.

mod fetch;
mod spill;
mod store;

pub(crate) use self::fetch::{Lent, Pinned, same_object};
pub(crate) use self::spill::Spill;
pub(crate) use self::store::{
    MEMORY_OF_AN_UPLOAD, Sources, Target, copy_object, memory_to_store, store_pieces,
};
