//! The page's addresses. They are fragments, so they work under any path and
//! from static hosting. None can hold a server address or a command.

use std::rc::Rc;

use porthole_protocol::api::ClusterInfo;
use porthole_protocol::target::{Target, encode};
use serde::{Deserialize, Serialize};

/// Stands for every namespace, in the pod list's address.
pub const ALL_NAMESPACES: &str = "*";

/// The name of a pod's own page, among the tools.
pub const POD_TOOL: &str = "pod";

/// A place in the console.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Route {
    /// `#/`: the default cluster.
    #[default]
    Home,
    /// `#/!explain`: the paste box, which needs no sign-in.
    Explain,
    /// `#/<cluster>[/<namespace>]`
    Pods {
        cluster: String,
        namespace: Option<String>,
    },
    /// `#/<cluster>/!access[/<namespace>]`
    Access {
        cluster: String,
        namespace: Option<String>,
    },
    /// `#/<cluster>/!watch[/<key>]`. The key leaves the address once it is read.
    Watch {
        cluster: String,
        key: Option<String>,
    },
    /// `#/<cluster>/!<tool>/<namespace>[/<argument>…]`
    Tool(ToolRoute),
    /// `#/<cluster>/<namespace>/<pod>[/<container>]`
    Shell(Target),
}

/// A page that stays open in a tab of its own, such as a pod's logs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRoute {
    pub cluster: String,
    /// Its name in `view::tools::TOOLS`.
    pub tool: String,
    pub namespace: String,
    /// What it is about: for most tools, a pod and perhaps a container.
    pub arguments: Vec<String>,
}

impl ToolRoute {
    /// The page of `tool` for `target`.
    pub fn of(tool: &str, target: Target) -> Self {
        let Target {
            cluster,
            namespace,
            pod,
            container,
        } = target;
        // A pod has one page, whichever container led to it.
        let container = container.filter(|_| tool != POD_TOOL);
        let arguments = [pod].into_iter().chain(container).collect();
        Self {
            cluster,
            tool: tool.into(),
            namespace,
            arguments,
        }
    }

    /// What it is about, and what tells it from another page about that.
    pub fn subject(&self) -> (&str, Option<String>) {
        match (&*self.tool, self.arguments.as_slice()) {
            (_, []) => (&self.namespace, None),
            ("run", [pod, more @ ..]) => (
                pod,
                more.first().map(|_| format!("and {} more", more.len())),
            ),
            // A recording's id starts with its time, which is all of it that says anything.
            ("recordings", [id, ..]) => (id.get(..15).unwrap_or(id), None),
            ("replicas" | "ready", [_, name, ..]) => (name, None),
            (_, [pod, rest @ ..]) => (pod, rest.first().map(|container| format!("/ {container}"))),
        }
    }

    /// The container that the first two arguments name.
    pub fn target(&self) -> Target {
        Target {
            cluster: self.cluster.clone(),
            namespace: self.namespace.clone(),
            pod: self.arguments.first().cloned().unwrap_or_default(),
            container: self.arguments.get(1).cloned(),
        }
    }
}

impl Route {
    /// The pods of `cluster`, in whichever namespace the user starts in.
    pub fn start_of(cluster: &str) -> Self {
        Self::Pods {
            cluster: cluster.into(),
            namespace: None,
        }
    }

    /// Reads a fragment.
    pub fn parse(fragment: &str) -> Self {
        let mut parts = (Query::split(fragment).0)
            .trim_start_matches('#')
            .split('/')
            .filter(|part| !part.is_empty())
            .map(decode);
        let Some(cluster) = parts.next() else {
            return Self::Home;
        };
        let (second, third) = (parts.next(), parts.next());
        match (cluster.as_str(), second.as_deref(), third) {
            ("!explain", ..) => Self::Explain,
            (_, Some("!access"), namespace) => Self::Access { cluster, namespace },
            (_, Some("!watch"), key) => Self::Watch { cluster, key },
            (_, Some(tool), Some(namespace)) if tool.starts_with('!') => Self::Tool(ToolRoute {
                cluster,
                tool: tool[1..].into(),
                namespace,
                arguments: parts.collect(),
            }),
            (_, Some(namespace), Some(pod)) => Self::Shell(Target {
                cluster,
                namespace: namespace.into(),
                pod,
                container: parts.next(),
            }),
            _ => Self::Pods {
                cluster,
                namespace: second,
            },
        }
    }

    /// `fragment` with a cluster's name in place of its label, if it starts with
    /// that. A context's own name, such as an ARN, is a label, and may hold slashes.
    pub fn renamed(fragment: &str, clusters: &[Rc<ClusterInfo>]) -> Option<String> {
        let path = fragment.trim_start_matches(['#', '/']);
        let ends = path.match_indices('/').map(|it| it.0).chain([path.len()]);
        let starts = Vec::from_iter(ends.map(|end| (decode(&path[..end]), &path[end..])));
        if clusters.iter().any(|it| it.name == starts[0].0) {
            return None;
        }
        starts.iter().rev().find_map(|(start, rest)| {
            let mut named = clusters
                .iter()
                .filter(|it| it.label.as_ref() == Some(start));
            let only = named.next().filter(|_| named.next().is_none())?;
            Some(format!("#/{}{rest}", encode(&only.name)))
        })
    }

    /// The fragment that leads here.
    pub fn href(&self) -> String {
        let tail = |part: &Option<String>| {
            part.as_ref()
                .map(|part| format!("/{}", encode(part)))
                .unwrap_or_default()
        };
        let rest = match self {
            Self::Home => String::new(),
            Self::Explain => "!explain".into(),
            Self::Pods { .. } if self.lists_all() => format!("/{ALL_NAMESPACES}"),
            Self::Pods { namespace, .. } => tail(namespace),
            Self::Access { namespace, .. } => format!("/!access{}", tail(namespace)),
            Self::Watch { key, .. } => format!("/!watch{}", tail(key)),
            Self::Tool(page) => {
                let parts = [&page.tool, &page.namespace]
                    .into_iter()
                    .chain(&page.arguments);
                format!(
                    "/!{}",
                    parts.map(|part| encode(part)).collect::<Vec<_>>().join("/")
                )
            }
            Self::Shell(target) => format!(
                "/{}/{}{}",
                encode(&target.namespace),
                encode(&target.pod),
                tail(&target.container)
            ),
        };
        format!("#/{}{rest}", encode(self.cluster().unwrap_or_default()))
    }

    /// The cluster that it names.
    pub fn cluster(&self) -> Option<&str> {
        match self {
            Self::Home | Self::Explain => None,
            Self::Pods { cluster, .. }
            | Self::Access { cluster, .. }
            | Self::Watch { cluster, .. } => Some(cluster),
            Self::Tool(page) => Some(&page.cluster),
            Self::Shell(target) => Some(&target.cluster),
        }
    }

    /// The pods of `namespace`, or of [`ALL_NAMESPACES`].
    pub fn pods(cluster: &str, namespace: &str) -> Self {
        Self::Pods {
            cluster: cluster.into(),
            namespace: Some(namespace.into()),
        }
    }

    /// Whether it is the list of every namespace's pods.
    pub fn lists_all(&self) -> bool {
        matches!(self, Self::Pods { namespace: Some(it), .. } if it == ALL_NAMESPACES)
    }

    /// The one namespace that it names.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            _ if self.lists_all() => None,
            Self::Pods { namespace, .. } | Self::Access { namespace, .. } => namespace.as_deref(),
            Self::Tool(page) => Some(&page.namespace),
            Self::Shell(target) => Some(&target.namespace),
            _ => None,
        }
    }

    /// Whether it shows terminals.
    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Shell(_) | Self::Watch { .. })
    }
}

/// What a page shows of its subject, such as a filter: the part of a fragment after `?`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query(String);

impl From<String> for Query {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl Query {
    /// Those of `pairs` that have a value.
    pub fn of(pairs: &[(&str, &str)]) -> Self {
        let pairs = pairs.iter().filter(|(_, value)| !value.is_empty());
        let pairs = pairs.map(|(name, value)| format!("{name}={}", encode(value)));
        Self(Vec::from_iter(pairs).join("&").replace("%2F", "/"))
    }

    /// A fragment's path, and its query if it has one.
    pub fn split(fragment: &str) -> (&str, Option<Self>) {
        match fragment.split_once('?') {
            Some((path, query)) => (path, Some(Self(query.into()))),
            None => (fragment, None),
        }
    }

    /// The value of `name`, which is empty if it has none.
    pub fn get(&self, name: &str) -> String {
        let mut pairs = self.0.split('&').filter_map(|pair| pair.split_once('='));
        let found = pairs.find(|pair| pair.0 == name);
        found.map(|pair| decode(pair.1)).unwrap_or_default()
    }

    /// How it stands in a link.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The fragment that leads to `route`, with this query.
    pub fn link(&self, route: &Route) -> String {
        let mark = if self.is_empty() { "" } else { "?" };
        format!("{}{mark}{}", route.href(), self.0)
    }
}

fn decode(part: &str) -> String {
    percent_encoding::percent_decode_str(part)
        .decode_utf8_lossy()
        .into_owned()
}

#[cfg(test)]
mod tests {
    use porthole_fuzz::run;

    use super::*;

    #[test]
    fn a_link_may_use_the_contexts_own_name() {
        let clusters = [
            ("eks", "arn:aws:cluster/prod"),
            ("a", "eks"),
            ("b", "twin"),
            ("c", "twin"),
        ];
        let clusters = clusters.map(|(name, label)| {
            Rc::new(ClusterInfo {
                name: name.into(),
                label: Some(label.into()),
                ..ClusterInfo::default()
            })
        });
        let renamed = |fragment| Route::renamed(fragment, &clusters);
        assert_eq!(
            renamed("#/arn:aws:cluster/prod/ns/p").unwrap(),
            "#/eks/ns/p"
        );
        assert_eq!(renamed("#/arn%3Aaws%3Acluster%2Fprod").unwrap(), "#/eks");
        for fragment in ["", "#/eks/ns", "#/twin", "#/arn:aws:cluster/prod2"] {
            assert_eq!(renamed(fragment), None);
        }
    }

    #[test]
    fn links_survive_a_round_trip() {
        for link in [
            "#/",
            "#/!explain",
            "#/c",
            "#/c/ns",
            "#/c/*",
            "#/c/!access/ns",
            "#/c/!watch/k",
            "#/c/ns/p",
            "#/c/!logs/ns/a%3Db/app",
            "#/a%2Fb/ns/p/app",
        ] {
            assert_eq!(Route::parse(link).href(), link);
        }
    }

    #[test]
    fn a_query_holds_any_text_and_is_no_part_of_the_place() {
        let (route, text) = (Route::pods("c", "ns"), "a=b&c?/%2F é#");
        let link = Query::of(&[("x", text), ("none", "")]).link(&route);
        assert_eq!(Route::parse(&link), route);
        assert_eq!(Query::split(&link).1.unwrap().get("x"), text);
        assert!(!link.contains("none"));
    }

    #[test]
    fn a_link_names_a_container_and_nothing_more() {
        let target = Target {
            cluster: "c".into(),
            namespace: "ns".into(),
            pod: "p".into(),
            container: Some("app".into()),
        };
        assert_eq!(Route::parse("#c/ns/p/app/rm%20-rf/"), Route::Shell(target));
    }

    #[test]
    fn fuzz_any_fragment_has_a_plain_link_to_the_same_place() {
        let samples = [
            "#/!explain",
            "#/c/!watch/k",
            "#/c/!logs/ns/a%3Db/app",
            "#/c/ns/p/app",
        ];
        run(5000, |fuzzer| {
            let words = [
                "/",
                "!",
                "#",
                "%21",
                "%2F",
                "%ff",
                "!access",
                "<",
                "javascript:",
            ];
            let route = Route::parse(&fuzzer.text(&samples, &words));
            let href = route.href();
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "/!%-._~*".contains(c);
            assert!(href.strip_prefix("#/").unwrap().chars().all(is_plain));
            assert_eq!(Route::parse(&href), route);
        });
    }
}
