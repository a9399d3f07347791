//! The rights over other people's work. No API server has these resources; they exist only in rules.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use porthole_cluster::{Resource, Transport};
use porthole_protocol::failure::{Failure, Refusal};

use crate::grant::Grant;

const GROUP: &str = "audit.porthole";
/// How many reviews one request makes at once.
const AT_ONCE: usize = 8;

/// One of those rights.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Oversight {
    /// To list and read recordings.
    ReadRecordings,
    /// To see what is open.
    ListSessions,
    /// To watch a shell.
    WatchSessions,
    /// To end what is open.
    EndSessions,
}

impl Oversight {
    fn verb_and_resource(self) -> (&'static str, &'static str) {
        match self {
            Self::ReadRecordings => ("get", "recordings"),
            Self::ListSessions => ("list", "sessions"),
            Self::WatchSessions => ("get", "sessions"),
            Self::EndSessions => ("delete", "sessions"),
        }
    }

    /// The refusal of someone who lacks it in `namespace`.
    pub fn denial(self, namespace: &str) -> Failure {
        let (verb, resource) = self.verb_and_resource();
        let place = match namespace {
            "" => "across the cluster".into(),
            _ => format!("in the namespace {namespace}"),
        };
        let code = match self {
            Self::ReadRecordings => Refusal::RecordingDenied,
            _ => Refusal::SessionsDenied,
        };
        Failure::gateway(
            code,
            format!("you may not {verb} {resource}.{GROUP} {place}"),
        )
    }

    /// Whether the user of `grant` has it in `namespace` or, if that is empty, in all.
    pub async fn is_held(self, grant: &Grant, namespace: &str) -> Result<bool, Failure> {
        let (verb, resource) = self.verb_and_resource();
        let resource = Resource {
            verb,
            group: GROUP,
            resource,
            namespace,
            ..Resource::default()
        };
        match grant.api().may(resource).await {
            // An authoriser that is down must not hide their own recordings from them.
            Err(Failure::Cluster { status: 500, .. }) if self == Self::ReadRecordings => Ok(false),
            verdict => verdict,
        }
    }

    /// Fails unless they have.
    pub async fn require(self, grant: &Grant, namespace: &str) -> Result<(), Failure> {
        let is_held = self.is_held(grant, namespace).await?;
        is_held.then_some(()).ok_or_else(|| self.denial(namespace))
    }
}

/// Where a user has one right, as far as one request has had to ask.
pub struct Reach<'a> {
    right: Oversight,
    grant: &'a Grant,
    /// By namespace, where the empty one is the whole cluster.
    verdicts: HashMap<String, bool>,
}

impl<'a> Reach<'a> {
    /// Asks about the whole cluster.
    pub async fn of(right: Oversight, grant: &'a Grant) -> Result<Self, Failure> {
        let verdicts = [(String::new(), right.is_held(grant, "").await?)].into();
        Ok(Self {
            right,
            grant,
            verdicts,
        })
    }

    /// Asks about those of `namespaces` that are still in doubt.
    pub async fn learn(&mut self, mut namespaces: Vec<String>) -> Result<(), Failure> {
        namespaces.retain(|it| !self.is_everywhere() && !self.verdicts.contains_key(it));
        namespaces.sort();
        namespaces.dedup();
        let (right, grant) = (self.right, self.grant);
        let asking = stream::iter(namespaces).map(|namespace| async move {
            let verdict = right.is_held(grant, &namespace).await;
            verdict.map(|verdict| (namespace, verdict))
        });
        let verdicts: Vec<_> = asking.buffer_unordered(AT_ONCE).try_collect().await?;
        self.verdicts.extend(verdicts);
        Ok(())
    }

    /// Whether they have it across the cluster.
    pub fn is_everywhere(&self) -> bool {
        self.verdicts[""]
    }

    /// Whether they are known to have it in `namespace`.
    pub fn covers(&self, namespace: &str) -> bool {
        self.is_everywhere() || self.verdicts.get(namespace) == Some(&true)
    }

    /// The single namespaces where they were found to have it, in order.
    pub fn namespaces(&self) -> Vec<String> {
        let held = self
            .verdicts
            .iter()
            .filter(|(name, held)| **held && !name.is_empty());
        let mut names = Vec::from_iter(held.map(|(name, _)| name.clone()));
        names.sort();
        names
    }
}
