//! `bowline render --tree`: prints what Flux would apply from a checkout.
