use std::collections::BTreeMap;

use porthole_console::effect::SignInStep;
use porthole_console::effect::TerminalEffect::{Resume, Watch};
use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::settings::Settings;
use porthole_console::state::Page;
use porthole_console::storage::{Keep, prefix};
use porthole_console::{Effect, Message, Startup};
use porthole_protocol::api::{ClusterInfo, SignInKind};
use porthole_protocol::launch::End;
use porthole_protocol::session::StreamEvent;
use serde::Deserialize;

use crate::browser::*;

/// A site whose storage is in the format of release 0.1.0.
fn released() -> Startup {
    #[derive(Deserialize)]
    struct Sample {
        local: BTreeMap<String, String>,
        session: BTreeMap<String, String>,
    }
    let sample: Sample =
        serde_json::from_str(include_str!("../samples/0.1.0-storage.json")).unwrap();
    let mut site = site(Some(SignInKind::Provider));
    for (keep, items) in [
        (Keep::ForGood, sample.local),
        (Keep::ForTab, sample.session),
    ] {
        for (key, text) in items {
            site.storage
                .set(keep, key.strip_prefix(&prefix(BASE)).unwrap(), Some(&text));
        }
    }
    site
}

#[test]
fn what_the_released_page_stored_opens_whole() {
    let mut browser = Browser::open(released());
    let console = &browser.console;
    let settings = Settings {
        theme: "dark".into(),
        font_size: 20,
        renderer: "dom".into(),
        screen_reader: true,
        local_echo: true,
        durable: false,
    };
    assert_eq!(console.settings, settings);
    assert_eq!(
        console.issuer_of("a").unwrap(),
        "https://kubernetes.default.svc"
    );
    let accounts = Vec::from_iter(
        console
            .accounts
            .iter()
            .map(|it| (it.name(), &*it.secret, it.shared)),
    );
    assert_eq!(
        accounts,
        [("ann", "secret-a", true), ("ann", "secret-b", false)]
    );
    assert_eq!(
        [browser.token("a"), browser.token("b")],
        ["token-1", "pasted"]
    );
    assert_eq!(console.namespace(&console.accounts[1]), "shop");
    assert_eq!(console.tools[0].arguments, ["web", "app"]);
    let tabs = Vec::from_iter(console.workspace.tabs.iter().map(|it| {
        (
            it.tiles().len(),
            it.plan().dividers.iter().any(|it| it.stacked),
        )
    }));
    assert_eq!(tabs, [(2, true), (1, false), (1, false)]);
    assert_eq!(
        console
            .workspace
            .current()
            .unwrap()
            .spec
            .program
            .command
            .as_deref(),
        Some("top")
    );
    let specs =
        |it: &Browser| Vec::from_iter(it.console.workspace.panes().map(|it| it.spec.clone()));
    assert_eq!(specs(&browser.load(released(), &[])), specs(&browser));
    assert_eq!(specs(&browser).len(), 3);
    for name in ["accounts", "tools"] {
        assert_eq!(
            browser.stored(name),
            released().storage.get(Keep::ForTab, name)
        );
    }

    let resumed = [1, 2, 3].map(|id| browser.terminal_effects(id)).concat();
    assert_eq!(
        resumed,
        [
            Resume("s1".into(), SIZE),
            Resume("s2".into(), SIZE),
            Watch("key".into())
        ]
    );
    browser.wait(30);
    let steps = browser.steps();
    assert!(
        matches!(&steps[..], [SignInStep::Refresh(it, _)] if it.refresh.as_deref() == Some("refresh-1"))
    );
    browser.shell("new");
    assert!(
        browser.pane().is_resumable,
        "the setting `sessions` is ignored"
    );
}

#[test]
fn a_visit_that_the_released_page_began_is_finished() {
    let site = || site(Some(SignInKind::Provider));
    let mut browser =
        Browser::open(released()).load(site(), &[("state", "ours"), ("code", "once")]);
    assert!(matches!(&browser.steps()[..], [SignInStep::Finish(it)] if it.verifier == "proof"));
    assert_eq!(browser.address(), "#/a/ns/web/app");
}

#[test]
fn a_reload_resumes_what_runs_and_starts_nothing() {
    let mut browser = Browser::signed_in();
    browser.shell("done");
    browser.tell(PaneMessage::Stream(StreamEvent::Ended(End::Exited(0))));
    browser.shell("web");
    browser.send(Message::Run(Command::SplitRight));
    browser.connect();
    let mut browser = browser.load(site(None), &[]);
    let sessions = Vec::from_iter(
        browser
            .console
            .workspace
            .panes()
            .flat_map(|it| &it.spec.session),
    );
    assert_eq!(sessions, ["session-1", "session-2", "session-3"]);
    assert_eq!(browser.pane().spec.session.as_deref(), Some("session-3"));
    assert_eq!(browser.checks(), []);
}

#[test]
fn a_stored_pane_with_no_session_starts_no_command() {
    let mut site = released();
    let workspace = site
        .storage
        .get(Keep::ForTab, "workspace")
        .unwrap()
        .replace("\"s2\"", "null");
    site.storage
        .set(Keep::ForTab, "workspace", Some(&workspace));
    let browser = Browser::open(site);
    assert!(
        browser
            .console
            .workspace
            .panes()
            .all(|it| it.spec.program.command.is_none())
    );
}

#[test]
fn storage_that_cannot_be_read_is_as_none() {
    let mut site = site(None);
    for name in ["accounts", "grants", "workspace", "tools", "settings"] {
        site.storage.set(Keep::ForTab, name, Some("[{"));
        site.storage.set(Keep::ForGood, name, Some("7"));
    }
    let browser = Browser::open(site);
    assert!(matches!(browser.console.page(), Page::SignIn(_)));
    assert_eq!(browser.console.settings, Settings::default());
}

#[test]
fn a_stored_token_goes_only_where_it_was_given_for() {
    let at = |server: &str| {
        let mut site = direct_site();
        site.config.clusters.push(ClusterInfo {
            name: "a".into(),
            server: Some(server.into()),
            ..ClusterInfo::default()
        });
        site
    };
    let mut browser = Browser::open(at("https://one.test"));
    browser.paste("a", "token-1");
    browser.accept(None);
    let kept = [at("https://one.test"), at("https://two.test"), site(None)]
        .map(|site| browser.load(site, &[]).console.holds_tokens());
    assert_eq!(kept, [true, false, false]);
}

#[test]
fn on_a_shared_origin_no_token_is_stored_or_read() {
    let mut site = released();
    site.base = "https://api.test/api/v1/namespaces/ns/services/porthole/proxy/".into();
    let before = site.storage.clone();
    let mut browser = Browser::open(site);
    assert!(!browser.console.holds_tokens());
    browser.paste("a", "token-2");
    browser.accept(Some("ann"));
    browser.shell("web");
    assert!(browser.storage == before);
}

#[test]
fn settings_and_a_users_namespace_outlast_a_sign_out() {
    let mut browser = Browser::signed_in();
    let settings = Settings {
        font_size: 9,
        ..Settings::default()
    };
    browser.send(Message::SetSettings(settings.clone()));
    browser.send(Message::NamespaceTyped("shop".into()));
    browser.send(Message::SignOut);
    for (user, namespace) in [("ann", "shop"), ("system:serviceaccount:home:bot", "home")] {
        let mut browser = browser.load(site(None), &[]);
        browser.paste("a", "token-2");
        browser.accept(Some(user));
        assert_eq!(
            browser.console.page(),
            Page::Pods(browser.account(), namespace.into())
        );
        assert_eq!(browser.console.settings, settings);
    }
}

#[test]
fn time_alone_asks_for_nothing() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    for second in 1..100 {
        let effects: Vec<Effect> =
            porthole_console::update(&mut browser.console, Message::Tick, START + second);
        assert!(effects.is_empty());
    }
}
