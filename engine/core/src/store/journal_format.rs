//! How a commit is laid out in the journal.
//!
//! A commit begins a block and is padded with zeros to a whole number of blocks, so that no write
//! touches a commit that was acknowledged. Each of its frames follows a sequence number and a
//! length. The number is the frame's first in a commit's first frame and 0 in the others, so that
//! the rest of a torn commit is never taken for a commit.

use super::frame::{Frame, Frames, Head, KeyedFrame};
use crate::error::{Error, Result};
use crate::model::Seq;

const BLOCK_BYTES: usize = 4096;
const PREFIX_BYTES: usize = size_of::<Seq>() + size_of::<u32>();

/// How many bytes of the journal a commit of these frames takes.
pub fn encoded_length(frames: &[KeyedFrame]) -> usize {
    let unpadded: usize = frames
        .iter()
        .map(|(_, bytes)| PREFIX_BYTES + bytes.len())
        .sum();
    unpadded.next_multiple_of(BLOCK_BYTES)
}

/// The bytes of one commit, with their padding.
pub fn encode(frames: &[KeyedFrame]) -> Vec<u8> {
    let length = encoded_length(frames);
    let mut commit = Vec::with_capacity(length);
    for (first, bytes) in frames {
        let opening = if commit.is_empty() { *first } else { 0 };
        commit.extend_from_slice(&opening.to_le_bytes());
        commit.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        commit.extend_from_slice(bytes);
    }
    commit.resize(length, 0);
    commit
}

/// The frames in `journal` that continue the chain from `head`. Commits that are left from earlier
/// rounds do not link to it, and are ignored.
pub fn frames_after(mut head: Head, journal: &[u8]) -> Result<Frames> {
    let mut commits: Vec<_> = (0..journal.len())
        .step_by(BLOCK_BYTES)
        .filter_map(|offset| commit_at_start_of(&journal[offset..]))
        .collect();
    commits.sort_by_key(|frames| frames[0].before.seq);

    let mut chain = Frames::new();
    for frames in commits {
        let before = frames[0].before;
        if before == head {
            for frame in frames {
                head = frame.head;
                chain.push((frame.before.seq + 1, frame.into_bytes()));
            }
        } else if before.seq > head.seq {
            // A crash can tear only the last commit, so a whole one beyond a gap means damage.
            let message = format!("its journal has a gap after event {}", head.seq);
            return Err(Error::damaged(message));
        }
    }
    Ok(chain)
}

/// The frames of the whole commit that these bytes begin with, if they begin with one.
fn commit_at_start_of(mut rest: &[u8]) -> Option<Vec<Frame>> {
    let mut frames = Vec::<Frame>::new();
    while frames.last().is_none_or(|frame| !frame.ends_commit) {
        let (opening, after) = rest.split_first_chunk()?;
        let (length, after) = after.split_first_chunk()?;
        let (bytes, after) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        let first = match frames.last() {
            Some(previous) => previous.head.seq + 1,
            None => Seq::from_le_bytes(*opening),
        };
        if first == 0 {
            return None;
        }
        // Most blocks do not begin a commit, so bytes that are no frame are no error.
        let frame = Frame::parse(first, bytes.to_vec()).ok()?;
        if frames.last().is_some_and(|last| last.head != frame.before) {
            return None;
        }
        frames.push(frame);
        rest = after;
    }
    Some(frames)
}
