//! The card fields as options, made from the one table that flows, imports and HTTP use too.
//!
//! clap only collects the texts. They are converted by the same code as every other source of
//! fields, so a value means the same, and a mistake reads the same, wherever it is written.

use clap::{Arg, ArgAction, ArgMatches, Command};
use relevo_core::Result;
use relevo_definitions::fields::{FIELDS, Field, Fields, Kind, normalise};
use serde_json::Value;

/// The options for fields that were given on a command line.
pub struct FieldOptions(Vec<GivenOption>);

struct GivenOption {
    field: &'static Field,
    /// A text, or a list of them. An empty text is `null`, which in an edit clears the field.
    value: Value,
}

impl FieldOptions {
    /// Converts the values. That is done here, and not by the server, so that times are read in
    /// the caller's zone.
    pub fn parse(self) -> Result<Fields> {
        let mut fields = Fields::new();
        for GivenOption { field, value } in self.0 {
            let value = normalise(field.name, value)
                .map_err(|error| error.at(format!("--{}", field.flag)))?;
            fields.insert(field.name.to_owned(), value);
        }
        Ok(fields)
    }

    /// The first flag that was given an empty value. An empty body does not count.
    pub fn has_empty_value(&self) -> Option<&str> {
        let is_empty = |given: &&GivenOption| given.value.is_null() && given.field.name != "body";
        let given = self.0.iter().find(is_empty)?;
        Some(given.field.flag)
    }
}

impl clap::Args for FieldOptions {
    fn augment_args(command: Command) -> Command {
        command.args(FIELDS.iter().map(option_for))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for FieldOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given = Vec::new();
        for field in FIELDS {
            let Some(texts) = matches.get_many::<String>(field.name) else {
                continue;
            };
            let texts: Vec<_> = texts.map(String::as_str).collect();
            let value = match texts[..] {
                [""] => Value::Null,
                [only] => only.into(),
                _ => texts.into(),
            };
            given.push(GivenOption { field, value });
        }
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

fn option_for(field: &Field) -> Arg {
    let option = Arg::new(field.name)
        .long(field.flag)
        .value_name(field.value)
        .help(field.help)
        .help_heading("Fields");
    match field.kind {
        // Without the `=`, the word after `--hold` would be taken for its value.
        Kind::Switch => option
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Kind::List | Kind::Cards | Kind::Variables => option
            .action(ArgAction::Append)
            .help(format!("{} (repeatable)", field.help)),
        Kind::Whole(..) | Kind::Dollars => option.allow_negative_numbers(true),
        // A body may well begin with the dash of a Markdown list.
        _ => option.allow_hyphen_values(field.name == "body"),
    }
}
