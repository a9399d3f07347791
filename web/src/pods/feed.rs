//! Keeping a namespace's pods up to date: by a watch where the user may, and
//! else by listing again.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use gloo_events::EventListener;
use gloo_timers::callback::Timeout;
use gloo_timers::future::TimeoutFuture;
use js_sys::{Reflect, Uint8Array};
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode, pods_path};
use serde_json::Value;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{AbortController, ReadableStreamDefaultReader};
use yew::Callback;

use super::roster::Roster;
use super::{Columns, Pod, TABLE, pages};
use crate::api::Api;
use crate::host;
use crate::json::text;

/// The least time between two lists. Nine times the last list's is taken if
/// that is more, so that a large namespace is not listed without pause.
const POLL_MS: u64 = 10_000;
/// The server ends each watch before a proxy would take it for idle.
const WATCH_SECONDS: u32 = 50;
/// A watch that is still open by now has lost its connection.
const WATCH_DEADLINE_MS: u32 = 70_000;
/// The least time between two watches.
const PAUSE_MS: u32 = 500;
/// Changes that come closer together than this are drawn together.
const DRAW_MS: u32 = 100;
/// No pod is this large: etcd holds at most 1.5 MiB of one.
const MAX_EVENT: usize = 8 << 20;

/// How up to date the pods are.
#[derive(Clone, Default)]
pub enum Standing {
    /// More pages are to come.
    #[default]
    Loading,
    Live,
    /// They are listed from time to time, for this reason.
    Polled(&'static str),
    Failed(Rc<Diagnosis>),
}

/// A namespace's pods.
#[derive(Default)]
pub struct Feed {
    pub roster: RefCell<Roster>,
    pub standing: RefCell<Standing>,
    redraw: Callback<()>,
    drawing: Cell<bool>,
}

/// One run of keeping a feed up to date.
struct Follower {
    feed: Rc<Feed>,
    api: Api,
    namespace: String,
    wanted: Cell<bool>,
    watch: RefCell<Option<AbortController>>,
}

/// Where a watch goes on from.
#[derive(Default)]
struct Bookmark {
    version: String,
    columns: Columns,
}

fn is_hidden() -> bool {
    host::window()
        .document()
        .is_some_and(|document| document.hidden())
}

impl Feed {
    pub fn new(redraw: Callback<()>) -> Self {
        Self {
            redraw,
            ..Self::default()
        }
    }

    /// Ticks or unticks the pods that `which` picks.
    pub fn choose(&self, which: &dyn Fn(&Pod) -> bool, chosen: bool) {
        for entry in &mut self.roster.borrow_mut().0 {
            if which(&entry.pod) {
                entry.chosen = chosen;
            }
        }
        self.redraw.emit(());
    }

    /// Follows `namespace` until the result is called. A browser has six
    /// connections for all its tabs, so a hidden page holds no watch.
    pub fn follow(self: &Rc<Self>, api: Api, namespace: String) -> impl FnOnce() + use<> {
        let follower = Rc::new(Follower {
            feed: self.clone(),
            wanted: Cell::new(!api.is_direct()),
            api,
            namespace,
            watch: RefCell::default(),
        });
        let (running, hiding) = (follower.clone(), follower.clone());
        spawn_local(async move { running.run().await });
        let listener = host::window().document().map(|document| {
            EventListener::new(&document, "visibilitychange", move |_| hiding.end_watch())
        });
        move || {
            drop(listener);
            follower.wanted.set(false);
            follower.end_watch();
        }
    }
}

impl Follower {
    async fn run(&self) {
        let (mut first, mut was_away) = (true, false);
        while self.wanted.get() {
            let began = host::now_ms();
            let listed = self.list().await;
            // An API server that has just come back refuses everyone for a moment.
            let doubtful = std::mem::take(&mut was_away);
            let pause = POLL_MS.max(9 * host::now_ms().saturating_sub(began).min(60_000));
            match listed {
                Ok(bookmark) if self.api.may("watch", "pods", &self.namespace, "").await => {
                    self.stand(Standing::Live);
                    let watching = host::now_ms();
                    if self.keep_watching(bookmark).await == Some(410)
                        && (first || host::now_ms() > watching + POLL_MS)
                    {
                        first = false;
                        continue;
                    }
                    self.stand(Standing::Polled("the watch was interrupted"));
                }
                Ok(_) => self.stand(Standing::Polled("you may not watch pods")),
                Err(failure) => {
                    let refused = matches!(failure.cluster_status(), Some(401 | 403));
                    let target = Target {
                        cluster: self.api.cluster.clone(),
                        namespace: self.namespace.clone(),
                        ..Target::default()
                    };
                    let diagnosis = self.api.diagnose(failure, Action::ListPods, target).await;
                    self.stand(Standing::Failed(Rc::new(diagnosis)));
                    // Asking again would only fill the cluster's audit log with denials.
                    if refused && !doubtful {
                        return;
                    }
                    was_away = !refused;
                }
            }
            self.wait(pause as u32).await;
        }
    }

    /// Waits for `time`, and then until the page is on show.
    async fn wait(&self, time: u32) {
        TimeoutFuture::new(time).await;
        while self.wanted.get() && is_hidden() {
            TimeoutFuture::new(PAUSE_MS).await;
        }
    }

    fn stand(&self, standing: Standing) {
        if self.wanted.get() {
            self.feed.standing.replace(standing);
            self.feed.redraw.emit(());
        }
    }

    /// The first list is shown page by page, and a later one when it is whole.
    async fn list(&self) -> Result<Bookmark, Failure> {
        let first = self.feed.roster.borrow().0.is_empty();
        let (mut bookmark, mut newer) = (Bookmark::default(), Roster::default());
        let take = &mut |table: &Value| {
            bookmark.version = text(&table["metadata"]["resourceVersion"]);
            for pod in bookmark.columns.pods(table) {
                if first && self.wanted.get() {
                    self.feed.roster.borrow_mut().add(pod);
                } else {
                    newer.add(pod);
                }
            }
            self.feed.redraw.emit(());
            self.wanted.get()
        };
        let path = pods_path(&self.namespace);
        pages(&self.api, &path, "includeObject=Object", take).await?;
        if !first && self.wanted.get() {
            self.feed.roster.borrow_mut().replace(newer);
        }
        Ok(bookmark)
    }

    /// Watches until that fails, and gives the cluster's status for it, if any.
    async fn keep_watching(&self, mut bookmark: Bookmark) -> Option<u16> {
        self.wait(0).await;
        while self.wanted.get() {
            let control = AbortController::new().ok()?;
            let (signal, overdue) = (control.signal(), control.clone());
            let _deadline = Timeout::new(WATCH_DEADLINE_MS, move || overdue.abort());
            self.watch.replace(Some(control));
            let result = self.watch(&mut bookmark, &signal).await;
            // Whoever ends a watch on purpose takes its control away.
            if let (Some(control), Err(status)) = (self.watch.take(), result) {
                control.abort();
                return status;
            }
            self.wait(PAUSE_MS).await;
        }
        None
    }

    fn end_watch(&self) {
        self.watch.take().inspect(AbortController::abort);
    }

    async fn watch(
        &self,
        bookmark: &mut Bookmark,
        signal: &web_sys::AbortSignal,
    ) -> Result<(), Option<u16>> {
        let path = format!(
            "{}?watch=true&allowWatchBookmarks=true&includeObject=Object&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
            pods_path(&self.namespace),
            encode(&bookmark.version)
        );
        let body = self.api.stream(&path, TABLE, signal).await;
        let body = body.map_err(|failure| failure.cluster_status())?;
        let reader: ReadableStreamDefaultReader = body.get_reader().unchecked_into();
        let mut pending = Vec::new();
        while pending.len() < MAX_EVENT {
            let read = JsFuture::from(reader.read()).await.or(Err(None))?;
            let chunk = Reflect::get(&read, &"value".into()).or(Err(None))?;
            let Some(chunk) = chunk.dyn_ref::<Uint8Array>().filter(|_| self.wanted.get()) else {
                return Ok(());
            };
            pending.extend(chunk.to_vec());
            let whole = pending.iter().rposition(|byte| *byte == b'\n');
            let lines = pending.drain(..whole.map_or(0, |last| last + 1));
            for line in String::from_utf8_lossy(lines.as_slice()).lines() {
                self.apply(&serde_json::from_str(line).or(Err(None))?, bookmark)?;
            }
        }
        Err(None)
    }

    fn apply(&self, event: &Value, bookmark: &mut Bookmark) -> Result<(), Option<u16>> {
        let (kind, table) = (&event["type"], &event["object"]);
        if kind == "ERROR" {
            return Err(table["code"].as_u64().map(|code| code as u16));
        }
        if let Some(version) = table["metadata"]["resourceVersion"].as_str() {
            bookmark.version = version.into();
        }
        if kind == "BOOKMARK" {
            return Ok(());
        }
        for pod in bookmark.columns.pods(table) {
            let mut roster = self.feed.roster.borrow_mut();
            if kind == "DELETED" {
                roster.remove(&pod.name);
            } else {
                roster.update(pod);
            }
        }
        if !self.feed.drawing.replace(true) {
            let feed = self.feed.clone();
            spawn_local(async move {
                TimeoutFuture::new(DRAW_MS).await;
                feed.drawing.set(false);
                feed.redraw.emit(());
            });
        }
        Ok(())
    }
}
