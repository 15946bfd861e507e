//! The commands on NetCDF and HDF5 files.

use crate::Shell;

fn shell_with(name: &str) -> Shell {
    let shell = Shell::new();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../zarr-netcdf/tests/files");
    std::fs::copy(format!("{folder}/{name}"), shell.0.path().join("a.nc")).unwrap();
    shell
}

#[test]
fn a_file_is_read_as_a_group_is() {
    for name in ["classic.nc", "netcdf4.nc"] {
        let shell = shell_with(name);
        assert_eq!(shell.run("copy a.nc a.zarr"), "");
        assert_eq!(shell.verdict("diff a.nc a.zarr"), "exit 0");
        assert_eq!(shell.run("verify a.nc"), "no damage\n");
        assert!(shell.run("info a.nc").contains("packed"));
        assert_eq!(shell.run("attrs a.nc title"), "\"Steps\"\n");
        for line in ["get PATH --sel time=2", "stats PATH", "show PATH"] {
            let [ours, copy] = ["a.nc", "a.zarr"]
                .map(|it| shell.run(&line.replace("PATH", &format!("{it}/packed"))));
            assert!(!ours.starts_with("1: "), "{ours}");
            assert_eq!(ours, copy.replace("a.zarr", "a.nc"));
        }
    }
}

#[test]
fn a_refused_variable_leaves_the_others() {
    let shell = shell_with("latest.h5");
    for line in ["info a.nc", "tree a.nc", "verify a.nc"] {
        let output = shell.verdict(line);
        assert!(output.contains("the filter SZIP"), "{output}");
    }
    assert!(shell.run("copy a.nc a.zarr").contains("the filter SZIP"));
    assert_eq!(shell.run("copy a.nc a.zarr --vars plain"), "");
    assert_eq!(shell.verdict("diff a.nc/plain a.zarr/plain"), "exit 0");
}

#[test]
fn a_file_cannot_be_changed() {
    let shell = shell_with("classic.nc");
    for line in
        ["resize a.nc/time 9", "attrs a.nc --set a=1", "consolidate a.nc", "copy a.nc/time a.nc/t"]
    {
        let message = shell.run(line);
        assert!(message.contains("files are read-only"), "{message}");
    }
}
