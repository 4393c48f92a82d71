//! Talks to OCI registries: image digests, and the artifacts that a cluster can follow in place of Git.
