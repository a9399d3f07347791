//! What the pages of logs, files and commands have in common.

use std::rc::Rc;

use porthole_diagnosis::Action;
use porthole_protocol::operation::Stop;
use porthole_protocol::target::Target;
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew_button;
use super::parts::{button, changed_value, text, waiting};
use super::{Ui, use_ui};
use crate::route::{Route, ToolRoute};

/// A way to have this component drawn again.
#[hook]
pub fn use_redraw() -> Callback<()> {
    let handle = use_force_update();
    Callback::from(move |()| handle.force_update())
}

/// A labelled choice. `set` gets the index of the option that is chosen.
fn choice(label: &'static str, options: Vec<String>, chosen: usize, set: Callback<usize>) -> Html {
    let onchange = set.reform(|event: Event| changed_value(&event).parse().unwrap_or_default());
    let option = |(index, name): (usize, String)| {
        html! { <option value={index.to_string()} selected={index == chosen}>{name}</option> }
    };
    html! {
        <label class="choice">
            {text("span", "", label)}
            <select aria-label={label} {onchange}>{for options.into_iter().enumerate().map(option)}</select>
        </label>
    }
}

/// A choice among `options`, whose index `state` holds.
pub fn preset<T>(
    label: &'static str,
    options: &[(&str, T)],
    state: &UseStateHandle<usize>,
) -> Html {
    let names = options.iter().map(|(name, _)| (*name).to_owned()).collect();
    let set = state.setter();
    choice(
        label,
        names,
        **state,
        Callback::from(move |index| set.set(index)),
    )
}

/// A choice of container, where there are several.
pub fn containers(all: &[String], chosen: &str, set: UseStateSetter<Option<String>>) -> Html {
    if all.len() < 2 {
        return Html::default();
    }
    let index = all.iter().position(|it| it == chosen).unwrap_or_default();
    let names = all.to_vec();
    let set = Callback::from(move |index: usize| set.set(names.get(index).cloned()));
    choice("Container", all.to_vec(), index, set)
}

#[derive(Properties, PartialEq)]
pub struct WhyProps {
    pub stop: Stop,
    pub target: Target,
    #[prop_or_default]
    pub action: Action,
    /// Tries again.
    #[prop_or_default]
    pub retry: Option<Callback<MouseEvent>>,
    /// Goes to a pod or container that the diagnosis suggests.
    #[prop_or_default]
    pub onpick: Option<Callback<Target>>,
}

/// Why an operation stopped, and what to do.
#[component]
pub fn Why(props: &WhyProps) -> Html {
    let ui = use_ui();
    let found = use_state(|| None);
    let account = ui.account_of(&props.target.cluster);
    let (api, action, set) = (
        account.as_ref().map(|it| it.api()),
        props.action,
        found.setter(),
    );
    use_effect_with(
        (props.stop.clone(), props.target.clone()),
        move |(stop, target)| {
            if let (Stop::Failed(failure), Some(api)) = (stop.clone(), api) {
                let target = target.clone();
                set.set(None);
                spawn_local(async move {
                    set.set(Some(Rc::new(api.diagnose(failure, action, target).await)))
                });
            }
        },
    );
    let retry = props
        .retry
        .clone()
        .map(|it| button("primary", "Try again", it));
    let retry = retry.unwrap_or_default();
    match (&props.stop, &*found) {
        (Stop::Problem(words), _) => html! {
            <div class="problem" role="alert">{text("p", "words", words.clone())}<div class="actions">{retry}</div></div>
        },
        (_, None) => waiting("That failed. Finding out why…"),
        (_, Some(diagnosis)) => {
            let rejected = account.filter(|_| diagnosis.token_rejected);
            let renew = rejected.map(|it| renew_button("primary", &ui, &it));
            html! {
                <div class="card">
                    <DiagnosisView diagnosis={diagnosis.clone()} onpick={props.onpick.clone()}>
                        {renew.unwrap_or_default()}{retry}
                    </DiagnosisView>
                </div>
            }
        }
    }
}

/// Opens the tool `name` for a target.
pub fn opener(ui: &Ui, name: &'static str) -> Option<Callback<Target>> {
    let ui = ui.clone();
    Some(Callback::from(move |target| {
        ui.go(Route::Tool(ToolRoute::of(name, target)))
    }))
}

/// The date and time of day in UTC, to the millisecond.
pub fn utc(milliseconds: u64) -> String {
    // Later than any date, and the browser would throw.
    let milliseconds = milliseconds.min(250_000_000_000_000) as f64;
    js_sys::Date::new(&milliseconds.into())
        .to_iso_string()
        .into()
}
