//! The rules, driven through the writer with a log in memory and a clock that the test moves.

mod agents;
mod board;
mod bounds;
mod clock;
mod conditions;
mod dispatch;
mod endings;
mod keepers;
mod locks;
mod parents;
mod simulation;
mod steering;
mod verdicts;
