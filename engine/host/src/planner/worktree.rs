//! Where a card with a worktree of its own works.
//!
//! The worktree is a checkout of the whole repository, inside the store. The card works in the
//! folder of that checkout which corresponds to its own `dir`.

use std::path::{Path, PathBuf};

use relevo_core::CardSpec;
use relevo_core::internal::{Dossier, Worktree, join_path, rebased};
use relevo_definitions::workspace::Workspace;
use relevo_runner::repository_of;

/// How many hex digits of a hash go into the name of a card's branch.
const HASH_DIGITS: usize = 6;

/// The card's fields, with `dir` where its files really are by now.
pub fn as_placed(workspace: &Workspace, card: &Dossier) -> CardSpec {
    let mut fields = card.fields.clone();
    if let Some(tree) = tree_for(workspace, card, &card.fields)
        && tree.path.exists()
    {
        move_into(workspace, &tree, &mut fields);
    }
    fields
}

/// The worktree of the card's latest attempt, if that is isolated. It may not have been made yet.
pub fn own_tree(workspace: &Workspace, card: &Dossier) -> Option<Worktree> {
    tree_for(workspace, card, card.claimed_fields())
}

fn tree_for(workspace: &Workspace, card: &Dossier, fields: &CardSpec) -> Option<Worktree> {
    fields.isolation.as_ref()?;
    let source = source_of(workspace, fields);
    Some(Worktree {
        path: workspace
            .store
            .join("worktrees")
            .join(card.status.id.to_string()),
        branch: branch_name(workspace, card, repository_of(&source)),
        source,
        ..Worktree::default()
    })
}

/// The folder that the card would work in without isolation.
pub(super) fn source_of(workspace: &Workspace, fields: &CardSpec) -> PathBuf {
    let source = workspace
        .root
        .join(fields.dir.as_deref().unwrap_or_default());
    // If the folder is missing or in no repository, making the worktree reports that.
    source.canonicalize().unwrap_or(source)
}

/// Has the card work in this tree. Its paths that lead out of the repository keep their meaning.
pub(super) fn move_into(workspace: &Workspace, tree: &Worktree, fields: &mut CardSpec) {
    let repository = repository_of(&tree.source);
    let folder = folder_in_checkout(workspace, &tree.source, repository, &tree.path);
    let from_workspace = folder.strip_prefix(&workspace.root).unwrap_or(&folder);
    fields.dir = Some(join_path(None, &from_workspace.to_string_lossy()));

    let source = tree.source.to_string_lossy();
    let in_checkout = |path: &str| join_path(Some(&source), path);
    // What is hidden in the worktree must not be left open in the owner's checkout.
    let hidden = fields
        .reads
        .iter()
        .filter_map(|path| path.strip_prefix('!'));
    let hidden = hidden.filter(|path| !path.starts_with(['/', '~']));
    let also_hidden: Vec<_> = hidden
        .map(|path| format!("!{}", in_checkout(path)))
        .collect();
    fields.reads.extend(also_hidden);

    let lists = [&mut fields.inputs, &mut fields.reads, &mut fields.writes];
    for path in lists
        .into_iter()
        .flatten()
        .chain(&mut fields.body_file)
        .chain(fields.env.get_mut("RELEVO_ITEM"))
    {
        let whole = in_checkout(path);
        if path.starts_with("..") && !Path::new(&whole).starts_with(repository) {
            *path = whole;
        }
    }
}

/// The folder that is to `checkout` what `source` is to `repository`.
fn folder_in_checkout(
    workspace: &Workspace,
    source: &Path,
    repository: &Path,
    checkout: &Path,
) -> PathBuf {
    let folder = checkout.join(source.strip_prefix(repository).unwrap_or(repository));
    if !checkout.exists() || folder.exists() {
        return folder;
    }
    // The workspace may have been renamed within the repository since the card's branch began.
    for former_root in workspace.former_roots() {
        let former_source = rebased(source, &workspace.root, &former_root);
        if let Ok(relative) = former_source.strip_prefix(repository)
            && checkout.join(relative).exists()
        {
            return checkout.join(relative);
        }
    }
    folder
}

/// The branch has a folder to itself, since that is what the walls can make writable.
fn branch_name(workspace: &Workspace, card: &Dossier, repository: &Path) -> String {
    // A hash of its uuid tells it from a card of another board, or from before a restore, with its number.
    let hash = blake3::hash(card.uuid.as_bytes()).to_hex();
    let in_earlier_name = card
        .work()
        .and_then(|work| work.branch.split(['/', '-']).nth(2));
    let branch = format!(
        "relevo/{}-{}",
        card.status.id,
        in_earlier_name.unwrap_or(&hash[..HASH_DIGITS])
    );

    // A copy of the workspace has the same uuids, and shares a repository that lies outside it.
    if !repository.starts_with(&workspace.root)
        && let Some(mark) = workspace.copy_mark()
    {
        return format!("{branch}-{mark}/work");
    }
    format!("{branch}/work")
}
