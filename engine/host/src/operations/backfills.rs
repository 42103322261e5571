//! Running a flow for each day of a range that it has missed.

use std::collections::{BTreeSet, HashMap};

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use relevo_core::internal::{Filter, Source};
use relevo_core::{CardId, CardState, Error, Result, Time};
use relevo_definitions::flows::Flow;
use relevo_protocol::flows::{BackfilledDay, NewBackfill, NewRun};

use super::flows::{parse_date, plan};
use crate::adding::{Author, add_admitted};
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::runs::queue_behind_others;

const MOST_DAYS: i64 = 1000;

/// Starts a run for each day that lacks one. They run one after another, oldest first.
pub fn start(
    board: &OpenBoard,
    caller: &Caller,
    name: &str,
    wanted: NewBackfill,
) -> Result<Vec<BackfilledDay>> {
    caller.require_not_agent(board)?;
    let flow = board.workspace.flows.get(name)?;
    let first = parse_date(&wanted.from)?;
    let last = wanted
        .to
        .as_deref()
        .map_or(Ok(flow.date_at(Time::now())), parse_date)?;
    if !(0..MOST_DAYS).contains(&(last - first).num_days()) {
        return Err(Error::invalid(format!(
            "{first} to {last} is not a range of 1 to {MOST_DAYS} days"
        ))
        .at("--from"));
    }

    let earlier = runs_by_date(board, &flow.name)?;
    let mut days = Vec::new();
    for date in days_due(&flow, first, last) {
        let date = date.to_string();
        let mut day = BackfilledDay {
            run: earlier.get(&date).copied(),
            had_run: earlier.contains_key(&date),
            error: None,
            date,
        };
        if !day.had_run {
            match plan(
                board,
                name,
                NewRun {
                    params: wanted.params.clone(),
                    date: Some(day.date.clone()),
                },
            ) {
                Err(error) => day.error = Some(error),
                Ok(_) if wanted.dry_run => {}
                Ok(mut card) => {
                    queue_behind_others(&mut card, &flow);
                    // A repeat of the request finds this run among the earlier ones, and needs no id.
                    let author = Author {
                        request_id: None,
                        ..caller.into()
                    };
                    day.run = Some(add_admitted(board, author, vec![card])?.ids[0]);
                }
            }
        }
        days.push(day);
    }
    Ok(days)
}

/// The days on which its schedule fires, or every day if it has none.
fn days_due(flow: &Flow, first: NaiveDate, last: NaiveDate) -> BTreeSet<NaiveDate> {
    let Some(cron) = &flow.schedule else {
        return first.iter_days().take_while(|day| *day <= last).collect();
    };
    // A day begins less than a day before it does in UTC, in any zone.
    let before = (first - TimeDelta::days(1))
        .and_time(NaiveTime::MIN)
        .and_utc();
    let fired = cron
        .after(before.into(), flow.zone())
        .map(|firing| flow.date_at(firing));
    fired
        .skip_while(|day| *day < first)
        .take_while(|day| *day <= last)
        .collect()
}

/// The runs that are done or under way.
fn runs_by_date(board: &OpenBoard, flow: &str) -> Result<HashMap<String, CardId>> {
    let filter = Filter {
        flow: Some(flow.to_owned()),
        ..Filter::default()
    };
    let mut runs = HashMap::new();
    let mut next = Some(0);
    while let Some(after) = next {
        let cards;
        (cards, next) = board.engine.page(&filter, after, 1000)?;
        for card in cards {
            let stands = !matches!(card.state, CardState::Failed | CardState::Cancelled);
            if stands
                && card.parent.is_none()
                && let Some(date) = card.fields.env.get("RELEVO_DATE")
            {
                runs.insert(date.clone(), card.id);
            }
        }
    }
    Ok(runs)
}
