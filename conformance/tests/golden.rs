//! Every case as tests of its own, one for each way to reach a store.

use std::sync::Arc;

use conformance::servers::S3_ENDPOINT;
use conformance::{Case, Failure, Medium, Verdict, Zarrkit};
use libtest_mimic::{Arguments, Trial};

/// A folder of cases to run in place of the committed ones.
const OTHER_CASES: &str = "ZARRKIT_CASES";

type Check = fn(&Case) -> Verdict;

const CHECKS: [(&str, Check); 8] = [
    ("read", |case| case.check_reading(&mut Zarrkit::default(), Medium::Folder)),
    ("write", |case| write(case, Zarrkit::default, Medium::Folder)),
    ("http", |case| case.check_reading(&mut Zarrkit::default(), Medium::Http)),
    ("zip_read", |case| case.check_reading(&mut Zarrkit::default(), Medium::Zip)),
    ("zip_write", |case| write(case, Zarrkit::default, Medium::Zip)),
    ("async_http", |case| case.check_reading(&mut Zarrkit::asynchronous(), Medium::Http)),
    ("async_write", |case| write(case, Zarrkit::asynchronous, Medium::Folder)),
    ("s3", |case| write(case, Zarrkit::default, Medium::S3)),
];

/// Large chunks are there for the codecs, and slow. They get only these checks.
const OF_LARGE_CHUNKS: [&str; 4] = ["read", "write", "http", "s3"];

fn write(case: &Case, adapter: fn() -> Zarrkit, medium: Medium) -> Verdict {
    case.check_writing(&mut adapter(), &mut adapter(), medium).all()
}

fn main() -> Result<(), Failure> {
    let cases = match std::env::var_os(OTHER_CASES) {
        Some(folder) => Case::load(folder.as_ref())?,
        None => Case::golden()?,
    };
    let has_s3 = std::env::var_os(S3_ENDPOINT).is_some();
    let mut trials = Vec::new();
    for case in cases.into_iter().map(Arc::new) {
        for (kind, check) in CHECKS {
            if case.name.starts_with("large_chunks") && !OF_LARGE_CHUNKS.contains(&kind) {
                continue;
            }
            let case = case.clone();
            let trial = Trial::test(format!("{kind}::{}", case.name), move || Ok(check(&case)?));
            trials.push(trial.with_ignored_flag(kind == "s3" && !has_s3));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
