//! Turns the jobs of a user's crontab into flows that do what cron would have done, by crontab(5).

use std::collections::BTreeMap;
use std::path::Path;

use relevo_core::{CardSpec, Error, Result};
use serde_json::json;

use crate::flows::{Cron, Flow, REBOOT};
use crate::library::Definition;
use crate::search::slug;

/// What cron gives a job, unless the crontab sets another.
const CRON_PATH: &str = "/usr/bin:/bin";
const CRON_SHELL: &str = "/bin/sh";

/// The variables that say how cron runs a job, and that a flow says in its own way.
const ZONE: &str = "CRON_TZ";
const MAIL_TO: &str = "MAILTO";

/// What one line of a crontab came to.
pub struct Line {
    /// Counts from 1.
    pub number: usize,
    /// As it was written.
    pub text: String,
    /// Its flow, or why it has none.
    pub flow: Result<CronFlow>,
}

/// A flow for one job.
pub struct CronFlow {
    /// From its comment, or else from its command.
    pub name: String,
    /// The line of `text` by which a later import knows that this job has a flow.
    pub origin: String,
    /// The content of its file.
    pub text: String,
}

/// A line for each job, and for each other line that cannot be carried over.
pub fn flows_of(crontab: &str) -> Vec<Line> {
    let mut variables = BTreeMap::from([
        ("PATH".to_owned(), CRON_PATH.to_owned()),
        ("SHELL".to_owned(), CRON_SHELL.to_owned()),
    ]);
    let mut comment = None;
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(crontab.lines().map(str::trim)) {
        let above = comment.take();
        if let Some(words) = line.strip_prefix('#') {
            comment =
                Some(words.trim_start_matches('#').trim()).filter(|words| describes_a_job(words));
        } else if let Some((name, value)) = as_variable(line) {
            variables.insert(name.to_owned(), value.to_owned());
        } else if !line.is_empty() {
            lines.push(Line {
                number,
                text: line.to_owned(),
                flow: flow_of(line, above, &variables),
            });
        }
    }
    lines
}

/// A comment may as well be a job that is switched off, or the heading of the columns.
fn describes_a_job(comment: &str) -> bool {
    let is_heading = comment.split_whitespace().take(2).eq(["m", "h"]);
    comment.contains(char::is_alphabetic) && !is_heading && split_job(comment).is_err()
}

/// Reads `NAME = value`. Quotes keep the spaces at a value's ends, and nothing in it is expanded.
fn as_variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = unquoted(name.trim());
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || letter == '_');
    is_name.then(|| (name, unquoted(value.trim())))
}

fn unquoted(text: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(text)
}

/// The schedule and the command of a job.
fn split_job(line: &str) -> Result<(String, &str)> {
    let mut words = Vec::new();
    let mut rest = line;
    for _ in 0..if line.starts_with('@') { 1 } else { 5 } {
        let (word, after) = rest
            .split_once([' ', '\t'])
            .ok_or_else(|| Error::invalid("it is no variable, and no schedule with a command"))?;
        words.push(word);
        rest = after.trim_start();
    }
    let schedule = words.join(" ");
    if schedule != REBOOT {
        Cron::parse(&schedule)?;
    }
    Ok((schedule, rest))
}

fn flow_of(
    line: &str,
    comment: Option<&str>,
    variables: &BTreeMap<String, String>,
) -> Result<CronFlow> {
    let (schedule, command) = split_job(line)?;
    let (mut command, input) = split_at_percent(command);
    // Cron lets what a job starts run on, and Relevo would end it with the job.
    if command.trim_end().ends_with('&') {
        command += " wait";
    }
    let name = slug(&comment.map_or_else(|| program_of(&command), str::to_owned));
    // One line under other variables is another job.
    let origin = format!(
        "# From the crontab ({:.6}): {line}",
        blake3::hash(json!(variables).to_string().as_bytes()).to_hex()
    );

    // A flow would take a value with `{{` in it for a template, so the command sets that one instead.
    let (in_command, mut env): (BTreeMap<_, _>, BTreeMap<_, _>) = variables
        .clone()
        .into_iter()
        .partition(|(_, value)| value.contains("{{"));
    env.remove(ZONE);
    relevo_core::internal::validate(&CardSpec {
        env: env.clone(),
        run: Some(command.clone()),
        ..CardSpec::titled(&name)
    })?;
    let mut script = script_of(&command, input.as_deref(), variables);
    for (name, value) in in_command {
        script = format!("export {name}={}\n{script}", quoted(&value));
    }

    let mut text = format!("---\n{origin}\n");
    let mut set = |key: &str, value: serde_json::Value| text += &format!("{key}: {value}\n");
    set("description", json!(comment.unwrap_or(&command)));
    set("enabled", json!(false));
    set("schedule", json!(schedule));
    if let Some(zone) = variables.get(ZONE).filter(|zone| !zone.is_empty()) {
        set("timezone", json!(zone));
    }
    set(
        "dir",
        json!(variables.get("HOME").map_or("~", String::as_str)),
    );
    set("env", json!(env));
    text += "# As under cron: runs may overlap, a missed one is not made up for, and none is retried or timed out.\n";
    text += "overlap: allow\ncatch_up: none\nmax_attempts: 1\ntimeout: 365d\nrun: |\n";
    text.extend(script.lines().map(|line| format!("  {line}\n")));
    text += "---\n";

    Flow::parse(&name, &text, "").map_err(|error| Error::invalid(error.message()))?;
    Ok(CronFlow { name, origin, text })
}

/// The first `%` ends the command. The rest is its input, in which each `%` is a line's end. `\%` is a `%`.
fn split_at_percent(text: &str) -> (String, Option<String>) {
    let pieces: Vec<_> = text
        .split("\\%")
        .map(|piece| piece.replace('%', "\n"))
        .collect();
    let lines = pieces.join("%");
    match lines.split_once('\n') {
        Some((command, input)) => (
            command.to_owned(),
            Some(input.strip_suffix('\n').unwrap_or(input).to_owned()),
        ),
        None => (lines, None),
    }
}

/// The name of the program that does the work, without its folder and its ending.
fn program_of(command: &str) -> String {
    const ONLY_START_ANOTHER: [&str; 15] = [
        "nohup", "timeout", "chronic", "cd", "env", "nice", "sh", "bash", "zsh", "python",
        "python3", "node", "flock", "sudo", "exec",
    ];
    let after_cd = command
        .strip_prefix("cd ")
        .and_then(|rest| rest.split_once(['&', ';']))
        .map_or(command, |(_, rest)| rest);
    let words = after_cd.split_whitespace().filter(|word| {
        !word.starts_with(['-', '&'])
            && !word.contains('=')
            && !word.ends_with(".lock")
            && word.contains(char::is_alphabetic)
    });
    let mut programs = words.filter_map(|word| Path::new(word).file_stem()?.to_str());
    programs
        .find(|program| !ONLY_START_ANOTHER.contains(program))
        .unwrap_or("job")
        .to_owned()
}

fn script_of(command: &str, input: Option<&str>, variables: &BTreeMap<String, String>) -> String {
    let mail_to = variables.get(MAIL_TO).filter(|address| !address.is_empty());
    let is_plain = variables["SHELL"] == CRON_SHELL && input.is_none() && mail_to.is_none();
    if is_plain {
        return command.to_owned();
    }
    let mut job = format!("\"$SHELL\" -c {}", quoted(command));
    if let Some(input) = input {
        let lines: Vec<_> = input.split('\n').map(quoted).collect();
        job = format!("printf '%s\\n' {} | {job}", lines.join(" "));
    }
    if mail_to.is_none() {
        return job;
    }
    let subject = quoted(command);
    format!(
        r#"output=$({job} 2>&1)
status=$?
if [ -n "$output" ]; then
  printf '%s\n' "$output"
  PATH="$PATH:/usr/sbin"
  command -v sendmail > /dev/null || {{ echo 'There is no sendmail, so this was not mailed.'; exit $status; }}
  printf 'To: %s\nSubject: Cron %s\n\n%s\n' "$MAILTO" {subject} "$output" | sendmail -i -t || exit
fi
exit $status"#
    )
}

/// The text as one word of the shell.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
