//! Acts on the deadlines that have passed.

use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::{Command, Dossier, Now, Request, Source};
use relevo_core::{Actor, Change, Code, Reason, Result};

use crate::alerts::{OVERDUE, happened};
use crate::board::OpenBoard;
use crate::supervisor::{EVERY_SECOND, Service};

const MOST_IN_A_PASS: usize = 1000;

/// The service that looks at the deadlines.
pub struct DeadlineKeeper(pub Arc<OpenBoard>);

impl Service for DeadlineKeeper {
    fn name(&self) -> &'static str {
        "deadline-keeper"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let board = &self.0;
        let overdue = board
            .engine
            .look(|state| state.overdue().take(MOST_IN_A_PASS).collect())?;
        let cards = board.engine.dossiers_of(overdue)?;
        let only_alerts = |card: &&Dossier| card.fields.on_deadline.as_deref() == Some("alert");
        let late: Vec<_> = cards.iter().filter(only_alerts).collect();

        // The alert shares their commit, so that no crash can lose it.
        let mut commands = Vec::from_iter(alert_about(board, &late).map(Command::Announce));
        commands.extend(cards.iter().map(|card| Command::Overdue {
            card: card.status.id,
            fails: !only_alerts(&card),
        }));
        board.engine.submit_all(
            commands
                .into_iter()
                .map(|command| Request::new(&Actor::engine(), command))
                .collect(),
        )?;
        Ok(if cards.len() == MOST_IN_A_PASS {
            Duration::ZERO
        } else {
            EVERY_SECOND
        })
    }
}

fn alert_about(board: &OpenBoard, late: &[&Dossier]) -> Option<Change> {
    let (first, others) = late.split_first()?;
    let id = first.status.id;
    let standing = first.status.reason.clone().unwrap_or_default().message;
    let mut message = format!(
        "card {id} ({}) has passed its deadline, and goes on: {standing}",
        first.fields.title
    );
    if !others.is_empty() {
        message += &format!(" ({} more have passed theirs)", others.len());
    }
    let reason = Reason::new(Code::Deadline, message).with_hint(format!("relevo why {id}"));
    Some(happened(
        &board.settings(),
        format!("{OVERDUE}:{id}"),
        reason,
    ))
}
