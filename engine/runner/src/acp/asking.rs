//! Answering an agent's request for permission, from its profile's `tools`.

use std::collections::HashMap;
use std::path::Path;

use relevo_harness::{AcpSession, Subject, items, text};
use serde_json::{Value, json};

use super::transcript::print;

/// What is known of each tool call. A request may name its call by the id alone.
#[derive(Default)]
pub struct Calls(HashMap<String, Value>);

impl Calls {
    /// Takes in an update, which has only the fields that have changed. Returns the whole call.
    pub fn update(&mut self, update: &Value) -> Value {
        let Some(id) = update["toolCallId"].as_str() else {
            return Value::Null;
        };
        let call = self.0.entry(id.to_owned()).or_default();
        let changed = update
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        for (field, value) in changed {
            call[field] = value.clone();
        }
        let whole = call.clone();
        if matches!(text(&whole["status"]), "completed" | "failed") {
            self.0.remove(id);
        }
        whole
    }
}

/// Returns the request's outcome. It never chooses "always", which the agent might remember beyond
/// this attempt.
pub fn answer(session: &AcpSession, calls: &mut Calls, request: &Value) -> Value {
    let mut call = calls.update(&request["toolCall"]);
    let refused = refused_tool(session, &call);
    // Some agents tell of a call in no other way than by asking.
    call["sessionUpdate"] = "tool_call_update".into();
    print(json!({ "update": call, "denied": refused }));
    if let Some(tool) = &refused {
        let closed = json!({ "sessionUpdate": "tool_call_update", "toolCallId": call["toolCallId"], "status": "failed" });
        print(
            json!({ "update": closed, "remark": format!("refused, since its profile does not allow that use of {tool}") }),
        );
    }

    let wanted = if refused.is_some() {
        "reject_once"
    } else {
        "allow_once"
    };
    match items(&request["options"])
        .iter()
        .find(|option| option["kind"] == wanted)
    {
        Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
        None => json!({ "outcome": "cancelled" }),
    }
}

/// The entry of `tools` that the call lacks, if it lacks one.
fn refused_tool(session: &AcpSession, call: &Value) -> Option<String> {
    let title = text(&call["title"]);
    let (tools, subject): (&[&str], _) = match text(&call["kind"]) {
        "read" => (&["Read"], files_of(call)),
        "search" => (&["Grep", "Glob"], files_of(call)),
        "edit" | "delete" | "move" => (&["Edit", "Write"], files_of(call)),
        "execute" => (&["Bash"], command_of(call)),
        "fetch" => (&["WebFetch", "WebSearch"], Subject::Unknown),
        "think" => return None,
        _ if session
            .mcp_servers
            .keys()
            .any(|server| is_tool_of(server, call)) =>
        {
            return None;
        }
        _ => (&[title], Subject::Unknown),
    };
    (!session.permissions.permit(tools, &subject)).then(|| tools[0].to_owned())
}

/// Some agents give the command only as the call's title. One in any other form cannot be judged.
fn command_of(call: &Value) -> Subject<'_> {
    match &call["rawInput"]["command"] {
        Value::String(command) => Subject::Command(command),
        Value::Null => Subject::Command(text(&call["title"])),
        _ => Subject::Unknown,
    }
}

fn files_of(call: &Value) -> Subject<'_> {
    let places = items(&call["locations"])
        .iter()
        .chain(items(&call["content"]));
    Subject::Files(
        places
            .filter_map(|place| place["path"].as_str())
            .map(Path::new)
            .collect(),
    )
}

/// The protocol has no field for a tool's server, and each agent spells it in its own way.
fn is_tool_of(server: &str, call: &Value) -> bool {
    let beginnings = [
        format!("{server}_"),
        format!("mcp_{server}_"),
        format!("mcp__{server}__"),
    ];
    let names = ["name", "title", "toolCallId"].map(|field| text(&call[field]));
    names.iter().any(|name| {
        beginnings
            .iter()
            .any(|beginning| name.starts_with(beginning))
    }) || text(&call["title"]).ends_with(&format!("({server} MCP Server)"))
}
