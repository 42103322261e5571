//! Makes the card of one run from a flow and its values.
//!
//! The card holds the cards of all its steps, and those of any flow that a step starts. So a run
//! keeps its definition, whatever becomes of the files afterwards.

use std::collections::BTreeMap;
use std::mem::take;

use relevo_core::internal::{join_path, validate};
use relevo_core::{CardSpec, Error, Result, Wake};
use serde_json::Value;

use super::checks::{Input, Need, check_run};
use super::data::steps_named_by;
use super::expansion::templated_texts;
use super::flow::{Flow, Step};
use super::result_paths::as_literal;
use super::size::{size_of_card, within_run_limit};
use super::template::{Values, has_placeholder, part_of_item};
use super::variables;
use super::wiring::wire;
use crate::document::or_at;
use crate::fields::{FIELDS, Fields, edit_card, fields_of, parse_card};
use crate::layout::expand_home;
use crate::library::Library;
use crate::names::unknown;

/// These place a run on the board. In a loop over tasks they are for the loop, not for each task.
const OF_THE_LOOP: [&str; 6] = ["title", "key", "after", "always", "at", "hold"];

type Params = BTreeMap<String, String>;

/// Makes the card of one run.
pub struct Instantiator<'a> {
    flows: &'a Library<Flow>,
    admit: &'a dyn Fn(&mut CardSpec) -> Result<()>,
    /// The names of the flows that are being instantiated, outermost first.
    enclosing: Vec<String>,
    /// Those of the steps so far.
    inputs: Vec<Input>,
    /// The bytes of the steps so far.
    size: usize,
}

impl<'a> Instantiator<'a> {
    /// Returns the run's card, and the files that must exist before it starts.
    ///
    /// `admit` checks each card against the workspace, and adds its agent's defaults. `overrides`
    /// are the fields of the card that names the flow, which win over the flow's.
    pub fn run(
        flows: &'a Library<Flow>,
        admit: &'a dyn Fn(&mut CardSpec) -> Result<()>,
        flow: &Flow,
        mut values: Values,
        overrides: Fields,
    ) -> Result<(CardSpec, Vec<Need>)> {
        if !flow.steps.is_empty() {
            values
                .params
                .values_mut()
                .for_each(|value| *value = as_literal(value));
        }
        let mut instantiator = Self {
            flows,
            admit,
            enclosing: Vec::new(),
            inputs: Vec::new(),
            size: 0,
        };
        let card = instantiator.flow(flow, values, overrides)?;
        let needs = check_run(flow, &card, instantiator.inputs)?;
        Ok((card, needs))
    }

    fn flow(&mut self, flow: &Flow, mut values: Values, overrides: Fields) -> Result<CardSpec> {
        if self.enclosing.contains(&flow.name) {
            let chain = self.enclosing.join(" -> ");
            let message = format!("flows start each other for ever: {chain} -> {}", flow.name);
            return Err(Error::invalid(message));
        }
        values.params = with_default_params(flow, values.params)?;
        values.has_tasks |= flow.tasks.is_some();
        let Some(plan) = &flow.tasks else {
            return self.card_with_steps(flow, &values, overrides);
        };
        let (of_loop, of_each_task) = overrides
            .into_iter()
            .partition::<Fields, _>(|(name, _)| OF_THE_LOOP.contains(&name.as_str()));
        let template = self.card_with_steps(flow, &values, of_each_task)?;
        edit_card(&loop_over_tasks(flow, plan, template), of_loop)
    }

    fn card_with_steps(
        &mut self,
        flow: &Flow,
        values: &Values,
        overrides: Fields,
    ) -> Result<CardSpec> {
        let mut card = flow_card(flow, values, overrides)?;
        self.enclosing.push(flow.name.clone());
        if flow.card.contains_key("flow") {
            card = self
                .inner_flow(&card, &Params::new(), values)
                .map_err(|error| flow.locate(error, &["flow"]))?;
        } else {
            let mut steps = Vec::new();
            for step in &flow.steps {
                steps.push(self.step(flow, step, &card, values)?);
            }
            wire(flow, &mut steps)?;
            card.steps = steps;
        }
        self.enclosing.pop();
        if flow.schedule.is_some() && card.run.is_some() {
            // As with cron, the next firing is its retry.
            card.max_attempts.get_or_insert(1);
        }
        card.flow = Some(flow.name.clone());
        self.check(&mut card, flow, &[])?;
        Ok(card)
    }

    fn step(
        &mut self,
        flow: &Flow,
        step: &Step,
        parent: &CardSpec,
        run_values: &Values,
    ) -> Result<CardSpec> {
        let keys = ["steps", step.name.as_str()];
        let mut values = run_values.clone();
        let has_result = |other: &&Step| {
            other.name != step.name
                && ["result", "flow", "wait_for"]
                    .iter()
                    .any(|field| other.card.contains_key(*field))
        };
        values.steps = flow
            .steps
            .iter()
            .filter(has_result)
            .map(|other| other.name.clone())
            .collect();
        let outside_each = values.clone();
        values.has_items |= step.each.is_some();

        let mut card = step_card(flow, step, parent, &values)?;
        self.size += size_of_card(&card);
        within_run_limit(self.size).map_err(|error| flow.locate(error, &keys))?;
        self.note_inputs(flow, step, &card);
        if card.flow.is_some() {
            card = self
                .inner_flow(&card, &step.params, &values)
                .map_err(|error| flow.locate(error, &["steps", &step.name, "flow"]))?;
        } else if !has_executor(&card) {
            let error = Error::invalid(format!("nobody does step `{}`", step.name)).with_hint(
                "give it `run`, `agent`, `notify`, `flow`, `queue`, `person` or `wait_for`",
            );
            return Err(flow.locate(error, &keys));
        }
        if card.queue.is_some() && !steps_named_by(&card).is_empty() {
            let error = Error::invalid(
                "a step for an outside worker cannot have a result in its templates",
            );
            return Err(flow.locate(error.with_hint("its claim has them under `results`"), &keys));
        }
        self.check(&mut card, flow, &keys)?;
        if let Some(each) = &step.each {
            refuse_one_output_for_all_items(flow, step, &card)?;
            let glob = outside_each
                .fill_path(card.dir.as_deref(), &expand_home(each).to_string_lossy())
                .map_err(|error| flow.locate(error, &["steps", &step.name, "each"]))?;
            card = fan_out(step, glob, card);
        }
        card.key = Some(step.name.clone());
        Ok(card)
    }

    /// Notes the files that a step will surely read, each with the place where it is written.
    fn note_inputs(&mut self, flow: &Flow, step: &Step, card: &CardSpec) {
        // With a condition, the step may be skipped before it reads anything.
        if card.when.is_some() {
            return;
        }
        let paths = card.inputs.iter().chain(&card.body_file);
        for (path, written) in paths.zip(inputs_as_written(step)) {
            // It depends on an item or a task, which is not known yet.
            if has_placeholder(path) {
                continue;
            }
            let written = written.as_str().unwrap_or_default();
            self.inputs.push(Input {
                step: step.name.clone(),
                path: join_path(card.dir.as_deref(), path),
                is_templated: has_placeholder(written),
                place: flow.place(&["steps", &step.name], Some(written)),
            });
        }
    }

    /// The card of the flow that `card` names. It gets the outer flow's params that it has too, and
    /// the `given` ones.
    fn inner_flow(&mut self, card: &CardSpec, given: &Params, outer: &Values) -> Result<CardSpec> {
        let mut filled = Params::new();
        for (name, value) in given {
            filled.insert(name.clone(), outer.fill(value)?);
        }
        let inner = self.flows.get(card.flow.as_deref().unwrap_or_default())?;
        let mut values = outer.clone();
        values
            .params
            .retain(|name, _| inner.params.contains_key(name));
        values.params.extend(filled);

        let mut overrides = fields_of(card);
        overrides.shift_remove("flow");
        if !inner.body.is_empty() {
            overrides.shift_remove("body");
        }
        self.flow(&inner, values, overrides)
    }

    fn check(&self, card: &mut CardSpec, flow: &Flow, keys: &[&str]) -> Result<()> {
        let checked = validate(card).and_then(|()| (self.admit)(card));
        checked.map_err(|error| {
            // The message quotes the name that is wrong, which helps to find its line.
            let place = flow.place(keys, error.message().split('`').nth(1));
            or_at(error, || place)
        })
    }
}

/// Every param of the flow, with the value that was given or else its default.
fn with_default_params(flow: &Flow, mut params: Params) -> Result<Params> {
    if let Some(name) = params.keys().find(|name| !flow.params.contains_key(*name)) {
        let known: Vec<_> = flow.params.keys().map(String::as_str).collect();
        return Err(flow.locate(unknown("param", name, &known), &["params"]));
    }
    for (name, default) in &flow.params {
        if params.contains_key(name) {
            continue;
        }
        let Some(default) = default else {
            let message = format!("the param `{name}` has no default, and was not given");
            let error = Error::invalid(message).with_hint(format!("-p {name}=VALUE"));
            return Err(flow.locate(error, &["params", name]));
        };
        params.insert(name.clone(), default.clone());
    }
    Ok(params)
}

/// The flow's own card, still without its steps.
fn flow_card(flow: &Flow, values: &Values, overrides: Fields) -> Result<CardSpec> {
    let mut fields = flow.card.clone();
    let title = if flow.tasks.is_some() {
        "{{task}}".to_owned()
    } else {
        with_watched_file(&flow.name, flow, values)
    };
    fields.entry("title").or_insert(title.into());
    if !flow.body.is_empty() && !fields.contains_key("body_file") {
        fields.entry("body").or_insert(flow.body.clone().into());
    }
    let mut card = filled_card(flow, &[], fields, values)?;

    // The overrides add to the flow's variables, where any other field is replaced whole.
    let mut env = take(&mut card.env);
    let mut card = edit_card(&card, overrides)?;
    env.append(&mut card.env);
    for (name, value) in &values.params {
        env.insert(variables::for_param(name), value.clone());
    }
    env.insert(variables::DATE.to_owned(), values.date.to_string());
    if let Some(item) = &values.item {
        env.insert(variables::ITEM.to_owned(), item.clone());
    }
    card.env = env;
    Ok(card)
}

/// The title for a card of this name. In a watch it ends with the file, which tells the runs apart.
fn with_watched_file(name: &str, flow: &Flow, values: &Values) -> String {
    let file_name = values
        .item
        .as_ref()
        .and_then(|item| part_of_item("item.name", item));
    if flow.watch.is_some() && file_name.is_some() {
        name.to_owned() + " {{item.name}}"
    } else {
        name.to_owned()
    }
}

/// A step's own fields, with what it inherits from the flow's card.
fn step_card(flow: &Flow, step: &Step, parent: &CardSpec, values: &Values) -> Result<CardSpec> {
    let mut fields = step.card.clone();
    let title = match step.each {
        Some(_) => step.name.clone() + " {{item}}",
        None => with_watched_file(&step.name, flow, values),
    };
    fields.entry("title").or_insert(title.into());
    let own = filled_card(flow, &["steps", &step.name], fields, values)?;

    let mut inherited = fields_of(parent);
    let is_passed_on = |name: &str| {
        FIELDS
            .iter()
            .any(|field| field.name == name && field.is_inherited)
    };
    inherited.retain(|name, _| is_passed_on(name) && !step.card.contains_key(name));
    let mut card = edit_card(&own, inherited)?;
    if card.can_be_isolated() && parent.isolation.is_some() {
        card.isolation = parent.isolation.clone();
    }
    card.env = parent.env.clone();
    card.env.extend(own.env);

    // The body of a notification is its message, so the flow's instructions do not go before it.
    let is_message = card.notify.is_some() && card.body.is_some();
    if card.body_file.is_none() && !is_message {
        card.body = match (&parent.body, own.body) {
            (Some(shared), Some(own)) => Some(format!("{shared}\n\n{own}")),
            (shared, own) => own.or_else(|| shared.clone()),
        };
    }
    Ok(card)
}

/// Parses the fields that stand under `keys` in the flow's file, and fills their templates.
fn filled_card(flow: &Flow, keys: &[&str], fields: Fields, values: &Values) -> Result<CardSpec> {
    let mut card = parse_card(fields).map_err(|error| flow.locate(error, keys))?;
    // Before the templates are filled, since a file may be called `~`.
    for path in templated_texts(&mut card)
        .into_iter()
        .filter(|templated| templated.is_path())
    {
        *path.text = expand_home(path.text).to_string_lossy().into_owned();
    }
    let dir = card.dir.clone();
    for templated in templated_texts(&mut card) {
        let filled = if templated.field == "dir" {
            values.fill_path(None, templated.text)
        } else if templated.is_path() {
            values.fill_path(dir.as_deref(), templated.text)
        } else if templated.field == "body" {
            values.fill_prose(templated.text)
        } else {
            values.fill(templated.text)
        };
        *templated.text = filled.map_err(|error| {
            let keys = [keys, &[templated.field]].concat();
            error.at(flow.place(&keys, templated.text.lines().next()))
        })?;
    }
    Ok(card)
}

/// A step's `inputs` and then its `body_file`, with their templates unfilled.
fn inputs_as_written(step: &Step) -> Vec<&Value> {
    let mut written = Vec::new();
    for field in ["inputs", "body_file"] {
        match step.card.get(field) {
            Some(Value::Array(paths)) => written.extend(paths),
            Some(path) => written.push(path),
            None => {}
        }
    }
    written
}

fn has_executor(card: &CardSpec) -> bool {
    card.run.is_some()
        || card.agent.is_some()
        || card.notify.is_some()
        || card.queue.is_some()
        || card.only_waits()
}

fn refuse_one_output_for_all_items(flow: &Flow, step: &Step, card: &CardSpec) -> Result<()> {
    // Each isolated card writes in a worktree of its own.
    if card.isolation.is_some() {
        return Ok(());
    }
    for output in &card.outputs {
        let is_edited_in_place = card.inputs.contains(output);
        if !has_placeholder(output) && !is_edited_in_place {
            let message = format!("every card of step `{}` would write {output}", step.name);
            let error = Error::invalid(message).with_hint("put {{item.stem}} in its name");
            return Err(flow.locate(error, &["steps", &step.name, "outputs"]));
        }
    }
    Ok(())
}

/// The card that makes one child from `template` for each match of the glob.
fn fan_out(step: &Step, glob: String, mut template: CardSpec) -> CardSpec {
    CardSpec {
        each: Some(glob),
        allow_empty: step.allow_empty,
        parallel: step.parallel,
        after: take(&mut template.after),
        always: take(&mut template.always),
        dir: template.dir.clone().filter(|dir| !has_placeholder(dir)),
        max_attempts: Some(1),
        priority: template.priority,
        steps: vec![template],
        ..CardSpec::titled(&step.name)
    }
}

/// The card that makes one child from `template` for each open task of the plan.
fn loop_over_tasks(flow: &Flow, plan: &str, mut template: CardSpec) -> CardSpec {
    CardSpec {
        flow: template.flow.take(),
        tasks: Some(plan.to_owned()),
        parallel: flow.parallel,
        wake: Some(Wake::Each),
        max_attempts: Some(1),
        locks: vec![format!("tasks:{plan}")],
        env: template.env.clone(),
        priority: template.priority,
        steps: vec![template],
        ..CardSpec::titled(&flow.name)
    }
}
