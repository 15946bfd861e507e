//! Shows, through public APIs only, that zarrkit agrees with zarr-python and loses nothing.
//!
//! A [`Case`] is a series of operations and the store that zarr-python left after them.
//! `generator/` makes the cases in `fixtures/`, and nothing in them comes from zarrkit.
//! The checks put requests to an [`Adapter`]: [`Zarrkit`], or any library in a [`Process`].

mod adapter;
mod case;
mod checks;
mod json;
mod process;
pub mod servers;
mod site;
mod zarrkit;

pub use adapter::{Adapter, Miss, Verdict};
pub use case::{Case, sha256};
pub use checks::Written;
pub use process::Process;
pub use site::Medium;
pub use zarrkit::Zarrkit;

/// A failed check, or an error from the code under test.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Compiles and runs the code in the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../../docs/moving.md")]
    struct Moving;
    #[doc = include_str!("../../docs/views.md")]
    struct Views;
    #[doc = include_str!("../../docs/extending.md")]
    struct Extending;
}

/// The same for the last release's manual and examples.
#[cfg(doctest)]
mod released {
    #[doc = include_str!("../released/README.md")]
    struct Readme;
    #[doc = include_str!("../released/docs/guide.md")]
    struct Guide;
    #[doc = include_str!("../released/docs/extending.md")]
    struct Extending;
    #[doc = include_str!("../released/examples.md")]
    struct Examples;
}
