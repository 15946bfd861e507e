//! What the library promises beyond zarr-python's bytes.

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
mod real_files;
mod requests;
mod selections;
mod support;
mod tools;
mod zips;
