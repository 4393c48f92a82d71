//! Tests of the built program, as a black box, against the lab.
//!
//! An API server costs seconds to start, so a test that needs one walks through several related cases.

#![cfg(unix)]

mod added_controllers;
mod air_gap;
mod bad_input;
mod bitbucket;
mod bootstrap;
mod certificates;
mod convergence;
mod distribution;
mod exact;
mod host_quirks;
mod host_schemas;
mod inputs;
mod interruptions;
mod layers;
mod like_kubectl;
mod like_ssh;
mod losses;
mod presets;
mod promises;
mod refusals;
mod terraform;
mod trees;
mod waves;
mod webhooks;
mod whole_cluster;

mod commits;
mod config_file;
mod controllers;
mod credentials;
mod customise;
mod diagnoses;
mod faults;
mod fleets;
mod flux_parity;
mod guards;
mod host_keys;
mod kills;
mod moves;
mod objects;
mod overlays;
mod plain_git;
mod preview;
mod prompts;
mod pull_requests;
mod reruns;
mod rotation;
mod site;
mod sshd;
mod status;
mod succession;
mod suggestions;
mod uninstall;
mod upgrades;
