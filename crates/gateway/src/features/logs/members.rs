//! The pods whose logs an operation's target means.

use futures_util::future::try_join_all;
use http_body_util::BodyExt;
use porthole_cluster::Transport;
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::operation::{ALL_CONTAINERS, Stop};
use porthole_protocol::pod::{Pod, PodList};
use porthole_protocol::target::{Target, encode, is_name, pods_path, workload};
use serde::Deserialize;

use crate::operations::{Job, check_name, problem};

/// The most logs that are read together.
pub const MAX_PODS: usize = 100;
/// How many pods are listed at a time, and how many where annotations make
/// each so large that those would not fit in one reply.
const PAGE: usize = 250;
const SMALL_PAGE: usize = 10;
const MAX_PAGES: usize = 500;
const READ_AT_ONCE: usize = 8;
/// The most bytes in one event of a watch.
const MAX_CHANGE: usize = 4 << 20;

struct Listed {
    name: String,
    uid: String,
}

/// What is kept of a pod, for one of its logs.
#[derive(Clone)]
pub struct Member {
    /// Blank for a caller who may not read the pod.
    pub uid: String,
    /// The pod, and the container whose log is read.
    pub target: Target,
    /// The containers that there are to choose from.
    pub containers: Vec<String>,
}

impl Member {
    /// One for each container of `pod` whose log is wanted.
    fn of(job: &Job, name: &str, pod: &Pod) -> Vec<Self> {
        let containers = Vec::from_iter(pod.containers().map(|it| it.name.clone()));
        let member = |container: Option<&str>| Self {
            uid: pod.metadata.uid.clone(),
            target: Target {
                pod: name.to_owned(),
                container: container.map(str::to_owned),
                ..job.target.clone()
            },
            containers: containers.clone(),
        };
        match wants_all(job) {
            true => (containers
                .iter()
                .take(MAX_PODS + 1)
                .map(|it| member(Some(it))))
            .collect(),
            false => vec![member(
                job.target.container.as_deref().or(pod.default_container()),
            )],
        }
    }
}

/// Whether the log of every container is wanted.
pub fn wants_all(job: &Job) -> bool {
    job.target.container.as_deref() == Some(ALL_CONTAINERS)
}

/// Whether the target can mean more than one log.
pub fn means_several(job: &Job) -> bool {
    wants_all(job) || !is_name(&job.target.pod)
}

/// What the page knows the log of `target` by.
pub fn source(job: &Job, target: &Target) -> String {
    match target.container.as_ref().filter(|_| wants_all(job)) {
        Some(container) => format!("{}/{container}", target.pod),
        None => target.pod.clone(),
    }
}

/// The pods that the target means.
#[derive(Default)]
pub struct Found {
    pub members: Vec<Member>,
    /// Whether there are more.
    pub more: bool,
    /// The uids of all that were listed, even if they lack the container.
    listed: Vec<String>,
    /// The list's resource version.
    version: String,
}

impl Found {
    fn limit(&mut self) {
        self.more |= self.members.len() > MAX_PODS;
        self.members.truncate(MAX_PODS);
    }
}

/// The list of the pods that the target may mean. A workload's are known by their
/// owner: its labels can fit a canary too, and can change with a rollout.
fn list_path(target: &Target) -> String {
    let selector = match workload(&target.pod) {
        Some((kind, _)) if kind.eq_ignore_ascii_case("deployment") => "pod-template-hash",
        Some(_) => "",
        None => &target.pod,
    };
    let pods = pods_path(&target.namespace);
    format!("{pods}?labelSelector={}", encode(selector))
}

fn is_meant(target: &Target, pod: &Pod) -> bool {
    workload(&target.pod).is_none_or(|workload| pod.metadata.is_owned_by(workload))
}

/// Finds them. Those that are `known` are not read again.
pub async fn find(job: &Job, known: &[Member]) -> Result<Found, Stop> {
    let (target, mut found) = (&job.target, Found::default());
    check_name(&target.namespace)?;
    if is_name(&target.pod) {
        let pod = job.grant.api().pod_if_allowed(target).await?;
        found.members = Member::of(job, &target.pod, &pod);
        if found.members.is_empty() {
            return Err(problem(
                "To find a pod's containers takes get on that pod. Name one of them.",
            ));
        }
        found.limit();
        return Ok(found);
    }
    let pods = list(job, &mut found).await?;
    for some in pods.chunks(READ_AT_ONCE) {
        let reads = Vec::from_iter(some.iter().map(|pod| member(job, pod, known)));
        let members = try_join_all(reads).await?;
        found.members.extend(members.into_iter().flatten());
    }
    if let Some(wanted) = target.container.as_ref().filter(|_| !wants_all(job)) {
        found.members.retain(|it| it.containers.contains(wanted));
    }
    found.limit();
    found.listed = pods.into_iter().map(|pod| pod.uid).collect();
    Ok(found)
}

async fn list(job: &Job, found: &mut Found) -> Result<Vec<Listed>, Failure> {
    let (mut pods, mut next, mut page) = (Vec::new(), String::new(), PAGE);
    // A page may be short or empty, and the last full one may still name another.
    for _ in 0..MAX_PAGES {
        let path = format!("{}&limit={page}&continue={next}", list_path(&job.target));
        let list: PodList = match job.grant.api().list_metadata(&path).await {
            Err(Failure::Gateway {
                code: Refusal::Limit,
                ..
            }) if page > SMALL_PAGE => {
                page = SMALL_PAGE;
                continue;
            }
            list => list?,
        };
        found.version = list.metadata.resource_version;
        for pod in list
            .items
            .into_iter()
            .filter(|it| is_meant(&job.target, it))
        {
            if pods.len() == MAX_PODS {
                found.more = true;
                return Ok(pods);
            }
            let (name, uid) = (pod.metadata.name, pod.metadata.uid);
            pods.push(Listed { name, uid });
        }
        next = encode(&list.metadata.next);
        if next.is_empty() {
            return Ok(pods);
        }
    }
    found.more = true;
    Ok(pods)
}

/// Reads a pod's containers, unless it has gone. It is a list, which the caller is known to be allowed.
async fn member(job: &Job, pod: &Listed, known: &[Member]) -> Result<Vec<Member>, Failure> {
    let known = Vec::from_iter(known.iter().filter(|it| it.uid == pod.uid).cloned());
    if !known.is_empty() {
        return Ok(known);
    }
    job.take_turn().await;
    let (pods, name) = (pods_path(&job.target.namespace), encode(&pod.name));
    let path = format!("{pods}?fieldSelector=metadata.name%3D{name}");
    let list: PodList = job.grant.api().get(&path).await?;
    let same = list.items.iter().find(|it| it.metadata.uid == pod.uid);
    Ok(same.map_or(Vec::new(), |it| Member::of(job, &pod.name, it)))
}

/// Watches for a pod that was not `found`, and says whether one came before the watch ended.
pub async fn await_another(job: &Job, found: &Found) -> Result<bool, Failure> {
    #[derive(Deserialize)]
    struct Change {
        object: Pod,
    }
    let (list, version) = (list_path(&job.target), encode(&found.version));
    let path = format!("{list}&watch=true&resourceVersion={version}");
    let reply = (job.grant.api()).stream_metadata(&path, "PartialObjectMetadata");
    let (mut body, mut pending) = (reply.await?.into_body(), Vec::new());
    while let Some(Ok(frame)) = body.frame().await {
        pending.extend_from_slice(&frame.into_data().unwrap_or_default());
        while let Some(end) = memchr::memchr(b'\n', &pending) {
            // An error's object is a Status, which is no pod.
            let Ok(Change { object }) = serde_json::from_slice(&pending[..end]) else {
                return Ok(false);
            };
            if is_meant(&job.target, &object) && !found.listed.contains(&object.metadata.uid) {
                return Ok(true);
            }
            pending.drain(..=end);
        }
        if pending.len() > MAX_CHANGE {
            break;
        }
    }
    Ok(false)
}
