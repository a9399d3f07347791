//! The listener that serves `/metrics`, and nothing else.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::get;
use http::header;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use prometheus_client::encoding::text::{encode, encode_registry};
use tokio::sync::Semaphore;

use super::{METRICS, process};
use crate::edge::listener::{accept, listen};

/// The most scrapes at once. More wait their turn.
const SCRAPES: usize = 16;
/// How long one may take, from its connection to its last byte.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEAD: usize = 16 * 1024;
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves at `address` for the rest of the process's life, a drain included.
/// Gives the address that it got.
pub async fn start(address: SocketAddr) -> anyhow::Result<SocketAddr> {
    let tcp = listen(address, "--metrics-listen").await?;
    let address = tcp.local_addr()?;
    let routes = TowerToHyperService::new(Router::new().route("/metrics", get(scrape)));
    let turns = Arc::new(Semaphore::new(SCRAPES));
    tokio::spawn(async move {
        while let Ok(turn) = turns.clone().acquire_owned().await {
            let (stream, _) = accept(&tcp).await;
            let connection = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .max_buf_size(MAX_HEAD)
                .serve_connection(TokioIo::new(stream), routes.clone());
            tokio::spawn(async move {
                tokio::time::timeout(PATIENCE, connection).await.ok();
                drop(turn);
            });
        }
    });
    Ok(address)
}

async fn scrape() -> impl IntoResponse {
    let mut text = String::new();
    encode_registry(&mut text, &METRICS.registry)
        .and_then(|()| encode(&mut text, &process::measure()))
        .expect("a string takes any text");
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text)
}
