//! Creating, reading and writing.

use std::process::Stdio;

use insta::assert_snapshot;

use crate::Shell;

#[test]
fn get_prints_each_format() {
    let shell = Shell::with_a_table();
    assert_eq!(shell.run("get a"), "0 1 2 3\n4 5 6 7\n8 9 10 11\n");
    assert_eq!(shell.run("get a -1,::-2"), "11\n9\n");
    assert_eq!(shell.run("get a [2,0],[0,3] --format json"), "[[8, 11], [0, 3]]\n");
    assert_eq!(shell.run("get a 1,1 --format json"), "5\n");
    assert_eq!(shell.run("get a -1,:2 --format raw"), "\x08\0\x09\0");
    shell.run("get a :,1 -o column.npy");
    shell.run("put a :,0 -i column.npy");
    assert_eq!(shell.run("get a :,0"), "1\n5\n9\n");
}

#[test]
fn append_and_resize_take_edges() {
    let shell = Shell::with_a_table();
    shell.save("row.npy", "4,", 20..24);
    shell.run("append a -i row.npy --edges [5]");
    shell.run("resize a 10,4");
    assert_eq!(shell.run("get a 2:5,0"), "8\n20\n-1\n");
    assert_snapshot!(shell.run("info a"), @r"
    array       Zarr v3
    shape       10, 4
    data type   int16
    fill value  -1
    shards      [2,1,5,2], 4
    chunks      1, 2
    codecs      bytes(endian=little) > zstd(level=0, checksum=false)
    ");
}

#[test]
fn like_takes_all_metadata_and_no_data() {
    let shell = Shell::with_a_table();
    shell.run("create b --like a");
    assert_eq!(
        shell.run("info b --json"),
        std::fs::read_to_string(shell.0.path().join("a/zarr.json")).unwrap() + "\n"
    );
    assert_eq!(shell.run("get b 0"), "-1\n".repeat(4));
}

#[test]
fn info_abbreviates_edges_and_escapes_names() {
    let shell = Shell::new();
    shell.run("create t --shape 731,2 --dtype float32 --fill-value NaN --chunks months:2020-01-01,2 --compressor gzip:1 --dimension-names \x1b[2J,");
    assert_snapshot!(shell.run("info t"), @r"
    array       Zarr v3
    shape       731, 2
    dimensions  \u{1b}[2J, _
    data type   float32
    fill value  NaN
    chunks      [31,29,31,30,...,30,31] (24 edges), 2
    codecs      bytes(endian=little) > gzip(level=1)
    growth      axis 0 by zarrkit.months(start=2020-01-01, calendar=proleptic_gregorian, steps_per_day=1)
    ");
}

#[test]
fn failures_are_1_and_bad_usage_is_2() {
    let shell = Shell::with_a_table();
    shell.save("short.npy", "3, 4", 0..11);
    assert_snapshot!(shell.run("get nowhere"), @r#"1: zarrkit: no Zarr array at "nowhere""#);
    assert_snapshot!(shell.run("get a 3"), @"1: zarrkit: index 3 is out of bounds for axis 0 of length 3");
    assert_snapshot!(shell.run("put a 0 -i in.npy"), @"1: zarrkit: values of shape [3, 4] cannot stand for a selection of shape [4]");
    assert_snapshot!(shell.run("put a -i short.npy"), @r#"1: zarrkit: cannot read "short.npy" as a .npy file: 22 bytes of data do not fit its header's shape [3, 4] of int16"#);
    assert_snapshot!(shell.run("create a --like a"), @r#"1: zarrkit: cannot create a node at "a": there is one already"#);
    shell.run("create f --shape 3,4 --dtype float32");
    assert_snapshot!(shell.run("put f -i in.npy"), @"1: zarrkit: the array holds float32, which does not go with values of int16");
    for usage in [
        "get a 1.5",
        "create b",
        "create b --shape 3",
        "create b --shape 3 --dtype int3",
        "create b --like a --chunks 1,1",
        "resize a x",
    ] {
        assert!(shell.run(usage).starts_with("2: error:"), "{usage}");
    }
    assert_eq!(shell.run("get a 0"), "0\n1\n2\n3\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shell = Shell::new();
    shell.run("create big --shape 200000 --dtype uint8");
    let mut child =
        shell.command("get big").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn a_separator_fits_the_format_that_is_inherited() {
    let shell = Shell::with_a_table();
    shell.put("g/.zgroup", r#"{"zarr_format": 2}"#);
    assert_eq!(shell.run("create g/a --from in.npy --separator /"), "");
    assert_eq!(shell.run("copy g/a dotted --separator ."), "");
    for key in ["g/a/0/0", "dotted/0.0"] {
        assert!(shell.0.path().join(key).is_file(), "{key}");
    }
}
