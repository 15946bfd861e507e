//! How a service has turned out to take conditions on one kind of request.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use object_store::{PutMode, UpdateVersion};

/// After a condition has been honoured, so many refusals are believed without a look at the object.
const REFUSALS_BELIEVED: u32 = 8;

#[derive(Default)]
pub(super) struct Dialect {
    /// It has answered that conditions are not implemented.
    pub(super) lacks_conditions: AtomicBool,
    /// Ceph's gateway refuses an ETag in quotes, where other services need them.
    pub(super) wants_bare_etags: AtomicBool,
    /// How many more refusals are believed: of a creation, and of an update.
    credit: [AtomicU32; 2],
}

impl Dialect {
    fn credit(&self, condition: &PutMode) -> &AtomicU32 {
        &self.credit[usize::from(*condition != PutMode::Create)]
    }

    pub(super) fn note_success(&self, condition: &PutMode, is_bare: bool) {
        self.credit(condition).store(REFUSALS_BELIEVED, Relaxed);
        if matches!(condition, PutMode::Update(_)) {
            self.wants_bare_etags.store(is_bare, Relaxed);
        }
    }

    pub(super) fn believes_refusal(&self, condition: &PutMode) -> bool {
        self.credit(condition).fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

/// `condition`, and if `is_bare` without the quotes around its ETag.
pub(super) fn spelled(condition: &PutMode, is_bare: bool) -> PutMode {
    match condition {
        PutMode::Update(UpdateVersion { e_tag: Some(etag), version }) if is_bare => {
            let e_tag = Some(etag.trim_matches('"').to_owned());
            PutMode::Update(UpdateVersion { e_tag, version: version.clone() })
        }
        other => other.clone(),
    }
}
