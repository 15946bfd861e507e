//! Compressed streams that follow one another, as gzip, bzip2 and xz allow.

use super::Outcome;

/// Calls `decode_one` on each stream in `input`, and returns what is left when no other begins with
/// `magic`. Zeros after a stream are padding.
pub(super) fn decode_all<'a>(
    mut input: &'a [u8],
    magic: &[u8],
    mut decode_one: impl FnMut(&mut &'a [u8]) -> Outcome,
) -> Result<&'a [u8], crate::Fault> {
    loop {
        decode_one(&mut input)?;
        input = &input[input.iter().take_while(|&&byte| byte == 0).count()..];
        if !input.starts_with(magic) {
            return Ok(input);
        }
    }
}
