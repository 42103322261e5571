//! Whether agents are confined, and running a client's own check as an attempt would be run.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use relevo_core::internal::{Allowance, Plan};
use relevo_definitions::workspace::Workspace;
use relevo_harness::HarnessKind;
use relevo_runner::{site_of, walls_with_clients};
use relevo_walls::{Enclosure, Occupant, Streams};

use super::diagnosis::{Diagnosis, Level};
use crate::confinement::full_confinement;
use crate::walls_proof::WallsProof;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Tries the walls, and names whatever runs without them.
pub fn check_confinement(workspace: &Workspace) -> Vec<Diagnosis> {
    let bare = |who: &str| {
        let message = format!("{who} with all of your rights, since `confine` is false");
        Diagnosis::new(Level::Warning, "not_confined", message)
            .with_hint("remove that line, and give what is needed with `writes` and `reads`")
    };
    if !workspace.settings.current().confine {
        return vec![bare("agents run").in_settings(workspace, "confine")];
    }
    let agents = workspace.agents.entries();
    let mut diagnoses = vec![match WallsProof::default().require() {
        Ok(()) => Diagnosis::new(
            Level::Ok,
            "confinement",
            "agents are confined, and a trial of the walls held",
        ),
        Err(reason) if agents.is_empty() => Diagnosis::of_reason(Level::Warning, reason),
        Err(reason) => Diagnosis::of_reason(Level::Error, reason),
    }];
    for entry in agents {
        if let Ok(agent) = &entry.parsed
            && agent
                .card_defaults
                .get("confine")
                .is_some_and(|confine| *confine == false)
        {
            diagnoses.push(bare(&format!("the agent `{}` runs", agent.name)));
        }
    }
    diagnoses
}

/// Runs a client's command inside walls, where it must find its login. The error says how it failed.
pub(super) fn run_confined(
    workspace: &Workspace,
    kind: HarnessKind,
    argv: &[String],
    env: BTreeMap<String, String>,
    limit: Duration,
) -> Result<(), String> {
    let cannot = |error: io::Error| format!("cannot be run inside the walls: {error}");
    let program = std::env::current_exe().map_err(cannot)?;
    // The store may not exist yet, and `doctor` makes none.
    let scratch = tempfile::tempdir().map_err(cannot)?;
    let mut plan = Plan {
        workspace: workspace.root.clone(),
        confinement: full_confinement(workspace, &workspace.settings.current(), &program),
        ..Plan::default()
    };
    plan.confinement.private.push(workspace.store.clone());
    plan.confinement.store = scratch.path().to_owned();
    plan.confinement
        .grants
        .push(Allowance::Read(".".to_owned()));
    let site = site_of(&plan);
    let (walls, clients) = walls_with_clients(&site, Some(kind), &env);
    let occupant = Occupant {
        attempt_folder: &scratch.path().join("attempt"),
        env,
        clients: &clients,
        home_files: &[],
        outer_env: BTreeMap::new(),
    };
    let mut enclosure = Enclosure::raise(&site, walls, occupant).map_err(cannot)?;
    let ended = run_to_end(&mut enclosure, argv, &workspace.root, limit);
    enclosure.take_down().map_err(cannot)?;
    match ended.map_err(cannot)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(format!("ended with {status} inside the walls")),
        None => Err(format!("took over {} seconds", limit.as_secs())),
    }
}

/// `None` if it had to be ended.
fn run_to_end(
    enclosure: &mut Enclosure,
    argv: &[String],
    dir: &Path,
    limit: Duration,
) -> io::Result<Option<ExitStatus>> {
    let mut child = enclosure.spawn(argv, dir, Streams::none())?;
    let deadline = Instant::now() + limit;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(LOOK_EVERY);
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}
