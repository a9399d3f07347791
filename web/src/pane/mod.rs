//! One terminal and the process behind it.

mod input;
mod output;

use std::cell::{Ref, RefCell};
use std::rc::{Rc, Weak};

use porthole_diagnosis::Diagnosis;
use porthole_protocol::channel::Size;
use porthole_protocol::launch::Program;
use porthole_protocol::target::Target;
use serde::{Deserialize, Serialize};
use wasm_bindgen_futures::spawn_local;

use crate::account::Account;
use crate::pods;
use crate::transport::{Channel, LinkState, Session, Transport};
use crate::widget::Terminal;

/// Undoes what a program may have left behind, without clearing the screen:
/// an unfinished sequence, mouse reporting, and (by a soft reset) all else.
const TIDY: &str = "\x18\x1b[?1000;1002;1003;1006l\x1b[!p";

/// What a pane shows. This is also what is kept of it across a reload.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub target: Target,
    pub program: Program,
    /// The session that it holds, once it has one.
    pub session: Option<String>,
    /// For a guest, the key of the session that it watches.
    pub watch: Option<String>,
    /// Its size, once it has been on show.
    pub size: Option<Size>,
}

/// How far the process has come.
#[derive(Clone, Default, PartialEq)]
pub enum Phase {
    #[default]
    Connecting,
    Live,
    /// It exited, with a code if that can be trusted.
    Exited(Option<i64>),
    /// It failed. The diagnosis follows when it is ready.
    Failed(Option<Rc<Diagnosis>>),
    /// Another browser tab holds its session.
    TakenOver,
}

/// What the page draws of a pane, apart from the terminal itself.
#[derive(Default)]
pub struct PaneState {
    pub spec: Spec,
    pub phase: Phase,
    /// Whether the terminal holds anything worth keeping on show.
    pub has_output: bool,
    /// Whether its last failure was a 401, which is known before the diagnosis is.
    pub got_401: bool,
    /// How many bytes of output were skipped.
    pub skipped: u64,
    /// The key that lets guests watch.
    pub share: Option<String>,
    pub guests: Vec<String>,
    /// For a guest: whose shell it is, and whether they are away.
    pub owner: Option<String>,
    pub owner_away: bool,
    pub recording: Option<porthole_protocol::session::Recording>,
    /// When its gateway will end it, once that is stopping: seconds since the Unix epoch.
    pub ends: Option<i64>,
    /// A paste that waits for the user's consent.
    pub paste: Option<String>,
    pub finding: bool,
    pub sharing: bool,
}

/// A terminal with its connection. It lives outside any component, so it
/// keeps running while it is not on show.
pub struct Pane {
    this: Weak<Self>,
    pub id: u32,
    pub account: Rc<Account>,
    pub terminal: Terminal,
    /// Whether new processes use the session protocol.
    sessions: bool,
    state: RefCell<PaneState>,
    transport: RefCell<Option<Rc<dyn Transport>>>,
    /// Input from before there is a transport.
    early: RefCell<Vec<u8>>,
}

impl PartialEq for Pane {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Pane {
    /// A pane that connects as soon as it knows its size.
    pub fn new(id: u32, account: Rc<Account>, spec: Spec, sessions: bool) -> Rc<Self> {
        let pane = Rc::new_cyclic(|this: &Weak<Self>| Self {
            this: this.clone(),
            id,
            terminal: Terminal::new(this.clone(), spec.watch.is_some()),
            sessions: sessions && account.link.is_some(),
            account,
            state: RefCell::new(PaneState {
                spec,
                ..PaneState::default()
            }),
            transport: RefCell::default(),
            early: RefCell::default(),
        });
        if pane.state().spec.size.is_some() {
            pane.start();
        }
        pane
    }

    pub fn state(&self) -> Ref<'_, PaneState> {
        self.state.borrow()
    }

    /// Changes the state, and asks for a redraw.
    pub fn change(&self, act: impl FnOnce(&mut PaneState)) {
        act(&mut self.state.borrow_mut());
        self.account.host.changed();
    }

    pub fn is_guest(&self) -> bool {
        self.state().spec.watch.is_some()
    }

    /// Whether its process is starting or running.
    pub fn is_running(&self) -> bool {
        matches!(self.state().phase, Phase::Connecting | Phase::Live)
    }

    /// Whether its process outlives its socket.
    pub fn is_resumable(&self) -> bool {
        self.with_session(|_| ()).is_some()
    }

    /// The state of the socket that carries its session, if it has one.
    pub fn link_state(&self) -> Option<Ref<'_, LinkState>> {
        let link = self.account.link.as_ref().filter(|_| self.is_resumable())?;
        Some(link.state())
    }

    /// Acts on its session, if it has one.
    pub fn with_session<T>(&self, act: impl FnOnce(&Session) -> T) -> Option<T> {
        self.transport()?.session().map(act)
    }

    fn transport(&self) -> Option<Rc<dyn Transport>> {
        self.transport.borrow().clone()
    }

    /// Finds the default container, where none is named, and connects.
    fn start(&self) {
        let (this, api, target) = (
            self.this.clone(),
            self.account.api(),
            self.state().spec.target.clone(),
        );
        if target.container.is_some()
            || target.pod.is_empty()
            || api.is_direct()
            || self.state().spec.session.is_some()
        {
            return self.connect();
        }
        spawn_local(async move {
            // Someone who may not read the pod may still exec into it.
            let pod = pods::get(&api, &target).await.ok();
            let Some(pane) = this.upgrade().filter(|pane| pane.is_running()) else {
                return;
            };
            if let Some(pod) = pod {
                pane.change(|state| {
                    state.spec.target = pod.target(&target.cluster, None);
                    state.spec.program.windows = pod.windows;
                });
            }
            pane.connect();
        });
    }

    fn connect(&self) {
        let Spec {
            target,
            program,
            session,
            watch,
            size,
        } = self.state().spec.clone();
        let Some(size) = size else { return };
        let sink = self.sink();
        let transport: Rc<dyn Transport> = match (&self.account.link, watch, session) {
            (Some(link), Some(key), _) => Rc::new(Session::watch(link, &key, sink)),
            (Some(link), _, Some(id)) => Rc::new(Session::resume(link, &id, size, sink)),
            (Some(link), ..) if self.sessions || !program.is_exec() => {
                Rc::new(Session::open(link, target, program, size, sink))
            }
            _ => Channel::open(self.account.clone(), target, &program, size, sink),
        };
        self.transport.replace(Some(transport));
        self.send(&self.early.take());
    }

    /// Starts a new process under the old output: the same command again, or a shell.
    pub fn restart(&self, same_command: bool) {
        if self.state().has_output {
            let leave = if self.terminal.on_alternate_screen() {
                "\x1b[?1049l"
            } else {
                ""
            };
            self.terminal.print(&format!(
                "{leave}{TIDY}\r\n\x1b[2m──── new process ────\x1b[0m\r\n"
            ));
        }
        // The gateway hangs up a session that it loses; on a channel that is left to the page.
        if let Some(lost) = self.transport.take().filter(|old| old.session().is_none()) {
            lost.hang_up();
        }
        self.change(|state| {
            (state.phase, state.spec.session, state.skipped) = (Phase::Connecting, None, 0);
            state.spec.program.command.take_if(|_| !same_command);
            state.spec.program.attach.take_if(|_| !same_command);
        });
        self.start();
        self.focus();
    }

    /// Gives it the keyboard, unless another site's page around it has that.
    pub fn focus(&self) {
        if self.account.host.may_focus() {
            self.terminal.focus();
        }
    }

    /// Takes its session up afresh: from another browser tab, or to be rid of
    /// input that was never sent.
    pub fn reattach(&self) {
        self.with_session(Session::detach);
        self.change(|state| state.phase = Phase::Connecting);
        self.connect();
        self.terminal.focus();
    }

    /// Ends its process, or stops watching.
    pub fn hang_up(&self) {
        if let Some(transport) = self.transport.take() {
            transport.hang_up();
        }
        self.state.borrow_mut().phase = Phase::Exited(None);
    }
}
