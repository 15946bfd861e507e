//! The store suite and concurrent writers, on emulators of Azure and Google Cloud Storage.

use conformance::servers::Cloud;
use rstest::rstest;
use zarr_array::store::{self, Condition, suite};

use crate::growth::{append_fifty, assert_all_appends_land};
use crate::{Running, as_child, assert_none_lost, locate, write_every_fourth};

fn this_test() -> String {
    std::thread::current().name().unwrap().to_owned()
}

#[rstest]
#[ignore = "needs the emulators of .ci/clouds"]
fn the_store_suite_passes(#[values(Cloud::Azure, Cloud::Google)] cloud: Cloud) {
    suite::check_store(&**locate(&cloud.fresh_url()).store());
    suite::check_async(locate(&cloud.fresh_url()).store().clone());
}

#[rstest]
#[ignore = "needs the emulators of .ci/clouds"]
fn four_writers_lose_none_of_200_updates(#[values(Cloud::Azure, Cloud::Google)] cloud: Cloud) {
    as_child(write_every_fourth);
    let url = cloud.fresh_url();
    let child = |writer| Running::again(&this_test(), writer, &url);
    assert_none_lost(&url, 200, || (0..4).map(child).collect());
}

#[rstest]
#[ignore = "needs the emulators of .ci/clouds"]
fn eight_processes_append_fifty_times(#[values(Cloud::Azure, Cloud::Google)] cloud: Cloud) {
    as_child(append_fifty);
    assert_all_appends_land(&this_test(), &cloud.fresh_url());
}

#[test]
#[ignore = "needs the emulators of .ci/clouds"]
fn an_anonymous_write_to_google_looks_for_no_credentials() {
    // With these, a client that does look asks the emulator, and fails.
    for name in ["GCE_METADATA_HOST", "GCE_METADATA_IP"] {
        assert!(std::env::var(name).unwrap().starts_with("127.0.0.1:"));
    }
    let mut options = Cloud::Google.options();
    options.settings.retain(|(key, _)| key != "bearer_token");
    options.anonymous = true;
    let (store, _) = store::open(Cloud::Google.fresh_url(), &options).unwrap();
    store.put("key", &[b"value"], Condition::Absent).unwrap();
    assert_eq!(store.walk("").unwrap(), [("key".to_owned(), 5)]);
}
