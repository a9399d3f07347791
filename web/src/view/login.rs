//! Asking for a token: to sign in, or to go on after one has expired.

use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::claims::service_account;
use porthole_protocol::paste::shell_quote;
use wasm_bindgen_futures::spawn_local;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::parts::{Dialog, button, glyph, icon, snippet, submit, text, use_focus, value, waiting};
use super::{Ui, use_ui};
use crate::app::{Refusal, kind};
use crate::host;
use crate::route::Route;

#[derive(Properties, PartialEq)]
pub struct ClusterProps {
    pub cluster: ClusterInfo,
}

/// The page of a cluster that the user is not signed in to.
pub fn page(ui: &Ui, cluster: &ClusterInfo) -> Html {
    let is_embedded = ui.host.embedder.is_some();
    if let Some(refusal) = ui.join_refusal(cluster).filter(|_| is_embedded) {
        let cluster = cluster.clone();
        let retry = button(
            "primary",
            "Try again",
            ui.on(move |app| app.rejoin(&cluster)),
        );
        return html! { <div class="page stack">{refusal_view(&refusal)}<div>{retry}</div></div> };
    }
    if is_embedded || ui.is_joining(cluster) {
        let words = format!("Signing in to {}…", cluster.title());
        return html! { <div class="page narrow">{text("h1", "unseen", "Signing in")}{waiting(words)}</div> };
    }
    let pastes = kind(cluster).is_none_or(|kind| kind == SignInKind::Token);
    let ask = if pastes { "Paste a token" } else { "Sign in" };
    let purpose = match ui.route() {
        Route::Shell(target) => format!(
            "{ask} to open a shell in {}/{}.",
            target.namespace, target.pod
        ),
        Route::Watch { .. } if !pastes => {
            "Sign in to watch the shell that was shared with you.".into()
        }
        Route::Watch { .. } => {
            "Paste your own token to watch the shell that was shared with you.".into()
        }
        _ => format!("{ask}, pick a pod, and you have a shell."),
    };
    let typed_address = !ui.gateway && cluster.server.is_none();
    // The key keeps what was pasted for one cluster out of another's form.
    html! {
        <div key={cluster.name.clone()} class="page narrow login">
            <div class="mark">{icon(glyph::LOGO)}</div>
            <h1>{"Sign in to "}{if typed_address { "a cluster" } else { cluster.title() }}</h1>
            if let Some(problem) = &cluster.problem {
                <div class="card problem" role="alert">
                    {text("h2", "", "This cluster cannot be used")}{text("p", "", problem.clone())}
                </div>
            } else {
                {text("p", "lead", purpose)}
                <div class="card stack">{ways(ui, cluster)}</div>
            }
            <p class="hint">
                {"An error from kubectl or another program? "}
                <a href={Route::Explain.href()}>{"Have it explained"}</a>{", without signing in."}
            </p>
        </div>
    }
}

/// The page of a link that names an unknown cluster.
pub fn no_such_cluster(ui: &Ui) -> Html {
    let links = ui.clusters.iter().map(|cluster| {
        let route = Route::start_of(&cluster.name);
        html! { <li><a href={route.href()}>{cluster.title()}</a></li> }
    });
    html! {
        <div class="page narrow">
            {text("h1", "", "No such cluster")}
            {text("p", "lead", format!("This console has no cluster named “{}”. It has:", ui.route().cluster().unwrap_or_default()))}
            <ul>{for links}</ul>
        </div>
    }
}

/// The dialog that takes a new token for a cluster that the user is signed in to.
pub fn renewal(ui: &Ui, cluster: &str) -> Html {
    let Some(account) = ui.account_of(cluster) else {
        return Html::default();
    };
    let words = match &account.user {
        Some(user) => format!("You are signed in to {} as {user}. With a new token for that identity, your shells carry on.", account.cluster.title()),
        None => "This cluster does not say who a token belongs to, so resumable shells stay with the token that opened them.".into(),
    };
    let title = match kind(&account.cluster) {
        None | Some(SignInKind::Token) => "Paste a new token",
        Some(_) => "Sign in again",
    };
    html! {
        <Dialog {title} onclose={ui.on(|app| app.set_overlay(None))}>
            {text("p", "lead", words)}
            {ways(ui, &account.cluster)}
        </Dialog>
    }
}

/// The ways to sign in to `cluster`, after why the last try failed.
fn ways(ui: &Ui, cluster: &ClusterInfo) -> Html {
    let (again, visited) = (cluster.clone(), cluster.clone());
    let (rejoin, visit) = (
        ui.on(move |app| app.rejoin(&again)),
        ui.on(move |app| app.visit_provider(&visited)),
    );
    let refusal = ui.join_refusal(cluster);
    let may_retry = refusal.is_some() && ui.grant(cluster).is_some();
    let retry = may_retry.then(|| button("", "Try again", rejoin.clone()));
    let label = cluster
        .sign_in
        .as_ref()
        .map_or("", |sign_in| &sign_in.label);
    let primary = |words: &str, onclick| html! { <button type="button" class="primary" {onclick}>{format!("{words} {label}")}</button> };
    let form = html! { <TokenForm cluster={cluster.clone()} /> };
    let way = match kind(cluster) {
        Some(SignInKind::Provider) => {
            html! { <>{primary("Sign in with", visit)}{text("p", "or", "or paste a token")}{form}</> }
        }
        Some(SignInKind::Proxy) if ui.account_of(&cluster.name).is_some() => {
            primary("Sign in with", visit)
        }
        Some(SignInKind::Proxy) if may_retry => Html::default(),
        Some(SignInKind::Proxy) => primary("Continue with", rejoin),
        Some(SignInKind::Local) => text(
            "p",
            "",
            "Open the last link that Porthole printed in its terminal. Each link signs in one browser tab.",
        ),
        Some(SignInKind::Token) | None => form,
    };
    html! { <>{refusal.as_ref().map(refusal_view).unwrap_or_default()}{retry.unwrap_or_default()}{way}</> }
}

#[component]
fn TokenForm(ClusterProps { cluster }: &ClusterProps) -> Html {
    let ui = use_ui();
    let (focused, plain, server) = (use_focus(), use_node_ref(), use_node_ref());
    // The keyboard would scroll the page past a provider's button, or a refusal.
    let is_first =
        kind(cluster) != Some(SignInKind::Provider) && ui.join_refusal(cluster).is_none();
    let token = if is_first { focused } else { plain };
    let busy = use_state(|| false);
    let refusal = use_state(|| None::<Refusal>);
    let account = ui.account_of(&cluster.name);

    let sign_in = {
        let parts = (
            ui.clone(),
            cluster.clone(),
            token.clone(),
            server.clone(),
            busy.clone(),
            refusal.clone(),
        );
        Callback::from(move |()| {
            let (ui, cluster, token, server, busy, refusal) = parts.clone();
            if *busy {
                return;
            }
            busy.set(true);
            refusal.set(None);
            spawn_local(async move {
                refusal.set(
                    ui.sign_in(&cluster, &value(&token), &value(&server))
                        .await
                        .err(),
                );
                busy.set(false);
                // So that the next paste replaces this one.
                token
                    .cast::<HtmlTextAreaElement>()
                    .inspect(|area| area.select());
            });
        })
    };
    let on_enter = sign_in.clone();
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" && !event.shift_key() && !event.is_composing() {
            event.prevent_default();
            on_enter.emit(());
        }
    };

    let name = account
        .as_ref()
        .map(|account| account.name())
        .unwrap_or_default();
    let route = ui.route();
    let command = match (
        service_account(&name),
        route.namespace().or(cluster.namespace.as_deref()),
    ) {
        (Some((namespace, name)), _) => format!(
            "kubectl create token {} -n {}",
            shell_quote(name),
            shell_quote(namespace)
        ),
        (None, namespace) => format!(
            "kubectl create token SERVICE_ACCOUNT -n {}",
            shell_quote(namespace.unwrap_or("NAMESPACE"))
        ),
    };
    let destination = match account
        .as_ref()
        .and_then(|account| account.api().server)
        .or(cluster.server.clone())
    {
        _ if kind(cluster) == Some(SignInKind::Token) => {
            "the clusters that share this sign-in, through the gateway".into()
        }
        _ if ui.gateway => "this cluster, through the gateway".into(),
        Some(server) => server,
        None => "the address above".into(),
    };
    html! {
        <form class="stack" onsubmit={submit(move || sign_in.emit(()))}>
            if !host::window().is_secure_context() {
                {text("p", "banner warn", "This page came over plain HTTP, so others on the network could read your token.")}
            }
            if !ui.gateway && cluster.server.is_none() && account.is_none() {
                <label class="field">
                    {"API server"}
                    <input ref={server} inputmode="url" placeholder="https://api.example.com:6443" spellcheck="false" autocapitalize="off" />
                </label>
            }
            <label class="field">
                {"Token"}
                // A text area, since a kubeconfig has lines. No spell checker may send it away.
                <textarea ref={token} class="secret" rows="3" {onkeydown} placeholder="A bearer token, a kubeconfig, or a credential plugin’s output"
                    spellcheck="false" autocomplete="off" autocapitalize="off" autocorrect="off" data-gramm="false" />
            </label>
            <button class={(kind(cluster) != Some(SignInKind::Provider)).then_some("primary")} aria-busy={busy.to_string()}>
                {match (*busy, account.is_some()) { (true, _) => "Checking…", (_, true) => "Use this token", _ => "Sign in" }}
            </button>
            {refusal.as_ref().map(refusal_view).unwrap_or_default()}
            <div>{text("p", "hint", "This command prints a token:")}{snippet(command)}</div>
            {text("p", "hint", format!("The token stays in this browser tab, and is sent only to {destination}."))}
        </form>
    }
}

fn refusal_view(refusal: &Refusal) -> Html {
    let (words, command) = match refusal {
        Refusal::Diagnosed(diagnosis) => {
            return html! { <DiagnosisView diagnosis={diagnosis.clone()} /> };
        }
        Refusal::Plain(words) => (words.clone(), None),
        Refusal::Paste(error) => (error.to_string(), error.command().map(str::to_owned)),
    };
    html! { <div class="problem" role="alert">{text("p", "", words)}{command.map(snippet)}</div> }
}
