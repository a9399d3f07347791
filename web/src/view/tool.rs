//! What every tool's page is given, and the hook that runs its state.

use std::cell::{Ref, RefCell};
use std::convert::Infallible;
use std::rc::{Rc, Weak};

use porthole_console::Message;
use porthole_console::tools::transfers::LocalFile;
use porthole_console::tools::{Tool, ToolMessage};
use yew::prelude::*;

use super::{use_app, use_slice};
use crate::jobs::{File, Jobs, ToolContext};
use crate::route::{Query, Route, ToolRoute};

/// A kind of page that opens in a tab.
pub struct ToolKind {
    /// Its name in links.
    pub name: &'static str,
    pub title: &'static str,
    pub view: fn(ToolProps) -> Html,
}

/// What such a page is given. It stays mounted while another tab is on show.
#[derive(Clone, PartialEq, Properties)]
pub struct ToolProps {
    pub context: ToolContext,
    pub page: ToolRoute,
    pub shown: bool,
}

/// What a page about a whole namespace is given.
#[derive(Clone, PartialEq, Properties)]
pub struct PlaceProps {
    pub context: ToolContext,
    pub namespace: String,
}

/// A tool's state, with the jobs that it has started.
pub struct ToolStore<T> {
    this: Weak<Self>,
    state: RefCell<T>,
    jobs: Rc<Jobs>,
    redraw: UseForceUpdateHandle,
}

impl<T> PartialEq for ToolStore<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<T: Tool + 'static> ToolStore<T> {
    pub fn state(&self) -> Ref<'_, T> {
        self.state.borrow()
    }

    /// The state changes at once, so the next event finds this one's result
    /// even if nothing was drawn between them.
    pub fn send(&self, input: T::Input) {
        self.update(ToolMessage::Input(input));
    }

    /// A handler that sends what `input` makes of its event.
    pub fn on<E: 'static>(&self, input: impl Fn(E) -> T::Input + 'static) -> Callback<E> {
        let this = self.this.clone();
        Callback::from(move |event| {
            if let Some(store) = this.upgrade() {
                store.send(input(event));
            }
        })
    }

    /// A click's handler.
    pub fn click(&self, input: T::Input) -> Callback<MouseEvent>
    where
        T::Input: Clone,
    {
        self.on(move |_| input.clone())
    }

    /// A handler of files that the user has chosen.
    pub fn on_files(
        &self,
        input: impl Fn(Vec<LocalFile>) -> T::Input + 'static,
    ) -> Callback<Vec<File>> {
        let jobs = self.jobs.clone();
        self.on(move |files| input(jobs.keep(files)))
    }

    fn update(&self, message: ToolMessage<T::Input>) {
        let is_streamed = message.is_streamed();
        let effects = self.state.borrow_mut().update(message);
        self.jobs.run(effects);
        if is_streamed {
            self.jobs.flush_soon();
        } else {
            self.redraw.force_update();
        }
    }
}

/// Runs the tool that `new` makes, and draws this component when it changes.
/// Another `subject`, or another sign-in, ends its jobs and makes a new one.
#[hook]
pub fn use_tool<T, S, New>(
    context: &ToolContext,
    shown: bool,
    subject: S,
    new: New,
) -> Rc<ToolStore<T>>
where
    T: Tool + 'static,
    S: PartialEq + 'static,
    New: FnOnce(&S) -> T,
{
    let redraw = use_force_update();
    let sign_in = (context.api.cluster.clone(), context.secret.clone());
    let store = use_memo((subject, sign_in), |(subject, _)| {
        Rc::new_cyclic(|this: &Weak<ToolStore<T>>| {
            let store = this.clone();
            let report = move |message: ToolMessage<Infallible>| {
                if let Some(store) = store.upgrade() {
                    store.update(message.for_tool());
                }
            };
            ToolStore {
                this: this.clone(),
                state: RefCell::new(new(subject)),
                jobs: Jobs::new(context.clone(), Box::new(report)),
                redraw,
            }
        })
    });
    let store = Rc::clone(&*store);
    use_jobs(store.jobs.clone(), context.clone(), shown);
    store
}

/// Gives `follow` the query of the page at `route`: at first, and whenever it changes.
#[hook]
pub fn use_query(route: Route, follow: Callback<Query>) {
    let (ui, watched) = (use_app(), route.clone());
    let query = use_slice(move |console| console.query_of(&watched));
    use_effect_with(query, move |_| {
        // The tool may have moved on since this was drawn.
        let latest = ui.host.state().query_of(&route);
        follow.emit(latest);
    });
}

/// Has the user asked, in these `words`, before the tool of `page` is closed.
#[hook]
pub fn use_stake(page: &ToolRoute, words: Option<String>) {
    let ui = use_app();
    use_effect_with((page.clone(), words), move |(page, words)| {
        ui.send(Message::AtStake(page.clone(), words.clone()));
    });
    let ui = use_app();
    use_effect_with(page.clone(), |page| {
        let page = page.clone();
        move || ui.send(Message::AtStake(page, None))
    });
}

/// Tells a tool of its page's life.
#[hook]
fn use_jobs(jobs: Rc<Jobs>, context: ToolContext, shown: bool) {
    use_effect_with(jobs.clone(), |jobs| {
        jobs.report(ToolMessage::Opened);
        let jobs = jobs.clone();
        move || jobs.cancel_all()
    });
    use_effect_with((jobs.clone(), context), |(jobs, context)| {
        jobs.set_context(context)
    });
    use_effect_with((jobs, shown), |(jobs, shown)| {
        jobs.report(ToolMessage::Shown(*shown))
    });
}
