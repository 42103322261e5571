//! The routes about the board as a whole, and about the caller.

use relevo_host::operations::{alerts, glance, metrics, store, tokens, views};
use relevo_protocol::board::{BoardQuery, ColumnQuery};
use relevo_protocol::tokens::TokenRole::{Owner, Read};

use crate::http::access::Access::{Anyone, Role};
use crate::http::access::bearer;
use crate::http::route::{Content, Nothing, Route, on};

pub fn routes() -> Vec<Route> {
    vec![
        on("GET /v1/board", Role(Read)).json(
            "Show the board at a glance",
            |host, call, query: BoardQuery| {
                let _turn = call.long_read_for(query.at.as_ref())?;
                views::summary(&host.board, query)
            },
        ),
        on("GET /v1/columns", Role(Read)).json(
            "For the web board, and may change: show the first matching cards of each state",
            |host, call, query: ColumnQuery| {
                let _turn = call.long_read_for(query.at.as_ref())?;
                glance::columns(&host.board, &query)
            },
        ),
        on("GET /v1/attention", Role(Read)).json(
            "For the web board, and may change: list the cards that need a person",
            |host, _, query| glance::attention(&host.board, query),
        ),
        on("GET /v1/merges", Role(Read)).json(
            "For the web board, and may change: list the cards of the merge queues, newest first",
            |host, _, page| glance::merges(&host.board, page),
        ),
        on("GET /v1/health", Role(Read))
            .on_leader()
            .json("Say whether all is well", |host, call, Nothing {}| {
                Ok(alerts::health(&host.board, &host.faults, &call.caller))
            }),
        on("GET /v1/alerts", Role(Read))
            .on_leader()
            .json("List the open alerts", |host, call, Nothing {}| {
                alerts::list(&host.board, &call.caller)
            }),
        on("POST /v1/alerts/ack", Role(Owner))
            .json("Acknowledge one alert, or all", |host, call, wanted| {
                alerts::acknowledge(&host.board, &call.caller, wanted)
            })
            .only_once(),
        on("POST /v1/pause", Role(Owner)).json(
            "Start no more attempts, on the board or in one flow",
            |host, call, scope| store::pause(&host.board, &call.caller, scope),
        ),
        on("POST /v1/resume", Role(Owner)).json("End a pause", |host, call, scope| {
            store::resume(&host.board, &call.caller, scope)
        }),
        on("GET /metrics", Role(Read)).content(
            "Get metrics for Prometheus",
            &[metrics::MEDIA_TYPE],
            |call, Nothing {}| {
                let text = metrics::text(&call.edge.host.board, call.edge.responses())?;
                Ok(Content {
                    media_type: metrics::MEDIA_TYPE,
                    body: text.into(),
                })
            },
        ),
        on("GET /v1/whoami", Role(Read))
            .within_scope()
            .json("Say whose token this is", |host, call, Nothing {}| {
                Ok(tokens::whoami(&host.board, &call.caller))
            }),
        on("POST /v1/sessions", Anyone).json(
            "For the web board, and may change: \
            trade a ticket from `relevo open` for a browser's token",
            |host, _, ticket| tokens::sign_in(&host.board, &host.keys, &host.tickets, ticket),
        ),
        on("DELETE /v1/sessions", Role(Read)).json(
            "For the web board, and may change: revoke this token, if it is a browser's",
            |host, call, Nothing {}| {
                let secret = bearer(&call.parts.headers);
                tokens::sign_out(&host.board, &host.keys, &call.caller, secret)
            },
        ),
    ]
}
