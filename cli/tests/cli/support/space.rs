//! A workspace in a temporary folder, and the commands that a test gives there.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{Process, Ran, items, json_lines, succeed, text, until};

/// The PATH of every command of a test. It leaves out what the tester has installed for themselves.
pub const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Shell code that keeps a worker running until the test writes the file `go`.
pub const GATE: &str = "until [ -e go ]; do sleep 0.02; done";

/// A workspace, and the environment that its commands get.
///
/// Dropping it deletes the folder. That also stops any attempt that the test left running, since
/// the attempt's permit goes with the folder.
pub struct Space {
    /// The workspace's folder.
    pub root: PathBuf,
    /// The binary under test.
    pub program: PathBuf,
    /// Every variable that a command gets.
    pub env: Vec<(String, String)>,
    folder: TempDir,
}

/// Making one, and its environment.
impl Space {
    /// A workspace called `vault`, after `relevo init`.
    pub fn new() -> Self {
        let space = Self::bare("vault");
        space.ok(&["init"]);
        space
    }

    /// An empty folder with this name, which is no workspace yet. The home is at `../home`.
    pub fn bare(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join(name);
        fs::create_dir_all(&root).unwrap();
        let home = folder.path().join("home");
        fs::create_dir(&home).unwrap();
        // The variable lets the suite run on a release's own binary.
        let program = match std::env::var_os("RELEVO_TEST_PROGRAM") {
            Some(program) => PathBuf::from(program),
            None => PathBuf::from(env!("CARGO_BIN_EXE_relevo")),
        };
        let mut space = Self {
            root,
            program,
            env: Vec::new(),
            folder,
        };
        space.set_var("PATH", SYSTEM_PATH);
        space.set_var("TZ", "UTC");
        space.set_var("HOME", home.to_str().unwrap());
        space
    }

    /// The value of a variable that commands get.
    pub fn var(&self, name: &str) -> &str {
        let (_, value) = self.env.iter().find(|(key, _)| key == name).unwrap();
        value
    }

    /// Sets a variable for every command that starts from now on.
    pub fn set_var(&mut self, name: &str, value: &str) {
        self.env.retain(|(key, _)| key != name);
        self.env.push((name.to_owned(), value.to_owned()));
    }

    /// Makes the PATH this folder, and then the system's.
    pub fn put_on_path(&mut self, folder: &Path) {
        self.set_var("PATH", &format!("{}:{SYSTEM_PATH}", folder.display()));
    }

    /// The folder that commands take for the user's home.
    pub fn home(&self) -> PathBuf {
        PathBuf::from(self.var("HOME"))
    }

    /// Leaves the folder in place when this is dropped, for someone to look at.
    pub fn keep_folder(&mut self) {
        self.folder.disable_cleanup(true);
    }
}

/// Running programs.
impl Space {
    /// Any program, set to run in the workspace with its environment and no input.
    pub fn tool(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root);
        command.env_clear().envs(self.env.clone());
        command.stdin(Stdio::null());
        command
    }

    /// Runs shell code in the workspace. It must succeed.
    #[track_caller]
    pub fn shell(&self, code: &str) {
        succeed(self.tool("sh").args(["-c", code]));
    }

    /// `relevo` with these arguments, not started yet.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.tool(&self.program);
        command.args(args);
        command
    }

    /// Runs `relevo`, whatever its status.
    pub fn relevo(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs `relevo`, which must exit with this status.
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

    /// Runs `relevo`, which must succeed. Returns what it printed, without the last line's end.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.exits(0, args).out.trim_end().to_owned()
    }

    /// Runs `relevo` with `--json`, and returns each line that it printed.
    #[track_caller]
    pub fn lines(&self, args: &[&str]) -> Vec<Value> {
        json_lines(&self.ok(&[args, &["--json"]].concat()))
    }

    /// Runs `relevo` with `--json`, and returns the first line that it printed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.lines(args).remove(0)
    }

    /// Starts `relevo` in the background, and discards what it prints.
    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::quiet(&mut self.command(args))
    }

    /// Starts a server, and returns once it is ready.
    pub fn serve(&self) -> Process {
        self.serve_with(&[])
    }

    /// Starts a server with these flags, and returns once it is ready.
    pub fn serve_with(&self, flags: &[&str]) -> Process {
        let mut server = self.spawn(&[&["serve"], flags].concat());
        until("the server is ready", || {
            assert_eq!(server.0.try_wait().unwrap(), None, "the server exited");
            // A server that was killed leaves its notice behind.
            self.server_notice()
                .is_some_and(|notice| notice["pid"] == server.pid())
        });
        server
    }

    /// What a server writes down once it is ready: its pid and its URL.
    pub fn server_notice(&self) -> Option<Value> {
        // The text is not JSON while there is no such file.
        serde_json::from_str(&self.read(".relevo/server.json")).ok()
    }
}

/// The board.
impl Space {
    /// Adds a command card that is retried without delay. Returns its id.
    #[track_caller]
    pub fn add(&self, run: &str, more: &[&str]) -> String {
        self.ok(&[&["add", "card", "--backoff", "0s", "--run", run], more].concat())
    }

    /// Adds these cards with one `import`.
    #[track_caller]
    pub fn import(&self, cards: impl IntoIterator<Item = Value>) {
        let lines: String = cards.into_iter().map(|card| format!("{card}\n")).collect();
        self.write("cards.jsonl", lines);
        self.ok(&["import", "cards.jsonl"]);
    }

    /// Claims a card as an outside worker. Returns the attempt's token.
    #[track_caller]
    pub fn claim(&self, flags: &[&str]) -> String {
        let claim = self.json(&[&["claim"], flags].concat());
        text(&claim["token"]).to_owned()
    }

    /// A card, as `show --json` gives it.
    #[track_caller]
    pub fn card(&self, id: &str) -> Value {
        self.json(&["show", id])
    }

    /// A card's state and the code of its reason, like `failed output_missing` or `done`.
    #[track_caller]
    pub fn stands(&self, id: &str) -> String {
        let card = self.card(id);
        let state = text(&card["state"]);
        match card["reason"]["code"].as_str() {
            Some(code) => format!("{state} {code}"),
            None => state.to_owned(),
        }
    }

    /// The message of a card's reason.
    #[track_caller]
    pub fn message(&self, id: &str) -> String {
        text(&self.card(id)["reason"]["message"]).to_owned()
    }

    /// Waits until [`Self::stands`] says this of the card.
    #[track_caller]
    pub fn wait_until(&self, id: &str, stands: &str) {
        until(&format!("card {id} is {stands}"), || {
            self.stands(id) == stands
        });
    }

    /// Every event of this kind.
    #[track_caller]
    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines(&["events", "--kind", kind])
    }

    /// The kinds of a card's events, like `created claimed completed`.
    #[track_caller]
    pub fn story(&self, id: &str) -> String {
        let events = self.lines(&["events", "--card", id]);
        let kinds: Vec<_> = events.iter().map(|event| text(&event["kind"])).collect();
        kinds.join(" ")
    }

    /// The status and the code of each problem, like `degraded card_failed` or `ok`.
    ///
    /// It also checks that the exit status agrees.
    #[track_caller]
    pub fn health(&self) -> String {
        let ran = self.relevo(&["health", "--json"]);
        let health = json_lines(&ran.out).remove(0);
        let status = ["ok", "degraded", "down"][ran.status as usize];
        assert_eq!(health["status"], status);
        let mut words = vec![status];
        for problem in items(&health["problems"]) {
            words.push(text(&problem["code"]));
        }
        words.join(" ")
    }

    /// Waits until the server has refreshed its canary this many times, once for each good round.
    #[track_caller]
    pub fn rounds(&self, count: usize) {
        for _ in 0..count {
            let before = self.read(".relevo/canary");
            until("the canary is refreshed", || {
                self.read(".relevo/canary") != before
            });
        }
    }
}

/// Files. Each path is taken from the workspace.
impl Space {
    /// Writes a file in one step, so that a running server never sees half of it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let draft = self.root.join(".draft");
        fs::write(&draft, content).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Writes a file that can be run.
    pub fn write_program(&self, path: &str, content: &str) {
        self.write(path, content);
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Makes an empty file, for a command's output to go to.
    pub fn create(&self, path: &str) -> fs::File {
        fs::File::create(self.root.join(path)).unwrap()
    }

    /// The text of a file, which is empty if there is no such file.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match fs::read(self.root.join(path)) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            Err(error) => panic!("cannot read {path}: {error}"),
        }
    }

    /// How many files and folders a folder holds.
    #[track_caller]
    pub fn count_in(&self, folder: &str) -> usize {
        self.root.join(folder).read_dir().unwrap().count()
    }

    /// Waits for a worker to write a whole line to this file, and returns the text.
    #[track_caller]
    pub fn awaited(&self, path: &str) -> String {
        until(&format!("{path} is written"), || {
            self.read(path).ends_with('\n')
        });
        self.read(path).trim().to_owned()
    }
}
