use relevo_core::internal::Intent;
use relevo_core::{Change, FileRecord, Outcome};

/// What an event says beyond its kind, in a phrase for people. The wording may change between versions.
pub fn describe(change: &Change) -> String {
    match change {
        Change::Created { fields, .. } | Change::Edited { fields } => fields.title.clone(),
        Change::Claimed { lease: Some(lease) } => format!("on a lease of {lease}"),
        Change::Milestone { text, tool: Some(tool) } => format!("{text} (with {tool})"),
        Change::Milestone { text, .. } | Change::Noted { text } | Change::Answered { text } => text.clone(),
        Change::Started { inputs } => format!("reads {}", paths(inputs)),
        Change::Completed { outcome: Outcome::Skipped, summary, .. } => {
            format!("skipped: {}", summary.as_deref().unwrap_or_default())
        }
        Change::Completed { summary, outputs, .. } | Change::Submitted { summary, outputs } => {
            let wrote = (!outputs.is_empty()).then(|| format!("wrote {}", paths(outputs)));
            summary.iter().cloned().chain(wrote).collect::<Vec<_>>().join("; ")
        }
        Change::Failed { reason, retry_at: Some(_) } => format!("{reason}; it will be tried again"),
        Change::Reported { intent: Some(Intent::Complete { .. }) } => "says that it is complete".to_owned(),
        Change::Reported { intent: Some(Intent::Skip { text } | Intent::Fail { text } | Intent::Ask { text }) } => {
            text.clone()
        }
        Change::Woken { closing: true, .. } => "to be verified".to_owned(),
        Change::Woken { children, .. } => format!("for cards {children:?}"),
        Change::Outdated { dependency } => format!("card {dependency} was retried"),
        Change::Paused { flow } | Change::Resumed { flow } => {
            flow.clone().unwrap_or_else(|| "the whole board".to_owned())
        }
        Change::AlertAcknowledged { key } | Change::AlertCleared { key, .. } => key.clone(),
        Change::Delivered { event, channel, reason: None } => format!("event {event} to {channel}"),
        other => other.reason().map(ToString::to_string).unwrap_or_default(),
    }
}

fn paths(files: &[FileRecord]) -> String {
    const NAMED: usize = 3;
    let named = files.iter().take(NAMED).map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ");
    if files.len() > NAMED { format!("{named} and {} more", files.len() - NAMED) } else { named }
}
