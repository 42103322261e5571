//! The work of one attempt on a worker.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use crossbeam_channel::{Receiver, RecvTimeoutError, bounded};
use relevo_core::internal::{
    AgentPlan, Allowance, Confinement, Evidence, Plan, Step, join_path, outage,
};
use relevo_core::{Change, Error, ErrorKind, FileRecord, Intent, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::OWN_FOLDER;
use relevo_harness::anchored;
use relevo_protocol::client::ADDRESSES_FILE;
use relevo_protocol::worker::{Assignment, Ending, Renewed, WORKSPACE_PLACEHOLDER, WorkOutcome};
use relevo_runner::{AttemptFolder, Board, Driver, Parcel, SecretMissing};
use serde_json::json;

use super::link::{Link, failed, is_passing};
use super::site::Site;
use crate::credentials::credentials;

const RENEW_EVERY: Duration = Duration::from_millis(500);

/// Runs the work, and tells the server what came of it.
pub(super) fn carry_out(site: &Site, assignment: Assignment) {
    let attempt = assignment.plan.attempt;
    let link = Link {
        site,
        attempt,
        folder: AttemptFolder::new(&site.store, attempt),
        lease: assignment.lease,
    };
    tracing::info!(card = attempt.card, attempt = attempt.number, "starting");
    let told = std::thread::scope(|scope| {
        let (_working, finished) = bounded(0);
        let link = &link;
        scope.spawn(move || keep_lease(link, &finished));
        let mut measured = None;
        let outcome = work(link, &assignment, &mut measured).unwrap_or_else(|error| {
            // The attempt is no longer this worker's, or the worker is leaving.
            if error.kind() == ErrorKind::Refused || is_passing(&error) {
                WorkOutcome::Interrupted
            } else {
                WorkOutcome::Failed(error.to_string())
            }
        });
        link.tell("endings", Ending { outcome, measured })
    });
    if let Err(error) = told {
        tracing::warn!(card = attempt.card, attempt = attempt.number, %error, "its result was not taken");
    }
    if let Err(error) = site.clear_away(attempt) {
        tracing::warn!(card = attempt.card, attempt = attempt.number, %error, "cannot remove its folders");
    }
}

/// Until `finished` is closed.
fn keep_lease(link: &Link, finished: &Receiver<()>) {
    let mut last = Renewed::default();
    while finished.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
        // Through an outage the work goes on, until its keeper finds that the lease has run out.
        let is_refused = link
            .renew(&mut last)
            .is_err_and(|error| !is_passing(&error));
        if is_refused || link.site.is_leaving() {
            link.folder.stop();
        }
    }
}

/// `measured` is set as soon as it is known, since what was used counts even if a later step fails.
fn work(
    link: &Link,
    assignment: &Assignment,
    measured: &mut Option<Change>,
) -> Result<WorkOutcome> {
    let site = link.site;
    let workspace = &site.client.workspace;
    // A worker that has restarted finds the plan that it began with.
    let plan = match link.folder.live_plan() {
        Some(begun) => begun,
        None => begin(link, assignment)?,
    };
    if plan.confinement.holds(Step::Work)
        && let Err(reason) = site.walls_proof.require()
    {
        return Ok(WorkOutcome::LacksWalls(reason));
    }
    let mut credentials = credentials(
        &plan,
        Some(&assignment.token),
        &site.search_path,
        workspace,
        &workspace.settings.current(),
    );
    credentials.redact.extend(site.client.api_token.clone());
    let mut renewed = Renewed::default();
    link.renew_for_certain(&mut renewed)?;

    let board = ServerBoard {
        link,
        is_working: Cell::new(false),
    };
    let driver = Driver::new(&plan, &credentials, &board, &site.keepers, &site.store);
    match driver.prepare().map_err(cause_of)? {
        Some(Evidence::Step(_, end)) => {
            return Ok(WorkOutcome::Ended {
                end,
                files: Vec::new(),
            });
        }
        Some(Evidence::Missing(reason)) => return Err(failed(reason.message)),
        _ => board.is_working.set(true),
    }
    let worked = match driver.work().map_err(io::Error::downcast) {
        Ok(worked) => worked,
        Err(Ok(SecretMissing(reason))) => return Ok(WorkOutcome::LacksSecret(reason)),
        Err(Err(error)) => return Err(cause_of(error)),
    };
    *measured = worked.measured;
    link.renew_for_certain(&mut renewed)?;

    let mut files = Vec::new();
    // What an agent reported before its harness failed still stands.
    if worked.end.went_well() || outage(&worked.end).is_some() {
        for path in driver.written(&renewed.more_outputs) {
            files.push(send_back(link, &plan, &driver, path)?);
        }
    }
    Ok(WorkOutcome::Ended {
        end: worked.end,
        files,
    })
}

fn send_back(link: &Link, plan: &Plan, driver: &Driver, path: String) -> Result<Parcel> {
    let refusal = |cause: &dyn std::fmt::Display| {
        failed(format!("its output {path} cannot be sent back: {cause}"))
    };
    let file = plan.workspace.join(&path);
    if file
        .metadata()
        .is_ok_and(|file| file.len() > plan.file_limit)
    {
        return Err(refusal(&"it is larger than `limits.file_mib`"));
    }
    let content = driver
        .guard()
        .read(&file)
        .map_err(|error| refusal(&error))?;
    if driver.redactor().finds_secret(&content) {
        return Err(refusal(&"it holds a secret"));
    }
    let hash = link
        .upload(&content)
        .map_err(|error| refusal(&error).of_kind(error.kind()))?;
    Ok(Parcel::of(&plan.workspace, path, hash))
}

/// Makes the attempt's folders. Returns the server's plan with this machine's paths and programs.
fn begin(link: &Link, assignment: &Assignment) -> Result<Plan> {
    let site = link.site;
    let root = site.workspace_of(link.attempt);
    let mut plan = Plan {
        workspace: root.clone(),
        lease_file: Some(link.lease_file().0),
        confinement: own_confinement(site, &root, &assignment.plan),
        ..assignment.plan.clone()
    };
    if let Some(agent) = &mut plan.agent {
        use_own_harness(site, agent)?;
        agent.prompt = agent
            .prompt
            .replace(WORKSPACE_PLACEHOLDER, &root.to_string_lossy());
    }
    site.clear_away(link.attempt).map_err(cause_of)?;
    make_folders(&plan).map_err(cause_of)?;
    // With this, the `relevo` commands of the work find the server.
    let addresses = site
        .client
        .servers
        .as_ref()
        .map(|servers| &servers.addresses);
    fs::write(root.join(ADDRESSES_FILE), json!(addresses).to_string()).map_err(cause_of)?;
    for file in &assignment.files {
        file.unpack(&root, &link.fetch(file)?).map_err(cause_of)?;
    }
    link.folder.begin(&plan).map_err(cause_of)?;
    Ok(plan)
}

/// The server says whether the work is confined, and what the owner has granted. What is to be kept
/// from it on this machine, only this machine knows. The server judges the outputs that come back.
fn own_confinement(site: &Site, root: &Path, plan: &Plan) -> Confinement {
    let workspace = &site.client.workspace;
    let settings = workspace.settings.current();
    let keys = workspace.files_with_keys(&settings);
    let mut confinement = Confinement {
        program: site.program.clone(),
        store: site.store.clone(),
        private: keys.iter().map(|path| workspace.root.join(path)).collect(),
        // The relay reads this file.
        protected: vec![SETTINGS_FILE.to_owned()],
        check_scripts: Vec::new(),
        ..plan.confinement.clone()
    };
    confinement.private.push(OWN_FOLDER.into());
    let skills = root.join(OWN_FOLDER).join("skills/");
    confinement
        .grants
        .push(Allowance::Write(skills.to_string_lossy().into_owned()));
    if !settings.confine && plan.fields.confine != Some(true) {
        confinement.steps.clear();
    }
    confinement
}

fn use_own_harness(site: &Site, agent: &mut AgentPlan) -> Result<()> {
    let workspace = &site.client.workspace;
    let harness = workspace
        .settings
        .current()
        .harness_named(&agent.brief.harness)?;
    if harness.kind().name() != agent.kind {
        return Err(failed(format!(
            "its harness `{}` is of another kind than the server's",
            agent.brief.harness
        )));
    }
    agent.command = anchored(&workspace.root, &harness.command);
    agent.arguments = harness.args;
    agent.url = harness.url;
    agent.relevo = site.program.to_string_lossy().into_owned();
    agent.brief.model = agent.brief.model.take().or(harness.model);
    Ok(())
}

/// An input folder may be empty, and then no file that is fetched would make it.
fn make_folders(plan: &Plan) -> io::Result<()> {
    let dir = plan.fields.dir.as_deref();
    fs::create_dir_all(plan.workspace.join(".relevo"))?;
    fs::create_dir_all(plan.workspace.join(dir.unwrap_or_default()))?;
    for input in plan
        .fields
        .inputs
        .iter()
        .filter(|input| input.ends_with('/'))
    {
        fs::create_dir_all(plan.workspace.join(join_path(dir, input)))?;
    }
    Ok(())
}

/// The server's own error, if that is what the runner passed on.
fn cause_of(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(failed)
}

/// The server has recorded the inputs and will verify the outputs, so only an agent's brief and
/// prompt go to it from here.
struct ServerBoard<'a> {
    link: &'a Link<'a>,
    /// Before the work, what the driver keeps are the inputs, which came from the server.
    is_working: Cell<bool>,
}

impl Board for ServerBoard<'_> {
    fn record(&self, change: Change) -> io::Result<()> {
        match change {
            Change::Briefed { brief } => self.link.tell("briefs", brief).map_err(io::Error::other),
            _ => Ok(()),
        }
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        Ok((None, false))
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        if self.is_working.get() {
            self.link.upload(content).map_err(io::Error::other)?;
        }
        Ok(())
    }

    fn underived(&self, _outputs: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        Ok(None)
    }
}
