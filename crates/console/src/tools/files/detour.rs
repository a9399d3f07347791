//! Reaching the files of a container that has no shell, through a debug container.

use porthole_protocol::api::debug::{PATH, Plan, Progress, Question, Wish};
use porthole_protocol::target::Target;

use crate::tools::{Job, Reply, Request, ToolEffect};
use crate::words;

pub(super) const PLAN: Job = Job(4);
/// How often the pod is read while a debug container starts.
const STARTING_MS: u32 = 700;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Detour {
    /// None has been needed.
    #[default]
    None,
    Looking,
    /// A debug container of this image could be added.
    Offered(String),
    Starting,
    /// Why there is no way.
    Closed(String),
    /// `container` has the files under `root`.
    Through {
        container: String,
        root: String,
    },
}

impl Detour {
    /// Asks which debug containers `target` has, after adding the one on offer if `add`.
    pub(super) fn ask(&mut self, target: &Target, add: bool) -> ToolEffect {
        let add = match std::mem::replace(self, Self::Starting) {
            Self::Offered(image) if add => Some(Wish { image, user: None }),
            Self::Starting => None,
            _ => {
                *self = Self::Looking;
                None
            }
        };
        let target = target.clone();
        PLAN.request(Request::call(PATH, &Question { target, add }))
    }

    pub(super) fn answered(&mut self, reply: Reply) -> Option<ToolEffect> {
        let offer = match reply.json::<Plan>() {
            Ok(plan) => plan.debug,
            Err(failure) => {
                *self = Self::Closed(words::sentence(&failure.message()));
                return None;
            }
        };
        let having = |state| offer.containers.iter().rfind(|it| it.state == state);
        let failed = having(Progress::Stuck).or(having(Progress::Ended));
        *self = match (offer.root.clone(), having(Progress::Running)) {
            (Some(root), Some(running)) => Self::Through {
                container: running.name.clone(),
                root,
            },
            _ if let Some(why) = &offer.terms.obstacle => Self::Closed(words::sentence(why)),
            (None, _) => Self::Closed(offer.terms.notes.join(" ")),
            _ if having(Progress::Starting).is_some() => Self::Starting,
            _ if let Some(it) = failed.filter(|_| *self == Self::Starting) => {
                Self::Closed(words::sentence(&format!("{}: {}", it.name, it.detail)))
            }
            _ => Self::Offered(offer.images.first().cloned().unwrap_or_default()),
        };
        (*self == Self::Starting).then(|| PLAN.wait(STARTING_MS))
    }

    /// The container in which scripts run for `target`.
    pub(super) fn target(&self, target: &Target) -> Target {
        let mut target = target.clone();
        if let Self::Through { container, .. } = self {
            target.container = Some(container.clone());
        }
        target
    }

    /// What such a script calls `path`. One that is not absolute is left for the gateway to refuse.
    pub(super) fn outer(&self, path: &str) -> String {
        match self {
            Self::Through { root, .. } if path.is_empty() || path.starts_with('/') => {
                format!("{root}{path}")
            }
            _ => path.into(),
        }
    }

    /// The reverse.
    pub(super) fn inner(&self, path: String) -> String {
        match self {
            Self::Through { root, .. } => match path.strip_prefix(root) {
                Some("") => "/".into(),
                rest => rest.unwrap_or(&path).into(),
            },
            _ => path,
        }
    }
}
