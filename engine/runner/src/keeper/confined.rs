//! A step that runs inside walls.
//!
//! Its process cannot see the store, so it cannot reach the engine as other commands do. The keeper
//! listens on a socket for it instead, and at the first call starts `relevo relay` outside the walls.
//! That passes on only what this attempt may ask, and works whether or not an engine is running.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::process::{Command, Stdio};

use relevo_core::internal::OpenFolder;
use relevo_walls::{Enclosure, Occupant, Streams};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::job::{Job, Walled};
use crate::processes::MARKER;
use crate::walls::{SOCKET_VARIABLE, walls_with_clients};

pub struct Confined<'a> {
    walled: &'a Walled,
    enclosure: Enclosure,
    /// Until the relay has it.
    listener: Option<UnixListener>,
    /// The workspace may be renamed before the relay is needed.
    workspace: OpenFolder,
    marker: BTreeMap<String, String>,
}

impl<'a> Confined<'a> {
    pub fn raise(job: &Job, walled: &'a Walled) -> io::Result<Self> {
        let folder = job.folder.path().to_string_lossy().into_owned();
        let marker = BTreeMap::from([(MARKER.to_owned(), folder)]);
        let (walls, clients) = walls_with_clients(&walled.site, walled.client, &job.env);
        let occupant = Occupant {
            attempt_folder: job.folder.path(),
            env: job.env.clone(),
            clients: &clients,
            home_files: &walled.home_files,
            outer_env: marker.clone(),
        };
        let mut enclosure = Enclosure::raise(&walled.site, walls, occupant)?;
        let socket = enclosure.socket_path();
        let listener = UnixListener::bind(&socket)?;
        enclosure.set_variable(SOCKET_VARIABLE, socket.to_string_lossy().into_owned());
        Ok(Self {
            walled,
            enclosure,
            listener: Some(listener),
            workspace: OpenFolder::open(&walled.site.workspace)?,
            marker,
        })
    }

    /// Returns the id of the process, which leads a new group.
    pub fn spawn(&mut self, job: &Job, streams: Streams) -> io::Result<u32> {
        Ok(self.enclosure.spawn(&job.argv, &job.dir, streams)?.id())
    }

    /// What to wake for, besides the process's output.
    pub fn listener(&self) -> Option<BorrowedFd<'_>> {
        self.listener.as_ref().map(AsFd::as_fd)
    }

    /// Call it whenever the keeper wakes. After an error the process must be ended.
    pub fn tend(&mut self) -> io::Result<()> {
        if let Some(listener) = self.listener.take_if(|listener| has_caller(listener)) {
            self.start_relay(listener)?;
        }
        self.enclosure.tend()
    }

    /// Whether the process that has ended had really been started.
    pub fn has_started(&mut self) -> bool {
        self.enclosure.has_started()
    }

    /// What the process has made at the top of its private home, and what goes with that.
    pub fn strays_in_home(&self) -> Vec<String> {
        self.enclosure.strays_in_home()
    }

    /// Fails if a refreshed login could not be saved.
    pub fn take_down(self) -> io::Result<()> {
        self.enclosure.take_down()
    }

    /// The relay is the keeper's child, and so is ended with the rest of the step.
    fn start_relay(&self, listener: UnixListener) -> io::Result<()> {
        let site = &self.walled.site;
        let workspace = self.workspace.current_path();
        Command::new(&site.confinement.program)
            .arg("relay")
            .current_dir(workspace.as_ref().unwrap_or(&site.workspace))
            .env_clear()
            .envs(&self.walled.relay_env)
            .envs(&self.marker)
            .stdin(OwnedFd::from(listener))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(drop)
    }
}

fn has_caller(listener: &UnixListener) -> bool {
    let mut watched = [PollFd::new(listener, PollFlags::IN)];
    poll(&mut watched, Some(&Timespec::default())) == Ok(1)
}
