//! The engine's own dealings with a card's files.
//!
//! The engine has all of the owner's rights. If it followed a link that an agent had made, it would
//! read or write for the agent what the walls keep from it.

use std::cell::OnceCell;
use std::fs::File;
use std::io;
use std::path::Path;

use relevo_core::internal::Step;
use rustix::fs::{Mode, OFlags};

use crate::links::{path_of, real};
use crate::policy::Site;
use crate::table::{Access, Walls};

/// Answers for one attempt. Confined work is held to its walls in everything. For the owner's own
/// commands, only a path through a link that an agent could have made is.
pub struct Guard {
    site: Site,
    /// Built when first needed, which for most commands is never.
    walls: OnceCell<Walls>,
}

impl Guard {
    /// It does not look at the disk yet.
    pub fn new(site: Site) -> Self {
        Self {
            site,
            walls: OnceCell::new(),
        }
    }

    /// What it was made from.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The attempt's walls, as they were when first asked for.
    pub fn walls(&self) -> &Walls {
        self.walls.get_or_init(|| self.site.walls())
    }

    /// Opens a file for reading. The open file is what is judged, so a link that changes meanwhile
    /// gains nothing.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        // A pipe in a file's place must not block the engine.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let opened = path_of(&file)?;
        if self.applies_to(path, &opened) && self.is_secret(&opened) {
            return Err(forbidden(path, &opened, "read"));
        }
        Ok(file)
    }

    /// The whole content of a file.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut content = Vec::new();
        io::Read::read_to_end(&mut self.open(path)?, &mut content)?;
        Ok(content)
    }

    /// Whether [`Self::open`] would refuse it.
    pub fn hides(&self, path: &Path) -> bool {
        // A path that leads nowhere hides nothing.
        path.canonicalize()
            .is_ok_and(|target| self.applies_to(path, &target) && self.is_secret(&target))
    }

    /// Call it before writing a file with content that the attempt chose.
    pub fn require_writable(&self, path: &Path) -> io::Result<()> {
        let target = real(path);
        if self.applies_to(path, &target) && self.walls().rule_for(&target) != Access::Write {
            return Err(forbidden(path, &target, "write"));
        }
        Ok(())
    }

    /// The same where the engine chooses the path, so that only a link could lead it astray.
    pub fn require_no_link_out(&self, path: &Path) -> io::Result<()> {
        if self.walls().has_agents_link(path) {
            return self.require_writable(path);
        }
        Ok(())
    }

    fn applies_to(&self, path: &Path, target: &Path) -> bool {
        self.site.confinement.holds(Step::Work)
            || (path != target && self.walls().has_agents_link(path))
    }

    /// The engine's own environment is among the files in `/proc`.
    fn is_secret(&self, target: &Path) -> bool {
        target.starts_with("/proc") || self.walls().rule_for(target) == Access::Hidden
    }
}

fn forbidden(path: &Path, target: &Path, verb: &str) -> io::Error {
    let cause = if path == target {
        format!("agents may not {verb} it")
    } else {
        format!(
            "it leads to {}, which agents may not {verb}",
            target.display()
        )
    };
    let message = format!("{cause}; `{verb}s` in a profile, flow or card can allow that");
    io::Error::new(io::ErrorKind::PermissionDenied, message)
}
