//! The tools of a person's own assistant, which has no attempt's token.
//!
//! It reads the board, adds cards and starts flows. Each answer is the API's JSON as it is.

use relevo_core::Result;
use relevo_definitions::fields::{FIELDS, Fields, Kind};
use relevo_protocol::client::{Client, card_route, route};
use serde_json::Value;

use super::arguments::{ToolSpec, Type, take_name, tool, unknown_tool};

/// An answer must leave room in the assistant's context, so lists and logs are cut.
const MOST_LISTED: u32 = 50;
const LOG_TAIL_BYTES: i64 = 20_000;

/// Every tool of an assistant.
pub fn offered() -> Vec<ToolSpec> {
    let card_filters = ["state", "flow", "agent", "label", "text", "parent"];
    let event_filters = [
        "card", "run", "actor", "kind", "file", "text", "since", "until",
    ];
    vec![
        tool(
            "board",
            "Show how many cards are in each state, the open alerts, and a few cards of each state.",
        ),
        tool(
            "list",
            "List cards, newest first. For more, pass the answer's `next` as `after`.",
        )
        .accepts(Type::Text, &card_filters)
        .accepts(Type::Integer, &["after"]),
        tool("show", "Show one card, by id or key.").requires("card"),
        tool(
            "why",
            "Say why a card is not done, down to the root cause, with the next step.",
        )
        .requires("card"),
        tool(
            "logs",
            "Show the end of the output of a card's latest attempt.",
        )
        .requires("card"),
        tool(
            "events",
            "Show who did what, newest first. Times are like 2h or yesterday.",
        )
        .accepts(Type::Text, &event_filters),
        tool("agents", "List the agents that a card can name."),
        add_tool(),
        tool(
            "flows",
            "List the flows, with their params, schedules and last runs.",
        ),
        tool("start_flow", "Start one run of a flow.")
            .requires("flow")
            .accepts(Type::Object, &["params"])
            .accepts(Type::Text, &["date"]),
    ]
}

/// It takes every field of a card.
fn add_tool() -> ToolSpec {
    let description = "Add a card. Give it an `agent`, or a shell command in `run`.";
    let mut add = tool("add", description).requires("title");
    for field in FIELDS {
        let kind = match field.kind {
            Kind::List | Kind::Cards | Kind::Variables => Type::TextList,
            Kind::Switch => Type::Boolean,
            Kind::Schema => Type::Object,
            Kind::Whole(..) => Type::Integer,
            Kind::Dollars => Type::Number,
            _ => Type::Text,
        };
        add = add.accepts(kind, &[field.name]);
    }
    add
}

/// Carries out one call.
pub fn call(client: &Client, name: &str, mut arguments: Fields) -> Result<String> {
    arguments.retain(|_, value| !value.is_null());
    let answer: Value = match name {
        "board" | "agents" | "flows" => client.get(&format!("/v1/{name}"), ())?,
        "list" => client.get("/v1/cards", newest_few(arguments))?,
        "events" => client.get("/v1/events", newest_few(arguments))?,
        "show" => client.get(&route_of_card(arguments, ""), ())?,
        "why" => client.get(&route_of_card(arguments, "/why"), ())?,
        "logs" => {
            let from_the_end = [("offset", -LOG_TAIL_BYTES)];
            client.get(&route_of_card(arguments, "/log"), from_the_end)?
        }
        "add" => client.post("/v1/cards", arguments.into())?,
        "start_flow" => {
            let flow = take_name(&mut arguments, "flow").unwrap_or_default();
            client.post(&route("flows", &flow, "/runs"), arguments.into())?
        }
        other => return Err(unknown_tool(other)),
    };
    Ok(answer.to_string())
}

/// If the call names no card, the API answers that there is no such card.
fn route_of_card(mut arguments: Fields, rest: &str) -> String {
    let card = take_name(&mut arguments, "card").unwrap_or_default();
    card_route(&card, rest)
}

fn newest_few(mut query: Fields) -> Fields {
    query.insert("newest_first".to_owned(), true.into());
    query.insert("limit".to_owned(), MOST_LISTED.into());
    query
}
