//! Answers the requests by which S3's clients store and delete objects.

use zarr_array::store::{ByteRange, Condition, Store};

use super::http::{Answer, etag_of, header, key_of};

pub(super) fn change(
    store: &dyn Store,
    method: &str,
    target: &str,
    head: &[String],
    sent: &[u8],
) -> Answer {
    let key = key_of(target);
    let query = target.split_once('?').map_or("", |(_, query)| query);
    let field = |name| query.split('&').find_map(|field| field.strip_prefix(name));
    // An object has one upload at a time, whose parts wait in this folder.
    let parts = format!("{key}.parts");
    match (method, field("partNumber="), field("uploadId=")) {
        ("PUT", Some(number), _) => {
            replace(store, &format!("{parts}/{number:0>5}"), &[], Some(sent))
        }
        ("PUT", ..) => replace(store, &key, head, Some(sent)),
        ("POST", _, None) => (200, String::new(), "<Result><UploadId>1</UploadId></Result>".into()),
        ("POST", _, Some(_)) => {
            let whole = take_parts(store, &parts);
            let (status, headers, _) = replace(store, &key, head, Some(&whole));
            (status, headers, format!("<Result><ETag>{}</ETag></Result>", etag_of(&whole)).into())
        }
        ("DELETE", _, Some(_)) => {
            take_parts(store, &parts);
            (200, String::new(), Default::default())
        }
        ("DELETE", ..) => replace(store, &key, head, None),
        _ => (501, String::new(), Default::default()),
    }
}

fn take_parts(store: &dyn Store, folder: &str) -> Vec<u8> {
    let take = |(key, _): (String, u64)| {
        let part = store.get(&key, ByteRange::ALL, None).ok()??;
        store.delete(&key, Condition::Always).ok()?;
        Some(part.bytes)
    };
    Vec::from_iter(store.walk(folder).unwrap_or_default().into_iter().filter_map(take)).concat()
}

/// Stores `new`, or deletes the object if there is none.
fn replace(store: &dyn Store, key: &str, head: &[String], new: Option<&[u8]>) -> Answer {
    let refused = (412, String::new(), Default::default());
    let old = store.get(key, ByteRange::ALL, None).ok().flatten();
    let condition = match (header(head, "if-match"), &old) {
        (None, _) if header(head, "if-none-match").is_some() => Condition::Absent,
        (None, _) => Condition::Always,
        (Some(wanted), Some(old)) if wanted == etag_of(&old.bytes) => {
            old.version.as_ref().map_or(Condition::Always, Condition::Unchanged)
        }
        (Some(_), _) => return refused,
    };
    let outcome = match new {
        Some(new) => store.put(key, &[new], condition),
        None => store.delete(key, condition),
    };
    let headers = format!("ETag: {}\r\n", etag_of(new.unwrap_or_default()));
    outcome.map_or(refused, |()| (200, headers, Default::default()))
}
