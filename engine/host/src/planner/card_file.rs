//! The JSON that an attempt finds in `RELEVO_CARD_FILE`, and that an outside worker gets with its
//! claim. An agent's prompt is written from it too.

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Change, Code, Result};
use serde_json::{Value, json};

use super::results::results_before;

/// A parent's children, each as a short entry.
#[derive(Default)]
struct Children {
    /// Those that it was woken for.
    ended: Vec<Value>,
    others: Vec<Value>,
}

/// The card, with what an attempt should know of the ones before it.
pub fn card_file(engine: &impl Source, card: &Dossier) -> Result<Value> {
    let mut file = json!(card.clone().card());
    // That is the brief of the attempt before.
    if let Some(fields) = file.as_object_mut() {
        fields.remove("brief");
    }
    file["attempt"] = card.status.attempts.into();
    file["earlier_failures"] = failures(card).into();
    file["answers"] = answers(card).into();
    file["notes"] = notes(engine, card)?.into();
    file["results"] = results_before(engine, card)?.into();
    let children = children(engine, card)?;
    file["ended_children"] = children.ended.into();
    file["other_children"] = children.others.into();
    Ok(file)
}

/// An outage of the harness is left out, since it says nothing about the work.
fn failures(card: &Dossier) -> Vec<Value> {
    let mut failures = Vec::new();
    for event in &card.history {
        if let Change::Failed { reason, .. } | Change::Rescued { reason, .. } = &event.change
            && reason.code != Code::HarnessDown
        {
            failures.push(json!({ "attempt": event.attempt, "reason": reason }));
        }
    }
    failures.dedup();
    failures
}

fn answers(card: &Dossier) -> Vec<Value> {
    let mut answers = Vec::new();
    let mut question = None;
    for event in &card.history {
        match &event.change {
            Change::Blocked { reason } if reason.code == Code::Question => {
                question = Some(&reason.message);
            }
            Change::Answered { text } => {
                answers.push(json!({ "question": question, "answer": text, "actor": event.actor }));
            }
            _ => {}
        }
    }
    answers
}

/// Its own notes, and then its parent's, through which siblings reach each other.
fn notes(engine: &impl Source, card: &Dossier) -> Result<Vec<Value>> {
    let mut notes = Vec::new();
    for event in &card.history {
        if let Change::Noted { text } | Change::HandedOff { text, .. } = &event.change {
            notes.push(json!({ "text": text, "actor": event.actor, "time": event.time }));
        }
    }
    let Some(parent) = card.parent else {
        return Ok(notes);
    };
    for event in &engine.dossier(parent.into())?.history {
        if let Change::Noted { text } = &event.change {
            notes.push(json!({
                "text": text,
                "actor": event.actor,
                "time": event.time,
                "card": event.card,
            }));
        }
    }
    Ok(notes)
}

/// Only a parent that has been woken is told of its children. Its reviewers are not among them.
fn children(engine: &impl Source, card: &Dossier) -> Result<Children> {
    let mut children = Children::default();
    let woken_for = card.woken_for();
    if woken_for.is_empty() {
        return Ok(children);
    }
    let id = card.status.id;
    let all = engine.look(move |state| state.children(id).to_vec())?;
    for child in engine.dossiers_of(all)? {
        if child.fields.reviews {
            continue;
        }
        if woken_for.contains(&child.status.id) {
            children.ended.push(entry_for(child));
        } else {
            children.others.push(entry_for(child));
        }
    }
    Ok(children)
}

fn entry_for(child: Dossier) -> Value {
    let child = child.card();
    json!({
        "id": child.id,
        "key": child.fields.key,
        "title": child.fields.title,
        "state": child.state,
        "stuck": child.stuck,
        "outcome": child.outcome,
        "summary": child.summary,
        "result": child.result,
        "outputs": child.outputs,
        "reason": child.reason,
    })
}
