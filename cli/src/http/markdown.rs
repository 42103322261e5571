//! A Markdown text as pieces from which the web board builds elements, so that it never handles markup.

use pulldown_cmark::{Event, Options, Parser, Tag};
use schemars::JsonSchema;
use serde::Serialize;

/// One step through a document.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Piece {
    /// The start of an element.
    Open {
        tag: &'static str,
        /// Where a link leads, or the number that a list starts at.
        value: Option<String>,
    },
    Text {
        text: String,
    },
    /// The end of the latest element that is open.
    Close,
}

/// HTML in the text stays text, and a picture becomes a link, since loading it would tell its host.
pub fn pieces_of(text: &str) -> Vec<Piece> {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let open = |tag| Piece::Open { tag, value: None };
    let plain = |text: &str| Piece::Text {
        text: text.to_owned(),
    };
    let mut pieces = Vec::new();
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(tag) => pieces.push(opening(tag)),
            Event::End(_) => pieces.push(Piece::Close),
            Event::Code(code) => pieces.extend([open("code"), plain(&code), Piece::Close]),
            Event::SoftBreak | Event::HardBreak => pieces.extend([open("br"), Piece::Close]),
            Event::Rule => pieces.extend([open("hr"), Piece::Close]),
            Event::TaskListMarker(is_done) => {
                pieces.push(plain(if is_done { "☑ " } else { "☐ " }))
            }
            Event::Text(text)
            | Event::Html(text)
            | Event::InlineHtml(text)
            | Event::InlineMath(text)
            | Event::DisplayMath(text)
            | Event::FootnoteReference(text) => pieces.push(plain(&text)),
        }
    }
    pieces
}

fn opening(tag: Tag) -> Piece {
    let (tag, value) = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
            ("a", Some(dest_url.to_string()))
        }
        Tag::List(Some(start)) => ("ol", Some(start.to_string())),
        Tag::List(None) => ("ul", None),
        Tag::Item => ("li", None),
        // The page's own headings take the first two levels.
        Tag::Heading { level, .. } => (["h3", "h4", "h5", "h6"][(level as usize - 1).min(3)], None),
        Tag::Paragraph => ("p", None),
        Tag::BlockQuote(_) => ("blockquote", None),
        Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::MetadataBlock(_) => ("pre", None),
        Tag::Table(_) => ("table", None),
        Tag::TableHead | Tag::TableRow => ("tr", None),
        Tag::TableCell => ("td", None),
        Tag::Emphasis => ("em", None),
        Tag::Strong => ("strong", None),
        Tag::Strikethrough => ("del", None),
        _ => ("span", None),
    };
    Piece::Open { tag, value }
}
