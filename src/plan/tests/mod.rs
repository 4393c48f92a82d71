//! Tests of the decision alone, with no server.

mod cases;
mod convergence;
mod world;
