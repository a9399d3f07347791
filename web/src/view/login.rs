//! Asking for a token: to sign in, or to go on after one has expired.

use std::rc::Rc;

use porthole_console::Message;
use porthole_console::message::SignInMessage;
use porthole_console::route::Route;
use porthole_console::sign_in::{Progress, SignInError, kind};
use porthole_console::state::Overlay;
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::claims::service_account;
use porthole_protocol::paste::shell_quote;
use web_sys::HtmlTextAreaElement;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::parts::{Dialog, button, glyph, icon, snippet, submit, text, use_focus, value, waiting};
use super::{Ui, use_app, use_slice};
use crate::{host, site};

#[derive(Properties, PartialEq)]
pub struct ClusterProps {
    pub cluster: Rc<ClusterInfo>,
}

/// The page of a cluster that the user is not signed in to.
#[component]
pub fn SignInPage(ClusterProps { cluster }: &ClusterProps) -> Html {
    let (ui, own) = (use_app(), cluster.clone());
    let slice = use_slice(move |it| {
        let error = it.joins.error(&own.name).cloned();
        let is_covered = matches!(it.overlay, Some(Overlay::FinishSignOut(_)));
        (error, it.is_joining(&own), it.route.clone(), is_covered)
    });
    let (error, is_joining, route, is_covered) = &*slice;
    let is_embedded = ui.host.embedder.is_some();
    if let Some(error) = error.as_ref().filter(|_| is_embedded) {
        let retry = ui.signs_in(&cluster.name, SignInMessage::Retry);
        return html! { <div class="page stack">{error_view(error)}<div>{button("primary", "Try again", retry)}</div></div> };
    }
    if is_embedded || *is_joining {
        let words = format!("Signing in to {}…", cluster.title());
        return html! { <div class="page narrow">{text("h1", "unseen", "Signing in")}{waiting(words)}</div> };
    }
    let pastes = kind(cluster).is_none_or(|kind| kind == SignInKind::Token);
    let ask = if pastes { "Paste a token" } else { "Sign in" };
    let purpose = match route {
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
            } else if !is_covered {
                {text("p", "lead", purpose)}
                <div class="card stack"><Ways cluster={cluster.clone()} /></div>
            }
            <p class="hint">
                {"An error from kubectl or another program? "}
                <a href={Route::Explain.href()}>{"Have it explained"}</a>{", without signing in."}
            </p>
        </div>
    }
}

/// The page of a link that names an unknown cluster.
pub fn no_such_cluster(ui: &Ui, name: &str) -> Html {
    let console = ui.host.state();
    let links = console.clusters.iter().map(|cluster| {
        let route = Route::start_of(&cluster.name);
        html! { <li><a href={route.href()}>{cluster.title()}</a></li> }
    });
    html! {
        <div class="page narrow">
            {text("h1", "", "No such cluster")}
            {text("p", "lead", format!("This console has no cluster named “{name}”. It has:"))}
            <ul>{for links}</ul>
        </div>
    }
}

#[derive(Properties, PartialEq)]
pub struct RenewalProps {
    pub cluster: String,
}

/// The dialog that takes a new token for a cluster that the user is signed in to.
#[component]
pub fn Renewal(RenewalProps { cluster }: &RenewalProps) -> Html {
    let (ui, name) = (use_app(), cluster.clone());
    let account = use_slice(move |console| {
        let account = console.account_of(&name)?;
        Some((account.cluster.clone(), account.user.clone()))
    });
    let Some((cluster, user)) = &*account else {
        return Html::default();
    };
    let words = match user {
        Some(user) => format!("You are signed in to {} as {user}. With a new token for that identity, your shells carry on.", cluster.title()),
        None => "This cluster does not say who a token belongs to, so resumable shells stay with the token that opened them.".into(),
    };
    let title = match kind(cluster) {
        None | Some(SignInKind::Token) => "Paste a new token",
        Some(_) => "Sign in again",
    };
    html! {
        <Dialog {title} onclose={ui.sets_overlay(None)}>
            {text("p", "lead", words)}
            <Ways cluster={cluster.clone()} />
            if ui.host.state().has_owners() {
                <div class="actions">{button("small", "Use another machine", ui.sets_overlay(Some(Overlay::Handover)))}</div>
            }
        </Dialog>
    }
}

/// A banner for each cluster in which a sign-out has left shells.
#[component]
pub fn UnfinishedSignOuts() -> Html {
    let (ui, all) = (use_app(), use_slice(|it| it.unfinished_sign_outs()));
    let banners = all.iter().map(|it| {
        html! {
            <div class="banner warn" role="alert">
                {text("span", "", it.words.clone())}
                {button("small", "Finish signing out", ui.signs_in(&it.cluster, SignInMessage::FinishSignOut))}
                {button("small", "Leave running", ui.signs_in(&it.cluster, SignInMessage::LeaveRunning))}
            </div>
        }
    });
    banners.collect()
}

/// The dialog that takes a token only to end those shells.
pub fn finish_sign_out(ui: &Ui, cluster: &str) -> Html {
    let Some(cluster) = ui.host.state().cluster_named(cluster).cloned() else {
        return Html::default();
    };
    html! {
        <Dialog title="Finish signing out" onclose={ui.sets_overlay(None)}>
            {text("p", "lead", "Ending those shells takes a good token of the same user. It is used for nothing else.")}
            <Ways {cluster} />
        </Dialog>
    }
}

/// The ways to sign in to `cluster`, after why the last try failed.
#[component]
fn Ways(ClusterProps { cluster }: &ClusterProps) -> Html {
    let (ui, own) = (use_app(), cluster.clone());
    let slice = use_slice(move |it| {
        let error = it.joins.error(&own.name).cloned();
        let may_retry = error.is_some() && it.shared_token(&own).is_some();
        (error, may_retry, it.account_of(&own.name).is_some())
    });
    let &(ref error, may_retry, is_signed_in) = &*slice;
    let rejoin = ui.signs_in(&cluster.name, SignInMessage::Retry);
    let visit = ui.signs_in(&cluster.name, SignInMessage::VisitProvider);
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
        Some(SignInKind::Proxy) if is_signed_in => primary("Sign in with", visit),
        Some(SignInKind::Proxy) if may_retry => Html::default(),
        Some(SignInKind::Proxy) => primary("Continue with", rejoin),
        Some(SignInKind::Local) => text(
            "p",
            "",
            "Open the last link that Porthole printed in its terminal. Each link signs in one browser.",
        ),
        Some(SignInKind::Token) | None => form,
    };
    html! { <>{error.as_ref().map(error_view).unwrap_or_default()}{retry.unwrap_or_default()}{way}</> }
}

#[component]
fn TokenForm(ClusterProps { cluster }: &ClusterProps) -> Html {
    let (ui, name) = (use_app(), cluster.name.clone());
    let slice = use_slice(move |console| {
        let account = console.account_of(&name);
        (
            account.map(|it| (it.name().to_owned(), it.token().server.clone())),
            console.route.namespace().map(str::to_owned),
            console.joins.error(&name).is_some(),
            console.pastes.progress(&name).cloned(),
            matches!(console.overlay, Some(Overlay::FinishSignOut(_))),
        )
    });
    let (account, namespace, join_failed, progress, finishes) = &*slice;
    let (busy, error) = match progress {
        Some(Progress::Failed(error)) => (false, Some(error)),
        other => (other.is_some(), None),
    };
    let (focused, plain, server) = (use_focus(), use_node_ref(), use_node_ref());
    // The keyboard would scroll the page past a provider's button, or a refusal.
    let is_first = kind(cluster) != Some(SignInKind::Provider) && !join_failed;
    let token = if is_first { focused } else { plain };
    let (app, name, fields) = (
        ui.clone(),
        cluster.name.clone(),
        [&token, &server].map(Clone::clone),
    );
    let sign_in = Callback::from(move |()| {
        let [token, server] = &fields;
        // So that the next paste replaces this one.
        token.cast().inspect(HtmlTextAreaElement::select);
        let pasted = SignInMessage::Pasted {
            text: value(token),
            server: site::server_address(&value(server)),
        };
        app.send(Message::SignIn(name.clone(), pasted));
    });
    let on_enter = sign_in.clone();
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Enter" && !event.shift_key() && !event.is_composing() {
            event.prevent_default();
            on_enter.emit(());
        }
    };

    let command = match (
        account.as_ref().and_then(|(name, _)| service_account(name)),
        namespace.as_deref().or(cluster.namespace.as_deref()),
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
        .and_then(|(_, server)| server.clone())
        .or(cluster.server.clone())
    {
        _ if kind(cluster) == Some(SignInKind::Token) => {
            "the clusters that share this sign-in, through the gateway".into()
        }
        _ if ui.gateway => "this cluster, through the gateway".into(),
        Some(server) => server,
        None => "the address above".into(),
    };
    let keeper = match ui.host.state().shares_sign_in() {
        true => "this browser’s open tabs",
        false => "this browser tab",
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
                {match (busy, account.is_some()) { (true, _) => "Checking…", _ if *finishes => "End the shells", (_, true) => "Use this token", _ => "Sign in" }}
            </button>
            {error.map(error_view).unwrap_or_default()}
            <div>{text("p", "hint", "This command prints a token:")}{snippet(command)}</div>
            {text("p", "hint", format!("The token stays in {keeper}, and is sent only to {destination}."))}
        </form>
    }
}

fn error_view(error: &SignInError) -> Html {
    let (words, command) = match error {
        SignInError::Diagnosed(diagnosis) => {
            return html! { <DiagnosisView diagnosis={diagnosis.clone()} /> };
        }
        SignInError::Plain(words) => (words.clone(), None),
        SignInError::Paste(error) => (error.to_string(), error.command().map(str::to_owned)),
    };
    html! { <div class="problem" role="alert">{text("p", "", words)}{command.map(snippet)}</div> }
}
