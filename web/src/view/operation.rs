//! What the pages of logs, files and commands have in common.

use porthole_console::tools::PageEffect;
use porthole_console::tools::why::Why;
use porthole_diagnosis::Action;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::parts::{button, changed_value, text, waiting};
use super::tool::use_tool;
use crate::jobs::ToolContext;
use crate::route::{Route, ToolRoute};

/// A labelled choice. `set` gets the index of the option that is chosen.
pub fn choice(
    label: &'static str,
    options: Vec<String>,
    chosen: usize,
    set: Callback<usize>,
) -> Html {
    let onchange = set.reform(|event: Event| changed_value(&event).parse().unwrap_or_default());
    let option = |(index, name): (usize, String)| {
        html! { <option value={index.to_string()} selected={index == chosen}>{name}</option> }
    };
    html! {
        <label class="choice">
            {text("span", "", label)}
            <select aria-label={label} ~selectedIndex={chosen as u32} {onchange}>{for options.into_iter().enumerate().map(option)}</select>
        </label>
    }
}

/// A choice among named values.
pub fn preset<T: Copy + PartialEq>(
    label: &'static str,
    options: &'static [(&str, T)],
    chosen: T,
    set: Callback<T>,
) -> Html {
    let names = options.iter().map(|(name, _)| (*name).to_owned()).collect();
    let index = options.iter().position(|(_, value)| *value == chosen);
    let set = set.reform(|index: usize| options[index].1);
    choice(label, names, index.unwrap_or_default(), set)
}

/// A choice of container, where there are several.
pub fn containers(all: &[String], chosen: &str, set: Callback<String>) -> Html {
    if all.len() < 2 {
        return Html::default();
    }
    let index = all.iter().position(|it| it == chosen).unwrap_or_default();
    let names = all.to_vec();
    let set = set.reform(move |index: usize| names[index].clone());
    choice("Container", all.to_vec(), index, set)
}

/// Where an operation stopped, and what can be done there.
#[derive(Default, PartialEq)]
pub struct Stopped {
    pub target: Target,
    pub action: Action,
    /// Tries again.
    pub retry: Option<Callback<MouseEvent>>,
    /// The tool in which to open a pod or container that the diagnosis suggests.
    pub tool: Option<&'static str>,
}

impl Stopped {
    /// Why it stopped, and what to do.
    pub fn view(self, context: &ToolContext, stop: &Stop) -> Html {
        match stop {
            Stop::Failed(failure) => {
                html! { <Explained context={context.clone()} failure={failure.clone()} stopped={self} /> }
            }
            Stop::Problem(words) => html! {
                <div class="problem" role="alert">{text("p", "words", words.clone())}<div class="actions">{self.retry_button()}</div></div>
            },
            Stop::Exists => Html::default(),
        }
    }

    fn retry_button(&self) -> Html {
        let retry = self.retry.clone();
        retry.map_or(Html::default(), |it| button("primary", "Try again", it))
    }
}

#[derive(Properties, PartialEq)]
struct ExplainedProps {
    context: ToolContext,
    failure: Failure,
    stopped: Stopped,
}

#[component]
fn Explained(props: &ExplainedProps) -> Html {
    let ExplainedProps {
        context, stopped, ..
    } = props;
    let subject = (props.failure.clone(), stopped.target.clone());
    let why = use_tool(context, true, subject, |(failure, target)| {
        Why::new(failure.clone(), stopped.action, target.clone())
    });
    let Some(diagnosis) = why.state().diagnosis.clone() else {
        return waiting("That failed. Finding out why…");
    };
    let onpick = stopped.tool.map(|tool| {
        let open = move |target| PageEffect::Go(Route::Tool(ToolRoute::of(tool, target)));
        context.page.reform(open)
    });
    let renew = diagnosis
        .token_rejected
        .then(|| context.renew_button.clone());
    html! {
        <div class="card">
            <DiagnosisView {diagnosis} {onpick}>{renew.unwrap_or_default()}{stopped.retry_button()}</DiagnosisView>
        </div>
    }
}

/// The date and time of day in UTC, to the millisecond.
pub fn utc(milliseconds: u64) -> String {
    // Later than any date, and the browser would throw.
    let milliseconds = milliseconds.min(250_000_000_000_000) as f64;
    js_sys::Date::new(&milliseconds.into())
        .to_iso_string()
        .into()
}
