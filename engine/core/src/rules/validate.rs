//! What makes a card's fields wrong on any board.
//!
//! These checks need no state. The commands that add cards make them when they are built, on the
//! caller's thread, so that a large import does not hold up the writer. The first mistake that is
//! found is the one reported.

use crate::error::{Error, Result};
use crate::model::{Attempt, CardSpec, Change, Command, Span, ValidCards};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The limit on titles and names.
const LINE_LIMIT: usize = 4 * KIB;
const TEXT_LIMIT: usize = MIB;
const DEPENDENCY_LIMIT: usize = 100_000;
/// Linux refuses a longer argument or variable when the process is started.
const ARGUMENT_LIMIT: usize = 120 * KIB;

/// How the only `RELEVO_` variables that may be in `env` begin. They carry a flow's own values.
const CARD_VARIABLES: [&str; 4] = ["RELEVO_PARAM_", "RELEVO_ITEM", "RELEVO_TASK", "RELEVO_DATE"];

impl Command {
    /// The command that adds these cards, as children of the attempt `parent` if there is one. An
    /// error carries the index of the first card that is wrong.
    pub fn add(cards: Vec<CardSpec>, parent: Option<Attempt>) -> Result<Self> {
        let cards = validate_all(cards)?;
        Ok(Self::Add { cards, parent })
    }

    /// The command that records an event of a flow's triggers, with the run that it starts.
    pub fn trigger(change: Change, run: Option<CardSpec>) -> Result<Self> {
        let cards = match run {
            Some(card) => Some(validate_all(vec![card])?),
            None => None,
        };
        Ok(Self::Trigger(change, cards))
    }
}

fn validate_all(cards: Vec<CardSpec>) -> Result<ValidCards> {
    for (index, card) in cards.iter().enumerate() {
        validate(card).map_err(|error| error.at_index(index))?;
    }
    Ok(ValidCards::unpacked(cards))
}

impl ValidCards {
    /// Checks one more card, and adds it.
    pub fn add(&mut self, card: CardSpec) -> Result<()> {
        validate(&card)?;
        self.push(card);
        Ok(())
    }
}

/// Checks a card's fields, as far as that can be done without a board.
pub fn validate(card: &CardSpec) -> Result<()> {
    validate_description(card)?;
    validate_links(card)?;
    validate_limits(card)?;
    validate_executor(card)?;
    validate_branches(card)?;
    validate_commands(card)?;
    validate_names(card)?;
    for (name, value) in &card.env {
        validate_variable(name, value)?;
    }
    Ok(())
}

fn validate_description(card: &CardSpec) -> Result<()> {
    if card.title.trim().is_empty() {
        return Err(Error::invalid("a card needs a `title`"));
    }
    within_limit("`title`", &card.title, LINE_LIMIT)?;
    if let Some(body) = &card.body {
        within_text_limit("`body`", body)?;
        if card.body_file.is_some() {
            return Err(Error::invalid(
                "a card takes `body` or `body_file`, not both",
            ));
        }
    }
    Ok(())
}

/// Checks how the card names others, and how they can name it.
fn validate_links(card: &CardSpec) -> Result<()> {
    if card.after.len() > DEPENDENCY_LIMIT {
        let message = format!("`after` passes the limit of {DEPENDENCY_LIMIT} dependencies");
        return Err(Error::invalid(message));
    }
    if let Some(key) = &card.key
        && key.bytes().all(|byte| byte.is_ascii_digit())
    {
        let message = format!(
            "`key` cannot be `{key}`: it needs something besides digits, to differ from an id"
        );
        return Err(Error::invalid(message));
    }
    Ok(())
}

fn validate_limits(card: &CardSpec) -> Result<()> {
    if card.max_attempts == Some(0) {
        return Err(Error::invalid("`max_attempts` must be at least 1"));
    }
    for (field, span) in [("timeout", card.timeout), ("silence", card.silence)] {
        if span == Some(Span::default()) {
            let message = format!("`{field}` must be longer than zero");
            return Err(Error::invalid(message));
        }
    }
    if let Some(dollars) = card.budget
        && (!dollars.is_finite() || dollars <= 0.0)
    {
        return Err(Error::invalid(
            "`budget` must be a number of dollars above zero",
        ));
    }
    Ok(())
}

/// Checks where the card runs, and that at most one field says who runs it.
fn validate_executor(card: &CardSpec) -> Result<()> {
    if let Some(isolation) = &card.isolation
        && isolation != "worktree"
    {
        let message = format!("`isolation` cannot be `{isolation}`");
        return Err(Error::invalid(message).with_hint("its only value is `worktree`"));
    }
    if card.person && !card.only_waits() {
        return Err(Error::invalid(
            "a person's task takes no `run`, `agent`, `notify`, `queue` or `flow`",
        ));
    }
    let executors = [
        ("run", &card.run),
        ("agent", &card.agent),
        ("notify", &card.notify),
        ("queue", &card.queue),
    ];
    let mut given = executors.iter().filter(|(_, value)| value.is_some());
    if let Some((first, _)) = given.next()
        && let Some((second, _)) = given.next()
    {
        let message = format!("a card takes `{first}` or `{second}`, not both");
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// Neither name may be taken by git for an option or a range.
fn validate_branches(card: &CardSpec) -> Result<()> {
    if let Some(base) = &card.base {
        validate_name("`base`", base)?;
        if base.starts_with('-') || base.contains("..") {
            return Err(Error::invalid(format!("`base` cannot be `{base}`"))
                .with_hint("name one branch, tag or commit"));
        }
    }
    let Some(branch) = &card.merge else {
        return Ok(());
    };
    if card.isolation.is_none() && card.merges.is_none() {
        return Err(
            Error::invalid("`merge` is for a card that works in a worktree")
                .with_hint("give it `isolation: worktree`"),
        );
    }
    if !is_branch_name(branch) {
        let hint = "use letters, digits, `-` and `/`; the names under `relevo/` are the engine's";
        return Err(Error::invalid(format!(
            "`merge` cannot be `{branch}`: it is no name for a branch"
        ))
        .with_hint(hint));
    }
    Ok(())
}

/// The rules of `git check-ref-format --branch`, less the names that would mislead.
fn is_branch_name(name: &str) -> bool {
    let is_forbidden = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    let top = name.split('/').next().unwrap_or_default();
    name.split('/').all(is_part)
        && !name.contains(is_forbidden)
        && !name.contains("..")
        && !name.contains("@{")
        && !name.starts_with('-')
        && !name.ends_with('.')
        && !["HEAD", "@", "refs", "relevo"].contains(&top)
}

fn validate_commands(card: &CardSpec) -> Result<()> {
    let commands = [
        ("`run`", &card.run),
        ("`when`", &card.when),
        ("`check`", &card.check),
    ];
    for (field, command) in commands {
        let Some(command) = command else {
            continue;
        };
        within_limit(field, command, ARGUMENT_LIMIT)
            .map_err(|error| error.with_hint("put the commands in a script"))?;
        if command.trim().is_empty() || command.contains('\0') {
            let message = format!("{field} must be a command, without NUL bytes");
            return Err(Error::invalid(message));
        }
    }
    Ok(())
}

fn validate_names(card: &CardSpec) -> Result<()> {
    let fields: [(&str, &[String]); _] = [
        ("`key`", card.key.as_slice()),
        ("`queue`", card.queue.as_slice()),
        ("`wait_for`", card.wait_for.as_slice()),
        ("`agent`", card.agent.as_slice()),
        ("`notify`", card.notify.as_slice()),
        ("`flow`", card.flow.as_slice()),
        ("`review`", card.review.as_slice()),
        ("`escalate`", card.escalate.as_slice()),
        ("`dir`", card.dir.as_slice()),
        ("`body_file`", card.body_file.as_slice()),
        ("`inputs`", &card.inputs),
        ("`outputs`", &card.outputs),
        ("`derives_from`", &card.derives_from),
        ("`locks`", &card.locks),
        ("`secrets`", &card.secrets),
        ("`labels`", &card.labels),
        ("`needs`", &card.needs),
        ("`skills`", &card.skills),
    ];
    // A line break in a path is a slip, unless it comes from the name of the card's file.
    let has_odd_item = card.item().is_some_and(|item| item.contains(['\n', '\r']));
    for (field, names) in fields {
        for name in names {
            if has_odd_item {
                validate_name(field, &name.replace(['\n', '\r'], " "))?;
            } else {
                validate_name(field, name)?;
            }
        }
    }
    Ok(())
}

fn validate_variable(name: &str, value: &str) -> Result<()> {
    within_limit("a variable in `env`", value, ARGUMENT_LIMIT)?;
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        let message = format!("`env` cannot hold the variable {name:?}");
        return Err(Error::invalid(message));
    }
    let is_allowed = CARD_VARIABLES.iter().any(|start| name.starts_with(start));
    if name.starts_with("RELEVO_") && !is_allowed {
        let message = format!("`env` cannot set {name}: the engine sets the RELEVO_ variables");
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// Checks a name, a label or a path. `field` is what the error calls it.
pub(super) fn validate_name(field: &str, name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(['\n', '\r', '\0']) {
        let message = format!("{field} cannot hold {name:?}: it must be one line, and not blank");
        return Err(Error::invalid(message));
    }
    within_limit(field, name, LINE_LIMIT)
}

/// Checks the length of a free text. `what` is what the error calls it.
pub(super) fn within_text_limit(what: &str, text: &str) -> Result<()> {
    within_limit(what, text, TEXT_LIMIT)
}

fn within_limit(what: &str, text: &str, limit: usize) -> Result<()> {
    let length = text.len();
    if length <= limit {
        return Ok(());
    }
    let limit = if limit >= MIB {
        format!("{} MiB", limit / MIB)
    } else {
        format!("{} KiB", limit / KIB)
    };
    let message = format!("{what} has {length} bytes, past the limit of {limit}");
    Err(Error::invalid(message))
}
