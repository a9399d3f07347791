//! The Ports tool's calls to the gateway, and what it keeps of the replies.

use std::cell::RefCell;
use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::Target;
use serde_json::{Value, json};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use crate::account::Account;
use crate::json::parse;
use crate::{host, words};

const RESOURCE: &str = "pods/portforward";

pub enum Problem {
    Plain(String),
    Diagnosed(Rc<Diagnosis>),
}

#[derive(Default)]
pub struct State {
    /// The pod, once it is asked for: null if it cannot be read.
    pub pod: Option<Value>,
    /// The right that the user lacks, if the cluster says so.
    pub denial: Option<String>,
    /// The gateway's last reply.
    pub reply: Value,
    pub opening: bool,
    pub problem: Option<Problem>,
    /// The key that was made last. The gateway cannot show it again.
    pub key: String,
    pub key_life: Option<i64>,
    /// How many calls were made. Only the last one's list is believed.
    calls: u32,
    /// Whether the problem is only that the list could not be had.
    unlisted: bool,
}

/// The page's state, and its way to the gateway.
#[derive(Clone)]
pub struct Page {
    pub account: Rc<Account>,
    pub target: Target,
    pub state: Rc<RefCell<State>>,
    pub redraw: UseForceUpdateHandle,
}

pub fn seconds(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

impl Page {
    pub fn change(&self, act: impl FnOnce(&mut State)) {
        act(&mut self.state.borrow_mut());
        self.redraw.force_update();
    }

    /// Reads the pod, and whether the user may reach its ports.
    pub async fn read_pod(&self) {
        let (api, Target { namespace, pod, .. }) = (self.account.api(), &self.target);
        let allowed = api.may("get", RESOURCE, namespace, pod).await;
        let read = api.get(&self.target.pod_path()).await.and_then(parse);
        self.change(|state| {
            state.denial = (!allowed).then(|| words::lack("get", RESOURCE, namespace));
            state.pod = Some(read.unwrap_or_default());
        });
    }

    /// Asks for the previews, unless the reply to an opening will bring them.
    pub fn list(&self) {
        if !self.state.borrow().opening {
            self.call(json!({"action": "list"}));
        }
    }

    /// Opens the port that the user typed or chose.
    pub fn open(&self, typed: &str) {
        let Ok(port @ 1..=65_535) = typed.trim().trim_start_matches(':').parse::<u32>() else {
            let problem = Problem::Plain("A port is a number from 1 to 65535".into());
            return self.change(|state| (state.problem, state.unlisted) = (Some(problem), false));
        };
        let Target { namespace, pod, .. } = &self.target;
        if !self.state.borrow().opening {
            self.call(json!({"action": "open", "namespace": namespace, "pod": pod, "port": port}));
        }
    }

    /// Sends `call`, an object with an `action`, in the name of this sign-in.
    pub fn call(&self, mut call: Value) {
        let (page, api) = (self.clone(), self.account.api());
        call["cluster"] = api.cluster.as_str().into();
        call["secret"] = self.account.secret().into();
        let (is_list, is_open) = (call["action"] == "list", call["action"] == "open");
        self.change(|state| {
            state.calls += 1;
            state.opening |= is_open;
            state.problem.take_if(|_| !is_list);
        });
        let number = self.state.borrow().calls;
        spawn_local(async move {
            let outcome = match api.post("api/previews", &call.to_string()).await {
                Ok(reply) => Ok(parse(reply).unwrap_or_default()),
                Err(_) if is_list && page.state.borrow().problem.is_some() => return,
                Err(Failure::Gateway {
                    code: Refusal::Limit | Refusal::BadRequest | Refusal::Other,
                    message,
                }) => Err(Problem::Plain(message)),
                Err(failure) => {
                    let diagnosis = api.diagnose(failure, Action::Forward, page.target.clone());
                    Err(Problem::Diagnosed(Rc::new(diagnosis.await)))
                }
            };
            let has_preview = |reply: &Value| !reply["previews"][0].is_null();
            if is_open || outcome.as_ref().is_ok_and(has_preview) {
                page.account.note_preview();
            }
            page.change(|state| {
                state.opening &= !is_open;
                match outcome {
                    Ok(reply) => {
                        state.denial.take_if(|_| is_open);
                        state.take(reply, number);
                    }
                    Err(problem) => (state.problem, state.unlisted) = (Some(problem), is_list),
                }
            });
        });
    }
}

impl State {
    /// Takes the reply to the call of this number.
    fn take(&mut self, reply: Value, number: u32) {
        if let Some(address) = reply["visit"].as_str() {
            host::window()
                .open_with_url_and_target_and_features(address, "_blank", "noopener,noreferrer")
                .ok();
        }
        if let Some(key) = reply["key"].as_str() {
            self.key = key.into();
        }
        if std::mem::take(&mut self.unlisted) {
            self.problem = None;
        }
        if number == self.calls || self.reply.is_null() {
            self.reply = reply;
        }
    }

    /// How long the next key will last, in seconds.
    pub fn key_life(&self) -> i64 {
        self.key_life
            .unwrap_or(3600)
            .min(seconds(&self.reply["keySeconds"]))
    }
}
