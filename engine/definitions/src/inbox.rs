//! Reads a note that asks for a card.
//!
//! The front matter gives the card's fields, and the rest is its body. Unless a field gives the
//! title, it is the heading that the note begins with, or else the file's name.

use relevo_core::{CardSpec, Error, Result};

use crate::document::Document;
use crate::fields::{FIELDS, Fields, normalise, parse_card};
use crate::library::stem;
use crate::markdown::Outline;
use crate::names::as_known;
use crate::properties::is_note_property;

/// The card that the note in `file` asks for.
pub fn parse_note(file: &str, text: &str) -> Result<CardSpec> {
    let mut fields = Fields::new();
    let mut body = text.trim();
    if let Some(document) = Document::split(file, text)? {
        fields = card_fields(&document)?;
        body = document.body;
    }
    if !fields.contains_key("title") {
        let mut title = stem(file);
        if let Some(heading) = Outline::of(body).title() {
            title = heading.title.to_owned();
            body = body[heading.range.end..].trim();
        }
        fields.insert("title".to_owned(), title.into());
    }
    if !body.is_empty() {
        if fields.contains_key("body") {
            return Err(Error::invalid("the note has both a `body` and text of its own").at(file));
        }
        fields.insert("body".to_owned(), body.into());
    }
    parse_card(fields).map_err(|error| error.at(file))
}

fn card_fields(document: &Document) -> Result<Fields> {
    let mut fields = Fields::new();
    for (key, value) in document.fields()? {
        let lowered = key.to_lowercase();
        let name = if lowered == "tags" {
            "labels"
        } else if is_note_property(&key) || value.is_null() {
            continue;
        } else {
            as_known(&lowered, FIELDS.iter().map(|field| field.name))
        };
        let value =
            normalise(name, value).map_err(|error| error.at(document.place(&[&key], None)))?;
        fields.insert(name.to_owned(), value);
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use super::parse_note;

    #[test]
    fn the_title_is_the_heading_that_the_note_begins_with_or_else_its_name() {
        for (text, title, body) in [
            ("# Fix `<a>` in C#\n\nSoon", "Fix `<a>` in C#", "Soon"),
            ("---\ntags: [a]\n---\n\n# Año\nSoon", "Año", "Soon"),
            ("---\ntitle: Given\n---\n# Kept", "Given", "# Kept"),
            ("#urgent call", "name", "#urgent call"),
            ("```\n# shell\n```", "name", "```\n# shell\n```"),
        ] {
            let card = parse_note("inbox/name.md", text).unwrap();
            assert_eq!(card.title, title);
            assert_eq!(card.body.as_deref(), Some(body));
        }
    }
}
