//! Completing many attempts, and claiming the next, in one call.

use relevo_core::internal::{Answer, Command, Request, Source, Verdict};
use relevo_core::{CardState, Error, Result, Token};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::claims::{ClaimBody, Claimed, MOST_AT_ONCE};
use super::work;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Completions {
    #[serde(default)]
    results: Vec<Completion>,
    /// Cards to claim once these are complete
    claim: Option<ClaimBody>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Completion {
    /// From its claim
    token: String,
    summary: Option<String>,
    #[serde(default)]
    outputs: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Completed {
    /// One for each that was sent, in order.
    results: Vec<Accepted>,
    claims: Vec<Claimed>,
}

/// The state that it left its card in, or why it was not accepted.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Accepted {
    State(CardState),
    Error(Error),
}

pub fn complete(call: &Call, Completions { results, claim }: Completions) -> Result<Completed> {
    if results.len() > MOST_AT_ONCE {
        return Err(Error::invalid(format!("a call completes at most {MOST_AT_ONCE} attempts")));
    }
    let next = claim.as_ref().map(|claim| claim.request(call, 0, 0)).transpose()?;
    // While it waits for its next cards, the call is made again and again.
    let results = if call.earlier_results.get().is_some() { Vec::new() } else { results };
    let (engine, redactor) = (&call.host.engine, call.host.redactor());
    let tokens: Vec<Result<Token>> = results
        .iter()
        .map(|result| result.token.parse().and_then(|token| engine.check(&token).map(|_| token)))
        .collect();
    let attempts: Vec<_> = tokens.iter().map(|token| token.as_ref().ok().map(Token::attempt)).collect();
    let has_hook = call.host.workspace.settings.current().hooks.before_close.is_some();
    let on_its_word: Vec<_> = engine.look(move |state| {
        attempts
            .iter()
            .map(|attempt| !has_hook && attempt.is_some_and(|attempt| state.closes_on_its_word(attempt)))
            .collect()
    })?;
    let (mut requests, mut answers) = (Vec::new(), Vec::new());
    for ((Completion { summary, outputs, .. }, token), is_plain) in results.into_iter().zip(tokens).zip(on_its_word) {
        let summary = summary.map(|summary| redactor.text(&summary));
        answers.push(match token {
            Ok(token) if is_plain && outputs.is_empty() => {
                let summary = summary.map(|summary| summary.replace(&token.to_string(), "[redacted]"));
                requests.push(Request::new(
                    token.actor(),
                    Command::End(token.attempt(), Verdict::Done { summary, outputs: Vec::new(), verified: false }),
                ));
                None
            }
            token => Some(
                token
                    .and_then(|token| work::complete(&call.as_attempt(token), work::CompleteBody { summary, outputs }))
                    .map(|card| card.state),
            ),
        });
    }
    let completions = requests.len();
    requests.extend(next);
    let mut committed = engine.submit_all(requests)?;
    let claims = match claim.zip(committed.drain(completions..).next()) {
        Some((claim, granted)) => claim.hand_out(call, granted?)?,
        None => Vec::new(),
    };
    let mut committed = committed
        .into_iter()
        .map(|answer| answer.map(|answer| if let Answer::Now(state) = answer { state } else { CardState::Done }));
    let results = answers
        .into_iter()
        .filter_map(|answer| answer.or_else(|| committed.next()))
        .map(|answer| answer.map_or_else(Accepted::Error, Accepted::State));
    let results = call.earlier_results.get_or_init(|| results.collect()).clone();
    // A refusal is news that should not wait.
    if results.iter().any(|result| matches!(result, Accepted::Error(_))) {
        call.wait_for_better(None);
    }
    Ok(Completed { results, claims })
}
