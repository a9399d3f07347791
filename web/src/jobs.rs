//! Carries out a tool's effects in the browser, and reports how its jobs go.

mod upload;

use std::cell::RefCell;
use std::convert::Infallible;
use std::pin::Pin;
use std::rc::{Rc, Weak};

use futures_util::future::abortable;
use gloo_timers::future::TimeoutFuture;
use js_sys::{Reflect, Uint8Array};
use porthole_console::tools::transfers::LocalFile;
use porthole_console::tools::{
    FileId, Job, PageEffect, Reply, Request, ToolEffect, ToolMessage, Work,
};
use porthole_protocol::api::ClusterInfo;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::PIECE;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{HtmlElement, ReadableStreamDefaultReader};
use yew::{Callback, Html};

pub use self::upload::File;
use self::upload::Upload;
use crate::api::{Api, Stop};
use crate::browser;
use crate::host::{self, Host};
use crate::operations::{SharedChannel, Task};

/// However fast a stream comes, it is drawn only this often.
const FLUSH_MS: u32 = 100;
const FLUSH: Job = Job(u32::MAX);

/// All that a tool has of the console around it.
#[derive(Clone)]
pub struct ToolContext {
    /// The way to the cluster, with the current token.
    pub api: Api,
    pub cluster: Rc<ClusterInfo>,
    /// The name of who is signed in.
    pub user: String,
    /// Their name in a RoleBinding.
    pub subject: String,
    /// Tells this sign-in from others by the same identity.
    pub secret: String,
    pub operations: SharedChannel,
    pub page: Callback<PageEffect>,
    /// Asks for a new token, where this one is rejected.
    pub renew_button: Html,
}

impl PartialEq for ToolContext {
    fn eq(&self, other: &Self) -> bool {
        (&self.secret, &self.api.cluster, &self.api.token)
            == (&other.secret, &other.api.cluster, &other.api.token)
    }
}

type Report = ToolMessage<Infallible>;

/// A job's work. Dropping it stops that.
enum Running {
    Future { _abort: OnDrop },
    Operation(Task),
    Upload(Rc<Upload>),
}

struct OnDrop(Box<dyn Fn()>);

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0();
    }
}

/// One tool's jobs. None reports during the call that starts it.
pub struct Jobs {
    this: Weak<Self>,
    context: RefCell<ToolContext>,
    running: RefCell<Vec<(Job, Running)>>,
    /// The user's files, by their ids.
    files: RefCell<Vec<Option<File>>>,
    report: Box<dyn Fn(Report)>,
}

impl PartialEq for Jobs {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Jobs {
    pub fn new(context: ToolContext, report: Box<dyn Fn(Report)>) -> Rc<Self> {
        Rc::new_cyclic(|this| Self {
            this: this.clone(),
            context: RefCell::new(context),
            running: RefCell::default(),
            files: RefCell::default(),
            report,
        })
    }

    pub fn report(&self, message: Report) {
        (self.report)(message);
    }

    /// Goes on with `context`, and tells the tool if that has a new token.
    pub fn set_context(&self, context: &ToolContext) {
        if self.context.replace(context.clone()) != *context {
            self.report(ToolMessage::Renewed);
        }
    }

    /// Holds `files` until they are released.
    pub fn keep(&self, files: Vec<File>) -> Vec<LocalFile> {
        let mut kept = self.files.borrow_mut();
        let keep = |file: File| {
            let local = file.describe(FileId(kept.len() as u32));
            kept.push(Some(file));
            local
        };
        files.into_iter().map(keep).collect()
    }

    /// Has a [`ToolMessage::Flush`] come soon, unless one is on its way.
    pub fn flush_soon(&self) {
        if self.running.borrow().iter().all(|(job, _)| *job != FLUSH) {
            self.set(FLUSH, Some(self.after(FLUSH, FLUSH_MS, ToolMessage::Flush)));
        }
    }

    pub fn cancel_all(&self) {
        self.running.take();
    }

    pub fn run(&self, effects: Vec<ToolEffect>) {
        for effect in effects {
            match effect {
                // The old work ends last, so that the new can use its socket.
                ToolEffect::Start(job, work) => self.set(job, self.start(job, work)),
                ToolEffect::Cancel(job) => self.set(job, None),
                ToolEffect::Interrupt(job) => {
                    let running = self.running.borrow();
                    if let Some((_, Running::Operation(task))) =
                        running.iter().find(|it| it.0 == job)
                    {
                        task.interrupt();
                    }
                }
                ToolEffect::Save(name, text) => browser::save_text(&name, &text),
                ToolEffect::SendPiece(job, offset, length) => self.send_piece(job, offset, length),
                ToolEffect::Release(file) => self.files.borrow_mut()[file.0 as usize] = None,
                ToolEffect::Download(path) => {
                    download(&self.context.borrow().api.host, &path);
                }
                ToolEffect::Visit(address) => {
                    let (window, features) = (host::window(), "noopener,noreferrer");
                    let tab =
                        window.open_with_url_and_target_and_features(&address, "_blank", features);
                    tab.ok();
                }
                ToolEffect::Page(effect) => {
                    let page = self.context.borrow().page.clone();
                    page.emit(effect);
                }
            }
        }
    }

    fn set(&self, job: Job, work: Option<Running>) {
        let mut running = self.running.borrow_mut();
        running.retain(|(other, _)| *other != job);
        running.extend(work.map(|work| (job, work)));
    }

    fn start(&self, job: Job, work: Work) -> Option<Running> {
        let context = self.context.borrow();
        let (api, this, began) = (context.api.clone(), self.this.clone(), host::now_ms());
        let report = move |message| {
            if let Some(jobs) = this.upgrade() {
                jobs.report(message);
            }
        };
        let replied = move |body| {
            let took_ms = host::now_ms().saturating_sub(began) as u32;
            ToolMessage::Replied(job, Reply { body, took_ms })
        };
        let operate = |target, operation| {
            let report = report.clone();
            let report = move |event| report(ToolMessage::Reported(job, event));
            Task::start(&context.operations, &context.api, target, operation, report)
        };
        Some(match work {
            Work::Operation(target, operation) => Running::Operation(operate(target, operation)),
            Work::Upload(target, operation, file) => {
                let file = self.files.borrow()[file.0 as usize].clone()?;
                Running::Upload(Upload::new(operate(target, operation), file))
            }
            Work::Write(target, operation, bytes) => {
                let task = operate(target, operation);
                bytes.chunks(PIECE).for_each(|piece| task.send(piece));
                Running::Operation(task)
            }
            Work::Wait(length) => self.after(job, length, ToolMessage::Elapsed(job)),
            Work::Request(request) => {
                let work = async move { replied(api.request(&request).await) };
                self.spawn(job, Box::pin(work))
            }
            Work::Stream(request) => {
                let take = move |bytes| report(ToolMessage::Received(job, bytes));
                let work = async move { replied(read_stream(&api, &request, take).await) };
                self.spawn(job, Box::pin(work))
            }
            Work::Diagnose(failure, action, target) => {
                let work = async move {
                    ToolMessage::Diagnosed(
                        job,
                        Rc::new(api.diagnose(failure, action, target).await),
                    )
                };
                self.spawn(job, Box::pin(work))
            }
        })
    }

    fn after(&self, job: Job, milliseconds: u32, message: Report) -> Running {
        let work = async move {
            TimeoutFuture::new(milliseconds).await;
            message
        };
        self.spawn(job, Box::pin(work))
    }

    fn spawn(&self, job: Job, work: Pin<Box<dyn Future<Output = Report>>>) -> Running {
        let (this, (work, abort)) = (self.this.clone(), abortable(work));
        spawn_local(async move {
            if let (Ok(message), Some(jobs)) = (work.await, this.upgrade()) {
                jobs.set(job, None);
                jobs.report(message);
            }
        });
        Running::Future {
            _abort: OnDrop(Box::new(move || abort.abort())),
        }
    }

    fn send_piece(&self, job: Job, offset: u64, length: usize) {
        let running = self.running.borrow();
        let Some((_, Running::Upload(upload))) = running.iter().find(|it| it.0 == job) else {
            return;
        };
        let (this, upload) = (self.this.clone(), Rc::downgrade(upload));
        spawn_local(async move {
            let sent = Upload::send_piece(upload, offset, length).await;
            if let Some((jobs, readable)) = this.upgrade().zip(sent) {
                jobs.report(ToolMessage::PieceSent(job, readable));
            }
        });
    }
}

/// Gives a reply's body to `take` as it comes. Dropping this ends the request.
async fn read_stream(
    api: &Api,
    request: &Request,
    take: impl Fn(Vec<u8>),
) -> Result<String, Failure> {
    let broken = |_| Failure::Network {
        message: "the reply broke off".into(),
    };
    let stop = Stop::on_drop();
    let body = api.stream(request, &stop.signal()).await?;
    let reader: ReadableStreamDefaultReader = body.get_reader().unchecked_into();
    loop {
        let read = JsFuture::from(reader.read()).await.map_err(broken)?;
        let piece = Reflect::get(&read, &"value".into()).map_err(broken)?;
        match piece.dyn_ref::<Uint8Array>() {
            Some(piece) => take(piece.to_vec()),
            None => return Ok(String::new()),
        }
    }
}

/// Has the browser download the site's `path`.
fn download(host: &Host, path: &str) -> Option<()> {
    let url = &host.url(path);
    if let Some(embedder) = &host.embedder {
        embedder.download(url);
        return Some(());
    }
    let link = host::window().document()?.create_element("a").ok()?;
    link.set_attribute("href", url).ok()?;
    link.set_attribute("download", "").ok()?;
    link.unchecked_into::<HtmlElement>().click();
    Some(())
}
