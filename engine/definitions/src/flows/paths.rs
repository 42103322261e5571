//! The files that a card and the steps under it name. Each is a path or a glob from the workspace.

use relevo_core::CardSpec;
use relevo_core::internal::join_path;

use super::expansion::for_any_item;

/// What a card and the steps under it write.
pub fn writes(card: &CardSpec) -> Vec<String> {
    collect(card, |card| card.outputs.iter().collect())
}

/// What a card and the steps under it read.
pub fn reads(card: &CardSpec) -> Vec<String> {
    collect(card, |card| {
        card.inputs
            .iter()
            .chain(&card.body_file)
            .chain(&card.each)
            .collect()
    })
}

fn collect(card: &CardSpec, own_paths: fn(&CardSpec) -> Vec<&String>) -> Vec<String> {
    let mut paths = Vec::new();
    for path in own_paths(card) {
        paths.push(join_path(card.dir.as_deref(), path));
    }
    for step in &card.steps {
        for path in collect(step, own_paths) {
            paths.push(match &card.each {
                Some(each) => for_any_item(&path, each),
                None => path,
            });
        }
    }
    paths
}
