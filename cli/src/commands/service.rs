use std::path::PathBuf;
use std::process::{Command, ExitCode, Output};
use std::time::{Duration, Instant};

use relevo_core::{Error, ErrorKind, Result};
use relevo_definitions::secrets::SecretSource;
use relevo_host::health::Status;
use relevo_host::units::{Action, Manager, Service};
use serde_json::json;

use super::{Context, exit_status, health};
use crate::output::{print, print_json, say};
use relevo_protocol::client::Client;

/// Longer than the 20 seconds that launchd gives a job to stop.
const RETRY_FOR: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Whose files to make [default: this system's]
    #[arg(long, global = true, value_parser = ["launchd", "systemd"])]
    manager: Option<String>,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Keep a server running, with this shell's PATH, and check its health every five minutes; restarts it if installed
    Install {
        /// Only show the files
        #[arg(long)]
        print: bool,
    },
    /// Stop the server and remove its files; the board stays
    Uninstall,
    /// Say whether it is installed and running; exits 1 if not
    Status,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.client()?;
    let manager = args.manager.as_ref().map_or(Manager::NATIVE, |name| {
        if name == "launchd" {
            Manager::Launchd
        } else {
            Manager::Systemd
        }
    });
    let service = Service::new(manager, &client.workspace.root)?;
    match args.verb {
        Verb::Install { print } => install(context, &client, &service, print)?,
        Verb::Uninstall => {
            remove_from_former_folders(&client, manager)?;
            uninstall(context, &service)?;
        }
        Verb::Status => {
            let (installed, health) = (
                service.paths().iter().all(|path| path.exists()),
                health::ask(&client),
            );
            let running = health.status != Status::Down;
            context.show(
                json!({ "installed": installed, "running": running, "files": service.paths() }),
                |_| {
                    print(format!(
                        "{}: {}",
                        if installed {
                            "installed"
                        } else {
                            "not installed"
                        },
                        service.paths()[0].display()
                    ));
                    health::print_health(&health);
                },
            );
            return Ok(exit_status(installed && running));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn install(context: &Context, client: &Client, service: &Service, only_print: bool) -> Result<()> {
    client.workspace.settings.problem().map_or(Ok(()), Err)?;
    let own = std::env::var("PATH").unwrap_or_default();
    let search_path = own
        .split(':')
        .filter(|folder| folder.starts_with('/'))
        .collect::<Vec<_>>()
        .join(":");
    let program = program()?;
    let files = service.files(&program, &search_path);
    if only_print && context.json {
        print_json(
            files
                .iter()
                .map(|(path, content)| json!({ "path": path, "content": content })),
        );
    } else if only_print {
        files
            .iter()
            .for_each(|(path, content)| print(format!("==> {} <==\n{content}", path.display())));
    } else {
        // The store is made now, so that its folder is there for the service's log.
        client.get::<serde_json::Value>("/v1/board", ())?;
        remove_from_former_folders(client, service.manager)?;
        for (path, content) in &files {
            let written = path
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(path, content));
            written.map_err(|error| {
                Error::new(
                    ErrorKind::Failed,
                    format!("cannot write {}: {error}", path.display()),
                )
            })?;
        }
        service.start().iter().try_for_each(perform)?;
        context.show(
            json!({ "installed": true, "files": service.paths() }),
            |_| say(format!("installed and started {}", files[0].0.display())),
        );
        say(match service.manager {
            Manager::Systemd => "to have it run while you are logged out: loginctl enable-linger",
            Manager::Launchd => {
                "it runs while you are logged in; turn on automatic login for it to survive a reboot"
            }
        });
    }
    let own_folders = [&client.workspace.root, &client.workspace.store];
    if let Some(folder) = own_folders
        .into_iter()
        .find_map(|path| service.protected_folder(path))
    {
        say(format!(
            "warning: macOS can deny {} to the service, although this terminal may read it; add {} to Full Disk Access in System Settings, under Privacy & Security, or move the workspace",
            folder.display(),
            program.display()
        ));
    }
    for (name, source) in client.workspace.settings.current().all_secrets() {
        if let SecretSource::Env { env } = source {
            say(format!(
                "warning: {name} comes from the variable {env}, which the service will not get; use {{ file }} or {{ command }}"
            ));
        }
    }
    Ok(())
}

/// The files of a service name its folder, so those from before a move can only fail.
fn remove_from_former_folders(client: &Client, manager: Manager) -> Result<()> {
    for root in client.workspace.former_roots() {
        if !remove(&Service::new(manager, &root)?)?.is_empty() {
            say(format!(
                "uninstalled the service of {}, where this workspace was",
                root.display()
            ));
        }
    }
    Ok(())
}

/// Stops the service, and returns the files that it had.
fn remove(service: &Service) -> Result<Vec<PathBuf>> {
    let files: Vec<_> = service
        .paths()
        .into_iter()
        .filter(|path| path.exists())
        .collect();
    if !files.is_empty() {
        service.stop().iter().try_for_each(perform)?;
    }
    for path in &files {
        std::fs::remove_file(path).map_err(|error| {
            Error::new(
                ErrorKind::Failed,
                format!("cannot remove {}: {error}", path.display()),
            )
        })?;
    }
    Ok(files)
}

fn uninstall(context: &Context, service: &Service) -> Result<()> {
    let files = remove(service)?;
    context.show(json!({ "installed": false, "files": files }), |_| {
        say(if files.is_empty() {
            "it was not installed"
        } else {
            "uninstalled"
        })
    });
    Ok(())
}

/// A package manager's link stays valid across upgrades; the file that it points to does not.
fn program() -> Result<PathBuf> {
    let real = std::env::current_exe()
        .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?;
    let linked = which::which("relevo")
        .ok()
        .filter(|link| link.is_absolute() && link.canonicalize().ok() == real.canonicalize().ok());
    Ok(linked.unwrap_or(real))
}

fn run_with_retries(action: &Action) -> std::io::Result<Output> {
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

fn perform(action: &Action) -> Result<()> {
    let cause = match run_with_retries(action) {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    let error = Error::new(
        ErrorKind::Failed,
        format!("`{}` failed: {cause}", action.argv.join(" ")),
    );
    if action.required {
        Err(error
            .with_hint("the files are written; run this again from a login session of your own"))
    } else {
        Ok(())
    }
}
