//! The little of a Kubernetes client that the fixture and the node need.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::pki::{Pki, crypto};

/// The API server, as its administrator.
#[derive(Clone)]
pub struct Api {
    address: SocketAddr,
    tls: TlsConnector,
    authorization: String,
}

/// The API server answered, with an error.
#[derive(Debug)]
pub struct Refused {
    /// The HTTP status.
    pub status: StatusCode,
    body: String,
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.status, self.body.trim())
    }
}

impl std::error::Error for Refused {}

impl Api {
    /// A client for the API server at `address`.
    pub fn new(address: SocketAddr, pki: &Pki) -> Result<Self> {
        let tls = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(pki.cluster.roots()?)
            .with_no_client_auth();
        Ok(Self {
            address,
            tls: Arc::new(tls).into(),
            authorization: format!("Bearer {}", pki.admin_token),
        })
    }

    /// Waits until the server is ready for requests.
    pub async fn until_ready(&self) {
        while self.send(Method::GET, "/readyz", None).await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Reads an object or a list.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.json(Method::GET, path, None).await
    }

    /// Creates an object.
    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.json(Method::POST, path, Some(body)).await
    }

    /// Applies a JSON merge patch.
    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value> {
        self.json(Method::PATCH, path, Some(body)).await
    }

    /// Deletes an object.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<Value> {
        self.json(Method::DELETE, path, Some(options)).await
    }

    /// Follows the changes to a collection after `list` was read from it.
    pub async fn watch(&self, path: &str, list: &Value) -> Result<Watch> {
        let version = text(&list["metadata"]["resourceVersion"]);
        let path = format!("{path}?watch=true&resourceVersion={version}");
        Ok(Watch {
            body: self.send(Method::GET, &path, None).await?,
            unread: Vec::new(),
        })
    }

    async fn json(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let exchange = async {
            let reply = self
                .send(method.clone(), path, body)
                .await?
                .collect()
                .await?;
            anyhow::Ok(serde_json::from_slice(&reply.to_bytes())?)
        };
        exchange.await.with_context(|| format!("{method} {path}"))
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Incoming> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let stream = self.tls.connect(self.address.ip().into(), socket).await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let content_type = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, self.address.to_string())
            .header(header::USER_AGENT, "porthole-sandbox")
            .header(header::AUTHORIZATION, &self.authorization)
            .header(header::CONTENT_TYPE, content_type)
            .body(Full::new(Bytes::from(
                body.map(Value::to_string).unwrap_or_default(),
            )))?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        if !head.status.is_success() {
            let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
            bail!(Refused {
                status: head.status,
                body
            });
        }
        Ok(body)
    }
}

/// A stream of changes.
pub struct Watch {
    body: Incoming,
    unread: Vec<u8>,
}

impl Watch {
    /// The next event, or `None` when the collection must be listed again.
    pub async fn next(&mut self) -> Result<Option<Value>> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let event: Value = serde_json::from_slice(&self.unread[..end])?;
                self.unread.drain(..=end);
                return Ok((event["type"] != "ERROR").then_some(event));
            }
            let Some(frame) = self.body.frame().await else {
                return Ok(None);
            };
            if let Some(data) = frame?.data_ref() {
                self.unread.extend_from_slice(data);
            }
        }
    }
}

/// A string field; Kubernetes omits empty ones.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A list field; Kubernetes omits empty ones.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Whether `labels` holds every pair of `selector`.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    selector
        .as_object()
        .into_iter()
        .flatten()
        .all(|(key, value)| labels[key] == *value)
}
