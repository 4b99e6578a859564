// Waits on Rust's own futexes, whose neighbours read as a glibc mutex that the main thread holds.
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

#[repr(C, align(8))]
struct Beside<T>(T, [u32; 14]);

fn beside<T>(futex: T) -> &'static T {
    let mut words = [0; 14];
    let owner = (8 - std::mem::size_of::<T>()) / 4;
    words[owner] = std::process::id();
    words[owner + 1] = 1;
    &Box::leak(Box::new(Beside(futex, words))).0
}

fn main() {
    let mutex = beside(Mutex::new(()));
    let _held = mutex.lock();
    thread::spawn(move || drop(mutex.lock()));

    let condition = beside(Condvar::new());
    condition.notify_one();
    condition.notify_one();
    println!("ready");
    let other = Mutex::new(());
    drop(condition.wait_timeout(other.lock().unwrap(), Duration::from_secs(86400)));
}
