//! What one replica asks another.

use std::net::SocketAddr;

use porthole_access::{Grant, Owner};
use porthole_basics::ids::Digest;
use porthole_protocol::api::previews::Preview;
use porthole_protocol::api::sessions::OpenSession;
use porthole_protocol::session::SessionInfo;
use porthole_protocol::token::BearerToken;
use porthole_session::Holder;
use serde::{Deserialize, Serialize};

use super::Replicas;
use crate::register::Wanted;

/// A question about what a replica holds. An owner is named only after a cluster has accepted them.
#[derive(Clone, Serialize, Deserialize)]
pub enum Question {
    /// Which shells does this owner have, once those with these ids, or all, have been checked?
    Shells(Vouched, Option<Vec<String>>),
    /// Which previews?
    Previews(Vouched),
    /// What is open, of anyone's? The asker sees to the rights.
    Open(Wanted),
    /// Does this stream hold one of their shells?
    Holds(Owner, Holder),
    /// Does it know this refresh token, of the sign-in with this name?
    Refresh(String, Digest),
    /// What does the handle with this id stand for?
    Handle(String),
    /// Which secret does this user's one-time code, with this digest, stand for? That uses it up.
    Handover(Digest, Digest),
    /// How many processes may remain, once it has signed this owner out?
    SignOut(Vouched),
}

/// An owner, with their token while it is good. That is how a renewal reaches what they hold on other replicas.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vouched(Owner, Option<String>);

impl From<&Grant> for Vouched {
    fn from(grant: &Grant) -> Self {
        let token = grant
            .locked_since()
            .is_none()
            .then(|| grant.token().reveal().into());
        Self(grant.owner(), token)
    }
}

/// What a replica has, if that is more than a yes.
#[derive(Serialize, Deserialize)]
pub enum Answer {
    Shells(Vec<SessionInfo>),
    Previews(Vec<Preview>),
    Open(Vec<OpenSession>),
    /// A cluster, a token, and the key of its user's identity.
    Handle(String, String, Digest),
    Secret(String),
    SignedOut(u32),
}

/// What is sent to a peer port.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// The caller's peer port.
    pub from: SocketAddr,
    pub question: Option<Question>,
    /// The replicas that it knows to have stopped in good order, perhaps itself.
    #[serde(default)]
    pub departed: Vec<String>,
}

/// The reply to a [`Call`].
#[derive(Serialize, Deserialize)]
pub struct Status {
    /// The replica's name.
    pub name: String,
    /// Whether it is on its way out.
    pub draining: bool,
    /// Its yes.
    pub holds: bool,
    pub answer: Option<Answer>,
    /// As in a [`Call`].
    #[serde(default)]
    pub departed: Vec<String>,
}

impl Replicas {
    /// Whether this replica's answer to `question` is a yes.
    pub(super) fn holds(&self, question: &Question) -> bool {
        match question {
            Question::Holds(owner, holder) => {
                (self.terminals.of(*owner)).is_some_and(|it| it.is_held_by(holder))
            }
            Question::Refresh(name, token) => {
                let flow = self.sign_ins.get(name).and_then(|it| it.flow.as_ref());
                flow.is_some_and(|flow| flow.knows(token))
            }
            _ => false,
        }
    }

    fn renew(&self, Vouched(owner, token): Vouched) -> Owner {
        if let Some(Ok(token)) = token.as_deref().map(BearerToken::new) {
            self.services.access.renew(owner, &token);
        }
        owner
    }

    /// The rest of its answer.
    pub(super) async fn answer(&self, question: Option<Question>) -> Option<Answer> {
        Some(match question? {
            Question::Shells(owner, check) => {
                let owned = self.terminals.of(self.renew(owner))?;
                owned.check(check.as_deref()).await;
                Answer::Shells(owned.listed())
            }
            Question::Previews(owner) => Answer::Previews(self.previews.list(self.renew(owner))),
            Question::Open(wanted) => Answer::Open(self.services.register.list(&wanted).await),
            Question::Handle(id) => {
                let traded = self.services.access.handles.find(&id)?;
                Answer::Handle(traded.cluster, traded.token.reveal().into(), traded.user)
            }
            Question::Handover(user, code) => {
                Answer::Secret(self.services.access.handovers.redeem(user, code)?)
            }
            Question::SignOut(owner) => {
                let owned = self.terminals.sign_out(self.renew(owner))?;
                let remaining = owned.until_signed_out().await;
                self.terminals.forget(&owned);
                Answer::SignedOut(remaining)
            }
            Question::Holds(..) | Question::Refresh(..) => return None,
        })
    }
}
