//! Health, and the open alerts.

use relevo_core::internal::{Command, Condition, Source};
use relevo_core::{Change, Code, Error, Reason, Result, Seq};
use relevo_definitions::names::unknown;
use relevo_protocol::board::Acknowledgement;
use relevo_protocol::holder::Role;

use crate::alerts::{self, open_conditions};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::health::Health;
use crate::supervisor::Faults;

/// Whether all is well, and what is not.
pub fn health(board: &OpenBoard, faults: &Faults, caller: &Caller) -> Health {
    let mut no_server = None;
    if board.role != Role::Serve {
        no_server = Some(
            Reason::new(Code::NoServer, "no server is running")
                .with_hint("`relevo serve`, or `relevo service install`"),
        );
    }
    let mut health = Health::of(&board.engine, look_again(board, caller), no_server);
    // A fault counts from the moment that it is known, before it is an alert in the log. The store
    // has just been tried, which says more than a fault that may be a second old.
    for fault in faults
        .open()
        .into_iter()
        .filter(|fault| fault.reason.code != Code::StoreFailing)
    {
        health.add(fault.reason);
    }
    health
}

/// The open alerts.
pub fn list(board: &OpenBoard, caller: &Caller) -> Result<Vec<Condition>> {
    look_again(board, caller)?;
    open_conditions(&board.engine)
}

/// Stops the reminders of one alert, or of all. Returns their keys.
pub fn acknowledge(
    board: &OpenBoard,
    caller: &Caller,
    wanted: Acknowledgement,
) -> Result<Vec<String>> {
    caller.require_not_agent(board)?;
    // News that is waiting for its turn would be acknowledged untold.
    alerts::last_pass(board)?;
    let open: Vec<_> = open_conditions(&board.engine)?
        .into_iter()
        .map(|condition| condition.key)
        .collect();
    let keys = match wanted.key {
        Some(key) if open.contains(&key) => vec![key],
        Some(key) => {
            let known: Vec<_> = open.iter().map(String::as_str).collect();
            return Err(unknown("alert", &key, &known));
        }
        None => open,
    };
    if let Some(seen) = wanted.seen {
        require_no_later_failure(board, keys.clone(), seen)?;
    }
    for key in &keys {
        let acknowledged = Change::AlertAcknowledged { key: key.clone() };
        board
            .engine
            .command(&caller.actor, Command::Announce(acknowledged))?;
    }
    // Some alerts end by being acknowledged.
    alerts::last_pass(board)?;
    Ok(keys)
}

fn require_no_later_failure(board: &OpenBoard, keys: Vec<String>, seen: Seq) -> Result<()> {
    let has_grown = board.engine.look(move |state| {
        let alerts = state
            .unseen_failures()
            .filter(|(key, _)| keys.iter().any(|wanted| wanted == key));
        alerts
            .flat_map(|(_, causes)| causes.iter())
            .any(|cause| cause.latest > seen)
    })?;
    if has_grown {
        return Err(Error::refused(
            "more cards have failed since you looked, so nothing was dismissed",
        ));
    }
    Ok(())
}

/// Over the network a GET changes nothing, and a server looks every second anyway. A command may
/// have no server to rely on.
fn look_again(board: &OpenBoard, caller: &Caller) -> Result<()> {
    if caller.is_remote() {
        return Ok(());
    }
    alerts::pass(board)
}
