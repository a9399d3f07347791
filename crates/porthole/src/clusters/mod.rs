//! The clusters that the file or a kubeconfig lists.

mod configured;
mod found;

use anyhow::{Context, bail, ensure};
use kube::config::Kubeconfig;
use porthole_access::Clusters;
use porthole_access::sign_in::SignIns;
use porthole_basics::memory::Memory;
use porthole_cluster::Cluster;
use porthole_cluster::{Mode, kubeconfig};

use crate::config::{Config, fleet};
use crate::memory_limit::memory_limit;
pub use found::Found;
use found::info_of;

/// Those that the file lists, else one for each context of the kubeconfig,
/// else the cluster that the gateway's pod runs in.
pub fn load(config: &Config, sign_ins: &SignIns) -> anyhow::Result<Clusters> {
    let (flags, file) = (&config.flags, &config.file);
    let entries = &file.fleet.clusters;
    let has_address = |entry: &fleet::Cluster| entry.server.is_some() || entry.in_cluster;
    let kubeconfig = match !entries.is_empty() && entries.iter().all(has_address) {
        true => None,
        false => kubeconfig::load(flags.kubeconfig.as_deref())?,
    };
    let mut all = Clusters::new(
        flags.disable.clone(),
        flags.durable_shells,
        Memory::new(memory_limit(flags.max_memory)),
    );
    if !entries.is_empty() {
        configured::add(&mut all, config, sign_ins, &kubeconfig.unwrap_or_default())?;
    } else if let Some(kubeconfig) = kubeconfig {
        add_contexts(&mut all, config, sign_ins, &kubeconfig)?;
    } else {
        let lack = match &file.path {
            Some(path) if file.is_empty() => format!("{} is empty; ", path.display()),
            Some(path) => format!("{} lists no clusters; ", path.display()),
            None => String::new(),
        };
        let pod = match Found::of_pod(&flags.service_account_dir) {
            _ if flags.local => bail!(
                "{lack}found no kubeconfig, which local mode needs; name one with --kubeconfig"
            ),
            None => bail!(
                "{lack}found no kubeconfig, and this is not a pod; name one with --kubeconfig"
            ),
            Some(pod) => pod,
        };
        let served = Cluster::new(&pod.info.name, &pod.cluster, Mode::Passthrough)
            .context("cannot use the pod's own cluster")?;
        all.add(pod.info, Ok(served));
    }
    Ok(all)
}

/// A context that cannot be used is listed as broken.
fn add_contexts(
    all: &mut Clusters,
    config: &Config,
    sign_ins: &SignIns,
    kubeconfig: &Kubeconfig,
) -> anyhow::Result<()> {
    let mut contexts: Vec<_> = kubeconfig.contexts.iter().collect();
    ensure!(
        !contexts.is_empty(),
        "the kubeconfig has no contexts; `kubectl config set-context` adds one"
    );
    let current = kubeconfig.current_context.as_ref();
    contexts.sort_by_key(|context| (current != Some(&context.name), &context.name));
    contexts.dedup_by_key(|context| &context.name);
    for context in contexts {
        let mut info = info_of(context);
        let served = Found::of_context(&config.flags, kubeconfig, context).and_then(|found| {
            let mode = match sign_ins.launch.as_ref().zip(found.own) {
                Some((launch, own)) => found::local_mode(&mut info, launch, own),
                None => Mode::Passthrough,
            };
            Cluster::new(&info.name, &found.cluster, mode)
        });
        all.add(info, served);
    }
    Ok(())
}
