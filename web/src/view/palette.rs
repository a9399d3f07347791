//! The command palette: any pod, open terminal or command, by typing.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use porthole_console::keys::{Command, SHORTCUTS};
use porthole_console::message::PaneMessage;
use porthole_console::pane::{PaneId, Spec};
use porthole_console::state::Overlay;
use porthole_console::{Console, Message};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, is_name};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::parts::{Dialog, changed_value, text};
use super::{use_app, use_slice};
use crate::api::Api;
use crate::pods::{self, PodSummary};

const MAX_CHOICES: usize = 40;

struct Choice {
    label: String,
    detail: String,
    message: Message,
}

impl Choice {
    fn new(label: impl Into<String>, detail: impl Into<String>, message: Message) -> Self {
        Self {
            label: label.into(),
            detail: detail.into(),
            message,
        }
    }

    fn shell(target: Target, windows: bool, detail: &str) -> Self {
        let label = format!("{}/{}", target.namespace, target.pod);
        let spec = Spec {
            target,
            program: Program {
                windows,
                ..Program::default()
            },
            ..Spec::default()
        };
        Self::new(label, detail, Message::Open(spec))
    }
}

/// The pods of every namespace or, for a user who may not list those, of one.
async fn load(
    api: Api,
    namespace: String,
    all: Weak<RefCell<Vec<PodSummary>>>,
    redraw: UseForceUpdateHandle,
) {
    for scope in [None, Some(namespace.as_str())] {
        all.upgrade().map(|all| all.take());
        let take = &mut |page: Vec<PodSummary>| {
            let still_open = all.upgrade().map(|all| all.borrow_mut().extend(page));
            redraw.force_update();
            still_open.is_some()
        };
        if api.is_direct() || pods::list(&api, scope, "", take).await.is_ok() {
            return;
        }
    }
}

/// The pods that fit `typed`: those of that very name first, then those in `namespace`.
fn matching<'a>(pods: &'a [PodSummary], typed: &str, namespace: &str) -> Vec<&'a PodSummary> {
    // A sort would add kilobytes to the wasm.
    let mut ranks: [Vec<&PodSummary>; 4] = Default::default();
    for pod in pods.iter().filter(|pod| pod.matches(typed, true)) {
        let rank = 2 * usize::from(pod.name != typed) + usize::from(pod.namespace != namespace);
        ranks[rank].push(pod);
    }
    ranks.concat()
}

/// What the palette offers of the state.
#[derive(Default, PartialEq)]
struct Slice {
    cluster: String,
    namespace: String,
    panes: Vec<(PaneId, Target)>,
    current: Option<PaneId>,
}

impl Slice {
    fn of(console: &Console) -> Self {
        let (panes, account) = (console.workspace.panes(), console.account());
        let slice = account.map(|account| Self {
            cluster: account.cluster.name.clone(),
            namespace: console.namespace(account),
            panes: panes.map(|it| (it.id, it.spec.target.clone())).collect(),
            current: console.pane().map(|pane| pane.id),
        });
        slice.unwrap_or_default()
    }
}

fn choices(slice: &Slice, pods: &[PodSummary], typed: &str) -> Vec<Choice> {
    let (cluster, namespace) = (slice.cluster.as_str(), slice.namespace.as_str());
    let mut fixed = Vec::new();
    for (id, target) in &slice.panes {
        let label = format!("{}/{}", target.namespace, target.pod);
        let show = Message::Pane(*id, PaneMessage::Show);
        fixed.push(Choice::new(label, "Open terminal", show));
    }
    for (command, key, name) in SHORTCUTS {
        if command == Command::Pods || (command != Command::Palette && slice.current.is_some()) {
            let keys = format!("Ctrl+Shift+{key}");
            fixed.push(Choice::new(name, keys, Message::Run(command)));
        }
    }
    let settings = Message::SetOverlay(Some(Overlay::Settings));
    fixed.push(Choice::new("Settings", "", settings));
    // The browser has the tables that would add kilobytes to the wasm.
    let lower = |text: &str| String::from(js_sys::JsString::from(text).to_lower_case());
    let typed = lower(typed.trim());
    fixed.retain(|choice| {
        typed
            .split_whitespace()
            .all(|word| lower(&choice.label).contains(word))
    });

    let found = matching(pods, &typed, namespace);
    for pod in found.iter().take(MAX_CHOICES) {
        fixed.push(Choice::shell(
            pod.target(cluster, None),
            pod.windows,
            &pod.status,
        ));
    }

    let (namespace, pod) = typed.split_once('/').unwrap_or((namespace, &typed));
    if found.is_empty() && is_name(namespace) && is_name(pod) {
        let target = Target {
            cluster: cluster.into(),
            namespace: namespace.into(),
            pod: pod.into(),
            container: None,
        };
        fixed.push(Choice::shell(target, false, "Open by name"));
    }
    fixed
}

#[component]
pub fn Palette() -> Html {
    let ui = use_app();
    let (pods, redraw) = (use_mut_ref(Vec::new), use_force_update());
    let typed = use_state(String::new);
    let place = use_state(|| 0_usize);
    let list = use_node_ref();
    let slice = use_slice(Slice::of);
    let (api, listed, all) = (
        ui.account_of(&slice.cluster).map(|account| account.api()),
        slice.namespace.clone(),
        Rc::downgrade(&pods),
    );
    use_effect_with((), move |()| {
        if let Some(api) = api {
            spawn_local(load(api, listed, all, redraw));
        }
    });
    use_effect_with((*place, list.clone()), |(_, list)| {
        let chosen = list
            .cast::<web_sys::Element>()
            .and_then(|list| list.query_selector("[aria-selected=true]").ok()?);
        chosen.inspect(|item| item.scroll_into_view_with_bool(false));
    });

    let choices = choices(&slice, &pods.borrow(), &typed);
    let (count, at) = (choices.len(), (*place).min(choices.len().saturating_sub(1)));
    let pick = |choice: &Choice| {
        let (message, current) = (choice.message.clone(), slice.current);
        ui.on(move |app| {
            app.send(Message::SetOverlay(None));
            if let Some(terminal) = current.and_then(|id| app.terminal(id)) {
                terminal.widget.focus();
            }
            app.send(message.clone());
        })
    };
    let (chosen, moved) = (
        choices.get(at).map(pick).unwrap_or_default(),
        place.setter(),
    );
    let onkeydown = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "Enter" if !event.is_composing() => chosen.emit(()),
            "ArrowDown" => moved.set((at + 1) % count.max(1)),
            "ArrowUp" => moved.set((at + count.max(1) - 1) % count.max(1)),
            _ => return,
        }
        event.prevent_default();
    };
    let oninput = move |event: InputEvent| {
        typed.set(changed_value(&event));
        place.set(0);
    };
    let item = |(index, choice): (usize, &Choice)| {
        html! {
            <li id={format!("choice-{index}")} role="option" aria-selected={(index == at).to_string()} onclick={pick(choice).reform(|_| ())}>
                {text("span", "grow", choice.label.clone())}{text("span", "hint", choice.detail.clone())}
            </li>
        }
    };
    html! {
        <Dialog title="Go to" class="palette" onclose={ui.sets_overlay(None)}>
            <input role="combobox" aria-label="A pod, namespace/pod, or a command" placeholder="A pod, namespace/pod, or a command"
                aria-expanded="true" aria-controls="choices" aria-activedescendant={(count > 0).then(|| format!("choice-{at}"))}
                spellcheck="false" autocapitalize="off" autocomplete="off" {oninput} {onkeydown} />
            <ul ref={list} id="choices" role="listbox" aria-label="Choices" tabindex="0">{for choices.iter().enumerate().map(item)}</ul>
            if count == 0 {
                {text("p", "hint", "Nothing matches.")}
            }
        </Dialog>
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_very_name_comes_first_and_then_this_namespace() {
        let pods = ["a/web-1", "a/web", "here/db", "here/web-2", "here/web"].map(|place| {
            let (namespace, name) = place.split_once('/').unwrap();
            let pod = json!({"metadata": {"namespace": namespace, "name": name}});
            PodSummary::from(serde_json::from_value::<porthole_protocol::pod::Pod>(pod).unwrap())
        });
        let found = matching(&pods, "web", "here");
        assert_eq!(found, [4, 1, 3, 0].map(|place| &pods[place]));
    }
}
