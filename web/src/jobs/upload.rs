//! Reading one of the user's files, a piece at a time, into an operation.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use js_sys::{JSON, Promise, Uint8Array};
use porthole_console::tools::FileId;
use porthole_console::tools::transfers::LocalFile;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::operations::Task;

/// How much of a file is read at a time.
const READ: u32 = 1 << 20;

#[wasm_bindgen]
extern "C" {
    /// A file that the user chose.
    #[derive(Clone)]
    pub type File;
    #[wasm_bindgen(method, getter)]
    fn name(this: &File) -> String;
    #[wasm_bindgen(method, getter, js_name = webkitRelativePath)]
    fn path(this: &File) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn size(this: &File) -> f64;
    #[wasm_bindgen(method)]
    fn stream(this: &File) -> Stream;
    #[wasm_bindgen(method)]
    fn slice(this: &File, start: f64) -> File;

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

impl File {
    pub(super) fn describe(&self, id: FileId) -> LocalFile {
        LocalFile {
            id,
            name: (self.path().filter(|path| !path.is_empty())).unwrap_or_else(|| self.name()),
            size: self.size() as u64,
        }
    }
}

pub struct Upload {
    task: Task,
    file: File,
    /// The rest of the file, from its first piece on, except while it is being read.
    rest: Cell<Option<FileReader>>,
}

impl Upload {
    pub fn new(task: Task, file: File) -> Rc<Self> {
        let rest = Cell::default();
        Rc::new(Self { task, file, rest })
    }

    /// Says whether the file had `length` more bytes, unless the upload has been dropped
    /// meanwhile. Each piece follows the last. A browser reads no file that has changed.
    pub async fn send_piece(this: Weak<Self>, offset: u64, length: usize) -> Option<bool> {
        let open = |it: Rc<Self>| {
            (it.rest.take()).unwrap_or_else(|| FileReader::new(&it.file.slice(offset as f64)))
        };
        let mut rest = this.upgrade().map(open)?;
        let piece = rest.take(length).await;
        let this = this.upgrade()?;
        this.rest.set(Some(rest));
        Some(piece.inspect(|piece| this.task.send(piece)).is_some())
    }
}

/// A file's bytes, from one stream. Reading slices costs Chromium several times
/// the processor time, since each read is slow to start. Where the browser can,
/// it reads into one buffer again and again, which leaves no garbage to pile up.
struct FileReader {
    reader: Reader,
    /// What has been read and not yet taken.
    rest: Uint8Array,
}

impl FileReader {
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
