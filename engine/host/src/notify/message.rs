//! What a notification says, and how it is cut to a service's limit.

use relevo_core::internal::Delivery;
use relevo_core::{CardId, Reason, Seq, Time};
use relevo_definitions::workspace::Workspace;
use serde::Serialize;

/// What ends a text that was too long.
const CUT_MARK: &str = " [cut]";

/// One notification. As JSON, it is the body of a webhook.
#[derive(Clone, Serialize)]
pub struct Message {
    /// The kind of the alert's event, or `card`, `digest`, `health` or `test`.
    pub kind: String,
    /// What it is about, in a line.
    pub title: String,
    /// Plain text, with no markup.
    pub text: String,
    /// The name of the workspace that sends it.
    pub workspace: String,
    /// When it was called for, which may be long before it arrives.
    pub time: Time,
    /// The event behind it. A message may arrive twice, and then this is the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<Seq>,
    /// The `notify` card that sends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<CardId>,
    /// The key of the alert that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The reason of that alert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// What its reader can do about it, on a channel that takes replies.
    #[serde(skip)]
    pub offer: Offer,
}

/// The actions that go with a message.
#[derive(Clone, Default)]
pub struct Offer {
    /// Each button's label, with the words that a tap sends back.
    pub buttons: Vec<(String, String)>,
    /// The words that a typed reply stands behind, like `answer 12-0a1b2c`.
    pub for_text: Vec<String>,
}

impl Message {
    /// A message that is about no card and no alert.
    pub fn new(workspace: &Workspace, kind: &str, title: &str, text: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            title: title.to_owned(),
            text: text.to_owned(),
            workspace: workspace.name(),
            time: Time::now(),
            seq: None,
            card: None,
            key: None,
            reason: None,
            offer: Offer::default(),
        }
    }

    /// The message that an alert was raised, is still open, or has cleared. `seq` is its event.
    pub fn about_condition(workspace: &Workspace, seq: Option<Seq>, delivery: Delivery) -> Self {
        let trouble = &delivery.reason.message;
        let next = match &delivery.reason.hint {
            Some(hint) => format!("\nNext: {hint}"),
            None => String::new(),
        };
        let (standing, text) = match delivery.kind.as_str() {
            "alert_cleared" => ("cleared", format!("This is over: {trouble}")),
            "alert_reminded" => (
                "still open",
                format!("{trouble}{next}\n`relevo ack` stops these reminders."),
            ),
            _ => ("alert", format!("{trouble}{next}")),
        };
        let subject = delivery.reason.code.to_string().replace('_', " ");
        let title = format!("Relevo {standing} in {}: {subject}", workspace.name());
        Self {
            time: delivery.time,
            seq,
            key: Some(delivery.key),
            reason: Some(delivery.reason),
            ..Self::new(workspace, &delivery.kind, &title, &text)
        }
    }

    /// The title and the text in one, for services that have no place for a title.
    pub(super) fn joined(&self) -> String {
        if self.text == self.title {
            self.text.clone()
        } else {
            format!("{}\n{}", self.title, self.text)
        }
    }
}

/// How long a text may be, in the unit that a service counts.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Bytes(usize),
    Characters(usize),
    Utf16Units(usize),
}

impl Limit {
    /// The text, cut and marked if it is too long.
    pub fn fit(self, text: &str) -> String {
        let (Self::Bytes(most) | Self::Characters(most) | Self::Utf16Units(most)) = self;
        let length: usize = text.chars().map(|c| self.size_of(c)).sum();
        if length <= most {
            return text.to_owned();
        }
        let mut kept = String::new();
        let mut used = CUT_MARK.len();
        for c in text.chars() {
            used += self.size_of(c);
            if used > most {
                break;
            }
            kept.push(c);
        }
        kept + CUT_MARK
    }

    fn size_of(self, c: char) -> usize {
        match self {
            Self::Bytes(_) => c.len_utf8(),
            Self::Characters(_) => 1,
            Self::Utf16Units(_) => c.len_utf16(),
        }
    }
}
