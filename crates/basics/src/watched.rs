//! A value that is made from files, and made again when they change.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use crate::lock;
use crate::text::read_text;

type Make<T> = Box<dyn Fn(&[String]) -> anyhow::Result<T> + Send + Sync>;

/// The files are compared by content on each use, since Kubernetes rotates a
/// mounted Secret by swapping a link.
pub struct Watched<T> {
    paths: Vec<PathBuf>,
    make: Make<T>,
    last: Mutex<(Vec<String>, T)>,
}

impl<T: Clone> Watched<T> {
    /// Fails unless the files are good now. `make` gets their texts, in order.
    pub fn new(
        paths: Vec<PathBuf>,
        make: impl Fn(&[String]) -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let texts = read(&paths)?;
        let value = make(&texts)?;
        Ok(Self {
            paths,
            make: Box::new(make),
            last: Mutex::new((texts, value)),
        })
    }

    /// The value of the files as they are or, while they are missing or half
    /// written, as they last were.
    pub fn get(&self) -> T {
        let mut last = lock(&self.last);
        if let Ok(texts) = read(&self.paths)
            && texts != last.0
        {
            let file = self.paths[0].display().to_string();
            match (self.make)(&texts) {
                Ok(value) => {
                    tracing::info!(file, "read a changed file");
                    last.1 = value;
                }
                Err(error) => tracing::warn!(
                    file,
                    problem = format!("{error:#}"),
                    "a changed file cannot be used"
                ),
            }
            last.0 = texts;
        }
        last.1.clone()
    }
}

impl<T: Clone + Send + Sync + 'static> Watched<T> {
    /// Reads the files `every` so often on another thread, for a user who must never wait for a disk.
    pub fn follow(self, every: Duration) -> watch::Receiver<T> {
        let (sender, receiver) = watch::channel(lock(&self.last).1.clone());
        let this = Arc::new(self);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(every).await;
                let this = this.clone();
                let value = tokio::task::spawn_blocking(move || this.get()).await;
                if !value.is_ok_and(|value| sender.send(value).is_ok()) {
                    break;
                }
            }
        });
        receiver
    }
}

impl<T> std::fmt::Debug for Watched<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_tuple("Watched").field(&self.paths).finish()
    }
}

fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<String>> {
    paths.iter().map(|path| read_text(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_or_missing_file_leaves_the_last_good_value() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let write = |text| std::fs::write(&file, text).unwrap();
        write("1");
        let watched = Watched::new(
            vec![file.path().into()],
            |texts| Ok(texts[0].parse::<u8>()?),
        )
        .unwrap();
        for (text, value) in [("2", 2), ("half", 2), ("3", 3)] {
            write(text);
            assert_eq!(watched.get(), value);
        }
        drop(file);
        assert_eq!(watched.get(), 3);
    }
}
