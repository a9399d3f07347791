//! The ephemeral container that brings a shell to a container without one.
//!
//! It takes over its subject's security settings, short of `privileged`. So it
//! can read the subject's files through `/proc`, and passes any Pod Security
//! level that the subject passes.

use porthole_protocol::failure::Failure;
use porthole_protocol::json::items;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Progress;
use super::subject::Subject;
use crate::pod::{named, status_of};
use crate::refusal::bad_request;

/// The variable that marks a debug container as ours, and names its subject.
const SUBJECT_VARIABLE: &str = "PORTHOLE_DEBUGS";

/// The user where root is forbidden and the subject's is unknown. It is the
/// `nonroot` of distroless images.
const NON_ROOT: u64 = 65532;

const USER: &str = "/securityContext/runAsUser";
const GROUP: &str = "/securityContext/runAsGroup";

const COPIED: [&str; 8] = [
    "runAsUser",
    "runAsGroup",
    "runAsNonRoot",
    "allowPrivilegeEscalation",
    "capabilities",
    "seccompProfile",
    "seLinuxOptions",
    "appArmorProfile",
];

/// What the user asks for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// One of the operator's images.
    pub image: String,
    /// A user id in place of the subject's.
    pub user: Option<u32>,
}

/// The subject's user or group, from its spec or as newer runtimes report it.
fn known_id(subject: &Subject, field: &str, reported: &str) -> Option<u64> {
    let reported = &subject.status["user"]["linux"][reported];
    subject.security(field).as_u64().or(reported.as_u64())
}

fn forbids_root(subject: &Subject) -> bool {
    subject.security("runAsNonRoot") == true
}

fn security_context(subject: &Subject, user: Option<u32>) -> Value {
    let mut context = json!({});
    for field in COPIED {
        if let Some(value) = subject.spec["securityContext"].get(field) {
            context[field] = value.clone();
        }
    }
    let (user, group) = (user.map(u64::from), known_id(subject, "runAsGroup", "gid"));
    let guess = forbids_root(subject).then_some(NON_ROOT);
    // An image's user mostly has a group of the same number, and `/proc` checks both.
    let ids = match known_id(subject, "runAsUser", "uid") {
        Some(own) => [user.or(Some(own)), group.or(user)],
        None => [user.or(guess), group.or(user).or(guess)],
    };
    for (field, id) in ["runAsUser", "runAsGroup"].into_iter().zip(ids) {
        if let Some(id) = id {
            context[field] = id.into();
        }
    }
    context
}

/// Kubernetes allows an ephemeral container no part of a volume.
fn is_partial(mount: &Value) -> bool {
    mount["subPath"].is_string() || mount["subPathExpr"].is_string()
}

fn build(subject: &Subject, wish: &Wish) -> Value {
    // Its own shell waits on an open terminal for good. Users get shells of their own.
    let mut container = json!({
        "image": wish.image,
        "stdin": true,
        "tty": true,
        "env": [{"name": SUBJECT_VARIABLE, "value": subject.name}],
        "securityContext": security_context(subject, wish.user),
    });
    if subject.joinable {
        container["targetContainerName"] = subject.name.into();
    } else {
        let mut mounts = items(&subject.spec["volumeMounts"]).to_vec();
        mounts.retain(|mount| !is_partial(mount));
        for mount in &mut mounts {
            // The other way is only for privileged containers.
            if mount["mountPropagation"] == "Bidirectional" {
                mount["mountPropagation"] = "HostToContainer".into();
            }
        }
        container["volumeMounts"] = mounts.into();
    }
    container
}

/// The debug containers of `subject`.
fn ours<'a>(subject: &'a Subject) -> impl Iterator<Item = (&'a Value, Progress)> {
    let pod = subject.pod;
    let all = items(&pod["spec"]["ephemeralContainers"]).iter();
    all.filter(|each| named(&each["env"], SUBJECT_VARIABLE)["value"] == subject.name)
        .map(|each| {
            let name = each["name"].as_str().unwrap_or_default();
            (each, Progress::of(status_of(pod, name)))
        })
}

/// The name of a debug container that meets `wish`, and the patch that adds it
/// unless it is there already.
pub fn addition(subject: &Subject, wish: &Wish) -> Result<(Value, Option<Value>), Failure> {
    if let Some(obstacle) = subject.obstacle() {
        return Err(bad_request(format!(
            "no debug container can be added: {obstacle}"
        )));
    }
    if wish.user == Some(0) && forbids_root(subject) {
        return Err(bad_request(
            "the container has runAsNonRoot, so the user cannot be 0",
        ));
    }
    let mut container = build(subject, wish);
    // Admission may rewrite the image or add to the context, so only what matters is compared.
    let fits = |other: &Value| {
        let same = |pointer| other.pointer(pointer) == container.pointer(pointer);
        let image = other["image"].as_str().unwrap_or_default();
        // A group that equals the user was asked for.
        let group_unasked = other.pointer(GROUP) != other.pointer(USER);
        (image == wish.image || image.ends_with(&format!("/{}", wish.image)))
            && same("/targetContainerName")
            && same(USER)
            && (same(GROUP) || (container.pointer(GROUP).is_none() && group_unasked))
    };
    let usable = |progress: &Progress| !matches!(progress, Progress::Ended(_));
    if let Some((other, _)) =
        ours(subject).find(|(other, progress)| usable(progress) && fits(other))
    {
        return Ok((other["name"].clone(), None));
    }
    // Two requests at once choose the same name, and so add only one container.
    let taken = &subject.pod["spec"]["ephemeralContainers"];
    let mut names = (1..).map(|number| format!("porthole-debug-{number}"));
    let name = Value::from(names.find(|name| named(taken, name).is_null()));
    container["name"] = name.clone();
    let patch = json!({
        "metadata": {"uid": subject.pod["metadata"]["uid"]},
        "spec": {"ephemeralContainers": [container]},
    });
    Ok((name, Some(patch)))
}

/// The debug containers of `subject`, as the page shows them.
pub fn existing(subject: &Subject) -> Vec<Value> {
    let describe = |(each, progress): (&Value, Progress)| {
        let (state, detail) = match progress {
            Progress::Running => ("running", "Running".into()),
            Progress::Starting(step) => ("starting", step),
            Progress::Stuck(why) => ("stuck", why),
            Progress::Ended(how) => ("ended", how),
        };
        json!({"name": each["name"], "image": each["image"], "state": state, "detail": detail})
    };
    ours(subject).map(describe).collect()
}

/// What a debug container would be like.
pub fn notes(subject: &Subject) -> Vec<String> {
    let (name, spec) = (subject.name, &subject.pod["spec"]);
    let mounts = |partial| {
        let mounts = items(&subject.spec["volumeMounts"]).iter();
        let chosen = mounts.filter(|mount| is_partial(mount) == partial);
        let paths: Vec<_> = chosen
            .filter_map(|mount| mount["mountPath"].as_str())
            .collect();
        Some(paths.join(", ")).filter(|paths| !paths.is_empty())
    };
    let mut notes = Vec::new();
    if subject.joinable {
        let shared = spec["shareProcessNamespace"] == true || spec["hostPID"] == true;
        let process = if shared { "PID" } else { "1" };
        notes.push(format!(
            "It sees the processes of {name}, and its files under /proc/{process}/root."
        ));
    } else {
        notes.push(format!("It does not see the processes or the image of {name}: only a steadily running container, not an ephemeral one, can be joined."));
        notes.extend(mounts(false).map(|paths| format!("It mounts the same volumes: {paths}.")));
        notes.extend(
            mounts(true).map(|paths| {
                format!("Kubernetes allows it no subPath mounts, so it lacks {paths}.")
            }),
        );
    }
    notes.push(match known_id(subject, "runAsUser", "uid") {
        Some(user @ 1..) if known_id(subject, "runAsGroup", "gid").is_none() => format!("It runs as user {user}, like {name}. The pod does not say which group that has; if its files are closed to you, give the id {user}, which sets the group too."),
        Some(user) => format!("It runs as user {user}, like {name}."),
        None if forbids_root(subject) => format!("The pod forbids root and does not say which user {name} has, so it runs as {NON_ROOT} unless you give an id."),
        None => format!("The pod does not say which user {name} has. If that is not root, give its id, or its files will be closed to you."),
    });
    notes
}

#[cfg(test)]
mod tests {
    use super::*;
    use porthole_protocol::target::Target;

    fn added(
        context: Value,
        own: Value,
        status: Value,
        user: Option<u32>,
    ) -> Result<Value, Failure> {
        let mounts = json!([
            {"name": "a", "mountPath": "/a", "mountPropagation": "Bidirectional"},
            {"name": "b", "mountPath": "/b", "subPath": "b"},
        ]);
        let container = json!({"name": "app", "securityContext": own, "volumeMounts": mounts});
        let spec = json!({"nodeName": "n", "securityContext": context, "containers": [container]});
        let pod = json!({"spec": spec, "status": {"containerStatuses": [status]}});
        let target = Target::default();
        let subject = Subject::of(&pod, &target, std::time::UNIX_EPOCH)?;
        let image = "i".into();
        let (_, patch) = addition(&subject, &Wish { image, user })?;
        Ok(patch.unwrap()["spec"]["ephemeralContainers"][0].take())
    }

    #[test]
    fn the_user_is_the_wish_else_the_spec_else_the_runtime_else_a_guess() {
        let ids = |context, own, reported: Value, user| {
            let status = json!({"name": "app", "user": {"linux": reported}});
            let context = added(context, own, status, user).unwrap()["securityContext"].take();
            (
                context["runAsUser"].as_u64(),
                context["runAsGroup"].as_u64(),
            )
        };
        let (none, user) = (|| Value::Null, |id: u32| json!({"runAsUser": id}));
        let non_root = || json!({"runAsNonRoot": true});
        assert_eq!(ids(none(), none(), none(), None), (None, None));
        assert_eq!(ids(user(1), none(), none(), None), (Some(1), None));
        assert_eq!(ids(user(1), user(2), none(), None), (Some(2), None));
        assert_eq!(ids(user(1), user(2), none(), Some(2)), (Some(2), Some(2)));
        assert_eq!(ids(user(1), user(2), none(), Some(3)), (Some(3), Some(3)));
        assert_eq!(
            ids(non_root(), none(), json!({"uid": 4, "gid": 5}), None),
            (Some(4), Some(5))
        );
        assert_eq!(
            ids(non_root(), none(), none(), None),
            (Some(NON_ROOT), Some(NON_ROOT))
        );
        assert!(added(non_root(), none(), none(), Some(0)).is_err());
    }

    #[test]
    fn one_of_another_group_is_not_reused() {
        for (user, other) in [(None, Some(7)), (Some(7), None)] {
            let context = json!({"runAsUser": 7});
            let mut first = added(context.clone(), Value::Null, Value::Null, user).unwrap();
            first["name"] = "first".into();
            let app = json!({"name": "app", "securityContext": context});
            let spec =
                json!({"nodeName": "n", "containers": [app], "ephemeralContainers": [first]});
            let (pod, target) = (json!({"spec": spec}), Target::default());
            let subject = Subject::of(&pod, &target, std::time::UNIX_EPOCH).unwrap();
            let name = |user| {
                let image = "i".into();
                addition(&subject, &Wish { image, user }).unwrap().0
            };
            assert_eq!([user, other].map(name), ["first", "porthole-debug-1"]);
        }
    }

    #[test]
    fn nothing_is_copied_that_takes_privilege_or_a_sub_path() {
        let own = json!({"privileged": true, "procMount": "Unmasked"});
        let container = added(Value::Null, own, Value::Null, None).unwrap();
        assert_eq!(container["securityContext"], json!({}));
        assert_eq!(container["targetContainerName"], Value::Null);
        let mount = json!({"name": "a", "mountPath": "/a", "mountPropagation": "HostToContainer"});
        assert_eq!(container["volumeMounts"], json!([mount]));
    }
}
