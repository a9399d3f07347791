//! The requests that signing in takes.

use std::rc::Rc;

use gloo_timers::future::TimeoutFuture;
use porthole_console::Message;
use porthole_console::account::ClusterToken;
use porthole_console::effect::SignInStep;
use porthole_console::message::SignInMessage;
use porthole_console::sign_in::Purpose;
use porthole_console::tools::Request;
use porthole_diagnosis::Action;
use porthole_protocol::api::ownership::{self, Call};
use porthole_protocol::api::{Health, PROXY_TOKEN, SIGN_IN_PATH};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;
use serde::de::DeserializeOwned;
use wasm_bindgen_futures::spawn_local;

use super::App;
use super::other_tabs::Turn;
use crate::account::identify;
use crate::api::Api;
use crate::embedder::json;
use crate::{host, on_demand};

/// How long a refresh keeps its turn after its answer, for that to reach the other tabs.
const NEWS_WAIT_MS: u32 = 500;

impl App {
    /// The way to use `token`.
    pub(super) fn api_for(&self, token: ClusterToken) -> Api {
        let checked = self.resources.borrow().checked.clone();
        let is_it = |api: &Api| api.cluster == token.cluster && api.token == token.token;
        (checked.filter(is_it)).unwrap_or_else(|| {
            Api::new(self.host.clone(), token.cluster, token.server, token.token)
        })
    }

    pub(super) fn read_document(
        &self,
        cluster: String,
        contexts: [String; 2],
        text: String,
        server: Option<String>,
        purpose: Purpose,
    ) {
        let host = self.host.clone();
        spawn_local(async move {
            let token = on_demand::read_paste(&text, &[&contexts[0], &contexts[1]]).await;
            let read = SignInMessage::DocumentRead {
                token,
                server,
                purpose,
            };
            host.send(Message::SignIn(cluster, read));
        });
    }

    pub(super) fn check_cluster(&self, name: String) {
        let api = self.api_for(ClusterToken::anonymous(&name));
        spawn_local(async move {
            let request = Request::get(format!("api/clusters/{name}/health"));
            let health = read::<Health>(api.request(&request).await);
            let reachable = health.ok().map(|health| health.reachable);
            api.host.send(Message::ClusterChecked(name, reachable));
        });
    }

    pub(super) fn identify(self: &Rc<Self>, token: ClusterToken, purpose: Purpose) {
        let (app, api) = (Rc::downgrade(self), self.api_for(token.clone()));
        spawn_local(async move {
            let (user, mut personal) = (identify(&api).await, None);
            if user.is_ok()
                && purpose == Purpose::Join
                && api.token.reveal().starts_with(PROXY_TOKEN)
            {
                let (cluster, action) = (api.cluster.clone(), ownership::Action::Find);
                let found = super::ownership::ask(&api, &Call { cluster, action }).await;
                personal = found.ok().flatten();
            }
            let Some(app) = app.upgrade() else { return };
            let cluster = token.cluster.clone();
            let identified = SignInMessage::Identified {
                token,
                purpose,
                user,
                secret: host::random(),
                personal,
            };
            app.resources.borrow_mut().checked = Some(api);
            app.send(Message::SignIn(cluster, identified));
            app.resources.borrow_mut().checked = None;
        });
    }

    /// Takes a step of the sign-in called `name`.
    pub(super) fn take_step(&self, cluster: String, name: String, step: SignInStep) {
        let api = self.api_for(ClusterToken::anonymous(&cluster));
        let (route, body) = match &step {
            SignInStep::Start(request) => ("start", json(request)),
            SignInStep::Finish(request) => ("finish", json(request)),
            SignInStep::Refresh(request, _) => ("refresh", json(request)),
            SignInStep::Revoke(request) => ("revoke", json(request)),
        };
        spawn_local(async move {
            let path = format!("{}/{name}/{route}", &SIGN_IN_PATH[1..]);
            let spends =
                matches!(&step, SignInStep::Refresh(it, Purpose::Renew(_)) if it.refresh.is_some());
            let turn = match spends {
                true => Some(Turn::take(&api.host.url(&path)).await),
                false => None,
            };
            let reply = match turn {
                Some(None) => Err(Failure::Network {
                    message: "another tab is renewing the token".into(),
                }),
                _ => api.post(&path, &body).await,
            };
            let answer = match step {
                SignInStep::Start(_) => SignInMessage::Started(read(reply)),
                SignInStep::Finish(_) => SignInMessage::Tokens(Purpose::Redirect, read(reply)),
                SignInStep::Refresh(_, purpose) => SignInMessage::Tokens(purpose, read(reply)),
                SignInStep::Revoke(_) => return api.host.send(Message::Revoked(reply.is_ok())),
            };
            api.host.send(Message::SignIn(cluster, answer));
            if turn.is_some() {
                TimeoutFuture::new(NEWS_WAIT_MS).await;
            }
        });
    }

    pub(super) fn diagnose_sign_in(&self, token: ClusterToken, purpose: Purpose, failure: Failure) {
        let api = self.api_for(token);
        let target = Target {
            cluster: api.cluster.clone(),
            ..Target::default()
        };
        spawn_local(async move {
            let diagnosis = Rc::new(api.diagnose(failure, Action::SignIn, target).await);
            let answer = SignInMessage::Diagnosed(purpose, diagnosis);
            api.host.send(Message::SignIn(api.cluster.clone(), answer));
        });
    }
}

/// A reply that cannot be read is not quoted, since it may hold tokens.
pub fn read<T: DeserializeOwned>(reply: Result<String, Failure>) -> Result<T, Failure> {
    serde_json::from_str(&reply?).map_err(|_| Failure::Network {
        message: "the gateway’s answer cannot be read".into(),
    })
}
