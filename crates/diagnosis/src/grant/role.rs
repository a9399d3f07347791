//! One Role and its binding, written both as YAML and as kubectl commands.

use porthole_protocol::claims::service_account;
use porthole_protocol::paste::shell_quote;
use porthole_protocol::target::is_name;

use super::danger::is_escalating;
use crate::denial::Denial;
use crate::text::{add, is_hidden, quoted};

const RBAC: &str = "rbac.authorization.k8s.io";

/// The verbs that `kubectl create role` takes for any resource.
const VERBS: [&str; 8] = [
    "get",
    "list",
    "watch",
    "create",
    "update",
    "patch",
    "delete",
    "deletecollection",
];

/// What one user is missing in one namespace, or at the cluster scope.
#[derive(PartialEq)]
pub(super) struct Role<'a> {
    user: &'a str,
    namespace: &'a str,
    rules: Vec<Rule<'a>>,
}

#[derive(PartialEq)]
struct Rule<'a> {
    /// A denial that gives the group and the resource.
    on: &'a Denial,
    /// The one object that the rule is limited to.
    name: Option<&'a str>,
    verbs: Vec<&'a str>,
}

/// Sorts `needs` into roles and rules.
pub(super) fn plan(needs: &[Denial], only_this_object: bool) -> Vec<Role<'_>> {
    let mut roles: Vec<Role> = Vec::new();
    for need in needs {
        let (user, namespace) = (need.user.as_str(), need.namespace.as_str());
        let role = entry(
            &mut roles,
            |role| role.user == user && role.namespace == namespace,
            Role {
                user,
                namespace,
                rules: Vec::new(),
            },
        );
        let name = limit(need, only_this_object);
        let rule = entry(
            &mut role.rules,
            |rule| {
                rule.on.group == need.group
                    && rule.on.resource == need.resource
                    && rule.name == name
            },
            Rule {
                on: need,
                name,
                verbs: Vec::new(),
            },
        );
        add(&mut rule.verbs, &need.verb);
    }
    roles
}

fn entry<T>(items: &mut Vec<T>, is: impl Fn(&T) -> bool, new: T) -> &mut T {
    let index = items.iter().position(is).unwrap_or_else(|| {
        items.push(new);
        items.len() - 1
    });
    &mut items[index]
}

/// The object to limit the rule for `need` to.
fn limit(need: &Denial, only_this_object: bool) -> Option<&str> {
    let limited = match need.verb.as_str() {
        _ if is_escalating(need) => true,
        // On a whole collection these carry no name that a rule could match.
        "create" | "list" | "watch" | "deletecollection" if !need.resource.contains('/') => false,
        _ => only_this_object,
    };
    Some(need.name.as_str()).filter(|name| limited && !name.is_empty())
}

impl Rule<'_> {
    /// The rule's keys and their lists, in JSON that is also YAML.
    fn fields(&self) -> Vec<(&'static str, String)> {
        let list = |items: &[&str]| {
            let items: Vec<String> = items.iter().map(|item| quoted(item)).collect();
            format!("[{}]", items.join(", "))
        };
        let mut fields = Vec::new();
        if self.on.is_path() {
            fields.push(("nonResourceURLs", list(&[&self.on.resource])));
        } else {
            fields.push(("apiGroups", list(&[&self.on.group])));
            fields.push(("resources", list(&[&self.on.resource])));
        }
        fields.extend(self.name.map(|name| ("resourceNames", list(&[name]))));
        fields.push(("verbs", list(&self.verbs)));
        fields
    }

    /// The rule as flags of `kubectl create role`, if that accepts it.
    fn flags(&self) -> Option<String> {
        let mut flags = format!("--verb={}", self.verbs.join(","));
        if self.on.is_path() {
            flags += &format!(" --non-resource-url={}", self.on.resource);
            return (self.verbs == ["get"]).then_some(flags);
        }
        flags += &format!(" --resource={}", self.on.kubectl_resource());
        if let Some(name) = self.name {
            flags += &format!(" --resource-name={}", argument(name)?);
        }
        let known = self.verbs.iter().all(|verb| VERBS.contains(verb));
        known.then_some(flags)
    }
}

impl Role<'_> {
    pub fn yaml(&self) -> String {
        format!("{}---\n{}", self.role_yaml(), self.binding_yaml())
    }

    /// `kubectl create role` makes one rule, so the others are patched in.
    pub fn commands(&self) -> String {
        let kind = self.kind().to_ascii_lowercase();
        let name = self.name();
        let object = match self.namespace {
            "" => name.clone(),
            namespace => format!("{name} -n {namespace}"),
        };
        let from_yaml = |yaml| format!("kubectl create -f - <<'EOF'\n{yaml}EOF\n");
        let mut out = String::new();
        if let Some(flags) = self.rules[0].flags() {
            out += &format!("kubectl create {kind} {object} {flags}\n");
            for rule in &self.rules[1..] {
                let fields = rule.fields().into_iter();
                let fields: Vec<_> = fields
                    .map(|(key, list)| format!("\"{key}\": {list}"))
                    .collect();
                let patch = format!(
                    r#"[{{"op": "add", "path": "/rules/-", "value": {{{}}}}}]"#,
                    fields.join(", ")
                );
                let patch = shell_quote(&patch);
                out += &format!("kubectl patch {kind} {object} --type=json -p {patch}\n");
            }
        } else {
            out += &from_yaml(self.role_yaml());
        }
        let subject = match self.account() {
            Some((namespace, account)) => Some(format!("--serviceaccount={namespace}:{account}")),
            None => argument(self.user).map(|user| format!("--user={user}")),
        };
        out + &match subject {
            Some(subject) => {
                format!("kubectl create {kind}binding {object} --{kind}={name} {subject}\n")
            }
            None => from_yaml(self.binding_yaml()),
        }
    }

    fn kind(&self) -> &'static str {
        if self.namespace.is_empty() {
            "ClusterRole"
        } else {
            "Role"
        }
    }

    fn account(&self) -> Option<(&str, &str)> {
        service_account(self.user).filter(|(namespace, name)| is_name(namespace) && is_name(name))
    }

    /// The name ends in a digest of the user and the rules, so that one fix
    /// never replaces the objects of another.
    fn name(&self) -> String {
        let who = self.account().map_or(self.user, |(_, name)| name);
        let what = match self.rules.as_slice() {
            [only] => only.on.resource.as_str(),
            _ => "access",
        };
        let mut name = String::new();
        for part in [who, what] {
            let part = &part[..part.floor_char_boundary(26)];
            let words = part.split(|c: char| !c.is_ascii_alphanumeric());
            for word in words.filter(|word| !word.is_empty()) {
                name += &word.to_ascii_lowercase();
                name.push('-');
            }
        }
        name + &digest(&format!("{}\n{}", self.user, self.rules_yaml()))
    }

    fn rules_yaml(&self) -> String {
        let mut out = String::new();
        for rule in &self.rules {
            for (index, (key, list)) in rule.fields().iter().enumerate() {
                let dash = if index == 0 { '-' } else { ' ' };
                out += &format!("  {dash} {key}: {list}\n");
            }
        }
        out
    }

    fn role_yaml(&self) -> String {
        format!(
            "apiVersion: {RBAC}/v1\nkind: {}\n{}rules:\n{}",
            self.kind(),
            metadata(&self.name(), self.namespace),
            self.rules_yaml()
        )
    }

    fn binding_yaml(&self) -> String {
        let subject = match self.account() {
            Some((namespace, name)) => format!(
                "ServiceAccount\n    name: {}\n    namespace: {}",
                scalar(name),
                scalar(namespace)
            ),
            None => format!(
                "User\n    apiGroup: {RBAC}\n    name: {}",
                scalar(self.user)
            ),
        };
        let (kind, name) = (self.kind(), self.name());
        format!(
            "apiVersion: {RBAC}/v1\nkind: {kind}Binding\n{}\
             roleRef:\n  apiGroup: {RBAC}\n  kind: {kind}\n  name: {}\n\
             subjects:\n  - kind: {subject}\n",
            metadata(&name, self.namespace),
            scalar(&name)
        )
    }
}

pub(super) fn metadata(name: &str, namespace: &str) -> String {
    let mut out = format!("metadata:\n  name: {}\n", scalar(name));
    if !namespace.is_empty() {
        out += &format!("  namespace: {}\n", scalar(namespace));
    }
    out
}

/// FNV-1a in hex. It keeps names apart, and guards nothing.
pub(super) fn digest(text: &str) -> String {
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    });
    format!("{hash:08x}")
}

/// `text` as a YAML value, bare only where no YAML version reads another type.
fn scalar(text: &str) -> String {
    let keywords = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    if is_name(text) && text.starts_with(char::is_alphabetic) && !keywords.contains(&text) {
        text.to_owned()
    } else {
        quoted(text)
    }
}

/// `text` as a shell word, unless it could not be shown or copied as one.
fn argument(text: &str) -> Option<String> {
    (!text.contains(is_hidden)).then(|| shell_quote(text))
}
