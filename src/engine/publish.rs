//! `bowline publish`: pushes a checkout to a registry as a Flux artifact.
