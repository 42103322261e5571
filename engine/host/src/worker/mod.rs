//! A remote worker: it asks servers for attempts, and runs the work of each in a folder of its own.
//!
//! The server has prepared each attempt and will finish it. The worker fetches the files, has a
//! keeper run the work, renews the lease meanwhile, and sends back what the work left.

mod assignment;
mod link;
mod polling;
mod site;

pub use polling::work;
pub use site::Site;
