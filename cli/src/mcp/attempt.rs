//! The tools of an agent's attempt.
//!
//! Every tool that is listed costs the agent context, so it is offered only those that it may use.
//! The answers are short sentences, for the same reason.

use relevo_core::{Card, CardId, Error, Result};
use relevo_definitions::fields::Fields;
use relevo_definitions::memory::Recall;
use relevo_definitions::results::mismatch;
use relevo_protocol::client::{Client, card_route};
use relevo_protocol::memory::MemoryFile;
use relevo_protocol::skills::{Abilities, SkillText};
use serde_json::{Value, json};

use super::arguments::{ToolSpec, Type, take_name, tool, unknown_tool};

/// The tools that the attempt of this card may use.
pub fn offered(client: &Client, card: CardId) -> Result<Vec<ToolSpec>> {
    let card: Card = client.get(&card_route(&card.to_string(), ""), ())?;
    let abilities: Abilities = client.get("/v1/attempt/abilities", ())?;

    let mut tools = vec![milestone_tool()];
    if card.fields.reviews {
        tools.extend(reviewer_tools());
    } else {
        tools.extend(worker_tools(&card));
    }
    tools.extend(common_tools());
    if card.fields.shared_memory != Some(false) {
        tools.extend(memory_tools());
    }
    if abilities.loads_skills {
        let description = "Load one of your skills in full, by name.";
        tools.push(tool("skill", description).requires("name"));
    }
    if abilities.searches_skills {
        let description = "Search all your skills by what you need to do.";
        tools.push(tool("find_skills", description).requires("query"));
    }
    if abilities.spawns {
        tools.extend(spawning_tools());
    }
    Ok(tools)
}

fn milestone_tool() -> ToolSpec {
    let description = "Say what you are about to do, and with which tool. Call this first.";
    tool("milestone", description)
        .requires("text")
        .accepts(Type::Text, &["tool"])
}

fn reviewer_tools() -> [ToolSpec; 2] {
    [
        tool(
            "approve",
            "Accept the result under review, saying what you checked. Then stop.",
        )
        .accepts(Type::Text, &["text"]),
        tool(
            "reject",
            "Send the result under review back, saying exactly what must change. Then stop.",
        )
        .requires("text"),
    ]
}

fn worker_tools(card: &Card) -> [ToolSpec; 2] {
    // The prompt has the whole schema. Models' services each refuse some of its keywords in a tool.
    let kind_of_result =
        card.result_schema
            .as_ref()
            .map(|schema| match schema.value()["type"].as_str() {
                Some("array") => json!({ "type": "array", "items": {} }),
                Some(kind) => json!({ "type": kind }),
                None => json!({}),
            });
    [
        tool(
            "complete",
            "Say that the work is done, then stop. `outputs` names files that you wrote besides \
             the card's own.",
        )
        .accepts(Type::Text, &["summary"])
        .accepts(Type::TextList, &["outputs"])
        .accepts_schema("result", kind_of_result),
        tool("skip", "Say why there was nothing to do. Then stop.").requires("text"),
    ]
}

fn common_tools() -> [ToolSpec; 4] {
    [
        tool("fail", "Say why the work cannot be done. Then stop.").requires("text"),
        tool(
            "ask",
            "Ask a person, if nothing else can unblock you. Then stop: you are started again \
             with the answer.",
        )
        .requires("text"),
        tool(
            "note",
            "Leave a note on your card, or on another card of this run, for whoever works on it \
             next.",
        )
        .requires("text")
        .accepts(Type::Text, &["card"]),
        tool(
            "show",
            "Show your card, or another card of this run, by id or key.",
        )
        .accepts(Type::Text, &["card"]),
    ]
}

fn memory_tools() -> [ToolSpec; 2] {
    [
        tool(
            "memory_load",
            "Search the shared memory for the decisions, learnings and research that bear on a \
             task.",
        )
        .accepts(Type::Text, &["task"])
        .accepts(Type::Integer, &["budget"]),
        tool(
            "memory_save",
            "Save to the shared memory what later work needs. `kind` is decision, learning, \
             research, or question: one that a person must answer before the next task.",
        )
        .requires("kind")
        .requires("text")
        .accepts(Type::Text, &["topic"]),
    ]
}

fn spawning_tools() -> [ToolSpec; 2] {
    let texts = ["agent", "flow", "notify", "key", "body", "review"];
    let lists = ["inputs", "outputs", "after", "skills"];
    [
        tool(
            "add",
            "Add a child card for an agent, a flow or a channel. Adding a `key` again adds \
             nothing. It starts once you have stopped.",
        )
        .requires("title")
        .accepts(Type::Text, &texts)
        .accepts(Type::TextList, &lists)
        .accepts(Type::Integer, &["priority"]),
        tool(
            "handoff",
            "Pass your card to another agent, saying what it should know. Then stop.",
        )
        .requires("agent")
        .accepts(Type::Text, &["text"]),
    ]
}

/// Carries out one call for the attempt of the card `own`.
pub fn call(client: &Client, own: CardId, name: &str, mut arguments: Fields) -> Result<String> {
    match name {
        "show" => {
            let card = take_card(&mut arguments, own);
            let card: Value = client.get(&card_route(&card, ""), ())?;
            Ok(card.to_string())
        }
        "note" => {
            let card = take_card(&mut arguments, own);
            let card: Card = client.post(&card_route(&card, "/note"), arguments.into())?;
            Ok(format!("Noted on card {}.", card.id))
        }
        "add" => {
            let card: Card = client.post("/v1/cards", arguments.into())?;
            Ok(format!("It is card {}, which is {}.", card.id, card.state))
        }
        "memory_load" => load_memory(client, arguments),
        "memory_save" => {
            let saved: MemoryFile = client.post("/v1/memory/notes", arguments.into())?;
            Ok(format!("Saved in {}.", saved.file))
        }
        "skill" => Ok(client.load_skill(arguments.into())?.text),
        "find_skills" => find_skills(client, arguments),
        "milestone" => {
            client.post::<Card>("/v1/attempt/milestone", arguments.into())?;
            Ok("Recorded.".to_owned())
        }
        "complete" => complete(client, arguments),
        "skip" | "fail" | "ask" | "handoff" | "approve" | "reject" => {
            client.post::<Card>(&format!("/v1/attempt/{name}"), arguments.into())?;
            Ok("Recorded. Stop now.".to_owned())
        }
        other => Err(unknown_tool(other)),
    }
}

/// An agent hears at once of a result that would fail its attempt, since it can still do better.
fn complete(client: &Client, arguments: Fields) -> Result<String> {
    let card: Card = client.post("/v1/attempt/complete", arguments.into())?;
    let problem = match (&card.result_schema, &card.result) {
        (Some(schema), Some(result)) => mismatch(&schema.value(), &result.value()),
        (Some(_), None) => Some("this card asks for a `result`".to_owned()),
        (None, _) => None,
    };
    match problem {
        Some(problem) => Err(Error::invalid(problem).with_hint("call `complete` again")),
        None => Ok("Recorded. Stop now.".to_owned()),
    }
}

/// The card that the call names, or else the attempt's own.
fn take_card(arguments: &mut Fields, own: CardId) -> String {
    take_name(arguments, "card").unwrap_or_else(|| own.to_string())
}

fn load_memory(client: &Client, query: Fields) -> Result<String> {
    let recall: Recall = client.get("/v1/memory", query)?;
    if recall.text.is_empty() {
        return Ok("The memory is empty.".to_owned());
    }
    Ok(recall.text)
}

fn find_skills(client: &Client, query: Fields) -> Result<String> {
    let found: Vec<SkillText> = client.get("/v1/attempt/skills", query)?;
    if found.is_empty() {
        return Ok("No skill matches. Try other words.".to_owned());
    }
    let entries: Vec<_> = found.into_iter().map(|skill| skill.text).collect();
    Ok(entries.join("\n"))
}
