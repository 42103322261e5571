//! Fires schedules. Each planned instant becomes exactly one event: fired, or skipped with its reason.
//!
//! The log says up to which instant each flow has been dealt with, so after downtime the pass simply
//! goes on from there, and the flow's `catch_up` decides which of the late instants still run.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use relevo_core::internal::{Command, Now, Source, State};
use relevo_core::{CardId, CardSpec, CardState, Change, Code, Reason, Result, Span, Time};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{CatchUp, Flow, Overlap, Values};

use super::flow_checker::{Triggers, for_each_flow, trigger, trigger_all};
use crate::board::OpenBoard;
use crate::runs::{queue_behind_others, run_card};
use crate::supervisor::{EVERY_SECOND, Service};

const ON_TIME: Span = Span::from_secs(90);
const WORTH_CATCHING_UP: Span = Span::from_secs(12 * 3600);
/// So that one flow's long backlog does not keep the others waiting.
const MOST_IN_A_PASS: usize = 5000;

/// The service that fires schedules.
pub struct Scheduler(pub Arc<OpenBoard>);

impl Service for Scheduler {
    fn name(&self) -> &'static str {
        "scheduler"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        // One that parses but cannot run still has its firings, each skipped with that reason.
        let mut pause = EVERY_SECOND;
        for_each_flow(&self.0, |flow| {
            if fire_due(&self.0, flow, now.wall)? == Backlog::Remains {
                pause = Duration::ZERO;
            }
            Ok(())
        })?;
        Ok(pause)
    }

    /// Catching up is a commit for each run that it starts.
    fn patience(&self) -> Duration {
        Duration::from_secs(600)
    }
}

/// Whether a flow has more instants that are due.
#[derive(PartialEq)]
enum Backlog {
    Cleared,
    Remains,
}

fn fire_due(board: &OpenBoard, flow: &Flow, now: Time) -> Result<Backlog> {
    let (Some(cron), Some(schedule)) = (&flow.schedule, Triggers::of(board, flow).schedule) else {
        return Ok(Backlog::Cleared);
    };
    let name = flow.name.clone();
    let dealt_with_until = board.engine.look(move |state| {
        let mark = state.flow_marks().get(&name)?;
        // An edited schedule counts only once the flow checker has noted it.
        if mark.schedule.as_ref() == Some(&schedule) {
            Some(mark.scheduled_until)
        } else {
            None
        }
    })?;
    let Some(dealt_with_until) = dealt_with_until else {
        return Ok(Backlog::Cleared);
    };
    let mut due = cron
        .after(dealt_with_until, flow.zone())
        .take_while(|&planned| planned <= now)
        .peekable();
    // Skips share a commit. They go before the next run, so that the log has the instants in order.
    let mut skips = Vec::new();
    for _ in 0..MOST_IN_A_PASS {
        let Some(planned) = due.next() else { break };
        let firing = Firing {
            board,
            flow,
            planned,
            late_by: now.since(planned),
            is_latest: due.peek().is_none(),
        };
        let name = flow.name.clone();
        match firing.decide()? {
            Decision::Run(card) => {
                trigger_all(board, flow, take(&mut skips))?;
                let fired = Change::ScheduleFired {
                    flow: name,
                    planned,
                    run: None,
                };
                trigger(board, flow, fired, Some(*card))?;
            }
            Decision::Skip(reason) => {
                let skipped = Change::ScheduleSkipped {
                    flow: name,
                    planned,
                    reason,
                };
                skips.push(Command::trigger(skipped, None)?);
            }
        }
    }
    trigger_all(board, flow, skips)?;
    Ok(if due.peek().is_some() {
        Backlog::Remains
    } else {
        Backlog::Cleared
    })
}

/// One planned instant that has come.
struct Firing<'a> {
    board: &'a OpenBoard,
    flow: &'a Flow,
    planned: Time,
    late_by: Span,
    /// Whether no later instant has come yet.
    is_latest: bool,
}

enum Decision {
    Run(Box<CardSpec>),
    Skip(Reason),
}

/// How the flow stands on the board.
struct Standing {
    is_paused: bool,
    /// Its oldest run that has not ended.
    open_run: Option<CardId>,
    /// A blocked card of that run.
    blocked: Option<CardId>,
}

impl Standing {
    fn of(state: &State, flow: &str) -> Self {
        let open_run = state
            .flow_marks()
            .get(flow)
            .and_then(|mark| mark.open_runs.min());
        let mut family = open_run.into_iter().flat_map(|run| state.family(run));
        Self {
            is_paused: state
                .pauses()
                .any(|(paused, _)| paused.is_none_or(|paused| paused == flow)),
            open_run,
            blocked: family.find(|&card| state.state_of(card) == CardState::Blocked),
        }
    }
}

impl Firing<'_> {
    fn decide(&self) -> Result<Decision> {
        let flow = self.flow;
        let name = flow.name.clone();
        let standing = self
            .board
            .engine
            .look(move |state| Standing::of(state, &name))?;
        if standing.is_paused {
            return Ok(Decision::Skip(self.skipped(Code::Paused, "it is paused")));
        }
        if self.is_missed() {
            let cause = format!(
                "no server ran it in time, and its `catch_up` is `{}`",
                flow.catch_up
            );
            return Ok(Decision::Skip(
                self.skipped(Code::Missed, &cause).with_hint(self.by_hand()),
            ));
        }
        let is_catching_up = flow.overlap == Overlap::Skip && self.is_catching_up(&standing)?;
        if let Some(run) = standing.open_run
            && flow.overlap == Overlap::Skip
            && !is_catching_up
        {
            return Ok(Decision::Skip(self.behind(run, standing.blocked)));
        }
        let values = Values {
            date: flow.date_at(self.planned),
            ..Values::default()
        };
        let mut card = match run_card(
            &self.board.workspace,
            flow,
            values,
            Fields::new(),
            &|path| self.board.exists(path),
        ) {
            Ok(card) => card,
            Err(error) => {
                return Ok(Decision::Skip(
                    self.skipped(Code::DefinitionBroken, &error.to_string())
                        .with_hint(self.by_hand()),
                ));
            }
        };
        if flow.overlap == Overlap::Queue || is_catching_up {
            queue_behind_others(&mut card, flow);
        }
        Ok(Decision::Run(Box::new(card)))
    }

    fn is_missed(&self) -> bool {
        match self.flow.catch_up {
            CatchUp::All => false,
            CatchUp::None => !self.is_latest || self.late_by > ON_TIME,
            CatchUp::Latest => !self.is_latest || self.late_by > WORTH_CATCHING_UP,
        }
    }

    /// With `catch_up: all`, late firings run one after another. One that is on time joins them for
    /// as long as they are moving, and is not skipped for overlapping them.
    fn is_catching_up(&self, standing: &Standing) -> Result<bool> {
        if self.flow.catch_up != CatchUp::All {
            return Ok(false);
        }
        if self.late_by > ON_TIME || !self.is_latest {
            return Ok(true);
        }
        let (Some(run), None) = (standing.open_run, standing.blocked) else {
            return Ok(false);
        };
        let queue_lock = format!("flow:{}", self.flow.name);
        Ok(self
            .board
            .engine
            .card(run)?
            .fields
            .locks
            .contains(&queue_lock))
    }

    fn behind(&self, run: CardId, blocked: Option<CardId>) -> Reason {
        match blocked {
            Some(card) => self
                .skipped(
                    Code::RunBlocked,
                    &format!("its last run, card {run}, is still blocked"),
                )
                .with_hint(format!("relevo why {card}")),
            None => self.skipped(
                Code::Overlap,
                &format!("its last run, card {run}, has not ended"),
            ),
        }
    }

    fn skipped(&self, code: Code, cause: &str) -> Reason {
        Reason::new(
            code,
            format!(
                "the flow `{}` did not run at {}: {cause}",
                self.flow.name, self.planned
            ),
        )
    }

    fn by_hand(&self) -> String {
        format!(
            "`relevo run {} --for {}` runs it by hand",
            self.flow.name,
            self.flow.date_at(self.planned)
        )
    }
}
