//! One run of a container: its first process, its output, and the commands run in it.

use std::collections::BTreeMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use tokio::sync::{mpsc, watch};

use super::dial::{PortConnection, dial};
use super::enter::{Request, check_executable, find_program};
use super::image::Image;
use super::log::Log;
use super::stdio::{End, Ends, Output, Size, WantedStreams};
use super::{Runtime, bubblewrap, memory, unconfined};
use crate::folder::remove;
use crate::pki::random_hex;
use crate::process::{Prepare, exit_code, this_program};
use crate::sweeper;

const HOST_PTMX: &str = "/dev/ptmx";
/// How long output is awaited from processes that outlive an unconfined container.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// How often a container with a memory limit is measured.
const MEASURE_EVERY: Duration = Duration::from_millis(200);

/// What to run.
pub struct Spec {
    /// Whether it asks for privilege or for the node's processes. It never gets them.
    pub wants_host: bool,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The variables that the pod sets.
    pub env: BTreeMap<String, String>,
    /// The pod's host name.
    pub hostname: String,
    /// An absolute path.
    pub working_dir: String,
    /// Whether standard input stays open for `attach`.
    pub stdin: bool,
    /// Whether the first process has a terminal.
    pub tty: bool,
    /// Whether the root is mounted read-only.
    pub read_only: bool,
    /// How many bytes of memory its processes may hold.
    pub memory_limit: Option<u64>,
    /// The container whose processes this one shares.
    pub target: Option<Arc<Container>>,
}

impl Spec {
    /// The whole environment of a process in the container.
    pub fn environment(&self, tty: bool) -> BTreeMap<String, String> {
        let defaults = [
            ("PATH", "/bin"),
            ("HOME", "/root"),
            ("HOSTNAME", &self.hostname),
        ];
        let defaults = defaults.into_iter().chain(tty.then_some(("TERM", "xterm")));
        defaults
            .map(|(name, value)| (name.into(), value.into()))
            .chain(self.env.clone())
            .collect()
    }
}

/// A container, running or ended.
pub struct Container {
    /// 64 hexadecimal digits.
    pub id: String,
    /// When it started.
    pub started: SystemTime,
    /// What it runs.
    pub spec: Spec,
    /// The first process's input, if it takes any.
    pub stdin: Option<End>,
    /// The first process's output.
    pub log: watch::Sender<Log>,
    attached: Mutex<Vec<mpsc::Sender<Output>>>,
    /// A pidfd, which can never name another process. None if it ended at once.
    first_process: Option<OwnedFd>,
    pid: u32,
    /// The first process's folder in `/proc`.
    proc: PathBuf,
    confined: bool,
    /// What the sweeper knows the container's processes by.
    mark: String,
    exit: watch::Sender<Option<i32>>,
}

impl Container {
    pub(super) async fn start(
        runtime: &Runtime,
        image: &Image,
        mut spec: Spec,
    ) -> Result<Arc<Self>> {
        let id = random_hex(32)?;
        let mark = format!("{}/{}", runtime.run, &id[..12]);
        let root = runtime.folder.join(&mark);
        let wanted = WantedStreams {
            stdin: spec.stdin,
            stdout: true,
            stderr: !spec.tty,
            tty: spec.tty,
        };
        let launch = async {
            image.unpack(&root, &spec.hostname)?;
            check_command(&spec, &root, image)?;
            if let Some(program) = &runtime.bubblewrap {
                let (mut command, report) =
                    bubblewrap::command(program, &root, image, &spec, &mark)?;
                let ends = Ends::connect(&mut command, wanted, Path::new(HOST_PTMX))?;
                let child = spawn(command)?;
                let outer = child.id().context("the process has no id")?;
                anyhow::Ok((report.first_process(outer).await?, child, ends))
            } else {
                let mut command = unconfined::command(&root, image, &mut spec, &mark)?;
                let ends = Ends::connect(&mut command, wanted, Path::new(HOST_PTMX))?;
                let child = spawn(command)?;
                Ok((child.id().context("the process has no id")?, child, ends))
            }
        };
        let (pid, child, ends) = launch.await.map_err(|error| {
            let _ = remove(&root);
            anyhow!(
                "failed to create containerd task: failed to create shim task: OCI runtime create failed: \
                 runc create failed: unable to start container process: {error:#}: unknown"
            )
        })?;
        let first_process = Pid::from_raw(pid.try_into()?)
            .and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
        let container = Arc::new(Self {
            id,
            started: SystemTime::now(),
            spec,
            stdin: ends.stdin.clone(),
            log: watch::Sender::default(),
            attached: Mutex::default(),
            first_process,
            pid,
            proc: format!("/proc/{pid}").into(),
            confined: runtime.is_confined(),
            mark,
            exit: watch::Sender::default(),
        });
        tokio::spawn(container.clone().supervise(child, ends, root));
        Ok(container)
    }

    /// Records the output until the first process ends, and then clears up.
    async fn supervise(self: Arc<Self>, mut child: Child, ends: Ends, root: PathBuf) {
        let this = self.clone();
        let mut recording = tokio::spawn(async move {
            tokio::join!(
                this.record(ends.stdout, Output::Stdout),
                this.record(ends.stderr, Output::Stderr)
            );
        });
        let code = child.wait().await.map_or(255, exit_code);
        // The kernel ends the other processes only if the first was a namespace's process 1.
        if !self.confined || self.spec.target.is_some() {
            sweeper::sweep(&self.mark);
        }
        let _ = tokio::time::timeout(LAST_OUTPUT, &mut recording).await;
        recording.abort();
        self.log.send_modify(|log| log.complete = true);
        self.attached.lock().expect("no holder panics").clear();
        // What stays goes with the sandbox's folder.
        let _ = tokio::task::spawn_blocking(move || remove(&root)).await;
        self.exit.send_replace(Some(code));
    }

    async fn record(&self, end: Option<End>, tag: fn(Bytes) -> Output) {
        let Some(end) = end else { return };
        let mut pending = Vec::new();
        while let Some(chunk) = end.read().await {
            pending.extend_from_slice(&chunk);
            self.log.send_modify(|log| log.take_lines(&mut pending));
            let attached = self.attached.lock().expect("no holder panics").clone();
            for client in attached {
                let _ = client.send(tag(chunk.clone())).await;
            }
            // A container that floods its log must not hold up the node's other work.
            tokio::task::yield_now().await;
        }
        if !pending.is_empty() {
            self.log.send_modify(|log| log.push(&pending));
        }
    }

    /// The first process's output from now until its end.
    pub fn attach(&self) -> mpsc::Receiver<Output> {
        let (sender, receiver) = mpsc::channel(1);
        if !self.log.borrow().complete {
            let mut attached = self.attached.lock().expect("no holder panics");
            attached.retain(|client| !client.is_closed());
            attached.push(sender);
        }
        receiver
    }

    /// Signals the first process, if it still runs. When it ends, all others are killed.
    pub fn signal(&self, signal: Signal) {
        if let Some(process) = &self.first_process {
            let _ = pidfd_send_signal(process, signal);
        }
    }

    /// Returns once it holds more memory than its limit, which may be never.
    pub async fn outgrows_its_limit(&self) {
        let Some(limit) = self.spec.memory_limit else {
            return std::future::pending().await;
        };
        while memory::used_by(self.pid) <= limit {
            tokio::time::sleep(MEASURE_EVERY).await;
        }
    }

    /// Whether the first process still runs.
    pub fn is_running(&self) -> bool {
        !self.log.borrow().complete
    }

    /// One of the container's namespaces, by its name in `/proc`.
    pub(super) fn namespace(&self, kind: &str) -> Result<OwnedFd> {
        ensure!(self.is_running(), "the target container is not running");
        Ok(std::fs::File::open(self.proc.join("ns").join(kind))?.into())
    }

    /// Connects to `port` on the container's loopback.
    pub async fn dial(&self, port: u16) -> Result<PortConnection> {
        let first_process = (self.first_process.as_ref()).context("the container has stopped")?;
        dial(self.confined.then_some(first_process), port).await
    }

    /// Waits for the end, and gives the exit code.
    pub async fn exited(&self) -> i32 {
        let mut exit = self.exit.subscribe();
        let code = exit
            .wait_for(Option::is_some)
            .await
            .expect("the sender is a field of self");
        code.unwrap_or_default()
    }

    /// Starts `command` in the container. The child's exit code is the command's.
    pub async fn exec(
        &self,
        command: &[String],
        wanted: WantedStreams,
        size: Size,
    ) -> Result<(Child, Ends)> {
        let first_process = self
            .first_process
            .as_ref()
            .context("cannot exec in a stopped container")?;
        let (report, mut reason) = pipe::pipe()?;
        let report = report.into_blocking_fd()?;
        let request = Request {
            container: self.confined.then(|| first_process.as_raw_fd()),
            report: report.as_raw_fd(),
            command: command.to_vec(),
            env: self.spec.environment(wanted.tty),
            working_dir: self.spec.working_dir.clone(),
            tty: wanted.tty,
        };
        let mut helper = this_program();
        helper.args(["enter", &serde_json::to_string(&request)?]);
        for fd in request.container.into_iter().chain([request.report]) {
            helper.inherit(fd);
        }
        let ptmx = if self.confined {
            self.proc.join("root/dev/pts/ptmx")
        } else {
            HOST_PTMX.into()
        };
        let ends = Ends::connect(&mut helper, wanted, &ptmx)?;
        if let Some(terminal) = &ends.stdin {
            terminal.resize(size);
        }
        let child = spawn(helper)?;
        drop(report);
        let mut failure = String::new();
        reason.read_to_string(&mut failure).await?;
        ensure!(failure.is_empty(), failure);
        Ok((child, ends))
    }
}

/// Takes the command by value, so that the child's ends of its streams are closed here.
fn spawn(mut command: Command) -> std::io::Result<Child> {
    command.die_with_parent().new_session();
    tokio::process::Command::from(command).spawn()
}

/// Fails as runc does when a fresh root does not hold the container's program.
fn check_command(spec: &Spec, root: &Path, image: &Image) -> Result<()> {
    let name = spec.command.first().context("args must not be empty")?;
    let search_path = &spec.environment(false)["PATH"];
    let check = |path: &Path| {
        let path = Path::new(&spec.working_dir).join(path);
        let inside = path.strip_prefix("/").unwrap_or(&path);
        if image.files.contains_key(inside) || root.join(inside).is_symlink() {
            return Ok(());
        }
        check_executable(&root.join(inside))
    };
    find_program(name, search_path, Path::new("/"), check).map(drop)
}
