//! IEEE 1849 XES: a trace for each card, and one called `board` for the events that have none.

use std::io;
use std::io::Write;

use serde_json::Value;

use super::Sink;
use super::columns::text;

const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<log xes.version="1849-2016" xmlns="http://www.xes-standard.org/">
<extension name="Concept" prefix="concept" uri="http://www.xes-standard.org/concept.xesext"/>
<extension name="Time" prefix="time" uri="http://www.xes-standard.org/time.xesext"/>
<extension name="Organizational" prefix="org" uri="http://www.xes-standard.org/org.xesext"/>
<classifier name="Activity" keys="concept:name"/>"#;

pub struct Xes<W> {
    /// The card whose trace is open.
    trace: Option<Option<u64>>,
    out: W,
}

impl<W: Write> Xes<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        writeln!(out, "{OPENING}").map(|()| Self { trace: None, out })
    }

    fn attributes(&mut self, attributes: &[(&str, &str, &Value)]) -> io::Result<()> {
        let mut present = attributes.iter().filter(|(.., value)| !value.is_null());
        present.try_for_each(|(kind, key, value)| {
            write!(
                self.out,
                r#"<{kind} key="{key}" value="{}"/>"#,
                escaped(&text(value))
            )
        })
    }

    fn close_trace(&mut self) -> io::Result<()> {
        self.trace
            .take()
            .map_or(Ok(()), |_| writeln!(self.out, "</trace>"))
    }
}

impl<W: Write> Sink for Xes<W> {
    fn row(&mut self, event: &Value) -> io::Result<()> {
        let (card, fields) = (event["card"].as_u64(), &event["fields"]);
        if self.trace != Some(card) {
            self.close_trace()?;
            self.trace = Some(card);
            let name = card
                .map_or_else(|| "board".to_owned(), |card| format!("card-{card}"))
                .into();
            write!(self.out, "<trace>")?;
            self.attributes(&[
                ("string", "concept:name", &name),
                ("string", "title", &fields["title"]),
                ("string", "key", &fields["key"]),
                ("string", "agent", &fields["agent"]),
                ("string", "flow", &fields["flow"]),
                ("int", "parent", &event["parent"]),
            ])?;
        }
        write!(self.out, "\n<event>")?;
        self.attributes(&[
            ("string", "concept:name", &event["kind"]),
            ("date", "time:timestamp", &event["time"]),
            ("string", "org:resource", &event["actor"]),
            ("int", "seq", &event["seq"]),
            ("int", "attempt", &event["attempt"]),
            ("string", "reason", &event["reason"]["code"]),
        ])?;
        write!(self.out, "</event>")
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.close_trace()?;
        writeln!(self.out, "</log>")?;
        self.out.flush()
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => format!("&#{};", c as u32),
        // XML cannot hold these at all.
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER.to_string(),
        _ => c.to_string(),
    };
    if text
        .bytes()
        .all(|byte| (b' '..=b'~').contains(&byte) && !b"<>&\"".contains(&byte))
    {
        text.to_owned()
    } else {
        text.chars().map(escape).collect()
    }
}
