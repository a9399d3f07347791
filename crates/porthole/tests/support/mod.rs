//! The real parts that integration tests run against: a cluster and a gateway.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

/// The gateway's binary.
pub const PORTHOLE: &str = env!("CARGO_BIN_EXE_porthole");

/// Runs a sandbox until stdin closes, which it does however the tests end.
const KEEPER: &str = r#""$0" up --dir "$1" >"$1.log" 2>&1 & up=$!
(read -r _ <&3; kill $up) &
wait $up; cat "$1.log" >&4; rm -rf "$1" "$1.log""#;

/// A cluster, and its administrator's kubeconfig.
pub struct Cluster {
    /// That kubeconfig.
    pub kubeconfig: PathBuf,
    keeper: Option<Mutex<Child>>,
}

/// The sandbox that all the tests of one binary share.
pub fn sandbox() -> &'static Cluster {
    static SANDBOX: LazyLock<Cluster> = LazyLock::new(Cluster::start);
    &SANDBOX
}

/// The cluster of `PORTHOLE_TEST_KUBECONFIG`, or else the sandbox.
pub fn cluster() -> &'static Cluster {
    static GIVEN: LazyLock<Option<Cluster>> = LazyLock::new(|| {
        let kubeconfig = std::env::var_os("PORTHOLE_TEST_KUBECONFIG")?.into();
        let keeper = None;
        Some(Cluster { kubeconfig, keeper })
    });
    GIVEN.as_ref().unwrap_or_else(sandbox)
}

impl Cluster {
    fn start() -> Self {
        let name = format!("porthole-test-{}", std::process::id());
        let dir = std::env::temp_dir().join(name);
        let keeper = Command::new("sh")
            .args(["-c", &format!("exec 3<&0 4>&1; {KEEPER}")])
            .args([&sandbox_program(), &dir])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let cluster = Self {
            kubeconfig: dir.join("kubeconfig"),
            keeper: Some(Mutex::new(keeper.expect("sh runs"))),
        };
        let deadline = Instant::now() + Duration::from_secs(300);
        while !cluster.kubeconfig.exists() {
            assert!(Instant::now() < deadline, "the sandbox did not start");
            cluster.check_running();
            std::thread::sleep(Duration::from_millis(50));
        }
        cluster
    }

    fn check_running(&self) {
        let Some(keeper) = &self.keeper else { return };
        let mut keeper = keeper.lock().unwrap();
        if keeper.try_wait().unwrap().is_some() {
            drop(keeper.stdin.take());
            let log = std::io::read_to_string(keeper.stdout.take().unwrap()).unwrap();
            panic!("the sandbox stopped: {log}");
        }
    }

    /// What kubectl prints, as the administrator. It must succeed.
    pub fn kubectl(&self, args: &[&str]) -> String {
        static KUBECTL: LazyLock<String> =
            LazyLock::new(|| output(Command::new(sandbox_program()).arg("install")));
        let mut kubectl = Command::new(&*KUBECTL);
        output(kubectl.arg("--kubeconfig").arg(&self.kubeconfig).args(args))
    }

    /// Switches a fault of the sandbox's node on, or with `none` off.
    pub fn fault(&self, name: &str) {
        let mut command = Command::new(sandbox_program());
        let dir = self.kubeconfig.parent().unwrap();
        output(command.args(["fault", name, "--dir"]).arg(dir));
    }
}

fn sandbox_program() -> PathBuf {
    let beside = || Path::new(PORTHOLE).with_file_name("porthole-sandbox");
    std::env::var_os("PORTHOLE_SANDBOX_BIN").map_or_else(beside, PathBuf::from)
}

fn output(command: &mut Command) -> String {
    let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

/// A running `porthole serve`, which stops when this is dropped.
pub struct Gateway {
    /// Its host and port.
    pub address: String,
    process: Child,
    log: NamedTempFile,
}

impl Gateway {
    /// Serves the clusters of `kubeconfig` on a free port.
    pub fn start(kubeconfig: &Path, flags: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let process = Command::new(PORTHOLE)
            .args(["serve", "--listen=127.0.0.1:0", "--log-level=trace"])
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap())
            .spawn();
        let mut gateway = Self {
            address: String::new(),
            process: process.expect("the gateway runs"),
            log,
        };
        let mut line = String::new();
        let stdout = gateway.process.stdout.as_mut().unwrap();
        BufReader::new(stdout).read_line(&mut line).unwrap();
        match line.split('/').nth(2) {
            Some(address) => address.clone_into(&mut gateway.address),
            None => panic!("the gateway did not start: {}", gateway.log()),
        }
        gateway
    }

    /// All that it has logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// Sends it SIGTERM.
    pub fn terminate(&self) {
        let kill = format!("kill {}", self.process.id());
        output(Command::new("sh").args(["-c", &kill]));
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.terminate();
        self.process.wait().ok();
        if std::thread::panicking() {
            eprintln!("the gateway's log:\n{}", self.log());
        }
    }
}
