//! A limit on something that calls share, such as the requests under way to one store.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use zarr_store::PerProcess;

use crate::limit::{Limit, Limits};
use crate::with_locked;

/// A call's first amount passes uncounted if it is at most this fraction of the lowest limit, so
/// that a small call does not wait for a chunk that takes all of the budget.
const TRIFLE: u64 = 256;
/// Beyond so many shared budgets, those that no call uses are forgotten.
const REMEMBERED: usize = 1024;

/// A semaphore that is fair between calls: what becomes free goes to the waiting call that holds the least.
#[derive(Debug)]
pub struct Budget {
    limits: Limits,
    ledger: Mutex<Ledger>,
}

#[derive(Debug)]
struct Ledger {
    limit: Limit,
    used: u64,
    accounts: HashMap<u64, Account>,
    /// The accounts that have waiters, in the order in which they are served.
    queue: BTreeSet<Place>,
    /// Numbers the accounts and the waiters.
    next_number: u64,
    /// How often something was given back.
    releases: u64,
}

/// The fields are in the order of their weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    is_counted: bool,
    held: u64,
    first_waiter: u64,
    account: u64,
}

#[derive(Debug, Default)]
struct Account {
    held: u64,
    waiting: VecDeque<Waiter>,
    place: Option<Place>,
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
    granted: Instant,
}

impl Budget {
    /// One that lets `limit` be held at a time.
    pub fn new(limit: u64) -> Arc<Self> {
        Self::within(Limits::fixed(limit))
    }

    /// One whose limit follows the throughput.
    pub fn within(limits: Limits) -> Arc<Self> {
        let (used, accounts, queue, next_number, releases) = Default::default();
        let limit = Limit::new(limits, Instant::now());
        let ledger = Mutex::new(Ledger { limit, used, accounts, queue, next_number, releases });
        Arc::new(Self { limits, ledger })
    }

    /// The process's budget of this `kind` for `server`. Callers share one if they ask for the same
    /// limits. It outlives them, and so does the limit that it has found.
    pub fn shared(server: &str, kind: &'static str, limits: Limits) -> Arc<Self> {
        type Budgets = HashMap<(String, &'static str, Limits), Arc<Budget>>;
        static BUDGETS: PerProcess<RwLock<Budgets>> = PerProcess::new();
        with_locked(&BUDGETS, |budgets| {
            let key = (server.to_owned(), kind, limits);
            if budgets.len() >= REMEMBERED && !budgets.contains_key(&key) {
                budgets.retain(|_, budget| Arc::strong_count(budget) > 1);
            }
            budgets.entry(key).or_insert_with(|| Self::within(limits)).clone()
        })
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

    /// Serves the waiters whose turn it is, now that the account `changed` has.
    fn serve(self: &Arc<Self>, mut ledger: MutexGuard<Ledger>, changed: u64) {
        let trifle = self.limits.least / TRIFLE;
        let mut served = Vec::new();
        ledger.requeue(changed, trifle);
        while let Some(&Place { account, is_counted, .. }) = ledger.queue.first() {
            let Ledger { limit, used, accounts, .. } = &mut *ledger;
            let holder = accounts.get_mut(&account).expect("an account leaves the queue first");
            let first = holder.waiting.front().expect("it is queued for a waiter");
            if !first.sender.is_canceled() {
                let fits = *used == 0 || first.amount <= limit.get().saturating_sub(*used);
                if is_counted && !fits {
                    break;
                }
                let Waiter { amount, sender, .. } =
                    holder.waiting.pop_front().expect("it is there");
                holder.held += amount;
                *used += if is_counted { amount } else { 0 };
                let (budget, granted) = (self.clone(), Instant::now());
                served.push((sender, Permit { budget, account, amount, is_counted, granted }));
            }
            ledger.requeue(account, trifle);
        }
        // A permit that nobody takes comes straight back, which needs the lock.
        drop(ledger);
        for (sender, permit) in served {
            let _ = sender.send(permit);
        }
    }
}

impl Ledger {
    /// Gives an account the place that it now has, or none if nobody waits there any more.
    fn requeue(&mut self, id: u64, trifle: u64) {
        let Some(account) = self.accounts.get_mut(&id) else { return };
        if let Some(place) = account.place {
            self.queue.remove(&place);
        }
        while account.waiting.pop_front_if(|waiter| waiter.sender.is_canceled()).is_some() {}
        account.place = account.waiting.front().map(|first| Place {
            is_counted: account.held > 0 || !(account.is_exempt || first.amount <= trifle),
            held: account.held,
            first_waiter: first.number,
            account: id,
        });
        self.queue.extend(account.place);
    }
}

impl Share {
    /// Waits for `amount`. One that is over the limit takes all of it.
    pub async fn take(&self, amount: u64) -> Permit {
        let amount = amount.min(self.budget.limits.most);
        self.enqueue(amount).await.expect("the account outlives its waiters")
    }

    fn enqueue(&self, amount: u64) -> oneshot::Receiver<Permit> {
        let (sender, receiver) = oneshot::channel();
        let mut ledger = self.budget.ledger();
        ledger.next_number += 1;
        let waiter = Waiter { number: ledger.next_number, amount, sender };
        ledger.accounts.entry(self.account).or_default().waiting.push_back(waiter);
        self.budget.serve(ledger, self.account);
        receiver
    }

    /// Says that `bytes` took `time` to arrive, and that `workers` threads decode them. If permits
    /// are held for much longer than that, decoding has fallen behind, and the limit shrinks.
    pub fn note_arrival(&self, bytes: u64, time: Duration, workers: usize) {
        self.budget.ledger().limit.note_arrival(bytes, time, workers);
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
            return self.budget.serve(ledger, self.account);
        }
        account.releases_seen = is_starved.then_some(releases);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger();
        if let Some(place) = ledger.accounts.remove(&self.account).and_then(|gone| gone.place) {
            ledger.queue.remove(&place);
        }
        self.budget.serve(ledger, self.account);
    }
}

impl Permit {
    /// Gives back what is held beyond `amount`.
    pub fn shrink_to(&mut self, amount: u64) {
        let excess = self.amount.saturating_sub(amount);
        self.amount -= excess;
        let mut ledger = self.budget.ledger();
        ledger.releases += 1;
        if self.is_counted {
            ledger.used -= excess;
            // While nobody waits, the limit does not bear on the throughput.
            if !ledger.queue.is_empty() {
                ledger.limit.note_release(excess, self.granted, Instant::now());
            }
        }
        if let Some(account) = ledger.accounts.get_mut(&self.account) {
            account.held -= excess;
        }
        self.budget.serve(ledger, self.account);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
