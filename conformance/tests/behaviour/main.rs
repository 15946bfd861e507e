//! What the library promises beyond zarr-python's bytes.

mod complete_copies;
mod conversions;
mod corpus;
mod creation;
mod damage;
mod differences;
mod elements;
mod extending;
mod faults;
mod fuzzing;
mod groups;
mod growth;
mod handles;
mod limits;
mod model;
mod odd_metadata;
mod real_files;
mod registry;
mod remembering;
mod requests;
mod selections;
mod shapes;
mod streams;
mod support;
mod tools;
mod zips;
