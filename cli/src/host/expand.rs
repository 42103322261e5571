//! The work of a flow's card: adding its steps, or one card for each match of `each`.

use std::io;

use relevo_core::ErrorKind;
use relevo_core::internal::*;
use relevo_definitions::flows::{for_item, reads, size_of_card, within_run_limit, writes};
use relevo_runner::{Driver, expand};

use super::Host;

impl Host {
    pub(super) fn expand_card(&self, driver: &Driver, plan: &Plan) -> io::Result<Verdict> {
        if let Some(ended) = driver.prepare()? {
            return Ok(judge(plan.attempt.card, ended));
        }
        let fields = &plan.fields;
        if let Some(tasks) = &fields.tasks {
            return self.next_task(plan, tasks).map_err(io::Error::other);
        }
        let cards = match (&fields.each, fields.steps.first()) {
            (Some(each), Some(template)) => {
                // A key of digits alone would be taken for an id.
                let key = |item: &str| {
                    if item.bytes().all(|byte| byte.is_ascii_digit()) {
                        format!("./{item}")
                    } else {
                        item.to_owned()
                    }
                };
                let items = expand(&plan.workspace, fields.dir.as_deref(), each);
                if let Err(error) = within_run_limit(items.len() * size_of_card(template)) {
                    return Ok(Verdict::Failed(Reason::new(
                        Code::DefinitionBroken,
                        error.to_string(),
                    )));
                }
                items
                    .iter()
                    .map(|item| CardSpec {
                        key: Some(key(item)),
                        ..for_item(template, item)
                    })
                    .collect()
            }
            _ => fields.steps.clone(),
        };
        if let Some(each) = fields.each.as_ref().filter(|_| cards.is_empty()) {
            let reason = Reason::new(
                Code::InputMissing,
                format!("`each` found nothing at {each}"),
            )
            .with_hint("`allow_empty: true` makes that a skip");
            return Ok(if fields.allow_empty {
                Verdict::Skipped(reason.message)
            } else {
                Verdict::Failed(reason)
            });
        }
        if let Some(reason) = shared_output(&cards).filter(|_| fields.each.is_some()) {
            return Ok(Verdict::Failed(reason));
        }
        match Command::add(cards, Some(plan.attempt))
            .and_then(|add| self.engine.command(&Actor::engine(), add))
        {
            Ok(_) => Ok(Verdict::Waits {
                summary: None,
                outputs: Vec::new(),
            }),
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(Verdict::Failed(Reason::new(
                Code::DefinitionBroken,
                error.to_string(),
            ))),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        relevo_runner::exists(&self.workspace.root, path)
    }
}

/// `a.jpg` and `a.png` have one stem, and the second card would quietly overwrite the first one's work.
fn shared_output(cards: &[CardSpec]) -> Option<Reason> {
    let mut writers = std::collections::HashMap::new();
    cards
        .iter()
        .filter(|card| card.isolation.is_none())
        .find_map(|card| {
            let (item, inputs) = (card.key.as_deref()?, reads(card));
            let is_shared_input =
                |output: &String| card.steps.is_empty() && inputs.contains(output);
            let mut outputs = writes(card)
                .into_iter()
                .filter(|output| !is_glob(output) && !is_shared_input(output));
            let (first, output) = outputs.find_map(|output| {
                Some((
                    writers
                        .insert(output.clone(), item)
                        .filter(|first| *first != item)?,
                    output,
                ))
            })?;
            Some(
                Reason::new(
                    Code::DefinitionBroken,
                    format!("{first} and {item} would both write {output}"),
                )
                .with_hint("use {{item.name}} in its name"),
            )
        })
}
