//! The routes that read what has happened.

use relevo_definitions::text::decode;
use relevo_host::operations::{changes, events, glance, past};
use relevo_protocol::board::{HeadQuery, LogEnd};
use relevo_protocol::tokens::TokenRole::{Owner, Read};

use crate::http::access::Access::{Role, RoleOrAgent};
use crate::http::markdown::pieces_of;
use crate::http::route::{Content, Nothing, Provisional, Route, on};
use crate::http::streams::{self, EVENT_STREAM, EXPORT_TYPES};

/// The media type of a file's content.
pub const BYTES: &str = "application/octet-stream";

pub fn routes() -> Vec<Route> {
    vec![
        on("GET /v1/events", Role(Read)).json("List events, a page at a time", |host, _, query| {
            events::page(&host.board, query)
        }),
        on("GET /v1/events/stream", Role(Read)).content(
            "Follow events; it resumes from `after` or Last-Event-ID",
            &[EVENT_STREAM],
            streams::follow_events,
        ),
        on("GET /v1/head", Role(Read))
            .waiting(|host, _, query: HeadQuery| {
                let end = glance::head(&host.board)?;
                Ok(Provisional::unless(
                    query.after != Some(end.seq),
                    end,
                    query.wait,
                ))
            })
            .offered_as::<HeadQuery, LogEnd>(
                "For the web board, and may change: say where the log ends, \
                waiting for it to move if asked",
            ),
        on("GET /v1/stats", Role(Read)).json(
            "Add up volume, success, times and cost",
            |host, call, request| {
                let _turn = call.long_read()?;
                past::stats(&host.board, request)
            },
        ),
        on("GET /v1/digest", Role(Read)).json(
            "Say what a period came to, and what needs a person",
            |host, call, query| {
                let _turn = call.long_read()?;
                past::digest(&host.board, query)
            },
        ),
        on("GET /v1/failures", Role(Read)).json(
            "Group the failures of a period by what went wrong",
            |host, call, query| {
                let _turn = call.long_read()?;
                past::failures(&host.board, query)
            },
        ),
        on("GET /v1/lineage", Role(Read)).json(
            "Show what made a file, and its recorded versions",
            |host, call, query| {
                let _turn = call.long_read()?;
                past::lineage(&host.board, &call.caller, query)
            },
        ),
        on("GET /v1/changes", Role(Read)).json(
            "List what a card, a run or a period changed",
            |host, call, query| {
                let _turn = call.long_read()?;
                changes::list(
                    &host.board,
                    &host.audit,
                    &host.readable,
                    &call.caller,
                    query,
                )
            },
        ),
        on("POST /v1/undos", Role(Owner))
            .json(
                "Take back what a card, a run or a period changed",
                |host, call, request| changes::undo(&host.attempts, &call.caller, request),
            )
            .only_once(),
        on("GET /v1/contents/{hash}", RoleOrAgent(Read)).content(
            "Get a recorded version of a file",
            &[BYTES],
            |call, Nothing {}| {
                let host = &call.edge.host;
                let bytes = past::content(
                    &host.board,
                    &host.readable,
                    &call.caller,
                    call.param("hash"),
                )?;
                Ok(Content {
                    media_type: BYTES,
                    body: bytes.into(),
                })
            },
        ),
        on("GET /v1/contents/{hash}/markdown", Role(Read)).json("For the web board, and may change: get a recorded file as the pieces of a Markdown document", |host, call, Nothing {}| {
    let bytes = past::content(&host.board, &host.readable, &call.caller, call.param("hash"))?;
    Ok(pieces_of(&decode(&bytes, "the file")?))
}),
on("GET /v1/export", Role(Read)).content(
            "Export events, cards or attempts",
            &EXPORT_TYPES,
            streams::export,
        ),
    ]
}
