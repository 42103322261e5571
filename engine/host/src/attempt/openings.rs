//! The opening milestone that the engine writes for an agent that starts without one.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relevo_core::internal::{Attempt, Command, Request};
use relevo_core::{Actor, Change, Result};

use crate::board::OpenBoard;
use crate::locking::lock;
use crate::record::PROGRESS_TOOL;
use crate::threads::{Threads, Tick, Ticker};

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Writes at most one opening milestone for each attempt.
pub(crate) struct Openings {
    board: Arc<OpenBoard>,
    /// The attempt's thread and its own requests may both find that it has no milestone yet.
    turn: Mutex<()>,
}

impl Openings {
    pub fn new(board: Arc<OpenBoard>) -> Self {
        Self {
            board,
            turn: Mutex::default(),
        }
    }

    /// Writes it as soon as the agent has called a tool, until the result is dropped.
    pub fn watch(
        self: &Arc<Self>,
        threads: &Arc<dyn Threads>,
        attempt: Attempt,
    ) -> io::Result<Ticker> {
        let openings = self.clone();
        Ticker::start(threads, "opening", LOOK_EVERY, move || {
            let has_called_a_tool = openings.board.folder(attempt).first_tool().is_some();
            // If the store fails, the next look tries again.
            if has_called_a_tool && openings.write_from_first_tool(attempt).is_ok() {
                Tick::Done
            } else {
                Tick::Again
            }
        })
    }

    /// Writes it from the agent's first tool call, if there has been one.
    pub fn write_from_first_tool(&self, attempt: Attempt) -> Result<()> {
        match self.first_tool_call(attempt) {
            Some(milestone) => self.write(attempt, milestone),
            None => Ok(()),
        }
    }

    /// The same, or with this text if the agent has called no tool.
    pub fn write_or_else(&self, attempt: Attempt, text: &str, harness: &str) -> Result<()> {
        let milestone = self
            .first_tool_call(attempt)
            .unwrap_or_else(|| Change::Milestone {
                text: text.to_owned(),
                tool: Some(harness.to_owned()),
            });
        self.write(attempt, milestone)
    }

    fn first_tool_call(&self, attempt: Attempt) -> Option<Change> {
        let (tool, detail) = self.board.folder(attempt).first_tool()?;
        // Then the agent is writing its own.
        if tool.ends_with("milestone") {
            return None;
        }
        let text = format!("began with {tool}: {detail}");
        Some(Change::Milestone {
            text: text.trim_end_matches([':', ' ']).to_owned(),
            tool: Some(tool),
        })
    }

    fn write(&self, attempt: Attempt, milestone: Change) -> Result<()> {
        let _turn = lock(&self.turn);
        let card = self.board.dossier(attempt.card)?;
        if card
            .changes_of_attempt()
            .any(|change| matches!(change, Change::Milestone { tool, .. } if tool.as_deref() != Some(PROGRESS_TOOL)))
        {
            return Ok(());
        }
        let request = Request::new(&Actor::engine(), Command::Record(attempt, milestone));
        // The rules refuse it if the attempt is over, and then it needs none.
        self.board.engine.submit_all(vec![request])?;
        Ok(())
    }
}
