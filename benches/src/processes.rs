//! Starting servers and the binary.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Killed when dropped.
pub struct Server(Child);

impl Server {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let spawned = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let (server, start) = (
            Self(spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"))),
            Instant::now(),
        );
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(
                start.elapsed().as_secs() < 60,
                "{command:?} does not listen"
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        server
    }

    /// Returns its peak memory.
    pub fn stop_cleanly(mut self) -> f64 {
        let peak = memory(self.0.id(), "VmHWM").unwrap_or(f64::NAN);
        succeed(Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]));
        self.0.wait().map(|_| peak).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The release binary, built first if cargo started this, in that workspace.
pub fn relevo(workspace: &Path) -> Command {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    let program = PROGRAM.get_or_init(|| {
        if let Some(cargo) = std::env::var_os("CARGO") {
            succeed(Command::new(cargo).args(["build", "--release", "-p", "relevo"]));
        }
        std::env::current_exe().unwrap().with_file_name("relevo")
    });
    let mut command = Command::new(program);
    command.arg("-C").arg(workspace);
    command
}

/// Returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// A line of Linux's `/proc/PROCESS/status`, in megabytes.
pub fn memory(process: impl std::fmt::Display, line: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.lines().find_map(|text| {
        text.strip_prefix(line)?.strip_suffix(" kB")?[1..]
            .trim()
            .parse()
            .ok()
    });
    kilobytes.map(|kilobytes: f64| kilobytes * 1024.0 / 1e6)
}

/// The seconds that it takes, and its peak memory as last seen before it ended.
pub fn measure(command: &mut Command) -> (f64, f64) {
    let (start, mut peak) = (Instant::now(), 0.0);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        // At first the child is still a copy of this process.
        peak = memory(child.id(), "VmHWM")
            .filter(|_| start.elapsed().as_millis() > 2)
            .unwrap_or(peak);
        std::thread::sleep(Duration::from_micros(200).max(start.elapsed() / 1000));
    }
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    (start.elapsed().as_secs_f64(), peak)
}
