//! Runs the cases on any libraries, and prints a table of the results.

use std::fmt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Parser;
use conformance::{Adapter, Case, Failure, Medium, Miss, Process, Verdict, Zarrkit};

/// Runs the conformance cases. The table goes to standard output, and each miss to standard error.
/// The exit status is 1 if a check of values failed.
#[derive(Parser)]
struct Arguments {
    /// `zarrkit`, or NAME=COMMAND. A command is split at spaces, and is not given to a shell.
    #[arg(required = true, value_parser = Library::parse)]
    libraries: Vec<Library>,
    /// The library that reads what the others wrote.
    #[arg(long, default_value = "zarrkit", value_parser = Library::parse)]
    reader: Library,
    /// Runs only the cases whose `suite::name` holds this text. It can be repeated.
    #[arg(long)]
    only: Vec<String>,
    /// A folder of cases to run in place of the committed ones.
    #[arg(long)]
    cases: Option<PathBuf>,
    /// The seconds that one request may take.
    #[arg(long, default_value_t = 60)]
    timeout: u64,
}

#[derive(Clone)]
struct Library {
    name: String,
    /// Empty for zarrkit, which runs in this process.
    command: Vec<String>,
}

impl Library {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let (name, command) = text.split_once('=').unwrap_or((text, ""));
        let command = Vec::from_iter(command.split_whitespace().map(str::to_owned));
        if command.is_empty() && text != "zarrkit" {
            return Err("expected `zarrkit` or NAME=COMMAND");
        }
        Ok(Self { name: name.to_owned(), command })
    }

    fn adapter(&self, timeout: Duration) -> Box<dyn Adapter> {
        let Some((program, arguments)) = self.command.split_first() else {
            return Box::new(Zarrkit::default());
        };
        let mut command = Command::new(program);
        command.args(arguments);
        Box::new(Process::new(command, timeout))
    }
}

#[derive(Default)]
struct Tally {
    passed: usize,
    unsupported: usize,
    failed: usize,
}

impl Tally {
    fn count(&mut self, check: &str, verdict: &Verdict) {
        let Err(miss) = verdict else {
            self.passed += 1;
            return;
        };
        eprintln!("{check} {miss}");
        match miss {
            Miss::Unsupported(_) => self.unsupported += 1,
            Miss::Failed(_) => self.failed += 1,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} / {} / {}", self.passed, self.unsupported, self.failed)
    }
}

#[derive(Default)]
struct Row {
    read: Tally,
    written: Tally,
    chunks: Tally,
    documents: Tally,
}

fn judge(name: &str, adapter: &mut dyn Adapter, reader: &mut dyn Adapter, cases: &[Case]) -> Row {
    let mut row = Row::default();
    for case in cases {
        let label = |check| format!("{name} {check} {}", case.name);
        row.read.count(&label("read"), &case.check_reading(adapter, Medium::Folder));
        let written = case.check_writing(adapter, reader, Medium::Folder);
        row.written.count(&label("write"), &written.values);
        if case.compares_chunks() {
            row.chunks.count(&label("chunks"), &written.chunks);
        }
        row.documents.count(&label("documents"), &written.documents);
    }
    row
}

fn chosen_cases(arguments: &Arguments) -> Result<Vec<Case>, Failure> {
    let mut cases = arguments.cases.as_deref().map_or_else(Case::golden, Case::load)?;
    if !arguments.only.is_empty() {
        cases.retain(|case| arguments.only.iter().any(|part| case.name.contains(part)));
    }
    if cases.is_empty() {
        return Err(format!("no case's name holds one of {:?}", arguments.only).into());
    }
    Ok(cases)
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let cases = match chosen_cases(&arguments) {
        Ok(cases) => cases,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(2);
        }
    };
    let timeout = Duration::from_secs(arguments.timeout);
    let mut reader = arguments.reader.adapter(timeout);
    let mut rows = Vec::new();
    for library in &arguments.libraries {
        rows.push(judge(&library.name, &mut *library.adapter(timeout), &mut *reader, &cases));
    }
    println!(
        "| Passed / unsupported / failed | Values read | Values written | Chunk bytes | Document bytes |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (library, Row { read, written, chunks, documents }) in arguments.libraries.iter().zip(&rows)
    {
        println!("| {} | {read} | {written} | {chunks} | {documents} |", library.name);
    }
    let has_wrong_values = rows.iter().any(|row| row.read.failed + row.written.failed > 0);
    ExitCode::from(u8::from(has_wrong_values))
}
