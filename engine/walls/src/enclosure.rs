//! Walls that are standing: a room, a private home, and the system's hold on the processes inside.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

use crate::home::{Home, HomeFile, Section, Sources};
use crate::links::real;
use crate::policy::Site;
use crate::room::{Room, all_rooms};
use crate::system::{Sandbox, Start, Streams};
use crate::table::{Access, Walls};

/// The folder in an attempt's own in which its client's sessions are kept.
pub const SESSIONS: &str = "sessions";

/// What the process inside needs beyond its card's walls.
pub struct Occupant<'a> {
    /// The attempt's own folder in the store, which it may read.
    pub attempt_folder: &'a Path,
    /// Its variables. Those that name the home or a part of it are changed.
    pub env: BTreeMap<String, String>,
    /// The parts of the home that its client uses.
    pub clients: &'a [Section],
    /// Files to put in its home.
    pub home_files: &'a [HomeFile],
    /// Variables for the program that builds the sandbox, which runs outside it.
    pub outer_env: BTreeMap<String, String>,
}

/// Dropping it takes the walls down, so every process inside must have ended by then.
pub struct Enclosure {
    // The order is that of taking down: the logins are removed before their room is given up.
    sandbox: Sandbox,
    home: Home,
    room: Room,
    env: BTreeMap<String, String>,
    outer_env: BTreeMap<String, String>,
}

impl Enclosure {
    /// `walls` are those of `site`, with whatever the caller has made of them.
    pub fn raise(site: &Site, mut walls: Walls, occupant: Occupant) -> io::Result<Self> {
        let room = Room::take()?;
        let store = site.store();
        let program = &site.confinement.program;
        let mut env = occupant.env;
        let sources = Sources {
            owners_home: site.home.as_deref().unwrap_or(Path::new("/nonexistent")),
            clients: occupant.clients,
            files: occupant.home_files,
            caches: &store.join("caches").join(&site.confinement.cache_name),
            sessions: &occupant.attempt_folder.join(SESSIONS),
        };

        // These come first, since what is made to be written must exist before the home links to it.
        let mut sandbox = Sandbox::prepare(&walls, &site.workspace, &store, program)?;
        let home = Home::furnish(room.home(), &sources, &mut env)?;

        if let Some(sockets) = env.remove("XDG_RUNTIME_DIR") {
            walls.restrict(Path::new(&sockets), Access::Hidden, None);
        }
        walls.rules.insert(all_rooms(), Access::Hidden);
        for readable in [room.path(), occupant.attempt_folder, &store.join("bin")] {
            walls.rules.insert(real(readable), Access::Read);
        }
        // The attempt's own socket lies there.
        walls.granted.push(room.path().to_owned());
        walls.protect(program, None);
        for writable in home
            .writable
            .iter()
            .chain([&room.home(), &room.temporary()])
        {
            walls.rules.insert(real(writable), Access::Write);
        }
        sandbox.hold_to(walls);

        let temporary = room.temporary().to_string_lossy().into_owned();
        env.insert("TMPDIR".to_owned(), temporary);
        Ok(Self {
            sandbox,
            home,
            room,
            env,
            outer_env: occupant.outer_env,
        })
    }

    /// A place for a socket that the process inside can connect to, but not replace.
    pub fn socket_path(&self) -> PathBuf {
        self.room.path().join("socket")
    }

    /// Gives the process one more variable.
    pub fn set_variable(&mut self, name: &str, value: String) {
        self.env.insert(name.to_owned(), value);
    }

    /// Starts a process inside, as the leader of a new process group. It fails as `NotFound` if
    /// there is no such program.
    pub fn spawn(&mut self, argv: &[String], dir: &Path, streams: Streams) -> io::Result<Child> {
        if which::which_in(&argv[0], self.env.get("PATH"), dir).is_err()
            && !dir.join(&argv[0]).exists()
        {
            return Err(io::ErrorKind::NotFound.into());
        }
        let start = Start {
            argv,
            dir,
            env: &self.env,
            outer_env: &self.outer_env,
            system_temporary: &self.room.system_temporary(),
        };
        self.sandbox.spawn(&start, streams)
    }

    /// Call it several times a second while a process runs. After an error the walls may have a gap,
    /// and the process must be ended.
    pub fn tend(&mut self) -> io::Result<()> {
        // It is tried again at the next call, and `take_down` reports what has still not worked.
        let _ = self.home.reconcile_logins();
        self.sandbox.tend()
    }

    /// Whether the process that has ended had really been started. If not, its stderr says why.
    pub fn has_started(&mut self) -> bool {
        self.sandbox.has_started()
    }

    /// Whether the spawned process is a wrapper, whose end would kill all inside without warning.
    pub fn has_wrapper() -> bool {
        cfg!(target_os = "linux")
    }

    /// What the process has made at the top of its private home, and what goes with that.
    pub fn strays_in_home(&self) -> Vec<String> {
        self.home.strays()
    }

    /// Fails if a refreshed login could not be saved.
    pub fn take_down(mut self) -> io::Result<()> {
        self.home.reconcile_logins()
    }
}
