use relevo_core::internal::Delivery;
use relevo_core::{CardId, Reason, Seq, Time};
use relevo_definitions::workspace::Workspace;
use serde::Serialize;

/// One notification. As JSON, it is the body of a webhook.
#[derive(Clone, Serialize)]
pub struct Message {
    /// The kind of the alert's event, or `card`, `health` or `test`.
    pub kind: String,
    pub title: String,
    pub text: String,
    pub workspace: String,
    pub time: Time,
    /// The event behind it. A message may arrive twice, and then this is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<CardId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

impl Message {
    pub fn new(workspace: &Workspace, kind: &str, title: &str, text: &str) -> Self {
        let (kind, title, text) = (kind.to_owned(), title.to_owned(), text.to_owned());
        Self {
            kind,
            title,
            text,
            workspace: workspace.name(),
            time: Time::now(),
            seq: None,
            card: None,
            key: None,
            reason: None,
        }
    }

    pub fn about_condition(
        workspace: &Workspace,
        seq: Option<Seq>,
        Delivery {
            kind,
            key,
            reason,
            time,
        }: Delivery,
    ) -> Self {
        let hint = reason
            .hint
            .as_ref()
            .map(|hint| format!("\nNext: {hint}"))
            .unwrap_or_default();
        let (state, text) = match kind.as_str() {
            "alert_cleared" => ("cleared", format!("This is over: {}", reason.message)),
            "alert_reminded" => (
                "still open",
                format!(
                    "{}{hint}\n`relevo ack` stops these reminders.",
                    reason.message
                ),
            ),
            _ => ("alert", format!("{}{hint}", reason.message)),
        };
        let title = format!(
            "Relevo {state} in {}: {}",
            workspace.name(),
            reason.code.to_string().replace('_', " ")
        );
        Self {
            time,
            seq,
            key: Some(key),
            reason: Some(reason),
            ..Self::new(workspace, &kind, &title, &text)
        }
    }

    /// For services that have no place for a title.
    pub(super) fn joined(&self) -> String {
        if self.text == self.title {
            self.text.clone()
        } else {
            format!("{}\n{}", self.title, self.text)
        }
    }
}

/// At most `limit`, as `size` measures characters, with a mark where it was cut.
pub(super) fn fit(text: &str, limit: usize, size: fn(char) -> usize) -> String {
    const MARK: &str = " [cut]";
    if text.chars().map(size).sum::<usize>() <= limit {
        return text.to_owned();
    }
    let mut used = MARK.len();
    text.chars()
        .take_while(|&c| (used += size(c), used <= limit).1)
        .chain(MARK.chars())
        .collect()
}
