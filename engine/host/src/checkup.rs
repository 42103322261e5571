//! Examining a workspace from outside its engine, which may be down or frozen.
//!
//! [`ask_health`] always has an answer within seconds. [`examine`] runs every check of [`doctor`],
//! and leaves out those that need the board if the board cannot be reached.

use std::time::Duration;

use relevo_core::{Code, ErrorKind, Reason, Result};
use relevo_definitions::workspace::Workspace;
use relevo_protocol::cards::CardPage;
use relevo_protocol::client::Client;
use relevo_protocol::holder::{Holder, Role};

use crate::doctor::{self, Diagnosis, Level, ProgramCheck};
use crate::health::Health;
use crate::runs::{Exists, sample};
use crate::supervisor::store_failing;
use crate::units::{Manager, Service};

const PATIENCE: Duration = Duration::from_secs(10);

/// The cards in these states may yet run, so their programs must be there.
const STATES_THAT_MAY_RUN: [&str; 5] = ["pending", "blocked", "running", "waiting", "failed"];

/// Asks the engine how it is. If it does not answer, that is the answer.
pub fn ask_health(client: &Client) -> Health {
    // The request is sent from a thread that can be left behind, since any part of it may hang.
    let (sender, answer) = crossbeam_channel::bounded(1);
    let asking = client.clone();
    std::thread::spawn(move || sender.send(asking.get("/v1/health", ())));
    match answer.recv_timeout(PATIENCE) {
        Ok(Ok(health)) => health,
        Ok(Err(error)) if error.kind() != ErrorKind::Busy => Health::down(store_failing(&error)),
        _ => Health::down(frozen_holder(&client.workspace)),
    }
}

fn frozen_holder(workspace: &Workspace) -> Reason {
    let holder = match Holder::noted(&workspace.store) {
        Some(holder) => holder.to_string(),
        None => "a process".to_owned(),
    };
    let message = format!(
        "{holder} holds the store, and has not answered for {} seconds",
        PATIENCE.as_secs()
    );
    Reason::new(Code::ServerFrozen, message)
        .with_hint("resume it, or end it and start it again; running attempts survive")
}

/// Checks the settings, the disk, the engine, and all that the cards, agents and flows need. It
/// sends no message and calls no model.
pub fn examine(client: &Client) -> Result<Vec<Diagnosis>> {
    let workspace = &client.workspace;
    let path_of_service = match Service::new(Manager::NATIVE, &workspace.root) {
        Ok(service) => service.installed_search_path(),
        // There is no home folder, so no service is installed in it.
        Err(_) => None,
    };
    let has_service = path_of_service.is_some();
    let mut found = doctor::check_settings(workspace, has_service);
    found.extend(doctor::check_confinement(workspace));
    found.extend(doctor::check_disk(workspace));

    let mut problems = ask_health(client).problems.into_iter();
    match problems.find(is_about_the_engine) {
        None => {
            let message = "the store opens, and its server answers";
            found.push(Diagnosis::new(Level::Ok, "server", message));
        }
        Some(problem) if problem.code == Code::NoServer => {
            // Without a service, nobody has asked for a server to be always running.
            let level = if has_service {
                Level::Error
            } else {
                Level::Warning
            };
            found.push(Diagnosis::of_reason(level, problem));
        }
        Some(problem) => {
            // The other checks read the board, which cannot be reached.
            found.push(Diagnosis::of_reason(Level::Error, problem));
            return Ok(found);
        }
    }
    found.extend(check_work(client, path_of_service)?);
    Ok(found)
}

fn is_about_the_engine(problem: &Reason) -> bool {
    matches!(
        problem.code,
        Code::StoreFailing | Code::ServerFrozen | Code::NoServer
    )
}

/// The `PATH` on which cards will look for their programs.
struct SearchPath {
    folders: String,
    /// Whose it is, as a message says that.
    owner: &'static str,
}

impl SearchPath {
    fn of_cards(client: &Client, path_of_service: Option<String>) -> Result<Self> {
        if let Some(holder) = client.holder()?
            && holder.role == Role::Serve
        {
            return Ok(Self {
                folders: holder.search_path,
                owner: "the server's",
            });
        }
        if let Some(folders) = path_of_service {
            return Ok(Self {
                folders,
                owner: "the service's",
            });
        }
        Ok(Self {
            // With no PATH, every program is reported as missing from it.
            folders: std::env::var("PATH").unwrap_or_default(),
            owner: "this shell's",
        })
    }
}

/// Checks the programs, the agents, the skills and the flows.
fn check_work(client: &Client, path_of_service: Option<String>) -> Result<Vec<Diagnosis>> {
    let workspace = &client.workspace;
    let exists = |path: &str| relevo_runner::exists(&workspace.root, path);
    let search_path = SearchPath::of_cards(client, path_of_service)?;
    let of_agents = doctor::check_agents(workspace, &search_path.folders);
    let mut found = check_programs(client, search_path, &exists)?;
    found.extend(of_agents);
    let skills_used: Option<_> = client.get("/v1/skills/used", ())?;
    found.extend(doctor::check_skills(workspace, skills_used.as_ref()));
    found.extend(doctor::check_flows(workspace, &exists));
    Ok(found)
}

fn check_programs(client: &Client, path: SearchPath, exists: Exists) -> Result<Vec<Diagnosis>> {
    let workspace = &client.workspace;
    let mut check = ProgramCheck::new(workspace, path.folders, path.owner);
    check.settings();
    for state in STATES_THAT_MAY_RUN {
        let page: CardPage = client.get("/v1/cards", [("state", state)])?;
        for card in &page.cards {
            check.card(&card.fields, &format!("card {}", card.id));
        }
    }
    for entry in workspace.flows.entries() {
        // A flow that is broken is reported by the check of the flows.
        if let Ok(flow) = &entry.parsed
            && let Ok(card) = sample(workspace, flow, exists)
        {
            check.card(&card, &entry.file);
        }
    }
    Ok(check.finish())
}
