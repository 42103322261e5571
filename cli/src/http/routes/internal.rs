//! The routes that only this version's own commands and workers use. They are no part of the
//! offered API, and can change with any release.

use relevo_core::Span;
use relevo_host::operations::reports::{self, Judgement};
use relevo_host::operations::{
    cards, changes, erasing, evals, events, memory, past, skills, store, tokens, workers,
};
use relevo_protocol::cards::Steering;
use relevo_protocol::holder::Holder;
use relevo_protocol::tokens::TokenRole::{Owner, Read, Work};

use super::past::BYTES;
use crate::http::access::Access::{Attempt, Local, Role};
use crate::http::route::{Nothing, Provisional, Route, on};

/// A worker looks for a signal to stop between two polls.
const POLL_WAITS: Span = Span::from_secs(1);

pub fn routes() -> Vec<Route> {
    [
        of_attempts(),
        of_commands(),
        of_the_store(),
        of_remote_workers(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn of_attempts() -> Vec<Route> {
    vec![
        on("POST /v1/attempt/handoff", Attempt).internal(|host, call, handoff| {
            reports::hand_off(&host.attempts, &call.caller, handoff)
        }),
        verdict("POST /v1/attempt/approve", Judgement::Approve),
        verdict("POST /v1/attempt/reject", Judgement::Reject),
        on("GET /v1/attempt/skills", Attempt)
            .internal(|host, call, search| skills::search(&host.board, &call.caller, search)),
        on("POST /v1/attempt/skills", Attempt)
            .internal(|host, call, wanted| skills::load(&host.board, &call.caller, wanted)),
        on("GET /v1/attempt/abilities", Attempt)
            .internal(|host, call, Nothing {}| Ok(skills::abilities(&host.board, &call.caller))),
    ]
}

fn verdict(route: &str, judgement: Judgement) -> Route {
    on(route, Attempt).internal(move |host, call, Steering { text, .. }| {
        let own_card = call.caller.attempt()?.card;
        reports::review(
            &host.attempts,
            &call.caller,
            own_card,
            judgement,
            &text.unwrap_or_default(),
        )
    })
}

fn of_commands() -> Vec<Route> {
    vec![
        on("POST /v1/imports/local", Local)
            .internal(|host, call, import| cards::import_file(&host.board, &call.caller, import)),
        on("GET /v1/skills/used", Local).internal(|host, _, Nothing {}| skills::used(&host.board)),
        on("POST /v1/memory/init", Local)
            .internal(|host, call, Nothing {}| memory::init(&host.memory, &call.caller))
            .only_once(),
        on("GET /v1/cards/{card}/plan", Local).internal(|host, call, query| {
            past::recorded_plan(&host.board, &call.caller, call.card(), query)
        }),
        on("POST /v1/cases", Local)
            .internal(|host, call, query| evals::cases(&host.board, &call.caller, query)),
        on("POST /v1/evals", Local)
            .internal(|host, call, record| evals::record(&host.board, &call.caller, record)),
        on("GET /v1/rows", Role(Read))
            .internal_bytes(|host, query| Ok(events::rows(&host.board, query)?.into_bytes())),
        on("GET /v1/tokens", Local)
            .internal(|host, call, Nothing {}| tokens::list(&host.keys, &call.caller)),
        on("POST /v1/tokens", Local)
            .internal(|host, call, wanted| {
                tokens::create(&host.board, &host.keys, &call.caller, wanted)
            })
            .only_once(),
        on("DELETE /v1/tokens/{name}", Local)
            .internal(|host, call, Nothing {}| {
                tokens::revoke(&host.board, &host.keys, &call.caller, call.param("name"))
            })
            .only_once(),
        on("POST /v1/tickets", Local)
            .internal(|host, call, wanted| tokens::ticket(&host.tickets, &call.caller, wanted)),
        on("POST /v1/activity", Role(Owner)).internal(|host, _, horizon| {
            store::activity(&host.board, &host.prober, &host.inbox, horizon)
        }),
    ]
}

fn of_the_store() -> Vec<Route> {
    vec![
        on("GET /v1/holder", Local)
            .internal(|host, _, Nothing {}| Ok(Holder::this_process(host.board.role))),
        on("POST /v1/verify", Role(Owner))
            .on_any_server()
            .internal(|host, _, wanted| store::verify(&host.board, wanted)),
        on("GET /v1/changes/not-kept", Role(Owner))
            .on_leader()
            .internal(|host, call, Nothing {}| changes::not_kept(&host.board, &call.caller)),
        on("POST /v1/erasures", Local)
            .internal(|host, call, request| erasing::erase(&host.board, &call.caller, request))
            .only_once(),
        on("POST /v1/rebuild", Local)
            .on_any_server()
            .internal(|host, call, Nothing {}| store::rebuild(&host.board, &call.caller)),
        on("POST /v1/backups", Local)
            .on_any_server()
            .internal(|host, call, destination| {
                store::back_up(&host.board, &call.caller, destination)
            })
            .only_once(),
        on("POST /v1/gc", Local)
            .internal(|host, call, collection| {
                store::collect(&host.collector, &call.caller, collection)
            })
            .only_once(),
    ]
}

fn of_remote_workers() -> Vec<Route> {
    vec![
        on("POST /v1/worker/polls", Role(Work)).waiting(|host, call, poll| {
            let assignments = workers::poll(&host.roster, &host.assigner, &call.caller, poll)?;
            Ok(Provisional::unless(
                !assignments.is_empty(),
                assignments,
                Some(POLL_WAITS),
            ))
        }),
        on("POST /v1/worker/farewells", Role(Work))
            .internal(|host, call, sender| workers::leave(&host.roster, &call.caller, sender)),
        on("POST /v1/worker/renewals", Role(Work))
            .internal(|host, call, about| workers::renew(&host.attempts, &call.caller, about)),
        on("POST /v1/worker/briefs", Role(Work))
            .internal(|host, call, about| workers::brief(&host.board, &call.caller, about)),
        on("POST /v1/worker/contents", Role(Work))
            .uploading(BYTES)
            .internal(|host, call, Nothing {}| workers::keep(&host.board, &call.body)),
        on("POST /v1/worker/endings", Role(Work))
            .internal(|host, call, about| workers::end(&host.attempts, &call.caller, about)),
    ]
}
