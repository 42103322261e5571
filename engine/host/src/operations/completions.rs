//! Completing many attempts, and claiming the next, in one call.
//!
//! The attempts that have nothing to verify share one commit with the claim. The others are then
//! verified one by one, while the engine keeps every lease that is waiting for that.

use std::sync::Arc;

use relevo_core::internal::{Answer, Attempt, Command, Request};
use relevo_core::{CardState, Error, Result, Token};
use relevo_definitions::secrets::Patience;
use relevo_protocol::work::{
    Accepted, CompleteBody, Completed, Completion, Completions, MOST_AT_ONCE,
};

use super::claims::Claiming;
use super::reports;
use super::runtime::Runtime;
use crate::attempt::Attempts;
use crate::board::OpenBoard;
use crate::caller::Caller;

/// Where a completion stands after the shared commit.
enum Progress {
    Settled(Result<CardState>),
    /// Its outputs or its checks have yet to be looked at.
    Unverified(Token, CompleteBody),
}

/// Completes the attempts, each for itself, and makes the claim that comes with them.
pub async fn complete(
    attempts: &Arc<Attempts>,
    runtime: &impl Runtime,
    caller: &Caller,
    batch: Completions,
) -> Result<Completed> {
    let board = &attempts.board;
    let mut completions = batch.results;
    if completions.len() > MOST_AT_ONCE {
        return Err(Error::invalid(format!(
            "a call completes at most {MOST_AT_ONCE} attempts"
        )));
    }
    let settings = board.settings();
    let mut claiming = batch
        .claim
        .map(|body| Claiming::new(attempts, settings.clone(), caller, body));
    let claim = claiming.as_mut().map(Claiming::next_request).transpose()?;
    redact_summaries(board, runtime, &mut completions).await?;

    let has_hook = settings.hooks.before_close.is_some();
    let may_be_plain = |completion: &Completion| {
        !has_hook && completion.outputs.is_empty() && completion.result.is_none()
    };
    let tokens: Vec<_> = completions
        .iter()
        .map(|completion| checked_token(board, completion))
        .collect();
    let mut requests = Vec::with_capacity(completions.len() + 1);
    for (completion, token) in completions.iter().zip(&tokens) {
        if let Ok(token) = token
            && may_be_plain(completion)
        {
            requests.push(request_to_complete(token, completion, requests.last()));
        }
    }
    requests.extend(claim);
    let mut answers = runtime.commit(requests).await?.into_iter();

    let mut progress = Vec::with_capacity(completions.len());
    for (completion, token) in completions.into_iter().zip(tokens) {
        let was_sent = token.is_ok() && may_be_plain(&completion);
        let answer = if was_sent { answers.next() } else { None };
        progress.push(match (token, answer) {
            (Err(error), _) | (_, Some(Err(error))) => Progress::Settled(Err(error)),
            (_, Some(Ok(Answer::Now(state)))) => Progress::Settled(Ok(state)),
            (Ok(token), _) => Progress::Unverified(
                token,
                CompleteBody {
                    result: completion.result,
                    summary: completion.summary,
                    outputs: completion.outputs,
                },
            ),
        });
    }
    let granted = answers.next();

    let mut waiting = unverified_attempts(&progress);
    let any_unverified = !waiting.is_empty();
    let mut _leases = None;
    if any_unverified {
        if let Some(Ok(Answer::Granted(grants))) = &granted {
            waiting.extend(grants.iter().map(|grant| grant.attempt));
        }
        _leases = Some(attempts.keep_leases(waiting)?);
    }
    let results = verify(attempts, runtime, caller, progress).await;

    let (Some(mut claiming), Some(granted)) = (claiming, granted) else {
        return Ok(Completed {
            results,
            claims: Vec::new(),
        });
    };
    let any_ended = claiming.hand_out(runtime, granted?).await?;
    // A card that was verified after the claim's commit may have made others ready.
    if any_ended || any_unverified {
        claiming.claim_more(runtime).await?;
    }
    Ok(Completed {
        results,
        claims: claiming.claims,
    })
}

async fn redact_summaries(
    board: &Arc<OpenBoard>,
    runtime: &impl Runtime,
    completions: &mut [Completion],
) -> Result<()> {
    if completions
        .iter()
        .all(|completion| completion.summary.is_none())
    {
        return Ok(());
    }
    let redactor = if board.settings().has_slow_secrets() {
        let board = board.clone();
        runtime
            .blocking(move || Ok(board.redactor_with(Patience::Full)))
            .await?
    } else {
        board.redactor()
    };
    for completion in completions {
        if let Some(summary) = &mut completion.summary {
            *summary = redactor
                .text(summary)
                .replace(completion.token.trim(), "[redacted]");
        }
    }
    Ok(())
}

fn checked_token(board: &OpenBoard, completion: &Completion) -> Result<Token> {
    let token = completion.token.parse()?;
    board.engine.check(&token)?;
    Ok(token)
}

fn request_to_complete(
    token: &Token,
    completion: &Completion,
    previous: Option<&Request>,
) -> Request {
    // A batch is mostly one worker's. Sharing its name saves the writer a cache miss for each card.
    let actor = match previous {
        Some(previous) if previous.actor == *token.actor() => &previous.actor,
        _ => token.actor(),
    };
    Request::new(
        actor,
        Command::CompleteIfPlain(token.attempt(), completion.summary.clone()),
    )
}

fn unverified_attempts(progress: &[Progress]) -> Vec<Attempt> {
    progress
        .iter()
        .filter_map(|completion| match completion {
            Progress::Unverified(token, _) => Some(token.attempt()),
            Progress::Settled(_) => None,
        })
        .collect()
}

async fn verify(
    attempts: &Arc<Attempts>,
    runtime: &impl Runtime,
    caller: &Caller,
    progress: Vec<Progress>,
) -> Vec<Accepted> {
    let mut results = Vec::with_capacity(progress.len());
    for completion in progress {
        let state = match completion {
            Progress::Settled(state) => state,
            Progress::Unverified(token, body) => {
                let attempts = attempts.clone();
                let request_id = caller
                    .request_id
                    .as_ref()
                    .map(|id| format!("{id} {}", token.card()));
                let worker = Caller {
                    request_id,
                    ..Caller::of_attempt(token, caller.origin)
                };
                let card = runtime
                    .blocking(move || reports::complete(&attempts, &worker, body))
                    .await;
                card.map(|card| card.state)
            }
        };
        results.push(state.map_or_else(Accepted::Error, Accepted::State));
    }
    results
}
