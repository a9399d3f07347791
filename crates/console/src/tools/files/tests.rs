use serde_json::json;

use super::*;
use crate::tools::FileId;
use crate::tools::testing::{Harness, target};
use crate::tools::transfers::tests::{FIRST, file};

fn list(page: &mut Harness<Files>, folder: &str) {
    let chosen = page.operation(LIST).0.container.clone();
    let all = vec!["app".into(), "side".into()];
    page.report(LIST, Event::Containers(all, chosen.unwrap_or("app".into())));
    page.report(LIST, Event::Listing(folder.into(), Vec::new(), true));
    page.report(LIST, Event::End(Ok(String::new())));
}

fn query(text: &str) -> Query {
    Query::split(&format!("?{text}")).1.unwrap()
}

fn linked(text: &str) -> Harness<Files> {
    let mut page = Harness::open(Files::new(&ToolRoute::of("files", target())));
    page.input(Input::Linked(query(text), None));
    page
}

/// A page on which `/etc/f` has been read as `text`, of the version `1`.
fn reading(text: &str) -> Harness<Files> {
    let mut page = linked("file=/etc/f");
    page.report(READ, Event::Text(text.into(), "1".into()));
    page
}

/// Reviews and saves `text`, and gives the version and the bytes that are sent.
fn save(page: &mut Harness<Files>, text: &str) -> (String, String) {
    page.input(Input::Edited(text.into()));
    page.input(Input::Save);
    assert_eq!(page.work(SAVE), None);
    page.input(Input::Save);
    sent(page)
}

fn sent(page: &Harness<Files>) -> (String, String) {
    match page.work(SAVE) {
        Some(Work::Write(_, Operation::Save { version, size, .. }, bytes)) => {
            assert_eq!(*size, bytes.len() as u64);
            (version.clone(), String::from_utf8(bytes.clone()).unwrap())
        }
        other => panic!("no save: {other:?}"),
    }
}

fn at(folder: &str) -> Harness<Files> {
    let mut page = linked("");
    list(&mut page, folder);
    page
}

#[test]
fn a_prompt_belongs_to_its_container_and_names_it() {
    let mut page = at("/etc");
    page.input(Input::Upload(vec![file(0, 1)]));
    page.report(FIRST, Event::End(Err(Stop::Exists)));
    page.input(Input::Container("side".into()));
    assert!(page.tool.listing.is_none());
    list(&mut page, "/");
    let prompt = page.tool.transfers.list[0].conflict();
    assert_eq!(prompt, "That file exists in web / app.");
    page.input(Input::Transfer(transfers::Input::Replace(FIRST)));
    assert_eq!(page.operation(FIRST).0.container.as_deref(), Some("app"));
}

#[test]
fn an_upload_goes_to_the_typed_folder_which_is_then_shown() {
    let mut page = at("/etc");
    page.input(Input::PathTyped("/tmp".into()));
    page.input(Input::Upload(vec![file(0, 1)]));
    assert!(matches!(page.operation(FIRST).1, Operation::Upload { path, .. } if path == "/tmp/f0"));
    assert_eq!(page.operation(LIST).1, &Operation::List("/tmp".into()));
    list(&mut page, "/tmp");
    page.report(FIRST, Event::End(Ok(String::new())));
    assert!(page.tool.loading);
}

#[test]
fn a_listing_does_not_replace_what_was_typed_meanwhile() {
    let mut page = linked("");
    page.input(Input::PathTyped("/var/log/x".into()));
    list(&mut page, "/");
    page.input(Input::Download(None));
    let wanted = Operation::Download("/var/log/x".into());
    assert_eq!(page.operation(FIRST).1, &wanted);
}

#[test]
fn nothing_is_uploaded_to_a_folder_that_did_not_open() {
    let mut page = at("/etc");
    page.input(Input::Open("/nowhere".into()));
    page.report(LIST, Event::End(Err(Stop::Problem("No folder".into()))));
    page.effects.clear();
    page.input(Input::Upload(vec![file(0, 1)]));
    assert!(matches!(
        page.effects[..],
        [ToolEffect::Release(FileId(0)), ToolEffect::Page(_)]
    ));
    assert!(page.tool.transfers.list.is_empty());
}

#[test]
fn the_parent_of_the_root_is_the_root() {
    for (folder, parent) in [("/a/b/", "/a/"), ("/a", "/"), ("/", "/")] {
        let mut page = at(folder);
        page.input(Input::Parent);
        assert_eq!(page.operation(LIST).1, &Operation::List(parent.into()));
    }
}

#[test]
fn line_ends_are_saved_as_they_were() {
    for (file, edited, saved) in [
        ("a\r\nb\r\n", "a\nb\nc\n", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\n", "a\r\nb\nc", "a\r\nb\nc"),
        ("\u{feff}a", "\u{feff}a\n", "\u{feff}a\n"),
    ] {
        let mut page = reading(file);
        assert!(edited.starts_with(&*page.tool.document().unwrap().text));
        assert_eq!(save(&mut page, edited).1, saved);
    }
}

#[test]
fn a_file_that_changed_meanwhile_is_reviewed_again_against_its_new_text() {
    let mut page = reading("old");
    assert_eq!(save(&mut page, "mine").0, "1");
    page.report(SAVE, Event::Text("theirs".into(), "2".into()));
    page.report(SAVE, Event::End(Err(Stop::Exists)));
    let document = page.tool.document().unwrap();
    assert!(document.is_outdated && document.stage == Stage::Reviewing);
    assert_eq!(document.original.as_deref(), Some("theirs"));
    page.input(Input::Save);
    assert_eq!(page.tool.document().unwrap().stage, Stage::Reviewing);
    page.input(Input::Overwrite);
    assert_eq!(sent(&page), ("2".into(), "mine".into()));
    page.report(SAVE, Event::End(Ok(String::new())));
    assert_eq!(page.tool.at_stake(), None);
}

#[test]
fn a_file_that_went_meanwhile_can_be_made_again_with_its_line_ends() {
    let mut page = reading("old\r\n");
    save(&mut page, "mine\n");
    page.report(SAVE, Event::Text(String::new(), String::new()));
    page.report(SAVE, Event::End(Err(Stop::Exists)));
    assert!(page.tool.document().unwrap().is_gone());
    page.input(Input::Overwrite);
    assert_eq!(sent(&page), (String::new(), "mine\r\n".into()));
}

#[test]
fn discarded_edits_come_back_and_are_outdated_if_the_file_has_changed() {
    for (now, version, is_outdated) in [("old", "1", false), ("theirs", "2", true)] {
        let mut page = reading("old");
        page.input(Input::Edited("mine".into()));
        page.input(Input::Discard);
        page.report(READ, Event::Text(now.into(), version.into()));
        assert_eq!(&*page.tool.document().unwrap().text, now);
        page.input(Input::Restore);
        let document = page.tool.document().unwrap();
        assert_eq!(
            (&*document.text, document.is_outdated),
            ("mine", is_outdated)
        );
    }
}

#[test]
fn uploads_are_at_stake_until_they_end_and_one_answer_serves_all_that_ask() {
    let mut page = at("/etc");
    page.input(Input::Upload(vec![file(0, 1), file(1, 1)]));
    assert!(page.tool.at_stake().is_some());
    let jobs = [FIRST, Job(FIRST.0 + 1)];
    for job in jobs {
        page.report(job, Event::End(Err(Stop::Exists)));
    }
    assert_eq!(page.tool.at_stake(), None);
    page.input(Input::Transfer(transfers::Input::AnswerAll(
        transfers::Input::Replace,
    )));
    for job in jobs {
        assert!(matches!(
            page.operation(job).1,
            Operation::Upload {
                overwrite: true,
                ..
            }
        ));
    }
}

#[test]
fn edits_outlast_a_visit_elsewhere_and_hold_their_container() {
    let mut page = reading("old");
    page.input(Input::Edited("mine".into()));
    page.input(Input::Parent);
    assert!(page.tool.at_stake().unwrap().contains("/etc/f in web"));
    list(&mut page, "/etc");
    page.input(Input::Container("side".into()));
    assert_eq!(page.tool.target.container.as_deref(), Some("app"));
    page.input(Input::Linked(query("file=/etc/f"), None));
    page.report(READ, Event::Text("old".into(), "1".into()));
    let document = page.tool.document().unwrap();
    assert!(&*document.text == "mine" && !document.is_outdated);
}

#[test]
fn a_terminals_folder_takes_its_place_in_the_link() {
    let mut page = at("/");
    page.input(Input::Linked(query("shell=1"), Some("m".into())));
    assert_eq!(page.operation(LIST).1, &Operation::DirectoryOf("m".into()));
    page.report(LIST, Event::Directories(vec!["/srv".into()]));
    assert_eq!(page.operation(LIST).1, &Operation::List("/srv".into()));
    let Some(ToolEffect::Page(PageEffect::SetQuery(_, link, how))) = page.effects.pop() else {
        panic!("no link");
    };
    assert_eq!(
        (link.get("path"), link.get("shell"), how),
        ("/srv".into(), String::new(), History::Replace)
    );
}

#[test]
fn without_a_shell_a_debug_container_is_added_only_when_asked_and_then_used() {
    let plan = |containers| {
        let debug =
            json!({"images": ["busybox"], "containers": containers, "root": "/proc/1/root"});
        json!({"container": "app", "debug": debug, "copy": {}, "is_down": false, "attach": {"how": porthole_protocol::launch::Attach::default()}, "node": {"namespace": ""}})
    };
    let one = |state| json!([{"name": "d", "image": "busybox", "state": state, "detail": ""}]);
    let adds = |page: &Harness<Files>| {
        page.request(PLAN)
            .body
            .as_ref()
            .unwrap()
            .contains("busybox")
    };
    let mut page = linked("path=/etc");
    let (tried, message) = Default::default();
    page.report(
        LIST,
        Event::End(Err(Failure::NotStarted { tried, message }.into())),
    );
    assert!(!adds(&page));
    page.answer(PLAN, plan(one("ended")));
    page.input(Input::AddDebugContainer);
    assert!(adds(&page));
    page.answer(PLAN, plan(one("starting")));
    page.elapse(PLAN);
    assert!(!adds(&page));
    page.answer(PLAN, plan(one("running")));
    let (target, operation) = page.operation(LIST);
    assert_eq!(target.container.as_deref(), Some("d"));
    assert_eq!(operation, &Operation::List("/proc/1/root/etc".into()));
    page.report(
        LIST,
        Event::Listing("/proc/1/root/etc".into(), Vec::new(), true),
    );
    assert_eq!(page.tool.path, "/etc");
}
