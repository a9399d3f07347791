//! A pane's widget and its connection. Bytes go straight from one to the other,
//! and the state hears only what changes how the pane stands.

mod echo;
mod input;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use porthole_console::Message;
use porthole_console::effect::TerminalEffect;
use porthole_console::message::{FoundContainer, PaneMessage};
use porthole_console::pane::{Pane, PaneId};
use porthole_console::tools::{Request, parse};
use porthole_console::words;
use porthole_diagnosis::Action;
use porthole_protocol::pod::Pod;
use porthole_protocol::session::{Client, StreamEvent, StreamId};
use porthole_protocol::target::Target;
use wasm_bindgen_futures::spawn_local;

use crate::account::Account;
use crate::api::Api;
use crate::transport::{CurrentApi, DirectExec, Sink, Transport};
use crate::widget::OwnedWidget;

/// Undoes what a program may have left behind, without clearing the screen:
/// an unfinished sequence, mouse reporting, and (by a soft reset) all else.
const TIDY: &str = "\x18\x1b[?1000;1002;1003;1006l\x1b[!p";

/// Gives the terminal of a pane.
pub type Finder = Box<dyn Fn(PaneId) -> Option<Rc<Terminal>>>;

/// It lives outside any component, so it keeps running while it is not on show.
pub struct Terminal {
    pub id: PaneId,
    pub account: Rc<Account>,
    pub widget: OwnedWidget,
    transport: RefCell<Option<Transport>>,
    /// Input from before there is a transport.
    early: RefCell<Vec<u8>>,
    echo: RefCell<echo::LocalEcho>,
    /// Whether its input is a paste, which each listening terminal brackets for itself.
    is_pasting: Cell<bool>,
    others: Finder,
    this: Weak<Self>,
}

impl PartialEq for Terminal {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Terminal {
    pub fn new(id: PaneId, account: Rc<Account>, is_guest: bool, others: Finder) -> Rc<Self> {
        Rc::new_cyclic(|this: &Weak<Self>| Self {
            id,
            account,
            widget: OwnedWidget::new(this.clone(), is_guest),
            transport: RefCell::default(),
            early: RefCell::default(),
            echo: RefCell::default(),
            is_pasting: Cell::default(),
            others,
            this: this.clone(),
        })
    }

    /// Sends `message` about its pane.
    pub fn tell(&self, message: PaneMessage) {
        self.account.host.send(Message::Pane(self.id, message));
    }

    pub fn run(self: Rc<Self>, effect: TerminalEffect) {
        match (effect, self.transport()) {
            (TerminalEffect::FindContainer(target), _) => {
                let current = self.account.current_api.clone();
                self.answer(async move |_| find_container(&current, &target).await);
            }
            (TerminalEffect::Diagnose(failure, target), _) => self.answer(async move |api| {
                PaneMessage::Diagnosed(Rc::new(api.diagnose(failure, Action::Exec, target).await))
            }),
            (TerminalEffect::Start(target, program, size), _)
                if self.account.sessions.is_none() =>
            {
                let api = self.account.current_api.clone();
                let exec = DirectExec::open(api, target, &program, size, self.sink());
                self.connect(Transport::Direct(exec));
            }
            (TerminalEffect::Start(target, program, size), _) => {
                self.add_stream(false, |client| client.open(target, program, size));
            }
            (TerminalEffect::Resume(session, size), _) => {
                self.add_stream(true, |client| client.resume(&session, size));
            }
            (TerminalEffect::ResumeDurable(session, size), _) => {
                self.add_stream(true, |client| client.resume_durable(session, size));
            }
            (TerminalEffect::Watch(key), _) => self.add_stream(false, |client| client.watch(&key)),
            (TerminalEffect::Resize(size), Some(transport)) => transport.resize(size),
            (TerminalEffect::Share(on), Some(Transport::Session(socket, id))) => {
                socket.with_client(|client| match on {
                    true => client.share(id),
                    false => client.revoke(id),
                });
            }
            (TerminalEffect::WantKeyboard(reason), Some(Transport::Session(socket, id))) => {
                socket.with_client(|client| client.want_keyboard(id, reason));
            }
            (TerminalEffect::PassKeyboard(to), Some(Transport::Session(socket, id))) => {
                socket.with_client(|client| client.pass_keyboard(id, to));
            }
            (TerminalEffect::Name(name), Some(Transport::Session(socket, id))) => {
                socket.with_client(|client| client.name(id, name));
            }
            (TerminalEffect::SendHeldInput, Some(Transport::Session(socket, id))) => {
                socket.drive(|connection, now| connection.send_held_input(now, id));
            }
            (TerminalEffect::Detach, Some(Transport::Session(socket, id))) => {
                socket.drive(|connection, now| connection.detach(now, id));
            }
            (TerminalEffect::HangUp, Some(transport)) => {
                self.transport.take();
                transport.hang_up();
            }
            (TerminalEffect::Disconnect, _) => drop(self.transport.take()),
            (TerminalEffect::Focus, _) => self.widget.focus(),
            (TerminalEffect::FocusIfAllowed, _) if self.account.host.may_focus() => {
                self.widget.focus();
            }
            (TerminalEffect::Type(keys), _) => self.widget.type_text(keys),
            (TerminalEffect::Paste(text), _) => self.paste(&text),
            (TerminalEffect::FocusQuestion, _) => self.widget.focus_question(),
            (TerminalEffect::SaveScrollback(name), _) => self.widget.save(&name),
            (TerminalEffect::MarkEnd, _) => {
                self.early.take();
                self.widget.print("\x18\x1b[?25l");
            }
            (TerminalEffect::MarkRestart, _) => {
                if self.widget.on_alternate_screen() {
                    self.widget.print("\x18\x1b[?1049l");
                }
                (self.widget).print(&format!(
                    "{TIDY}\r\n\x1b[2m──── new process ────\x1b[0m\r\n"
                ));
            }
            _ => {}
        }
    }

    /// Sends the message that `work` gives, which may be after its pane is gone.
    fn answer(&self, work: impl AsyncFnOnce(Api) -> PaneMessage + 'static) {
        let (id, api) = (self.id, self.account.api());
        let host = api.host.clone();
        spawn_local(async move { host.send(Message::Pane(id, work(api).await)) });
    }

    /// Looks at its pane, while there is one.
    pub fn pane<T>(&self, look: impl FnOnce(&Pane) -> T) -> Option<T> {
        self.account.host.state().workspace.pane(self.id).map(look)
    }

    fn transport(&self) -> Option<Transport> {
        self.transport.borrow().clone()
    }

    fn add_stream(self: &Rc<Self>, resuming: bool, begin: impl FnOnce(&mut Client) -> StreamId) {
        if let Some(socket) = self.account.sessions.clone() {
            let sink = self.sink();
            let id = socket.drive(|connection, now| connection.add(now, sink, resuming, begin));
            self.connect(Transport::Session(socket, id));
        }
    }

    fn connect(&self, transport: Transport) {
        self.transport.replace(Some(transport));
        self.send(&self.early.take());
    }

    /// Where its transport reports. That a process may remain is worth saying
    /// even when the pane is gone.
    fn sink(self: &Rc<Self>) -> Sink {
        let (this, host) = (Rc::downgrade(self), self.account.host.clone());
        let pod = self.pane(|pane| pane.spec.target.pod.clone());
        let (id, pod) = (self.id, pod.unwrap_or_default());
        let report = move |event| match (event, this.upgrade()) {
            (StreamEvent::Closed(Some(why)), _) if host.state().workspace.pane(id).is_none() => {
                host.notify(words::may_remain(&pod, &why));
            }
            (event, Some(terminal)) => terminal.handle(event),
            (_, None) => {}
        };
        Sink {
            pane: Some(self.id),
            report: Rc::new(report),
        }
    }

    fn handle(&self, event: StreamEvent) {
        match event {
            StreamEvent::Output { bytes, replay } => self.widget.write(&bytes, replay),
            StreamEvent::Snapshot { size, bytes } => {
                self.widget.reset(size.cols, size.rows);
                self.widget.write(&bytes, true);
                self.widget.refit();
            }
            other => return self.tell(PaneMessage::Stream(other)),
        }
        if self.pane(Pane::awaits_output) == Some(true) {
            self.tell(PaneMessage::OutputBegan);
        }
    }
}

/// Reads the pod, for its default container.
async fn find_container(current: &CurrentApi, target: &Target) -> PaneMessage {
    loop {
        let api = current.borrow().clone();
        let reply = api.request(&Request::get(target.pod_path())).await;
        match reply.and_then(|body| parse::<Pod>(&body)) {
            Err(failure) if failure.cluster_status() == Some(401) => {
                // Otherwise it has been renewed meanwhile.
                if current.borrow().token == api.token {
                    return PaneMessage::ContainerRefused;
                }
            }
            // Someone who may not read the pod may still exec into it.
            pod => {
                return PaneMessage::ContainerFound(pod.ok().map(|pod| FoundContainer {
                    target: Target {
                        container: pod.default_container().map(Into::into),
                        ..target.clone()
                    },
                    windows: pod.is_windows(),
                }));
            }
        }
    }
}
