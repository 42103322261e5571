//! Pieces of Markdown that are safe to make from a card's text.

const MOST_LISTED: usize = 50;

/// Text that makes no link, image, tag, HTML or code block, any of which a plugin might act on.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '#' | '~' | '$' | '%' => {
                escaped.push('\\');
                escaped.push(c);
            }
            _ if c.is_control() && c != '\t' => escaped.push(' '),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A block quote of the escaped text.
pub fn quote(text: &str) -> String {
    let quote_line = |line| format!("> {}", escape(line)).trim_end().to_owned();
    let lines: Vec<_> = text.trim().lines().map(quote_line).collect();
    lines.join("\n")
}

/// A quote that Obsidian shows as a box. `style` chooses its colour and its icon.
pub fn callout(style: &str, title: &str, text: &str) -> String {
    format!("> [!{style}] {title}\n{}", quote(text))
}

/// An indented code block, which unlike a fenced one cannot be ended by its own text.
pub fn code_block(code: &str) -> String {
    format!("    {}", code.trim_end().replace('\n', "\n    "))
}

/// A link to a file. `to_workspace` leads from the note to where a relative path starts.
pub fn file_link(path: &str, to_workspace: &str) -> String {
    let start = if path.starts_with('/') {
        "file://"
    } else {
        to_workspace
    };
    let mut target = start.to_owned();
    for c in path.chars() {
        if c.is_ascii() && !c.is_alphanumeric() && !"/._-".contains(c) {
            target += &format!("%{:02X}", u32::from(c));
        } else {
            target.push(c);
        }
    }
    format!("[{}]({target})", escape(path))
}

/// A list under a heading, unless it is empty. Of a long list, the last items are shown.
pub fn section(title: &str, items: &[String]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    let mut text = format!("## {title}\n");
    let left_out = items.len().saturating_sub(MOST_LISTED);
    if left_out > 0 {
        text += &format!("\n- ({left_out} more)");
    }
    for item in &items[left_out..] {
        text += &format!("\n- {item}");
    }
    Some(text)
}
