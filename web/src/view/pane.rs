//! One terminal, with what is drawn around it.

use std::rc::Rc;

use porthole_console::Console;
use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::pane::{Pane, PaneId, Phase, Prompt, Remains, Status};
use porthole_console::settings::FONT_SIZES;
use porthole_console::words;
use porthole_diagnosis::{Code, Diagnosis};
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew_button;
use super::pane_bars::{self, FindBar, NameBar, dot_class, tells};
use super::parts::{Dialog, button, glyph, icon_button, text, waiting};
use super::{Ui, use_app, use_slice};
use crate::terminal::Terminal;

/// Lines of scrollback where no gateway says how many it keeps.
const SCROLLBACK: u32 = 5000;

#[derive(Properties, PartialEq)]
pub struct PaneProps {
    pub terminal: Rc<Terminal>,
    /// Whether it shares its tab.
    #[prop_or_default]
    pub split: bool,
}

#[derive(PartialEq)]
struct Slice {
    pane: Pane,
    status: Status,
    prompt: Option<Prompt>,
    /// How long the operator's limit leaves it.
    time_left: Option<String>,
    is_current: bool,
    /// Whether its tab is on show.
    shown: bool,
    is_bare: bool,
}

impl Slice {
    fn of(console: &Console, id: PaneId) -> Option<Self> {
        let (pane, current) = (console.workspace.pane(id)?, console.pane());
        Some(Self {
            pane: pane.clone(),
            status: console.status_of(pane),
            prompt: console.prompt_of(pane),
            time_left: pane.deadline.map(|at| words::span(at - console.now)),
            is_current: current.is_some_and(|current| current.id == id),
            shown: current.is_some() && console.workspace.tab()?.holds(id),
            is_bare: console.is_bare(),
        })
    }
}

/// A reference for the element that holds the widget, which it keeps in the user's style.
#[hook]
fn use_widget(terminal: &Rc<Terminal>) -> NodeRef {
    let (screen, account) = (use_node_ref(), terminal.account.id);
    let look = use_slice(move |console| {
        let scrollback = (console.account_by_id(account)).and_then(|it| it.socket.scrollback);
        let scrollback = scrollback.unwrap_or(SCROLLBACK);
        (console.settings.clone(), console.is_dark(), scrollback)
    });
    use_effect_with((terminal.clone(), look), |(terminal, look)| {
        let (settings, dark, scrollback) = &**look;
        terminal.widget.configure(
            (settings.font_size).clamp(*FONT_SIZES.start(), *FONT_SIZES.end()),
            *dark,
            &settings.renderer,
            settings.screen_reader,
            *scrollback,
        );
    });
    use_effect_with((terminal.clone(), screen.clone()), |(terminal, screen)| {
        screen.cast().inspect(|it| terminal.widget.mount(it));
    });
    screen
}

#[component]
pub fn PaneView(PaneProps { terminal, split }: &PaneProps) -> Html {
    let (ui, screen, id) = (use_app(), use_widget(terminal), terminal.id);
    super::use_tokens();
    let details = use_state(|| false);
    let slice = use_slice(move |console| Slice::of(console, id));
    let Some(slice) = &*slice else {
        return Html::default();
    };
    let (pane, is_current, shown) = (&slice.pane, slice.is_current, slice.shown);
    let passive = |words| Some(html! { <div class="cover passive">{waiting(words)}</div> });
    let has_remains = pane
        .remains
        .as_ref()
        .is_some_and(|it| *it != Remains::Unknown);
    // With nothing on the terminal, a diagnosis takes its place.
    let cover = match &pane.phase {
        _ if pane.awaits_reason => {
            Some(html! { <div class="cover">{super::reason::question(pane.account, "h2")}</div> })
        }
        _ if pane.has_output || has_remains => None,
        _ if pane.is_offering() => {
            Some(html! { <super::sessions::Offer terminal={terminal.clone()} /> })
        }
        Phase::Connecting => passive("Connecting…"),
        Phase::Live if pane.spec.program.node.is_some() => passive("Starting a pod on the node…"),
        Phase::Live if pane.spec.program.copy.is_some() => passive("Starting a copy of the pod…"),
        Phase::Live if pane.spec.program.attach.is_some() => {
            passive("Waiting for output. A shell shows its prompt after Enter.")
        }
        Phase::Failed(None) => {
            Some(html! { <div class="cover">{waiting("That failed. Finding out why…")}</div> })
        }
        Phase::Failed(Some(diagnosis)) => Some(
            html! { <div class="cover"><div class="page">{explained(&ui, terminal, slice, diagnosis)}</div></div> },
        ),
        _ => None,
    };
    let has_failed = matches!(pane.phase, Phase::Failed(_)) && !has_remains;
    let replaced = pane.awaits_reason || (!pane.has_output && (has_failed || pane.is_offering()));
    let (show_details, hide_details) = (details.setter(), details.setter());
    let onfocusin = tells(terminal, PaneMessage::Focused);
    let prompt = slice.prompt.as_ref().filter(|_| !replaced).map(|prompt| {
        pane_bars::prompt(
            terminal,
            prompt,
            &Callback::from(move |_| show_details.set(true)),
        )
    });
    html! {
        <section class={classes!("pane", (*split && is_current).then_some("current"))} role="group" aria-label={format!("Terminal {}", pane.id)} {onfocusin}>
            {head(&ui, terminal, slice)}
            if pane.naming {
                <NameBar terminal={terminal.clone()} />
            }
            if pane.finding {
                <FindBar terminal={terminal.clone()} />
            }
            <div class="stage">
                <div ref={screen} class={classes!("screen", pane.is_guest().then_some("follows"), replaced.then_some("replaced"))} />
                {cover.unwrap_or_default()}
                if ui.gateway && !pane.is_guest() && pane.spec.program.node.is_none() {
                    <super::dropped::TerminalDrop context={super::tools::context(&ui, &terminal.account)} target={pane.spec.target.clone()} {shown} />
                }
            </div>
            {prompt.unwrap_or_default()}
            if pane.takes_input() {
                {pane_bars::touch_keys(terminal)}
            }
            // A modal dialog in a hidden tab would freeze the page.
            if let Some(text) = pane.paste.as_ref().filter(|_| is_current) {
                {pane_bars::paste_dialog(terminal, text)}
            }
            if is_current && pane.sharing {
                {pane_bars::share_dialog(terminal, pane)}
            }
            if let (true, Phase::Failed(Some(diagnosis))) = (is_current && *details, &pane.phase) {
                <Dialog title="Why it ended" class="roomy" onclose={move |()| hide_details.set(false)}>
                    <DiagnosisView diagnosis={diagnosis.clone()} />
                </Dialog>
            }
        </section>
    }
}

fn explained(ui: &Ui, terminal: &Rc<Terminal>, slice: &Slice, diagnosis: &Rc<Diagnosis>) -> Html {
    let (pane, replaced) = (&slice.pane, terminal.clone());
    let onpick = Callback::from(move |target| replaced.tell(PaneMessage::ReplaceWith(target)));
    let restart = |same_command| tells(terminal, PaneMessage::Restart { same_command });
    let has_step =
        ui.gateway && !slice.is_bare && diagnosis.fixes.iter().any(|it| it.step.is_some());
    // Where there is a remedy, that is the button to press.
    let again = if has_step || diagnosis.token_rejected {
        ""
    } else {
        "primary"
    };
    html! {
        <DiagnosisView diagnosis={diagnosis.clone()} onpick={Some(onpick)}>
            if diagnosis.token_rejected {
                {renew_button("primary", ui, &terminal.account)}
            }
            if diagnosis.code == Code::NoKeeper && pane.spec.session.is_none() {
                {button(again, "Open an ordinary one", tells(terminal, PaneMessage::RestartAs { durable: false }))}
            } else if pane.spec.session.is_some() && !pane.is_guest() && !slice.is_bare {
                // Its command did run, so that is not what to try again.
                {button(again, "New shell", restart(false))}
            } else if pane.spec.session.is_some() && pane.spec.program.command.is_some() {
                {button(again, "Run again", restart(true))}
            } else {
                {button(again, "Try again", restart(true))}
            }
        </DiagnosisView>
    }
}

fn head(ui: &Ui, terminal: &Rc<Terminal>, slice: &Slice) -> Html {
    let Slice { pane, status, .. } = slice;
    let target = &pane.spec.target;
    let run = |command| tells(terminal, PaneMessage::Run(command));
    html! {
        <div class="pane-head">
            <span class="place">
                {pane.spec.name.clone().map(|name| text("strong", "given", name))}
                {text("span", "wide", format!("{} / ", target.namespace))}
                {text("strong", "", target.pod.clone())}
                {target.container.as_ref().map(|container| text("span", "", format!(" / {container}")))}
                {words::program(&pane.spec.program).map(|program| text("code", "", program))}
            </span>
            <span class={classes!("state", dot_class(status.dot))} role="status">{&status.words}</span>
            {pane.recording.map(super::recordings::badge)}
            if pane.spec.keeper.is_some() && pane.is_running() {
                <span class="badge" title={words::DURABLE}>{"Durable"}</span>
            }
            if let Some(left) = &slice.time_left {
                <span class="badge" title="The operator limits how long a shell lasts. It is ended then, even if it is busy.">
                    {format!("Ends in {left}")}
                </span>
            }
            if pane.skipped > 0 {
                <span class="badge" title="Output came faster than it could be shown, or while you were away.">
                    {format!("{} skipped", words::bytes(pane.skipped))}
                </span>
            }
            {pane.company().map(|words| text("span", "badge", words))}
            <span class="tools">
                // A node shell's target is its helper pod, whose files and ports are not the node's.
                if !pane.is_guest() && pane.spec.program.node.is_none() {
                    <span class="wide">{super::tools::buttons(&super::tools::context(ui, &terminal.account), target)}</span>
                }
                {icon_button(glyph::SEARCH, "Find", run(Command::Find))}
                if pane.owns_session() {
                    <span class="wide">{icon_button(glyph::NAME, "Name this shell", tells(terminal, PaneMessage::StartNaming))}</span>
                    {icon_button(glyph::SHARE, "Share", tells(terminal, PaneMessage::ShowSharing(true)))}
                    {icon_button(glyph::DETACH, "Detach, and leave it running", tells(terminal, PaneMessage::Detach))}
                }
                <span class="wide">{icon_button(glyph::SPLIT_RIGHT, "Split right", run(Command::SplitRight))}</span>
                {icon_button(glyph::SPLIT_DOWN, "Split down", run(Command::SplitDown))}
                {icon_button(glyph::CLOSE, "Close the terminal", run(Command::Close))}
            </span>
        </div>
    }
}
