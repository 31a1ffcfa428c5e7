//! The traffic of each measure.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use lazaret_integration_tests::load::{Caller, Connection, Cost, SETTLE, Usage, cost, prompt};

const RESPONSE: u64 = 1024;
const DOWNLOAD: u64 = 64_000_000;
const PROMPT: usize = 200_000;
const CONNECTIONS: usize = 32;
const PAUSING_CONNECTIONS: usize = 120;
const STREAMS_PER_CONNECTION: usize = 16;
const HANDSHAKES_AT_ONCE: usize = 8;
const IDLE_CONNECTIONS: usize = 2000;

/// Of a request on a kept-alive HTTP/1.1 connection.
pub(crate) async fn requests(caller: &Caller, usage: Usage, sample: Duration) -> Cost {
    let connections = join_all((0..CONNECTIONS).map(|_| caller.open())).await;
    cost(connections, usage, sample, fetch).await
}

/// The same where each client pauses first, as agents do.
pub(crate) async fn paused_requests(caller: &Caller, usage: Usage, sample: Duration) -> Cost {
    let connections = join_all((0..PAUSING_CONNECTIONS).map(|_| caller.open())).await;
    // The pauses differ, so that the requests do not all come at once.
    let pauses = (80..120).cycle().map(Duration::from_millis);
    let once = async |(connection, pause): &mut (Connection, Duration)| {
        tokio::time::sleep(*pause).await;
        fetch(connection).await;
    };
    cost(connections.into_iter().zip(pauses).collect(), usage, sample, once).await
}

/// Of a request on an HTTP/2 connection.
pub(crate) async fn streams(caller: &Caller, usage: Usage, sample: Duration) -> Cost {
    let (caller, mut handles) = (caller.clone().http2(), Vec::new());
    while handles.len() < CONNECTIONS {
        let connection = caller.open().await;
        handles.extend((0..STREAMS_PER_CONNECTION).map(|_| connection.share()));
    }
    cost(handles, usage, sample, fetch).await
}

/// Of a connection that carries one request.
pub(crate) async fn connections(caller: &Caller, usage: Usage, sample: Duration) -> Cost {
    let once = async |_: &mut ()| fetch(&mut caller.open().await).await;
    cost(vec![(); HANDSHAKES_AT_ONCE], usage, sample, once).await
}

/// Of a call to a model, whose answer comes token by token.
pub(crate) async fn chats(caller: &Caller, usage: Usage, sample: Duration) -> Cost {
    let (connections, body) =
        (join_all((0..CONNECTIONS).map(|_| caller.open())).await, prompt(PROMPT));
    let once = async |connection: &mut Connection| connection.chat(body.clone()).await;
    cost(connections, usage, sample, once).await
}

/// The CPU seconds for a GB.
pub(crate) async fn download(caller: &Caller, usage: Usage, sample: Duration) -> f64 {
    let once = async |connection: &mut Connection| connection.download(DOWNLOAD).await;
    cost(vec![caller.open().await], usage, sample, once).await.cpu_seconds * 1e9 / DOWNLOAD as f64
}

/// The same for compressed bodies, by their size on the wire.
pub(crate) async fn gzip(caller: &Caller, usage: Usage, sample: Duration) -> f64 {
    let mut connection = caller.open().await;
    let size = connection.download_gzip().await;
    let once = async |connection: &mut Connection| _ = connection.download_gzip().await;
    cost(vec![connection], usage, sample, once).await.cpu_seconds * 1e9 / size as f64
}

/// The seconds that requests take one after another: the median, and the 99th percentile.
pub(crate) async fn latency(caller: &Caller, sample: Duration) -> [f64; 2] {
    let (mut connection, mut times) = (caller.open().await, Vec::new());
    fetch(&mut connection).await;
    let end = Instant::now() + sample;
    while let Some(start) = Some(Instant::now()).filter(|now| *now < end) {
        fetch(&mut connection).await;
        times.push(start.elapsed());
    }
    times.sort();
    [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64())
}

/// The bytes of memory for a connection that has carried a request and stays open.
pub(crate) async fn idle(caller: &Caller, usage: Usage, sample: Duration) -> f64 {
    let (before, end, mut held) = (usage.memory(), Instant::now() + 2 * sample, Vec::new());
    while held.len() < IDLE_CONNECTIONS && Instant::now() < end {
        let mut connection = caller.open().await;
        fetch(&mut connection).await;
        held.push(connection);
    }
    tokio::time::sleep(SETTLE).await;
    usage.memory().saturating_sub(before) as f64 / held.len() as f64
}

/// The median of the seconds from sending a prompt to the first event of its answer.
pub(crate) async fn first_token(caller: &Caller, sample: Duration) -> f64 {
    let (mut connection, body, mut times) = (caller.open().await, prompt(PROMPT), Vec::new());
    let end = Instant::now() + sample;
    while Instant::now() < end {
        times.push(connection.ask(body.clone()).await);
    }
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// How far a long prompt raises the peak of memory, as a multiple of its size.
pub(crate) async fn prompt_memory(caller: &Caller, usage: Usage) -> f64 {
    usage.reset_peak_memory();
    let (body, before) = (prompt(32_000_000), usage.memory());
    caller.open().await.ask(body.clone()).await;
    usage.peak_memory().saturating_sub(before) as f64 / body.len() as f64
}

async fn fetch(connection: &mut Connection) {
    connection.download(RESPONSE).await;
}
