//! The shared sandbox, and ways to run programs against it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const PORTHOLE: &str = env!("CARGO_BIN_EXE_porthole");

static SANDBOX: LazyLock<RwLock<Sandbox>> = LazyLock::new(|| RwLock::new(Sandbox::start()));

/// The sandbox, with a node that works.
pub fn shared() -> RwLockReadGuard<'static, Sandbox> {
    SANDBOX.read().unwrap_or_else(PoisonError::into_inner)
}

/// The sandbox, for a test that changes what other tests would see.
pub fn exclusive() -> RwLockWriteGuard<'static, Sandbox> {
    SANDBOX.write().unwrap_or_else(PoisonError::into_inner)
}

/// A server that stops when this is dropped or the test process ends, however
/// it ends: a shell waits for its standard input to close.
pub struct Server(Child);

impl Server {
    /// Starts `command`, and removes `dir` once it has stopped.
    pub fn start(command: &[&str], dir: &Path) -> Self {
        let script = r#"dir=$1; shift; trap '' INT
            "$@" >"$dir/output" 2>&1 & read -r _; kill $!; wait; rm -rf "$dir""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(dir).args(command);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

/// Tries until `attempt` succeeds, and fails with its last error after a minute.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(began.elapsed() < Duration::from_secs(60), "{error}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let pipes = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = pipes
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        // A program may refuse its input before it has read all of it.
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        let output = child.wait_with_output().unwrap();
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Its stdout, or else its stderr.
    pub fn result(self) -> Result<String, String> {
        if self.code == Some(0) {
            Ok(self.stdout)
        } else {
            Err(self.stderr)
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }
}

pub fn explain(args: &[&str], input: impl AsRef<[u8]>) -> Run {
    Run::of(Command::new(PORTHOLE).arg("explain").args(args), input)
}

pub fn doctor_text(kubeconfig: &str, args: &[&str]) -> Run {
    Run::of(
        Command::new(PORTHOLE)
            .args(["doctor", "--kubeconfig", kubeconfig])
            .args(args),
        "",
    )
}

pub fn doctor(kubeconfig: &str, args: &[&str]) -> Report {
    let run = doctor_text(kubeconfig, &[&["--json"], args].concat());
    let report = run.json();
    assert_eq!(run.code, Some(i32::from(report["ok"] != true)), "{run:?}");
    Report(report)
}

/// The JSON that doctor prints.
pub struct Report(pub Value);

impl Report {
    #[track_caller]
    pub fn check(&self, name: &str) -> &Value {
        let mut checks = self.0["checks"].as_array().unwrap().iter();
        checks.find(|check| check["name"] == name).unwrap()
    }

    /// The diagnosis of a check that must have failed with `code`.
    #[track_caller]
    pub fn failed(&self, name: &str, code: &str) -> &Value {
        let diagnosis = &self.check(name)["diagnosis"];
        assert_eq!(diagnosis["code"], code, "{:#}", self.0);
        diagnosis
    }

    /// The diagnosis of a check, once it fails with `code`.
    pub fn fails(&self, name: &str, code: &str) -> Result<Value, String> {
        let diagnosis = &self.check(name)["diagnosis"];
        (diagnosis["code"] == code)
            .then(|| diagnosis.clone())
            .ok_or_else(|| format!("{:#}", self.0))
    }

    /// `Ok`, or the server's words.
    pub fn outcome(&self, name: &str) -> Result<String, String> {
        let check = self.check(name);
        if check["result"] == "ok" {
            Ok(text(&check["detail"]).to_owned())
        } else {
            Err(check["diagnosis"]["serverSaid"].to_string())
        }
    }

    pub fn results(&self) -> Vec<&str> {
        let checks = self.0["checks"].as_array().unwrap();
        checks.iter().map(|check| text(&check["result"])).collect()
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not a string: {value}"))
}

/// Asserts that the JSON of `value` holds each of `phrases`.
#[track_caller]
pub fn mentions(value: &Value, phrases: &[&str]) {
    for phrase in phrases {
        assert!(
            value.to_string().contains(phrase),
            "no {phrase:?} in {value:#}"
        );
    }
}

/// The first snippet in `language` among a diagnosis's fixes.
#[track_caller]
pub fn snippet<'a>(diagnosis: &'a Value, language: &str) -> &'a str {
    let mut snippets = diagnosis["fixes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|fix| &fix["snippet"]);
    text(
        &snippets
            .find(|snippet| snippet["language"] == language)
            .unwrap()["code"],
    )
}

pub struct Sandbox {
    dir: PathBuf,
    program: PathBuf,
    info: Value,
    /// The path of the admin's kubeconfig.
    pub admin: String,
    _server: Server,
}

impl Sandbox {
    fn start() -> Self {
        let beside = Path::new(PORTHOLE).with_file_name("porthole-sandbox");
        let program = std::env::var_os("PORTHOLE_SANDBOX_BIN").map_or(beside, PathBuf::from);
        assert!(
            program.exists(),
            "{program:?} is missing; run `cargo xtask test`"
        );
        let dir = tempfile::tempdir().unwrap().keep();
        let state = dir.join("sandbox");
        let command = [
            program.to_str().unwrap(),
            "up",
            "--tunnel",
            "--dir",
            state.to_str().unwrap(),
        ];
        let server = Server::start(&command, &dir);
        let admin = state.join("kubeconfig");
        let output = || std::fs::read_to_string(dir.join("output")).unwrap_or_default();
        eventually(|| admin.exists().then_some(()).ok_or_else(output));
        let info =
            serde_json::from_slice(&std::fs::read(state.join("info.json")).unwrap()).unwrap();
        Self {
            dir,
            program,
            info,
            admin: admin.to_str().unwrap().to_owned(),
            _server: server,
        }
    }

    pub fn server(&self) -> &str {
        text(&self.info["server"])
    }

    /// The path of a file that the sandbox wrote.
    pub fn path(&self, name: &str) -> String {
        format!("{}/sandbox/{name}", self.dir.display())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a new file, and gives its path.
    pub fn file(&self, content: impl AsRef<[u8]>) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let path = format!(
            "{}/file-{}",
            self.dir.display(),
            COUNT.fetch_add(1, Ordering::Relaxed)
        );
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Writes a kubeconfig for `user`.
    pub fn kubeconfig(&self, user: Value) -> String {
        let cluster =
            json!({"server": self.server(), "certificate-authority": self.path("pki/ca.crt")});
        self.kubeconfig_at(cluster, user)
    }

    pub fn kubeconfig_at(&self, cluster: Value, user: Value) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u", "namespace": "test-ns"}}],
        });
        // kubectl reads JSON as YAML, which has no raw control characters.
        self.file(porthole_diagnosis::printable(&config.to_string()))
    }

    /// Makes a service account with no rights, and gives its kubeconfig.
    pub fn account(&self, name: &str) -> String {
        let token = self.run(&format!(
            "kubectl create sa {name} >&2; kubectl create token {name}"
        ));
        self.kubeconfig(json!({"token": token.trim()}))
    }

    /// Runs a shell script whose kubectl is the sandbox's, and uses `kubeconfig`.
    pub fn shell(&self, kubeconfig: &str, script: &str, input: &str) -> Result<String, String> {
        let bin = Path::new(text(&self.info["kubectl"]))
            .parent()
            .unwrap()
            .display();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.dir).envs([
            ("PATH", format!("{bin}:{}", std::env::var("PATH").unwrap())),
            ("KUBECONFIG", kubeconfig.to_owned()),
            ("KUBECACHEDIR", format!("{}/cache", self.dir.display())),
        ]);
        Run::of(&mut shell, input).result()
    }

    /// Runs a script as the admin.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        self.pipe(script, "")
    }

    #[track_caller]
    pub fn pipe(&self, script: &str, input: &str) -> String {
        match self.shell(&self.admin, script, input) {
            Ok(output) => output,
            Err(error) => panic!("{script}\n{input}\n{error}"),
        }
    }

    #[track_caller]
    pub fn apply(&self, objects: &str) {
        self.pipe("kubectl apply --validate=false -f -", objects);
    }

    pub fn fault(&self, name: &str) {
        let mut command = Command::new(&self.program);
        Run::of(command.args(["fault", "--dir", &self.path(""), name]), "")
            .result()
            .unwrap();
    }
}
