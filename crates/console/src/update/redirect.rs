//! Sign-ins that arrive in the page's address: a provider's answer, and local
//! mode's link. Each holds a single-use code, which leaves the address at once.

use porthole_protocol::api::sign_in::{Finish, Start, Started};
use porthole_protocol::api::{ClusterInfo, SignInKind};
use serde::{Deserialize, Serialize};

use crate::effect::{Effect, History, SignInStep};
use crate::message::Address;
use crate::route::Route;
use crate::sign_in::{Progress, Purpose, SignInError, kind};
use crate::state::{Cause, Console};
use crate::storage::Key;

/// What the page keeps while it is at a provider: the state, the verifier, the
/// cluster, the fragment to return to, and whether it is only to finish a sign-out.
#[derive(Default, Serialize, Deserialize)]
struct Visit(String, String, String, String, #[serde(default)] bool);

impl Console {
    /// Leaves for the provider of `cluster`. Behind a proxy it opens a new
    /// tab, in which the proxy asks for sign-in, and this one stays as it is.
    pub(super) fn visit_provider(&mut self, cluster: &ClusterInfo) {
        let redirect = self.base.clone();
        if kind(cluster) == Some(SignInKind::Proxy) {
            return self.emit(Effect::OpenTab(redirect));
        }
        self.set_join(cluster, Some(Progress::Busy));
        self.take_step(cluster, SignInStep::Start(Start { redirect }));
    }

    pub(super) fn leave_for_provider(&mut self, cluster: &ClusterInfo, started: Started) {
        let (name, fragment) = (cluster.name.clone(), self.fragment.clone());
        let finishes = self.is_finishing_sign_out();
        let visit = Visit(started.state, started.verifier, name, fragment, finishes);
        self.store(Key::Visit, &visit);
        // The Back button may show this very page again.
        self.set_join(cluster, None);
        self.leave_for(started.url);
    }

    pub(super) fn leave_for(&mut self, url: String) {
        self.leaving = true;
        self.emit(Effect::LeaveFor(url));
    }

    /// Acts on the address that the page was opened at, or has been given.
    pub(super) fn follow_address(&mut self, address: Address) {
        let is_answer = address.get("code").or(address.get("error")).is_some();
        if let Some(code) = address.fragment.strip_prefix("#launch=") {
            self.settle_at(self.route.href());
            let mut clusters = self.cluster().into_iter().chain(&self.clusters);
            let local = clusters.find(|cluster| kind(cluster) == Some(SignInKind::Local));
            if let Some(cluster) = local.cloned() {
                let finish = Finish {
                    code: code.into(),
                    ..Finish::default()
                };
                self.redeem(&cluster, finish);
            }
        } else if is_answer && address.get("state").is_some() {
            self.return_from_provider(&address);
        } else if let Some(link) = address.get("link") {
            // A sign-in proxy's redirects can lose the part after `#`, but not this.
            self.take_query(link);
            self.settle_at(Route::parse(link).href());
        } else if let Some(fragment) = Route::renamed(&address.fragment, &self.clusters) {
            self.set_address(fragment.clone(), History::Replace);
            self.take_query(&fragment);
            self.arrive(Route::parse(&fragment));
        } else {
            self.take_query(&address.fragment);
            self.fragment = address.fragment;
            self.arrive(Route::parse(&self.fragment));
        }
    }

    fn return_from_provider(&mut self, address: &Address) {
        let Visit(state, verifier, cluster, fragment, finishes) =
            self.storage.load(Key::Visit).unwrap_or_default();
        self.store_text(Key::Visit, None);
        self.settle_at(fragment);
        let asked = self.cluster_named(&cluster).cloned();
        let Some(cluster) = asked.filter(|_| address.get("state") == Some(&state)) else {
            let words = "That sign-in was not started in this browser tab, so it was ignored.";
            return self.notify_while(Cause::SignIn, words.into());
        };
        if finishes {
            self.ask_to_finish(&cluster);
        }
        if let Some(error) = address.get("error") {
            let why = address.get("error_description").unwrap_or(error);
            let error = SignInError::Plain(format!("The provider did not sign you in: {why}"));
            return self.sign_in_failed(&cluster, &Purpose::Redirect, error);
        }
        let finish = Finish {
            code: address.get("code").unwrap_or_default().into(),
            iss: address.get("iss").map(Into::into),
            verifier,
            redirect: self.base.clone(),
        };
        self.redeem(&cluster, finish);
    }

    /// Goes to `fragment`, and leaves nothing of the old address in the history.
    fn settle_at(&mut self, fragment: String) {
        let route = Route::parse(&fragment);
        self.set_address(fragment, History::ReplaceWhole);
        self.arrive(route);
    }

    fn redeem(&mut self, cluster: &ClusterInfo, finish: Finish) {
        self.set_join(cluster, Some(Progress::Busy));
        self.take_step(cluster, SignInStep::Finish(finish));
    }
}
