//! When a card is known in advance to have nothing to do.

use std::cell::LazyCell;

use relevo_core::internal::{
    Dossier, Source, composed, covers, feeds, join_path, with_item_escaped,
};
use relevo_core::{Actor, CardId, CardState, Change, Executor, FileRecord, Result};
use relevo_definitions::flows::{reads, writes};
use relevo_definitions::workspace::Workspace;
use relevo_runner::{describe_file, is_gone};

use super::results::named_steps;

/// An output of a card that this one relies on.
struct Supply {
    card: CardId,
    was_skipped: bool,
    path: String,
}

/// Why there is nothing to do, if that is so.
pub fn known_skip(
    engine: &impl Source,
    workspace: &Workspace,
    card: &Dossier,
) -> Result<Option<String>> {
    match lost_item(engine, workspace, card)? {
        Some(text) => Ok(Some(text)),
        None => inherited_skip(engine, card),
    }
}

/// Why a card of a watch's run no longer has the file that the run is for. The watcher makes a new
/// run for whatever has taken its place.
fn lost_item(
    engine: &impl Source,
    workspace: &Workspace,
    card: &Dossier,
) -> Result<Option<String>> {
    let Some(item) = card.fields.item() else {
        return Ok(None);
    };
    let id = card.status.id;
    let run = engine.look(move |state| {
        let run = state.top(id);
        let mark = state.flow_marks().get(state.flow_of(run)?)?;
        mark.watch.is_some().then_some(run)
    })?;
    let Some(run) = run else {
        return Ok(None);
    };
    let run = engine.dossier(run.into())?;
    let flow = run.status.flow.as_ref();
    let is_of_a_watch = flow.is_some_and(|flow| run.history[0].actor == Actor::schedule(flow));
    if !is_of_a_watch || run.fields.item() != Some(item) {
        return Ok(None);
    }
    if is_gone(&workspace.root, item) {
        // Once any work has been done, the run may have moved the file itself.
        let has_begun = has_begun_work(engine, run.status.id, Some(id))?;
        return Ok(
            (!has_begun).then(|| format!("{item} was renamed or removed before its turn came"))
        );
    }
    let reader = reader_of_an_earlier_version(engine, workspace, &run, id)?;
    Ok(reader.map(|reader| format!("{item} has changed since card {reader} read it")))
}

/// A done step that made its outputs from the item as that no longer is, as when an upload goes on. A
/// later step must not file the whole item away beside a result that was made from half of it.
fn reader_of_an_earlier_version(
    engine: &impl Source,
    workspace: &Workspace,
    run: &Dossier,
    step: CardId,
) -> Result<Option<CardId>> {
    let (id, flow) = (run.status.id, run.status.flow.clone().unwrap_or_default());
    let item = run.fields.item().unwrap_or_default();
    let path = composed(item);
    let is_item = |output: &String| covers(&with_item_escaped(output, Some(item)), &path);
    if step == id || writes(&run.fields).iter().any(is_item) {
        return Ok(None);
    }
    let done_steps = engine.look(move |state| {
        let edits_items = state
            .flow_marks()
            .get(&flow)
            .is_some_and(|mark| mark.edits_items);
        let mut steps = state.family(id);
        steps.retain(|&step| !edits_items && state.state_of(step) == CardState::Done);
        steps
    })?;
    let current = LazyCell::new(|| describe_file(&workspace.root, item));
    for done in done_steps {
        let done = engine.dossier(done.into())?;
        let is_earlier_version = |input: &FileRecord| {
            input.path == path && current.as_ref().is_some_and(|now| now.hash != input.hash)
        };
        let has_read_one = done.changes_of_attempt().any(|change| {
            matches!(change, Change::Started { inputs, .. } if inputs.iter().any(is_earlier_version))
        });
        if has_read_one && !done.fields.outputs.is_empty() {
            return Ok(Some(done.status.id));
        }
    }
    Ok(None)
}

/// Whether any card of the run has had an attempt that could touch a file. A running attempt of
/// `about_to_start` does not count.
pub fn has_begun_work(
    engine: &impl Source,
    run: CardId,
    about_to_start: Option<CardId>,
) -> Result<bool> {
    engine.look(move |state| {
        state.family(run).into_iter().any(|member| {
            let status = state.status(member);
            let is_starting = Some(member) == about_to_start && status.state == CardState::Running;
            status.executor != Executor::Flow
                && status.attempts > u32::from(is_starting)
                && !status.skipped
        })
    })
}

/// A card that would read what a skipped card did not write has nothing to do.
fn inherited_skip(engine: &impl Source, card: &Dossier) -> Result<Option<String>> {
    let named = if card.fields.always {
        Vec::new()
    } else {
        named_steps(engine, card)?
    };
    if let Some(step) = named.iter().find(|step| step.status.skipped) {
        return Ok(Some(format!(
            "card {}, whose result it names, was skipped",
            step.status.id
        )));
    }

    let needed = needed_paths(card);
    if needed.is_empty() {
        return Ok(None);
    }
    let supplies = supplies(engine, card)?;
    for path in &needed {
        let mut of_path = supplies.iter().filter(|supply| feeds(&supply.path, path));
        // A folder or a glob that another card did write into still has something in it.
        if let Some(first) = of_path.next()
            && first.was_skipped
            && of_path.all(|other| other.was_skipped)
        {
            return Ok(Some(format!(
                "card {}, which would have written {}, was skipped",
                first.card, first.path
            )));
        }
    }
    Ok(None)
}

/// The paths for which the card relies on others.
fn needed_paths(card: &Dossier) -> Vec<String> {
    let fields = &card.fields;
    // A closing parent relies on its children for its outputs, as another card does for its inputs.
    if card.status.closing {
        let outputs = fields.outputs.iter();
        return outputs
            .map(|path| join_path(fields.dir.as_deref(), path))
            .collect();
    }
    if fields.after.is_empty() || fields.always {
        return Vec::new();
    }
    reads(fields)
}

/// The outputs of the cards that it relies on. If none of those was skipped, they are not looked
/// up.
fn supplies(engine: &impl Source, card: &Dossier) -> Result<Vec<Supply>> {
    let id = card.status.id;
    let is_closing = card.status.closing;
    let suppliers = engine.look(move |state| {
        let cards = if is_closing {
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
    let mut supplies = Vec::new();
    for supplier in engine.dossiers(suppliers)? {
        for path in writes(&supplier.fields) {
            supplies.push(Supply {
                card: supplier.status.id,
                was_skipped: supplier.status.skipped,
                path,
            });
        }
    }
    Ok(supplies)
}
