//! A web server that can be slow, old-fashioned or broken. It speaks HTTP by hand, because a
//! library would not let it send a body that is cut short. It takes writes as S3 does.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use zarr_array::store::{ByteRange, Fetched, Store};

use super::changes::{change, refusal};
use super::listing::list;
use super::pace::at_rate;
use super::{Behaviour, Fault};

/// A request that the server has answered.
#[derive(Debug, Clone)]
pub struct Request {
    /// The path and query as they were sent.
    pub target: String,
    /// The request line and the headers.
    pub head: Vec<String>,
    /// That of the answer.
    pub status: u16,
    /// The length of the answer's body.
    pub bytes: u64,
    /// One more than the deepest request that had been answered when this one came.
    pub depth: u32,
    /// How many requests were under way when it came, itself included. Hedges are not counted.
    pub concurrent: u32,
}

#[derive(Default)]
struct State {
    behaviour: Behaviour,
    log: Vec<Request>,
    /// Since the log was taken: how many requests have come, and the deepest that has been answered.
    arrivals: u64,
    depth: u32,
    under_way: u32,
    held: Vec<Box<dyn FnOnce() -> Answer + Send>>,
}

/// Serves a store on loopback until it is dropped.
pub struct HttpServer {
    address: std::net::SocketAddr,
    state: Arc<Mutex<State>>,
    stopped: Arc<AtomicBool>,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().expect("no server thread has panicked")
}

impl HttpServer {
    /// Starts on a free port.
    pub fn serve(store: Arc<dyn Store>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        // With the usual 128, a client that opens more at once would wait a second for some.
        socket2::SockRef::from(&listener).listen(4096).expect("it listens already");
        let server = Self {
            address: listener.local_addr().expect("an address"),
            state: Arc::default(),
            stopped: Arc::default(),
        };
        let state = server.state.clone();
        let stopped = server.stopped.clone();
        std::thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst))
            {
                let store = store.clone();
                let state = state.clone();
                std::thread::spawn(move || converse(&stream, &store, &state));
            }
        });
        server
    }

    /// The URL of the store's root.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Changes how the server answers from now on.
    pub fn behave(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut lock(&self.state).behaviour);
    }

    /// Lets the requests arrive that were held back, and gives their statuses.
    pub fn deliver_late(&self) -> Vec<u16> {
        let held = std::mem::take(&mut lock(&self.state).held);
        held.into_iter().map(|deliver| deliver().0).collect()
    }

    /// The requests since the last call. A hedge counts only if the read that it repeats is not among
    /// them, since any read may get one on a busy machine.
    pub fn take_log(&self) -> Vec<Request> {
        let what = |it: &Request| (it.target.clone(), header(&it.head, "range").map(str::to_owned));
        let mut log = self.take_log_with_hedges();
        let reads = HashSet::<_>::from_iter(log.iter().filter(|it| !is_hedge(&it.head)).map(what));
        log.retain(|request| !(is_hedge(&request.head) && reads.contains(&what(request))));
        log
    }

    /// All requests since the last call.
    pub fn take_log_with_hedges(&self) -> Vec<Request> {
        let mut state = lock(&self.state);
        (state.arrivals, state.depth) = (0, 0);
        std::mem::take(&mut state.log)
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn is_hedge(head: &[String]) -> bool {
    header(head, "zarrkit-hedge").is_some()
}

fn converse(
    mut stream: &TcpStream,
    shared: &Arc<dyn Store>,
    state: &Mutex<State>,
) -> io::Result<()> {
    let store = &**shared;
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let Some([method, target, _]) = head
            .first()
            .and_then(|line| <[&str; 3]>::try_from(line.split(' ').collect::<Vec<_>>()).ok())
        else {
            return Ok(());
        };
        if header(&head, "expect").is_some() {
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let length = header(&head, "content-length").and_then(|length| length.parse().ok());
        let mut sent = vec![0; length.unwrap_or(0)];
        let Behaviour { delay, rate, tail, throttles_at, .. } = lock(state).behaviour;
        at_rate(rate, sent.len(), |stretch| reader.read_exact(&mut sent[stretch]))?;
        let (fault, nth, depth, concurrent) = {
            let mut state = lock(state);
            state.under_way += u32::from(!is_hedge(&head));
            state.arrivals += 1;
            let is_throttled = throttles_at.is_some_and(|most| state.under_way > most);
            let slow_down = is_throttled.then_some(Fault::Code(503, "SlowDown"));
            let fault = state.behaviour.faults.pop_front().or(slow_down);
            (fault, state.arrivals - 1, state.depth + 1, state.under_way)
        };
        let [before_answer, in_body] = tail.map(|tail| tail.stalls(nth)).unwrap_or_default();
        std::thread::sleep(if matches!(fault, Some(Fault::Stall)) {
            Duration::from_secs(1)
        } else {
            delay
        });
        let Behaviour { lists, conditions, .. } = lock(state).behaviour;
        let held = lock(state).behaviour.holds_back.take_if(|start| head[0].starts_with(*start));
        let (status, headers, body) = match fault {
            _ if held.is_some() => {
                let (store, head) = (shared.clone(), head.clone());
                let (method, target) = (method.to_owned(), target.to_owned());
                let deliver = move || change(&*store, conditions, &method, &target, &head, &sent);
                lock(state).held.push(Box::new(deliver));
                (504, String::new(), Default::default())
            }
            Some(Fault::Code(status, code)) => refusal(status, code),
            Some(Fault::Status(status)) => (
                status,
                String::new(),
                format!("<Error><Code>Injected</Code>{head:?}</Error>").into(),
            ),
            Some(Fault::RetryAfter(when)) => {
                let headers =
                    format!("Date: Thu, 01 Jan 2026 00:00:00 GMT\r\nRetry-After: {when}\r\n");
                (503, headers, Default::default())
            }
            Some(Fault::Redirect(port)) => {
                let path = target.split('?').next().unwrap_or_default();
                (302, format!("Location: http://127.0.0.1:{port}{path}\r\n"), Default::default())
            }
            _ if !matches!(method, "GET" | "HEAD") => {
                change(store, conditions, method, target, &head, &sent)
            }
            _ if lists => {
                list(store, target).unwrap_or_else(|| answer(store, target, &head, state))
            }
            _ => answer(store, target, &head, state),
        };
        let after = {
            let mut state = lock(state);
            state.under_way -= u32::from(!is_hedge(&head));
            state.depth = state.depth.max(depth);
            state.log.push(Request {
                target: target.to_owned(),
                head: head.clone(),
                status,
                bytes: body.len() as u64,
                depth,
                concurrent,
            });
            state.behaviour.after_next.take()
        };
        after.into_iter().for_each(|after| after());
        let mut hang = || io::copy(&mut reader, &mut io::sink()).map(drop);
        match fault {
            Some(Fault::LostAnswer) => return Ok(()),
            Some(Fault::Hang) => return hang(),
            _ => std::thread::sleep(before_answer),
        }
        let omits_length = lock(state).behaviour.omits_length;
        let framing = match omits_length {
            true => "Connection: close".to_owned(),
            false => format!("Content-Length: {}", body.len()),
        };
        stream
            .write_all(format!("HTTP/1.1 {status} -\r\n{framing}\r\n{headers}\r\n").as_bytes())?;
        let mut send = |bytes: &[u8]| at_rate(rate, bytes.len(), |at| stream.write_all(&bytes[at]));
        let (first_half, second_half) = body.split_at(body.len() / 2);
        match fault {
            Some(Fault::ShortBody) => return send(first_half),
            Some(Fault::HangInBody) => return send(first_half).and_then(|()| hang()),
            _ if method == "HEAD" => {}
            _ if in_body.is_zero() => send(&body)?,
            _ => {
                send(first_half)?;
                std::thread::sleep(in_body);
                send(second_half)?;
            }
        }
        if omits_length {
            return Ok(());
        }
    }
}

/// The status, the headers and the body.
pub(super) type Answer = (u16, String, zarr_array::Bytes);

pub(super) fn header<'a>(head: &'a [String], name: &str) -> Option<&'a str> {
    let mut fields = head.iter().filter_map(|line| line.split_once(": "));
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

pub(super) fn key_of(target: &str) -> String {
    let path = target[1..].split('?').next().unwrap_or_default();
    percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// Hashing a large object for each request would swamp a benchmark, so those go by their ends.
pub(super) fn etag_of(bytes: &[u8]) -> String {
    let size = bytes.len();
    let ends = [&bytes[..size.min(1 << 10)], &bytes[size.saturating_sub(1 << 10)..]].concat();
    format!("\"{size}-{}\"", &crate::sha256(&ends)[..16])
}

fn answer(store: &dyn Store, target: &str, head: &[String], state: &Mutex<State>) -> Answer {
    let header = |name| header(head, name);
    let key = key_of(target);
    let Behaviour {
        ignores_range,
        hides_etag,
        weak_etag,
        ignores_if_match,
        forbids_missing,
        ranges,
        content_encoding,
        region,
        ..
    } = lock(state).behaviour;
    if let Some(region) = region
        && !header("authorization").is_some_and(|signature| signature.contains(region))
    {
        return (301, format!("x-amz-bucket-region: {region}\r\n"), Default::default());
    }
    let Ok(Some(whole)) = store.get(&key, ByteRange::ALL, None) else {
        return (if forbids_missing { 403 } else { 404 }, String::new(), Default::default());
    };
    let Fetched { bytes, size, .. } = whole;
    let etag = format!("{}{}", if weak_etag { "W/" } else { "" }, etag_of(&bytes));
    let mut headers = "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n".to_owned();
    if !hides_etag {
        headers += &format!("ETag: {etag}\r\n");
    }
    let validators = lock(state).behaviour.validators.clone();
    let ignores_if_match = ignores_if_match || validators.is_some();
    headers = validators.unwrap_or(headers);
    if let Some(coding) = content_encoding {
        headers += &format!("Content-Encoding: {coding}\r\n");
    }
    if header("if-match").is_some_and(|wanted| wanted != etag || weak_etag) && !ignores_if_match {
        return (412, String::new(), Default::default());
    }
    let Some((first, last)) = header("range")
        .filter(|_| !ignores_range)
        .and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
    else {
        return (200, headers, bytes);
    };
    let (status, content_range, sent) = ranges.answer(first.parse().ok(), last.parse().ok(), size);
    (status, headers + &content_range, bytes.slice(sent.start as usize..sent.end as usize))
}
