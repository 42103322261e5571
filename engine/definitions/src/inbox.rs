//! A note that asks for a card.

use relevo_core::{CardSpec, Error, Result};

use crate::document::Document;
use crate::fields::{FIELDS, Fields, normalise, parse_card};
use crate::library::stem;
use crate::names::as_known;

/// Obsidian's own properties, which say nothing about the card.
const IGNORED: [&str; 5] = ["aliases", "cssclasses", "created", "modified", "updated"];

/// Front matter gives its fields, and the rest is its body. Its title is the first heading, or else the file's name.
pub fn parse_note(file: &str, text: &str) -> Result<CardSpec> {
    let (mut fields, mut body) = (Fields::new(), text.trim());
    if let Some(document) = Document::split(file, text)? {
        for (key, value) in document.fields()? {
            let name = match key.to_lowercase() {
                name if name == "tags" => "labels".to_owned(),
                name if IGNORED.contains(&name.as_str()) || value.is_null() => continue,
                name => as_known(&name, FIELDS.iter().map(|field| field.name as &str)).to_owned(),
            };
            let value =
                normalise(&name, value).map_err(|error| error.at(document.place(&[&key], None)))?;
            fields.insert(name, value);
        }
        body = document.body;
    }
    if !fields.contains_key("title") {
        let heading = body
            .strip_prefix("# ")
            .map(|rest| rest.split_once('\n').unwrap_or((rest, "")));
        fields.insert(
            "title".to_owned(),
            heading
                .map_or_else(|| stem(file), |(title, _)| title.trim().to_owned())
                .into(),
        );
        body = heading.map_or(body, |(_, rest)| rest.trim());
    }
    if !body.is_empty() && fields.insert("body".to_owned(), body.into()).is_some() {
        return Err(Error::invalid("the note has both a `body` and text of its own").at(file));
    }
    parse_card(fields).map_err(|error| error.at(file))
}
