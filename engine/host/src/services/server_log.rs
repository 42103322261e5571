//! The server's own log: the audit trail as it happens, without the everyday events unless `-v`
//! asks for them.

use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::{Now, Source, State};
use relevo_core::{Change, Error, Event, Result, Seq};
use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG};
use relevo_projections::describe;

use crate::board::OpenBoard;
use crate::supervisor::{EVERY_SECOND, Service};
use crate::wording::one_line;

const MOST_EVENTS_A_PASS: u64 = 5000;
const LARGEST_FILE: u64 = 8 << 20;

/// The service that writes events to the log of this process.
pub struct ServerLog {
    board: Arc<OpenBoard>,
    /// The last event that has been written.
    logged: Seq,
}

impl ServerLog {
    /// It begins with the next event.
    pub fn new(board: Arc<OpenBoard>) -> Result<Self> {
        let logged = board.engine.log().head()?.seq();
        Ok(Self { board, logged })
    }
}

impl Service for ServerLog {
    fn name(&self) -> &'static str {
        "server-log"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let log = self.board.engine.log();
        // Asking the log would read its last frame, which is large after a watch has begun.
        let head = self.board.engine.look(State::seq)?;
        if head.saturating_sub(self.logged) > MOST_EVENTS_A_PASS {
            tracing::info!(
                "events {} to {head} came too fast to be shown here; `relevo events` has them",
                self.logged + 1
            );
            self.logged = head;
        }
        if head > self.logged {
            log.scan(self.logged, |event| {
                self.logged = event.seq;
                write(&event);
                ControlFlow::Continue(())
            })?;
        }
        let file = self.board.workspace.root.join(OWN_FOLDER).join(SERVER_LOG);
        trim(&file).map_err(|error| Error::io("trim", &file, error))?;
        Ok(EVERY_SECOND)
    }
}

fn write(event: &Event) {
    let Event {
        card,
        attempt,
        change,
        ..
    } = event;
    // A closure, since most events are below the level that is shown.
    let text = || format!("{} {}", change.kind(), one_line(&describe(change)));
    match change {
        Change::Completed { .. } | Change::Cancelled { .. } | Change::AlertCleared { .. } => {
            tracing::info!(card, attempt, "{}", text())
        }
        Change::Failed { .. }
        | Change::Rescued { .. }
        | Change::Blocked { .. }
        | Change::AlertRaised { .. } => tracing::warn!(card, attempt, "{}", text()),
        _ => tracing::debug!(card, attempt, "{}", text()),
    }
}

/// launchd appends to this file for ever and never reopens it, so it is emptied in place.
fn trim(file: &Path) -> io::Result<()> {
    if file.metadata().is_ok_and(|file| file.len() > LARGEST_FILE) {
        fs::copy(file, file.with_extension("old"))?;
        File::create(file)?;
    }
    Ok(())
}
