//! Whose turn it is in a budget, and when its limit moves.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use zarr_memory::{Budget, Limits, Permit, Share};

type Taking<'a> = Pin<Box<dyn Future<Output = Permit> + 'a>>;

fn poll(taking: &mut Taking) -> Option<Permit> {
    match taking.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(permit) => Some(permit),
        Poll::Pending => None,
    }
}

fn at_once(call: &Share, amount: u64) -> Option<Permit> {
    poll(&mut (Box::pin(call.take(amount)) as Taking))
}

fn waiting(call: &Share, amount: u64) -> Taking<'_> {
    let mut taking: Taking = Box::pin(call.take(amount));
    assert!(poll(&mut taking).is_none());
    taking
}

#[test]
fn what_becomes_free_goes_to_the_call_that_holds_least() {
    let budget = Budget::new(3);
    let [large, small] = [budget.clone().share(), budget.share()];
    let mut held = Vec::from_iter((0..3).map(|_| at_once(&large, 1).unwrap()));
    let (mut earlier, mut later) = (waiting(&large, 1), waiting(&small, 1));
    held.pop();
    assert!(poll(&mut earlier).is_none());
    drop(poll(&mut later).unwrap());
    assert!(poll(&mut earlier).is_some());
}

#[test]
fn many_calls_are_served_in_order_and_those_that_left_are_passed_over() {
    let budget = Budget::new(1);
    let calls = Vec::from_iter((0..20_000).map(|_| budget.clone().share()));
    let mut held = at_once(&calls[0], 1).unwrap();
    let all = Vec::from_iter(calls[1..].iter().map(|call| waiting(call, 1)));
    for mut next in Vec::from_iter(all.into_iter().step_by(2)) {
        assert!(poll(&mut next).is_none());
        drop(held);
        held = poll(&mut next).unwrap();
    }
}

#[test]
fn an_amount_over_the_present_limit_is_held_alone() {
    let call = Budget::within(Limits::new(4, 4, 100)).share();
    let _large = at_once(&call, 50).unwrap();
    assert!(at_once(&call, 1).is_none());
}

#[test]
fn a_shared_budget_keeps_its_limit_when_no_call_is_left() {
    let begin = || Budget::shared("server", "requests", Limits::new(1, 1, 2)).share();
    let first = begin();
    let held = at_once(&first, 1);
    let second = waiting(&first, 1);
    drop((held, second));
    drop(first);
    let next = begin();
    assert!([1, 1].map(|amount| at_once(&next, amount)).iter().all(Option::is_some));
}
