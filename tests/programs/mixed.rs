//! Keeps the allocator, collections, formatting and a channel busy, in two threads.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc::sync_channel;

fn main() {
    let (sender, receiver) = sync_channel(4);
    std::thread::spawn(move || {
        for request in 0u64.. {
            let rows: BTreeMap<_, _> = (0..500).map(|i| (i * request % 997, i as f64 / 7.0)).collect();
            sender.send(format!("{:?}", rows)).unwrap();
        }
    });
    println!("ready");
    for text in receiver {
        assert!(!text.split(',').map(str::to_owned).collect::<HashSet<_>>().is_empty());
    }
}
