//! Writes to the two output streams. Data goes to stdout; progress and errors go to stderr.

use std::io::Write;

use bowline::{Error, Result, TextStyle};
use console::Term;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    /// The width of the terminal. A log has none, because it gets searched and a line break would hide a phrase.
    pub fn columns(self) -> Option<usize> {
        let terminal = if self == Self::Stdout { Term::stdout() } else { Term::stderr() };
        terminal.size_checked().map(|(_, columns)| columns.into())
    }

    pub fn style(self) -> TextStyle {
        let is_coloured =
            if self == Self::Stdout { console::colors_enabled() } else { console::colors_enabled_stderr() };
        TextStyle::new(is_coloured, self.columns())
    }
}

/// Writes data. A reader that has left, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to stderr. If that fails, there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
