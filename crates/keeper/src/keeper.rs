//! The state machine.

use crate::history::History;
use crate::wire::{
    FromKeeper, Hello, INPUT_WINDOW, MAX_DATA, Order, Queue, Refusal, Rules, Size, ToKeeper, Typed,
    VERSION, Welcome,
};

/// How long output waits for a link that takes none. After that the shell runs ahead.
const STALL: u64 = 2_000;
/// How long the news of a key waits for its echo to carry it.
const ECHO_WAIT: u64 = 5;
/// How long the terminal has a wrong size, which makes a program draw its screen again.
const REDRAW: u64 = 100;
/// How long an exit code waits for a gateway.
const KEPT: u64 = 24 * 3_600_000;
/// How often a shell that outlives its age limit is hung up again.
const AGAIN: u64 = 60_000;
/// The exit code of a shell that was hung up, which nobody waits to hear.
const HUNG_UP: u64 = 129;
/// The number of an order that the keeper gave itself.
const OWN: u64 = 0;

/// What the keeper must do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Give the terminal this size.
    Resize(Size),
    /// Run this, and tell [`Keeper::answered`] what it printed.
    Run(Order),
    /// Close the link.
    Unlink,
    /// Remove its files, and exit.
    Leave,
}

/// One shell's terminal. After each event, drain [`Keeper::next_action`] and [`Keeper::next_frame`].
pub struct Keeper<'a> {
    key: [u8; 32],
    history: History<'a>,
    input: Queue<INPUT_WINDOW>,
    typed: Typed,
    size: Size,
    /// When the terminal must be given its size.
    resize_at: Option<u64>,
    must_redraw: bool,
    rules: Rules,
    generation: u64,
    seen: u64,
    link: Option<Link>,
    began: u64,
    /// When there was last output, a link, or a look at the shell.
    attended: u64,
    /// When it was last hung up for its age.
    aged: Option<u64>,
    /// The order that waits, and the number of the one that runs.
    waiting: Option<(u64, Order)>,
    running: Option<u64>,
    /// The exit code and its time, once all output is in.
    exit: Option<(u64, u64)>,
    is_done: bool,
}

#[derive(Default)]
struct Link {
    patience: u64,
    heard: u64,
    /// When it was last ready for a frame.
    ready: u64,
    welcomed: bool,
    /// Where the output ends that it was sent.
    sent: u64,
    /// When it must be sent [`FromKeeper::Typed`].
    typed_at: Option<u64>,
    answer: Option<(u64, Queue<512>)>,
    told_exit: bool,
    is_broken: bool,
}

impl<'a> Keeper<'a> {
    /// The keeper of a shell that has just started, for the owner of `key`. Its output goes in `ring`.
    pub fn new(ring: &'a mut [u8], key: [u8; 32], size: Size, now: u64) -> Self {
        Self {
            key,
            history: History::new(ring),
            input: Queue::default(),
            typed: Typed::default(),
            size,
            resize_at: None,
            must_redraw: false,
            // Until a gateway says otherwise, nobody has the shell.
            rules: Rules {
                grace: AGAIN,
                max_age: 0,
            },
            generation: 0,
            seen: 0,
            link: None,
            began: now,
            attended: now,
            aged: None,
            waiting: None,
            running: None,
            exit: None,
            is_done: false,
        }
    }

    /// Takes a new link in place of any other, or says why not.
    pub fn join(&mut self, hello: &Hello, now: u64) -> Result<(), Refusal> {
        // All bytes are compared, so that the time taken tells nothing.
        let pairs = self.key.iter().zip(hello.key);
        if pairs.fold(0, |differences, (a, b)| differences | (a ^ b)) != 0 {
            return Err(Refusal::NotOwner);
        }
        match hello.generation {
            0 => self.generation += 1,
            stale if stale != self.generation => return Err(Refusal::Replaced),
            _ => {}
        }
        self.input.clear();
        self.link = Some(Link {
            patience: hello.patience,
            heard: now,
            ready: now,
            sent: hello.from.min(self.history.end),
            ..Link::default()
        });
        Ok(())
    }

    /// The link has closed.
    pub fn unlink(&mut self, now: u64) {
        (self.link, self.attended) = (None, now);
    }

    /// Takes a frame from the link.
    pub fn receive(&mut self, frame: ToKeeper, now: u64) {
        let Some(link) = &mut self.link else { return };
        link.heard = now;
        match frame {
            ToKeeper::Typist(typed) => {
                self.input.clear();
                self.typed = typed;
            }
            ToKeeper::Input(bytes) => link.is_broken |= !self.input.push(bytes),
            ToKeeper::Size(size) => {
                self.size = size;
                self.resize_at.get_or_insert(now);
            }
            ToKeeper::Rules(rules) => self.rules = rules,
            ToKeeper::Ping(seen) => (self.seen, link.typed_at) = (self.seen.max(seen), Some(now)),
            ToKeeper::Order(number, order) => self.waiting = Some((number, order)),
            ToKeeper::Done => self.is_done = self.exit.is_some(),
            ToKeeper::Start(..) | ToKeeper::Hello(_) => link.is_broken = true,
        }
    }

    /// The input that waits for the terminal.
    pub fn input(&self) -> &[u8] {
        &self.input
    }

    /// The terminal has taken `count` bytes of that.
    pub fn took(&mut self, count: usize, now: u64) {
        self.input.pop(count);
        self.typed.offset = self.typed.offset.wrapping_add(count as u64);
        if let Some(link) = &mut self.link {
            link.typed_at.get_or_insert(now + ECHO_WAIT);
        }
    }

    /// How much output may be read now. A link that is moving slows the shell, so
    /// that a flood loses nothing. One that has stopped does not.
    pub fn room(&self, now: u64) -> usize {
        match &self.link {
            Some(link) if now < link.ready + STALL => {
                let unsent = self.history.end - link.sent;
                (self.history.capacity() / 8).saturating_sub(unsent) as usize
            }
            _ => usize::MAX,
        }
    }

    /// The shell has printed `bytes`.
    pub fn printed(&mut self, bytes: &[u8], now: u64) {
        self.history.push(bytes);
        self.attended = now;
    }

    /// The order that was run has ended, and printed `bytes`.
    pub fn answered(&mut self, bytes: &[u8], now: u64) {
        self.attended = now;
        if let (Some(number @ 1..), Some(link)) = (self.running.take(), &mut self.link) {
            link.answer.insert((number, Queue::default())).1.push(bytes);
        }
    }

    /// The shell has exited with `code`, and all its output is in.
    pub fn exited(&mut self, code: u64, now: u64) {
        self.exit = Some((code, now));
    }

    /// Gives the link's next frame to `out`, and says whether there was one. Call
    /// it whenever the link has taken all that it was given.
    pub fn next_frame(&mut self, out: &mut dyn FnMut(&[u8]), now: u64) -> bool {
        let (Some(link), history) = (&mut self.link, &self.history) else {
            return false;
        };
        link.ready = now;
        if !core::mem::replace(&mut link.welcomed, true) {
            let welcome = Welcome {
                version: VERSION,
                generation: self.generation,
                end: history.end,
                seen: self.seen,
                typed: self.typed,
                age: now - self.began,
                grace: self.rules.grace,
                size: self.size,
            };
            FromKeeper::Welcome(welcome).write(out);
        } else if let Some((number, bytes)) = link.answer.take() {
            FromKeeper::Answer(number, &bytes).write(out);
        } else if link.sent < history.first() {
            (link.sent, self.must_redraw) = (history.first(), true);
            FromKeeper::Gap(link.sent, &history.modes.sequences()).write(out);
        } else if link.sent < history.end {
            let piece = history.piece(link.sent, MAX_DATA);
            (link.sent, link.typed_at) = (link.sent + piece.len() as u64, None);
            FromKeeper::Output(self.typed, piece).write(out);
        } else if (link.typed_at)
            .take_if(|at| *at <= now || self.exit.is_some())
            .is_some()
        {
            FromKeeper::Typed(self.typed).write(out);
        } else if let (Some((code, _)), None) = (self.exit, self.running)
            && !core::mem::replace(&mut link.told_exit, true)
        {
            FromKeeper::Exit(code).write(out);
        } else {
            return false;
        }
        true
    }

    /// The next thing to do.
    pub fn next_action(&mut self, now: u64) -> Option<Action> {
        let is_due = |at: Option<u64>| at.is_some_and(|at| at <= now);
        if (self.link.as_ref()).is_some_and(|it| it.is_broken || it.given_up_at() <= now) {
            self.unlink(now);
            return Some(Action::Unlink);
        }
        if core::mem::take(&mut self.must_redraw) {
            self.resize_at = Some(now + REDRAW);
            return Some(Action::Resize((self.size.0.saturating_add(1), self.size.1)));
        }
        if self.resize_at.take_if(|at| *at <= now).is_some() {
            return Some(Action::Resize(self.size));
        }
        if self.running.is_some() {
            return None;
        }
        if self.is_done || is_due(self.leaves_at()) {
            return Some(Action::Leave);
        }
        let (number, order) = match self.waiting.take() {
            Some(order) => order,
            None if is_due(self.too_old_at()) => {
                self.aged = Some(now);
                (OWN, Order::End)
            }
            None if is_due(self.abandoned_at()) => (OWN, Order::EndIfIdle),
            None => return None,
        };
        self.running = Some(number);
        Some(Action::Run(order))
    }

    /// When to look again after `now`, if nothing happens before.
    pub fn deadline(&self, now: u64) -> Option<u64> {
        let link = self.link.as_ref();
        let times = [
            link.map(Link::given_up_at),
            link.and_then(|it| it.typed_at),
            link.filter(|_| self.room(now) == 0)
                .map(|it| it.ready + STALL),
            self.resize_at,
            self.leaves_at(),
            self.too_old_at(),
            self.abandoned_at(),
        ];
        // One that has passed waits for an order or for the link, and those wake the keeper.
        times.into_iter().flatten().filter(|at| *at > now).min()
    }

    /// Whether it must end the shell itself. While there is a link, the gateway decides.
    fn is_alone(&self) -> bool {
        self.link.is_none() && self.exit.is_none()
    }

    fn abandoned_at(&self) -> Option<u64> {
        (self.is_alone()).then(|| self.attended.saturating_add(self.rules.grace))
    }

    fn too_old_at(&self) -> Option<u64> {
        let first = self.began.saturating_add(self.rules.max_age);
        (self.is_alone() && self.rules.max_age > 0)
            .then(|| self.aged.map_or(first, |at| at + AGAIN))
    }

    fn leaves_at(&self) -> Option<u64> {
        let (code, at) = self.exit.filter(|_| self.link.is_none())?;
        Some(if code == HUNG_UP { at } else { at + KEPT })
    }
}

impl Link {
    fn given_up_at(&self) -> u64 {
        self.heard.saturating_add(self.patience)
    }
}
