//! Makes the cards for the items of an `each` and for the tasks of a plan.
//!
//! Those are known only during a run. Until then a card holds one step as a template, in which
//! `{{item}}` or `{{task}}` is still unfilled.

use std::convert::Infallible;

use relevo_core::CardSpec;

use super::result_paths::as_literal;
use super::template::{TASK_NAME, part_of_item, substitute};
use super::variables;
use crate::search::slug;

/// How much of a task goes into a title, a label or a variable.
const MOST_TASK_BYTES: usize = 300;

/// How much of an element that is an object goes into a title.
const MOST_OBJECT_BYTES: usize = 80;

/// A text of a card that takes templates.
pub struct TemplatedText<'a> {
    /// The field that it is, or is part of.
    pub field: &'static str,
    pub text: &'a mut String,
}

impl TemplatedText<'_> {
    pub fn is_path(&self) -> bool {
        matches!(
            self.field,
            "dir" | "body_file" | "each" | "inputs" | "outputs" | "derives_from"
        )
    }
}

/// Every text of the card that takes templates. Commands are not among them.
pub fn templated_texts(card: &mut CardSpec) -> Vec<TemplatedText<'_>> {
    let fields = [
        ("dir", card.dir.as_mut_slice()),
        ("body", card.body.as_mut_slice()),
        ("body_file", card.body_file.as_mut_slice()),
        ("each", card.each.as_mut_slice()),
        ("inputs", card.inputs.as_mut_slice()),
        ("outputs", card.outputs.as_mut_slice()),
        ("derives_from", card.derives_from.as_mut_slice()),
        ("locks", card.locks.as_mut_slice()),
        ("labels", card.labels.as_mut_slice()),
        ("base", card.base.as_mut_slice()),
        ("merge", card.merge.as_mut_slice()),
    ];
    let mut found = Vec::new();
    for (field, texts) in fields {
        found.extend(texts.iter_mut().map(|text| TemplatedText { field, text }));
    }
    for text in card.env.values_mut() {
        found.push(TemplatedText { field: "env", text });
    }
    found.push(TemplatedText {
        field: "title",
        text: &mut card.title,
    });
    found
}

/// The card for one item of an `each`.
pub fn for_item(template: &CardSpec, item: &str) -> CardSpec {
    let mut card = template.clone();
    let is_object = item.starts_with("{\"");
    for TemplatedText { field, text } in templated_texts(&mut card) {
        let most_bytes = if is_object && field == "title" {
            MOST_OBJECT_BYTES
        } else {
            usize::MAX
        };
        *text = replace(text, |name| {
            part_of_item(name, item)
                .map(|part| as_literal(&part[..part.floor_char_boundary(most_bytes)]))
        });
    }
    // The steps under an inner `each` have items of their own.
    if card.each.is_none() {
        for step in &mut card.steps {
            *step = for_item(step, item);
        }
    }
    card.env
        .insert(variables::ITEM.to_owned(), as_literal(item));
    card
}

/// The card for one task of a plan. It and all its steps are told the task, and a path gets a few
/// safe words of it.
pub fn for_task(template: &CardSpec, task: &str, details: &str) -> CardSpec {
    let mut card = template.clone();
    for templated in templated_texts(&mut card) {
        let is_branch = matches!(templated.field, "base" | "merge");
        let value = if templated.is_path() || is_branch {
            slug(task)
        } else if templated.field == "body" {
            task.to_owned()
        } else {
            task[..task.floor_char_boundary(MOST_TASK_BYTES)].to_owned()
        };
        *templated.text = replace(templated.text, |name| {
            (name == TASK_NAME).then(|| as_literal(&value))
        });
    }
    card.env
        .insert(variables::TASK.to_owned(), as_literal(task));
    card.env
        .insert(variables::TASK_DETAILS.to_owned(), as_literal(details));
    if card.body_file.is_none() && card.notify.is_none() {
        card.body = card.with_its_task(card.body.clone());
    }
    for step in &mut card.steps {
        *step = for_task(step, task, details);
    }
    card
}

/// The glob that matches this path for any item of `each`.
pub fn for_any_item(path: &str, each: &str) -> String {
    replace(path, |name| match name {
        "item" if each.starts_with(['[', '{']) => Some("*".to_owned()),
        "item" => Some(each.to_owned()),
        _ if name.starts_with("item.") => Some("*".to_owned()),
        _ => None,
    })
}

fn replace(text: &str, value_of: impl Fn(&str) -> Option<String>) -> String {
    let Ok(replaced) = substitute::<Infallible>(text, |name| Ok(value_of(name)));
    replaced
}
