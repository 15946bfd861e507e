//! Draws with half blocks, so that a character is two square pixels.

use std::io::{self, Write};

use super::{Picture, Size};

impl Size {
    /// The terminal's size in pixels, less two lines for the prompt.
    pub fn of_terminal() -> Self {
        let size = terminal_size::terminal_size().map(|(width, height)| (width.0, height.0));
        let (columns, lines) = size.unwrap_or((80, 24));
        Self { width: columns.max(1).into(), height: 2 * u64::from(lines.saturating_sub(2).max(1)) }
    }
}

impl Picture {
    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let width = self.size.width as usize;
        for rows in self.pixels.chunks(2 * width) {
            let (upper, lower) = rows.split_at(width);
            for (column, &pixel) in upper.iter().enumerate() {
                print_pair(out, pixel, lower.get(column).copied().unwrap_or_default())?;
            }
            writeln!(out, "\x1b[0m")?;
        }
        Ok(())
    }
}

/// A clear pixel has the terminal's own background.
fn print_pair(out: &mut dyn Write, upper: [u8; 4], lower: [u8; 4]) -> io::Result<()> {
    match (upper, lower) {
        ([.., 0], [.., 0]) => write!(out, "\x1b[0m "),
        ([.., 0], [r, g, b, _]) => write!(out, "\x1b[0;38;2;{r};{g};{b}m▄"),
        ([r, g, b, _], [.., 0]) => write!(out, "\x1b[0;38;2;{r};{g};{b}m▀"),
        ([r, g, b, _], [red, green, blue, _]) => {
            write!(out, "\x1b[38;2;{r};{g};{b};48;2;{red};{green};{blue}m▀")
        }
    }
}
