//! Shows, through public APIs only, that zarrkit agrees with zarr-python and loses nothing.
//!
//! A [`Case`] is a series of operations and the store that zarr-python left after them.
//! `generator/` makes the cases in `fixtures/`, and nothing in them comes from zarrkit.

mod case;
mod replay;
pub mod servers;

pub use case::{Case, sha256};

/// A failed check, or an error from the code under test.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../docs/extending.md")]
    struct Extending;
}
