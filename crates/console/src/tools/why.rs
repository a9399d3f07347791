//! The search for why an operation stopped.

use std::convert::Infallible;
use std::rc::Rc;

use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::Target;

use super::{Job, Tool, ToolEffect, ToolMessage};

pub struct Why {
    failure: Failure,
    action: Action,
    target: Target,
    pub diagnosis: Option<Rc<Diagnosis>>,
}

impl Why {
    pub fn new(failure: Failure, action: Action, target: Target) -> Self {
        Self {
            failure,
            action,
            target,
            diagnosis: None,
        }
    }
}

impl Tool for Why {
    type Input = Infallible;

    fn update(&mut self, message: ToolMessage<Infallible>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened => {
                return vec![Job(0).diagnose(self.failure.clone(), self.action, &self.target)];
            }
            ToolMessage::Diagnosed(_, diagnosis) => self.diagnosis = Some(diagnosis),
            _ => {}
        }
        Vec::new()
    }
}
