//! The settings dialog, with the list of shortcuts.

use porthole_console::Message;
use porthole_console::account::AccountState;
use porthole_console::keys::{self, COMMANDS};
use porthole_console::settings::{FONT_SIZES, Settings};
use porthole_protocol::api::DurableShells;
use yew::prelude::*;

use super::parts::{Dialog, changed_value, checkbox, text};
use super::{Ui, use_app, use_slice};

#[component]
pub fn SettingsDialog() -> Html {
    let ui = use_app();
    let settings = use_slice(|console| console.settings.clone());
    let named = |pairs: &[(&str, &str)]| {
        pairs
            .iter()
            .map(|(value, name)| ((*value).to_owned(), (*name).to_owned()))
            .collect()
    };
    let themes = named(&[
        ("system", "As the system"),
        ("light", "Light"),
        ("dark", "Dark"),
    ]);
    let renderers = named(&[("auto", "Automatic"), ("webgl", "WebGL"), ("dom", "DOM")]);
    let sizes = FONT_SIZES
        .map(|size| (size.to_string(), format!("{size} px")))
        .collect();
    let app = ui.clone();
    let announce = move |on| change(&app, |settings| settings.screen_reader = on);
    let app = ui.clone();
    let echo = move |on| change(&app, |settings| settings.local_echo = on);
    let app = ui.clone();
    let keep = move |on| change(&app, |settings| settings.durable = on);
    let is_offered = |it: &AccountState| it.cluster.durable_shells == Some(DurableShells::Offered);
    let may_keep = ui.host.state().accounts.iter().any(is_offered);
    let shortcut = |name: &'static str, key: &str| html! { <>{text("dt", "", name)}<dd>{text("kbd", "", keys::label(key))}</dd></> };
    html! {
        <Dialog title="Settings" onclose={ui.sets_overlay(None)}>
            <div class="columns">
                {choice(&ui, "Theme", themes, &settings.theme, |settings, value| settings.theme = value)}
                {choice(&ui, "Font size", sizes, &settings.font_size.to_string(), |settings, value| settings.font_size = value.parse().unwrap_or(settings.font_size))}
                {choice(&ui, "Renderer", renderers, &settings.renderer, |settings, value| settings.renderer = value)}
            </div>
            {checkbox("On a slow link, show typing before the pod echoes it", settings.local_echo, echo)}
            {checkbox("Announce terminal output to a screen reader", settings.screen_reader, announce)}
            if may_keep {
                {checkbox("Make new shells durable", settings.durable, keep)}
                {text("p", "hint", porthole_console::words::DURABLE)}
            }
            {text("h3", "", "Shortcuts")}
            <dl class="shortcuts">
                {for COMMANDS.into_iter().filter(|it| !it.1.is_empty()).map(|(_, key, name)| shortcut(name, key))}
                {shortcut("Copy", "C")}{shortcut("Paste", "V")}
            </dl>
            {text("p", "hint", "On a Mac, Cmd works in place of Ctrl, except with [ and ]. Cmd+C and Cmd+V copy and paste, and Option-drag selects while a program has the mouse.")}
        </Dialog>
    }
}

fn change(ui: &Ui, act: impl FnOnce(&mut Settings)) {
    let mut settings = ui.host.state().settings.clone();
    act(&mut settings);
    ui.send(Message::SetSettings(settings));
}

fn choice(
    ui: &Ui,
    label: &'static str,
    options: Vec<(String, String)>,
    current: &str,
    set: fn(&mut Settings, String),
) -> Html {
    let ui = ui.clone();
    let onchange = move |event| change(&ui, |settings| set(settings, changed_value(&event)));
    let option = |(value, name): (String, String)| html! { <option selected={value == current} value={value.clone()}>{name}</option> };
    html! { <label class="field">{label}<select {onchange}>{for options.into_iter().map(option)}</select></label> }
}
