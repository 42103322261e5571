use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

/// The PATH of every command of a test. It leaves out whatever the person who runs it has installed.
pub const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// A worker's way to stay running until the test writes the file `go`.
pub const GATE: &str = "until [ -e go ]; do sleep 0.02; done";

/// Deleting it also stops any attempt that a test left behind, since their permits go with it.
pub struct Space {
    pub root: PathBuf,
    pub program: PathBuf,
    pub env: Vec<(String, String)>,
    _folder: tempfile::TempDir,
}

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

/// Killed when dropped.
pub struct Process(pub Child);

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

pub fn is_alive(pid: u32) -> bool {
    if cfg!(target_os = "linux") {
        return fs::read_to_string(format!("/proc/{pid}/stat"))
            .is_ok_and(|stat| !stat.contains(") Z "));
    }
    let state = Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap()
        .stdout;
    !state.is_empty() && !state.trim_ascii().starts_with(b"Z")
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The full path of a file of this repository.
pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

impl Space {
    pub fn new() -> Self {
        let space = Self::bare("vault");
        space.ok(&["init"]);
        space
    }

    pub fn bare(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        let home = folder.path().join("home");
        fs::create_dir(&home).unwrap();
        let env = [
            ("PATH", SYSTEM_PATH),
            ("TZ", "UTC"),
            ("HOME", home.to_str().unwrap()),
        ];
        let env = env
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        // So that the suite can be run on a release's own binary.
        let program = std::env::var_os("RELEVO_TEST_PROGRAM")
            .unwrap_or(env!("CARGO_BIN_EXE_relevo").into())
            .into();
        Self {
            root,
            program,
            env,
            _folder: folder,
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .envs(self.env.clone())
            .stdin(Stdio::null());
        command
    }

    pub fn relevo(&self, args: &[&str]) -> Ran {
        let output = self.command(args).output().unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran {
            status: output.status.code().unwrap_or(-1),
            out,
            err,
        }
    }

    #[track_caller]
    pub fn exits(&self, status: i32, args: &[&str]) -> Ran {
        let ran = self.relevo(args);
        assert_eq!(
            ran.status, status,
            "relevo {args:?}\n{}{}",
            ran.out, ran.err
        );
        ran
    }

    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.exits(0, args).out.trim_end().to_owned()
    }

    #[track_caller]
    pub fn lines(&self, args: &[&str]) -> Vec<Value> {
        json_lines(&self.ok(&[args, &["--json"]].concat()))
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.lines(args).remove(0)
    }

    /// Adds a command card that is retried without delay.
    #[track_caller]
    pub fn add(&self, run: &str, more: &[&str]) -> String {
        self.ok(&[&["add", "card", "--backoff", "0s", "--run", run], more].concat())
    }

    pub fn card(&self, id: &str) -> Value {
        self.json(&["show", id])
    }

    /// Like `failed output_missing`.
    pub fn stands(&self, id: &str) -> String {
        let card = self.card(id);
        [&card["state"], &card["reason"]["code"]]
            .iter()
            .filter_map(|part| part.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn message(&self, id: &str) -> String {
        self.card(id)["reason"]["message"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[track_caller]
    pub fn wait_until(&self, id: &str, stands: &str) {
        until(&format!("card {id} is {stands}"), || {
            self.stands(id) == stands
        });
    }

    pub fn story(&self, id: &str) -> String {
        self.lines(&["events", "--card", id])
            .iter()
            .map(|event| event["kind"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (path, draft) = (self.root.join(path), self.root.join(".draft"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// Waits for a worker to write a line to this file.
    #[track_caller]
    pub fn awaited(&self, path: &str) -> String {
        until(&format!("{path} is written"), || {
            self.read(path).ends_with('\n')
        });
        self.read(path).trim().to_owned()
    }

    /// The status, and the codes of the problems.
    pub fn health(&self) -> String {
        let ran = self.relevo(&["health", "--json"]);
        let health = json_lines(&ran.out).remove(0);
        assert_eq!(
            health["status"],
            ["ok", "degraded", "down"][ran.status as usize]
        );
        let codes = health["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| &problem["code"]);
        [&health["status"]]
            .into_iter()
            .chain(codes)
            .map(|word| word.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Waits for this many good rounds.
    #[track_caller]
    pub fn rounds(&self, count: usize) {
        for _ in 0..count {
            let before = self.read(".relevo/canary");
            until("the canary is refreshed", || {
                self.read(".relevo/canary") != before
            });
        }
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process(
            self.command(args)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }

    pub fn serve(&self) -> Process {
        let mut server = self.spawn(&["serve"]);
        until("the server is ready", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "the server exited");
            serde_json::from_str::<Value>(&self.read(".relevo/server.json"))
                .is_ok_and(|notice| notice["pid"] == server.0.id())
        });
        server
    }
}

impl Process {
    pub fn end_by(mut self, how: Signal) -> Option<i32> {
        signal(self.0.id(), how);
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts
        .iter()
        .for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
