//! The terminal widget: xterm.js, behind `js/widget.ts`.

use js_sys::{Object, Reflect};
use porthole_protocol::channel::Size;
use wasm_bindgen::prelude::*;
use web_sys::{Element, KeyboardEvent};

#[wasm_bindgen(raw_module = "porthole-widget")]
extern "C" {
    /// The methods are documented in `js/widget.ts`.
    pub type Widget;

    #[wasm_bindgen(constructor)]
    fn new(listener: &Object, follows: bool) -> Widget;
    #[wasm_bindgen(method)]
    pub fn mount(this: &Widget, parent: &Element, touch_keys: &Element);
    #[wasm_bindgen(method)]
    pub fn configure(
        this: &Widget,
        font_size: u8,
        dark: bool,
        renderer: &str,
        screen_reader: bool,
        scrollback: u32,
    );
    #[wasm_bindgen(method)]
    pub fn write(this: &Widget, bytes: &[u8], replay: bool);
    #[wasm_bindgen(method)]
    pub fn print(this: &Widget, text: &str);
    #[wasm_bindgen(method)]
    pub fn reset(this: &Widget, cols: u16, rows: u16);
    #[wasm_bindgen(method)]
    pub fn refit(this: &Widget);
    #[wasm_bindgen(method)]
    pub fn focus(this: &Widget);
    #[wasm_bindgen(method, js_name = focusQuestion)]
    pub fn focus_question(this: &Widget);
    #[wasm_bindgen(method)]
    pub fn save(this: &Widget, name: &str);
    #[wasm_bindgen(method)]
    pub fn drawn(this: &Widget);
    #[wasm_bindgen(method)]
    pub fn copy(this: &Widget) -> bool;
    #[wasm_bindgen(method)]
    pub fn paste(this: &Widget, text: &str);
    #[wasm_bindgen(method, js_name = type)]
    pub fn type_text(this: &Widget, text: &str);
    #[wasm_bindgen(method, getter, js_name = bracketedPaste)]
    pub fn bracketed_paste(this: &Widget) -> bool;
    #[wasm_bindgen(method, getter, js_name = applicationCursor)]
    pub fn application_cursor(this: &Widget) -> bool;
    #[wasm_bindgen(method, getter, js_name = onAlternateScreen)]
    pub fn on_alternate_screen(this: &Widget) -> bool;
    #[wasm_bindgen(method, getter, js_name = cursorX)]
    pub fn cursor_x(this: &Widget) -> usize;
    #[wasm_bindgen(method, getter, js_name = cursorY)]
    pub fn cursor_y(this: &Widget) -> u16;
    #[wasm_bindgen(method, getter, js_name = cursorRow)]
    pub fn cursor_row(this: &Widget) -> String;
    #[wasm_bindgen(method)]
    pub fn guess(this: &Widget, from: usize, text: &str, cursor: usize);
    #[wasm_bindgen(method, catch)]
    pub async fn find(this: &Widget, text: &str, backwards: bool) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method)]
    fn dispose(this: &Widget);
}

/// What a widget reports.
pub trait Listener: 'static {
    fn input(&self, bytes: &[u8], typed: bool);
    fn resized(&self, size: Size);
    fn parsed(&self, count: usize);
    fn takes_key(&self, event: &KeyboardEvent) -> bool;
    fn pasted(&self, text: String);
}

/// A widget with its callbacks, which is disposed of when dropped.
pub struct OwnedWidget {
    widget: Widget,
    _callbacks: Vec<Box<dyn AsRef<JsValue>>>,
}

impl OwnedWidget {
    /// A terminal that `follows` takes its size from snapshots, and keeps its cursor in view.
    pub fn new(listener: std::rc::Weak<dyn Listener>, follows: bool) -> Self {
        macro_rules! callback {
            (|$to:ident, $($name:ident: $kind:ty),*| $body:expr) => {{
                let listener = listener.clone();
                let call = move |$($name: $kind),*| listener.upgrade().map(|$to| $body).unwrap_or_default();
                Box::new(Closure::<dyn Fn($($kind),*) -> _>::new(call)) as Box<dyn AsRef<JsValue>>
            }};
        }
        let callbacks = [
            (
                "input",
                callback!(|to, bytes: Vec<u8>, typed: bool| to.input(&bytes, typed)),
            ),
            (
                "resized",
                callback!(|to, cols: u16, rows: u16| to.resized(Size { cols, rows })),
            ),
            ("parsed", callback!(|to, count: usize| to.parsed(count))),
            (
                "takesKey",
                callback!(|to, event: KeyboardEvent| to.takes_key(&event)),
            ),
            ("pasted", callback!(|to, text: String| to.pasted(text))),
        ];
        let object = Object::new();
        for (name, callback) in &callbacks {
            Reflect::set(&object, &JsValue::from_str(name), (**callback).as_ref()).unwrap_throw();
        }
        Self {
            widget: Widget::new(&object, follows),
            _callbacks: callbacks.map(|(_, callback)| callback).into(),
        }
    }
}

impl std::ops::Deref for OwnedWidget {
    type Target = Widget;

    fn deref(&self) -> &Widget {
        &self.widget
    }
}

impl Drop for OwnedWidget {
    fn drop(&mut self) {
        self.widget.dispose();
    }
}
