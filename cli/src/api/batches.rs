//! Completing many attempts, and claiming the next, in one call.

use std::sync::Arc;

use relevo_core::internal::{Answer, Command, Request};
use relevo_core::{CardState, Error, Result, Token};
use relevo_definitions::secrets::Patience;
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

pub async fn complete(
    call: Arc<Call>,
    Completions { results, claim }: Completions,
) -> Result<Completed> {
    if results.len() > MOST_AT_ONCE {
        return Err(Error::invalid(format!(
            "a call completes at most {MOST_AT_ONCE} attempts"
        )));
    }
    let next = claim
        .as_ref()
        .map(|claim| claim.request(&call, 0, 0))
        .transpose()?;
    // While it waits for its next cards, the call is made again and again.
    let mut completions = if call.earlier_results.get().is_some() {
        Vec::new()
    } else {
        results
    };
    let settings = call.host.workspace.settings.current();
    let redactor = match completions
        .iter()
        .any(|completion| completion.summary.is_some())
    {
        true if settings.has_slow_secrets() => {
            call.blocking(|call| Ok(call.host.redactor_with(Patience::Full)))
                .await?
        }
        true => call.host.redactor(),
        false => Default::default(),
    };
    let (mut requests, mut were_sent) = (Vec::with_capacity(completions.len() + 1), Vec::new());
    let checked = |text: &str| {
        text.parse()
            .and_then(|token: Token| call.host.engine.check(&token).map(|_| token))
    };
    for Completion {
        token,
        summary,
        outputs,
    } in &mut completions
    {
        *summary = summary
            .as_ref()
            .map(|summary| redactor.text(summary).replace(token.trim(), "[redacted]"));
        let plain = checked(token)
            .ok()
            .filter(|_| settings.hooks.before_close.is_none() && outputs.is_empty());
        were_sent.push(plain.is_some());
        if let Some(token) = plain {
            // A batch is mostly one worker's, whose name need be allocated only once.
            let last = requests.last().map(|request: &Request| &request.actor);
            let actor = last
                .filter(|&actor| actor == token.actor())
                .unwrap_or(token.actor());
            requests.push(Request::new(
                actor,
                Command::CompleteIfPlain(token.attempt(), summary.clone()),
            ));
        }
    }
    requests.extend(next);
    let (mut answers, mut any_examined) = (call.commit(requests).await?.into_iter(), false);
    let mut results = Vec::with_capacity(completions.len());
    for (
        was_sent,
        Completion {
            token,
            summary,
            outputs,
        },
    ) in were_sent.into_iter().zip(completions)
    {
        let state = match was_sent.then(|| answers.next()).flatten() {
            Some(Ok(Answer::Now(state))) => Ok(state),
            Some(Err(error)) => Err(error),
            _ => {
                any_examined = true;
                let (token, body) = (checked(&token), work::CompleteBody { summary, outputs });
                call.blocking(|call| {
                    work::complete(&call.as_attempt(token?), body).map(|card| card.state)
                })
                .await
            }
        };
        results.push(state.map_or_else(Accepted::Error, Accepted::State));
    }
    let claims = match claim.zip(answers.next()) {
        Some((claim, granted)) => claim.hand_out(&call, granted?, any_examined).await?,
        None => Vec::new(),
    };
    let results = call.earlier_results.get_or_init(|| results).clone();
    // A refusal is news that should not wait.
    if results
        .iter()
        .any(|result| matches!(result, Accepted::Error(_)))
    {
        call.wait_for_better(None);
    }
    Ok(Completed { results, claims })
}
