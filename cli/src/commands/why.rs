use relevo_core::{Result, Why};

use super::Context;
use crate::output::print;
use relevo_protocol::client::card_route;

pub fn run(context: &Context, card: &str) -> Result<()> {
    context.show(
        context.client()?.get(&card_route(card, "/why"), ())?,
        |why: Why| print(in_words(&why)),
    );
    Ok(())
}

pub fn in_words(why: &Why) -> String {
    let mut lines = vec![format!("card {} ({}) is {}", why.id, why.title, why.state)];
    if let Some(reason) = &why.reason {
        lines.push(format!("  {reason}"));
        if why.chain.len() > 1 {
            lines.push(format!(
                "  through cards {}",
                why.chain
                    .iter()
                    .map(|link| link.id.to_string())
                    .collect::<Vec<_>>()
                    .join(" -> ")
            ));
        }
        lines.extend(reason.hint.iter().map(|hint| format!("hint: {hint}")));
    }
    lines.join("\n")
}
