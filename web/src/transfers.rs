//! Downloads and uploads, a few at a time. No file is ever held whole: the
//! browser's own downloader takes a download, and an upload is read in pieces.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use js_sys::{JSON, Promise, Uint8Array};
use porthole_protocol::operation::{Event, Operation, PIECE, Stop, WINDOW};
use porthole_protocol::target::Target;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::HtmlElement;
use yew::Callback;

use crate::account::Account;
use crate::host;
use crate::operations::Task;

const AT_ONCE: usize = 3;
/// How often progress is drawn.
const DRAW_MS: u64 = 200;
/// How much of a file is read at a time.
const READ: u32 = 1 << 20;

#[wasm_bindgen]
extern "C" {
    /// A file that the user chose.
    #[derive(Clone)]
    pub type File;
    #[wasm_bindgen(method, getter)]
    fn name(this: &File) -> String;
    #[wasm_bindgen(method, getter)]
    fn size(this: &File) -> f64;
    #[wasm_bindgen(method)]
    fn stream(this: &File) -> Stream;

    type Stream;
    #[wasm_bindgen(method, js_name = getReader)]
    fn reader(this: &Stream) -> Reader;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    fn reader_with(this: &Stream, options: JsValue) -> Result<Reader, JsValue>;

    type Reader;
    /// A plain reader ignores `buffer`, and makes a new one each time.
    #[wasm_bindgen(method)]
    fn read(this: &Reader, buffer: Uint8Array) -> Promise;

    type Read;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Read) -> Option<Uint8Array>;
}

/// One download or upload.
pub struct Transfer {
    /// What it is called on the page.
    pub name: String,
    pub target: Target,
    pub operation: Operation,
    /// How many bytes have been moved, and of how many.
    pub progress: (u64, Option<u64>),
    pub end: Option<Result<String, Stop>>,
    file: Option<File>,
    task: Option<Rc<Task>>,
    /// How much of the file has been sent.
    sent: u64,
    /// The rest of the file, except while it is being read.
    source: Option<Source>,
}

impl Transfer {
    /// Whether it is an upload that the gateway can complete without the page.
    pub fn is_all_sent(&self) -> bool {
        self.file.is_some() && self.progress.1 == Some(self.sent)
    }
}

/// A transfer, as the page and its task share it.
pub type Shared = Rc<RefCell<Transfer>>;

/// The transfers of one page. Dropping it cancels them.
pub struct Transfers {
    pub account: Rc<Account>,
    pub list: RefCell<Vec<Shared>>,
    /// How many uploads have succeeded.
    pub uploaded: Cell<u32>,
    drawn: Cell<u64>,
    redraw: Callback<()>,
}

impl Transfers {
    pub fn new(account: Rc<Account>, redraw: Callback<()>) -> Self {
        Self {
            account,
            list: RefCell::default(),
            uploaded: Cell::default(),
            drawn: Cell::default(),
            redraw,
        }
    }

    /// Queues `operation`, which sends `file` if it is an upload.
    pub fn add(
        self: &Rc<Self>,
        name: String,
        target: Target,
        operation: Operation,
        file: Option<File>,
    ) {
        self.list.borrow_mut().push(Rc::new(RefCell::new(Transfer {
            name,
            target,
            operation,
            progress: (0, None),
            end: None,
            file,
            task: None,
            sent: 0,
            source: None,
        })));
        self.advance();
    }

    /// Queues `files` for the folder `folder`.
    pub fn upload(self: &Rc<Self>, target: &Target, folder: &str, files: Vec<File>) {
        for file in files {
            let path = join(folder, &file.name());
            let operation = Operation::Upload {
                path: path.clone(),
                size: file.size() as u64,
                overwrite: false,
            };
            self.add(path, target.clone(), operation, Some(file));
        }
    }

    /// Queues a transfer again. One that found a file in its way replaces it.
    pub fn retry(self: &Rc<Self>, shared: &Shared) {
        {
            let transfer = &mut *shared.borrow_mut();
            let exists = transfer.end.take() == Some(Err(Stop::Exists));
            if let Operation::Upload { overwrite, .. } = &mut transfer.operation {
                *overwrite |= exists;
            }
            (transfer.progress, transfer.sent) = ((0, None), 0);
        }
        self.advance();
    }

    /// Ends a transfer. Dropping its task stops it in the gateway too.
    pub fn end(self: &Rc<Self>, shared: &Shared, end: Result<String, Stop>) {
        let mut transfer = shared.borrow_mut();
        let uploaded = end.is_ok() && transfer.file.is_some();
        self.uploaded.update(|count| count + u32::from(uploaded));
        (transfer.end, transfer.source) = (Some(end), None);
        // It keeps the socket open for the next in line.
        let _task = transfer.task.take();
        drop(transfer);
        self.advance();
    }

    pub fn dismiss(&self, shared: &Shared) {
        self.list.borrow_mut().retain(|it| !Rc::ptr_eq(it, shared));
        self.redraw.emit(());
    }

    fn advance(self: &Rc<Self>) {
        let list = self.list.borrow().clone();
        let mut running = list.iter().filter(|it| it.borrow().task.is_some()).count();
        for shared in &list {
            let transfer = &mut *shared.borrow_mut();
            if running < AT_ONCE && transfer.task.is_none() && transfer.end.is_none() {
                running += 1;
                transfer.source = transfer.file.as_ref().map(Source::new);
                let (this, weak) = (Rc::downgrade(self), Rc::downgrade(shared));
                let report = move |event| {
                    if let Some((this, shared)) = this.upgrade().zip(weak.upgrade()) {
                        this.hear(&shared, event);
                    }
                };
                let (target, operation) = (transfer.target.clone(), transfer.operation.clone());
                transfer.task = Some(Rc::new(Task::start(
                    &self.account,
                    target,
                    operation,
                    report,
                )));
            }
        }
        self.redraw.emit(());
    }

    fn hear(self: &Rc<Self>, shared: &Shared, event: Event) {
        match event {
            Event::Ticket(path) => save(&self.account.host, &path).unwrap_or_default(),
            Event::Progress(done, total) => {
                let transfer = &mut *shared.borrow_mut();
                transfer.progress = (done, total);
                if let (Some(source), Some(task)) = (transfer.source.take(), &transfer.task) {
                    let (this, task) = (Rc::downgrade(self), Rc::downgrade(task));
                    let feeding = feed(this, Rc::downgrade(shared), task, source);
                    spawn_local(async { feeding.await.unwrap_or_default() });
                }
            }
            Event::End(end) => self.end(shared, end),
            _ => {}
        }
        if host::now_ms().abs_diff(self.drawn.get()) >= DRAW_MS {
            self.drawn.set(host::now_ms());
            self.redraw.emit(());
        }
    }
}

/// A file's bytes, from one stream. Reading slices costs Chromium several times
/// the processor time, since each read is slow to start. Where the browser can,
/// it reads into one buffer again and again, which leaves no garbage to pile up.
struct Source {
    reader: Reader,
    /// What has been read and not yet taken.
    rest: Uint8Array,
}

impl Source {
    fn new(file: &File) -> Self {
        let stream = file.stream();
        let reusing = JSON::parse(r#"{"mode":"byob"}"#).and_then(|it| stream.reader_with(it));
        Self {
            reader: reusing.unwrap_or_else(|_| stream.reader()),
            rest: Uint8Array::new_with_length(READ).subarray(0, 0),
        }
    }

    /// The next `length` bytes, if the file has them.
    async fn take(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut piece = vec![0; length];
        let mut room = &mut piece[..];
        while !room.is_empty() {
            if self.rest.length() == 0 {
                let buffer = Uint8Array::new(&self.rest.buffer());
                let read = JsFuture::from(self.reader.read(buffer)).await.ok()?;
                let bytes = read.unchecked_into::<Read>().value();
                self.rest = bytes.filter(|bytes| bytes.length() > 0)?;
            }
            let count = self.rest.length().min(room.len() as u32);
            let part = room.split_off_mut(..count as usize)?;
            self.rest.subarray(0, count).copy_to(part);
            self.rest = self.rest.subarray(count, self.rest.length());
        }
        Some(piece)
    }
}

/// Sends pieces until the gateway has as many as it has room for, and then
/// gives `source` back to the transfer.
async fn feed(
    all: Weak<Transfers>,
    shared: Weak<RefCell<Transfer>>,
    task: Weak<Task>,
    mut source: Source,
) -> Option<()> {
    loop {
        let length = {
            let (shared, _running) = (shared.upgrade()?, task.upgrade()?);
            let transfer = &mut *shared.borrow_mut();
            let (taken, size) = (transfer.progress.0, transfer.progress.1?);
            let end = size.min(taken + (WINDOW * PIECE) as u64);
            if transfer.sent >= end {
                transfer.source = Some(source);
                return Some(());
            }
            (end - transfer.sent).min(PIECE as u64)
        };
        let piece = source.take(length as usize).await;
        let (shared, task) = (shared.upgrade()?, task.upgrade()?);
        let Some(piece) = piece else {
            let words = "The browser cannot read the file. It may have changed or moved.";
            all.upgrade()?
                .end(&shared, Err(Stop::Problem(words.into())));
            return None;
        };
        task.send(&piece);
        shared.borrow_mut().sent += length;
    }
}

/// Has the browser download the site's `path`.
fn save(host: &host::Host, path: &str) -> Option<()> {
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

/// The path of `name` in `folder`.
pub fn join(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}
