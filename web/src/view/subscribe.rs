//! How a component reaches the state, and is drawn again only when its own slice changes.

use std::cell::RefCell;
use std::rc::Rc;

use porthole_console::message::SignInMessage;
use porthole_console::state::Overlay;
use porthole_console::{Console, Message};
use yew::prelude::*;

use crate::app::App;
use crate::store::Watcher;

/// The app, as components get it. It never changes, so it redraws nothing.
#[derive(Clone, PartialEq)]
pub struct Ui(pub Rc<App>);

impl std::ops::Deref for Ui {
    type Target = App;

    fn deref(&self) -> &App {
        &self.0
    }
}

impl Ui {
    /// An event handler that acts on the app.
    pub fn on<E>(&self, act: impl Fn(&App) + 'static) -> Callback<E> {
        let app = self.0.clone();
        Callback::from(move |_| act(&app))
    }

    /// An event handler that sends `message`.
    pub fn sends<E>(&self, message: Message) -> Callback<E> {
        self.on(move |app| app.send(message.clone()))
    }

    /// An event handler that opens a dialog, or closes it.
    pub fn sets_overlay<E>(&self, overlay: Option<Overlay>) -> Callback<E> {
        self.sends(Message::SetOverlay(overlay))
    }

    /// A click's handler that sends `message` about the sign-in to `cluster`.
    pub fn signs_in(&self, cluster: &str, message: SignInMessage) -> Callback<MouseEvent> {
        self.sends(Message::SignIn(cluster.into(), message))
    }
}

#[hook]
pub fn use_app() -> Ui {
    use_context().expect("every component is inside the console")
}

/// Draws the component again when a token is renewed, for the tools that it holds.
#[hook]
pub fn use_tokens() {
    use_slice(|console| Vec::from_iter(console.accounts.iter().map(|it| it.token().clone())));
}

/// What `select` finds in the state. The component is drawn again when that changes.
#[hook]
pub fn use_slice<T, F>(select: F) -> Rc<T>
where
    T: PartialEq + 'static,
    F: Fn(&Console) -> T + 'static,
{
    let slice = Rc::new(select(&use_app().host.state()));
    let drawn = slice.clone();
    use_watcher(Box::new(move |console| select(console) != *drawn));
    slice
}

/// Tells the app when an update has been drawn. Yew runs effects after all
/// renders, but its scheduler's own tasks before them.
#[component]
pub fn AfterDrawing() -> Html {
    let ui = use_app();
    use_watcher(Box::new(|_| true));
    use_effect(move || ui.drawn());
    Html::default()
}

/// The part of [`use_slice`] that is not compiled anew for each slice.
#[hook]
fn use_watcher(is_stale: Box<dyn Fn(&Console) -> bool>) {
    let (ui, redraw) = (use_app(), use_force_update());
    let watcher = use_memo((), |()| {
        let watcher: Rc<Watcher> = Rc::new(RefCell::new(Box::new(|_| ())));
        ui.host.store.watch(&watcher);
        watcher
    });
    *watcher.borrow_mut() = Box::new(move |console| {
        if is_stale(console) {
            redraw.force_update();
        }
    });
}
