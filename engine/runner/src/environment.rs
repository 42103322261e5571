//! The variables that a step's process gets.

use std::collections::BTreeMap;

use relevo_core::internal::{Credentials, Plan};

use crate::AttemptFolder;
use crate::files::Place;
use crate::long_lists;

pub fn environment(
    plan: &Plan,
    place: &Place,
    folder: &AttemptFolder,
    credentials: &Credentials,
) -> BTreeMap<String, String> {
    let spelled = |declared: &String| match place.is_pattern(declared) {
        true => place
            .files(declared)
            .iter()
            .map(|file| place.spelled(file))
            .collect(),
        false if declared.is_ascii() => vec![declared.clone()],
        false => vec![place.spelled(&place.locate(declared))],
    };
    let inputs: Vec<_> = plan.fields.inputs.iter().flat_map(spelled).collect();
    let outputs = plan.fields.outputs.iter().flat_map(|path| {
        if place.is_pattern(path) {
            vec![path.clone()]
        } else {
            spelled(path)
        }
    });
    let outputs: Vec<_> = outputs.collect();
    let own = [
        ("RELEVO_DIR", plan.workspace.to_string_lossy().into_owned()),
        ("RELEVO_CARD", plan.attempt.card.to_string()),
        (
            "RELEVO_ATTEMPT",
            plan.shown_attempt
                .unwrap_or(plan.attempt.number)
                .to_string(),
        ),
        (
            "RELEVO_CARD_FILE",
            folder.card_file().to_string_lossy().into_owned(),
        ),
        ("RELEVO_INPUT", inputs.first().cloned().unwrap_or_default()),
        (
            "RELEVO_OUTPUT",
            outputs.first().cloned().unwrap_or_default(),
        ),
        ("RELEVO_INPUTS", inputs.join("\n")),
        ("RELEVO_OUTPUTS", outputs.join("\n")),
    ];
    let mut env = credentials.env.clone();
    env.extend(plan.fields.env.clone().into_iter().chain(plan.env.clone()));
    env.insert("PWD".to_owned(), place.dir.to_string_lossy().into_owned());
    env.extend(own.map(|(name, value)| (name.to_owned(), value)));
    long_lists::replace_with_stand_ins(&mut env);
    env
}
