//! An adapter in a child process: one line of JSON in, one line out.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use zarr_array::Json;

use crate::{Adapter, Failure};

/// Starts its program at the first request, and again after a crash, a hang or a garbled reply.
pub struct Process {
    command: Command,
    timeout: Duration,
    running: Option<Running>,
}

struct Running {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<Vec<u8>>,
}

impl Process {
    /// Each request may take up to `timeout`.
    pub fn new(command: Command, timeout: Duration) -> Self {
        Self { command, timeout, running: None }
    }
}

impl Adapter for Process {
    fn ask(&mut self, request: &Json) -> Result<Json, Failure> {
        let running = match self.running.take() {
            Some(running) => running,
            None => Running::start(&mut self.command)
                .map_err(|error| format!("{:?} does not start: {error}", self.command))?,
        };
        // After an error, the child is dropped and so killed.
        let reply = running.exchange(request, self.timeout)?;
        self.running = Some(running);
        Ok(reply)
    }
}

impl Running {
    fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = child.stdin.take().expect("it is piped");
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        let (requests, to_send) = mpsc::channel();
        let (received, replies) = mpsc::channel();
        // Writing can block as well as reading, so a thread does both.
        std::thread::spawn(move || relay(&to_send, input, output, &received));
        Ok(Self { child, requests, replies })
    }

    fn exchange(&self, request: &Json, timeout: Duration) -> Result<Json, Failure> {
        self.requests.send(format!("{request}\n"))?;
        let line = self.replies.recv_timeout(timeout).map_err(|error| match error {
            RecvTimeoutError::Timeout => format!("the adapter gave no reply in {timeout:?}"),
            RecvTimeoutError::Disconnected => "the adapter ended without a reply".to_owned(),
        })?;
        if let Ok(reply @ Json::Object(_)) = Json::parse(&line) {
            return Ok(reply);
        }
        let start = line[..line.len().min(80)].escape_ascii();
        Err(format!("the adapter's reply is not a JSON object: {start}").into())
    }
}

fn relay(
    requests: &Receiver<String>,
    mut input: impl Write,
    mut output: impl BufRead,
    replies: &Sender<Vec<u8>>,
) -> Result<(), Failure> {
    for request in requests {
        input.write_all(request.as_bytes())?;
        let mut line = Vec::new();
        if output.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        replies.send(line)?;
    }
    Ok(())
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
