//! Typed views of Flux's objects.
