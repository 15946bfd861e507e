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
        for line in ["get PATH --sel time=2", "stats PATH --threads 1", "show PATH"] {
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

const STEPS: [&[u8]; 2] = [
    include_bytes!("../../../zarr-netcdf/tests/files/steps/a.nc"),
    include_bytes!("../../../zarr-netcdf/tests/files/steps/b.nc"),
];

fn save(shell: &Shell, name: &str, bytes: &[u8]) {
    shell.put(name, "");
    std::fs::write(shell.0.path().join(name), bytes).unwrap();
}

/// The names are in the other order than the times.
fn shell_with_steps() -> Shell {
    let shell = Shell::new();
    save(&shell, "y2/m01.nc", STEPS[0]);
    save(&shell, "y1/m02.nc", STEPS[1]);
    shell.put("y1/.m03.nc", "hidden");
    shell.put("years.txt", "no folder");
    shell
}

#[test]
fn a_pattern_is_read_as_one_dataset() {
    let shell = shell_with_steps();
    let copied = shell.command("copy y*/m??.nc all.zarr").output().unwrap();
    assert!(String::from_utf8(copied.stderr).unwrap().contains("so it is stored as float64"));
    for path in ["y*/m??.nc", "y[12]/*", "all.zarr"] {
        assert_eq!(
            shell.run(&format!("get {path}/t --sel time=2024-01-02 --format csv")),
            "time,x,t\n2024-01-02 00:00:00,0,8.0\n2024-01-02 00:00:00,1,9.0\n\
             2024-01-02 06:00:00,0,10.0\n2024-01-02 06:00:00,1,11.0\n"
        );
        assert_eq!(shell.verdict(&format!("diff {path} all.zarr")), "exit 0");
        assert_eq!(shell.run(&format!("verify {path}")), "no damage\n");
        assert!(shell.run(&format!("info {path} --stats")).contains("time = 6 ;"));
        for line in ["tree PATH --stats", "stats PATH", "show PATH/t", "info PATH/t --stats"] {
            let output = shell.run(&line.replace("PATH", path));
            assert!(!output.starts_with("1: "), "{output}");
        }
    }
    let info = shell.run("info y*/*.nc/t --stats --json");
    assert!(info.contains("\"stored_bytes\": 24"), "{info}");
}

#[test]
fn a_name_with_a_wildcard_stays_itself() {
    let shell = shell_with_steps();
    save(&shell, "y2/m0[1].nc", STEPS[1]);
    assert_eq!(shell.run("copy y2/m0[1].nc run[1]"), "");
    assert_eq!(shell.verdict("diff y1/m02.nc run[1]"), "exit 0");
    save(&shell, "y[1]/a.nc", STEPS[0]);
    assert_eq!(shell.verdict("diff y[1]/*.nc/t y2/m01.nc/t"), "exit 0");
}

#[test]
fn what_is_wrong_with_a_pattern_is_said() {
    let shell = shell_with_steps();
    save(&shell, "again/m01.nc", STEPS[0]);
    for (line, cause) in [
        ("info z*/*.nc", "\"z*/*.nc\": no file matches"),
        ("get y1/z*/t", "no file matches"),
        ("info **/*.nc", "`**` is not supported"),
        ("info y*", "\"years.txt\": it is neither NetCDF nor HDF5"),
        ("info */*.nc", "\"again/m01.nc\" and \"y2/m01.nc\": they overlap"),
        ("get y*/*.nc/u", "choose from t, time"),
        ("info y1/m02.nc y2/m01.nc", "put a pattern in quotes"),
        ("copy y1/m02.nc y2/m01.nc out.zarr", "put a pattern in quotes"),
        ("attrs y*/*.nc --set a=1", "read-only"),
        ("resize y*/*.nc/t 1,1", "read-only"),
        ("copy y1/m02.nc y*/*.nc", "read-only"),
        ("copy y*/*.nc y1 --overwrite", "overlap"),
    ] {
        let message = shell.run(line);
        assert!(message.contains(cause), "{line}: {message}");
    }
    assert_eq!(std::fs::read(shell.0.path().join("y1/m02.nc")).unwrap(), STEPS[1]);
}

/// `JOINED_FILES` sets another number of files.
#[cfg(unix)]
#[test]
fn many_files_need_few_descriptors() {
    let count = std::env::var("JOINED_FILES").map_or(400, |text| text.parse().unwrap());
    let shell = Shell::new();
    let at = STEPS[0].windows(7).position(|text| text == b"2024-01").unwrap();
    for nth in 0..count {
        let mut file = STEPS[0].to_vec();
        file[at..at + 7]
            .copy_from_slice(format!("{}-{:02}", 2000 + nth / 12, 1 + nth % 12).as_bytes());
        save(&shell, &format!("{nth}.nc"), &file);
    }
    let script = "ulimit -n 128 && $0 copy '*.nc' moved && $0 copy '*.nc' series --chunks time=-1 \
        && $0 diff moved series && $0 verify '*.nc' && $0 get '*.nc/t' --decode --isel x=1 --format csv";
    let mut command = std::process::Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_zarrkit")]).current_dir(&shell.0);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let table = String::from_utf8(output.stdout).unwrap();
    let values = table.lines().skip(2).map(|line| line.rsplit(',').next().unwrap());
    assert!(values.eq(["1.0", "3.0", "5.0"].into_iter().cycle().take(3 * count)), "{table:.300}");
}
