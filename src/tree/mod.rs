//! What Flux applies from one path at one commit: the root Kustomization and every one below it.
