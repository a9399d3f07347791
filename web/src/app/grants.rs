//! Shared sign-ins: one token, kept fresh, for all the clusters that the
//! configuration lets share it.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use gloo_timers::callback::Interval;
use gloo_timers::future::TimeoutFuture;
use porthole_protocol::api::{ClusterInfo, PROXY_TOKEN, SIGN_IN_PATH, SignInInfo, SignInKind};
use porthole_protocol::failure::{self, Failure};
use porthole_protocol::token::BearerToken;
use serde_json::{Value, json};
use wasm_bindgen_futures::spawn_local;

use super::{App, Refusal};
use crate::account::{Account, identify};
use crate::api::Api;
use crate::host::{self, Host, Keep};

/// How long after a failed renewal the next is tried, in seconds.
const RETRY: i64 = 5;

/// One sign-in's tokens.
#[derive(Clone)]
pub struct Grant {
    name: String,
    pub(super) token: BearerToken,
    refresh: Option<String>,
    /// When to renew it, if it can be.
    due: Option<i64>,
    /// Whether only the user can renew it now.
    pub lapsed: bool,
    busy: bool,
}

impl Grant {
    /// From the gateway's reply, or from storage.
    fn read(name: &str, json: &Value) -> Option<Self> {
        let refresh = json["refresh"].as_str().map(str::to_owned);
        let token = BearerToken::new(json["token"].as_str()?).ok()?;
        let can_renew = refresh.is_some() || token.reveal().starts_with(PROXY_TOKEN);
        let due = json["renewIn"].as_i64().map(|wait| host::now() + wait);
        Some(Self {
            name: name.into(),
            due: due.or(json["due"].as_i64()).filter(|_| can_renew),
            token,
            refresh,
            lapsed: false,
            busy: false,
        })
    }

    fn stored(&self) -> Value {
        let (name, token) = (&self.name, self.token.reveal());
        json!({"name": name, "token": token, "refresh": self.refresh, "due": self.due})
    }

    /// Whether it will be renewed with no help from the user.
    pub fn renews_itself(&self) -> bool {
        self.due.is_some() && !self.lapsed
    }
}

/// The app's shared sign-ins.
pub(super) struct Grants {
    all: RefCell<Vec<Grant>>,
    /// Whether the page is on its way to a provider.
    pub leaving: Cell<bool>,
    _clock: Interval,
}

impl Grants {
    pub fn restore(app: &Weak<App>, host: &Host) -> Self {
        let stored: Value = host.load(Keep::ForTab, "grants").unwrap_or_default();
        let read = |json: &Value| Grant::read(json["name"].as_str()?, json);
        let ticking = app.clone();
        Self {
            all: RefCell::new(
                crate::json::items(&stored)
                    .iter()
                    .filter_map(read)
                    .collect(),
            ),
            leaving: Cell::default(),
            _clock: Interval::new(1000, move || {
                drop(ticking.upgrade().inspect(|app| app.renew_grants()))
            }),
        }
    }
}

impl App {
    /// The tokens of the sign-in that `cluster` shares.
    pub fn grant(&self, cluster: &ClusterInfo) -> Option<Grant> {
        let name = &cluster.sign_in.as_ref()?.name;
        self.grants
            .all
            .borrow()
            .iter()
            .find(|grant| grant.name == *name)
            .cloned()
    }

    /// Whether there is anything to sign out of.
    pub fn holds_tokens(&self) -> bool {
        !self.accounts().is_empty() || !self.grants.all.borrow().is_empty()
    }

    /// A way to the gateway that holds no secret.
    pub fn anonymous(&self, cluster: &ClusterInfo) -> Api {
        let token = BearerToken::new(PROXY_TOKEN).expect("it is printable");
        Api::new(self.host.clone(), cluster.name.clone(), None, token)
    }

    /// Takes one step of the sign-in of `cluster`.
    pub(super) async fn take_step(
        &self,
        cluster: &ClusterInfo,
        step: &str,
        body: Value,
    ) -> Result<Value, Failure> {
        let name = cluster.sign_in.as_ref().map_or("", |sign_in| &sign_in.name);
        let path = format!("{}/{name}/{step}", &SIGN_IN_PATH[1..]);
        let reply = self
            .anonymous(cluster)
            .post(&path, &body.to_string())
            .await?;
        Ok(serde_json::from_str(&reply).unwrap_or_default())
    }

    /// Takes a step that gives tokens, and keeps them.
    pub(super) async fn obtain(
        &self,
        cluster: &ClusterInfo,
        step: &str,
        body: Value,
    ) -> Result<(), Refusal> {
        match self.take_step(cluster, step, body).await {
            Ok(reply) => {
                self.keep(cluster, &reply);
                Ok(())
            }
            Err(failure) => Err(Refusal::of(&self.anonymous(cluster), failure).await),
        }
    }

    /// Makes the tokens in `reply` those of the sign-in of `cluster`.
    pub(super) fn keep(&self, cluster: &ClusterInfo, reply: &Value) {
        let name = cluster.sign_in.as_ref().map_or("", |sign_in| &sign_in.name);
        self.change_grants(|all| {
            all.retain(|old| old.name != name);
            all.extend(Grant::read(name, reply));
        });
        self.renew_grants();
    }

    fn change_grants(&self, act: impl FnOnce(&mut Vec<Grant>)) {
        let mut all = self.grants.all.borrow_mut();
        act(&mut all);
        match all.is_empty() {
            true => self.host.forget(Keep::ForTab, "grants"),
            false => self.host.store(
                Keep::ForTab,
                "grants",
                &all.iter().map(Grant::stored).collect::<Value>(),
            ),
        }
        drop(all);
        self.host.changed();
    }

    /// Renews the grants that are due, and brings accounts up to date with theirs.
    fn renew_grants(&self) {
        for cluster in &self.clusters {
            let (Some(grant), Some(app)) = (self.grant(cluster), self.this.upgrade()) else {
                continue;
            };
            let is_behind =
                |account: &Rc<Account>| account.shared.get() && account.api().token != grant.token;
            if let Some(account) = self.account_of(&cluster.name).filter(is_behind)
                && !account.renewing.replace(true)
            {
                spawn_local(app.clone().follow(account, grant.token.clone()));
            }
            if !grant.busy && grant.due.is_some_and(|due| due <= host::now()) {
                self.change_grant(&grant, &|grant| grant.busy = true);
                spawn_local(app.refresh(cluster.clone(), grant));
            }
        }
    }

    /// Changes `grant`, unless it has been replaced or given up.
    fn change_grant(&self, grant: &Grant, act: &dyn Fn(&mut Grant)) {
        let is_it = |each: &&mut Grant| each.name == grant.name && each.token == grant.token;
        self.change_grants(|all| all.iter_mut().filter(is_it).for_each(act));
    }

    async fn refresh(self: Rc<Self>, cluster: ClusterInfo, old: Grant) {
        let reply = self
            .take_step(&cluster, "refresh", json!({"refresh": old.refresh}))
            .await;
        let (due, lapsed) = match reply.as_ref().map(|reply| Grant::read(&old.name, reply)) {
            Ok(Some(new)) => {
                self.change_grant(&old, &|grant| *grant = new.clone());
                return self.renew_grants();
            }
            Err(Failure::Gateway {
                code: failure::Refusal::ProviderRefused,
                ..
            }) => (None, true),
            Err(
                Failure::Proxy { status: ..500, .. }
                | Failure::Gateway {
                    code: failure::Refusal::ProxyTokenMissing,
                    ..
                },
            ) => (Some(RETRY), true),
            _ => (Some(RETRY), old.lapsed),
        };
        let due = due.map(|wait| host::now() + wait);
        self.change_grant(&old, &|grant| {
            (grant.due, grant.lapsed, grant.busy) = (due, lapsed, false)
        });
    }

    /// Gives `account` a new token. If that is someone else's, the account
    /// ends instead, and the cluster is joined afresh when it is next shown.
    /// While the cluster does not say whose it is, the account keeps its old one.
    async fn follow(self: Rc<Self>, account: Rc<Account>, token: BearerToken) {
        let api = Api::new(self.host.clone(), account.cluster.name.clone(), None, token);
        let user = identify(&api).await;
        if user.is_err() {
            TimeoutFuture::new(RETRY as u32 * 1000).await;
        }
        account.renewing.set(false);
        let Ok(user) = user else {
            return;
        };
        if self.account_of(&api.cluster).as_ref() != Some(&account) || !account.shared.get() {
            return;
        }
        if user != account.user {
            self.host.notify(format!(
                "You are no longer signed in to {} as {}, so those shells were closed.",
                account.cluster.title(),
                account.name()
            ));
            self.go(self.pods_route());
            self.end(&account).await.ok();
        } else {
            account.renew(api);
            self.store_accounts();
            self.host.changed();
        }
    }

    /// Forgets the tokens of the sign-in of `cluster`, and gives them with it.
    pub(super) fn give_up<'a>(
        &self,
        cluster: &'a ClusterInfo,
    ) -> Option<(&'a SignInInfo, Option<String>)> {
        self.joining.pause();
        let grant = self.grant(cluster)?;
        self.change_grants(|all| all.retain(|other| other.name != grant.name));
        Some((cluster.sign_in.as_ref()?, grant.refresh))
    }
}

/// How the sign-in of `cluster` gives tokens, if it has one.
pub fn kind(cluster: &ClusterInfo) -> Option<SignInKind> {
    Some(cluster.sign_in.as_ref()?.kind)
}
