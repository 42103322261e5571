//! The routes of flows, agents and the shared memory.

use relevo_definitions::fields::Written;
use relevo_host::operations::{backfills, flows, glance, memory, webhooks};
use relevo_protocol::tokens::TokenRole::{Owner, Read};

use crate::http::access::Access::{Anyone, Role, RoleOrAgent};
use crate::http::access::text_of;
use crate::http::route::{Nothing, Route, on};

// A sender may put anything in a webhook's query.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Ignored {}

pub fn routes() -> Vec<Route> {
    vec![
        on("GET /v1/flows", Role(Read)).json(
            "List the flows, with their next firings and last runs",
            |host, _, Nothing {}| flows::list(&host.board),
        ),
        on("POST /v1/hooks/{flow}", Anyone).signed().json(
            "Start a run for a delivery that is signed as by GitHub or Standard Webhooks",
            |host, call, _: Ignored| {
                webhooks::receive(
                    &host.board,
                    call.param("flow"),
                    |name| text_of(&call.parts.headers, name),
                    &call.body,
                )
            },
        ),
        on("POST /v1/flows/{flow}/runs", Role(Owner))
            .within_scope()
            .json("Start a run", |host, call, run| {
                flows::start(&host.board, &call.caller, call.param("flow"), run)
            }),
        on("GET /v1/flows/{flow}/runs", Role(Read)).json(
            "List a flow's runs, newest first",
            |host, call, page| {
                glance::runs_of_flow(&host.board, &call.caller, call.param("flow"), page)
            },
        ),
        on("POST /v1/flows/{flow}/backfills", Role(Owner))
            .json(
                "Start a run for each day of a range that lacks one",
                |host, call, wanted| {
                    backfills::start(&host.board, &call.caller, call.param("flow"), wanted)
                },
            )
            .only_once(),
        on("POST /v1/flows/{flow}/plan", Role(Owner)).json(
            "Check a flow, and show what a run would do",
            |host, call, run| flows::plan(&host.board, call.param("flow"), run),
        ),
        on("GET /v1/agents", Role(Read)).json("List the agents", |host, _, Nothing {}| {
            Ok(flows::agents(&host.board))
        }),
        on("GET /v1/memory", RoleOrAgent(Read)).json(
            "Load what the shared memory holds about a task",
            |host, call, query| memory::load(&host.board, &call.caller, query),
        ),
        on("POST /v1/memory/notes", RoleOrAgent(Owner))
            .json("Save to the shared memory", |host, call, note| {
                memory::save(&host.memory, &call.caller, note)
            })
            .only_once(),
        on("POST /v1/memory/loop", Role(Owner))
            .json(
                "Start working through the plan with these fields",
                |host, call, Written(fields)| memory::start_loop(&host.board, &call.caller, fields),
            )
            .only_once(),
    ]
}
