//! Other programs' files, of which some parts cannot be used.

use insta::assert_snapshot;

use crate::Shell;

fn shell() -> Shell {
    let array = |rest: &str| {
        format!(
            r#"{{"zarr_format": 2, "shape": [2], "chunks": [2], "order": "C", "compressor": null, {rest}}}"#
        )
    };
    let shell = Shell::new();
    shell.put("g/.zgroup", r#"{"zarr_format": 2}"#);
    shell.put(
        "g/pickled/.zarray",
        &array(r#""dtype": "|O", "fill_value": null, "filters": [{"id": "pickle"}]"#),
    );
    shell.put("g/pickled/.zattrs", r#"{"kind": "objects"}"#);
    shell.put("g/pickled/0", "opaque");
    shell.put(
        "g/row/mask/.zarray",
        &array(r#""dtype": "|u1", "fill_value": -9999, "filters": null"#),
    );
    shell.put("g/row/mask/0", "ab");
    shell
}

#[test]
fn what_cannot_be_read_is_described() {
    let shell = shell();
    assert_snapshot!(shell.run("tree g").split_once('\n').unwrap().1, @r#"
    ├── pickled  |O [2]  cannot be opened: "pickled/.zarray": unsupported object codec "pickle"
    └── row  a folder with no document
        └── mask  uint8 [2]  chunks 2
    "#);
    assert_snapshot!(shell.run("info g/pickled"), @r#"
    array       Zarr v2
    shape       2
    data type   |O
    fill value  null
    chunks      2
    codecs      pickle
    unreadable  ".zarray": unsupported object codec "pickle"
    attributes  kind = "objects"
    "#);
    assert_snapshot!(shell.run("attrs g/pickled kind"), @r#""objects""#);
    assert_snapshot!(shell.run("get g/pickled"), @r#"1: zarrkit: ".zarray": unsupported object codec "pickle""#);
}

#[test]
fn what_is_odd_is_named() {
    let shell = shell();
    assert_snapshot!(shell.run("info g/row/mask"), @r#"
    array       Zarr v2
    shape       2
    data type   uint8
    fill value  unclear
    chunks      2
    codecs      bytes(dtype=|u1, order=C)
    odd         the fill value has no clear meaning: field "fill_value": expected a value of type uint8, found -9999
    "#);
    assert_snapshot!(shell.verdict("verify g/row/mask"), @r#"
    odd      /: the fill value has no clear meaning: field "fill_value": expected a value of type uint8, found -9999
    no damage
    exit 0
    "#);
    shell.put("g/row/mask/.zattrs", "{");
    assert_eq!(shell.run("get g/row/mask"), "97\n98\n");
    assert!(shell.verdict("verify g/row/mask").ends_with("exit 1"));
    assert!(shell.run("attrs g/row/mask").starts_with("1: zarrkit: the attributes cannot be read"));
}

#[test]
fn an_ozx_is_a_zip_that_starts_with_its_documents() {
    let shell = shell();
    assert_eq!(shell.run("copy g g.zip"), "");
    assert_eq!(shell.run("diff --bytes g g.zip"), "");
    assert_eq!(shell.verdict("copy g/row/mask g.ozx --zarr-format 3"), "exit 0");
    let archive = std::fs::read(shell.0.path().join("g.ozx")).unwrap();
    assert!(archive.starts_with(b"PK") && archive[30..].starts_with(b"zarr.json"));
    assert_eq!(shell.run("get g.ozx"), "97\n98\n");
    assert!(
        shell.run("create new.ozx --shape 1 --dtype uint8").contains("cannot be written in place")
    );
}

#[test]
fn an_output_of_an_unknown_kind_is_refused() {
    let shell = shell();
    assert!(
        shell.run("get g/row/mask -o mask.TIFF").contains(r#"no format has the extension "tiff""#)
    );
    assert!(!shell.0.path().join("mask.TIFF").exists());
    for line in ["-o mask.txt", "-o mask", "-o mask.dat --format text"] {
        assert_eq!(shell.run(&format!("get g/row/mask {line}")), "");
        let name = line.split(' ').nth(1).unwrap();
        assert_eq!(std::fs::read_to_string(shell.0.path().join(name)).unwrap(), "97\n98\n");
    }
}
