//! The board's part in evals: choosing the cases, keeping some, and recording what came of them.
//!
//! The replays themselves run in the process of whoever asked. See [`crate::eval`].

use relevo_core::internal::{Attempt, Command, Dossier, Source};
use relevo_core::{Change, Error, Result, Time};
use relevo_projections::attempts::{AttemptRow, attempts_of};
use relevo_projections::batch::Batch;
use relevo_protocol::evals::{CaseQuery, CaseSort, EvalRecord, Keeping};
use serde_json::json;

use super::events::past_time;
use crate::board::OpenBoard;
use crate::caller::Caller;

/// The kept attempts, then the latest failures, then some successes.
pub fn cases(board: &OpenBoard, caller: &Caller, query: CaseQuery) -> Result<Vec<AttemptRow>> {
    caller.require_not_agent(board)?;
    let filter = &query.filter;
    let since = past_time(Some(&filter.since))?.unwrap_or_default();
    let until = past_time(filter.until.as_deref())?.unwrap_or(Time::from_millis(i64::MAX));
    let (mut kept, mut failures, mut successes) = (Vec::new(), Vec::new(), Vec::new());

    let mut cursor = Some(0);
    while let Some(after) = cursor {
        let batch = Batch::read(&board.engine, after, 0, None)?.with_related(&board.engine)?;
        for card in &batch.cards {
            let mut rows = batch.attempts(card);
            rows.retain(|row| is_own_work(card, row) && is_wanted(&query, row));
            let kept_numbers = card.kept_attempts();
            if rows.iter().any(|row| kept_numbers.contains(&row.attempt)) {
                kept.extend(
                    rows.into_iter()
                        .filter(|row| kept_numbers.contains(&row.attempt)),
                );
                continue;
            }
            // A card gives one case: its first, since later attempts were told what had gone wrong.
            match rows
                .into_iter()
                .find(|row| (since..until).contains(&row.started))
            {
                Some(row) if row.outcome.passed() == Some(true) => successes.push(row),
                Some(row) => failures.push(row),
                None => {}
            }
        }
        cursor = batch.next;
    }

    let failures = failures.split_off(failures.len().saturating_sub(filter.failures));
    let successes = spread_over(successes, filter.successes);
    let is_of_sort = |row: &AttemptRow, sort| {
        (row.outcome.passed() == Some(true)) == (sort == CaseSort::Successes)
    };
    let mut cases = kept;
    if filter.only != Some(CaseSort::Kept) {
        cases.extend(failures.into_iter().chain(successes));
        cases.retain(|row| filter.only.is_none_or(|sort| is_of_sort(row, sort)));
    }
    Ok(cases)
}

/// Keeps an attempt as a case, or drops it. Returns the numbers of the card's kept attempts.
pub fn keep(board: &OpenBoard, caller: &Caller, name: &str, wanted: Keeping) -> Result<Vec<u32>> {
    caller.require_not_agent(board)?;
    let card = board.engine.dossier(caller.find_card(board, name)?)?;
    let kept = card.kept_attempts();
    let numbers: Vec<_> = if wanted.drop {
        kept.into_iter()
            .filter(|number| wanted.attempt.is_none_or(|wanted| wanted == *number))
            .collect()
    } else {
        Vec::from_iter(
            Some(case_of(board, &card, wanted.attempt)?).filter(|number| !kept.contains(number)),
        )
    };
    for number in numbers {
        let attempt = Attempt {
            card: card.status.id,
            number,
        };
        board.engine.command(
            &caller.actor,
            Command::Remember(
                Some(attempt),
                Change::Kept {
                    dropped: wanted.drop,
                },
            ),
        )?;
    }
    Ok(board.dossier(card.status.id)?.kept_attempts())
}

/// Records what came of an eval.
pub fn record(board: &OpenBoard, caller: &Caller, record: EvalRecord) -> Result<()> {
    caller.require_not_agent(board)?;
    let evaluated = Change::Evaluated {
        usd: record
            .tallies
            .iter()
            .filter_map(|tally| tally.usd)
            .reduce(|sum, more| sum + more),
        tallies: json!(record.tallies).into(),
        subject: record.subject,
        profile: record.profile,
        version: record.version,
    };
    board
        .engine
        .submit(caller.request(Command::Announce(evaluated)))?;
    Ok(())
}

/// The number of the attempt to keep.
fn case_of(board: &OpenBoard, card: &Dossier, number: Option<u32>) -> Result<u32> {
    let id = card.status.id;
    let mut rows = attempts_of(card, &[]);
    rows.retain(|row| is_own_work(card, row) && number.is_none_or(|number| number == row.attempt));
    let Some(row) = rows
        .iter()
        .rfind(|row| row.outcome.passed() == Some(false))
        .or(rows.last())
    else {
        let error = Error::invalid(format!(
            "card {id} has no such attempt of a command or an agent that passed or failed"
        ));
        return Err(error.with_hint(format!(
            "`relevo show {id}` lists its attempts, and `relevo list --parent {id}` its steps"
        )));
    };
    if let Some(brief) = &row.brief
        && board.recorded(&brief.profile)?.is_none()
    {
        return Err(Error::refused(format!(
            "the files of card {id} were past their retention, and have been removed"
        )));
    }
    Ok(row.attempt)
}

/// Whether it is an attempt that did the work itself, and that passed or failed.
fn is_own_work(card: &Dossier, row: &AttemptRow) -> bool {
    let has_waited = card
        .history
        .iter()
        .any(|event| event.seq < row.first_seq && matches!(event.change, Change::Waiting { .. }));
    let is_command = row.executor == "command" && !has_waited && card.fields.merges.is_none();
    (row.brief.is_some() || is_command) && row.reused.is_none() && row.outcome.passed().is_some()
}

fn is_wanted(query: &CaseQuery, row: &AttemptRow) -> bool {
    let filter = &query.filter;
    let agrees = |wanted: &Option<String>, own: &Option<String>| wanted.is_none() || wanted == own;
    row.brief.as_ref().map(|brief| &brief.agent) == query.agent.as_ref()
        && filter.card.is_none_or(|card| card == row.card)
        && agrees(&filter.cause, &row.cause)
        && agrees(&filter.flow, &row.flow)
        && agrees(&filter.step, &row.step)
        && filter
            .label
            .as_ref()
            .is_none_or(|label| row.labels.contains(label))
}

/// Up to `count` rows at even distances, with the last among them. The same rows give the same
/// sample, so that two evals can be compared.
fn spread_over(rows: Vec<AttemptRow>, count: usize) -> Vec<AttemptRow> {
    if rows.len() <= count {
        return rows;
    }
    (1..=count)
        .map(|place| rows[place * rows.len() / count - 1].clone())
        .collect()
}
