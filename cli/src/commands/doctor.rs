use std::process::ExitCode;
use std::sync::Arc;

use relevo_core::{Code, Result};
use relevo_definitions::workspace::Workspace;
use relevo_host::doctor::{self, Diagnosis, Level, ProgramCheck};
use relevo_host::runs::sample;
use relevo_host::units::{Manager, Service};

use super::{Context, exit_status, health};
use crate::output::{one_line, print, print_json};
use relevo_protocol::cards::CardPage;
use relevo_protocol::client::Client;
use relevo_protocol::holder::Role;

#[derive(clap::Args)]
pub struct Args {
    /// Also send a test message through every channel
    #[arg(long)]
    send: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let found = match Workspace::at(&Workspace::find_root(&context.start_folder())?) {
        Ok(workspace) => examine(&Arc::new(workspace), args)?,
        Err(error) => vec![Diagnosis::of_error("settings_broken", &error)],
    };
    if context.json {
        print_json(&found)
    } else {
        found.iter().for_each(print_diagnosis)
    }
    Ok(exit_status(
        found
            .iter()
            .all(|diagnosis| diagnosis.level != Level::Error),
    ))
}

fn examine(workspace: &Arc<Workspace>, args: &Args) -> Result<Vec<Diagnosis>> {
    let installed = Service::new(Manager::NATIVE, &workspace.root)
        .ok()
        .and_then(|service| service.installed_search_path());
    let mut found = doctor::check_settings(workspace, installed.is_some());
    found.extend(doctor::check_disk(workspace));
    let engine = health::ask(&crate::http::local_client(workspace.clone(), None)?)
        .problems
        .into_iter()
        .find(|problem| {
            matches!(
                problem.code,
                Code::StoreFailing | Code::ServerFrozen | Code::NoServer
            )
        });
    let reachable = engine
        .as_ref()
        .is_none_or(|problem| problem.code == Code::NoServer);
    found.push(match engine {
        Some(problem) => Diagnosis::of_reason(
            if reachable && installed.is_none() {
                Level::Warning
            } else {
                Level::Error
            },
            problem,
        ),
        None => Diagnosis::new(
            Level::Ok,
            "server",
            "the store opens, and its server answers",
        ),
    });
    if reachable {
        found.extend(check_programs(
            &crate::http::local_client(workspace.clone(), None)?,
            installed,
        )?);
    }
    if args.send {
        found.extend(doctor::try_channels(workspace));
    }
    Ok(found)
}

fn check_programs(client: &Client, installed: Option<String>) -> Result<Vec<Diagnosis>> {
    let running = client
        .holder()?
        .filter(|holder| holder.role == Role::Serve)
        .map(|server| (server.search_path, "the server's"));
    let own = || (std::env::var("PATH").unwrap_or_default(), "this shell's");
    let (search_path, whose) = running
        .or(installed.map(|path| (path, "the service's")))
        .unwrap_or_else(own);
    let agents = doctor::check_agents(&client.workspace, &search_path);
    let mut check = ProgramCheck::new(&client.workspace, search_path, whose);
    check.settings();
    for state in ["pending", "blocked", "running", "waiting", "failed"] {
        client
            .get::<CardPage>("/v1/cards", [("state", state)])?
            .cards
            .iter()
            .for_each(|card| check.card(&card.fields, &format!("card {}", card.id)));
    }
    let workspace = &client.workspace;
    let exists = |path: &str| relevo_runner::exists(&workspace.root, path);
    for entry in workspace.flows.entries() {
        entry
            .parsed
            .iter()
            .flat_map(|flow| sample(workspace, flow, &exists))
            .for_each(|card| check.card(&card, &entry.file));
    }
    let skills = doctor::check_skills(
        workspace,
        client.get::<Option<_>>("/v1/skills/used", ())?.as_ref(),
    );
    Ok(check
        .finish()
        .into_iter()
        .chain(agents)
        .chain(skills)
        .chain(doctor::check_flows(workspace, &exists))
        .collect())
}

fn print_diagnosis(
    Diagnosis {
        level,
        message,
        file,
        line,
        hint,
        ..
    }: &Diagnosis,
) {
    print(one_line(&format!(
        "{}: {message}",
        format!("{level:?}").to_lowercase()
    )));
    file.iter().for_each(|file| {
        print(format!(
            " --> {file}{}",
            line.map(|line| format!(":{line}")).unwrap_or_default()
        ))
    });
    hint.iter()
        .for_each(|hint| print(format!("  hint: {hint}")));
}
