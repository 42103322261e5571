//! The plan of one attempt: its commands, its limits, and where it works.

use std::collections::BTreeMap;

use relevo_core::internal::{Attempt, Dossier, Plan, Purpose, Source, Step, Worktree, join_path};
use relevo_core::{CardSpec, Change, Executor, FileRecord, Result, Span, Time};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;
use serde_json::{Value, json};

use super::card_file::card_file;
use super::decisions::decisions_around;

use super::handover::Handover;
use super::kin::Kin;
use super::merge::take_up_merge;
use super::origin::{origin_of, plan_in_repository};
use super::skips::known_skip;
use super::worktree::{as_placed, move_into, own_tree};

const COMMAND_TIMEOUT: Span = Span::from_secs(6 * 3600);
const AGENT_TIMEOUT: Span = Span::from_secs(3600);
const AGENT_SILENCE: Span = Span::from_secs(15 * 60);

/// The plan of the card's latest attempt, without its agent.
pub fn plan(
    engine: &impl Source,
    workspace: &Workspace,
    settings: &Settings,
    card: &Dossier,
) -> Result<Plan> {
    let mut fields = card.claimed_fields().clone();
    let mut card_file = card_file(engine, card)?;
    let kin = Kin::of(engine, card)?;
    let mut worktree = own_tree(workspace, card);
    let mut under_review = None;
    let mut handed_over = Vec::new();
    if let Some(tree) = &mut worktree {
        tree.origin = origin_of(workspace, card, tree, &kin);
        tree.plan = plan_in_repository(engine, workspace, card, tree)?;
        move_into(workspace, tree, &mut fields);
    } else if fields.merges.is_some() {
        worktree = take_up_merge(engine, workspace, card, &mut fields)?;
    } else if let Some(parent) = card.parent.filter(|_| fields.reviews) {
        let reviewed = engine.dossier(parent.into())?;
        under_review = Some(take_up_review(
            workspace,
            &reviewed,
            &mut fields,
            &mut card_file,
        ));
        worktree = tree_under_review(workspace, &reviewed);
    } else {
        handed_over = Handover::from_kin(workspace, &kin).redirect(&mut fields);
    }
    if let Some(tree) = &mut worktree {
        tree.copy = settings.worktrees.copy.clone();
        tree.link = settings.worktrees.link.clone();
    }
    if fields.inputs != card.fields.inputs && under_review.is_none() {
        card_file["inputs"] = json!(fields.inputs);
    }

    if let Some(name) = &fields.wait_for {
        card_file["signal"] = data_of_signal(engine, card, name)?;
    }
    let earlier_inputs = inputs_before_failures(card);
    card_file["edited_in_place"] = json!(edited_in_place(&fields, &earlier_inputs));
    let branches: Vec<_> = kin
        .before
        .iter()
        .filter_map(Dossier::work)
        .map(|work| work.branch)
        .collect();
    card_file["branches"] = json!(branches);

    if is_agents(card) {
        card_file["decisions"] = decisions_around(engine, card)?.into();
    }

    let (usual_timeout, usual_silence) = if is_agents(card) {
        (AGENT_TIMEOUT, Some(AGENT_SILENCE))
    } else {
        (COMMAND_TIMEOUT, None)
    };
    Ok(Plan {
        attempt: Attempt {
            card: card.status.id,
            number: card.status.attempts,
        },
        claimed: card.claim().map_or_else(Time::now, |claim| claim.time),
        workspace: workspace.root.clone(),
        commands: commands(card, &fields, settings),
        agent: None,
        confinement: Default::default(),
        shown_attempt: None,
        lease_file: None,
        env: branch_variables(worktree.as_ref(), &branches),
        worktree,
        handed_over,
        under_review,
        timeout: fields.timeout.unwrap_or(usual_timeout),
        silence: fields.silence.or(usual_silence),
        baseline_of: card.baseline_attempt(),
        skip: known_skip(engine, workspace, card)?,
        closing: card.status.closing,
        said_earlier: card.said_while_delegating(),
        earlier_inputs,
        card_file,
        log_limit: u64::from(settings.limits.log_mib) << 20,
        file_limit: u64::from(settings.limits.file_mib) << 20,
        fields,
    })
}

/// The data of the latest signal of this name that has come for the card.
fn data_of_signal(engine: &impl Source, card: &Dossier, wanted: &str) -> Result<Value> {
    let (id, name) = (card.status.id, wanted.to_owned());
    let Some(signalled) = engine.look(move |state| state.signalled_card(id, &name))? else {
        return Ok(Value::Null);
    };
    let data = engine
        .dossier(signalled.into())?
        .changes()
        .rev()
        .find_map(|change| match change {
            Change::Signalled { name, data } if name == wanted => Some(json!(data)),
            _ => None,
        });
    Ok(data.unwrap_or_default())
}

fn is_agents(card: &Dossier) -> bool {
    matches!(card.status.executor, Executor::Agent(_))
}

/// The shell commands of this attempt, in the order in which they run.
fn commands(card: &Dossier, fields: &CardSpec, settings: &Settings) -> Vec<(Step, String)> {
    let mut commands = Vec::new();
    let mut add = |step, command: &Option<String>| {
        if let Some(command) = command {
            commands.push((step, command.clone()));
        }
    };
    if fields.isolation.is_some() || fields.merges.is_some() {
        add(Step::Setup, &settings.worktrees.setup);
    }
    // The hooks have had their say on the work that is merged.
    if fields.merges.is_some() {
        add(Step::Check, &fields.check);
        return commands;
    }

    // A parent that is woken has work under way, whatever `when` would say now.
    if fields.when.is_some() && !has_waited_for_children(card) {
        add(Step::When, &fields.when);
    }
    add(Step::BeforeAttempt, &settings.hooks.before_attempt);
    if !card.status.closing && !is_agents(card) {
        add(Step::Work, &fields.run);
    }
    add(Step::Check, &fields.check);
    add(Step::BeforeClose, &settings.hooks.before_close);
    commands
}

/// A retry that starts the card afresh makes it forget that.
fn has_waited_for_children(card: &Dossier) -> bool {
    for change in card.changes().rev() {
        match change {
            Change::Retried { waits: false } => return false,
            Change::Waiting { .. } => return true,
            _ => {}
        }
    }
    false
}

/// Has a reviewer work where the reviewed card did, and read what that wrote. Returns the recorded
/// paths of the result.
fn take_up_review(
    workspace: &Workspace,
    reviewed: &Dossier,
    fields: &mut CardSpec,
    card_file: &mut Value,
) -> Vec<String> {
    let (summary, files) = reviewed.result().unwrap_or_default();
    let theirs = as_placed(workspace, reviewed);
    let inputs: Vec<_> = theirs.inputs.iter().chain(&theirs.body_file).collect();
    let outputs: Vec<_> = files
        .iter()
        .map(|file| path_from(workspace, theirs.dir.as_deref(), &file.path))
        .collect();
    card_file["under_review"] = json!({
        "id": reviewed.status.id,
        "title": theirs.title,
        "body": theirs.body,
        "summary": summary,
        "inputs": inputs,
        "outputs": outputs,
    });
    card_file["under_review"]["result"] = json!(reviewed.value());
    fields.dir = theirs.dir;
    fields.inputs = outputs;
    fields.env = theirs.env;
    fields.shared_memory = theirs.shared_memory;
    fields.writes = theirs.writes;
    fields.reads = theirs.reads;
    files.iter().map(|file| file.path.clone()).collect()
}

fn tree_under_review(workspace: &Workspace, reviewed: &Dossier) -> Option<Worktree> {
    let work = reviewed.work()?;
    let purpose = Purpose::Review {
        base: work
            .base
            .map_or_else(|| format!("{}^", work.commit), str::to_owned),
        commit: work.commit.to_owned(),
    };
    Some(Worktree {
        purpose,
        ..own_tree(workspace, reviewed)?
    })
}

/// A recorded path as a card that works in `dir` must spell it: in full, unless it lies below that.
fn path_from(workspace: &Workspace, dir: Option<&str>, recorded: &str) -> String {
    if dir.is_none() {
        return recorded.to_owned();
    }
    let folder = format!("{}/", join_path(dir, ""));
    match recorded.strip_prefix(&folder) {
        Some(below) => below.to_owned(),
        None => workspace.root.join(recorded).to_string_lossy().into_owned(),
    }
}

/// The inputs as the first attempt since the card was last done found them, if one has failed
/// since.
fn inputs_before_failures(card: &Dossier) -> Vec<FileRecord> {
    let mut has_failed_since = false;
    let mut earliest: &[FileRecord] = &[];
    for change in card.changes().rev() {
        match change {
            Change::Completed { .. } => break,
            Change::Failed { .. } | Change::Rescued { .. } => has_failed_since = true,
            Change::Started { inputs, .. } if has_failed_since => earliest = inputs,
            _ => {}
        }
    }
    earliest.to_vec()
}

/// The outputs that are also inputs, which an attempt that failed may have left half edited.
fn edited_in_place<'a>(fields: &'a CardSpec, earlier_inputs: &[FileRecord]) -> Vec<&'a String> {
    if earlier_inputs.is_empty() {
        return Vec::new();
    }
    let outputs = fields.outputs.iter();
    outputs
        .filter(|path| fields.inputs.contains(path))
        .collect()
}

fn branch_variables(tree: Option<&Worktree>, before: &[&str]) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    if let Some(tree) = tree {
        variables.insert("RELEVO_OWN_BRANCH".to_owned(), tree.branch.clone());
    }
    if let Some(&first) = before.first() {
        variables.insert("RELEVO_BRANCH".to_owned(), first.to_owned());
        variables.insert("RELEVO_BRANCHES".to_owned(), before.join("\n"));
    }
    variables
}
