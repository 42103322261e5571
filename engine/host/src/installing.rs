//! Installing and removing the system's service for a workspace.
//!
//! [`units`](crate::units) says which files and commands each service manager needs. This module
//! writes those files and runs those commands.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use std::{fs, io};

use relevo_core::{Error, ErrorKind, Result};
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::workspace::Workspace;

use crate::units::{Action, Manager, Service};

/// Longer than the 20 seconds that launchd gives a job to stop.
const RETRY_FOR: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_millis(500);

/// What installing a service would write.
pub struct Installation<'a> {
    service: &'a Service,
    program: PathBuf,
    /// The server's file comes first.
    pub files: Vec<ServiceFile>,
}

/// One file of a service.
pub struct ServiceFile {
    /// Where it goes.
    pub path: PathBuf,
    /// What it holds.
    pub content: String,
}

impl<'a> Installation<'a> {
    /// Plans a service that runs this program, with this process's `PATH`.
    pub fn plan(service: &'a Service) -> Result<Self> {
        let program = lasting_path_of_program()?;
        let files = service
            .files(&program, &absolute_search_path())
            .into_iter()
            .map(|(path, content)| ServiceFile { path, content })
            .collect();
        Ok(Self {
            service,
            program,
            files,
        })
    }

    /// Writes the files, and starts or restarts the service.
    pub fn carry_out(&self) -> Result<()> {
        for file in &self.files {
            file.write()
                .map_err(|error| cannot("write", &file.path, error))?;
        }
        self.service.start().iter().try_for_each(perform)
    }

    /// What works in a terminal, but may not work for the service.
    pub fn warnings(&self, workspace: &Workspace) -> Vec<String> {
        let mut warnings = Vec::new();
        let protected = [&workspace.root, &workspace.store]
            .into_iter()
            .find_map(|path| self.service.protected_folder(path));
        if let Some(folder) = protected {
            warnings.push(format!(
                "macOS can deny {} to the service, although this terminal may read it; add {} to \
                 Full Disk Access in System Settings, under Privacy & Security, or move the \
                 workspace",
                folder.display(),
                self.program.display()
            ));
        }
        for (name, source) in workspace.settings.current().all_secrets() {
            if let SecretSource::Env { env } = source {
                warnings.push(format!(
                    "{name} comes from the variable {env}, which the service will not get; use \
                     {{ file }} or {{ command }}"
                ));
            }
        }
        warnings
    }
}

impl ServiceFile {
    fn write(&self) -> io::Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(&self.path, &self.content)
    }
}

/// Stops the service and removes its files, which it returns. There are none if it was not
/// installed.
pub fn uninstall(service: &Service) -> Result<Vec<PathBuf>> {
    let mut files = service.paths();
    files.retain(|path| path.exists());
    if !files.is_empty() {
        service.stop().iter().try_for_each(perform)?;
    }
    for path in &files {
        fs::remove_file(path).map_err(|error| cannot("remove", path, error))?;
    }
    Ok(files)
}

/// Uninstalls the services of the folders where this workspace used to be, and returns those that
/// had one. A service's files name its folder, so after a move it can only fail.
pub fn uninstall_former(workspace: &Workspace, manager: Manager) -> Result<Vec<PathBuf>> {
    let mut roots = Vec::new();
    for root in workspace.former_roots() {
        let removed = uninstall(&Service::new(manager, &root)?)?;
        if !removed.is_empty() {
            roots.push(root);
        }
    }
    Ok(roots)
}

fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    let message = format!("cannot {verb} {}: {error}", path.display());
    Error::new(ErrorKind::Failed, message)
}

/// This process's `PATH` without its relative folders, which would mean others to a service.
fn absolute_search_path() -> String {
    // With no PATH here, the service gets none either.
    let own = std::env::var("PATH").unwrap_or_default();
    let absolute: Vec<_> = own
        .split(':')
        .filter(|folder| folder.starts_with('/'))
        .collect();
    absolute.join(":")
}

/// A package manager's link stays valid across upgrades; the file that it points to does not.
fn lasting_path_of_program() -> Result<PathBuf> {
    let running = std::env::current_exe()
        .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?;
    if let Ok(link) = which::which("relevo")
        && link.is_absolute()
        && is_same_file(&link, &running)
    {
        return Ok(link);
    }
    Ok(running)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    match (one.canonicalize(), other.canonicalize()) {
        (Ok(one), Ok(other)) => one == other,
        _ => false,
    }
}

fn perform(action: &Action) -> Result<()> {
    let cause = match run_with_retries(action) {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    if !action.required {
        // Such a failure is expected at times, as when it stops a service that is not running.
        return Ok(());
    }
    let message = format!("`{}` failed: {cause}", action.argv.join(" "));
    Err(Error::new(ErrorKind::Failed, message)
        .with_hint("the files are written; run this again from a login session of your own"))
}

fn run_with_retries(action: &Action) -> io::Result<Output> {
    let deadline = Instant::now() + RETRY_FOR;
    loop {
        let output = Command::new(&action.argv[0])
            .args(&action.argv[1..])
            .output()?;
        let is_too_early = action.retry_on.is_some() && output.status.code() == action.retry_on;
        if !is_too_early || Instant::now() > deadline {
            return Ok(output);
        }
        std::thread::sleep(RETRY_EVERY);
    }
}
