//! The loop of `relevo keeper`: read a job, do it unless it is done, and answer.

use std::io::{self, Write};

use relevo_core::internal::{Exit, Step, StepEnd};
use relevo_walls::sweep_stand_ins;

use super::job::Job;
use super::signals::Signals;
use super::supervise;
use crate::folder::{Entry, FORMAT, StepRecord};
use crate::processes::{self, Group};

/// The body of `relevo keeper`. It returns when its engine is gone and its job is over.
pub fn keeper_main() -> io::Result<()> {
    processes::become_keeper();
    let signals = Signals::watch()?;
    loop {
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(());
        }
        let job = serde_json::from_str::<Job>(&line);
        let answer: Result<StepEnd, String> = match &job {
            Ok(job) => do_job(job, &signals).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?;
        // The thread that waits for the secrets has taken stdin, so no other job can come.
        let was_last = job.is_ok_and(|job| job.awaits_secrets);
        if was_last || signals.told_to_stop() {
            return Ok(());
        }
    }
}

fn do_job(job: &Job, signals: &Signals) -> io::Result<StepEnd> {
    if job.format != FORMAT {
        return Err(io::Error::other(
            "the relevo binary was replaced by one of another version; restart the server",
        ));
    }
    let mut record = StepRecord::lock(&job.folder.record_file(job.step))?;
    let earlier = record.last()?;
    // This keeper has the lock, so the keeper of a step that has not ended is dead.
    match &earlier {
        Some(Entry::Starting) => clear_up_after_dead_keeper(job, None),
        Some(Entry::Started(group)) => clear_up_after_dead_keeper(job, Some(group)),
        Some(Entry::Ended(_)) | None => {}
    }
    // The work runs once. Any other step runs again, since what it saw may have changed.
    let runs_once = job.step == Step::Work;
    let end = match earlier {
        Some(Entry::Ended(end)) if runs_once => return Ok(end),
        Some(_) if runs_once => StepEnd::silent(Exit::KeeperLost),
        _ if !job.folder.may_run() || job.has_lost_its_lease() => StepEnd::silent(Exit::Stopped),
        _ => supervise::run(job, &mut record, signals)?,
    };
    // On a full disk the engine still gets the result on stdout.
    let _ = record.append(&Entry::Ended(end.clone()));
    Ok(end)
}

fn clear_up_after_dead_keeper(job: &Job, group: Option<&Group>) {
    processes::end_orphans(job.folder.path(), group);
    if let Some(walled) = &job.walled {
        // The tickets stay, so the next attempt or the next engine tries again.
        let _ = sweep_stand_ins(&walled.site.workspace, &walled.site.store());
    }
}
