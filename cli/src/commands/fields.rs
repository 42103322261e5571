//! The card fields as options, made from the one table that import lines and HTTP use too.

use clap::{Arg, ArgAction, ArgMatches, Command};
use relevo_core::Result;
use relevo_definitions::fields::{FIELDS, Fields, Kind, normalise};
use serde_json::Value;

pub struct FieldOptions(Fields);

impl FieldOptions {
    /// Times are read here, in the caller's zone. An empty value becomes `null`, which in an edit clears the field.
    pub fn parse(self) -> Result<Fields> {
        let parse = |(name, value): (String, Value)| {
            let flag = FIELDS
                .iter()
                .find(|field| field.name == name)
                .map_or("", |field| field.flag);
            Ok((
                name.clone(),
                normalise(&name, value).map_err(|error| error.at(format!("--{flag}")))?,
            ))
        };
        self.0.into_iter().map(parse).collect()
    }

    pub fn has_empty_value(&self) -> Option<&str> {
        let empty = self
            .0
            .iter()
            .find(|(name, value)| value.is_null() && *name != "body")?;
        FIELDS
            .iter()
            .find(|field| field.name == empty.0)
            .map(|field| field.flag)
    }
}

impl clap::Args for FieldOptions {
    fn augment_args(command: Command) -> Command {
        command.args(FIELDS.iter().map(|field| {
            let option = Arg::new(field.name)
                .long(field.flag)
                .value_name(field.value)
                .help(field.help)
                .help_heading("Fields");
            match field.kind {
                Kind::Switch => option
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true"),
                Kind::List | Kind::Cards | Kind::Variables => option
                    .action(ArgAction::Append)
                    .help(format!("{} (repeatable)", field.help)),
                Kind::Whole(..) | Kind::Dollars => option.allow_negative_numbers(true),
                _ => option.allow_hyphen_values(field.name == "body"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for FieldOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = FIELDS.iter().filter_map(|field| {
            let value = match &matches
                .get_many::<String>(field.name)?
                .cloned()
                .collect::<Vec<_>>()[..]
            {
                [only] if only.is_empty() => Value::Null,
                [only] => only.clone().into(),
                several => several.into(),
            };
            Some((field.name.to_owned(), value))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
