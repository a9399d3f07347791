//! `cargo xtask run`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use porthole_setup::process::{run_quietly, step};
use porthole_setup::site::Profile;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{build, target};

/// A child that is asked to stop, and waited for, when dropped.
struct Running {
    name: &'static str,
    child: Child,
}

impl Running {
    fn start(name: &'static str, command: &mut Command) -> anyhow::Result<Self> {
        // In a group of its own, so that Ctrl-C comes here and the gateway can
        // hang up its shells before the sandbox goes.
        std::os::unix::process::CommandExt::process_group(command, 0);
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child })
    }

    /// Waits for `done`, and says false if a signal came first.
    fn wait_until(&mut self, stop: &AtomicBool, done: impl Fn() -> bool) -> anyhow::Result<bool> {
        while !stop.load(Ordering::Relaxed) {
            if let Some(status) = self.child.try_wait()? {
                bail!("{} stopped ({status})", self.name);
            }
            if done() {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(false)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            kill_process(Pid::from_child(&self.child), Signal::TERM).ok();
            self.child.wait().ok();
        }
    }
}

/// Serves until signalled.
pub fn run(force_sandbox: bool, serve: &[String]) -> anyhow::Result<()> {
    build::embedded(Profile::Small)?;
    let binaries = build::binaries(false)?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    let mut gateway = Command::new(binaries.join("porthole"));
    gateway.arg("serve").args(serve);
    for (name, value) in [
        ("PORTHOLE_LOG_FORMAT", "text"),
        ("PORTHOLE_LOG_LEVEL", "warn"),
    ] {
        gateway.env(name, std::env::var_os(name).unwrap_or(value.into()));
    }

    let mut sandbox = None;
    if force_sandbox || !has_clusters(serve, |name| std::env::var_os(name)) {
        step("Installing Kubernetes for the sandbox, unless it is there");
        run_quietly(Command::new(binaries.join("porthole-sandbox")).arg("install"))?;
        step("Starting the sandbox: a real API server with a stand-in node");
        let folder = target().join("sandbox");
        let kubeconfig = folder.join("kubeconfig");
        // One that was killed leaves its kubeconfig behind.
        let modified = || {
            fs::metadata(&kubeconfig)
                .and_then(|file| file.modified())
                .ok()
        };
        let stale = modified();
        let mut command = Command::new(binaries.join("porthole-sandbox"));
        let running = sandbox.insert(Running::start(
            "the sandbox",
            command.args(["up", "--dir"]).arg(&folder),
        )?);
        if !running.wait_until(&stop, || modified().is_some() && modified() != stale)? {
            return Ok(());
        }
        gateway.env("PORTHOLE_KUBECONFIG", kubeconfig);
        let images = std::env::var_os("PORTHOLE_DEBUG_IMAGE");
        let images = images.unwrap_or("localhost/busybox:1,localhost/bash:1".into());
        gateway.env("PORTHOLE_DEBUG_IMAGE", images);
        print_tokens(&folder.join("tokens"))?;
    } else {
        step(
            "Serving the clusters of your kubeconfig; `cargo xtask run --sandbox` uses the sandbox instead",
        );
    }
    Running::start("the gateway", &mut gateway)?
        .wait_until(&stop, || false)
        .map(drop)
}

fn print_tokens(tokens: &Path) -> anyhow::Result<()> {
    for (name, rights) in [
        ("on-call", "may use the tools in every namespace"),
        ("test-sa", "may only list pods and open shells in test-ns"),
    ] {
        let token = fs::read_to_string(tokens.join(name))?;
        println!("\nThe token of {name}, who {rights}:\n\n{}", token.trim());
    }
    println!("\nPaste either. They are good only in this sandbox.");
    println!("Other identities are in {}", tokens.display());
    Ok(())
}

/// Whether the gateway would find clusters of the user's own.
fn has_clusters(serve: &[String], environment: impl Fn(&str) -> Option<OsString>) -> bool {
    let variable = |name| environment(name).filter(|value| !value.is_empty());
    let files: Vec<PathBuf> = match variable("KUBECONFIG") {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir()
            .map(|home| home.join(".kube/config"))
            .into_iter()
            .collect(),
    };
    serve
        .iter()
        .any(|flag| flag.starts_with("--kubeconfig") || flag.starts_with("--config"))
        || variable("PORTHOLE_KUBECONFIG").is_some()
        || variable("PORTHOLE_CONFIG").is_some()
        || files
            .iter()
            .any(|file| fs::metadata(file).is_ok_and(|file| file.len() > 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_and_its_variable_both_keep_the_sandbox_away() {
        let has = |flag: &str, set: &str| {
            has_clusters(&[flag.into()], |name| {
                (name == set || name == "KUBECONFIG").then(|| "/no/such/file".into())
            })
        };
        assert!(!has("--local", "PORTHOLE_LISTEN"));
        assert!(has("--kubeconfig=a", "") && has("", "PORTHOLE_KUBECONFIG"));
        assert!(has("--config=a", "") && has("", "PORTHOLE_CONFIG"));
    }
}
