//! Reading recordings, for their owners and for auditors.

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use porthole_access::Grant;
use porthole_cluster::{Resource, Transport};
use porthole_protocol::api::recordings::{Page, Query, Row, Scope};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::is_name;

use super::cast::Header;
use super::name::{Name, day};
use super::store::{Store, cause, is_missing};
use crate::party::Party;

/// What an auditor must be allowed to `get`. No API server has it; it exists only in rules.
const GROUP: &str = "audit.porthole";
const RESOURCE: &str = "recordings";
/// The most recordings in one reply, and the most days that are searched for them.
const PAGE: usize = 50;
const DAYS: usize = 31;
/// How many objects one request reads at once.
const AT_ONCE: usize = 8;
/// The most bytes in a segment that is read before its turn.
const LIGHT: u64 = 128 * 1024;

/// The recordings in a store.
pub struct Library(pub(super) Store);

impl Library {
    /// The name of the recording with this id, if that is one.
    pub fn name(cluster: &str, id: &str) -> Result<Name, Failure> {
        Name::parse(cluster, id).ok_or_else(no_such_recording)
    }

    /// A page of what the user of `grant` may read, the newest first.
    pub async fn list(&self, grant: &Grant, query: &Query) -> Result<Page, Failure> {
        let namespace = query.namespace.as_deref().filter(|name| is_name(name));
        let audits = match namespace {
            _ if audits(grant, "").await? => Some(Scope::Cluster),
            Some(namespace) if audits(grant, namespace).await? => Some(Scope::Namespace),
            _ => None,
        };
        let user = Party::from(grant).key();
        let is_shown = |name: &Name| match audits.filter(|_| query.mine.is_none()) {
            _ if user.as_ref() == Some(&name.owner) => true,
            Some(Scope::Namespace) => namespace == Some(&name.namespace),
            scope => scope.is_some(),
        };
        let found = self
            .search(grant.cluster(), query.before.as_deref(), is_shown)
            .await;
        let (names, next) = found.map_err(unreadable)?;
        let rows = stream::iter(names).map(|name| self.describe(name));
        let rows: Vec<_> = rows
            .buffered(AT_ONCE)
            .try_collect()
            .await
            .map_err(unreadable)?;
        Ok(Page {
            recordings: rows.into_iter().flatten().collect(),
            audits,
            next,
        })
    }

    /// The length and the pieces of one recording, as far as it is written. An
    /// error among them is what the store did, in a sentence.
    pub async fn open(
        self,
        grant: &Grant,
        name: Name,
    ) -> Result<(u64, impl Stream<Item = Result<Bytes, String>> + use<>), Failure> {
        if Party::from(grant).key().as_ref() != Some(&name.owner)
            && !audits(grant, &name.namespace).await?
        {
            let message = format!(
                "this recording is another user's, and you may not get {RESOURCE}.{GROUP} where it was made"
            );
            return Err(Failure::gateway(Refusal::RecordingDenied, message));
        }
        let objects = (0..).zip(self.0.objects(&name).await.map_err(unreadable)?);
        // A list that is made during a write may skip a segment, and stops there.
        let in_order = objects.take_while(|(number, it)| it.location == name.segment(*number));
        let (segments, sizes): (Vec<_>, Vec<_>) =
            in_order.map(|(_, it)| (it.location, it.size)).unzip();
        let heaviest = *sizes.iter().max().ok_or_else(no_such_recording)?;
        let pieces = stream::iter(segments).map(move |path| {
            let store = self.0.clone();
            async move {
                (store.get(&path).await).map_err(|error| format!("The store {}.", cause(&error)))
            }
        });
        // What is read early stays in memory for as long as the reader stalls.
        Ok((
            sizes.iter().sum(),
            pieces.buffered(if heaviest <= LIGHT { AT_ONCE } else { 1 }),
        ))
    }

    /// A page of the names that sort under `before`, and where to go on from.
    async fn search(
        &self,
        cluster: &str,
        before: Option<&str>,
        is_shown: impl Fn(&Name) -> bool,
    ) -> object_store::Result<(Vec<Name>, Option<String>)> {
        let before = before.filter(|it| day(it).is_some());
        let is_earlier = |text: &str| before.is_none_or(|it| text < it);
        let (mut days, mut found) = (self.0.days(cluster).await?, Vec::new());
        days.retain(|day| is_earlier(day));
        for day in days.iter().take(DAYS) {
            let names = self.0.names(cluster, day).await?.into_iter();
            found.extend(names.filter(|name| is_earlier(&name.id) && is_shown(name)));
            if found.len() > PAGE {
                found.truncate(PAGE);
                let next = found.last().map(|name| name.id.clone());
                return Ok((found, next));
            }
        }
        Ok((found, days.get(DAYS).map(|_| days[DAYS - 1].clone())))
    }

    /// A row of the list, unless the recording has no header, as while it is deleted.
    async fn describe(&self, name: Name) -> object_store::Result<Option<Row>> {
        let read = async |path| match self.0.get(&path).await {
            missing if is_missing(&missing) => Ok(Bytes::new()),
            found => found,
        };
        let (header, end) = tokio::try_join!(read(name.segment(0)), read(name.end()))?;
        Ok(serde_json::from_slice(&header)
            .ok()
            .map(|header: Header| Row {
                id: name.id,
                started: header.timestamp,
                command: header.command,
                about: header.porthole,
                end: serde_json::from_slice(&end).ok(),
            }))
    }
}

/// Whether the user is an auditor of `namespace`, or with none of the whole cluster.
async fn audits(grant: &Grant, namespace: &str) -> Result<bool, Failure> {
    let resource = Resource {
        verb: "get",
        group: GROUP,
        resource: RESOURCE,
        namespace,
        ..Resource::default()
    };
    match grant.api().may(resource).await {
        // An authoriser that is down must not hide their own recordings from them.
        Err(Failure::Cluster { status: 500, .. }) => Ok(false),
        verdict => verdict,
    }
}

fn no_such_recording() -> Failure {
    let message = "there is no such recording; it may be past its retention";
    Failure::gateway(Refusal::UnknownRecording, message)
}

fn unreadable(error: object_store::Error) -> Failure {
    tracing::error!(%error, "cannot read recordings");
    let message = format!(
        "the recordings cannot be read, because their store {}",
        cause(&error)
    );
    Failure::gateway(Refusal::NotRecorded, message)
}
