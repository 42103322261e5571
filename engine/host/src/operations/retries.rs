//! Retrying every card that some filters select.

use relevo_core::internal::{Command, Filter, Request, Source, Steer, cause_group};
use relevo_core::{Card, CardId, CardState, Change, Code, Error, ErrorKind, Result, Time};
use relevo_protocol::cards::{Retried, RetryFilter};

use super::events::past_time;
use crate::board::OpenBoard;
use crate::caller::Caller;

const PAGE: usize = 1000;

/// Retries each card that matches, and lists them.
pub fn retry_all(board: &OpenBoard, caller: &Caller, filter: RetryFilter) -> Result<Vec<Retried>> {
    caller.require_not_agent(board)?;
    let no_filter = RetryFilter {
        dry_run: filter.dry_run,
        ..RetryFilter::default()
    };
    if filter == no_filter {
        return Err(Error::invalid("there is no card and no filter")
            .with_hint("name a card, a filter like --since 2h, or --all"));
    }
    let mut selected = select(board, &filter)?;
    if !filter.dry_run {
        for card in &mut selected {
            card.refused = retry(board, caller, card.id)?;
        }
    }
    Ok(selected)
}

/// Returns why the rules refused, if they did.
fn retry(board: &OpenBoard, caller: &Caller, id: CardId) -> Result<Option<String>> {
    // The retry of an earlier card may have reopened it already.
    if !board
        .engine
        .look(move |state| state.state_of(id).has_ended())?
    {
        return Ok(None);
    }
    let request = Request {
        actor: caller.actor.clone(),
        id: caller
            .request_id
            .as_ref()
            .map(|request| format!("{request} {id}")),
        command: Command::Steer(id, Steer::Retry),
    };
    match board.engine.submit(request) {
        Ok(_) => Ok(None),
        Err(error) if error.kind() == ErrorKind::Refused => Ok(Some(error.to_string())),
        Err(error) => Err(error),
    }
}

fn select(board: &OpenBoard, filter: &RetryFilter) -> Result<Vec<Retried>> {
    let since = past_time(filter.since.as_deref())?;
    let until = past_time(filter.until.as_deref())?;
    let is_in_period = |ended: Time| {
        since.is_none_or(|since| ended >= since) && until.is_none_or(|until| ended < until)
    };
    let state = if filter.cancelled {
        CardState::Cancelled
    } else {
        CardState::Failed
    };
    let candidates = Filter {
        state: Some(state),
        flow: filter.flow.clone(),
        label: filter.label.clone(),
        ..Filter::default()
    };
    let mut selected = Vec::new();
    let mut next = Some(0);
    while let Some(after) = next {
        let cards;
        (cards, next) = board.engine.page(&candidates, after, PAGE)?;
        for card in cards {
            if matches(&card, filter) && time_of_ending(board, card.id)?.is_some_and(is_in_period) {
                selected.push(Retried {
                    id: card.id,
                    title: card.fields.title,
                    refused: None,
                });
            }
        }
    }
    Ok(selected)
}

fn matches(card: &Card, filter: &RetryFilter) -> bool {
    let reason = card.reason.clone().unwrap_or_default();
    let has_code = match filter.code {
        Some(code) => reason.code == code,
        // Retrying a parent would take along children that no filter chose. Retrying a child
        // reopens its parent anyway.
        None => reason.code != Code::ChildFailed,
    };
    let has_text = filter
        .text
        .as_ref()
        .is_none_or(|text| reason.message.to_lowercase().contains(&text.to_lowercase()));
    let has_agent = filter.agent.is_none() || filter.agent == card.fields.agent;
    let harness = card.brief.as_ref().map(|brief| &brief.harness);
    let has_harness = filter.harness.is_none() || filter.harness.as_ref() == harness;
    let has_cause = filter
        .cause
        .as_ref()
        .is_none_or(|cause| *cause == cause_group(&reason));
    !card.fields.reviews && has_code && has_cause && has_text && has_agent && has_harness
}

/// `None` for a child that was dropped with the attempt that added it, which cannot be retried.
fn time_of_ending(board: &OpenBoard, id: CardId) -> Result<Option<Time>> {
    for event in board.dossier(id)?.history.iter().rev() {
        match event.change {
            Change::Cancelled {
                key_freed: true, ..
            } => return Ok(None),
            Change::Cancelled { .. } | Change::Failed { .. } => return Ok(Some(event.time)),
            _ => {}
        }
    }
    Ok(None)
}
