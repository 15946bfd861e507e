//! Makes `object_store` clients from URLs.

use std::sync::Arc;

use super::{BucketStore, Connect};
use crate::{PerProcess, StoreOptions};

impl BucketStore {
    /// `rest` is the bucket and the prefix. `None` if the feature for the service is off.
    #[allow(
        unused_variables,
        unused_macros,
        unreachable_code,
        reason = "with no service's feature on"
    )]
    pub(crate) fn from_url(
        service: &str,
        scheme: &str,
        rest: &str,
        options: &StoreOptions,
    ) -> Result<Option<Self>, String> {
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let url = format!("{}://{bucket}", if scheme == "gcs" { "gs" } else { scheme });
        let StoreOptions {
            mut settings, retries, timeout, anonymous, forbidden_is_missing, ..
        } = options.clone();
        // The default limits a whole request to 30 s, which no large upload meets.
        let defaults =
            [("timeout", "1h".to_owned()), ("read_timeout", format!("{}ms", timeout.as_millis()))];
        let unsigned = anonymous.then(|| ("skip_signature", "true".to_owned()));
        settings.splice(
            ..0,
            defaults.into_iter().chain(unsigned).map(|(key, value)| (key.to_owned(), value)),
        );

        let conditional = !settings
            .iter()
            .any(|(key, value)| key.ends_with("conditional_put") && value == "disabled");

        macro_rules! connect {
            ($builder:ty) => {
                Box::new(move |for_upload| {
                    let retry = object_store::RetryConfig {
                        max_retries: retries as usize,
                        ..Default::default()
                    };
                    let mut builder = <$builder>::from_env().with_url(&url).with_retry(retry);
                    for (key, value) in
                        settings.iter().filter(|(key, _)| !for_upload || key != "read_timeout")
                    {
                        builder = builder.with_config(key.to_ascii_lowercase().parse()?, value);
                    }
                    Ok(Arc::new(builder.build()?))
                })
            };
        }
        let connect: Box<Connect> = match service {
            #[cfg(feature = "s3")]
            "s3" => connect!(object_store::aws::AmazonS3Builder),
            #[cfg(feature = "gcs")]
            "gcs" => connect!(object_store::gcp::GoogleCloudStorageBuilder),
            #[cfg(feature = "azure")]
            "azure" => connect!(object_store::azure::MicrosoftAzureBuilder),
            _ => return Ok(None),
        };
        crate::key::check_folder(prefix).map_err(|error| error.to_string())?;
        let client = Arc::new(([PerProcess::new(), PerProcess::new()], connect));
        let store =
            Self { client, prefix: prefix.to_owned(), conditional, forbidden_is_missing, retries };
        store.client(false).map_err(|error| crate::runtime::describe(&error).to_string())?;
        Ok(Some(store))
    }
}
