//! Events in words, for the story of a card and for tables of events.

use relevo_core::internal::outage_key;
use relevo_core::{Brief, Change, ChangeList, FileRecord, Intent, Outcome, Usage};

/// A longer list of files ends with a count of the rest.
const MOST_FILES_NAMED: usize = 3;

/// What an event says beyond its kind, in a phrase for people. The wording may change between
/// versions.
pub fn describe(change: &Change) -> String {
    match change {
        // What happens to a card.
        Change::Created { fields, .. } | Change::Edited { fields, .. } => fields.title.clone(),
        Change::Noted { text, .. } | Change::Answered { text, .. } => text.clone(),
        Change::Woken { closing: true, .. } => "to be verified".to_owned(),
        Change::Woken { children, .. } => format!("for cards {children:?}"),
        Change::Outdated {
            dependency, undo, ..
        } => match undo {
            Some(undo) => format!("event {undo} took back work of card {dependency}"),
            None => format!("card {dependency} was retried"),
        },

        // The course of an attempt.
        Change::Claimed { worker, lease, .. } => match (worker, lease) {
            (Some(worker), _) => format!("on the worker {worker}"),
            (None, Some(lease)) => format!("on a lease of {lease}"),
            (None, None) => String::new(),
        },
        Change::Started {
            inputs, existing, ..
        } => {
            if inputs.is_empty() {
                format!("may overwrite {}", list_files(existing))
            } else {
                format!("reads {}", list_files(inputs))
            }
        }
        Change::Briefed { brief, .. } => describe_brief(brief),
        Change::SkillLoaded { name, .. } => name.clone(),
        Change::Milestone { text, tool, .. } => match tool {
            Some(tool) => format!("{text} (with {tool})"),
            None => text.clone(),
        },
        Change::Reported { intent, .. } => intent.as_ref().map(describe_intent).unwrap_or_default(),
        Change::Measured {
            usage,
            touched,
            commit,
            ..
        } => describe_measurement(usage.as_deref(), touched, commit.as_deref()),

        // Its branch.
        Change::Branched {
            branch,
            commit,
            conflicts,
            ..
        } => {
            let mut text = format!("{branch} at {commit:.10}");
            if !conflicts.is_empty() {
                text += &format!(", with conflicts in {}", conflicts.join(", "));
            }
            text
        }
        Change::Queued { branch, .. } => format!("for {branch}"),
        Change::Merged { branch, commit, .. } | Change::Reverted { branch, commit, .. } => {
            format!("{branch} is at {commit:.10}")
        }

        // How an attempt ends.
        Change::Completed {
            outcome: Outcome::Skipped,
            summary,
            ..
        } => {
            format!("skipped: {}", summary.as_deref().unwrap_or_default())
        }
        Change::Completed {
            summary, outputs, ..
        }
        | Change::Submitted {
            summary, outputs, ..
        } => describe_result(summary.as_deref(), outputs),
        Change::Failed {
            reason,
            retry_at: Some(_),
            ..
        } => format!("{reason}; it will be tried again"),
        Change::HandedOff { agent, text, .. } => format!("to {agent}: {text}"),

        // The triggers of flows.
        Change::FlowNoticed { flow, .. } => flow.clone(),
        Change::ScheduleFired {
            flow, planned, run, ..
        } => {
            let run = run.unwrap_or_default();
            format!("{flow}, planned for {planned}, as card {run}")
        }
        Change::FileSeen {
            flow,
            path,
            hash,
            run,
            ..
        } => match hash {
            Some(_) => format!("{flow}: {path}, for card {}", run.unwrap_or_default()),
            None => format!("{flow}: {path} is gone"),
        },

        // The record.
        Change::FilesChanged { changes, .. } | Change::Undone { changes, .. } => {
            describe_changes(changes)
        }
        Change::DefinitionsNoticed { files, .. } => list_files(files),
        Change::DefinitionChanged {
            path, hash, author, ..
        } => {
            let gone = if hash.is_none() { " is gone" } else { "" };
            let by = author.as_ref().map(|author| format!(", by {author}"));
            format!("{path}{gone}{}", by.unwrap_or_default())
        }
        Change::Erased {
            path,
            cards,
            logs,
            files,
            ..
        } => {
            let subject = path.clone().unwrap_or_else(|| format!("cards {cards:?}"));
            format!("{logs} logs and {files} recorded files of {subject}")
        }

        // The shared memory.
        Change::MemoryWritten { files, text, .. } => format!("{}: {text}", list_files(files)),
        Change::MemoryEdited { files, removed, .. } => describe_memory_edit(files, removed),

        // The board and its machinery.
        Change::Paused { flow, .. } | Change::Resumed { flow, .. } => {
            flow.as_deref().unwrap_or("the whole board").to_owned()
        }
        Change::AlertAcknowledged { key, .. } | Change::AlertCleared { key, .. } => key.clone(),
        Change::Delivered {
            event,
            channel,
            reason: None,
            ..
        } => format!("event {event} to {channel}"),
        Change::HarnessDown {
            harness,
            reason,
            model,
            only_model,
            ..
        } => {
            format!(
                "{}: {}",
                outage_key(harness, model.as_deref().filter(|_| *only_model)),
                reason.message
            )
        }
        Change::HarnessUp { harness, model, .. } => outage_key(harness, model.as_deref()),
        Change::Probed {
            harness,
            usage: Some(usage),
            ..
        } => format!("{harness}: {}", describe_usage(usage)),
        Change::Probed {
            harness,
            usage: None,
            ..
        } => harness.clone(),
        Change::Reused {
            from_card,
            from_attempt,
            ..
        } => format!("the work of card {from_card}, attempt {from_attempt}"),
        Change::Kept { dropped: true, .. } => "no longer a case for evals".to_owned(),
        Change::Kept { dropped: false, .. } => "as a case for evals".to_owned(),
        Change::Evaluated {
            subject, tallies, ..
        } => format!("{subject}: {tallies}"),
        Change::Signalled {
            name, data: None, ..
        } => name.clone(),
        Change::Signalled {
            name,
            data: Some(data),
            ..
        } => format!("{name}: {data}"),
        Change::Postponed { until, .. } => format!("until {until}"),
        Change::DigestSent { channel, .. } => format!("to {channel}"),
        Change::HandedIn { result, .. } => result.to_string(),
        Change::Corrected { files, .. } => {
            let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
            paths.join(", ")
        }
        Change::WorkerJoined { worker, .. } => worker.name.clone(),
        Change::WorkerLeft {
            name, reason: None, ..
        } => name.clone(),
        Change::TokenIssued { name, role, .. } => format!("{name}, with the role {role}"),
        Change::TokenRevoked { name, .. } => name.clone(),
        Change::Collected {
            logs, files, bytes, ..
        } => {
            format!("{logs} logs and {files} recorded files, {bytes} bytes")
        }
        Change::ClockCorrected { from, .. } => format!("it had shown {from}"),

        other => other.reason().map(ToString::to_string).unwrap_or_default(),
    }
}

/// The tokens, where both counts are known, and the cost with how certain it is.
#[doc(hidden)]
pub fn describe_usage(usage: &Usage) -> String {
    let cost = match usage.usd {
        Some(usd) if usage.cost == "unknown" => format!("${usd:.4} and an unknown rest"),
        Some(usd) => format!("${usd:.4} ({})", usage.cost),
        None => "cost unknown".to_owned(),
    };
    match (usage.input_tokens, usage.output_tokens) {
        (Some(read), Some(written)) => format!("{read} tokens in, {written} out, {cost}"),
        _ => cost,
    }
}

fn describe_intent(intent: &Intent) -> String {
    match intent {
        Intent::Complete { .. } => "says that it is complete".to_owned(),
        Intent::Skip { text } | Intent::Fail { text } | Intent::Ask { text } => text.clone(),
        Intent::Handoff { agent, text } => format!("to {agent}: {text}"),
        Intent::Review { approved, text } => {
            let verdict = if *approved { "approves" } else { "rejects" };
            format!("{verdict}: {text}")
        }
        // `Intent` is `non_exhaustive` only in some builds.
        #[allow(unreachable_patterns)]
        _ => String::new(),
    }
}

fn describe_brief(brief: &Brief) -> String {
    let mut text = format!("on {}", brief.harness);
    if let Some(model) = &brief.model {
        text += &format!(" with {model}");
    }
    if !brief.not_enforced.is_empty() {
        text += &format!("; not enforced: {}", brief.not_enforced.join(", "));
    }
    text
}

fn describe_measurement(usage: Option<&Usage>, touched: &[String], commit: Option<&str>) -> String {
    let mut parts = Vec::new();
    if let Some(usage) = usage {
        parts.push(describe_usage(usage));
    }
    if !touched.is_empty() {
        parts.push(format!("touched {}", touched.join(", ")));
    }
    if let Some(commit) = commit {
        parts.push(format!("commit {commit:.10}"));
    }
    parts.join("; ")
}

fn describe_result(summary: Option<&str>, outputs: &[FileRecord]) -> String {
    let mut parts = Vec::new();
    if let Some(summary) = summary {
        parts.push(summary.to_owned());
    }
    if !outputs.is_empty() {
        parts.push(format!("wrote {}", list_files(outputs)));
    }
    parts.join("; ")
}

fn describe_changes(changes: &ChangeList) -> String {
    let counts = [
        (changes.added, "added"),
        (changes.changed, "changed"),
        (changes.moved, "moved"),
        (changes.deleted, "deleted"),
    ];
    let mut parts = Vec::new();
    let mut total = 0;
    for (count, fate) in counts.into_iter().filter(|(count, _)| *count > 0) {
        parts.push(format!("{count} {fate}"));
        total += count as usize;
    }
    let named = changes.paths.join(", ");
    match total.saturating_sub(changes.paths.len()) {
        _ if total == 0 => "only folders".to_owned(),
        0 => format!("{}: {named}", parts.join(", ")),
        more => format!("{}: {named} and {more} more", parts.join(", ")),
    }
}

fn describe_memory_edit(changed: &[FileRecord], removed: &[String]) -> String {
    let mut parts = Vec::new();
    if !changed.is_empty() {
        parts.push(list_files(changed));
    }
    for path in removed {
        parts.push(format!("{path} is gone"));
    }
    parts.join("; ")
}

fn list_files(files: &[FileRecord]) -> String {
    let first = files.iter().take(MOST_FILES_NAMED);
    let paths: Vec<_> = first.map(|file| file.path.as_str()).collect();
    let named = paths.join(", ");
    if files.len() > MOST_FILES_NAMED {
        format!("{named} and {} more", files.len() - MOST_FILES_NAMED)
    } else {
        named
    }
}
