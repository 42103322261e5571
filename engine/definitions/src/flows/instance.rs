//! From a flow and its values to the card of one run. The card holds its steps, so a run keeps its definition.

use std::collections::BTreeMap;

use relevo_core::internal::{covers, feeds, fixed_part, is_glob, join_path, validate};
use relevo_core::{CardSpec, Error, Result, Wake};
use serde_json::json;

use super::template::{Values, templated};
use super::wiring::{wire, writes};
use super::{Flow, Step};
use crate::fields::{Fields, edit_card, fields_of, parse_card};
use crate::names::{nearest, unknown};
use crate::workspace::Workspace;

/// What a flow's own card passes on to its steps, unless they say otherwise.
const INHERITED: [&str; 10] = [
    "dir",
    "secrets",
    "labels",
    "priority",
    "max_attempts",
    "backoff",
    "timeout",
    "silence",
    "budget",
    "shared_memory",
];

/// An input that no step writes, and that must therefore exist before the run starts.
pub struct Need {
    /// From the workspace.
    pub path: String,
    pub is_templated: bool,
    /// For if it does not.
    pub error: Error,
}

pub struct Instantiator<'a> {
    workspace: &'a Workspace,
    /// Checks a card against the workspace, and adds its agent's defaults.
    admit: &'a dyn Fn(&mut CardSpec) -> Result<()>,
    /// The flows being instantiated, outermost first.
    open: Vec<String>,
    /// Each step's name and input, whether that is templated, and its place.
    inputs: Vec<(String, String, bool, String)>,
    /// Of the steps so far.
    size: usize,
}

impl<'a> Instantiator<'a> {
    /// `own` is the card that names the flow, whose fields win over the flow's.
    pub fn run(
        workspace: &'a Workspace,
        admit: &'a dyn Fn(&mut CardSpec) -> Result<()>,
        flow: &Flow,
        values: Values,
        own: Fields,
    ) -> Result<(CardSpec, Vec<Need>)> {
        let mut this = Self {
            workspace,
            admit,
            open: Vec::new(),
            inputs: Vec::new(),
            size: 0,
        };
        let card = this.flow(flow, values, own, false)?;
        let each_run = card
            .steps
            .first()
            .filter(|_| card.tasks.is_some())
            .unwrap_or(&card);
        let written: Vec<_> = each_run
            .steps
            .iter()
            .flat_map(|step| {
                writes(step)
                    .into_iter()
                    .map(|path| (step.key.clone().unwrap_or_default(), path))
            })
            .collect();
        refuse_unprovable(flow, each_run)?;
        refuse_swallowed_watch(flow, &card)?;
        let unwritten = this.inputs.into_iter().filter(|(_, path, ..)| {
            each_run.when.is_none() && !written.iter().any(|(_, output)| feeds(output, path))
        });
        let need = |(step, path, is_templated, place): (String, String, bool, String)| {
            let near = nearest(&path, written.iter().map(|(_, output)| output.as_str()))
                .and_then(|near| written.iter().find(|(_, output)| output == near));
            let hint = near.map_or_else(
                || "put the file there, or name it in the `outputs` of a step".to_owned(),
                |(writer, near)| format!("step `{writer}` writes {near}"),
            );
            let error = Error::invalid(format!(
                "step `{step}` reads {path}, which no step writes and which does not exist"
            ))
            .at(place)
            .with_hint(hint);
            Need {
                path,
                is_templated,
                error,
            }
        };
        let needs = unwritten.map(need).collect();
        Ok((card, needs))
    }

    /// With `later`, it is under an `each` whose item is not known yet.
    fn flow(
        &mut self,
        flow: &Flow,
        mut values: Values,
        own: Fields,
        later: bool,
    ) -> Result<CardSpec> {
        if self.open.contains(&flow.name) {
            return Err(Error::invalid(format!(
                "flows start each other for ever: {} -> {}",
                self.open.join(" -> "),
                flow.name
            )));
        }
        values.params = params(flow, values.params)?;
        let mut fields = flow.card.clone();
        values.has_tasks |= flow.tasks.is_some();
        fields.entry("title").or_insert(
            if flow.tasks.is_some() {
                "{{task}}"
            } else {
                &flow.name
            }
            .into(),
        );
        if !flow.body.is_empty() && !fields.contains_key("body_file") {
            fields.entry("body").or_insert(flow.body.clone().into());
        }
        let mut card = filled(flow, &[], fields, &values, later)?;
        let env = std::mem::take(&mut card.env);
        // What places the run on the board is not for each of its tasks.
        let is_of_run = |name: &str| {
            flow.tasks.is_some()
                && ["title", "key", "after", "always", "at", "hold"].contains(&name)
        };
        let (of_run, own): (Fields, Fields) =
            own.into_iter().partition(|(name, _)| is_of_run(name));
        let mut card = edit_card(&card, own)?;
        let params = values
            .params
            .iter()
            .map(|(name, value)| (param_variable(name), value.clone()));
        let run = [("RELEVO_DATE".to_owned(), values.date.to_string())]
            .into_iter()
            .chain(
                values
                    .item
                    .clone()
                    .map(|item| ("RELEVO_ITEM".to_owned(), item)),
            );
        card.env = env
            .into_iter()
            .chain(std::mem::take(&mut card.env))
            .chain(params)
            .chain(run)
            .collect();
        self.open.push(flow.name.clone());
        if flow.card.contains_key("flow") {
            card = self
                .sub_flow(&card, BTreeMap::new(), &values, later)
                .map_err(|error| placed(error, flow, &["flow"]))?;
        } else {
            card.steps = flow
                .steps
                .iter()
                .map(|step| self.step(flow, step, &card, &values, later))
                .collect::<Result<_>>()?;
            wire(flow, &mut card.steps)?;
        }
        self.open.pop();
        if flow.schedule.is_some() && card.run.is_some() {
            // As with cron: the next firing is its retry.
            card.max_attempts.get_or_insert(1);
        }
        card.flow = Some(flow.name.clone());
        self.check(&mut card, flow, &[])?;
        let Some(tasks) = &flow.tasks else {
            return Ok(card);
        };
        let run = CardSpec {
            flow: card.flow.take(),
            tasks: Some(tasks.clone()),
            wake: Some(Wake::Each),
            max_attempts: Some(1),
            locks: vec![format!("tasks:{tasks}")],
            env: card.env.clone(),
            priority: card.priority,
            steps: vec![card],
            ..CardSpec::titled(&flow.name)
        };
        edit_card(&run, of_run)
    }

    fn step(
        &mut self,
        flow: &Flow,
        step: &Step,
        top: &CardSpec,
        values: &Values,
        later: bool,
    ) -> Result<CardSpec> {
        let (keys, later_here) = (["steps", step.name.as_str()], later || step.each.is_some());
        let mut fields = step.card.clone();
        fields.entry("title").or_insert(
            if step.each.is_some() {
                format!("{} {{{{item}}}}", step.name)
            } else {
                step.name.clone()
            }
            .into(),
        );
        let own = filled(flow, &keys, fields, values, later_here)?;
        let inherited = fields_of(top).into_iter().filter(|(name, _)| {
            INHERITED.contains(&name.as_str()) && !step.card.contains_key(name)
        });
        let mut card = edit_card(&own, inherited.collect())?;
        card.env = top.env.clone().into_iter().chain(own.env).collect();
        if card.body_file.is_none() && (card.notify.is_none() || card.body.is_none()) {
            card.body = top
                .body
                .iter()
                .chain(&own.body)
                .cloned()
                .reduce(|first, second| format!("{first}\n\n{second}"));
        }
        self.size += size_of_card(&card);
        within_run_limit(self.size).map_err(|error| placed(error, flow, &keys))?;
        let written = step
            .card
            .get("inputs")
            .into_iter()
            .chain(step.card.get("body_file"))
            .flat_map(|paths| {
                paths
                    .as_array()
                    .cloned()
                    .unwrap_or_else(|| vec![paths.clone()])
            });
        for (path, written) in card
            .inputs
            .iter()
            .chain(&card.body_file)
            .zip(written)
            .filter(|(path, _)| card.when.is_none() && !path.contains("{{"))
        {
            let written = written.as_str().unwrap_or_default();
            self.inputs.push((
                step.name.clone(),
                join_path(card.dir.as_deref(), path),
                written.contains("{{"),
                flow.place(&keys, Some(written)),
            ));
        }
        if card.flow.is_some() {
            let params = step
                .params
                .iter()
                .map(|(name, value)| Ok((name.clone(), values.fill(value, later_here)?)))
                .collect::<Result<_>>();
            card = params
                .and_then(|params| self.sub_flow(&card, params, values, later_here))
                .map_err(|error| placed(error, flow, &[&keys[..], &["flow"]].concat()))?;
        } else if card.run.is_none()
            && card.agent.is_none()
            && card.notify.is_none()
            && card.queue.is_none()
        {
            let error = Error::invalid(format!("nobody does step `{}`", step.name))
                .with_hint("give it `run`, `agent`, `notify`, `flow` or `queue`");
            return Err(placed(error, flow, &keys));
        }
        self.check(&mut card, flow, &keys)?;
        if let Some(each) = &step.each {
            if let Some(shared) = card.outputs.iter().find(|output| {
                !output.contains("{{") && card.isolation.is_none() && !card.inputs.contains(output)
            }) {
                let error = Error::invalid(format!(
                    "every card of step `{}` would write {shared}",
                    step.name
                ))
                .with_hint("put {{item.stem}} in its name");
                return Err(placed(error, flow, &[&keys[..], &["outputs"]].concat()));
            }
            let each = values
                .fill_path(card.dir.as_deref(), each, later)
                .map_err(|error| placed(error, flow, &[&keys[..], &["each"]].concat()))?;
            let (after, always, dir) = (
                std::mem::take(&mut card.after),
                std::mem::take(&mut card.always),
                card.dir.clone().filter(|dir| !dir.contains("{{")),
            );
            let fan = CardSpec {
                each: Some(each),
                allow_empty: step.allow_empty,
                after,
                always,
                dir,
                max_attempts: Some(1),
                priority: card.priority,
                ..CardSpec::titled(&step.name)
            };
            card = CardSpec {
                steps: vec![card],
                ..fan
            };
        }
        Ok(CardSpec {
            key: Some(step.name.clone()),
            ..card
        })
    }

    fn sub_flow(
        &mut self,
        card: &CardSpec,
        params: BTreeMap<String, String>,
        values: &Values,
        later: bool,
    ) -> Result<CardSpec> {
        let inner = self
            .workspace
            .flows
            .get(card.flow.as_deref().unwrap_or_default())?;
        let passed_on = values
            .params
            .clone()
            .into_iter()
            .filter(|(name, _)| inner.params.contains_key(name));
        let mut own = fields_of(card);
        own.retain(|name, _| name != "flow" && (name != "body" || inner.body.is_empty()));
        self.flow(
            &inner,
            Values {
                params: passed_on.chain(params).collect(),
                ..values.clone()
            },
            own,
            later,
        )
    }

    fn check(&self, card: &mut CardSpec, flow: &Flow, keys: &[&str]) -> Result<()> {
        validate(card)
            .and_then(|()| (self.admit)(card))
            .map_err(|error| {
                // The message quotes the name that is wrong, which finds its line.
                let place = flow.place(keys, error.message().split('`').nth(1));
                if error.place().is_some() {
                    error
                } else {
                    error.at(place)
                }
            })
    }
}

/// About what it takes in memory.
pub fn size_of_card(card: &CardSpec) -> usize {
    size_of::<CardSpec>() + json!(card).to_string().len()
}

/// Every step gets the flow's body and params, and `each` copies a step, so a small file can make a huge run.
pub fn within_run_limit(size: usize) -> Result<()> {
    if size > 256 << 20 {
        return Err(
            Error::invalid("the steps of this run pass the limit of 256 MiB")
                .with_hint("put long text in a `body_file`"),
        );
    }
    Ok(())
}

/// A `derives_from` that could check nothing, or never pass.
fn refuse_unprovable(flow: &Flow, run: &CardSpec) -> Result<()> {
    let written: Vec<_> = run.steps.iter().flat_map(writes).collect();
    // A director's children, and a command's added outputs, are not known yet.
    let is_known = !run.steps.is_empty()
        && run
            .steps
            .iter()
            .all(|step| !writes(step).is_empty() || step.notify.is_some());
    if !run.steps.is_empty() && !run.derives_from.is_empty() && run.outputs.is_empty() {
        let error =
            Error::invalid("`derives_from` is about the flow's own `outputs`, and it has none");
        return Err(placed(
            error.with_hint("name them, or move it to the step that writes them"),
            flow,
            &["derives_from"],
        ));
    }
    let mut sources = [run].into_iter().chain(&run.steps).flat_map(|card| {
        card.derives_from
            .iter()
            .map(|source| join_path(card.dir.as_deref(), source))
    });
    match sources.find(|source| is_known && !written.iter().any(|output| feeds(output, source))) {
        Some(source) => Err(placed(
            Error::invalid(format!(
                "`derives_from` names {source}, which no step writes"
            )),
            flow,
            &["derives_from"],
        )),
        None => Ok(()),
    }
}

/// A file that arrived during a run would be taken for that run's own, and never get one.
fn refuse_swallowed_watch(flow: &Flow, run: &CardSpec) -> Result<()> {
    let Some(watch) = &flow.watch else {
        return Ok(());
    };
    match writes(run).into_iter().find(|output| {
        output == watch && is_glob(watch)
            || covers(output, fixed_part(watch)) && fixed_part(watch) != watch
    }) {
        Some(output) => {
            let error = Error::invalid(format!(
                "the output {output} takes in the files that the flow watches"
            ));
            Err(placed(
                error.with_hint(
                    "name the files that it writes, or report them with `complete --output`",
                ),
                flow,
                &["outputs"],
            ))
        }
        None => Ok(()),
    }
}

pub(super) fn param_variable(name: &str) -> String {
    format!("RELEVO_PARAM_{}", name.to_uppercase().replace('-', "_"))
}

fn placed(error: Error, flow: &Flow, keys: &[&str]) -> Error {
    if error.place().is_some() {
        error
    } else {
        error.at(flow.place(keys, None))
    }
}

fn params(flow: &Flow, mut given: BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
    if let Some(name) = given.keys().find(|name| !flow.params.contains_key(*name)) {
        return Err(unknown(
            "param",
            name,
            &flow.params.keys().map(String::as_str).collect::<Vec<_>>(),
        )
        .at(flow.place(&["params"], None)));
    }
    let missing = |name: &str| {
        Error::invalid(format!(
            "the param `{name}` has no default, and was not given"
        ))
        .at(flow.place(&["params", name], None))
        .with_hint(format!("-p {name}=VALUE"))
    };
    flow.params
        .iter()
        .map(|(name, default)| {
            Ok((
                name.clone(),
                given
                    .remove(name)
                    .or(default.clone())
                    .ok_or_else(|| missing(name))?,
            ))
        })
        .collect()
}

fn filled(
    flow: &Flow,
    keys: &[&str],
    fields: Fields,
    values: &Values,
    later: bool,
) -> Result<CardSpec> {
    let mut card = parse_card(fields).map_err(|error| placed(error, flow, keys))?;
    let dir = card.dir.clone();
    for (field, text, is_path) in templated(&mut card) {
        let filled = if is_path {
            values.fill_path(dir.as_deref().filter(|_| field != "dir"), text, later)
        } else {
            values.fill(text, later)
        };
        *text = filled.map_err(|error| {
            error.at(flow.place(&[keys, &[field]].concat(), text.lines().next()))
        })?;
    }
    Ok(card)
}
