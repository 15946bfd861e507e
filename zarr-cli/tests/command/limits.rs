//! The command with few open files, and under a signal.
#![cfg(unix)]

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use crate::Shell;

fn with_128_files(shell: &Shell, line: &str) {
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 128 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_zarrkit")]);
    let output = limited.args(line.split(' ')).current_dir(&shell.0).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn everything_works_with_128_open_files() {
    let shell = Shell::new();
    shell.save("in.npy", "2000, 4", 1..=8000);
    for line in [
        "create plain --from in.npy --chunks 2,2",
        "copy plain few --shards 2000,2",
        "copy few many --shards 2,4",
        "copy many again --shards 1000,4",
        "copy many across --chunks 2000,1 --shards 2000,2",
        "verify many",
        "diff plain many",
        "diff again across",
        "info many --stats",
    ] {
        with_128_files(&shell, line);
    }
}

/// Runs `line` until it has made `path`, and ends it by a signal.
fn interrupt(shell: &Shell, line: &str, path: &str) {
    let mut running = shell.command(line).spawn().unwrap();
    while !shell.0.path().join(path).exists() {
        assert!(running.try_wait().unwrap().is_none(), "{line:?} ended early");
        std::thread::sleep(Duration::from_millis(1));
    }
    // Not SIGINT, which is ignored if the tests run as a background job.
    let sent = Command::new("sh").args(["-c", &format!("kill -TERM {}", running.id())]).status();
    assert!(sent.unwrap().success());
    assert_eq!(running.wait().unwrap().signal(), Some(15));
}

#[test]
fn an_interrupted_copy_ends_by_the_signal_and_can_be_resumed() {
    let shell = Shell::new();
    shell.save("in.npy", "3000, 4", 1..=12000);
    shell.run("create a --from in.npy");
    interrupt(&shell, "copy a b --chunks 1,1", "b/c");
    assert!(shell.run("info b").contains("unfinished"));
    shell.run("copy a b --chunks 1,1 --resume");
    assert!(shell.verdict("diff a b").ends_with("exit 0"));
}

#[test]
fn an_interrupted_pyramid_asks_to_be_overwritten() {
    let shell = Shell::new();
    shell.save("in.npy", "100, 100", 1..=10000);
    shell.run("create a --from in.npy");
    interrupt(&shell, "pyramid a b --axes y,x --chunks 1,1", "b/0/c");
    assert!(shell.run("get b/0").ends_with("overwrite it, or resume it if `copy` began it"));
    assert_eq!(shell.run("pyramid a b --axes y,x --overwrite"), "");
    let values = shell.run("get b/0");
    assert!(values.split_whitespace().map(|value| value.parse::<i16>().unwrap()).eq(1..=10000));
}
