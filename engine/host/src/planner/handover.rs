//! How a card with no worktree reads what the cards before it wrote in theirs.
//!
//! Nothing is copied over the owner's files. The card's paths are pointed into those worktrees.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use relevo_core::internal::{Dossier, Source, covers, join_path, rebased, with_item_escaped};
use relevo_core::{CardSpec, Result};
use relevo_definitions::workspace::Workspace;
use relevo_runner::{Place, describe_file, repository_of};

use super::kin::Kin;
use super::worktree::own_tree;

/// The files of which earlier cards have left a later version than the owner has.
pub struct Handover<'a> {
    workspace: &'a Workspace,
    /// By the full path of the owner's version, which need not exist.
    suppliers: BTreeMap<String, Supplier>,
}

/// The worktree that has the later version of a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Supplier {
    tree: PathBuf,
    repository: PathBuf,
}

impl Supplier {
    fn version_of(&self, owners: &Path) -> PathBuf {
        rebased(owners, &self.repository, &self.tree)
    }
}

impl<'a> Handover<'a> {
    /// What the cards before this one have left.
    pub fn to(engine: &impl Source, workspace: &'a Workspace, card: &Dossier) -> Result<Self> {
        Ok(Self::from_kin(workspace, &Kin::of(engine, card)?))
    }

    pub(super) fn from_kin(workspace: &'a Workspace, kin: &Kin) -> Self {
        let mut suppliers = BTreeMap::new();
        for card in kin.earlier() {
            let Some(tree) = own_tree(workspace, card) else {
                continue;
            };
            // A worktree is cleaned up only once its work is on a branch of the owner's.
            if !tree.path.exists() {
                continue;
            }
            let supplier = Supplier {
                repository: repository_of(&tree.source).to_owned(),
                tree: tree.path,
            };
            for file in card.files_on_branch() {
                suppliers.insert(as_text(&supplier.repository.join(file)), supplier.clone());
            }
        }
        Self {
            workspace,
            suppliers,
        }
    }

    /// Points the card's inputs at the later versions, and lets it read those. Returns the inputs
    /// that this has changed, as the card named them.
    pub fn redirect(&self, fields: &mut CardSpec) -> Vec<String> {
        // A run only passes its item on, to steps that each ask for themselves.
        if self.suppliers.is_empty() || !fields.steps.is_empty() {
            return Vec::new();
        }

        let card = fields.clone();
        let mut redirected = Vec::new();
        for declared in card
            .inputs
            .iter()
            .chain(&card.body_file)
            .map(String::as_str)
            .chain(card.item())
        {
            let places = self.places_of(&card, declared);
            if !places.is_empty() {
                redirected.push(declared.to_owned());
                fields.reads.extend(places);
            }
        }

        fields.inputs = card
            .inputs
            .iter()
            .flat_map(|input| self.replacements_of(&card, input))
            .collect();
        for file in fields
            .body_file
            .iter_mut()
            .chain(fields.env.get_mut("RELEVO_ITEM"))
        {
            if let Some(later) = self.places_of(&card, file).pop() {
                *file = later;
            }
        }
        redirected
    }

    /// The file or folder that a path of the card's stands for, in each worktree that has changed it.
    fn places_of(&self, card: &CardSpec, declared: &str) -> Vec<String> {
        let top = PathBuf::from(as_text(
            &Place::of(&self.workspace.root, card).extent(declared).top,
        ));
        let suppliers = BTreeSet::from_iter(self.later_versions(card, declared).into_values());
        suppliers
            .iter()
            .map(|supplier| as_text(&supplier.version_of(&top)))
            .collect()
    }

    /// A glob, or a folder that several cards have changed, becomes a list of files.
    fn replacements_of(&self, card: &CardSpec, input: &str) -> Vec<String> {
        let places = self.places_of(card, input);
        match places.len() {
            0 => vec![input.to_owned()],
            1 if !Place::of(&self.workspace.root, card).is_pattern(input) => places,
            _ => self.listing(card, input).into_values().collect(),
        }
    }

    /// The files at a path of the card's once the earlier work is counted: each as the card would
    /// spell it, with the path of its latest version.
    pub fn listing(&self, card: &CardSpec, declared: &str) -> BTreeMap<String, String> {
        let place = Place::of(&self.workspace.root, card);
        let owners = place.files(declared);
        let mut files: BTreeMap<_, _> = owners
            .iter()
            .map(|file| (place.spelled(file), place.spelled(file)))
            .collect();
        for (path, supplier) in self.later_versions(card, declared) {
            let later = supplier.version_of(path);
            if later.is_file() {
                files.insert(place.spelled(path), as_text(&later));
            } else {
                files.remove(&place.spelled(path));
            }
        }
        files
    }

    /// Whether any earlier card has changed any file.
    pub fn is_empty(&self) -> bool {
        self.suppliers.is_empty()
    }

    fn later_versions(&self, card: &CardSpec, declared: &str) -> BTreeMap<&Path, &Supplier> {
        let root = &self.workspace.root;
        let folder = as_text(&Place::of(root, card).dir);
        let wanted = join_path(Some(&folder), &with_item_escaped(declared, card.item()));
        let as_named = join_path(Some(&folder), declared);
        let hash_of = |file: &Path| describe_file(root, &as_text(file)).map(|file| file.hash);
        let named = self
            .suppliers
            .iter()
            .filter(|(path, _)| **path == as_named || covers(&wanted, path));
        named
            .map(|(path, supplier)| (Path::new(path), supplier))
            .filter(|(path, supplier)| hash_of(path) != hash_of(&supplier.version_of(path)))
            .collect()
    }
}

fn as_text(path: &Path) -> String {
    join_path(None, &path.to_string_lossy())
}
