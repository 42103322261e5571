//! Gemini CLI. Its exit status is the HTTP status modulo 256.

use std::path::PathBuf;

use relevo_core::internal::{ClientEnding, Span, Time};
use serde_json::{Value, json};

use super::transcript::{ending_of_status, text};
use super::{BOARD, Launch, Setup, Transcript};
use crate::folder::read_json;

/// Claude Code's names, and Gemini's.
const TOOLS: [(&str, &[&str]); 8] = [
    ("Read", &["read_file", "read_many_files"]),
    ("Glob", &["glob", "list_directory"]),
    ("Grep", &["grep_search"]),
    ("Write", &["write_file"]),
    ("Edit", &["replace"]),
    ("Bash", &["run_shell_command"]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["google_web_search"]),
];

pub fn launch(setup: &Setup, launch: &mut Launch) {
    let rule = |tool: &str, allowed: bool| {
        format!(
            "[[rule]]\ntoolName = \"{tool}\"\ndecision = \"{}\"\npriority = 100\n",
            if allowed { "allow" } else { "deny" }
        )
    };
    let policy: String = TOOLS
        .iter()
        .flat_map(|(ours, theirs)| theirs.iter().map(|tool| rule(tool, setup.allows(ours))))
        .collect();
    // It takes settings only from its home, so it gets one that links to everything else in the user's, logins included.
    let own = std::env::var_os("GEMINI_CLI_HOME")
        .map(PathBuf::from)
        .or_else(std::env::home_dir)
        .unwrap_or_default()
        .join(".gemini");
    let others = own
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_name() != "settings.json");
    launch.links.extend(others.map(|entry| {
        (
            setup.folder.join("home/.gemini").join(entry.file_name()),
            entry.path(),
        )
    }));
    let theirs: Value = read_json(&own.join("settings.json")).unwrap_or_default();
    let mut settings =
        json!({ "general": { "enableAutoUpdate": false }, "skills": { "enabled": false } });
    for key in ["security", "privacy", "model", "context"]
        .into_iter()
        .filter(|key| theirs[key].is_object())
    {
        settings[key] = theirs[key].clone();
    }
    for (name, mut server) in setup.mcp_servers() {
        if name == BOARD {
            // It withholds variables that look secret unless they are named here.
            server["env"] = json!({ "RELEVO_DIR": "$RELEVO_DIR", "RELEVO_TOKEN": "$RELEVO_TOKEN", "RELEVO_PROBE": "$RELEVO_PROBE" });
        }
        server
            .as_object_mut()
            .into_iter()
            .for_each(|server| _ = server.insert("trust".to_owned(), true.into()));
        settings["mcpServers"][name] = server;
    }
    setup
        .agent
        .max_turns
        .into_iter()
        .for_each(|turns| settings["model"]["maxSessionTurns"] = turns.into());
    let policy = launch.file(setup, "policy.toml", policy + &rule("ask_user", false));
    launch.file(setup, "home/.gemini/settings.json", settings);
    launch.add(&["-o", "stream-json", "--skip-trust", "--policy", &policy]);
    launch.option("-m", setup.agent.brief.model.as_ref());
    launch.set(
        "GEMINI_CLI_HOME",
        setup.folder.join("home").to_string_lossy(),
    );
    launch.cannot_enforce("patterns within tools", setup.has_patterns());
}

pub fn read(transcript: &mut Transcript, line: &Value) {
    match text(&line["type"]) {
        "init" => transcript.report.usage.model = line["model"].as_str().map(str::to_owned),
        "message" if line["role"] == "assistant" => transcript.more_words(text(&line["content"])),
        "tool_use" => {
            let name = text(&line["tool_name"]);
            transcript.tool(
                text(&line["tool_id"]),
                name,
                &line["parameters"],
                matches!(name, "write_file" | "replace"),
            );
        }
        "tool_result" => {
            if matches!(
                text(&line["error"]["type"]),
                "tool_not_registered" | "policy_violation"
            ) {
                transcript.denied(
                    text(&line["tool_id"])
                        .split("__")
                        .next()
                        .unwrap_or_default(),
                );
            }
            transcript.tool_result(
                text(&line["tool_id"]),
                text(&line["output"]),
                line["status"] == "error",
            );
        }
        "result" => {
            transcript.add_tokens(
                line["stats"]["input_tokens"].as_u64(),
                line["stats"]["output_tokens"].as_u64(),
            );
            let message = text(&line["error"]["message"]);
            let ending = match text(&line["error"]["type"]) {
                _ if line["status"] == "success" => ClientEnding::Finished,
                "FatalTurnLimitedError" => ClientEnding::TurnLimit,
                _ if message.contains("fetch failed") => ClientEnding::Unreachable,
                _ if message.contains("API key not valid") => ClientEnding::SignedOut,
                _ if message.starts_with("[API Error") => ClientEnding::BadRequest,
                _ => ClientEnding::Crash,
            };
            transcript.end(ending, message);
        }
        _ => {}
    }
}

/// While it retries, it says so on stderr only; the reset of a quota is there too.
pub fn read_stderr(transcript: &mut Transcript, line: &str) {
    if let Some(millis) = line
        .trim()
        .strip_prefix("retryDelayMs: ")
        .and_then(|rest| rest.trim_end_matches(',').parse::<f64>().ok())
    {
        transcript.report.resets = Some(Time::now() + Span::from_millis(millis as u64));
    }
    if let Some((number, rest)) = line
        .strip_prefix("Attempt ")
        .and_then(|rest| rest.split_once(" failed"))
    {
        let status = rest
            .split_once("status ")
            .and_then(|(_, after)| after.get(..3)?.parse().ok());
        let otherwise = if rest.contains("fetch failed") {
            ClientEnding::Unreachable
        } else if rest.contains("uota") {
            ClientEnding::UsageLimit
        } else {
            ClientEnding::Overloaded
        };
        transcript.retry(
            number.parse().unwrap_or(1),
            status.map_or(otherwise, ending_of_status),
            rest.trim_start_matches(':').trim(),
        );
    }
}

pub fn read_status(transcript: &mut Transcript, status: i32) {
    const NO_LOGIN: i32 = 41;
    let http = [401, 403, 429, 500, 502, 503, 504]
        .into_iter()
        .find(|http| http % 256 == status)
        .filter(|_| transcript.report.ending.is_some());
    if let Some(ending) = http
        .map(|http| ending_of_status(http as u64))
        .or((status == NO_LOGIN).then_some(ClientEnding::SignedOut))
    {
        transcript.report.ending = Some(ending);
    }
}
