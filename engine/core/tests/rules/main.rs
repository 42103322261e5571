//! The rules, driven through the writer with a log in memory and a clock that the test moves.

mod board;
mod dispatch;
mod endings;
mod locks;
mod parents;
mod simulation;
mod steering;
