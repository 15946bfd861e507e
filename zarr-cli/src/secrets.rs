//! Keeps a header or a store option that was mistyped out of the messages about it.
//!
//! Where quotes or a flag were forgotten, a part of the secret is taken for another argument.

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, ErrorKind};

const HIDDEN: &str = "(not shown, as it may be a secret)";

pub struct Secrets {
    /// Whether a header or a store option is given at all.
    are_given: bool,
    /// The words after one that look like another, or like its value.
    strays: Vec<String>,
}

fn takes_secret(word: &str) -> bool {
    let flag = word.split(['=', ' ']).next().unwrap_or_default();
    flag.starts_with('-') && ["header", "store-option"].iter().any(|name| flag.contains(name))
}

/// Whether a header ends where its secret should begin.
pub fn is_cut(text: &str) -> bool {
    let value = text.split_once(':').map(|(_, value)| value.trim().to_lowercase());
    value.is_some_and(|value| ["", "bearer", "basic", "token"].contains(&&*value))
}

impl Secrets {
    pub fn among(arguments: &[OsString]) -> Self {
        let words = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy()));
        let mut strays = Vec::new();
        for (at, flag) in words.iter().enumerate().filter(|(_, word)| takes_secret(word)) {
            let value_at = at + usize::from(!flag.contains('='));
            let pairs = words[value_at..].windows(2).take_while(|pair| !pair[1].starts_with('-'));
            let is_stray = |before: &str, word: &str| {
                before.ends_with('=')
                    || is_cut(before)
                    || word.contains(": ")
                    || (word.contains('=') && !word.contains("://"))
            };
            let found = pairs.filter(|pair| !pair[1].is_empty() && is_stray(&pair[0], &pair[1]));
            strays.extend(found.map(|pair| pair[1].to_string()));
        }
        Self { are_given: words.iter().any(|word| takes_secret(word)), strays }
    }

    pub fn hide_in(&self, message: String) -> String {
        // A shorter secret would also match parts of ordinary words.
        let strays = self.strays.iter().filter(|stray| stray.len() > 4);
        strays.fold(message, |message, stray| message.replace(stray, HIDDEN))
    }

    pub fn hide_in_usage(&self, mut error: clap::Error) -> clap::Error {
        let place = match error.kind() {
            ErrorKind::UnknownArgument => ContextKind::InvalidArg,
            ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
            _ => ContextKind::InvalidValue,
        };
        let Some(ContextValue::String(word)) = error.get(place) else { return error };
        let is_flag = word.starts_with("--")
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
        let is_suspect = match place {
            ContextKind::InvalidValue => self.strays.contains(word) || word.contains("://"),
            _ => !is_flag && (self.are_given || word.contains([':', '='])),
        };
        if !is_suspect {
            return error;
        }
        if error.kind() == ErrorKind::ValueValidation {
            // The parser's own message may repeat the value too.
            return clap::Error::raw(error.kind(), format!("invalid value {HIDDEN}\n"));
        }
        error.insert(place, ContextValue::String(HIDDEN.into()));
        error.remove(ContextKind::Suggested);
        error
    }
}
