//! Clients for Azure.

use std::sync::Arc;

use object_store::azure::AzureConfigKey::{
    self, AccessKey, ClientSecret, Endpoint, FederatedTokenFile, SasKey, Token, UseAzureCli,
    UseEmulator,
};
use object_store::azure::MicrosoftAzureBuilder;

use super::settings::Settings;
use super::{Common, Connect, Transport, builder};

const CREDENTIALS: &[AzureConfigKey] =
    &[AccessKey, SasKey, Token, ClientSecret, FederatedTokenFile, UseAzureCli];

pub(super) fn connect(common: Common) -> Result<Box<Connect>, String> {
    let settings = Settings::given(&common.options.settings)?.over(
        Settings::of_environment("AZURE_", &["IDENTITY_ENDPOINT"]),
        &[(&[Endpoint], &[UseEmulator]), (CREDENTIALS, CREDENTIALS)],
    );
    Ok(Box::new(move |purpose| {
        let (endpoint, transport) = (settings.get(Endpoint), Transport::new(&common.options));
        let builder =
            builder!(MicrosoftAzureBuilder, common, settings, &purpose, endpoint, transport);
        Ok(Arc::new(builder.build()?))
    }))
}
