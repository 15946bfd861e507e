//! Emulators of Azure and of Google Cloud Storage, as `.ci/clouds` starts them.

use zarr_array::store::StoreOptions;

use super::{fresh_prefix, with_settings};

/// A service whose emulator has the bucket `zarrkit`.
#[derive(Debug, Clone, Copy)]
pub enum Cloud {
    /// Azurite, at `ZARRKIT_AZURE_ENDPOINT`.
    Azure,
    /// `peers/gcs_emulator.py`, at `ZARRKIT_GCS_ENDPOINT`.
    Google,
}

impl Cloud {
    /// Options with an explicit endpoint and credentials, so that no client looks for others.
    pub fn options(self) -> StoreOptions {
        let endpoint = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        match self {
            Self::Azure => with_settings(&[
                ("endpoint", &endpoint("ZARRKIT_AZURE_ENDPOINT")),
                ("account_name", "zarrkit"),
                ("access_key", "emFycmtpdC10ZXN0LXNlY3JldA=="),
            ]),
            Self::Google => with_settings(&[
                ("base_url", &endpoint("ZARRKIT_GCS_ENDPOINT")),
                ("bearer_token", "zarrkit-test-secret"),
            ]),
        }
    }

    /// The URL of a prefix that has not been used.
    pub fn fresh_url(self) -> String {
        let scheme = match self {
            Self::Azure => "az",
            Self::Google => "gs",
        };
        format!("{scheme}://zarrkit/{}", fresh_prefix())
    }
}
