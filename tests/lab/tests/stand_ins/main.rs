//! The lab's own tests, with the real programs as its clients.

mod flux;
mod git;
