//! What makes a card's fields wrong on any board.

use crate::error::{Error, Result};
use crate::model::{CardSpec, Span};

const TITLE_LIMIT: usize = 4 << 10;
const TEXT_LIMIT: usize = 1 << 20;
const DEPENDENCY_LIMIT: usize = 100_000;
/// Linux refuses a longer argument or variable when the process is started.
const ARGUMENT_LIMIT: usize = 120 << 10;

pub fn validate(card: &CardSpec) -> Result<()> {
    if card.title.trim().is_empty() {
        return Err(Error::invalid("a card needs a `title`"));
    }
    within("`title`", &card.title, TITLE_LIMIT)?;
    within_text_limit("`body`", card.body.as_deref().unwrap_or_default())?;
    if card.body.is_some() && card.body_file.is_some() {
        return Err(Error::invalid(
            "a card takes `body` or `body_file`, not both",
        ));
    }
    if card.after.len() > DEPENDENCY_LIMIT {
        return Err(Error::invalid(format!(
            "`after` passes the limit of {DEPENDENCY_LIMIT} dependencies"
        )));
    }
    if let Some(key) = card
        .key
        .as_ref()
        .filter(|key| key.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Err(Error::invalid(format!(
            "`key` cannot be `{key}`: it needs something besides digits, to differ from an id"
        )));
    }
    if card.max_attempts == Some(0) {
        return Err(Error::invalid("`max_attempts` must be at least 1"));
    }
    if let Some((field, _)) = [("timeout", card.timeout), ("silence", card.silence)]
        .iter()
        .find(|(_, span)| *span == Some(Span::default()))
    {
        return Err(Error::invalid(format!(
            "`{field}` must be longer than zero"
        )));
    }
    if card
        .budget
        .is_some_and(|dollars| !dollars.is_finite() || dollars <= 0.0)
    {
        return Err(Error::invalid(
            "`budget` must be a number of dollars above zero",
        ));
    }
    if let Some(other) = card
        .isolation
        .as_ref()
        .filter(|isolation| *isolation != "worktree")
    {
        return Err(Error::invalid(format!("`isolation` cannot be `{other}`"))
            .with_hint("its only value is `worktree`"));
    }
    validate_executor(card)?;
    validate_texts(card)
}

fn validate_executor(card: &CardSpec) -> Result<()> {
    let executors = [
        ("run", &card.run),
        ("agent", &card.agent),
        ("notify", &card.notify),
        ("queue", &card.queue),
    ];
    let mut given = executors.iter().filter(|(_, value)| value.is_some());
    match (given.next(), given.next()) {
        (Some((first, _)), Some((second, _))) => Err(Error::invalid(format!(
            "a card takes `{first}` or `{second}`, not both"
        ))),
        _ => Ok(()),
    }
}

fn validate_texts(card: &CardSpec) -> Result<()> {
    for (field, command) in [
        ("`run`", &card.run),
        ("`when`", &card.when),
        ("`check`", &card.check),
    ] {
        if let Some(command) = command {
            within(field, command, ARGUMENT_LIMIT)
                .map_err(|error| error.with_hint("put the commands in a script"))?;
            if command.trim().is_empty() || command.contains('\0') {
                return Err(Error::invalid(format!(
                    "{field} must be a command, without NUL bytes"
                )));
            }
        }
    }
    let single = [
        ("`key`", &card.key),
        ("`queue`", &card.queue),
        ("`agent`", &card.agent),
        ("`notify`", &card.notify),
        ("`flow`", &card.flow),
        ("`review`", &card.review),
        ("`escalate`", &card.escalate),
        ("`dir`", &card.dir),
        ("`body_file`", &card.body_file),
    ];
    let lists = [
        ("`inputs`", &card.inputs),
        ("`outputs`", &card.outputs),
        ("`derives_from`", &card.derives_from),
        ("`locks`", &card.locks),
        ("`secrets`", &card.secrets),
        ("`labels`", &card.labels),
        ("`needs`", &card.needs),
        ("`skills`", &card.skills),
    ];
    single.iter().try_for_each(|(field, name)| {
        name.iter().try_for_each(|name| validate_name(field, name))
    })?;
    lists.iter().try_for_each(|(field, names)| {
        names.iter().try_for_each(|name| validate_name(field, name))
    })?;
    for (name, value) in &card.env {
        within("a variable in `env`", value, ARGUMENT_LIMIT)?;
        if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
            return Err(Error::invalid(format!(
                "`env` cannot hold the variable {name:?}"
            )));
        }
        if name.starts_with("RELEVO_")
            && !["RELEVO_PARAM_", "RELEVO_ITEM", "RELEVO_TASK", "RELEVO_DATE"]
                .iter()
                .any(|allowed| name.starts_with(allowed))
        {
            return Err(Error::invalid(format!(
                "`env` cannot set {name}: the engine sets the RELEVO_ variables"
            )));
        }
    }
    Ok(())
}

pub fn validate_name(field: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(['\n', '\r', '\0']) {
        return Err(Error::invalid(format!(
            "{field} cannot hold {name:?}: it must be one line, and not blank"
        )));
    }
    within(field, name, TITLE_LIMIT)
}

pub fn within_text_limit(what: &str, text: &str) -> Result<()> {
    within(what, text, TEXT_LIMIT)
}

fn within(what: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit {
        let limit = if limit >= 1 << 20 {
            format!("{} MiB", limit >> 20)
        } else {
            format!("{} KiB", limit >> 10)
        };
        return Err(Error::invalid(format!(
            "{what} has {} bytes, past the limit of {limit}",
            text.len()
        )));
    }
    Ok(())
}
