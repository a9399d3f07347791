//! The `containerLogs` route.

use std::convert::Infallible;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::watch;

use super::routes::{Body, Query, Refusal};
use crate::pods::{PodState, State};
use crate::runtime::log::Log;

const BATCH: usize = 32 * 1024;

/// Streams the log of the container `name`, or refuses as the kubelet does.
pub fn answer(
    pod: &str,
    name: &str,
    states: &PodState,
    query: &Query,
    rotated: watch::Receiver<SystemTime>,
) -> Result<Response<Body>, Refusal> {
    let refuse = |reason: String| Err(Refusal(StatusCode::BAD_REQUEST, reason));
    let waiting = |reason: &str| {
        refuse(format!(
            "container {name:?} in pod {pod:?} is waiting to start: {reason}"
        ))
    };
    let Some(known) = states.get(name) else {
        return waiting("PodInitializing");
    };
    let container = match (query.flag("previous"), &known.state, &known.last) {
        (true, _, None) => {
            return refuse(format!(
                "previous terminated container {name:?} in pod {pod:?} not found"
            ));
        }
        (false, State::Running(container), _) => Some(container),
        (false, State::Terminated(ended), _) | (_, _, Some(ended)) => ended.run.as_ref().ok(),
        (false, State::Waiting { reason, .. }, None) => {
            return waiting(match *reason {
                "ErrImagePull" => "image can't be pulled",
                "ImagePullBackOff" => "trying and failing to pull image",
                other => other,
            });
        }
    };
    let body = match container {
        Some(container) => {
            let batches = stream::unfold(
                Selection::new(container.log.subscribe(), query, rotated)?,
                |mut selection| async {
                    Some((
                        Ok::<_, Infallible>(Frame::data(selection.next().await?)),
                        selection,
                    ))
                },
            );
            StreamBody::new(batches).boxed_unsync()
        }
        // A container that could not start has written nothing.
        None => Body::default(),
    };
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    Ok(response)
}

/// The part of a log that a request asks for, and how far it has been sent.
struct Selection {
    log: watch::Receiver<Log>,
    /// When logs were last rotated. What a running container wrote before is gone.
    rotated: watch::Receiver<SystemTime>,
    next: usize,
    /// The number of the first entry not to send; never reached when following.
    end: usize,
    since: SystemTime,
    timestamps: bool,
    bytes_left: usize,
    at_line_start: bool,
}

impl Selection {
    fn new(
        log: watch::Receiver<Log>,
        query: &Query,
        rotated: watch::Receiver<SystemTime>,
    ) -> Result<Self, Refusal> {
        let end = log.borrow().end();
        let ago = |seconds| SystemTime::now().checked_sub(Duration::from_secs(seconds));
        let since = match parse::<humantime::Timestamp>(query, "sinceTime") {
            Ok(Some(time)) => Some(time.into()),
            // The API server has checked the form, so this is a time before 1970.
            Err(_) => None,
            Ok(None) => parse(query, "sinceSeconds")?.and_then(ago),
        };
        let file_start = (!log.borrow().complete).then(|| *rotated.borrow());
        Ok(Self {
            log,
            rotated,
            next: parse(query, "tailLines")?.map_or(0, |lines| end.saturating_sub(lines)),
            end: if query.flag("follow") {
                usize::MAX
            } else {
                end
            },
            since: since.max(file_start).unwrap_or(SystemTime::UNIX_EPOCH),
            timestamps: query.flag("timestamps"),
            bytes_left: parse(query, "limitBytes")?.unwrap_or(usize::MAX),
            at_line_start: true,
        })
    }

    async fn next(&mut self) -> Option<Bytes> {
        while self.bytes_left > 0 && self.next < self.end {
            let (mut batch, complete) = self.take_batch();
            batch.truncate(self.bytes_left);
            self.bytes_left -= batch.len();
            if !batch.is_empty() {
                return Some(batch.into());
            }
            if complete || self.end != usize::MAX {
                break;
            }
            self.log.changed().await.ok()?;
            if self.rotated.has_changed().ok()? {
                // Like a kubelet that keeps watching the old file.
                return std::future::pending().await;
            }
        }
        None
    }

    /// The next selected lines, and whether the log can grow no more.
    fn take_batch(&mut self) -> (Vec<u8>, bool) {
        let log = self.log.borrow_and_update();
        let mut batch = Vec::new();
        for (number, entry) in log.since(self.next) {
            if number >= self.end || batch.len() >= BATCH {
                break;
            }
            self.next = number + 1;
            if entry.time >= self.since {
                if self.timestamps && self.at_line_start {
                    batch.extend(
                        format!("{} ", humantime::format_rfc3339_nanos(entry.time)).as_bytes(),
                    );
                }
                batch.extend_from_slice(&entry.text);
                self.at_line_start = entry.text.ends_with(b"\n");
            }
        }
        (batch, log.complete)
    }
}

fn parse<T: FromStr>(query: &Query, name: &str) -> Result<Option<T>, Refusal> {
    let parsed = query.get(name).map(str::parse).transpose();
    parsed.map_err(|_| {
        Refusal(
            StatusCode::BAD_REQUEST,
            r#"{"message": "Unable to decode query."}"#.into(),
        )
    })
}
