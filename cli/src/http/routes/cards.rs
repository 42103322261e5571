//! The routes that read, add and steer cards.

use std::sync::Arc;

use relevo_core::Result;
use relevo_definitions::fields::Written;
use relevo_host::operations::{
    cards, corrections, evals, glance, logs, past, retries, signals, views,
};
use relevo_protocol::cards::{CardQuery, Imported, NewCards, Verb};
use relevo_protocol::tokens::TokenRole::{Owner, Read};

use crate::http::access::Access::{Role, RoleOrAgent, RoleOrAttempt};
use crate::http::call::Call;
use crate::http::route::{Nothing, Provisional, Route, on};

pub fn routes() -> Vec<Route> {
    vec![
        on("GET /v1/cards", Role(Read)).json(
            "List cards, a page at a time",
            |host, call, query: CardQuery| {
                let _turn = call.long_read_for(query.at.as_ref())?;
                views::list(&host.board, &call.caller, query)
            },
        ),
        on("POST /v1/cards", RoleOrAttempt(Owner)).json(
            "Add a card; with an attempt's token, a child",
            |host, call, Written(fields)| cards::add(&host.board, &call.caller, fields),
        ),
        on("POST /v1/batches", Role(Owner))
            .prompt("Add many cards: all of them, or none", add_batch),
        on("POST /v1/imports", Role(Owner))
            .uploading("application/octet-stream")
            .json("The same from JSON Lines", |host, call, query| {
                cards::import(&host.board, &call.caller, query, &call.body)
            }),
        on("GET /v1/cards/{card}", RoleOrAttempt(Read))
            .within_scope()
            .json("Show a card, by id or key", |host, call, Nothing {}| {
                views::show(&host.board, &call.caller, call.card())
            }),
        on("PATCH /v1/cards/{card}", Role(Owner)).json(
            "Change a card's fields; null clears one",
            |host, call, Written(changes)| {
                cards::edit(&host.board, &call.caller, call.card(), changes)
            },
        ),
        on("GET /v1/cards/{card}/why", Role(Read)).json(
            "Say why a card is not done, down to the root cause",
            |host, call, Nothing {}| views::why(&host.board, &call.caller, call.card()),
        ),
        on("GET /v1/cards/{card}/attempts", Role(Read))
            .json("List a card's attempts", |host, call, Nothing {}| {
                past::attempts(&host.board, &call.caller, call.card())
            }),
        on("GET /v1/cards/{card}/log", Role(Read)).on_leader().json(
            "Read an attempt's log from an offset",
            |host, call, query| logs::read(&host.board, &call.caller, call.card(), query),
        ),
        on("GET /v1/cards/{card}/run", Role(Read)).json(
            "List a card and those under it, with their attempts",
            |host, call, Nothing {}| glance::run(&host.board, &call.caller, call.card()),
        ),
        on("POST /v1/cards/{card}/replays", Role(Owner))
            .json(
                "Run a past attempt again in a scratch copy",
                |host, call, replay| {
                    let _turn = call.long_read()?;
                    let program = &host.attempts.machine.program;
                    past::replay(&host.board, program, &call.caller, call.card(), replay)
                },
            )
            .only_once(),
        on("POST /v1/cards/{card}/keep", Role(Owner)).json(
            "Keep an attempt as a case for evals, or drop it",
            |host, call, keeping| evals::keep(&host.board, &call.caller, call.card(), keeping),
        ),
        on("POST /v1/cards/{card}/signals", Role(Owner))
            .within_scope()
            .json(
                "Give a run the signal that a step waits for",
                |host, call, signal| signals::send(&host.board, &call.caller, call.card(), signal),
            ),
        on("POST /v1/cards/{card}/corrections", Role(Owner))
            .json(
                "Replace a text file that awaits review, and approve the card",
                |host, call, correction| {
                    corrections::correct_and_approve(
                        &host.attempts,
                        &call.caller,
                        call.card(),
                        correction,
                    )
                },
            )
            .only_once(),
        on("POST /v1/retries", Role(Owner))
            .json(
                "Retry every failed card that matches",
                |host, call, filter| retries::retry_all(&host.board, &call.caller, filter),
            )
            .only_once(),
        steering(
            Verb::Cancel,
            "End a card, its processes and everything under it",
        ),
        steering(Verb::Retry, "Run an ended card again"),
        steering(Verb::Hold, "Keep a card from starting"),
        steering(Verb::Release, "End a hold, or let a blocked card try again"),
        steering(Verb::Approve, "Accept a result that awaits review"),
        steering(
            Verb::Reject,
            "Send a result back; `text` says what to change",
        ),
        steering(Verb::Answer, "Answer a card's question with `text`"),
        steering(Verb::Note, "Leave `text` for the card's next attempt"),
    ]
}

fn steering(verb: Verb, summary: &'static str) -> Route {
    let word = format!("{verb:?}").to_lowercase();
    let endpoint = on(
        &format!("POST /v1/cards/{{card}}/{word}"),
        RoleOrAgent(Owner),
    );
    endpoint.json(summary, move |host, call, steering| {
        cards::steer(&host.attempts, &call.caller, call.card(), verb, steering)
    })
}

async fn add_batch(call: Arc<Call>, batch: NewCards) -> Result<Provisional<Imported>> {
    let added = cards::add_batch(&call.edge.host.board, &*call, &call.caller, batch).await?;
    Ok(Provisional::settled(added))
}
