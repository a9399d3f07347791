//! Reading recordings, for their owners and for auditors.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use porthole_access::{Grant, Oversight, Reach};
use porthole_protocol::api::recordings::{Page, Query, Row, Scope};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::is_name;
use tokio::time::Instant;

use super::cast::Header;
use super::catalog::Catalog;
use super::filter::Filter;
use super::name::Name;
use super::store::{Store, cause};
use crate::party::Party;

/// The most recordings in one reply.
const PAGE: usize = 50;
/// How long a request searches before it gives what it has, and where to go on from.
const SEARCH_TIME: Duration = Duration::from_millis(750);
/// How many recordings it looks at in one step.
const STEP: usize = 256;
/// How many objects one request reads at once.
const AT_ONCE: usize = 8;
/// The most bytes in a segment that is read before its turn.
const LIGHT: u64 = 128 * 1024;

/// The recordings in a store.
pub struct Library {
    pub(super) store: Store,
    pub(super) catalog: Arc<Catalog>,
}

impl Library {
    /// The name of the recording with this id, if that is one.
    pub fn name(cluster: &str, id: &str) -> Result<Name, Failure> {
        Name::parse(cluster, id).ok_or_else(no_such_recording)
    }

    /// A page of what the user of `grant` may read, the newest first.
    pub async fn list(&self, grant: &Grant, query: &Query) -> Result<Page, Failure> {
        let filter = Filter::new(query)?;
        let mut reach = Reach::of(Oversight::ReadRecordings, grant).await?;
        if is_name(&filter.namespace) {
            reach.learn(vec![filter.namespace.clone()]).await?;
        }
        let searching = self.search(grant, &filter, query.mine.is_some(), &mut reach);
        let (names, next) = searching.await?;
        let namespaces = reach.namespaces();
        let audits = match reach.is_everywhere() {
            true => Some(Scope::Cluster),
            false => namespaces.first().map(|_| Scope::Namespace),
        };
        let rows = stream::iter(names).map(|name| self.describe(name));
        let rows: Vec<_> = rows
            .buffered(AT_ONCE)
            .try_collect()
            .await
            .map_err(unreadable)?;
        Ok(Page {
            recordings: rows.into_iter().flatten().collect(),
            audits,
            namespaces,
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
        if Party::from(grant).key().as_ref() != Some(&name.owner) {
            (Oversight::ReadRecordings.require(grant, &name.namespace)).await?;
        }
        let objects = (0..).zip(self.store.objects(&name).await.map_err(unreadable)?);
        // A list that is made during a write may skip a segment, and stops there.
        let in_order = objects.take_while(|(number, it)| it.location == name.segment(*number));
        let (segments, sizes): (Vec<_>, Vec<_>) =
            in_order.map(|(_, it)| (it.location, it.size)).unzip();
        let heaviest = *sizes.iter().max().ok_or_else(no_such_recording)?;
        let pieces = stream::iter(segments).map(move |path| {
            let store = self.store.clone();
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

    /// A page of the names that match, and where to go on from. The cluster is asked about each
    /// namespace that turns up, so an auditor need not know where they are one.
    async fn search(
        &self,
        grant: &Grant,
        filter: &Filter,
        only_own: bool,
        reach: &mut Reach<'_>,
    ) -> Result<(Vec<Name>, Option<String>), Failure> {
        let (cluster, user, began) = (grant.cluster(), Party::from(grant).key(), Instant::now());
        let is_own = |name: &Name| user.as_ref() == Some(&name.owner);
        let (mut days, mut found) = (
            self.store.days(cluster).await.map_err(unreadable)?,
            Vec::new(),
        );
        days.retain(|day| filter.takes_day(day));
        let mut allowed = None;
        for (place, day) in days.iter().enumerate() {
            let names = self.catalog.names(&self.store, cluster, day).await;
            let mut names = names.map_err(unreadable)?;
            // The next request lists this day again, so a slow list must not use up the time.
            let allowed = *allowed.get_or_insert(SEARCH_TIME.max(2 * began.elapsed()));
            names.retain(|name| filter.takes_name(name) && (is_own(name) || !only_own));
            for step in names.chunks(STEP) {
                let others = step.iter().filter(|it| !is_own(it));
                reach
                    .learn(others.map(|it| it.namespace.clone()).collect())
                    .await?;
                let readable = step
                    .iter()
                    .filter(|it| is_own(it) || reach.covers(&it.namespace));
                found.extend(self.matching(filter, readable.collect()).await?);
                if found.len() > PAGE {
                    found.truncate(PAGE);
                    let next = found.last().map(|name| name.id.clone());
                    return Ok((found, next));
                }
                if began.elapsed() > allowed && step.last() != names.last() {
                    return Ok((found, step.last().map(|name| name.id.clone())));
                }
            }
            if began.elapsed() > allowed && place + 1 < days.len() {
                return Ok((found, Some(day.clone())));
            }
        }
        Ok((found, None))
    }

    /// Those of `names` whose headers match.
    async fn matching(&self, filter: &Filter, names: Vec<&Name>) -> Result<Vec<Name>, Failure> {
        if !filter.needs_terms() {
            return Ok(names.into_iter().cloned().collect());
        }
        let terms = self.catalog.terms(&self.store, &names).await;
        let all = names.into_iter().zip(terms.map_err(unreadable)?);
        let taken = all.filter(|(name, terms)| terms.iter().any(|it| filter.takes_terms(name, it)));
        Ok(taken.map(|(name, _)| name.clone()).collect())
    }

    /// A row of the list, unless the recording has no header, as while it is deleted.
    async fn describe(&self, name: Name) -> object_store::Result<Option<Row>> {
        let read = async |path| self.store.get_or_empty(&path).await;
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
