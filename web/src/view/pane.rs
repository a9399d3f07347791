//! One terminal, with what is drawn around it.

use std::rc::Rc;

use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::pane::{Pane, PaneId, Phase, Prompt, Remains, Status};
use porthole_console::route::{Route, ToolRoute};
use porthole_console::settings::FONT_SIZES;
use porthole_console::words;
use porthole_console::workspace::Tile;
use porthole_console::{Console, Message};
use porthole_diagnosis::{Code, Diagnosis};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew_button;
use super::pane_bars::{self, FindBar, NameBar, dot_class, tells};
use super::parts::{Dialog, button, glyph, icon_button, pod_name, text, waiting};
use super::tiles::{Place, action, menu_button};
use super::{Ui, use_app, use_slice};
use crate::terminal::Terminal;

/// Lines of scrollback where no gateway says how many it keeps.
const SCROLLBACK: u32 = 5000;

#[derive(Properties, PartialEq)]
pub struct PaneProps {
    pub terminal: Rc<Terminal>,
}

#[derive(PartialEq)]
struct Slice {
    pane: Pane,
    status: Status,
    prompt: Option<Prompt>,
    /// How long the operator's limit leaves it.
    time_left: Option<String>,
    place: Place,
    /// How many other shells get what is typed here.
    listeners: usize,
    is_bare: bool,
}

impl Slice {
    fn of(console: &Console, id: PaneId) -> Option<Self> {
        let pane = console.workspace.pane(id)?;
        Some(Self {
            pane: pane.clone(),
            status: console.status_of(pane),
            prompt: console.prompt_of(pane),
            time_left: pane.deadline.map(|at| words::span(at - console.now)),
            place: Place::of(console, &Tile::Shell(id)),
            listeners: console.listening_to(id).len(),
            is_bare: console.is_bare(),
        })
    }
}

/// References for the elements that hold the widget, which it keeps in the user's style, and its touch keys.
#[hook]
fn use_widget(terminal: &Rc<Terminal>) -> [NodeRef; 2] {
    let (nodes, account) = ([use_node_ref(), use_node_ref()], terminal.account.id);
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
    use_effect_with(
        (terminal.clone(), nodes.clone()),
        |(terminal, [screen, keys])| {
            if let Some((screen, keys)) = screen.cast().zip(keys.cast()) {
                terminal.widget.mount(&screen, &keys);
            }
        },
    );
    nodes
}

#[component]
pub fn PaneView(PaneProps { terminal }: &PaneProps) -> Html {
    let (ui, [screen, touch_keys], id) = (use_app(), use_widget(terminal), terminal.id);
    super::use_tokens();
    let details = use_state(|| false);
    let slice = use_slice(move |console| Slice::of(console, id));
    let Some(slice) = &*slice else {
        return Html::default();
    };
    let (pane, is_current, shown) = (
        &slice.pane,
        slice.place.is_current,
        slice.place.area.is_some(),
    );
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
        Phase::Connecting | Phase::Live if pane.spec.program.node.is_some() => {
            passive("Starting a pod on the node…")
        }
        Phase::Connecting | Phase::Live if pane.spec.program.copy.is_some() => {
            passive("Starting a copy of the pod…")
        }
        Phase::Connecting => passive("Connecting…"),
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
    let onfocusin = ui.sends(Message::TileFocused(Tile::Shell(id)));
    let prompt = slice.prompt.as_ref().filter(|_| !replaced).map(|prompt| {
        pane_bars::prompt(
            terminal,
            prompt,
            &Callback::from(move |_| show_details.set(true)),
        )
    });
    html! {
        <section class={classes!("pane", slice.place.classes(), (slice.listeners > 0).then_some("listening"))} hidden={!shown} ~style={slice.place.style()} role="group" aria-label={format!("Terminal {}", pane.id)} {onfocusin}>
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
                if ui.gateway && pane.has_tools() {
                    <super::dropped::TerminalDrop context={super::tools::context(&ui, &terminal.account)} target={pane.spec.target.clone()} {shown} />
                }
            </div>
            <div ref={touch_keys} class={classes!("touch-keys", (!pane.takes_input()).then_some("idle"))} />
            {prompt.unwrap_or_default()}
            // A modal dialog in a hidden tab would freeze the page.
            if let Some(text) = pane.paste.as_ref().filter(|_| is_current) {
                {pane_bars::paste_dialog(terminal, text, slice.listeners + 1)}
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
            if let Some(pod) = pane.spec.program.copy.clone() {
                {button("", "Other ways in…", ui.sends(Message::Go(Route::Tool(ToolRoute::of("debug", Target { pod, ..pane.spec.target.clone() })))))}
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
    let tile = &Tile::Shell(pane.id);
    let has_tools = ui.gateway && pane.has_tools();
    html! {
        <div class="pane-head">
            <span class="place">
                {pane.spec.name.clone().map(|name| text("strong", "given", name))}
                {text("span", "wide", format!("{} / ", target.namespace))}
                {pod_name("strong", &target.pod)}
                {target.container.as_ref().map(|container| text("span", "", format!(" / {container}")))}
                {words::program(&pane.spec.program).map(|program| text("code", "", program))}
            </span>
            {slice.place.mark.as_deref().map(super::fleet::chip)}
            if slice.listeners > 0 {
                <button type="button" class="listens" title="What you type in any of them goes to all. Click to take this one out." onclick={tells(terminal, PaneMessage::StopListening)}>
                    {format!("Typing into {}", slice.listeners + 1)}
                </button>
            }
            <span class={classes!("state", dot_class(status.dot))} role="status">{&status.words}</span>
            {pane.recording.map(super::recordings::badge)}
            if pane.spec.keeper.is_some() && pane.is_running() {
                <span class="badge" title={words::DURABLE}>{"Durable"}</span>
            }
            if pane.joins_a_copy() {
                <span class="badge limit" title="The copy is deleted when the shell that made it ends, and this one with it.">{"Ends with the copy"}</span>
            }
            if let Some(left) = &slice.time_left {
                <span class="badge limit" title="The operator limits how long a shell lasts. It is ended then, even if it is busy.">
                    {format!("Ends in {left}")}
                </span>
            }
            if pane.skipped > 0 {
                <span class="badge" title="Output came faster than it could be shown, or while you were away.">
                    {format!("{} skipped", words::bytes(pane.skipped))}
                </span>
            }
            if let Some(words) = pane.company() {
                <span class="badge company" title={words.clone()}>{words}</span>
            }
            <span class="tools">
                if slice.is_bare {
                    {action(ui, tile, "", "Find", Command::Find)}
                    {action(ui, tile, "wide", "Save", Command::SaveScrollback)}
                } else if has_tools {
                    {action(ui, tile, "roomy", "Logs", Command::ToolBeside("logs"))}
                    {action(ui, tile, "roomy", "Files", Command::ToolBeside("files"))}
                }
                if pane.owns_session() {
                    {action(ui, tile, if slice.is_bare { "" } else { "roomy" }, "Share", Command::Share)}
                }
                if !slice.is_bare {
                    {menu_button(ui, tile, &slice.place)}
                    {icon_button(glyph::CLOSE, "Close the terminal", ui.sends(Message::RunAt(tile.clone(), Command::Close)))}
                }
            </span>
        </div>
    }
}
