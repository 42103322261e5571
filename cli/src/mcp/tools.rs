use relevo_core::{Card, Error, Result, Token};
use relevo_definitions::fields::Fields;
use relevo_definitions::memory::Recall;
use rmcp::model::Tool;
use serde_json::{Value, json};

use relevo_protocol::client::{Client, card_route};
use relevo_protocol::memory::MemoryFile;
use relevo_protocol::skills::{Abilities, SkillText};

const TEXT: (&str, &str) = ("text", "string");
pub const CARD: (&str, &str) = ("card", "string");

/// The first `required` arguments must be given.
pub fn tool(
    name: &'static str,
    description: &'static str,
    arguments: &[(&str, &str)],
    required: usize,
) -> Tool {
    let schema = |kind: &str| {
        if kind == "list" {
            json!({ "type": "array", "items": { "type": "string" } })
        } else {
            json!({ "type": kind })
        }
    };
    let properties: Fields = arguments
        .iter()
        .map(|(name, kind)| ((*name).to_owned(), schema(kind)))
        .collect();
    let required: Vec<_> = arguments[..required].iter().map(|(name, _)| name).collect();
    let schema = [
        ("type", json!("object")),
        ("properties", properties.into()),
        ("required", json!(required)),
    ];
    Tool::new(
        name,
        description,
        schema
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect::<Fields>(),
    )
}

/// Only what this attempt may use.
pub fn offered(client: &Client, token: &Token) -> Result<Vec<Tool>> {
    let card: Card = client.get(&card_route(&token.card().to_string(), ""), ())?;
    let mut tools = vec![tool(
        "milestone",
        "Say what you are about to do, and with which tool. Call this first.",
        &[TEXT, ("tool", "string")],
        1,
    )];
    tools.extend(match card.fields.reviews {
        true => [
            tool("approve", "Accept the result under review, saying what you checked. Then stop.", &[TEXT], 0),
            tool(
                "reject",
                "Send the result under review back, saying exactly what must change. Then stop.",
                &[TEXT],
                1,
            ),
        ],
        false => [
            tool(
                "complete",
                "Say that the work is done, then stop. `outputs` names files that you wrote besides the card's own.",
                &[("summary", "string"), ("outputs", "list")],
                0,
            ),
            tool("skip", "Say why there was nothing to do. Then stop.", &[TEXT], 1),
        ],
    });
    tools.extend([
        tool("fail", "Say why the work cannot be done. Then stop.", &[TEXT], 1),
        tool(
            "ask",
            "Ask a person, if nothing else can unblock you. Then stop: you are started afresh with the answer.",
            &[TEXT],
            1,
        ),
        tool(
            "note",
            "Leave a note on your card, or on another card of this run, for whoever works on it next.",
            &[TEXT, CARD],
            1,
        ),
        tool("show", "Show your card, or another card of this run, by id or key.", &[CARD], 0),
    ]);
    if card.fields.shared_memory != Some(false) {
        tools.push(tool(
            "memory_load",
            "Search the shared memory for the decisions, learnings and research that bear on a task.",
            &[("task", "string"), ("budget", "integer")],
            0,
        ));
        tools.push(tool(
            "memory_save",
            "Save to the shared memory what later work needs. `kind` is decision, learning, research, or question: one that a person must answer before the next task.",
            &[("kind", "string"), TEXT, ("topic", "string")],
            2,
        ));
    }
    let Abilities {
        loads_skills,
        searches_skills,
        spawns,
    } = client.get("/v1/attempt/abilities", ())?;
    tools.extend(loads_skills.then(|| {
        tool(
            "skill",
            "Load one of your skills in full, by name.",
            &[("name", "string")],
            1,
        )
    }));
    tools.extend(searches_skills.then(|| {
        tool(
            "find_skills",
            "Search all your skills by what you need to do.",
            &[("query", "string")],
            1,
        )
    }));
    if spawns {
        let texts = ["title", "agent", "flow", "notify", "key", "body", "review"]
            .map(|name| (name, "string"));
        let fields = [
            &texts[..],
            &["inputs", "outputs", "after", "skills"].map(|name| (name, "list")),
            &[("priority", "integer")],
        ]
        .concat();
        tools.push(tool("add", "Add a child card for an agent, a flow or a channel. Adding a `key` again adds nothing. It starts once you have stopped.", &fields, 1));
        tools.push(tool(
            "handoff",
            "Pass your card to another agent, saying what it should know. Then stop.",
            &[("agent", "string"), TEXT],
            1,
        ));
    }
    Ok(tools)
}

pub fn call(client: &Client, name: &str, mut arguments: Fields) -> Result<String> {
    let own = client
        .token
        .as_ref()
        .ok_or_else(|| Error::invalid("there is no card"))?
        .card()
        .to_string();
    let mut card = || {
        arguments
            .remove("card")
            .filter(|card| !card.is_null())
            .map_or(own.clone(), |card| {
                card.as_str()
                    .map_or_else(|| card.to_string(), str::to_owned)
            })
    };
    match name {
        "show" => client
            .get::<Value>(&card_route(&card(), ""), ())
            .map(|card| card.to_string()),
        "note" => client
            .post::<Card>(&card_route(&card(), "/note"), arguments.into())
            .map(|card| format!("Noted on card {}.", card.id)),
        "add" => client
            .post::<Card>("/v1/cards", arguments.into())
            .map(|card| format!("It is card {}, which is {}.", card.id, card.state)),
        "memory_load" => client.get::<Recall>("/v1/memory", arguments).map(|recall| {
            if recall.text.is_empty() {
                "The memory is empty.".to_owned()
            } else {
                recall.text
            }
        }),
        "memory_save" => client
            .post("/v1/memory/notes", arguments.into())
            .map(|MemoryFile { file }| format!("Saved in {file}.")),
        "skill" => client.load_skill(arguments.into()).map(|skill| skill.text),
        "find_skills" => client
            .get::<Vec<SkillText>>("/v1/attempt/skills", arguments)
            .map(|found| {
                found
                    .into_iter()
                    .map(|skill| skill.text)
                    .reduce(|all, next| all + "\n" + &next)
                    .unwrap_or_else(|| "No skill matches. Try other words.".to_owned())
            }),
        "milestone" => client
            .post::<Card>("/v1/attempt/milestone", arguments.into())
            .map(|_| "Recorded.".to_owned()),
        "complete" | "skip" | "fail" | "ask" | "handoff" | "approve" | "reject" => client
            .post::<Card>(&format!("/v1/attempt/{name}"), arguments.into())
            .map(|_| "Recorded. Stop now.".to_owned()),
        other => Err(Error::invalid(format!("there is no tool `{other}`"))),
    }
}
