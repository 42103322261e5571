//! Cards, as several commands show them.

use relevo_core::{Card, Outcome, Why};
use relevo_host::wording::one_line;

use super::table::Table;

/// The card's state, or the more telling `stuck` or `skipped`.
pub fn state_word(card: &Card) -> String {
    if card.stuck {
        "stuck".to_owned()
    } else if matches!(card.outcome, Some(Outcome::Skipped)) {
        "skipped".to_owned()
    } else {
        card.state.to_string()
    }
}

/// One line on where the card stands, like `card 3 is blocked: it awaits review`.
pub fn standing(card: &Card) -> String {
    let mut line = format!("card {} is {}", card.id, state_word(card));
    if let Some(reason) = &card.reason {
        line += &format!(": {}", reason.message);
    }
    one_line(&line)
}

/// A row for each card.
pub fn card_table(cards: &[Card]) -> Table {
    let mut table = Table::new(&["ID", "STATE", "TRIES", "TITLE", "WHY"], 3);
    for card in cards {
        table.row([
            card.id.to_string(),
            state_word(card),
            card.attempts.to_string(),
            card.fields.title.clone(),
            remark(card).to_owned(),
        ]);
    }
    table
}

/// The one thing that is most worth saying about a card.
fn remark(card: &Card) -> &str {
    if let Some(reason) = &card.reason {
        &reason.message
    } else if card.outdated {
        "outdated: its work, or work that it was built on, was undone or done again"
    } else {
        card.summary.as_deref().unwrap_or_default()
    }
}

/// A few lines on where a card stands, why, and what to do next.
pub fn explanation(why: &Why) -> String {
    let title = one_line(&why.title);
    let mut text = format!("card {} ({title}) is {}", why.id, why.state);
    let Some(reason) = &why.reason else {
        return text;
    };
    text += &format!("\n  {reason}");
    if why.chain.len() > 1 {
        let ids: Vec<_> = why.chain.iter().map(|link| link.id.to_string()).collect();
        text += &format!("\n  through cards {}", ids.join(" -> "));
    }
    if let Some(hint) = &reason.hint {
        text += &format!("\nhint: {hint}");
    }
    text
}
