//! Turns a case's operations into requests, and checks the replies.

use zarr_array::Json;

use super::compare;
use crate::adapter::{expect_error, expect_success, fail};
use crate::json::{blob_bytes, field, items, set, text, to_base64, verb, without};
use crate::site::Site;
use crate::{Adapter, Case, Verdict};

pub fn run(case: &Case, operation: &Json, adapter: &mut dyn Adapter, site: &Site) -> Verdict {
    if verb(operation) == "put" {
        let bytes = blob_bytes(field(operation, "bytes")).expect("bytes");
        return Ok(site.put(text(field(operation, "key")), &bytes)?);
    }
    let request = request(case, operation, site);
    let verdict = match operation.get("error") {
        Some(cause) => expect_error(adapter, &request, text(cause)),
        None => expect_success(adapter, &request).and_then(|reply| check_reply(operation, &reply)),
    };
    verdict.map_err(|miss| match operation.get("selection") {
        Some(selection) => miss.within(format!("{} {selection}", verb(operation))),
        None => miss.within(verb(operation)),
    })
}

/// Leaves out the expected answer, and adds what the fixture leaves out to stay small.
fn request(case: &Case, operation: &Json, site: &Site) -> Json {
    const ANSWER: &[&str] = &["shape", "values", "error"];
    let mut request =
        without(operation, if verb(operation) == "read" { ANSWER } else { &["error"] });
    if ["array", "group", "open", "consolidate"].contains(&verb(operation)) {
        set(&mut request, "store", site.address.as_str());
    }
    if verb(operation) == "array" && operation.get("document").is_none() {
        set(&mut request, "document", final_document(case, text(field(operation, "path"))));
    }
    if let Some(reads) = operation.get("reads") {
        let questions = items(reads).iter().map(|read| without(read, ANSWER));
        set(&mut request, "reads", Json::from_iter(questions));
    }
    if let Some(kind) = operation.get("formula") {
        let size = field(operation, "size").as_int().expect("a size");
        request = without(&request, &["formula", "size"]);
        set(&mut request, "values", to_base64(&formula(text(kind), size)));
    }
    request
}

fn final_document(case: &Case, path: &str) -> Json {
    let stored = |name| case.store().get(format!("{path}/{name}").trim_start_matches('/'));
    let blob = stored("zarr.json").or(stored(".zarray")).expect("the array's document");
    Json::parse(&blob_bytes(blob).expect("text")).expect("JSON")
}

fn check_reply(operation: &Json, reply: &Json) -> Verdict {
    match verb(operation) {
        "read" => check_read(operation, reply),
        "batch" => check_batch(items(field(operation, "reads")), reply),
        _ => Ok(()),
    }
}

fn check_read(read: &Json, reply: &Json) -> Verdict {
    let found = compare::values_of(reply, field(read, "shape"))?;
    compare::bytes("the result", &found, field(read, "values"))
}

fn check_batch(reads: &[Json], reply: &Json) -> Verdict {
    let results = reply.get("reads").and_then(Json::as_array);
    let Some(results) = results.filter(|results| results.len() == reads.len()) else {
        return fail(format!("the reply has no list of {} \"reads\"", reads.len()));
    };
    for (nth, (read, result)) in reads.iter().zip(results).enumerate() {
        check_read(read, result).map_err(|miss| miss.within(format!("read {nth}")))?;
    }
    Ok(())
}

/// The twin of `formula` in `generator/values.py`.
fn formula(kind: &str, size: u64) -> Vec<u8> {
    fn noise(position: u64) -> u64 {
        let mixed = position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 56
    }
    fn ramp(position: u64) -> u64 {
        (position / 4) >> (8 * (position % 4))
    }
    let byte: fn(u64) -> u64 = match kind {
        "noise" => noise,
        "ramp" => ramp,
        "sparse" => |at| if at.is_multiple_of(2) { noise(at) % 7 } else { 0 },
        "mixed" => |at| if (at / 5000).is_multiple_of(3) { noise(at) % 16 } else { ramp(at) },
        other => panic!("unknown formula {other:?}"),
    };
    (0..size).map(|position| byte(position) as u8).collect()
}
