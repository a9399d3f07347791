//! Signing the browser out of every cluster, and finishing that where it could not be done at once.

use porthole_protocol::api::ClusterInfo;
use porthole_protocol::api::sign_in::Refresh;

use super::accounts::Accepted;
use crate::account::{AccountId, SocketStatus};
use crate::effect::{Effect, SignInStep};
use crate::ownership::{Ending, Leaving, Owner, PATIENCE, Progress};
use crate::route::Route;
use crate::shells::owner_of;
use crate::sign_in::{Attempts, SharedToken};
use crate::state::{Console, Overlay, SigningOut};
use crate::storage::Key;

impl Console {
    /// Forgets the tokens at once, in every tab. The page leaves for the provider's
    /// own sign-out only when the shells are hung up and the tokens revoked.
    pub(super) fn sign_out(&mut self) {
        self.begin_leaving();
        self.go_to_start();
        let mut waiting = self.signing_out.take().unwrap_or_default();
        while let Some(id) = self.accounts.first().map(|account| account.id) {
            self.close_account(id, true);
            waiting.accounts.push(id);
        }
        self.signing_out = Some(waiting);
        self.forget_sign_in();
    }

    /// The part of a sign-out that ends no shell, once every account is closed.
    pub(super) fn forget_sign_in(&mut self) {
        self.notices.clear();
        self.go_to_start();
        for cluster in self.clusters.clone() {
            self.revoke_token(&cluster);
        }
        self.signed_out = self.now.max(self.signed_out + 1);
        self.store(Key::SignedOut, &{ self.signed_out });
        self.store_text(Key::Visit, None);
    }

    pub(super) fn go_to_start(&mut self) {
        let cluster = self.cluster();
        self.go(cluster.map_or(Route::Home, |it| Route::start_of(&it.name)));
    }

    /// Notes what every owner leaves running, so that nothing is lost if the gateway is not reached.
    fn begin_leaving(&mut self) {
        if !self.has_owners() {
            return;
        }
        let mut owners = self.owners.clone();
        for owner in owners.0.iter_mut().filter(|it| it.leaving.is_none()) {
            let label = owner.label();
            let account = self.accounts.iter().find(|it| owner_of(it) == label);
            owner.leaving = Some(Leaving {
                since: self.now,
                progress: account.map_or(Progress::Failed, |_| Progress::Trying),
                shells: self.known_shells(&label),
            });
            self.endings.extend(account.map(|account| Ending {
                account: account.id,
                cluster: owner.cluster.clone(),
                secret: owner.secret.clone(),
                is_retry: false,
            }));
        }
        self.owners = owners;
        self.save_owners();
    }

    /// Takes away the token of the sign-in of `cluster`, and forgets every failure to join.
    pub(super) fn give_up_token(&mut self, cluster: &ClusterInfo) -> Option<SharedToken> {
        (self.joins_paused, self.joins) = (true, Attempts::default());
        let mut tokens = self.shared_tokens.iter();
        let place = tokens.position(|token| token.is_for(cluster))?;
        Some(self.shared_tokens.remove(place))
    }

    /// Gives that token up, and has its source end it too.
    pub(super) fn revoke_token(&mut self, cluster: &ClusterInfo) {
        let (token, pass) = (self.give_up_token(cluster), self.pass(cluster));
        let waiting = self.signing_out.get_or_insert_default();
        if let (Some(_), None, Some(source)) = (&token, &waiting.exit, &cluster.sign_in) {
            waiting.exit.clone_from(&source.sign_out_url);
        }
        let refresh = pass.clone().or(token.and_then(|it| it.refresh));
        if refresh.is_some() {
            waiting.revocations += 1;
            self.take_step(cluster, SignInStep::Revoke(Refresh { refresh }));
        }
        if pass.is_some() {
            self.store_text(Key::Pass, None);
        }
    }

    /// Ends what the sign-out of this token's user has left, and says whether it left anything.
    fn end_shells_with(&mut self, new: &Accepted) -> bool {
        let (mut owners, mut found) = (self.owners.clone(), false);
        for owner in (owners.0.iter_mut()).filter(|it| it.is(&new.cluster.name, &new.user)) {
            let Some(leaving) = &mut owner.leaving else {
                continue;
            };
            (leaving.since, leaving.progress, found) = (self.now, Progress::Trying, true);
            self.stop_endings(&|it| it.cluster == owner.cluster && it.secret == owner.secret);
            let id = self.next_account_id();
            self.endings.push(Ending {
                account: id,
                cluster: owner.cluster.clone(),
                secret: owner.secret.clone(),
                is_retry: true,
            });
            self.emit(Effect::EndShells {
                id,
                token: new.token.clone(),
                secret: owner.secret.clone(),
                shells: leaving.shells.clone(),
            });
        }
        self.owners = owners;
        self.save_owners();
        found
    }

    /// Asks for a token that can end the shells which a sign-out left in `cluster`.
    pub(super) fn ask_to_finish(&mut self, cluster: &ClusterInfo) {
        // A shared sign-in joins only the cluster that is on show.
        self.go(Route::start_of(&cluster.name));
        self.set_overlay(Some(Overlay::FinishSignOut(cluster.name.clone())));
    }

    pub(super) fn is_finishing_sign_out(&self) -> bool {
        matches!(self.overlay, Some(Overlay::FinishSignOut(_)))
    }

    /// Uses a token only to finish a sign-out, or says why it cannot.
    pub(super) fn finish_with(&mut self, new: &Accepted) -> Result<(), String> {
        if !self.end_shells_with(new) {
            let name = new.user.as_deref().unwrap_or("another user");
            return Err(format!("Those shells do not belong to {name}."));
        }
        self.set_overlay(None);
        Ok(())
    }

    /// Gives up on the shells that a sign-out left in `cluster`. A later sign-in finds them.
    pub(super) fn leave_running(&mut self, cluster: &str) {
        self.stop_endings(&|it| it.cluster == cluster);
        for owner in self.owners.0.iter_mut().filter(|it| it.cluster == cluster) {
            owner.leaving = None;
        }
        self.save_owners();
    }

    fn stop_endings(&mut self, which: &dyn Fn(&Ending) -> bool) {
        for ending in Vec::from_iter(self.endings.extract_if(.., |it| which(it))) {
            self.emit(Effect::StopEndingShells(ending.account));
        }
    }

    /// How the socket of an account that has been closed stands.
    pub(super) fn ending_progressed(&mut self, id: AccountId, status: &SocketStatus) {
        let progress = match status {
            SocketStatus {
                signed_out: true, ..
            } => (status.remaining > 0).then_some(Progress::Failed),
            SocketStatus { up: false, .. } => Some(Progress::Stalled),
            _ => return,
        };
        self.set_progress(id, progress);
    }

    /// With no `progress` it is done, and its secret and shells are forgotten.
    fn set_progress(&mut self, id: AccountId, progress: Option<Progress>) -> Option<()> {
        let ending = self.endings.iter().find(|it| it.account == id)?.clone();
        if progress != Some(Progress::Stalled) {
            self.endings.retain(|it| it.account != id);
        }
        let is_it = |it: &Owner| it.cluster == ending.cluster && it.secret == ending.secret;
        let place = self.owners.0.iter().position(is_it)?;
        let leaving = self.owners.0[place].leaving.as_mut()?;
        if let Some(progress) = progress {
            leaving.progress = progress;
        } else {
            let owner = self.owners.0.remove(place);
            for (name, _) in self.remembered_for(&owner.label()) {
                self.store_text(Key::Shell(&name), None);
            }
            if ending.is_retry {
                // They tell of the try that failed.
                self.notices.clear();
                self.notify("Those shells are ended, and you are signed out.".into());
            }
        }
        self.save_owners();
        Some(())
    }

    pub(super) fn account_closed(&mut self, id: AccountId) {
        self.set_progress(id, Some(Progress::Failed));
        if let Some(waiting) = &mut self.signing_out {
            waiting.accounts.retain(|other| *other != id);
        }
    }

    pub(super) fn revoked(&mut self, worked: bool) {
        if !worked {
            self.notify("This page has forgotten your tokens, but the provider could not be told to revoke them.".into());
        }
        if let Some(waiting) = &mut self.signing_out {
            waiting.revocations = waiting.revocations.saturating_sub(1);
        }
    }

    /// Whether a sign-out has run out of time since the last update.
    pub(super) fn is_sign_out_due(&self, now: i64) -> bool {
        (self.owners.leaving()).any(|(_, it)| (self.now + 1..=now).contains(&(it.since + PATIENCE)))
    }

    /// Leaves for the provider's sign-out, unless the user has shells to hear of first.
    pub(super) fn finish_sign_out(&mut self) {
        let is_held =
            (self.owners.leaving()).any(|(_, it)| !it.shells.is_empty() || !it.is_late(self.now));
        let is_done = |it: &mut SigningOut| it.accounts.is_empty() && it.revocations == 0;
        // Someone who has signed in again meanwhile stays.
        if self.holds_tokens() && !self.is_finishing_sign_out() {
            self.signing_out = None;
        } else if !is_held
            && let Some(url) = self.signing_out.take_if(is_done).and_then(|it| it.exit)
        {
            self.leave_for(url);
        }
    }
}
