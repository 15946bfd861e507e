//! Clients for Azure.

use std::sync::Arc;

use object_store::azure::AzureConfigKey::{
    self, AccessKey, ClientSecret, Endpoint, FederatedTokenFile, SasKey, Token, UseAzureCli,
    UseEmulator,
};
use object_store::azure::MicrosoftAzureBuilder;

use super::settings::Settings;
use super::{Common, Connect, Transport, builder, is_plain_http};

const CREDENTIALS: &[AzureConfigKey] =
    &[AccessKey, SasKey, Token, ClientSecret, FederatedTokenFile, UseAzureCli];

pub(super) fn connect(common: Common) -> Result<Box<Connect>, String> {
    let settings = Settings::given(&common.options.settings)?.over(
        Settings::of_environment("AZURE_", &["IDENTITY_ENDPOINT"]),
        &[(&[Endpoint], &[UseEmulator]), (CREDENTIALS, CREDENTIALS)],
    );
    Ok(Box::new(move |purpose| {
        let transport = Transport::new(&common.options);
        let allows_http = is_plain_http(settings.get(Endpoint));
        let builder =
            builder!(MicrosoftAzureBuilder, common, settings, &purpose, allows_http, transport);
        Ok(Arc::new(builder.build()?))
    }))
}
