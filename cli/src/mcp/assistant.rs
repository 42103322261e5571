//! The tools of a person's own assistant, which has no attempt's token: it reads the board, adds cards and starts flows.

use relevo_core::{Error, Result};
use relevo_definitions::fields::{FIELDS, Field, Fields, Kind};
use rmcp::model::Tool;
use serde_json::Value;

use super::tools::{CARD, tool};
use relevo_protocol::client::{Client, card_route, route};

const MOST_LISTED: u32 = 50;

pub fn offered() -> Vec<Tool> {
    let texts = |names: &'static str| {
        names
            .split(' ')
            .map(|name| (name, "string"))
            .collect::<Vec<_>>()
    };
    let kind = |field: &Field| match field.kind {
        Kind::List | Kind::Cards | Kind::Variables => "list",
        Kind::Switch => "boolean",
        Kind::Whole(..) => "integer",
        Kind::Dollars => "number",
        _ => "string",
    };
    let fields: Vec<_> = FIELDS
        .iter()
        .map(|field| (field.name, kind(field)))
        .collect();
    vec![
        tool(
            "board",
            "Show how many cards are in each state, the open alerts, and a few cards of each state.",
            &[],
            0,
        ),
        tool(
            "list",
            "List cards, newest first. For more, pass the answer's `next` as `after`.",
            &[
                &texts("state flow agent label text parent")[..],
                &[("after", "integer")],
            ]
            .concat(),
            0,
        ),
        tool("show", "Show one card, by id or key.", &[CARD], 1),
        tool(
            "why",
            "Say why a card is not done, down to the root cause, with the next step.",
            &[CARD],
            1,
        ),
        tool(
            "logs",
            "Show the end of the output of a card's latest attempt.",
            &[CARD],
            1,
        ),
        tool(
            "events",
            "Show who did what, newest first. Times are like 2h or yesterday.",
            &texts("card run actor kind file text since until"),
            0,
        ),
        tool("agents", "List the agents that a card can name.", &[], 0),
        tool(
            "add",
            "Add a card. Give it an `agent`, or a shell command in `run`.",
            &fields,
            1,
        ),
        tool(
            "flows",
            "List the flows, with their params, schedules and last runs.",
            &[],
            0,
        ),
        tool(
            "start_flow",
            "Start one run of a flow.",
            &[("flow", "string"), ("params", "object"), ("date", "string")],
            1,
        ),
    ]
}

pub fn call(client: &Client, name: &str, mut arguments: Fields) -> Result<String> {
    arguments.retain(|_, value| !value.is_null());
    let mut take = |name: &str| {
        arguments
            .remove(name)
            .map(|value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            })
            .unwrap_or_default()
    };
    let answer: Value = match name {
        "board" | "agents" | "flows" => client.get(&format!("/v1/{name}"), ())?,
        "show" => client.get(&card_route(&take("card"), ""), ())?,
        "why" => client.get(&card_route(&take("card"), "/why"), ())?,
        "logs" => client.get(&card_route(&take("card"), "/log"), [("offset", -20_000)])?,
        "list" | "events" => {
            arguments.extend([
                ("newest_first".to_owned(), true.into()),
                ("limit".to_owned(), MOST_LISTED.into()),
            ]);
            client.get(
                if name == "list" {
                    "/v1/cards"
                } else {
                    "/v1/events"
                },
                arguments,
            )?
        }
        "add" => client.post("/v1/cards", arguments.into())?,
        "start_flow" => client.post(&route("flows", &take("flow"), "/runs"), arguments.into())?,
        other => return Err(Error::invalid(format!("there is no tool `{other}`"))),
    };
    Ok(answer.to_string())
}
