//! Starts a step's process and watches it until it and everything it started are gone.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use relevo_core::internal::{Exit, NO_PROGRAM, StepEnd, awake_ms};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::Job;
use super::output::Output;
use super::processes::{self, Group, MARKER};
use super::record::{Entry, StepRecord};

const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};
/// A longer gap between ticks means that the keeper was frozen, and then most likely so was its process.
const LONGEST_TICK_MS: u64 = 500;

pub struct Signals {
    child_ended: UnixStream,
    stop: Arc<AtomicBool>,
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        let ((child_ended, bell), stop) = (UnixStream::pair()?, Arc::new(AtomicBool::new(false)));
        child_ended.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGCHLD, bell)?;
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, stop.clone())?;
        }
        // Caught rather than fatal, so that a file size limit is an error like a full disk.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        Ok(Self { child_ended, stop })
    }

    pub fn told_to_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

pub fn run(job: &Job, record: &mut StepRecord, signals: &Signals) -> io::Result<StepEnd> {
    let stdin = match job.harness {
        Some(_) => File::open(job.folder.prompt())?.into(),
        None => Stdio::null(),
    };
    let (mut output, sinks) = Output::open(job)?;
    record.append(&Entry::Starting)?;
    let spawned = Command::new(&job.argv[0])
        .args(&job.argv[1..])
        .current_dir(&job.dir)
        .env_clear()
        .envs(&job.env)
        .env(MARKER, job.folder.path())
        .stdin(stdin)
        .stdout(sinks.stdout)
        .stderr(sinks.stderr)
        .process_group(0)
        .spawn();
    let exit = match spawned {
        Ok(mut child) => {
            let _ = record.append(&Entry::Started(Group::led_by(child.id())));
            let exit = watch(job, &mut child, &mut output, signals);
            processes::end_descendants(child.id(), || _ = output.drain());
            output.drain();
            exit
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound && job.dir.is_dir() => {
            Exit::NotStarted(format!("`{}` {NO_PROGRAM}", job.argv[0]))
        }
        Err(error) => {
            Exit::NotStarted(format!("{} in {}: {error}", job.argv[0], job.dir.display()))
        }
    };
    Ok(output.finish(exit))
}

fn watch(job: &Job, child: &mut Child, output: &mut Output, signals: &Signals) -> Exit {
    let (mut running_ms, mut silent_ms, mut last_tick) = (0, 0, awake_ms());
    let mut last_sign = job.folder.last_sign_of_life();
    loop {
        let pipe = output.pipes().map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut watched: Vec<_> = pipe
            .chain([PollFd::new(&signals.child_ended, PollFlags::IN)])
            .collect();
        let _ = poll(&mut watched, Some(&TICK));
        let _ = (&signals.child_ended).read(&mut [0; 256]);
        let now = awake_ms();
        let tick = (now - std::mem::replace(&mut last_tick, now)).min(LONGEST_TICK_MS);
        let sign = job.folder.last_sign_of_life();
        let active = output.drain()
            | output.may_be_silent()
            | (sign != std::mem::replace(&mut last_sign, sign));
        (running_ms, silent_ms) = (running_ms + tick, if active { 0 } else { silent_ms + tick });
        match processes::reap(child.id()) {
            // At shutdown the system signals the keeper and its process together.
            Some(status) if status.success() || !signals.told_to_stop() => return describe(status),
            _ if sign.is_none() || signals.told_to_stop() || job.has_lapsed() => {
                return Exit::Stopped;
            }
            _ if output.has_overstayed(tick) => {
                return Exit::Status(0);
            }
            _ if running_ms >= job.timeout.millis() => return Exit::Timeout(job.timeout),
            _ => {}
        }
        if let Some(limit) = job.silence.filter(|limit| silent_ms >= limit.millis()) {
            return Exit::Silence(limit);
        }
    }
}

fn describe(status: ExitStatus) -> Exit {
    let name = |signal| signal_hook::low_level::signal_name(signal).map(str::to_owned);
    match (status.code(), status.signal()) {
        // How a shell reports that the program it ran was killed, as by the system when memory runs out.
        (Some(code @ (137 | 143)), _) => Exit::Signal(format!(
            "{} (status {code})",
            name(code - 128).unwrap_or_default()
        )),
        (Some(code), _) => Exit::Status(code),
        (None, signal) => Exit::Signal(signal.and_then(name).unwrap_or_else(|| status.to_string())),
    }
}
