//! Axes that grow by a calendar.

use insta::assert_snapshot;

use crate::Shell;

fn with_days(days: u64, calendar: &str) -> Shell {
    let shell = Shell::new();
    shell.save("day.npy", "1,", [7]);
    let create = format!("create t --shape {days} --dtype int16 --chunks 1 --shards {calendar}");
    assert_eq!(shell.run(&create), "");
    shell
}

/// What `info` shows under `label`.
fn row(shell: &Shell, path: &str, label: &str) -> Option<String> {
    let info = shell.run(&format!("info {path}"));
    info.lines().find_map(|line| Some(line.strip_prefix(label)?.trim().to_owned()))
}

#[test]
fn seventy_appends_land_in_monthly_shards() {
    let shell = with_days(0, "months:2023-01-01");
    for _ in 0..70 {
        assert_eq!(shell.run("append t -i day.npy"), "");
    }
    assert_snapshot!(shell.run("info t"), @r"
    array       Zarr v3
    shape       70
    data type   int16
    fill value  0
    shards      [31,28,31]
    chunks      1
    codecs      bytes(endian=little) > zstd(level=0, checksum=false)
    growth      axis 0 by zarrkit.months(start=2023-01-01, calendar=proleptic_gregorian, steps_per_day=1)
    ");
    let days = [0, 1, 2].map(|month| {
        let index = shell.run(&format!("info t --shard c/{month}"));
        index.lines().skip(1).filter(|line| !line.ends_with("absent")).count()
    });
    assert_eq!(days, [31, 28, 11]);
}

#[test]
fn like_and_copy_keep_the_calendar_with_the_edges() {
    let shell = with_days(3, "months:2024-01-31x2@noleap");
    for line in ["create u --like t", "copy t u --overwrite --compressor gzip"] {
        assert_eq!(shell.run(line), "");
        shell.run("resize u 60");
        assert_eq!(row(&shell, "u", "shards").unwrap(), "[2,56,62]");
    }
    shell.run("copy t u --overwrite --shards [2,1]");
    assert_eq!(row(&shell, "u", "growth"), None);
    shell.run("copy t u --overwrite --shards years:2023-12-30@all_leap");
    shell.run("resize u 400");
    assert_eq!(row(&shell, "u", "shards").unwrap(), "[2,366x2]");
}

#[test]
fn other_edges_need_the_calendar_to_be_forgotten() {
    let shell = with_days(31, "months:2023-01-01");
    assert_snapshot!(shell.run("append t -i day.npy --edges [5]"), @"1: zarrkit: axis 0: with the new ones, the edges do not follow the dimension: chunk 1 is 5 long and should be 28; to use them, add --forget-dimension 0");
    assert_eq!(shell.run("append t -i day.npy --edges [28]"), "");
    assert_eq!(shell.run("resize t 60 --edges [5] --forget-dimension 0"), "");
    assert_eq!(row(&shell, "t", "shards").unwrap(), "[31,28,5]");
    assert_eq!(row(&shell, "t", "growth"), None);
}

#[test]
fn an_unknown_dimension_is_named_and_can_be_replaced() {
    let shell = with_days(31, "months:2023-01-01");
    let document = shell.run("info t --json");
    shell.put("t/zarr.json", &document.replace("zarrkit.months", "example.moons"));
    assert_snapshot!(row(&shell, "t", "growth").unwrap(), @r#"axis 0 cannot grow: it remembers the dimension "example.moons", which this command lacks"#);
    assert_snapshot!(shell.run("resize t 32"), @r#"1: zarrkit: axis 0 cannot grow: it remembers the dimension "example.moons", which this command lacks; give a calendar that its edges follow with --edges, or go on without one with --forget-dimension 0"#);
    assert_eq!(shell.run("resize t 31 --edges months:2024-01-01"), "");
    shell.run("resize t 32");
    assert_eq!(row(&shell, "t", "shards").unwrap(), "[31,29]");
}
