//! A simulation of many cores. The engine runs as it is, with real threads. Its codec and its disk
//! wait on a simulated clock in place of working.

pub mod clock;
pub mod jobs;
pub mod locks;
pub mod stand_ins;
