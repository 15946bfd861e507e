//! Runs a job on zarrkit: `default`, `inexact` with `exact_bytes` off, or `no_sync`. Or times its `floor`.
//! `ours describe` generates the arrays and lists the workloads.

use std::io::Read;

use benches::job::{Digest, Job, Work, timed, timed_in_a_loop};
use benches::{Result, arrays, workloads};
use zarr_array::codec::zeroed;
use zarr_array::ndarray::{ArrayD, ShapeBuilder};
use zarr_array::store::{LocalStore, MemoryStore};
use zarr_array::{Array, DataType, IntoLocation, Selection, Values, s};

fn main() -> Result<()> {
    if std::env::args().nth(1).is_some_and(|argument| argument == "describe") {
        return describe();
    }
    let job = Job::receive()?;
    let location = match job.variant.as_str() {
        #[cfg(unix)]
        "floor" => return benches::floor::run(&job),
        "no_sync" => (&LocalStore::new(&job.location).no_sync(true)).into_location()?,
        _ => job.location.as_str().into_location()?,
    };
    let array = Array::open(
        location.with_options(|options| options.exact_bytes = job.variant != "inexact"),
    )?;
    let read_each = |selections: &[Selection]| {
        timed(|| selections.iter().map(|selection| Ok(array.read(selection)?)).collect())
    };
    let results: Vec<Values> = match job.work {
        Work::ReadAll if job.fortran => vec![read_in_fortran_order(&array)?],
        Work::ReadAll => read_each(&[s![]])?,
        Work::ReadPoints(points) => timed(|| Ok(vec![array.read(Selection::points(&points))?]))?,
        Work::ReadStrided(step) => read_each(&[s![..;step, ..;step, ..;step]])?,
        Work::ReadEach(regions) => {
            read_each(&Vec::from_iter(regions.into_iter().map(Selection::axes)))?
        }
        Work::ReadRows(lists) => {
            read_each(&Vec::from_iter(lists.into_iter().map(|rows| s![rows])))?
        }
        Work::ReadBatch(regions) => {
            let selections = Vec::from_iter(regions.into_iter().map(Selection::axes));
            timed(|| Ok(array.read_batch(&selections)?))?
        }
        Work::Write | Work::Overwrite => return write(&array, &job),
        Work::WriteOne(others) => {
            let array = Array::create_with(&MemoryStore::default(), array.metadata().clone())?;
            array.write(s![..32, ..32, ..32], others)?;
            timed_in_a_loop(|| Ok(array.write(s![3, 4, 5], 7_u8)?))?;
            vec![array.read(s![..8, ..8, ..8])?]
        }
    };
    let mut digest = Digest::default();
    for values in results {
        if *values.data_type() == DataType::String {
            values.elements().for_each(|string| digest.add_string(string));
        } else {
            digest.add(&values.to_bytes());
        }
    }
    digest.report();
    Ok(())
}

fn describe() -> Result<()> {
    let workloads = workloads::all();
    for workload in &workloads {
        arrays::path(&workload.array)?;
        if matches!(workload.work, Work::Write | Work::Overwrite) {
            arrays::save_values(&workload.array)?;
        }
    }
    let folder = arrays::folder().canonicalize()?;
    println!("{}", serde_json::json!({ "folder": folder, "workloads": workloads }));
    Ok(())
}

fn fortran_zeros(array: &Array) -> Result<ArrayD<f32>> {
    let shape = Vec::from_iter(array.shape().iter().map(|&length| length as usize));
    let zeros = zeroed(shape.iter().product())?;
    Ok(ArrayD::from_shape_vec(shape.f(), zeros)?)
}

fn read_in_fortran_order(array: &Array) -> Result<Values> {
    let result = timed(|| {
        let mut result = fortran_zeros(array)?;
        array.read_into(.., &mut result)?;
        Ok(result)
    })?;
    Ok(Values::new(DataType::Float32, array.shape(), result)?)
}

fn write(array: &Array, job: &Job) -> Result<()> {
    if job.fortran {
        let mut values = fortran_zeros(array)?;
        Array::open(job.values.with_extension(""))?.read_into(.., &mut values)?;
        return timed(|| Ok(array.write(.., &values)?));
    }
    let values = load(array, job)?;
    timed(|| Ok(array.write(.., &values)?))
}

fn load(array: &Array, job: &Job) -> Result<Values> {
    if *array.data_type() == DataType::String {
        let text = std::fs::read_to_string(&job.values)?;
        return Ok(Values::new(DataType::String, array.shape(), Vec::from_iter(text.lines()))?);
    }
    let mut values = Values::zeros(array.data_type().clone(), array.shape())?;
    std::fs::File::open(&job.values)?.read_exact(values.as_bytes_mut().ok_or("no fixed size")?)?;
    Ok(values)
}
