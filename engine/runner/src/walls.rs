//! From a plan to its walls. The runner adds what only the harnesses know: where their logins are.

use std::collections::BTreeMap;
use std::path::Path;

use relevo_core::internal::Plan;
use relevo_harness::HarnessKind;
use relevo_walls::{Access, Guard, Section, Site, Walls, logins_in};

use crate::files::{Place, read_body_file};

/// Where a confined process's `relevo` commands reach the engine.
pub const SOCKET_VARIABLE: &str = "RELEVO_SOCKET";

/// All that decides the walls of this plan.
pub fn site_of(plan: &Plan) -> Site {
    let place = Place::new(&plan.workspace, plan.fields.dir.as_deref());
    Site::of(plan, &place.dir)
}

/// What the engine asks before it touches a file for this plan's attempt.
pub fn guard_of(plan: &Plan) -> Guard {
    let mut site = site_of(plan);
    hide_logins(&mut site, None, &BTreeMap::new());
    Guard::new(site)
}

/// The card's body: from its `body_file` if the attempt may read that, and otherwise from the card.
pub fn read_body(plan: &Plan) -> Option<String> {
    let from_file = read_body_file(&plan.workspace, &plan.fields, &guard_of(plan));
    from_file.or_else(|| plan.fields.body.clone())
}

/// The walls of one process, with the parts of the home that its clients need. It gets the login of
/// its own client, and any that the owner has named in `reads`.
pub fn walls_with_clients(
    site: &Site,
    own: Option<HarnessKind>,
    env: &BTreeMap<String, String>,
) -> (Walls, Vec<Section>) {
    let mut site = site.clone();
    hide_logins(&mut site, own, env);
    let walls = site.walls();
    let mut sections = Vec::new();
    for kind in HarnessKind::all() {
        let logins = logins_in(kind.home(), home_of(&site), env);
        let is_granted = logins
            .iter()
            .any(|login| walls.access_to(login) != Access::Hidden);
        if is_granted || is_own(kind, own) {
            sections.extend_from_slice(kind.home());
        }
    }
    (walls, sections)
}

fn hide_logins(site: &mut Site, own: Option<HarnessKind>, env: &BTreeMap<String, String>) {
    for kind in HarnessKind::all() {
        if !is_own(kind, own) {
            let logins = logins_in(kind.home(), home_of(site), env);
            site.confinement.private.extend(logins);
        }
    }
}

fn is_own(kind: HarnessKind, own: Option<HarnessKind>) -> bool {
    own.is_some_and(|own| own.name() == kind.name())
}

fn home_of(site: &Site) -> &Path {
    site.home.as_deref().unwrap_or(Path::new("/nonexistent"))
}
