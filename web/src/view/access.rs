//! The Access page: what this identity can do in a namespace.

use std::rc::Rc;

use porthole_diagnosis::access::{Allowed, Review, Rule, Rules};
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::diagnosis::diagnosis_card;
use super::explain::Explain;
use super::namespace::{NamespaceForm, PlaceProps};
use super::parts::{text, until_cleanup, waiting};
use super::use_ui;
use crate::api::Api;
use crate::route::Route;

/// What people want to do, and the verbs and resource that each takes.
const ABILITIES: [(&str, &[&str], &str); 6] = [
    ("List pods", &["list"], "pods"),
    ("Read a pod", &["get"], "pods"),
    ("Open a shell", &["get", "create"], "pods/exec"),
    ("Read logs", &["get"], "pods/log"),
    ("Forward a port", &["get", "create"], "pods/portforward"),
    (
        "Add a debug container",
        &["patch"],
        "pods/ephemeralcontainers",
    ),
];

struct Findings {
    /// For each of [`ABILITIES`], the verbs that the API server denies.
    denied: Vec<Vec<&'static str>>,
    rules: Rules,
}

/// Rules are only a hint where a webhook decides, so each verb is asked about.
async fn find(api: &Api, namespace: &str) -> Result<Findings, Failure> {
    let unreadable = |body: &str| Failure::from_reply(200, None, body);
    let body = api.post(Rules::PATH, &Rules::body(namespace)).await?;
    let rules = Rules::parse(&body).ok_or_else(|| unreadable(&body))?;
    let mut denied = Vec::new();
    for (_, verbs, resource) in ABILITIES {
        let mut missing = Vec::new();
        for verb in verbs {
            let body = api
                .post(Review::PATH, &Review::body(verb, resource, namespace, ""))
                .await?;
            if !Review::parse(&body)
                .ok_or_else(|| unreadable(&body))?
                .allowed
            {
                missing.push(*verb);
            }
        }
        denied.push(missing);
    }
    Ok(Findings { denied, rules })
}

#[component]
pub fn Access(PlaceProps { account, namespace }: &PlaceProps) -> Html {
    let ui = use_ui();
    let found = use_state(|| None::<(Target, Result<Findings, Rc<Diagnosis>>)>);
    let (api, set_found) = (account.api(), found.setter());
    let place = Target {
        cluster: api.cluster.clone(),
        namespace: namespace.clone(),
        ..Target::default()
    };
    use_effect_with((place.clone(), api.token.clone()), move |(place, _)| {
        let place = place.clone();
        until_cleanup(async move {
            if api.is_direct() {
                return;
            }
            let result = match find(&api, &place.namespace).await {
                Ok(findings) => Ok(findings),
                Err(failure) => Err(Rc::new(
                    api.diagnose(failure, Action::SignIn, place.clone()).await,
                )),
            };
            set_found.set(Some((place, result)));
        })
    });
    let body = match found.as_ref().filter(|(asked, _)| *asked == place) {
        _ if !ui.gateway => text(
            "p",
            "hint",
            "Without a gateway the page cannot read the API server’s replies. Run kubectl auth can-i --list instead.",
        ),
        None => waiting("Asking the cluster…"),
        Some((_, Err(diagnosis))) => diagnosis_card(diagnosis.clone()),
        Some((_, Ok(findings))) => findings_view(findings),
    };
    let (app, cluster) = (ui.clone(), account.cluster.name.clone());
    let onchoose = move |namespace| {
        app.go(Route::Access {
            cluster: cluster.clone(),
            namespace: Some(namespace),
        })
    };
    html! {
        <div class="page stack">
            <div>{text("h1", "", "Access")}{text("p", "lead", format!("What {} can do in {namespace}.", account.name()))}</div>
            <div class="toolbar"><NamespaceForm key={format!("{}/{namespace}", account.api().cluster)} account={account.clone()} namespace={namespace.clone()} {onchoose} /></div>
            {body}
            <Explain />
        </div>
    }
}

fn findings_view(Findings { denied, rules }: &Findings) -> Html {
    let abilities = ABILITIES
        .iter()
        .zip(denied)
        .map(|((name, _, resource), missing)| {
            let by_name = missing
                .iter()
                .all(|verb| matches!(rules.allows(verb, resource), Allowed::Only(_)));
            let (class, verdict) = match missing.join(" and ") {
                verbs if verbs.is_empty() => ("state good", "Allowed".to_owned()),
                _ if by_name => ("state wait", "Only for the pods named below".to_owned()),
                verbs => ("state bad", format!("Needs {verbs} on {resource}")),
            };
            html! { <li>{text("strong", "", *name)}{text("span", class, verdict)}</li> }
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
