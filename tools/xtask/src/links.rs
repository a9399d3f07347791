//! Checking that the manual's links lead somewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The folders that hold nothing of the project's own.
const SKIPPED: [&str; 5] = [".git", "dist", "node_modules", "target", "test-results"];

/// What one Markdown file has.
#[derive(Default)]
struct Page {
    anchors: BTreeSet<String>,
    links: Vec<String>,
}

/// Fails if a Markdown file under `root` links to a file or heading that is not there.
/// Links to other sites are not followed.
pub fn check(root: &Path) -> anyhow::Result<()> {
    let (root, mut pages) = (root.canonicalize()?, BTreeMap::new());
    read_pages(&root, &mut pages)?;
    let mut broken = String::new();
    for (file, page) in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match path {
                "" => Ok(file.clone()),
                _ => file.with_file_name(path).canonicalize(),
            };
            let has_anchor = |page: &Page| anchor.is_empty() || page.anchors.contains(anchor);
            if !target.is_ok_and(|target| pages.get(&target).is_none_or(has_anchor)) {
                broken += &format!("\n{}: {link}", file.strip_prefix(&root)?.display());
            }
        }
    }
    ensure!(broken.is_empty(), "these links are broken:{broken}");
    Ok(())
}

fn read_pages(folder: &Path, pages: &mut BTreeMap<PathBuf, Page>) -> anyhow::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        if entry.file_type()?.is_dir() && !SKIPPED.iter().any(|skipped| name == *skipped) {
            read_pages(&path, pages)?;
        } else if path.extension().is_some_and(|it| it == "md") {
            let page = parse(&fs::read_to_string(&path)?);
            pages.insert(path, page);
        }
    }
    Ok(())
}

fn parse(text: &str) -> Page {
    let (mut page, mut words) = (Page::default(), String::new());
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.into_string());
            }
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::End(TagEnd::Heading(_)) => drop(page.anchors.insert(anchor_of(&words))),
            _ => {}
        }
    }
    page
}

/// A heading's name in a link, as GitHub makes it.
fn anchor_of(heading: &str) -> String {
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    heading
        .to_lowercase()
        .replace(is_dropped, "")
        .replace(' ', "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_missing_file_or_heading_is_named() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("docs")).unwrap();
        let page = "# A user's `--flag`\n[up](../a.md) [own](#a-users---flag) [gone](#other)";
        fs::write(root.path().join("docs/b.md"), page).unwrap();
        let page = "[good](docs/b.md#a-users---flag) [folder](docs) [far](https://example.com/x)\n\
                    `[code](no.md)` ![picture](no.png)";
        fs::write(root.path().join("a.md"), page).unwrap();
        assert_eq!(
            check(root.path()).unwrap_err().to_string(),
            "these links are broken:\na.md: no.png\ndocs/b.md: #other"
        );
    }
}
