//! Making the run for a watched file, and withdrawing one that is no longer wanted.

use relevo_core::internal::{Command, Request, Source, Steer, WATCH_LOCK, composed};
use relevo_core::{Actor, CardId, CardSpec, CardState, Change, Result, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Overlap, Values};

use super::judgement::Seen;
use crate::board::OpenBoard;
use crate::runs::run_card;

/// The run that the file would get now.
pub fn run_for(board: &OpenBoard, flow: &Flow, item: &str) -> Result<CardSpec> {
    let values = Values {
        date: flow.date_at(Time::now()),
        item: Some(item.to_owned()),
        ..Values::default()
    };
    let exists = |path: &str| board.exists(path);
    let mut run = run_card(&board.workspace, flow, values, Fields::new(), &exists)?;
    if flow.overlap != Overlap::Allow {
        run.locks.push(format!("{WATCH_LOCK}{}", flow.name));
    }
    Ok(run)
}

/// The command that records the file's content as seen, with its run if it needs one.
pub fn command_for(
    board: &OpenBoard,
    flow: &Flow,
    item: &str,
    content: Seen,
    needs_run: bool,
) -> Result<Command> {
    let seen = Change::FileSeen {
        flow: flow.name.clone(),
        path: composed(item),
        hash: Some(content.hash),
        run: content.run,
    };
    let run = needs_run.then(|| run_for(board, flow, item)).transpose()?;
    Command::trigger(seen, run)
}

/// A run that failed on half a file, or on one that has been renamed, is no longer anyone's trouble.
/// Only an open card can be cancelled, so one that has failed is reopened first, in the same commit.
pub fn withdraw(board: &OpenBoard, flow: &Flow, earlier: CardId, successor: CardId) -> Result<()> {
    let note = format!("its file has changed, and card {successor} deals with that");
    let mut steers = vec![Steer::Note(note)];
    match board.engine.look(move |state| state.state_of(earlier))? {
        CardState::Done | CardState::Cancelled => return Ok(()),
        CardState::Failed => steers.extend([Steer::Retry, Steer::Cancel]),
        _ => steers.push(Steer::Cancel),
    }
    let actor = Actor::schedule(&flow.name);
    let requests = steers
        .into_iter()
        .map(|steer| Request::new(&actor, Command::Steer(earlier, steer)));
    // If someone has steered it meanwhile, the rules refuse, and that person's word stands.
    board.engine.submit_all(requests.collect())?;
    Ok(())
}
