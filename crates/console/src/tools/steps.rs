//! The tools that take the place of a diagnosis's kubectl lines.

use porthole_diagnosis::{Code, Diagnosis, Step};
use porthole_protocol::operation::ALL_CONTAINERS;
use porthole_protocol::target::Target;

use crate::route::{POD_TOOL, Query, Route, ToolRoute};

/// The words of a button for `step`, and the page that it leads to.
pub fn offer(step: Step, target: &Target) -> (&'static str, Route, Query) {
    let tool = |name| Route::Tool(ToolRoute::of(name, target.clone()));
    let (words, route, query) = match step {
        Step::Overview => ("See its state and events", tool(POD_TOOL), ("", "")),
        Step::PreviousLog => ("Read its last log", tool("logs"), ("previous", "yes")),
        Step::Logs => ("Read its logs", tool("logs"), ("container", ALL_CONTAINERS)),
        Step::Pods => (
            "List the pods",
            Route::pods(&target.cluster, &target.namespace),
            ("", ""),
        ),
        Step::Copy => ("Open a shell in a copy…", tool("debug"), ("", "")),
        Step::DebugContainer => ("Use a debug container…", tool("debug"), ("", "")),
    };
    (words, route, Query::of(&[query]))
}

/// The pod whose last lines would say more than `diagnosis` can.
pub fn stopped_pod(diagnosis: &Diagnosis) -> Option<&Target> {
    let has_stopped = matches!(
        diagnosis.code,
        Code::CrashLoop | Code::PodCompleted | Code::ContainerNotRunning
    );
    let mut steps = diagnosis.fixes.iter().filter_map(|fix| fix.step.as_ref());
    steps.next().filter(|_| has_stopped).map(|step| &step.1)
}
