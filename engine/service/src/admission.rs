//! Checks a new or edited card against the workspace, so that a mistake is refused now rather than found at night.

use relevo_core::internal::{HUMAN_REVIEW, composed};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::names::suggestion;
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;

pub fn admit(card: &mut CardSpec, workspace: &Workspace, settings: &Settings) -> Result<()> {
    let unsupported = [
        ("agent", card.agent.is_some()),
        ("escalate", card.escalate.is_some()),
        ("review", card.review.as_ref().is_some_and(|reviewer| reviewer != HUMAN_REVIEW)),
        ("isolation", card.isolation.is_some()),
        ("flow", card.flow.is_some()),
        ("derives_from", !card.derives_from.is_empty()),
    ];
    if let Some((field, _)) = unsupported.iter().find(|(_, given)| *given) {
        return Err(Error::invalid(format!("`{field}` needs agents or flows, which this version does not have")));
    }
    card.secrets.iter().try_for_each(|name| require("secret", "[secrets]", name, settings.secrets.keys()))?;
    card.notify.iter().try_for_each(|name| require("channel", "[channels]", name, settings.channels.keys()))?;
    if card.run.is_none() && card.agent.is_none() && card.notify.is_none() && card.flow.is_none() {
        refuse_for_outside_worker(card)?;
    } else if !card.needs.is_empty() {
        return Err(Error::invalid("`needs` chooses among outside workers, and this card is run by the engine"));
    }
    // One spelling for each path, so that locks and skips see when two cards mean the same file.
    let root = format!("{}/", composed(&workspace.root.to_string_lossy()));
    let from_workspace = card.inputs.iter_mut().chain(&mut card.outputs).filter(|_| card.dir.is_none());
    let shorten = |path: &mut String| {
        *path = composed(path).strip_prefix(&root).filter(|rest| !rest.is_empty()).unwrap_or(path).to_owned()
    };
    from_workspace.for_each(shorten);
    card.dir.iter_mut().for_each(shorten);
    Ok(())
}

/// What an attempt may not put in a card that it adds or edits. `own` is its own card.
pub fn admit_from_attempt(card: &CardSpec, own: &CardSpec) -> Result<()> {
    match card.secrets.iter().find(|name| !own.secrets.contains(name)) {
        Some(name) => {
            Err(Error::refused(format!("a card cannot grant the secret {name}, which it does not have itself"))
                .with_hint("name it in the `secrets` of the card that adds this one"))
        }
        None => Ok(()),
    }
}

fn refuse_for_outside_worker(card: &CardSpec) -> Result<()> {
    if card.silence.is_some() {
        return Err(Error::invalid("`silence` is for cards that the engine runs")
            .with_hint("an outside worker's limit is `claim --lease`"));
    }
    Ok(())
}

fn require<'a>(what: &str, table: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Result<()> {
    let known: Vec<_> = known.map(String::as_str).collect();
    if known.contains(&name) {
        return Ok(());
    }
    let hint = suggestion(name, &known).unwrap_or_else(|| format!("define it under {table} in relevo.toml"));
    Err(Error::invalid(format!("the settings have no {what} `{name}`")).with_hint(hint))
}
