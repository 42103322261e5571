//! opencode. It prints no final result, and reports a tool call only once it is over.

use relevo_core::internal::{ClientEnding, Span, Time};
use serde_json::{Value, json};

use super::transcript::{ending_of_status, text};
use super::{Launch, Setup, Transcript};

/// Stands in for the tool calls that cannot be seen while they last.
const STEP: &str = "step";

pub fn launch(setup: &Setup, launch: &mut Launch) {
    let verdict = |tools: &[&str]| {
        if tools.iter().any(|tool| setup.allows(tool)) {
            "allow"
        } else {
            "deny"
        }
    };
    let permission = json!({
        "read": verdict(&["Read"]), "glob": verdict(&["Glob"]), "grep": verdict(&["Grep"]), "edit": verdict(&["Edit", "Write"]),
        "bash": verdict(&["Bash"]), "webfetch": verdict(&["WebFetch"]), "websearch": verdict(&["WebSearch"]),
        "question": "deny", "task": "deny", "skill": "deny",
    });
    let mut config = json!({ "share": "disabled", "agent": { "card": { "mode": "primary", "permission": permission } } });
    setup
        .agent
        .max_turns
        .into_iter()
        .for_each(|turns| config["agent"]["card"]["steps"] = turns.into());
    for (name, server) in setup.mcp_servers() {
        let or_empty = |key: &str| server.get(key).cloned().unwrap_or_else(|| json!({}));
        let command: Vec<_> = [&server["command"]]
            .into_iter()
            .chain(server["args"].as_array().into_iter().flatten())
            .collect();
        config["mcp"][name] = match server.get("url") {
            Some(url) => json!({ "type": "remote", "url": url, "headers": or_empty("headers") }),
            None => json!({ "type": "local", "command": command, "environment": or_empty("env") }),
        };
    }
    launch.add(&[
        "run",
        "--format",
        "json",
        "--title",
        "Relevo card",
        "--agent",
        "card",
    ]);
    launch.option("-m", setup.agent.brief.model.as_ref());
    launch.set("OPENCODE_CONFIG_CONTENT", config.to_string());
    launch.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    launch.set("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1");
    launch.cannot_enforce("patterns within tools", setup.has_patterns());
}

pub fn read(transcript: &mut Transcript, line: &Value) {
    let (part, state) = (&line["part"], &line["part"]["state"]);
    match text(&line["type"]) {
        "step_start" => {
            transcript.progress();
            transcript.open_tools.insert(STEP.to_owned());
        }
        "text" => transcript.words(text(&part["text"])),
        "tool_use" => {
            let (id, name) = (text(&part["callID"]), text(&part["tool"]));
            transcript.tool(
                id,
                name,
                &state["input"],
                matches!(name, "write" | "edit") && state["status"] == "completed",
            );
            transcript.tool_result(
                id,
                state["error"]
                    .as_str()
                    .unwrap_or_else(|| text(&state["output"])),
                state["status"] == "error",
            );
            if [
                "The user rejected permission",
                "The user has specified a rule",
            ]
            .iter()
            .any(|refusal| text(&state["error"]).starts_with(refusal))
            {
                transcript.denied(name);
            }
        }
        "step_finish" => {
            let tokens = &part["tokens"];
            let sum = |counts: &[&Value]| {
                counts
                    .iter()
                    .filter_map(|count| count.as_u64())
                    .reduce(u64::saturating_add)
            };
            transcript.add_tokens(
                sum(&[
                    &tokens["input"],
                    &tokens["cache"]["read"],
                    &tokens["cache"]["write"],
                ]),
                sum(&[&tokens["output"], &tokens["reasoning"]]),
            );
            // It says 0 for a model whose price it does not know.
            if let Some(cost) = part["cost"].as_f64().filter(|&cost| cost > 0.0) {
                *transcript.report.usage.usd.get_or_insert(0.0) += cost;
            }
            transcript.open_tools.clear();
            match text(&part["reason"]) {
                "stop" => transcript.end(ClientEnding::Finished, ""),
                "length" => transcript.end(ClientEnding::TurnLimit, "the reply was cut off"),
                _ => {}
            }
        }
        "error" => {
            let data = &line["error"]["data"];
            let ending = match (text(&line["error"]["name"]), data["statusCode"].as_u64()) {
                ("ProviderAuthError", _) => ClientEnding::SignedOut,
                (_, Some(status)) => ending_of_status(status),
                ("APIError", None) => ClientEnding::Unreachable,
                _ => ClientEnding::Crash,
            };
            transcript.report.resets = text(&data["responseHeaders"]["retry-after"])
                .parse()
                .ok()
                .map(|secs| Time::now() + Span::from_secs(secs));
            transcript.end(ending, text(&data["message"]));
        }
        _ => {}
    }
}
