//! The paste box: it explains other programs' errors, inside the browser.

use std::rc::Rc;

use porthole_diagnosis::{Code, Explanation, explain};
use yew::prelude::*;

use super::diagnosis::{diagnosis_card, grant_view, warnings};
use super::parts::{submit, text, value};
use crate::words;

#[derive(Properties, PartialEq)]
pub struct ExplainProps {
    /// Whether it is a page of its own.
    #[prop_or_default]
    pub alone: bool,
}

#[component]
pub fn Explain(props: &ExplainProps) -> Html {
    let area = use_node_ref();
    let result = use_state(|| None);
    let narrow = use_state(|| false);
    let shown = match &*result {
        None => Html::default(),
        Some(Ok(explanation)) => explanation_view(explanation, &narrow),
        Some(Err(why)) => {
            html! { <p class="problem" role="alert">{format!("That cannot be explained: {why}.")}</p> }
        }
    };
    let pasted = area.clone();
    html! {
        <section class="stack">
            <div>
                {text(if props.alone { "h1" } else { "h2" }, "", "Explain an error")}
                {text("p", "lead", "Paste a Forbidden message, a Status in JSON, or a whole log. It is read here in the browser, and sent nowhere.")}
            </div>
            <form class="stack" onsubmit={submit(move || result.set(Some(explain(&value(&pasted)))))}>
                <textarea ref={area} rows="5" aria-label="The error" spellcheck="false" autocomplete="off"
                    placeholder="Error from server (Forbidden): pods is forbidden: User \"dev\" cannot list resource \"pods\"…" />
                <div><button class="primary">{"Explain"}</button></div>
            </form>
            {shown}
        </section>
    }
}

/// The explanation of one line of a log.
pub fn explained(line: &str, narrow: &UseStateHandle<bool>) -> Html {
    match explain(line) {
        Ok(explanation) => explanation_view(&explanation, narrow),
        Err(why) => text("p", "problem", why.to_string()),
    }
}

fn explanation_view(explanation: &Explanation, narrow: &UseStateHandle<bool>) -> Html {
    let (denials, others): (Vec<_>, Vec<_>) = explanation.diagnoses.iter().partition(|diagnosis| {
        matches!(
            diagnosis.code,
            Code::RbacDenied | Code::ExecNeedsGet | Code::ExecNeedsCreate
        ) && explanation.grant.is_some()
    });
    html! {
        <>
            if let Some(grant) = &explanation.grant {
                <div class="card diagnosis">
                    <div role="alert">
                        {text("h2", "", format!("One fix for {}", words::count(denials.len(), "denial")))}
                        <ul>{for denials.iter().map(|denial| text("li", "", denial.summary.clone()))}</ul>
                    </div>
                    {warnings(&explanation.warnings)}
                    {for denials.iter().map(|denial| warnings(&denial.warnings))}
                    {grant_view(grant, narrow)}
                </div>
            }
            {for others.into_iter().map(|other| diagnosis_card(Rc::new(other.clone())))}
            if !explanation.unknown.is_empty() {
                <div class="card diagnosis" role="alert">
                    {text("h2", "", "Not understood")}
                    <pre class="said" tabindex="0">{explanation.unknown.join("\n")}</pre>
                    if explanation.unknown_left_out > 0 {
                        {text("p", "hint", format!("And {} more.", explanation.unknown_left_out))}
                    }
                </div>
            }
        </>
    }
}
