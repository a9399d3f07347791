//! The site's other tabs in this browser.

use std::rc::Weak;

use gloo_events::EventListener;
use js_sys::{Promise, Reflect};
use porthole_console::Message;
use porthole_console::storage::prefix;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::{Event, EventTarget, MessageEvent};

use super::App;
use crate::host::window;
use crate::storage;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(extends = EventTarget)]
    type BroadcastChannel;
    #[wasm_bindgen(constructor, catch)]
    fn new(name: &str) -> Result<BroadcastChannel, JsValue>;
    #[wasm_bindgen(method, catch, js_name = postMessage)]
    fn post(this: &BroadcastChannel, text: &str) -> Result<(), JsValue>;

    #[wasm_bindgen(js_namespace = ["navigator", "locks"], js_name = request, catch)]
    fn request_lock(name: &str, options: &JsValue, granted: &JsValue) -> Result<Promise, JsValue>;
}

/// The way to them. It listens for as long as this is held.
pub struct OtherTabs {
    channel: BroadcastChannel,
    _listeners: [EventListener; 2],
}

impl OtherTabs {
    /// `None` where the browser forbids it.
    pub fn join(app: &Weak<App>, base: &str) -> Option<Self> {
        let channel = BroadcastChannel::new(&prefix(base)).ok()?;
        let listen = |target: &EventTarget, name, read: fn(&App, &Event) -> Option<Message>| {
            let app = app.clone();
            EventListener::new(target, name, move |event| {
                if let Some(app) = app.upgrade()
                    && let Some(message) = read(&app, event)
                {
                    app.send(message);
                }
            })
        };
        let _listeners = [
            listen(&channel, "message", |_, event| {
                let text = event.unchecked_ref::<MessageEvent>().data().as_string();
                text.map(Message::FromTab)
            }),
            listen(&window(), "storage", |app, event| {
                let key = Reflect::get(event, &"key".into()).ok()?.as_string()?;
                let name = key.strip_prefix(&prefix(&app.host.base))?;
                // The event's own value may be older than one that this tab has written since.
                Some(Message::Stored(name.into(), storage::lasting(&key)))
            }),
        ];
        Some(Self {
            channel,
            _listeners,
        })
    }

    pub fn tell(&self, text: &str) {
        self.channel.post(text).ok();
    }
}

/// A lock that no other tab has, until this is dropped.
pub struct Turn(Option<js_sys::Function>);

impl Turn {
    /// `None` if another tab has the lock called `name`. Where the browser has no locks, all get a turn.
    pub async fn take(name: &str) -> Option<Self> {
        let mut turn = Self(None);
        let released = Promise::new(&mut |release, _| turn.0 = Some(release));
        let options = js_sys::Object::new();
        Reflect::set(&options, &"ifAvailable".into(), &JsValue::TRUE).ok();
        let answer = Promise::new(&mut |answer, _| {
            let (tell, released) = (answer.clone(), released.clone());
            let granted = Closure::once_into_js(move |lock: JsValue| {
                tell.call1(&JsValue::NULL, &lock.is_null().into()).ok();
                released
            });
            let request = request_lock(name, &options, &granted);
            drop(future_to_promise(async move {
                if let Ok(request) = request {
                    JsFuture::from(request).await.ok();
                }
                answer.call0(&JsValue::NULL)
            }));
        });
        let is_taken = JsFuture::from(answer).await.is_ok_and(|it| it.is_truthy());
        (!is_taken).then_some(turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        (self.0.as_ref()).map(|release| release.call0(&JsValue::NULL));
    }
}
