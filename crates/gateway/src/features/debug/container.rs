//! The ephemeral container that brings a shell to a container without one.
//!
//! It takes over its subject's security settings, short of `privileged`. So it
//! can read the subject's files through `/proc`, and passes any Pod Security
//! level that the subject passes.

use porthole_cluster::pods::progress;
use porthole_protocol::api::debug::{DebugContainer, Progress, Wish};
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::{Container, Mount, SecurityContext};
use serde_json::{Value, json};

use super::subject::Subject;
use crate::edge::refusal::bad_request;

/// The variable that marks a debug container as ours, and names its subject.
const SUBJECT_VARIABLE: &str = "PORTHOLE_DEBUGS";
/// The user where root is forbidden and the subject's is unknown. It is the
/// `nonroot` of distroless images.
const NON_ROOT: u64 = 65532;

fn security_context(subject: &Subject, user: Option<u32>) -> SecurityContext {
    let (user, (own, group)) = (user.map(u64::from), subject.ids());
    let guess = (own.is_none() && subject.forbids_root()).then_some(NON_ROOT);
    SecurityContext {
        run_as_user: user.or(own).or(guess),
        // An image's user mostly has a group of the same number, and `/proc` checks both.
        run_as_group: group.or(user).or(guess),
        ..subject.spec.security_context.clone()
    }
}

/// Kubernetes allows an ephemeral container no part of a volume.
fn is_partial(mount: &Mount) -> bool {
    mount.sub_path.is_some() || mount.sub_path_expr.is_some()
}

/// The debug containers of `subject`.
fn ours<'a>(subject: &'a Subject) -> impl Iterator<Item = (&'a Container, DebugContainer)> {
    let is_ours = |each: &&Container| {
        (each.env.iter()).any(|it| it.name == SUBJECT_VARIABLE && it.value == subject.spec.name)
    };
    let all = subject.pod.spec.ephemeral_containers.iter();
    all.filter(is_ours).map(|each| {
        let (name, image) = (each.name.clone(), each.image.clone());
        let (state, detail) = progress(subject.pod.status_of(&name));
        (
            each,
            DebugContainer {
                name,
                image,
                state,
                detail,
            },
        )
    })
}

/// The same, as the page shows them.
pub fn existing(subject: &Subject) -> Vec<DebugContainer> {
    ours(subject).map(|(_, shown)| shown).collect()
}

/// Where a debug container has the files of `subject`. Among shared processes, that takes a search.
pub fn root(subject: &Subject) -> Option<String> {
    let is_shared = subject.pod.spec.share_process_namespace || subject.pod.spec.host_pid;
    let is_open = subject.joinable && !subject.spec.security_context.privileged;
    (is_open && !is_shared).then(|| "/proc/1/root".into())
}

/// The name of a debug container that meets `wish`, and the patch that adds it
/// unless it is there already.
pub fn addition(subject: &Subject, wish: &Wish) -> Result<(String, Option<Value>), Failure> {
    if let Some(obstacle) = subject.obstacle() {
        return Err(bad_request(format!(
            "no debug container can be added: {obstacle}"
        )));
    }
    if wish.user == Some(0) && subject.forbids_root() {
        return Err(bad_request(
            "the container has runAsNonRoot, so the user cannot be 0",
        ));
    }
    let (context, joined) = (
        security_context(subject, wish.user),
        subject.joinable.then_some(&subject.spec.name),
    );
    // Admission may rewrite the image or add to the context, so only what matters is compared.
    let fits = |other: &Container| {
        let (user, group) = (
            other.security_context.run_as_user,
            other.security_context.run_as_group,
        );
        (other.image == wish.image || other.image.ends_with(&format!("/{}", wish.image)))
            && other.target_container_name.as_ref() == joined
            && user == context.run_as_user
            // A group that equals the user was asked for.
            && (group == context.run_as_group || (context.run_as_group.is_none() && group != user))
    };
    if let Some((_, other)) =
        ours(subject).find(|(other, shown)| shown.state != Progress::Ended && fits(other))
    {
        return Ok((other.name, None));
    }
    // Two requests at once choose the same name, and so add only one container.
    let mut names = (1..).map(|number| format!("porthole-debug-{number}"));
    let name = names
        .find(|it| !subject.pod.is_ephemeral(it))
        .unwrap_or_default();
    // Its own shell waits on an open terminal for good. Users get shells of their own.
    let container = json!({
        "name": name,
        "image": wish.image,
        "stdin": true,
        "tty": true,
        "env": [{"name": SUBJECT_VARIABLE, "value": subject.spec.name}],
        "securityContext": context,
        "targetContainerName": joined,
        "volumeMounts": joined.is_none().then(|| mounts(subject)),
    });
    let patch = json!({
        "metadata": {"uid": subject.pod.metadata.uid},
        "spec": {"ephemeralContainers": [container]},
    });
    Ok((name, Some(patch)))
}

fn mounts(subject: &Subject) -> Vec<Mount> {
    let mut mounts = subject.spec.volume_mounts.clone();
    mounts.retain(|mount| !is_partial(mount));
    for way in mounts.iter_mut().flat_map(|it| &mut it.mount_propagation) {
        // The other way is only for privileged containers.
        *way = way.replace("Bidirectional", "HostToContainer");
    }
    mounts
}

/// What a debug container would be like.
pub fn notes(subject: &Subject) -> Vec<String> {
    let (name, spec, mut notes) = (&subject.spec.name, &subject.pod.spec, Vec::new());
    let mounts = |partial| {
        let chosen =
            (subject.spec.volume_mounts.iter()).filter(|mount| is_partial(mount) == partial);
        let paths = Vec::from_iter(chosen.map(|mount| &*mount.mount_path)).join(", ");
        Some(paths).filter(|paths| !paths.is_empty())
    };
    if subject.joinable && subject.spec.security_context.privileged {
        notes.push(format!("It sees the processes of {name}. But that is privileged and the debug container is not, so the kernel closes the files of its root processes under /proc. A shell on the node can read them."));
    } else if subject.joinable {
        let is_shared = spec.share_process_namespace || spec.host_pid;
        let process = if is_shared { "PID" } else { "1" };
        notes.push(format!(
            "It sees the processes of {name}, and its files under /proc/{process}/root."
        ));
    } else {
        notes.push(format!("It does not see the processes or the image of {name}: only a steadily running container, not an ephemeral one, can be joined."));
        notes.extend(mounts(false).map(|paths| format!("It mounts the same volumes: {paths}.")));
        let lacks = |paths| format!("Kubernetes allows it no subPath mounts, so it lacks {paths}.");
        notes.extend(mounts(true).map(lacks));
    }
    notes.push(match subject.ids() {
        (Some(user @ 1..), None) => format!("It runs as user {user}, like {name}. The pod does not say which group that has; if its files are closed to you, give the id {user}, which sets the group too."),
        (Some(user), _) => format!("It runs as user {user}, like {name}."),
        _ if subject.forbids_root() => format!("The pod forbids root and does not say which user {name} has, so it runs as {NON_ROOT} unless you give an id."),
        _ => format!("The pod does not say which user {name} has. If that is not root, give its id, or its files will be closed to you."),
    });
    notes
}

#[cfg(test)]
mod tests {
    use super::*;
    use porthole_protocol::target::Target;

    /// The API server leaves out what is null here.
    fn parse(mut pod: Value) -> porthole_protocol::pod::Pod {
        fn prune(value: &mut Value) {
            match value {
                Value::Object(fields) => {
                    fields.retain(|_, it| !it.is_null());
                    fields.values_mut().for_each(prune);
                }
                Value::Array(items) => {
                    items.retain(|it| !it.is_null());
                    items.iter_mut().for_each(prune);
                }
                _ => {}
            }
        }
        prune(&mut pod);
        serde_json::from_value(pod).unwrap()
    }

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
        let pod = parse(json!({"spec": spec, "status": {"containerStatuses": [status]}}));
        let target = Target::default();
        let subject = Subject::of(&pod, &target, jiff::Timestamp::UNIX_EPOCH)?;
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
            let (pod, target) = (parse(json!({"spec": spec})), Target::default());
            let subject = Subject::of(&pod, &target, jiff::Timestamp::UNIX_EPOCH).unwrap();
            let name = |user| {
                let image = "i".into();
                addition(&subject, &Wish { image, user }).unwrap().0
            };
            assert_eq!([user, other].map(name), ["first", "porthole-debug-1"]);
        }
    }

    #[test]
    fn a_privileged_containers_files_are_not_promised() {
        for privileged in [false, true] {
            let app = json!({"name": "app", "securityContext": {"privileged": privileged}});
            let status = json!({"name": "app", "state": {"running": {}}});
            let pod = parse(
                json!({"spec": {"containers": [app]}, "status": {"containerStatuses": [status]}}),
            );
            let subject = Subject::of(&pod, &Target::default(), jiff::Timestamp::UNIX_EPOCH);
            let note = notes(&subject.unwrap()).remove(0);
            assert_eq!(note.contains("/proc/1/root"), !privileged, "{note}");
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
