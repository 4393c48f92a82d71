//! Ends a program at an exact write.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use crate::process::locked;
use crate::{Program, Server, Signal, wait_until};

struct Countdown {
    writes_left: Mutex<usize>,
    is_due: AtomicBool,
    is_signalled: AtomicBool,
}

/// Lets `count` writes to `servers` take effect, and signals the program before it hears back from the last of them.
///
/// Returns whether the program got that far. One that makes fewer writes must succeed.
#[track_caller]
pub fn kill_after_write(count: usize, signal: Signal, servers: &[&Server], program: Program) -> bool {
    let countdown = Arc::new(Countdown { writes_left: count.into(), is_due: false.into(), is_signalled: false.into() });
    for server in servers {
        let countdown = Arc::clone(&countdown);
        server.intercept(move |request, respond| {
            if !request.call.is_write() {
                return Some(respond());
            }
            // Holding the lock puts concurrent writes in an order.
            let mut writes_left = locked(&countdown.writes_left);
            *writes_left = writes_left.checked_sub(1)?;
            let reply = respond();
            if *writes_left > 0 {
                return Some(reply);
            }
            countdown.is_due.store(true, SeqCst);
            wait_until("the signal", || countdown.is_signalled.load(SeqCst));
            None
        });
    }
    let mut running = program.spawn();
    wait_until("the program to write or end", || countdown.is_due.load(SeqCst) || !running.is_running());
    running.signal(signal);
    countdown.is_signalled.store(true, SeqCst);
    let outcome = running.finish();
    // A request that was already under way must not land during the next run.
    *locked(&countdown.writes_left) = 0;
    servers.iter().for_each(|server| server.stop_intercepting());
    let was_killed = countdown.is_due.load(SeqCst);
    if !was_killed {
        outcome.succeeds();
    }
    was_killed
}
