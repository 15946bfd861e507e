//! Clients for Google Cloud Storage.

use std::sync::Arc;

use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::gcp::GoogleConfigKey::{
    self, ApplicationCredentials, BearerToken, ServiceAccount, ServiceAccountKey, SkipSignature,
};

use super::settings::Settings;
use super::{Common, Connect, Transport, builder};

const CREDENTIALS: &[GoogleConfigKey] =
    &[ServiceAccount, ServiceAccountKey, ApplicationCredentials, BearerToken];

pub(super) fn connect(common: Common) -> Result<Box<Connect>, String> {
    let settings = Settings::given(&common.options.settings)?.over(
        Settings::of_environment("GOOGLE_", &["SERVICE_ACCOUNT"]),
        &[(CREDENTIALS, CREDENTIALS)],
    );
    Ok(Box::new(move |purpose| {
        let transport = Transport::new(&common.options);
        // A service account's file can name an emulator.
        let allows_http = true;
        let builder =
            builder!(GoogleCloudStorageBuilder, common, settings, &purpose, allows_http, transport);
        // The client's writes would ask the metadata address for a token even so.
        let is_anonymous = settings.get(SkipSignature) == Some("true");
        let builder = if is_anonymous { builder.with_bearer_token("") } else { builder };
        Ok(Arc::new(builder.build()?))
    }))
}
