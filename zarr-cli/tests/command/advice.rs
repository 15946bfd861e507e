//! What the command tells a user who is new to it.

use crate::Shell;

#[test]
fn help_begins_with_examples_describes_each_argument_and_ends_with_servers() {
    let shell = Shell::new();
    let overview = shell.run("--help");
    let commands = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        commands.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let pages = Vec::from_iter(names.map(|name| shell.run(&format!("{name} --help"))));
    assert!(pages.len() > 10);
    for help in pages.iter().chain([&overview]) {
        assert!(help.lines().nth(2).unwrap().starts_with("Example"), "{help}");
        assert_eq!(help.lines().rfind(|line| line.ends_with(':')), Some("Servers:"));
        for line in help.lines().filter(|line| line.starts_with("  ")).map(str::trim) {
            if line.starts_with(['-', '<', '[']) {
                let description = line.split_once("  ").map(|(_, rest)| rest.trim());
                assert!(description.is_some_and(|text| !text.starts_with('[')), "{line}");
            }
        }
    }
}

#[test]
fn a_path_that_does_not_open_gets_a_next_step() {
    let shell = Shell::with_a_table();
    for name in ["day.grib2", "daily/1.nc", "repository/snapshots/1", "repository/transactions/1"] {
        shell.put(name, "neither Zarr nor NetCDF");
    }
    for (line, step) in [
        ("info day.grib2", "xarray's `to_zarr`"),
        ("copy in.npy b", "`zarrkit create NEW.zarr --from FILE.npy`"),
        ("get a/zarr.json", "give the folder that holds it"),
        ("tree .", r#"try "."#),
        ("info daily", "*.nc"),
        ("verify repository", "Icechunk"),
    ] {
        let message = shell.run(line);
        assert!(message.starts_with("1: zarrkit: ") && message.contains(step), "{message}");
    }
    shell.put("g/zarr.json", r#"{"zarr_format": 3, "node_type": "group"}"#);
    shell.run("copy a g/a");
    assert!(shell.run("get g").contains("add an array's name"));
    assert!(shell.run("diff g nowhere").ends_with(r#"at "nowhere""#));
}

#[test]
fn a_notice_does_not_look_like_an_error() {
    let shell = Shell::new();
    shell.run("create a --shape 5,4,4 --dtype uint8");
    shell.run("pyramid a image --axes zyx");
    let output = shell.command("get image -o plane.png").output().unwrap();
    assert!(output.status.success());
    assert_eq!(output.stderr, b"note: showing z=2; choose another plane with --isel\n");
}
