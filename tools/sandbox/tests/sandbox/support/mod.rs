//! Disposable sandboxes, and clients that share no code with the node.

mod cluster;
mod socket;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use porthole_sandbox::{Fault, set_fault};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub use self::cluster::Cluster;
pub use self::socket::{Socket, V4, V5};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_porthole-sandbox");
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Runs `up` until this script's input ends, which it does with the test process at
/// the latest. The folder around the sandbox's goes with it.
const KEEPER: &str =
    r#"top=$1; shift; "$@" & echo $! >"$top/pid"; read -r _; kill $!; wait; /bin/rm -rf "$top""#;

/// The sandbox for tests that set no fault.
pub static SHARED: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&[]));

/// The cluster named by `PORTHOLE_TEST_KUBECONFIG`, else the shared sandbox.
pub static ANY_CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let given = std::env::var_os("PORTHOLE_TEST_KUBECONFIG").map(PathBuf::from);
    Cluster::new(given.unwrap_or_else(|| SHARED.dir.join("kubeconfig")))
});

/// The kubectl that goes with the sandbox, installed if need be.
pub static KUBECTL: LazyLock<PathBuf> = LazyLock::new(|| {
    let output = Command::new(PROGRAM)
        .arg("install")
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success(), "the installation failed");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
});

/// A running sandbox, stopped when dropped.
pub struct Sandbox {
    pub dir: PathBuf,
    pub cluster: Cluster,
    keeper: Child,
    top: TempDir,
}

impl Sandbox {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(None, flags, &[])
    }

    /// Starts one in `dir`, or else in a folder whose path is too long for a Unix socket.
    pub fn start_with(dir: Option<&Path>, flags: &[&str], env: &[(&str, &OsStr)]) -> Self {
        LazyLock::force(&KUBECTL);
        let top = TempDir::new().unwrap();
        let dir = dir.map_or_else(|| top.path().join("a sandbox ".repeat(11)), Path::to_owned);
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER, "keeper"])
            .arg(top.path())
            .args([PROGRAM, "up", "--dir"])
            .arg(&dir)
            .args(flags)
            .env("HOST_SECRET", "must not reach a container")
            .envs(env.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(top.path().join("messages")).unwrap())
            .spawn()
            .unwrap();
        wait_for("the sandbox", || {
            let messages = fs::read_to_string(top.path().join("messages")).unwrap();
            assert!(!messages.contains("porthole-sandbox: "), "{messages}");
            messages.contains("is ready").then_some(())
        });
        Self {
            cluster: Cluster::new(dir.join("kubeconfig")),
            dir,
            keeper,
            top,
        }
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.dir.join(name)).unwrap()
    }

    pub fn info(&self) -> Value {
        serde_json::from_str(&self.read("info.json")).unwrap()
    }

    /// What `up` has printed.
    pub fn messages(&self) -> String {
        fs::read_to_string(self.top.path().join("messages")).unwrap()
    }

    pub fn fault(&self, fault: Fault) {
        set_fault(&self.dir, fault).unwrap();
    }

    pub fn pid(&self) -> i32 {
        fs::read_to_string(self.top.path().join("pid"))
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid()).unwrap(), signal).unwrap();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.keeper.wait();
    }
}

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The path of one of this machine's programs.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&path)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not on PATH"))
}
