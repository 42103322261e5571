//! What a worker says about its attempt. Each takes `--token` or RELEVO_TOKEN.

use relevo_core::{Card, CardState, Result};
use serde_json::json;

use super::Context;
use super::steer::standing;
use crate::output::say;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Say that the attempt is alive, which renews its lease
    Heartbeat,
    /// Record what the attempt is doing
    Milestone {
        #[command(flatten)]
        text: Text,
        /// The tool that it uses for that
        #[arg(long)]
        tool: Option<String>,
    },
    /// Say that the work is finished; the engine then verifies it
    Complete {
        /// What came of it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        summary: Option<String>,
        /// A file that could not be named in advance, from the card's folder (repeatable)
        #[arg(long = "output", value_name = "PATH")]
        outputs: Vec<String>,
    },
    /// Say that there was nothing to do
    Skip(Text),
    /// Say that the attempt failed
    Fail(Text),
    /// End the attempt with a question; the card waits for `answer`
    Ask(Text),
    /// End an agent's attempt by passing its card to another agent
    Handoff {
        /// One that its `spawns` allows
        agent: String,
        /// What that agent should know
        text: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Text {
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(context: &Context, verb: Verb) -> Result<()> {
    let (verb, body) = match verb {
        Verb::Heartbeat => ("heartbeat", json!({})),
        Verb::Milestone {
            text: Text { text },
            tool,
        } => ("milestone", json!({ "text": text, "tool": tool })),
        Verb::Complete { summary, outputs } => (
            "complete",
            json!({ "summary": summary, "outputs": outputs }),
        ),
        Verb::Skip(Text { text }) => ("skip", json!({ "text": text })),
        Verb::Fail(Text { text }) => ("fail", json!({ "text": text })),
        Verb::Ask(Text { text }) => ("ask", json!({ "text": text })),
        Verb::Handoff { agent, text } => ("handoff", json!({ "agent": agent, "text": text })),
    };
    if context.is_probe() {
        return Ok(());
    }
    context.show(
        context
            .client()?
            .post(&format!("/v1/attempt/{verb}"), body)?,
        |card: Card| {
            // A card still running is under a keeper, and whatever is said here would only clutter its log.
            if card.state != CardState::Running {
                say(standing(&card));
            }
        },
    );
    Ok(())
}
