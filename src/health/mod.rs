//! Which of the objects that Flux reconciles are ready, and the root causes of those that are not.
