//! The one place that holds a console's state, and the loop around `update`.

use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use porthole_console::{Console, Effect, Message, update};

/// Looks at the state after each update. It must send no message.
pub type Watcher = RefCell<Box<dyn Fn(&Console)>>;

/// What carries out effects.
pub trait Runner {
    fn run(self: Rc<Self>, effect: Effect);
}

pub struct Store {
    console: RefCell<Console>,
    watchers: RefCell<Vec<Weak<Watcher>>>,
    effects: RefCell<VecDeque<Effect>>,
    is_running: Cell<bool>,
    runner: OnceCell<Weak<dyn Runner>>,
}

impl Store {
    /// `effects` wait for a runner.
    pub fn new(console: Console, effects: Vec<Effect>) -> Self {
        Self {
            console: RefCell::new(console),
            watchers: RefCell::default(),
            effects: RefCell::new(effects.into()),
            is_running: Cell::default(),
            runner: OnceCell::new(),
        }
    }

    pub fn set_runner(&self, runner: Weak<dyn Runner>) {
        self.runner.get_or_init(|| runner);
        self.run_effects();
    }

    /// The state. It must not be held while a message is sent.
    pub fn state(&self) -> Ref<'_, Console> {
        self.console.borrow()
    }

    /// Calls `watcher` for as long as it is held.
    pub fn watch(&self, watcher: &Rc<Watcher>) {
        self.watchers.borrow_mut().push(Rc::downgrade(watcher));
    }

    /// The state changes at once, even if an effect sent `message`. Its own
    /// effects then wait their turn.
    pub fn send(&self, message: Message, now: i64) {
        let effects = update(&mut self.console.borrow_mut(), message, now);
        self.effects.borrow_mut().extend(effects);
        self.run_effects();
    }

    fn run_effects(&self) {
        let runner = self.runner.get().and_then(Weak::upgrade);
        let Some(runner) = runner.filter(|_| !self.is_running.replace(true)) else {
            return;
        };
        let next = || self.effects.borrow_mut().pop_front();
        while let Some(effect) = next() {
            runner.clone().run(effect);
        }
        self.is_running.set(false);
        let console = self.state();
        let tell = |watcher: Rc<Watcher>| watcher.borrow()(&console);
        (self.watchers.borrow_mut()).retain(|watcher| watcher.upgrade().map(tell).is_some());
    }
}
