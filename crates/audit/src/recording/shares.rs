//! Each user's share of the store, so that none can fill it for the others.

use std::path::PathBuf;
use std::time::Duration;

use porthole_basics::allowance::Allowance;
use porthole_basics::ids::Digest;

use super::settings::Place;

/// What a file takes on a disk at the least.
const BLOCK: u64 = 4096;
/// How the store's refusal of a user ends a sentence.
const SPENT: &str = "has had this user's share for now; --max-recording-per-user raises that, \
                     as far as there is free space";

/// What each user has recorded lately.
pub struct Shares {
    allowance: Allowance,
    folder: Option<PathBuf>,
}

impl Shares {
    /// Each user may write `daily` bytes to `place`.
    pub fn new(daily: u64, place: &Place) -> Self {
        Self {
            allowance: Allowance::new(daily, Duration::from_hours(24)),
            folder: match place {
                Place::Folder(folder) => Some(folder.clone()),
                Place::Bucket(..) => None,
            },
        }
    }

    /// Counts an object of `user`'s, or says why it may not be written.
    pub async fn spend(&self, user: Digest, bytes: usize) -> Result<(), &'static str> {
        let free = match self.folder.clone() {
            Some(folder) => tokio::task::spawn_blocking(|| rustix::fs::statvfs(folder))
                .await
                .ok(),
            None => None,
        };
        let free = free.and_then(Result::ok).filter(|it| it.f_blocks > 0);
        self.spend_of(
            user,
            bytes as u64,
            free.map(|it| it.f_bavail.saturating_mul(it.f_frsize)),
        )
    }

    /// A store that is full for all gives its own error, which says more.
    fn spend_of(&self, user: Digest, bytes: u64, free: Option<u64>) -> Result<(), &'static str> {
        let (used, bytes) = (self.allowance.used(user), bytes.max(BLOCK));
        let takes_too_much =
            free.is_some_and(|free| used > BLOCK && used + bytes > free / 3 && free >= bytes);
        if takes_too_much || self.allowance.spent_until(user).is_some() {
            return Err(SPENT);
        }
        self.allowance.spend(user, bytes);
        Ok(())
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn a_flood_gets_its_days_share_or_a_quarter_of_the_free_space() {
    for (space, mebibytes) in [(None, 101), (Some(200 << 20), 50)] {
        let shares = Shares::new(100 << 20 | 1, &Place::Folder("unused".into()));
        let free = |written: u64| space.map(|space: u64| space - (written << 20));
        let fits = |written: &u64| shares.spend_of([1; 32], 1 << 20, free(*written)).is_ok();
        assert_eq!((0..1000).take_while(fits).count() as u64, mebibytes);
        assert_eq!(shares.spend_of([2; 32], 1 << 20, free(mebibytes)), Ok(()));
    }
}
