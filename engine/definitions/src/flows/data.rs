//! Values that are known only during a run: a step's result, and the elements of a list.
//!
//! A model may have written them. So one that goes into a path must not lead out of the folder that
//! the flow's author wrote.

use std::collections::BTreeSet;
use std::convert::Infallible;

use relevo_core::internal::is_glob;
use relevo_core::{CardSpec, Error, Result};
use serde_json::Value;

use super::expansion::templated_texts;
use super::result_paths::{as_text, part_of, step_and_path};
use super::template::{has_placeholder, substitute};

/// The steps whose results this card's own texts name.
pub fn steps_named_by(card: &CardSpec) -> BTreeSet<String> {
    let mut steps = BTreeSet::new();
    for templated in templated_texts(&mut card.clone())
        .iter()
        .filter(|templated| has_placeholder(templated.text))
    {
        let unescaped = templated.text.replace("\\{{", "");
        let Ok(_) = substitute::<Infallible>(&unescaped, |name| {
            steps.extend(step_and_path(name).map(|(step, _)| step.to_owned()));
            Ok(None)
        });
    }
    steps
}

/// The card with the results of earlier steps in its texts. `result_of` is given a step's name.
pub fn with_results(
    card: &CardSpec,
    result_of: &dyn Fn(&str) -> Option<Value>,
) -> Result<CardSpec> {
    let mut filled = card.clone();
    for templated in templated_texts(&mut filled) {
        let is_each = templated.field == "each";
        let is_path = templated.is_path() && !is_each;
        *templated.text = substitute(templated.text, |name| {
            let Some((step, path)) = step_and_path(name) else {
                return Ok(None);
            };
            let result = result_of(step)
                .ok_or_else(|| Error::invalid(format!("step `{step}` has no result")))?;
            let value = part_of(&result, path).ok_or_else(|| {
                Error::invalid(format!(
                    "the result of step `{step}` has nothing at {}",
                    path.trim_start_matches('.')
                ))
            })?;
            if is_each && !value.is_array() {
                return Err(Error::invalid(format!(
                    "`each` takes a list, and {name} is {value}"
                )));
            }
            let text = as_text(value);
            if is_path {
                require_fit_for_path(&text)?;
            }
            Ok(Some(text))
        })?;
    }
    Ok(filled)
}

/// The elements of an `each` that is a list rather than a glob, each as text.
pub fn elements_of(each: &str) -> Option<Vec<String>> {
    let elements: Vec<Value> = serde_json::from_str(each).ok()?;
    Some(elements.iter().map(as_text).collect())
}

/// Refuses an element of a list that lacks a field which the template names, or that would lead one
/// of its paths astray.
pub fn require_fit_element(template: &CardSpec, element: &str) -> Result<()> {
    for templated in templated_texts(&mut template.clone()) {
        substitute(templated.text, |name| {
            if name == "item" || name.starts_with("item.") {
                let part = super::template::part_of_item(name, element).ok_or_else(|| {
                    Error::invalid(format!("the item {element} has nothing at {name}"))
                })?;
                if templated.is_path() {
                    require_fit_for_path(&part)?;
                }
            }
            Ok(None)
        })?;
    }
    // The steps of an inner `each` name its items, not this one.
    if template.each.is_some() {
        return Ok(());
    }
    template
        .steps
        .iter()
        .try_for_each(|step| require_fit_element(step, element))
}

fn require_fit_for_path(text: &str) -> Result<()> {
    let leads_out = text.starts_with(['/', '~']) || text.split('/').any(|part| part == "..");
    if text.trim().is_empty() || leads_out || is_glob(text) {
        let hint = "it may not be empty, lead out of its folder, or hold *, ?, [ or {; retry the step that gave it";
        return Err(Error::invalid(format!("`{text}` cannot be a part of a path")).with_hint(hint));
    }
    Ok(())
}
