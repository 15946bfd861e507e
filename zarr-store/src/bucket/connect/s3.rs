//! Clients for S3. The user's settings come first, then the environment, then the profile.

use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{
    self, AccessKeyId, ContainerCredentialsFullUri, ContainerCredentialsRelativeUri, DefaultRegion,
    Endpoint, Region, S3Endpoint, SecretAccessKey, SkipSignature, Token, WebIdentityTokenFile,
};

use super::profile::Profile;
use super::settings::Settings;
use super::{Common, Connect, Transport, builder, is_plain_http};

const KEYS: &[AmazonS3ConfigKey] = &[AccessKeyId, SecretAccessKey];
const SESSION: &[AmazonS3ConfigKey] = &[AccessKeyId, SecretAccessKey, Token];
const ROLES: &[AmazonS3ConfigKey] =
    &[WebIdentityTokenFile, ContainerCredentialsRelativeUri, ContainerCredentialsFullUri];
const ENDPOINTS: &[AmazonS3ConfigKey] = &[Endpoint, S3Endpoint];

pub(super) fn connect(mut common: Common) -> Result<Box<Connect>, String> {
    let names_profile = |(key, _): &mut (String, String)| {
        matches!(key.to_ascii_lowercase().as_str(), "profile" | "aws_profile")
    };
    let named = common.options.settings.extract_if(.., names_profile).last().map(|(_, name)| name);
    let given = Settings::given(&common.options.settings)?;
    let gives_role = given.has_any(ROLES);

    let mut environment = Settings::of_environment("AWS_", &[]);
    if named.as_ref().is_some_and(|name| !name.is_empty()) {
        environment.remove(SESSION);
    }
    let ignores_endpoints =
        std::env::var("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").is_ok_and(|flag| is_true(&flag));
    if ignores_endpoints {
        environment.remove(ENDPOINTS);
    }
    let settings = given.over(
        environment,
        &[
            (ENDPOINTS, ENDPOINTS),
            (&[DefaultRegion], &[Region]),
            (KEYS, &[Token]),
            (ROLES, SESSION),
        ],
    );

    let is_unsigned = settings.get(SkipSignature).is_some_and(is_true);
    let needs_credentials = !(is_unsigned || gives_role || settings.has_any(KEYS));
    let is_complete = !needs_credentials && settings.has_any(ENDPOINTS);
    let profile = match Profile::load(named.as_deref()) {
        Err(_) if is_complete && named.is_none() => Profile::default(),
        profile => profile?,
    };
    let endpoint = settings.get(S3Endpoint).or(settings.get(Endpoint)).map(str::to_owned);
    let endpoint = endpoint.or(profile.endpoint.clone().filter(|_| !ignores_endpoints));
    let region = settings.get(Region).or(settings.get(DefaultRegion)).or(profile.region.as_deref());
    let region = region.unwrap_or("us-east-1").to_owned();

    let allows_http = is_plain_http(endpoint.as_deref());

    Ok(Box::new(move |purpose| {
        let bucket_region = purpose.region.get().unwrap_or(&region);
        let transport = Transport::new(&common.options).in_region(bucket_region, &purpose.region);
        let mut builder =
            builder!(AmazonS3Builder, common, settings, &purpose, allows_http, transport)
                .with_region(bucket_region);
        if let Some(endpoint) = &endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if needs_credentials && let Some(credentials) = profile.credentials(&region) {
            builder = builder.with_credentials(credentials);
        }
        Ok(Arc::new(builder.build()?))
    }))
}

/// As the client reads a flag.
fn is_true(flag: &str) -> bool {
    matches!(flag.to_ascii_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y")
}
