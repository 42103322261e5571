//! Starting bubblewrap, and keeping its mounts true while it runs.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use command_fds::{CommandFdExt, FdMapping};
use landlock::{Ruleset, RulesetAttr, Scope};
use rustix::fs::{MemfdFlags, memfd_create};

use super::cures::NOT_INSTALLED;
use super::mounts::{Arguments, Fillers, add_mounts};
use super::repair::{Watched, request_repair};
use super::sockets::hide_sockets;
use crate::links::real;
use crate::system::stand_ins::{Kind, StandIns};
use crate::system::start::{Start, Streams};
use crate::table::{Access, Shape, Walls};

const ARGUMENTS_FD: i32 = 3;
const STATUS_FD: i32 = 4;
const PAUSE_FD: i32 = 5;
/// Says that the mounts are made, and waits to be told to go on.
const PAUSE: &str = "echo >&5 && read -r _ <&5 && exec \"$@\" 5>&-";

pub struct Sandbox {
    walls: Walls,
    bubblewrap: PathBuf,
    program: PathBuf,
    /// Where bubblewrap reports on the process that was last spawned.
    status: Option<File>,
    watched: Vec<Watched>,
    stand_ins: StandIns,
}

impl Sandbox {
    /// Makes whatever a mount will need to stand on.
    pub fn prepare(
        walls: &Walls,
        workspace: &Path,
        store: &Path,
        program: &Path,
    ) -> io::Result<Self> {
        let bubblewrap = find_bubblewrap()?;
        let mut wanted = Vec::new();
        for (path, shape) in &walls.shapes {
            let is_writable = walls.rule_for(path) == Access::Write;
            let lies_in_writable = walls.rule_around(path) == Access::Write;
            let kind = match shape {
                _ if is_writable == lies_in_writable => continue,
                Shape::Folder => Kind::Folder,
                Shape::File if is_writable => Kind::EmptyFile,
                Shape::File => Kind::Socket,
            };
            wanted.push((path.as_path(), kind));
        }
        Ok(Self {
            walls: Walls::default(),
            bubblewrap,
            program: program.to_owned(),
            status: None,
            watched: Vec::new(),
            stand_ins: StandIns::place(&real(workspace), store, &wanted)?,
        })
    }

    pub fn hold_to(&mut self, walls: Walls) {
        self.walls = walls;
    }

    pub fn spawn(&mut self, start: &Start, streams: Streams) -> io::Result<Child> {
        hide_sockets(&mut self.walls)?;
        self.watched = Watched::all_in(&self.walls);
        let status = memory_file(&[])?;
        let mut passed = vec![
            passed_as(ARGUMENTS_FD, memory_file(&self.arguments(start)?.0)?),
            passed_as(STATUS_FD, status.try_clone()?),
        ];
        self.status = Some(status);

        let mut command = Command::new(&self.bubblewrap);
        command.args(["--args", &ARGUMENTS_FD.to_string(), "--"]);
        // Bubblewrap cannot mount on a link, so links are fixed by a repair before the process begins.
        let links = Watched::links_in(&self.walls);
        let mut pause = None;
        if !links.is_empty() {
            let (ours, theirs) = UnixStream::pair()?;
            passed.push(passed_as(PAUSE_FD, theirs));
            pause = Some(ours);
            command.args(["/bin/sh", "-c", PAUSE, "sh"]);
        }
        command
            .args(start.argv)
            .current_dir("/")
            .env_clear()
            .envs(start.outer_env)
            .stdin(streams.stdin)
            .stdout(streams.stdout)
            .stderr(streams.stderr)
            .process_group(0)
            .fd_mappings(passed)
            .map_err(io::Error::other)?;
        close_abstract_sockets(&mut command)?;
        let mut child = command.spawn()?;
        // With it go this process's copies of what was passed on.
        drop(command);

        if let Some(pause) = pause
            && let Err(error) = self.fix_links(pause, &links)
        {
            child.kill()?;
            child.wait()?;
            return Err(error);
        }
        self.watched.extend(links);
        Ok(child)
    }

    /// Mounts again over whatever the owner has replaced, and removes what must not appear.
    pub fn tend(&mut self) -> io::Result<()> {
        self.remove_unwanted()?;
        self.stand_ins.replace_missing();
        let mut replaced = Vec::new();
        for watched in &mut self.watched {
            if watched.note_replacement() {
                replaced.push(watched.clone());
            }
        }
        if replaced.is_empty() {
            return Ok(());
        }
        self.repair(&replaced)
    }

    pub fn has_started(&mut self) -> bool {
        self.reported("exit-code").is_some()
    }

    /// The variables go in a file too: on the command line other users could read them, and in
    /// bubblewrap's own environment one like `LD_PRELOAD` would act outside the walls.
    fn arguments(&self, start: &Start) -> io::Result<Arguments> {
        let mut arguments = Arguments::default();
        for option in ["--unshare-pid", "--unshare-ipc", "--die-with-parent"] {
            arguments.add(option, &[]);
        }
        if rustix::process::geteuid().is_root() {
            arguments.add("--cap-drop", &[&"ALL"]);
            // A server that runs as root may well work in another user's folder. Mounts hold all the same.
            arguments.add("--cap-add", &[&"CAP_DAC_OVERRIDE"]);
        }
        arguments.add("--json-status-fd", &[&STATUS_FD.to_string()]);
        let fillers = Fillers::write_beside(start.system_temporary)?;
        add_mounts(&mut arguments, &self.walls, start, &fillers)?;
        arguments.add("--chdir", &[&start.dir]);
        for (name, value) in start.env {
            if name.contains('\0') || value.contains('\0') {
                return Err(io::Error::other(format!(
                    "the variable {name} holds a NUL character"
                )));
            }
            arguments.add("--setenv", &[name, value]);
        }
        Ok(arguments)
    }

    fn fix_links(&mut self, mut pause: UnixStream, links: &[Watched]) -> io::Result<()> {
        if pause.read(&mut [0])? == 0 {
            // Bubblewrap has failed, and says why on stderr.
            return Ok(());
        }
        self.repair(links)?;
        pause.write_all(b"\n")
    }

    fn repair(&mut self, paths: &[Watched]) -> io::Result<()> {
        let Some(process) = self.reported("child-pid") else {
            return Ok(());
        };
        let repaired = request_repair(&self.program, process, paths);
        // A sandbox that has ended meanwhile needs no repair.
        if self.has_started() { Ok(()) } else { repaired }
    }

    fn remove_unwanted(&self) -> io::Result<()> {
        for file in &self.walls.unwanted {
            if self.walls.rule_around(file) == Access::Write && file.symlink_metadata().is_ok() {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    /// A number from bubblewrap's reports, if it has given it yet.
    fn reported(&self, name: &str) -> Option<u64> {
        use std::os::unix::fs::FileExt;
        let mut reports = [0; 1024];
        let length = self.status.as_ref()?.read_at(&mut reports, 0).ok()?;
        let reports = serde_json::Deserializer::from_slice(&reports[..length]);
        let mut reports = reports
            .into_iter::<serde_json::Value>()
            .map_while(Result::ok);
        reports.find_map(|report| report[name].as_u64())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Nobody is left to tell, and while the process ran the same failure ended it.
        let _ = self.remove_unwanted();
    }
}

/// The system's copy comes first, since an agent may be able to write to a folder of the `PATH`.
fn find_bubblewrap() -> io::Result<PathBuf> {
    which::which("/usr/bin/bwrap")
        .or_else(|_| which::which("bwrap"))
        .map_err(|_| io::Error::other(NOT_INSTALLED))
}

fn memory_file(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("relevo", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

fn passed_as(child_fd: i32, file: impl Into<OwnedFd>) -> FdMapping {
    FdMapping {
        parent_fd: file.into(),
        child_fd,
    }
}

/// Abstract sockets have no path to hide. Linux 6.12 and later can close them off, and an older
/// kernel ignores this.
#[allow(unsafe_code)]
fn close_abstract_sockets(command: &mut Command) -> io::Result<()> {
    let ruleset = Ruleset::default()
        .scope(Scope::AbstractUnixSocket)
        .and_then(Ruleset::create)
        .map_err(io::Error::other)?;
    let mut ruleset = Some(ruleset);
    let restrict = move || match ruleset.take().map(|ruleset| ruleset.restrict_self()) {
        Some(Err(_)) => Err(io::Error::last_os_error()),
        _ => Ok(()),
    };
    // SAFETY: between fork and exec this makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok(())
}
