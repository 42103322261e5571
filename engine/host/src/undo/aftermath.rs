//! What an undo means for the rest of the board.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{Command, Dependence, FileChange, Request, Source, covers};
use relevo_core::{Actor, CardId, Change, Result};
use relevo_projections::changes::Listed;

use crate::board::OpenBoard;

/// The cards whose changes these steps take back, and those that read what is taken back.
pub fn affected_cards(
    board: &OpenBoard,
    listed: &[Listed],
    steps: &[FileChange],
) -> Result<Vec<Dependence>> {
    let taken: BTreeSet<_> = steps
        .iter()
        .flat_map(|step| &step.takes_back)
        .map(|id| (id.event, id.index))
        .collect();
    let mut authors = BTreeSet::new();
    let mut versions = HashMap::new();
    for listed in listed {
        let Some(card) = listed.event.card else {
            continue;
        };
        for (id, change) in listed.iter() {
            if taken.contains(&(id.event, id.index)) {
                authors.insert(card);
                if let Some(hash) = change
                    .after
                    .as_ref()
                    .and_then(|after| after.hash.as_deref())
                {
                    versions.insert((change.path.as_str(), hash), card);
                }
            }
        }
    }
    let mut affected: Vec<_> = authors
        .into_iter()
        .map(|card| Dependence { card, on: card })
        .collect();
    let Some(first) = listed.first() else {
        return Ok(affected);
    };
    let mut readers = HashMap::<CardId, Option<CardId>>::new();
    board.engine.log().scan(first.event.seq, |event| {
        if let (Some(card), Change::Started { inputs, .. }) = (event.card, &event.change) {
            let author = inputs
                .iter()
                .find_map(|file| versions.get(&(file.path.as_str(), file.hash.as_str())));
            // Only what its latest attempt read counts.
            readers.insert(card, author.copied());
        }
        ControlFlow::Continue(())
    })?;
    let built_on_it = readers
        .into_iter()
        .filter_map(|(card, on)| Some(Dependence { card, on: on? }));
    let mut built_on_it: Vec<_> = built_on_it.collect();
    built_on_it.sort_unstable_by_key(|dependence| dependence.card);
    affected.extend(built_on_it);
    Ok(affected)
}

/// Takes the files that an undo wrote as seen by every watch. A capture that is moved back would
/// otherwise be filed again within seconds.
pub fn hide_from_watches(board: &OpenBoard, steps: &[FileChange]) -> Result<()> {
    let watches: Vec<_> = board.engine.look(|state| {
        let marks = state.flow_marks().iter();
        marks
            .filter_map(|(flow, mark)| Some((flow.clone(), mark.watch.clone()?)))
            .collect()
    })?;
    let mut requests = Vec::new();
    for (flow, watch) in &watches {
        for step in steps.iter().filter(|step| covers(watch, &step.path)) {
            let Some(file) = relevo_runner::describe_file(&board.workspace.root, &step.path) else {
                continue;
            };
            let seen = Change::FileSeen {
                flow: flow.clone(),
                path: file.path,
                hash: Some(file.hash),
                run: None,
            };
            requests.push(Request::new(&Actor::engine(), Command::Trigger(seen, None)));
        }
    }
    // The rules refuse no such trigger.
    board.engine.submit_all(requests)?;
    Ok(())
}
