//! A workspace that lasts for one proof, and the commands that are run in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use relevo_core::{Card, Error, ErrorKind, Result};
use relevo_definitions::workspace::Workspace;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);

/// This program, set to work in that folder and on no board that the environment names.
pub fn own_command(root: &Path, arguments: &[&str]) -> Result<Command> {
    let program =
        env::current_exe().map_err(|error| failed(format!("cannot find this program: {error}")))?;
    let mut command = Command::new(program);
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"RELEVO_"))
    {
        command.env_remove(name);
    }
    command
        .current_dir(root)
        .args(arguments)
        .stdin(Stdio::null());
    Ok(command)
}

pub(super) fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Failed, message.into())
}

/// Dropping it kills its server and deletes its folder, which stops any attempt that is left.
pub(super) struct Scratch {
    pub root: PathBuf,
    server: Option<Child>,
    _folder: TempDir,
}

impl Scratch {
    /// It lies beside the store, so that it is on the same disk and no watch or record sees it.
    pub fn inside(workspace: &Workspace) -> Result<Self> {
        let store = &workspace.store;
        let made = fs::create_dir_all(store).and_then(|()| {
            tempfile::Builder::new()
                .prefix("self-test-")
                .tempdir_in(store)
        });
        let folder = made.map_err(|error| Error::io("make a folder in", store, error))?;
        let scratch = Self {
            root: folder.path().to_owned(),
            server: None,
            _folder: folder,
        };
        scratch.write("relevo.toml", "")?;
        scratch.relevo(&["init"])?;
        Ok(scratch)
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(&self.root))
            .and_then(|()| fs::write(&path, content));
        written.map_err(|error| Error::io("write", &path, error))?;
        Ok(path)
    }

    /// The proofs use `sleep` and the like, which the user's PATH need not lead to.
    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut search_path = OsString::from("/usr/bin:/bin:");
        search_path.push(env::var_os("PATH").unwrap_or_default());
        let mut command = own_command(&self.root, arguments)?;
        command.env("PATH", search_path);
        Ok(command)
    }

    /// What a command printed. It is an error if the command fails.
    pub fn relevo(&self, arguments: &[&str]) -> Result<String> {
        output_of(&mut self.command(arguments)?)
    }

    /// Adds a command that has one attempt. In a new workspace it is card 1.
    pub fn add(&self, run: &str, more: &[&str]) -> Result<()> {
        self.relevo(&[&["add", "proof", "--max-attempts", "1", "--run", run], more].concat())
            .map(drop)
    }

    pub fn first_card(&self) -> Result<Card> {
        serde_json::from_str(&self.relevo(&["show", "1", "--json"])?)
            .map_err(|error| failed(format!("`relevo show` gave no card: {error}")))
    }

    pub fn start_server(&mut self) -> Result<()> {
        let mut serve = self.command(&["serve"])?;
        let server = serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.server =
            Some(server.map_err(|error| failed(format!("cannot start a server: {error}")))?);
        // `health` exits 2 for as long as no server answers.
        until("a server has started", || {
            let health = self.command(&["health"])?.output();
            Ok(health.is_ok_and(|health| matches!(health.status.code(), Some(0 | 1))))
        })
    }

    /// With SIGKILL, as a crash would end it.
    pub fn kill_server(&mut self) {
        if let Some(mut server) = self.server.take() {
            // These fail only for a server that has ended already.
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.kill_server();
    }
}

/// What a program printed, or an error with all that it said.
pub(super) fn output_of(command: &mut Command) -> Result<String> {
    let arguments: Vec<_> = command
        .get_args()
        .take(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let name = format!(
        "{} {}",
        command.get_program().display(),
        arguments.join(" ")
    );
    let output = command
        .output()
        .map_err(|error| failed(format!("cannot run `{name}`: {error}")))?;
    let [printed, said] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if !output.status.success() {
        return Err(failed(format!(
            "`{name}` ended with {}: {} {}",
            output.status,
            said.trim(),
            printed.trim()
        )));
    }
    Ok(printed.into_owned())
}

/// Waits until a condition holds. `what` names it, for the error if it never does.
pub(super) fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !holds()? {
        if Instant::now() > deadline {
            return Err(failed(format!("gave up waiting until {what}")));
        }
        thread::sleep(PAUSE);
    }
    Ok(())
}
