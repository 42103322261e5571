//! Codex. Its errors are text with no code, so they are matched by the client's own wording.

use chrono::{DateTime, Days, Local, NaiveDateTime, NaiveTime, Utc};
use relevo_core::internal::{ClientEnding, Time};
use serde_json::{Value, json};

use super::transcript::{ending_of_status, text};
use super::{BOARD, Launch, Setup, Transcript, WRITING_TOOLS};

pub fn launch(setup: &Setup, launch: &mut Launch) {
    let sandbox = if WRITING_TOOLS.iter().any(|tool| setup.allows(tool)) {
        "workspace-write"
    } else {
        "read-only"
    };
    launch.add(&[
        "exec",
        "--json",
        "--skip-git-repo-check",
        "-s",
        sandbox,
        "--disable",
        "unbounded_connection_retries",
    ]);
    let fixed = [
        "approval_policy=never",
        "skills.include_instructions=false",
        "tools.experimental_request_user_input.enabled=false",
        "check_for_update_on_startup=false",
    ];
    fixed
        .into_iter()
        .chain((!setup.allows("WebSearch")).then_some("web_search=disabled"))
        .for_each(|setting| launch.add(&["-c", setting]));
    for (name, server) in setup.mcp_servers() {
        let mut table = json!({ "default_tools_approval_mode": "approve" });
        for (theirs, ours) in [
            ("command", "command"),
            ("args", "args"),
            ("env", "env"),
            ("url", "url"),
            ("http_headers", "headers"),
        ] {
            server
                .get(ours)
                .into_iter()
                .for_each(|value| table[theirs] = value.clone());
        }
        if name == BOARD {
            (table["required"], table["env_vars"]) = (
                true.into(),
                json!(["RELEVO_DIR", "RELEVO_TOKEN", "RELEVO_PROBE"]),
            );
        }
        launch.add(&["-c", &format!("mcp_servers.{name}={}", as_toml(&table))]);
    }
    launch.option("-m", setup.agent.brief.model.as_ref());
    launch.cannot_enforce(
        &format!("tools (it ran in the {sandbox} sandbox)"),
        setup.limits_tools(),
    );
}

/// JSON's strings and numbers are TOML's too; only its tables are written differently.
fn as_toml(value: &Value) -> String {
    match value {
        Value::Object(table) => format!(
            "{{{}}}",
            table
                .iter()
                .map(|(key, value)| format!("{}={}", json!(key), as_toml(value)))
                .collect::<Vec<_>>()
                .join(",")
        ),
        other => other.to_string(),
    }
}

pub fn read(transcript: &mut Transcript, line: &Value) {
    match text(&line["type"]) {
        kind @ ("item.started" | "item.completed") => {
            read_item(transcript, &line["item"], kind == "item.completed")
        }
        "error" => {
            let message = text(&line["message"]);
            let number = message.strip_prefix("Reconnecting... ").map(|rest| {
                rest.split('/')
                    .next()
                    .and_then(|n| n.parse().ok())
                    .unwrap_or(u64::MAX)
            });
            // It tries a WebSocket first, and falls back when that fails.
            number
                .filter(|_| !message.contains("url: ws"))
                .into_iter()
                .for_each(|number| transcript.retry(number, classify(message), message));
        }
        "turn.completed" => {
            transcript.add_tokens(
                line["usage"]["input_tokens"].as_u64(),
                line["usage"]["output_tokens"].as_u64(),
            );
            transcript.end(ClientEnding::Finished, "");
        }
        "turn.failed" => {
            let message = text(&line["error"]["message"]);
            transcript.report.resets = message
                .split_once("again at ")
                .and_then(|(_, time)| reset_time(time.trim_end_matches('.')));
            transcript.end(classify(message), message);
        }
        _ => {}
    }
}

fn read_item(transcript: &mut Transcript, item: &Value, completed: bool) {
    let (name, input, result) = match text(&item["type"]) {
        "agent_message" if completed => return transcript.words(text(&item["text"])),
        "error" => return transcript.remark(text(&item["message"])),
        "command_execution" => ("shell".to_owned(), item, &item["aggregated_output"]),
        "mcp_tool_call" => (
            format!("mcp__{}__{}", text(&item["server"]), text(&item["tool"])),
            &item["arguments"],
            &item["result"]["content"][0]["text"],
        ),
        "web_search" => ("web_search".to_owned(), item, &Value::Null),
        "file_change" => {
            item["changes"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|change| transcript.touch(text(&change["path"])));
            ("apply_patch".to_owned(), &item["changes"][0], &Value::Null)
        }
        _ => return transcript.progress(),
    };
    let id = text(&item["id"]);
    if !transcript.open_tools.contains(id) {
        transcript.tool(id, &name, input, false);
    }
    if item["status"] == "declined" {
        transcript.denied(&name);
    }
    if completed {
        transcript.tool_result(id, text(result), item["status"] == "failed");
    }
}

fn classify(message: &str) -> ClientEnding {
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let status = ["unexpected status ", "last status: "]
        .iter()
        .find_map(|lead| message.split_once(lead)?.1.get(..3)?.parse().ok());
    match status {
        Some(status) => ending_of_status(status),
        None if has(&[
            "Missing environment variable",
            "sign in again",
            "log in again",
        ]) =>
        {
            ClientEnding::SignedOut
        }
        None if has(&["hit your usage limit", "Quota exceeded"]) => ClientEnding::UsageLimit,
        None if has(&["experiencing high demand", "at capacity"]) => ClientEnding::Overloaded,
        None if has(&[
            "Connection failed",
            "waiting for network",
            "stream disconnected",
        ]) =>
        {
            ClientEnding::Unreachable
        }
        None if has(&["does not exist", "context window"]) => ClientEnding::BadRequest,
        None => ClientEnding::Crash,
    }
}

/// `11:54 AM` or `Dec 28th, 2026 11:54 AM`, in this machine's zone. It is cut to the minute, so one is added.
fn reset_time(text: &str) -> Option<Time> {
    let dated = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(text.to_owned(), |text, suffix| text.replace(suffix, ","));
    let now = Local::now().naive_local();
    let today = || {
        let time = now
            .date()
            .and_time(NaiveTime::parse_from_str(text, "%I:%M %p").ok()?);
        time.checked_add_days(Days::new(u64::from((now - time).num_minutes() > 1)))
    };
    let local = NaiveDateTime::parse_from_str(&dated, "%b %d, %Y %I:%M %p")
        .ok()
        .or_else(today)?
        .and_local_timezone(Local)
        .latest()?;
    Some(Time::from(DateTime::<Utc>::from(local)) + relevo_core::Span::from_secs(60))
}
