//! Sign-ins that arrive in the page's address: a provider's answer, and local
//! mode's link. Each holds a single-use code, which leaves the address at once.

use porthole_protocol::api::{ClusterInfo, SignInKind};
use serde_json::{Value, json};
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::spawn_local;
use web_sys::UrlSearchParams;

use super::{App, Refusal, kind};
use crate::host::{self, Keep};
use crate::route::Route;

impl App {
    /// Leaves for the provider of `cluster`. Behind a proxy it opens a new
    /// tab, in which the proxy asks for sign-in, and this one stays as it is.
    pub fn visit_provider(&self, cluster: &ClusterInfo) {
        if kind(cluster) == Some(SignInKind::Proxy) {
            host::window()
                .open_with_url_and_target_and_features(&self.host.base, "_blank", "noopener")
                .ok();
            return;
        }
        let (Some(app), cluster) = (self.this.upgrade(), cluster.clone()) else {
            return;
        };
        self.set_progress(&cluster, None);
        spawn_local(async move {
            let start = app.take_step(&cluster, "start", json!({"redirect": app.host.base}));
            match start.await {
                Ok(start) => {
                    let visit = json!([
                        start["state"],
                        start["verifier"],
                        cluster.name,
                        app.host.fragment()
                    ]);
                    app.host.store(Keep::ForTab, "visit", &visit);
                    // The Back button may show this very page again.
                    app.settle(&cluster, Ok(()));
                    app.leave_for(start["url"].as_str().unwrap_or_default());
                }
                Err(failure) => {
                    let refusal = Refusal::of(&app.anonymous(&cluster), failure).await;
                    app.settle(&cluster, Err(refusal));
                }
            }
        });
    }

    pub(super) fn leave_for(&self, url: &str) {
        self.grants.leaving.set(true);
        host::window().location().assign(url).ok();
    }

    /// Acts on the address that the page was opened at, or has been given.
    pub(super) fn follow_address(&self) {
        let search = host::window().location().search().unwrap_or_default();
        let query = UrlSearchParams::new_with_str(&search).ok();
        let get = |name: &str| query.as_ref()?.get(name);
        let fragment = self.host.fragment();
        if let Some(code) = fragment.strip_prefix("#launch=") {
            self.settle_at(&self.route().href());
            let mut clusters = self.cluster().into_iter().chain(&self.clusters);
            if let Some(cluster) = clusters.find(|cluster| kind(cluster) == Some(SignInKind::Local))
            {
                self.redeem(cluster, json!({"code": code}));
            }
        } else if let Some(state) = get("state").filter(|_| get("code").or(get("error")).is_some())
        {
            let visit: Value = self.host.load(Keep::ForTab, "visit").unwrap_or_default();
            self.host.forget(Keep::ForTab, "visit");
            self.settle_at(visit[3].as_str().unwrap_or_default());
            let asked = self
                .clusters
                .iter()
                .find(|cluster| visit[0] == *state && visit[2] == *cluster.name);
            match (asked, get("error")) {
                (None, _) => self.host.notify(
                    "That sign-in was not started in this browser tab, so it was ignored.".into(),
                ),
                (Some(cluster), Some(error)) => {
                    let words = format!(
                        "The provider did not sign you in: {}",
                        get("error_description").unwrap_or(error)
                    );
                    self.settle(cluster, Err(Refusal::Plain(words)));
                }
                (Some(cluster), None) => {
                    let body = json!({"code": get("code"), "iss": get("iss"), "verifier": visit[1], "redirect": self.host.base});
                    self.redeem(cluster, body);
                }
            }
        } else if let Some(link) = get("link") {
            // A sign-in proxy's redirects can lose the part after `#`, but not this.
            self.settle_at(&Route::parse(&link).href());
        } else {
            self.arrive(Route::parse(&fragment));
        }
    }

    /// Goes to `fragment`, and leaves nothing of the old address in the history.
    fn settle_at(&self, fragment: &str) {
        if let Ok(history) = host::window().history() {
            let address = format!("{}{fragment}", self.host.base);
            history
                .replace_state_with_url(&JsValue::NULL, "", Some(&address))
                .ok();
        }
        self.arrive(Route::parse(fragment));
    }

    fn redeem(&self, cluster: &ClusterInfo, body: Value) {
        let (Some(app), cluster) = (self.this.upgrade(), cluster.clone()) else {
            return;
        };
        self.set_progress(&cluster, None);
        spawn_local(async move {
            let result = app.obtain(&cluster, "finish", body).await;
            if let Some(account) = app.account_of(&cluster.name).filter(|_| result.is_ok()) {
                account.shared.set(true);
            }
            app.settle(&cluster, result);
        });
    }

    /// Shows how a step ended: on the sign-in page or, where there is none, as a notice.
    fn settle(&self, cluster: &ClusterInfo, result: Result<(), Refusal>) {
        self.rejoin(cluster);
        match (result, self.account_of(&cluster.name)) {
            (Ok(()), _) => {}
            (Err(refusal), None) => self.set_progress(cluster, Some(refusal)),
            (Err(refusal), Some(_)) => self.host.notify(refusal.summary()),
        }
    }
}
