//! Passes a skip on: a card that would read what a skipped card did not write has nothing to do.

use relevo_core::internal::{Dossier, Source, feeds, join_path};
use relevo_core::{CardId, Result};
use relevo_definitions::flows::{reads, writes};

/// An output of a card that this one relies on.
struct Supply {
    card: CardId,
    was_skipped: bool,
    path: String,
}

/// Why there is nothing to do, if this card would read what a skipped card did not write.
pub fn inherited_skip(engine: &impl Source, card: &Dossier) -> Result<Option<String>> {
    let needed = needed_paths(card);
    if needed.is_empty() {
        return Ok(None);
    }
    let supplies = supplies(engine, card)?;
    for path in &needed {
        let mut of_path = supplies.iter().filter(|supply| feeds(&supply.path, path));
        // A folder or a glob that another card did write into still has something in it.
        if let Some(first) = of_path.next()
            && first.was_skipped
            && of_path.all(|other| other.was_skipped)
        {
            return Ok(Some(format!(
                "card {}, which would have written {}, was skipped",
                first.card, first.path
            )));
        }
    }
    Ok(None)
}

/// The paths for which the card relies on others.
fn needed_paths(card: &Dossier) -> Vec<String> {
    let fields = &card.fields;
    // A closing parent relies on its children for its outputs, as another card does for its inputs.
    if card.status.closing {
        let outputs = fields.outputs.iter();
        return outputs
            .map(|path| join_path(fields.dir.as_deref(), path))
            .collect();
    }
    if fields.after.is_empty() || fields.always {
        return Vec::new();
    }
    reads(fields)
}

/// The outputs of the cards that it relies on. If none of those was skipped, they are not looked
/// up.
fn supplies(engine: &impl Source, card: &Dossier) -> Result<Vec<Supply>> {
    let id = card.status.id;
    let is_closing = card.status.closing;
    let suppliers = engine.look(move |state| {
        let cards = if is_closing {
            state.children(id)
        } else {
            state.dependencies(id)
        };
        let statuses: Vec<_> = cards.iter().map(|&other| state.status(other)).collect();
        if statuses.iter().any(|other| other.skipped) {
            statuses
        } else {
            Vec::new()
        }
    })?;
    let mut supplies = Vec::new();
    for supplier in engine.dossiers(suppliers)? {
        for path in writes(&supplier.fields) {
            supplies.push(Supply {
                card: supplier.status.id,
                was_skipped: supplier.status.skipped,
                path,
            });
        }
    }
    Ok(supplies)
}
