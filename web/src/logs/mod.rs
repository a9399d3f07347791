//! A log that is on show: its stream, and the few of its lines that are drawn.

mod buffer;

use std::cell::RefCell;
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{Event, Line, LogOptions, Operation, Stop};
use porthole_protocol::target::Target;
use yew::Callback;

pub use self::buffer::{Buffer, Row};
use crate::account::Account;
use crate::operations::Task;

/// How many lines are drawn on either side of the place on show.
const REACH: usize = 150;
/// However fast lines come, they are drawn only this often.
const DRAW_MS: u32 = 100;
const RETRY_MS: u32 = 1000;
/// How many pods' colours are remembered.
const MAX_PODS: usize = 200;

/// How the stream is.
#[derive(Default, PartialEq, Clone)]
pub enum Phase {
    #[default]
    Connecting,
    Open,
    Reconnecting,
    Ended,
    Stopped(Stop),
}

/// What the page draws.
#[derive(Default)]
pub struct State {
    pub buffer: Buffer,
    pub phase: Phase,
    pub containers: Vec<String>,
    pub container: String,
    /// The pods in order of appearance, which gives each its colour.
    pub pods: Vec<String>,
    /// The lines that are drawn.
    pub window: Vec<Rc<Row>>,
    /// Whether the reader has left the end, so that new lines move nothing.
    pub held: bool,
    /// A line's id, and how far below the top edge to put it in the next draw.
    pub anchor: Option<(u64, i32)>,
    /// How many pixels the view could scroll after the last draw.
    pub range: i32,
    /// The match that was last gone to.
    pub current: Option<Rc<Row>>,
    /// An earlier selection's lines, until this one has output. They may be all
    /// that is left of a deleted pod's log.
    pub earlier: Option<Buffer>,
    /// Whether those are on show, in place of a stream.
    pub recalled: bool,
    /// Whether any line is more than a note.
    printed: bool,
    resume: String,
    task: Option<Task>,
    drawing: bool,
}

/// One selection of a log.
pub struct Log {
    account: Rc<Account>,
    target: Target,
    options: LogOptions,
    redraw: Callback<()>,
    pub state: RefCell<State>,
}

impl PartialEq for Log {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Log {
    pub fn new(
        account: Rc<Account>,
        target: Target,
        options: LogOptions,
        redraw: Callback<()>,
    ) -> Self {
        let state = RefCell::default();
        Self {
            account,
            target,
            options,
            redraw,
            state,
        }
    }

    /// Takes over the lines of the selection that it replaces.
    pub fn inherit(&self, replaced: &Self) {
        self.state.borrow_mut().earlier = replaced.state.borrow_mut().leave();
    }

    /// Opens the stream, after the lines that are held.
    pub fn connect(self: &Rc<Self>) {
        let (this, mut state) = (Rc::downgrade(self), self.state.borrow_mut());
        if state.recalled {
            return;
        }
        let operation = Operation::Logs(LogOptions {
            resume: state.resume.clone(),
            ..self.options.clone()
        });
        let report = move |event| drop(this.upgrade().inspect(|log| log.hear(event)));
        state.task = Some(Task::start(
            &self.account,
            self.target.clone(),
            operation,
            report,
        ));
        if state.phase != Phase::Reconnecting {
            state.phase = Phase::Connecting;
        }
        drop(state);
        self.redraw.emit(());
    }

    fn later(self: &Rc<Self>, delay: u32, act: fn(&Rc<Self>)) {
        let this = Rc::downgrade(self);
        Timeout::new(delay, move || drop(this.upgrade().inspect(act))).forget();
    }

    fn hear(self: &Rc<Self>, event: Event) {
        let state = &mut *self.state.borrow_mut();
        match event {
            Event::Containers(all, chosen) => (state.containers, state.container) = (all, chosen),
            Event::Lines(lines, resume) => {
                for line in &lines {
                    if line.kind == Line::OUTPUT {
                        (state.printed, state.earlier) = (true, None);
                    }
                    if state.pods.len() < MAX_PODS && !state.pods.contains(&line.pod) {
                        state.pods.push(line.pod.clone());
                    }
                }
                state.buffer.add(lines);
                (state.resume, state.phase) = (resume, Phase::Open);
            }
            Event::End(Ok(_)) => state.phase = Phase::Ended,
            Event::End(Err(Stop::Failed(Failure::Network { .. } | Failure::Handshake { .. })))
                if state.phase != Phase::Connecting =>
            {
                state.phase = Phase::Reconnecting;
                self.later(RETRY_MS, Self::connect);
            }
            Event::End(Err(stop)) => state.phase = Phase::Stopped(stop),
            _ => {}
        }
        if !std::mem::replace(&mut state.drawing, true) {
            self.later(DRAW_MS, |log| log.change(|state| state.drawing = false));
        }
    }

    /// Changes the state, and has it drawn.
    pub fn change(&self, act: impl FnOnce(&mut State)) {
        act(&mut self.state.borrow_mut());
        self.redraw.emit(());
    }
}

impl State {
    /// Gives up the latest lines that are worth keeping.
    fn leave(&mut self) -> Option<Buffer> {
        let own = self.printed.then(|| std::mem::take(&mut self.buffer));
        own.or(self.earlier.take())
    }

    /// Stops the stream, and shows the earlier selection's lines.
    pub fn recall(&mut self) {
        if let Some(buffer) = self.earlier.take() {
            (self.buffer, self.task, self.phase) = (buffer, None, Phase::Ended);
            (self.recalled, self.printed, self.held) = (true, true, false);
        }
    }

    /// Brings the window up to date, before a draw.
    pub fn prepare(&mut self, query: &str, filtered: bool) {
        if !query.eq_ignore_ascii_case(&self.buffer.query) {
            self.buffer.search(query);
            self.current = None;
            self.held &= !filtered;
        }
        if std::mem::replace(&mut self.buffer.filtered, filtered) != filtered {
            self.held = false;
            self.go_to(self.current.clone(), 100);
        }
        if !self.held {
            self.window = self.buffer.around(None, REACH);
        }
    }

    /// Shows `row`, `offset` pixels below the top edge.
    pub fn go_to(&mut self, row: Option<Rc<Row>>, offset: i32) {
        if let Some(row) = row {
            self.window = self.buffer.around(Some(&row), REACH);
            (self.held, self.anchor) = (true, Some((row.id, offset)));
        }
    }

    /// Whether there are lines to show beyond the window's last, or its first.
    pub fn has_more(&self, newer: bool) -> bool {
        let edge = |rows: &[Rc<Row>]| if newer { rows.last() } else { rows.first() }.cloned();
        edge(&self.window).is_some_and(|row| {
            let beyond = edge(&self.buffer.around(Some(&row), 2));
            beyond.is_some_and(|it| {
                let later = (it.line.order, it.id) > (row.line.order, row.id);
                it.id != row.id && later == newer
            })
        })
    }
}
