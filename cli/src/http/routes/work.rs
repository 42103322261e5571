//! The routes of outside workers, and those on which any attempt reports.

use std::sync::Arc;

use relevo_core::Result;
use relevo_host::operations::{claims, completions, reports};
use relevo_protocol::tokens::TokenRole::Work;
use relevo_protocol::work::{Accepted, ClaimBody, Claimed, Completed, Completions};

use crate::http::access::Access::{Attempt, Role};
use crate::http::call::Call;
use crate::http::route::{Nothing, Provisional, Route, on};

pub fn routes() -> Vec<Route> {
    vec![
        on("POST /v1/claims", Role(Work))
            .within_scope()
            .prompt("Take cards from a queue, waiting for them if asked", claim),
        on("POST /v1/completions", Role(Work))
            .within_scope()
            .prompt("Complete many attempts, and claim the next cards", complete),
        on("POST /v1/attempt/heartbeat", Attempt)
            .json("Renew the attempt's lease", |host, call, Nothing {}| {
                reports::heartbeat(&host.attempts, &call.caller)
            }),
        on("POST /v1/attempt/milestone", Attempt)
            .json("Record what the attempt is doing", |host, call, body| {
                reports::milestone(&host.attempts, &call.caller, body)
            }),
        on("POST /v1/attempt/complete", Attempt).json(
            "Say that the work is finished; the engine then verifies it",
            |host, call, body| reports::complete(&host.attempts, &call.caller, body),
        ),
        on("POST /v1/attempt/skip", Attempt)
            .json("Say why there was nothing to do", |host, call, words| {
                reports::skip(&host.attempts, &call.caller, words)
            }),
        on("POST /v1/attempt/fail", Attempt)
            .json("Say why the attempt failed", |host, call, words| {
                reports::fail(&host.attempts, &call.caller, words)
            }),
        on("POST /v1/attempt/hand-back", Attempt).json(
            "Give the card back at no cost, for now or until a time",
            |host, call, wanted| reports::hand_back(&host.attempts, &call.caller, wanted),
        ),
        on("POST /v1/attempt/ask", Attempt)
            .json("End the attempt with a question", |host, call, words| {
                reports::ask(&host.attempts, &call.caller, words)
            }),
    ]
}

async fn claim(call: Arc<Call>, body: ClaimBody) -> Result<Provisional<Vec<Claimed>>> {
    let wait = body.wait;
    let queue = awaited_queue(&body);
    let claims = claims::claim(&call.edge.host.attempts, &*call, &call.caller, body).await?;
    Ok(Provisional::unless(!claims.is_empty(), claims, wait).on_queue(queue))
}

async fn complete(call: Arc<Call>, mut batch: Completions) -> Result<Provisional<Completed>> {
    let wait = batch.claim.as_ref().and_then(|claim| claim.wait);
    let queue = batch.claim.as_ref().and_then(awaited_queue);
    // While it waits for its next cards it is run again and again, and only claims.
    let earlier_results = call.earlier_results.get();
    if earlier_results.is_some() {
        batch.results.clear();
    }
    let mut completed =
        completions::complete(&call.edge.host.attempts, &*call, &call.caller, batch).await?;
    if let Some(results) = earlier_results {
        completed.results = results.clone();
    }
    // A refusal is news that should not wait.
    let has_refusal = completed
        .results
        .iter()
        .any(|result| matches!(result, Accepted::Error(_)));
    let is_news = has_refusal || !completed.claims.is_empty();
    if !is_news {
        call.earlier_results
            .get_or_init(|| completed.results.clone());
    }
    Ok(Provisional::unless(is_news, completed, wait).on_queue(queue))
}

/// The queue of a claim that waits if it gets no card.
fn awaited_queue(claim: &ClaimBody) -> Option<String> {
    claim.wait.is_some().then(|| claim.queue_name().to_owned())
}
