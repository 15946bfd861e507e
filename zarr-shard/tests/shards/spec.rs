//! A shard's bytes as the specification gives them, with no code of the library's.

/// The offset and length of an inner chunk that is not stored.
pub const ABSENT: [u64; 2] = [u64::MAX; 2];

fn crc32c(bytes: &[u8]) -> u32 {
    let shift = |crc: u32, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
    !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
}

/// Offsets and lengths in little-endian, and then their checksum.
pub fn index(entries: &[[u64; 2]]) -> Vec<u8> {
    let table =
        Vec::from_iter(entries.as_flattened().iter().flat_map(|number| number.to_le_bytes()));
    [&table[..], &crc32c(&table).to_le_bytes()].concat()
}

/// The bytes before a checksum, which must match.
pub fn checked(bytes: &[u8]) -> &[u8] {
    let (body, checksum) = bytes.split_last_chunk().unwrap();
    assert_eq!(crc32c(body), u32::from_le_bytes(*checksum));
    body
}

/// Each of a shard's `count` inner chunks in C order. The shard must have no unused bytes.
pub fn inner_chunks(shard: &[u8], count: usize, index_is_first: bool) -> Vec<Option<&[u8]>> {
    let len = 16 * count + 4;
    let table = checked(if index_is_first { &shard[..len] } else { &shard[shard.len() - len..] });
    let numbers = Vec::from_iter(table.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let chunk = |&entry: &[u64; 2]| {
        (entry != ABSENT).then(|| &shard[entry[0] as usize..][..entry[1] as usize])
    };
    let chunks = Vec::from_iter(numbers.as_chunks().0.iter().map(chunk));
    assert_eq!(len + chunks.iter().flatten().map(|chunk| chunk.len()).sum::<usize>(), shard.len());
    chunks
}

#[test]
fn the_checksum_is_that_of_rfc_3720() {
    assert_eq!(crc32c(&[0; 32]), 0x8a91_36aa);
    assert_eq!(crc32c(&[0xff; 32]), 0x62a8_ab43);
}
