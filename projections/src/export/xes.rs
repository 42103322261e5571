//! IEEE 1849 XES: a trace for each card, and one called `board` for the events that have none.
//!
//! The events arrive card by card, so a trace ends when an event of another card comes.

use std::io::{self, Write};

use super::row::Row;
use super::sink::{Sink, as_text};

const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849-2016" xmlns="http://www.xes-standard.org/">
<extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
<extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
<extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
<classifier name="Activity" keys="concept:name"/>"#;

pub struct Xes<W> {
    open_trace: Option<Trace>,
    out: W,
}

/// Whose events a trace holds.
#[derive(Clone, Copy, PartialEq)]
enum Trace {
    Card(u64),
    Board,
}

impl<W: Write> Xes<W> {
    /// Writes the start of the document.
    pub fn new(mut out: W) -> io::Result<Self> {
        writeln!(out, "{OPENING}")?;
        Ok(Self {
            open_trace: None,
            out,
        })
    }

    /// The trace gets the card's fields if its first event has them.
    fn begin_trace(&mut self, trace: Trace, first_event: &Row) -> io::Result<()> {
        self.open_trace = Some(trace);
        let name = match trace {
            Trace::Card(id) => format!("card-{id}"),
            Trace::Board => "board".to_owned(),
        };
        write!(self.out, "<trace>")?;
        write!(self.out, r#"<string key="concept:name" value="{name}"/>"#)?;
        for field in ["title", "key", "agent", "flow"] {
            self.attribute("string", field, first_event.at(&["fields", field]))?;
        }
        self.attribute("int", "parent", first_event.at(&["parent"]))
    }

    fn end_trace(&mut self) -> io::Result<()> {
        if self.open_trace.take().is_some() {
            writeln!(self.out, "</trace>")?;
        }
        Ok(())
    }

    fn attribute(&mut self, kind: &str, key: &str, value: Option<&str>) -> io::Result<()> {
        let Some(value) = value else {
            return Ok(());
        };
        let value = escape(&as_text(value));
        write!(self.out, r#"<{kind} key="{key}" value="{value}"/>"#)
    }
}

impl<W: Write> Sink for Xes<W> {
    fn write_row(&mut self, event: &str) -> io::Result<()> {
        let event = &Row::parse(event)?;
        let trace = match event.at(&["card"]) {
            Some(card) => Trace::Card(serde_json::from_str(card)?),
            None => Trace::Board,
        };
        if self.open_trace != Some(trace) {
            self.end_trace()?;
            self.begin_trace(trace, event)?;
        }
        write!(self.out, "\n<event>")?;
        self.attribute("string", "concept:name", event.at(&["kind"]))?;
        self.attribute("date", "time:timestamp", event.at(&["time"]))?;
        self.attribute("string", "org:resource", event.at(&["actor"]))?;
        self.attribute("int", "seq", event.at(&["seq"]))?;
        self.attribute("int", "attempt", event.at(&["attempt"]))?;
        self.attribute("string", "reason", event.at(&["reason", "code"]))?;
        write!(self.out, "</event>")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.end_trace()?;
        writeln!(self.out, "</log>")?;
        self.out.flush()
    }
}

/// Makes text fit for the value of an XML attribute.
pub fn escape(text: &str) -> String {
    // Nearly every value is plain, and copying it whole is faster.
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"<>&\"".contains(&byte);
    if text.bytes().all(is_plain) {
        return text.to_owned();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => {
                escaped += &format!("&#{};", u32::from(c))
            }
            // XML cannot hold these at all.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}
