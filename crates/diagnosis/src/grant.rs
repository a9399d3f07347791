//! The smallest set of RBAC objects that lifts some denials.

use porthole_protocol::claims::service_account;
use porthole_protocol::target::is_name;
use serde::{Serialize, Serializer};

use crate::denial::Denial;
use crate::fix::Fix;
use crate::text::{add, list, quoted};

mod danger;
mod role;

use role::Role;

/// Missing permissions, each for the user who was denied it.
///
/// The methods take `only_this_object`: whether to limit each rule to the
/// objects that the denials named, where RBAC can.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MissingRights {
    needs: Vec<Denial>,
}

impl MissingRights {
    /// A grant of those of `denials` that can be granted, if any can.
    pub(crate) fn of(denials: impl IntoIterator<Item = Denial>) -> Option<Self> {
        let mut needs = Vec::new();
        for denial in denials.into_iter().filter(is_grantable) {
            add(&mut needs, denial);
        }
        (!needs.is_empty()).then_some(Self { needs })
    }

    /// What `user` needs for these verbs on core resources, which access reviews
    /// have denied in `namespace`. `name` is the object's, or empty.
    pub fn reviewed(
        user: &str,
        namespace: &str,
        name: &str,
        rights: &[(&str, &str)],
    ) -> Option<Self> {
        Self::of(rights.iter().map(|&(verb, resource)| Denial {
            user: user.into(),
            verb: verb.into(),
            group: String::new(),
            resource: resource.into(),
            namespace: namespace.into(),
            name: name.into(),
        }))
    }

    pub(crate) fn merged(grants: Vec<Self>) -> Option<Self> {
        Self::of(grants.into_iter().flat_map(|grant| grant.needs))
    }

    /// Whether `only_this_object` makes any difference.
    pub fn can_narrow(&self) -> bool {
        role::plan(&self.needs, true) != role::plan(&self.needs, false)
    }

    /// The Roles and their bindings, for `kubectl apply -f`.
    pub fn yaml(&self, only_this_object: bool) -> String {
        let roles = role::plan(&self.needs, only_this_object);
        roles
            .iter()
            .map(Role::yaml)
            .collect::<Vec<_>>()
            .join("---\n")
    }

    /// The shell commands that make the same objects as [`MissingRights::yaml`].
    pub fn commands(&self, only_this_object: bool) -> String {
        let roles = role::plan(&self.needs, only_this_object);
        roles.iter().map(Role::commands).collect()
    }

    /// The YAML, then the commands, then a way off each `default` account.
    pub fn fixes(&self, only_this_object: bool) -> Vec<Fix> {
        let users = self.users();
        let named: Vec<String> = users.iter().map(|user| quoted(user)).collect();
        let mut fixes = vec![
            Fix::new(&format!("Grant {} what is missing", list(&named)))
                .text("Have an administrator save this and run kubectl apply -f on it.")
                .snippet("yaml", &self.yaml(only_this_object)),
            Fix::new("Or make the same objects with kubectl")
                .shell(&self.commands(only_this_object)),
        ];
        for user in users {
            if let Some((namespace, "default")) = service_account(user) {
                fixes.extend(self.dedicated(user, namespace, only_this_object));
            }
        }
        fixes
    }

    /// What is dangerous about it.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for warning in self.needs.iter().flat_map(danger::of) {
            add(&mut warnings, warning);
        }
        warnings
    }

    fn users(&self) -> Vec<&str> {
        let mut users = Vec::new();
        for need in &self.needs {
            add(&mut users, need.user.as_str());
        }
        users
    }

    /// The same rights as `user`'s, for a new account in `namespace`.
    fn dedicated(&self, user: &str, namespace: &str, only_this_object: bool) -> [Fix; 2] {
        let mut needs = self.needs.clone();
        needs.retain(|need| need.user == user);
        let account = format!(
            "app-{}",
            role::digest(
                &Self {
                    needs: needs.clone()
                }
                .yaml(true)
            )
        );
        for need in &mut needs {
            need.user = format!("system:serviceaccount:{namespace}:{account}");
        }
        let yaml = format!(
            "apiVersion: v1\nkind: ServiceAccount\n{}---\n{}",
            role::metadata(&account, namespace),
            Self { needs }.yaml(only_this_object)
        );
        [
            Fix::new("Better: give the workload an account of its own")
                .text("Apply this instead, so that the namespace's other pods gain nothing.")
                .snippet("yaml", &yaml),
            Fix::new("Then run the workload as that account")
                .text("Set this in its Deployment, StatefulSet or Job; in a bare Pod, directly under spec.")
                .snippet(
                    "yaml",
                    &format!("spec:\n  template:\n    spec:\n      serviceAccountName: {account}"),
                ),
        ]
    }
}

/// Whether a rule for `denial` would mean just what it says. A wildcard would
/// mean more, and so would a comma on kubectl's command line.
fn is_grantable(denial: &Denial) -> bool {
    let plain = |text: &str| {
        let fits = |c: char| c.is_ascii_alphanumeric() || "-_./:".contains(c);
        text.chars().all(fits)
    };
    let Denial {
        user,
        verb,
        group,
        resource,
        namespace,
        name,
    } = denial;
    let is_admin = matches!(
        (verb.as_str(), name.as_str()),
        ("impersonate", "system:masters") | ("bind", "cluster-admin")
    );
    !denial.is_anonymous()
        && !is_admin
        && [user, verb, resource].iter().all(|part| !part.is_empty())
        && [verb, group, resource].iter().all(|part| plain(part))
        && (namespace.is_empty() || is_name(namespace))
}

impl Serialize for MissingRights {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Form {
            commands: String,
            yaml: String,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Forms {
            commands: String,
            only_this_object: Option<Form>,
            yaml: String,
        }
        let form = |narrow| Form {
            commands: self.commands(narrow),
            yaml: self.yaml(narrow),
        };
        let Form { commands, yaml } = form(false);
        let forms = Forms {
            commands,
            only_this_object: self.can_narrow().then(|| form(true)),
            yaml,
        };
        forms.serialize(serializer)
    }
}
