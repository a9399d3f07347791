//! Following each try to sign in to its end, and joining a cluster with the
//! token of a shared sign-in, which it gets only once this browser has visited it.

use std::rc::Rc;

use porthole_protocol::api::ClusterInfo;
use porthole_protocol::api::sign_in::Refresh;
use porthole_protocol::claims::service_account;
use porthole_protocol::failure::{Failure, Refusal};

use super::accounts::Accepted;
use crate::account::{AccountState, ClusterToken};
use crate::effect::{Effect, SignInStep};
use crate::message::SignInMessage;
use crate::sign_in::{Progress, Purpose, SignInError};
use crate::state::{Cause, Console, Overlay};
use crate::storage::Key;

impl Console {
    pub(super) fn handle_sign_in(&mut self, cluster: &Rc<ClusterInfo>, message: SignInMessage) {
        let name = &cluster.name;
        match message {
            SignInMessage::Pasted { text, server } => {
                if self.pastes.progress(name) != Some(&Progress::Busy) {
                    self.pastes.set(name, Progress::Busy);
                    self.check_text(cluster, &text, server, Purpose::Paste);
                }
            }
            SignInMessage::Renew => match self.element {
                Some(_) => self.emit(Effect::AskElementForToken(name.clone())),
                None => self.set_overlay(Some(Overlay::Renew(name.clone()))),
            },
            SignInMessage::Retry => self.set_join(cluster, None),
            SignInMessage::VisitProvider => self.visit_provider(cluster),
            SignInMessage::ShowCode => self.begin_handover(name, None),
            SignInMessage::EnterCode(code) => self.begin_handover(name, Some(code)),
            SignInMessage::FinishSignOut => self.ask_to_finish(cluster),
            SignInMessage::LeaveRunning => self.leave_running(name),
            SignInMessage::Given(call, text) => {
                let no_address = Err("This cluster has no address.");
                self.check_text(cluster, &text, no_address, Purpose::Element(call));
            }
            SignInMessage::NotGiven(words) => {
                let failed = words.map(SignInError::Plain).map(Progress::Failed);
                self.set_join(cluster, Some(failed.unwrap_or(Progress::Busy)));
            }
            SignInMessage::DocumentRead {
                token,
                server,
                purpose,
            } => self.check_found(cluster, token, server, purpose),
            SignInMessage::Identified {
                token,
                purpose,
                user,
                secret,
                personal,
            } => match (user, purpose) {
                (Ok(user), purpose) => {
                    let shared = self
                        .shared_token(cluster)
                        .filter(|it| it.token == token.token);
                    let personal = personal.or(shared.and_then(|it| it.secret.clone()));
                    let cluster = cluster.clone();
                    let accepted = Accepted {
                        cluster,
                        token,
                        user,
                        secret,
                        personal,
                    };
                    if matches!(purpose, Purpose::Paste | Purpose::Redirect) {
                        self.withdraw_notices(|cause| *cause == Cause::SignIn);
                    }
                    self.token_accepted(accepted, purpose);
                }
                (Err(_), Purpose::Check) => self.account_checked(name, false),
                (Err(_), Purpose::Follow(id)) => self.follow_later(id),
                (Err(_), Purpose::Join)
                    if (self.shared_token(cluster)).is_some_and(|it| it.token != token.token) =>
                {
                    self.check_shared_token(cluster);
                }
                (Err(failure), purpose) => {
                    self.emit(Effect::DiagnoseSignIn(token, purpose, failure));
                }
            },
            SignInMessage::Started(Ok(started)) => self.leave_for_provider(cluster, started),
            SignInMessage::Started(Err(failure)) => {
                self.step_failed(cluster, Purpose::Redirect, failure);
            }
            SignInMessage::Tokens(Purpose::Renew(old), reply) => self.renewed(cluster, &old, reply),
            // The user has signed out meanwhile.
            SignInMessage::Tokens(Purpose::Join, _) if self.joins_paused => {}
            // The gateway that gave the pass has stopped.
            SignInMessage::Tokens(
                Purpose::Join,
                Err(Failure::Gateway {
                    code: Refusal::TokenRefused,
                    ..
                }),
            ) if self.pass(cluster).is_some() => {
                self.store_text(Key::Pass, None);
                self.set_join(cluster, None);
            }
            SignInMessage::Tokens(purpose, Err(failure)) => {
                self.step_failed(cluster, purpose, failure);
            }
            SignInMessage::Tokens(Purpose::Join, Ok(tokens)) => {
                self.keep_tokens(cluster, tokens);
                self.check_shared_token(cluster);
            }
            SignInMessage::Tokens(_, Ok(tokens)) => {
                self.set_shared(cluster, true);
                self.keep_tokens(cluster, tokens);
                self.set_join(cluster, None);
            }
            SignInMessage::Diagnosed(purpose, diagnosis) => {
                self.sign_in_failed(cluster, &purpose, SignInError::Diagnosed(diagnosis));
            }
        }
    }

    fn token_accepted(&mut self, accepted: Accepted, purpose: Purpose) {
        let cluster = accepted.cluster.clone();
        if accepted.user.as_deref().and_then(service_account).is_some()
            && let Some(issuer) = accepted.token.claims().issuer
        {
            self.store(Key::Issuer(&cluster.name), &issuer);
        }
        match purpose {
            Purpose::Check => self.account_checked(&cluster.name, true),
            Purpose::Paste => self.use_paste(accepted),
            Purpose::Element(call) => self.use_given_token(accepted, call),
            Purpose::Follow(id) => self.follow(id, accepted),
            Purpose::Join | Purpose::Redirect | Purpose::Renew(_) => self.join(accepted),
        }
    }

    fn join(&mut self, accepted: Accepted) {
        let cluster = accepted.cluster.clone();
        self.joins.forget(&cluster.name);
        // The user may have signed out, or pasted a token, meanwhile.
        if self.shared_token(&cluster).is_none() || self.account_of(&cluster.name).is_some() {
            return;
        }
        if !self.is_finishing_sign_out() {
            self.begin_account(accepted, true);
            if self.cluster() == Some(&cluster) {
                self.arrive(self.route.clone());
            }
            return;
        }
        let outcome = self.finish_with(&accepted);
        let is_in_use = |it: &AccountState| it.shared && it.cluster.sign_in == cluster.sign_in;
        if !self.accounts.iter().any(is_in_use) {
            self.revoke_token(&cluster);
        }
        if let Err(words) = outcome {
            let failed = Progress::Failed(SignInError::Plain(words));
            self.joins.set(&cluster.name, failed);
        }
    }

    /// Joins the current cluster, and those in which the browser has shells: they
    /// belong in the list, and a sign-out must ask about them and end them.
    pub(super) fn join_clusters(&mut self) {
        for cluster in self.clusters.clone() {
            let has_shells = || {
                let mut owners = self.owners.0.iter().filter(|it| it.leaving.is_none());
                owners.any(|it| it.cluster == cluster.name && self.has_shells(&it.label()))
            };
            if self.may_join(&cluster) && (self.cluster() == Some(&cluster) || has_shells()) {
                self.start_to_join(&cluster);
            }
        }
    }

    /// Whether signing in to `cluster` is still to be tried, and takes nothing of the user.
    pub(super) fn may_join(&self, cluster: &ClusterInfo) -> bool {
        let is_wanted = match &self.overlay {
            Some(Overlay::FinishSignOut(name)) => *name == cluster.name,
            _ => true,
        };
        is_wanted
            && self.account_of(&cluster.name).is_none()
            && self.joins.progress(&cluster.name).is_none()
            && self.is_joining(cluster)
    }

    pub(super) fn start_to_join(&mut self, cluster: &ClusterInfo) {
        self.set_join(cluster, Some(Progress::Busy));
        match self.shared_token(cluster) {
            Some(_) => self.check_shared_token(cluster),
            None => {
                let refresh = self.pass(cluster);
                let step = SignInStep::Refresh(Refresh { refresh }, Purpose::Join);
                self.take_step(cluster, step);
            }
        }
    }

    fn check_shared_token(&mut self, cluster: &ClusterInfo) {
        match self.shared_token(cluster) {
            Some(shared) => {
                let token = ClusterToken::through_gateway(&cluster.name, shared.token.clone());
                self.emit(Effect::Identify(token, Purpose::Join));
            }
            None => {
                let error = SignInError::Plain("The gateway’s answer holds no token.".into());
                self.sign_in_failed(cluster, &Purpose::Join, error);
            }
        }
    }

    /// Says how the joining of `cluster` stands. With `None`, it may start afresh.
    pub(super) fn set_join(&mut self, cluster: &ClusterInfo, progress: Option<Progress>) {
        self.joins_paused = false;
        match progress {
            Some(progress) => self.joins.set(&cluster.name, progress),
            None => self.joins.forget(&cluster.name),
        }
    }

    pub(super) fn take_step(&mut self, cluster: &ClusterInfo, step: SignInStep) {
        if let Some(sign_in) = &cluster.sign_in {
            self.emit(Effect::SignInStep {
                cluster: cluster.name.clone(),
                name: sign_in.name.clone(),
                step,
            });
        }
    }

    fn step_failed(&mut self, cluster: &ClusterInfo, purpose: Purpose, failure: Failure) {
        let token = ClusterToken::anonymous(&cluster.name);
        self.emit(Effect::DiagnoseSignIn(token, purpose, failure));
    }

    /// Shows `error` where the user will look for it.
    pub(super) fn sign_in_failed(
        &mut self,
        cluster: &ClusterInfo,
        purpose: &Purpose,
        error: SignInError,
    ) {
        let name = &cluster.name;
        match purpose {
            // With no progress, its form has been closed.
            Purpose::Paste if self.pastes.progress(name).is_none() => {}
            Purpose::Paste => self.pastes.set(name, Progress::Failed(error)),
            Purpose::Join if self.joins_paused => self.joins.forget(name),
            // There is no sign-in page to show it on.
            Purpose::Redirect if self.account_of(name).is_some() => {
                self.set_join(cluster, None);
                self.notify_while(Cause::SignIn, error.summary());
            }
            Purpose::Element(call) => {
                if let SignInError::Diagnosed(_) = error {
                    self.set_join(cluster, Some(Progress::Failed(error.clone())));
                }
                self.emit(Effect::AnswerElement(*call, Err(error)));
            }
            _ => self.set_join(cluster, Some(Progress::Failed(error))),
        }
    }
}
