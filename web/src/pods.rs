//! Reading pods and namespaces outside a tool.

use porthole_console::tools::pods::Pages;
pub use porthole_console::tools::pods::PodSummary;
use porthole_console::tools::{Request, parse};
use porthole_protocol::failure::Failure;
use porthole_protocol::pod::Pod;
use porthole_protocol::target::Target;

use crate::api::Api;

/// Reads one pod.
pub async fn get(api: &Api, target: &Target) -> Result<PodSummary, Failure> {
    let body = api.request(&Request::get(target.pod_path())).await?;
    parse::<Pod>(&body).map(PodSummary::from)
}

/// Lists the pods of `namespace`, or of all, whose labels fit `selector`, and
/// gives each page to `take` for as long as that returns true.
pub async fn list(
    api: &Api,
    namespace: Option<&str>,
    selector: &str,
    take: &mut dyn FnMut(Vec<PodSummary>) -> bool,
) -> Result<(), Failure> {
    let mut pages = Pages::of_pods(namespace, selector);
    while let Some(request) = pages.request() {
        if !take(pages.pods(&api.request(&request).await?)?) {
            break;
        }
    }
    Ok(())
}

/// The names of all namespaces.
pub async fn namespaces(api: &Api) -> Result<Vec<String>, Failure> {
    let (mut pages, mut names) = (Pages::of_namespaces(), Vec::new());
    while let Some(request) = pages.request() {
        names.extend(pages.names(&api.request(&request).await?)?);
    }
    Ok(names)
}
