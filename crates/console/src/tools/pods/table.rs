//! Lists and watches as tables, in which the API server words each pod's state
//! as `kubectl get pods` does.

use porthole_protocol::failure::Failure;
use porthole_protocol::pod::{ListMetadata, Pod};
use porthole_protocol::target::{encode, pods_path};
use serde::Deserialize;
use serde_json::Value;

use super::PodSummary;
use crate::tools::{Request, parse};

const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";
/// The server ends each watch before a proxy would take it for idle.
const WATCH_SECONDS: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Table {
    metadata: ListMetadata,
    column_definitions: Option<Vec<Column>>,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
    object: Option<Pod>,
}

impl Row {
    fn cell(&self, column: Option<usize>) -> String {
        match column.and_then(|column| self.cells.get(column)) {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Null) | None => String::new(),
            Some(other) => other.to_string(),
        }
    }
}

#[derive(Deserialize)]
struct WatchEvent<T> {
    #[serde(rename = "type")]
    kind: String,
    object: T,
}

/// What is read of every event's object, be it a table or a Status. A
/// bookmark's row is no valid pod.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    metadata: ListMetadata,
    code: Option<u16>,
}

/// What a watch tells of a pod.
pub(super) enum Change {
    Updated(Box<PodSummary>),
    /// By its namespace and name.
    Deleted(String, String),
}

/// How far the reading of a list has come.
#[derive(Default)]
pub struct Pages {
    path: String,
    query: String,
    /// Where the next page starts. After the last there is none.
    next: Option<String>,
    /// Where a watch goes on from.
    version: String,
    /// The names of the columns, which a watch sends only once.
    columns: Vec<String>,
    fallback: Option<Fallback>,
}

/// The namespaces to list one by one, if all cannot be listed at once.
#[derive(Default)]
struct Fallback {
    /// Those still to come, the next one last.
    waiting: Vec<String>,
    /// The one that is being listed, once it has come to that.
    current: Option<String>,
    /// Those that have been.
    readable: Vec<String>,
}

impl Pages {
    /// The pods of `namespace`, or of all, whose labels fit `selector`.
    pub fn of_pods(namespace: Option<&str>, selector: &str) -> Self {
        let path = namespace.map_or("/api/v1/pods".into(), pods_path);
        let query = format!("includeObject=Object&labelSelector={}", encode(selector));
        Self::new(path, query)
    }

    /// The pods of all namespaces or, where that is refused, of those among `known` that are not.
    pub fn everywhere(known: &[String]) -> Self {
        let fallback = Fallback {
            waiting: known.iter().rev().cloned().collect(),
            ..Fallback::default()
        };
        Self {
            fallback: Some(fallback),
            ..Self::of_pods(None, "")
        }
    }

    /// The pods of these namespaces, one after another.
    pub(super) fn of_each(namespaces: &[String]) -> Self {
        let mut pages = Self::everywhere(namespaces);
        pages.next_namespace();
        pages
    }

    /// The namespaces that were listed one by one, if it came to that.
    pub(super) fn piecemeal(&self) -> Option<&[String]> {
        let readable = &self.fallback.as_ref()?.readable;
        (!readable.is_empty()).then_some(readable)
    }

    fn next_namespace(&mut self) -> Option<()> {
        self.next = None;
        let fallback = self.fallback.as_mut()?;
        fallback.current = fallback.waiting.pop();
        self.path = pods_path(fallback.current.as_ref()?);
        self.next = Some(String::new());
        Some(())
    }

    pub fn of_namespaces() -> Self {
        Self::new("/api/v1/namespaces".into(), "includeObject=None".into())
    }

    fn new(path: String, query: String) -> Self {
        Self {
            path,
            query,
            next: Some(String::new()),
            ..Self::default()
        }
    }

    /// The request for the next page, if there is one.
    pub fn request(&self) -> Option<Request> {
        let (path, query, next) = (&self.path, &self.query, encode(self.next.as_ref()?));
        Some(as_table(format!(
            "{path}?limit=500&{query}&continue={next}"
        )))
    }

    /// Reads a page of pods.
    pub fn pods(&mut self, body: Result<String, Failure>) -> Result<Vec<PodSummary>, Failure> {
        let table = match body {
            Err(refusal) if refusal.cluster_status() == Some(403) => {
                let goes_on = self.next_namespace().is_some() || self.piecemeal().is_some();
                return goes_on.then(Vec::new).ok_or(refusal);
            }
            body => self.turn(&body?)?,
        };
        if let Some(fallback) = self.fallback.as_mut().filter(|_| self.next.is_none())
            && let Some(listed) = fallback.current.take()
        {
            fallback.readable.push(listed);
            self.next_namespace();
        }
        Ok(self.summaries(table))
    }

    /// Reads a page, for only its names.
    pub fn names(&mut self, body: &str) -> Result<Vec<String>, Failure> {
        let rows = self.turn(body)?.rows.unwrap_or_default();
        Ok(rows.iter().map(|row| row.cell(Some(0))).collect())
    }

    fn turn(&mut self, body: &str) -> Result<Table, Failure> {
        let table: Table = parse(body)?;
        self.next = Some(table.metadata.next.clone()).filter(|next| !next.is_empty());
        self.version.clone_from(&table.metadata.resource_version);
        Ok(table)
    }

    /// The request for what has changed since.
    pub(super) fn watch(&self) -> Request {
        let (path, query, version) = (&self.path, &self.query, encode(&self.version));
        as_table(format!(
            "{path}?watch=true&allowWatchBookmarks=true&{query}&timeoutSeconds={WATCH_SECONDS}&resourceVersion={version}"
        ))
    }

    /// Reads a line of a watch. An error is the cluster's status, if it gave one.
    pub(super) fn changes(&mut self, line: &str) -> Result<Vec<Change>, Option<u16>> {
        let WatchEvent::<Outline> { kind, object } = parse(line).or(Err(None))?;
        let pods = match &*kind {
            "ERROR" => return Err(object.code),
            "BOOKMARK" => Vec::new(),
            _ => self.summaries(parse::<WatchEvent<Table>>(line).or(Err(None))?.object),
        };
        if !object.metadata.resource_version.is_empty() {
            self.version = object.metadata.resource_version;
        }
        let change = |pod: PodSummary| match &*kind {
            "DELETED" => Change::Deleted(pod.namespace, pod.name),
            _ => Change::Updated(Box::new(pod)),
        };
        Ok(pods.into_iter().map(change).collect())
    }

    fn summaries(&mut self, table: Table) -> Vec<PodSummary> {
        if let Some(defined) = table.column_definitions.filter(|it| !it.is_empty()) {
            self.columns = defined.into_iter().map(|column| column.name).collect();
        }
        let columns = ["Ready", "Status", "Restarts"]
            .map(|name| self.columns.iter().position(|column| column == name));
        let summary = |row: Row| {
            let [ready, status, mut restarts] = columns.map(|column| row.cell(column));
            // The "(5m ago)" after the count would go stale under a watch.
            restarts.truncate(restarts.find(' ').unwrap_or(usize::MAX));
            let mut pod = PodSummary::from(row.object.unwrap_or_default());
            pod.words += &status.to_ascii_lowercase();
            (pod.ready, pod.status, pod.restarts) = (ready, status, restarts);
            pod
        };
        table.rows.into_iter().flatten().map(summary).collect()
    }
}

fn as_table(path: String) -> Request {
    Request {
        accept: TABLE,
        ..Request::get(path)
    }
}
