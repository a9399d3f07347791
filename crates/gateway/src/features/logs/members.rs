//! The pods whose logs an operation's target means.

use porthole_cluster::Transport;
use porthole_protocol::operation::Stop;
use porthole_protocol::pod::{Pod, PodList};

use porthole_protocol::target::{Target, encode, is_name, pods_path};

use crate::operations::{Job, check_name};

/// The most pods whose logs are read together.
pub const MAX_PODS: usize = 100;
/// How many pods are listed at a time. Sidecars and annotations can make each
/// so large that all of them would not fit in one reply.
const PAGE: usize = 20;

/// What is kept of a pod.
pub struct Member {
    /// Blank for a caller who may not read the pod.
    pub uid: String,
    /// The pod, and the container whose log is read.
    pub target: Target,
    /// The containers that there are to choose from.
    pub containers: Vec<String>,
}

impl Member {
    fn new(job: &Job, name: &str, pod: &Pod) -> Self {
        Self {
            uid: pod.metadata.uid.clone(),
            target: Target {
                pod: name.to_owned(),
                container: (job.target.container.as_deref().or(pod.default_container()))
                    .map(str::to_owned),
                ..job.target.clone()
            },
            containers: pod.containers().map(|it| it.name.clone()).collect(),
        }
    }
}

/// The pods that the target means, and whether there are more.
pub async fn find(job: &Job) -> Result<(Vec<Member>, bool), Stop> {
    let target = &job.target;
    check_name(&target.namespace)?;
    if is_name(&target.pod) {
        let pod = job.grant.api().pod_if_allowed(target).await?;
        return Ok((vec![Member::new(job, &target.pod, &pod)], false));
    }
    let has_container = |member: &Member| {
        let wanted = target.container.as_ref();
        wanted.is_none_or(|wanted| member.containers.contains(wanted))
    };
    let (pods, selector) = (pods_path(&target.namespace), encode(&target.pod));
    let (mut members, mut listed, mut next) = (Vec::new(), 0, String::new());
    // A page may be short or empty, and the last full one may still name another.
    for _ in 0..=MAX_PODS {
        let path = format!("{pods}?labelSelector={selector}&limit={PAGE}&continue={next}");
        let list: PodList = job.grant.api().get(&path).await?;
        for pod in list.items {
            if listed == MAX_PODS {
                return Ok((members, true));
            }
            listed += 1;
            members.extend(Some(Member::new(job, &pod.metadata.name, &pod)).filter(has_container));
        }
        next = encode(&list.metadata.next);
        if next.is_empty() {
            return Ok((members, false));
        }
    }
    Ok((members, true))
}
