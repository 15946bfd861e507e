//! Between elements and planes. A plane holds the same byte of every element.

#[cfg(target_arch = "x86_64")]
use super::avx2;

/// How many elements of an unusual size are moved at a time, to stay in the first cache.
const TILE: usize = 256;

/// Gives the plane of a byte, from the first wanted element on. It may go on past the last.
pub(crate) type Planes<'a, 'b> = &'b dyn Fn(usize) -> &'a [u8];

/// Fills `elements`, each of `size` bytes, from their planes.
pub(crate) fn join(size: usize, planes: Planes, elements: &mut [u8]) {
    match size {
        0 | 1 => elements.copy_from_slice(&planes(0)[..elements.len()]),
        2..4 => join_in_words::<2>(size, planes, elements),
        4..8 => join_in_words::<4>(size, planes, elements),
        8..16 => join_in_words::<8>(size, planes, elements),
        16.. => join_in_words::<16>(size, planes, elements),
    }
}

/// Writes the planes of `elements`, each of `size` bytes, one after another.
pub(crate) fn split(size: usize, elements: &[u8], planes: &mut [u8]) {
    match size {
        _ if elements.is_empty() => {}
        0 | 1 => planes.copy_from_slice(elements),
        2..4 => split_in_words::<2>(size, elements, planes),
        4..8 => split_in_words::<4>(size, elements, planes),
        8..16 => split_in_words::<8>(size, elements, planes),
        16.. => split_in_words::<16>(size, elements, planes),
    }
}

/// Where the words of `N` bytes start that cover an element. The last two may overlap.
fn word_starts<const N: usize>(size: usize) -> impl Iterator<Item = usize> {
    (0..size).step_by(N).map(move |start| start.min(size - N))
}

fn join_in_words<const N: usize>(size: usize, planes: Planes, elements: &mut [u8]) {
    if size == N {
        return join_words::<N>(std::array::from_fn(planes), elements.as_chunks_mut().0);
    }
    let mut words = [[0; N]; TILE];
    for (nth, tile) in elements.chunks_mut(size.saturating_mul(TILE)).enumerate() {
        let words = &mut words[..tile.len() / size];
        for start in word_starts::<N>(size) {
            join_words(std::array::from_fn(|byte| &planes(start + byte)[nth * TILE..]), words);
            for (element, word) in tile.chunks_exact_mut(size).zip(&*words) {
                element[start..][..N].copy_from_slice(word);
            }
        }
    }
}

fn split_in_words<const N: usize>(size: usize, elements: &[u8], planes: &mut [u8]) {
    let count = elements.len() / size;
    if size == N {
        return split_words::<N>(elements.as_chunks().0, rows(planes, count, 0));
    }
    let mut words = [[0; N]; TILE];
    for (nth, tile) in elements.chunks(size.saturating_mul(TILE)).enumerate() {
        let words = &mut words[..tile.len() / size];
        for start in word_starts::<N>(size) {
            for (element, word) in tile.chunks_exact(size).zip(&mut *words) {
                word.copy_from_slice(&element[start..][..N]);
            }
            split_words(words, rows(&mut planes[start * count..], count, nth * TILE));
        }
    }
}

/// The first `N` rows of `len` bytes, each from its byte `first` on.
pub(super) fn rows<const N: usize>(
    mut bytes: &mut [u8],
    len: usize,
    first: usize,
) -> [&mut [u8]; N] {
    std::array::from_fn(|_| {
        let (row, rest) = std::mem::take(&mut bytes).split_at_mut(len);
        bytes = rest;
        &mut row[first..]
    })
}

fn join_words<const N: usize>(planes: [&[u8]; N], words: &mut [[u8; N]]) {
    #[cfg(target_arch = "x86_64")]
    let (planes, words) = avx2::join::<N, false>(planes, words);
    join_portably(planes, words);
}

fn split_words<const N: usize>(words: &[[u8; N]], planes: [&mut [u8]; N]) {
    #[cfg(target_arch = "x86_64")]
    let (words, planes) = avx2::split::<N, false>(words, planes);
    split_portably(words, planes);
}

/// With the lengths made equal first, the compiler turns this into interleaving stores.
pub(super) fn join_portably<const N: usize>(planes: [&[u8]; N], words: &mut [[u8; N]]) {
    let planes = planes.map(|plane| &plane[..words.len()]);
    for (at, word) in words.iter_mut().enumerate() {
        *word = std::array::from_fn(|byte| planes[byte][at]);
    }
}

/// Written with shifts of whole words, which the compiler turns into vector code.
pub(super) fn split_portably<const N: usize>(words: &[[u8; N]], planes: [&mut [u8]; N]) {
    for (byte, plane) in planes.into_iter().enumerate() {
        for (to, word) in plane.iter_mut().zip(words) {
            *to = match *word.as_slice() {
                [a, b] => (u16::from_le_bytes([a, b]) >> (8 * byte)) as u8,
                [a, b, c, d] => (u32::from_le_bytes([a, b, c, d]) >> (8 * byte)) as u8,
                _ => word[byte],
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plane_holds_the_same_byte_of_every_element() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in (1..=18).chain([24, 33, 300]) {
            for count in [1, 31, 32, 33, 256, 300] {
                let elements: Vec<u8> = (0..size * count).map(|_| random.u8(..)).collect();
                let expected: Vec<u8> =
                    (0..size * count).map(|at| elements[at % count * size + at / count]).collect();
                let mut found = vec![0; size * count];
                split(size, &elements, &mut found);
                assert!(found == expected, "splitting {count} of {size} bytes");
                join(size, &|byte| &expected[byte * count..], &mut found);
                assert!(found == elements, "joining {count} of {size} bytes");
            }
        }
    }
}
