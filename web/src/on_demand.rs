//! Logic that a first page does not need. The build moves whatever only a
//! `fetch_` function reaches into a file of its own, which that function fetches.

use std::pin::pin;

use futures_util::future::{Either, select};
use gloo_timers::future::TimeoutFuture;
use porthole_diagnosis::{Diagnosis, Inquiry, Probe};
use porthole_protocol::paste::{self, PasteError};
use porthole_protocol::token::BearerToken;
use wasm_bindgen_futures::spawn_local;
use wasm_split_helpers::SplitLoaderError;

/// How long a user is kept waiting for a part.
const WAIT_MS: u32 = 10_000;
/// The pauses between tries in the background.
const RETRIES_MS: [u32; 5] = [1000, 4000, 15_000, 60_000, 300_000];

/// The methods of an [`Inquiry`] that hold its reasoning.
pub struct Reasoning {
    pub next_probe: fn(&mut Inquiry) -> Option<Probe>,
    pub conclude: fn(&Inquiry) -> Diagnosis,
}

type ReadPaste = fn(&str, &[&str]) -> Result<BearerToken, PasteError>;

const REASONING: Reasoning = Reasoning {
    next_probe: Inquiry::next_probe,
    conclude: Inquiry::conclude,
};

#[cfg(feature = "split")]
#[wasm_split_helpers::wasm_split(diagnosis, fallible)]
fn fetch_reasoning() -> Result<Reasoning, SplitLoaderError> {
    Ok(REASONING)
}

#[cfg(not(feature = "split"))]
async fn fetch_reasoning() -> Result<Reasoning, SplitLoaderError> {
    Ok(REASONING)
}

#[cfg(feature = "split")]
#[wasm_split_helpers::wasm_split(paste, fallible)]
fn fetch_paste_reader() -> Result<ReadPaste, SplitLoaderError> {
    Ok(paste::read_among)
}

#[cfg(not(feature = "split"))]
async fn fetch_paste_reader() -> Result<ReadPaste, SplitLoaderError> {
    Ok(paste::read_among)
}

async fn in_time<T>(fetch: impl Future<Output = Result<T, SplitLoaderError>>) -> Option<T> {
    match select(pin!(fetch), TimeoutFuture::new(WAIT_MS)).await {
        Either::Left((part, _)) => part.ok(),
        Either::Right(_) => None,
    }
}

/// Fetches the diagnosis in the background. It is needed most when the gateway
/// is down or the browser offline, and could then no longer be had.
pub fn prefetch() {
    spawn_local(async {
        // The first page is drawn first.
        for pause in [0].into_iter().chain(RETRIES_MS) {
            TimeoutFuture::new(pause).await;
            if fetch_reasoning().await.is_ok() {
                return;
            }
        }
    });
}

pub async fn reasoning() -> Option<Reasoning> {
    in_time(fetch_reasoning()).await
}

/// As [`paste::read_among`].
pub async fn read_paste(text: &str, names: &[&str]) -> Result<BearerToken, PasteError> {
    let read = in_time(fetch_paste_reader()).await;
    read.ok_or(PasteError::NoReader)?(text, names)
}
