//! The real store in a real folder: reopening it, and what happens when its files are damaged.

mod damage;
mod folder;
mod journal;
mod past_index;
mod reopening;
