//! What a step's process prints, from its pipes to the log and to the record of its end.
//!
//! A step may start while a secret is still being fetched. What it prints is then held in memory
//! until the engine sends the values to mask. If the engine goes away first, nothing that the step
//! printed is kept.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::sync::mpsc::{Receiver, TryRecvError, channel};
use std::time::Duration;
use std::{mem, thread};

use relevo_core::internal::{Step, StepEnd};

use super::capture::Capture;
use super::client::Client;
use super::ending::Ending;
use super::job::Job;
use super::stream::Stream;

/// Past this many bytes, the process is made to wait for the secrets too.
const MOST_HELD: usize = 16 << 20;
/// Longer than a secret's command may take, so only a frozen engine exceeds it.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// A bound on one turn at a pipe, so that a flood of output cannot starve the timeout.
const MOST_READS_AT_ONCE: usize = 64;

/// The ends of the pipes that the process writes to.
pub struct Sinks {
    pub stdout: PipeWriter,
    pub stderr: PipeWriter,
}

/// The end of a pipe that the keeper reads. It never blocks.
struct Pipe {
    stream: Stream,
    reader: PipeReader,
}

/// The reading side of a step's output.
pub struct Output<'a> {
    job: &'a Job,
    /// Those that are still open.
    pipes: Vec<Pipe>,
    capture: Capture,
    client: Option<Client>,
    held: Option<Held>,
}

/// Output that cannot be masked yet.
struct Held {
    secrets: Receiver<Vec<String>>,
    chunks: Vec<Chunk>,
    bytes: usize,
}

struct Chunk {
    stream: Stream,
    bytes: Vec<u8>,
}

impl Held {
    fn until_secrets_arrive() -> Self {
        let (sender, secrets) = channel();
        thread::spawn(move || {
            // A failure here drops the sender, which says that the secrets will never come.
            if let Some(Ok(line)) = io::stdin().lines().next()
                && let Ok(values) = serde_json::from_str(&line)
            {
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
    /// Opens the log and the pipes.
    ///
    /// Most steps get one pipe for both streams, which keeps their lines in order. An agent's
    /// client and `when` get two, because there it matters which stream said what.
    pub fn open(job: &'a Job) -> io::Result<(Self, Sinks)> {
        let mut pipes = Vec::new();
        let mut open_pipe = |stream| -> io::Result<PipeWriter> {
            let (reader, sink) = io::pipe()?;
            rustix::io::ioctl_fionbio(&reader, true)?;
            pipes.push(Pipe { stream, reader });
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

    /// The pipes that are still open.
    pub fn pipes(&self) -> impl Iterator<Item = &PipeReader> {
        self.pipes.iter().map(|pipe| &pipe.reader)
    }

    /// Whether it is an agent's client that waits for a tool. While its output is held that cannot
    /// be known, so it is assumed.
    pub fn may_be_silent(&self) -> bool {
        let Some(client) = &self.client else {
            return false;
        };
        self.held.is_some() || client.has_open_tool()
    }

    /// Whether it is an agent's client that should be ended, now that `tick_ms` more have passed.
    pub fn has_overstayed(&mut self, tick_ms: u64) -> bool {
        let client = self.client.as_mut();
        client.is_some_and(|client| client.has_overstayed(tick_ms))
    }

    /// Reads what the pipes hold, without waiting. Returns whether they held anything.
    pub fn drain(&mut self) -> bool {
        let mut buffer = [0; 16 << 10];
        let mut has_read = false;
        let mut pipes = mem::take(&mut self.pipes);
        pipes.retain_mut(|pipe| {
            for _ in 0..MOST_READS_AT_ONCE {
                match pipe.reader.read(&mut buffer) {
                    // Every process has closed it.
                    Ok(0) => return false,
                    Ok(length) => self.push(pipe.stream, &buffer[..length]),
                    // It is empty for now.
                    Err(_) => break,
                }
                has_read = true;
            }
            true
        });
        self.pipes = pipes;
        self.look_for_secrets();
        has_read
    }

    /// Writes the rest of the log.
    pub fn finish(mut self, ending: Ending) -> StepEnd {
        if self.held.as_ref().is_some_and(|held| held.bytes > 0) {
            self.wait_for_secrets();
        }
        match self.client {
            Some(client) => client.finish(ending, self.capture),
            None => self.capture.finish(ending.exit),
        }
    }

    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if let Some(held) = &mut self.held {
            held.chunks.push(Chunk {
                stream,
                bytes: bytes.to_vec(),
            });
            held.bytes += bytes.len();
            if held.bytes > MOST_HELD {
                self.wait_for_secrets();
            }
        } else if let Some(client) = &mut self.client {
            client.push(stream, bytes, &mut self.capture);
        } else {
            self.capture.push(stream, bytes);
        }
    }

    fn look_for_secrets(&mut self) {
        let Some(held) = &self.held else { return };
        match held.secrets.try_recv() {
            Ok(secrets) => self.stop_holding(Some(secrets)),
            Err(TryRecvError::Disconnected) => self.stop_holding(None),
            Err(TryRecvError::Empty) => {}
        }
    }

    fn wait_for_secrets(&mut self) {
        let Some(held) = &self.held else { return };
        // The engine may be gone or frozen. Either way the log says that the secrets never came.
        let secrets = held.secrets.recv_timeout(LONGEST_WAIT).ok();
        self.stop_holding(secrets);
    }

    /// Passes on what was held. Without the secrets it is still read, but none of it is kept.
    fn stop_holding(&mut self, late_secrets: Option<Vec<String>>) {
        let Some(held) = self.held.take() else { return };
        if let Some(mut values) = late_secrets {
            values.extend_from_slice(&self.job.redact);
            self.capture.mask(&values);
            if let Some(client) = &mut self.client {
                client.mask(&values);
            }
        } else {
            self.capture.withhold();
        }
        for chunk in held.chunks {
            self.push(chunk.stream, &chunk.bytes);
        }
    }
}
