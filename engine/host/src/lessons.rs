//! Adding a dated lesson to an agent's file, which raises its version.

use std::io;

use relevo_core::{Card, Error, Result};
use relevo_definitions::agents::add_lesson;
use relevo_definitions::rewrite::rewrite;
use relevo_protocol::client::{Client, card_route};
use serde_json::json;

/// An agent whose file has gained a lesson.
pub struct TaughtAgent {
    /// Its name.
    pub name: String,
    /// Its file, from the workspace.
    pub file: String,
    /// The version that it has now.
    pub version: String,
    /// If a card taught it: whether that is now a case for evals. The lesson stands either way.
    pub kept: Option<Result<()>>,
}

/// Adds the lesson to the agent's file. `card` is the id or key of the card that taught it,
/// whose attempt is then kept as the lesson's test.
pub fn teach(client: &Client, agent: &str, text: &str, card: Option<&str>) -> Result<TaughtAgent> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Error::invalid("the lesson is blank"));
    }
    if let Some(token) = &client.token
        && token.actor().agent_name().is_some()
    {
        return Err(Error::refused(
            "an agent cannot change an agent's file through Relevo",
        ));
    }
    let today = chrono::Local::now().date_naive();
    let mut lesson = format!("{today}: {text}");
    let agent = client.workspace.agents.get(agent)?;
    let mut kept = None;
    if let Some(name) = card {
        let card: Card = client.get(&card_route(name, ""), ())?;
        lesson += &format!(" (card {})", card.id);
        kept = Some(
            client
                .post::<Vec<u32>>(&card_route(name, "/keep"), json!({}))
                .map(drop),
        );
    }
    let path = client.workspace.root.join(&agent.file);
    let mut version = String::new();
    let rewritten = rewrite(&path, |bytes| {
        let before = std::str::from_utf8(bytes.unwrap_or_default()).map_err(io::Error::other)?;
        let revision = add_lesson(before, &lesson).map_err(io::Error::other)?;
        version = revision.version;
        Ok(revision.text.into_bytes())
    });
    rewritten.map_err(|error| cannot_rewrite(error).at(&agent.file))?;
    Ok(TaughtAgent {
        name: agent.name.clone(),
        file: agent.file.clone(),
        version,
        kept,
    })
}

/// A mistake in the file comes back wrapped in an I/O error, and keeps its own words.
fn cannot_rewrite(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(mistake) => mistake,
        Err(error) => Error::invalid(format!("the file cannot be rewritten: {error}")),
    }
}
