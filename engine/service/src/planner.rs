//! Turns a card into the self-contained plan that a runner needs.

use relevo_core::internal::*;
use relevo_core::{Engine, Result};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;
use serde_json::{Value, json};

const COMMAND_TIMEOUT: Span = Span::from_secs(6 * 3600);

/// The plan of the card's latest attempt.
pub fn plan(engine: &Engine, workspace: &Workspace, settings: &Settings, card: &Dossier) -> Result<Plan> {
    let (fields, closing) = (card.claimed_fields().clone(), card.status.closing);
    let commands = [
        (Step::When, fields.when.as_ref().filter(|_| is_first_visit(card))),
        (Step::BeforeAttempt, settings.hooks.before_attempt.as_ref()),
        (Step::Work, fields.run.as_ref().filter(|_| !closing)),
        (Step::Check, fields.check.as_ref()),
        (Step::BeforeClose, settings.hooks.before_close.as_ref()),
    ];
    Ok(Plan {
        attempt: Attempt { card: card.status.id, number: card.status.attempts },
        claimed: card.claim().map_or_else(Time::now, |claim| claim.time),
        workspace: workspace.root.clone(),
        commands: commands.into_iter().filter_map(|(step, command)| Some((step, command?.clone()))).collect(),
        timeout: fields.timeout.unwrap_or(COMMAND_TIMEOUT),
        silence: fields.silence,
        baseline_of: card.baseline_attempt(),
        skip: inherited_skip(engine, card)?,
        closing,
        said_earlier: card.said_while_delegating(),
        earlier_inputs: inputs_before_failures(card),
        card_file: card_file(engine, card)?,
        log_limit: u64::from(settings.limits.log_mib) << 20,
        file_limit: u64::from(settings.limits.file_mib) << 20,
        fields,
    })
}

/// A parent that is woken has work under way, whatever `when` would say now.
fn is_first_visit(card: &Dossier) -> bool {
    let mut since_retry = card.changes().rev().take_while(|change| !matches!(change, Change::Retried { waits: false }));
    !since_retry.any(|change| matches!(change, Change::Waiting { .. }))
}

/// Why there is nothing to do, if this card would read what a skipped dependency did not write.
pub fn inherited_skip(engine: &Engine, card: &Dossier) -> Result<Option<String>> {
    let (id, fields) = (card.status.id, &card.fields);
    if fields.after.is_empty() || fields.always || (fields.inputs.is_empty() && fields.body_file.is_none()) {
        return Ok(None);
    }
    let skipped = engine.look(move |state| {
        state.dependencies(id).iter().map(|&other| state.status(other)).filter(|other| other.skipped).collect()
    })?;
    let reads: Vec<_> =
        fields.inputs.iter().chain(&fields.body_file).map(|input| join_path(fields.dir.as_deref(), input)).collect();
    Ok(engine.dossiers(skipped)?.iter().find_map(|other| {
        let mut outputs = other.fields.outputs.iter().map(|output| join_path(other.fields.dir.as_deref(), output));
        let output = outputs.find(|output| reads.iter().any(|input| feeds(output, input)))?;
        Some(format!("card {}, which would have written {output}, was skipped", other.status.id))
    }))
}

/// The inputs as the first attempt since the card was last done found them, if one has failed since.
fn inputs_before_failures(card: &Dossier) -> Vec<FileRecord> {
    let since_done = card.changes().rev().take_while(|change| !matches!(change, Change::Completed { .. }));
    let before_a_failure =
        since_done.skip_while(|change| !matches!(change, Change::Failed { .. } | Change::Rescued { .. }));
    before_a_failure
        .filter_map(|change| if let Change::Started { inputs } = change { Some(inputs) } else { None })
        .last()
        .cloned()
        .unwrap_or_default()
}

/// The card, with what an attempt should know of the ones before it.
pub fn card_file(engine: &Engine, card: &Dossier) -> Result<Value> {
    let (mut failures, mut answers, mut notes, mut question) = (Vec::new(), Vec::new(), Vec::new(), None);
    for event in &card.history {
        match &event.change {
            Change::Failed { reason, .. } | Change::Rescued { reason, .. } => {
                failures.push(json!({"attempt": event.attempt, "reason": reason}))
            }
            Change::Blocked { reason } if reason.code == Code::Question => question = Some(&reason.message),
            Change::Answered { text } => {
                answers.push(json!({"question": question, "answer": text, "actor": event.actor}))
            }
            Change::Noted { text } => notes.push(json!({"text": text, "actor": event.actor, "time": event.time})),
            _ => {}
        }
    }
    failures.dedup();
    let woken_for = card.woken_for();
    let children = if woken_for.is_empty() { Vec::new() } else { engine.dossiers_of(woken_for)? };
    let child = |child: Dossier| {
        let child = child.card();
        json!({"id": child.id, "key": child.fields.key, "title": child.fields.title, "state": child.state, "stuck": child.stuck,
            "outcome": child.outcome, "summary": child.summary, "outputs": child.outputs, "reason": child.reason})
    };
    let mut file = json!(card.clone().card());
    file["attempt"] = card.status.attempts.into();
    (file["earlier_failures"], file["answers"], file["notes"]) = (failures.into(), answers.into(), notes.into());
    file["ended_children"] = children.into_iter().map(child).collect();
    Ok(file)
}
