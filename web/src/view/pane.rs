//! One terminal, with what is drawn around it.

use std::rc::Rc;

use porthole_diagnosis::{Code, Diagnosis};
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew_button;
use super::pane_bars::{self, FindBar, on};
use super::parts::{Dialog, button, glyph, icon_button, text, waiting};
use super::{Ui, use_ui};
use crate::keys::Command;
use crate::pane::{Pane, Phase};
use crate::route::{Route, ToolRoute};
use crate::settings::FONT_SIZES;
use crate::words;

/// Lines of scrollback where no gateway says how many it keeps.
const SCROLLBACK: u32 = 5000;

#[derive(Properties, PartialEq)]
pub struct PaneProps {
    pub pane: Rc<Pane>,
    /// Whether it shares its tab.
    #[prop_or_default]
    pub split: bool,
}

#[component]
pub fn PaneView(PaneProps { pane, split }: &PaneProps) -> Html {
    let ui = use_ui();
    let screen = use_node_ref();
    let details = use_state(|| false);
    let scrollback = pane
        .account
        .link
        .as_ref()
        .and_then(|link| link.state().scrollback)
        .unwrap_or(SCROLLBACK);
    use_effect_with(
        (pane.clone(), ui.settings(), ui.dark, scrollback),
        |(pane, settings, dark, scrollback)| {
            let font_size = settings
                .font_size
                .clamp(*FONT_SIZES.start(), *FONT_SIZES.end());
            pane.terminal.configure(
                font_size,
                *dark,
                &settings.renderer,
                settings.screen_reader,
                *scrollback,
            );
        },
    );
    use_effect_with((pane.clone(), screen.clone()), |(pane, screen)| {
        screen.cast().inspect(|parent| pane.terminal.mount(parent));
    });
    let drawn = pane.clone();
    use_effect(move || drawn.terminal.drawn());

    let state = pane.state();
    let is_current = ui.pane().as_ref() == Some(pane);
    let shown = ui.pane().is_some()
        && ui
            .workspace
            .borrow()
            .tab()
            .is_some_and(|tab| tab.panes.contains(pane));
    let passive = |words| Some(html! { <div class="cover passive">{waiting(words)}</div> });
    // With nothing on the terminal, a diagnosis takes its place.
    let cover = match &state.phase {
        _ if state.has_output => None,
        Phase::Connecting => passive("Connecting…"),
        Phase::Live if state.spec.program.node.is_some() => passive("Starting a pod on the node…"),
        Phase::Live if state.spec.program.attach.is_some() => {
            passive("Waiting for output. A shell shows its prompt after Enter.")
        }
        Phase::Failed(None) => {
            Some(html! { <div class="cover">{waiting("That failed. Finding out why…")}</div> })
        }
        Phase::Failed(Some(diagnosis)) => Some(
            html! { <div class="cover"><div class="page">{explained(&ui, pane, diagnosis)}</div></div> },
        ),
        _ => None,
    };
    let replaced = !state.has_output && matches!(state.phase, Phase::Failed(_));
    let (show_details, hide_details) = (details.setter(), details.setter());
    let focused = pane.clone();
    let onfocusin = ui.on(move |app| {
        if app.pane().is_some_and(|current| current != focused) {
            app.select(&focused);
        }
    });
    html! {
        <section class={classes!("pane", (*split && is_current).then_some("current"))} role="group" aria-label={format!("Terminal {}", pane.id)} {onfocusin}>
            {head(&ui, pane)}
            if state.finding {
                <FindBar pane={pane.clone()} />
            }
            <div class="stage">
                <div ref={screen} class={classes!("screen", pane.is_guest().then_some("follows"), replaced.then_some("replaced"))} />
                {cover.unwrap_or_default()}
                if ui.gateway && !pane.is_guest() && state.spec.program.node.is_none() {
                    <super::dropped::TerminalDrop account={pane.account.clone()} target={state.spec.target.clone()} {shown} />
                }
            </div>
            if !replaced {
                {pane_bars::prompt(&ui, pane, Callback::from(move |_| show_details.set(true)))}
            }
            {pane_bars::touch_keys(pane)}
            // A modal dialog in a hidden tab would freeze the page.
            if is_current && state.paste.is_some() {
                {pane_bars::paste_dialog(pane)}
            }
            if is_current && state.sharing {
                {pane_bars::share_dialog(pane)}
            }
            if let (true, Phase::Failed(Some(diagnosis))) = (is_current && *details, &state.phase) {
                <Dialog title="Why it ended" class="roomy" onclose={move |()| hide_details.set(false)}>
                    <DiagnosisView diagnosis={diagnosis.clone()} />
                </Dialog>
            }
        </section>
    }
}

fn explained(ui: &Ui, pane: &Rc<Pane>, diagnosis: &Rc<Diagnosis>) -> Html {
    let (app, replaced) = (ui.clone(), pane.clone());
    let onpick = Callback::from(move |target| app.replace(&replaced, target));
    let target = pane.state().spec.target.clone();
    let debug = Route::Tool(ToolRoute::of(super::debug::TOOL.name, target));
    let debuggable = ui.gateway && matches!(diagnosis.code, Code::NoShell | Code::CrashLoop);
    // Where there is a remedy, that is the button to press.
    let again = if debuggable || diagnosis.token_rejected {
        ""
    } else {
        "primary"
    };
    html! {
        <DiagnosisView diagnosis={diagnosis.clone()} onpick={Some(onpick)}>
            if debuggable {
                {button("primary", "Use a debug container…", ui.on(move |app| app.go(debug.clone())))}
            }
            if diagnosis.token_rejected {
                {renew_button("primary", ui, &pane.account)}
            }
            if pane.state().spec.session.is_some() && !pane.is_guest() && !ui.host.is_bare() {
                // Its command did run, so that is not what to try again.
                {button(again, "New shell", on(pane, |pane| pane.restart(false)))}
            } else {
                {button(again, "Try again", on(pane, |pane| pane.restart(true)))}
            }
        </DiagnosisView>
    }
}

fn head(ui: &Ui, pane: &Rc<Pane>) -> Html {
    let state = pane.state();
    let target = &state.spec.target;
    let (health, words) = pane_bars::status(pane);
    let act = |act: fn(&crate::app::App, &Rc<Pane>)| {
        let pane = pane.clone();
        ui.on(move |app| act(app, &pane))
    };
    let run = |command| {
        let pane = pane.clone();
        ui.on(move |app| {
            app.select(&pane);
            app.run(command);
        })
    };
    let company = match (pane.is_guest(), state.guests.as_slice()) {
        (true, _) => state
            .owner
            .as_ref()
            .map(|owner| format!("Read-only: {owner}’s shell")),
        (false, []) => state.share.as_ref().map(|_| "Shared".to_owned()),
        (false, [only]) if !only.is_empty() => Some(format!("Watching: {only}")),
        (false, all) => Some(format!("Watching: {}", words::count(all.len(), "guest"))),
    };
    let owns_session = state.phase == Phase::Live && !pane.is_guest() && pane.is_resumable();
    html! {
        <div class="pane-head">
            <span class="place">
                {text("span", "wide", format!("{} / ", target.namespace))}
                {text("strong", "", target.pod.clone())}
                {target.container.as_ref().map(|container| text("span", "", format!(" / {container}")))}
                {words::program(&state.spec.program).map(|program| text("code", "", program))}
            </span>
            <span class={classes!("state", health)} role="status">{words}</span>
            {state.recording.map(super::recordings::badge)}
            if state.skipped > 0 {
                <span class="badge" title="Output came faster than it could be shown, or while you were away.">
                    {format!("{} skipped", words::bytes(state.skipped))}
                </span>
            }
            {company.map(|words| text("span", "badge", words))}
            <span class="tools">
                if !pane.is_guest() {
                    <span class="wide">{super::tools::buttons(ui, target)}</span>
                }
                {icon_button(glyph::SEARCH, "Find", run(Command::Find))}
                if owns_session {
                    {icon_button(glyph::SHARE, "Share", on(pane, |pane| pane.change(|state| state.sharing = true)))}
                    {icon_button(glyph::DETACH, "Detach, and leave it running", act(|app, pane| app.detach(pane)))}
                }
                <span class="wide">{icon_button(glyph::SPLIT_RIGHT, "Split right", run(Command::SplitRight))}</span>
                {icon_button(glyph::SPLIT_DOWN, "Split down", run(Command::SplitDown))}
                {icon_button(glyph::CLOSE, "Close the terminal", run(Command::Close))}
            </span>
        </div>
    }
}
