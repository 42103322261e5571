//! The variables that a step's process gets.
//!
//! They come in layers, and a later one wins: what is passed on from the engine's environment, the
//! card's `env`, the plan's, and last the variables that describe the attempt.

use std::collections::BTreeMap;

use relevo_core::internal::{Credentials, Plan};

use crate::files::Place;
use crate::folder::AttemptFolder;
use crate::long_lists;

/// The whole environment of any step of this attempt.
pub fn environment(
    plan: &Plan,
    place: &Place,
    folder: &AttemptFolder,
    credentials: &Credentials,
) -> BTreeMap<String, String> {
    let mut env = credentials.env.clone();
    env.extend(plan.fields.env.clone());
    env.extend(plan.env.clone());
    // The engine's PATH begins with the folder of `relevo`, which a card with a PATH of its own needs too.
    if let (Some(own), Some(engines)) = (plan.fields.env.get("PATH"), credentials.env.get("PATH")) {
        let with_relevo = engines.split(':').next().unwrap_or_default();
        env.insert("PATH".to_owned(), format!("{own}:{with_relevo}"));
    }

    if let Some(item) = env.get_mut("RELEVO_ITEM") {
        *item = unlike_an_option(item);
    }
    let as_arguments = |paths: Vec<String>| {
        paths
            .iter()
            .map(|path| unlike_an_option(path))
            .collect::<Vec<_>>()
    };
    let inputs = as_arguments(input_paths(place, &plan.fields.inputs));
    let outputs = as_arguments(output_paths(place, &plan.fields.outputs));
    let attempt = plan.shown_attempt.unwrap_or(plan.attempt.number);
    let mut set = |name: &str, value: String| env.insert(name.to_owned(), value);
    set("PWD", place.dir.to_string_lossy().into_owned());
    set("RELEVO_DIR", plan.workspace.to_string_lossy().into_owned());
    set("RELEVO_CARD", plan.attempt.card.to_string());
    set("RELEVO_ATTEMPT", attempt.to_string());
    set(
        "RELEVO_CARD_FILE",
        folder.card_file().to_string_lossy().into_owned(),
    );
    set("RELEVO_INPUT", inputs.first().cloned().unwrap_or_default());
    set(
        "RELEVO_OUTPUT",
        outputs.first().cloned().unwrap_or_default(),
    );
    for (list, paths) in [("RELEVO_INPUTS", inputs), ("RELEVO_OUTPUTS", outputs)] {
        set(list, long_lists::one_a_line(list, &paths));
    }

    long_lists::replace_with_stand_ins(&mut env);
    env
}

/// A command would take a file called `-rf` for an option.
fn unlike_an_option(path: &str) -> String {
    let prefix = if path.starts_with('-') { "./" } else { "" };
    format!("{prefix}{path}")
}

/// A glob among the inputs stands for the files that it matches.
fn input_paths(place: &Place, inputs: &[String]) -> Vec<String> {
    let mut paths = Vec::new();
    for input in inputs {
        if place.is_pattern(input) {
            paths.extend(place.files(input).iter().map(|file| place.spelled(file)));
        } else {
            paths.push(as_on_disk(place, input));
        }
    }
    paths
}

/// A glob among the outputs stays as it is, since its files are yet to be written.
fn output_paths(place: &Place, outputs: &[String]) -> Vec<String> {
    let mut paths = Vec::new();
    for output in outputs {
        if place.is_pattern(output) {
            paths.push(output.clone());
        } else {
            paths.push(as_on_disk(place, output));
        }
    }
    paths
}

/// The disk may spell a path's accents in another way than the card does.
fn as_on_disk(place: &Place, declared: &str) -> String {
    if declared.is_ascii() {
        return declared.to_owned();
    }
    place.spelled(&place.locate(declared))
}
