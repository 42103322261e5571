//! Starts a step's process, and watches it until it and everything that it started are gone.
//!
//! One thread does it all. It wakes for output, for a child's end and at every tick, and then looks
//! for a reason why the step is over.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};

use relevo_core::internal::{Exit, StepEnd, awake_ms};
use relevo_walls::{Enclosure, Streams};

use super::confined::Confined;
use super::ending::Ending;
use super::job::Job;
use super::output::Output;
use super::signals::Signals;
use crate::folder::{Entry, HEARTBEAT_MS, StepRecord};
use crate::processes::{self, Group, MARKER};

/// A longer gap between ticks means that the keeper was frozen. Most likely so was its process, so
/// the rest of the gap does not count against its limits.
const LONGEST_TICK_MS: u64 = 500;
const MOST_STRAYS_NAMED: usize = 5;

/// Runs the job's process to its end. An error is the keeper's own trouble, before any start.
pub fn run(job: &Job, record: &mut StepRecord, signals: &Signals) -> io::Result<StepEnd> {
    let stdin = match job.harness {
        Some(_) => File::open(job.folder.prompt())?.into(),
        None => Stdio::null(),
    };
    let (mut output, sinks) = Output::open(job)?;
    record.append(&Entry::Starting)?;
    let streams = Streams {
        stdin,
        stdout: sinks.stdout.into(),
        stderr: sinks.stderr.into(),
    };
    let raised = job
        .walled
        .as_ref()
        .map(|walled| Confined::raise(job, walled));
    let mut confined = match raised.transpose() {
        Ok(confined) => confined,
        Err(error) if error.kind() == io::ErrorKind::StorageFull => return Err(error),
        Err(error) => {
            let cause = format!("its walls cannot be raised: {error}");
            return Ok(output.finish(Ending::prevented(Exit::NotStarted(cause))));
        }
    };
    let spawned = match &mut confined {
        Some(confined) => confined.spawn(job, streams),
        None => spawn(job, streams),
    };
    let leader = match spawned {
        Ok(leader) => leader,
        Err(error) => return Ok(output.finish(Ending::prevented(not_started(job, &error)))),
    };
    // Without this entry, a later keeper still finds the processes by their marker.
    let _ = record.append(&Entry::Started(Group::led_by(leader)));
    let ending = watch(job, record, leader, &mut confined, &mut output, signals);
    let is_wrapped = confined.is_some() && Enclosure::has_wrapper();
    let is_cut_short = matches!(
        ending.exit,
        Exit::Stopped | Exit::Timeout(_) | Exit::Silence(_)
    );
    if is_cut_short
        && job
            .harness
            .is_some_and(|kind| kind.abilities().reports_when_interrupted)
    {
        processes::interrupt_client(leader, is_wrapped, || {
            output.drain();
        });
    }
    processes::end_descendants(leader, is_wrapped.then_some(leader), || {
        output.drain();
    });
    output.drain();
    let mut end = output.finish(ending);

    let strays = confined
        .iter()
        .flat_map(Confined::strays_in_home)
        .take(MOST_STRAYS_NAMED);
    end.discarded = strays.collect();
    if let Some(Err(error)) = confined.map(Confined::take_down) {
        add_to_log(
            job,
            &format!("relevo: the client's new login could not be saved: {error}"),
        );
    }
    Ok(end)
}

fn add_to_log(job: &Job, line: &str) {
    let log = File::options()
        .append(true)
        .create(true)
        .open(job.folder.log());
    // The work is done all the same, and a login that has lapsed raises its own alert.
    let _ = log.and_then(|mut log| writeln!(log, "{line}"));
}

/// Starts the process as the leader of a new group, and returns its id. [`processes::reap`] waits
/// for it, together with the orphans that the keeper inherits.
fn spawn(job: &Job, streams: Streams) -> io::Result<u32> {
    let child = Command::new(&job.argv[0])
        .args(&job.argv[1..])
        .current_dir(&job.dir)
        .env_clear()
        .envs(&job.env)
        .env(MARKER, job.folder.path())
        .stdin(streams.stdin)
        .stdout(streams.stdout)
        .stderr(streams.stderr)
        .process_group(0)
        .spawn()?;
    Ok(child.id())
}

fn not_started(job: &Job, error: &io::Error) -> Exit {
    let program = &job.argv[0];
    // The system gives the same error for a missing folder as for a missing program.
    if error.kind() == io::ErrorKind::NotFound && job.dir.is_dir() {
        return Exit::NoProgram(format!("`{program}` is not installed, or not on the PATH"));
    }
    Exit::NotStarted(format!("{program} in {}: {error}", job.dir.display()))
}

fn ending_of(status: ExitStatus, confined: Option<&mut Confined>) -> Ending {
    let Some(confined) = confined else {
        return Ending::of_status(status);
    };
    if status.code() == Some(1) && !confined.has_started() {
        let cause = "its sandbox did not start; its log says why".to_owned();
        return Ending::prevented(Exit::NotStarted(cause));
    }
    Ending::of_wrapper(status)
}

/// Returns when the process has ended, or should be ended.
fn watch(
    job: &Job,
    record: &StepRecord,
    leader: u32,
    confined: &mut Option<Confined>,
    output: &mut Output,
    signals: &Signals,
) -> Ending {
    let mut running_ms = 0;
    let mut silent_ms = 0;
    let mut last_tick = awake_ms();
    let mut last_heartbeat = last_tick;
    let mut last_sign = job.folder.last_sign_of_life();
    loop {
        let listener = confined.as_ref().and_then(Confined::listener);
        signals.wait(output.pipes().map(AsFd::as_fd).chain(listener));
        let now = awake_ms();
        let tick_ms = (now - last_tick).min(LONGEST_TICK_MS);
        last_tick = now;
        running_ms += tick_ms;
        if now - last_heartbeat >= HEARTBEAT_MS {
            last_heartbeat = now;
            // Without it, more changes count as doubtful after a crash, which is the safe side.
            let _ = record.touch();
        }

        let sign = job.folder.last_sign_of_life();
        let has_printed = output.drain();
        if has_printed || output.may_be_silent() || sign != last_sign {
            silent_ms = 0;
        } else {
            silent_ms += tick_ms;
        }
        last_sign = sign;

        // At shutdown the system signals the keeper and its process together. A failure then is
        // not the step's own.
        if let Some(status) = processes::reap(leader)
            && (status.success() || !signals.told_to_stop())
        {
            return ending_of(status, confined.as_mut());
        }
        if let Some(Err(error)) = confined.as_mut().map(Confined::tend) {
            let cause = format!("it was ended because its walls could not be kept up: {error}");
            return Ending::prevented(Exit::Void(cause));
        }
        let has_permit = sign.is_some();
        if !has_permit || signals.told_to_stop() || job.has_lost_its_lease() {
            return Ending::stopped();
        }
        if output.has_overstayed(tick_ms) {
            // The client's own report says how it went.
            return Ending::of_code(0);
        }
        if running_ms >= job.timeout.millis() {
            return Ending::prevented(Exit::Timeout(job.timeout));
        }
        if let Some(limit) = job.silence
            && silent_ms >= limit.millis()
        {
            return Ending::prevented(Exit::Silence(limit));
        }
    }
}
