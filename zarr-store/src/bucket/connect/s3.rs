//! Clients for S3. The user's settings come first, then the environment, then the profile.

use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{
    self, AccessKeyId, ContainerCredentialsFullUri, ContainerCredentialsRelativeUri, DefaultRegion,
    Endpoint, Region, S3Endpoint, S3Express, SecretAccessKey, SkipSignature, Token,
    WebIdentityTokenFile,
};
use reqwest::Certificate;

use super::profile::Profile;
use super::renewing::Source;
use super::settings::Settings;
use super::{
    Client, Common, Connect, Connected, Signer, Transport, builder, check_endpoint, is_plain_http,
};

const KEYS: &[AmazonS3ConfigKey] = &[AccessKeyId, SecretAccessKey];
const SESSION: &[AmazonS3ConfigKey] = &[AccessKeyId, SecretAccessKey, Token];
const ROLES: &[AmazonS3ConfigKey] =
    &[WebIdentityTokenFile, ContainerCredentialsRelativeUri, ContainerCredentialsFullUri];
const ENDPOINTS: &[AmazonS3ConfigKey] = &[Endpoint, S3Endpoint];
const CA_BUNDLE: &str = "the file that `ca_bundle` or `AWS_CA_BUNDLE` names";

pub(super) fn connect(mut common: Common) -> Result<Connected, String> {
    let named = take_setting(&mut common, "profile");
    let ca_bundle = take_setting(&mut common, "ca_bundle");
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
    let is_given = gives_role || settings.has_any(KEYS) || common.options.credentials.is_some();
    let needs_credentials = !(is_unsigned || is_given);
    let is_complete = !needs_credentials && settings.has_any(ENDPOINTS);
    let profile = match Profile::load(named.as_deref()) {
        Err(_) if is_complete && named.is_none() => Profile::default(),
        profile => profile?,
    };
    let endpoint = settings.get(S3Endpoint).or(settings.get(Endpoint)).map(str::to_owned);
    let endpoint = endpoint.or(profile.endpoint.clone().filter(|_| !ignores_endpoints));
    let region = settings.get(Region).or(settings.get(DefaultRegion)).or(profile.region.as_deref());
    let region = region.unwrap_or("us-east-1").to_owned();

    check_endpoint(endpoint.as_deref())?;
    for key in [AccessKeyId, Token] {
        if settings.get(key).is_some_and(|value| value.contains(char::is_control)) {
            return Err(format!("the value of `{}` has a control character in it", key.as_ref()));
        }
    }
    let in_environment = || std::env::var("AWS_CA_BUNDLE").ok().filter(|path| !path.is_empty());
    let ca_bundle = ca_bundle.or_else(in_environment).or(profile.ca_bundle.clone());
    let ca_bundle = ca_bundle.filter(|path| !path.is_empty()).map(std::fs::read).transpose();
    let ca_bundle = ca_bundle.map_err(|error| format!("{CA_BUNDLE} cannot be read: {error}"))?;
    if let Some(text) = &ca_bundle {
        let found = Certificate::from_pem_bundle(text).ok().filter(|found| !found.is_empty());
        common.trusted = found.ok_or(format!("{CA_BUNDLE} has no certificates in PEM's format"))?;
    }

    let allows_http = is_plain_http(endpoint.as_deref());
    let is_express =
        common.url.ends_with("--x-s3") && endpoint.is_none() && !settings.has_any(&[S3Express]);
    let other_server = endpoint.clone().filter(|url| !url.contains(".amazonaws.com"));

    let connect: Box<Connect> = Box::new(move |purpose| {
        let bucket_region = purpose.region.get().unwrap_or(&region);
        let mut builder = builder!(AmazonS3Builder, common, settings, &purpose, allows_http)
            .with_region(bucket_region)
            // A batch takes no condition from us, and some services lack batches.
            .with_disable_bulk_delete(true);
        if let Some(endpoint) = &endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if is_express {
            builder = builder.with_s3_express(true);
        }
        let source = match &common.options.credentials {
            Some(source) => Some(Source::Callers(source.clone())),
            None if needs_credentials => profile.credentials(&region, ca_bundle.as_deref()),
            None => None,
        };
        let credentials = match source {
            Some(source) => source.into_provider(),
            None => builder.clone().build()?.credentials().clone(),
        };
        let signer = Signer::S3 { credentials: credentials.clone(), region: bucket_region.clone() };
        let mut transport = Transport::to_bucket(&common, signer);
        transport.region = Some((bucket_region.clone(), purpose.region.clone()));
        let client =
            builder.with_credentials(credentials).with_http_connector(transport).build()?;
        Ok(Client { objects: Arc::new(client.clone()), parts: Some(Arc::new(client)) })
    });
    Ok((connect, other_server))
}

/// Removes a setting of ours, which the client does not know.
fn take_setting(common: &mut Common, name: &str) -> Option<String> {
    let is_it = |(key, _): &mut (String, String)| {
        key.to_ascii_lowercase().trim_start_matches("aws_") == name
    };
    common.options.settings.extract_if(.., is_it).last().map(|(_, value)| value)
}

fn is_true(flag: &str) -> bool {
    super::client::flag(flag) == Some(true)
}
