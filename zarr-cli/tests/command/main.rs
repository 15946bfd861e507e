//! The built command, end to end.

mod advice;
mod arrays;
mod calendars;
mod foreign;
mod limits;
mod netcdf;
mod released;
mod secrets;
mod tools;

use std::process::Command;

use tempfile::TempDir;

struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Saves `int16` values in version 1.0 of NumPy's format.
    fn save(&self, name: &str, shape: &str, values: impl IntoIterator<Item = i16>) {
        let header = format!(
            "{:<117}\n",
            format!("{{'descr': '<i2', 'fortran_order': False, 'shape': ({shape}), }}")
        );
        let body = Vec::from_iter(values.into_iter().flat_map(i16::to_le_bytes));
        std::fs::write(
            self.0.path().join(name),
            [b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &body].concat(),
        )
        .unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zarrkit"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    /// The output, or the exit status and the message.
    fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        let [out, message] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(
            (output.status.success(), output.status.success() || out.is_empty()),
            (message.is_empty(), true),
            "{message}"
        );
        if output.status.success() {
            out
        } else {
            format!("{}: {}", output.status.code().unwrap(), message.lines().next().unwrap())
        }
    }

    /// The exit status and the output, for commands that print a list and then fail.
    fn verdict(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        format!(
            "{}exit {}",
            String::from_utf8(output.stdout).unwrap(),
            output.status.code().unwrap()
        )
    }

    fn put(&self, name: &str, contents: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    fn with_a_table() -> Self {
        let shell = Self::new();
        shell.save("in.npy", "3, 4", 0..12);
        assert_eq!(
            shell.run("create a --from in.npy --chunks 1,2 --shards [2,1],4 --fill-value -1"),
            ""
        );
        shell
    }
}

/// Flags are promises, so a change to them must be seen.
#[test]
fn the_commands_and_flags_are_as_listed() {
    let shell = Shell::new();
    let flags = |help: &str| {
        let lines = help
            .lines()
            .filter_map(|line| line.strip_prefix("  "))
            .map(str::trim)
            .filter(|line| line.starts_with('-'));
        Vec::from_iter(lines.map(|line| line.split("  ").next().unwrap().to_owned()))
    };
    let help = shell.run("-h");
    let global = flags(&help);
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let mut listing = global.clone();
    for command in
        commands.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help")
    {
        let help = shell.run(&format!("{command} -h"));
        listing
            .extend(help.lines().find_map(|line| Some(line.strip_prefix("Usage: ")?.to_owned())));
        listing.extend(
            flags(&help)
                .into_iter()
                .filter(|flag| !global.contains(flag))
                .map(|flag| format!("  {flag}")),
        );
    }
    insta::assert_snapshot!("flags", listing.join("\n"));
}
