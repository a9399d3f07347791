//! Choosing a namespace, for the pages that show one.

use std::rc::Rc;

use porthole_console::Message;
use porthole_protocol::target::is_name;
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::parts::{bind, submit, value};
use super::use_app;
use crate::account::Account;
use crate::pods;

#[derive(Properties, PartialEq)]
pub struct NamespaceProps {
    pub account: Rc<Account>,
    pub namespace: String,
    pub onchoose: Callback<String>,
}

/// A namespace that can be typed, or chosen where the user may list them.
#[component]
pub fn NamespaceForm(
    NamespaceProps {
        account,
        namespace,
        onchoose,
    }: &NamespaceProps,
) -> Html {
    let ui = use_app();
    let names = use_state(Vec::new);
    let typed = use_state(|| namespace.clone());
    let input = use_node_ref();
    let (api, set_names) = (account.api(), names.setter());
    use_effect_with((), move |()| {
        if !api.is_direct() {
            spawn_local(
                async move { set_names.set(pods::namespaces(&api).await.unwrap_or_default()) },
            );
        }
    });
    let (account, current, onchoose, source) = (
        account.clone(),
        namespace.clone(),
        onchoose.clone(),
        input.clone(),
    );
    let choose = Callback::from(move |()| {
        let name = value(&source).trim().to_ascii_lowercase();
        if is_name(&name) && name != current {
            ui.send(Message::NamespaceChosen(account.id, name.clone()));
            onchoose.emit(name);
        } else if !is_name(&name) && !name.is_empty() {
            ui.host.notify(format!(
                "“{name}” cannot be a namespace: those have only letters, digits and hyphens."
            ));
        }
    });
    // The browser offers only the names that fit the text, so that is cleared on focus.
    let (clear, restore, shown) = (typed.setter(), typed.setter(), namespace.clone());
    html! {
        <form onchange={choose.reform(|_| ())} onsubmit={submit(move || choose.emit(()))}>
            <label class="field">
                {"Namespace"}
                <input ref={input} list="namespaces" value={(*typed).clone()} placeholder={namespace.clone()} oninput={bind(&typed)}
                    onfocus={move |_| clear.set(String::new())} onblur={move |_| restore.set(shown.clone())}
                    spellcheck="false" autocapitalize="off" autocomplete="off" />
            </label>
            <datalist id="namespaces">{for names.iter().map(|name| html! { <option value={name.clone()} /> })}</datalist>
        </form>
    }
}
