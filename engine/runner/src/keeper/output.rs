//! What a step's process prints, from its pipes to the log and to the record of its end.
//!
//! A step may start while a secret is still being fetched. What it prints is then held in memory until the engine
//! sends the values to mask. If the engine goes away first, nothing that the step printed is kept.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use relevo_core::internal::{Exit, Step, StepEnd};

use super::Job;
use super::capture::{Capture, Stream};
use super::client::Client;

/// Past this the process is made to wait for the secrets too.
const MOST_HELD: usize = 16 << 20;
/// Longer than a secret's command may take, so only a frozen engine exceeds it.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The ends of the pipes that the process writes to.
pub struct Sinks {
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
}

/// The reading side of a step's output.
pub struct Output<'a> {
    job: &'a Job,
    pipes: Vec<(Stream, PipeReader)>,
    capture: Capture,
    client: Option<Client>,
    held: Option<Held>,
}

/// Output that cannot be masked yet.
struct Held {
    secrets: Receiver<Vec<String>>,
    chunks: Vec<(Stream, Vec<u8>)>,
    bytes: usize,
}

impl Held {
    fn until_secrets_arrive() -> Self {
        let (sender, secrets) = channel();
        std::thread::spawn(move || {
            let line = io::stdin().lines().next().and_then(Result::ok);
            if let Some(values) = line.and_then(|line| serde_json::from_str(&line).ok()) {
                // Nobody listens if the step has ended without printing.
                let _ = sender.send(values);
            }
        });
        Self {
            secrets,
            chunks: Vec::new(),
            bytes: 0,
        }
    }
}

impl<'a> Output<'a> {
    /// Most steps get one pipe for both streams, which keeps their lines in order. An agent's client and `when` get
    /// two, because there it matters which stream said what.
    pub fn open(job: &'a Job) -> io::Result<(Self, Sinks)> {
        let mut pipes = Vec::new();
        let mut open_pipe = |stream| -> io::Result<PipeWriter> {
            let (pipe, sink) = io::pipe()?;
            rustix::io::ioctl_fionbio(&pipe, true)?;
            pipes.push((stream, pipe));
            Ok(sink)
        };
        let stdout = open_pipe(Stream::Stdout)?;
        let stderr = if job.harness.is_some() || job.step == Step::When {
            open_pipe(Stream::Stderr)?
        } else {
            stdout.try_clone()?
        };
        let output = Self {
            job,
            pipes,
            capture: Capture::open(job)?,
            client: job.harness.map(|kind| Client::new(kind, job)),
            held: job.awaits_secrets.then(Held::until_secrets_arrive),
        };
        Ok((output, Sinks { stdout, stderr }))
    }

    /// Those that are still open.
    pub fn pipes(&self) -> impl Iterator<Item = &PipeReader> {
        self.pipes.iter().map(|(_, pipe)| pipe)
    }

    /// Whether its silence says nothing: it waits for a tool, or what it said last has not been read yet.
    pub fn may_be_silent(&self) -> bool {
        self.client
            .as_ref()
            .is_some_and(|client| self.held.is_some() || client.has_open_tool())
    }

    /// Whether it is an agent's client that should now be ended.
    pub fn has_overstayed(&mut self, tick_ms: u64) -> bool {
        self.client
            .as_mut()
            .is_some_and(|client| client.has_overstayed(tick_ms))
    }

    /// Reads what there is, up to a bound so that a flood cannot starve the timeout. Returns whether there was any.
    pub fn drain(&mut self) -> bool {
        let mut buffer = [0; 16 << 10];
        let mut any = false;
        let mut pipes = std::mem::take(&mut self.pipes);
        pipes.retain_mut(|(stream, pipe)| {
            for _ in 0..64 {
                match pipe.read(&mut buffer) {
                    Ok(0) => return false,
                    Ok(length) => self.push(*stream, &buffer[..length]),
                    // It is empty for now.
                    Err(_) => break,
                }
                any = true;
            }
            true
        });
        self.pipes = pipes;
        self.release_held(Duration::ZERO);
        any
    }

    /// Writes the rest of the log.
    pub fn finish(mut self, exit: Exit) -> StepEnd {
        if self.held.as_ref().is_some_and(|held| held.bytes > 0) {
            self.release_held(LONGEST_WAIT);
        }
        match self.client {
            Some(client) => client.finish(exit, self.capture),
            None => self.capture.finish(exit),
        }
    }

    fn push(&mut self, stream: Stream, chunk: &[u8]) {
        if let Some(held) = &mut self.held {
            held.chunks.push((stream, chunk.to_vec()));
            held.bytes += chunk.len();
            if held.bytes > MOST_HELD {
                self.release_held(LONGEST_WAIT);
            }
        } else if let Some(client) = &mut self.client {
            client.push(stream, chunk, &mut self.capture);
        } else {
            self.capture.push(stream, chunk);
        }
    }

    /// Passes on what was held, if the secrets have come. After a real wait it gives up on them.
    fn release_held(&mut self, wait: Duration) {
        let Some(held) = self.held.take() else { return };
        match held.secrets.recv_timeout(wait) {
            Ok(late) => {
                let values = [self.job.redact.clone(), late].concat();
                self.capture.mask(&values);
                if let Some(client) = &mut self.client {
                    client.mask(&values);
                }
            }
            Err(RecvTimeoutError::Timeout) if wait.is_zero() => {
                self.held = Some(held);
                return;
            }
            Err(_) => self.capture.withhold(),
        }
        for (stream, chunk) in held.chunks {
            self.push(stream, &chunk);
        }
    }
}
