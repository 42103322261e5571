use relevo_core::internal::Intent;
use relevo_core::{Change, FileRecord, Outcome, Usage};

/// What an event says beyond its kind, in a phrase for people. The wording may change between versions.
pub fn describe(change: &Change) -> String {
    match change {
        Change::Created { fields, .. } | Change::Edited { fields, .. } => fields.title.clone(),
        Change::Claimed {
            worker: Some(worker),
            ..
        } => format!("on the worker {worker}"),
        Change::WorkerJoined { worker, .. } => worker.name.clone(),
        Change::WorkerLeft {
            name, reason: None, ..
        } => name.clone(),
        Change::Claimed {
            lease: Some(lease), ..
        } => format!("on a lease of {lease}"),
        Change::Milestone {
            text,
            tool: Some(tool),
            ..
        } => format!("{text} (with {tool})"),
        Change::Milestone { text, .. }
        | Change::Noted { text, .. }
        | Change::Answered { text, .. } => text.clone(),
        Change::Started {
            inputs, existing, ..
        } if inputs.is_empty() => format!("may overwrite {}", paths(existing)),
        Change::Started { inputs, .. } => format!("reads {}", paths(inputs)),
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
        } => {
            let wrote = (!outputs.is_empty()).then(|| format!("wrote {}", paths(outputs)));
            summary
                .iter()
                .cloned()
                .chain(wrote)
                .collect::<Vec<_>>()
                .join("; ")
        }
        Change::Failed {
            reason,
            retry_at: Some(_),
            ..
        } => format!("{reason}; it will be tried again"),
        Change::Reported {
            intent: Some(Intent::Complete { .. }),
            ..
        } => "says that it is complete".to_owned(),
        Change::Reported {
            intent: Some(Intent::Skip { text } | Intent::Fail { text } | Intent::Ask { text }),
            ..
        } => text.clone(),
        Change::Reported {
            intent: Some(Intent::Review { approved, text }),
            ..
        } => {
            format!("{}: {text}", if *approved { "approves" } else { "rejects" })
        }
        Change::Reported {
            intent: Some(Intent::Handoff { agent, text }),
            ..
        }
        | Change::HandedOff { agent, text, .. } => {
            format!("to {agent}: {text}")
        }
        Change::Briefed { brief, .. } => {
            let model = brief
                .model
                .as_ref()
                .map(|model| format!(" with {model}"))
                .unwrap_or_default();
            let loose = (!brief.not_enforced.is_empty())
                .then(|| format!("; not enforced: {}", brief.not_enforced.join(", ")));
            format!("on {}{model}{}", brief.harness, loose.unwrap_or_default())
        }
        Change::Measured {
            usage,
            touched,
            commit,
            ..
        } => {
            let touched = (!touched.is_empty()).then(|| format!("touched {}", touched.join(", ")));
            let parts = [
                usage.as_deref().map(describe_usage),
                touched,
                commit.as_ref().map(|commit| format!("commit {commit:.10}")),
            ];
            parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
        }
        Change::HarnessDown {
            harness, reason, ..
        } => format!("{harness}: {}", reason.message),
        Change::FlowNoticed { flow, .. } => flow.clone(),
        Change::ClockCorrected { from, .. } => format!("it had shown {from}"),
        Change::ScheduleFired {
            flow, planned, run, ..
        } => {
            format!(
                "{flow}, planned for {planned}, as card {}",
                run.unwrap_or_default()
            )
        }
        Change::FileSeen {
            flow,
            path,
            hash: None,
            ..
        } => format!("{flow}: {path} is gone"),
        Change::FileSeen {
            flow, path, run, ..
        } => format!("{flow}: {path}, for card {}", run.unwrap_or_default()),
        Change::Collected {
            logs, files, bytes, ..
        } => {
            format!("{logs} logs and {files} recorded files, {bytes} bytes")
        }
        Change::MemoryWritten { files, text, .. } => format!("{}: {text}", paths(files)),
        Change::MemoryEdited { files, removed, .. } => {
            let parts = [paths(files)]
                .into_iter()
                .chain(removed.iter().map(|path| format!("{path} is gone")));
            parts
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("; ")
        }
        Change::TokenIssued { name, role, .. } => format!("{name}, with the role {role}"),
        Change::SkillLoaded { name, .. } | Change::TokenRevoked { name, .. } => name.clone(),
        Change::HarnessUp { harness, .. } => harness.clone(),
        Change::Woken { closing: true, .. } => "to be verified".to_owned(),
        Change::Woken { children, .. } => format!("for cards {children:?}"),
        Change::Outdated { dependency, .. } => format!("card {dependency} was retried"),
        Change::Paused { flow, .. } | Change::Resumed { flow, .. } => {
            flow.clone().unwrap_or_else(|| "the whole board".to_owned())
        }
        Change::AlertAcknowledged { key, .. } | Change::AlertCleared { key, .. } => key.clone(),
        Change::Delivered {
            event,
            channel,
            reason: None,
            ..
        } => format!("event {event} to {channel}"),
        other => other.reason().map(ToString::to_string).unwrap_or_default(),
    }
}

#[doc(hidden)]
pub fn describe_usage(usage: &Usage) -> String {
    let tokens = usage
        .input_tokens
        .zip(usage.output_tokens)
        .map(|(read, written)| format!("{read} tokens in, {written} out, "));
    let cost = match usage.usd {
        Some(usd) if usage.cost == "unknown" => format!("${usd:.4} and an unknown rest"),
        Some(usd) => format!("${usd:.4} ({})", usage.cost),
        None => "cost unknown".to_owned(),
    };
    tokens.unwrap_or_default() + &cost
}

fn paths(files: &[FileRecord]) -> String {
    const NAMED: usize = 3;
    let named = files
        .iter()
        .take(NAMED)
        .map(|file| file.path.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    if files.len() > NAMED {
        format!("{named} and {} more", files.len() - NAMED)
    } else {
        named
    }
}
