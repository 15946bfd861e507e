//! Every case as tests of its own: `read` and `write`, and `s3` where there is a server.

use std::sync::Arc;

use conformance::servers::{S3_ENDPOINT, fresh_s3_store};
use conformance::{Case, Failure};
use libtest_mimic::{Arguments, Trial};
use zarr_array::store::{LocalStore, MemoryStore};

/// A folder of cases to run in place of the committed ones.
const OTHER_CASES: &str = "ZARRKIT_CASES";

fn main() -> Result<(), Failure> {
    let cases = std::env::var_os(OTHER_CASES)
        .map_or_else(Case::golden, |folder| Case::load(folder.as_ref()))?;
    let trial = |case: &Case, kind: &str, check: fn(&Case) -> Result<(), Failure>| {
        let case = case.clone();
        Trial::test(format!("{kind}::{}", case.name), move || Ok(check(&case)?))
    };
    let mut trials = Vec::new();
    for case in &cases {
        trials
            .push(trial(case, "read", |case| case.check_reading(Arc::new(MemoryStore::default()))));
        trials.push(trial(case, "write", |case| {
            case.check_writing(Arc::new(LocalStore::new(&tempfile::tempdir()?)))
        }));
        let on_s3 = trial(case, "s3", |case| case.check_writing(fresh_s3_store()));
        trials.push(on_s3.with_ignored_flag(std::env::var_os(S3_ENDPOINT).is_none()));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
