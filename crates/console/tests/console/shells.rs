use porthole_console::account::SocketStatus;
use porthole_console::effect::TerminalEffect::{Detach, Dispose, HangUp, Name, Resume, Start};
use porthole_console::keys::Command;
use porthole_console::message::{PaneMessage, ShellsMessage};
use porthole_console::pane::{Choice, PaneId, Spec};
use porthole_console::shells::Answer;
use porthole_console::storage::Keep;
use porthole_console::{Effect, Message};
use porthole_protocol::channel::Size;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::launch::End;
use porthole_protocol::session::{Inspected, Inspection, SessionInfo, StreamEvent, Work};
use porthole_protocol::target::Target;

use crate::browser::*;

fn job() -> Work {
    Work::Running("migrate --password=hunter2".into())
}

/// The shell that `Browser::shell("web")` gives the pane with this id.
fn shell(id: PaneId, work: Work) -> SessionInfo {
    SessionInfo {
        id: Some(format!("session-{id}")),
        mark: Some(format!("mark-{id}")),
        target: Target {
            pod: "web".into(),
            container: Some("app".into()),
            ..Target::namespace("a", "ns")
        },
        work,
        ..SessionInfo::default()
    }
}

/// A browser with a pane on that shell, whose gateway answers only when told to.
fn with_shell() -> Browser {
    let mut browser = Browser::signed_in();
    browser.shell("web");
    browser.listed = None;
    browser
}

fn asked(browser: &mut Browser) -> Vec<Inspection> {
    browser.take(|effect| match effect {
        Effect::Inspect(_, it) => Some(it.clone()),
        _ => None,
    })
}

fn reply(browser: &mut Browser, to: &Inspection, sessions: &[SessionInfo], complete: bool) {
    let answer = Inspected {
        request: to.request,
        sessions: sessions.to_vec(),
        complete,
    };
    let message = ShellsMessage::Inspected(browser.account(), answer);
    browser.send(Message::Shells(message));
}

/// Answers the requests that wait, and gives them.
fn answer(browser: &mut Browser, sessions: &[SessionInfo]) -> Vec<Inspection> {
    let all = asked(browser);
    all.iter().for_each(|it| reply(browser, it, sessions, true));
    all
}

fn choose(browser: &mut Browser, answer: Answer) {
    browser.send(Message::Shells(ShellsMessage::Answer(answer)));
}

fn stream(browser: &mut Browser, event: StreamEvent) {
    browser.tell(PaneMessage::Stream(event));
}

fn words(browser: &Browser) -> String {
    browser.console.prompt_of(browser.pane()).unwrap().words
}

fn remembered(browser: &Browser) -> Option<String> {
    let mut items = browser.storage.items(Keep::ForGood);
    let item = items.find(|(name, _)| name.starts_with("shell:"));
    item.map(|(_, text)| text.into())
}

#[test]
fn an_idle_shell_closes_unasked_but_only_on_a_fresh_answer() {
    let mut browser = with_shell();
    browser.send(Message::Run(Command::Shells));
    let [old] = asked(&mut browser).try_into().unwrap();
    browser.tell(PaneMessage::Close);
    reply(&mut browser, &old, &[shell(1, Work::Idle)], true);
    assert_eq!(browser.terminal_effects(1), []);
    let checks = answer(&mut browser, &[shell(1, Work::Idle)]);
    assert_eq!(checks[0].check, Some(vec!["session-1".into()]));
    assert_eq!(browser.terminal_effects(1), [HangUp, Dispose]);
    // Not even an answer that was on its way brings it back.
    assert_eq!(browser.console.shell_rows(), []);
}

#[test]
fn every_way_to_end_a_job_asks_and_names_it() {
    let account = with_shell().account();
    for close in [
        Message::CloseTab(1),
        Message::Run(Command::Close),
        Message::Pane(1, PaneMessage::Close),
        Message::Shells(ShellsMessage::End(account, "session-1".into())),
        Message::SignOut,
    ] {
        for choice in [Answer::Cancel, Answer::Detach, Answer::End] {
            let mut browser = with_shell();
            browser.listed = Some(vec![shell(1, job())]);
            browser.send(close.clone());
            let question = browser.console.question().unwrap();
            assert!(
                question.shells[0]
                    .command
                    .as_ref()
                    .unwrap()
                    .starts_with("migrate")
            );
            choose(&mut browser, choice);
            let effects = browser.terminal_effects(1);
            let signed_out = Effect::CloseAccount {
                id: account,
                sign_out: true,
            };
            let ended = effects.contains(&HangUp) || browser.count(signed_out) > 0;
            assert_eq!(
                (ended, effects.contains(&Detach)),
                (choice == Answer::End, choice == Answer::Detach)
            );
            assert_eq!(browser.console.question(), None);
        }
    }
}

#[test]
fn what_cannot_be_checked_is_asked_about_until_it_is_known_to_be_idle() {
    for is_offline in [true, false] {
        let mut browser = with_shell();
        if is_offline {
            browser.socket(SocketStatus::default());
        }
        browser.tell(PaneMessage::Close);
        assert_eq!(browser.console.question().is_some(), is_offline);
        browser.wait(2);
        assert_eq!(browser.console.question().unwrap().shells.len(), 1);
        answer(&mut browser, &[shell(1, Work::Unknown)]);
        assert_eq!(browser.terminal_effects(1), []);
        answer(&mut browser, &[shell(1, Work::Idle)]);
        assert_eq!(browser.terminal_effects(1), [HangUp, Dispose]);
    }
}

#[test]
fn a_sign_out_asks_about_a_job_that_this_tab_has_not_heard_of() {
    let mut browser = Browser::signed_in();
    browser.listed = Some(vec![shell(7, job())]);
    browser.send(Message::SignOut);
    assert_eq!(
        browser.console.question().unwrap().shells[0].state,
        "Open in another tab"
    );
}

#[test]
fn a_sign_out_asks_again_about_a_job_that_began_under_its_question() {
    let mut browser = Browser::signed_in();
    browser.listed = Some(vec![shell(7, job()), shell(8, Work::Idle)]);
    browser.send(Message::SignOut);
    browser.listed = Some(vec![shell(7, job()), shell(8, job())]);
    choose(&mut browser, Answer::End);
    assert_eq!(browser.console.question().unwrap().shells.len(), 2);
    choose(&mut browser, Answer::End);
    assert!(browser.console.account().is_none());
}

#[test]
fn shells_are_looked_into_only_while_someone_sees_them() {
    let mut browser = with_shell();
    let all = [shell(1, job()), shell(2, job())];
    let minute = |browser: &mut Browser| {
        let mut checks = Vec::new();
        for _ in 0..55 {
            checks.extend(
                answer(browser, &all)
                    .into_iter()
                    .flat_map(|it| it.check.unwrap()),
            );
            browser.wait(1);
        }
        checks
    };
    assert_eq!(minute(&mut browser), [""; 0]);
    browser.go("#/a/other");
    assert_eq!(minute(&mut browser), ["session-2"; 2]);
    browser.send(Message::Shells(ShellsMessage::Hidden(true)));
    assert_eq!(minute(&mut browser), [""; 0]);
}

#[test]
fn a_running_shell_is_remembered_without_its_command_until_it_is_known_to_be_gone() {
    let mut browser = with_shell();
    let mut running = shell(1, job());
    (running.program.command, running.share) = (Some("hunter2".into()), Some("hunter2".into()));
    stream(&mut browser, StreamEvent::Attached(Box::new(running)));
    browser.tell(PaneMessage::Named(Some(" migration ".into())));
    assert_eq!(
        browser.terminal_effects(1)[0],
        Name(Some("migration".into()))
    );
    let kept = remembered(&browser).unwrap();
    assert!(
        kept.contains("migration") && !kept.contains("hunter2"),
        "{kept}"
    );

    browser.tell(PaneMessage::Detach);
    let [partial] = asked(&mut browser).try_into().unwrap();
    assert_eq!(partial.remembered[0].mark.as_deref(), Some("mark-1"));
    reply(&mut browser, &partial, &[], false);
    browser.socket(SocketStatus {
        up: true,
        locked_until: Some(0),
        ..SocketStatus::default()
    });
    answer(&mut browser, &[]);
    assert!(remembered(&browser).is_some());
    browser.socket(SocketStatus {
        up: true,
        ..SocketStatus::default()
    });
    browser.wait(10);
    answer(&mut browser, &[]);
    assert_eq!(remembered(&browser), None);
}

#[test]
fn a_sign_out_forgets_the_shells_that_it_ends_and_a_shared_origin_keeps_none() {
    for choice in [Answer::End, Answer::Detach] {
        let mut browser = with_shell();
        browser.listed = Some(vec![shell(1, job())]);
        let id = browser.account();
        browser.send(Message::SignOut);
        choose(&mut browser, choice);
        assert!(remembered(&browser).is_some());
        let done = SocketStatus {
            signed_out: true,
            ..SocketStatus::default()
        };
        browser.send(Message::Socket(id, done));
        assert_eq!(remembered(&browser).is_some(), choice == Answer::Detach);
    }
    let mut shared = site(None);
    shared.base += "api/v1/namespaces/ns/services/porthole/proxy/";
    let mut browser = Browser::open(shared);
    browser.paste("a", "token-1");
    browser.accept(Some("ann"));
    browser.shell("web");
    assert_eq!(remembered(&browser), None);
}

#[test]
fn a_job_whose_gateway_has_gone_is_named_and_ended_under_its_new_id() {
    let mut browser = with_shell();
    let unknown = Failure::gateway(Refusal::UnknownSession, "");
    stream(
        &mut browser,
        StreamEvent::Ended(End::Failed(unknown.clone())),
    );
    stream(&mut browser, StreamEvent::Closed(None));
    let adopted = [SessionInfo {
        id: Some("new".into()),
        end: Some(End::Failed(unknown)),
        cut_off: true,
        ..shell(1, job())
    }];
    assert_eq!(answer(&mut browser, &adopted)[0].remembered.len(), 1);
    assert!(words(&browser).contains("hunter2” still runs, and will stall"));
    let prompt = browser.console.prompt_of(browser.pane()).unwrap();
    assert_eq!(prompt.choices[0], Choice::EndRemains);

    browser.tell(PaneMessage::EndRemains);
    answer(&mut browser, &adopted);
    answer(&mut browser, &adopted);
    let account = browser.account();
    assert_eq!(
        browser.count(Effect::CloseSession(account, "new".into())),
        1
    );
    assert!(!words(&browser).contains("has since ended"));
    browser.send(Message::Shells(ShellsMessage::Closed(
        account,
        "new".into(),
        None,
    )));
    answer(&mut browser, &[]);
    assert!(words(&browser).ends_with("has since ended."));
}

#[test]
fn a_link_offers_the_shell_that_is_there_and_else_starts_one() {
    let follow = |link: &str| {
        let mut browser = Browser::signed_in();
        browser.listed = Some(vec![shell(7, job())]);
        browser.go(link);
        browser.tell(PaneMessage::Resized(SIZE));
        browser
    };
    let starts = |browser: &mut Browser| {
        browser
            .terminal_effects(1)
            .iter()
            .any(|it| matches!(it, Start(..)))
    };
    assert!(starts(&mut follow("#/a/ns/web/sidecar")));

    let mut browser = follow("#/a/ns/web/app");
    assert!(browser.pane().is_offering() && !starts(&mut browser));
    browser.tell(PaneMessage::DeclineOffer);
    assert!(starts(&mut browser));

    let mut browser = follow("#/a/ns/web");
    browser.send(Message::Shells(ShellsMessage::Open(
        browser.account(),
        "session-7".into(),
    )));
    browser.tell(PaneMessage::Resized(SIZE));
    assert_eq!(browser.console.workspace.panes().count(), 1);
    assert!(
        browser
            .terminal_effects(2)
            .contains(&Resume("session-7".into(), SIZE))
    );

    let mut browser = Browser::signed_in();
    browser.listed = None;
    browser.go("#/a/ns/web/app");
    browser.tell(PaneMessage::Resized(SIZE));
    assert!(!starts(&mut browser));
    browser.wait(5);
    assert!(starts(&mut browser));
}

#[test]
fn a_row_says_how_a_shell_stands_and_until_when() {
    let row = |shell: SessionInfo| {
        let mut browser = Browser::signed_in();
        browser.listed = Some(vec![SessionInfo {
            age_seconds: 120,
            detached: Some(3600),
            ..shell
        }]);
        browser.send(Message::Run(Command::Shells));
        let row = browser.console.shell_rows().remove(0);
        [&row.state, &row.note, &row.times, row.open, row.end].join("|")
    };
    assert_eq!(
        row(shell(1, Work::Idle)),
        "Detached|Idle|opened 2 min ago · hung up in 1 h|Resume|End"
    );
    assert_eq!(
        row(shell(1, job())),
        "Detached||opened 2 min ago|Resume|End"
    );
    assert_eq!(
        row(SessionInfo {
            ends_seconds: Some(600),
            ..shell(1, Work::Idle)
        }),
        "Detached|Idle|opened 2 min ago · ends in 10 min|Resume|End"
    );
    let cause = Some("The pod was deleted.".into());
    assert_eq!(
        row(SessionInfo {
            end: Some(End::Exited(137)),
            cause,
            ..shell(1, job())
        }),
        "Exited with code 137|The pod was deleted.|opened 2 min ago · kept for 1 h|View|Dismiss"
    );
}

/// A shell in a copy of `web`, as the gateway lists it.
fn copy() -> SessionInfo {
    let mut copy = shell(1, Work::Idle);
    (copy.target.pod, copy.program.copy) = ("porthole-copy-0a".into(), Some("web".into()));
    copy
}

/// A browser that has asked for that shell.
fn copying() -> Browser {
    let mut browser = Browser::signed_in();
    browser.listed = None;
    let mut spec = Spec::shell(shell(1, Work::Idle).target);
    spec.program = copy().program;
    browser.send(Message::Open(spec));
    browser.tell(PaneMessage::Resized(Size { cols: 80, rows: 24 }));
    browser
}

#[test]
fn a_reload_while_a_copy_starts_resumes_that_and_opens_no_shell_in_the_original() {
    let address = copying().address().to_owned();
    assert_eq!(address, "#/a/ns/porthole-copy/app");
    let mut later = Browser::signed_in();
    later.listed = Some(vec![copy()]);
    later.go(&address);
    assert_eq!(later.pane().spec.session, copy().id);
    assert_eq!(later.console.workspace.panes().count(), 1);
}

#[test]
fn a_split_joins_a_copy_and_closing_its_first_shell_asks_even_if_that_is_idle() {
    let mut browser = copying();
    for command in [Command::SplitRight, Command::ToolBeside("files")] {
        assert!(!browser.console.allows(command));
    }
    stream(&mut browser, StreamEvent::Attached(Box::new(copy())));
    browser.send(Message::Run(Command::SplitRight));
    let second = &browser.pane().spec;
    assert_eq!(
        (&second.target, &second.program.copy),
        (&copy().target, &None)
    );
    let mut second = shell(2, job());
    second.target = copy().target;
    stream(
        &mut browser,
        StreamEvent::Attached(Box::new(second.clone())),
    );
    browser.send(Message::Pane(1, PaneMessage::Close));
    answer(&mut browser, &[copy(), second]);
    assert_eq!(browser.console.question().unwrap().shells.len(), 2);
    assert!(browser.console.question().unwrap().losses[0].contains("deletes the copy of web"));
}
