//! Holds S3's temporary credentials, and asks for new ones when they are due.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_credential_types::provider::ProvideCredentials;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use tokio::sync::Mutex;

use crate::net::runtime::describe;
use crate::{CredentialSource, Credentials};

/// Credentials are renewed this long before they expire, so that they outlast a request's retries.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);
/// A `credential_process` may wait for the user to type a code.
const LONGEST_RENEWAL: Duration = Duration::from_secs(300);

pub(super) enum Source {
    Profile(Box<ProfileFileCredentialsProvider>),
    Callers(Arc<CredentialSource>),
}

impl Source {
    pub(super) fn into_provider(self) -> AwsCredentialProvider {
        Arc::new(Renewing { source: self, held: Mutex::default() })
    }

    async fn fresh(&self) -> io::Result<Credentials> {
        let profile = match self {
            Self::Profile(profile) => profile,
            Self::Callers(source) => {
                let source = source.clone();
                return tokio::task::spawn_blocking(move || source()).await?;
            }
        };
        let fresh = profile.provide_credentials().await.map_err(|error| describe(&error))?;
        Ok(Credentials {
            key_id: fresh.access_key_id().to_owned(),
            secret: fresh.secret_access_key().to_owned(),
            session_token: fresh.session_token().map(str::to_owned),
            renew_at: fresh.expiry().map(|expiry| {
                let life = expiry.duration_since(SystemTime::now()).unwrap_or_default();
                expiry - RENEWAL_MARGIN.min(life / 2)
            }),
        })
    }
}

struct Renewing {
    source: Source,
    /// The last credentials, and when to renew them.
    held: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl std::fmt::Debug for Renewing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Renewing").finish_non_exhaustive()
    }
}

impl Renewing {
    async fn current(&self) -> io::Result<Arc<AwsCredential>> {
        let mut held = self.held.lock().await;
        let now = SystemTime::now();
        if let Some((credential, renew_at)) = &*held
            && renew_at.is_none_or(|at| now < at)
        {
            return Ok(credential.clone());
        }
        let Credentials { key_id, secret, session_token, renew_at } = self.source.fresh().await?;
        if session_token.iter().chain([&key_id]).any(|text| text.contains(char::is_control)) {
            return Err(io::Error::other("the credentials have a control character in them"));
        }
        let credential =
            Arc::new(AwsCredential { key_id, secret_key: secret, token: session_token });
        *held = Some((credential.clone(), renew_at));
        Ok(credential)
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let too_long =
            |_| Err(io::Error::other(format!("no credentials came within {LONGEST_RENEWAL:?}")));
        let current = tokio::time::timeout(LONGEST_RENEWAL, self.current()).await;
        current.unwrap_or_else(too_long).map_err(|error| {
            let path = match self.source {
                Source::Profile(_) => "the AWS profile",
                Source::Callers(_) => "the source of credentials",
            };
            object_store::Error::Unauthenticated { path: path.into(), source: error.into() }
        })
    }
}
