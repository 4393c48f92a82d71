//! Tests of the decision alone, with no server.

mod world;
