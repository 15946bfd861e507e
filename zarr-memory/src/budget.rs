//! A limit on something that calls share, such as the requests under way to one store.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_channel::oneshot;

/// A call's first amount passes uncounted if it is at most this fraction of the limit, so that a
/// small call does not wait for a chunk that takes all of the budget.
const TRIFLE: u64 = 256;

/// A semaphore that is fair between calls: what becomes free goes to the waiting call that holds the least.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    ledger: Mutex<Ledger>,
}

#[derive(Debug, Default)]
struct Ledger {
    used: u64,
    accounts: HashMap<u64, Account>,
    /// Numbers the accounts and the waiters.
    next_number: u64,
    /// How often something was given back.
    releases: u64,
}

#[derive(Debug, Default)]
struct Account {
    held: u64,
    waiting: VecDeque<Waiter>,
    /// The ledger's `releases` when this call last looked whether it is stalled.
    releases_seen: Option<u64>,
    /// It may always hold one amount, over the limit.
    is_exempt: bool,
}

#[derive(Debug)]
struct Waiter {
    number: u64,
    amount: u64,
    sender: oneshot::Sender<Permit>,
}

/// One call's account in a budget.
#[derive(Debug)]
pub struct Share {
    budget: Arc<Budget>,
    account: u64,
}

/// An amount that is held until it is dropped.
#[derive(Debug)]
pub struct Permit {
    budget: Arc<Budget>,
    account: u64,
    amount: u64,
    is_counted: bool,
}

impl Budget {
    /// One that lets `limit` be held at a time.
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit: limit.max(1), ledger: Mutex::default() })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Opens an account for one call.
    pub fn share(self: Arc<Self>) -> Share {
        let mut ledger = self.ledger();
        ledger.next_number += 1;
        let account = ledger.next_number;
        ledger.accounts.insert(account, Account::default());
        drop(ledger);
        Share { budget: self, account }
    }

    /// Serves the waiters whose turn it is.
    fn serve(self: &Arc<Self>, mut ledger: MutexGuard<Ledger>) {
        let mut served = Vec::new();
        while let Some((account, is_counted)) = ledger.next_to_serve(self.limit) {
            let holder = ledger.accounts.get_mut(&account).expect("it was just found");
            let Waiter { amount, sender, .. } =
                holder.waiting.pop_front().expect("it has a waiter");
            holder.held += amount;
            ledger.used += if is_counted { amount } else { 0 };
            served.push((sender, Permit { budget: self.clone(), account, amount, is_counted }));
        }
        // A permit that nobody takes comes straight back, which needs the lock.
        drop(ledger);
        for (sender, permit) in served {
            let _ = sender.send(permit);
        }
    }
}

impl Ledger {
    /// The account whose first waiter can be served, and whether that counts toward the limit.
    fn next_to_serve(&mut self, limit: u64) -> Option<(u64, bool)> {
        let mut neediest = None;
        for (&id, account) in &mut self.accounts {
            while account.waiting.pop_front_if(|waiter| waiter.sender.is_canceled()).is_some() {}
            let Some(first) = account.waiting.front() else { continue };
            if account.held == 0 && (account.is_exempt || first.amount <= limit / TRIFLE) {
                return Some((id, false));
            }
            let candidate = (account.held, first.number, first.amount, id);
            neediest = Some(neediest.map_or(candidate, |other| candidate.min(other)));
        }
        let (_, _, amount, id) = neediest?;
        (amount <= limit - self.used).then_some((id, true))
    }
}

impl Share {
    /// Waits for `amount`. One that is over the limit takes all of it.
    pub async fn take(&self, amount: u64) -> Permit {
        self.enqueue(amount.min(self.budget.limit)).await.expect("the account outlives its waiters")
    }

    fn enqueue(&self, amount: u64) -> oneshot::Receiver<Permit> {
        let (sender, receiver) = oneshot::channel();
        let mut ledger = self.budget.ledger();
        ledger.next_number += 1;
        let waiter = Waiter { number: ledger.next_number, amount, sender };
        ledger.accounts.entry(self.account).or_default().waiting.push_back(waiter);
        self.budget.serve(ledger);
        receiver
    }

    /// Exempts this call if it has had nothing, and nothing was given back, since the last time.
    ///
    /// The holders may be futures that are not being polled, perhaps because this very call blocks
    /// their thread, and then waiting would never end.
    pub fn relieve_if_stalled(&self) {
        let mut ledger = self.budget.ledger();
        let releases = ledger.releases;
        let account = ledger.accounts.entry(self.account).or_default();
        let is_starved = account.held == 0 && !account.waiting.is_empty();
        if is_starved && account.releases_seen == Some(releases) {
            account.is_exempt = true;
            // So that one call is exempted at a time.
            ledger.releases += 1;
            return self.budget.serve(ledger);
        }
        account.releases_seen = is_starved.then_some(releases);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger();
        ledger.accounts.remove(&self.account);
        self.budget.serve(ledger);
    }
}

impl Permit {
    /// Gives back what is held beyond `amount`.
    pub fn shrink_to(&mut self, amount: u64) {
        let excess = self.amount.saturating_sub(amount);
        self.amount -= excess;
        let mut ledger = self.budget.ledger();
        ledger.releases += 1;
        ledger.used -= if self.is_counted { excess } else { 0 };
        if let Some(account) = ledger.accounts.get_mut(&self.account) {
            account.held -= excess;
        }
        self.budget.serve(ledger);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
