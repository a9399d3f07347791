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

fn at(folder: &str) -> Harness<Files> {
    let mut page = Harness::open(Files::new(target()));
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
    let mut page = Harness::open(Files::new(target()));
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
