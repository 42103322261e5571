//! Looks at the card of a whole run for mistakes that no single step shows.

use relevo_core::internal::{covers, feeds, fixed_part, is_glob, join_path};
use relevo_core::{CardSpec, Error, Result};

use super::flow::Flow;
use super::paths::writes;
use crate::names::nearest;

/// An input that no step writes, and that must therefore exist before the run starts.
pub struct Need {
    /// From the workspace.
    pub path: String,
    /// Whether it was written with a template, and so differs from run to run.
    pub is_templated: bool,
    /// What to report if it does not exist.
    pub error: Error,
}

/// A file that a step cannot do without.
pub struct Input {
    pub step: String,
    /// From the workspace.
    pub path: String,
    pub is_templated: bool,
    /// Where it is written in the flow's file.
    pub place: String,
}

struct Output<'a> {
    step: &'a str,
    path: String,
}

/// Refuses a run that could not work. Returns those of `inputs` that none of its steps writes.
pub fn check_run(flow: &Flow, run: &CardSpec, inputs: Vec<Input>) -> Result<Vec<Need>> {
    // In a loop over tasks, the flow's steps are under the template of one task.
    let card = match run.steps.first() {
        Some(template) if run.tasks.is_some() => template,
        _ => run,
    };
    let outputs = outputs_of_steps(card);
    refuse_unprovable_sources(flow, card, &outputs)?;
    refuse_output_over_watch(flow, run)?;
    // With a condition, the run may be skipped before it reads anything.
    if card.when.is_some() {
        return Ok(Vec::new());
    }
    let unwritten = inputs
        .into_iter()
        .filter(|input| !is_written(&input.path, &outputs));
    Ok(unwritten.map(|input| need_for(input, &outputs)).collect())
}

fn outputs_of_steps(card: &CardSpec) -> Vec<Output<'_>> {
    let mut outputs = Vec::new();
    for step in &card.steps {
        let name = step.key.as_deref().unwrap_or_default();
        for path in writes(step) {
            outputs.push(Output { step: name, path });
        }
    }
    outputs
}

fn is_written(path: &str, outputs: &[Output]) -> bool {
    outputs.iter().any(|output| feeds(&output.path, path))
}

fn need_for(input: Input, outputs: &[Output]) -> Need {
    let near_path = nearest(
        &input.path,
        outputs.iter().map(|output| output.path.as_str()),
    );
    let near = outputs
        .iter()
        .find(|output| near_path == Some(output.path.as_str()));
    let hint = match near {
        Some(Output { step, path }) => format!("step `{step}` writes {path}"),
        None => "put the file there, or name it in the `outputs` of a step".to_owned(),
    };
    let message = format!(
        "step `{}` reads {}, which no step writes and which does not exist",
        input.step, input.path
    );
    Need {
        path: input.path,
        is_templated: input.is_templated,
        error: Error::invalid(message).at(input.place).with_hint(hint),
    }
}

/// Refuses a `derives_from` that could check nothing, or could never pass.
fn refuse_unprovable_sources(flow: &Flow, run: &CardSpec, outputs: &[Output]) -> Result<()> {
    if run.steps.is_empty() {
        return Ok(());
    }
    if !run.derives_from.is_empty() && run.outputs.is_empty() {
        let error =
            Error::invalid("`derives_from` is about the flow's own `outputs`, and it has none")
                .with_hint("name them, or move it to the step that writes them");
        return Err(flow.locate(error, &["derives_from"]));
    }
    // A step that names no outputs may still report some, or make children that have them.
    let may_write_anything = |step: &CardSpec| writes(step).is_empty() && step.notify.is_none();
    if run.steps.iter().any(may_write_anything) {
        return Ok(());
    }
    for card in std::iter::once(run).chain(&run.steps) {
        for source in &card.derives_from {
            let source = join_path(card.dir.as_deref(), source);
            if !is_written(&source, outputs) {
                let message = format!("`derives_from` names {source}, which no step writes");
                return Err(flow.locate(Error::invalid(message), &["derives_from"]));
            }
        }
    }
    Ok(())
}

/// A file that arrived during such a run would be taken for that run's output, and would never get
/// a run of its own.
fn refuse_output_over_watch(flow: &Flow, run: &CardSpec) -> Result<()> {
    let Some(watch) = &flow.watch else {
        return Ok(());
    };
    let watched_folder = fixed_part(watch);
    for output in writes(run) {
        let is_same_glob = output == *watch && is_glob(watch);
        let covers_folder = watched_folder != watch && covers(&output, watched_folder);
        if is_same_glob || covers_folder {
            let message = format!("the output {output} takes in the files that the flow watches");
            let hint = "name the files that it writes, or report them with `complete --output`";
            return Err(flow.locate(Error::invalid(message).with_hint(hint), &["outputs"]));
        }
    }
    Ok(())
}
