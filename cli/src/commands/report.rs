//! What a worker says about its attempt. Each verb takes `--token` or `RELEVO_TOKEN`.

use relevo_core::{Card, CardState, Error, Result};
use relevo_protocol::work::HandBack;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{say, standing};

/// A worker's verbs, each a command of its own.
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
        /// The value that the card's `result` asks for; - reads it from stdin
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        result: Option<String>,
    },
    /// Say that there was nothing to do
    Skip(Text),
    /// Say that the attempt failed
    Fail(Text),
    /// End the attempt with a question; the card waits for `answer`
    Ask(Text),
    /// Give an outside worker's card back, at no cost to the card
    HandBack(HandBack),
    /// End an agent's attempt by passing its card to another agent
    Handoff {
        /// One that its `spawns` allows
        agent: String,
        /// What that agent should know
        text: Option<String>,
    },
}

/// The one argument of most verbs.
#[derive(clap::Args)]
pub struct Text {
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

/// Sends the report.
pub fn run(context: &Context, verb: Verb) -> Result<()> {
    // A probe has no card, but the script that it runs must be able to end as it usually does.
    if context.is_probe() {
        return Ok(());
    }
    let send = |verb, body| send(context, verb, body);
    match verb {
        Verb::Heartbeat => send("heartbeat", json!({})),
        Verb::Milestone { text, tool } => {
            send("milestone", json!({ "text": text.text, "tool": tool }))
        }
        Verb::Complete {
            summary,
            outputs,
            result,
        } => {
            let result = result
                .map(|text| parse_json(&text, "--result"))
                .transpose()?;
            send(
                "complete",
                json!({ "summary": summary, "outputs": outputs, "result": result }),
            )
        }
        Verb::Skip(Text { text }) => send("skip", json!({ "text": text })),
        Verb::Fail(Text { text }) => send("fail", json!({ "text": text })),
        Verb::Ask(Text { text }) => send("ask", json!({ "text": text })),
        Verb::HandBack(wanted) => send("hand-back", json!(wanted)),
        Verb::Handoff { agent, text } => send("handoff", json!({ "agent": agent, "text": text })),
    }
}

/// Reads the value of an option, which is JSON or `-` for stdin.
pub(super) fn parse_json(text: &str, option: &str) -> Result<Value> {
    let parsed = if text == "-" {
        serde_json::from_reader(std::io::stdin().lock())
    } else {
        serde_json::from_str(text)
    };
    parsed.map_err(|error| {
        Error::invalid(format!("it is not JSON: {error}"))
            .at(option)
            .with_hint("a text needs its double quotes")
    })
}

fn send(context: &Context, verb: &str, body: Value) -> Result<()> {
    let client = context.client()?;
    let card: Card = client.post(&format!("/v1/attempt/{verb}"), body)?;
    context.show(card, |card| {
        // A card that still runs is under a keeper, and anything said here would clutter its log.
        if card.state != CardState::Running {
            say(standing(&card));
        }
    });
    Ok(())
}
