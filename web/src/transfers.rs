//! Downloads and uploads, a few at a time. No file is ever held whole: the
//! browser's own downloader takes a download, and an upload is read in pieces.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use js_sys::{Promise, Uint8Array};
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
/// How much of a file is read at a time. Each read is slow to start.
const BLOCK: usize = WINDOW * PIECE / 2;
/// How often progress is drawn.
const DRAW_MS: u64 = 200;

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
    fn slice(this: &File, start: f64, end: f64) -> File;
    #[wasm_bindgen(method, js_name = arrayBuffer)]
    fn array_buffer(this: &File) -> Promise;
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
    /// How much of the file has been sent, and whether more is being read.
    sent: u64,
    reading: bool,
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
            reading: false,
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
            (transfer.progress, transfer.sent, transfer.reading) = ((0, None), 0, false);
        }
        self.advance();
    }

    /// Ends a transfer. Dropping its task stops it in the gateway too.
    pub fn end(self: &Rc<Self>, shared: &Shared, end: Result<String, Stop>) {
        let mut transfer = shared.borrow_mut();
        let uploaded = end.is_ok() && transfer.file.is_some();
        self.uploaded.update(|count| count + u32::from(uploaded));
        transfer.end = Some(end);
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
                if let (Some(file), Some(task)) = (&transfer.file, &transfer.task)
                    && !std::mem::replace(&mut transfer.reading, true)
                {
                    let (this, task) = (Rc::downgrade(self), Rc::downgrade(task));
                    spawn_local(feed(this, Rc::downgrade(shared), task, file.clone()));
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

/// Sends pieces of `file` until the gateway has as many as it has room for.
async fn feed(all: Weak<Transfers>, shared: Weak<RefCell<Transfer>>, task: Weak<Task>, file: File) {
    let next = || {
        let shared = shared.upgrade()?;
        let transfer = &mut *shared.borrow_mut();
        let room = transfer.sent - transfer.progress.0 <= (WINDOW * PIECE - BLOCK) as u64;
        transfer.reading = room && transfer.sent < file.size() as u64;
        transfer.reading.then_some(transfer.sent as f64)
    };
    while let Some(start) = next() {
        let read = JsFuture::from(file.slice(start, start + BLOCK as f64).array_buffer()).await;
        let (Some(all), Some(shared), Some(task)) =
            (all.upgrade(), shared.upgrade(), task.upgrade())
        else {
            return;
        };
        let block = read
            .map(|it| Uint8Array::new(&it).to_vec())
            .unwrap_or_default();
        if block.is_empty() {
            let words = "The browser cannot read the file. It may have changed or moved.";
            return all.end(&shared, Err(Stop::Problem(words.into())));
        }
        block.chunks(PIECE).for_each(|piece| task.send(piece));
        shared.borrow_mut().sent += block.len() as u64;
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
