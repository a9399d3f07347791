//! The Access page: what this identity can do in a namespace.

use porthole_console::tools::access::{Access, Findings, Verdict};
use porthole_diagnosis::access::Rule;
use yew::prelude::*;

use super::diagnosis::{RoleView, diagnosis_card};
use super::explain::Explain;
use super::parts::{text, waiting};
use super::tool::{PlaceProps, use_tool};
use crate::jobs::ToolContext;

#[component]
pub fn AccessPage(props: &PlaceProps) -> Html {
    let (context, namespace) = (props.context.clone(), props.namespace.clone());
    let lead = format!("What {} can do in {namespace}.", context.user);
    let body = if context.api.is_direct() {
        let words = "Without a gateway the page cannot read the API server’s replies. Run kubectl auth can-i --list instead.";
        text("p", "hint", words)
    } else {
        html! { <Abilities {context} {namespace} /> }
    };
    html! {
        <div class="page stack">
            <div>{text("h1", "", "Access")}{text("p", "lead", lead)}</div>
            <div class="toolbar">{super::namespace::form(props)}</div>
            {body}
            <Explain />
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct AbilitiesProps {
    context: ToolContext,
    namespace: String,
}

#[component]
fn Abilities(AbilitiesProps { context, namespace }: &AbilitiesProps) -> Html {
    let access = use_tool(context, true, namespace.clone(), |namespace| {
        Access::new(&context.cluster.name, namespace)
    });
    match &access.state().found {
        None => waiting("Asking the cluster…"),
        Some(Err(diagnosis)) => diagnosis_card(diagnosis.clone()),
        Some(Ok(findings)) => findings_view(findings, &context.subject, namespace),
    }
}

fn findings_view(findings: &Findings, user: &str, namespace: &str) -> Html {
    let roles = (findings.abilities()).map(
        |(title, verdict)| html! { <RoleView {title} rights={verdict.role(user, namespace)} /> },
    );
    let rules = &findings.rules;
    let abilities = findings.abilities().map(|(name, verdict)| {
        let (class, verdict) = match verdict {
            Verdict::Allowed => ("state good", "Allowed".to_owned()),
            Verdict::OnlyNamedPods => ("state wait", "Only for the pods named below".to_owned()),
            Verdict::Needs(verbs, resource) => {
                let verbs = verbs.join(" and ");
                ("state bad", format!("Needs {verbs} on {resource}"))
            }
        };
        html! { <li>{text("strong", "", name)}{text("span", class, verdict)}</li> }
    });
    let row = |rule: &Rule| {
        let groups: Vec<_> = rule
            .groups
            .iter()
            .map(|group| if group.is_empty() { "core" } else { group })
            .collect();
        let cells = [
            [&rule.resources[..], &rule.paths].concat().join(", "),
            groups.join(", "),
            rule.names.join(", "),
            rule.verbs.join(", "),
        ];
        html! { <tr>{for cells.map(|cell| text("td", "", cell))}</tr> }
    };
    html! {
        <>
            <ul class="abilities">{for abilities}</ul>
            {for roles}
            <details class="card">
                <summary>{"All rules"}</summary>
                if rules.incomplete {
                    {text("p", "hint", "The cluster says that this list is incomplete: more may be allowed.")}
                }
                <table class="rules">
                    <thead><tr>{for ["Resources", "API groups", "Names", "Verbs"].map(|name| text("th", "", name))}</tr></thead>
                    <tbody>{for rules.rules.iter().map(row)}</tbody>
                </table>
            </details>
        </>
    }
}
