//! Starts the binary and the peers' servers, and measures their time and memory.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const TIME_TO_LISTEN: Duration = Duration::from_secs(60);

/// A server on this machine. It is killed when this is dropped.
pub struct Server(Child);

impl Server {
    /// Returns once the command listens on this port.
    pub fn start(command: &mut Command, port: u16) -> Self {
        let server = Self(spawn_quietly(command));
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_in_time = start.elapsed() < TIME_TO_LISTEN;
            assert!(is_in_time, "{command:?} does not listen");
            thread::sleep(Duration::from_millis(1));
        }
        server
    }

    /// Starts `relevo serve` in this workspace.
    pub fn relevo(workspace: &Path, port: u16) -> Self {
        let listen = format!("--listen=127.0.0.1:{port}");
        Self::start(relevo(workspace).args(["serve", &listen]), port)
    }

    /// Its peak memory so far in megabytes, or NaN on a system that does not say.
    pub fn peak_megabytes(&self) -> f64 {
        peak_megabytes(self.0.id()).unwrap_or(f64::NAN)
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop_cleanly(mut self) {
        let script = format!("kill {}", self.0.id());
        succeed(Command::new("sh").args(["-c", &script]));
        self.0.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This may run while a panic unwinds, so it must not panic itself.
        if let Err(error) = self.0.kill().and_then(|()| self.0.wait()) {
            eprintln!("process {} could not be ended: {error}", self.0.id());
        }
    }
}

/// A command that runs the release binary in this workspace.
pub fn relevo(workspace: &Path) -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let mut command = Command::new(PROGRAM.get_or_init(find_binary));
    command.arg("-C").arg(workspace);
    command
}

/// The binary lies beside this program. If cargo started this program, it builds the binary first.
fn find_binary() -> PathBuf {
    if let Some(cargo) = env::var_os("CARGO") {
        succeed(Command::new(cargo).args(["build", "--release", "-p", "relevo"]));
    }
    env::current_exe().unwrap().with_file_name("relevo")
}

/// Runs a command that must succeed, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

/// Starts a command whose output is thrown away.
pub fn spawn_quietly(command: &mut Command) -> Child {
    let spawned = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// The most memory that a process has held. It is `None` once the process has ended, and on any
/// system but Linux.
pub fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = peak.trim().trim_end_matches(" kB").parse().unwrap();
    Some(kibibytes * 1024.0 / 1e6)
}

/// What one run of a command took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// Its peak memory, as last seen before it ended.
    pub megabytes: f64,
}

/// Runs a command that must succeed.
pub fn measure(command: &mut Command) -> Cost {
    let start = Instant::now();
    let mut child = spawn_quietly(command);
    let mut megabytes = 0.0;
    while child.try_wait().unwrap().is_none() {
        // At first the child is still a copy of this process, with its memory.
        if let Some(peak) = peak_megabytes(child.id())
            && start.elapsed().as_millis() > 2
        {
            megabytes = peak;
        }
        // A long command is looked at less often, which adds at most a thousandth to its time.
        thread::sleep(Duration::from_micros(200).max(start.elapsed() / 1000));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        megabytes,
    }
}
