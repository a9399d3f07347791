//! The pods whose logs an operation's target means.

use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode, is_name, pods_path};

use crate::operations::Job;
use crate::operations::pod::Pod;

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
            uid: pod.meta("uid").to_owned(),
            target: Target {
                pod: name.to_owned(),
                container: pod.choose(job.target.container.as_ref()),
                ..job.target.clone()
            },
            containers: pod.containers().map(str::to_owned).collect(),
        }
    }
}

/// The pods that the target means, and whether there are more.
pub async fn find(job: &Job) -> Result<(Vec<Member>, bool), Failure> {
    let target = &job.target;
    if is_name(&target.pod) {
        let pod = Pod::read(job, target).await?;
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
        let mut list = job.upstream.json(&job.caller, &path, None).await?;
        let items = list["items"].as_array_mut().map(std::mem::take);
        for pod in items.into_iter().flatten().map(Pod) {
            if listed == MAX_PODS {
                return Ok((members, true));
            }
            listed += 1;
            members.extend(Some(Member::new(job, pod.meta("name"), &pod)).filter(has_container));
        }
        next = encode(list["metadata"]["continue"].as_str().unwrap_or_default());
        if next.is_empty() {
            return Ok((members, false));
        }
    }
    Ok((members, true))
}
