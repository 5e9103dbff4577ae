//! rslock as a contender. docs/performance.md has the arguments and output.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rslock::LockManager;

const TTL: Duration = Duration::from_secs(30);
static SERIAL: AtomicU64 = AtomicU64::new(0);

async fn lane(manager: LockManager, stem: u64, from: Instant, until: Instant) -> Vec<Duration> {
    let mut samples = Vec::new();
    loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let name = format!("bench:{stem:016x}:{serial:010}");
        let called = Instant::now();
        if called >= until {
            return samples;
        }
        let lock = manager.lock(name.as_bytes(), TTL).await.expect("acquire");
        let took = called.elapsed();
        manager.unlock(&lock).await;
        if called >= from {
            samples.push(took);
        }
    }
}

// One thread, like the other async contenders: no task is handed from one thread to another.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let numbers: Vec<u64> = std::env::args()
        .skip(1)
        .map(|word| word.parse().expect("a number"))
        .collect();
    let [lanes, warmup_ms, duration_ms, ref ports @ ..] = numbers[..] else {
        panic!("usage: LANES WARMUP_MS DURATION_MS PORT...");
    };
    let addresses = ports.iter().map(|port| format!("redis://127.0.0.1:{port}"));
    let manager = LockManager::new(addresses.collect());
    let stem = RandomState::new().hash_one(0);
    let from = Instant::now() + Duration::from_millis(warmup_ms);
    let until = from + Duration::from_millis(duration_ms);
    let tasks: Vec<_> = (0..lanes)
        .map(|_| tokio::spawn(lane(manager.clone(), stem, from, until)))
        .collect();
    let mut lines = String::new();
    for task in tasks {
        for sample in task.await.expect("a lane failed") {
            lines += &format!("{}\n", sample.as_nanos());
        }
    }
    print!("{lines}");
}
