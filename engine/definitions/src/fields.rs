//! The one vocabulary of card fields, whether they come from flags, import lines or HTTP.

use std::borrow::Cow;

use relevo_core::{CardRef, CardSpec, Error, Result, Span};
use schemars::JsonSchema;
use serde::de::value::MapDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use crate::names::{as_known, unknown};
use crate::times::Start;

pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    List,
    Cards,
    Switch,
    Whole(i64, i64),
    Dollars,
    Duration,
    Moment,
    Variables,
    Choice(&'static [&'static str]),
}

pub struct Field {
    pub name: &'static str,
    /// As an option of `add` and `edit`.
    pub flag: &'static str,
    pub kind: Kind,
    pub value: &'static str,
    pub help: &'static str,
}

const fn field(
    name: &'static str,
    flag: &'static str,
    kind: Kind,
    value: &'static str,
    help: &'static str,
) -> Field {
    Field {
        name,
        flag,
        kind,
        value,
        help,
    }
}

#[rustfmt::skip]
pub const FIELDS: &[Field] = &[
    field("title", "title", Kind::Text, "TEXT", "What to do, in a line"),
    field("body", "body", Kind::Text, "TEXT", "What to do, in full"),
    field("body_file", "body-file", Kind::Text, "PATH", "A file with the body, read when the attempt starts"),
    field("run", "run", Kind::Text, "COMMAND", "A command for `sh -c`"),
    field("agent", "agent", Kind::Text, "NAME", "The agent that does it"),
    field("notify", "notify", Kind::Text, "CHANNEL", "A channel to which the engine sends the body"),
    field("flow", "flow", Kind::Text, "NAME", "The flow that does it"),
    field("queue", "queue", Kind::Text, "NAME", "The queue from which an outside worker claims it [default: default]"),
    field("key", "key", Kind::Text, "KEY", "Your name for it; adding it again returns the existing card"),
    field("after", "after", Kind::Cards, "ID", "A card that must be done first"),
    field("always", "always", Kind::Switch, "BOOL", "Run once those have ended or are stuck, however they ended"),
    field("when", "when", Kind::Text, "COMMAND", "Run first: exit 1 with nothing on stderr skips the card; any other failure fails it"),
    field("dir", "dir", Kind::Text, "PATH", "The folder it works in, and that its paths start from [default: the workspace]"),
    field("isolation", "isolation", Kind::Choice(&["worktree"]), "worktree", "Give it its own git worktree and branch"),
    field("inputs", "input", Kind::List, "PATH", "A file, folder or glob that it reads"),
    field("outputs", "output", Kind::List, "PATH", "A file, folder or glob that it must write"),
    field("check", "check", Kind::Text, "COMMAND", "Must exit 0 before the card closes"),
    field("derives_from", "derives-from", Kind::List, "PATH", "A file of this run that its outputs must trace back to"),
    field("review", "review", Kind::Text, "WHO", "Who must approve the result: an agent, or `human`"),
    field("escalate", "escalate", Kind::Text, "AGENT", "The agent that gets the last attempt"),
    field("wake", "wake", Kind::Choice(&["each", "all", "never"]), "WHEN", "When it runs again after adding children: each, all or never"),
    field("priority", "priority", Kind::Whole(i32::MIN as i64, i32::MAX as i64), "N", "Higher goes first [default: 0]"),
    field("max_attempts", "max-attempts", Kind::Whole(1, u16::MAX as i64), "N", "Failures and rescues before it fails for good [default: 3]"),
    field("backoff", "backoff", Kind::Duration, "DURATION", "Delay before the first retry; doubles, up to 10m [default: 5s]"),
    field("timeout", "timeout", Kind::Duration, "DURATION", "Limit for one attempt, in awake time [default: 6h; agents 1h]"),
    field("silence", "silence", Kind::Duration, "DURATION", "Longest time with no output, milestone or heartbeat"),
    field("at", "at", Kind::Moment, "TIME", "Not before this time"),
    field("hold", "hold", Kind::Switch, "BOOL", "Not before `release`"),
    field("locks", "lock", Kind::List, "NAME", "A name that only one card holds at a time"),
    field("env", "env", Kind::Variables, "NAME=VALUE", "An extra variable"),
    field("secrets", "secret", Kind::List, "NAME", "A secret from the settings that it gets as a variable"),
    field("labels", "label", Kind::List, "TAG", "A tag"),
    field("needs", "need", Kind::List, "TAG", "A tag that a worker must have"),
    field("budget", "budget", Kind::Dollars, "USD", "An agent card's limit in dollars"),
    field("shared_memory", "shared-memory", Kind::Switch, "BOOL", "Whether it gets .memory/, and may write to it [default: true]"),
    field("skills", "skill", Kind::List, "NAME", "A skill that its agent gets in full"),
];

/// A card's fields as someone sent them, still to be read by `parse_card` or `edit_card`.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Written(pub Fields);

impl JsonSchema for Written {
    fn schema_name() -> Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let describe = |field: &Field| {
            let mut schema = match field.kind {
                Kind::Text => json!({ "type": ["string", "null"] }),
                Kind::Duration | Kind::Moment => {
                    json!({ "type": ["string", "null"], "examples": ["90s"] })
                }
                Kind::List => {
                    json!({ "type": ["array", "string", "null"], "items": { "type": "string" } })
                }
                Kind::Cards => {
                    json!({ "type": ["array", "string", "integer", "null"], "items": { "type": ["string", "integer"] } })
                }
                Kind::Switch => json!({ "type": ["boolean", "null"] }),
                Kind::Whole(least, most) => {
                    json!({ "type": ["integer", "null"], "minimum": least, "maximum": most })
                }
                Kind::Dollars => json!({ "type": ["number", "null"], "exclusiveMinimum": 0 }),
                Kind::Variables => {
                    json!({ "type": ["object", "null"], "additionalProperties": { "type": "string" } })
                }
                Kind::Choice(choices) => json!({ "enum": choices }),
            };
            schema["description"] = field.help.into();
            (field.name.to_owned(), schema)
        };
        schemars::json_schema!({ "type": "object", "additionalProperties": false, "properties": FIELDS.iter().map(describe).collect::<Fields>() })
    }
}

pub fn parse_card(fields: Fields) -> Result<CardSpec> {
    let mut reader = CardReader::default();
    fields
        .into_iter()
        .try_for_each(|(name, value)| reader.take(&name, value))?;
    reader.card()
}

#[derive(Default)]
struct CardReader(Vec<(&'static str, Value)>);

impl CardReader {
    fn take(&mut self, name: &str, value: Value) -> Result<()> {
        let field = field_named(as_known(name, FIELDS.iter().map(|field| field.name)))?;
        if self.0.iter().any(|(seen, _)| *seen == field.name) {
            return Err(given_twice(field.name));
        }
        self.0.push((
            field.name,
            if value.is_null() {
                value
            } else {
                convert(field.name, field.kind, value)?
            },
        ));
        Ok(())
    }

    fn card(&mut self) -> Result<CardSpec> {
        let mut start = Start::default();
        if let Some((_, Value::String(text))) = self.0.iter_mut().find(|(name, _)| *name == "at") {
            start = Start::parse(text)?;
            *text = start.time.to_string();
        }
        let given = self.0.drain(..).filter(|(_, value)| !value.is_null());
        let mut card = CardSpec::deserialize(MapDeserializer::new(given))
            .map_err(|error: serde_json::Error| Error::invalid(error.to_string()))?;
        card.at_counted_from = start.counted_from;
        card.at_keeps_hour = start.keeps_hour;
        Ok(card)
    }
}

/// `parse_card` straight from JSON, which spares a batch a map for each card.
pub struct Parsed(pub Result<CardSpec>);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(CardReader::default())
    }
}

impl<'de> Visitor<'de> for CardReader {
    type Value = Parsed;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a card's fields")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Parsed, M::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);
        let mut taken = Ok(());
        while let Some((Name(name), value)) = map.next_entry()? {
            taken = taken.and_then(|()| self.take(&name, value));
        }
        Ok(Parsed(taken.and_then(|()| self.card())))
    }
}

fn field_named(name: &str) -> Result<&'static Field> {
    FIELDS
        .iter()
        .find(|field| field.name == name)
        .ok_or_else(|| {
            unknown(
                "field",
                name,
                &FIELDS.iter().map(|field| field.name).collect::<Vec<_>>(),
            )
        })
}

fn given_twice(name: &str) -> Error {
    Error::invalid(format!("`{name}` is given twice"))
}

/// With each name in the letter case of the field, or of the one of `others`, that it is.
pub fn spelled_right(fields: Fields, others: &[&str]) -> Result<Fields> {
    let mut right = Fields::new();
    for (name, value) in fields {
        let name = as_known(
            &name,
            FIELDS
                .iter()
                .map(|field| field.name as &str)
                .chain(others.iter().copied()),
        )
        .to_owned();
        if right.insert(name.clone(), value).is_some() {
            return Err(given_twice(&name));
        }
    }
    Ok(right)
}

/// The card with these fields replaced. `null` puts a field back to its default.
pub fn edit_card(card: &CardSpec, changes: Fields) -> Result<CardSpec> {
    const RIVALS: [&[&str]; 2] = [&["run", "agent", "notify", "queue"], &["body", "body_file"]];
    let mut fields = fields_of(card);
    for group in RIVALS.iter().filter(|group| {
        group
            .iter()
            .any(|name| changes.get(*name).is_some_and(|value| !value.is_null()))
    }) {
        fields.retain(|name, _| !group.contains(&name.as_str()));
    }
    if let Some(time) = card.at {
        let start = Start {
            time,
            counted_from: card.at_counted_from,
            keeps_hour: card.at_keeps_hour,
        };
        fields.insert("at".to_owned(), start.to_string().into());
    }
    fields.extend(changes);
    Ok(CardSpec {
        reviews: card.reviews,
        steps: card.steps.clone(),
        each: card.each.clone(),
        allow_empty: card.allow_empty,
        tasks: card.tasks.clone(),
        ..parse_card(fields)?
    })
}

/// The card with these defaults for the fields that it does not set.
pub fn with_defaults(card: &CardSpec, defaults: &Fields) -> Result<CardSpec> {
    let own = fields_of(card);
    edit_card(
        card,
        defaults
            .iter()
            .filter(|(name, _)| !own.contains_key(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    )
}

/// Those that people write, without what the engine adds.
pub fn fields_of(card: &CardSpec) -> Fields {
    let Value::Object(mut fields) = json!(card) else {
        unreachable!("a card is a JSON object")
    };
    fields.retain(|name, _| FIELDS.iter().any(|field| field.name == name));
    fields
}

/// The value in the one form that a [`CardSpec`] reads. Text may stand for any single value, as it must in a flag.
pub fn normalise(name: &str, value: Value) -> Result<Value> {
    let field = field_named(name)?;
    if value.is_null() {
        return Ok(value);
    }
    convert(name, field.kind, value)
}

pub fn convert(name: &str, kind: Kind, value: Value) -> Result<Value> {
    as_kind(kind, value).map_err(|cause| {
        let error = Error::invalid(format!("`{name}`: {}", cause.message()));
        cause
            .hint()
            .map_or(error.clone(), |hint| error.with_hint(hint))
    })
}

fn as_kind(kind: Kind, value: Value) -> Result<Value> {
    let items = |value| {
        if let Value::Array(items) = value {
            items
        } else {
            vec![value]
        }
        .into_iter()
        .map(text)
    };
    Ok(match kind {
        Kind::Text => text(value)?.into(),
        Kind::List => items(value).collect::<Result<_>>()?,
        Kind::Cards => items(value)
            .map(|card| Ok(json!(CardRef::from(card?.as_str()))))
            .collect::<Result<_>>()?,
        Kind::Switch => match text(value)?.to_lowercase().as_str() {
            "true" | "yes" | "on" => true.into(),
            "false" | "no" | "off" => false.into(),
            other => {
                return Err(Error::invalid(format!(
                    "`{other}` is neither true nor false"
                )));
            }
        },
        Kind::Whole(least, most) => {
            let text = text(value)?;
            let number = text
                .trim()
                .parse()
                .ok()
                .filter(|number| (least..=most).contains(number));
            number
                .ok_or_else(|| {
                    Error::invalid(format!(
                        "`{text}` is not a whole number from {least} to {most}"
                    ))
                })?
                .into()
        }
        Kind::Dollars => {
            let text = text(value)?;
            let dollars = text
                .trim_start_matches('$')
                .parse::<f64>()
                .ok()
                .filter(|dollars| dollars.is_finite());
            dollars
                .ok_or_else(|| Error::invalid(format!("`{text}` is not a number of dollars")))?
                .into()
        }
        Kind::Duration => json!(text(value)?.parse::<Span>()?),
        Kind::Moment => Start::parse(&text(value)?)?.to_string().into(),
        Kind::Variables => match value {
            Value::Object(map) => map
                .into_iter()
                .map(|(name, value)| Ok((name, text(value)?)))
                .collect::<Result<_>>()?,
            other => items(other)
                .map(|pair| assignment(&pair?))
                .collect::<Result<_>>()?,
        },
        Kind::Choice(choices) => match as_known(&text(value)?, choices.iter().copied()) {
            choice if choices.contains(&choice) => choice.into(),
            other => return Err(unknown("value", other, choices)),
        },
    })
}

pub fn assignment(pair: &str) -> Result<(String, String)> {
    let (name, value) = pair
        .split_once('=')
        .ok_or_else(|| Error::invalid(format!("`{pair}` is not NAME=VALUE")))?;
    Ok((name.to_owned(), value.to_owned()))
}

fn text(value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Array(_) => Err(Error::invalid("a list stands where one value should")),
        Value::Object(_) => Err(Error::invalid("a map stands where one value should")),
        Value::Null => Err(Error::invalid("a value is missing")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(fields: Value) -> Result<CardSpec> {
        parse_card(fields.as_object().unwrap().clone())
    }

    #[test]
    fn every_field_of_the_table_reaches_the_card() {
        for field in FIELDS {
            let value = match field.kind {
                Kind::Switch => "true",
                Kind::Duration | Kind::Moment => "5m",
                Kind::Variables => "A=b",
                Kind::Choice(choices) => choices[0],
                _ => "7",
            };
            assert!(
                json!(parse(json!({field.name: value})).unwrap())
                    .get(field.name)
                    .is_some(),
                "{}",
                field.name
            );
        }
    }

    #[test]
    fn mistakes_name_the_field_and_the_way_out() {
        assert_eq!(
            parse(json!({"output": "a"})).unwrap_err().hint(),
            Some("did you mean `outputs`?")
        );
        assert_eq!(
            parse(json!({"timeout": 5})).unwrap_err().message(),
            "`timeout`: `5` is not a duration"
        );
        assert_eq!(
            parse(json!({"run": ["a"]})).unwrap_err().message(),
            "`run`: a list stands where one value should"
        );
    }

    #[test]
    fn an_edit_replaces_the_executor_and_can_clear_a_field() {
        let card = parse(json!({"title": "t", "queue": "q", "labels": "a"})).unwrap();
        let edited = edit_card(
            &card,
            json!({"run": "true", "labels": null})
                .as_object()
                .unwrap()
                .clone(),
        )
        .unwrap();
        assert_eq!(json!(edited), json!({"title": "t", "run": "true"}));
    }
}
