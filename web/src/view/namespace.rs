//! Choosing a namespace, for the pages that show one.

use porthole_console::Message;
use porthole_console::route::{ALL_NAMESPACES, Route};
use porthole_console::tools::namespaces::Namespaces;
use yew::prelude::*;

use super::parts::{bind, submit, value};
use super::tool::{PlaceProps, use_tool};
use super::use_app;

/// The form for the page of `place`, which starts anew with each cluster and namespace.
pub fn form(place: &PlaceProps) -> Html {
    let key = format!("{}/{}", place.context.cluster.name, place.namespace);
    html! { <NamespaceForm {key} ..place.clone() /> }
}

/// A namespace that can be typed, or chosen where the user may list them.
#[component]
fn NamespaceForm(PlaceProps { context, namespace }: &PlaceProps) -> Html {
    let ui = use_app();
    let listing = use_tool(context, true, (), |()| Namespaces::new(ui.gateway));
    let (listed, known) = (&listing.state().names, ui.host.state().known_namespaces());
    let names = if listed.is_empty() { &known } else { listed };
    let is_list = !matches!(ui.host.state().route, Route::Access { .. });
    let typed = use_state(|| namespace.clone());
    let input = use_node_ref();
    let source = input.clone();
    let choose: Callback<()> = ui.on(move |app| app.send(Message::NamespaceTyped(value(&source))));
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
            <datalist id="namespaces">
                if is_list && ui.gateway {
                    <option value={ALL_NAMESPACES}>{"All namespaces"}</option>
                }
                {for names.iter().map(|name| html! { <option value={name.clone()} /> })}
            </datalist>
        </form>
    }
}
