//! Finding the attempt to replay, and refusing those that did no work of their own.

use relevo_core::internal::{HUMAN_REVIEW, Plan, Purpose, Step, covers, join_path};
use relevo_core::{Card, CardSpec, Change, Error, Event, Executor, Result};
use relevo_projections::attempts::{AttemptRow, Ending};
use relevo_protocol::client::{Client, card_route};

use super::request::ReplayRequest;
use crate::current_flow::current_fields;
use crate::wording::count;

/// An attempt that has ended, and that can be run again.
pub(super) struct PastAttempt {
    pub row: AttemptRow,
    pub plan: Plan,
    /// The commit that its worktree was at, if it had one and the log says.
    pub commit: Option<String>,
    /// Whether it declared what it reads, and is not known to have written anything but its outputs.
    pub keeps_to_declared: bool,
    /// Its card's fields at the time, with the agent that really ran, which a handoff may have
    /// changed.
    pub fields: CardSpec,
    /// Its card's fields as they would be today. Only `--current` needs them, so a flow that is
    /// broken or gone stops no other replay.
    pub fields_today: Result<CardSpec>,
}

impl PastAttempt {
    pub fn find(client: &Client, request: &ReplayRequest) -> Result<Self> {
        let card: Card = client.get(&card_route(&request.card, ""), ())?;
        let row = choose(client, &card, request.attempt)?;
        require_replayable(&card, &row, request)?;
        let plan_route = card_route(&card.id.to_string(), "/plan");
        let plan: Plan = client.get(&plan_route, [("claimed", row.first_seq)])?;
        if plan.closing {
            return Err(has_only_children(
                &card,
                "only verified its children's work",
            ));
        }

        let mut history = client.history(card.id)?;
        history.retain(|event| event.attempt == Some(row.attempt));
        let commit = match plan.worktree.as_ref().map(|tree| &tree.purpose) {
            None => None,
            Some(Purpose::Work) => starting_commit(&history),
            Some(Purpose::Review { commit, .. }) => Some(commit.clone()),
            Some(Purpose::Merge(_)) => {
                return Err(Error::refused(format!(
                    "card {} only merged the work of another",
                    card.id
                )));
            }
        };
        let mut fields = plan.fields.clone();
        fields.agent = match executor_of(&row) {
            Executor::Agent(name) => Some(name),
            _ => None,
        };
        Ok(Self {
            keeps_to_declared: keeps_to_declared(&row, &fields, &history),
            fields_today: fields_today(client, &card, &fields, &plan),
            row,
            plan,
            commit,
            fields,
        })
    }

    /// The card that the replay runs, with its paths still those of the real workspace.
    pub fn card_to_run(&self, request: &ReplayRequest) -> Result<CardSpec> {
        let mut card = if request.current {
            self.fields_today.clone()?
        } else {
            self.fields.clone()
        };
        card.budget = [card.budget, request.budget]
            .into_iter()
            .flatten()
            .reduce(f64::min);
        card.review
            .take_if(|reviewer| !request.review || reviewer == HUMAN_REVIEW);
        // A command's card may have been passed on to an agent.
        if card.agent.is_some() {
            card.run = None;
        }
        // If the attempt did not have to ask its condition, the replay does not ask it either.
        let mut steps = self.plan.commands.iter();
        let asked_condition = steps.any(|(step, _)| *step == Step::When);
        if self.fields.when.is_some() && !asked_condition {
            card.when = None;
        }
        Ok(card)
    }

    /// Refuses a path that the attempt did not read.
    pub fn require_inputs(&self, paths: &[String]) -> Result<()> {
        for path in paths {
            if self.row.inputs.iter().all(|input| input.path != *path) {
                let message = format!("{path} was not an input of that attempt");
                return Err(Error::invalid(message).at("--fresh"));
            }
        }
        Ok(())
    }
}

fn choose(client: &Client, card: &Card, number: Option<u32>) -> Result<AttemptRow> {
    let rows: Vec<AttemptRow> = client.get(&card_route(&card.id.to_string(), "/attempts"), ())?;
    let has_failed = |row: &&AttemptRow| row.outcome.passed() == Some(false);
    let chosen = match number {
        Some(number) => rows.iter().find(|row| row.attempt == number),
        None => rows.iter().rfind(has_failed).or(rows.last()),
    };
    chosen.cloned().ok_or_else(|| {
        let attempts = count(rows.len(), "attempt");
        Error::invalid(format!("card {} has had {attempts}", card.id))
    })
}

fn starting_commit(events: &[Event]) -> Option<String> {
    events.iter().find_map(|event| match &event.change {
        Change::Branched { commit, .. } => Some(commit.clone()),
        _ => None,
    })
}

fn keeps_to_declared(row: &AttemptRow, fields: &CardSpec, events: &[Event]) -> bool {
    let is_output = |path: &String| {
        fields
            .outputs
            .iter()
            .any(|output| covers(&join_path(fields.dir.as_deref(), output), path))
    };
    let mut changed = events
        .iter()
        .filter_map(|event| event.change.change_list())
        .flat_map(|list| &list.paths);
    !row.inputs.is_empty() && !fields.outputs.is_empty() && changed.all(is_output)
}

fn require_replayable(card: &Card, row: &AttemptRow, request: &ReplayRequest) -> Result<()> {
    let id = card.id;
    if row.outcome == Ending::Running {
        let message = format!("attempt {} of card {id} is still running", row.attempt);
        return Err(Error::refused(message));
    }
    let is_meant_for_agent = request.harness.is_some() || request.model.is_some();
    match executor_of(row) {
        Executor::Flow => Err(has_only_children(card, "only added its steps")),
        Executor::Notify(_) => Err(Error::refused(format!(
            "card {id} sends a message, and a replay sends none"
        ))),
        Executor::Queue(_) => Err(Error::refused(format!(
            "an outside worker did card {id}, so there is no command to run again"
        ))),
        Executor::Command if is_meant_for_agent => Err(Error::invalid(
            "--harness and --model are for an agent's card",
        )),
        Executor::Command | Executor::Agent(_) => Ok(()),
    }
}

/// A row has its executor as it is displayed, since that is how rows are exported.
fn executor_of(row: &AttemptRow) -> Executor {
    match row.executor.split_once(':') {
        Some(("agent", name)) => Executor::Agent(name.to_owned()),
        Some(("notify", name)) => Executor::Notify(name.to_owned()),
        Some(("queue", name)) => Executor::Queue(name.to_owned()),
        _ if row.executor == "flow" => Executor::Flow,
        _ => Executor::Command,
    }
}

fn has_only_children(card: &Card, what_it_did: &str) -> Error {
    let id = card.id;
    Error::refused(format!("that attempt of card {id} {what_it_did}")).with_hint(format!(
        "replay one of the cards under it: `relevo list --parent {id}`"
    ))
}

fn fields_today(client: &Client, card: &Card, then: &CardSpec, plan: &Plan) -> Result<CardSpec> {
    // The engine makes a reviewer's card, so no flow defines it.
    if then.reviews {
        return Ok(then.clone());
    }
    let mut today = current_fields(client, card)?;
    // The recorded inputs are in the worktree that the attempt was given as its folder.
    if today.isolation.is_some() {
        today.dir = then.dir.clone();
    }
    if !plan.handed_over.is_empty() {
        today.inputs = then.inputs.clone();
        today.reads = then.reads.clone();
    }
    Ok(today)
}
