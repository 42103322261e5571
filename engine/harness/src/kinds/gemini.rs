//! Gemini CLI. A policy file limits its tools, and a home folder of its own holds its settings.
//!
//! It tells of retries on stderr only, and its exit status is the HTTP status modulo 256.

use std::path::Path;

use relevo_core::internal::{ClientEnding, Span, Time};
use relevo_walls::Treatment::{Copied, Fresh, Linked, Login, Sessions};
use relevo_walls::{HomeFile, Section};
use serde_json::{Value, json};

use super::gemini_settings::{TOOLS, policy, settings, users_settings};
use crate::harness::{Abilities, Harness, ProcessEnd};
use crate::launch::{Launch, Link, Setup};
use crate::transcript::{
    Effect, Outcome, Tokens, Transcript, ending_of_status, items, status_after, text,
};

/// The HTTP statuses that can be told from its exit status.
const HTTP_STATUSES: [u16; 7] = [401, 403, 429, 500, 502, 503, 504];
const NO_LOGIN_STATUS: i32 = 41;

const HOME: &[Section] = &[Section {
    base: "",
    variable: Some("GEMINI_CLI_HOME"),
    entries: &[
        (".gemini", Fresh),
        (".gemini/oauth_creds.json", Login),
        (".gemini/gemini-credentials.json", Login),
        (".gemini/google_accounts.json", Copied),
        (".gemini/installation_id", Copied),
        (".gemini/settings.json", Copied),
        (".gemini/.env", Linked),
        (".gemini/*.md", Linked),
        (".gemini/policies", Linked),
        (".gemini/extensions", Linked),
        (".gemini/tmp", Sessions),
    ],
}];

pub struct Gemini;

impl Harness for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn program(&self) -> Option<&'static str> {
        Some("gemini")
    }

    fn variable_prefixes(&self) -> &'static [&'static str] {
        &["GEMINI_", "GOOGLE_"]
    }

    fn key_variables(&self) -> &'static [&'static str] {
        &["GEMINI_API_KEY"]
    }

    fn usual_model(&self) -> Option<&'static str> {
        Some("gemini")
    }

    fn instruction_files(&self) -> &'static [&'static str] {
        &["gemini.md"]
    }

    fn project_settings(&self) -> &'static [&'static str] {
        &[".gemini/"]
    }

    fn home(&self) -> &'static [Section] {
        HOME
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            limits_turns: true,
            resumes: true,
            ..Abilities::default()
        }
    }

    fn how_to_sign_in(&self) -> &'static str {
        "run `gemini` and sign in as the server's user"
    }

    fn configure(&self, setup: &Setup, launch: &mut Launch) {
        let policy_file = launch.add_file(setup, "policy.toml", policy(setup));
        let users_folder = setup.home_or("GEMINI_CLI_HOME", "").join(".gemini");
        let users = users_settings(&users_folder);
        // It takes settings only from its home.
        if setup.is_confined {
            use_private_home(settings(setup, &users), launch);
        } else {
            use_home_of_links(setup, settings(setup, &users), &users_folder, launch);
        }

        launch.add(&[
            "-o",
            "stream-json",
            "--skip-trust",
            "--policy",
            &policy_file,
        ]);
        // That flag replaces the user's own policies, so they are named too.
        let users_policies = users_folder.join("policies");
        launch.add_option(
            "--policy",
            users_policies.exists().then(|| users_policies.display()),
        );
        for path in items(&users["policyPaths"]) {
            launch.add(&["--policy", text(path)]);
        }
        launch.add_option("-m", setup.model());
        launch.add_option("--resume", setup.session());
        if setup.tools_with_patterns().next().is_some() {
            launch.cannot_enforce("patterns within tools");
        }
    }

    fn read_event(&self, transcript: &mut Transcript, event: &Value) {
        match text(&event["type"]) {
            "init" => {
                transcript.report.usage.model = event["model"].as_str().map(str::to_owned);
                transcript.note_session(&event["session_id"]);
            }
            "message" if event["role"] == "assistant" => {
                transcript.more_words(text(&event["content"]));
            }
            "tool_use" => read_tool_call(transcript, event),
            "tool_result" => read_tool_result(transcript, event),
            "result" => read_result(transcript, event),
            _ => {}
        }
    }

    fn read_stderr(&self, transcript: &mut Transcript, line: &str) {
        if let Some(delay) = line.trim().strip_prefix("retryDelayMs: ")
            && let Ok(millis) = delay.trim_end_matches(',').parse::<f64>()
        {
            transcript.report.resets = Some(Time::now() + Span::from_millis(millis as u64));
        }
        if let Some(rest) = line.strip_prefix("Attempt ")
            && let Some((number, error)) = rest.split_once(" failed")
        {
            // A retry whose number cannot be read counts as the first.
            let number = number.parse().unwrap_or(1);
            let ending = ending_of_retry(error);
            transcript.retry(number, ending, error.trim_start_matches(':').trim());
        }
    }

    fn read_session_entry(&self, transcript: &mut Transcript, entry: &Value) {
        let tokens = &entry["tokens"];
        // A message is written again each time that it grows.
        if tokens.is_object() && transcript.begins_message(text(&entry["id"])) {
            transcript.report.counts_whole_session = true;
            transcript.add_tokens(Tokens {
                input: &[&tokens["input"]],
                output: &[&tokens["output"], &tokens["thoughts"]],
                cached: Some(&tokens["cached"]),
                cache_write: None,
                thinking: Some(&tokens["thoughts"]),
            });
        }
    }

    fn read_end(&self, transcript: &mut Transcript, end: ProcessEnd) {
        // Each model has a quota of its own.
        transcript.report.limits_one_model = true;
        let ProcessEnd::Status(status) = end else {
            return;
        };
        let ending = &mut transcript.report.ending;
        if status == NO_LOGIN_STATUS {
            *ending = Some(ClientEnding::SignedOut);
            return;
        }
        // Unless it has reported an ending, such a status may have nothing to do with HTTP.
        if ending.is_none() {
            return;
        }
        for http in HTTP_STATUSES {
            if i32::from(http % 256) == status {
                *ending = Some(ending_of_status(http.into()));
            }
        }
    }
}

fn use_private_home(settings: Value, launch: &mut Launch) {
    launch.set_variable("GEMINI_SANDBOX", "false");
    launch.home_files.push(HomeFile {
        path: ".gemini/settings.json".into(),
        content: settings.to_string(),
    });
}

/// A home in the attempt's folder, with links to all else in the user's, which includes the logins.
fn use_home_of_links(setup: &Setup, settings: Value, users_folder: &Path, launch: &mut Launch) {
    let home = setup.folder.join("home");
    launch.links = links_to_all_but_settings(users_folder, &home.join(".gemini"));
    launch.add_file(setup, "home/.gemini/settings.json", settings);
    launch.set_variable("GEMINI_CLI_HOME", home.to_string_lossy());
}

/// The name that a profile has for one of Gemini's tools.
fn profile_name(tool: &str) -> &str {
    let entry = TOOLS
        .iter()
        .find(|(_, own_names)| own_names.contains(&tool));
    entry.map_or(tool, |(name, _)| name)
}

fn links_to_all_but_settings(users_folder: &Path, own_folder: &Path) -> Vec<Link> {
    // Someone who only has a key has no such folder. If a login is missed, the client will say so.
    let Ok(entries) = users_folder.read_dir() else {
        return Vec::new();
    };
    let mut links = Vec::new();
    for entry in entries.flatten() {
        if entry.file_name() != "settings.json" {
            links.push(Link {
                path: own_folder.join(entry.file_name()),
                target: entry.path(),
            });
        }
    }
    links
}

fn read_tool_call(transcript: &mut Transcript, event: &Value) {
    let name = text(&event["tool_name"]);
    let effect = match name {
        "write_file" | "replace" => Effect::WritesItsFile,
        _ => Effect::Unknown,
    };
    transcript.tool_call(text(&event["tool_id"]), name, &event["parameters"], effect);
}

fn read_tool_result(transcript: &mut Transcript, event: &Value) {
    let id = text(&event["tool_id"]);
    if let "tool_not_registered" | "policy_violation" = text(&event["error"]["type"]) {
        // The id of a call starts with the name of its tool.
        transcript.denied(profile_name(id.split("__").next().unwrap_or(id)));
    }
    let outcome = Outcome::failed_if(event["status"] == "error");
    transcript.tool_result(id, text(&event["output"]), outcome);
}

fn read_result(transcript: &mut Transcript, result: &Value) {
    let stats = &result["stats"];
    let count = |field: &str| stats[field].as_u64();
    // Its count of what was written leaves out the thinking, which its total has.
    let thinking = count("total_tokens").map(|total| {
        total.saturating_sub(
            count("input_tokens").unwrap_or(0) + count("output_tokens").unwrap_or(0),
        )
    });
    let thinking = json!(thinking);
    transcript.add_tokens(Tokens {
        input: &[&stats["input_tokens"]],
        output: &[&stats["output_tokens"], &thinking],
        cached: Some(&stats["cached"]),
        cache_write: None,
        thinking: Some(&thinking),
    });
    let message = text(&result["error"]["message"]);
    let ending = if result["status"] == "success" {
        ClientEnding::Finished
    } else if result["error"]["type"] == "FatalTurnLimitedError" {
        ClientEnding::TurnLimit
    } else if message.contains("fetch failed") {
        ClientEnding::Unreachable
    } else if message.contains("API key not valid") {
        ClientEnding::SignedOut
    } else if message.starts_with("[API Error") {
        ClientEnding::BadRequest
    } else {
        ClientEnding::Crash
    };
    transcript.end(ending, message);
}

fn ending_of_retry(error: &str) -> ClientEnding {
    if let Some(status) = status_after("status ", error) {
        ending_of_status(status)
    } else if error.contains("fetch failed") {
        ClientEnding::Unreachable
    } else if error.contains("Quota") || error.contains("quota") {
        ClientEnding::UsageLimit
    } else {
        ClientEnding::Overloaded
    }
}
