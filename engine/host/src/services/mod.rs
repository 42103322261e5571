//! The background jobs. Each is a struct with one pass, which the supervisor repeats.
//!
//! | Service | Its pass |
//! |---|---|
//! | [`dispatcher`] | Claims ready cards for free slots, and adopts what an earlier engine left. |
//! | [`unblocker`] | Lets a blocked card go on once what it lacked is there. |
//! | [`flow_checker`] | Notes new triggers, and raises an alert for each flow that cannot run. |
//! | [`scheduler`] | Fires schedules. |
//! | [`watcher`] | Starts a run for each new or changed file. |
//! | [`prober`] | Finds out whether a harness that is down works again. |
//! | [`mirror`] | Keeps the notes in `board/` in step with the log. |
//! | [`inbox`] | Turns the notes in `board/inbox/` into cards. |
//! | [`collector`] | Removes logs and recorded files that are past their retention. |
//! | [`copier`] | On a shared board, brings other servers' outputs into this workspace. |
//! | [`deadlines`] | Fails a card whose deadline has passed, or raises an alert about it. |
//! | [`digests`] | Sends the digest to each channel at its time. |
//! | [`canary`] | Refreshes the canary while everything works. |
//! | [`server_log`] | Writes the events to the server's own log. |
//! | [`chores`] | The short ones, such as raising alerts, sending them and noticing lost workers. |

pub mod canary;
pub mod chores;
pub mod collector;
pub mod copier;
pub mod deadlines;
pub mod digests;
pub mod dispatcher;
pub mod flow_checker;

pub mod inbox;
pub mod mirror;
pub mod prober;
pub mod scheduler;
pub mod server_log;
mod slots;
pub mod unblocker;
pub mod watcher;
