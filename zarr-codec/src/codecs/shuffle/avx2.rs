//! The shuffles in AVX2, 32 words at a time. Both functions return the part that they left for
//! portable code, which is everything on a processor without AVX2.
//!
//! A word has `N` bytes: 2, 4, 8 or 16. With `BITS` it has 8, and its bits are mirrored as a square.
#![allow(unsafe_code)]

use std::arch::x86_64::{
    __m256i, _mm256_and_si256, _mm256_permute2x128_si256, _mm256_set1_epi8, _mm256_setzero_si256,
    _mm256_slli_epi16, _mm256_srli_epi16, _mm256_unpackhi_epi8, _mm256_unpacklo_epi8,
    _mm256_xor_si256,
};

const WIDTH: usize = 32;

pub(super) fn join<'a, 'b, const N: usize, const BITS: bool>(
    planes: [&'a [u8]; N],
    words: &'b mut [[u8; N]],
) -> ([&'a [u8]; N], &'b mut [[u8; N]]) {
    if !is_x86_feature_detected!("avx2") {
        return (planes, words);
    }
    let (groups, rest) = words.as_chunks_mut();
    // SAFETY: the processor has AVX2.
    unsafe { join_groups::<N, BITS>(planes, groups) };
    (planes.map(|plane| &plane[groups.len() * WIDTH..]), rest)
}

pub(super) fn split<'a, 'b, const N: usize, const BITS: bool>(
    words: &'a [[u8; N]],
    mut planes: [&'b mut [u8]; N],
) -> (&'a [[u8; N]], [&'b mut [u8]; N]) {
    if !is_x86_feature_detected!("avx2") {
        return (words, planes);
    }
    let (groups, rest) = words.as_chunks();
    // SAFETY: the processor has AVX2.
    unsafe { split_groups::<N, BITS>(groups, &mut planes) };
    (rest, planes.map(|plane| &mut plane[groups.len() * WIDTH..]))
}

#[target_feature(enable = "avx2")]
fn join_groups<const N: usize, const BITS: bool>(
    planes: [&[u8]; N],
    groups: &mut [[[u8; N]; WIDTH]],
) {
    let planes = planes.map(|plane| &plane.as_chunks::<WIDTH>().0[..groups.len()]);
    for (at, group) in groups.iter_mut().enumerate() {
        let mut vectors = [_mm256_setzero_si256(); N];
        for byte in 0..N {
            vectors[byte] = bytemuck::cast(planes[byte][at]);
        }
        if BITS {
            mirror_bits(&mut vectors);
        }
        for _ in 0..N.ilog2() {
            vectors = riffle(vectors);
        }
        // The low halves now hold the first 16 words, and the high halves the others.
        let output = group.as_flattened_mut().as_chunks_mut::<WIDTH>().0;
        for pair in 0..N / 2 {
            let (low, high) = regroup_halves(vectors[2 * pair], vectors[2 * pair + 1]);
            output[pair] = bytemuck::cast(low);
            output[N / 2 + pair] = bytemuck::cast(high);
        }
    }
}

#[target_feature(enable = "avx2")]
fn split_groups<const N: usize, const BITS: bool>(
    groups: &[[[u8; N]; WIDTH]],
    planes: &mut [&mut [u8]; N],
) {
    let planes =
        planes.each_mut().map(|plane| &mut plane.as_chunks_mut::<WIDTH>().0[..groups.len()]);
    for (at, group) in groups.iter().enumerate() {
        let input = group.as_flattened().as_chunks::<WIDTH>().0;
        let mut vectors = [_mm256_setzero_si256(); N];
        for pair in 0..N / 2 {
            (vectors[2 * pair], vectors[2 * pair + 1]) =
                regroup_halves(bytemuck::cast(input[pair]), bytemuck::cast(input[N / 2 + pair]));
        }
        // Four bits number the 16 words in the halves.
        vectors = riffle(riffle(riffle(riffle(vectors))));
        if BITS {
            mirror_bits(&mut vectors);
        }
        for byte in 0..N {
            planes[byte][at] = bytemuck::cast(vectors[byte]);
        }
    }
}

/// Interleaves the bytes of the first vectors with those of the last, in the low and the high halves
/// apart. That rotates the bits of each byte's position left by one, so a few rounds transpose.
#[inline]
#[target_feature(enable = "avx2")]
fn riffle<const N: usize>(vectors: [__m256i; N]) -> [__m256i; N] {
    let mut mixed = vectors;
    for pair in 0..N / 2 {
        mixed[2 * pair] = _mm256_unpacklo_epi8(vectors[pair], vectors[N / 2 + pair]);
        mixed[2 * pair + 1] = _mm256_unpackhi_epi8(vectors[pair], vectors[N / 2 + pair]);
    }
    mixed
}

/// The two low halves, and the two high halves.
#[inline]
#[target_feature(enable = "avx2")]
fn regroup_halves(first: __m256i, second: __m256i) -> (__m256i, __m256i) {
    (
        _mm256_permute2x128_si256::<0x20>(first, second),
        _mm256_permute2x128_si256::<0x31>(first, second),
    )
}

/// In each of the 32 columns of eight vectors, bit `i` of vector `j` becomes bit `j` of vector `i`.
#[inline]
#[target_feature(enable = "avx2")]
fn mirror_bits(vectors: &mut [__m256i]) {
    swap_corners::<1>(vectors, [0, 2, 4, 6], 0x55);
    swap_corners::<2>(vectors, [0, 1, 4, 5], 0x33);
    swap_corners::<4>(vectors, [0, 1, 2, 3], 0x0f);
}

#[inline]
#[target_feature(enable = "avx2")]
fn swap_corners<const DISTANCE: i32>(vectors: &mut [__m256i], uppers: [usize; 4], low_bits: i8) {
    for upper in uppers {
        let lower = upper + DISTANCE as usize;
        let moved = _mm256_srli_epi16::<DISTANCE>(vectors[upper]);
        let differing =
            _mm256_and_si256(_mm256_xor_si256(moved, vectors[lower]), _mm256_set1_epi8(low_bits));
        vectors[lower] = _mm256_xor_si256(vectors[lower], differing);
        vectors[upper] = _mm256_xor_si256(vectors[upper], _mm256_slli_epi16::<DISTANCE>(differing));
    }
}
