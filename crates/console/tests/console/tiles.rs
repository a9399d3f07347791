use porthole_console::Message;
use porthole_console::keys::Command;
use porthole_console::message::PaneMessage;
use porthole_console::message::ShellsMessage;
use porthole_console::pane::Spec;
use porthole_console::route::Route;
use porthole_console::shells::Answer;
use porthole_console::workspace::Tile;
use porthole_protocol::launch::End;
use porthole_protocol::session::StreamEvent;

use crate::browser::*;

/// What is on show: each tile's pod or tool, and its left and top edges in percent.
fn shown(browser: &Browser) -> Vec<String> {
    let console = &browser.console;
    let tiles = console.shown_tab().map(|tab| tab.plan().tiles);
    let describe = |(tile, area): (Tile, porthole_console::workspace::Area)| {
        let name = match &tile {
            Tile::Tool(page) => &page.tool,
            shell => &console.workspace.pane_in(shell).unwrap().spec.target.pod,
        };
        format!("{name} {} {}", area.0[0].0 / 100, area.0[1].0 / 100)
    };
    tiles.into_iter().flatten().map(describe).collect()
}

fn run(browser: &mut Browser, command: Command) {
    browser.send(Message::Run(command));
}

/// `web` at the left and, at the right, `db` over its logs.
fn three() -> Browser {
    let mut browser = Browser::signed_in();
    let db = browser.shell("db");
    browser.shell("web");
    browser.send(Message::Beside(Box::new(Message::Pane(
        db,
        PaneMessage::Show,
    ))));
    run(&mut browser, Command::ToolBeside("logs"));
    browser
}

#[test]
fn shells_and_tools_share_a_tab_whose_sizes_and_zoom_outlast_a_reload() {
    let mut browser = three();
    run(
        &mut browser,
        Command::Resize {
            stacked: false,
            forwards: true,
        },
    );
    let laid_out = ["web 0 0", "db 53 0", "logs 53 50"];
    assert_eq!(shown(&browser), laid_out);
    let steps = browser.history.len();
    (0..3).for_each(|_| run(&mut browser, Command::Next));
    assert_eq!(browser.history.len(), steps);
    run(&mut browser, Command::Zoom);
    let mut later = browser.load(site(None), &[]);
    assert_eq!(shown(&later), ["logs 0 0"]);
    run(&mut later, Command::Zoom);
    assert_eq!(shown(&later), laid_out);
    assert_eq!(later.console.workspace.tabs.len(), 1);
}

#[test]
fn the_keyboard_goes_to_a_neighbour_of_what_is_closed() {
    let mut browser = three();
    run(&mut browser, Command::Previous);
    run(&mut browser, Command::Close);
    assert_eq!(browser.address(), "#/a/ns/web/app");
    run(&mut browser, Command::Close);
    assert_eq!(shown(&browser), ["logs 0 0"]);
    run(&mut browser, Command::Close);
    assert_eq!(browser.address(), "#/a/ns");
}

#[test]
fn a_tab_closes_its_tools_with_its_shells_but_closes_nothing_before_it_has_asked_about_edits() {
    let mut browser = three();
    run(&mut browser, Command::ToolBeside("files"));
    let files = browser.console.tool().unwrap().clone();
    browser.send(Message::AtStake(files, Some("Edits".into())));
    browser.send(Message::CloseTab(browser.console.workspace.tabs[0].id));
    assert_eq!(shown(&browser).len(), 4);
    assert_eq!(browser.console.question().unwrap().losses, ["Edits"]);
    browser.send(Message::Shells(ShellsMessage::Answer(Answer::End)));
    assert!(browser.console.tools.is_empty() && !browser.console.asks_before_leaving());
}

#[test]
fn a_sign_out_asks_about_what_a_tool_would_lose() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!run/ns/web");
    let run = browser.console.tool().unwrap().clone();
    browser.send(Message::AtStake(run, Some("A command".into())));
    for (answer, accounts) in [(Answer::Cancel, 1), (Answer::End, 0)] {
        browser.send(Message::SignOut);
        assert_eq!(browser.console.question().unwrap().losses, ["A command"]);
        browser.send(Message::Shells(ShellsMessage::Answer(answer)));
        assert_eq!(browser.console.accounts.len(), accounts);
    }
}

#[test]
fn only_running_shells_on_show_listen_and_none_starts_to_again_by_itself() {
    let mut browser = three();
    let hidden = browser.shell("other");
    browser.go("#/a/ns/web");
    run(&mut browser, Command::SplitDown);
    let third = browser.connect();
    run(&mut browser, Command::TypeTogether);
    assert_eq!(browser.console.listening_to(third), [1, 2]);
    assert_eq!(browser.console.listening_to(hidden), [0; 0]);
    assert_eq!(
        browser.load(site(None), &[]).console.listening_to(1),
        [0; 0]
    );

    browser.tell(PaneMessage::Stream(StreamEvent::Ended(End::Exited(0))));
    browser.tell(PaneMessage::Restart {
        same_command: false,
    });
    assert_eq!(browser.console.listening_to(1), [2]);
    run(&mut browser, Command::Zoom);
    run(&mut browser, Command::Zoom);
    assert_eq!(browser.console.listening_to(1), [0; 0]);
}

#[test]
fn a_grid_takes_the_place_of_the_page_that_found_its_pods() {
    let mut browser = Browser::signed_in();
    browser.go("#/a/!replicas/ns/deployment/web");
    let page = browser.console.tool().unwrap().clone();
    let spec = |pod| match Route::parse(&format!("#/a/ns/{pod}/app")) {
        Route::Shell(target) => Spec::shell(target),
        _ => unreachable!(),
    };
    browser.send(Message::OpenGrid(page, ["a", "b", "c"].map(spec).into()));
    assert_eq!(shown(&browser), ["a 0 0", "b 50 0", "c 0 50"]);
    assert_eq!(browser.history, ["", "#/a/ns/a/app"]);
    assert_eq!(browser.console.workspace.tabs.len(), 1);
}
