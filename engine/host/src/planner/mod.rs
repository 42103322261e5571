//! Turns a card into the self-contained plan that a runner needs.

mod worktree;

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::flows::{reads, writes};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;
use serde_json::{Value, json};
pub use worktree::as_placed;
use worktree::worktree_of;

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
    let (mut fields, closing) = (card.claimed_fields().clone(), card.status.closing);
    let (is_agent, mut card_file) = (
        matches!(card.status.executor, Executor::Agent(_)),
        card_file(engine, card)?,
    );
    let (worktree, dir) = worktree_of(workspace, card, &fields).unzip();
    fields.dir = dir.or(fields.dir);
    let under_review = card
        .parent
        .filter(|_| fields.reviews)
        .map(|id| engine.dossier(id.into()))
        .transpose()?;
    let under_review = under_review
        .map(|reviewed| take_up_review(workspace, &reviewed, &mut fields, &mut card_file));
    let branches = branches_before(engine, card)?;
    let branch = worktree
        .as_ref()
        .map(|tree| tree.branch.clone())
        .or_else(|| branches.first().cloned());
    let env = branch.map(|branch| {
        [
            ("RELEVO_BRANCH".to_owned(), branch),
            ("RELEVO_BRANCHES".to_owned(), branches.join("\n")),
        ]
    });
    let earlier_inputs = inputs_before_failures(card);
    let in_place = fields
        .outputs
        .iter()
        .filter(|output| !earlier_inputs.is_empty() && fields.inputs.contains(output));
    (card_file["edited_in_place"], card_file["branches"]) =
        (json!(in_place.collect::<Vec<_>>()), json!(branches));
    let commands = [
        (
            Step::When,
            fields.when.as_ref().filter(|_| is_first_visit(card)),
        ),
        (Step::BeforeAttempt, settings.hooks.before_attempt.as_ref()),
        (
            Step::Work,
            fields.run.as_ref().filter(|_| !closing && !is_agent),
        ),
        (Step::Check, fields.check.as_ref()),
        (Step::BeforeClose, settings.hooks.before_close.as_ref()),
    ];
    Ok(Plan {
        attempt: Attempt {
            card: card.status.id,
            number: card.status.attempts,
        },
        claimed: card.claim().map_or_else(Time::now, |claim| claim.time),
        workspace: workspace.root.clone(),
        commands: commands
            .into_iter()
            .filter_map(|(step, command)| Some((step, command?.clone())))
            .collect(),
        agent: None,
        shown_attempt: None,
        lease_file: None,
        worktree,
        under_review,
        env: env.into_iter().flatten().collect(),
        timeout: fields.timeout.unwrap_or(if is_agent {
            AGENT_TIMEOUT
        } else {
            COMMAND_TIMEOUT
        }),
        silence: fields.silence.or(is_agent.then_some(AGENT_SILENCE)),
        baseline_of: card.baseline_attempt(),
        skip: inherited_skip(engine, card)?,
        closing,
        said_earlier: card.said_while_delegating(),
        earlier_inputs,
        card_file,
        log_limit: u64::from(settings.limits.log_mib) << 20,
        file_limit: u64::from(settings.limits.file_mib) << 20,
        fields,
    })
}

/// A reviewer works where the reviewed card did, and reads what that read and wrote. Returns the submitted paths.
fn take_up_review(
    workspace: &Workspace,
    reviewed: &Dossier,
    fields: &mut CardSpec,
    card_file: &mut Value,
) -> Vec<String> {
    let ((summary, files), placed) = (
        reviewed.result().unwrap_or_default(),
        as_placed(workspace, reviewed),
    );
    let inside = format!("{}/", join_path(placed.dir.as_deref(), ""));
    let from_there = |path: &str| match path.strip_prefix(&inside).filter(|_| placed.dir.is_some())
    {
        Some(rest) => rest.to_owned(),
        None if placed.dir.is_some() => workspace.root.join(path).to_string_lossy().into_owned(),
        None => path.to_owned(),
    };
    let outputs: Vec<_> = files.iter().map(|file| from_there(&file.path)).collect();
    let inputs: Vec<_> = placed.inputs.iter().chain(&placed.body_file).collect();
    card_file["under_review"] = json!({"id": reviewed.status.id, "title": placed.title, "body": placed.body, "summary": summary, "inputs": inputs, "outputs": outputs});
    (fields.dir, fields.inputs, fields.env) = (placed.dir.clone(), outputs, placed.env.clone());
    fields.shared_memory = placed.shared_memory;
    files.iter().map(|file| file.path.clone()).collect()
}

/// The branches of the cards that it comes after, and of those under them.
fn branches_before(engine: &impl Source, card: &Dossier) -> Result<Vec<String>> {
    let id = card.status.id;
    if card.fields.after.is_empty() {
        return Ok(Vec::new());
    }
    let before = engine.look(move |state| {
        let cards = state
            .dependencies(id)
            .iter()
            .flat_map(|&other| state.family(other));
        cards
            .filter(|&other| state.has_branch(other) && state.state_of(other) == CardState::Done)
            .map(|other| state.status(other))
            .collect()
    })?;
    Ok(engine
        .dossiers(before)?
        .iter()
        .filter_map(|other| Some(other.branch()?.0.to_owned()))
        .collect())
}

/// A parent that is woken has work under way, whatever `when` would say now.
fn is_first_visit(card: &Dossier) -> bool {
    let mut since_retry = card
        .changes()
        .rev()
        .take_while(|change| !matches!(change, Change::Retried { waits: false }));
    !since_retry.any(|change| matches!(change, Change::Waiting { .. }))
}

/// Why there is nothing to do, if this card would read what a skipped dependency did not write.
pub fn inherited_skip(engine: &impl Source, card: &Dossier) -> Result<Option<String>> {
    let (id, fields, closing) = (card.status.id, &card.fields, card.status.closing);
    // A parent's outputs are to it what inputs are to a card: if their writer had nothing to do, neither has it.
    let reads = if closing {
        fields
            .outputs
            .iter()
            .map(|output| join_path(fields.dir.as_deref(), output))
            .collect()
    } else {
        reads(fields)
    };
    if reads.is_empty() || (!closing && (fields.after.is_empty() || fields.always)) {
        return Ok(None);
    }
    let before = engine.look(move |state| {
        let cards = if closing {
            state.children(id)
        } else {
            state.dependencies(id)
        };
        let statuses: Vec<_> = cards.iter().map(|&other| state.status(other)).collect();
        if statuses.iter().any(|other| other.skipped) {
            statuses
        } else {
            Vec::new()
        }
    })?;
    let written: Vec<_> = engine
        .dossiers(before)?
        .into_iter()
        .flat_map(|other| {
            writes(&other.fields)
                .into_iter()
                .map(move |output| (other.status.id, other.status.skipped, output))
        })
        .collect();
    // A folder or glob that another card did write into still has something in it.
    Ok(reads.iter().find_map(|input| {
        let feeders: Vec<_> = written
            .iter()
            .filter(|(.., output)| feeds(output, input))
            .collect();
        let (card, _, output) = feeders
            .first()
            .filter(|_| feeders.iter().all(|(_, skipped, _)| *skipped))?;
        Some(format!(
            "card {card}, which would have written {output}, was skipped"
        ))
    }))
}

/// The inputs as the first attempt since the card was last done found them, if one has failed since.
fn inputs_before_failures(card: &Dossier) -> Vec<FileRecord> {
    let since_done = card
        .changes()
        .rev()
        .take_while(|change| !matches!(change, Change::Completed { .. }));
    let before_a_failure = since_done
        .skip_while(|change| !matches!(change, Change::Failed { .. } | Change::Rescued { .. }));
    before_a_failure
        .filter_map(|change| {
            if let Change::Started { inputs, .. } = change {
                Some(inputs)
            } else {
                None
            }
        })
        .last()
        .cloned()
        .unwrap_or_default()
}

/// The card, with what an attempt should know of the ones before it.
pub fn card_file(engine: &impl Source, card: &Dossier) -> Result<Value> {
    let (mut failures, mut answers, mut notes, mut question) =
        (Vec::new(), Vec::new(), Vec::new(), None);
    for event in &card.history {
        match &event.change {
            Change::Failed { reason, .. } | Change::Rescued { reason, .. }
                if reason.code != Code::HarnessDown =>
            {
                failures.push(json!({"attempt": event.attempt, "reason": reason}))
            }
            Change::Blocked { reason } if reason.code == Code::Question => {
                question = Some(&reason.message)
            }
            Change::Answered { text } => {
                answers.push(json!({"question": question, "answer": text, "actor": event.actor}))
            }
            Change::Noted { text } | Change::HandedOff { text, .. } => {
                notes.push(json!({"text": text, "actor": event.actor, "time": event.time}))
            }
            _ => {}
        }
    }
    failures.dedup();
    // Siblings reach each other through notes on their parent.
    for event in card
        .parent
        .map(|parent| engine.dossier(parent.into()))
        .transpose()?
        .iter()
        .flat_map(|parent| &parent.history)
    {
        if let Change::Noted { text } = &event.change {
            notes.push(
                json!({"text": text, "actor": event.actor, "time": event.time, "card": event.card}),
            );
        }
    }
    let woken_for = card.woken_for();
    let (id, is_woken) = (card.status.id, !woken_for.is_empty());
    let children = if is_woken {
        engine.dossiers_of(engine.look(move |state| state.children(id).to_vec())?)?
    } else {
        Vec::new()
    };
    let (children, others): (Vec<_>, Vec<_>) = children
        .into_iter()
        .filter(|child| !child.fields.reviews)
        .partition(|child| woken_for.contains(&child.status.id));
    let child = |child: Dossier| {
        let child = child.card();
        json!({"id": child.id, "key": child.fields.key, "title": child.fields.title, "state": child.state, "stuck": child.stuck,
            "outcome": child.outcome, "summary": child.summary, "outputs": child.outputs, "reason": child.reason})
    };
    let mut file = json!(card.clone().card());
    // That is the brief of the attempt before.
    file.as_object_mut()
        .into_iter()
        .for_each(|fields| drop(fields.remove("brief")));
    file["attempt"] = card.status.attempts.into();
    (file["earlier_failures"], file["answers"], file["notes"]) =
        (failures.into(), answers.into(), notes.into());
    file["ended_children"] = children.into_iter().map(child).collect();
    file["other_children"] = others.into_iter().map(child).collect();
    Ok(file)
}
