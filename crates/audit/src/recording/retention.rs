//! Deleting the recordings that are past their retention.

use std::time::{Duration, SystemTime};

use object_store::path::Path;
use object_store::{ObjectMeta, Result};

use super::name::{END, Name, stamp};
use super::store::Store;
use super::writer::PULSE;

const SWEEP_EVERY: Duration = Duration::from_secs(3600);

/// Sweeps the store now, and from time to time.
pub async fn run(store: Store, keep: Duration) {
    loop {
        if let Err(error) = sweep(&store, keep, SystemTime::now()).await {
            tracing::error!(%error, "cannot look for old recordings");
        }
        tokio::time::sleep(keep.min(SWEEP_EVERY)).await;
    }
}

/// Goes through every cluster's folder, also those of clusters that are gone.
async fn sweep(store: &Store, keep: Duration, now: SystemTime) -> Result<()> {
    let limit = stamp(
        (now - keep)
            .max(SystemTime::UNIX_EPOCH)
            .try_into()
            .unwrap_or_default(),
    );
    for cluster in store.folders(&Path::default()).await? {
        // The store may hold others' folders, which the gateway may not read.
        let days = store.days(&cluster).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot look for old recordings in a folder");
            Vec::new()
        });
        for day in days.iter().filter(|day| **day <= limit) {
            let names = store.names(&cluster, day).await?;
            for name in names.iter().filter(|name| name.id < limit) {
                // One that is under a legal hold must not keep the others.
                if let Err(error) = expire(store, name, keep, now).await {
                    tracing::error!(recording = name.id, %error, "cannot delete an old recording");
                }
            }
        }
    }
    Ok(())
}

async fn expire(store: &Store, name: &Name, keep: Duration, now: SystemTime) -> Result<()> {
    let objects = store.objects(name).await?;
    // Without an end it may be running, on any gateway, until it has missed several pulses.
    let has_ended = objects.iter().any(|it| it.location.filename() == Some(END));
    let keep = if has_ended { keep } else { keep.max(6 * PULSE) };
    let is_old = |object: &ObjectMeta| SystemTime::from(object.last_modified) + keep <= now;
    if !objects.is_empty() && objects.iter().all(is_old) {
        let paths = objects.into_iter().map(|object| object.location);
        store.delete(paths.collect()).await?;
        tracing::info!(recording = name.id, "deleted an old recording");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::settings::Place;

    #[tokio::test]
    async fn only_recordings_that_are_over_and_old_go() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Place::Folder(folder.path().into())).unwrap();
        let name = |digit: &str| {
            let id = format!(
                "20200101T000000.000Z-{}_n_{}",
                digit.repeat(12),
                "0".repeat(32)
            );
            Name::parse("c~1", &id).unwrap()
        };
        let (ended, running) = (name("1"), name("2"));
        let foreign = Path::from("c~1/20200101/notes/000000000.cast");
        let all = [ended.segment(0), ended.end(), running.segment(0), foreign];
        for path in &all {
            store.put(path, "{}".into()).await.unwrap();
        }
        let left_after = async |minutes: u64| {
            let now = SystemTime::now() + Duration::from_secs(minutes * 60);
            sweep(&store, Duration::from_secs(1200), now).await.unwrap();
            let mut left = Vec::new();
            for path in &all {
                left.push(store.get(path).await.is_ok());
            }
            left
        };
        assert_eq!(left_after(0).await, [true; 4]);
        assert_eq!(left_after(21).await, [false, false, true, true]);
        assert_eq!(left_after(61).await, [false, false, false, true]);
    }
}
