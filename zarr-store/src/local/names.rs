//! The names that Windows forbids, or takes for something else.

use crate::{Error, Result};

/// On Windows, refuses a key or folder that cannot be a path there. Other stores can still hold it.
pub(super) fn check(key: &str) -> Result<()> {
    if cfg!(windows)
        && let Some(problem) = key.split('/').find_map(problem_on_windows)
    {
        return Err(Error::InvalidKey { key: key.into(), problem });
    }
    Ok(())
}

fn problem_on_windows(name: &str) -> Option<&'static str> {
    if name.contains(|letter| letter < ' ' || r#"<>:"\|?*"#.contains(letter)) {
        return Some(
            r#"Windows allows no control character and none of <>:"\|?* in a file's name"#,
        );
    }
    if name.ends_with(['.', ' ']) {
        return Some("Windows drops a dot or a space at the end of a file's name");
    }
    is_device(name).then_some("Windows takes CON, PRN, AUX, NUL, COM1 and their like for devices")
}

/// An extension makes no difference.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(port) => port.chars().count() == 1 && "123456789¹²³".contains(port),
        None => ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem),
    }
}

#[cfg(test)]
mod tests {
    use super::problem_on_windows;

    #[test]
    fn windows_has_names_that_no_file_can_have() {
        for name in ["a:b", r"..\a", "why?", "a\tb", "a.", "a ", "aux", "Nul.json", "com1", "LPT²"]
        {
            assert!(problem_on_windows(name).is_some(), "{name}");
        }
        for name in ["", ".zarray", "0.0", "a b", "auxiliary", "com", "com12", "my.con", "温度"] {
            assert_eq!(problem_on_windows(name), None, "{name}");
        }
    }
}
