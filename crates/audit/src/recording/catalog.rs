//! Reading many recordings' names and headers, for a filter. The store has no index, but a
//! header never changes, so what has been read is remembered.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{Error, Result};
use porthole_basics::lock;

use super::cast::Header;
use super::filter::Terms;
use super::name::Name;
use super::settings::Place;
use super::store::Store;

/// The most memory of what is remembered, and what one entry takes besides its texts.
const MAX_BYTES: usize = 16 << 20;
const ENTRY_BYTES: usize = 200;
/// How many headers are asked of a bucket at once.
const AT_ONCE: usize = 32;

/// The terms of the newest recordings that a filter has looked at.
#[derive(Default)]
pub struct Catalog {
    /// The store, if it is a folder. One task reads its files many times faster than a task for each.
    files: Option<LocalFileSystem>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    by_id: BTreeMap<String, Arc<Terms>>,
    bytes: usize,
}

impl Known {
    fn add(&mut self, id: &str, terms: Arc<Terms>) {
        let bytes = |id: &str, terms: &Terms| ENTRY_BYTES + id.len() + terms.bytes();
        self.bytes += bytes(id, &terms);
        self.bytes -= (self.by_id.insert(id.into(), terms)).map_or(0, |old| bytes(id, &old));
        while self.bytes > MAX_BYTES
            && let Some((id, oldest)) = self.by_id.pop_first()
        {
            self.bytes -= bytes(&id, &oldest);
        }
    }
}

impl Catalog {
    /// An empty one, for the store that is open at `place`.
    pub fn new(place: &Place) -> Self {
        let files = match place {
            Place::Folder(folder) => LocalFileSystem::new_with_prefix(folder).ok(),
            Place::Bucket(..) => None,
        };
        Self {
            files,
            known: Mutex::default(),
        }
    }

    /// As [`Store::names`], which in a folder looks at each entry's metadata too.
    pub async fn names(&self, store: &Store, cluster: &str, day: &str) -> Result<Vec<Name>> {
        let Some(files) = &self.files else {
            return store.names(cluster, day).await;
        };
        let folder = files.path_to_filesystem(&Path::from_iter([cluster, day]))?;
        let mut ids = unless_missing(move || {
            let entries = std::fs::read_dir(folder)?;
            entries
                .map(|it| Ok(it?.file_name()))
                .collect::<io::Result<Vec<_>>>()
        })
        .await?;
        ids.sort_unstable_by(|a, b| b.cmp(a));
        Ok(ids
            .iter()
            .filter_map(|id| Name::parse(cluster, id.to_str()?))
            .collect())
    }

    /// The terms of each of `names`, unless it has no header, as while it is deleted.
    pub async fn terms(&self, store: &Store, names: &[&Name]) -> Result<Vec<Option<Arc<Terms>>>> {
        let mut all = {
            let known = lock(&self.known);
            Vec::from_iter(names.iter().map(|it| known.by_id.get(&it.id).cloned()))
        };
        let unknown = Vec::from_iter((0..names.len()).filter(|at| all[*at].is_none()));
        let paths = Vec::from_iter(unknown.iter().map(|at| names[*at].segment(0)));
        let read: Vec<_> = match &self.files {
            _ if paths.is_empty() => Vec::new(),
            Some(files) => {
                let paths = paths.iter().map(|it| files.path_to_filesystem(it));
                let paths = paths.collect::<Result<Vec<_>>>()?;
                let read = |path| match std::fs::read(path) {
                    Err(error) if is_missing(&error) => Ok(None),
                    read => read.map(|it| terms_in(it.into())),
                };
                unless_missing(move || paths.into_iter().map(read).collect()).await?
            }
            None => {
                let read = |path| async move { store.get_or_empty(&path).await.map(terms_in) };
                let reading = stream::iter(paths).map(read).buffered(AT_ONCE);
                reading.try_collect().await?
            }
        };
        let mut known = lock(&self.known);
        for (at, terms) in unknown.into_iter().zip(read) {
            all[at] = terms.inspect(|it| known.add(&names[at].id, it.clone()));
        }
        Ok(all)
    }
}

/// Runs `read` where it may block. What is not there, as after its retention, is empty.
async fn unless_missing<T: Default + Send + 'static>(
    read: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(read).await? {
        Err(error) if is_missing(&error) => Ok(T::default()),
        read => read.map_err(|error| Error::Generic {
            store: "folder",
            source: error.into(),
        }),
    }
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn terms_in(header: Bytes) -> Option<Arc<Terms>> {
    let header: Header = serde_json::from_slice(&header).ok()?;
    Some(Arc::new(Terms::of(&header.porthole)))
}

#[cfg(test)]
#[test]
fn only_the_newest_are_remembered() {
    let (mut known, terms) = (Known::default(), Arc::new(Terms::default()));
    for number in (0..100_000).rev().chain([99_999]) {
        known.add(&format!("{number:06}"), terms.clone());
    }
    assert_eq!(known.by_id.len(), MAX_BYTES / (ENTRY_BYTES + 6));
    assert!(known.by_id.contains_key("099999") && !known.by_id.contains_key("000000"));
}
