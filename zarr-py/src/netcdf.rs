//! What a NetCDF file says beyond its Zarr documents, for `_netcdf.py`.

use zarr_array::meta::ByteOrder;
use zarr_array::{DataType, Json};
use zarr_netcdf::Details;

pub fn to_json(details: &Details) -> Json {
    let numpy = |data_type: &DataType| match data_type {
        DataType::String => "str".into(),
        other => other.to_numpy(&ByteOrder::Little),
    };
    let attributes = details.attributes.iter().filter_map(|it| {
        Some(vec![it.name.as_str().into(), it.value.clone(), numpy(it.data_type.as_ref()?)])
    });
    let dimensions = details.dimensions.iter().map(|(name, length)| (name.as_str(), *length));
    Json::object([
        ("attributes", attributes.collect()),
        ("members", details.members.clone().into()),
        ("unlimited", details.unlimited.clone().into()),
        ("dims", dimensions.clone().map(|(name, _)| name).collect()),
        ("shape", dimensions.map(|(_, length)| length).collect()),
        ("dtype", details.data_type.as_ref().map(numpy).into()),
        ("is_beyond_netcdf", details.is_beyond_netcdf.into()),
    ])
}
