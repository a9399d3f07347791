//! The store, in the few steps that recordings need.

use std::error::Error;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectMeta, ObjectStore, ObjectStoreExt, Result, RetryConfig};
use percent_encoding::percent_decode_str;
use porthole_cluster::tls::{crypto, system_roots};
use tokio::time::timeout;

use super::name::{Name, day};
use super::settings::Place;
use porthole_basics::metrics::METRICS;

/// How long one write may take, with all its tries.
const WRITE_WAIT: Duration = Duration::from_secs(10);

/// Where recordings are. Clones share everything.
#[derive(Clone)]
pub struct Store(pub Arc<dyn ObjectStore>);

impl Store {
    /// Makes the folder if need be. A bucket is not asked anything yet.
    pub fn open(place: &Place) -> anyhow::Result<Self> {
        Ok(Self(match place {
            Place::Folder(folder) => {
                let unusable = || format!("cannot keep recordings in {}", folder.display());
                let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
                made.with_context(unusable)?;
                let files = LocalFileSystem::new_with_prefix(folder).with_context(unusable)?;
                Arc::new(files.with_automatic_cleanup(true))
            }
            Place::Bucket(name, prefix) => {
                let settings = AmazonS3Builder::from_env().with_bucket_name(name);
                Arc::new(PrefixStore::new(bucket(settings)?, prefix.clone()))
            }
        }))
    }

    /// Writes an object, whole or not at all. An error is what the store did,
    /// in words for a user. The operator's log has the rest.
    pub async fn put(&self, path: &Path, bytes: Bytes) -> Result<(), &'static str> {
        let writing = async {
            match self.0.put(path, bytes.clone().into()).await {
                // A deletion took the day's empty folder from under it.
                Err(error) if io_kind(&error) == Some(io::ErrorKind::NotFound) => {
                    self.0.put(path, bytes.into()).await
                }
                result => result,
            }
        };
        let (cause, error) = match timeout(WRITE_WAIT, writing).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => (cause(&error), Some(error.to_string())),
            Err(_) => ("did not answer in 10 seconds", None),
        };
        tracing::error!(object = %path, cause, error, "cannot write a recording");
        METRICS.recording_failures.inc();
        Err(cause)
    }

    /// Reads an object.
    pub async fn get(&self, path: &Path) -> Result<Bytes> {
        self.0.get(path).await?.bytes().await
    }

    /// The same, but one that is not there is empty.
    pub async fn get_or_empty(&self, path: &Path) -> Result<Bytes> {
        match self.get(path).await {
            missing if is_missing(&missing) => Ok(Bytes::new()),
            found => found,
        }
    }

    /// Deletes objects. One that another gateway has just deleted is no error.
    pub async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let results = self.0.delete_stream(stream::iter(paths).map(Ok).boxed());
        let results = results.filter(|result| std::future::ready(!is_missing(result)));
        results.try_for_each(async |_| Ok(())).await
    }

    /// Deletes a recording, if the store readily lets it.
    pub async fn discard(&self, name: &Name) {
        let deleting = async {
            let objects = self.objects(name).await?.into_iter();
            self.delete(objects.map(|it| it.location).collect()).await
        };
        timeout(WRITE_WAIT, deleting).await.ok();
    }

    /// The names of the folders in `folder`, the last first.
    pub async fn folders(&self, folder: &Path) -> Result<Vec<String>> {
        let found = self.0.list_with_delimiter(Some(folder)).await?;
        let names = found.common_prefixes.iter().filter_map(Path::filename);
        let decoded = |name| percent_decode_str(name).decode_utf8_lossy().into_owned();
        let mut names: Vec<_> = names.map(decoded).collect();
        names.sort_by(|a, b| b.cmp(a));
        Ok(names)
    }

    /// The days on which `cluster` has recordings, the newest first.
    pub async fn days(&self, cluster: &str) -> Result<Vec<String>> {
        let mut days = self.folders(&Path::from_iter([cluster])).await?;
        days.retain(|name| day(name) == Some(name));
        Ok(days)
    }

    /// The recordings that began on `day`, the newest first.
    pub async fn names(&self, cluster: &str, day: &str) -> Result<Vec<Name>> {
        let ids = self.folders(&Path::from_iter([cluster, day])).await?;
        Ok(ids
            .iter()
            .filter_map(|id| Name::parse(cluster, id))
            .collect())
    }

    /// A recording's objects, in order.
    pub async fn objects(&self, name: &Name) -> Result<Vec<ObjectMeta>> {
        let mut objects = self
            .0
            .list_with_delimiter(Some(&name.folder))
            .await?
            .objects;
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(objects)
    }
}

/// Fails for an endpoint that no request could reach.
fn bucket(settings: AmazonS3Builder) -> anyhow::Result<AmazonS3> {
    let setting = |key| settings.get_config_value(&key);
    let plain = setting(Key::Client(ClientConfigKey::AllowHttp)).unwrap_or_default();
    let plain = ["1", "true", "on", "yes", "y"].contains(&&*plain.to_lowercase());
    if let Some(endpoint) = setting(Key::S3Endpoint).or(setting(Key::Endpoint)) {
        let uri = endpoint.parse::<http::Uri>().unwrap_or_default();
        let scheme = (uri.scheme_str())
            .context("AWS_ENDPOINT_URL must be a URL, such as https://s3.example.com")?;
        ensure!(
            scheme == "https" || (scheme == "http" && plain),
            "AWS_ENDPOINT_URL is not https; to send recordings unencrypted, set AWS_ALLOW_HTTP=true"
        );
    }
    // The client takes the process's cryptography, and wants authorities even for plain HTTP.
    Arc::unwrap_or_clone(crypto()).install_default().ok();
    let trusts_none = (plain && system_roots().is_err()).to_string();
    let retry = RetryConfig {
        max_retries: 5,
        retry_timeout: WRITE_WAIT,
        ..RetryConfig::default()
    };
    settings
        .with_retry(retry)
        .with_config(
            Key::Client(ClientConfigKey::NoSystemCertificates),
            trusts_none,
        )
        // The proxy variables are for clusters. Only a proxy of its own makes
        // the client ignore them, so it gets one that applies to no address.
        .with_proxy_url("http://unused.invalid")
        .with_proxy_excludes("*")
        .build()
        .context("cannot keep recordings in S3")
}

/// Whether `result` says that there is no such object.
fn is_missing<T>(result: &Result<T>) -> bool {
    matches!(result, Err(object_store::Error::NotFound { .. }))
}

/// What the store did, with no path or address.
pub fn cause(error: &object_store::Error) -> &'static str {
    use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    use object_store::Error::{PermissionDenied as Forbidden, Unauthenticated};

    match (error, io_kind(error)) {
        (_, Some(StorageFull | QuotaExceeded)) => "is full",
        (Forbidden { .. } | Unauthenticated { .. }, _)
        | (_, Some(PermissionDenied | ReadOnlyFilesystem)) => "refuses the gateway",
        (_, Some(io::ErrorKind::ConnectionRefused)) => "cannot be reached",
        _ => "failed",
    }
}

fn io_kind(error: &object_store::Error) -> Option<io::ErrorKind> {
    let chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    let kinds = chain.filter_map(|error| Some(error.downcast_ref::<io::Error>()?.kind()));
    kinds.last()
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpSocket;

    use super::*;

    fn settings(endpoint: &str) -> AmazonS3Builder {
        AmazonS3Builder::new()
            .with_bucket_name("casts")
            .with_access_key_id("key")
            .with_secret_access_key("secret")
            .with_endpoint(endpoint)
    }

    #[tokio::test]
    async fn plain_http_must_be_allowed_and_a_closed_port_cannot_be_reached() {
        let closed = TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let settings = settings(&format!("http://{}", closed.local_addr().unwrap()));
        let refusal = bucket(settings.clone()).unwrap_err().to_string();
        assert!(refusal.contains("AWS_ALLOW_HTTP"), "{refusal}");
        let bucket = bucket(settings.with_allow_http(true)).unwrap();
        let error = bucket.put(&"a".into(), "text".into()).await.unwrap_err();
        assert_eq!(cause(&error), "cannot be reached");
    }
}
