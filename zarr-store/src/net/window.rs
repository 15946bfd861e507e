//! Keeps fewer requests under way while a server throttles them.
//!
//! Each throttled request takes one from the window, and other answers widen it slowly. So a
//! server that turns half of the requests away gets half as many, and a stray 503 changes little.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_channel::oneshot;

/// So many answers widen the window by one, or as many as it holds if that is fewer.
const ANSWERS_TO_WIDEN: f64 = 16.0;
/// The window narrows from the number under way, but from no fewer than this.
const FIRST_WIDTH: usize = 64;
/// After so long with no throttling there is no window.
const CALM: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Window(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    /// With the time of the last throttling.
    width: Option<(f64, Instant)>,
    under_way: usize,
    waiting: VecDeque<oneshot::Sender<Slot>>,
}

/// The right to have one request under way, until it is dropped.
#[derive(Debug)]
pub(crate) struct Slot(Arc<Mutex<State>>);

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    fn has_room(&self) -> bool {
        self.width.is_none_or(|(width, _)| self.under_way < width as usize)
    }

    fn note_answer(&mut self, is_throttled: bool, now: Instant) {
        if is_throttled {
            let in_use = self.under_way.max(FIRST_WIDTH) as f64;
            let width = self.width.map_or(in_use, |(width, _)| width.min(in_use));
            self.width = Some(((width - 1.0).max(1.0), now));
        } else if let Some((width, throttled)) = self.width {
            let wider = width + 1.0 / width.min(ANSWERS_TO_WIDEN);
            self.width = (now - throttled < CALM).then_some((wider, throttled));
        }
    }
}

impl Window {
    /// Waits until a request for `path` may be sent.
    pub(crate) async fn enter(&self, path: &str) -> Slot {
        // Leases are hidden files, and must be renewed in time.
        let is_urgent = path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        let turn = {
            let mut state = lock(&self.0);
            if is_urgent || (state.waiting.is_empty() && state.has_room()) {
                state.under_way += 1;
                return Slot(self.0.clone());
            }
            let (sender, turn) = oneshot::channel();
            state.waiting.push_back(sender);
            turn
        };
        super::hedge::note_setback();
        turn.await.expect("the window outlives its waiters")
    }
}

impl Slot {
    pub(crate) fn end(self, is_throttled: bool) {
        lock(&self.0).note_answer(is_throttled, Instant::now());
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut state = lock(&self.0);
        state.under_way -= 1;
        let mut admitted = Vec::new();
        while state.has_room()
            && let Some(waiter) = state.waiting.pop_front()
        {
            if !waiter.is_canceled() {
                state.under_way += 1;
                admitted.push(waiter);
            }
        }
        // A slot that nobody takes comes straight back, which needs the lock.
        drop(state);
        for waiter in admitted {
            let _ = waiter.send(Self(self.0.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 256 requests are sent in each round, if `throttled` says how many of those are.
    fn rounds(state: &mut State, now: Instant, throttled: impl Fn(usize) -> usize) -> Vec<usize> {
        let round = |_| {
            while state.has_room() && state.under_way < 256 {
                state.under_way += 1;
            }
            let sent = state.under_way;
            for nth in 0..sent {
                state.note_answer(nth < throttled(sent), now);
                state.under_way -= 1;
            }
            sent
        };
        (0..80).map(round).collect()
    }

    #[test]
    fn it_narrows_to_what_the_server_takes_and_widens_again() {
        let (mut state, now) = (State::default(), Instant::now());
        let sent = rounds(&mut state, now, |sent| sent.saturating_sub(40));
        assert!(
            sent[0] == 256 && sent[1..].iter().all(|sent| (38..=46).contains(sent)),
            "{sent:?}"
        );
        let sent = rounds(&mut state, now, |_| 0);
        assert!(sent.is_sorted() && sent[1] < 50 && sent[79] == 256, "{sent:?}");
    }

    #[test]
    fn stray_throttling_costs_little() {
        let sent = rounds(&mut State::default(), Instant::now(), |sent| sent / 50);
        assert!(sent.iter().all(|sent| *sent >= 245), "{sent:?}");
    }

    #[test]
    fn an_outage_is_forgotten() {
        let (mut state, now) = (State::default(), Instant::now());
        assert_eq!(rounds(&mut state, now, |sent| sent)[79], 1);
        assert_eq!(rounds(&mut state, now + CALM, |_| 0)[..2], [1, 256]);
    }
}
