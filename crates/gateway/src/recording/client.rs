//! The gateway's own HTTP client, in the form that `object_store` takes.

use std::io;
use std::time::Duration;

use anyhow::{Context, ensure};
use http::Uri;
use http_body_util::{BodyExt, Full};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    HttpResponse, HttpResponseBody, HttpService,
};
use object_store::{ClientConfigKey, ClientOptions};

use crate::upstream::{crypto, system_roots};

/// How long one request may take, with its reply.
const REPLY_WAIT: Duration = Duration::from_secs(30);

/// Makes clients that trust the system's authorities.
#[derive(Debug)]
pub struct Connector;

impl Connector {
    /// Fails for an endpoint that no request could reach.
    pub fn check(bucket: &AmazonS3Builder) -> anyhow::Result<()> {
        let setting = |key| bucket.get_config_value(&key);
        let endpoint =
            setting(AmazonS3ConfigKey::S3Endpoint).or(setting(AmazonS3ConfigKey::Endpoint));
        let Some(endpoint) = endpoint else {
            return Ok(());
        };
        let uri = endpoint.parse::<Uri>().ok();
        let scheme = uri.as_ref().and_then(Uri::scheme_str);
        let scheme =
            scheme.context("AWS_ENDPOINT_URL must be a URL, such as https://s3.example.com")?;
        let plain = is_true(setting(AmazonS3ConfigKey::Client(
            ClientConfigKey::AllowHttp,
        )));
        ensure!(
            scheme == "https" || (scheme == "http" && plain),
            "AWS_ENDPOINT_URL is not https; to send recordings unencrypted, set AWS_ALLOW_HTTP=true"
        );
        Ok(())
    }

    fn service(options: &ClientOptions) -> anyhow::Result<Service> {
        let plain = is_true(options.get_config_value(&ClientConfigKey::AllowHttp));
        let roots = match system_roots() {
            Err(_) if plain => rustls::RootCertStore::empty().into(),
            roots => roots?,
        };
        let tls = rustls::ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let schemes = HttpsConnectorBuilder::new().with_tls_config(tls);
        let schemes = if plain {
            schemes.https_or_http()
        } else {
            schemes.https_only()
        };
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(15))
            .pool_max_idle_per_host(16)
            .build(schemes.enable_http1().build());
        Ok(Service(client))
    }
}

fn is_true(setting: Option<String>) -> bool {
    setting.is_some_and(|text| ["1", "true", "on", "yes", "y"].contains(&&*text.to_lowercase()))
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let service = Self::service(options).map_err(|error| object_store::Error::Generic {
            store: "S3",
            source: error.into(),
        })?;
        Ok(HttpClient::new(service))
    }
}

type Tcp = hyper_util::client::legacy::connect::HttpConnector;

#[derive(Debug)]
struct Service(Client<hyper_rustls::HttpsConnector<Tcp>, HttpRequestBody>);

#[async_trait::async_trait]
impl HttpService for Service {
    /// Replies are a segment or a page of names, so each is read whole, under one time limit.
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let exchange = async {
            let reply = self.0.request(request).await.map_err(|error| {
                let kind = if error.is_connect() {
                    HttpErrorKind::Connect
                } else {
                    HttpErrorKind::Request
                };
                HttpError::new(kind, error)
            })?;
            let (head, body) = reply.into_parts();
            let body = body.collect().await;
            let body = body.map_err(|error| HttpError::new(HttpErrorKind::Interrupted, error))?;
            let body = Full::new(body.to_bytes()).map_err(|never| match never {});
            Ok(HttpResponse::from_parts(head, HttpResponseBody::new(body)))
        };
        let late = |_| {
            HttpError::new(
                HttpErrorKind::Timeout,
                io::Error::from(io::ErrorKind::TimedOut),
            )
        };
        tokio::time::timeout(REPLY_WAIT, exchange)
            .await
            .map_err(late)?
    }
}
