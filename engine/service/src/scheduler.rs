//! Fires schedules. Each planned instant becomes exactly one event: fired, or skipped with its reason.

use relevo_core::internal::*;
use relevo_core::{Engine, Result};
use relevo_definitions::fields::Fields;
use relevo_definitions::flows::{Flow, Values};
use relevo_definitions::workspace::Workspace;

use crate::runs::{Exists, queue_behind_others, run_card};

const ON_TIME: Span = Span::from_secs(90);
const WORTH_CATCHING_UP: Span = Span::from_secs(12 * 3600);
const MOST_IN_A_PASS: usize = 1000;

/// As the log notes it; `None` if it has none in force.
pub fn schedule_text(flow: &Flow) -> Option<String> {
    flow.schedule
        .as_ref()
        .filter(|_| !flow.disabled)
        .map(|cron| format!("{} {}", cron.text, flow.zone()))
}

pub fn pass(
    engine: &Engine,
    workspace: &Workspace,
    flow: &Flow,
    now: Time,
    exists: Exists,
) -> Result<()> {
    let name = flow.name.clone();
    let until = engine.look(move |state| {
        state
            .flow_marks()
            .get(&name)
            .filter(|mark| mark.schedule.is_some())
            .map(|mark| mark.scheduled_until)
    })?;
    let (Some(cron), Some(until)) = (&flow.schedule, until) else {
        return Ok(());
    };
    let mut due = cron
        .after(until, flow.zone())
        .take_while(|&planned| planned <= now)
        .peekable();
    for _ in 0..MOST_IN_A_PASS {
        let Some(planned) = due.next() else { break };
        let (name, is_latest) = (flow.name.clone(), due.peek().is_none());
        let command = match firing(
            engine,
            workspace,
            flow,
            planned,
            (now.since(planned), is_latest),
            exists,
        )? {
            Ok(card) => Command::trigger(
                Change::ScheduleFired {
                    flow: name,
                    planned,
                    run: None,
                },
                Some(card),
            )?,
            Err(reason) => Command::trigger(
                Change::ScheduleSkipped {
                    flow: name,
                    planned,
                    reason,
                },
                None,
            )?,
        };
        engine.command(&Actor::schedule(&flow.name), command)?;
    }
    Ok(())
}

/// The run's card, or why there is none.
fn firing(
    engine: &Engine,
    workspace: &Workspace,
    flow: &Flow,
    planned: Time,
    (late, is_latest): (Span, bool),
    exists: Exists,
) -> Result<Result<CardSpec, Reason>> {
    let name = flow.name.clone();
    let (paused, open, blocked) = engine.look(move |state| {
        let open = state
            .flow_marks()
            .get(&name)
            .and_then(|mark| mark.open_runs.min());
        let blocked = open.and_then(|run| {
            state
                .family(run)
                .into_iter()
                .find(|&card| state.state_of(card) == CardState::Blocked)
        });
        (
            state
                .pauses()
                .any(|(paused, _)| paused.is_none_or(|paused| paused == name)),
            open,
            blocked,
        )
    })?;
    let skipped = |code, cause: String| {
        Reason::new(
            code,
            format!("the flow `{}` did not run at {planned}: {cause}", flow.name),
        )
    };
    let by_hand = format!(
        "`relevo run {} --for {}` runs it by hand",
        flow.name,
        flow.date_at(planned)
    );
    let makes_up = flow.catch_up == "all";
    let allowed = if flow.catch_up == "none" {
        ON_TIME
    } else {
        WORTH_CATCHING_UP
    };
    let overlaps = flow.overlap == "skip"
        && !(makes_up
            && (late > ON_TIME
                || !is_latest
                || blocked.is_none() && open.is_some_and(|run| is_queued(engine, run, flow))));
    Ok(match (open.filter(|_| overlaps), blocked) {
        _ if paused => Err(skipped(Code::Paused, "it is paused".to_owned())),
        _ if !makes_up && (!is_latest || late > allowed) => Err(skipped(
            Code::Missed,
            format!(
                "no server ran it in time, and its `catch_up` is `{}`",
                flow.catch_up
            ),
        )
        .with_hint(by_hand)),
        (Some(run), Some(card)) => Err(skipped(
            Code::RunBlocked,
            format!("its last run, card {run}, is still blocked"),
        )
        .with_hint(format!("relevo why {card}"))),
        (Some(run), None) => Err(skipped(
            Code::Overlap,
            format!("its last run, card {run}, has not ended"),
        )),
        (None, _) => match run_card(
            workspace,
            flow,
            Values {
                date: flow.date_at(planned),
                ..Values::default()
            },
            Fields::new(),
            exists,
        ) {
            Ok(mut card) => {
                if flow.overlap == "queue"
                    || (makes_up
                        && flow.overlap == "skip"
                        && (late > ON_TIME || open.is_some() || !is_latest))
                {
                    queue_behind_others(&mut card, flow);
                }
                Ok(card)
            }
            Err(error) => {
                Err(skipped(Code::DefinitionBroken, error.to_string()).with_hint(by_hand))
            }
        },
    })
}

/// Whether this run is part of a catching up, which a firing joins rather than overlaps.
fn is_queued(engine: &Engine, run: CardId, flow: &Flow) -> bool {
    engine
        .card(run)
        .is_ok_and(|card| card.fields.locks.contains(&format!("flow:{}", flow.name)))
}
