//! Giving a run the signal that one of its steps waits for.

use relevo_core::internal::{Command, Source, Steer};
use relevo_core::{Card, CardSpec, Error, Result};
use relevo_definitions::names::unknown;
use relevo_protocol::cards::Signal;

use crate::board::OpenBoard;
use crate::caller::Caller;

/// Records the signal on the card, where it stays for every card under that.
pub fn send(board: &OpenBoard, caller: &Caller, name: &str, signal: Signal) -> Result<Card> {
    caller.require_not_agent(board)?;
    let card = board.engine.dossier(caller.find_card(board, name)?)?;
    caller.require_in_scope(&card)?;

    // Any other card may add children of its own, which could wait for anything.
    if !card.fields.steps.is_empty() {
        let awaited = awaited_in(&card.fields);
        if !awaited.contains(&signal.name.as_str()) {
            return Err(unknown("signal of this run", &signal.name, &awaited));
        }
    }
    if let Some(data) = signal.data.as_ref().map(ToString::to_string)
        && caller.redact(board, &data) != data
    {
        return Err(Error::invalid(
            "the data holds the value of a secret, and the log keeps what it is given for ever",
        ));
    }
    let id = card.status.id;
    board
        .engine
        .submit(caller.request(Command::Steer(id, Steer::Signal(signal.name, signal.data))))?;
    board.card(id.into())
}

fn awaited_in(card: &CardSpec) -> Vec<&str> {
    card.wait_for
        .as_deref()
        .into_iter()
        .chain(card.steps.iter().flat_map(awaited_in))
        .collect()
}
