use porthole_console::effect::History;
use porthole_console::effect::TerminalEffect::{Detach, Dispose, HangUp};
use porthole_console::keys::Command;
use porthole_console::message::{PaneMessage, SignInMessage};
use porthole_console::route::{Query, Route};
use porthole_console::state::{Overlay, Page};
use porthole_console::{Effect, Message};
use porthole_protocol::api::sign_in::Started;

use crate::browser::*;

#[test]
fn a_link_shows_the_terminal_that_fits_it() {
    let mut browser = Browser::signed_in();
    let web = browser.shell("web");
    browser.shell("db");
    browser.go("#/a/ns/web");
    assert_eq!(browser.pane().id, web);
    browser.go("#/a/ns/web/sidecar");
    assert_eq!(browser.console.workspace.tabs.len(), 3);
}

#[test]
fn closing_hangs_up_and_back_does_not_open_the_shell_again() {
    let mut browser = Browser::signed_in();
    let pane = browser.shell("web");
    browser.send(Message::Run(Command::Close));
    assert_eq!(browser.terminal_effects(pane), [HangUp, Dispose]);
    assert_eq!(browser.history, ["", "#/a/ns"]);
}

#[test]
fn detaching_leaves_the_process_and_shows_the_neighbour() {
    let mut browser = Browser::signed_in();
    let (web, db) = (browser.shell("web"), browser.shell("db"));
    browser.tell(PaneMessage::Detach);
    assert_eq!(browser.terminal_effects(db), [Detach, Dispose]);
    assert_eq!(
        (browser.pane().id, browser.address()),
        (web, "#/a/ns/web/app")
    );
}

#[test]
fn a_tab_holds_twelve_tiles_and_closes_them_together() {
    let mut browser = Browser::signed_in();
    let first = browser.shell("web");
    for _ in 0..12 {
        browser.send(Message::Run(Command::SplitDown));
    }
    assert_eq!(browser.console.notices, ["A tab holds at most 12 panes."]);
    browser.send(Message::Run(Command::Next));
    assert_eq!(browser.pane().id, first);
    browser.send(Message::CloseTab(browser.console.workspace.tabs[0].id));
    assert_eq!(
        browser
            .take(|it| matches!(it, Effect::Terminal(_, HangUp)).then_some(()))
            .len(),
        12
    );
    assert!(browser.console.workspace.tabs.is_empty());
}

#[test]
fn a_guests_key_leaves_the_address() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!watch/the-key");
    assert_eq!(browser.pane().spec.watch.as_deref(), Some("the-key"));
    assert_eq!(browser.history, ["", "#/a/!watch"]);
    assert!(!browser.console.takes_input(browser.pane().id, true));
}

#[test]
fn a_tool_has_one_tab_which_a_shell_can_take_the_place_of() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!ready/ns/web");
    browser.go("#/a/!ready/ns/web");
    let [page] = browser.console.tools.clone().try_into().unwrap();
    browser.send(Message::OpenInPlaceOf(page.clone(), page.target()));
    assert_eq!(browser.history, ["", "#/a/ns/web"]);
    assert_eq!(browser.console.tools, []);
    assert_eq!(browser.console.route, Route::Shell(page.target()));
}

#[test]
fn an_unknown_cluster_gets_no_account_of_another() {
    let mut browser = Browser::signed_in();
    browser.go("#/nowhere/ns/web");
    assert_eq!(
        browser.console.page(),
        Page::NoSuchCluster("nowhere".into())
    );
    assert!(browser.console.workspace.tabs.is_empty());
}

#[test]
fn leaving_is_asked_about_unless_it_is_for_a_provider() {
    let mut browser = Browser::through_provider();
    assert!(!browser.console.asks_before_leaving());
    browser.shell("web");
    assert!(browser.console.asks_before_leaving());
    browser.sign_in("a", SignInMessage::Started(Ok(Started::default())));
    assert!(!browser.console.asks_before_leaving());
    browser.send(Message::LeaveAsked);
    assert!(browser.console.asks_before_leaving());
}

#[test]
fn the_newest_four_notices_are_kept_once_each() {
    let mut browser = Browser::signed_in();
    for words in ["1", "2", "3", "2", "4", "5"] {
        browser.send(Message::Notify(words.into()));
    }
    browser.send(Message::Dismiss("4".into()));
    assert_eq!(browser.console.notices, ["3", "2", "5"]);
}

#[test]
fn a_typed_namespace_is_tidied_or_refused_and_keeps_the_page() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!access");
    for typed in [" Shop ", "", "a/b"] {
        browser.send(Message::NamespaceTyped(typed.into()));
        assert_eq!(browser.address(), "#/a/!access/shop");
    }
    assert!(matches!(&browser.console.notices[..], [only] if only.starts_with("“a/b” cannot")));
}

#[test]
fn each_cluster_is_checked_by_itself_and_only_one_with_an_account_gets_a_token() {
    let mut browser = Browser::through_provider();
    let words = |it: &Browser| Vec::from_iter(it.console.cluster_checks.iter().map(|it| it.words));
    browser.send(Message::SetOverlay(Some(Overlay::Clusters)));
    assert_eq!(browser.count(Effect::CheckCluster("b".into())), 1);
    browser.send(Message::ClusterChecked("b".into(), Some(true)));
    assert_eq!(words(&browser), ["Checking…", "Reachable"]);
    browser.send(Message::ClusterChecked("a".into(), Some(true)));
    browser.refuse();
    assert_eq!(words(&browser), ["Sign-in fails", "Reachable"]);
}

#[test]
fn a_notice_goes_with_its_cause() {
    let mut browser = Browser::signed_in();
    browser.send(Message::Notify("A shell may still be running.".into()));
    browser.send(Message::NamespaceTyped("no good".into()));
    assert_eq!(browser.console.notices.len(), 2);
    browser.send(Message::NamespaceTyped("good".into()));
    assert_eq!(browser.console.notices.len(), 1);

    browser.shell("web");
    (0..12).for_each(|_| browser.send(Message::Run(Command::SplitRight)));
    assert_eq!(browser.console.notices.len(), 2);
    browser.send(Message::Run(Command::Close));
    assert_eq!(browser.console.notices, ["A shell may still be running."]);
}

#[test]
fn a_lists_filter_outlasts_a_shell_and_a_reload_but_not_a_sign_out() {
    let (list, query) = (Route::parse("#/a/*"), Query::of(&[("pod", "web")]));
    let mut browser = Browser::signed_in();
    browser.go("#/a/*");
    browser.send(Message::SetQuery(
        list.clone(),
        query.clone(),
        History::Replace,
    ));
    browser.shell("web");
    let reloaded = browser.load(site(None), &[]).console;
    assert_eq!(
        (reloaded.query_of(&list), reloaded.pods_route()),
        (query, list)
    );
    browser.send(Message::Run(Command::Close));
    assert_eq!(browser.address(), "#/a/*?pod=web");
    assert_eq!(browser.console.known_namespaces(), ["ns"]);
    browser.sign_out();
    assert_eq!(
        ["queries", "lists-all"].map(|it| browser.stored(it)),
        [None; 2]
    );
}

#[test]
fn a_bare_link_to_a_list_has_no_filter_but_one_to_an_open_tool_changes_nothing() {
    let mut browser = Browser::signed_in();
    let follow = |browser: &mut Browser, link: &str| {
        browser.history.push(link.into());
        *browser = browser.load(site(None), &[]);
    };
    for link in ["#/a/ns?pod=old", "#/a/!logs/ns/web?search=x", "#/a/ns"] {
        follow(&mut browser, link);
        assert_eq!(browser.address(), link);
    }
    follow(&mut browser, "#/a/!logs/ns/web");
    assert_eq!(browser.address(), "#/a/!logs/ns/web?search=x");
}

#[test]
fn the_title_names_the_namespace_once_two_are_open() {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    browser.go("#/a/shop/web/app");
    let title = Effect::SetTitle("web · shop · Porthole".into());
    assert_eq!(browser.count(title), 1);
}
