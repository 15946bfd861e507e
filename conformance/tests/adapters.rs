//! The checks can fail, and an adapter that breaks fails only the case that it breaks in.

use std::sync::LazyLock;

use conformance::{Adapter, Case, Failure, Medium, Miss, Verdict, Zarrkit};
use rstest::rstest;
use zarr_array::{Json, Location};

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| Case::golden().unwrap());

fn case(name: &str) -> &'static Case {
    CASES.iter().find(|case| case.name == name).expect("a case of that name")
}

#[track_caller]
fn assert_fails(verdict: Verdict, words: &str) {
    assert!(matches!(&verdict, Err(Miss::Failed(why)) if why.contains(words)), "{verdict:?}");
}

/// zarrkit, with some text replaced in every request and reply.
struct Tampered {
    honest: Zarrkit,
    from: &'static str,
    to: &'static str,
}

impl Tampered {
    fn new(from: &'static str, to: &'static str) -> Self {
        Self { honest: Zarrkit::default(), from, to }
    }

    fn change(&self, message: &Json) -> Result<Json, Failure> {
        let compact = message.to_string().replace("\": ", "\":");
        Ok(Json::parse(compact.replace(self.from, self.to).as_bytes())?)
    }
}

impl Adapter for Tampered {
    fn adopt(&mut self, address: &str, root: &Location) {
        self.honest.adopt(address, root);
    }

    fn ask(&mut self, request: &Json) -> Result<Json, Failure> {
        let reply = self.honest.ask(&self.change(request)?)?;
        self.change(&reply)
    }
}

#[rstest]
#[case::shape("grids::exact_whole", "[4, 6]", "[6, 4]", "shape: found")]
#[case::data_type("grids::exact_whole", "int16", "uint16", "data_type: found")]
#[case::attribute("metadata::integers_v3", "\"more\":1", "\"more\":2", "attributes: found")]
#[case::axis_name("metadata::dimension_names", "time", "tide", "dimension_names: found")]
#[case::empty_group("hierarchies::empty_group_v3", "\"group\"", "\"array\"", "kind: found")]
#[case::member("hierarchies::tree_v2", "\"y\":", "\"z\":", "members: found")]
#[case::consolidated_path(
    "hierarchies::consolidated_v2",
    "\"a/b\":",
    "\"a/c\":",
    "is consolidated"
)]
#[case::consolidated_copy(
    "hierarchies::consolidated_v3",
    "\"k\":1",
    "\"k\":2",
    "consolidated \"a/b/x\""
)]
#[case::values("grids::exact_whole", "0:4, 0:6", "::-1, 0:6", "another digest")]
#[case::part_of_a_large_chunk(
    "large_chunks::zstd_noise_1MiB",
    "87381:174763",
    "87380:174762",
    "the box"
)]
#[case::negative_step("negative_steps::reads_regular", "::-1, ::-1", "::-1, :", "the result first")]
#[case::batch("partial_reads::batch_sharded", "[4, 0], ::2", "[0, 4], ::2", "read 4")]
#[case::no_error("errors::wrong_checksum", "\"error\"", "\"note\"", "it succeeded")]
#[case::other_error("errors::later_format", "\"invalid\"", "\"missing\"", "the cause is")]
fn a_wrong_answer_fails_a_read(
    #[case] name: &str,
    #[case] from: &'static str,
    #[case] to: &'static str,
    #[case] words: &str,
) {
    assert_fails(case(name).check_reading(&mut Tampered::new(from, to), Medium::Folder), words);
}

fn write(name: &str, mut writer: Tampered, medium: Medium) -> conformance::Written {
    case(name).check_writing(&mut writer, &mut Zarrkit::default(), medium)
}

#[test]
fn values_chunks_and_documents_are_judged_apart() {
    let reordered =
        write("shards::morton_4x4", Tampered::new("morton", "lexicographic"), Medium::Folder);
    assert_eq!(reordered.values.and(reordered.documents), Ok(()));
    assert_fails(reordered.chunks, "\"c/0/0\" first differs at offset");

    let respelled =
        write("metadata::integers_v3", Tampered::new("\"more\":1", "\"more\":1.0"), Medium::Folder);
    assert_eq!(respelled.values.and(respelled.chunks), Ok(()));
    assert_fails(respelled.documents, "\"zarr.json\" first differs at offset");

    let reversed =
        write("compressors::pcodec_int16", Tampered::new("\"...\"", "\"::-1\""), Medium::Folder);
    assert_eq!(reversed.chunks.and(reversed.documents), Ok(()));
    assert_fails(reversed.values, "another digest");
}

fn keeps_empty_chunks() -> Tampered {
    Tampered::new("\"op\":\"array\"", "\"op\":\"array\", \"write_empty_chunks\":true")
}

#[test]
fn an_extra_chunk_fails() {
    let written = write("grids::exact_erased", keeps_empty_chunks(), Medium::Folder);
    assert_fails(written.chunks, "zarr-python did not store it");
}

#[test]
#[ignore = "needs ZARRKIT_S3_ENDPOINT"]
fn on_s3_an_extra_chunk_fails_if_a_write_covered_it() {
    let written = write("grids::exact_erased", keeps_empty_chunks(), Medium::S3);
    assert_fails(written.chunks, "zarr-python did not store it");
}

#[cfg(unix)]
mod in_a_child_process {
    use std::process::Command;
    use std::time::Duration;

    use conformance::Process;

    use super::*;

    /// Runs `fault` the first time that it is started, and after that supports nothing.
    fn faulty_once(fault: &str, folder: &std::path::Path, timeout: Duration) -> Process {
        let script = format!(
            r#"if mkdir started 2> /dev/null; then {fault}; fi
            while read -r request; do echo '{{"unsupported": "anything"}}'; done"#
        );
        let mut command = Command::new("sh");
        command.args(["-c", &script]).current_dir(folder);
        Process::new(command, timeout)
    }

    #[rstest]
    #[case::crash("read -r request; kill -9 $$", "ended without a reply")]
    #[case::hang("exec sleep 600", "gave no reply")]
    #[case::chatter("echo hello", "not a JSON object: hello")]
    fn a_fault_fails_one_case_only(#[case] fault: &str, #[case] words: &str) {
        let folder = tempfile::tempdir().unwrap();
        let adapter = &mut faulty_once(fault, folder.path(), Duration::from_secs(3));
        // The case expects an error, and none of these counts as one.
        let case = case("errors::later_format");
        assert_fails(case.check_reading(adapter, Medium::Folder), words);
        let next = case.check_reading(adapter, Medium::Folder);
        assert!(matches!(next, Err(Miss::Unsupported(_))), "{next:?}");
    }
}
