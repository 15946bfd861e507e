//! Lists the variables of a NetCDF or HDF5 file, on a disk or at a URL.

use zarr_array::{Group, Node, Result};

fn main() -> Result<()> {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/netcdf4.nc");
    let path = std::env::args().nth(1).unwrap_or(sample.into());
    let root = Group::open(zarr_netcdf::open(path, &Default::default())?)?;
    for (name, node) in root.walk()? {
        match node {
            Ok(Node::Array(array)) => println!("{name}: {} {:?}", array.data_type(), array.shape()),
            Ok(Node::Group(_)) => println!("{name}/"),
            Err(refusal) => println!("{name}: {refusal}"),
        }
    }
    Ok(())
}
