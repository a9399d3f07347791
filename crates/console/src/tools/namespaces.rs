//! The namespaces to choose from, where the user may list them.

use std::convert::Infallible;

use super::pods::Pages;
use super::{Job, Tool, ToolEffect, ToolMessage};

pub struct Namespaces {
    pub names: Vec<String>,
    pages: Pages,
}

impl Namespaces {
    /// Nothing can be listed without a `gateway`.
    pub fn new(gateway: bool) -> Self {
        Self {
            names: Vec::new(),
            pages: match gateway {
                true => Pages::of_namespaces(),
                false => Pages::default(),
            },
        }
    }
}

impl Tool for Namespaces {
    type Input = Infallible;

    fn update(&mut self, message: ToolMessage<Infallible>) -> Vec<ToolEffect> {
        match message {
            ToolMessage::Opened => {}
            ToolMessage::Replied(_, reply) => match reply.body.and_then(|it| self.pages.names(&it))
            {
                Ok(names) => self.names.extend(names),
                // Most users may not list them, which is not worth a word.
                Err(_) => return Vec::new(),
            },
            _ => return Vec::new(),
        }
        Vec::from_iter(self.pages.request().map(|it| Job(0).request(it)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tools::testing::Harness;

    #[test]
    fn every_page_is_read_and_none_in_direct_mode() {
        let mut form = Harness::open(Namespaces::new(true));
        form.answer(
            Job(0),
            json!({"metadata": {"continue": "more"}, "rows": [{"cells": ["a"]}]}),
        );
        form.answer(Job(0), json!({"rows": [{"cells": ["b"]}]}));
        assert_eq!(form.tool.names, ["a", "b"]);
        assert!(form.jobs.is_empty() && Harness::open(Namespaces::new(false)).jobs.is_empty());
    }
}
