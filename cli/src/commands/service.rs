//! `relevo service`: has launchd or systemd keep a server running for this workspace.

use std::process::ExitCode;

use relevo_core::{Error, ErrorKind, Result};
use relevo_host::checkup::ask_health;
use relevo_host::doctor::Level;
use relevo_host::health::Status;
use relevo_host::installing::{self, Installation};
use relevo_host::self_test;
use relevo_host::units::{Manager, Service};
use relevo_protocol::client::Client;
use serde_json::{Value, json};

use super::context::{Context, require_good_settings};
use super::health::print_health;
use crate::exit;
use crate::output::{print, say};

/// The arguments of `relevo service`.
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
    /// Keep a server running, with this shell's PATH, and check its health every five minutes;
    /// restarts it if installed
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

/// Only `status` gives a verdict in its exit status.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.client()?;
    let manager = match args.manager.as_deref() {
        Some("launchd") => Manager::Launchd,
        Some(_) => Manager::Systemd,
        None => Manager::NATIVE,
    };
    let service = Service::new(manager, &client.workspace.root)?;
    match args.verb {
        Verb::Install { print: only_print } => {
            require_good_settings(&client.workspace)?;
            let installation = Installation::plan(&service)?;
            if only_print {
                show_files(context, &installation);
            } else {
                install(context, &client, &service, &installation)?;
            }
            for warning in installation.warnings(&client.workspace) {
                say(format!("warning: {warning}"));
            }
        }
        Verb::Uninstall => uninstall(context, &client, &service)?,
        Verb::Status => return Ok(show_status(context, &client, &service)),
    }
    Ok(ExitCode::SUCCESS)
}

fn show_files(context: &Context, installation: &Installation) {
    for file in &installation.files {
        let answer = json!({ "path": file.path, "content": file.content });
        context.show(answer, |_| {
            print(format!("==> {} <==\n{}", file.path.display(), file.content));
        });
    }
}

fn install(
    context: &Context,
    client: &Client,
    service: &Service,
    installation: &Installation,
) -> Result<()> {
    // The first request makes the store, whose folder must be there for the service's log.
    client.get::<Value>("/v1/board", ())?;
    require_sound_machine(client)?;
    uninstall_former(client, service.manager)?;
    installation.carry_out()?;
    let files = service.paths();
    context.show(json!({ "installed": true, "files": files }), |_| {
        say(format!("installed and started {}", files[0].display()));
    });
    say(match service.manager {
        Manager::Systemd => "to have it run while you are logged out: loginctl enable-linger",
        Manager::Launchd => {
            "it runs while you are logged in; turn on automatic login for it to survive a reboot"
        }
    });
    Ok(())
}

/// A machine that cannot confine can still run commands, and its agents' cards block with the cure.
fn require_sound_machine(client: &Client) -> Result<()> {
    say("testing this machine first");
    for failure in self_test::run(&client.workspace)
        .into_iter()
        .filter(|proof| proof.level == Level::Error)
    {
        if failure.code != self_test::CONFINEMENT {
            let error = Error::new(
                ErrorKind::Failed,
                format!(
                    "nothing was installed, since the self-test failed at {}",
                    failure.message
                ),
            );
            return Err(
                error.with_hint("`relevo doctor --self-test` prints a report for a bug report")
            );
        }
        say(format!("warning: {}", failure.message));
    }
    Ok(())
}

fn uninstall(context: &Context, client: &Client, service: &Service) -> Result<()> {
    uninstall_former(client, service.manager)?;
    let removed = installing::uninstall(service)?;
    context.show(json!({ "installed": false, "files": removed }), |_| {
        if removed.is_empty() {
            say("it was not installed");
        } else {
            say("uninstalled");
        }
    });
    Ok(())
}

fn uninstall_former(client: &Client, manager: Manager) -> Result<()> {
    for root in installing::uninstall_former(&client.workspace, manager)? {
        say(format!(
            "uninstalled the service of {}, where this workspace was",
            root.display()
        ));
    }
    Ok(())
}

fn show_status(context: &Context, client: &Client, service: &Service) -> ExitCode {
    let files = service.paths();
    let is_installed = files.iter().all(|path| path.exists());
    let health = ask_health(client);
    let is_running = health.status != Status::Down;
    let answer = json!({ "installed": is_installed, "running": is_running, "files": files });
    context.show(answer, |_| {
        let standing = if is_installed {
            "installed"
        } else {
            "not installed"
        };
        print(format!("{standing}: {}", files[0].display()));
        print_health(&health);
    });
    exit::success_if(is_installed && is_running)
}
