//! What a run would do, before it starts: as a table, or as a Mermaid flowchart.
//!
//! A step with `each` has one step under it, the template for every item. Both forms show the two
//! as one.

use relevo_core::CardSpec;

use super::table::Table;

/// A row for each card, indented under its parent.
pub fn plan_table(run: &CardSpec) -> Table {
    let mut table = Table::new(&["STEP", "BY", "AFTER", "READS", "WRITES"], 1);
    add_rows(&mut table, run, 0);
    table
}

fn add_rows(table: &mut Table, card: &CardSpec, depth: usize) {
    let name = card.key.as_ref().unwrap_or(&card.title);
    let work = match card.steps.first() {
        Some(template) if card.each.is_some() => template,
        _ => card,
    };
    let after: Vec<_> = card.after.iter().map(ToString::to_string).collect();
    table.row([
        format!("{}{name}", "  ".repeat(depth)),
        done_by(card),
        after.join(", "),
        work.inputs.join(", "),
        work.outputs.join(", "),
    ]);
    for step in &work.steps {
        add_rows(table, step, depth + 1);
    }
}

fn done_by(card: &CardSpec) -> String {
    match (&card.each, card.steps.first()) {
        (Some(each), Some(template)) => format!("{} for each {each}", done_by(template)),
        _ => card.executor().to_string(),
    }
}

/// A Mermaid flowchart of one run or several.
pub struct Flowchart {
    lines: Vec<String>,
}

impl Flowchart {
    /// An empty chart, laid out from the top down.
    pub fn new() -> Self {
        Self {
            lines: vec!["flowchart TD".to_owned()],
        }
    }

    /// Adds a card: a node, or a box around its steps. No other card may have this `id`.
    pub fn draw(&mut self, card: &CardSpec, id: &str) {
        let label = label_of(card);
        if card.steps.is_empty() || card.each.is_some() {
            self.lines.push(format!("  {id}[\"{label}\"]"));
            return;
        }
        self.lines.push(format!("  subgraph {id}[\"{label}\"]"));
        for (index, step) in card.steps.iter().enumerate() {
            self.draw(step, &format!("{id}s{index}"));
        }
        for (index, step) in card.steps.iter().enumerate() {
            for dependency in &step.after {
                let key = Some(dependency.to_string());
                if let Some(earlier) = card.steps.iter().position(|other| other.key == key) {
                    self.lines
                        .push(format!("  {id}s{earlier} --> {id}s{index}"));
                }
            }
        }
        self.lines.push("  end".to_owned());
    }

    /// The chart's text.
    pub fn finish(self) -> String {
        self.lines.join("\n")
    }
}

/// Whatever Mermaid could take for syntax is written as an entity code.
fn label_of(card: &CardSpec) -> String {
    let name = card.key.as_ref().or(card.flow.as_ref());
    let text = format!("{} ({})", name.unwrap_or(&card.title), done_by(card));
    let mut label = String::new();
    for character in text.chars() {
        if character.is_alphanumeric() || " -_.:()/".contains(character) {
            label.push(character);
        } else {
            label += &format!("#{};", u32::from(character));
        }
    }
    label
}
